"""Check users' sparse matrices before scipy or a kernel follows their indices.

scipy does not check the indices that a compressed matrix is built from, or any that change later,
and its conversions crash on one that is out of range.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import ModelError


def checked_sparse(matrix: Any, what: str) -> Any:
    """Return a scipy.sparse matrix as CSR, CSC or COO, if its arrays describe one."""
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocoo(copy=False)
    if fault := _fault(matrix):
        raise ModelError(
            f"{what} is a damaged sparse matrix of shape {matrix.shape}: {fault}. "
            "Check the arrays that it was built from."
        )
    return matrix


def _fault(matrix: Any) -> str | None:
    n_entries = len(matrix.data)
    if matrix.format == "coo":
        axes = list(zip(matrix.coords, matrix.shape, strict=True))
    else:
        n_lines, width = (1, *matrix.shape)[-2:][:: 1 if matrix.format == "csr" else -1]
        starts = matrix.indptr
        is_rising = len(starts) == n_lines + 1 and (starts[:-1] <= starts[1:]).all()
        if not (is_rising and starts[0] == 0 and starts[-1] <= n_entries):
            return f"indptr must be {n_lines + 1} numbers that rise from 0 to {n_entries}"
        axes = [(matrix.indices, width)]
    for indices, size in axes:
        if len(indices) != n_entries:
            return f"it has {len(indices)} indices for {n_entries} values"
        used = indices if matrix.format == "coo" else indices[: matrix.indptr[-1]]
        if used.size and _unsigned(used).max() >= size:
            return f"index {used[_unsigned(used).argmax()]} is outside 0 to {size - 1}"
    return None


def _unsigned(indices: NDArray[Any]) -> NDArray[np.unsignedinteger[Any]]:
    """View negative indices as huge ones, so that one pass checks both bounds."""
    return indices.view(indices.dtype.str.replace("i", "u"))
