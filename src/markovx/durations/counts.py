"""Durations of one step plus a count without a limit.

Both families have P(k + 1) / P(k) = (a + b k) / (k + 1) for the count k (Panjer, 1981). That ratio
is monotone and tends to b, which bounds the tail.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import whole_number
from markovx._kernels.layout import Floats
from markovx.durations.base import (
    LEAST_COUNT,
    Durations,
    exp,
    mean_extra_steps,
    read_outcomes,
)
from markovx.emissions.parameters import require

MAX_MEAN = 1e6
_LOG_NEGLIGIBLE = np.log(1e-20)
_LEAST_PROBABILITY = 1e-5  # the horizon grows with its inverse
_LEAST_SUCCESSES, _MOST_SUCCESSES = 1e-2, 1e6
_N_HALVINGS = 36


class Counts(Durations):
    """What the Poisson and the negative binomial share."""

    has_exact_tail = False

    @property
    def horizon(self) -> int:
        """The steps beyond which every state has a mass below 1e-20."""
        return self._horizon

    def log_tail(self, longest: int) -> Floats:
        """Return the log of the greatest ratio from `longest` steps on."""
        longest, (_, a, b) = whole_number(longest, "longest", least=1), self._recurrence()
        with np.errstate(divide="ignore"):
            return np.log(np.maximum((a + b * (longest - 1)) / longest, b))

    def update(self, ended: Floats, censored: Floats, beyond: Floats | None = None) -> Self:
        """Return the likeliest durations, once censored visits end as these durations expect."""
        ended, censored = read_outcomes(ended, censored, self.n_states)
        width = ended.shape[1]
        counts = np.zeros((self.n_states, width + self.horizon))
        with np.errstate(divide="ignore", invalid="ignore", under="ignore"):
            odds = np.where(censored > 0, np.log(censored) - self.log_survival(width), -np.inf)
            odds = np.logaddexp.accumulate(odds, axis=1)
        counts[:, :width], counts[:, width:] = odds, odds[:, -1:]
        counts = exp(counts + self.log_pmf(counts.shape[1]))
        counts[:, :width] += ended
        has_data, old = counts.sum(axis=1) > LEAST_COUNT, self._parameters()
        fitted = self._fit(counts).items()
        return self.replace(**{name: np.where(has_data, new, old[name]) for name, new in fitted})

    @abstractmethod
    def _recurrence(self) -> tuple[Floats, Floats, Floats]:
        """Return log P(0), a and b, each of shape (N,)."""

    @abstractmethod
    def _fit(self, counts: Floats) -> dict[str, Floats]:
        """Return the likeliest parameters for (N, D) counts of whole visits."""

    def _log_pmf(self, longest: int) -> Floats:
        first, a, b = (column[:, np.newaxis] for column in self._recurrence())
        k = np.arange(longest - 1)
        with np.errstate(divide="ignore"):
            terms = np.hstack([first, np.log((a + b * k) / (k + 1))])
        return np.cumsum(terms, axis=1, dtype=np.longdouble)[:, :longest].astype(np.float64)

    @cached_property
    def _horizon(self) -> int:
        width = 2 * int(self.means.max()) + 64
        while True:
            # From the mean on, the mass that is left is at most that of the bounding tail.
            logs, ratio = self.log_pmf(width), exp(self.log_tail(width))
            left = logs - np.log1p(-ratio)[:, np.newaxis]
            needed = int(np.flatnonzero((left > _LOG_NEGLIGIBLE).any(axis=0))[-1]) + 2
            if needed <= width:
                return needed
            width *= 2


class Poisson(Counts):
    """One step, plus a Poisson number more.

    Parameters
    ----------
    rates : array_like of shape (N,), or dict
        The mean number of steps after the first, up to a million.
    states : iterable of hashable, optional
        Labels for the rows, by which a model matches them to its states.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.durations.Poisson([9, 0]).means.tolist()
    [10.0, 1.0]
    """

    def __init__(self, rates: Any, *, states: Iterable[Hashable] | None = None) -> None:
        self._name_rows(states, rates, "rates")
        self._rates = self._read(rates, "rates", 0, MAX_MEAN)

    @property
    def rates(self) -> Floats:
        """The mean number of steps after the first, of shape (N,)."""
        return self._rates

    @property
    def means(self) -> Floats:
        """The mean number of steps, of shape (N,)."""
        return 1 + self._rates

    @property
    def n_parameters(self) -> int:
        """One for each state."""
        return self.n_states

    def _sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> NDArray[np.int64]:
        return 1 + rng.poisson(self._rates.take(states))

    @classmethod
    def guess(cls, counts: Floats) -> Self:
        """Return durations with about the means of some (N, D) counts."""
        return cls(mean_extra_steps(counts).clip(0.5, MAX_MEAN))

    def _recurrence(self) -> tuple[Floats, Floats, Floats]:
        return -self._rates, self._rates, np.zeros(self.n_states)

    def _fit(self, counts: Floats) -> dict[str, Floats]:
        return {"rates": np.minimum(mean_extra_steps(counts), MAX_MEAN)}

    def _parameters(self) -> dict[str, Any]:
        return {"rates": self._rates, "states": self.states}


class NegativeBinomial(Counts):
    """One step, plus one for each failure before some number of successes.

    With r successes of probability p, the mean is ``1 + r (1 - p) / p`` and the variance is
    ``r (1 - p) / p**2``. One success is `Geometric`, and many approach `Poisson`.

    Parameters
    ----------
    successes : array_like of shape (N,), or dict
        r, from 0.01 to a million. It need not be whole.
    probabilities : array_like of shape (N,), or dict
        p, from 1e-5 to 1.
    states : iterable of hashable, optional
        Labels for the rows, by which a model matches them to its states.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.durations.NegativeBinomial([3, 1], [0.25, 0.5]).means.tolist()
    [10.0, 2.0]
    """

    def __init__(
        self, successes: Any, probabilities: Any, *, states: Iterable[Hashable] | None = None
    ) -> None:
        self._name_rows(states, successes, "successes")
        self._successes = self._read(successes, "successes", _LEAST_SUCCESSES, _MOST_SUCCESSES)
        self._probabilities = self._read(probabilities, "probabilities", _LEAST_PROBABILITY, 1)
        means, rule = self.means, f"be at most {2 * MAX_MEAN:g}"
        require(means <= 2 * MAX_MEAN, means, self._states, "The mean duration", rule)

    @property
    def successes(self) -> Floats:
        """The number of successes that end a visit, of shape (N,)."""
        return self._successes

    @property
    def probabilities(self) -> Floats:
        """The probability of a success, of shape (N,)."""
        return self._probabilities

    @property
    def means(self) -> Floats:
        """The mean number of steps, of shape (N,)."""
        return 1 + self._successes * (1 - self._probabilities) / self._probabilities

    @property
    def n_parameters(self) -> int:
        """Two for each state."""
        return 2 * self.n_states

    def _sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> NDArray[np.int64]:
        return 1 + rng.negative_binomial(self._successes[states], self._probabilities[states])

    @classmethod
    def guess(cls, counts: Floats) -> Self:
        """Return durations of two successes, with about the means of some (N, D) counts."""
        rates = Poisson.guess(counts).rates
        successes = np.full(len(rates), 2.0)
        return cls(successes, _probabilities(successes, rates))

    def _recurrence(self) -> tuple[Floats, Floats, Floats]:
        r, p = self._successes, self._probabilities
        return r * np.log(p), r * (1 - p), 1 - p

    def _fit(self, counts: Floats) -> dict[str, Floats]:
        # With p set to match the mean, the likelihood's slope in r changes sign at most once.
        means = np.minimum(mean_extra_steps(counts), MAX_MEAN)
        at_least = np.cumsum(counts[:, ::-1], axis=1)[:, ::-1]
        k = np.arange(counts.shape[1] - 1)
        low, high = np.log([[_LEAST_SUCCESSES], [_MOST_SUCCESSES]]) * np.ones(len(counts))
        for _ in range(_N_HALVINGS):
            middle = (low + high) / 2
            r = np.exp(middle)
            with np.errstate(under="ignore"):
                gain = (at_least[:, 1:] / (r[:, np.newaxis] + k)).sum(axis=1)
                rises = gain > at_least[:, 0] * np.log1p(means / r)
            low, high = np.where(rises, middle, low), np.where(rises, high, middle)
        return {"successes": r, "probabilities": _probabilities(r, means)}

    def _parameters(self) -> dict[str, Any]:
        return {
            "successes": self._successes,
            "probabilities": self._probabilities,
            "states": self.states,
        }


def _probabilities(successes: Floats, means: Floats) -> Floats:
    """Return the probability of a success that gives these mean numbers of failures."""
    return np.maximum(successes / (successes + means), _LEAST_PROBABILITY)
