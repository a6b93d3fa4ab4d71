"""Exact questions about polynomials on the integers. Coefficients are fractions, lowest first."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise, zip_longest
from math import ceil, comb
from typing import NamedTuple

Polynomial = Sequence[Fraction]


class Growth(NamedTuple):
    """The expansion ``scale * n**degree * (1 + correction / n + ...)`` for large n."""

    degree: int
    scale: Fraction
    correction: Fraction

    @classmethod
    def of(cls, p: Polynomial) -> Growth:
        """Expand a polynomial that is not 0."""
        return cls(len(p) - 1, p[-1], p[-2] / p[-1] if len(p) > 1 else Fraction(0))

    def over(self, other: Growth) -> Growth:
        """Expand a quotient."""
        return Growth(
            self.degree - other.degree, self.scale / other.scale, self.correction - other.correction
        )

    def next(self) -> Growth:
        """Expand the same function at n + 1."""
        return self._replace(correction=self.correction + self.degree)

    def makes_a_finite_sum(self) -> bool:
        """Return whether a series converges if this is its ratio of terms (Gauss's test)."""
        return self < (0, 1, -1)


def trimmed(p: Polynomial) -> Polynomial:
    """Drop leading zeros."""
    return p[: max((k + 1 for k, c in enumerate(p) if c), default=0)]


def value(p: Polynomial, n: int) -> Fraction:
    """Evaluate at n."""
    return sum((c * n**k for k, c in enumerate(p)), Fraction(0))


def minus(p: Polynomial, q: Polynomial) -> Polynomial:
    """Subtract."""
    return trimmed([a - b for a, b in zip_longest(p, q, fillvalue=Fraction(0))])


def times(*factors: Polynomial) -> Polynomial:
    """Multiply."""
    result = [Fraction(1)]
    for factor in factors:
        result, before = [Fraction(0)] * (len(result) + len(factor)), result
        for i, a in enumerate(before):
            for j, b in enumerate(factor):
                result[i + j] += a * b
    return trimmed(result)


def shifted(p: Polynomial) -> Polynomial:
    """Return the polynomial of n + 1."""
    return [sum((c * comb(k, j) for k, c in enumerate(p)), Fraction(0)) for j in range(len(p))]


def sign(p: Polynomial, n: int) -> int:
    """Return -1, 0 or 1, as the value at n is."""
    found = value(p, n)
    return (found > 0) - (found < 0)


def landmarks(p: Polynomial, first: int) -> list[int]:
    """Return increasing integers from `first` on, among them all at which the sign changes.

    The polynomial is monotone between the landmarks of its difference, so bisection finds them.
    """
    if len(p) < 2:
        return [first]
    beyond_roots = 2 + ceil(max(abs(c / p[-1]) for c in p))
    marks = sorted({*landmarks(minus(shifted(p), p), first), max(beyond_roots, first)})
    found = set(marks)
    for low, end in pairwise(marks):
        while (before := sign(p, low)) != sign(p, end):
            high = end
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if sign(p, middle) == before else (low, middle)
            found.add(low := high)
    return sorted(found)


def first_negative(p: Polynomial, first: int) -> int | None:
    """Return the least integer from `first` on at which the value is negative, if there is one."""
    return next((n for n in landmarks(p, first) if sign(p, n) < 0), None)


def roots(p: Polynomial, first: int) -> list[int]:
    """Return the integer roots from `first` on, of a polynomial that is not 0."""
    found = set()
    for n in landmarks(p, first):
        while not sign(p, n):
            found.add(n)
            n += 1
    return sorted(found)
