import csv
import itertools
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import plain_pomdp, random_pomdp, random_rows

import markovx as mx
from markovx.pomdp.anytime import Limits
from markovx.pomdp.backup import follow
from markovx.reference import pomdp as reference

METHODS = ["sarsop", "pbvi", "perseus", "exact", "qmdp", "fib"]
TIGER = mx.examples.tiger()


@pytest.fixture
def ticks(monkeypatch):
    """Make each look at the clock take a second, so that time limits count work."""
    clock = itertools.count()
    monkeypatch.setattr(Limits, "elapsed", lambda self: next(clock))


def exact_rows(data):
    with open(data / "pomdp/exact_values.csv") as file:
        for row in csv.DictReader(file):
            model = mx.load(data / f"pomdp/{row['model']}.pomdp")
            horizon = None if row["horizon"] == "inf" else int(row["horizon"])
            # One file's rows are rounded.
            slack = 1e-3 if row["model"] == "4x4.95" else 1e-7
            yield model, horizon, float(row["value_at_start"]), slack


def assert_earns_its_values(model, policy, beliefs):
    """If no belief promises more than one step and the next promise, the promises are kept."""
    plain = plain_pomdp(model)
    for belief in beliefs:
        a = model.actions.index(policy.action(belief))
        joint = (belief @ plain.transitions[a])[:, None] * plain.emissions[a]
        future = (policy.alphas @ joint).max(axis=0).sum()
        assert policy.value(belief) <= belief @ model.rewards[:, a] + model.discount * future + 1e-9


def test_exact_values(data):
    for model, horizon, value, slack in exact_rows(data):
        solution = model.solve(method="exact", horizon=horizon, tolerance=1e-7)
        assert_allclose([solution.lower, solution.upper], value, atol=2 * slack, rtol=0)


@pytest.mark.filterwarnings("ignore::markovx.ConvergenceWarning")
@pytest.mark.parametrize("method", METHODS)
def test_bounds_enclose_the_value_tighten_and_are_earned(data, method):
    memory_limit = 4e4 if method == "pbvi" else None  # its error bound may never get small
    for model, horizon, value, slack in exact_rows(data):
        if horizon is None:
            solution = model.solve(method=method, memory_limit=memory_limit, rng=0)
            history = solution.history
            assert history.lower.max() - slack <= value <= history.upper.min() + slack
            assert np.diff(history.lower).min() >= 0 >= np.diff(history.upper).max()
            returns = model.simulate(solution.policy, 200, count=300, smooth=True, rng=0)
            noise = 4 * returns.stderr + 2e-3
            assert solution.lower - noise <= returns.mean <= solution.upper + noise


@pytest.mark.parametrize("method", METHODS[:4])
@pytest.mark.parametrize("time_limit", [1, 60, 400])
def test_a_solver_that_is_stopped_earns_its_lower_bound(ticks, monkeypatch, method, time_limit):
    monkeypatch.setattr("markovx.pomdp.sarsop._SLICE_SECONDS", 0)
    rng = np.random.default_rng(time_limit)
    for model in (mx.examples.rock_sample(3, 2), random_pomdp(rng, 7, discount=0.9)):
        with warnings.catch_warnings(action="ignore", category=mx.ConvergenceWarning):
            limit = time_limit if method != "exact" else min(time_limit, 80)
            solution = model.solve(method=method, time_limit=limit, beliefs=100, rng=0)
        assert solution.policy.value(model.initial) == pytest.approx(solution.lower)
        beliefs = [model.initial, *random_rows(rng, 50, model.n_states, 0.8)]
        assert_earns_its_values(model, solution.policy, beliefs)


@pytest.mark.parametrize("small_policy", [0, 1 << 21])
def test_pruning_keeps_what_the_policy_counts_on(data, monkeypatch, small_policy):
    monkeypatch.setattr("markovx.pomdp.sarsop._SMALL_POLICY", small_policy)
    model = mx.load(data / "pomdp/4x3.95.pomdp")
    beliefs = random_rows(np.random.default_rng(0), 300, 11, 0.7)
    assert_earns_its_values(model, model.solve().policy, [model.initial, *beliefs])


@pytest.mark.parametrize("method", METHODS[:4])
def test_the_memory_limit_stops_a_solver(data, method):
    model = mx.load(data / "pomdp/hallway.pomdp")
    with pytest.warns(mx.ConvergenceWarning, match="memory_limit"):
        solution = model.solve(method=method, memory_limit=1e6, rng=0)
    returns = model.simulate(solution.policy, 150, count=200, smooth=True, rng=0)
    assert not solution.converged
    assert solution.lower - 4 * returns.stderr - 1e-3 < returns.mean < solution.upper


