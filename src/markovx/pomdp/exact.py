"""Exact value iteration by incremental pruning (Cassandra, Littman and Zhang, 1997).

The value function of a finite horizon is the upper surface of finitely many vectors. A step adds
the observations' projections of the last step's vectors in every combination, and after each
observation drops the sums that are nowhere the best. What the dropped ones could have added, a
rounding error at most, goes into the upper bound.

Without a horizon, suppose that a step changes the function by between d and D at every belief.
Then the optimum exceeds it by between d and D times ``discount / (1 - discount)``.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from markovx._core.labelled import Floats
from markovx._kernels import widest_build
from markovx.pomdp import controller
from markovx.pomdp.anytime import Limits, Outcome, Snapshot
from markovx.pomdp.backup import Plans
from markovx.pomdp.bounds import first_bounds, one_for_each_action, value_at
from markovx.pomdp.rescue import rescue
from markovx.pomdp.tables import Tables

_PRECISION = 2.0**-40  # as a share of the largest possible value


class _Iterate(NamedTuple):
    plans: Plans  # whose successors are among `before`
    before: Floats
    error: float  # the most by which the optimum exceeds the plans, at any belief

    def as_graph(self) -> Plans:
        """Lead each plan to the new vector that falls least short of its successor, in any state.

        The best at the successor's witness will not do: there, quite different vectors may tie.
        """
        alphas, _, successors = self.plans
        if successors is None:
            return self.plans
        heirs = [(old - alphas).max(axis=1).argmin() for old in self.before]
        return self.plans._replace(successors=np.array(heirs, dtype=np.int32)[successors])


class _Stepper:
    """The kernel, which wants values of at most 1. Scaling by a power of two is exact."""

    def __init__(self, tables: Tables, limits: Limits, horizon: float) -> None:
        limits.check(8 * (tables.n_states + 1) ** 2)
        largest = np.abs(tables.rewards).max() * tables.worth_of_steps(horizon)
        self._scale = 2.0 ** int(np.frexp(largest)[1])
        self._tables = replace(tables, rewards=tables.rewards / self._scale)
        self._step = widest_build("envelope").Step(self._tables, _PRECISION, limits.check)
        self._tail = tables.discount * tables.worth_of_steps(horizon)
        # The least error that can be proven, if every pruning of a step loses all that it may.
        self.noise = (4 * tables.n_observations + 4) * _PRECISION * self._scale * (1 + self._tail)

    def take(self, alphas: Floats) -> tuple[Plans, Floats, float]:
        """Return the next step's plans, a belief where each is best, and the most lost."""
        count = self._step.take(alphas / self._scale)
        found, witnesses = np.empty((2, count, self._tables.n_states))
        plans = np.empty((count, self._tables.n_observations + 1), dtype=np.int32)
        self._step.write(found.ravel(), plans.ravel(), witnesses.ravel())
        result = Plans(found * self._scale, plans[:, -1].copy(), plans[:, :-1].copy())
        return result, witnesses, self._step.loss * self._scale

    def iterate(self, alphas: Floats) -> _Iterate:
        """Take a step toward the infinite horizon, and shift it to a bound that it earns."""
        plans, _, loss = self.take(alphas)
        least, most = -self._excess(alphas, plans.alphas), self._excess(plans.alphas, alphas)
        error = loss + (most - least + loss) * self._tail
        return _Iterate(plans._replace(alphas=plans.alphas + least * self._tail), alphas, error)

    def _excess(self, alphas: Floats, others: Floats) -> float:
        return float(self._step.excess(alphas / self._scale, others / self._scale) * self._scale)


def exact(tables: Tables, limits: Limits) -> Iterator[Snapshot]:
    """Iterate until the value at every belief is known to within the tolerance."""
    first = yield from first_bounds(tables, limits.tolerance)
    lower, upper = (value_at(tables.initial, alphas) for alphas in first)
    stepper = _Stepper(tables, limits, np.inf)
    best = _Iterate(one_for_each_action(first.blind), first.blind, np.inf)

    def improve(latest: _Iterate) -> Snapshot:
        nonlocal lower, upper, best
        start = value_at(tables.initial, latest.plans.alphas)
        upper = min(upper, start + latest.error)
        if start >= lower - stepper.noise:
            lower, best = start, latest
        bounds, kept = (lower, upper), best
        return Snapshot(*bounds, lambda: Outcome(*bounds, [kept.as_graph()]))

    latest = stepper.iterate(first.blind)
    while True:
        yield improve(latest)
        error, latest = latest.error, stepper.iterate(latest.plans.alphas)
        if latest.error <= limits.tolerance or error <= latest.error <= stepper.noise:
            break
    yield improve(latest)
    alphas, actions, successors = latest.as_graph()
    assert successors is not None
    # The graph is often optimal long before its values are, and its true values need few vectors.
    graph = controller.evaluate(tables, actions, successors, alphas, 0, limits.check)
    if (polished := stepper.iterate(graph.alphas)).error <= latest.error:
        yield improve(polished)


def exact_finite(tables: Tables, limits: Limits, horizon: int) -> Iterator[Snapshot]:
    """Take `horizon` steps back from the end."""
    stages: list[Plans] = []  # the last step's first
    alphas, witnesses = np.zeros((1, tables.n_states)), np.empty((0, tables.n_states))
    lost, n_bytes = 0.0, 0
    stepper = None
    while len(stages) < horizon:
        left = horizon - len(stages)
        weight, worth = tables.discount**left, tables.worth_of_steps(left)
        yield Snapshot(
            tables.rewards.min() * worth + weight * alphas.min(),
            tables.rewards.max() * worth + weight * (alphas.max() + lost),
            partial(rescue, tables, limits, stages, horizon, left, witnesses, lost),
        )
        limits.check(n_bytes)
        stepper = stepper or _Stepper(tables, limits, horizon)
        plans, witnesses, loss = stepper.take(alphas)
        stages.append(plans)
        alphas, lost = plans.alphas, loss + tables.discount * lost
        n_bytes += alphas.nbytes + 4 * len(alphas) * (tables.n_observations + 1)
    value = value_at(tables.initial, alphas)
    yield Snapshot(value, value + lost, lambda: Outcome(value, value + lost, stages[::-1]))
