"""Policies for a POMDP: alpha vectors over beliefs, and graphs that need no belief."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import items_of, true_or_false, whole_number
from markovx._core.arrays import packed
from markovx._core.errors import DataError, ModelError
from markovx._core.labelled import Floats, read_matrix, read_numbers, shape_of
from markovx._core.names import Names, plain
from markovx._core.value import Value
from markovx.chain.graphs import as_dense
from markovx.mdp.base import signed
from markovx.mdp.reading import position_of
from markovx.pomdp.backup import Plans, best_at, lay_out
from markovx.pomdp.reading import read_beliefs
from markovx.pomdp.tables import Positions

MOST_ACTIONS = 1 << 24


class _Nodes(Value):
    """Numbered plans, each of which starts with an action."""

    def _set_actions(self, actions: Any, choices: Iterable[Hashable] | None, count: int) -> None:
        listed = [plain(name) for name in actions] if np.iterable(actions) else []
        if len(listed) != count or not count:
            raise ModelError(
                f"There are {len(listed)} actions for {count} plans. A policy needs at least one "
                "plan, and an action for each."
            )
        if choices is not None:
            choices = items_of(choices, "choices")
            self._choices = Names(choices, len(choices), "action")
        elif all(type(name) is int and 0 <= name < MOST_ACTIONS for name in listed):
            self._choices = Names(None, max(listed) + 1, "action")
        else:
            distinct = list(dict.fromkeys(listed))
            self._choices = Names(distinct, len(distinct), "action")
        self._has_choices = choices is not None
        places = [position_of(name, self._choices, "actions") for name in listed]
        self._indices = np.array(places, dtype=np.int32)
        self._indices.flags.writeable = False

    @property
    def actions(self) -> NDArray[Any]:
        """The name of each plan's first action, of shape (K,)."""
        return self._choices.take(self._indices)

    @property
    def choices(self) -> Sequence[Hashable] | None:
        """All the model's actions, in order, if they are known."""
        return self._choices.values if self._has_choices else None

    def __len__(self) -> int:
        return len(self._indices)

    def positions_among(self, actions: Names | None) -> Positions:
        """Return the position of each plan's action among a model's, or among `choices`.

        Without `choices`, whole numbers are positions already, as they are in a policy file.
        """
        is_numbered = self._choices.is_default and not self._has_choices
        if actions is None:
            if not (is_numbered or self._has_choices):
                raise ModelError(
                    "This format numbers the actions, and the policy does not know their order. "
                    "Give it choices=, or use model.adopt(policy)."
                )
            return self._indices
        if is_numbered and len(self._choices) <= len(actions):
            return self._indices
        used, places = np.unique(self._indices, return_inverse=True)
        found = [position_of(self._choices.values[i], actions, "the policy") for i in used.tolist()]
        return np.array(found, dtype=np.int32)[places]

    def _action_parameters(self) -> dict[str, Any]:
        names = self._choices.values
        return {"actions": tuple(names[i] for i in self._indices.tolist()), "choices": self.choices}


class PolicyGraph(_Nodes):
    """A finite-state controller: act as the node says, and move on by the observation.

    Parameters
    ----------
    actions : sequence of K names
        Each node's action.
    successors : array_like of shape (K, O)
        The next node after each observation, in the model's order.
    choices : iterable of hashable, optional
        All the model's actions, in order.

    Examples
    --------
    >>> import markovx as mx
    >>> hasty = mx.PolicyGraph(["listen", "open-right", "open-left"], [[1, 2], [0, 0], [0, 0]])
    >>> round(mx.examples.tiger().evaluate(hasty).value([0.5, 0.5]), 2)
    -73.59
    """

    def __init__(
        self, actions: Any, successors: Any, *, choices: Iterable[Hashable] | None = None
    ) -> None:
        self._successors = _read_successors(successors, None)
        self._set_actions(actions, choices, len(self._successors))

    @property
    def successors(self) -> Positions:
        """The next node after each observation, of shape (K, O)."""
        return self._successors

    def _parameters(self) -> dict[str, Any]:
        return {**self._action_parameters(), "successors": self._successors}


