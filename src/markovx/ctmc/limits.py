"""Where a chain ends up, and the time that it spends in each state, as time goes to infinity."""

from __future__ import annotations

import numpy as np

from markovx._core.labelled import Floats
from markovx.chain.classes import Partition
from markovx.chain.graphs import Graph, reachable
from markovx.chain.passage import system_on
from markovx.chain.solvers import AbsorbingSystem, within_classes


def in_the_limit(moves: Graph, start: Floats, discount_rate: float | None) -> Floats:
    """Return the limiting distribution, or with a discount rate the time spent in each state."""
    if discount_rate:
        return AbsorbingSystem(moves, discount_rate).solve_left(start)
    partition = Partition(moves)
    passing = ~partition.closed[partition.labels]
    spent = np.zeros(start.shape)
    spent[..., passing] = system_on(moves, passing).solve_left(start[..., passing])
    if discount_rate is not None:
        spent[~passing & reachable(moves, start > 0)] = np.inf
        return spent
    arrivals = np.atleast_2d(np.where(passing, 0.0, start + spent @ moves))
    by_class = np.array([np.bincount(partition.labels, row) for row in arrivals])
    limit = by_class[:, partition.labels] * within_classes(moves, partition)
    return limit.reshape(start.shape)
