"""Checked probabilities: vectors, and matrices whose rows are distributions.

A row that is within rounding error of summing to 1 is kept as it is, and rescaling brings a row
within that error. So checking twice changes nothing, and models survive saving bit for bit.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from functools import partial
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import true_or_false
from markovx._core.equality import fingerprint
from markovx._core.errors import ModelError
from markovx._core.kinds import is_frame, is_instance, is_sparse
from markovx._core.labelled import Floats, Matrix, labels_of, read_matrix, read_vector, shape_of
from markovx._core.names import Names
from markovx._kernels.stochastic import copy_dense, copy_sparse

M = TypeVar("M", bound=Matrix)

SUM_TOLERANCE = 1e-6
TEXT_SUM_TOLERANCE = 2e-3
_LEAST_PUSHED = 1e-6
_EPSILON = float(np.finfo(np.float64).eps)

_tolerance = ContextVar("sum_tolerance", default=SUM_TOLERANCE)


@contextmanager
def allow_rounding() -> Iterator[None]:
    """Accept rows as people round them in a text file, within a block."""
    token = _tolerance.set(TEXT_SUM_TOLERANCE)
    try:
        yield
    finally:
        _tolerance.reset(token)


def sum_tolerance() -> float:
    """Return how far a row's sum may be off, relative to its entries."""
    return _tolerance.get()


def read_only(matrix: M) -> M:
    """Forbid writing to an array or a sparse matrix, and return it."""
    stored: Any = matrix
    is_packed = not isinstance(stored, np.ndarray)
    for buffer in (stored.data, stored.indices, stored.indptr) if is_packed else [stored]:
        buffer.flags.writeable = False
    return matrix


def weight_vector(value: Any, names: Names, what: str) -> Floats:
    """Return a read-only weight for each name: finite, non-negative and not all zero."""
    return read_only(_read_weights(value, names, what))


def probability_vector(
    value: Any, names: Names, what: str, *, normalize: bool | None = None
) -> Floats:
    """Return a read-only distribution over `names`. One name stands for certainty of it.

    `normalize` is None where the user's call has no such option.
    """
    if isinstance(value, str | int | np.integer) or (
        isinstance(value, tuple) and names.find(value) is not None
    ):
        value = {value: 1}
    vector = _read_weights(value, names, what)
    scaled = np.empty(len(vector))
    if copy_dense(vector, scaled[np.newaxis], None, _slack(bool(normalize))) >= 0:
        remedy = "divide it by its sum" if normalize is None else "pass normalize=True"
        raise ModelError(f"{what} sums to {_sum(vector):.10g}, not 1. Correct it, or {remedy}.")
    return read_only(scaled)


