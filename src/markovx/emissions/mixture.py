"""Observations that come from one of several normals in each state."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import ModelError
from markovx._core.kinds import is_frame, is_series
from markovx._core.labelled import read_numbers
from markovx._core.names import Names
from markovx._core.observations import BadObservation, Raw, Shape
from markovx._core.recycling import empty_table
from markovx._core.sampling import Rows
from markovx._core.stochastic import StochasticMatrix
from markovx._kernels import state_build, stride_for
from markovx._kernels.layout import Floats, pad_rows
from markovx.emissions.base import BuiltIn, Encoded
from markovx.emissions.family import Family, Sums, add_sums
from markovx.emissions.gaussian import Gaussian
from markovx.emissions.parameters import read_rows

if TYPE_CHECKING:
    from markovx._kernels.mixture import Mixer
    from markovx.emissions.gaussian_fit import Covariance

_CELLS = 1 << 16  # steps times normals at once, so that their densities stay in cache


class GaussianMixture(BuiltIn):
    """A mixture of K normal distributions in each state. Give `variances` or `covariances`.

    Parameters
    ----------
    weights : matrix of shape (N, K)
        A row for each state, which sums to 1.
    means : array_like of shape (N, K) or (N, K, D)
        For scalar observations, or for vectors. Like the spreads, it may be a dict by state.
    variances : array_like, optional
        Of independent features. The shape of `means` gives each its own, (N, K) gives one to
        all the features of a component (spherical), and a single number serves for everything.
    covariances : array_like of shape (N, K, D, D) or (N, D, D), optional
        A positive definite matrix for each component, or one for all those of a state (tied).
    features : iterable of hashable, optional
        The names of the D features, by which a frame's columns are matched.
    states : iterable of hashable, optional
        Labels for the rows, by which an HMM matches them to its states.
    normalize : bool, default False
        Accept any non-negative weights, and scale each row.

    Examples
    --------
    >>> import markovx as mx
    >>> two_peaks = mx.emissions.GaussianMixture([[0.5, 0.5]], [[-3.0, 3.0]], variances=1.0)
    >>> two_peaks.log_emissions([0.0, 3.0]).round(2).tolist()
    [[-5.42], [-1.61]]
    """

    def __init__(
        self,
        weights: Any,
        means: Any,
        *,
        variances: Any = None,
        covariances: Any = None,
        features: Iterable[Hashable] | None = None,
        states: Iterable[Hashable] | None = None,
        normalize: bool = False,
    ) -> None:
        if (variances is None) == (covariances is None):
            raise ModelError("A mixture needs either variances= or covariances=, and not both.")
        self._name_rows(states, weights, "weights")
        shares = read_rows(weights, self._states, None, "weights")
        if shares.ndim != 2:
            raise ModelError(
                f"weights has shape {shares.shape}, but needs a row for each state and a column "
                "for each component."
            )
        n, k = shares.shape
        self._weights = StochasticMatrix(
            shares, self._states, Names(None, k, "component"), "weights", normalize=normalize
        )
        means = self._read(means, "means")
        shape = means.shape[2:3]
        _check_shape(means, "means", (n, k), (n, k, *(shape or ["D"])))
        self._is_tied = False
        if covariances is None:
            spreads = self._read(variances, "variances")
            _check_shape(spreads, "variances", (), (n, k), means.shape)
            given = {"variances": _flatten(spreads) if spreads.ndim else spreads}
        else:
            spreads, square = self._read(covariances, "covariances"), 2 * (shape or (1,))
            _check_shape(spreads, "covariances", (n, *square), (n, k, *square))
            self._is_tied = spreads.ndim == 3
            spreads = np.broadcast_to(spreads.reshape(n, -1, *square), (n, k, *square))
            given = {"covariances": _flatten(spreads)}
        # Component by component, so that the kernel finds the states side by side.
        pairs = [(state, component) for component in range(k) for state in self._states]
        self._normals = Gaussian(_flatten(means), **given, features=features, states=pairs)

    @property
    def weights(self) -> Floats:
        """The probability of each component in each state, of shape (N, K)."""
        return np.asarray(self._weights.value)

    @property
    def means(self) -> Floats:
        """The means, of shape (N, K) or (N, K, D)."""
        return self._grouped(self._normals.means)

    @property
    def variances(self) -> Floats | None:
        """The variances, of shape (N, K) or (N, K, D), or None if there are covariances."""
        variances = self._normals.variances
        return None if variances is None else self._grouped(variances)

    @property
    def covariances(self) -> Floats | None:
        """The covariances, of shape (N, K, D, D) or (N, D, D), or None if there are variances."""
        if (matrices := self._normals.covariances) is None:
            return None
        return matrices[: self.n_states] if self._is_tied else self._grouped(matrices)

    @property
    def shape(self) -> Shape:
        """The shape of one observation."""
        return self._normals.shape

    @property
    def features(self) -> Sequence[Hashable] | None:
        """The names of the features, or None."""
        return self._normals.features

    def replace(self, **changes: Any) -> Self:
        """Return a changed copy. New variances take the place of covariances, and vice versa."""
        if changes.keys() & {"variances", "covariances"}:
            changes = {"variances": None, "covariances": None} | changes
        return super().replace(**changes)

    def _sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> Floats:
        components = Rows(*self._weights.edges()).draw(states, rng)
        return self._normals._sample(components * self.n_states + states, rng)

    @classmethod
    def family(
        cls, *, components: int = 2, covariance: Covariance = "diagonal"
    ) -> Family[GaussianMixture]:
        """Return the family to fit, with covariances as for `Gaussian.family`.

        With "tied", the components of each state share a matrix.
        """
        from markovx.emissions.mixture_fit import MixtureFamily

        return MixtureFamily(components=components, covariance=covariance)

    def _family(self) -> Family[GaussianMixture]:
        form: Any = "tied" if self._is_tied else vars(self._normals._family())["covariance"]
        return self.family(components=self._weights.shape[1], covariance=form)

    def _with(self, weights: StochasticMatrix, normals: Gaussian, is_tied: bool) -> GaussianMixture:
        """Return these emissions with other parameters, which are checked already."""
        changed = GaussianMixture.__new__(GaussianMixture)
        vars(changed).update(vars(self), _weights=weights, _normals=normals, _is_tied=is_tied)
        vars(changed).pop("_mixer", None)
        return changed

    def _grouped(self, rows: Floats) -> Floats:
        """Return an array that has a row for each normal as (N, K, ...)."""
        return rows.reshape(-1, self.n_states, *rows.shape[1:]).swapaxes(0, 1)

    @cached_property
    def _mixer(self) -> Mixer:
        with np.errstate(divide="ignore"):
            logs = pad_rows(np.log(self.weights.T), stride_for(self.n_states))
        mixer: Mixer = state_build("mixture", self.n_states).Mixer(logs, self.n_states)
        return mixer

    def _encode(self, raw: Raw) -> Encoded:
        return self._normals._encode(raw)

    def _encode_checked(self, raw: Raw) -> Encoded:
        return self._normals._encode_checked(raw)

    def _tabulate(self, encoded: Encoded, stride: int) -> Floats:
        table = empty_table(len(encoded), stride)
        for steps, densities in self._densities(encoded):
            self._mixer.mix(densities, table[steps])
        return table

    def _statistics(self, encoded: Encoded, posteriors: Floats) -> Sums:
        sums: Sums = {}
        for steps, densities in self._densities(encoded):
            shares = np.empty((len(densities), self._normals.n_states))
            self._mixer.share(densities, posteriors[steps], shares)
            moments = self._normals._statistics(encoded[steps], shares)
            sums = add_sums(sums, {**moments, "uses": np.einsum("tn->n", shares)})
        return sums

    def _densities(self, encoded: Encoded) -> Iterator[tuple[slice, Floats]]:
        """Yield some steps, and every normal's log density at them."""
        stride = stride_for(self._normals.n_states)
        size = max(_CELLS // stride, 256)
        for first in range(0, len(encoded), size):
            steps = slice(first, first + size)
            try:
                yield steps, self._normals._tabulate(encoded[steps], stride)
            except BadObservation as error:
                raise BadObservation(first + error.step, error.problem) from None

    def _by_state(self) -> tuple[str, ...]:
        return ("weights", "means", "variances", "covariances")

    def _parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*self._by_state(), "features", "states")}

    def _read(self, value: Any, what: str) -> Floats:
        """Return a parameter with its rows in the order of the states."""
        if is_frame(value):
            return read_rows(value, self._states, None, what)
        if isinstance(value, Mapping):
            if set(value) != set(self._states):
                raise ModelError(f"{what} has the keys {list(value)}, not {list(self._states)}.")
            value = [value[name] for name in self._states]
        if isinstance(value, list | tuple) and any(is_frame(x) or is_series(x) for x in value):
            raise ModelError(f"{what} holds frames or series. Give arrays, and features=.")
        return read_numbers(value, what)


def _flatten(grouped: Floats) -> Floats:
    return grouped.swapaxes(0, 1).reshape(grouped.shape[0] * grouped.shape[1], *grouped.shape[2:])


def _check_shape(array: Floats, what: str, *allowed: tuple[Any, ...]) -> None:
    if array.shape not in allowed:
        shapes = " or ".join(map(str, dict.fromkeys(allowed))).replace("'", "")
        raise ModelError(f"{what} has shape {array.shape}, but needs {shapes} to fit the rest.")
