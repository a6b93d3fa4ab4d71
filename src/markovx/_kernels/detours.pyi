import numpy as np
from numpy.typing import NDArray

from markovx._kernels.layout import Floats, Indices

def next_best(
    starts: Indices,
    sources: Indices,
    logs: Floats,
    best: Floats,
    first: NDArray[np.int32],
    count: int,
) -> tuple[list[NDArray[np.int32]], list[float]]:
    """Return `first` and up to `count` (at least 1) next best paths, and the log that each loses.

    The edges into state j are ``starts[j]:starts[j + 1]``, and state N is the end of the sequence.
    `best` is the (T, N) Viterbi table, each row of which may be off by a constant.
    """
