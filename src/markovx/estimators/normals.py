"""What the estimators of normal distributions share: types of covariance, a floor and priors."""

from __future__ import annotations

from typing import Any

import numpy as np

from markovx._core.arguments import one_of, real_number
from markovx._kernels.layout import Floats
from markovx.emissions.family import Sums
from markovx.estimators.base import BaseHMM
from markovx.hmm.model import HMM

COVARIANCES = {"diag": "diagonal", "spherical": "spherical", "full": "full", "tied": "tied"}


class NormalsHMM(BaseHMM):
    """An estimator that has ``means_``, ``covars_``, `covariance_type` and `min_covar`."""

    @property
    def _covariance(self) -> Any:
        """The emission families' word for the type of covariance."""
        return COVARIANCES[one_of(self.covariance_type, list(COVARIANCES), "covariance_type")]

    @property
    def _has_matrices(self) -> bool:
        return self.covariance_type in ("full", "tied")

    def _form(self) -> Any:
        return self.n_components, self.covariance_type

    def _fixed(self) -> list[str]:
        parts = {"m": "means", "c": "covariances"}
        return super()._fixed() + [parts[letter] for letter in parts if letter not in self.params]

    def _bounded(self, model: HMM) -> HMM:
        if (
            not real_number(self.min_covar or 0, "min_covar", least=-np.inf)
            or "c" not in self.params
        ):
            return model
        attributes = self._describe(model)
        spreads = attributes["covars_"]
        is_variance = np.eye(spreads.shape[-1], dtype=bool) if self._has_matrices else True
        floored = np.where(is_variance, np.maximum(spreads, self.min_covar), spreads)
        return self._build({**attributes, "covars_": floored})


def moments_with_prior(
    sums: Sums,
    *,
    offsets: Floats,
    weights: Floats,
    extra_scatter: Floats,
    extra_mass: Floats,
    moves_means: bool,
    recentres: bool = True,
) -> Sums:
    """Return the moments whose likeliest normals are the posterior mode.

    Parameters
    ----------
    sums
        `mass`, `first` and `second`, about the present means, with a row for each normal.
    offsets, weights : arrays of shape (N, D)
        The prior means less the present ones, and how many observations they count for.
    extra_scatter, extra_mass
        What the prior adds to the numerator and to the denominator of a covariance.
    moves_means
        Whether the means are fitted.
    recentres
        Whether the data's scatter is taken about the new means, or about the present ones.
    """
    mass, first, second = sums["mass"], sums["first"], sums["second"]

    def product(a: Floats, b: Floats) -> Floats:
        return a[:, :, np.newaxis] * b[:, np.newaxis, :] if second.ndim == 3 else a * b

    total, shift = mass + weights, np.zeros_like(first)
    np.divide(first + weights * offsets, total, out=shift, where=moves_means & (total > 0))
    pull = np.sqrt(weights) * (shift - offsets)
    scatter = second + extra_scatter + product(pull, pull)
    if recentres:
        scatter += product(mass * shift - first, shift) - product(shift, first)
    mass = mass + extra_mass
    second = scatter + product(mass * shift, shift)
    return {**sums, "mass": mass, "first": mass * shift, "second": second}