class AlphaPolicy(_Nodes):
    """A value function that is the best of K linear ones, each with the action that earns it.

    Parameters
    ----------
    alphas : matrix of shape (K, N)
        Each plan's value in each state.
    actions : sequence of K names
        Each plan's first action.
    states, choices : iterable of hashable, optional
        The model's states and all its actions, in order.
    minimize : bool, default False
        The values are costs, so the least is best.
    successors : array_like of shape (K, O), optional
        The plan that follows each observation: one of the next step's, or else of these.
    later : sequence of AlphaPolicy, optional
        With a finite horizon, the policies of steps 1, 2 and so on.

    Examples
    --------
    >>> import markovx as mx
    >>> policy = mx.AlphaPolicy([[1, 0], [0, 2]], ["left", "right"])
    >>> policy.action([0.9, 0.1]), policy.value([0.5, 0.5])
    ('left', 1.0)
    """

    def __init__(
        self,
        alphas: Any,
        actions: Any,
        *,
        states: Iterable[Hashable] | None = None,
        choices: Iterable[Hashable] | None = None,
        minimize: bool = False,
        successors: Any = None,
        later: Sequence[AlphaPolicy] | None = None,
    ) -> None:
        self._alphas, self._states = read_alphas(alphas, states)
        self._set_actions(actions, choices, len(self._alphas))
        self._minimize = true_or_false(minimize, "minimize")
        self._later = () if later is None else tuple(items_of(later, "later"))
        for step, policy in enumerate(self._later, 1):
            if not isinstance(policy, AlphaPolicy) or policy._kind() != self._kind():
                raise ModelError(
                    f"The policy of step {step} must be an AlphaPolicy with the same states, "
                    "choices and minimize as the first."
                )
        self._successors = None if successors is None else _read_successors(successors, len(self))

    @property
    def alphas(self) -> Floats:
        """Each plan's value in each state, of shape (K, N)."""
        return self._alphas

    @property
    def states(self) -> Sequence[Hashable]:
        """The names of the states."""
        return self._states.values

    @property
    def minimize(self) -> bool:
        """Whether the values are costs."""
        return self._minimize

    @property
    def successors(self) -> Positions | None:
        """The plan that follows each observation, of shape (K, O), if it is known."""
        return self._successors

    @property
    def later(self) -> tuple[AlphaPolicy, ...]:
        """With a finite horizon, the policies of steps 1, 2 and so on."""
        return self._later

    @property
    def graph(self) -> PolicyGraph:
        """The plans as a controller. With a finite horizon, each step's nodes follow the last's."""
        stages = [self, *self._later]
        if self._successors is None or any(stage._successors is None for stage in stages[:-1]):
            raise ModelError(
                'This policy does not know its successors. Solve with method="exact", "pbvi" or '
                '"perseus" for one that does.'
            )
        ends = np.cumsum([len(stage) for stage in stages])
        links = [stage._successors + end for stage, end in zip(stages[:-1], ends, strict=False)]
        last = np.arange(ends[-1] - len(stages[-1]), ends[-1])[:, None]
        links.append(last.repeat(self._successors.shape[1], 1) if links else self._successors)
        actions = [name for stage in stages for name in stage._action_parameters()["actions"]]
        return PolicyGraph(actions, np.concatenate(links), choices=self.choices)

    def action(self, belief: Any, *, step: int = 0) -> Any:
        """Return the best action at a belief, or an array of them for beliefs of shape (B, N).

        Parameters
        ----------
        belief : array_like of shape (N,) or (B, N), dict, or a state's name
        step : int, default 0
            With a finite horizon, how many actions have been taken.
        """
        stage, (beliefs, is_one) = self.at(step), read_beliefs(belief, self._states)
        indices = stage._indices[stage.best(beliefs)[0]]
        return stage._choices.values[indices[0]] if is_one else stage._choices.take(indices)

    def value(self, belief: Any, *, step: int = 0) -> Any:
        """Return the value at a belief, or an array of them. The arguments are `action`'s."""
        beliefs, is_one = read_beliefs(belief, self._states)
        values = signed(self.at(step).best(beliefs)[1], self._minimize)
        return float(values[0]) if is_one else values

    def at(self, step: int) -> AlphaPolicy:
        """Return the policy of a step, counted from 0. Without a horizon, that is this one."""
        if whole_number(step, "step") > len(self._later) > 0:
            raise ValueError(
                f"step is {step}, but the policy's horizon has only {len(self._later) + 1} steps, "
                "counted from 0. Solve for a longer horizon."
            )
        return self._later[step - 1] if step and self._later else self

    def best(self, beliefs: Floats) -> tuple[Positions, Floats]:
        """Return the best plan and its value as a reward, for checked beliefs of shape (B, N)."""
        if not isinstance(beliefs, np.ndarray) or beliefs.shape[1:] != self._alphas.shape[1:]:
            raise DataError(f"beliefs must be an array of shape (B, {self._alphas.shape[1]}).")
        return best_at(self._vectors, packed(beliefs, np.float64))

    @cached_property
    def _vectors(self) -> Any:
        return lay_out(signed(self._alphas, self._minimize))

    @classmethod
    def _of_stages(
        cls, stages: Sequence[Plans], states: Names, choices: Names, minimize: bool
    ) -> AlphaPolicy:
        """Take over a solver's plans for each step, which may be too many to check or copy."""

        def named(plans: Plans) -> AlphaPolicy:
            alphas, actions, successors = plans
            alphas = signed(alphas, minimize)
            for array in (alphas, actions) if successors is None else (alphas, actions, successors):
                array.flags.writeable = False
            policy = cls.__new__(cls)
            vars(policy).update(
                _alphas=alphas,
                _indices=actions,
                _successors=successors,
                _states=states,
                _choices=choices,
                _has_choices=True,
                _minimize=minimize,
                _later=(),
            )
            return policy

        # Steps that share their plans share a policy.
        first, later = named(stages[0]), stages[1:]
        distinct = dict(zip(map(id, later), later, strict=True))
        policies = {key: named(plans) for key, plans in distinct.items()}
        first._later = tuple(map(policies.__getitem__, map(id, later)))
        return first

    def _kind(self) -> tuple[Any, ...]:
        return self._states, self.choices, self._minimize

    def _parameters(self) -> dict[str, Any]:
        return {
            "alphas": self._alphas,
            **self._action_parameters(),
            "states": None if self._states.is_default else self.states,
            "minimize": self._minimize,
            "successors": self._successors,
            "later": self._later or None,
        }


