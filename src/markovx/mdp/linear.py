"""The optimal values as a linear program: the least v with ``v >= r + discount * P v``."""

from __future__ import annotations

from typing import Any

import numpy as np

from markovx._core.labelled import Floats
from markovx.chain.graphs import Mask, as_graph
from markovx.mdp.bellman import Bellman, magnitude


def linear_program(bellman: Bellman, may_rest: Mask | None = None) -> Floats | None:
    """Solve the program with HiGHS. States that `may_rest` are worth at least 0.

    Return None if it finds no solution, as when the values are infinite.
    """
    from scipy.optimize import linprog
    from scipy.sparse import eye_array, vstack

    n = bellman.n_states
    rewards = bellman.rewards.T.ravel()
    allowed = np.flatnonzero(np.isfinite(rewards))
    # HiGHS's tolerances are absolute.
    scale = magnitude(rewards[allowed]) or 1.0
    blocks = [bellman.discount * as_graph(matrix) - eye_array(n) for matrix in bellman.matrices]
    bounds: Any = np.tile([-np.inf, np.inf], (n, 1))
    if may_rest is not None:
        bounds[may_rest, 0] = 0
    constraints: Any = as_graph(vstack(blocks))[allowed]
    result = linprog(np.ones(n), A_ub=constraints, b_ub=-rewards[allowed] / scale, bounds=bounds)
    return None if result.x is None else np.asarray(result.x * scale, dtype=np.float64)
