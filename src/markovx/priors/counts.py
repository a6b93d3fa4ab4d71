"""Conjugate priors of symbols and counts: Dirichlet, beta and gamma distributions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from markovx._core.dirichlet import LEAST, Dirichlet, digamma_less_log, log_gammas
from markovx._core.stochastic import StochasticMatrix
from markovx._kernels.layout import Floats
from markovx.emissions.base import Emissions
from markovx.emissions.bernoulli import Bernoulli
from markovx.emissions.categorical import Categorical
from markovx.emissions.family import Sums
from markovx.emissions.multinomial import Multinomial
from markovx.emissions.poisson import Poisson
from markovx.priors.base import BuiltInPrior, Kind, gamma_divergence
from markovx.priors.expected import Expected, Shifted, Tabulated


@dataclass(frozen=True, eq=False)
class _DirichletPrior(BuiltInPrior[Kind]):
    concentrations: Floats

    def _updated(self, statistics: Sums, at: Emissions) -> Self:
        return self._with(concentrations=self.concentrations + self._counts(statistics))

    def mean(self) -> Kind:
        """Return the emissions with the expected probabilities."""
        return self._of(self._rows.mean())

    def _draw(self, rng: np.random.Generator) -> Kind:
        return self._of(self._rows.draw(rng))

    def _divergence(self, prior: Self) -> float:
        return self._rows.divergence(prior._rows)

    @property
    def _rows(self) -> Dirichlet:
        return Dirichlet(self.concentrations)

    def _geometric(self) -> tuple[Kind, Floats]:
        """Return the emissions in proportion to exp E[log p], and the logs of the rows' sums."""
        logs = self._rows.expected()
        sums = np.logaddexp.reduce(logs, axis=-1)
        with np.errstate(under="ignore"):
            return self._of(np.maximum(np.exp(logs - sums[..., np.newaxis]), LEAST)), sums

    def _counts(self, statistics: Sums) -> Floats:
        return statistics["counts"]

    def _of(self, probabilities: Floats) -> Kind:
        return self._emissions(probabilities=probabilities)


class CategoricalPrior(_DirichletPrior[Categorical]):
    """A Dirichlet distribution of each state's symbols, with `concentrations` of shape (N, K)."""

    def _updated(self, statistics: Sums, at: Emissions) -> Self:
        if isinstance(at, Categorical) and "edges" in statistics:
            counts = np.zeros(self.concentrations.shape)
            counts[at._matrix.edges()[:2]] = statistics["edges"]
            statistics = {"counts": counts.T}
        return super()._updated(statistics, at)

    def expected(self) -> Expected:
        """Return stand-in emissions whose logs are the expected ones."""
        return Tabulated(self.form, self._rows.expected())

    def _counts(self, statistics: Sums) -> Floats:
        return statistics["counts"].T

    def _of(self, probabilities: Floats) -> Categorical:
        form = self.form
        matrix = StochasticMatrix(probabilities, form._states, form._symbols, "probabilities")
        return form._with(matrix, None)


class MultinomialPrior(_DirichletPrior[Multinomial]):
    """A Dirichlet distribution of each state's categories, with (N, D) `concentrations`."""

    def expected(self) -> Expected:
        """Return stand-in emissions whose logs are the expected ones."""
        base, sums = self._geometric()
        return Shifted(base, sums[:, np.newaxis], "trial")


class BernoulliPrior(_DirichletPrior[Bernoulli]):
    """Beta distributions. `concentrations`, of shape (N, D, 2), counts zeros and then ones."""

    def expected(self) -> Expected:
        """Return stand-in emissions whose logs are the expected ones."""
        return Shifted(*self._geometric(), "feature")

    def _counts(self, statistics: Sums) -> Floats:
        ones = statistics["counts"]
        return np.stack([np.maximum(statistics["mass"] - ones, 0), ones], axis=-1)

    def _of(self, probabilities: Floats) -> Bernoulli:
        ones = np.minimum(probabilities[..., 1], np.nextafter(1, 0))  # 1 would rule out zeros
        return super()._of(ones.reshape(-1, *self.form.shape))


@dataclass(frozen=True, eq=False)
class PoissonPrior(BuiltInPrior[Poisson]):
    """Gamma distributions of the rates, as if from `events` in so many `steps`. Both are (N, D)."""

    events: Floats
    steps: Floats

    def _updated(self, statistics: Sums, at: Emissions) -> Self:
        events, steps = self.events + statistics["counts"], self.steps + statistics["mass"]
        return self._with(events=events, steps=steps)

    def mean(self) -> Poisson:
        """Return the emissions with the expected rates."""
        return self._of(np.log(self.events))

    def _draw(self, rng: np.random.Generator) -> Poisson:
        return self._of(log_gammas(self.events, rng))

    def expected(self) -> Expected:
        """Return stand-in emissions whose logs are the expected ones."""
        doubt = digamma_less_log(self.events)
        base = self._of(np.log(self.events) + doubt)
        return Shifted(base, self.events / self.steps * np.expm1(doubt), "feature")

    def _divergence(self, prior: Self) -> float:
        return gamma_divergence(self.events, self.steps, prior.events, prior.steps)

    def _of(self, log_events: Any) -> Poisson:
        with np.errstate(under="ignore"):
            rates = np.clip(np.exp(log_events) / self.steps, LEAST, Poisson._largest)
        return self._emissions(rates=rates.reshape(-1, *self.form.shape))
