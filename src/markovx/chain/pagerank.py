"""PageRank: the stationary distribution of a walk that follows a link or, at times, jumps.

Each node in turn takes up its residual and passes it along its links, which is Gauss-Seidel.
The residuals sum to 0, and their 1-norm over ``1 - damping`` bounds the error.
"""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from markovx._core.arguments import real_number
from markovx._core.arrays import packed
from markovx._core.errors import ConvergenceWarning, ModelError
from markovx._core.kinds import is_instance, is_sparse
from markovx._core.labelled import Floats, read_matrix
from markovx._core.names import Names
from markovx._core.progress import progress
from markovx._core.sparse import checked_sparse
from markovx._core.stochastic import probability_vector, state_names
from markovx._kernels.pagerank import Ranking
from markovx.chain.graphs import Graph, arrays_of, sources_of

MAX_SWEEPS = 100_000
# Rounding error in the ranks is about this large.
_LEAST_TOLERANCE = 1e-15
_SAFE_WEIGHTS = 1e-150, 1e150


def pagerank(
    graph: Any,
    *,
    damping: float = 0.85,
    personalization: Any = None,
    weight: str | None = "weight",
    tolerance: float = 1e-10,
) -> Any:
    """Return the PageRank of each node.

    Parameters
    ----------
    graph : matrix of shape (N, N), or networkx graph
        The weight of the link from the row's node to the column's.
    damping : float, default 0.85
        The probability of following a link. A node without links always jumps.
    personalization : array_like of shape (N,), or dict, optional
        The weight of each node as the target of a jump. Equal by default.
    weight : str or None, default "weight"
        The attribute that holds a networkx edge's weight.
    tolerance : float, default 1e-10
        A bound on the sum of the absolute errors.

    Returns
    -------
    array of shape (N,), or dict
        A dict for a networkx graph or a labelled matrix.

    Examples
    --------
    >>> import markovx as mx
    >>> ranks = mx.pagerank({"a": {"b": 1}, "b": {"a": 1, "c": 1}})
    >>> {page: round(rank, 2) for page, rank in ranks.items()}
    {'a': 0.3, 'b': 0.39, 'c': 0.3}
    """
    if not real_number(damping, "damping", least=0) < 1:
        raise ValueError(f"damping is {damping!r}, but must be below 1.")
    real_number(tolerance, "tolerance", least=_LEAST_TOLERANCE)
    links, nodes = _read_graph(graph, weight)
    if personalization is None:
        jumps = np.broadcast_to(1 / len(nodes), len(nodes))
    else:
        jumps = probability_vector(personalization, nodes, "personalization", normalize=True)
    ranks = _solve(links, nodes, jumps, damping, tolerance)
    is_named = is_instance(graph, "networkx", "Graph") or isinstance(graph, dict)
    return (
        dict(zip(nodes, ranks.tolist(), strict=True)) if is_named or not nodes.is_default else ranks
    )


def _read_graph(graph: Any, weight: str | None) -> tuple[Graph, Names]:
    from scipy.sparse import csr_array

    if is_instance(graph, "networkx", "Graph"):
        from networkx import to_scipy_sparse_array

        if not len(graph):
            raise ModelError("The graph is empty. It needs at least one node.")
        nodes = Names(list(graph), len(graph), "node")
        return csr_array(to_scipy_sparse_array(graph, weight=weight)).astype(np.float64), nodes
    nodes = state_names(None, graph, "graph")
    is_real = is_sparse(graph) and graph.dtype.kind in "biuf"
    links: Graph = csr_array(
        checked_sparse(graph, "graph") if is_real else read_matrix(graph, nodes, nodes, "graph")
    )
    return links.astype(np.float64, copy=False), nodes


def _read_weights(links: Graph, nodes: Names) -> Floats:
    """Return checked weights."""
    weights = packed(links.data)
    lowest, highest = (weights.min(), weights.max()) if len(weights) else (1, 1)
    if not 0 <= lowest <= highest < np.inf:
        k = int(np.argmin(np.isfinite(weights) & (weights >= 0)))
        source, target = nodes.values[sources_of(links)[k]], nodes.values[links.indices[k]]
        raise ModelError(
            f"The link from {source!r} to {target!r} has weight {weights[k]}, but weights must be "
            "finite and not negative."
        )
    if lowest < _SAFE_WEIGHTS[0] or highest > _SAFE_WEIGHTS[1]:
        # Dividing each row by its largest weight keeps its total in range.
        largest = links.max(axis=1).toarray().ravel()
        weights = weights / np.where(largest, largest, 1)[sources_of(links)]
    return weights


def _solve(links: Graph, nodes: Names, jumps: Floats, damping: float, tolerance: float) -> Floats:
    ranks = np.empty(len(jumps))
    ranking = Ranking(*arrays_of(links)[:2], jumps, damping, ranks)
    if not ranking.link_by_copies(packed(links.data)):
        ranking.link_by_chances(_read_weights(links, nodes))
    size, allowed = ranking.start(), tolerance * (1 - damping)
    with progress(None, "Ranking", "sweep") as advance:
        for _ in range(MAX_SWEEPS):
            if size <= allowed and size <= allowed * ranks.sum():
                break
            size = ranking.sweep()
            advance(1)
        else:
            warnings.warn(
                f"After {MAX_SWEEPS:,} sweeps the error may still be {size / (1 - damping):.1e}. "
                "Lower the damping, or raise the tolerance.",
                ConvergenceWarning,
                stacklevel=3,
            )
    np.maximum(ranks, 0, out=ranks)
    ranks /= ranks.sum()
    return ranks
