"""Markov chains over graphs, run until their statistics are known well enough."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil, inf
from time import monotonic
from typing import TYPE_CHECKING

import numpy as np

from markovx._core.arguments import MAX_RESULT_BYTES
from markovx._core.progress import progress
from markovx._core.sampling import new_seed
from markovx._core.threads import run_chunks
from markovx._kernels.layout import Floats
from markovx.mrf.ergm.moves import plan
from markovx.mrf.ergm.network import Pairs
from markovx.mrf.ergm.terms import Terms
from markovx.mrf.summary import estimate

if TYPE_CHECKING:
    from markovx._kernels.networks import Graph

N_CHAINS = 4
_BYTES_AN_END = 64
_LEAST_ROWS = 32  # of each chain
_LEAST_TIMES = 12  # independent draws that each chain must hold, to show that it has settled
# A run is cut short after this many steps a chain, but not before this many sweeps for each draw
# that is wanted, nor before the number in which a slow chain could settle.
_MOST_STEPS, _SWEEPS_A_DRAW, _SWEEPS_TO_SETTLE = 5_000_000, 25, 1500


class Runaway(Exception):
    """A chain has gone where it is of no use. The message says how."""


class OutOfTime(Exception):
    """The chains have passed their deadline."""


@dataclass(frozen=True)
class Draws:
    """Statistics (K, P) and numbers of ties (K,), from after the warm-up.

    They are worth `effective` independent draws, and `spacing` steps lie between two such.
    """

    statistics: Floats
    n_ties: Floats
    effective: float
    spacing: int
    settled: bool


def degree_limit(terms: Terms, ties: Pairs) -> int:
    """Return the degree past which a chain from this graph has run away."""
    if terms.independent.all():
        return MAX_RESULT_BYTES // (N_CHAINS * _BYTES_AN_END * terms.n_nodes)
    return max(100, 3 * int(np.bincount(ties.ravel()).max(initial=0)))


def chains_for(wanted: int) -> int:
    """Return how many chains suit a run. Each costs at least the draws that show it has settled."""
    return N_CHAINS if wanted >= N_CHAINS * _LEAST_TIMES else 2


def ties_of(graph: Graph) -> Pairs:
    """Return rows of each tie's two ends and its number of shared partners."""
    rows = np.empty((graph.n_ties, 3), dtype=np.int32)
    graph.write_ties(rows)
    return rows


class Chains:
    """Chains that start from one graph. Each has its own stream, so threads change nothing.

    One that passes the degree `limit`, or `most_ties`, has run away.
    """

    def __init__(
        self,
        terms: Terms,
        ties: Pairs,
        rng: np.random.Generator,
        limit: int,
        count: int = N_CHAINS,
        *,
        most_ties: float = inf,
        deadline: float = inf,
    ) -> None:
        self._terms, self._limit = terms, min(limit, terms.n_nodes)
        self._most_ties, self._deadline = most_ties, deadline
        self.graphs = run_chunks(lambda _: terms.graph(ties), count, description="Sampling")
        self._seeds = [new_seed(rng) for _ in range(count)]

    def record(self, coefficients: Floats, n_rows: int, interval: int) -> Floats:
        """Return each chain's statistics, and then its number of ties, every `interval` steps."""
        terms, start = self._terms, self.graphs[0].steps
        moves = plan(terms, coefficients)
        rows = np.empty((len(self.graphs), n_rows, len(terms.names) + 1))
        stop = start + n_rows * interval

        def work(chain: int) -> None:
            graph, seed = self.graphs[chain], self._seeds[chain]
            graph.run(moves, terms.arrays, seed, self._limit, start, interval, rows[chain])
            if graph.overflowed:
                raise Runaway(f"a chain ran away to graphs with a degree above {self._limit:,}")
            if graph.n_ties > self._most_ties:
                raise Runaway(f"a chain ran away to graphs with {graph.n_ties:,} ties")

        with progress(stop - start, "Sampling", " steps") as advance:
            while (done := min(graph.steps for graph in self.graphs)) < stop:
                if monotonic() > self._deadline:
                    raise OutOfTime
                run_chunks(work, len(self.graphs), description="Sampling")
                advance(min(graph.steps for graph in self.graphs) - done)
        return rows

    def draw(self, coefficients: Floats, wanted: int) -> Draws:
        """Lengthen the run until its last three quarters are worth `wanted` independent draws."""
        n_chains = len(self.graphs)
        each = max(wanted / n_chains, _LEAST_TIMES)
        interval = self._sweep()
        rows = self.record(coefficients, max(ceil(2 * each), _LEAST_ROWS), interval)
        while True:
            kept, steps = rows[:, rows.shape[1] // 4 :], rows.shape[1] * interval
            time = 2 * max(estimate(series).time for series in np.moveaxis(kept, 2, 0))
            worth = kept.shape[1] / time
            budget = max(_MOST_STEPS, max(_SWEEPS_A_DRAW * each, _SWEEPS_TO_SETTLE) * self._sweep())
            if worth >= each or steps >= budget:
                flat = kept.reshape(-1, kept.shape[2])
                spacing, settled = ceil(time * interval), worth >= _LEAST_TIMES
                return Draws(flat[:, :-1], flat[:, -1], n_chains * worth, spacing, settled)
            if time > 4 and rows.shape[1] >= 2 * _LEAST_ROWS:
                rows, interval = rows[:, (rows.shape[1] + 1) % 2 :: 2], 2 * interval
            more = ceil(rows.shape[1] * np.clip(1.1 * each / worth - 1, 0.25, 1))
            rows = np.concatenate([rows, self.record(coefficients, more, interval)], axis=1)

    def _sweep(self) -> int:
        """Return a number of steps in which most ties get a chance to go."""
        if self._terms.in_words:
            return self._terms.n_dyads
        return 4 * max(self._terms.n_nodes, *(graph.n_ties for graph in self.graphs))
