"""The decision process that users hold: it reads their input and names the results."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np

from markovx._core.arguments import whole_number
from markovx._core.errors import ConvergenceWarning, ModelError
from markovx._core.labelled import Floats
from markovx.chain.base import Process
from markovx.chain.graphs import Graph, Mask
from markovx.mdp.bellman import Bellman
from markovx.mdp.discounted import METHODS, solve_discounted
from markovx.mdp.reading import read_allowed, read_discount, read_flag, read_rewards
from markovx.mdp.results import Solution
from markovx.mdp.stack import Stack, names_of


class MDP(Process):
    """A Markov decision process with N states and A actions.

    Parameters
    ----------
    transitions : array of shape (A, N, N), or a list or dict of A matrices
        For each action, from the row's state to the column's. Dense or sparse.
    rewards : matrix of shape (N, A), or of shape (A, N, N) or (N,)
        By state and action, by transition (in any form that `transitions` takes), or by state.
        The model keeps their expectation, of shape (N, A).
    discount : float
        From 0 to 1. At 1, values are total rewards, so the process must be able to end.
    states, actions : iterable of hashable, optional
        Their names. By default the labels of `transitions`, or else counted from 0.
    allowed : boolean matrix of shape (N, A), or dict, optional
        The actions open in each state. A dict lists them by name, for the states that do not
        allow all. The transitions and rewards of other actions are ignored.
    minimize : bool, default False
        Treat the rewards as costs. Values are then costs too.
    initial : array_like of shape (N,), or dict, optional
        Where simulations start. Uniform by default.
    normalize : bool, default False
        Accept any non-negative weights as probabilities, and scale them.

    Examples
    --------
    >>> import markovx as mx
    >>> machine = mx.MDP(
    ...     {"run": [[0.8, 0.2], [0, 1]], "repair": [[1, 0], [1, 0]]},
    ...     [[10, -5], [0, -5]],
    ...     0.9,
    ...     states=["working", "broken"],
    ... )
    >>> machine.solve().policy.tolist()
    ['run', 'repair']
    """

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        discount: float,
        *,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        allowed: Any = None,
        minimize: bool = False,
        initial: Any = None,
        normalize: bool = False,
    ) -> None:
        self._discount = read_discount(discount)
        self._minimize = read_flag(minimize, "minimize")
        self._states, self._actions = names, choices = names_of(transitions, states, actions)
        self._allowed = mask = read_allowed(allowed, names, choices)
        self._transitions = Stack(
            transitions, choices, names, names, "transitions", allowed=mask, normalize=normalize
        )
        self._rewards = read_rewards(rewards, self._transitions.matrices, names, choices, mask)
        self._set_initial(initial, normalize=normalize)

    @property
    def transitions(self) -> Floats | tuple[Graph, ...]:
        """An array of shape (A, N, N), or A sparse matrices. Rows not allowed are zero."""
        return self._transitions.value

    @property
    def rewards(self) -> Floats:
        """The expected reward or cost of each action in each state, of shape (N, A)."""
        return self._rewards

    @property
    def discount(self) -> float:
        """What a reward one step later is worth."""
        return self._discount

    @property
    def actions(self) -> Sequence[Hashable]:
        """The names of the actions, in the order of every array."""
        return self._actions.values

    @property
    def n_actions(self) -> int:
        """The number of actions."""
        return len(self._actions)

    @property
    def allowed(self) -> Mask:
        """Whether each state allows each action, of shape (N, A)."""
        return self._allowed

    @property
    def minimize(self) -> bool:
        """Whether the rewards are costs."""
        return self._minimize

    def solve(
        self, *, method: str = "auto", tolerance: float = 1e-6, max_iter: int = 100_000
    ) -> Solution:
        """Return the optimal values and a policy, with a proven bound on the error.

        Parameters
        ----------
        method : {"auto", "value", "policy", "modified", "linear"}
            Value iteration, policy iteration, modified policy iteration or the linear program.
            "auto" watches how fast the model mixes, and picks its steps to suit.
        tolerance : float
            The greatest error to accept in any value.
        max_iter : int
            The most iterations. Stopping short of the tolerance gives a ConvergenceWarning.

        Examples
        --------
        >>> import markovx as mx
        >>> solution = mx.MDP([[[1]]], [[1]], 0.999).solve()
        >>> round(solution.value(0), 6), solution.error_bound < 1e-6
        (1000.0, True)
        """
        if method not in METHODS:
            raise ValueError(f"method is {method!r}, but must be one of {', '.join(METHODS)}.")
        if not isinstance(tolerance, Real) or not 0 < float(tolerance) < np.inf:
            raise ValueError(f"tolerance is {tolerance!r}, but must be a positive number.")
        max_iter = whole_number(max_iter, "max_iter", least=1)
        if self._discount == 1:
            raise ModelError("discount is 1, but solve() needs one below 1.")
        found = solve_discounted(self._bellman, method, tolerance, max_iter)
        converged = bool(found.error_bound <= tolerance)
        if not converged:
            remedy = (
                'Raise max_iter, or use method="auto".'
                if found.iterations == max_iter
                else "Rounding allows no better proof for this model; raise the tolerance."
            )
            warnings.warn(
                f"After {found.iterations:,} iterations, the values are proven only to within "
                f"{found.error_bound:.1e}, not {tolerance:.1e}. {remedy}",
                ConvergenceWarning,
                stacklevel=2,
            )
        return Solution(
            self._signed(found.values),
            found.policy,
            found.error_bound,
            converged,
            found.iterations,
            self._states,
            self._actions,
            partial(self._q_values, found.values),
        )

    def _signed(self, amounts: Floats) -> Floats:
        """Turn costs into rewards to maximise, or back."""
        return 0.0 - amounts if self._minimize else amounts

    def _q_values(self, values: Floats) -> Floats:
        return self._signed(self._bellman.q_values(values))

    @cached_property
    def _bellman(self) -> Bellman:
        rewards = self._signed(self._rewards)
        if not self._allowed.all():
            rewards = np.where(self._allowed, rewards, -np.inf)
        return Bellman(self._transitions.matrices, rewards, self._discount)

    def _parameters(self) -> dict[str, Any]:
        return {
            "transitions": self.transitions,
            "rewards": self._rewards,
            "discount": self._discount,
            "actions": None if self._actions.is_default else self.actions,
            "allowed": None if self._allowed.all() else self._allowed,
            "minimize": self._minimize,
            **self._shared_parameters(),
        }
