"""Exact verdicts on a walk on 0, 1, 2, ... that moves up at the rate b(n) and down at d(n).

Detailed balance gives weights with ``w(n + 1) / w(n) = b(n) / d(n + 1)``. The walk can escape to
infinity if the sum of ``1 / (b w)`` is finite. If not, it comes back in finite mean time if the sum
of w is finite (Karlin and McGregor, 1957). For rational rates, Gauss's test settles both sums.
"""

from __future__ import annotations

from fractions import Fraction
from typing import Literal

from markovx.ctmc import polynomials
from markovx.ctmc.rate import Rate

Recurrence = Literal["transient", "null recurrent", "positive recurrent"]


def classify(up: Rate, down: Rate) -> Recurrence:
    """Return "transient" if some start can escape, and else the worst of the closed classes."""
    b, d = up._growth, down._growth
    if b is None:
        return "positive recurrent"
    if d is None or d.over(b).makes_a_finite_sum():
        return "transient"
    # If the endless class can be left downward for good, every closed class is finite.
    if b.over(d.next()).makes_a_finite_sum() or _floor(up, down) is None:
        return "positive recurrent"
    return "null recurrent"


def explodes(up: Rate, down: Rate) -> bool:
    """Return whether the mean times to climb from n to n + 1 have a finite sum (Reuter, 1957).

    With a drift that lasts, that time is of the order of ``1 / b(n)``. If b / d tends to 1, it is
    of the order of ``n / b(n)``, or of a term in a sum that converges anyway.
    """
    b, d = up._growth, down._growth
    if b is None or classify(up, down) != "transient":
        return False
    is_critical = d is not None and b[:2] == d[:2]
    return b.degree > (2 if is_critical else 1)


def closed_classes(up: Rate, down: Rate) -> list[tuple[int, int | None]]:
    """Return each closed class as its first state and its last, which is None if it has no end.

    Where both rates end in zeros, only the first two of the endless absorbing states are listed.
    """
    floors, ceilings = {0, *down._zeros(1)}, set(up._zeros(0))
    beyond = max(floors | ceilings) + 2
    for rate, zeros, first in ((up, ceilings, 0), (down, floors, 1)):
        if rate._growth is None:
            zeros.update(range(max(len(rate.table), first), beyond + 1))
    classes: list[tuple[int, int | None]] = []
    floor = None
    for n in sorted(floors | ceilings):
        floor = n if n in floors else floor
        if n in ceilings and floor is not None:
            classes.append((floor, n))
            floor = None
    return classes if floor is None or down._growth is None else [*classes, (floor, None)]


def _floor(up: Rate, down: Rate) -> int | None:
    """Return the first state of the endless closed class, if there is one."""
    return next((first for first, last in closed_classes(up, down) if last is None), None)


def tail_factor(up: Rate, down: Rate, n: int) -> float:
    """Return c such that the weights from n on sum to at most ``c * w(n)``, or inf if unproven.

    If ``k w(k) - (k + 1) w(k + 1) >= g w(k)`` for all k from n on, then summing gives c = n / g
    (Kummer's test). g is half of what holds at n, and the rest is checked as a polynomial.
    """
    if n < max(len(up.table), len(down.table), 1):
        return float("inf")
    gap = (n - (n + 1) * up._exactly(n) / down._exactly(n + 1)) / 2
    above = polynomials.times(up._top, polynomials.shifted(down._bottom))
    below = polynomials.times(up._bottom, polynomials.shifted(down._top))
    one = Fraction(1)
    slack = polynomials.minus(
        polynomials.times([-gap, one], below), polynomials.times([one, one], above)
    )
    holds = gap > 0 and polynomials.first_negative(polynomials.times(slack, below), n) is None
    return float(n / gap) if holds else float("inf")
