"""Turn raw observations into what kernels read: codes for symbols, and floats for numbers."""

from __future__ import annotations

import reprlib
import sys
from functools import cached_property
from numbers import Complex, Number, Real
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import NDArray

from markovx._core.arrays import packed
from markovx._core.coded import Coded
from markovx._core.kinds import is_masked, is_missing
from markovx._core.names import Names, plain
from markovx._core.observations import BadObservation, Raw, Shape
from markovx._kernels.numbers import read_plain
from markovx._kernels.symbols import all_below, look_up, look_up_objects

Codes = NDArray[np.intp]

_INTP = np.dtype(np.intp)
# Names that are integers or characters are found in a table, if it needs no more than this.
_MAX_TABLE = 1 << 21
_FEW_STRINGS = 200  # up to here, making a Python string of each is quickest


class Encoder:
    """Finds each observation's position among some names. A missing one gets ``len(names)``."""

    def __init__(self, names: Names) -> None:
        self.names, self.missing = names, len(names)
        self._is_default = names.is_default

    def encode(self, raw: Raw) -> Codes:
        """Return the codes, or raise BadObservation for the first unknown symbol."""
        if self._is_default and type(raw) is ndarray and raw.dtype.kind in "iu" and raw.ndim == 1:
            codes = packed(raw, _INTP)
            if all_below(codes, self.missing):
                return codes
        codes, all_known = self.find(raw)
        if not all_known:
            step = int((codes < 0).argmax())
            raise BadObservation(step, self._describe(raw[step]))
        return codes

    def find(self, raw: Raw) -> tuple[Codes, bool]:
        """Return the codes, with -1 for unknown symbols, and whether there are none of those."""
        if isinstance(raw, list):
            return self._find_objects(raw)
        if isinstance(raw, str):
            text = raw.encode("ascii" if raw.isascii() else "utf-32-le", "surrogatepass")
            return self._find_array(np.frombuffer(text, "S1" if raw.isascii() else "<U1"))
        if isinstance(raw, Coded):
            return self._find_coded(raw)
        if raw.shape[1:] == (1,):
            raw = raw[:, 0]
        if is_masked(raw):
            return self._find_present(np.ma.getdata(raw), np.ma.getmaskarray(raw))
        return self._find_array(raw)

    def _find_array(self, values: NDArray[Any]) -> tuple[Codes, bool]:
        kind, size, table = values.dtype.kind, values.itemsize, None
        if values.ndim != 1:
            return self._find_objects(values.tolist())
        if kind == "f":
            with np.errstate(invalid="ignore"):
                whole = values.astype(np.int64)
            gaps = np.isnan(values)
            if ((whole == values) | gaps).all():
                return self._find_present(whole, gaps)
        elif kind in "biu" and (kind, size) != ("u", 8):
            table = self._integer_table
            is_byte = size == 1 and kind != "i"
            numbers = values.view(np.uint8) if is_byte else values.astype(np.int64, copy=False)
        elif (kind, size) in (("S", 1), ("U", 4)) and values.dtype.isnative:
            table, numbers = self._character_table, values.view(f"u{size}")
        elif kind in "SU" and len(values) > _FEW_STRINGS:
            coded = Coded.of_strings(values)
            return _by_label(coded, self._find_objects(coded.labels.tolist())[0])
        if table is not None:
            codes = np.empty(len(values), dtype=np.intp)
            if look_up(packed(numbers), *table, codes):
                return codes, True
        # Python has no type for a time in nanoseconds, so times stay numpy's.
        return self._find_objects([*map(plain, values)] if kind in "mM" else values.tolist())

    def _find_coded(self, raw: Coded) -> tuple[Codes, bool]:
        if len(raw.labels) >= len(raw):
            return self._find_array(np.asarray(raw))
        return _by_label(raw, self._find_array(raw.labels)[0])

    def _find_present(self, values: NDArray[Any], gaps: NDArray[np.bool_]) -> tuple[Codes, bool]:
        if not gaps.any():
            return self._find_array(values)
        codes = np.full(len(values), self.missing, dtype=np.intp)
        codes[~gaps], all_known = self._find_array(values[~gaps])
        return codes, all_known

    def _find_objects(self, values: list[Any]) -> tuple[Codes, bool]:
        codes = np.empty(len(values), dtype=np.intp)
        if look_up_objects(values, self.names.positions, codes, self.missing):
            return codes, True
        for step in np.flatnonzero(codes < 0).tolist():
            value = values[step]
            if isinstance(value, bytes):
                codes[step] = self.names.positions.get(value.decode("latin-1"), -1)
            elif not isinstance(value, str) and is_missing(value):
                codes[step] = self.missing
        return codes, bool(codes.min() >= 0)

    @cached_property
    def _integer_table(self) -> tuple[int, Codes] | None:
        if self._is_default:
            return 0, np.arange(self.missing, dtype=np.intp)
        return _table({n: i for i, n in enumerate(self.names) if type(n) is int and abs(n) < 2**62})

    @cached_property
    def _character_table(self) -> tuple[int, Codes] | None:
        names = enumerate(self.names)
        return _table({ord(n): i for i, n in names if isinstance(n, str) and len(n) == 1})

    def _describe(self, value: Any) -> str:
        value = plain(value.item() if isinstance(value, np.ndarray) and value.size == 1 else value)
        problem = self.names.describe_unknown(value)
        if isinstance(value, str) and len(value) > 1 and set(value) <= self.names.positions.keys():
            return f"{problem} A batch of strings is mx.Sequences([...]); in a list, each is one."
        if isinstance(value, int | float) and value < 0:
            return f"{problem} A missing value is None, NaN or masked."
        return problem


