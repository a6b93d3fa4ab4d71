"""Loopy belief propagation (Pearl, 1988): exact on a forest, and Bethe's approximation otherwise.

Sites send in turn, each hearing the newest messages. That converges sooner than sending all at
once, and needs one copy of the messages. On a forest they go to the roots and back, which is exact
in one round.
"""

from __future__ import annotations

import numpy as np

from markovx._core.progress import progress
from markovx._kernels import build_of
from markovx._kernels.layout import Floats
from markovx.mrf.aligned import aligned_zeros
from markovx.mrf.energy import Energy
from markovx.mrf.graph import Graph, sorted_sites

_WINDOW = 512  # sites whose messages stay in cache while their colours take turns
# Beyond these, in beta times weight, a product of messages could leave the range of a double, or
# a repelling bond's message would lose its small entries to cancellation.
_SCALED_SITE, _SCALED_REPULSION = 250.0, 10.0


def propagate(
    energy: Energy, beta: float, damping: float, tolerance: float, max_iter: int
) -> tuple[Floats, int, bool]:
    """Return each site's beliefs, the number of iterations, and whether the messages settled."""
    graph, n_labels = energy.graph, energy.n_labels
    kernel = build_of("beliefs", n_labels)
    least, greatest = energy.weight_range
    degree = int(np.diff(graph.starts).max())
    is_square = degree == 4 and len(graph.heads) == 4 * graph.n_sites
    in_logs = -beta * least > _SCALED_REPULSION or (
        beta * max(-least, greatest) * degree > _SCALED_SITE
        and beta * _site_strengths(graph).max() > _SCALED_SITE
    )
    stride = n_labels if in_logs else -(-n_labels // kernel.LANES) * kernel.LANES
    prior = aligned_zeros((len(energy.table), stride))
    logs = np.subtract(energy.table, _row_maxima(energy.table), out=prior[:, :n_labels])
    logs *= beta
    messages = aligned_zeros((len(graph.heads), stride))
    if not in_logs:
        np.exp(logs, out=logs)
        messages.fill(1)
    scratch = aligned_zeros((kernel.TILE + degree, stride + 4))
    if graph.forest_order is None:
        sites = sorted_sites(np.arange(graph.n_sites) // _WINDOW, graph.colours)
    else:
        sites, damping = np.concatenate([graph.forest_order[::-1], graph.forest_order]), 0.0
    colours = graph.colours[sites]

    def visit(beliefs: Floats | None = None) -> bool:
        settled: bool = kernel.propagate(
            graph, sites, colours, prior, messages, beliefs, scratch,
            n_labels, beta, damping, tolerance, in_logs, is_square,
        )  # fmt: skip
        return settled

    n_iterations, settled = 0, False
    with progress(max_iter, "Propagating beliefs", "iteration") as advance:
        while n_iterations < max_iter and not settled:
            settled = visit()
            n_iterations += 1
            advance(1)
    beliefs = np.empty((graph.n_sites, stride))
    visit(beliefs)
    beliefs = np.exp(beliefs - _row_maxima(beliefs)) if in_logs else beliefs[:, :n_labels]
    return beliefs / np.einsum("ij->i", beliefs)[:, np.newaxis], n_iterations, settled


def _site_strengths(graph: Graph) -> Floats:
    tails = graph.heads[graph.sisters]
    return np.asarray(np.bincount(tails, abs(graph.weights)), dtype=np.float64)


def _row_maxima(table: Floats) -> Floats:
    """Return ``table.max(axis=1, keepdims=True)``, which numpy is slow at for short rows."""
    maxima = table[:, 0].copy()
    for column in table.T[1:]:
        np.maximum(maxima, column, out=maxima)
    return maxima[:, np.newaxis]