class StochasticMatrix:
    """An immutable matrix whose rows are distributions. It is sparse if it was given sparse.

    With `used`, a mask of rows, the other rows are ignored and kept as zeros. A dense matrix is
    kept in `out`, if that is given. `if_empty` adds to the error for a row of zeros.
    """

    def __init__(
        self,
        value: Any,
        rows: Names,
        columns: Names,
        what: str,
        *,
        normalize: bool = False,
        used: NDArray[np.bool_] | None = None,
        out: Floats | None = None,
        if_empty: str = "",
    ) -> None:
        used = None if used is None else np.ascontiguousarray(used)
        copied = partial(_copied, used=used, tolerance=_slack(normalize), out=out)
        # The kernel takes the usual inputs as they are. What it refuses may only be untidy.
        found = copied(value) if _is_raw(value, (len(rows), len(columns))) else None
        if found is None or isinstance(found, int):
            value = read_matrix(value, rows, columns, what)
            if isinstance(found := copied(value), int):
                _refuse(value, found, used, rows, columns, what, if_empty)
        self._matrix = read_only(found)

    @property
    def value(self) -> Matrix:
        """The read-only matrix: an array, or a canonical ``csr_array`` without explicit zeros."""
        # A new wrapper each time: scipy inserts entries and resizes by swapping the buffers.
        return self._matrix.view() if isinstance(self._matrix, np.ndarray) else copy(self._matrix)

    @property
    def is_sparse(self) -> bool:
        """Whether only the non-zeros are stored."""
        return not isinstance(self._matrix, np.ndarray)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        n_rows, n_columns = self._matrix.shape
        return n_rows, n_columns

    def edges(self) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
        """Return the sources, targets and weights of the non-zeros, in row-major order."""
        return _edges(self._matrix)

    def reestimated(self, counts: Floats) -> StochasticMatrix:
        """Return the matrix in proportion to a count for each edge. A row with none is kept."""
        matrix = self._matrix.copy()
        if isinstance(matrix, np.ndarray):
            table = np.zeros(matrix.shape)
            table[matrix > 0] = counts
            sums = np.add.reduce(table, axis=1, keepdims=True)
            np.divide(table, sums, out=matrix, where=sums > 0)
        else:
            sums = np.repeat(np.add.reduceat(counts, matrix.indptr[:-1]), np.diff(matrix.indptr))
            np.divide(counts, sums, out=matrix.data, where=sums > 0)
            matrix.eliminate_zeros()
        changed = StochasticMatrix.__new__(StochasticMatrix)
        changed._matrix = read_only(matrix)
        return changed

    def extrapolated(self, earlier: StochasticMatrix, share: float) -> StochasticMatrix:
        """Return the matrix whose logs go on by a share of their change since `earlier`."""
        weights, before = self.edges()[2], earlier.edges()[2]
        if len(weights) != len(before):  # an entry has just underflowed
            return self
        return self.reestimated(extrapolated(before, weights, share))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, StochasticMatrix):
            return NotImplemented
        return fingerprint(self._matrix) == fingerprint(other._matrix)

    def __hash__(self) -> int:
        return hash(fingerprint(self._matrix))


def extrapolated(earlier: Floats, later: Floats, share: float) -> Floats:
    """Return weights whose logs go on beyond `later` by a share of their change.

    None is pushed down to near 0, from where EM would take long to revive it.
    """
    with np.errstate(over="ignore", under="ignore"):
        ratios = np.divide(later, earlier, out=np.ones_like(later), where=earlier > 0)
        return np.maximum(later * np.minimum(ratios, 2) ** share, np.minimum(later, _LEAST_PUSHED))


def state_names(
    states: Iterable[Hashable] | None, transitions: Any, what: str = "transitions"
) -> Names:
    """Return the states of a square matrix: `states`, or else its labels, or else ``0..n-1``."""
    rows, columns = labels_of(transitions)
    if isinstance(transitions, Mapping):
        # Dicts may leave states out, so `states` has the last word on how many there are.
        labels = list(dict.fromkeys([*transitions, *(columns or ())]))
        if states is not None and np.iterable(states) and not isinstance(states, set | frozenset):
            states = labels = list(states)
        rows, count = labels, len(labels)
    elif columns is not None and not is_frame(transitions):
        # A list of dicts: the order in which keys appear says nothing about the order of the rows.
        rows, columns, count = None, None, len(transitions)
    else:
        count = _side(transitions, what)
    if count == 0:
        raise ModelError(f"{what} is empty. A model needs at least one state.")
    return Names((rows or columns) if states is None else states, count, "state")


def _side(transitions: Any, what: str) -> int:
    shape = shape_of(transitions, what)
    if len(shape) != 2 or shape[0] != shape[1]:
        polars = is_instance(transitions, "polars", "DataFrame")
        raise ModelError(
            f"{what} has shape {shape}, but must be square: a row and a column for each state."
            + (" In Polars, an extra first column holds the labels." if polars else "")
        )
    return shape[0]


def _read_weights(value: Any, names: Names, what: str) -> Floats:
    vector = read_vector(value, names, what)
    _check_weights(vector, lambda i: f"{what} at {names.what} {names.values[i]!r}")
    if not vector.any():
        raise ModelError(f"{what} is all zeros. Give at least one {names.what} a positive weight.")
    return vector


