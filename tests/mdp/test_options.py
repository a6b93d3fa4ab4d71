import pickle

import numpy as np
import pytest
from mdp_support import dense, random_mdp

import markovx as mx


def summed_model(transitions, rewards, weights, stops):
    """Add up an option's steps one by one. `transitions` are already discounted."""
    matrix, earned = np.einsum("sa,asj->sj", weights, transitions), (weights * rewards).sum(axis=1)
    running, ends, total = np.eye(len(stops)), 0, 0
    for _ in range(400):
        total, arrived = total + running @ earned, running @ matrix
        ends, running = ends + arrived * stops, arrived * (1 - stops)
    return ends, total


def nested(seed, depth=3, n=5):
    """Return a process with options that each choose at random among all that came before."""
    rng = np.random.default_rng(seed)
    plan = random_mdp(3 * seed, n=n, n_actions=2, discount=0.8, successors=4).with_options([])
    for level in range(depth):
        policy = rng.dirichlet(np.ones(2 + level), size=n)
        plan = plan.with_options([mx.Option(None, policy, dict(enumerate(rng.random(n))))])
    return plan


@pytest.mark.parametrize("seed", range(4))
def test_nested_models_are_exact(seed):
    plan = nested(seed)
    transitions, rewards = 0.8 * dense(plan.mdp), plan.mdp.rewards
    for option in plan.options:
        stops = np.array(list(option.termination.values()))
        ends, total = summed_model(transitions, rewards, np.array(option.policy), stops)
        transitions, rewards = np.array([*transitions, ends]), np.column_stack([rewards, total])
    np.testing.assert_allclose(dense(plan), transitions, atol=1e-13)
    np.testing.assert_allclose(plan.rewards, rewards, atol=1e-12)
    solution = plan.solve()
    np.testing.assert_allclose(solution.values, plan.mdp.solve().values, atol=2e-6)
    np.testing.assert_allclose(solution.q, rewards + (transitions @ solution.values).T, atol=2e-6)


@pytest.mark.parametrize("seed", range(3))
def test_simulated_nested_options_earn_their_values(seed):
    plan = nested(seed)
    policy = np.random.default_rng(seed).dirichlet([0.2, 0.2, 1, 1, 1], size=plan.n_states)
    runs = plan.simulate(policy, 60, start=1, count=40_000, rng=0)
    assert abs(runs.mean - plan.evaluate(policy)[1]) < 4 * runs.stderr < 0.04
    assert dense(plan.mdp)[runs.actions, runs.states[:, :-1], runs.states[:, 1:]].all()


def test_simulating_options_does_not_depend_on_threads():
    plan, found = nested(0), []
    for threads in (1, 2):
        with mx.options(threads=threads):
            found.append(plan.simulate("option 2", 300, count=2_000, rng=0).states)
    np.testing.assert_array_equal(*found)
    assert plan.simulate("option 2", 0).states.shape == (1,)


def test_options_reach_the_optimum_of_four_rooms_in_fewer_sweeps():
    rooms = mx.examples.four_rooms()
    alone = rooms.solve(method="value")
    helped = rooms.with_options(mx.examples.hallway_options(rooms)).solve(method="value")
    np.testing.assert_allclose(helped.values, alone.values, atol=2e-6)
    assert helped.iterations < alone.iterations


def test_a_plan_of_options_alone_is_nearly_as_good():
    rooms = mx.examples.four_rooms()
    plan = rooms.with_options(mx.examples.hallway_options(rooms), primitives=False)
    solution, best = plan.solve(), rooms.solve().values
    assert (solution.indices[np.array(best) > 1e-3] >= 4).all()
    assert 1e-6 < (best - solution.values).max() < 0.02
    np.testing.assert_allclose(plan.evaluate(solution), solution.values, atol=3e-6)


