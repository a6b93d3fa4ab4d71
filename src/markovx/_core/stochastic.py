"""Checked probabilities: vectors, and matrices whose rows are distributions.

A row that is within rounding error of summing to 1 is kept as it is, and rescaling brings a row
within that error. So checking twice changes nothing, and models survive saving bit for bit.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.equality import fingerprint
from markovx._core.errors import ModelError
from markovx._core.kinds import is_frame, is_instance
from markovx._core.labelled import Floats, Matrix, labels_of, read_matrix, read_vector, shape_of
from markovx._core.names import Names

SUM_TOLERANCE = 1e-6
TEXT_SUM_TOLERANCE = 2e-3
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


def weight_vector(value: Any, names: Names, what: str) -> Floats:
    """Return a read-only weight for each name: finite, non-negative and not all zero."""
    return _read_only(_read_weights(value, names, what))


def probability_vector(value: Any, names: Names, what: str, *, normalize: bool = False) -> Floats:
    """Return a read-only distribution over `names`. One name stands for certainty of it."""
    if isinstance(value, str | int | np.integer) or (
        isinstance(value, tuple) and names.find(value) is not None
    ):
        value = {value: 1}
    vector = _read_weights(value, names, what)
    counts = np.array([len(vector)])
    sums = _row_sums(vector, counts)
    if not normalize and _is_off(sums)[0]:
        raise ModelError(
            f"{what} sums to {sums[0]:.10g}, not 1. Correct it, or pass normalize=True."
        )
    return _read_only(_rescaled(vector, counts, sums, len(vector)))


class StochasticMatrix:
    """An immutable matrix whose rows are distributions. It is sparse if it was given sparse.

    With `used`, a mask of rows, the other rows are ignored and kept as zeros.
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
    ) -> None:
        self._matrix = read_matrix(value, rows, columns, what)
        if used is not None and not used.all():
            self._clear(~used)
        if isinstance(self._matrix, np.ndarray) and _is_plainly_stochastic(self._matrix):
            self._matrix.flags.writeable = False
            return
        # Both forms are checked through their non-zeros, so that they round alike.
        sources, targets, weights = self.edges()
        _check_weights(
            weights,
            lambda k: (
                f"{what} at row {rows.values[sources[k]]!r}, column {columns.values[targets[k]]!r}"
            ),
        )
        counts = np.bincount(sources, minlength=len(rows))
        sums = _row_sums(weights, counts)
        if used is not None:
            sums[~used] = 1
        if (wrong := sums == 0 if normalize else _is_off(sums)).any():
            i = int(wrong.argmax())
            remedy = _remedy(sums[i], np.bincount(targets, weights, minlength=len(columns)))
            raise ModelError(
                f"Row {rows.values[i]!r} of {what} sums to {sums[i]:.10g}, not 1. {remedy}"
            )
        # Rounding error goes by a row's non-zeros, and error bounds rely on sums within it.
        counts, sums = counts[counts > 0], sums[counts > 0]
        self._fill(sources, targets, _rescaled(weights, counts, sums, counts))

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
        matrix = self._matrix
        if isinstance(matrix, np.ndarray):
            places = np.flatnonzero(matrix)
            sources, targets = np.divmod(places, matrix.shape[1])
            return sources, targets, matrix.take(places)
        sources = np.repeat(np.arange(matrix.shape[0], dtype=np.intp), np.diff(matrix.indptr))
        return sources, matrix.indices.astype(np.intp), matrix.data

    def reestimated(self, counts: Floats) -> StochasticMatrix:
        """Return the matrix in proportion to a count for each edge. A row with none is kept."""
        sources, targets, weights = self.edges()
        starts = sources.searchsorted(np.arange(self.shape[0]))
        sums = np.add.reduceat(counts, starts)[sources]
        changed = StochasticMatrix.__new__(StochasticMatrix)
        changed._matrix = self._matrix.copy()
        changed._fill(sources, targets, np.divide(counts, sums, out=weights.copy(), where=sums > 0))
        return changed

    def _clear(self, rows: NDArray[np.bool_]) -> None:
        matrix = self._matrix
        if isinstance(matrix, np.ndarray):
            matrix[rows] = 0
        else:
            matrix.data[np.repeat(rows, np.diff(matrix.indptr))] = 0
            matrix.eliminate_zeros()

    def _fill(self, sources: NDArray[np.intp], targets: NDArray[np.intp], weights: Floats) -> None:
        matrix = self._matrix
        if isinstance(matrix, np.ndarray):
            matrix[sources, targets] = weights
            matrix.flags.writeable = False
        else:
            matrix.data = weights
            matrix.eliminate_zeros()
            for buffer in (matrix.data, matrix.indices, matrix.indptr):
                buffer.flags.writeable = False

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, StochasticMatrix):
            return NotImplemented
        return fingerprint(self._matrix) == fingerprint(other._matrix)

    def __hash__(self) -> int:
        return hash(fingerprint(self._matrix))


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


def _is_plainly_stochastic(matrix: Floats) -> bool:
    """Pass a large matrix quickly, by so large a margin that the order of summing cannot matter."""
    if matrix.size < 10_000 or not 0 <= (least := matrix.min()) <= matrix.max() <= 1:
        return False
    counts = matrix.shape[1] if least else np.count_nonzero(matrix, axis=1)
    return bool((np.abs(matrix.sum(axis=1) - 1) <= counts * _EPSILON / 8).all())


def _check_weights(weights: Floats, place: Callable[[int], str]) -> None:
    valid = np.isfinite(weights) & (weights >= 0)
    if not valid.all():
        k = int(valid.argmin())
        raise ModelError(f"{place(k)} is {weights[k]}, but must be finite and not negative.")


def _row_sums(weights: Floats, counts: NDArray[np.intp]) -> Floats:
    """Sum the rows that lie end to end in `weights`, with `counts` entries in each."""
    sums = np.zeros(len(counts))
    filled = counts > 0
    with np.errstate(over="ignore"):
        sums[filled] = np.add.reduceat(weights, (np.cumsum(counts) - counts)[filled])
    return sums


def _is_off(sums: NDArray[Any]) -> NDArray[np.bool_]:
    # The epsilons admit a row such as three times 0.333333, which is off by exactly the tolerance.
    off: NDArray[np.bool_] = np.abs(sums - 1) > _tolerance.get() + 4 * _EPSILON
    return off


def _remedy(row_sum: float, column_sums: NDArray[Any]) -> str:
    if not _is_off(column_sums).any():
        return 'Its columns sum to 1, but rows are "from" and columns are "to": transpose it.'
    if row_sum == 0:
        return "Give it a positive entry; a state that is never left leads to itself."
    return "Correct it, or pass normalize=True."


def _rescaled(
    weights: Floats, counts: NDArray[np.intp], sums: Floats, width: int | NDArray[np.intp]
) -> Floats:
    """Divide each row by its sum, unless it is within rounding error of 1. No row is all zero."""
    off = np.abs(sums - 1) > width * _EPSILON
    if not off.any():
        return weights
    # Scaling by a power of two is exact, and keeps the sum of huge weights finite.
    _, exponents = np.frexp(np.maximum.reduceat(weights, np.cumsum(counts) - counts))
    with np.errstate(under="ignore"):
        shifts = np.repeat(np.where(sums > 2, -exponents, 0), counts)
        scaled: Floats = np.ldexp(weights, shifts)
        scaled /= np.repeat(np.where(off, _row_sums(scaled, counts), 1.0), counts)
    return scaled


def _read_only(vector: Floats) -> Floats:
    vector.flags.writeable = False
    return vector
