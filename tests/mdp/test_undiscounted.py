from itertools import product

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from mdp_support import dense, random_mdp
from scipy.sparse import csr_array, diags_array

import markovx as mx
from markovx.mdp.discounted import METHODS


def limit_of(matrix):
    lazy = (matrix + np.eye(len(matrix))).astype(np.longdouble) / 2
    for _ in range(40):
        lazy = lazy @ lazy
        lazy /= lazy.sum(axis=1, keepdims=True)
    return lazy


def gain_and_bias(mdp, policy):
    states = np.arange(mdp.n_states)
    matrix, rewards = dense(mdp)[policy, states], mdp.rewards[states, policy]
    limit = limit_of(matrix)
    system = (np.eye(len(states)) - matrix + limit).astype(float)
    return limit @ rewards, np.linalg.solve(system, (rewards - limit @ rewards).astype(float))


def policies(mdp):
    return map(list, product(*map(np.flatnonzero, mdp.allowed)))


@pytest.mark.parametrize("seed", range(40))
def test_gain_agrees_with_enumeration(seed):
    # One successor each makes periods and several closed classes the rule.
    mdp = random_mdp(seed, n=5, n_actions=2, successors=1 + seed // 2 % 2)
    gains = [gain_and_bias(mdp, policy)[0] for policy in policies(mdp)]
    best = np.min(gains, axis=0) if mdp.minimize else np.max(gains, axis=0)
    found = mdp.solve_average()
    assert abs(found.gain - best).max() <= found.error_bound <= 1e-9
    gain, bias = gain_and_bias(mdp, found.policy)
    np.testing.assert_allclose(gain, best, atol=1e-9)
    np.testing.assert_allclose(found.bias, bias, atol=1e-8)
    np.testing.assert_allclose(found.q[np.arange(5), found.indices], bias, atol=1e-8)


def test_each_closed_class_has_its_own_gain():
    left = [[0, 1, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]]
    gamble = [[0, 0.5, 0.5, 0], *left[1:]]
    found = mx.MDP([left, gamble], [[100, 0], [1, 1], [6, 6], [0, 0]], 1).solve_average()
    np.testing.assert_allclose(found.gain, [2, 1, 3, 3])
    assert found.action(0) == 1


def test_average_looks_past_any_discount():
    slow = [[1 - 1e-7, 1e-7], [0, 1]]
    found = mx.MDP([np.eye(2), slow], [[1, 0], [2, 2]], 0.5).solve_average()
    assert (found.action(0), found.converged) == (1, True)
    np.testing.assert_allclose(found.gain, 2)


def test_average_of_a_queue_whose_first_state_is_almost_never_visited():
    n = 2_000
    stay = np.r_[0.1, np.zeros(n - 2), 0.9]
    line = diags_array([np.full(n - 1, 0.1), stay, np.full(n - 1, 0.9)], offsets=[-1, 0, 1])
    found = mx.MDP([line], np.arange(n)[::-1] / n, 1).solve_average()
    np.testing.assert_allclose(found.gain, 1 / 8 / n, rtol=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(12))
def test_totals_agree_with_enumeration(seed, method):
    rng = np.random.default_rng(seed)
    mdp = random_mdp(seed, n=5, n_actions=2, discount=1)
    transitions, allowed = dense(mdp), mdp.allowed.copy()
    transitions[:, 0] = np.eye(5)[0]
    transitions[0, :, 0] += 0.3
    allowed[:, 0] = True
    # Only the action that may end pays, and free cycles tempt a solver to stay for ever.
    rewards = (
        np.column_stack([rng.normal(size=5), -rng.integers(2, size=5)])
        * (np.arange(5) > 0)[:, None]
    )
    mdp = mx.MDP(transitions, rewards, 1, allowed=allowed, normalize=True)
    every = [gain_and_bias(mdp, policy) for policy in policies(mdp)]
    best = np.max([np.where(gain < -1e-9, -np.inf, bias) for gain, bias in every], axis=0)
    solution = mdp.solve(method=method)
    assert abs(solution.values - best).max() <= solution.error_bound + 1e-14 <= 1e-9
    np.testing.assert_allclose(mdp.evaluate(solution), best, atol=1e-9)


@pytest.mark.parametrize(
    ("transitions", "rewards", "reason"),
    [
        ([np.eye(2), [[0, 1], [0, 1]]], [[1, 0], [0, 0]], "state 0 .* gaining for ever"),
        ([np.eye(2)], [0, -1], "state 1 .* no policy ever"),
        (
            [[[0, 1, 0], [1, 0, 0], [0, 0, 1]], [[0, 0, 1]] * 3],
            [[1, -5], [-1, -5], [0, 0]],
            "cancel out",
        ),
    ],
)
@pytest.mark.parametrize("method", ["auto", "linear"])
def test_a_total_that_does_not_exist_is_explained(transitions, rewards, reason, method):
    with pytest.raises(mx.ModelError, match=reason):
        mx.MDP(transitions, rewards, 1).solve(method=method)


def test_a_policy_that_never_ends_has_no_total():
    mdp = mx.MDP([np.eye(2), [[0, 1], [0, 1]]], [[-1, -3], [0, 0]], 1)
    assert mdp.solve().values.tolist() == [-3, 0]
    with pytest.raises(mx.ModelError, match="never stop"):
        mdp.evaluate(0)


def test_a_bound_holds_when_stopped_early():
    mdp = mx.examples.grid_world(discount=1)
    with pytest.warns(mx.ConvergenceWarning, match="max_iter"):
        early = mdp.solve(method="policy", max_iter=1)
    assert 1e-3 < abs(early.values - mdp.solve().values).max() <= early.error_bound


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("discount", "start"), [(0.99, 0.5420259320), (1, 14 / 17)])
def test_frozen_lake(method, discount, start):
    lake = mx.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"), discount)
    solution = lake.solve(method=method, tolerance=1e-10)
    assert lake.states == (*range(16), "end")
    assert solution.value(0) == pytest.approx(start, abs=2e-10)
    assert lake.evaluate(solution)[0] == pytest.approx(start, abs=3e-10)