def test_a_subgoal_is_found_from_far_away():
    hall = mx.examples.grid_world(["." * 1500], discount=0.5)
    option = hall.subgoal_option((0, 0))
    assert len(option.policy) == 1499
    assert set(option.policy.values()) == {"left"}


def test_options_at_discount_one():
    mdp = mx.examples.grid_world(["S..G"], slip=0, step_reward=-1, discount=1)
    plan = mdp.with_options([mx.Option([(0, 0)], "right", (0, 3))], primitives=False)
    assert (plan.solve().action((0, 0)), plan.solve().value((0, 0))) == ("option 0", -2)
    with pytest.raises(mx.ModelError, match=r"never stops from state \(0, 0\)"):
        mdp.with_options([mx.Option([(0, 0)], "left", (0, 3))])


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (mx.Option([7], "wait", []), "option 'option 0': In initiation: There is no state 7"),
        (mx.Option([], "wait", []), "initiation is empty"),
        (mx.Option([True, False, True], "wait", []), "by name"),
        (mx.Option([0, 1], {0: "wait"}, []), "start in state 1"),
        (mx.Option(None, "self", [], name="self"), "no action 'self'"),
        (mx.Option(None, "wait", {1: 1.5}), "state 1 is 1.5"),
        (mx.Option(None, "wait", [], name="cut"), "given 2 times"),
        ("wait", "not an mx.Option"),
    ],
)
def test_a_bad_option_is_explained(option, message):
    with pytest.raises(mx.ModelError, match=message):
        mx.examples.forest().with_options([option])


@pytest.mark.parametrize("ending", [".json", ".npz"])
def test_options_survive_saving(tmp_path, ending):
    for plan in (nested(1), mx.examples.four_rooms().with_options(mx.examples.hallway_options())):
        mx.save(plan, tmp_path / f"plan{ending}")
        assert mx.load(tmp_path / f"plan{ending}") == plan == pickle.loads(pickle.dumps(plan))


@pytest.mark.parametrize("method", ["q", "intra-option"])
def test_learning_finds_the_values_of_nested_random_options(method):
    plan = nested(2)
    learned = plan.learn(3_000_000, method=method, exploration=0.8, rng=0)
    np.testing.assert_allclose(learned.q, plan.solve().q, atol=0.03)


@pytest.mark.parametrize("seed", [1, 4])
def test_q_learning_respects_costs_and_what_is_allowed(seed):
    mdp = random_mdp(seed, n=6, discount=0.7)
    learned = mdp.learn(1_000_000, exploration=0.5, episode_length=5, rng=0)
    np.testing.assert_allclose(learned.q, mdp.solve().q, atol=0.03)
    assert not learned.visits[~mdp.allowed].any()


def test_learning_agrees_with_the_reference_where_nothing_is_random():
    rng = np.random.default_rng(0)
    moves, rewards = np.array([np.roll(np.eye(5), k, 1) for k in (1, 2)]), rng.normal(size=(5, 2))
    policy, stops = [0, 1, 1, 0, 1], rng.random(5)
    plan = mx.MDP(moves, rewards, 0.6).with_options(
        [mx.Option(None, policy, dict(enumerate(stops)))]
    )
    expected = mx.reference.mdp.q_learning(moves, rewards, 0.6, [(policy, stops)], 2_000, 1, rng)
    learned = plan.learn(5_000, exploration=1, learning_rate=1, rng=0)
    np.testing.assert_allclose(learned.q, expected, atol=1e-12)


def test_intra_option_learning_needs_less_experience():
    plan = mx.examples.four_rooms().with_options(mx.examples.hallway_options())
    best = plan.solve().q[:, 4:][plan.allowed[:, 4:]]
    errors = [
        abs(
            plan.learn(100_000, method=m, exploration=1, rng=0).q[:, 4:][plan.allowed[:, 4:]] - best
        )
        for m in ("intra-option", "q")
    ]
    assert errors[0].mean() < errors[1].mean()
