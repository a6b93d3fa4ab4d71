"""Iterative aggregation and disaggregation, for graphs that are too tangled to eliminate.

Two random vectors go through the same Gauss-Seidel sweeps. Their ratio is constant only when both
have forgotten where they began, so its spread measures the error, which a residual does not.
Where blocks of states are weakly coupled, the ratio levels out within each block and stalls. That
reveals the blocks, and the small chain among them then gives each its mass (Takahashi, 1975).
Where it stalls with no such blocks, as on a lattice, each vector is extrapolated on its own.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np

from markovx._core.errors import ConvergenceWarning
from markovx._core.labelled import Floats, Matrix
from markovx._core.progress import progress
from markovx._kernels.sweeps import balance
from markovx.chain.graphs import (
    Graph,
    Indices,
    arrays_of,
    as_graph,
    keep_edges,
    reachable,
    restrict,
    sources_of,
    without_loops,
)

Solver = Callable[[Matrix], Floats]

TOLERANCE = 1e-12
MAX_ROUNDS = 1_000
_SWEEPS_PER_ROUND = 8
_MEMORY = 10  # rounds
# What counts as a jump in the ratio along an edge, as a share of its spread. The larger sizes also
# cut up a plain lattice, at a cost, so they wait for many rounds without progress.
_JUMPS = 1e-4, 1e-3, 1e-2
_PATIENCE = 30
# Plain Gauss-Seidel can cycle for ever.
_INERTIA = 0.05
# Flows below this have lost digits to underflow, and count as zero.
_NEGLIGIBLE = 1e-280
# The least mass that must be accurate, and the least flow that the floor above leaves so.
_LEAST_MASS, _LEAST_FLOW = 1e-250, 1e-265


def iterate(
    weights: Matrix, solve_blocks: Solver, last_resort: Callable[[], Floats | None] = lambda: None
) -> Floats:
    """Return the stationary distribution of irreducible weights, or warn of its error.

    `last_resort` is asked once the sweeps are stuck or cannot be trusted, and may give None.
    """
    graph, last_resort = without_loops(weights), cache(last_resort)
    n = graph.shape[0]
    totals: Floats = graph.sum(axis=1)
    incoming = arrays_of(graph.T.tocsr())
    pair = np.random.default_rng(0).uniform(0.5, 1.5, (n, 2))
    # Block masses differ by chance only to this extent, so the spread understates their error.
    enough = max(TOLERANCE / np.sqrt(n), 64 * np.finfo(np.float64).eps)
    blocks, spreads = np.zeros(n, dtype=np.intp), [np.inf]
    extrapolations: list[_Extrapolation] = []
    with progress(None, "Iterating", "round") as advance:
        for round_ in range(1, MAX_ROUNDS + 1):
            start = pair.copy() if extrapolations else pair
            if blocks.any():
                for column in pair.T:
                    column *= _block_corrections(graph, column, blocks, solve_blocks)[blocks]
            for sweep in range(_SWEEPS_PER_ROUND):
                balance(*incoming, totals, pair, _INERTIA, sweep % 2 == 1)
            pair /= pair[:, 0].sum(), pair[:, 1].sum()
            np.maximum(pair, _NEGLIGIBLE, out=pair)
            ratio = np.log(pair[:, 0] / pair[:, 1])
            before, spread = spreads[-1], np.ptp(ratio)
            spreads.append(spread)
            agree = spread <= enough or TOLERANCE >= spread > 0.9 * before
            is_stuck = spread > 0.3 * spreads[max(round_ - _PATIENCE, 0)]
            if agree or (is_stuck and round_ >= 2 * _PATIENCE and last_resort() is not None):
                break
            if spread > 0.5 * before and (not extrapolations or round_ % _MEMORY == 0):
                blocks = _refined(graph, blocks, ratio, _JUMPS if is_stuck else _JUMPS[:1])
            for extrapolation, old, new in zip(extrapolations, start.T, pair.T, strict=False):
                new *= extrapolation.factors(np.log(new / old))
            if round_ == _MEMORY:
                extrapolations = [_Extrapolation(n), _Extrapolation(n)]
            advance(1)
    mass = pair[:, 0]
    if not agree or _is_cut_by_underflow(graph, mass):
        if (found := last_resort()) is not None:
            return found
        mass /= mass.sum()
        doubt = (
            "some are joined to the rest only by flows too small for float64"
            if agree
            else f"two runs still differ by a relative {spread:.1e}"
        )
        warnings.warn(
            f"After {round_ * _SWEEPS_PER_ROUND:,} sweeps over {n:,} states, {doubt}, so the error "
            "may be large. The chain is too tangled to eliminate and mixes slowly: merge states, "
            "or simulate it.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return np.where(mass > _NEGLIGIBLE, mass, 0.0)


def _is_cut_by_underflow(graph: Graph, mass: Floats) -> bool:
    """Return whether the states that matter lie on both sides of flows that are out of range.

    Both vectors then rest on the same floor, so they agree whatever the truth is.
    """
    from scipy.sparse.csgraph import connected_components

    least = max(_LEAST_FLOW * graph.data.max(initial=0), np.finfo(np.float64).tiny)
    if mass.min() * graph.data.min(initial=np.inf) > least:
        return False
    flowing = keep_edges(graph, mass[sources_of(graph)] * graph.data > least)
    _, labels = connected_components(flowing, connection="strong")
    return bool(np.ptp(labels[mass > _LEAST_MASS]))


class _Extrapolation:
    """Combines the last few rounds so as to leave the least change (Anderson, 1965).

    It works on logs, which keeps every entry positive and weighs small ones as much as large.
    """

    def __init__(self, n: int) -> None:
        # From each round to the next: the difference in its change, and in its result.
        self._changes, self._results = np.zeros((2, _MEMORY, n))
        self._products = np.zeros((_MEMORY, _MEMORY))
        self._last: tuple[Floats, Floats] | None = None
        self._slot = 0

    def factors(self, change: Floats) -> Floats:
        """Return what to multiply a round's result by, given its change to the logs."""
        leap = np.zeros(len(change))
        if self._last is not None:
            k = self._slot = (self._slot + 1) % _MEMORY
            self._changes[k], self._results[k] = change - self._last[0], change + self._last[1]
            self._products[k] = self._products[:, k] = self._changes @ self._changes[k]
            weights = np.linalg.lstsq(self._products, self._changes @ change, rcond=1e-12)[0]
            leap = -weights @ self._results
            leap /= max(np.abs(leap).max(), 1)
        self._last = change, leap
        return np.exp(leap)


