"""Read and check a decision process's rewards, discount and allowed actions."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from markovx._core.arguments import proportion
from markovx._core.errors import ModelError
from markovx._core.labelled import Floats, Matrix, read_matrix, read_vector
from markovx._core.names import Names
from markovx._core.stochastic import read_only
from markovx.chain.graphs import Mask, as_dense, as_graph, sources_of
from markovx.mdp.stack import by_action, holds_objects

# Sums of smaller rewards cannot overflow.
_LARGEST = 1e250
_RULE = f"finite, and below {_LARGEST:g} in size"


def read_discount(discount: Any) -> float:
    """Return the discount as a float from 0 to 1."""
    try:
        return proportion(discount, "discount")
    except ValueError as error:
        raise ModelError(*error.args) from None


def read_allowed(allowed: Any, states: Names, actions: Names) -> Mask:
    """Return which actions each state allows, as a read-only mask of shape (N, A)."""
    mask = np.ones((len(states), len(actions)), dtype=bool)
    if isinstance(allowed, Mapping) and not any(isinstance(x, Mapping) for x in allowed.values()):
        for state, names in allowed.items():
            mask[position_of(state, states, "allowed")] = read_set(names, actions, "allowed")
    elif allowed is not None:
        numbers = as_dense(read_matrix(allowed, states, actions, "allowed"))
        mask = numbers == 1
        _check_cells(mask | (numbers == 0), numbers, states, actions, "allowed", "True or False")
    if allowed is not None and not (has_action := mask.any(axis=1)).all():
        raise ModelError(
            f"State {states.values[int(has_action.argmin())]!r} has no allowed action. Allow one; "
            "a state that ends the process leads to itself, with reward 0."
        )
    mask.flags.writeable = False
    return mask


def read_set(members: Any, names: Names, what: str) -> Mask:
    """Return which of `names` are among `members`: one name, or a collection of them."""
    is_one = names.find(members) is not None or isinstance(members, str) or not np.iterable(members)
    mask, listed = np.zeros(len(names), dtype=bool), [members] if is_one else list(members)
    if len(listed) == len(names) > 2 and all(isinstance(x, Real) and x in (0, 1) for x in listed):
        raise ModelError(
            f"{what} is {reprlib.repr(listed)}, a mask, but must list {names.what}s by name."
        )
    for name in listed:
        # True equals 1, so a mask would pass for a list of names.
        if isinstance(name, bool | np.bool_) and not isinstance(names.values[0], bool):
            raise ModelError(f"{what} holds {name}, but must list {names.what}s by name.")
        mask[position_of(name, names, what)] = True
    return mask


def position_of(name: Any, names: Names, what: str) -> int:
    """Return the position of a name that the parameter `what` mentions."""
    position = names.find(name)
    if position is None:
        raise ModelError(f"In {what}: {names.describe_unknown(name)}")
    return position


def read_rewards(
    rewards: Any,
    transitions: Sequence[Matrix],
    states: Names,
    actions: Names,
    allowed: Mask | None = None,
) -> Floats:
    """Return the read-only expected rewards, of shape (N, A), and 0 where not allowed.

    They may be given by state (N,), by state and action (N, A), or by transition (A, N, N).
    """
    n_axes = count_axes(rewards)
    if n_axes == 1:
        table = np.repeat(read_vector(rewards, states, "rewards")[:, None], len(actions), axis=1)
    elif n_axes == 2:
        table = as_dense(read_matrix(rewards, states, actions, "rewards"))
    elif n_axes == 3:
        parts = zip(actions, transitions, by_action(rewards, actions, "rewards"), strict=True)
        table = np.column_stack(
            [
                _expected(matrix, read_matrix(part, states, states, f"rewards for action {name!r}"))
                for name, matrix, part in parts
            ]
        )
    else:
        n, n_actions = len(states), len(actions)
        raise ModelError(
            f"rewards has {n_axes} axes, but must have shape ({n}, {n_actions}), by state and "
            f"action; ({n_actions}, {n}, {n}), by transition; or ({n},), by state."
        )
    if allowed is not None and not allowed.all():
        table[~allowed] = 0
    if not -_LARGEST < table.min() <= table.max() < _LARGEST:
        rule = _RULE if allowed is None else f"{_RULE}. To forbid an action, use allowed="
        _check_cells(np.abs(table) < _LARGEST, table, states, actions, "rewards", rule)
    return read_only(np.ascontiguousarray(table))


def read_terminal(terminal: Any, states: Names) -> Floats:
    """Return the reward of ending in each state, which is 0 by default."""
    last = read_vector({} if terminal is None else terminal, states, "terminal")
    if not (valid := np.abs(last) < _LARGEST).all():
        s = int(valid.argmin())
        raise ModelError(
            f"terminal at state {states.values[s]!r} is {last[s]}, but must be {_RULE}."
        )
    return last


def count_axes(value: Any) -> int:
    """Return how deeply arrays, frames, lists and dicts nest, judging by their first entries."""
    if hasattr(value, "shape") and not holds_objects(value):
        return len(value.shape)
    if isinstance(value, Mapping):
        # An empty dict stands for zeros of any shape, so the first that is not empty decides.
        return (
            1 + count_axes(next((x for x in value.values() if not _is_empty(x)), {}))
            if value
            else 1
        )
    if isinstance(value, list | tuple | np.ndarray):
        return 1 + count_axes(next(iter(value), 0))
    return 0


def _is_empty(value: Any) -> bool:
    return isinstance(value, Mapping) and not value


def _expected(transitions: Matrix, rewards: Matrix) -> Floats:
    """Average each row's rewards, ignoring those of moves that cannot happen."""
    moves = as_graph(transitions)
    sources = sources_of(moves)
    if not len(sources):
        return np.zeros(moves.shape[0])
    with np.errstate(over="ignore"):
        earned = moves.data * rewards[sources, moves.indices]
    return np.bincount(sources, earned, minlength=moves.shape[0]).astype(np.float64, copy=False)


def _check_cells(
    valid: Mask, table: Floats, states: Names, actions: Names, what: str, rule: str
) -> None:
    if not valid.all():
        s, a = divmod(int(valid.argmin()), len(actions))
        raise ModelError(
            f"{what} at state {states.values[s]!r}, action {actions.values[a]!r} is "
            f"{table[s, a]}, but must be {rule}."
        )
