"""POMDPs beside SARSOP's and pomdp-solve's recorded results, and beside pomdp-py."""

import csv
import time
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import plain_pomdp

import markovx as mx
from harness import machine
from harness.processes import in_fresh_process
from peers import pomdp as peers

RECORDED_SORT_SECONDS = 0.62  # on the machine where the two solvers were timed
RECORDED_READ_SECONDS = 4.8

pytestmark = pytest.mark.filterwarnings("ignore::markovx.ConvergenceWarning")


@cache
def slowness():
    """Return how much longer this machine takes than the one of the recorded times."""
    x = np.random.default_rng(0).random(5_000_000)
    return machine.best_time(lambda: np.sort(x, kind="stable")) / RECORDED_SORT_SECONDS


def recorded(data, table, name):
    with open(data / "pomdp" / table) as file:
        return [row for row in csv.DictReader(file) if row["model"] == name]


def load(data, name):
    return mx.load(next((data / "pomdp").glob(f"{name}.pomdp*")))


@pytest.mark.parametrize("name", ["hallway", "hallway2", "TagAvoid", "mit", "RockSample_7_8"])
def test_bounds(row, data, name):
    """Both of SARSOP's 10 s bounds on {name}.

    It times a whole call, with the shortest limit, of a doubling series, that beats them.
    """
    model, theirs = load(data, name), recorded(data, "sarsop_bounds.csv", name)[-1]

    def solve():
        return model.replace().solve(time_limit=limit)

    def beats(solution):
        return solution.lower >= float(theirs["lower"]) and solution.upper <= float(theirs["upper"])

    limit = 0.04
    while not beats(solve()) and limit < 10:
        limit *= 2
    limit *= 1.25  # against noise in the timed rounds
    solution = row.ours(solve)
    assert float(theirs["lower"]) <= solution.upper >= solution.lower <= float(theirs["upper"])
    row.record_peer("SARSOP", float(theirs["cpu_s"]) * slowness())
    row.expect(
        f"bounds {solution.lower:.4f} to {solution.upper:.4f}",
        beats(solution),
        f"within {float(theirs['lower']):.4f} to {float(theirs['upper']):.4f}",
    )
    row.expect_speedup(4)


@pytest.mark.parametrize(
    ("name", "horizon"),
    [
        *[(f"{name}.95", None) for name in ("tiger", "cheese", "4x4", "paint", "parr95")],
        *[("loadunload", None), ("voicemail", None), ("tiger.95", 10), ("4x3.95", 8)],
        *[("shuttle.95", 7), ("network", 10), ("hallway", 2)],
    ],
)
def test_exact(row, data, name, horizon):
    """Exact value iteration, 12 models and horizons."""
    model, rows = load(data, name), recorded(data, "exact_values.csv", name)
    theirs = next(row for row in rows if row["horizon"] == str(horizon or "inf"))
    solution = row.ours(
        lambda: model.replace().solve(method="exact", horizon=horizon, tolerance=2e-8)
    )
    slack = 1e-3 if name == "4x4.95" else 1e-7  # its rows are rounded
    assert solution.lower == pytest.approx(float(theirs["value_at_start"]), abs=slack)
    row.record_peer("pomdp-solve", float(theirs["cpu_s"]) * slowness())
    row.expect_speedup(2)


def growth_of_reading(path):
    return machine.memory_growth(lambda: mx.load(path))[1]


def test_read(row, data):
    """Reading RockSample(7,8), 19 MB of text."""
    path = data / "pomdp/RockSample_7_8.pomdp.gz"
    assert row.ours(lambda: mx.load(path)).n_states == 12_545
    row.record_peer("SARSOP", RECORDED_READ_SECONDS * slowness())
    row.expect_speedup(4)
    row.expect_at_most(in_fresh_process(growth_of_reading, path) / 1e6, 500, "MB")


@pytest.mark.parametrize(("name", "n_vectors"), [("hallway2", 2000), ("TagAvoid", 500)])
def test_backup(row, data, name, n_vectors):
    """Point-based backups on {name}, {n_vectors:,} vectors."""
    model, rng = load(data, name), np.random.default_rng(0)
    alphas = rng.normal(size=(n_vectors, model.n_states))
    beliefs = rng.dirichlet(np.ones(model.n_states), 512)
    plain = plain_pomdp(model)

    def with_blas():
        values = []
        for moves, signals, rewards in zip(*plain[:2], plain.rewards.T, strict=True):
            predicted = beliefs @ moves
            future = 0
            for column in signals.T:
                some = np.flatnonzero(column)
                if len(some):
                    future += ((predicted * column)[:, some] @ alphas[:, some].T).max(axis=1)
            values.append(beliefs @ rewards + model.discount * future)
        return np.max(values, axis=0)

    policy = row.ours(lambda: model.backup(alphas, beliefs), units=512, unit="backup")
    assert_allclose((policy.alphas * beliefs).sum(axis=1), row.peer("numpy", with_blas))
    if model.n_states < 100:
        row.reference(lambda: mx.reference.pomdp.backup(plain, alphas, beliefs[0]), units=1)
    row.limited_by(flops=2 * n_vectors * np.count_nonzero(plain.emissions))
    row.expect_speedup(2)
    row.expect_two_threads(lambda: model.backup(alphas, beliefs))


PROBLEMS = {
    "Tiger": mx.examples.tiger,
    "RockSample(7,8)": lambda: mx.examples.rock_sample(7, 8),
    "LightDark": mx.examples.light_dark,
}
DEPTHS = {"Tiger": 20, "RockSample(7,8)": 30}


@pytest.mark.parametrize(("name", "depth"), DEPTHS.items())
def test_pomcp(row, name, depth):
    """POMCP on {name}, depth {depth}."""
    model, count = PROBLEMS[name](), 4000
    planner = mx.POMCP(model, simulations=count, depth=depth, rollout="random", rng=0)
    ours = row.ours(lambda: planner.plan(model.initial), units=count, unit="simulation")
    theirs = row.peer("pomdp-py", peers.pomcp(model, count, depth))
    assert max(ours.values.values()) == pytest.approx(max(theirs), rel=0.25, abs=15)
    row.expect_speedup(30)


@pytest.mark.parametrize("rollout", ["auto", "random"])
@pytest.mark.parametrize("name", DEPTHS)
def test_pomcp_returns(row, name, rollout):
    """POMCP's return on {name}, {rollout} rollouts."""
    model = PROBLEMS[name]()
    planner = mx.POMCP(model, simulations=4000, depth=DEPTHS[name], rollout=rollout)
    found = model.simulate(planner, 80, count=50, smooth=True, rng=0)
    row.report(f"{found.mean:.1f} ± {found.stderr:.1f}")


@pytest.mark.parametrize("name", ["Tiger", "LightDark"])
def test_betazero_returns(row, name):
    """BetaZero's return on {name}."""
    model, started = PROBLEMS[name](), time.process_time()
    brief = {"generations": 6, "simulations": 5, "trials": 50}  # particles are slow
    planner = mx.BetaZero.train(model, rng=0, **(brief if name == "LightDark" else {}))
    row.expect_at_most(time.process_time() - started, 600, "s of training")
    if name == "LightDark":
        found, untrained = (
            model.simulate(search, 30, count=250, rng=100)
            for search in (planner, mx.BetaZero(model, simulations=5))
        )
        goal = untrained.mean + 2 * np.hypot(found.stderr, untrained.stderr)
    else:
        found = model.simulate(planner, 200, count=1000, smooth=True, rng=100)
        goal = 0.95 * model.solve().upper
    row.expect_at_least(found.mean, goal, "mean return")
