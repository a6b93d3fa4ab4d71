"""Gibbs sampling in several chains, and the check that they agree.

The chains start apart. Each is cut in two, and the potential scale reduction R (Gelman and Rubin,
1992) compares the halves' frequencies of every value with the spread within them. The log weight
must also have had time to forget itself many times over.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import check_result_size
from markovx._core.progress import progress
from markovx._core.sampling import new_seed
from markovx._core.threads import run_chunks
from markovx._kernels import widest_build
from markovx._kernels.graph_types import Sites
from markovx._kernels.layout import Floats
from markovx.mrf.network.junction import Messages
from markovx.mrf.network.ordering import Tree, quick_tree
from markovx.mrf.network.starts import scattered_states
from markovx.mrf.network.tables import UNKNOWN, Product, Tables, piece_of
from markovx.mrf.summary import LEAST_TIMES, estimate

_BATCH_WORK = 1 << 23  # look-ups in each chain
_STEEP = 8.0  # a range of log weights at which one factor can trap a chain
_MOST_R, _STUCK_R = 1.01, 2.0
_BLOCK_ENTRIES = 1 << 7  # of a block's cliques, for each variable
_THINNING_TIMES = 4  # autocorrelation times between the samples that are kept


class Chains:
    """A chain from each row of `starts`, in the groups that the kernel sweeps together."""

    def __init__(self, tables: Tables, logs: Floats, starts: Sites, rng: np.random.Generator):
        kernel = widest_build("conditionals")
        self._tables, self._logs, self._position = tables, logs, 0
        self._states = starts.reshape(-1, kernel.CHAINS, tables.n_variables).swapaxes(1, 2).copy()
        self._seeds = [new_seed(rng) for _ in self._states]
        self._load()

    def _load(self) -> None:
        """Hand the states to the kernel, which then changes them in place."""
        kind = widest_build("conditionals").Configurations
        self._groups = [kind(self._tables, self._logs, group) for group in self._states]

    @property
    def states(self) -> Sites:
        """The configurations, of shape (n_chains, n_variables)."""
        return self._states.swapaxes(1, 2).copy().reshape(-1, self._tables.n_variables)

    def sweep(
        self, betas: Floats, counts: Sites | None = None, watched: Sites | None = None
    ) -> tuple[Floats, Sites]:
        """Return the scores, (n_chains, sweeps), and the values, (n_chains, sweeps, n_watched).

        `counts`, from `new_counts`, is added to.
        """
        watched = np.empty(0, dtype=np.int32) if watched is None else watched
        tables, (n_groups, _, lanes) = self._tables, self._states.shape
        check_result_size(n_groups * lanes * len(betas) * (16 + 8 * len(watched)), "This run")
        scores = np.empty((n_groups, len(betas), lanes))
        history = np.empty((n_groups, len(betas), len(watched), lanes), dtype=np.int32)
        batch = max(_BATCH_WORK // int(tables.sizes[tables.members].sum() + tables.firsts[-1]), 1)
        with progress(len(betas), "Sampling", "sweep") as advance:
            for first in range(0, len(betas), batch):

                def run(i: int, span: slice = slice(first, first + batch)) -> None:
                    self._groups[i].sweep(
                        betas[span], self._seeds[i], self._position + span.start, scores[i, span],
                        None if counts is None else counts[i], watched, history[i, span],
                    )  # fmt: skip

                run_chunks(run, n_groups, description="Sampling")
                advance(min(batch, len(betas) - first))
        self._position += len(betas)
        shape = n_groups * lanes, len(betas)
        values = np.moveaxis(history, 3, 1).reshape(*shape, len(watched))
        return scores.swapaxes(1, 2).reshape(shape), values

    def new_counts(self) -> Sites:
        """Return zeros of shape (n_groups, n_values, chains in a group)."""
        n_groups, _, lanes = self._states.shape
        return np.zeros((n_groups, self._tables.firsts[-1], lanes), dtype=np.int32)


class BlockChains(Chains):
    """Chains that follow each sweep by an exact draw of many variables, given the rest.

    Variables that zeros or steep factors tie can change only together. The choice of a block never
    depends on the states, so it leaves their distribution alone.
    """

    def __init__(self, tables: Tables, logs: Floats, starts: Sites, rng: np.random.Generator):
        super().__init__(tables, logs, starts, rng)
        self._rng, self._held_share = rng, 0.4

    def sweep(
        self, betas: Floats, counts: Sites | None = None, watched: Sites | None = None
    ) -> tuple[Floats, Sites]:
        """Sweep."""
        scores, values = [], []
        with progress(len(betas), "Sampling", "sweep") as advance:
            for beta in betas:
                self._redraw(beta)
                score, value = super().sweep(np.array([beta]), counts, watched)
                scores.append(score)
                values.append(value)
                advance(1)
        return np.hstack(scores), np.hstack(values)

    def _redraw(self, beta: float) -> None:
        is_free, tree = self._block()
        for group in self._states:
            for state in group.T:
                known = np.where(is_free, np.int32(UNKNOWN), state)
                messages = Messages(Product.given(self._tables, self._logs, known), tree, beta=beta)
                state[is_free] = messages.sample(1, new_seed(self._rng))[0, is_free]
        self._load()

    def _block(self) -> tuple[NDArray[np.bool_], Tree]:
        """Return a random set of variables, about as large as is cheap to solve, and its tree."""
        tables, n = self._tables, self._tables.n_variables
        while True:
            is_free = (self._rng.random(n) >= self._held_share) & (tables.sizes > 1)
            rest = tables.sliced(np.where(is_free, np.int32(UNKNOWN), np.int32(0)))[0]
            if (tree := quick_tree(rest, block_work(tables))) is not None:
                self._held_share = max(0.9 * self._held_share, 1 / n)
                return is_free, tree
            self._held_share += 0.3 * min(self._held_share, 1 - self._held_share)


def block_work(tables: Tables) -> int:
    """Return the most entries that a block's cliques may have."""
    return _BLOCK_ENTRIES * tables.n_variables + int(tables.offsets[-1])