def _by_label(raw: Coded, table: Codes) -> tuple[Codes, bool]:
    codes = np.empty(len(raw), dtype=np.intp)
    return codes, look_up(packed(raw.codes), 0, table, codes)


def _table(positions: dict[int, int]) -> tuple[int, Codes] | None:
    if not positions or max(positions) - min(positions) >= _MAX_TABLE:
        return None
    first = min(positions)
    table = np.full(max(positions) - first + 1, -1, dtype=np.intp)
    table[np.array(list(positions)) - first] = list(positions.values())
    return first, table


def as_floats(raw: Raw, shape: Shape) -> NDArray[np.float64]:
    """Return C-ordered float64 observations of shape (T, *shape), with NaN for what is missing."""
    raw = np.asarray(raw) if isinstance(raw, Coded) else raw
    items = raw.tolist() if type(raw) is ndarray and raw.dtype.hasobject else raw
    if type(items) is list and len(shape) < 2:
        floats = np.empty((len(items), *shape))
        if read_plain(items, shape[0] if shape else 1, floats):
            return floats
    array = raw if isinstance(raw, np.ndarray) else _stack(raw)
    if array is not None and array.dtype.kind in "biuf" and _fits(array.shape[1:], shape):
        if is_masked(array):
            array = np.ma.filled(array.astype(np.float64), np.nan)
        return packed(array, np.float64).reshape(len(array), *shape)
    floats = np.empty((len(raw), *shape))
    for step, item in enumerate(raw):
        floats[step] = _read_item(item, shape, step)
    return floats


def refuse_infinite(floats: NDArray[np.float64]) -> None:
    """Raise BadObservation for the first step that has an infinite value."""
    refuse_where(
        np.isinf(floats), floats, "must be finite. A missing value is None, NaN or masked."
    )


def refuse_where(bad: NDArray[np.bool_], values: NDArray[Any], rule: str) -> None:
    """Raise BadObservation for the first of `values` that is `bad`, saying the rule it breaks."""
    if bad.any():
        place = np.unravel_index(bad.argmax(), bad.shape)
        column = f" in column {place[1]}" if len(place) > 1 and bad.shape[1] > 1 else ""
        raise BadObservation(int(place[0]), f"The value{column} is {values[place]}, but {rule}")


def _stack(items: list[Any] | str) -> NDArray[Any] | None:
    """Let numpy read a list, unless it is ragged or has masks that would be lost."""
    if "numpy.ma" in sys.modules and any(
        issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, items))
    ):
        return None
    try:
        return np.array(items)
    except ValueError:
        return None


def _fits(found: Shape, shape: Shape) -> bool:
    return found == shape or {found, shape} == {(), (1,)}


def _read_item(item: Any, shape: Shape, step: int) -> Any:
    is_vector = isinstance(item, list | tuple) or (isinstance(item, np.ndarray) and item.ndim > 0)
    if not is_vector and is_missing(item):
        return np.nan
    if not _fits((len(item),) if is_vector else (), shape):
        wanted = f"a vector of {shape[0]} numbers" if shape else "a single number"
        raise BadObservation(
            step, f"The observation is {reprlib.repr(item)}, but must be {wanted}."
        )
    numbers = [_read_number(part, step) for part in (item if is_vector else [item])]
    return numbers if shape else numbers[0]


def _read_number(item: Any, step: int) -> float:
    # A Decimal is a Number that is neither Real nor Complex.
    is_decimal = isinstance(item, Number) and not isinstance(item, Complex)
    if is_decimal or (isinstance(item, Real | np.bool_) and not isinstance(item, np.timedelta64)):
        try:
            return float(item)
        except OverflowError:
            return np.inf
    if is_missing(item):
        return np.nan
    raise BadObservation(step, f"The value {reprlib.repr(plain(item))} is not a real number.")
