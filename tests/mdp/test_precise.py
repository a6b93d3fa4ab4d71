"""Totals at discount 1 that float64 cannot prove, against every policy's value in fractions."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy.sparse import csr_array

import markovx as mx


def extreme(seed):
    """Return a model whose chances and rewards span many orders of magnitude."""
    rng = np.random.default_rng(seed)
    n, n_actions = rng.integers(3, 9), rng.integers(2, 4)
    transitions, span = np.zeros((n_actions, n, n)), [8, 12, 20, 30][seed % 4]
    for action, state in np.ndindex(n_actions, n - 1):
        k = rng.integers(1, 4)
        targets, is_likely = rng.choice(n, k, replace=False), rng.random(k) < 0.4
        transitions[action, state, targets] = np.where(is_likely, 1, 10 ** -rng.uniform(0, span, k))
    rewards = -(10 ** rng.uniform(-12, 4, (n, n_actions)))
    if seed // 4 % 3:
        rewards *= np.where(rng.random(rewards.shape) < 0.2, -1, 1)
    transitions[:, -1, -1], rewards[-1] = 1, 0
    return mx.MDP(transitions, rewards, 1, normalize=True)


def exact_totals(mdp, policy):
    """Return the values of a policy, which are -inf unless it always ends in the last state."""
    n, rows = mdp.n_states - 1, []
    for state, action in enumerate(policy[:n]):
        chances = np.array(list(map(Fraction, mdp.transitions[action, state])))
        row = np.append(-chances[:n] / chances.sum(), Fraction(mdp.rewards[state, action]))
        row[state] += 1
        rows.append(row)
    for i in range(n):
        if not rows[i][i]:
            return np.full(n + 1, -np.inf)
        pivot = rows[i] / rows[i][i]
        rows = [pivot if j == i else row - row[i] * pivot for j, row in enumerate(rows)]
    return np.array([row[-1] for row in rows] + [0], dtype=float)


@pytest.mark.filterwarnings("ignore:.*raise the tolerance")
@pytest.mark.parametrize("seed", [26, 54, 227, 263, 283, 297, 563, 735, 779, 1091])
def test_extreme_totals_are_right_in_every_state(seed):
    mdp = extreme(seed)
    policies = product(range(mdp.n_actions), repeat=mdp.n_states - 1)
    best = np.max([exact_totals(mdp, policy) for policy in policies], axis=0)
    solution = mdp.solve()
    np.testing.assert_allclose(solution.values, best, rtol=1e-15)
    np.testing.assert_allclose(exact_totals(mdp, solution.indices), best, rtol=1e-15)
    assert solution.error_bound <= 1e-15 * abs(best).max()
    assert solution.iterations < 100


def test_costs_that_no_single_backup_shows_are_weighed():
    first = [[1, 1e-12, 0, 0], [1, 0, 0, 1], [1, 0, 0, 0], [0, 0, 0, 1]]
    second = [[1, 1e-14, 1e-18, 0], [0, 1, 1e-11, 0], [1e-16, 0, 1, 1], [0, 0, 0, 1]]
    rewards = [[-1, -1e-11], [-1e3, -10], [-1e-12, 1e-11], [0, 0]]
    mdp = mx.MDP([first, second], rewards, 1, normalize=True)
    best = np.max([exact_totals(mdp, policy) for policy in product((0, 1), repeat=3)], axis=0)
    np.testing.assert_allclose(mdp.solve().values, best, rtol=1e-15)


def test_a_gain_below_rounding_still_has_no_limit():
    mdp = mx.MDP([np.eye(2), [[0, 1], [0, 1]]], [[1e-20, 1e3], [0, 0]], 1)
    with pytest.raises(mx.ModelError, match=r"state 0 .* gaining for ever"):
        mdp.solve()


def test_rewards_that_cancel_but_for_their_own_rounding_are_refused():
    cycle = np.eye(4)[[1, 2, 0, 3]]
    mdp = mx.MDP([cycle, np.eye(4)[[3] * 4]], [[-0.1, -5], [-0.2, -5], [0.3, -5], [0, 0]], 1)
    with pytest.raises(mx.ModelError, match="cancel out"):
        mdp.solve()


def upstream(n):
    """Return a line where giving up costs 1, and drifting to the end is free but takes ages."""
    states = np.arange(n)
    back, on = np.maximum(states - 1, 0), np.minimum(states + 1, n - 1) * (states > 0)
    steps = [csr_array((np.ones(n), (states, to)), (n, n)) for to in (back, on, 0 * states)]
    rewards = np.outer(states > 0, [0, -1])
    return mx.MDP([0.1 * steps[0] + 0.9 * steps[1], steps[2]], rewards, 1)


def test_a_free_way_out_is_found_however_long_it_takes():
    solution = upstream(200).solve()
    assert (solution.converged, solution.values.any(), solution.indices[1:].any()) == (True, 0, 0)


def test_values_that_may_be_far_off_are_refused_if_the_model_is_large():
    with pytest.raises(mx.ModelError, match=r"cannot be found: .* too large for longer numbers"):
        upstream(5000).solve()


def test_no_rewards_are_worth_nothing_however_long_the_wait():
    solution = upstream(5000).replace(rewards=np.zeros((5000, 2))).solve()
    assert (solution.converged, solution.values.any()) == (True, False)
