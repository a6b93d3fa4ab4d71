"""First passage: whether, where and when a chain or a generator reaches some states.

The graph alone decides which answers are exactly 0, 1 or infinite. The others solve an absorbing
system on the remaining states (Kemeny and Snell, *Finite Markov Chains*, chapter 3).
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from markovx._core.arguments import check_result_size
from markovx._core.labelled import Floats, Matrix
from markovx._core.notebook import Shown, labelled
from markovx.chain.classes import Partition
from markovx.chain.evolution import trajectory
from markovx.chain.graphs import (
    Graph,
    Indices,
    Mask,
    as_dense,
    as_graph,
    flow_into,
    is_joined_in_line,
    keep_edges,
    reachable,
    restrict,
    sources_of,
)
from markovx.chain.solvers import AbsorbingSystem


@dataclass(frozen=True, eq=False)
class Absorption(Shown):
    """Where a chain ends up from each of its transient states, and how long that takes.

    Attributes
    ----------
    transient : tuple
        The names of the T transient states.
    absorbing : tuple
        The K closed classes: the name of an absorbing state, or a tuple for a larger class.
    probabilities : array of shape (T, K)
        Of ending in each.
    time, time_variance : arrays of shape (T,)
        The mean and the variance of the time until then.

    Examples
    --------
    >>> import markovx as mx
    >>> found = mx.MarkovChain([[0.5, 0.5], [0, 1]], states=["alive", "dead"]).absorption()
    >>> found.transient, found.absorbing, found.time.tolist()
    (('alive',), ('dead',), [2.0])
    """

    transient: tuple[Hashable, ...]
    absorbing: tuple[Hashable, ...]
    probabilities: Floats
    time: Floats
    time_variance: Floats

    def _shown(self) -> dict[str, Any]:
        rows = ("transient",)
        return labelled(
            super()._shown(), probabilities=(*rows, "absorbing"), time=rows, time_variance=rows
        )


def system_on(weights: Matrix, inside: Mask) -> AbsorbingSystem:
    """Return the absorbing system of some states, in which every move to another is a leak."""
    states = np.flatnonzero(inside)
    return AbsorbingSystem(restrict(weights, states), flow_into(weights, ~inside)[states])


def hitting_probability(weights: Matrix, targets: Mask) -> Floats:
    """Return the probability of ever being at a target, from each state."""
    may_hit, may_miss = _prospects(weights, targets)
    unsure = may_hit & may_miss
    probability = (~may_miss).astype(np.float64)
    found = system_on(weights, unsure).solve(flow_into(weights, ~may_miss)[unsure])
    probability[unsure] = np.minimum(found, 1)
    return probability


def hitting_time(weights: Matrix, targets: Mask) -> Floats:
    """Return the mean time to reach a target from each state: inf if it may never happen."""
    _, may_miss = _prospects(weights, targets)
    on_the_way = ~may_miss & ~targets
    time = np.where(may_miss, np.inf, 0.0)
    time[on_the_way] = system_on(weights, on_the_way).solve(np.ones(on_the_way.sum()))
    return time


def first_arrivals(matrix: Matrix, targets: Mask, start: Floats, steps: list[int]) -> Floats:
    """Return the probability of first reaching a target at each of some increasing steps."""
    from scipy.sparse import block_array

    # Every target leads to one extra state, so no path is at a target twice.
    n, graph = len(start), as_graph(matrix)
    onward, exits = keep_edges(graph, ~targets[sources_of(graph)]), as_graph(targets[:, np.newaxis])
    blocks: list[list[Graph | None]] = [[onward, exits], [None, as_graph([[1]])]]
    moves = as_graph(block_array(blocks))
    reached = trajectory(np.append(start, 0)[np.newaxis], moves, steps)
    return np.array([rows[0, :n][targets].sum() for rows in reached])


def _prospects(weights: Matrix, targets: Mask) -> tuple[Mask, Mask]:
    """Return which states may hit a target, and which may never do so."""
    if is_joined_in_line(weights):
        return np.ones(len(targets), dtype=bool), np.zeros(len(targets), dtype=bool)
    graph = as_graph(weights)
    backward = keep_edges(graph, ~targets[sources_of(graph)]).T.tocsr()
    may_hit = reachable(backward, targets)
    return may_hit, reachable(backward, ~may_hit)


def absorption(
    weights: Matrix, partition: Partition, *, tick: float
) -> tuple[Indices, Floats, Floats, Floats]:
    """Return the transient states, and an `Absorption`'s three arrays.

    `tick` is 1 for a transition matrix, and 0 for a generator.
    """
    from scipy.sparse import csr_array

    inside = ~partition.closed[partition.labels]
    transient, recurrent = np.flatnonzero(inside), np.flatnonzero(~inside)
    n_closed = int(partition.closed.sum())
    check_result_size(24 * len(transient) * n_closed, "The table of absorption probabilities")
    columns = (np.cumsum(partition.closed) - 1)[partition.labels[recurrent]]
    membership = csr_array(
        (np.ones(len(recurrent)), (recurrent, columns)), shape=(len(inside), n_closed)
    )
    system, moves = system_on(weights, inside), as_graph(weights[transient])
    if n_closed == 1:
        probabilities = np.ones((len(transient), 1))
    else:
        probabilities = np.minimum(system.solve(as_dense(moves @ membership)), 1)
    time = np.zeros(len(inside))
    time[transient] = system.solve(np.ones(len(transient)))
    # Each move adds the variance of the time that remains, which avoids E[T**2] - E[T]**2.
    sources = sources_of(moves)
    with np.errstate(over="ignore", invalid="ignore"):
        surprises = moves.data * (time[moves.indices] + tick - time[transient][sources]) ** 2
        added = np.bincount(sources, surprises, minlength=len(transient))
    endless = ~np.isfinite(added)
    variance = system.solve(np.where(endless, 0.0, added))
    if endless.any():
        variance[reachable(as_graph(restrict(weights, transient)).T.tocsr(), endless)] = np.inf
    return transient, probabilities, time[transient], variance
