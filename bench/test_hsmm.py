"""Hidden semi-Markov models with durations up to 100 steps, beside a good Numba loop."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import markovx as mx
from harness import machine
from harness.processes import in_fresh_process
from markovx.reference.hsmm import Problem
from peers import hsmm as numba_loop

SHAPES = {"long": (1, 10_000), "longer": (1, 100_000), "batch": (200, 50)}
CALLS = {
    "viterbi": lambda model, x: model.viterbi(x).log_prob,
    "log_likelihood": lambda model, x: model.log_likelihood(x),
    "posteriors": lambda model, x: model.posteriors(x),
    "em": lambda model, x: model.refit(x, max_iter=1, tolerance=None).log_likelihood,
}
SUMS = pytest.mark.parametrize(
    ("task", "name"), [("log_likelihood", "likelihood"), ("posteriors", "posteriors")]
)


def workload(n_states, *, bounded=True):
    """Return a model whose means span 0 to 14, and whose visits last 11 to 46 steps."""
    durations = mx.durations.Poisson(np.linspace(10, 45, n_states))
    levels = mx.emissions.Gaussian(np.linspace(0, 14, n_states), variances=1)
    durations = durations.pmf(100) if bounded else durations
    return mx.HSMM(np.ones(n_states), 1 - np.eye(n_states), durations, levels, normalize=True)


def draw(model, shape):
    count, length = shape
    return model.sample(length, count=count, rng=1).observations


@SUMS
def test_target(row, task, name):
    """8 states, 10,000 steps: {name}."""
    beside_numba(row, 8, "long", task)


@SUMS
@pytest.mark.parametrize(
    ("n_states", "shape"), [case for case in product([3, 8, 37], SHAPES) if case != (8, "long")]
)
def test_other_sizes(row, n_states, shape, task, name):
    """{n_states} states, other lengths and batches: {name}."""
    beside_numba(row, n_states, shape, task)


def beside_numba(row, n_states, shape, task):
    model = workload(n_states)
    x, table, levels = draw(model, SHAPES[shape]), model.durations.pmf(100), model.emissions
    given = [np.array(a, order="C") for a in (x, model.initial, model.transitions, table[:, ::-1])]
    given += [model.durations.survival(100)[:, ::-1].copy(), np.array(levels.means)]
    loop = numba_loop.posteriors if task == "posteriors" else numba_loop.log_likelihoods
    loop(*given)
    ours = row.ours(lambda: CALLS[task](model, x), units=x.size, unit="step")
    assert_allclose(ours, row.peer("Numba loop", lambda: loop(*given)), rtol=1e-10, atol=1e-9)
    if n_states == 8:
        few = x[0, :50]
        problem = Problem(model.initial, model.transitions, table, levels.log_emissions(few))
        slow = problem.expectations if task == "posteriors" else problem.log_likelihood
        found = row.reference(slow, units=len(few))
        assert_allclose(CALLS[task](model, few), getattr(found, "posteriors", found), atol=1e-10)
    terms = n_states * (min(100, x.shape[1] / 2) + n_states)
    row.limited_by(flops=2 * terms * (2 if task == "posteriors" else 1))
    row.expect_speedup(2)


@pytest.mark.parametrize("task", CALLS)
@pytest.mark.parametrize("durations", ["table", "poisson"])
def test_ten_times_the_length(row, durations, task):
    """From 10,000 steps to 100,000: each call."""
    model = workload(8, bounded=durations == "table")
    x = draw(model, (1, 100_000))[0]
    row.ours(lambda: CALLS[task](model, x), units=len(x), unit="step")
    tenth = machine.best_time(lambda: CALLS[task](model, x[:10_000]))
    row.expect_at_most(row.figures()["ours"] * len(x) / tenth, 13, "times the time of a tenth")


@pytest.mark.parametrize("task", ["viterbi", "posteriors"])
def test_two_threads(row, task):
    """A batch on two threads."""
    model = workload(8)
    x = draw(model, (4000, 200))
    ours = row.ours(lambda: CALLS[task](model, x), units=x.size, unit="step")
    assert (ours == row.expect_two_threads(lambda: CALLS[task](model, x))).all()


@pytest.mark.parametrize("task", ["viterbi", "log_likelihood", "posteriors"])
def test_one_long_visit(row, task):
    """One visit of 2,000 steps, where most last 6 to 21."""
    durations, symbols = mx.durations.Poisson([10, 5, 20]), mx.emissions.Categorical(np.eye(3))
    model = mx.HSMM(np.ones(3), 1 - np.eye(3), durations, symbols, normalize=True)
    usual = draw(model, (1, 200_000))[0]
    x = usual.copy()
    x[1000:3000] = 0
    row.ours(lambda: CALLS[task](model, x), units=len(x), unit="step")
    without = machine.best_time(lambda: CALLS[task](model, usual))
    row.expect_at_most(row.figures()["ours"] * len(x) / without, 13, "times the time without it")


def working_memory(task, length):
    model = workload(8)
    x = np.tile(draw(model, (1, 10_000))[0], length // 10_000)
    CALLS[task](model, x[:10_000])
    result = {"viterbi": 4, "posteriors": 64}.get(task, 0) * length
    return machine.memory_growth(lambda: CALLS[task](model, x))[1] - result


@pytest.mark.parametrize("task", CALLS)
def test_memory(row, task):
    """Memory for ten million steps."""
    extra = in_fresh_process(working_memory, task, 10**7)
    row.expect_at_most(extra / 2**20, 64, "MiB beyond input and result")
