"""The policy of an option that heads for a subgoal: the best one if only arriving were rewarded."""

from __future__ import annotations

import numpy as np

from markovx.chain.graphs import Mask
from markovx.mdp.bellman import Bellman, Policy
from markovx.mdp.discounted import solve_discounted
from markovx.mdp.structure import Moves

_TOLERANCE = 1e-9
_MAX_ITER = 1_000


def head_for(bellman: Bellman, goals: Mask, region: Mask) -> tuple[Mask, Policy]:
    """Return the states of `region` from which a goal can be reached within it, and how."""
    allowed = np.isfinite(bellman.rewards)
    steps, direct = Moves(bellman.matrices).towards(goals, allowed & region[:, np.newaxis])
    inside = np.isfinite(steps) & ~goals
    if not inside.any():
        return inside, direct
    # Patient enough that the goal is still worth something from the farthest state.
    discount = 1 - 1 / max(steps[inside].max(), 10)
    matrices = bellman.ending_at(~inside).matrices
    rewards = np.where(allowed, (1 - discount) * goals[:, np.newaxis], -np.inf)
    found = solve_discounted(Bellman(matrices, rewards, discount), "auto", _TOLERANCE, _MAX_ITER)
    return inside, np.where(found.values > 4 * _TOLERANCE, found.policy, direct)
