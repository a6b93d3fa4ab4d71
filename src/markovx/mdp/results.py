"""What the solvers and the simulator of a decision process return."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.labelled import Floats
from markovx._core.names import Names, plain


@dataclass(frozen=True, eq=False)
class Solution:
    """The optimal values of a decision process, and a policy that earns them.

    Attributes
    ----------
    values : array of shape (N,)
        The best expected sum of discounted rewards from each state, or the least cost.
    indices : int32 array of shape (N,)
        The position of each state's action. `policy` has its name.
    error_bound : float
        No value is further than this from the optimum, rounding included. The policy earns the
        optimum to within twice this.
    converged : bool
        Whether `error_bound` is within the tolerance.
    iterations : int
        How many times the policy was improved.

    Examples
    --------
    >>> import markovx as mx
    >>> solution = mx.MDP([[[1]], [[1]]], [[1, 2]], 0.5, actions=["rest", "work"]).solve()
    >>> solution.action(0), solution.value(0), solution.q.tolist()
    ('work', 4.0, [[3.0, 4.0]])
    """

    values: Floats
    indices: NDArray[np.int32]
    error_bound: float
    converged: bool
    iterations: int
    _states: Names = field(repr=False)
    _actions: Names = field(repr=False)
    _back_up: Callable[[], Floats] = field(repr=False)

    @cached_property
    def policy(self) -> NDArray[Any]:
        """The name of each state's action, in the shape of `indices`."""
        return self._actions.take(self.indices)

    @cached_property
    def q(self) -> Floats:
        """The value of each action, on a last axis. One not allowed is infinitely bad."""
        return self._back_up()

    def action(self, state: Hashable) -> Hashable:
        """Return the name of the action to take in a state."""
        name: Hashable = plain(self.policy[self._states.index(state)])
        return name

    def value(self, state: Hashable) -> float:
        """Return the value of a state."""
        return float(self.values[self._states.index(state)])
