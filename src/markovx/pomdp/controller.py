"""The worth of a policy graph: nodes with an action, and a next node for each observation.

Its vectors solve ``X = F(X)``, where F follows each node's plan. If one more step changes every
entry by at least d, then ``F(X) + d discount / (1 - discount)`` is nowhere above the solution,
and acting on the best of those vectors earns their value (MacQueen, 1966).
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from markovx._core.labelled import Floats
from markovx.pomdp.backup import Plans, follow
from markovx.pomdp.tables import Positions, Tables

_ROUNDING = 64 * float(np.finfo(np.float64).eps)


def evaluate(
    tables: Tables,
    actions: Positions,
    successors: Positions,
    guess: Floats,
    tolerance: float,
    check: Callable[[], None] = lambda: None,
) -> Plans:
    """Return vectors that lie at most `tolerance` below the graph's, calling `check` meanwhile."""
    tail = tables.discount * tables.worth_of_steps()
    while True:
        alphas = follow(tables, guess, actions, successors)
        change = alphas - guess
        least, spread = change.min(), np.ptp(change)
        if spread * tail <= tolerance or spread <= _ROUNDING * np.abs(alphas).max():
            return Plans(alphas + least * tail, actions, successors)
        guess = alphas
        check()
