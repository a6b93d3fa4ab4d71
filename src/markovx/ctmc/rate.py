"""A rate that depends on the state n in a way that can be reasoned about exactly."""

from __future__ import annotations

import reprlib
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from math import lcm
from numbers import Real
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval

from markovx._core.errors import ModelError
from markovx._core.labelled import Floats, read_numbers
from markovx._core.value import Value
from markovx.ctmc import polynomials
from markovx.ctmc.polynomials import Growth, Polynomial

MAX_DEGREE = 12


class Rate(Value):
    """A function of n = 0, 1, 2, ...: a finite table, and after it a ratio of polynomials.

    Each number counts as the decimal that it prints as, so write 1/3 as a `Fraction`.

    Parameters
    ----------
    numerator : number, or sequence of numbers
        The coefficients of 1, n, n**2 and so on.
    denominator : number, or sequence of numbers, default 1
    table : sequence of numbers, optional
        The values at the first few n, which replace the ratio there.

    Examples
    --------
    >>> import markovx as mx
    >>> three_servers = mx.Rate(3, table=[0, 1, 2])
    >>> three_servers(range(5)).tolist(), mx.Rate([0, 0, 1])(4)
    ([0.0, 1.0, 2.0, 3.0, 3.0], 16.0)
    """

    def __init__(self, numerator: Any, *, denominator: Any = None, table: Any = None) -> None:
        self._numerator, self._denominator = _read_ratio(
            numerator, 1 if denominator is None else denominator
        )
        self._table = _read(() if table is None else table, "table", np.inf)
        self._top, self._bottom = _exact(self._numerator), _exact(self._denominator)
        first = len(self._table)
        if poles := polynomials.roots(self._bottom, first) if self._bottom else [first]:
            raise ModelError(
                f"The denominator is 0 at n = {poles[0]}. Cover that state with table=."
            )

    @property
    def numerator(self) -> Floats:
        """The coefficients above the line, lowest first."""
        return self._numerator

    @property
    def denominator(self) -> Floats:
        """The coefficients below the line, lowest first."""
        return self._denominator

    @property
    def table(self) -> Floats:
        """The first few values."""
        return self._table

    def __call__(self, n: Any) -> Any:
        """Return the value at one state, or at each of several."""
        states = np.atleast_1d(n)
        if states.size and (states.dtype.kind not in "iu" or states.min() < 0):
            raise ValueError(f"n is {reprlib.repr(n)}, but states are whole numbers from 0 up.")
        values, listed = np.empty(states.shape), states < len(self._table)
        values[listed] = self._table[states[listed].astype(np.intp)]
        later = states[~listed].astype(np.float64)
        values[~listed] = _evaluate(self._top, later) / _evaluate(self._bottom, later)
        return values if np.ndim(n) else float(values[0])

    @cached_property
    def _growth(self) -> Growth | None:
        """The behaviour for large n, or None if the rate is 0 there."""
        return Growth.of(self._top).over(Growth.of(self._bottom)) if self._top else None

    def _exactly(self, n: int) -> Fraction:
        if n < len(self._table):
            return _decimal(self._table[n])
        return polynomials.value(self._top, n) / polynomials.value(self._bottom, n)

    def _first_negative(self, first: int) -> int | None:
        if (listed := np.flatnonzero(self._table[first:] < 0)).size:
            return first + int(listed[0])
        product = polynomials.times(self._top, self._bottom)
        return polynomials.first_negative(product, max(first, len(self._table)))

    def _zeros(self, first: int) -> list[int]:
        """Return where the rate is 0, from `first` on. Of an endless run, only its start."""
        listed: list[int] = (first + np.flatnonzero(self._table[first:] == 0)).tolist()
        after = max(first, len(self._table))
        return listed + (polynomials.roots(self._top, after) if self._top else [after])

    def _parameters(self) -> dict[str, Any]:
        return {
            "numerator": self.numerator,
            "denominator": None if self._bottom == [Fraction(1)] else self.denominator,
            "table": self.table if len(self.table) else None,
        }


