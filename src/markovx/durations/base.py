"""What a semi-Markov model asks of its durations.

An algorithm tabulates the first D steps and lets a geometric tail stand for the rest. That tail is
exact for a table or a geometric family. For the others it is an upper bound, so the algorithm can
tell from its own result whether D was enough for the data.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import check_result_size, generator_of, positions, whole_number
from markovx._core.errors import ModelError
from markovx._core.labelled import read_numbers, read_vector
from markovx._core.names import Names
from markovx._core.stochastic import read_only
from markovx._core.value import Value
from markovx._kernels.layout import Floats
from markovx.emissions.parameters import require, row_count, row_labels

LEAST_COUNT = 1e-200  # a state with fewer segments than this has none


class Durations(Value):
    """The distribution of a visit's length in each of N states. Column k is for k + 1 steps."""

    has_exact_tail: ClassVar[bool]
    """Whether `log_tail` is the truth from `horizon` on, and not only a bound."""

    _states: Names
    _is_labelled: bool

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self._states)

    @property
    def states(self) -> Sequence[Hashable] | None:
        """The labels of the rows, or None. A model's own durations follow its order, unlabelled."""
        return self._states.values if self._is_labelled else None

    @property
    @abstractmethod
    def means(self) -> Floats:
        """The mean number of steps, of shape (N,)."""

    @property
    @abstractmethod
    def n_parameters(self) -> int:
        """The number of free parameters."""

    @property
    @abstractmethod
    def horizon(self) -> int:
        """The steps to tabulate: beyond them the tail is exact, or has a mass below 1e-20."""

    def log_pmf(self, longest: int) -> Floats:
        """Return the (N, longest) log probabilities of lasting exactly 1, 2, ... steps.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.durations.Poisson([2.0]).log_pmf(2).round(2).tolist()
        [[-2.0, -1.31]]
        """
        return self._log_pmf(self._checked_width(longest))

    def log_survival(self, longest: int) -> Floats:
        """Return the (N, longest) log probabilities of lasting at least 1, 2, ... steps.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.durations.Poisson([2.0]).log_survival(2).round(2).tolist()
        [[0.0, -0.15]]
        """
        return self._log_survival(self._checked_width(longest))

    def pmf(self, longest: int) -> Floats:
        """Return the (N, longest) probabilities of lasting exactly 1, 2, ... steps.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.durations.Geometric([0.5]).pmf(3).round(3).tolist()
        [[0.5, 0.25, 0.125]]
        """
        return exp(self.log_pmf(longest))

    def survival(self, longest: int) -> Floats:
        """Return the (N, longest) probabilities of lasting at least 1, 2, ... steps.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.durations.Geometric([0.5]).survival(3).round(3).tolist()
        [[1.0, 0.5, 0.25]]
        """
        return exp(self.log_survival(longest))

    @abstractmethod
    def log_tail(self, longest: int) -> Floats:
        """Return for each state a bound on log(P(d + 1) / P(d)), for every d from `longest` on.

        It bounds the survival's ratios too. `longest` must be at least `horizon`.
        """

    def sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> NDArray[np.int64]:
        """Return a number of steps for each of `states`, which are positions."""
        return self._sample(positions(states, self.n_states, "states"), generator_of(rng))

    @abstractmethod
    def update(self, ended: Floats, censored: Floats, beyond: Floats | None = None) -> Self:
        """Return likelier durations: the M step. A state without data stays as it is.

        Parameters
        ----------
        ended : ndarray of shape (N, D)
            The expected number of visits that lasted exactly 1, ..., D steps.
        censored : ndarray of shape (N, D)
            Those that had lasted 1, ..., D steps when their sequence stopped, and so lasted at
            least that long.
        beyond : ndarray of shape (N,), optional
            If the last column also counts longer visits, their steps past the D-th. Only
            `Geometric` can use this: the others need a D that leaves it negligible.
        """

    @classmethod
    @abstractmethod
    def guess(cls, counts: Floats) -> Self:
        """Return a broad start for EM, from (N, D) rough counts that are positive in every row."""

    def take(self, states: Sequence[int] | NDArray[np.intp]) -> Self:
        """Return the durations of the states at these positions, which may repeat."""
        rows = positions(states, self.n_states, "states")
        arrays = {name: a[rows] for name, a in self._parameters().items() if name != "states"}
        return type(self)(**arrays)

    @abstractmethod
    def _sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> NDArray[np.int64]: ...

    @abstractmethod
    def _log_pmf(self, longest: int) -> Floats: ...

    def _log_survival(self, longest: int) -> Floats:
        # Summing from the far end keeps the smallest values accurate.
        logs = self.log_pmf(longest + self.horizon)
        with np.errstate(under="ignore"):
            sums: Floats = np.logaddexp.accumulate(logs[:, ::-1], axis=1)[:, ::-1]
        return sums[:, :longest] - sums[:, :1]

    def _checked_width(self, longest: int) -> int:
        longest = whole_number(longest, "longest")
        check_result_size(64 * self.n_states * longest, "The table of durations")
        return longest

    def _name_rows(self, states: Iterable[Hashable] | None, value: Any, what: str) -> None:
        labels = row_labels(value) if states is None else states
        self._states = Names(labels, row_count(value, what), "state")
        self._is_labelled = labels is not None

    def _read(self, value: Any, what: str, least: float, most: float) -> Floats:
        """Return a read-only number in a range for each state."""
        vector = read_vector(value, self._states, what, default=np.nan)
        valid = (vector >= least) & (vector <= most)
        require(valid, vector, self._states, what, f"be from {least:g} to {most:g}")
        return read_only(vector)

    def _for_states(self, states: Names) -> Self:
        """Return these durations as a model with these states holds them."""
        if self.n_states != len(states):
            raise ModelError(
                f"The durations have {self.n_states} states, but the transitions have "
                f"{len(states)}. Give the durations one row for each state."
            )
        if not self._is_labelled:
            return self
        if set(self._states) != set(states):
            raise ModelError(
                f"The durations' rows are labelled {list(self._states)[:8]}, but the states are "
                f"{list(states)[:8]}. Give the model the same names, with states=."
            )
        return self.take([self._states.index(name) for name in states])


def exp(logs: Floats) -> Floats:
    """Return probabilities, with 0 for what is too small and no warning about it."""
    with np.errstate(under="ignore"):
        return np.exp(logs)


def read_visits(value: Any, what: str) -> Floats:
    """Return counts of visits, with a row for each state and a column for each length."""
    counts = read_numbers(value, what)
    if counts.ndim != 2:
        raise ModelError(f"{what} has shape {counts.shape}, but must have shape (N, D).")
    return counts


def read_outcomes(ended: Any, censored: Any, n_states: int) -> tuple[Floats, Floats]:
    """Return counts of the visits that ended, and of those that were cut short."""
    ended, censored = read_visits(ended, "ended"), read_visits(censored, "censored")
    if ended.shape != censored.shape or len(ended) != n_states:
        raise ModelError(
            f"ended and censored have shapes {ended.shape} and {censored.shape}, but must have "
            f"one shape, with {n_states} rows."
        )
    return ended, censored


def mean_extra_steps(counts: Floats) -> Floats:
    """Return the mean number of steps after the first, from (N, D) counts; 0 for an empty row."""
    counts = read_visits(counts, "counts")
    means: Floats = counts @ np.arange(counts.shape[1]) / counts.sum(axis=1).clip(LEAST_COUNT)
    return means