@pytest.mark.parametrize("method", METHODS[:4])
def test_ctrl_c_returns_the_policy_so_far(monkeypatch, method):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Limits, "check", interrupt)
    with pytest.warns(mx.ConvergenceWarning, match="Ctrl-C"):
        solution = TIGER.solve(method=method)
    assert solution.lower < 19.37 < solution.upper
    assert solution.policy.action(TIGER.initial) == "listen"


def test_a_finite_horizon_that_is_cut_short_has_a_policy_for_every_step(ticks):
    with pytest.warns(mx.ConvergenceWarning, match="time_limit"):
        solution = TIGER.solve(horizon=10, time_limit=12)
    returns = TIGER.simulate(solution.policy, 10, count=4000, smooth=True, rng=0)
    assert solution.lower <= 6.6933685 < solution.upper
    assert returns.mean > solution.lower - 4 * returns.stderr


@pytest.mark.parametrize("discount", [0.9, 1])
@pytest.mark.parametrize("time_limit", [2, 4, 10])
@pytest.mark.parametrize("seed", range(4))
def test_steps_that_share_a_controller_keep_true_bounds(monkeypatch, seed, time_limit, discount):
    model = random_pomdp(np.random.default_rng(seed), 3, 2, 2, discount=discount)
    model = model.replace(rewards=model.rewards + 3 * (-1) ** seed)
    best, clock = model.solve(horizon=40).policy, itertools.count()
    monkeypatch.setattr(Limits, "elapsed", lambda self: next(clock) / 8)
    with pytest.warns(mx.ConvergenceWarning, match="time_limit"):
        solution = model.solve(horizon=40, time_limit=time_limit, tolerance=1e-300)
    policy, beliefs = solution.policy, np.vstack([model.initial, np.eye(3)])
    assert policy.at(1) is policy.at(2)
    assert solution.lower - 1e-9 <= best.value(model.initial) <= solution.upper + 1e-9
    earned, graph = np.zeros((len(policy.graph), 3)), policy.graph
    for t in reversed(range(40)):
        assert (policy.value(beliefs, step=t) <= best.value(beliefs, step=t) + 1e-9).all()
        earned = follow(model._tables, earned, graph.actions, graph.successors)
    assert (earned[: len(policy)] >= policy.alphas - 1e-9).all()


def test_the_work_after_a_limit_does_not_grow_with_the_horizon(ticks):
    with pytest.warns(mx.ConvergenceWarning, match="time_limit"):
        policy = TIGER.solve(horizon=100_000, time_limit=30).policy
    assert len(policy.later) == 99_999
    assert len(set(map(id, policy.later))) < 30


def test_one_step_has_a_graph():
    graph = TIGER.solve(horizon=1).policy.graph
    assert TIGER.simulate(graph, 1, count=2, start="tiger-left").mean == 10


@pytest.mark.parametrize("seed", [39, 53, 115])
def test_the_exact_graph_earns_the_policy_s_value(seed):
    model = random_pomdp(np.random.default_rng(seed), 3, 2, 2, discount=0.97)
    solution = model.solve(method="exact")
    assert model.evaluate(solution.policy.graph).value(model.initial) > solution.lower - 1e-3


def test_qmdp_does_not_claim_a_tolerance_that_it_missed():
    with pytest.warns(mx.ConvergenceWarning, match="rounding"):
        assert not mx.examples.treatment().solve(method="qmdp", tolerance=1e-300).converged


def test_a_finite_horizon_needs_no_discount():
    model = TIGER.replace(discount=1)
    solution = model.solve(horizon=4)
    assert solution.lower == pytest.approx(reference.value(plain_pomdp(model), model.initial, 4))
    for policy in (solution.policy, solution.policy.graph):
        returns = model.simulate(policy, 4, count=20_000, rng=0)
        assert abs(returns.mean - solution.lower) < 4 * returns.stderr
    with pytest.raises(mx.ModelError, match="horizon="):
        model.solve()


@pytest.mark.parametrize("method", METHODS)
def test_costs_give_the_same_policy(method):
    costly = TIGER.replace(rewards=-TIGER.rewards, minimize=True)
    ours, theirs = (model.solve(method=method, tolerance=0.1, rng=0) for model in (costly, TIGER))
    assert (ours.lower, ours.upper) == (-theirs.upper, -theirs.lower)
    assert TIGER.adopt(ours.policy) == theirs.policy
    assert ours.policy.action([0.99, 0.01]) == "open-right"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("reward", "discount"), [(1, 0.999), (0, 0.9), (-3, 0)])
def test_one_state(method, reward, discount):
    solution = mx.POMDP([[[1]]], [[[1]]], [[reward]], discount).solve(method=method)
    assert_allclose([solution.lower, solution.upper], reward / (1 - discount), atol=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "best"},
        {"tolerance": 0},
        {"time_limit": float("nan")},
        {"horizon": 0},
        {"horizon": 10**15},
        {"horizon": 3, "method": "sarsop"},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValueError, match=r"must be|no horizon|would take"):
        TIGER.solve(**settings)
