"""Value iteration on a finite set of beliefs: PBVI and Perseus.

PBVI (Pineau, Gordon and Thrun, 2003) backs up every belief, and from time to time adds each one's
furthest successor. Suppose that a sweep raises no value by more than r, and that after any action
a belief's successors lie, on average, within d of the set in the 1-norm. Then no value in the set
is further from the optimum than ``(r + discount d range) / (1 - discount)``, where range is that
of all possible values.

Perseus (Spaan and Vlassis, 2005) keeps the beliefs of a random walk, and backs up only as many as
it takes to improve them all.

A policy earns its value only if the plans that its own were built on are still there. So those
stay in the policy, though sweeps no longer search them. The first belief is the initial one.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator

import numpy as np

from markovx._core.labelled import Floats
from markovx.chain.graphs import Indices
from markovx.pomdp.anytime import Limits, Snapshot
from markovx.pomdp.backup import (
    Plans,
    backups_per_chunk,
    best_at,
    choose_plans,
    follow,
    lay_out,
    update,
)
from markovx.pomdp.bounds import FirstBounds, first_bounds, value_at
from markovx.pomdp.tables import Positions, Tables, draw_states

_COPIES = 4  # of the beliefs and the plans, that a sweep holds at once
_CHUNKS_BETWEEN_CHECKS = 16
_SAME_BELIEF = 1e-12
_LONGEST_WALK = 100


class _PointSet:
    """Beliefs, the plans that are best at them, and the plans that those lead to."""

    def __init__(self, tables: Tables, limits: Limits, first: FirstBounds, beliefs: Floats) -> None:
        self.tables, self.limits, self.beliefs = tables, limits, beliefs
        self.lower, self.upper = (value_at(tables.initial, alphas) for alphas in first)
        actions = np.arange(tables.n_actions, dtype=np.int32)
        self.alphas, self.actions = first.blind, actions
        self.successors = actions[:, np.newaxis].repeat(tables.n_observations, axis=1)
        self.active: Indices = np.arange(tables.n_actions)  # those that are best somewhere

    def snapshot(self, *, is_settled: bool = False) -> Snapshot:
        plans = Plans(self.alphas, self.actions, self.successors)
        return Snapshot.of(self.lower, self.upper, plans, is_settled=is_settled)

    def sweep(self, rng: np.random.Generator | None = None) -> float:
        """Back up every belief, or random ones until all have improved. Return the top rise."""
        alphas = self.alphas[self.active]
        vectors = lay_out(alphas)
        before = best_at(vectors, self.beliefs)[1]
        most = _CHUNKS_BETWEEN_CHECKS * backups_per_chunk(self.tables, len(alphas))
        waiting = np.arange(len(before)) if rng is None else rng.permutation(len(before))
        parts = [(self.alphas, self.actions, self.successors)]
        while len(waiting):
            self.limits.check(_COPIES * (self.beliefs.nbytes + self.alphas.nbytes))
            size = most if rng is None else min(most, len(parts))
            chosen, waiting = waiting[:size], waiting[size:]
            actions, successors = choose_plans(self.tables, vectors, self.beliefs[chosen])
            found = follow(self.tables, alphas, actions, successors)
            parts.append((found, actions, self.active[successors].astype(np.int32)))
            if rng is not None:
                after = best_at(lay_out(found), self.beliefs[waiting])[1]
                waiting = waiting[after <= before[waiting] + self.small_rise()]
        alphas, actions, successors = map(np.concatenate, zip(*parts, strict=True))
        # A belief whose backup is no better keeps its plan, so that no value falls.
        rivals: Indices = np.append(self.active, np.arange(len(self.alphas), len(alphas)))
        choices, after = best_at(lay_out(alphas[rivals]), self.beliefs)
        self._keep(alphas, actions, successors, rivals[np.unique(choices)])
        self.lower = max(self.lower, float(after[0]))
        return float((after - before).max())

    def small_rise(self) -> float:
        """Return a rise in one sweep that leaves the fixed point well within the tolerance."""
        return self.limits.tolerance * (1 - self.tables.discount) / 4

    def _keep(
        self, alphas: Floats, actions: Positions, successors: Positions, active: Indices
    ) -> None:
        """Keep the active plans and all that they lead to, or ones that are nowhere worse."""
        heirs = np.empty(len(alphas), dtype=np.int32)
        lay_out(alphas[active]).dominators(alphas, heirs)
        successors = np.where(heirs < 0, np.arange(len(alphas)), active[heirs])[successors]
        is_kept, reached = np.zeros(len(alphas), dtype=bool), active
        while len(reached):
            is_kept[reached] = True
            following = successors[reached].ravel().astype(np.intp)
            reached = np.unique(following[~is_kept[following]])
        numbers = (np.cumsum(is_kept) - 1).astype(np.int32)
        self.alphas, self.actions = alphas[is_kept], actions[is_kept]
        self.successors = numbers[successors[is_kept]]
        self.active = numbers[active].astype(np.intp)


def pbvi(tables: Tables, limits: Limits) -> Iterator[Snapshot]:
    """Grow the set of beliefs until the error bound is within the tolerance."""
    first = yield from first_bounds(tables, limits.tolerance)
    points = _PointSet(tables, limits, first, tables.initial[np.newaxis])
    value_range = tables.reward_range * tables.worth_of_steps()
    enough = np.inf
    while (gap := points.upper - points.lower) > limits.tolerance:
        # A small set is not worth sweeping until it settles.
        enough = max(points.small_rise(), min(enough / 2, gap * (1 - tables.discount) / 64))
        while True:
            start = points.lower
            if (rise := points.sweep()) <= enough:
                break
            yield points.snapshot()
        furthest, distance = yield from _furthest_successors(points)
        error = (rise + tables.discount * distance * value_range) * tables.worth_of_steps()
        points.upper = min(points.upper, start + error)
        yield points.snapshot()
        if not len(furthest) and rise <= 0:
            return
        points.beliefs = np.concatenate([points.beliefs, furthest])


def perseus(
    tables: Tables, limits: Limits, n_beliefs: int, rng: np.random.Generator
) -> Iterator[Snapshot]:
    """Improve the values of a fixed set of beliefs until they settle."""
    first = yield from first_bounds(tables, limits.tolerance)
    limits.check(_COPIES * n_beliefs * tables.initial.nbytes)
    points = _PointSet(tables, limits, first, _random_beliefs(tables, n_beliefs, rng))
    while True:
        yield points.snapshot(is_settled=points.sweep(rng) <= points.small_rise())


def _furthest_successors(points: _PointSet) -> Generator[Snapshot, None, tuple[Floats, float]]:
    """Return each belief's successor that is furthest from the set, and d in the error bound."""
    from scipy.spatial.distance import cdist

    tables, beliefs = points.tables, points.beliefs
    shape = tables.n_actions, tables.n_observations
    actions, observations = np.indices(shape, dtype=np.int32).reshape(2, -1)
    points.limits.check((len(actions) * 2 + _COPIES * len(beliefs)) * beliefs[0].nbytes)
    found, largest = {}, 0.0
    for belief in beliefs:
        after, chances = update(tables, np.tile(belief, (len(actions), 1)), actions, observations)
        distances = np.zeros(len(after))
        distances[chances > 0] = cdist(after[chances > 0], beliefs, "cityblock").min(axis=1)
        largest = max(largest, (chances * distances).reshape(shape).sum(axis=1).max())
        if distances.max() > _SAME_BELIEF:
            new = after[distances.argmax()].copy()
            found[new.astype(np.float32).tobytes()] = new
        yield points.snapshot()
    return np.array(list(found.values())).reshape(-1, tables.n_states), largest


def _random_beliefs(tables: Tables, n_beliefs: int, rng: np.random.Generator) -> Floats:
    """Return the initial belief, and up to `n_beliefs` in all that random actions lead to."""
    length = min(int(2 * tables.worth_of_steps()), _LONGEST_WALK)
    n_walks = -(-n_beliefs // length)
    beliefs = np.tile(tables.initial, (n_walks, 1))
    states = draw_states(tables.initial, n_walks, rng)
    found = {tables.initial.astype(np.float32).tobytes(): tables.initial}
    for step in range(4 * length):
        actions = rng.integers(tables.n_actions, size=n_walks, dtype=np.int32)
        states, observations = tables.step(states, actions, rng)
        beliefs = update(tables, beliefs, actions, observations)[0]
        found |= {belief.astype(np.float32).tobytes(): belief.copy() for belief in beliefs}
        if len(found) >= n_beliefs:
            break
        is_over = tables.is_final[states] | (step % length == length - 1)
        beliefs[is_over] = tables.initial
        states[is_over] = draw_states(tables.initial, int(is_over.sum()), rng)
    return np.array(list(found.values())[:n_beliefs])
