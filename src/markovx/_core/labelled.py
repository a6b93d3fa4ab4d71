"""Read users' vectors and matrices as float64 copies, matching any labels by name.

A pandas axis that merely counts ``0..n-1`` has no labels, unless those numbers are the names.
"""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from numbers import Complex, Number, Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import ModelError
from markovx._core.kinds import is_frame, is_instance, is_masked, is_sparse
from markovx._core.names import Names, plain
from markovx._core.sparse import checked_sparse

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Floats: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = "Floats | csr_array[np.float64]"
Labels: TypeAlias = Sequence[Hashable] | None

# Nested dicts become a sparse matrix from this many cells, if at most this share of them is given.
_MIN_SPARSE_CELLS = 250_000
_MAX_SPARSE_DENSITY = 0.1


def labels_of(matrix: Any) -> tuple[Labels, Labels]:
    """Return the labels of the rows and of the columns, or None for an axis that has none."""
    if type(matrix) is np.ndarray:
        return None, None
    if is_frame(matrix):
        rows, columns, _ = _split_frame(matrix)
        return _unless_counting(rows), _unless_counting(columns)
    if not _has_labelled_rows(matrix):
        return None, None
    is_dict = isinstance(matrix, Mapping)
    inner = (_unless_counting(_keys(row)) for row in (matrix.values() if is_dict else matrix))
    columns = list(dict.fromkeys(chain.from_iterable(filter(None, inner))))
    return list(matrix) if is_dict else None, columns or None


def shape_of(matrix: Any, what: str) -> tuple[int, ...]:
    """Return the shape of a frame's numbers, an array, nested lists or a sparse matrix."""
    if is_frame(matrix):
        rows, columns, _ = _split_frame(matrix)
        return len(rows), len(columns)
    return tuple(matrix.shape if hasattr(matrix, "shape") else read_numbers(matrix, what).shape)


def read_numbers(value: Any, what: str) -> Floats:
    """Return a C-ordered float64 copy of an array or of nested lists of real numbers."""
    parts = value if isinstance(value, list | tuple) else [value]
    if any(not isinstance(p, float) and is_masked(p) and np.ma.is_masked(p) for p in parts):
        raise ModelError(f"{what} has masked entries. Fill in every parameter.")
    try:
        array = np.asarray(value)
    except ValueError:
        raise ModelError(f"{what} is ragged: {_describe_ragged(parts)}.") from None
    if array.dtype.kind not in "biuf":
        for place, item in np.ndenumerate(np.asarray(value, dtype=object)):
            # A Decimal is a Number that is neither Real nor Complex.
            is_decimal = isinstance(item, Number) and not isinstance(item, Complex)
            if not (isinstance(item, Real) or is_decimal):
                at = f" at {list(place)}" if place else ""
                raise ModelError(f"{what} must hold real numbers, not {reprlib.repr(item)}{at}.")
    try:
        return np.array(array, dtype=np.float64, order="C")
    except OverflowError:
        raise ModelError(f"{what} has a number beyond the range of float64.") from None


def read_vector(value: Any, names: Names, what: str, *, default: float = 0.0) -> Floats:
    """Return one number for each name. Names that a dict omits get `default`."""
    if type(value) is np.ndarray and value.shape == (len(names),) and value.dtype.kind == "f":
        return value.astype(np.float64)
    places, numbers = _entries(value, names, what)
    vector = np.full(len(names), default, dtype=np.float64)
    vector[places] = numbers
    return vector


def read_matrix(value: Any, rows: Names, columns: Names | int | None, what: str) -> Matrix:
    """Return a matrix in the order of the names: dense, or sparse in canonical form.

    Columns that have no names are given as their number, or as None if any number will do.
    They keep the order that they have in `value`.
    """
    if _has_labelled_rows(value):
        return _read_rows(value, rows, columns, what)
    if is_frame(value):
        return _read_frame(value, rows, columns, what)
    if not is_sparse(value):
        matrix = read_numbers(value, what)
        _check_shape(matrix.shape, rows, columns, what)
        return matrix
    _check_shape(value.shape, rows, columns, what)
    entries = checked_sparse(value, what).tocoo(copy=False)
    return _sparse(read_numbers(entries.data, what), entries.row, entries.col, value.shape)


