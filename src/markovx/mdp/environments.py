"""The table of one of Gymnasium's tabular environments, as a decision process's parameters."""

from __future__ import annotations

from typing import Any

import numpy as np

from markovx._core.errors import ModelError
from markovx._core.labelled import read_numbers

END = "end"


def read_environment(env: Any) -> dict[str, Any]:
    """Return the arguments of `MDP`, but for the discount.

    ``P[s][a]`` lists (probability, next state, reward, terminated), and may repeat a state. A move
    that terminates goes to a last, extra state, whatever state it names.
    """
    from scipy.sparse import csr_array

    inner = getattr(env, "unwrapped", env)
    if not hasattr(inner, "P"):
        raise ModelError(
            f"{type(inner).__name__} has no table of transitions, P. Give a tabular environment, "
            "such as FrozenLake, Taxi or CliffWalking."
        )
    n, n_actions = len(inner.P), int(inner.action_space.n)
    entries = [
        (s, a, *outcome) for s in range(n) for a in range(n_actions) for outcome in inner.P[s][a]
    ]
    entries += [(n, a, 1, n, 0, True) for a in range(n_actions)]
    table = read_numbers(entries, "P")
    states, actions, targets = table[:, [0, 1, 3]].astype(np.intp).T
    chances, paid, ends = table[:, [2, 4, 5]].T
    pairs = actions * (n + 1) + states
    shape = n_actions * (n + 1), n + 1
    moves = csr_array((chances, (pairs, np.where(ends, n, targets))), shape=shape)
    start = getattr(inner, "initial_state_distrib", np.full(n, 1 / n))
    return {
        "transitions": [moves[a * (n + 1) : (a + 1) * (n + 1)] for a in range(n_actions)],
        "rewards": np.bincount(pairs, chances * paid).reshape(n_actions, n + 1).T,
        "states": [*range(n), END],
        "initial": np.append(start, 0),
    }
