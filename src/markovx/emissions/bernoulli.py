"""Observations that are yes or no."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from markovx._kernels.layout import Floats
from markovx.emissions.counts import Counts
from markovx.emissions.parameters import require

if TYPE_CHECKING:
    from markovx.emissions.family import Family


class Bernoulli(Counts):
    """A 0 or 1 (or a bool) in each state, or a vector of independent ones.

    Parameters
    ----------
    probabilities : array_like of shape (N,) or (N, D)
        The probability of a 1.
    features : iterable of hashable, optional
        The names of the D features, by which a frame's columns are matched. By default the
        labels of the columns of `probabilities`, if any.
    states : iterable of hashable, optional
        Labels for the rows, by which an HMM matches them to its states.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.emissions.Bernoulli([0.5, 1.0]).log_emissions([True, False]).round(2).tolist()
    [[-0.69, 0.0], [-0.69, -inf]]
    """

    _law, _name = "bernoulli", "probabilities"
    _largest, _rule = 1.0, "must be 0 or 1"

    def __init__(
        self,
        probabilities: Any,
        *,
        features: Iterable[Hashable] | None = None,
        states: Iterable[Hashable] | None = None,
    ) -> None:
        super().__init__(probabilities, features, states)
        valid = (self._values >= 0) & (self._values <= 1)
        require(valid, self._values, self._states, "probabilities", "be from 0 to 1")

    @property
    def probabilities(self) -> Floats:
        """The probability of a 1, of shape (N,) or (N, D)."""
        return self._values

    def _sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> NDArray[np.int64]:
        chances = self._values.take(states, axis=0)
        return (rng.random(chances.shape) < chances).astype(np.int64)

    @classmethod
    def family(cls) -> Family[Bernoulli]:
        """Return the family to fit."""
        from markovx.emissions.counts_fit import BernoulliFamily

        return BernoulliFamily()

    def _terms(self) -> tuple[Floats, Floats]:
        return np.log1p(-self._matrix), np.zeros(self.n_states)
