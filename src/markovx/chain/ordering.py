"""Choose the order in which to eliminate states, or decide that every order would cost too much.

Eliminating a state joins all its neighbours. The entries that this adds are the fill.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._kernels import fill
from markovx.chain.graphs import Graph, Indices, arrays_of, as_graph, restrict

Nodes = NDArray[np.int32]

# Past either limit an iterative method takes over: 4 GB of factors, or some seconds of work.
MAX_FILL = 250_000_000
MAX_WORK = 2e11
# A graph that no cut of this many states divides is past MAX_WORK, and slow even to order.
_MAX_CUT = 6_000
# An order with this little fill per state is not worth improving.
_SMALL_FILL = 24
# A front's rows end in a leak and in padding, which two of the widest vectors cover.
_PADDING = 16


@dataclass(frozen=True)
class Plan:
    """State ``order[k]`` goes at step k, and front s takes the steps ``bounds[s]:bounds[s + 1]``.

    Its border and its factors start at ``border_starts[s]`` and ``offsets[s]``. `room` holds all
    the factors, and each front while it is being worked on.
    """

    order: Nodes
    rank: Nodes
    bounds: Indices
    border_starts: Indices
    offsets: Indices
    room: int


@lru_cache(maxsize=32)  # laying it out takes longer than solving a small chain
def dense_plan(n: int) -> Plan:
    """Return the plan with one front."""
    return _lay_out(np.arange(n, dtype=np.int32), np.array([0, n]), np.array([0]))


def sparse_plan(graph: Graph, most_work: float = MAX_WORK) -> Plan | None:
    """Return a plan for a symmetric graph, or None if it would pass the limits."""
    n = graph.shape[0]
    starts, neighbours, _ = arrays_of(graph)
    parents, places, degrees, scratch = np.empty((4, n), dtype=np.int32)
    for order, limit in _orders(graph):
        rank = _inverse(order)
        fill.elimination_tree(starts, neighbours, order, rank, parents, scratch)
        if fill.count_fill(starts, neighbours, order, rank, parents, degrees, scratch, limit):
            break
    else:
        return None
    if np.square(degrees, dtype=np.float64).sum() > most_work:
        return None
    fill.postorder(parents, places, scratch)
    steps = _inverse(places)
    parents = np.append(places, np.int32(-1))[parents[steps]]
    degrees, bounds = degrees[steps], np.empty(n + 1, dtype=np.intp)
    bounds = bounds[: fill.group_fronts(parents, degrees, bounds) + 1]
    return _lay_out(order[steps], bounds, degrees[bounds[1:] - 1].astype(np.intp))


def _orders(graph: Graph) -> Iterator[tuple[Nodes, int]]:
    """Yield ever costlier orders to try, each with the most fill that is acceptable from it."""
    n = graph.shape[0]
    # A graph with so many edges fills in almost as much in any order.
    is_crowded = n <= _MAX_CUT and graph.nnz > max(n * n // 32, 100 * n)
    limit = n * n if is_crowded else _SMALL_FILL * n + 5_000
    yield np.arange(n, dtype=np.int32), min(limit, MAX_FILL)
    # Hubs go last: they would join everything, and they slow the minimum degree method.
    is_hub = np.diff(graph.indptr) > 10 * np.sqrt(n)
    others = np.flatnonzero(~is_hub)
    rest = as_graph(restrict(graph, others))
    if len(others) <= _MAX_CUT or _cut_size(rest) <= _MAX_CUT:
        order = others[_minimum_degree(rest)] if len(others) else others
        yield np.concatenate([order, np.flatnonzero(is_hub)]).astype(np.int32), MAX_FILL


def _cut_size(graph: Graph) -> int:
    """Estimate how many states it takes to cut the largest component in two."""
    from scipy.sparse.csgraph import breadth_first_order, connected_components

    n_components, labels = connected_components(graph, connection="strong")
    root = int(np.argmax(labels == np.bincount(labels).argmax()))
    far = breadth_first_order(graph, root, return_predecessors=False)[-1]
    order, predecessors = breadth_first_order(graph, far)
    place = np.empty(graph.shape[0], dtype=np.intp)
    place[order] = np.arange(len(order))
    widest_queue = (place[order[1:]] - place[predecessors[order[1:]]]).max(initial=0)
    # A search spreads widely through a tree too, but only cycles make a graph hard to cut.
    n_cycles = (graph.nnz - np.count_nonzero(graph.diagonal())) // 2 - len(place) + n_components
    return int(min(widest_queue, n_cycles))


def _minimum_degree(graph: Graph) -> Nodes:
    """Borrow SuperLU's ordering, by asking for a factorization that drops every entry."""
    from scipy.sparse import csc_array, eye_array
    from scipy.sparse.linalg import spilu

    n = graph.shape[0]
    ends, starts = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
    pattern = csc_array((np.full(graph.nnz, 1 / (2 * n)), ends, starts), shape=(n, n))
    factors = spilu(
        pattern + eye_array(n, format="csc"),
        drop_tol=1e9,
        fill_factor=1,
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        panel_size=1,
        relax=1,
        options={"SymmetricMode": True},
    )
    return _inverse(factors.perm_c)


def _inverse(permutation: NDArray[np.integer[Any]]) -> Nodes:
    inverse = np.empty(len(permutation), dtype=np.int32)
    inverse[permutation] = np.arange(len(permutation), dtype=np.int32)
    return inverse


def _lay_out(order: Nodes, bounds: Indices, borders: Indices) -> Plan:
    pivots = np.diff(bounds)
    sizes = pivots + borders
    offsets = np.append(0, np.cumsum(pivots * (sizes + borders)))
    room = int((offsets[:-1] + sizes * (sizes + _PADDING)).max())
    return Plan(order, _inverse(order), bounds, np.append(0, np.cumsum(borders)), offsets, room)
