"""Read a user's policy as a probability for each state and action, and mix matrices by it."""

from __future__ import annotations

import reprlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from markovx._core.errors import ModelError
from markovx._core.kinds import is_instance, is_sparse
from markovx._core.labelled import Floats, Matrix
from markovx._core.names import Names
from markovx._core.stochastic import StochasticMatrix
from markovx.chain.graphs import Indices, Mask, as_dense, as_graph
from markovx.mdp.bellman import Policy
from markovx.mdp.reading import position_of
from markovx.mdp.results import Plan


def read_policy(
    policy: Any, states: Names, actions: Names, allowed: Mask, *, partial: bool = False
) -> Floats:
    """Return the probabilities, of shape (N, A).

    If `partial`, a dict may leave states out, and a lone action applies only where it is allowed.
    """
    policy = by_state(policy, states)
    weights = _weights(policy, states, actions)
    if partial and actions.find(policy) is not None:
        weights *= allowed
    if not partial and not (is_given := weights.any(axis=1)).all():
        raise ModelError(
            f"policy has no action for state {states.values[int(is_given.argmin())]!r}. "
            "Give one for every state."
        )
    _check_allowed(weights > 0, states, actions, allowed)
    return weights


def read_schedule(plan: Plan, steps: int, states: Names, actions: Names, allowed: Mask) -> Policy:
    """Return the first `steps` rows of a policy that changes with time."""
    if plan._states != states or plan._actions != actions:
        raise ModelError("policy is for a model with other states or actions. Solve this one.")
    if steps > len(plan.indices):
        raise ValueError(f"steps is {steps}, but the policy's horizon is {len(plan.indices)}.")
    taken = np.zeros(allowed.shape, dtype=bool)
    taken[np.arange(len(states)), plan.indices[:steps]] = True
    _check_allowed(taken, states, actions, allowed)
    return plan.indices[:steps]


def by_state(policy: Any, states: Names | None = None) -> Any:
    """Turn a solution or a Series into a dict, or into an array if it follows `states`."""
    if isinstance(policy, Plan):
        if policy.indices.ndim > 1:
            raise ModelError("This policy changes with time. Give one row of it, or simulate it.")
        if policy._states == states:
            return policy.policy
        return dict(zip(policy._states, policy.policy.tolist(), strict=True))
    if is_instance(policy, "pandas", "Series"):
        is_labelled = not policy.index.identical(policy.reset_index(drop=True).index)
        return policy.to_dict() if is_labelled else policy.to_numpy()
    return policy


def mixed(matrices: Sequence[Matrix], weights: Floats) -> Matrix:
    """Return the transitions under a policy."""
    total: Any = None
    for a in np.flatnonzero(weights.any(axis=0)).tolist():
        part = matrices[a] * weights[:, a, np.newaxis]
        part = as_graph(part) if is_sparse(part) else part
        total = part if total is None else total + part
    result: Matrix = total
    return result


def _weights(policy: Any, states: Names, actions: Names) -> Floats:
    if actions.find(policy) is not None or isinstance(policy, str) or not np.iterable(policy):
        return _certain(np.full(len(states), position_of(policy, actions, "policy")), actions)
    if isinstance(policy, Mapping):
        if not any(isinstance(choice, Mapping) for choice in policy.values()):
            weights = np.zeros((len(states), len(actions)))
            weights[_positions(policy, states), _positions(policy.values(), actions)] = 1
            return weights
        used = np.zeros(len(states), dtype=bool)
        used[_positions(policy, states)] = True
        rows = {state: _row(choice, actions) for state, choice in policy.items()}
        return as_dense(StochasticMatrix(rows, states, actions, "policy", used=used).value).copy()
    if _is_table(policy, actions):
        return as_dense(StochasticMatrix(policy, states, actions, "policy").value).copy()
    names = policy.tolist() if isinstance(policy, np.ndarray) else list(policy)
    if len(names) != len(states):
        raise ModelError(
            f"policy has {len(names)} actions, but needs one for each of the {len(states)} states."
        )
    return _certain(_positions(names, actions), actions)


def _positions(listed: Collection[Any], names: Names) -> Indices:
    try:
        return np.fromiter(map(names.positions.__getitem__, listed), np.intp)
    except (KeyError, TypeError):
        unknown = next(name for name in listed if names.find(name) is None)
        raise ModelError(f"In policy: {names.describe_unknown(unknown)}") from None


def _row(choice: Any, actions: Names) -> Any:
    if isinstance(choice, Mapping):
        return choice
    position_of(choice, actions, "policy")
    return {choice: 1}


def _check_allowed(taken: Mask, states: Names, actions: Names, allowed: Mask) -> None:
    if (forbidden := taken & ~allowed).any():
        s, a = divmod(int(forbidden.argmax()), len(actions))
        raise ModelError(
            f"policy takes action {actions.values[a]!r} in state {states.values[s]!r}, which does "
            f"not allow it. Choose among {reprlib.repr(actions.array[allowed[s]].tolist())}."
        )


def _is_table(policy: Any, actions: Names) -> bool:
    """Tell rows of probabilities from names, which may be tuples."""
    if len(getattr(policy, "shape", ())) > 1:
        return True
    first = policy[0] if isinstance(policy, list | tuple) and policy else None
    return np.iterable(first) and not isinstance(first, str) and actions.find(first) is None


def _certain(choices: Indices, actions: Names) -> Floats:
    weights = np.zeros((len(choices), len(actions)))
    weights[np.arange(len(choices)), choices] = 1
    return weights
