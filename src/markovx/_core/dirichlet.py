"""The Dirichlet distribution, as the prior and the posterior of rows of probabilities."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from markovx._core.arguments import generator_of, require
from markovx._core.errors import ModelError
from markovx._core.labelled import read_numbers
from markovx._core.notebook import Shown
from markovx._kernels.layout import Floats, Indices

LEAST = 1e-300  # stands for a positive number that has underflowed
_LARGE = 1e5  # a shape from which two terms of a series are exact, where the formulas cancel


def log_gammas(shapes: ArrayLike, rng: np.random.Generator) -> Floats:
    """Return the logs of gamma variates, also for shapes so small that the variates underflow."""
    shapes = np.maximum(shapes, LEAST)
    boosted = np.log(rng.standard_gamma(shapes + 1))
    return np.asarray(boosted - rng.standard_exponential(shapes.shape) / shapes)


def dirichlet(concentrations: ArrayLike, rng: np.random.Generator) -> Floats:
    """Return a Dirichlet draw along the last axis, for concentrations of any size."""
    logs = log_gammas(concentrations, rng)
    with np.errstate(under="ignore"):
        weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def digamma_less_log(shapes: Floats) -> Floats:
    """Return E[log g] - log E[g] for gamma variates g."""
    from scipy.special import digamma

    large = np.maximum(shapes, _LARGE)
    series = -(1 + 1 / (6 * large)) / (2 * large)
    return np.where(shapes < _LARGE, digamma(shapes) - np.log(shapes), series)


def shape_divergence(shapes: Floats, priors: Floats) -> Floats:
    """Return the Kullback-Leibler divergences of gammas of rate 1 from others, less `shapes`."""
    from scipy.special import digamma, gammaln

    logs, large = digamma(shapes), np.maximum(shapes, _LARGE)
    series = (np.log(large / (2 * np.pi)) - 1) / 2 - 1 / (6 * large)
    own = np.where(shapes < _LARGE, shapes * (logs - 1) - gammaln(shapes), series)
    return np.asarray(own - priors * logs + gammaln(priors))


@dataclass(frozen=True, eq=False)
class Dirichlet(Shown):
    """Independent Dirichlet distributions, one for each row of some probabilities.

    Attributes
    ----------
    concentrations : array
        Rows lie along the last axis. Where it is 0, the probability is always 0.
    rows : array of int, optional
        For ragged rows: `concentrations` is flat, and this gives the row of each entry.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.priors.Dirichlet([1, 1]).updated([2, 0]).mean().tolist()
    [0.75, 0.25]
    """

    concentrations: Floats
    rows: Indices | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if type(self.concentrations) is not np.ndarray:
            vars(self)["concentrations"] = read_numbers(self.concentrations, "concentrations")
        if not (least := self.concentrations.min(initial=0)) >= 0:
            raise ModelError(f"concentrations has {least:g}, but must be 0 or more.")

    def updated(self, statistics: Floats, at: Any = None) -> Self:
        """Return the posterior, given a count for each entry."""
        counts = read_numbers(statistics, "statistics")
        return replace(self, concentrations=self.concentrations + counts * self._possible)

    def mean(self) -> Floats:
        """Return the expected probabilities."""
        return self._normalized(self.concentrations)

    def draw(self, rng: np.random.Generator) -> Floats:
        """Return random probabilities. None that is possible underflows to 0."""
        rng = generator_of(rng)
        if self.rows is None and self.concentrations.all():
            return np.maximum(dirichlet(self.concentrations, rng), LEAST)
        logs = np.where(self._possible, log_gammas(self.concentrations, rng), -np.inf)
        with np.errstate(under="ignore", invalid="ignore"):
            weights = np.exp(logs - self._by_row(np.maximum, logs))
            return self._normalized(np.where(self._possible, np.maximum(weights, LEAST), 0))

    def expected(self) -> Floats:
        """Return the expected logs of the probabilities."""
        from scipy.special import digamma

        logs = digamma(np.maximum(self.concentrations, LEAST)) - digamma(self._totals)
        return np.where(self._possible, logs, -np.inf)

    def divergence(self, prior: Self) -> float:
        """Return the Kullback-Leibler divergence from `prior`."""
        require(prior, Dirichlet, "prior", "another Dirichlet")
        possible = self._possible
        by_entry = shape_divergence(self.concentrations[possible], prior.concentrations[possible])
        # Each entry takes its share of its row's term.
        by_row = shape_divergence(self._totals, prior._totals) * self.mean()
        return float(by_entry.sum() - by_row.sum())

    @property
    def _possible(self) -> Any:
        return self.concentrations > 0

    @property
    def _totals(self) -> Floats:
        return np.maximum(self._by_row(np.add, self.concentrations), LEAST)

    def _normalized(self, weights: Floats) -> Floats:
        return np.asarray(weights / np.maximum(self._by_row(np.add, weights), LEAST))

    def _by_row(self, combine: np.ufunc, values: Floats) -> Floats:
        """Reduce each row, to a shape that broadcasts against `values`."""
        if self.rows is None:
            return np.asarray(combine.reduce(values, axis=-1, keepdims=True))
        start = 0.0 if combine is np.add else -np.inf
        reduced = np.full(self.rows.max(initial=0) + 1, start)
        combine.at(reduced, self.rows, values)
        return reduced[self.rows]
