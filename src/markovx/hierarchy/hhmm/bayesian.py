"""A hierarchy as the Bayesian drivers see it: its priors, and its counts under given parameters.

Each row of the hierarchy's own probabilities has a Dirichlet prior, which for an exit is a beta
one. A nested path's weight is a product of them, so they are conjugate, and the uses of a shared
sub-model add up. Durations are taken as known.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import check_result_size, one_or_more
from markovx._core.bayes import Beliefs, Counted, Values, mean_of, posterior_of
from markovx._core.dirichlet import Dirichlet
from markovx._core.em import Limits, Run
from markovx._core.errors import ModelError
from markovx._core.gibbs import Gibbs, SampledFit, Schedule
from markovx._core.observations import Observations
from markovx._core.variational import Variational, VariationalFit
from markovx._kernels.layout import Floats
from markovx.emissions.categorical import Categorical
from markovx.emissions.family import Sums
from markovx.hierarchy.hhmm.flat import Compiler
from markovx.hierarchy.hhmm.learning import Updates, count, exact_flat, total_log_likelihood
from markovx.hierarchy.hhmm.tree import PARTS, Parameters, Tree
from markovx.hmm.baum_welch import check_names
from markovx.hmm.bayesian import read_dirichlet, read_prior, sums_along
from markovx.hmm.engine import log
from markovx.hmm.gibbs import mean_emissions
from markovx.hmm.learning import hold, pool
from markovx.hmm.sample_paths import draw_paths
from markovx.hmm.training_data import encoded_chunks, kept_encoded, require_steps, take_sample
from markovx.priors.base import EmissionsPrior
from markovx.priors.counts import CategoricalPrior
from markovx.priors.defaults import emissions_prior, require_conjugate

if TYPE_CHECKING:
    from markovx.hierarchy.hhmm.model import HHMM

BLOCKS = (*PARTS, "emissions")

_SAMPLE_STEPS = 1 << 16


def prior_of(
    tree: Tree, data: Observations, weights: Floats | None, given: Any, fixed: frozenset[str]
) -> Beliefs:
    """Return the distribution of each block that is not fixed: the default, or the user's."""
    check_names(fixed, [*BLOCKS, "durations"], "fixed")
    given = read_prior(given, tuple(name for name in BLOCKS if name not in fixed))
    prior: dict[str, Any] = {
        part: _dirichlet(tree, part, given.get(part)) for part in PARTS if part not in fixed
    }
    if "emissions" not in fixed:
        prior["emissions"] = _of_emissions(tree, data, weights, given.get("emissions"))
    return prior


def _dirichlet(tree: Tree, part: str, given: Any) -> Dirichlet:
    rows = np.unique(tree.rows[tree.parts == PARTS.index(part)], return_inverse=True)[1]
    if given is None:
        return Dirichlet(1 / np.bincount(rows)[rows], rows)
    concentrations = read_dirichlet(given, np.ones(len(rows)), part).concentrations
    if not concentrations.all():
        raise ModelError(
            f"The prior's {part} has a 0. To forbid something, make it 0 in the model."
        )
    return Dirichlet(concentrations, rows)


def _of_emissions(
    tree: Tree, data: Observations, weights: Floats | None, given: Any
) -> EmissionsPrior:
    own = tree.parameters.emissions
    family, blank = own._family(), own.take([0])
    pooled = pool(family, blank, hold(family, blank, data, own.n_states), weights)
    sample, _ = take_sample(data, weights, pooled, _SAMPLE_STEPS)
    prior = emissions_prior(pooled, sample.values, own.n_states, given)
    for _, encoded in encoded_chunks(data, pooled._encode):
        require_conjugate(pooled, encoded)
    if isinstance(prior, CategoricalPrior) and isinstance(own, Categorical):
        possible = np.zeros_like(prior.concentrations)
        possible[own._matrix.edges()[:2]] = 1
        return prior._with(concentrations=prior.concentrations * possible)
    return prior


