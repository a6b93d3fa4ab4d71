"""Find the symbols that some data uses."""

from __future__ import annotations

import reprlib
from collections.abc import Collection, Hashable, Iterable
from typing import Any

import numpy as np

from markovx._core.arrays import packed
from markovx._core.coded import Coded
from markovx._core.errors import DataError
from markovx._core.kinds import is_masked, is_missing
from markovx._core.names import plain
from markovx._core.observations import Raw
from markovx._kernels.symbols import all_below

_MAX_COUNTED = 1 << 21


def find_alphabet(chunks: Iterable[Raw], what: str) -> list[Hashable]:
    """Return the distinct values that are not missing: sorted, or if they cannot be, as met."""
    return alphabet_of(*values_seen(chunks, what), what)


def values_seen(chunks: Iterable[Raw], what: str) -> tuple[dict[Any, None], int]:
    """Return the distinct values in the order met, as keys, and the number of steps."""
    seen: dict[Any, None] = {}
    n_steps, n_counted = 0, 0
    for raw in chunks:
        n_steps += len(raw)
        while n_counted in seen:
            n_counted += 1
        is_codes = type(raw) is np.ndarray and raw.dtype == np.int64
        if is_codes and n_counted and all_below(packed(raw), n_counted):
            continue
        try:
            seen.update(dict.fromkeys(_distinct(raw)))
        except TypeError:
            item = next(item for item in _distinct(raw) if not _is_hashable(item))
            if not is_missing(item):
                raise DataError(
                    f"{reprlib.repr(item)} cannot be a {what}, since it is not hashable. "
                    "Use a string, a number or a tuple."
                ) from None
            seen.update(dict.fromkeys(filter(_is_hashable, _distinct(raw))))
    return seen, n_steps


def alphabet_of(seen: Collection[Any], n_steps: int, what: str) -> list[Hashable]:
    """Return what `find_alphabet` would, given the distinct values among so many steps."""
    names = list(seen)
    if not set(map(type, names)) <= {str, int}:
        names = list(dict.fromkeys(_as_name(item) for item in seen if not is_missing(item)))
    if not names:
        raise DataError("There is no observation in the data, so there is nothing to fit.")
    if len(names) == n_steps > 1:
        _check_not_a_mistake(names, what)
    try:
        return sorted(names)
    except TypeError:
        return names


def _distinct(raw: Raw) -> Iterable[Any]:
    """Return a chunk's values, with as few repeats as is quick to arrange."""
    if isinstance(raw, list):
        return raw
    if isinstance(raw, str):
        return sorted(set(raw))
    if isinstance(raw, Coded):
        return _distinct(raw.used_labels())
    values = np.ma.compressed(raw) if is_masked(raw) else raw.ravel()
    if values.dtype.kind in "OUS" and values.dtype != np.dtype("U1"):
        has_width = len(values) and not values.dtype.hasobject
        return list((Coded.of_strings(values).labels if has_width else values).tolist())
    is_text = values.dtype.kind == "U"
    numbers = values.view(np.uint32) if is_text else values
    if (
        numbers.dtype.kind in "iu"
        and len(numbers)
        and 0 <= numbers.min() <= numbers.max() < _MAX_COUNTED
    ):
        found = np.flatnonzero(np.bincount(numbers.astype(np.intp, copy=False))).tolist()
        return [chr(code).rstrip("\0") for code in found] if is_text else list(found)
    return list(np.unique(values))


def _is_hashable(item: object) -> bool:
    try:
        hash(item)
    except TypeError:
        return False
    return True


def _as_name(item: Any) -> Any:
    """Return a plain value. Integers with gaps among them arrive as floats."""
    item = plain(item)
    if isinstance(item, bytes):
        return item.decode("latin-1")
    return int(item) if isinstance(item, float) and item.is_integer() else item


def _check_not_a_mistake(names: list[Any], what: str) -> None:
    if all(isinstance(name, str) for name in names) and any(len(name) > 1 for name in names):
        raise DataError(
            f"No {what} repeats in {reprlib.repr(names)}. In a list, each string is one {what}; "
            "a batch of strings is mx.Sequences([...])."
        )
    if any(isinstance(name, float) for name in names):
        raise DataError(
            f"No {what} repeats in {reprlib.repr(names)}, which look like measurements. Use a "
            "numeric emission family, or put them in bins first."
        )
