"""What chains in discrete and in continuous time answer in the same way."""

from __future__ import annotations

import reprlib
from abc import abstractmethod
from collections.abc import Hashable, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from markovx._core.arguments import check_result_size
from markovx._core.errors import DataError, ModelError
from markovx._core.kinds import is_series
from markovx._core.labelled import Floats, Matrix, read_vector
from markovx._core.named_states import NamedStates
from markovx._core.stochastic import probability_vector, read_only
from markovx.chain import passage
from markovx.chain.averages import asymptotic_variance
from markovx.chain.classes import CommunicatingClass, Partition
from markovx.chain.graphs import Indices, Mask
from markovx.chain.passage import Absorption
from markovx.chain.solvers import within_classes


class Process(NamedStates):
    """A process on named states, with a distribution to start from."""

    _initial: Floats

    @property
    def initial(self) -> Floats:
        """The probability of starting in each state, of shape (N,)."""
        return self._initial

    def _set_initial(self, initial: Any, *, normalize: bool | None = None) -> None:
        if initial is None:
            self._initial = read_only(np.full(self.n_states, 1 / self.n_states))
        else:
            self._initial = probability_vector(
                initial, self._states, "initial", normalize=normalize
            )

    def _shared_parameters(self) -> dict[str, Any]:
        """Return the constructor's `states` and `initial`, as None where they are the default."""
        return {
            "states": None if self._states.is_default else self.states,
            "initial": None if (self._initial == 1 / self.n_states).all() else self._initial,
        }

    def _start(self, start: Any) -> Floats:
        """Return the distribution that a ``start=`` argument stands for."""
        if start is None:
            return self._initial
        if isinstance(start, Mapping | list | np.ndarray) or is_series(start):
            return probability_vector(start, self._states, "start")
        vector = np.zeros(self.n_states)
        vector[self.index(start)] = 1
        return vector

    def _targets(self, targets: Any) -> Mask:
        """Return which states are among `targets`: one name, or a collection of them."""
        mask = self._states.mask(targets)
        if not mask.any():
            raise DataError("targets is empty. Name at least one state.")
        return mask

    def _names(self, positions: Indices) -> tuple[Hashable, ...]:
        return tuple(self._states.array[positions].tolist())


