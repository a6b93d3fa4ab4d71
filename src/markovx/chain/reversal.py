"""Time reversal, and detailed balance: ``pi[i] * P[i, j] == pi[j] * P[j, i]``."""

from __future__ import annotations

import numpy as np

from markovx._core.labelled import Floats, Matrix
from markovx.chain.graphs import Graph, as_graph, sources_of, without_loops

_TOLERANCE = 1e-9
_CORNER = 16  # states, among which a large dense chain mostly fails the test already


def in_detailed_balance(weights: Matrix) -> bool:
    """Test Kolmogorov's criterion, in logs, so that no stationary probability can underflow.

    Detailed balance fixes ``log pi`` along a spanning forest. The other edges must then agree.
    """
    if weights.shape[0] > 10 * _CORNER and not in_detailed_balance(weights[:_CORNER, :_CORNER]):
        return False
    rises = _rises(weights)
    if rises is None:
        return False
    height = _heights(rises)
    above, below = height[rises.indices], height[sources_of(rises)]
    rounding = 64 * np.finfo(np.float64).eps * np.abs(above)
    return bool((np.abs(above - below - rises.data) <= _TOLERANCE + rounding).all())


def log_least_mass(weights: Matrix) -> float:
    """Return the log of the least stationary probability of an irreducible, reversible chain."""
    rises = _rises(weights)
    assert rises is not None
    height = _heights(rises)
    return float(height.min() - np.logaddexp.reduce(height))


def _rises(weights: Matrix) -> Graph | None:
    """Return the log of each move's weight over its reverse's, or None if one has no reverse."""
    forward = without_loops(weights)
    backward = forward.T.tocsr()
    if not (
        np.array_equal(forward.indptr, backward.indptr)
        and np.array_equal(forward.indices, backward.indices)
    ):
        return None
    forward.data = np.log(forward.data) - np.log(backward.data)
    return forward


def _heights(rises: Graph) -> Floats:
    """Sum the rises from a root of each component, along a tree of shortest paths."""
    from scipy.sparse.csgraph import connected_components, dijkstra

    links = rises.copy()
    links.data[:] = 1
    roots = np.unique(connected_components(links, connection="strong")[1], return_index=True)[1]
    _, parents, _ = dijkstra(links, indices=roots, min_only=True, return_predecessors=True)
    parents[roots] = roots
    height = np.zeros(len(parents))
    in_tree = parents[rises.indices] == sources_of(rises)
    height[rises.indices[in_tree]] = rises.data[in_tree]
    while (parents != parents[parents]).any():  # each round doubles the stretch that is summed
        height, parents = height + height[parents], parents[parents]
    return height


def reversed_weights(weights: Matrix, distribution: Floats) -> Matrix:
    """Return the weights of the chain run backward from its positive stationary distribution."""
    backward = as_graph(weights).T.tocsr()
    backward.data = backward.data * (
        distribution[backward.indices] / distribution[sources_of(backward)]
    )
    return backward.toarray() if isinstance(weights, np.ndarray) else backward
