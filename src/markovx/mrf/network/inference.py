"""A network with its evidence: chooses a method for each question, and names the answer."""

from __future__ import annotations

import warnings
from contextlib import suppress
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from markovx._core.arguments import check_result_size, generator_of, whole_number
from markovx._core.errors import ConvergenceWarning, ModelError
from markovx._core.sampling import new_seed
from markovx._kernels.graph_types import Sites
from markovx._kernels.layout import Floats
from markovx.mrf.network import optimum
from markovx.mrf.network.annealing import Annealed, anneal
from markovx.mrf.network.chains import BlockChains, Chains, Survey, survey
from markovx.mrf.network.doubts import (
    Verdict,
    checked_bethe,
    is_decoded,
    is_trapped,
    judge,
    refutes,
    suits_blocks,
)
from markovx.mrf.network.junction import Messages, Plan, is_cold
from markovx.mrf.network.ordering import Tree
from markovx.mrf.network.propagation import Beliefs, is_forest, propagate
from markovx.mrf.network.pruning import FOUR_DECIMALS, ROUNDING, prune
from markovx.mrf.network.results import Joint, LogPartition, Marginals, Mode, Samples
from markovx.mrf.network.starts import search
from markovx.mrf.network.tables import UNKNOWN, ImpossibleError, Product, Tables, spans
from markovx.mrf.network.variables import Variables
from markovx.mrf.settings import Settings

How = dict[str, Any]  # the fields of an `Answer`

_EXACT: How = {"exact": True, "converged": True, "method": "exact"}
_CUT_FIRST = 1000  # variables, from which a cut is worth trying before an elimination order
_BLOCK_SWEEPS = 10  # the plain sweeps that one with a block counts for
_LEAST_BLOCKS = 10  # so that the warm-up has one
_CALLER = 4  # frames up from a warning
_TRAPPED = (
    "This model's zeros trap the Gibbs chains, so any estimate may be far off. Give more evidence "
    "or raise memory for an exact answer, or use method={!r} to accept an unchecked one."
)
_LONGER = " It may also help to raise sweeps."


