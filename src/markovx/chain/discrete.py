"""What chains in discrete time share, whether or not their matrix changes with the step."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from markovx._core.arguments import check_result_size, whole_number
from markovx._core.encoding import Codes, Encoder
from markovx._core.labelled import Floats, Matrix
from markovx._core.observations import Observations, read_observations
from markovx._core.sampling import Positions, Rows
from markovx.chain.base import Process
from markovx.chain.evolution import for_each_step
from markovx.chain.graphs import Indices
from markovx.chain.likelihood import log_likelihoods, perplexities


class DiscreteProcess(Process):
    """A Markov process that moves once in each step."""

    @abstractmethod
    def _advance(self, rows: Floats, first: int, last: int) -> Floats:
        """Carry distributions of shape (K, N) from time `first` to time `last`."""

    @abstractmethod
    def _moves(self, sources: Codes, targets: Codes, begins: Indices, ends: Indices) -> Floats:
        """Return the probabilities of moves, as `likelihood.Moves` describes."""

    @property
    def _steady(self) -> tuple[Floats, Matrix] | None:
        """The initial distribution and the transition matrix, if that never changes."""
        return None

    def distribution(self, steps: Any, *, start: Any = None) -> Any:
        """Return the probability of each state after some steps.

        Parameters
        ----------
        steps : int, or a sequence of them
            One gives shape (N,), and a sequence gives a row for each.
        start : name, or a dict of probabilities, optional
            By default, `initial`.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.weather().distribution([1, 2], start="sunny").round(2).tolist()
        [[0.9, 0.1], [0.86, 0.14]]
        """

        def answer(times: list[int]) -> Floats:
            check_result_size(16 * len(times) * self.n_states, "The table of distributions")
            found, rows = np.empty((len(times), self.n_states)), self._start(start)[np.newaxis]
            for i, time in enumerate(times):
                found[i] = rows = self._advance(rows, times[i - 1] if i else 0, time)
            return found

        return for_each_step(steps, answer)

    def log_likelihood(self, x: Any) -> Any:
        """Return the log probability of each path, its start included: a float, or an array.

        It is ``-inf`` for an impossible path. Missing steps are summed over.

        Examples
        --------
        >>> import markovx as mx
        >>> round(mx.examples.weather().log_likelihood(["sunny", None, "rainy"]), 3)
        -2.659
        """
        data = read_observations(x, ())
        return data.by_sequence(self._score(data)[0])

    def perplexity(self, x: Any) -> Any:
        """Return ``exp(-log_likelihood / n)`` for each path of n observed steps."""
        data = read_observations(x, ())
        return data.by_sequence(perplexities(*self._score(data)))

    def _score(self, data: Observations) -> tuple[Floats, Indices]:
        return log_likelihoods(data, self._encoder, self._moves, self._steady)

    def _draw_starts(
        self, start: Any, count: int | None, length: int, rng: np.random.Generator
    ) -> Positions:
        """Return the first state of each path, if paths of this length fit in memory."""
        n_paths = 1 if count is None else whole_number(count, "count")
        name_size = 0 if self._states.is_default else 8 + self._states.array.itemsize
        check_result_size(n_paths * (8 + length * (4 + name_size)), "The sample")
        if start is not None and (position := self._states.find(start)) is not None:
            return np.full(n_paths, position, dtype=np.int32)
        rows = self._initial_rows if start is None else Rows.of_vector(self._start(start))
        return rows.draw(np.zeros(n_paths, dtype=np.int32), rng)

    @cached_property
    def _initial_rows(self) -> Rows:
        return Rows.of_vector(self._initial)

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._states)
