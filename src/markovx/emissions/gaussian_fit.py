"""Fits `Gaussian` emissions from each state's weighted moments about its current mean.

The likelihood of a normal has no maximum where the data lie in fewer dimensions than it has, so
variances have a floor. It is relative to each feature's variance in all the data, which makes a
fit indifferent to units. Clipping at a floor is the exact maximum under it, so EM still climbs.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import one_of
from markovx._core.errors import DataError
from markovx._core.observations import Raw, Shape
from markovx._kernels.layout import Floats
from markovx.emissions.family import LEAST_MASS, Family, Sums, first_observations
from markovx.emissions.gaussian import Gaussian

Covariance = Literal["diagonal", "spherical", "full", "tied"]

FLOOR = 1e-8  # as a share of a feature's variance in all the data; of 1, if it is constant
_WILD = 1e4  # a variance beyond this many squares of the usual change is cut down to that
_ROUNDING = 1e-12  # of a variance, as a share of the second moment from which it is taken
_LEAST_VARIANCE = 1e-280  # below this, the floor and its inverse leave the range of floats


@dataclass(frozen=True, kw_only=True)
class GaussianFamily(Family[Gaussian]):
    """See `Gaussian.family`."""

    covariance: Covariance = "diagonal"

    separable: ClassVar[frozenset[str]] = frozenset({"means", "variances", "covariances"})

    def __post_init__(self) -> None:
        one_of(self.covariance, get_args(Covariance), "covariance")

    @property
    def is_statewise(self) -> bool:
        """Whether each state has its own spread."""
        return self.covariance != "tied"

    def blank(
        self, chunks: Iterable[Raw], shape: Shape, features: Sequence[Hashable] | None
    ) -> Gaussian:
        """Return independent features, with the means and variances of the first observations."""
        x = first_observations(chunks, shape)
        x = x.reshape(len(x), -1).T.copy()  # numpy reduces along rows several times as fast
        x[np.isinf(x)] = np.nan
        with np.errstate(over="ignore", invalid="ignore"):
            means = np.nanmedian(x, axis=1)
            variances = np.nanmean((x - means[:, np.newaxis]) ** 2, axis=1)
        _check_range(variances)
        if ((variances < _LEAST_VARIANCE) & (np.nanmax(x, axis=1) > np.nanmin(x, axis=1))).any():
            raise DataError("The data's variance is too small for a float to hold. Rescale it.")
        variances[variances == 0] = 1
        return self._build(means[np.newaxis], self._from_variances(variances), shape, features)

    def update(self, emissions: Gaussian, sums: Sums) -> Gaussian:
        """Return the weighted means and covariances."""
        old = emissions._density
        mass, first, second = sums["mass"], sums["first"], sums["second"]
        _check_range(second)
        live = mass > LEAST_MASS
        shift = np.divide(first, mass, out=np.zeros_like(first), where=live)
        floor = _floor(old.means, shift, sums)
        if "means" in self.fixed:
            shift[:] = 0
        spreads = emissions._spreads
        if not self.fixed & {"variances", "covariances"}:
            fit = self._fit_matrices if old.is_full else self._fit_variances
            spreads = fit(old.spreads, mass, shift, second, floor)
        means = (old.means + shift).reshape(emissions.means.shape)
        if self.covariance == "diagonal" and not old.is_full:
            return emissions._with(means, spreads.reshape(means.shape))
        return self._build(means, spreads, emissions.shape, emissions.features)

    def extrapolate(self, earlier: Gaussian, later: Gaussian, share: float) -> Gaussian:
        """Move the means on. The spreads stay, since only an update knows their floor."""
        means = later.means + share * (later.means - earlier.means)
        means.flags.writeable = False
        return later._changed("_density", _means=means)

    def n_parameters(self, emissions: Gaussian) -> int:
        """Count the means, and the variances or the covariances on and below the diagonal."""
        spreads, side = emissions._spreads, emissions._density.means.shape[1]
        count = (
            spreads.size * (side + 1) // (2 * side) if emissions._density.is_full else spreads.size
        )
        is_held = bool(self.fixed & {"variances", "covariances"})
        return emissions.means.size * ("means" not in self.fixed) + count * (not is_held)

    def sort_keys(self, emissions: Gaussian) -> Floats:
        """Order the states by their means, the first feature first, and then by their variances."""
        means, variances = emissions._density.means, _diagonal(emissions._density.spreads)
        unit = variances.mean(axis=0)
        return np.hstack([(means - means[0]) / np.sqrt(unit), variances / unit])

    def spikes(self, emissions: Gaussian, sums: Sums) -> NDArray[np.bool_]:
        """Return which states have few observations, and are flat in more directions than all."""
        density, mass = emissions._density, sums["mass"]
        shift = np.zeros_like(density.means)
        floor = _floor(density.means, shift, sums)
        spreads = density.spreads
        if density.is_full:
            relative = np.linalg.eigvalsh(spreads / _units(spreads, floor))
        else:
            relative = spreads / floor
        n_flat = (relative < 2).sum(axis=1)
        is_small = mass.max(axis=1) < 10 * (mass.shape[1] + 1)
        return np.asarray(is_small & (n_flat > n_flat.min()))

    def _fit_variances(
        self, old: Floats, mass: Floats, shift: Floats, second: Floats, floor: Floats
    ) -> Floats:
        scatter = np.maximum(second - mass * shift**2, _ROUNDING * second)
        if self.covariance == "spherical":
            scatter, mass, old, floor = (
                scatter.sum(1),
                mass.sum(1),
                old[:, 0],
                floor.min(keepdims=True),
            )
        variances = np.divide(scatter, mass, out=old.copy(), where=mass > LEAST_MASS)
        # A start that is already below the floor may stay there, or the objective would fall.
        return np.maximum(variances, np.minimum(floor, old))

    def _fit_matrices(
        self, old: Floats, mass: Floats, shift: Floats, second: Floats, floor: Floats
    ) -> Floats:
        mass = mass[:, :1, np.newaxis]
        scatter = second - mass * _outer(shift)
        np.einsum("ndd->nd", scatter)[:] += _ROUNDING * mass[:, 0] * shift**2
        if self.covariance == "tied":
            scatter, mass, old = scatter.sum(0, keepdims=True), mass.sum(0, keepdims=True), old[:1]
        matrices = np.divide(scatter, mass, out=old.copy(), where=mass > LEAST_MASS)
        unit = _units(matrices, floor)
        values, vectors = np.linalg.eigh(matrices / unit)
        if (low := values[:, 0] < 1).any():
            # A start may stay below the floor. Powers of 2 keep rounding from lowering it for ever.
            least = np.clip(np.linalg.eigvalsh(old[low] / unit[low])[:, :1] * (1 + 1e-6), 1e-300, 1)
            least = np.exp2(np.floor(np.log2(least)))
            least = np.maximum(least, 1e-14 * values[low, -1:])  # what a matrix can hold
            lift = np.maximum(least - values[low], 0)[:, np.newaxis, :]
            matrices[low] += (vectors[low] * lift) @ vectors[low].swapaxes(1, 2) * unit[low]
        return matrices[0] if self.covariance == "tied" else matrices

    def _from_variances(self, variances: Floats) -> Floats:
        if self.covariance in ("full", "tied"):
            return np.diag(variances)[... if self.covariance == "tied" else np.newaxis]
        return variances.mean(keepdims=True) if self.covariance == "spherical" else variances[None]

    def _build(
        self, means: Floats, spreads: Floats, shape: Shape, features: Sequence[Hashable] | None
    ) -> Gaussian:
        means = means.reshape(len(means), *shape)
        if self.covariance in ("full", "tied"):
            return Gaussian(means, covariances=spreads, features=features)
        variances = spreads.reshape(means.shape) if self.covariance == "diagonal" else spreads
        return Gaussian(means, variances=variances, features=features)


def _floor(means: Floats, shift: Floats, sums: Sums) -> Floats:
    """Return each feature's least variance. A wild value must not lift it above the true ones."""
    variances = _data_variances(means, sums["mass"], shift, _diagonal(sums["second"]))
    counts, logs = sums["changes"]
    usual = np.maximum(np.exp(2 * logs / np.maximum(counts, 1)), _LEAST_VARIANCE)
    return FLOOR * np.where(counts > 0, np.minimum(variances, _WILD * usual), variances)