def _refined(graph: Graph, blocks: Indices, ratio: Floats, sizes: Sequence[float]) -> Indices:
    """Split the blocks along the edges where the ratio jumps, unless that shatters them."""
    from scipy.sparse.csgraph import connected_components

    sources, targets = sources_of(graph), graph.indices
    jumps = np.abs(ratio[sources] - ratio[targets]) / np.ptp(ratio)
    inside = blocks[sources] == blocks[targets]
    for size in sizes:
        joined = keep_edges(graph, inside & (jumps <= size))
        count, labels = connected_components(joined, connection="weak")
        if count <= len(blocks) // 4:
            return labels.astype(np.intp)
    return blocks


def _block_corrections(graph: Graph, mass: Floats, blocks: Indices, solve: Solver) -> Floats:
    """Return the factor for each block that balances the flows among blocks."""
    from scipy.sparse import csr_array

    sources = sources_of(graph)
    crossing = np.flatnonzero(blocks[sources] != blocks[graph.indices])
    sources, targets = sources[crossing], graph.indices[crossing]
    held = np.bincount(blocks, mass)
    flows = mass[sources] / held[blocks[sources]] * graph.data[crossing]
    flows = np.maximum(flows, np.finfo(np.float64).tiny)
    coarse = csr_array((flows, (blocks[sources], blocks[targets])), shape=(len(held), len(held)))
    return np.maximum(solve(coarse), _NEGLIGIBLE) / held


class Iteration:
    """Solves an absorbing system as the stationary problem of a chain that restarts on leaking."""

    def __init__(self, weights: Matrix, leaks: Floats, solve_blocks: Solver) -> None:
        self._graph, self._leaks, self._solve_blocks = without_loops(weights), leaks, solve_blocks

    def solve(self, rows: Floats, *, left: bool) -> Floats:
        """Return the solution for each row."""
        solve = self._time_spent if left else self._earned
        return np.array([solve(np.maximum(b, 0)) - solve(np.maximum(-b, 0)) for b in rows])

    def _time_spent(self, sources: Floats) -> Floats:
        from scipy.sparse import block_array, csr_array

        time = np.zeros(len(sources))
        if not sources.any():
            return time
        seen = np.flatnonzero(reachable(self._graph, sources > 0))
        scale = sources.sum()
        restarting = block_array(
            [
                [as_graph(restrict(self._graph, seen)), csr_array(self._leaks[seen, np.newaxis])],
                [csr_array(sources[np.newaxis, seen] / scale), None],
            ],
            format="csr",
        )
        mass = iterate(as_graph(restarting), self._solve_blocks)
        with np.errstate(over="ignore"):
            time[seen] = mass[:-1] / max(mass[-1], _NEGLIGIBLE) * scale
        return time

    def _earned(self, rewards: Floats) -> Floats:
        """Reverse time, which turns ``A x = b`` into a problem for the left solver."""
        if not rewards.any():
            return np.zeros(len(rewards))
        time, backward = self._reversed
        return backward._time_spent(time * rewards) / time

    @cached_property
    def _reversed(self) -> tuple[Floats, Iteration]:
        time = self._time_spent(np.ones(len(self._leaks)))
        backward = as_graph(self._graph.T.tocsr())
        backward.data *= time[backward.indices] / time[sources_of(backward)]
        return time, Iteration(backward, 1 / time, self._solve_blocks)
