import numpy as np
from numpy.typing import NDArray

from markovx._kernels.layout import Indices

def prune(
    starts: Indices,
    pairs: NDArray[np.int32],
    kept: NDArray[np.uint8],
    counts: Indices,
    dead: Indices,
) -> None:
    """Clear from `kept` every pair that may lead to a state with no kept pair, until none does.

    Pair ``a * N + s`` is action a in state s, and those that may lead to state j are
    ``pairs[starts[j]:starts[j + 1]]``. `counts` has each state's kept pairs; `dead` is scratch.
    """
