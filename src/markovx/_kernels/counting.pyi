import numpy as np
from numpy.typing import NDArray

from markovx._kernels.layout import Indices

def count_pairs(codes: Indices, counts: NDArray[np.int64]) -> None:
    """Add 1 to ``counts[codes[t - 1], codes[t]]`` for every t."""