def whole_groups(n_chains: int, tables: Tables) -> int:
    """Round a number of chains up to whole groups, and refuse more than memory could hold."""
    lanes: int = widest_build("conditionals").CHAINS
    n_chains = -(-n_chains // lanes) * lanes
    check_result_size(n_chains * (32 * int(tables.firsts[-1]) + 4 * len(tables.starts)), "This run")
    return n_chains


@dataclass(frozen=True, eq=False)
class Survey:
    """A run after its warm-up.

    Attributes
    ----------
    shares, variances : arrays of shape (n_values,)
        Each value's frequency, and the square of its standard error.
    history : array of shape (n_chains, sweeps, n_watched)
    r_hat, worst
        The greatest potential scale reduction, and the variable that has it.
    time : float
        The longest autocorrelation time seen, in sweeps.
    """

    chains: Chains
    shares: Floats
    variances: Floats
    history: Sites
    r_hat: float
    worst: int
    time: float

    @property
    def converged(self) -> bool:
        """Whether the chains agree, and are long enough for that to mean something."""
        return self.r_hat <= _MOST_R and self.history.shape[1] >= LEAST_TIMES * self.time

    @property
    def is_stuck(self) -> bool:
        """Whether some variable differs far more between the chains than within them."""
        return self.r_hat > _STUCK_R

    def sample(self, count: int) -> Sites:
        """Run on, and return configurations far enough apart to be nearly independent."""
        rows = [self.chains.states]
        gap = np.ones(
            min(int(_THINNING_TIMES * self.time), self.history.shape[1] // LEAST_TIMES + 1)
        )
        n_rounds = -(-count // len(rows[0])) - 1
        with progress(n_rounds, "Sampling", "round") as advance:
            for _ in range(n_rounds):
                self.chains.sweep(gap)
                rows.append(self.chains.states)
                advance(1)
        return np.concatenate(rows)[:count]


def survey(
    product: Product,
    n_chains: int,
    sweeps: int,
    rng: np.random.Generator,
    watched: Sites | None = None,
    kind: type[Chains] = Chains,
) -> Survey:
    """Warm up for a tenth of `sweeps`, and then count that many, or one more if it is odd."""
    tables, length = product.tables, -(-sweeps // 2)
    n_chains = whole_groups(n_chains, tables)
    check_result_size(64 * n_chains * sweeps, "This run")
    starts = scattered_states(product, rng, n_chains)
    if product.spread > _STEEP:
        # Every chain may fall into one poor mode, so the last gets the best that cooling finds.
        scouts = Chains(tables, product.logs, starts[: whole_groups(1, tables)], rng)
        scores = scouts.sweep(np.geomspace(1 / product.spread, 1, sweeps // 10 + 1))[0]
        starts[-1] = scouts.states[scores[:, -1].argmax()]
    chains = kind(tables, product.logs, starts, rng)
    chains.sweep(np.ones(sweeps // 10))
    counts = [chains.new_counts() for _ in range(2)]
    halves = [chains.sweep(np.ones(length), half, watched) for half in counts]
    scores, history = (np.concatenate(both, axis=1) for both in zip(*halves, strict=True))
    shares = np.concatenate(counts).swapaxes(1, 2).reshape(2 * len(starts), -1) / length
    within, between = (shares * (1 - shares)).mean(axis=0), shares.var(axis=0, ddof=1)
    ratios = np.divide(between, within, out=np.where(between > 0, np.inf, 0), where=within > 0)
    # Between halves of n sweeps, the variance is 2 time / n of that within them.
    time = max(estimate(scores).time, min(float(ratios.max()), 1) * length / 2)
    r_hat, worst = float(np.sqrt(1 + ratios.max())), piece_of(tables.firsts, ratios.argmax())
    return Survey(chains, shares.mean(axis=0), between / len(shares), history, r_hat, worst, time)