def test_a_terminating_move_ends_the_episode_whatever_state_it_names():
    cliff = mx.MDP.from_gymnasium(gymnasium.make("CliffWalking-v1"), 1)
    assert cliff.solve().values @ cliff.initial == -13
    with pytest.raises(mx.ModelError, match="tabular"):
        mx.MDP.from_gymnasium(gymnasium.make("CartPole-v1"), 0.9)


@pytest.mark.parametrize("seed", range(5))
def test_finite_horizon_agrees_with_the_reference(seed):
    mdp, terminal = random_mdp(seed, n=7, discount=[1, 0.8][seed % 2]), np.arange(7.0)
    sign = -1 if mdp.minimize else 1
    rewards = np.where(mdp.allowed, sign * mdp.rewards, -np.inf)
    found, values = mdp.solve_finite(6, terminal=terminal), sign * terminal
    for t in reversed(range(6)):
        q = mx.reference.mdp.q_values(dense(mdp), rewards, mdp.discount, values)
        values = q.max(axis=1)
        assert abs(found.values[t] - sign * values).max() <= found.error_bound < 1e-12
        np.testing.assert_allclose(found.q[t], sign * q, atol=1e-12)
        np.testing.assert_array_equal(found.policy[t], q.argmax(axis=1))
    assert mdp.solve_finite(0).q.shape == (0, 7, 3)


@pytest.mark.parametrize("seed", range(4))
def test_a_large_lake_where_success_is_almost_certain(seed):
    lake = gymnasium.make("FrozenLake-v1", desc=generate_random_map(30, 0.9, seed=seed))
    mdp = mx.MDP.from_gymnasium(lake, 1)
    solution = mdp.solve()
    assert solution.converged
    assert (mdp.solve_finite(2_000).values[0] <= solution.values + solution.error_bound).all()


def lake(side, slip, share_of_holes):
    """Return a slippery grid that pays 1 on reaching its last cell."""
    cells = np.arange(side**2)
    ends = np.random.default_rng(0).random(side**2) < share_of_holes
    ends[[0, -1]] = False, True
    steps = []
    for step in [(0, 1), (1, 0), (0, -1), (-1, 0)]:
        row, column = np.clip(np.add(np.divmod(cells, side), np.c_[list(step)]), 0, side - 1)
        steps.append(
            csr_array(
                (np.ones(side**2), (cells, np.where(ends, cells, row * side + column))),
                (side**2,) * 2,
            )
        )
    moves = [(1 - slip) * steps[i] + slip / 2 * (steps[i - 1] + steps[i - 3]) for i in range(4)]
    return mx.MDP(moves, np.transpose([m @ (cells == cells[-1]) * ~ends for m in moves]), 1)


@pytest.mark.parametrize(("side", "slip"), [(40, 0.1), (50, 0.1), (50, 0.2)])
def test_a_goal_that_is_sure_to_be_reached_is_worth_its_prize(side, slip):
    solution = lake(side, slip, 0).solve()
    assert solution.converged
    np.testing.assert_allclose(solution.values[:-1], 1, rtol=1e-12)


@pytest.mark.parametrize(("side", "slip"), [(50, 0.1), (25, 0.02), (74, 0.02)])
def test_lakes_with_many_holes_and_rare_slips_are_bounded(side, slip):
    assert lake(side, slip, 0.15).solve().error_bound < 1e-6


@pytest.mark.parametrize("seed", range(6, 10))
def test_the_gain_of_a_goal_that_keeps_paying_is_the_chance_of_reaching_it(seed):
    env = gymnasium.make("FrozenLake-v1", desc=generate_random_map(16, 0.9, seed=seed))
    moves = np.zeros((4, 256, 256))
    for state, action in np.ndindex(256, 4):
        for chance, onward, *_ in env.unwrapped.P[state][action]:
            moves[action, state, onward] += chance
    average = mx.MDP(moves, np.eye(256)[-1], 1).solve_average()
    assert average.converged
    chances = mx.MDP.from_gymnasium(env, 1).solve().values
    np.testing.assert_allclose(average.gain[:255], chances[:255], atol=1e-9)


@pytest.mark.parametrize(("side", "method"), [(34, "policy"), (60, "auto")])
def test_ties_do_not_leave_a_policy_that_takes_for_ever(side, method):
    assert lake(side, 0.02, 0.05).solve(method=method).error_bound < 1e-6


def test_plateaus_below_the_prize_are_bounded_for_both_objectives():
    mdp = lake(60, 2 / 3, 0.1)
    at_goal = np.outer(np.arange(3600) == 3599, np.ones(4))
    total, average = mdp.solve(), mdp.replace(rewards=at_goal).solve_average()
    assert max(total.error_bound, average.error_bound) < 1e-8
    np.testing.assert_allclose(total.values[:-1], average.gain[:-1], atol=1e-9)
