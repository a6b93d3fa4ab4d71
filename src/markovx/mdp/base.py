"""What every decision process has, whether its state is seen or hidden."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

from markovx._core.labelled import Floats
from markovx._core.names import Names
from markovx._core.notebook import labelled
from markovx.chain.base import Process

Amounts = TypeVar("Amounts", float, Floats)


class DecisionProcess(Process):
    """A process whose named actions earn discounted rewards, or incur costs."""

    _actions: Names
    _rewards: Floats
    _discount: float
    _minimize: bool

    @property
    def actions(self) -> Sequence[Hashable]:
        """The names of the actions, in the order of every array."""
        return self._actions.values

    @property
    def n_actions(self) -> int:
        """The number of actions."""
        return len(self._actions)

    @property
    def rewards(self) -> Floats:
        """The expected reward or cost of each action in each state, of shape (N, A)."""
        return self._rewards

    @property
    def discount(self) -> float:
        """What a reward one step later is worth."""
        return self._discount

    @property
    def minimize(self) -> bool:
        """Whether the rewards are costs."""
        return self._minimize

    def _shown(self) -> dict[str, Any]:
        return labelled(super()._shown(), rewards=("states", "actions"))


def signed(amounts: Amounts, minimize: bool) -> Amounts:
    """Turn costs into rewards to maximise, or back."""
    return 0.0 - amounts if minimize else amounts