AnyRate = Rate | Callable[[int], float]


def as_rate(given: Any, what: str, first: int) -> AnyRate:
    """Return a `Rate`, checked from the state `first` on, or a plain function as it is."""
    if isinstance(given, np.polynomial.Polynomial):
        given = Rate(given.convert().coef)
    elif isinstance(given, Real):
        given = Rate(given if isinstance(given, Fraction) else _read(given, what, 1))
    if not callable(given):
        raise ModelError(
            f"{what} is {reprlib.repr(given)}, but must be a number, an mx.Rate, a numpy "
            "Polynomial or a function of n."
        )
    if isinstance(given, Rate) and (n := given._first_negative(first)) is not None:
        raise ModelError(
            f"{what} is {float(given._exactly(n)):g} at n = {n}, but must not be negative. For a "
            "rate that ends, use Rate(0, table=...)."
        )
    rate: AnyRate = given
    return rate


def tabulate(rate: AnyRate, what: str, first: int, stop: int) -> Floats:
    """Return the values from `first` up to `stop`."""
    if isinstance(rate, Rate):
        values: Floats = rate(np.arange(first, stop))
    else:
        values = read_numbers([_called(rate, what, n) for n in range(first, stop)], what)
    if values.ndim != 1:
        raise ModelError(f"{what} gives shape {values.shape[1:]}, but must give one number.")
    if not (valid := np.isfinite(values) & (values >= 0)).all():
        k = int(valid.argmin())
        raise ModelError(
            f"{what} is {values[k]} at n = {first + k}, but must be finite and not negative."
        )
    return values


def _called(rate: AnyRate, what: str, n: int) -> Any:
    try:
        return rate(n)
    except OverflowError:
        raise ModelError(
            f"{what} overflows at n = {n}. Cap it, or keep to fewer states with a shorter time or "
            "truncate(n_states)."
        ) from None


def _read_ratio(numerator: Any, denominator: Any) -> tuple[Floats, Floats]:
    """Return both sets of coefficients, scaled to whole numbers if any is a `Fraction`."""
    most = MAX_DEGREE + 1
    floats = _read(numerator, "numerator", most), _read(denominator, "denominator", most)
    given = [*np.ravel(numerator), *np.ravel(denominator)]
    if not any(isinstance(c, Fraction) for c in given):
        return floats
    exact = [c if isinstance(c, Fraction) else _decimal(c) for c in given]
    scale, split = lcm(*(c.denominator for c in exact)), len(floats[0])
    whole = [int(c * scale) for c in exact]
    if max(map(abs, whole)) > 2**53:
        raise ModelError(
            f"Over their common denominator, {reprlib.repr(scale)}, the coefficients have more "
            "digits than float64 holds. Use simpler fractions, or floats."
        )
    return _read(whole[:split], "numerator", most), _read(whole[split:], "denominator", most)


def _read(given: Any, what: str, most: float) -> Floats:
    values = np.atleast_1d(read_numbers(given, what))
    if values.ndim != 1 or not np.isfinite(values).all():
        raise ModelError(f"{what} is {reprlib.repr(given)}, but must be finite numbers in a list.")
    if len(values) > most:
        raise ModelError(f"{what} has degree {len(values) - 1}, past the limit of {MAX_DEGREE}.")
    values.flags.writeable = False
    return values


def _decimal(number: float) -> Fraction:
    return Fraction(repr(float(number)))


def _exact(coefficients: Floats) -> Polynomial:
    return polynomials.trimmed([_decimal(c) for c in coefficients])


def _evaluate(p: Polynomial, states: Floats) -> Floats:
    """Evaluate in floats, and exactly where terms cancel, so that a root gives exactly 0."""
    coefficients = np.array([*p, 0], dtype=np.float64)
    values = np.asarray(polyval(states, coefficients), dtype=np.float64)
    if coefficients.min() < 0 < coefficients.max():
        unsure = np.abs(values) < 1e-3 * polyval(states, np.abs(coefficients))
        values[unsure] = [float(polynomials.value(p, int(n))) for n in states[unsure]]
    return values
