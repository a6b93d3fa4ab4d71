"""What follows from which moves are possible, whatever their probabilities.

An end component is a set of states, with some of their actions, that those actions never leave and
keep connected (de Alfaro, 1997). Every policy ends up in one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from markovx._core.labelled import Floats, Matrix
from markovx._kernels.pruning import prune
from markovx.chain.graphs import Graph, Indices, Mask, arrays_of, as_graph, sources_of
from markovx.mdp.bellman import Policy


class EndComponents(NamedTuple):
    """A label for each state, shared only within a component, and the actions that stay inside."""

    labels: Indices
    inner: Mask

    def level(self, values: Floats) -> Floats:
        """Raise each value to the greatest in its component."""
        tops = np.full(len(values), -np.inf)
        np.maximum.at(tops, self.labels, values)
        return tops[self.labels]


class Moves:
    """The graph of a model, with action a in state s as row ``a * N + s`` of one matrix."""

    def __init__(self, matrices: Sequence[Matrix]) -> None:
        from scipy.sparse import vstack

        self.rows: Graph = as_graph(vstack([as_graph(m) for m in matrices], format="csr"))
        self._n = self.rows.shape[1]
        self._pairs, self._targets = sources_of(self.rows), self.rows.indices
        self._sources = self._pairs % self._n

    def stays(self) -> Mask:
        """Return which actions never leave their state, of shape (N, A)."""
        stays: Mask = self._total(self._sources != self._targets).reshape(-1, self._n).T == 0
        return stays

    def end_components(self, usable: Mask) -> EndComponents:
        """Return the largest end components of the `usable` actions, of shape (N, A)."""
        from scipy.sparse.csgraph import connected_components

        starts, pairs, _ = arrays_of(self.rows.T.tocsr())
        # Loops connect nothing, so they are set aside: then pruning unravels a line in one pass.
        loops = usable & self.stays()
        kept = (usable & ~loops).T.flatten()
        while True:
            counts = kept.reshape(-1, self._n).sum(axis=0, dtype=np.intp)
            prune(starts, pairs, kept.view(np.uint8), counts, np.empty_like(counts))
            labels = connected_components(self._graph(kept), connection="strong")[1]
            leaves = kept & (self._total(labels[self._sources] != labels[self._targets]) > 0)
            if not leaves.any():
                return EndComponents(labels.astype(np.intp), kept.reshape(-1, self._n).T | loops)
            kept &= ~leaves

    def towards(self, targets: Mask, usable: Mask) -> tuple[Floats, Policy]:
        """Return the fewest steps to a target, and the actions likeliest to take one of them."""
        from scipy.sparse.csgraph import dijkstra

        backward = self._graph(usable.T.ravel()).T.tocsr()
        steps = np.full(self._n, np.inf)
        if targets.any():
            steps = dijkstra(backward, indices=targets.nonzero()[0], unweighted=True, min_only=True)
        closer = self.rows.data * (steps[self._targets] < steps[self._sources])
        chances = np.where(usable, self._total(closer).reshape(-1, self._n).T, -1)
        return steps, chances.argmax(axis=1).astype(np.int32)

    def hops(self, values: Floats, near: float) -> tuple[Graph, Mask]:
        """Return a cycle through each set of states that moves between `near` values connect.

        Also return which states are in a set of several. The others' cycles are loops.
        """
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        is_flat, shape = abs(values[self._sources] - values[self._targets]) <= near, (self._n,) * 2
        ends = self._sources[is_flat], self._targets[is_flat]
        flat = csr_array((np.ones(len(ends[0])), ends), shape=shape)
        labels = connected_components(flat, connection="strong")[1]
        order, sizes = labels.argsort().astype(np.int32), np.bincount(labels)
        onward, stops = np.roll(order, -1), sizes.cumsum()
        onward[stops - 1] = order[stops - sizes]
        return csr_array((np.ones(self._n), (order, onward)), shape=shape), sizes[labels] > 1

    def _total(self, by_entry: Floats | Mask) -> Floats:
        return np.bincount(self._pairs, by_entry, self.rows.shape[0]).astype(float, copy=False)

    def _graph(self, kept: Mask) -> Graph:
        from scipy.sparse import csr_array

        chosen = kept[self._pairs]
        ends = self._sources[chosen], self._targets[chosen]
        return csr_array((np.ones(len(ends[0])), ends), shape=(self._n, self._n))
