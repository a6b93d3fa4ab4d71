"""Textbook solvers of a decision process.

`transitions` has shape (A, N, N), and `rewards` (N, A), with ``-inf`` for an action not allowed.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def q_value(
    transitions: Floats, rewards: Floats, discount: float, values: Floats, state: int, action: int
) -> float:
    """Return an action's reward plus the discounted value that it is expected to lead to."""
    ahead = sum(p * value for p, value in zip(transitions[action, state], values, strict=True))
    return float(rewards[state, action] + discount * ahead)


def q_values(transitions: Floats, rewards: Floats, discount: float, values: Floats) -> Floats:
    """Return the Bellman backup of every state and action."""
    q = np.empty(rewards.shape)
    for state, action in np.ndindex(q.shape):
        q[state, action] = q_value(transitions, rewards, discount, values, state, action)
    return q


def value_iteration(
    transitions: Floats, rewards: Floats, discount: float, tolerance: float
) -> Floats:
    """Return the optimal values to within `tolerance`, for a discount below 1."""
    values: Floats = np.zeros(len(rewards))
    while True:
        previous = values
        values = q_values(transitions, rewards, discount, previous).max(axis=1)
        if discount * np.abs(values - previous).max() <= (1 - discount) * tolerance:
            return np.asarray(values)


def gauss_seidel(
    transitions: Floats, rewards: Floats, discount: float, values: Floats, order: Sequence[int]
) -> Floats:
    """Return the values after each state in turn has solved its best action's equation."""
    values = values.copy()
    for s in order:
        q = [q_value(transitions, rewards, discount, values, s, a) for a in range(len(transitions))]
        best = int(np.argmax(q))
        values[s] += (q[best] - values[s]) / (1 - discount * transitions[best, s, s])
    return values


def prune(transitions: Floats, kept: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Drop from `kept`, of shape (N, A), actions that may lead to a state with none, repeatedly."""
    kept, changed = kept.copy(), True
    while changed:
        changed = False
        for state, action in np.argwhere(kept):
            if transitions[action, state, ~kept.any(axis=1)].any():
                kept[state, action], changed = False, True
    return kept


def q_learning(
    transitions: Floats,
    rewards: Floats,
    discount: float,
    options: Sequence[tuple[Sequence[int], Floats]],
    steps: int,
    rate: float,
    rng: np.random.Generator,
) -> Floats:
    """Return the Q-values of the actions and then the options, learned from random actions.

    An option is an action and a probability of stopping for each state. It may start anywhere.
    """
    n_states, n_actions = rewards.shape
    q, state = np.zeros((n_states, n_actions + len(options))), 0
    for _ in range(steps):
        action = rng.integers(n_actions)
        after = int(rng.choice(n_states, p=transitions[action, state]))
        reward, best = rewards[state, action], q[after].max()
        q[state, action] += rate * (reward + discount * best - q[state, action])
        for o, (policy, stops) in enumerate(options, n_actions):
            if policy[state] == action:
                onward = stops[after] * best + (1 - stops[after]) * q[after, o]
                q[state, o] += rate * (reward + discount * onward - q[state, o])
        state = after
    return q