def read_alphas(alphas: Any, states: Iterable[Hashable] | None) -> tuple[Floats, Names]:
    """Return a read-only copy of alpha vectors, and the names of their columns."""
    shape = shape_of(alphas, "alphas")
    if len(shape) != 2 or 0 in shape:
        raise ModelError(
            f"alphas has shape {shape}, but must have a row for each plan and a column for each "
            "state."
        )
    names = states if isinstance(states, Names) else Names(states, shape[1], "state")
    table = as_dense(read_matrix(alphas, Names(None, shape[0], "plan"), names, "alphas"))
    if not np.isfinite([table.min(), table.max()]).all():
        k, s = np.argwhere(~np.isfinite(table))[0]
        raise ModelError(
            f"alphas at row {k}, state {names.values[s]!r} is {table[k, s]}, but must be finite."
        )
    table.flags.writeable = False
    return table, names


def _read_successors(successors: Any, count: int | None) -> Positions:
    """Read a graph's links. Given `count`, they may lead to another step's plans."""
    table = read_numbers(successors, "successors")
    if table.ndim != 2 or 0 in table.shape or count not in (None, len(table)):
        raise ModelError(
            f"successors has shape {table.shape}, but must have a row for each plan and a column "
            "for each observation."
        )
    n_targets = len(table) if count is None else np.iinfo(np.int32).max
    is_valid = (table >= 0) & (table < n_targets) & (table == np.floor(table))
    if not is_valid.all():
        k, o = np.argwhere(~is_valid)[0]
        raise ModelError(
            f"successors at row {k}, column {o} is {table[k, o]:g}, but must be the number of a "
            f"plan, from 0 to {n_targets - 1}."
        )
    found = table.astype(np.int32)
    found.flags.writeable = False
    return found