class FiniteChain(Process):
    """A chain whose long-run behaviour follows from the weights of its moves between states."""

    _tick: ClassVar[int]  # the time that a move takes: 1, or 0 in continuous time

    @property
    @abstractmethod
    def _weights(self) -> Matrix:
        """The transition matrix, or the generator."""

    @cached_property
    def classes(self) -> tuple[CommunicatingClass, ...]:
        """The communicating classes, in the order of their first states."""
        partition = self._partition
        names = self._names(partition.grouped)
        periods = partition.periods.tolist() if self._tick else [0] * partition.count
        spans = pairwise(partition.bounds.tolist())
        return tuple(
            CommunicatingClass(names[first:last], closed, period or None)
            for (first, last), closed, period in zip(
                spans, partition.closed.tolist(), periods, strict=True
            )
        )

    @property
    def is_irreducible(self) -> bool:
        """Whether every state can reach every other."""
        return self._partition.count == 1

    @property
    def absorbing_states(self) -> tuple[Hashable, ...]:
        """The states that are never left."""
        partition = self._partition
        absorbs = partition.closed & (np.diff(partition.bounds) == 1)
        return self._names(np.flatnonzero(absorbs[partition.labels]))

    @cached_property
    def is_reversible(self) -> bool:
        """Whether all states are recurrent, and every flow matches its reverse to 1e-9."""
        from markovx.chain.reversal import in_detailed_balance

        return in_detailed_balance(self._weights)

    def stationary(self) -> Floats:
        """Return the one distribution that the chain leaves unchanged, of shape (N,).

        Raises
        ------
        ModelError
            If there are several closed classes; `stationary_distributions` gives one for each.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.MarkovChain([[0.9, 0.1], [0.3, 0.7]]).stationary().round(2).tolist()
        [0.75, 0.25]
        """
        if not self.is_irreducible and len(closed := np.flatnonzero(self._partition.closed)) > 1:
            shown = [
                reprlib.repr(list(self._names(self._partition.members(c)))) for c in closed[:5]
            ]
            raise ModelError(
                f"The stationary distribution is not unique: there are {len(closed):,} closed "
                f"classes, {', '.join(shown)}{', ...' if len(closed) > 5 else ''}. "
                "Use stationary_distributions() for one per class."
            )
        return self._within_classes.copy()

    def stationary_distributions(self) -> Floats:
        """Return the stationary distribution of each closed class, of shape (K, N).

        Examples
        --------
        >>> import markovx as mx
        >>> mx.MarkovChain([[1, 0], [0, 1]]).stationary_distributions().tolist()
        [[1.0, 0.0], [0.0, 1.0]]
        """
        closed = np.flatnonzero(self._partition.closed)
        check_result_size(9 * len(closed) * self.n_states, "The table of stationary distributions")
        return np.where(self._partition.labels == closed[:, np.newaxis], self._within_classes, 0.0)

    def absorption(self) -> Absorption:
        """Return where the chain ends up from each transient state, and how long that takes.

        Examples
        --------
        >>> import markovx as mx
        >>> game = mx.MarkovChain([[1, 0, 0], [0.75, 0, 0.25], [0, 0, 1]])
        >>> game.absorption().probabilities.tolist()
        [[0.75, 0.25]]
        """
        partition = self._partition
        transient, *arrays = passage.absorption(self._weights, partition, tick=self._tick)
        ends = (self._names(partition.members(c)) for c in np.flatnonzero(partition.closed))
        absorbing = tuple(names[0] if len(names) == 1 else names for names in ends)
        return Absorption(self._names(transient), absorbing, *arrays)

    def hitting_probability(self, targets: Any, *, start: Any = None) -> Any:
        """Return the probability of ever being at one of `targets`, which is 1 at a target.

        Parameters
        ----------
        targets : name, or a collection of names
        start : name, or a dict of probabilities, optional
            Gives a float. Without it, the result has shape (N,).

        Examples
        --------
        >>> import markovx as mx
        >>> mx.MarkovChain([[1, 0, 0], [0.75, 0, 0.25], [0, 0, 1]]).hitting_probability(2, start=1)
        0.25
        """
        return self._from(start, passage.hitting_probability(self._weights, self._targets(targets)))

    def hitting_time(self, targets: Any, *, start: Any = None) -> Any:
        """Return the mean time to reach one of `targets`: 0 there, and inf if it may never happen.

        Parameters
        ----------
        targets : name, or a collection of names
        start : name, or a dict of probabilities, optional
            Gives a float. Without it, the result has shape (N,).

        Examples
        --------
        >>> import markovx as mx
        >>> mx.MarkovChain([[0.9, 0.1], [0.5, 0.5]]).hitting_time(1).tolist()
        [10.0, 0.0]
        """
        return self._from(start, passage.hitting_time(self._weights, self._targets(targets)))

    def long_run_mean(self, values: Any) -> float:
        """Return the long-run average of a function of the state.

        Parameters
        ----------
        values : array_like of shape (N,), or dict
            The function's value in each state. A dict's default is 0.

        Examples
        --------
        >>> import markovx as mx
        >>> round(mx.examples.weather().long_run_mean({"rainy": 12}), 6)
        2.0
        """
        return float(self.stationary() @ self._function(values))

    def asymptotic_variance(self, values: Any) -> float:
        """Return v such that the average of `values` over a long time t has variance ``v / t``.

        Examples
        --------
        >>> import markovx as mx
        >>> round(mx.examples.weather().asymptotic_variance({"rainy": 1}), 4)
        0.3241
        """
        function = self._function(values)
        return asymptotic_variance(self._weights, self.stationary(), function, self._tick)

    def _function(self, values: Any) -> Floats:
        vector = read_vector(values, self._states, "values")
        if not np.isfinite(vector).all():
            i = int(np.isfinite(vector).argmin())
            raise DataError(
                f"values at state {self.states[i]!r} is {vector[i]}, but must be finite."
            )
        return vector

    def _from(self, start: Any, values: Floats) -> Any:
        if start is None:
            return values
        weights = self._start(start)
        return float(weights[weights > 0] @ values[weights > 0])

    @cached_property
    def _partition(self) -> Partition:
        return Partition(self._weights)

    @cached_property
    def _within_classes(self) -> Floats:
        return within_classes(self._weights, self._partition)