def _data_variances(means: Floats, mass: Floats, shift: Floats, second: Floats) -> Floats:
    """Return each feature's variance in all the data, or 1 where it is constant.

    The states' weights sum to 1 at each step, so their moments add up to the data's.
    """
    total = np.maximum(mass.sum(axis=0), LEAST_MASS)
    origin = means[mass.argmax(axis=0), np.arange(means.shape[1])]
    centres = np.where(mass > LEAST_MASS, means - origin + shift, 0)
    between = mass * (centres - (mass * centres).sum(axis=0) / total) ** 2
    variances = (second - mass * shift**2 + between).sum(axis=0) / total
    noise = _ROUNDING * second.sum(axis=0) / total + (4 * np.spacing(origin)) ** 2
    return np.where(variances > noise, variances, 1.0)


def _units(matrices: Floats, floor: Floats) -> Floats:
    """Return what each matrix is measured in: the floor, or more if rounding would swamp that."""
    return _outer(np.sqrt(np.maximum(floor, FLOOR / 10 * _diagonal(matrices))))


def _diagonal(spreads: Floats) -> Floats:
    return np.diagonal(spreads, axis1=1, axis2=2) if spreads.ndim == 3 else spreads


def _outer(vectors: Floats) -> Floats:
    return vectors[..., :, np.newaxis] * vectors[..., np.newaxis, :]


def _check_range(squares: Any) -> None:
    if not np.isfinite(squares).all():
        raise DataError("The data's squares overflow a float, so it has no variance. Rescale it.")
