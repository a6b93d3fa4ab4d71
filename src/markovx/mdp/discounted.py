"""Optimal discounted values, with a bound on their error.

For any v, with ``d = T v - v`` and ``c = discount / (1 - discount)``, the optimal values lie
between ``T v + c min(d)`` and ``T v + c max(d)`` (MacQueen's bounds; Puterman, *Markov Decision
Processes*, section 6.6). Every method ends in that test and differs only in how it proposes the
next v, so none has to be trusted. The bounds ignore a constant added to v, which is kept centred.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx.chain.solvers import AbsorbingSystem
from markovx.mdp.bellman import EPSILON, Backup, Bellman, Greedy, Policy, centered, magnitude
from markovx.mdp.linear import linear_program

# A policy whose changes shrink by less than this in a sweep mixes slowly.
_SLOW = 0.8
_MODIFIED_SWEEPS = 20


class Found(NamedTuple):
    """Values, a policy that earns them, a bound on their error, and the iterations taken."""

    values: Floats
    policy: Policy
    error_bound: float
    iterations: int


Proposer = Callable[[Backup, Policy], Floats]


def solve_discounted(bellman: Bellman, method: str, tolerance: float, max_iter: int) -> Found:
    """Iterate until the bound meets the tolerance, or rounding or `max_iter` keeps it from that."""
    horizon = 1 / (1 - bellman.discount)
    reach = bellman.discount * horizon
    propose = _PROPOSERS[method](bellman, tolerance / horizon)
    greedy, values, iterations = Greedy(bellman), np.zeros(bellman.n_states), 0
    with progress(None, "Solving", "iteration") as advance:
        while True:
            backup = greedy.improve(values)
            iterations += 1
            shift = reach * (backup.low + backup.high) / 2
            noise = bellman.noise(values) + 4 * EPSILON * magnitude(backup.values)
            bound = reach * backup.span / 2 + horizon * noise + 4 * EPSILON * abs(shift)
            if bound <= tolerance or backup.span <= noise or iterations == max_iter:
                return Found(backup.values + shift, greedy.policy, bound, iterations)
            values = centered(propose(backup, greedy.policy))
            advance(1)


def policy_values(bellman: Bellman, policy: Policy, values: Floats) -> Floats:
    """Return a policy's values to rounding error, starting from a guess."""
    values = centered(values)
    backup, is_quick = _settle(bellman, policy, values, 0.0)
    if is_quick:
        reach = bellman.discount / (1 - bellman.discount)
        return backup.values + reach * (backup.low + backup.high) / 2
    return _eliminate(bellman, policy, values)


def _eliminate(bellman: Bellman, policy: Policy, values: Floats) -> Floats:
    """Solve for the correction to `values`, so that repeating this refines the answer."""
    residual = bellman.follow(values, policy).values - values
    middle, leak = (residual.max() + residual.min()) / 2, 1 - bellman.discount
    system = AbsorbingSystem(bellman.discount * bellman.matrix_of(policy), leak)
    corrected: Floats = values + system.solve(residual - middle) + middle / leak
    return corrected


def _settle(bellman: Bellman, policy: Policy, values: Floats, goal: float) -> tuple[Backup, bool]:
    """Follow a policy until its changes span `goal`, or stop shrinking fast. Say which it was."""
    backup = bellman.follow(values, policy)
    allowance = 4 * backup.span
    goal = max(goal, 8 * EPSILON * magnitude(backup.values))
    while goal < backup.span <= allowance:
        backup = bellman.follow(backup.values, policy)
        allowance *= _SLOW
    return backup, backup.span <= goal


def _value_iteration(bellman: Bellman, goal: float) -> Proposer:
    return lambda backup, policy: backup.values


def _policy_iteration(bellman: Bellman, goal: float) -> Proposer:
    return lambda backup, policy: policy_values(bellman, policy, backup.values)


def _modified_policy_iteration(bellman: Bellman, goal: float) -> Proposer:
    def propose(backup: Backup, policy: Policy) -> Floats:
        enough = max(goal, backup.span / 100)
        for _ in range(_MODIFIED_SWEEPS):
            backup = bellman.follow(backup.values, policy)
            if backup.span <= enough:
                break
        return backup.values

    return propose


def _linear_program(bellman: Bellman, goal: float) -> Proposer:
    """Propose the program's solution, and then mend what its solver's tolerances left."""
    first = [linear_program(bellman)]
    mend = _policy_iteration(bellman, goal)
    return lambda backup, policy: first.pop() if first else mend(backup, policy)


_PROPOSERS: dict[str, Callable[[Bellman, float], Proposer]] = {
    "auto": _policy_iteration,
    "value": _value_iteration,
    "policy": _policy_iteration,
    "modified": _modified_policy_iteration,
    "linear": _linear_program,
}
METHODS = tuple(_PROPOSERS)