def _read_frame(frame: Any, rows: Names, columns: Names | int | None, what: str) -> Floats:
    row_labels, column_labels, cells = _split_frame(frame)
    numbers = read_numbers(cells.to_numpy(), what)
    polars = is_instance(frame, "polars", "DataFrame")
    row_axis = f"the first column of {what}" if polars else f"the rows of {what}"
    sources = _match_axis(row_labels, rows, row_axis)
    targets = None
    if isinstance(columns, Names):
        targets = _match_axis(column_labels, columns, f"the columns of {what}")
    _check_shape(numbers.shape, rows, columns, what)
    if (sources is None) != (targets is None) and rows == columns:
        _check_unambiguous(targets if sources is None else sources, rows, what)
    if sources is not None:
        numbers = numbers[np.argsort(sources)]
    return numbers if targets is None else numbers.take(np.argsort(targets), axis=1)


def _read_rows(value: Any, rows: Names, columns: Names | int | None, what: str) -> Matrix:
    """Read a dict of rows, or a list of dicts or of series."""
    if isinstance(value, Mapping):
        sources, lines = _match(list(value), rows, f"the rows of {what}"), list(value.values())
    else:
        sources, lines = np.arange(len(value)), value
        _check_shape((len(lines), 0), rows, None, what)
    if not isinstance(columns, Names):
        # Such rows are points, not weights, so one that is left out is no row of zeros.
        _check_once_each(sources, rows, f"the rows of {what}")
        labels = labels_of(value)[1]
        width = len(labels) if labels else read_numbers(lines[0], what).size if lines else 0
        _check_shape((len(rows), width), rows, columns, what)
        columns = Names(labels, width, "column")
    shape = len(rows), len(columns)
    if all(isinstance(line, Mapping) for line in lines):
        targets = _match(list(chain.from_iterable(lines)), columns, f"the columns of {what}")
        numbers = _read_scalars([x for line in lines for x in line.values()], what)
        sources = np.repeat(sources, [len(line) for line in lines])
        n_cells = shape[0] * shape[1]
        if n_cells >= _MIN_SPARSE_CELLS and len(numbers) <= _MAX_SPARSE_DENSITY * n_cells:
            return _sparse(numbers, sources, targets, shape)
        matrix = np.zeros(shape)
        matrix[sources, targets] = numbers
        return matrix
    if rows == columns and any(_unless_counting(_keys(line)) is None for line in lines):
        _check_unambiguous(sources, rows, what)
    matrix = np.zeros(shape)
    for i, line in zip(sources, lines, strict=True):
        matrix[i] = read_vector(line, columns, f"row {rows.values[i]!r} of {what}")
    return matrix


def _entries(value: Any, names: Names, what: str) -> tuple[NDArray[np.intp] | slice, Floats]:
    """Return where a vector's numbers belong, and the numbers."""
    if isinstance(value, Mapping):
        return _match(list(value), names, what), _read_scalars(list(value.values()), what)
    labels = _keys(value)
    places = None if labels is None else _match_axis(labels, names, what)
    numbers = read_numbers(value, what)
    if numbers.shape != (len(names),):
        raise ModelError(
            f"{what} has shape {numbers.shape}, but needs one number for each of the "
            f"{len(names)} {names.what}s."
        )
    return slice(None) if places is None else places, numbers


def _read_scalars(items: list[Any], what: str) -> Floats:
    numbers = read_numbers(items, what)
    if numbers.ndim != 1:
        raise ModelError(f"{what} must map a name to one number, not {reprlib.repr(items[0])}.")
    return numbers


def _match(labels: Sequence[Hashable], names: Names, place: str) -> NDArray[np.intp]:
    """Return the position among `names` of each label."""
    positions = [names.find(label) for label in labels]
    if None in positions:
        raise ModelError(f"In {place}: {names.describe_unknown(labels[positions.index(None)])}")
    return np.array(positions, dtype=np.intp)


