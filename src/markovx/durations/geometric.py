"""Durations without memory, which are an HMM's."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from markovx._core.labelled import read_numbers
from markovx._kernels.layout import Floats
from markovx.durations.base import (
    LEAST_COUNT,
    Durations,
    mean_extra_steps,
    read_outcomes,
)

_FOREVER = np.iinfo(np.int64).max


class Geometric(Durations):
    """A visit ends after each step with the same probability.

    Parameters
    ----------
    probabilities : array_like of shape (N,), or dict
        The probability of ending after a step. A state with 0 is never left.
    states : iterable of hashable, optional
        Labels for the rows, by which a model matches them to its states.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.durations.Geometric([0.1, 0.5]).means.tolist()
    [10.0, 2.0]
    """

    has_exact_tail = True

    def __init__(self, probabilities: Any, *, states: Iterable[Hashable] | None = None) -> None:
        self._name_rows(states, probabilities, "probabilities")
        self._probabilities = self._read(probabilities, "probabilities", 0, 1)

    @property
    def probabilities(self) -> Floats:
        """The probability of ending after a step, of shape (N,)."""
        return self._probabilities

    @property
    def means(self) -> Floats:
        """The mean number of steps, of shape (N,)."""
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / self._probabilities

    @property
    def n_parameters(self) -> int:
        """One for each state that can be left."""
        return int(np.count_nonzero(self._probabilities))

    @property
    def horizon(self) -> int:
        """1: all the rest is tail."""
        return 1

    def log_tail(self, longest: int) -> Floats:
        """Return the log probability of going on."""
        with np.errstate(divide="ignore"):
            return np.log1p(-self._probabilities)

    def _sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> NDArray[np.int64]:
        """Return a number of steps for each of `states`: the largest int64 for never ending."""
        ends = self._probabilities.take(states)
        return np.where(ends > 0, rng.geometric(np.where(ends > 0, ends, 1)), _FOREVER)

    def update(self, ended: Floats, censored: Floats, beyond: Floats | None = None) -> Self:
        """Return the likeliest durations: ends over chances to end."""
        ended, censored = read_outcomes(ended, censored, self.n_states)
        ends = ended.sum(axis=1)
        chances = ends + (ended + censored) @ np.arange(ended.shape[1])
        chances += 0 if beyond is None else read_numbers(beyond, "beyond")
        kept = self._probabilities.copy()
        return self.replace(
            probabilities=np.divide(ends, chances, out=kept, where=chances > LEAST_COUNT)
        )

    @classmethod
    def guess(cls, counts: Floats) -> Self:
        """Return durations with about the means of some (N, D) counts."""
        return cls(1 / (1.5 + mean_extra_steps(counts)))

    def _log_pmf(self, longest: int) -> Floats:
        with np.errstate(divide="ignore"):
            return self._log_survival(longest) + np.log(self._probabilities)[:, np.newaxis]

    def _log_survival(self, longest: int) -> Floats:
        logs = np.zeros((self.n_states, longest))
        logs[:, 1:] = np.outer(self.log_tail(1), np.arange(1, longest))
        return logs

    def _parameters(self) -> dict[str, Any]:
        return {"probabilities": self._probabilities, "states": self.states}
