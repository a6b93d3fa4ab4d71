"""Loopy belief propagation (Pearl, 1988): exact on a forest, and Bethe's approximation otherwise.

Sites send in turn, each hearing the newest messages. That converges sooner than sending all at
once, and needs one copy of the messages. On a forest they go to the roots and back, which is exact
in one round.

A large lattice is cut into bands, which make several iterations for each time that their messages
come from memory. The even bands run at once, narrowing with each iteration so that none hears stale
news; then the odd ones do, widening to fill the gaps.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from markovx._core.arguments import check_result_size
from markovx._core.progress import progress
from markovx._core.threads import run_chunks
from markovx._kernels import build_of
from markovx._kernels.layout import Floats
from markovx.mrf.aligned import aligned_zeros
from markovx.mrf.energy import Energy
from markovx.mrf.graph import Graph, sorted_sites
from markovx.mrf.pieces import in_pieces

_BAND_WINDOWS = 32
_PIECE_ENTRIES = 1 << 19
_LEAST_FUSED, _MOST_FUSED = 8, 16  # iterations; few at first, since few may be needed
# Beyond these, in beta times weight, a product of messages could leave the range of a double, or
# a repelling bond's message would lose its small entries to cancellation.
_SCALED_SITE, _SCALED_REPULSION = 250.0, 10.0


def propagate(
    energy: Energy, beta: float, damping: float, tolerance: float, max_iter: int
) -> tuple[Floats, int, bool]:
    """Return each site's beliefs, the number of iterations, and whether the messages settled."""
    graph, n_labels = energy.graph, energy.n_labels
    kernel = build_of("beliefs", n_labels)
    degree = int(np.diff(graph.starts).max())
    is_square = degree == 4 and len(graph.heads) == 4 * graph.n_sites
    in_logs = _needs_logs(graph, beta, degree)
    stride = n_labels if in_logs else -(-n_labels // kernel.LANES) * kernel.LANES
    check_result_size(8 * stride * (len(graph.heads) + graph.n_sites), "Belief propagation")
    prior = _prior(energy.table, beta, stride, in_logs)
    messages = aligned_zeros((len(graph.heads), stride))
    floors = None if in_logs else _start_scaled(graph, beta, n_labels, messages)
    if graph.forest_order is None:
        sites = sorted_sites(np.arange(graph.n_sites) // kernel.WINDOW, graph.colours)
    else:
        sites, damping = np.concatenate([graph.forest_order[::-1], graph.forest_order]), 0.0
    colours, lag = graph.colours[sites], -(-_reach(energy) // kernel.WINDOW)
    bands, most_fused = _bands(-(-len(sites) // kernel.WINDOW), lag)

    def send(spans: list[tuple[int, int]], count: int, spread: int) -> bool:
        def send_band(band: int) -> bool:
            scratch = aligned_zeros((kernel.TILE + degree, stride + 3))
            settled: bool = kernel.propagate(
                graph, floors, sites, colours, prior, messages, scratch, n_labels, beta, damping,
                tolerance, is_square, count, lag, *spans[band], spread,
            )  # fmt: skip
            return settled

        return all(run_chunks(send_band, len(spans), description="Propagating beliefs"))

    n_iterations, settled = 0, False
    with progress(max_iter, "Propagating beliefs", "iteration") as advance:
        while n_iterations < max_iter and not settled:
            if len(bands) == 1:
                count, settled = 1, send(bands, 1, lag)
            else:
                count = min(max(n_iterations // 2, _LEAST_FUSED), most_fused)
                count = min(count, max_iter - n_iterations)
                settled = send(bands[::2], count, -lag) & send(bands[1::2], count, lag)
            n_iterations += count
            advance(count)
    beliefs = np.empty((graph.n_sites, n_labels))

    def gather(span: slice) -> None:
        kernel.gather_beliefs(graph, prior, messages, beliefs[span], span.start, in_logs)

    in_pieces(gather, graph.n_sites, _PIECE_ENTRIES // stride // 4, "Gathering beliefs")
    return beliefs, n_iterations, settled


def _prior(table: Floats, beta: float, stride: int, in_logs: bool) -> Floats:
    """Return padded rows of weights whose greatest is 1, or their logarithms."""
    prior = aligned_zeros((len(table), stride))

    def fill(span: slice) -> None:
        logs = table[span] - _row_maxima(table[span])
        logs *= beta
        prior[span, : table.shape[1]] = logs if in_logs else np.exp(logs, out=logs)

    in_pieces(fill, len(table), _PIECE_ENTRIES // stride // 4, "Laying out messages")
    return prior


def _start_scaled(graph: Graph, beta: float, n_labels: int, messages: Floats) -> Floats:
    """Make the messages uniform, and return the floor of each arc's."""
    floors = np.empty(len(messages))

    def fill(span: slice) -> None:
        messages[span] = 1
        floors[span] = n_labels / (n_labels - 1 + np.exp(beta * graph.weights[span]))

    in_pieces(fill, len(messages), _PIECE_ENTRIES // messages.shape[1], "Laying out messages")
    return floors


def _needs_logs(graph: Graph, beta: float, degree: int) -> bool:
    least, greatest = graph.weights.min(initial=0), graph.weights.max(initial=0)
    return bool(-beta * least > _SCALED_REPULSION) or bool(
        beta * max(-least, greatest) * degree > _SCALED_SITE
        and beta * graph.site_totals(abs(graph.weights)).max() > _SCALED_SITE
    )


def _reach(energy: Energy) -> int:
    """Return a bound on how far apart two neighbours are in the order of sending, as a ring."""
    if not energy.is_lattice or energy.graph.forest_order is not None:
        return energy.n_sites
    return energy.n_sites // next(side for side in energy.shape if side > 1)


def _bands(n_windows: int, lag: int) -> tuple[list[tuple[int, int]], int]:
    """Return one band or a multiple of four, and the most iterations that they may fuse.

    Each must keep the two beside it apart for that long, so a thick lattice fuses fewer.
    """
    n_fused = min(max((n_windows // 4 - 2) // (2 * lag), 1), _MOST_FUSED)
    n_bands = max(n_windows // max(_BAND_WINDOWS, 2 * n_fused * lag + 2) // 4 * 4, 1)
    return list(pairwise(n_windows * band // n_bands for band in range(n_bands + 1))), n_fused


def _row_maxima(table: Floats) -> Floats:
    """Return ``table.max(axis=1, keepdims=True)``, which numpy is slow at for short rows."""
    maxima = table[:, 0].copy()
    for column in table.T[1:]:
        np.maximum(maxima, column, out=maxima)
    return maxima[:, np.newaxis]
