"""The Markov chain that users hold: it reads their input and names the results."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import check_result_size, whole_number
from markovx._core.labelled import Matrix
from markovx._core.sampling import Rows
from markovx._core.stochastic import StochasticMatrix, state_names
from markovx.chain.base import FiniteChain

if TYPE_CHECKING:
    from markovx._core.sampling import Seed


class MarkovChain(FiniteChain):
    """A Markov chain in discrete time, on N states.

    Parameters
    ----------
    transitions : matrix of shape (N, N)
        From the row's state to the column's. Dense or sparse, with or without labels.
    states : iterable of hashable, optional
        The names of the states. By default the labels of `transitions`, or else ``0..N-1``.
    initial : array_like of shape (N,), or dict, optional
        The probability of starting in each state. Uniform by default.
    normalize : bool, default False
        Accept any non-negative weights, and scale them.

    Examples
    --------
    >>> import markovx as mx
    >>> weather = mx.MarkovChain([[0.9, 0.1], [0.5, 0.5]], states=["sunny", "rainy"])
    >>> weather.hitting_time("rainy", start="sunny")
    10.0
    """

    _tick = 1

    def __init__(
        self,
        transitions: Any,
        *,
        states: Iterable[Hashable] | None = None,
        initial: Any = None,
        normalize: bool = False,
    ) -> None:
        self._states = names = state_names(states, transitions)
        self._transitions = StochasticMatrix(
            transitions, names, names, "transitions", normalize=normalize
        )
        self._set_initial(initial, normalize=normalize)

    @property
    def transitions(self) -> Matrix:
        """The probability of each move, of shape (N, N): sparse if it was given sparse."""
        return self._transitions.value

    def sample(
        self, length: int, *, start: Any = None, count: int | None = None, rng: Seed = None
    ) -> Any:
        """Simulate a path of `length` states, the start included. `count` adds a leading axis.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.MarkovChain([[0, 1], [1, 0]], states="ab").sample(3, start="a").tolist()
        ['a', 'b', 'a']
        """
        length = whole_number(length, "length")
        n_paths = 1 if count is None else whole_number(count, "count")
        check_result_size(n_paths * length * (4 + self._states.array.itemsize), "The sample")
        generator = np.random.default_rng(rng)
        starts = Rows.of_vector(self._start(start)).draw(np.zeros(n_paths, np.int32), generator)
        paths = self._states.take(self._rows.walk(starts, length, generator))
        return paths[0] if count is None else paths

    @property
    def _weights(self) -> Matrix:
        return self._transitions.value

    @cached_property
    def _rows(self) -> Rows:
        return Rows(*self._transitions.edges())

    def _parameters(self) -> dict[str, Any]:
        return {"transitions": self.transitions, **self._shared_parameters()}
