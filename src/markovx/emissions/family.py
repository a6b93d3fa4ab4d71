"""How a kind of emissions is estimated from data."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from markovx._core.encoding import as_floats
from markovx._core.errors import DataError, ModelError
from markovx._core.kinds import is_frame, is_series
from markovx._core.observations import Raw, Shape
from markovx._core.shapes import feature_names, numeric_shape
from markovx._kernels.layout import Floats
from markovx.emissions.base import Emissions

Kind = TypeVar("Kind", bound=Emissions)
Sums = Mapping[str, NDArray[Any]]
"""An emission model's sufficient statistics: named arrays that add up over steps."""

MAX_SMOOTHING = np.float64(1e100)  # so that sums of pseudo-counts stay finite

LEAST_MASS = 1e-200  # a state with less data than this has none


@dataclass(frozen=True, kw_only=True)
class Family(Generic[Kind]):
    """A kind of emissions together with its fitting options. ``Kind.family(...)`` makes one."""

    smoothing: Any = 0.0
    """Pseudo-counts, for the families that count."""
    move_smoothing: float = 0.0
    """Pseudo-counts that this family asks for on a model's starts and transitions."""
    fixed: frozenset[str] = frozenset()
    """The parameters that an update leaves alone, among `separable`."""

    separable: ClassVar[frozenset[str]] = frozenset()
    softness: ClassVar[float] = 0.0
    """How much of all the data a start mixes into each state. EM is slow to raise a share from
    near 0, so families of probabilities need some."""

    def observation_shape(self, x: Any) -> Shape:
        """Return the shape of one observation in the data, which no model has fixed yet."""
        return numeric_shape(x)

    def feature_names(self, x: Any) -> Sequence[Hashable] | None:
        """Return the names of a vector's entries, in the order in which to read the data's."""
        return feature_names(x)

    def blank(
        self, chunks: Iterable[Raw], shape: Shape, features: Sequence[Hashable] | None
    ) -> Kind:
        """Return emissions for one state that can encode all the data, and are roughly near it."""
        raise NotImplementedError

    def update(self, emissions: Kind, sums: Sums) -> Kind:
        """Return the emissions that fit `sums` best. A state without data stays as it is."""
        raise NotImplementedError

    def start(self, emissions: Kind, sums: Sums, rng: np.random.Generator | None = None) -> Kind:
        """Return emissions near `sums` for EM to start from. They need not beat `emissions`."""
        return self.update(emissions, sums)

    def extrapolate(self, earlier: Kind, later: Kind, share: float) -> Kind:
        """Return emissions beyond `later`, by a share of the way from `earlier`, or else itself."""
        return later

    def n_parameters(self, emissions: Kind) -> int:
        """Return the number of free parameters that `update` fits."""
        raise NotImplementedError

    def sort_keys(self, emissions: Kind) -> Floats:
        """Return an (N, k) array by whose rows a fit orders its states."""
        raise NotImplementedError

    def log_priors(self, emissions: Kind) -> Floats:
        """Return what `update` adds, for each state, to the log-likelihood that it maximises."""
        return np.zeros(emissions.n_states)

    def log_prior(self, emissions: Kind) -> float:
        """Return the total of `log_priors`."""
        return float(np.add.reduce(self.log_priors(emissions)))

    def spikes(self, emissions: Kind, sums: Sums) -> NDArray[np.bool_]:
        """Return whether each state has shrunk to a spike on a few observations."""
        return np.zeros(emissions.n_states, dtype=bool)

    def is_spurious(self, emissions: Kind, sums: Sums) -> bool:
        """Return whether any state is a spike."""
        return bool(self.spikes(emissions, sums).any())

    @property
    def is_statewise(self) -> bool:
        """Whether `start` and `update` fit each state apart from the others."""
        return True

    @cached_property
    def is_smoothed(self) -> bool:
        """Whether there is any pseudo-count."""
        return bool(np.count_nonzero(self.smoothing))

    def smoothed(self, amount: Any) -> Self:
        """Return this family with more pseudo-counts."""
        return replace(self, smoothing=self.smoothing + amount)


