"""Observations that count how some trials fell among categories."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import whole_number
from markovx._core.errors import ModelError
from markovx._core.names import Names
from markovx._core.stochastic import StochasticMatrix
from markovx._kernels.layout import Floats
from markovx.emissions.base import Encoded
from markovx.emissions.counts import Counts

if TYPE_CHECKING:
    from markovx.emissions.family import Family, Sums


class Multinomial(Counts):
    """A vector of counts in each state. A step's number of trials is its own sum.

    A step that misses some counts is scored by how its other trials fell among the rest of the
    categories.

    Parameters
    ----------
    probabilities : matrix of shape (N, D)
        A row for each state, which sums to 1.
    trials : int, optional
        The number of trials in a sampled step. Nothing else uses it.
    features : iterable of hashable, optional
        The names of the D categories, by which a frame's columns are matched. By default the
        labels of the columns of `probabilities`, if any.
    states : iterable of hashable, optional
        Labels for the rows, by which an HMM matches them to its states.
    normalize : bool, default False
        Accept any non-negative weights, and scale each row.

    Examples
    --------
    >>> import markovx as mx
    >>> votes = mx.emissions.Multinomial([[0.5, 0.5], [1.0, 0.0]])
    >>> votes.log_emissions([[1, 1], [3, 0]]).round(2).tolist()
    [[-0.69, -inf], [-2.08, 0.0]]
    """

    _law, _name = "multinomial", "probabilities"

    def __init__(
        self,
        probabilities: Any,
        *,
        trials: int | None = None,
        features: Iterable[Hashable] | None = None,
        states: Iterable[Hashable] | None = None,
        normalize: bool = False,
    ) -> None:
        super().__init__(probabilities, features, states)
        if not self.shape:
            raise ModelError(
                f"probabilities has shape {self._values.shape}, but needs a row for each state "
                "and a column for each category."
            )
        columns = Names(None, self.shape[0], "feature")
        self._values = np.asarray(
            StochasticMatrix(
                self._values, self._states, columns, "probabilities", normalize=normalize
            ).value
        )
        self._trials = None if trials is None else whole_number(trials, "trials", least=0)

    @property
    def probabilities(self) -> Floats:
        """The probability of each category in each state, of shape (N, D)."""
        return self._values

    @property
    def trials(self) -> int | None:
        """The number of trials in a sampled step, or None."""
        return self._trials

    def _sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> NDArray[np.int64]:
        if self._trials is None:
            raise ModelError("To be sampled, a Multinomial needs trials=. Set it with replace().")
        counts = np.zeros((len(states), *self.shape), dtype=np.int64)
        order = np.argsort(states, kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(states))[:-1])
        for steps, row in zip(groups, self._values, strict=False):
            possible = np.flatnonzero(row)  # numpy gives the last category what rounding leaves
            shares = row[possible] / row.sum()
            counts[np.ix_(steps, possible)] = rng.multinomial(self._trials, shares, len(steps))
        return counts

    @classmethod
    def family(cls, *, trials: int | None = None) -> Family[Multinomial]:
        """Return the family to fit. The fitted emissions get `trials`, for sampling."""
        from markovx.emissions.counts_fit import MultinomialFamily

        return MultinomialFamily(trials=trials)

    def _terms(self) -> tuple[Floats, Floats]:
        return self._values, np.zeros(self.n_states)

    def _statistics(self, encoded: Encoded, posteriors: Floats) -> Sums:
        sums = super()._statistics(encoded, posteriors)
        counts = sums["counts"]
        if np.isnan(encoded.sum()):
            # A missing count is expected to stand to the step's others as its probability does.
            steps = np.isnan(encoded).any(axis=1)
            gaps = np.isnan(encoded[steps])
            shares = ~gaps @ self._values.T
            trials = posteriors[steps] * np.nansum(encoded[steps], axis=1, keepdims=True)
            scaled = np.divide(trials, shares, out=np.zeros_like(shares), where=shares > 1e-150)
            counts = counts + self._values * (scaled.T @ gaps)
        return {"counts": counts}

    def _parameters(self) -> dict[str, Any]:
        return super()._parameters() | {"trials": self._trials}
