"""The estimator whose observations come from a mixture of normals in each state."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from markovx._core.em import MAX_ITER
from markovx._core.errors import ModelError
from markovx._kernels.layout import Floats
from markovx.emissions.family import Family, Sums
from markovx.emissions.mixture import GaussianMixture
from markovx.estimators.attributes import Attributes, array, dirichlet_mode, distributions, prior
from markovx.estimators.base import CHAIN_LETTERS
from markovx.estimators.normals import NormalsHMM, moments_with_prior


class GMMHMM(NormalsHMM):
    """An HMM whose X is a mixture of normals in each state. `BaseHMM` has the other arguments.

    Parameters
    ----------
    n_mix : int
        The number of components in each state.
    covariance_type : {"diag", "spherical", "full", "tied"}
        With "tied", the components of each state share a matrix.
    min_covar : float
        The least fitted variance. There is also a floor relative to the data's own variance.
    weights_prior : float or array
        Dirichlet concentrations; 1 is no prior.
    means_prior, means_weight : float or array
        A prior mean, and the number of samples that it counts for.
    covars_prior, covars_weight : float or array, optional
        An inverse Wishart's scale matrix and degrees of freedom or, for "diag" and "spherical",
        an inverse gamma's shape and scale.

    Attributes
    ----------
    weights_ : array of shape (n_components, n_mix)
    means_ : array of shape (n_components, n_mix, n_features)
    covars_ : array
        With N states, K components and D features: (N, K, D) if "diag", (N, K) if "spherical",
        (N, K, D, D) if "full" and (N, D, D) if "tied".

    Examples
    --------
    >>> X = [[0.9], [1.1], [4.9], [5.1]] * 10
    >>> sorted(GMMHMM(1, n_mix=2, random_state=0).fit(X).means_.ravel().round(2).tolist())
    [1.0, 5.0]
    """

    _letters: ClassVar[dict[str, str]] = {
        **CHAIN_LETTERS,
        "m": "means_",
        "c": "covars_",
        "w": "weights_",
    }

    def __init__(
        self,
        n_components: int = 1,
        n_mix: int = 1,
        min_covar: float = 0.0,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        weights_prior: Any = 1.0,
        means_prior: Any = 0.0,
        means_weight: Any = 0.0,
        covars_prior: Any = None,
        covars_weight: Any = None,
        algorithm: str = "viterbi",
        covariance_type: str = "diag",
        random_state: Any = None,
        n_iter: int = MAX_ITER,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stmcw",
        init_params: str = "stmcw",
        implementation: str = "log",
    ) -> None:
        super().__init__(locals())

    def _form(self) -> Any:
        return super()._form(), self.n_mix

    def _covars_shape(self, d: int) -> tuple[int, ...]:
        n, k = self.n_components, self.n_mix
        shapes = {"diagonal": (k, d), "spherical": (k,), "full": (k, d, d), "tied": (d, d)}
        return n, *shapes[self._covariance]

    def _emissions(self, attributes: Attributes) -> GaussianMixture:
        weights = distributions(attributes, "weights_", self.n_components, self.n_mix)
        means = array(attributes, "means_", *weights.shape, None)
        spreads = array(attributes, "covars_", *self._covars_shape(means.shape[2]))
        if self._has_matrices:
            return GaussianMixture(weights, means, covariances=spreads)
        return GaussianMixture(weights, means, variances=spreads)

    def _describe_emissions(self, emissions: GaussianMixture) -> Attributes:
        means = emissions.means.reshape(*emissions.weights.shape, -1)
        spreads = np.asarray(emissions.covariances if self._has_matrices else emissions.variances)
        spreads = spreads.reshape(len(means), *self._covars_shape(means.shape[2])[1:])
        return {"means_": means, "covars_": spreads, "weights_": emissions.weights}

    def _family(self, parts: list[NDArray[Any]], given: Attributes) -> Family[Any]:
        return GaussianMixture.family(components=self.n_mix, covariance=self._covariance)

    def _fixed(self) -> list[str]:
        return super()._fixed() + ["weights"] * ("w" not in self.params)

    def _with_prior(self, emissions: GaussianMixture, sums: Sums) -> Sums:
        n, k, d = shape = emissions.means.shape

        def by_normal(grouped: Floats, *tail: int) -> Floats:
            """Lay out what broadcasts to (N, K, *tail) as the family lays out its sums."""
            return np.broadcast_to(grouped, (n, k, *tail)).swapaxes(0, 1).reshape(n * k, *tail)

        scatter, mass = self._covars_pseudo_data(d)
        moments = moments_with_prior(
            sums,
            offsets=by_normal(prior(self, "means_prior", shape, -np.inf) - emissions.means, d),
            weights=by_normal(prior(self, "means_weight", (n, k))[:, :, np.newaxis], d),
            extra_scatter=by_normal(scatter, *sums["second"].shape[1:]),
            extra_mass=by_normal(mass, d),
            moves_means="m" in self.params,
            recentres=False,  # as in hmmlearn; it climbs too, to the same optimum
        )
        concentrations = by_normal(prior(self, "weights_prior", (n, k)))
        return {**moments, "uses": dirichlet_mode(sums["uses"], concentrations)}

    def _covars_pseudo_data(self, d: int) -> tuple[Floats, Floats]:
        """Return what the prior adds to each component's scatter, and to its number of samples."""
        shape, k = self._covars_shape(d), self.n_mix

        def read(name: str, shape: tuple[int, ...], neutral: float) -> Floats:
            is_given = getattr(self, name) is not None
            return prior(self, name, shape, -np.inf) if is_given else np.full(shape, neutral)

        if self._has_matrices:
            shares = k if self._covariance == "tied" else 1
            least: float = -(shares + d + 1)
            scatter: Floats = read("covars_prior", shape, 0).reshape(shape[0], -1, d, d)
            mass = read("covars_weight", shape[:-2], least) - least
        else:
            shares = d if self._covariance == "spherical" else 1
            least = -(shares / 2 + 1)
            scatter = 2 * read("covars_weight", shape, 0).reshape(shape[0], k, -1)
            mass = 2 * (read("covars_prior", shape, least) - least)
        if (mass < 0).any():
            name = "covars_weight" if self._has_matrices else "covars_prior"
            raise ModelError(f"{name} is {getattr(self, name)}, but must be at least {least:g}.")
        sides = 1 if self._covariance == "tied" else k
        return scatter / shares, mass.reshape(shape[0], sides, -1) / shares

    def _n_emission_parameters(self, emissions: GaussianMixture) -> int:
        zeros = int((emissions.weights == 0).sum())  # which the family takes to be structural
        return emissions._family().n_parameters(emissions) + zeros
