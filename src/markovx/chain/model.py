"""The Markov chain that users hold: it reads their input and names the results."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cached_property
from math import inf, lcm, log
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import generator_of, whole_number
from markovx._core.encoding import Codes
from markovx._core.errors import ModelError
from markovx._core.labelled import Floats, Matrix
from markovx._core.sampling import Rows
from markovx._core.sequences import Sequences
from markovx._core.stochastic import StochasticMatrix, state_names
from markovx.chain import evolution, mixing, passage
from markovx.chain.base import FiniteChain
from markovx.chain.discrete import DiscreteProcess
from markovx.chain.fitting import ChainFit, Counting, Unset
from markovx.chain.graphs import Indices
from markovx.chain.likelihood import homogeneous_moves
from markovx.chain.reversal import log_least_mass, reversed_weights
from markovx.chain.spectrum import spectral_gap

if TYPE_CHECKING:
    from markovx._core.sampling import Seed

# Distances below this are rounding error.
_MIN_EPSILON = 1e-12


class MarkovChain(FiniteChain, DiscreteProcess):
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

    @classmethod
    def fit(
        cls,
        x: Any,
        *,
        states: Iterable[Hashable] | None = None,
        absorbing: Any = None,
        end: Hashable = Unset.UNSET,
        smoothing: float | None = 0,
    ) -> ChainFit:
        """Estimate a chain by counting its moves. Pairs that touch a missing step are skipped.

        Parameters
        ----------
        x : sequence or batch
            Of any hashable symbols.
        states : iterable of hashable, optional
            By default those found, sorted.
        absorbing : name, or a collection of names, optional
            The states that are never left.
        end : hashable or None, optional
            An absorbing state to append to each sequence that stops outside one. It must be given
            if only some sequences end in an absorbing state; None means "still going".
        smoothing : float, default 0
            A count to add to every move and every start.

        Returns
        -------
        Fit
            Which also has `counts` and `confidence_intervals()`.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.MarkovChain.fit("aabab").counts.tolist()
        [[1, 2], [1, 0]]
        """
        return Counting(absorbing, end, smoothing).fit(cls, x, states)

    @property
    def transitions(self) -> Matrix:
        """The probability of each move, of shape (N, N): sparse if it was given sparse."""
        return self._transitions.value

    @property
    def period(self) -> int:
        """The period of the closed class; of several, their least common multiple."""
        partition = self._partition
        return lcm(*np.unique(partition.periods[partition.closed]).tolist())

    @property
    def is_ergodic(self) -> bool:
        """Whether the chain is irreducible and aperiodic."""
        return self.is_irreducible and self.period == 1

    def transition_matrix(self, steps: int) -> Matrix:
        """Return the probability of each move in `steps` steps, of shape (N, N).

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.weather().transition_matrix(2).round(2).tolist()
        [[0.86, 0.14], [0.7, 0.3]]
        """
        return evolution.power(self.transitions, whole_number(steps, "steps"))

    def return_time(self, state: Hashable = None) -> Any:
        """Return the mean time to come back to a state, or to each: inf if it is transient.

        Examples
        --------
        >>> import markovx as mx
        >>> round(mx.examples.weather().return_time("rainy"), 6)
        6.0
        """
        with np.errstate(divide="ignore", over="ignore"):
            times = 1 / self._within_classes
        return times if state is None else float(times[self.index(state)])

    def length_probability(self, steps: Any, stop: Any, *, start: Any = None) -> Any:
        """Return the total probability of all the paths that first reach `stop` after `steps`.

        Parameters
        ----------
        steps : int, or a sequence of them
            The number of states before the stop.
        stop : name, or a collection of names
        start : name, or a dict of probabilities, optional

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.weather().length_probability([1, 2], "rainy", start="sunny").round(2)
        array([0.1 , 0.09])
        """
        stops, first = self._targets(stop), self._start(start)
        return evolution.for_each_step(
            steps, lambda times: passage.first_arrivals(self.transitions, stops, first, times)
        )

    def reversed(self) -> MarkovChain:
        """Return the chain run backward in time from its stationary state, where it starts.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.MarkovChain([[0, 1, 0], [0, 0, 1], [1, 0, 0]]).reversed().sample(3, start=2)
        array([2, 1, 0], dtype=int32)
        """
        mass = self._within_classes
        if self.is_reversible:
            return self.replace(initial=mass, normalize=True)
        if mass.min() < np.finfo(np.float64).tiny:
            raise ModelError(
                f"State {self.states[int(mass.argmin())]!r} has stationary probability "
                f"{mass.min():g} (it is transient, or too rare for float64), so the way back from "
                "it is undefined. Leave it out."
            )
        backward = reversed_weights(self.transitions, mass)
        return self.replace(transitions=backward, initial=mass, normalize=True)

    def distance_to_stationary(self, steps: Any, *, start: Any = None) -> Any:
        """Return the total variation distance from the stationary distribution after `steps`.

        It is from the worst start, unless one is given. Several `steps` give an array.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.weather().distance_to_stationary([0, 1]).round(3).tolist()
        [0.833, 0.333]
        """
        target, first = self.stationary(), None if start is None else self._start(start)
        return evolution.for_each_step(
            steps, lambda times: mixing.distances(self.transitions, target, first, times)
        )

    def mixing_time(self, *, epsilon: float = 0.25, start: Any = None) -> float:
        """Return the first step at which `distance_to_stationary` is at most `epsilon`.

        It is inf for a chain that never settles: one that is periodic, or has several closed
        classes.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.MarkovChain([[0.01, 0.99], [0.99, 0.01]]).mixing_time(epsilon=0.01)
        194
        """
        _check_epsilon(epsilon)
        first = None if start is None else self._start(start)
        if not self._settles:
            return inf
        return mixing.mixing_time(self.transitions, self.stationary(), first, epsilon)

    def spectral_gap(self) -> float:
        """Return 1 less the second-largest modulus of an eigenvalue.

        Examples
        --------
        >>> import markovx as mx
        >>> round(mx.examples.weather().spectral_gap(), 6)
        0.6
        """
        return self._gap

    def mixing_time_bound(self, *, epsilon: float = 0.25) -> float:
        """Return ``log(1 / (epsilon * min(stationary))) / gap``, for a reversible chain.

        Rounded up, it is at least `mixing_time`, and it costs far less on a large chain.

        Examples
        --------
        >>> import markovx as mx
        >>> round(mx.examples.weather().mixing_time_bound(), 1)
        5.3
        """
        _check_epsilon(epsilon)
        if not self.is_reversible:
            raise ModelError(
                "The spectral bound holds only for a reversible chain, and this one is not. "
                "Use mixing_time()."
            )
        if not self._gap:
            return inf
        return -(log(epsilon) + log_least_mass(self.transitions)) / self._gap

    def sample(
        self,
        length: int,
        *,
        start: Any = None,
        until: Any = None,
        count: int | None = None,
        rng: Seed = None,
    ) -> Any:
        """Simulate a path, as an array of names.

        Parameters
        ----------
        length : int
            The number of states, the start included. With `until`, the most.
        start : name, or a dict of probabilities, optional
            By default, `initial`.
        until : name, or a collection of names, optional
            A path ends at the first of these that it reaches.
        count : int, optional
            Adds a leading axis or, with `until`, gives `Sequences`.
        rng : seed or Generator, optional

        Examples
        --------
        >>> import markovx as mx
        >>> mx.MarkovChain([[0, 1], [1, 0]], states="ab").sample(3, start="a").tolist()
        ['a', 'b', 'a']
        """
        length, generator = whole_number(length, "length"), generator_of(rng)
        starts = self._draw_starts(start, count, length if until is None else 1, generator)
        if until is None:
            paths = self._states.take(self._rows.walk(starts, length, generator))
            return paths[0] if count is None else paths
        codes, lengths = self._rows.walk_until(starts, self._targets(until), length, generator)
        names = self._states.take(codes)
        return names if count is None else Sequences(names, lengths)

    def _advance(self, rows: Floats, first: int, last: int) -> Floats:
        return evolution.advance(rows, self.transitions, last - first)

    def _moves(self, sources: Codes, targets: Codes, begins: Indices, ends: Indices) -> Floats:
        return homogeneous_moves(self._initial, self.transitions, sources, targets, ends - begins)

    @property
    def _steady(self) -> tuple[Floats, Matrix]:
        return self._initial, self.transitions

    @property
    def _settles(self) -> bool:
        return self._partition.closed.sum() == 1 and self.period == 1

    @cached_property
    def _gap(self) -> float:
        if not self._settles:
            return 0.0
        return spectral_gap(self.transitions, self._partition, self.stationary())

    @property
    def _weights(self) -> Matrix:
        return self._transitions.value

    @cached_property
    def _rows(self) -> Rows:
        return Rows(*self._transitions.edges())

    def _parameters(self) -> dict[str, Any]:
        return {"transitions": self.transitions, **self._shared_parameters()}


def _check_epsilon(epsilon: float) -> None:
    if not (isinstance(epsilon, float | np.floating) and _MIN_EPSILON <= epsilon < 1):
        raise ValueError(f"epsilon is {epsilon!r}, but must be from {_MIN_EPSILON} up to below 1.")
