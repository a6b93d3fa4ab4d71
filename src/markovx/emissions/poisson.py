"""Observations that count events."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import ModelError
from markovx._kernels.layout import Floats
from markovx.emissions.counts import Counts
from markovx.emissions.parameters import require

if TYPE_CHECKING:
    from markovx.emissions.family import Family

_MOST_SAMPLED = 1e18  # so that a sample fits in an int64


class Poisson(Counts):
    """A Poisson count in each state, or a vector of independent ones.

    Parameters
    ----------
    rates : array_like of shape (N,) or (N, D)
        The mean counts. A rate of 0 allows only a count of 0.
    features : iterable of hashable, optional
        The names of the D features, by which a frame's columns are matched. By default the
        labels of the columns of `rates`, if any.
    states : iterable of hashable, optional
        Labels for the rows, by which an HMM matches them to its states.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.emissions.Poisson([0.0, 2.0]).log_emissions([0, 3]).round(2).tolist()
    [[0.0, -2.0], [-inf, -1.71]]
    """

    _law, _name = "poisson", "rates"

    def __init__(
        self,
        rates: Any,
        *,
        features: Iterable[Hashable] | None = None,
        states: Iterable[Hashable] | None = None,
    ) -> None:
        super().__init__(rates, features, states)
        most = 2 * self._largest  # a fitted mean may round to just over the largest count
        valid = (self._values >= 0) & (self._values <= most)
        require(valid, self._values, self._states, "rates", f"be from 0 to {most:g}")

    @property
    def rates(self) -> Floats:
        """The mean counts, of shape (N,) or (N, D)."""
        return self._values

    def _sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> NDArray[np.int64]:
        if (most := self._values.max()) > _MOST_SAMPLED:
            raise ModelError(
                f"A rate is {most:g}, but to be sampled must be {_MOST_SAMPLED:g} or less."
            )
        return rng.poisson(self._values.take(states, axis=0))

    @classmethod
    def family(cls) -> Family[Poisson]:
        """Return the family to fit."""
        from markovx.emissions.counts_fit import PoissonFamily

        return PoissonFamily()

    def _terms(self) -> tuple[Floats, Floats]:
        return self._matrix, -self._matrix.sum(axis=1)
