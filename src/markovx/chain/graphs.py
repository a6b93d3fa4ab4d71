"""The few things that solvers ask of a matrix of weights, whether it is dense or sparse."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from markovx._core.labelled import Floats, Matrix

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Graph: TypeAlias = "csr_array[np.float64]"
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]


def as_graph(weights: Any) -> Graph:
    """Return the matrix in CSR form, without stored zeros. It may share the caller's arrays."""
    from scipy.sparse import csr_array

    if type(weights) is np.ndarray and weights.ndim == 2:  # scipy's way is several times as slow
        present = weights != 0
        columns = np.broadcast_to(np.arange(weights.shape[1], dtype=np.int32), weights.shape)
        starts = np.append(0, np.count_nonzero(present, axis=1).cumsum())
        starts = starts.astype(np.int32 if starts[-1] < 2**31 else np.int64)
        return csr_array((weights[present], columns[present], starts), weights.shape, np.float64)
    graph: Graph = csr_array(weights, dtype=np.float64)
    if not (graph.has_canonical_format and graph.data.all()):
        graph = graph.copy()
        graph.sum_duplicates()
        graph.eliminate_zeros()
    return graph


def as_dense(matrix: Matrix) -> Floats:
    """Return the matrix as an array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def sources_of(graph: Graph) -> NDArray[Any]:
    """Return the row of each stored entry."""
    return np.repeat(np.arange(graph.shape[0], dtype=graph.indices.dtype), np.diff(graph.indptr))


def keep_edges(graph: Graph, kept: Mask) -> Graph:
    """Return the graph with only some of its stored entries."""
    result = graph.copy()
    result.data[~kept] = 0
    result.eliminate_zeros()
    return result


def without_loops(weights: Matrix) -> Graph:
    """Return the off-diagonal entries."""
    graph = as_graph(weights)
    return keep_edges(graph, sources_of(graph) != graph.indices)


def arrays_of(graph: Graph) -> tuple[Indices, NDArray[np.int32], Floats]:
    """Return the CSR arrays in the types that kernels take."""
    return (
        np.ascontiguousarray(graph.indptr, dtype=np.intp),
        np.ascontiguousarray(graph.indices, dtype=np.int32),
        np.ascontiguousarray(graph.data),
    )


def restrict(weights: Matrix, states: Indices) -> Matrix:
    """Return the weights among some states, which are in increasing order."""
    if len(states) == weights.shape[0]:
        return weights
    if isinstance(weights, np.ndarray):
        return weights.take(states, axis=0).take(states, axis=1)
    part: Matrix = weights[states][:, states]
    return part


def flow_into(weights: Matrix, targets: Mask) -> Floats:
    """Return each state's total weight into the targets. It means nothing at a target."""
    return np.asarray(weights @ targets.astype(np.float64))


def is_joined_in_line(weights: Matrix) -> bool:
    """Return whether each state moves to and from the next, as in most dense matrices.

    If so, every state reaches every other, and no search is needed.
    """
    return bool(weights.diagonal(1).all() and weights.diagonal(-1).all())


def reachable(graph: Graph, starts: Mask) -> Mask:
    """Return which states some path leads to from any of `starts`, these included."""
    found = np.zeros(graph.shape[0], dtype=bool)
    found[search_order(graph, starts)] = True
    return found


def search_order(graph: Graph, starts: Mask) -> Indices:
    """Return the states that `reachable` finds, the nearest first."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    # One search from an extra state, which leads to all the starts.
    n = graph.shape[0]
    ends = np.concatenate([graph.indices, np.flatnonzero(starts)])
    rooted = csr_array(
        (np.ones(len(ends)), ends, np.append(graph.indptr, [len(ends)])), shape=(n + 1, n + 1)
    )
    return breadth_first_order(rooted, n, return_predecessors=False)[1:].astype(np.intp)
