"""Communicating classes: the strong components of the graph of possible moves.

A class is closed, and so recurrent, if no move leaves it. Its period is the greatest common
divisor of ``depth[i] + 1 - depth[j]`` over its moves i -> j, for depths from any of its states.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from markovx._core.labelled import Matrix
from markovx._core.notebook import Shown
from markovx.chain.graphs import (
    Graph,
    Indices,
    Mask,
    as_graph,
    is_joined_in_line,
    keep_edges,
    sources_of,
)


@dataclass(frozen=True, slots=True)
class CommunicatingClass(Shown):
    """A largest set of states that can all reach each other.

    Attributes
    ----------
    states : tuple
        Their names, in the model's order.
    recurrent : bool
        Whether the chain stays in the class for ever.
    period : int or None
        None in continuous time, and for a state that can never be returned to.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.MarkovChain([[0, 1], [1, 0]]).classes
    (CommunicatingClass(states=(0, 1), recurrent=True, period=2),)
    """

    states: tuple[Hashable, ...]
    recurrent: bool
    period: int | None


class Partition:
    """The classes of a matrix of weights, numbered in the order of their first states."""

    def __init__(self, weights: Matrix) -> None:
        self._weights = weights
        self.count, self.labels = _components(weights)

    @cached_property
    def closed(self) -> Mask:
        """Whether each class is closed."""
        closed = np.ones(self.count, dtype=bool)
        if self.count > 1:
            graph = as_graph(self._weights)
            sources = self.labels[sources_of(graph)]
            closed[sources[sources != self.labels[graph.indices]]] = False
        return closed

    @cached_property
    def periods(self) -> Indices:
        """The period of each class in discrete time, or 0 if it has no cycle."""
        from scipy.sparse.csgraph import dijkstra

        periods = np.zeros(self.count, dtype=np.intp)
        periods[self.labels[self._weights.diagonal() > 0]] = 1
        if periods.all():
            return periods
        inner = self.inner_moves()
        roots = self.grouped[self.bounds[:-1]]
        depth = dijkstra(inner, indices=roots, unweighted=True, min_only=True).astype(np.intp)
        sources = sources_of(inner)
        np.gcd.at(periods, self.labels[sources], depth[sources] + 1 - depth[inner.indices])
        return periods

    @cached_property
    def grouped(self) -> Indices:
        """The states, class by class."""
        return np.argsort(self.labels, kind="stable")

    @cached_property
    def bounds(self) -> Indices:
        """Where each class starts in `grouped`, and then the total."""
        return np.append(0, np.cumsum(np.bincount(self.labels)))

    def inner_moves(self) -> Graph:
        """Return the weights without the moves between classes."""
        graph = as_graph(self._weights)
        return keep_edges(graph, self.labels[sources_of(graph)] == self.labels[graph.indices])

    def members(self, label: int | np.intp) -> Indices:
        """Return the states of one class."""
        return self.grouped[self.bounds[label] : self.bounds[label + 1]]


def _components(weights: Matrix) -> tuple[int, Indices]:
    n = weights.shape[0]
    if is_joined_in_line(weights):
        return 1, np.zeros(n, dtype=np.intp)
    from scipy.sparse.csgraph import connected_components

    count, labels = connected_components(as_graph(weights), connection="strong")
    firsts = np.empty(count, dtype=np.intp)
    firsts[labels[::-1]] = np.arange(n)[::-1]
    return count, np.argsort(np.argsort(firsts))[labels]