class Counter:
    """Counts some data under values for some of a hierarchy's blocks. The rest are its own."""

    def __init__(self, compiler: Compiler, data: Observations, weights: Floats | None) -> None:
        self._compiler, self._data, self._weights = compiler, data, weights
        self._own = compiler.tree.parameters
        self._places = {part: compiler.tree.parts == k for k, part in enumerate(PARTS)}
        self._n_observations = self.expect_under(self._own, blocks=()).n_observations

    def parameters(self, values: Values) -> Parameters:
        """Return the hierarchy's numbers, with these in their places."""
        vector = self._filled(self._own.probabilities, values)
        return Parameters(vector, values.get("emissions", self._own.emissions), self._own.durations)

    def expect(self, expected: Values) -> Counted:
        """Return the expected counts, given each block's expected logs."""
        logs = self._filled(log(self._own.probabilities), expected)
        emissions = expected.get("emissions", self._own.emissions)
        return self.expect_under(self._own._replace(emissions=emissions), logs, expected)

    def expect_under(
        self, parameters: Parameters, logs: Floats | None = None, blocks: Any = BLOCKS
    ) -> Counted:
        """Return the counts that some parameters expect. `logs` replace their probabilities."""
        flats = self._compiler.widening(parameters, logs=logs)
        found = count(flats, self._data, self._weights, emissions="emissions" in blocks)
        at = dict.fromkeys(PARTS) | {"emissions": parameters.emissions}
        statistics = self._statistics(found.uses, found.emissions)
        return Counted(statistics, at, found.log_likelihood, found.n_observations)

    def impute(self, prior: Beliefs, values: Values, rng: np.random.Generator) -> Counted:
        """Draw a nested path for every sequence, and return the counts along them."""
        data, flat = self._data, exact_flat(self._compiler, self.parameters(values), self._data)
        (path,), outcome = draw_paths(flat.engine, data, 1, rng)
        total, expansion = outcome.weighted_total(), flat.expansion
        firsts, lasts = data.offsets[:-1][data.lengths > 0], data.offsets[1:][data.lengths > 0] - 1
        edges = flat.draw_edges(np.delete(flat.pairs(path), lasts[:-1]), rng)
        starts, ends = (_tally(path[steps], flat.n_states) for steps in (firsts, lasts))
        moves = _tally(edges, len(expansion.cuts))
        uses = expansion.count(starts, moves, None if expansion.censored else ends)
        sums: Sums = {}
        if isinstance(of_emissions := prior.get("emissions"), EmissionsPrior):
            rows = expansion.rows.of_state.take(path)
            sums = sums_along(of_emissions, values["emissions"], data, rows, rng)
        return Counted(self._statistics(uses, sums), values, total, self._n_observations, path)

    def log_likelihood(self, values: Values) -> float:
        """Return that of the data, with its weights."""
        parameters = self.parameters(values)
        return total_log_likelihood(self._compiler, parameters, self._data, self._weights)

    def _filled(self, vector: Floats, values: Values) -> Floats:
        vector = vector.copy()
        for part in values.keys() & PARTS:
            vector[self._places[part]] = values[part]
        return vector

    def _statistics(self, uses: Floats, sums: Sums) -> dict[str, Any]:
        by_part = {part: uses[: len(places)][places] for part, places in self._places.items()}
        return {**by_part, "emissions": sums}


class Learner:
    """Learns the posterior of one hierarchy's parameters from some data, starting at its own."""

    def __init__(
        self,
        model: HHMM,
        data: Observations,
        weights: Floats | None,
        given: Any,
        fixed: str | Iterable[str],
    ) -> None:
        tree, fixed = model._tree, frozenset(one_or_more(fixed, "fixed"))
        require_steps(data, weights)
        data = kept_encoded(data, tree.parameters.emissions)
        self._model, self._prior = model, prior_of(tree, data, weights, given, fixed)
        self._counter = Counter(model._compiler, data, weights)
        self._start = self._counter.expect_under(tree.parameters, blocks=self._prior)
        updates = Updates(tree, tree.parameters.emissions._family(), {*fixed, "durations"}, 0.0)
        self._n_parameters = updates.n_parameters(tree.parameters)

    def variational(self, limits: Limits) -> VariationalFit[HHMM]:
        """Return the fit of variational EM."""
        prior, counter = self._prior, self._counter
        run = Run(Variational(prior, counter.expect), posterior_of(prior, self._start), limits)
        run.advance()
        mean, found = mean_of(run.model), run.result(run.model, self._n_parameters)
        return VariationalFit.of(found, prior, self._built(mean), counter.log_likelihood(mean))

    def gibbs(self, schedule: Schedule, rng: np.random.Generator) -> SampledFit[HHMM]:
        """Return the draws of blocked Gibbs sampling, and their mean or else the likeliest."""
        size = 8 * (
            self._n_parameters + sum(level.n_states**2 for level in self._model._tree.levels)
        )
        check_result_size(size * schedule.samples, "The samples")
        sampler = Gibbs(self._prior, partial(self._counter.impute, self._prior))
        first = sampler.impute(mean_of(posterior_of(self._prior, self._start)), rng)
        return schedule.run(sampler.sweep, first, rng, self._summarize)

    def _summarize(self, states: Iterable[Counted]) -> SampledFit[HHMM]:
        kept = [(state.at, state.log_likelihood) for state in states]
        draws, history = [values for values, _ in kept], np.array([total for _, total in kept])
        best = {name: _mean(name, [draw[name] for draw in draws]) for name in self._prior}
        # A mean that fits worse than most draws has blurred states that swapped their roles.
        if (total := self._counter.log_likelihood(best)) < np.median(history):
            best, total = dict(draws[history.argmax()]), float(history.max())
        return SampledFit(
            model=self._built(best),
            log_likelihood=total,
            n_parameters=self._n_parameters,
            n_observations=self._start.n_observations,
            history=history,
            samples=tuple(map(self._built, draws)),
        )

    def _built(self, values: Values) -> HHMM:
        return self._model._with(self._counter.parameters(values))


def _mean(block: str, draws: list[Any]) -> Any:
    return mean_emissions(draws) if block == "emissions" else np.mean(draws, axis=0)


def _tally(positions: Any, size: int) -> Floats:
    return np.bincount(positions, minlength=size).astype(np.float64)
