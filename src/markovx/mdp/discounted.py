"""Optimal discounted values, with a bound on their error.

For any v, with ``d = T v - v`` and ``c = discount / (1 - discount)``, the optimal values lie
between ``T v + c min(d)`` and ``T v + c max(d)`` (MacQueen's bounds; Puterman, *Markov Decision
Processes*, section 6.6). Every method ends in that test and differs only in how it proposes the
next v, so none has to be trusted. The bounds ignore a constant added to v, which is kept centred.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx.chain.solvers import AbsorbingSystem
from markovx.mdp.bellman import (
    EPSILON,
    Backup,
    Bellman,
    Follower,
    Greedy,
    Policy,
    centered,
    magnitude,
)
from markovx.mdp.linear import linear_program
from markovx.mdp.sweeping import Sweeps

_WINDOW = 4  # sweeps over which the rate of mixing is judged
_MOST_STALLS = 8
_ROUNDS_PER_ELIMINATION = 6
_ELIMINATION_OVERHEAD, _ELIMINATION_SPEED = 500_000, 50  # in terms of a sweep's multiply-adds
_MODIFIED_SWEEPS = 20
_UNDERFLOW = 1e-300  # below this, rounding error is no longer relative


class Found(NamedTuple):
    """Values, a policy that earns them, a bound on their error, and the iterations taken."""

    values: Floats
    policy: Policy
    error_bound: float
    iterations: int


Proposer = Callable[[Backup], Floats]


def solve_discounted(bellman: Bellman, method: str, tolerance: float, max_iter: int) -> Found:
    """Iterate until the bound meets the tolerance, or rounding or `max_iter` keeps it from that."""
    horizon = 1 / (1 - bellman.discount)
    reach = bellman.discount * horizon
    greedy = Greedy(bellman)
    propose = _PROPOSERS[method](greedy, tolerance / horizon)
    values, backup, iterations = np.zeros(bellman.n_states), greedy.first, 1
    with progress(None, "Solving", "iteration") as advance:
        while True:
            shift = reach * backup.middle
            noise = bellman.noise(values) + 4 * EPSILON * magnitude(backup.values) + _UNDERFLOW
            bound = reach * backup.span / 2 + horizon * noise + 4 * EPSILON * abs(shift)
            if bound <= tolerance or backup.span <= noise or iterations == max_iter:
                return Found(backup.values + shift, greedy.policy, bound, iterations)
            values = centered(propose(backup))
            backup = greedy.improve(values)
            iterations += 1
            advance(1)


def policy_values(follower: Follower, values: Floats) -> Floats:
    """Return a policy's values to rounding error, starting from a guess."""
    relative, constant = _split_values(follower, values)
    return relative + constant


def _split_values(follower: Follower, values: Floats) -> tuple[Floats, float]:
    """Return them less a constant, and the constant, which near discount 1 would drown them."""
    bellman, values = follower.bellman, centered(values)
    first, leak = follower.follow(values), 1 - bellman.discount
    backup, is_quick = settle(follower, first, 0.0)
    if is_quick:
        return backup.values, bellman.discount / leak * backup.middle
    # Solving for the correction to `values` means that repeating this refines the answer.
    system = AbsorbingSystem(bellman.discount * bellman.matrix_of(follower.policy), leak)
    return values + system.solve(first.values - values - first.middle), first.middle / leak


def settle(follower: Follower, backup: Backup, goal: float) -> tuple[Backup, bool]:
    """Follow a policy until its changes span `goal`, or stop shrinking fast. Say which it was."""
    # Changes that shrink hardly faster than the discount show states that do not mix.
    slow = min(max(follower.bellman.discount**3, 0.8), 0.98)
    goal = max(goal, 8 * EPSILON * magnitude(backup.values), _UNDERFLOW)
    spans = [backup.span]
    while backup.span > goal:
        if len(spans) > _WINDOW and backup.span > slow**_WINDOW * spans[-1 - _WINDOW]:
            return backup, False
        backup = follower.follow(backup.values)
        spans.append(backup.span)
    return backup, True


class _Automatic:
    """Modified policy iteration while the model mixes, and then sweeps and eliminations."""

    def __init__(self, greedy: Greedy, goal: float) -> None:
        self._greedy, self._goal = greedy, goal
        self._sweeps: Sweeps | None = None
        self._span = np.inf
        self._n_stalls = 0
        # With many actions and few states, a sweep costs more than an elimination.
        elimination = _ELIMINATION_OVERHEAD + greedy.bellman.n_states**3 / _ELIMINATION_SPEED
        self._n_rounds = _ROUNDS_PER_ELIMINATION if greedy.bellman.n_entries < elimination else 0

    def __call__(self, backup: Backup) -> Floats:
        greedy, bellman, goal = self._greedy, self._greedy.bellman, self._goal
        if self._sweeps is None:
            # While the policy still changes much, exact values of it would be wasted.
            progress_made, self._span = backup.span / self._span, backup.span
            enough = backup.span * (min(progress_made / 2, 0.1) or 0.03)
            self._n_stalls += progress_made > 0.5
            backup, is_quick = settle(greedy, backup, max(goal, enough))
            if is_quick and self._n_stalls < _MOST_STALLS:
                return backup.values
            self._sweeps = Sweeps(greedy)
            if self._n_rounds and not bellman.is_dense:
                # On a grid, an elimination costs about as much as these rounds.
                return self._sweeps.start(math.isqrt(bellman.n_states) // 10 + 1, goal)
        self._sweeps.restart(*_split_values(greedy, backup.values))
        return self._sweeps.run(self._n_rounds, goal)


def _value_iteration(greedy: Greedy, goal: float) -> Proposer:
    return lambda backup: backup.values


def _policy_iteration(greedy: Greedy, goal: float) -> Proposer:
    return lambda backup: _split_values(greedy, backup.values)[0]


def _modified_policy_iteration(greedy: Greedy, goal: float) -> Proposer:
    def propose(backup: Backup) -> Floats:
        enough = max(goal, backup.span / 100)
        for _ in range(_MODIFIED_SWEEPS):
            backup = greedy.follow(backup.values)
            if backup.span <= enough:
                break
        return backup.values

    return propose


def _linear_program(greedy: Greedy, goal: float) -> Proposer:
    """Propose the program's solution, and then mend what its solver's tolerances left."""
    solved = linear_program(greedy.bellman)
    first = [] if solved is None else [solved]
    mend = _policy_iteration(greedy, goal)
    return lambda backup: first.pop() if first else mend(backup)


_PROPOSERS: dict[str, Callable[[Greedy, float], Proposer]] = {
    "auto": _Automatic,
    "value": _value_iteration,
    "policy": _policy_iteration,
    "modified": _modified_policy_iteration,
    "linear": _linear_program,
}
METHODS = tuple(_PROPOSERS)
