"""Conjugate priors of normal emissions, whose mean is normal given their covariance.

    precision ~ Wishart(degrees, (degrees * covariance)^-1)
    mean ~ N(means, (weights * precision)^-1)

So `covariance` is the inverse of the expected precision. Independent features are the case of one
dimension, in which the Wishart is a gamma distribution.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from markovx._core.dirichlet import digamma_less_log, log_gammas
from markovx._core.errors import ModelError
from markovx._core.names import Names
from markovx._kernels.layout import Floats
from markovx.emissions.base import Emissions, Encoded
from markovx.emissions.density import gap_patterns
from markovx.emissions.family import LEAST_MASS, Sums
from markovx.emissions.gaussian import Gaussian, check_covariances
from markovx.priors.base import BuiltInPrior, gamma_divergence
from markovx.priors.expected import Expected, Shifted

_LEAST_LOG_GAMMA = -25.0  # keeps a drawn covariance within what a matrix of floats can hold


@dataclass(frozen=True, eq=False)
class _NormalPrior(BuiltInPrior[Gaussian]):
    means: Floats
    weights: Floats
    degrees: Floats

    def _moved(self, statistics: Sums, at: Emissions) -> tuple[Self, Floats, Floats, Floats]:
        """Return this with its means updated, and three (N, D) arrays for updating the spreads.

        They are the data's offset from the means of `at`, its offset from the prior's means, and
        the weight of the latter's square.
        """
        centre = at.base if isinstance(at, Expected) else at
        assert isinstance(centre, Gaussian)
        mass, first = statistics["mass"][:, : self.weights.shape[1]], statistics["first"]
        offset = np.divide(first, mass, out=np.zeros_like(first), where=mass > LEAST_MASS)
        surprise = centre.means.reshape(first.shape) - self.means + offset
        weights = self.weights + mass
        moved = self._with(means=self.means + surprise * (mass / weights), weights=weights)
        return moved, offset, surprise, self.weights * mass / weights

    def _divergence_of_means(self, prior: Self, squares: Floats) -> float:
        """`squares` has the (N, D) squared differences of the means, in standard units."""
        ratio = prior.weights / self.weights
        return float((ratio - 1 - np.log(ratio) + prior.weights * squares).sum() / 2)

    def _gammas(self, shapes: Floats, rng: np.random.Generator) -> Floats:
        return np.exp(np.maximum(log_gammas(shapes, rng), _LEAST_LOG_GAMMA))


@dataclass(frozen=True, eq=False)
class NormalGamma(_NormalPrior):
    """The distribution of Gaussian emissions with diagonal or spherical covariances.

    Attributes
    ----------
    means, weights : arrays of shape (N, D)
        The expected means, and how many observations each is worth.
    variances, degrees : arrays of shape (N, D), or (N, 1) if spherical
        The inverses of the expected precisions, and how many observations each is worth.
    """

    variances: Floats

    def _updated(self, statistics: Sums, at: Emissions) -> Self:
        moved, offset, surprise, pull = self._moved(statistics, at)
        mass = statistics["mass"]
        scatter = np.maximum(statistics["second"] - mass * offset**2, 0) + pull * surprise**2
        if self.variances.shape != mass.shape:
            mass, scatter = mass.sum(axis=1, keepdims=True), scatter.sum(axis=1, keepdims=True)
        degrees = self.degrees + mass
        variances = (self.degrees * self.variances + scatter) / degrees
        return moved._with(degrees=degrees, variances=variances)

    def mean(self) -> Gaussian:
        """Return the emissions with the expected means and precisions."""
        return self._of(self.means, self.variances)

    def _draw(self, rng: np.random.Generator) -> Gaussian:
        variances = self.variances * (self.degrees / 2 / self._gammas(self.degrees / 2, rng))
        noise = rng.standard_normal(self.means.shape) * np.sqrt(variances / self.weights)
        return self._of(self.means + noise, variances)

    def expected(self) -> Expected:
        """Return stand-in emissions whose logs are the expected ones."""
        shifts = digamma_less_log(self.degrees / 2) - 1 / self.weights
        return Shifted(self.mean(), shifts / 2, "feature")

    def _divergence(self, prior: Self) -> float:
        ours, theirs = self.degrees / 2, prior.degrees / 2
        spreads = gamma_divergence(ours, ours * self.variances, theirs, theirs * prior.variances)
        squares = (self.means - prior.means) ** 2 / self.variances
        return spreads + self._divergence_of_means(prior, squares)

    def _of(self, means: Floats, variances: Floats) -> Gaussian:
        form = self.form
        return self._emissions(
            means=means.reshape(form.means.shape), variances=variances.reshape(form._spreads.shape)
        )


@dataclass(frozen=True, eq=False)
class NormalWishart(_NormalPrior):
    """The distribution of Gaussian emissions with full or tied covariances.

    Attributes
    ----------
    means, weights : arrays of shapes (N, D) and (N, 1)
        The expected means, and how many observations each is worth.
    covariances, degrees : arrays of shapes (N, D, D) and (N, 1), with 1 for N if tied
        The inverses of the expected precisions, and their degrees of freedom, above D - 1.
    blur : array of shape (D, D), or 0
        The covariance of noise that each observation is taken to have. By default it is the
        floor of `HMM.fit` in directions where the data has no spread, and 0 in all others.
        Without it a state would narrow there as it grew, and one state would take all the data.
    """

    covariances: Floats
    blur: Floats | float = field(default=0.0, repr=False)

    def _updated(self, statistics: Sums, at: Emissions) -> Self:
        moved, offset, surprise, pull = self._moved(statistics, at)
        mass = statistics["mass"][:, :1]
        scatter = statistics["second"] - _outer(mass, offset) + _outer(pull, surprise)
        scatter += mass[..., np.newaxis] * self.blur
        if self._is_tied:
            mass, scatter = mass.sum(axis=0, keepdims=True), scatter.sum(axis=0, keepdims=True)
        degrees = self.degrees + mass
        covariances = (self._scatter + scatter) / degrees[..., np.newaxis]
        return moved._with(degrees=degrees, covariances=covariances)

    def mean(self) -> Gaussian:
        """Return the emissions with the expected means and precisions."""
        return self._of(self.means, self.covariances)

    def _draw(self, rng: np.random.Generator) -> Gaussian:
        """By Bartlett's decomposition."""
        triangle = np.tril(rng.standard_normal(self.covariances.shape), -1)
        np.einsum("ndd->nd", triangle)[:] = np.sqrt(2 * self._gammas(self._shapes, rng))
        roots = np.linalg.cholesky(self._scatter) @ np.linalg.inv(triangle).swapaxes(1, 2)
        noise = (roots @ rng.standard_normal((*self.means.shape, 1)))[..., 0]
        return self._of(self.means + noise / np.sqrt(self.weights), roots @ roots.swapaxes(1, 2))

    def expected(self) -> Expected:
        """Return stand-in emissions whose logs are the expected ones."""
        from scipy.special import digamma

        shifts = digamma(self._shapes) - np.log(self.degrees / 2) - 1 / self.weights
        if np.any(self.blur):
            shifts -= (np.linalg.inv(self.covariances) * self.blur).sum(axis=2)
        return Shifted(self.mean(), shifts.sum(axis=1, keepdims=True) / 2, "step")

    def _divergence(self, prior: Self) -> float:
        from scipy.special import digamma, gammaln

        ours, theirs = self._shapes, prior._shapes
        roots = np.linalg.cholesky(self._scatter)
        relative = np.linalg.solve(roots, np.linalg.cholesky(prior._scatter))
        spreads = (
            (ours - theirs) * digamma(ours)
            + (gammaln(theirs) - gammaln(ours))
            - prior.degrees * np.log(np.einsum("ndd->nd", relative))
            + self.degrees / 2 * ((relative**2).sum(axis=2) - 1)
        )
        apart = np.linalg.solve(roots, (self.means - prior.means)[..., np.newaxis])[..., 0]
        return float(spreads.sum()) + self._divergence_of_means(prior, self.degrees * apart**2)

    @property
    def _is_tied(self) -> bool:
        return self.form._spreads.ndim == 2

    @property
    def _scatter(self) -> Floats:
        return self.degrees[..., np.newaxis] * self.covariances

    @property
    def _shapes(self) -> Floats:
        """Of the gamma variates on the diagonal of Bartlett's triangle."""
        return (self.degrees - np.arange(self.means.shape[1])) / 2

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {name: array for name, array in super()._arrays().items() if name != "blur"}

    def _by_state(self) -> dict[str, NDArray[Any]]:
        return {"means": self.means, "weights": self.weights} if self._is_tied else self._arrays()

    def _check(self) -> None:
        super()._check()
        check_covariances(self.covariances, Names(None, len(self.covariances), "state"))
        if self._shapes.min() <= 0:
            raise ModelError(
                f"The prior's degrees has {self.degrees.min():g}, but must be above "
                f"{self.means.shape[1] - 1}, one less than the number of features."
            )

    def _completed(
        self, at: Emissions, encoded: Encoded, states: NDArray[Any], rng: np.random.Generator
    ) -> Encoded:
        if encoded.ndim == 1 or not np.isnan(encoded).any():
            return encoded
        assert isinstance(at, Gaussian)
        filled, spreads = encoded.copy(), at._density.spreads
        for steps, present in gap_patterns(encoded):
            if present.any():
                # A free draw, corrected by its regression on what was seen, is a conditional one.
                own, across = states[steps], spreads[:, present]
                slopes = np.linalg.solve(across[:, :, present], across[:, :, ~present])
                free = at.sample(own, rng)
                errors = encoded[np.ix_(steps, present)] - free[:, present]
                corrections = np.einsum("tp,tpm->tm", errors, slopes[own])
                filled[np.ix_(steps, ~present)] = free[:, ~present] + corrections
        return filled

    def _of(self, means: Floats, covariances: Floats) -> Gaussian:
        return self._emissions(
            means=means.reshape(self.form.means.shape),
            covariances=covariances[0] if self._is_tied else covariances,
        )


def _outer(weights: Floats, vectors: Floats) -> Floats:
    return (weights * vectors)[:, :, np.newaxis] * vectors[:, np.newaxis, :]
