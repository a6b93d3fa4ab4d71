"""Observations that are normal in each state."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from markovx._core.encoding import as_floats
from markovx._core.errors import ModelError
from markovx._core.kinds import is_frame
from markovx._core.labelled import read_matrix, read_numbers
from markovx._core.names import Names
from markovx._core.observations import Raw, Shape
from markovx._kernels.layout import Floats
from markovx.emissions.base import BuiltIn, Encoded
from markovx.emissions.density import Density, log_changes
from markovx.emissions.parameters import read_features, read_rows, require

if TYPE_CHECKING:
    from markovx.emissions.family import Family, Sums
    from markovx.emissions.gaussian_fit import Covariance

# Of a covariance matrix, relative to its diagonal: how far from symmetric it may be given.
_SYMMETRY_TOLERANCE = 1e-6


class Gaussian(BuiltIn):
    """A normal distribution in each state. Give `variances` or `covariances`.

    Parameters
    ----------
    means : array_like of shape (N,) or (N, D)
        For scalar observations, or for vectors.
    variances : array_like, optional
        Of independent features. The shape of `means` gives each its own, (N,) gives one to
        all the features of a state (spherical), and a single number serves for everything.
    covariances : array_like of shape (N, D, D) or (D, D), optional
        A positive definite matrix for each state, or one that they share (tied).
    features : iterable of hashable, optional
        The names of the D features, by which a frame's columns are matched. By default the
        labels of the columns of `means`, if any.
    states : iterable of hashable, optional
        Labels for the rows, by which an HMM matches them to its states.

    Examples
    --------
    >>> import markovx as mx
    >>> levels = mx.emissions.Gaussian([0.0, 6.0], variances=1.0)
    >>> levels.log_emissions([0.0, None]).round(2).tolist()
    [[-0.92, -18.92], [0.0, 0.0]]
    """

    def __init__(
        self,
        means: Any,
        *,
        variances: Any = None,
        covariances: Any = None,
        features: Iterable[Hashable] | None = None,
        states: Iterable[Hashable] | None = None,
    ) -> None:
        if (variances is None) == (covariances is None):
            raise ModelError("A Gaussian needs either variances= or covariances=, and not both.")
        self._name_rows(states, means, "means")
        self._features = read_features(features, means, "means")
        self._means = read_rows(means, self._states, self._features, "means")
        self._variances: Floats | None = None
        self._covariances: Floats | None = None
        if covariances is None:
            self._spreads = self._variances = self._read_variances(variances)
        else:
            self._spreads = self._covariances = self._read_covariances(covariances)

    @property
    def means(self) -> Floats:
        """The means, of shape (N,) or (N, D)."""
        return self._means

    @property
    def variances(self) -> Floats | None:
        """The variances, of shape (N,) or (N, D), or None if there are covariances."""
        return self._variances

    @property
    def covariances(self) -> Floats | None:
        """The covariances, of shape (N, D, D) or (D, D), or None if there are variances."""
        return self._covariances

    @property
    def shape(self) -> Shape:
        """The shape of one observation."""
        return self._means.shape[1:]

    @property
    def features(self) -> Sequence[Hashable] | None:
        """The names of the features, or None."""
        return None if self._features is None else self._features.values

    def replace(self, **changes: Any) -> Self:
        """Return a changed copy. New variances take the place of covariances, and vice versa."""
        if changes.keys() & {"variances", "covariances"}:
            changes = {"variances": None, "covariances": None} | changes
        return super().replace(**changes)

    def _sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> Floats:
        density = self._density
        x = rng.standard_normal((len(states), density.means.shape[1]))
        size = max((1 << 18) // density.roots[0].size, 1)
        for first in range(0, len(states), size):
            noise, chosen = x[first : first + size], states[first : first + size]
            roots = density.roots.take(chosen, axis=0)
            noise[:] = np.einsum("tde,te->td", roots, noise) if density.is_full else roots * noise
            noise += density.means.take(chosen, axis=0)
        return x.reshape(len(states), *self.shape)

    @classmethod
    def family(cls, *, covariance: Covariance = "diagonal") -> Family[Gaussian]:
        """Return the family to fit, with "diagonal", "spherical", "full" or "tied" covariances.

        No variance, in any direction, falls below 1e-8 times the data's own in each feature, as
        judged without its wild values. A constant feature gets a variance of 1e-8.
        """
        from markovx.emissions.gaussian_fit import GaussianFamily

        return GaussianFamily(covariance=covariance)

    def _with(self, means: Floats, variances: Floats) -> Self:
        """Return these emissions with other means and variances, which are valid already."""
        means.flags.writeable = variances.flags.writeable = False
        return self._changed("_density", _means=means, _variances=variances, _spreads=variances)

    def _family(self) -> Family[Gaussian]:
        if self._variances is None:
            return self.family(covariance="tied" if self._spreads.ndim == 2 else "full")
        is_diagonal = self._spreads.shape == self._means.shape
        return self.family(covariance="diagonal" if is_diagonal else "spherical")

    def _statistics(self, encoded: Encoded, posteriors: Floats) -> Sums:
        x = encoded.reshape(len(encoded), -1)
        return {**self._density.moments(x, posteriors), "changes": log_changes(x)}

    @cached_property
    def _density(self) -> Density:
        means, spreads = self._means.reshape(self.n_states, -1), self._spreads
        if self._variances is None:
            return Density(means, np.broadcast_to(spreads, (*means.shape, means.shape[1])))
        return Density(means, spreads.reshape(len(means), -1) * np.ones(means.shape))

    def _encode(self, raw: Raw) -> Encoded:
        return as_floats(raw, self.shape)  # the kernel notices infinities for free

    def _encode_checked(self, raw: Raw) -> Encoded:
        return super()._encode(raw)

    def _tabulate(self, encoded: Encoded, stride: int) -> Floats:
        return self._density.tabulate(encoded if encoded.ndim == 2 else encoded[:, np.newaxis])

    def _by_state(self) -> tuple[str, ...]:
        is_tied = self._covariances is not None and self._covariances.ndim == 2
        return ("means",) if is_tied else ("means", "variances", "covariances")

    def _parameters(self) -> dict[str, Any]:
        names = ("means", "variances", "covariances", "features", "states")
        return {name: getattr(self, name) for name in names}

    def _read_variances(self, value: Any) -> Floats:
        if not np.iterable(value):
            value = np.full(self.n_states, read_numbers(value, "variances"))
        variances = read_rows(value, self._states, self._features, "variances")
        if variances.ndim == 2 and variances.shape != self._means.shape:
            raise ModelError(
                f"variances has shape {variances.shape}, but means has {self._means.shape}. "
                "Give the same shape, or one variance for each state."
            )
        require(variances > 0, variances, self._states, "variances", "be positive")
        return variances

    def _read_covariances(self, value: Any) -> Floats:
        side = self.shape[0] if self.shape else 1
        features = self._features or Names(None, side, "feature")
        if isinstance(value, Mapping):
            if set(value) != set(self._states):
                raise ModelError(f"covariances has the keys {list(value)}, not the states'.")
            value = [value[name] for name in self._states]
        if is_frame(value):
            value = read_matrix(value, features, features, "covariances")
        elif isinstance(value, list | tuple) and any(map(is_frame, value)):
            value = [read_matrix(part, features, features, "covariances") for part in value]
        array = read_numbers(value, "covariances")
        if array.shape not in ((self.n_states, side, side), (side, side)):
            raise ModelError(
                f"covariances has shape {array.shape}, but needs {(self.n_states, side, side)}, "
                f"or {(side, side)} for all states. For independent features, use variances=."
            )
        matrices = array.reshape(-1, side, side)
        check_covariances(matrices, self._states if array.ndim == 3 else Names(["all"], 1, "state"))
        matrices[:] = np.tril(matrices) + np.tril(matrices, -1).swapaxes(1, 2)
        array.flags.writeable = False
        return array


def check_covariances(matrices: Floats, states: Names) -> None:
    """Raise a ModelError unless each state's matrix is symmetric and positive definite."""
    require(np.isfinite(matrices), matrices, states, "covariances", "be finite")
    deviations = np.sqrt(np.abs(np.diagonal(matrices, axis1=1, axis2=2)))
    allowed = _SYMMETRY_TOLERANCE * deviations[:, :, None] * deviations[:, None, :]
    symmetric = np.abs(matrices - matrices.swapaxes(1, 2)) <= allowed
    require(symmetric, matrices, states, "covariances", "equal its mirror image")
    with suppress(np.linalg.LinAlgError):  # all at once is quick, but blames no state
        np.linalg.cholesky(matrices)
        return
    for name, matrix in zip(states, matrices, strict=True):
        try:
            np.linalg.cholesky(matrix)
        except np.linalg.LinAlgError:
            raise ModelError(
                f"covariances at state {name!r} is not positive definite: its least eigenvalue is "
                f"{np.linalg.eigvalsh(matrix)[0]:.3g}. Add a little to its diagonal."
            ) from None