class Question:
    """In `product`, an observed variable has one value. Answers give it all of its own again.

    Each is asked once, since `log_partition` prunes its product.
    """

    def __init__(
        self, variables: Variables, known: Sites, product: Product, settings: Settings
    ) -> None:
        self._variables, self._product, self._settings = variables, product, settings
        self._is_free, self._shifts = known == UNKNOWN, np.maximum(known, 0)

    def marginals(self) -> Marginals:
        """Return each variable's distribution."""
        if (tree := self._tree("'bp' or 'gibbs'")) is not None:
            shares, how = Messages(self._product, tree).marginals(), _EXACT
        else:
            shares, how = self._estimate_shares()
        return Marginals(variables=self._variables, _shares=self._widened(shares), **how)

    def joint(self, chosen: Sites) -> Joint:
        """Return the distribution of some variables together."""
        tables, logs = self._product.tables, self._product.logs
        whole, shape = self._variables.sizes[chosen].tolist(), tables.sizes[chosen].tolist()
        check_result_size(40 * prod(whole), f"The joint distribution of {len(chosen)} variables")
        # A factor of ones puts them in one clique, and its entries' probabilities are the answer.
        free = chosen[tables.sizes[chosen] > 1]
        wider = tables.with_scopes([len(free)], free)
        if (tree := self._tree("'gibbs'", wider)) is not None:
            entries = np.concatenate([logs, np.zeros(prod(shape))])
            shares, how = np.zeros(len(entries)), _EXACT
            Messages(replace(self._product, tables=wider, logs=entries), tree).marginals(shares)
            counts = shares[len(logs) :] if len(free) else np.ones(1)
        else:
            run, how = self._survey(chosen)
            cells = run.history @ (prod(shape) // np.cumprod(shape, dtype=np.intp))
            counts = np.bincount(cells.ravel(), minlength=prod(shape)).astype(np.float64)
        probabilities = np.zeros(whole)
        corner = tuple(
            map(slice, self._shifts[chosen], self._shifts[chosen] + tables.sizes[chosen])
        )
        probabilities[corner] = counts.reshape(shape) / counts.sum()
        names = tuple(self._variables.names.values[i] for i in chosen)
        return Joint(variables=names, probabilities=probabilities, **how)

    def log_partition(self) -> LogPartition:
        """Return the logarithm of the total weight."""
        method, slack = self._settings.method, 0.0
        if method in ("auto", "exact"):
            self._product = prune(self._product, ROUNDING)[0]
        if found := self._exact_total():
            return found
        if method == "auto":
            self._product, slack = prune(self._product, FOUR_DECIMALS)
        if not slack:
            return self._estimate_total()
        found = self._exact_total() or self._estimate_total()
        error = None if found.error is None else found.error + slack
        return replace(found, exact=False, error=error)

    def mode(self) -> Mode:
        """Return the best configuration that can be found."""
        product, method = self._product, self._settings.method
        state: Sites | None = None
        how: How = _EXACT | {"method": "cut"}
        if method != "bp" and product.tables.n_variables >= _CUT_FIRST:
            state = optimum.by_cut(product)
        if state is None and (tree := self._tree("'bp'", or_cut=True)) is not None:
            state, how = Messages(product, tree, maximize=True).best(), _EXACT
        if state is None and method != "bp":
            state = optimum.by_cut(product)
        if state is None:
            state, how = self._search()
        if (log_weight := float(product.log_weights(state[np.newaxis])[0])) == -np.inf:
            raise ImpossibleError
        indices = state + self._shifts
        assignment = self._variables.assignment(indices)
        return Mode(assignment=assignment, indices=indices, log_weight=log_weight, **how)

    def sample(self, count: int | None) -> Samples:
        """Return configurations, drawn by their weights."""
        n_rows = 1 if count is None else whole_number(count, "count")
        check_result_size(8 * n_rows * len(self._variables), "These samples")
        if (tree := self._tree("'gibbs'")) is not None:
            seed = new_seed(generator_of(self._settings.rng))
            states, how = Messages(self._product, tree).sample(n_rows, seed), _EXACT
        else:
            # If all solutions weigh the same, even a trapped chain has one as good as any.
            is_enough = not self._product.spread and n_rows <= self._settings.chains
            run, how = self._survey(may_stick=is_enough)
            states = run.sample(n_rows)
        states += self._shifts
        indices = states[0] if count is None else states
        return Samples(variables=self._variables, indices=indices, **how)

    def _tree(
        self, others: str, tables: Tables | None = None, *, or_cut: bool = False
    ) -> Tree | None:
        """Return a junction tree, if the method calls for one.

        Without loops, belief propagation's messages are the junction tree's.
        """
        product, method = self._product, self._settings.method
        if method not in ("auto", "exact") and not (method == "bp" and is_forest(product.tables)):
            return None
        plan = Plan(tables or product.tables, self._settings.memory, is_cold=is_cold(product))
        if not plan.fits and (
            method != "exact" or (or_cut and optimum.by_cut(product) is not None)
        ):
            return None
        return plan.tree(f"Use method={others}, give more evidence, or raise memory.")

    def _exact_total(self) -> LogPartition | None:
        if (tree := self._tree("'bp' or 'ais'")) is None:
            return None
        return LogPartition(value=Messages(self._product, tree).log_total, error=0.0, **_EXACT)

    def _estimate_total(self) -> LogPartition:
        if self._settings.method == "ais":
            return self._describe_annealing(self._anneal())
        beliefs, verdict = self._sum_product(measure=True)
        assert beliefs.log_partition is not None
        is_checked = self._settings.method == "bp"
        if verdict is Verdict.TRUSTED and not is_checked:
            with suppress(ModelError):
                if found := checked_bethe(self._product, beliefs.log_partition, beliefs.iterations):
                    return found
                verdict = Verdict.NEEDS_CHAINS
        needs_blocks = verdict is Verdict.NEEDS_BLOCKS
        if verdict is Verdict.NEEDS_CHAINS or (needs_blocks and not self._product.has_zeros):
            return self._describe_annealing(self._anneal())
        if needs_blocks:
            # Annealed chains cross steep factors, but may not find their way among zeros.
            with suppress(ModelError):
                if (annealed := self._anneal()).is_usable:
                    return self._describe_annealing(annealed)
            run = self._run(in_blocks=True)[0]
            is_borne_out = beliefs.settled and not run.is_stuck and not refutes(run, beliefs)
            if not is_borne_out and not is_decoded(self._product, beliefs, run):
                raise ModelError(_TRAPPED.format("bp") + _LONGER)
        how = self._report(beliefs, "'ais'", is_checked=is_checked)
        return LogPartition(value=beliefs.log_partition, error=None, **how)

    def _estimate_shares(self) -> tuple[Floats, How]:
        if self._settings.method == "gibbs":
            run, how = self._survey(stacklevel=_CALLER + 1)
            return run.shares, how
        beliefs, verdict = self._sum_product()
        if verdict in (Verdict.TRUSTED, Verdict.DECODED):
            how = self._report(beliefs, "'gibbs'", is_checked=verdict is Verdict.TRUSTED)
            return beliefs.shares, how
        run, sweeps = self._run(in_blocks=verdict is Verdict.NEEDS_BLOCKS)
        if is_trapped(self._product, run):
            if not is_decoded(self._product, beliefs, run):
                raise ModelError(_TRAPPED.format("bp") + _LONGER)
            return beliefs.shares, self._report(beliefs, "'gibbs'", is_checked=False)
        how = self._describe(run, sweeps, _CALLER + 1)
        if run.is_stuck and beliefs.settled:
            # Neither answer is confirmed, and chains that are stuck are no better than beliefs.
            return beliefs.shares, _approximate("bp", False, beliefs.iterations)
        return run.shares, how

    def _sum_product(self, *, measure: bool = False) -> tuple[Beliefs, Verdict]:
        product, beliefs = self._product, self._propagate(measure=measure)
        if product.has_zeros:
            # Messages can miss a contradiction that goes round a loop.
            search(product, np.random.default_rng(0), beliefs.shares)
        verdict = Verdict.TRUSTED if self._settings.method == "bp" else judge(product, beliefs)
        if verdict is Verdict.TRAPPED:
            raise ModelError(_TRAPPED.format("bp"))
        return beliefs, verdict

    def _search(self) -> tuple[Sites, How]:
        product, given = self._product, self._settings
        beliefs = self._propagate(maximize=True)
        if given.method == "bp":
            return optimum.by_quenching(product, beliefs.shares), self._report(beliefs, "'auto'")
        state, n_moves, is_stable = optimum.by_search(product, beliefs.shares, given.moves)
        if not is_stable:
            warnings.warn(
                f"The search stopped after {n_moves:,} joint moves, when more might still have "
                "found a better configuration. Raise moves.",
                ConvergenceWarning,
                stacklevel=_CALLER,
            )
        return state, _approximate("search", is_stable, n_moves)

    def _propagate(self, **kind: bool) -> Beliefs:
        given = self._settings
        return propagate(self._product, given.damping, given.tolerance, given.max_iter, **kind)

    def _report(
        self, beliefs: Beliefs, other: str, stacklevel: int = _CALLER + 1, is_checked: bool = True
    ) -> How:
        """Describe belief propagation's run. If it did not settle, recommend the `other` method."""
        if not beliefs.settled:
            warnings.warn(
                f"Belief propagation had not settled to {self._settings.tolerance:g} after "
                f"{beliefs.iterations:,} iterations. Raise max_iter or damping, or use "
                f"method={other}.",
                ConvergenceWarning,
                stacklevel=stacklevel,
            )
        elif not is_checked:
            warnings.warn(
                "Belief propagation's answer is unconfirmed, since this model's zeros trap chains. "
                "Give more evidence or raise memory for an exact one, or use method='bp' to accept "
                "it, as is usual in decoding a parity code.",
                ConvergenceWarning,
                stacklevel=stacklevel,
            )
        return _approximate("bp", beliefs.settled and is_checked, beliefs.iterations)

    def _survey(
        self, watched: Sites | None = None, stacklevel: int = _CALLER, may_stick: bool = False
    ) -> tuple[Survey, How]:
        run, sweeps = self._run(watched)
        if self._settings.method == "auto" and not may_stick and is_trapped(self._product, run):
            raise ModelError(_TRAPPED.format("gibbs") + _LONGER)
        return run, self._describe(run, sweeps, stacklevel + 1)

    def _run(self, watched: Sites | None = None, in_blocks: bool = False) -> tuple[Survey, int]:
        """Return a run of Gibbs chains, and its number of sweeps. Blocks may free stuck ones."""
        given = self._settings
        rng = generator_of(given.rng)
        kind, sweeps = Chains, given.sweeps
        if in_blocks:
            kind, sweeps = BlockChains, max(sweeps // _BLOCK_SWEEPS, _LEAST_BLOCKS)
        run = survey(self._product, given.chains, sweeps, rng, watched, kind)
        if (
            run.is_stuck
            and not in_blocks
            and given.method == "auto"
            and suits_blocks(self._product)
        ):
            return self._run(watched, in_blocks=True)
        return run, sweeps

    def _describe(self, run: Survey, sweeps: int, stacklevel: int) -> How:
        if not run.converged:
            warnings.warn(
                f"The Gibbs chains had not converged after {sweeps:,} sweeps: R is "
                f"{run.r_hat:.3f} for the variable {self._variables.names.values[run.worst]!r}, "
                f"and the autocorrelation time is {run.time:,.1f} or more. Raise sweeps; if zeros "
                "or strong factors trap the chains, use method='exact'.",
                ConvergenceWarning,
                stacklevel=stacklevel,
            )
        return _approximate("gibbs", run.converged, sweeps) | {"r_hat": run.r_hat}

    def _anneal(self) -> Annealed:
        given = self._settings
        return anneal(self._product, given.chains, given.sweeps, generator_of(given.rng))

    def _describe_annealing(self, run: Annealed) -> LogPartition:
        if not run.converged:
            warnings.warn(
                f"Only {run.n_effective:.1f} of the {run.n_chains:,} annealed chains count, so "
                "log Z may be too low by more than its error. Raise sweeps.",
                ConvergenceWarning,
                stacklevel=_CALLER + 1,
            )
        how = _approximate("ais", run.converged, self._settings.sweeps)
        return LogPartition(value=run.value, error=run.error, **how)

    def _widened(self, shares: Floats) -> Floats:
        if self._is_free.all():
            return shares
        sizes = self._variables.sizes
        whole = np.zeros(sizes.sum())
        whole[spans(sizes.cumsum() - sizes + self._shifts, self._product.tables.sizes)] = shares
        return whole


def _approximate(method: str, converged: bool, iterations: int) -> How:
    return {"exact": False, "converged": converged, "method": method, "iterations": iterations}