def _is_raw(value: Any, shape: tuple[int, int]) -> bool:
    """Return whether `value` is an array or a CSR matrix of this shape, laid out for the kernel."""
    if type(value) is np.ndarray:
        arrays = [value]
    elif is_sparse(value) and value.format == "csr" and value.indices.dtype == value.indptr.dtype:
        arrays = [value.data, value.indices, value.indptr]
        if len(value.indptr) != shape[0] + 1:  # the kernel checks the rest
            return False
    else:
        return False
    is_packed = all(array.flags.c_contiguous and array.flags.aligned for array in arrays)
    return bool(is_packed and value.shape == shape and value.dtype == np.float64)


def _copied(
    matrix: Matrix, used: NDArray[np.bool_] | None, tolerance: float, out: Floats | None
) -> Matrix | int:
    """Return a copy whose rows are distributions, or else the first row that cannot be one."""
    if isinstance(matrix, np.ndarray):
        out = np.empty(matrix.shape) if out is None else out
        refused = copy_dense(matrix, out, used, tolerance)
        return out if refused < 0 else refused
    from scipy.sparse import csr_array

    size = len(matrix.data)
    weights, columns = np.empty(size), np.empty(size, np.int32)
    starts = np.empty_like(matrix.indptr)
    given = matrix.data, matrix.indices, matrix.indptr
    refused = copy_sparse(*given, matrix.shape[1], (weights, columns, starts), used, tolerance)
    if refused >= 0:
        return refused
    # scipy would widen the columns to match, and kernels could take those only as a copy.
    starts = starts.astype(np.int32, copy=False) if size < 2**31 else starts
    graph: Matrix = csr_array((weights, columns, starts), shape=matrix.shape)
    graph.has_canonical_format = True  # type: ignore[union-attr]
    return graph


def _refuse(
    matrix: Matrix,
    row: int,
    used: NDArray[np.bool_] | None,
    rows: Names,
    columns: Names,
    what: str,
    if_empty: str,
) -> NoReturn:
    """Name a matrix's first bad entry, or else say what is wrong with the sum of `row`."""
    sources, targets, weights = _edges(matrix)
    if used is not None:
        kept = used[sources]
        sources, targets, weights = sources[kept], targets[kept], weights[kept]
    _check_weights(
        weights,
        lambda k: (
            f"{what} at row {rows.values[sources[k]]!r}, column {columns.values[targets[k]]!r}"
        ),
    )
    total = _sum(weights[sources == row])
    remedy = _remedy(total, np.bincount(targets, weights, minlength=len(columns)))
    remedy += "" if total else if_empty
    raise ModelError(f"Row {rows.values[row]!r} of {what} sums to {total:.10g}, not 1. {remedy}")


def _edges(matrix: Matrix) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    if isinstance(matrix, np.ndarray):
        (places,) = matrix.ravel().nonzero()
        sources, targets = np.divmod(places, matrix.shape[1])
        return sources, targets, matrix.take(places)
    sources = np.repeat(np.arange(matrix.shape[0], dtype=np.intp), np.diff(matrix.indptr))
    return sources, matrix.indices.astype(np.intp), matrix.data


def _check_weights(weights: Floats, place: Callable[[int], str]) -> None:
    valid = np.isfinite(weights) & (weights >= 0)
    if not valid.all():
        k = int(valid.argmin())
        raise ModelError(f"{place(k)} is {weights[k]}, but must be finite and not negative.")


def _sum(weights: Floats) -> float:
    with np.errstate(over="ignore"):
        return float(weights.sum())


def _slack(normalize: bool = False) -> float:
    # The epsilons admit a row such as three times 0.333333, which is off by exactly the tolerance.
    return np.inf if true_or_false(normalize, "normalize") else _tolerance.get() + 4 * _EPSILON


def _remedy(row_sum: float, column_sums: NDArray[Any]) -> str:
    if (np.abs(column_sums - 1) <= _slack()).all():
        return 'Its columns sum to 1, but rows are "from" and columns are "to": transpose it.'
    if row_sum == 0:
        return "Give it a positive entry; a state that is never left leads to itself."
    return "Correct it, or pass normalize=True."
