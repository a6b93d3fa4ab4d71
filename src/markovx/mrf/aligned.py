"""Arrays in which no vector spans two cache lines."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

LINE = 64  # bytes in a cache line, and in the widest vector


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return zeros that start on a cache line."""
    size = prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + LINE, dtype=np.uint8)
    return room[-room.ctypes.data % LINE :][:size].view(dtype).reshape(shape)