def _match_axis(labels: Sequence[Hashable], names: Names, place: str) -> NDArray[np.intp] | None:
    """Match an axis that must have each name once. Return None if it turns out to be unlabelled."""
    if isinstance(labels, range) and (names.is_default or set(labels) != set(names)):
        # Default names are labels too, so that the other axis may be in any order.
        return np.arange(len(labels)) if names.is_default else None
    positions = _match(_respell(labels, names.values), names, place)
    _check_once_each(positions, names, place)
    return positions


def _check_once_each(positions: NDArray[np.intp], names: Names, place: str) -> None:
    counts = np.bincount(positions, minlength=len(names))
    if (counts != 1).any():
        i = int(np.argmax(counts != 1))
        raise ModelError(
            f"In {place}: {names.what} {names.values[i]!r} appears {counts[i]} times. "
            f"Each {names.what} must appear once."
        )


def _respell(labels: Sequence[Hashable], names: Sequence[Hashable]) -> Sequence[Hashable]:
    """Return `labels` with those that only print like one of `names` replaced by that name.

    A CSV file or a Polars header does not keep the difference between 1 and "1".
    """
    known = set(names)
    if known.issuperset(labels):
        return labels
    by_text = {str(name): name for name in names}
    return [label if label in known else by_text.get(str(label), label) for label in labels]


def _split_frame(frame: Any) -> tuple[Sequence[Hashable], Sequence[Hashable], Any]:
    """Return a frame's row labels, its column labels, and a frame of its numbers alone."""
    if is_instance(frame, "pandas", "DataFrame"):
        rows, columns = _axis_labels(frame.index), _axis_labels(frame.columns)
    else:
        rows = frame.to_series(0).to_list() if frame.width else []
        frame = frame.drop(frame.columns[:1])
        columns = frame.columns
    if set(map(str, rows)) == set(map(str, columns)):
        columns = _respell(columns, rows)
    return rows, columns, frame


def _axis_labels(index: Any) -> Sequence[Hashable]:
    """Return the labels of a pandas axis, as a range if they are pandas' default."""
    if is_instance(index, "pandas", "RangeIndex") and (index.start, index.step) == (0, 1):
        return range(len(index))
    return [plain(label) for label in index]


def _unless_counting(labels: Labels) -> Labels:
    return None if isinstance(labels, range) else labels


def _keys(vector: Any) -> Labels:
    if isinstance(vector, Mapping):
        return list(vector)
    return _axis_labels(vector.index) if is_instance(vector, "pandas", "Series") else None


def _has_labelled_rows(matrix: Any) -> bool:
    if isinstance(matrix, list | tuple):
        return any(_keys(row) is not None for row in matrix)
    return isinstance(matrix, Mapping)


def _sparse(numbers: Floats, rows: Any, columns: Any, shape: tuple[int, int]) -> Matrix:
    from scipy.sparse import csr_array

    # scipy would keep 64-bit indices, which kernels could take only as a copy.
    narrow = np.int32 if max(shape) < 2**31 else np.int64
    places: Any = np.asarray(rows, dtype=narrow), np.asarray(columns, dtype=narrow)
    matrix: csr_array[np.float64] = csr_array((numbers, places), shape=shape)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _check_shape(
    shape: tuple[int, ...], rows: Names, columns: Names | int | None, what: str
) -> None:
    width = len(columns) if isinstance(columns, Names) else columns
    if len(shape) != 2 or shape[0] != len(rows) or width not in (None, shape[1]):
        raise ModelError(
            f"{what} has shape {shape}, but must have shape "
            f"({len(rows)}, {'any' if width is None else width}): a row for each {rows.what}."
        )


def _check_unambiguous(positions: Any, names: Names, what: str) -> None:
    """Refuse a square matrix whose unlabelled axis could follow either of two orders."""
    if (np.diff(positions) < 0).any():
        raise ModelError(
            f"{what} has labels on one axis only, and they are not in the order of the "
            f"{names.what}s, so the order of the other axis is unclear. Label both axes."
        )


def _describe_ragged(rows: Sequence[Any]) -> str:
    sizes = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    for i, size in enumerate(sizes):
        if size != sizes[0]:
            return f"row {i} has {size} entries, but row 0 has {sizes[0]}. Make them equally long"
    return "its entries differ in shape. Give one number in each place"
