"""A model from its document, which may have been written by hand, or by an enemy."""

from __future__ import annotations

import datetime
import reprlib
from collections.abc import Callable, Collection
from inspect import signature
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import FormatError, ModelError
from markovx._core.labelled import read_numbers
from markovx.io.describe import VERSION
from markovx.io.limits import MAX_DEPTH, longest_side
from markovx.io.savable import SAVABLE
from markovx.io.text import FilePath

_SCALARS: dict[str, Callable[[str], Any]] = {
    "bytes": bytes.fromhex,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "float": float,
    "time": datetime.time.fromisoformat,
}


class InvalidModelError(FormatError, ModelError):
    """A file that is well formed, but whose model is not valid."""


def rebuild(document: Any, path: FilePath, arrays: dict[str, NDArray[Any]] | None = None) -> Any:
    """Return the model that a document describes, using up the `arrays` that it names."""
    fields = dict(document) if isinstance(document, dict) else {}
    version = fields.pop("version", VERSION)
    if version not in range(1, VERSION + 1):
        is_newer = isinstance(version, int) and version > VERSION
        remedy = "upgrade markovx" if is_newer else "write it as a whole number from 1 up"
        raise FormatError(
            f"{path}: the format version is {reprlib.repr(version)}, and the newest that this "
            f"markovx reads is {VERSION}; {remedy}"
        )
    if not isinstance(kind := fields.get("type"), str) or kind not in SAVABLE:
        raise FormatError(
            f'{path}: the model\'s "type" is {reprlib.repr(kind)}; a model file is an object whose '
            f'"type" is one of {", ".join(SAVABLE)}'
        )
    return _Builder(path, arrays or {}).build(fields, kind, 0)


class _Builder:
    def __init__(self, path: FilePath, arrays: dict[str, NDArray[Any]]) -> None:
        self._path, self._arrays = path, arrays

    def build(self, node: Any, place: str, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise self._error(place, f"the data is over {MAX_DEPTH} levels deep; flatten it")
        if isinstance(node, list):
            if {list, dict}.isdisjoint(map(type, node)):
                return tuple(node)
            return tuple(self.build(x, f"{place}[{i}]", depth + 1) for i, x in enumerate(node))
        if not isinstance(node, dict):
            return node
        fields = {key: self.build(x, f"{place}.{key}", depth + 1) for key, x in node.items()}
        if not isinstance(node.get("type"), str):  # a state may be named "type"
            return fields
        kind = fields.pop("type")
        make = self._maker(kind, place)
        self._check_keys(fields, make, place)
        try:
            return make(**fields)
        except (ValueError, TypeError, LookupError, OverflowError, MemoryError) as error:
            blame = InvalidModelError if kind in SAVABLE else FormatError
            raise blame(f"{self._path}, in {place}: {error}") from None

    def _maker(self, kind: str, place: str) -> Callable[..., Any]:
        makers: dict[str, Callable[..., Any]] = {
            "array": self._array,
            "dict": _dict,
            "sparse": _sparse,
        }
        if kind in SAVABLE:
            makers[kind] = resolve_name(SAVABLE[kind])
        elif kind in _SCALARS:
            makers[kind] = lambda value: _SCALARS[kind](value)
        elif kind not in makers:
            raise self._error(place, _unknown("type", kind, [*SAVABLE, *makers, *_SCALARS]))
        return makers[kind]

    def _check_keys(self, fields: dict[str, Any], make: Callable[..., Any], place: str) -> None:
        parameters = signature(make).parameters
        for key in fields:
            if key not in parameters:
                raise self._error(place, _unknown("key", key, parameters))
        for key, parameter in parameters.items():
            is_optional = parameter.kind is parameter.VAR_POSITIONAL
            if parameter.default is parameter.empty and not is_optional and key not in fields:
                raise self._error(place, f"the key {key!r} is missing; add it")

    def _array(self, name: str) -> NDArray[Any]:
        # Each is used once, or a small file could claim memory without end.
        if name not in self._arrays:
            raise ValueError(f"the array {reprlib.repr(name)} is absent, or is used twice")
        return self._arrays.pop(name)

    def _error(self, place: str, problem: str) -> FormatError:
        return FormatError(f"{self._path}, in {place}: {problem}")


def _unknown(what: str, found: str, known: Collection[str]) -> str:
    return f"the {what} {reprlib.repr(found)} is unknown; use one of {', '.join(known)}"


def _dict(items: Any) -> dict[Any, Any]:
    if len(mapping := dict(items)) < len(items):
        raise ValueError("a key is given twice; keep one")
    return mapping


def _sparse(shape: Any, rows: Any, columns: Any, values: Any) -> Any:
    from scipy.sparse import coo_array

    numbers = read_numbers(values, "values")
    most = longest_side(numbers.size)
    is_pair = isinstance(shape, tuple) and list(map(type, shape)) == [int, int]
    if not is_pair or not 0 <= min(shape) <= max(shape) <= most:
        raise ValueError(
            f"the shape is {reprlib.repr(shape)}, but must be two whole numbers up to {most:,}"
        )
    places = _indices(rows, shape[0], "rows"), _indices(columns, shape[1], "columns")
    if not numbers.shape == places[0].shape == places[1].shape == (numbers.size,):
        raise ValueError("rows, columns and values must be flat lists of one length")
    matrix = coo_array((numbers, places), shape=shape).tocsr()
    if matrix.nnz < numbers.size:
        raise ValueError("a pair of row and column is given twice; keep one")
    return matrix


def _indices(value: Any, count: int, what: str) -> NDArray[np.intp]:
    found = read_numbers(value, what)
    if not (valid := (found >= 0) & (found < count) & (found == np.floor(found))).all():
        i = int(valid.argmin())
        raise ValueError(
            f"{what}[{i}] is {found.flat[i]:g}, but must be a whole number from 0 to {count - 1}"
        )
    return found.astype(np.intp)
