"""Point-based search with both bounds, in the manner of HSVI and SARSOP.

After Smith and Simmons (2005), and Kurniawati, Hsu and Lee (2008). Each trial walks down from the
initial belief while the gap between the bounds still matters there, and backs both up on the way
home. The lower bound is a set of plans, and the upper one a sawtooth over the visited beliefs.
Most trials take the action with the best upper bound, which is what closes the gap. The others
mostly follow the best plans, and so improve the policy where it will be used.

Where part of the state is always known, such as a robot's square, the states fall into groups
that no reachable belief straddles. A plan then needs values for one group only.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from markovx._kernels import widest_build
from markovx._kernels.supports import find_groups
from markovx.chain.graphs import Indices
from markovx.pomdp.anytime import Limits, Outcome, Snapshot
from markovx.pomdp.backup import Plans
from markovx.pomdp.bounds import first_bounds
from markovx.pomdp.tables import Tables

_SLICE_SECONDS = 0.02
_VISITS_PER_STATE = 16  # what finding the groups may cost
# Up to this many cells, the policy has plans for every visited belief, on its path or not.
_SMALL_POLICY = 1 << 21


def sarsop(tables: Tables, limits: Limits) -> Iterator[Snapshot]:
    """Tighten both bounds until they are within the tolerance."""
    blind, informed = yield from first_bounds(tables, limits.tolerance)
    states, group_starts = _grouped_states(tables)
    inner = tables.restricted(states)
    search = widest_build("search").Search(
        inner,
        group_starts,
        inner.initial,
        np.ascontiguousarray(blind[:, states]),
        np.ascontiguousarray(informed[:, states]),
        limits.tolerance,
    )

    def finish() -> Outcome:
        search.tidy()
        numbers = search.needed_plans(True)
        if len(numbers) * tables.n_states > _SMALL_POLICY:
            numbers = search.needed_plans(False)
        # Outside its group a plan claims only what every policy earns.
        floor = tables.rewards.min() * tables.worth_of_steps()
        alphas = np.full((len(blind) + len(numbers), tables.n_states), floor)
        actions = np.arange(len(alphas), dtype=np.int32)
        alphas[: len(blind)] = blind
        search.write_plans(numbers, states, alphas[len(blind) :], actions[len(blind) :])
        return Outcome(search.lower, search.upper, [Plans(alphas, actions)])

    n_steps = 1
    while search.upper - search.lower > limits.tolerance:
        before = limits.elapsed()
        search.advance(n_steps)
        n_steps = 2 * n_steps if limits.elapsed() - before < _SLICE_SECONDS else -(-n_steps // 2)
        yield Snapshot(search.lower, search.upper, finish)
        limits.check(search.n_bytes + search.n_needed * blind[0].nbytes)


def _grouped_states(tables: Tables) -> tuple[Indices, Indices]:
    """Return the reachable states, a group at a time, and where each group starts and ends."""
    labels = np.empty(tables.n_states, dtype=np.int32)
    if not find_groups(tables, tables.initial, labels, _VISITS_PER_STATE * tables.n_states):
        labels[:] = 0
    states = np.argsort(labels, kind="stable")[np.count_nonzero(labels < 0) :]
    return states, np.flatnonzero(np.diff(labels[states], prepend=-1, append=-1))
