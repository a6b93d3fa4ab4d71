"""Turn users' sequences into arrays, without changing what any observation is.

Left alone, numpy would turn ``[1, "a"]`` into two strings and a list of tuples into a matrix.
"""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from markovx._core.errors import DataError
from markovx._core.kinds import is_masked, is_missing

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_EXACT_INTEGERS = 2**53


def as_array(sequence: Any, place: str) -> NDArray[Any]:
    """Return an array, a string or an iterable as an array whose first axis is the step."""
    if isinstance(sequence, str):
        return _from_text(sequence)
    if isinstance(sequence, bytes | bytearray):
        return np.frombuffer(sequence, "S1")
    if isinstance(sequence, set | frozenset | Mapping) or not np.iterable(sequence):
        raise DataError(
            f"{place} is {reprlib.repr(sequence)}, but must be a list, a string or an array."
        )
    if isinstance(sequence, np.ndarray):
        return sequence
    if hasattr(sequence, "__array__"):
        return np.asarray(sequence)
    return from_items(list(sequence), lambda step: f"Step {step} of {place.lower()}")


def from_items(items: list[Any], place: Callable[[int], str]) -> NDArray[Any]:
    """Return a list of observations as numbers, as rows of numbers, or else as objects."""
    types = set(map(type, items))
    if all(issubclass(kind, _NUMBERS) for kind in types):
        array = np.array(items)
        has_integers = any(issubclass(kind, int | np.integer) for kind in types)
        if not (has_integers and array.dtype.kind == "f" and (abs(array) >= _EXACT_INTEGERS).any()):
            return array
    elif any(issubclass(kind, list | np.ndarray) for kind in types):
        items = [None if is_missing(item) else item for item in items]
        if any(isinstance(item, list | np.ndarray) for item in items):
            return _from_vectors(items, place)
    return np.fromiter(items, dtype=object, count=len(items))


def _from_text(text: str) -> NDArray[Any]:
    if "\0" in text:  # numpy would read it back as the empty string
        return np.fromiter(text, dtype=object, count=len(text))
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<U1")


def _from_vectors(items: list[Any], place: Callable[[int], str]) -> NDArray[Any]:
    """Stack observations that are lists or arrays. None stands for a whole missing vector."""
    first = next(item for item in items if isinstance(item, list | np.ndarray))
    shape = _shape(first)
    rows = [np.full(shape, np.nan) if item is None else item for item in items]
    masked = any(is_masked(row) for row in rows if type(row) is not list)
    try:
        array: NDArray[Any] = np.ma.stack(rows) if masked else np.array(rows)
    except ValueError:
        step = next((i for i, row in enumerate(rows) if _shape(row) != shape), 0)
        raise DataError(
            f"{place(step)} is {reprlib.repr(items[step])}, but the first vector has shape "
            f"{shape}. Every observation must have the same shape."
        ) from None
    return np.array(rows, dtype=object) if array.dtype.kind in "US" and not masked else array


def _shape(item: Any) -> tuple[int, ...]:
    return np.asarray(item, dtype=object).shape


def packed(values: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Return a user's array as kernels read it: contiguous and aligned, and copied only if not."""
    array = np.ascontiguousarray(values, dtype)
    return array if array.flags.aligned else array.copy()


def join(parts: Sequence[NDArray[Any]], axis: int = 0) -> NDArray[Any]:
    """Concatenate arrays and their masks. If their kinds differ, the result holds objects."""
    kinds = {part.dtype.kind for part in parts}
    if len(kinds) > 1 and not (kinds <= set("biuf") and _join_exactly(parts)):
        parts = [part.astype(object) for part in parts]
    if any(is_masked(part) for part in parts if type(part) is not np.ndarray):
        joined: NDArray[Any] = np.ma.concatenate(parts, axis)  # type: ignore[no-untyped-call]
        return joined
    return np.concatenate(parts, axis)


def _join_exactly(parts: Sequence[NDArray[Any]]) -> bool:
    """Return whether numpy can join some numbers without rounding an integer to a float."""
    dtypes = {part.dtype for part in parts}
    if all(dtype.kind != "f" for dtype in dtypes):  # int64 and uint64 would make floats
        return np.result_type(*dtypes).kind != "f"
    integers = (np.asarray(part) for part in parts if part.dtype.kind in "iu" and part.size)
    return all(max(-int(part.min()), int(part.max())) <= _EXACT_INTEGERS for part in integers)


def same_values(ours: NDArray[Any], theirs: NDArray[Any]) -> bool:
    """Compare two arrays, counting every kind of missing value as the same."""
    if ours.shape != theirs.shape:
        return False
    present = ~_missing(ours)
    return np.array_equal(present, ~_missing(theirs)) and (
        not present.any() or np.array_equal(np.asarray(ours)[present], np.asarray(theirs)[present])
    )


def _missing(values: NDArray[Any]) -> NDArray[np.bool_]:
    data = np.asarray(values)
    missing: NDArray[np.bool_] = (
        np.vectorize(is_missing, otypes=[bool])(data) if data.dtype == object else data != data
    )
    return missing | np.ma.getmaskarray(values) if is_masked(values) else missing
