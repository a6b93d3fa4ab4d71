"""A finite horizon, by backward induction: ``v[t] = T v[t + 1]``, from the terminal values."""

from __future__ import annotations

from itertools import accumulate

import numpy as np

from markovx._core.arguments import check_result_size
from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx.mdp.bellman import Bellman, Greedy
from markovx.mdp.discounted import Found


def solve_finite(bellman: Bellman, horizon: int, terminal: Floats) -> Found:
    """Return values of shape (horizon + 1, N) and a policy of shape (horizon, N)."""
    check_result_size(12 * (horizon + 1) * bellman.n_states, "The solution")
    values = np.empty((horizon + 1, bellman.n_states))
    policy = np.empty((horizon, bellman.n_states), np.int32)
    values[horizon] = terminal
    greedy = Greedy(bellman)
    with progress(horizon, "Solving", "step") as advance:
        for t in reversed(range(horizon)):
            values[t], policy[t] = greedy.improve(values[t + 1]).values, greedy.policy
            advance(1)
    sizes = np.maximum(values.max(axis=1), -values.min(axis=1))[::-1]
    noises = (bellman.relative_noise * np.maximum(sizes[:-1], sizes[1:])).tolist()
    errors = accumulate(noises, lambda error, noise: bellman.discount * error + noise)
    return Found(values, policy, max(errors, default=0.0), horizon)
