"""Checks of the plain arguments that many calls share."""

from __future__ import annotations

import reprlib
import sys
from collections.abc import Sequence
from math import inf
from numbers import Integral, Real
from types import UnionType
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import ModelError
from markovx._kernels.cpu import memory_size

MAX_RESULT_BYTES = memory_size()


def whole_number(value: object, name: str, *, least: int = 0) -> int:
    """Return `value` as an int, or raise a ValueError that names the argument."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} is {value!r}, but must be a whole number from {least} up.")
    return int(value)


def real_number(
    value: object, name: str, *, least: float, most: float = sys.float_info.max
) -> float:
    """Return `value` as a float, or raise a ValueError that names the argument."""
    try:
        number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else np.nan
    except OverflowError:
        number = np.nan
    if not least <= number <= most:
        upper = f"to {most!r}" if most < sys.float_info.max else "up"
        raise ValueError(f"{name} is {value!r}, but must be a number from {least!r} {upper}.")
    return number


def positive_number(value: Any, name: str) -> float:
    """Return an argument that must be above zero. Infinity is allowed."""
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_real and cast(float, value) > 0):
        raise ValueError(f"{name} is {value!r}, but must be a positive number.")
    return inf if value > sys.float_info.max else float(value)


def read_time_limit(seconds: float | None) -> float:
    """Return the seconds that a task may take."""
    return inf if seconds is None else positive_number(seconds, "time_limit")


def proportion(value: object, name: str) -> float:
    """Return `value` as a float from 0 to 1."""
    return real_number(value, name, least=0, most=1)


def array_of(value: Any, name: str) -> NDArray[Any]:
    """Return an argument as an array of any type."""
    try:
        return np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} is {reprlib.repr(value)}, whose rows differ in length.") from None


def positions(value: Any, count: int, name: str) -> NDArray[np.int32]:
    """Return a vector of positions among `count` things, which a kernel may then trust."""
    array = array_of(value, name)
    is_whole = array.ndim == 1 and (array.dtype.kind in "iu" or not array.size)
    if not is_whole or (array.size and not 0 <= array.min() <= array.max() < count):
        raise ValueError(
            f"{name} is {reprlib.repr(value)}, but must be a vector of positions from 0 to "
            f"{count - 1}."
        )
    return array.astype(np.int32, copy=False)


def true_or_false(value: object, name: str) -> bool:
    """Return `value` if it is a bool, 0 or 1. Python would take a string such as "no" for true."""
    if not isinstance(value, int | np.integer | np.bool_) or value not in (0, 1):
        raise ModelError(f"{name} is {reprlib.repr(value)}, but must be True or False.")
    return bool(value)


def generator_of(rng: Any, name: str = "rng") -> np.random.Generator:
    """Return the generator that an ``rng=`` argument stands for."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} is {reprlib.repr(rng)}, but must be a whole number from 0 up, a "
            "numpy.random.Generator or None."
        ) from None


def one_of(value: str, choices: Sequence[str], name: str) -> str:
    """Return `value` if it is among `choices`, or raise a ValueError that lists them."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(choices)}.")
    return value


def items_of(value: Any, name: str) -> list[Any]:
    """Return the items of an argument that must list some."""
    if not np.iterable(value):
        raise ValueError(f"{name} is {reprlib.repr(value)}, but must be a list.")
    return list(value)


def one_or_more(value: Any, name: str) -> list[Any]:
    """Return the items of an argument that may also be one string, or None for none."""
    return [] if value is None else [value] if isinstance(value, str) else items_of(value, name)


def require(value: object, kind: type | UnionType, name: str, wanted: str) -> None:
    """Raise a TypeError that says what is `wanted`, unless `value` is of a `kind`."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} is of type {type(value).__name__}, but must be {wanted}.")


def check_result_size(n_bytes: int, what: str) -> None:
    """Refuse a result that this machine's memory could not hold, before any of it is made."""
    if n_bytes > MAX_RESULT_BYTES:
        raise ValueError(
            f"{what} would take {_size(n_bytes)}, and this machine has "
            f"{_size(MAX_RESULT_BYTES)} of memory. Ask for less."
        )


def _size(n_bytes: int) -> str:
    if n_bytes >= 2**70:
        return "over a billion TiB"
    return f"{n_bytes / 2**40:,.1f} TiB" if n_bytes >= 2**40 else f"{n_bytes / 2**30:,.1f} GiB"
