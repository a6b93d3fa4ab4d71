"""Fits the families of counts from each state's weighted sums.

Smoothing keeps a parameter away from the ends of its range. One that is at an end gets none, and
stays there.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import DataError
from markovx._core.observations import Raw, Shape
from markovx._core.stochastic import extrapolated
from markovx._kernels.layout import Floats
from markovx.emissions.bernoulli import Bernoulli
from markovx.emissions.counts import Counts
from markovx.emissions.family import LEAST_MASS, Family, Sums, first_observations, spread_smoothing
from markovx.emissions.multinomial import Multinomial
from markovx.emissions.poisson import Poisson

Kind = TypeVar("Kind", bound=Counts)


@dataclass(frozen=True, kw_only=True)
class CountsFamily(Family[Kind]):
    """What the three families share. They work on (N, D) matrices, even for scalars."""

    def blank(
        self, chunks: Iterable[Raw], shape: Shape, features: Sequence[Hashable] | None
    ) -> Kind:
        """Return emissions under which every observation is possible."""
        first_observations(chunks, shape)  # refuses a column that has none
        return self._neutral(shape, features)

    def update(self, emissions: Kind, sums: Sums) -> Kind:
        """Return the weighted means, smoothed."""
        if self.fixed:
            return emissions
        pseudo = self._pseudo_counts(emissions) if self.is_smoothed else 0.0
        values = self._estimate(emissions._matrix, sums, pseudo)
        return emissions._with(values.reshape(emissions._values.shape))

    def n_parameters(self, emissions: Kind) -> int:
        """Count the parameters that are not at an end of their range."""
        return 0 if self.fixed else int(self._free(emissions._matrix).sum())

    def sort_keys(self, emissions: Kind) -> Floats:
        """Order the states by their parameters, the first feature first."""
        return np.asarray(emissions._matrix - emissions._matrix.min(axis=0))

    def log_priors(self, emissions: Kind) -> Floats:
        """Return the log density of each state's prior, without its constant."""
        if self.fixed or not self.is_smoothed:
            return super().log_priors(emissions)
        logs = self._log_prior(np.where(self._free(emissions._matrix), emissions._matrix, 0.5))
        return np.asarray((self._pseudo_counts(emissions) * logs).sum(axis=1))

    def _pseudo_counts(self, emissions: Kind) -> Floats:
        amounts = spread_smoothing(self.smoothing, emissions._values.shape, "the emissions")
        return amounts.reshape(emissions.n_states, -1) * self._free(emissions._matrix)

    def _free(self, values: Floats) -> NDArray[np.bool_]:
        return (values > 0) & (values < 1)

    def _neutral(self, shape: Shape, features: Sequence[Hashable] | None) -> Kind:
        raise NotImplementedError

    def _estimate(self, old: Floats, sums: Sums, pseudo: Floats | float) -> Floats:
        raise NotImplementedError

    def _log_prior(self, values: Floats) -> Floats:
        """Return the log prior of each free parameter, for one pseudo-count."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class PoissonFamily(CountsFamily[Poisson]):
    """The prior is ``(r / (1 + r)^2)^smoothing`` for a rate r.

    It adds up to `smoothing` events to a small rate's total, and takes no more than that from a
    large one's. A gamma prior would need a scale, and would drag large rates far toward it.
    """

    separable: ClassVar[frozenset[str]] = frozenset({"rates"})

    def extrapolate(self, earlier: Poisson, later: Poisson, share: float) -> Poisson:
        """Move the logs of the rates on."""
        return later._with(extrapolated(earlier.rates, later.rates, share))

    def _neutral(self, shape: Shape, features: Sequence[Hashable] | None) -> Poisson:
        return Poisson(np.ones((1, *shape)), features=features)

    def _free(self, values: Floats) -> NDArray[np.bool_]:
        return values > 0

    def _estimate(self, old: Floats, sums: Sums, pseudo: Floats | float) -> Floats:
        mass, counts = sums["mass"], sums["counts"]
        live = (mass > LEAST_MASS) & (old > 0)
        if not self.is_smoothed:
            return np.divide(counts, mass, out=old.copy(), where=live)
        # The positive root of mass r^2 + b r - c, in whichever form does not cancel.
        b, c = mass - counts + pseudo, counts + pseudo
        half = (np.abs(b) + np.hypot(b, 2 * np.sqrt(mass) * np.sqrt(c))) / 2
        above, below = np.where(b > 0, [c, half], [half, mass])
        return np.asarray(np.divide(above, below, out=old.copy(), where=live))

    def _log_prior(self, values: Floats) -> Floats:
        return np.asarray(np.log(values) - 2 * np.log1p(values))


@dataclass(frozen=True, kw_only=True)
class BernoulliFamily(CountsFamily[Bernoulli]):
    """Smoothing adds that many zeros, and as many ones."""

    separable: ClassVar[frozenset[str]] = frozenset({"probabilities"})
    softness: ClassVar[float] = 0.3

    def _neutral(self, shape: Shape, features: Sequence[Hashable] | None) -> Bernoulli:
        return Bernoulli(np.full((1, *shape), 0.5), features=features)

    def _estimate(self, old: Floats, sums: Sums, pseudo: Floats | float) -> Floats:
        live = (sums["mass"] > LEAST_MASS) & self._free(old)
        ones, total = sums["counts"] + pseudo, sums["mass"] + 2 * pseudo
        fitted = np.divide(ones, total, out=old.copy(), where=live)
        # Rounding up to 1 would rule out zeros for good, and drop the prior's term.
        return np.minimum(fitted, np.where(pseudo > 0, np.nextafter(1, 0), 1))

    def _log_prior(self, values: Floats) -> Floats:
        return np.log(values) + np.log1p(-values)


@dataclass(frozen=True, kw_only=True)
class MultinomialFamily(CountsFamily[Multinomial]):
    """Smoothing adds that many trials to each category."""

    trials: int | None = None

    separable: ClassVar[frozenset[str]] = frozenset({"probabilities"})
    softness: ClassVar[float] = 0.1

    def n_parameters(self, emissions: Multinomial) -> int:
        """Count the probabilities that are not 0, less one for each state's sum."""
        return 0 if self.fixed else super().n_parameters(emissions) - emissions.n_states

    def _neutral(self, shape: Shape, features: Sequence[Hashable] | None) -> Multinomial:
        if not shape:
            raise DataError(
                "Each step of the data is one number, but a Multinomial needs a vector of counts. "
                "For symbols use Categorical, and for single counts Poisson."
            )
        weights = np.ones((1, *shape))
        return Multinomial(weights, trials=self.trials, features=features, normalize=True)

    def _free(self, values: Floats) -> NDArray[np.bool_]:
        return values > 0

    def _estimate(self, old: Floats, sums: Sums, pseudo: Floats | float) -> Floats:
        counts = (sums["counts"] + pseudo) * (old > 0)
        live = sums["counts"].sum(axis=1, keepdims=True) > LEAST_MASS
        return np.asarray(
            np.divide(counts, counts.sum(axis=1, keepdims=True), out=old.copy(), where=live)
        )

    def _log_prior(self, values: Floats) -> Floats:
        return np.log(values)
