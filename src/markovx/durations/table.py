"""Durations of any shape, up to a longest one."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import ModelError
from markovx._core.names import Names
from markovx._core.sampling import Rows
from markovx._core.stochastic import StochasticMatrix
from markovx._kernels.layout import Floats
from markovx.durations.base import LEAST_COUNT, Durations, exp, read_outcomes, read_visits
from markovx.durations.counts import NegativeBinomial
from markovx.emissions.parameters import read_features, read_rows


class Table(Durations):
    """A probability for each duration from 1 to D steps. Longer visits are impossible.

    Parameters
    ----------
    probabilities : matrix of shape (N, D)
        Column k is for k + 1 steps. Labelled columns must be labelled 1 to D.
    states : iterable of hashable, optional
        Labels for the rows, by which a model matches them to its states.
    normalize : bool, default False
        Accept any non-negative weights, and scale them.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.durations.Table([[0, 0.5, 0.5], [1, 0, 0]]).means.tolist()
    [2.5, 1.0]
    """

    has_exact_tail = True

    def __init__(
        self,
        probabilities: Any,
        *,
        states: Iterable[Hashable] | None = None,
        normalize: bool = False,
    ) -> None:
        self._name_rows(states, probabilities, "durations")
        labels = read_features(None, probabilities, "durations")
        if labels is not None and set(labels) != set(range(1, len(labels) + 1)):
            raise ModelError(
                f"The columns of durations are labelled {list(labels)[:8]}, but must be the "
                "numbers of steps: 1, 2, 3 and so on, with none left out."
            )
        rows = read_rows(probabilities, self._states, labels and _steps(len(labels)), "durations")
        if rows.ndim != 2:
            raise ModelError(
                f"durations has shape {rows.shape}, but must have a row for each state and a "
                "column for each duration. For a mean in each state, use mx.durations.Poisson."
            )
        self._matrix = StochasticMatrix(
            rows, self._states, _steps(rows.shape[1]), "durations", normalize=normalize
        )

    @property
    def probabilities(self) -> Floats:
        """The probability of each duration, of shape (N, D)."""
        return np.asarray(self._matrix.value)

    @property
    def means(self) -> Floats:
        """The mean number of steps, of shape (N,)."""
        with np.errstate(under="ignore"):
            return self.probabilities @ np.arange(1.0, self.horizon + 1)

    @property
    def n_parameters(self) -> int:
        """The number of durations that are possible, less one in each state."""
        return int(np.count_nonzero(self.probabilities)) - self.n_states

    @property
    def horizon(self) -> int:
        """D, the number of columns."""
        return self._matrix.shape[1]

    def log_tail(self, longest: int) -> Floats:
        """Return -inf for each state: there is no tail."""
        return np.full(self.n_states, -np.inf)

    def _sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> NDArray[np.int64]:
        return self._rows.draw(states, rng).astype(np.int64) + 1

    def update(self, ended: Floats, censored: Floats, beyond: Floats | None = None) -> Self:
        """Return the likeliest table (Kaplan and Meier, 1958). Its zeros stay."""
        ended, censored = read_outcomes(ended, censored, self.n_states)
        ends, cut = widened(ended, self.horizon), widened(censored, self.horizon)
        go_on = _after(ends + cut)
        # Where no visit got as far, the odds of ending stay as they are.
        unseen = ends + go_on <= LEAST_COUNT
        ends = np.where(unseen, self.probabilities, ends)
        go_on = np.where(unseen, _after(self.probabilities), go_on)
        chances = np.where(ends + go_on > 0, ends + go_on, 1)
        with np.errstate(under="ignore"):
            table = ends / chances
            table[:, 1:] *= np.cumprod(go_on / chances, axis=1)[:, :-1]
        return self.replace(probabilities=table, normalize=True)

    @classmethod
    def guess(cls, counts: Floats) -> Self:
        """Return a smooth table without zeros, as wide as some (N, D) counts and near them."""
        width = read_visits(counts, "counts").shape[1]
        return cls(
            exp(NegativeBinomial.guess(counts).log_pmf(width)) + 0.01 / width, normalize=True
        )

    def _log_pmf(self, longest: int) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(widened(self.probabilities, longest))

    def _log_survival(self, longest: int) -> Floats:
        sums = self.probabilities + _after(self.probabilities)
        with np.errstate(divide="ignore", under="ignore"):
            return np.log(widened(sums / sums[:, :1], longest))

    @cached_property
    def _rows(self) -> Rows:
        return Rows(*self._matrix.edges())

    def _parameters(self) -> dict[str, Any]:
        return {"probabilities": self.probabilities, "states": self.states}


def as_durations(value: Any, states: Names, *, normalize: bool = False) -> Durations:
    """Return a family or an (N, D) table as a model with these states holds it."""
    if isinstance(value, type):
        raise ModelError(
            f"durations is the class {value.__name__}, but must have its parameters, as in "
            "mx.durations.Poisson(rates). To learn them from data, use fit."
        )
    found = value if isinstance(value, Durations) else Table(value, normalize=normalize)
    return found._for_states(states)


def _steps(longest: int) -> Names:
    return Names(range(1, longest + 1), longest, "duration")


def widened(rows: Floats, width: int) -> Floats:
    """Cut the rows to `width`, or fill them out with zeros."""
    table = np.zeros((len(rows), width))
    table[:, : rows.shape[1]] = rows[:, :width]
    return table


def _after(rows: Floats) -> Floats:
    """Return the sum of the entries to the right of each."""
    return widened(np.cumsum(rows[:, ::-1], axis=1)[:, -2::-1], rows.shape[1])
