"""A finite horizon, by backward induction: ``v[t] = T v[t + 1]``, from the terminal values."""

from __future__ import annotations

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
    greedy, error, worst = Greedy(bellman), 0.0, 0.0
    with progress(horizon, "Solving", "step") as advance:
        for t in reversed(range(horizon)):
            values[t], policy[t] = greedy.improve(values[t + 1]).values, greedy.policy
            error = bellman.discount * error + bellman.noise(values[t : t + 2])
            worst = max(worst, error)
            advance(1)
    return Found(values, policy, worst, horizon)
