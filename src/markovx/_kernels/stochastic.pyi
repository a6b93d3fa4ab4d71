from typing import Any

import numpy as np
from numpy.typing import NDArray

def copy_dense(
    source: NDArray[np.float64],
    out: NDArray[np.float64],
    used: NDArray[np.bool_] | None,
    tolerance: float,
) -> int:
    """Copy a matrix's rows as distributions. Return the first row that is refused, or -1.

    A row is refused if an entry is negative or not finite, or if its sum is 0 or further than
    `tolerance` from 1. It is divided by its sum if that is off by more than an epsilon for each
    non-zero. Rows that are not `used` become zeros. All arrays are C-contiguous.
    """

def copy_sparse(
    weights: NDArray[np.float64],
    columns: NDArray[Any],
    starts: NDArray[Any],
    width: int,
    out: tuple[NDArray[np.float64], NDArray[np.int32], NDArray[Any]],
    used: NDArray[np.bool_] | None,
    tolerance: float,
) -> int:
    """Do the same for CSR arrays, leaving out zeros. `out` has the same three, as long.

    The indices are not trusted: a row is also refused unless its columns rise, within `width`.
    """