@dataclass(frozen=True, kw_only=True)
class OwnFamily(Family[Any]):
    """Fits a user's subclass of `Emissions`, through its `guess`, `statistics` and `update`."""

    kind: type[Emissions]

    @property
    def is_statewise(self) -> bool:
        """False, since the subclass's update may tie states together."""
        return False

    def blank(
        self, chunks: Iterable[Raw], shape: Shape, features: Sequence[Hashable] | None
    ) -> Emissions:
        """Return the subclass's guess from the first observations."""
        return self.kind.guess(first_observations(chunks, shape))

    def update(self, emissions: Emissions, sums: Sums) -> Emissions:
        """Update the states that have data."""
        live = np.flatnonzero(sums[OCCUPANCY] > 0)
        if not len(live):
            return emissions
        chosen = {name: array[live] for name, array in sums.items() if name != OCCUPANCY}
        updated = emissions.take(live).update(chosen)._arrays()
        arrays = {name: array.copy() for name, array in emissions._arrays().items()}
        for name, array in updated.items():
            if np.isnan(array).any():
                raise ModelError(f"{self.kind.__name__}.update gave NaN in {name}: {array}.")
            arrays[name] = arrays[name].astype(array.dtype)
            arrays[name][live] = array
        return emissions.replace(**arrays)

    def n_parameters(self, emissions: Emissions) -> int:
        """Count every number in the parameters."""
        return sum(array.size for array in emissions._arrays().values())

    def sort_keys(self, emissions: Emissions) -> Floats:
        """Order the states by their parameters, the first one first."""
        return np.hstack([array.reshape(len(array), -1) for array in emissions._arrays().values()])


OCCUPANCY = "_occupancy"  # added to a user's statistics: how much data each state has


def as_family(emissions: Any) -> Family[Any]:
    """Return the family that a user names by a class, or by ``Class.family(...)``."""
    if isinstance(emissions, type) and issubclass(emissions, Emissions):
        return emissions.family()
    if not isinstance(emissions, Family):
        raise ModelError(
            f"emissions is {emissions!r}, but must be a family, such as mx.emissions.Gaussian or "
            "Gaussian.family(covariance='full'). To start from a model, use model.refit(x)."
        )
    return emissions


def add_sums(ours: Sums, theirs: Sums) -> Sums:
    """Return the statistics of two parts of the data together. No data may have no sums at all."""
    return {name: ours[name] + theirs[name] for name in ours} if ours and theirs else ours or theirs


def first_observations(chunks: Iterable[Raw], shape: Shape) -> Floats:
    """Return the steps that are present, from the first chunks, until every feature is seen."""
    parts: list[Floats] = []
    unseen = np.ones(shape, dtype=bool)
    for raw in chunks:
        floats = as_floats(raw, shape)
        present = np.isfinite(floats)
        if len(floats) and present.all():
            return np.concatenate([*parts, floats])
        if (unseen & present.any(axis=0)).any():
            parts.append(floats[present.any(axis=1) if shape else present])
            unseen &= ~present.any(axis=0)
        if not unseen.any():
            return np.concatenate(parts)
    place = f"column {int(unseen.argmax())} of the data" if shape else "the data"
    raise DataError(f"There is no finite observation in {place}, so there is nothing to fit.")


def read_smoothing(value: Any, what: str) -> Any:
    """Return pseudo-counts as a float or an array, or raise a ValueError."""
    if is_frame(value) or is_series(value):
        raise ValueError(
            f"The smoothing of {what} is a {type(value).__name__}, whose labels would be ignored. "
            "Give an array in the order of the model's own."
        )
    if isinstance(value, float) and 0 <= value <= MAX_SMOOTHING:
        return float(value)
    counts = np.asarray(value)
    if counts.dtype.kind not in "iuf" or not ((counts >= 0) & (counts <= MAX_SMOOTHING)).all():
        raise ValueError(
            f"The smoothing of {what} is {value!r}, but must be numbers from 0 up to "
            f"{MAX_SMOOTHING:g}."
        )
    return counts.astype(np.float64) if counts.ndim else float(counts)


def spread_smoothing(value: Any, shape: Shape, what: str) -> Floats:
    """Return pseudo-counts as a read-only view of this shape."""
    try:
        return np.broadcast_to(value, shape)
    except ValueError:
        raise ValueError(
            f"The smoothing of {what} has shape {np.shape(value)}, which does not fit {shape}."
        ) from None
