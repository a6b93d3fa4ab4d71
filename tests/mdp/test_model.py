import pickle

import numpy as np
import pandas as pd
import pytest
from mdp_support import dense, random_mdp
from scipy.sparse import coo_matrix, csc_array

import markovx as mx

RUN, REPAIR = [[0.8, 0.2], [0, 1]], [[1, 0], [1, 0]]
NAMES = {"states": ["up", "down"], "actions": ["run", "repair"]}


def machine(**changes):
    given = {"transitions": [RUN, REPAIR], "rewards": [[8, -5], [0, -5]], "discount": 0.9}
    return mx.MDP(**given | NAMES | changes)


@pytest.mark.parametrize(
    "rewards",
    [
        [[[10, 0], [np.nan, 0]], [[-5, 99], [-5, 99]]],
        [coo_matrix([[10, 0], [0, 0]]), csc_array([[-5, 0], [-5, 0]])],
        {"repair": {"up": {"up": -5}, "down": {"up": -5}}, "run": {"up": {"up": 10}}},
        {"down": {"repair": -5}, "up": {"repair": -5, "run": 8}},
        pd.DataFrame([[-5, 0], [-5, 8]], index=["down", "up"], columns=["repair", "run"]),
    ],
)
def test_rewards_in_every_form(rewards):
    assert machine(rewards=rewards) == machine()


def test_dicts_name_everything_and_may_leave_out_what_is_not_allowed():
    transitions = {"run": {"up": {"up": 0.8, "down": 0.2}}, "repair": {"down": {"up": 1}}}
    allowed = {"up": "run", "down": ["repair"]}
    mdp = mx.MDP(transitions, [[8, -np.inf], [np.nan, -5]], 0.9, allowed=allowed)
    assert mdp == machine(allowed=[[True, False], [False, True]])
    assert mdp.solve().policy.tolist() == ["run", "repair"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"allowed": {"down": []}}, "State 'down' has no allowed action"),
        ({"allowed": [[1, 2], [1, 1]]}, "action 'repair' is 2.0"),
        ({"allowed": {"up": ["ran"]}}, "Did you mean 'run'"),
        ({"discount": 1.1}, "discount is 1.1"),
        ({"discount": -0.1}, "from 0 to 1"),
        ({"discount": np.nan}, "discount is nan"),
        ({"transitions": RUN}, "a matrix for each action"),
        ({"transitions": np.array(RUN)}, r"shape \(2, 2\)"),
        ({"transitions": np.ones((3, 2, 3))}, "swapaxes"),
        ({"transitions": [RUN, np.eye(3)]}, r"action 'repair' has shape \(3, 3\)"),
        ({"transitions": [RUN, [[1, 0], [0.5, 0]]]}, "Row 'down' .* 'repair' sums to 0.5"),
        ({"transitions": []}, "at least one action"),
        ({"rewards": np.zeros((2, 3))}, r"shape \(2, 3\), but must have shape \(2, 2\)"),
        ({"rewards": 1}, "0 axes"),
        ({"rewards": [[0, -np.inf], [0, 0]]}, "state 'up', action 'repair' is -inf"),
        ({"minimize": "yes"}, "True or False"),
    ],
)
def test_a_bad_model_is_explained(changes, message):
    with pytest.raises(mx.ModelError, match=message):
        machine(**changes)


@pytest.mark.parametrize("ending", [".json", ".npz"])
@pytest.mark.parametrize("seed", [1, 4])
def test_models_and_solutions_survive_saving(tmp_path, seed, ending):
    mdp = random_mdp(seed)
    solution = pickle.loads(pickle.dumps(mdp.solve()))
    mx.save(mdp, tmp_path / f"model{ending}")
    assert mx.load(tmp_path / f"model{ending}") == mdp == pickle.loads(pickle.dumps(mdp))
    np.testing.assert_array_equal(solution.q, mdp.solve().q)


@pytest.mark.parametrize(
    "policy",
    [
        ["run", "repair"],
        np.array(["run", "repair"]),
        {"down": "repair", "up": {"run": 1}},
        pd.Series({"down": "repair", "up": "run"}),
        np.eye(2),
    ],
)
def test_policies_in_every_form(policy):
    np.testing.assert_allclose(machine().evaluate(policy), machine().solve().values, atol=1e-6)


def test_actions_are_names_even_when_they_look_like_positions():
    assert machine(actions=[1, 0]).chain([0, 0]).transitions.tolist() == REPAIR


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"up": "run"}, "no action for state 'down'"),
        (["run"], "has 1 actions"),
        ([0, 1], "no action 0"),
        ("repair", "'repair' in state 'up', which does not allow"),
        ([[0.5, 0], [0, 1]], "sums to 0.5"),
    ],
)
def test_a_bad_policy_is_explained(policy, message):
    with pytest.raises(mx.ModelError, match=message):
        machine(allowed={"up": ["run"]}).evaluate(policy)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_stochastic_policy_is_evaluated_and_simulated(seed):
    mdp = random_mdp(seed, n=6, discount=0.7)
    weights = np.random.default_rng(0).random((6, 3)) * mdp.allowed
    weights /= weights.sum(axis=1, keepdims=True)
    matrix = np.einsum("sa,asj->sj", weights, dense(mdp))
    values = np.linalg.solve(np.eye(6) - 0.7 * matrix, (weights * mdp.rewards).sum(axis=1))
    np.testing.assert_allclose(mdp.evaluate(weights), values, atol=1e-12)
    np.testing.assert_allclose(mdp.chain(weights).transitions @ np.eye(6), matrix, atol=1e-15)
    runs = mdp.simulate(weights, 40, start=2, count=20_000, rng=0)
    assert abs(runs.mean - values[2]) < 4 * runs.stderr < 0.05
    assert (dense(mdp)[runs.actions, runs.states[:, :-1], runs.states[:, 1:]] > 0).all()


def test_a_policy_that_changes_with_time_earns_its_value():
    shop = mx.examples.inventory()
    plan = shop.solve_finite(5)
    runs = shop.simulate(plan, 5, count=20_000, rng=0)
    assert abs(runs.mean - plan.value(0)) < 4 * runs.stderr
    assert shop.simulate(plan, 2, rng=0).states.shape == (3,)
    with pytest.raises(ValueError, match="horizon is 5"):
        shop.simulate(plan, 6)
