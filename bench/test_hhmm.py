"""Hierarchical HMMs, beside hmmlearn on the flattened model."""

from functools import cache, partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import markovx as mx
from harness import machine
from peers.hmm import Work, hmmlearn

SYMBOLS = 32
SHAPES = {"4x4": (4, 4), "4x4x4": (4, 4, 4), "16x16": (16, 16)}
STEPS = {"4x4": 100_000, "4x4x4": 20_000, "16x16": 2_000}

CALLS = {
    "viterbi": mx.HHMM.viterbi,
    "log_likelihood": mx.HHMM.log_likelihood,
    "posteriors": mx.HHMM.posteriors,
    "em": partial(mx.HHMM.refit, max_iter=1, tolerance=None),
}


def random_level(shape, rng, is_root=False):
    """Return a level in which every state can be entered, left, and reached from every other."""
    n = shape[0]
    initial, *rows = rng.dirichlet(np.ones(n), 1 + n)
    children = [random_level(shape[1:], rng) for _ in range(n)] if shape[1:] else None
    emissions = mx.emissions.Categorical(rng.dirichlet(np.ones(SYMBOLS), n))
    exits = 0 if is_root else rng.uniform(0.05, 0.3, n)
    return mx.Level(initial, rows, exits, children or emissions)


@cache
def model_of(name):
    if name in SHAPES:
        return mx.HHMM(random_level(SHAPES[name], np.random.default_rng(0), is_root=True))
    return getattr(mx.examples, name)()


@pytest.mark.parametrize("task", CALLS)
@pytest.mark.parametrize("name", SHAPES)
def test_flattened(row, name, task):
    """A tree of {name} states: Viterbi, likelihood, posteriors, EM."""
    model = model_of(name)
    flat, x = model.flatten(), model.sample(STEPS[name], rng=0).observations
    arrays = flat.initial, flat.transitions, x, np.array([len(x)])
    work = Work(*arrays, probabilities=flat.emissions.probabilities)
    ours = row.ours(partial(CALLS[task], model, x), units=len(x), unit="step")
    theirs = row.peer_apart("hmmlearn", hmmlearn, work, task)
    if task == "viterbi":
        # The flat model adds up the nested paths that have the same states, so its best may differ.
        best = flat.path_log_prob(x, flat._states.take(theirs))
        assert_allclose(best, flat.viterbi(x).log_prob, rtol=1e-10)
        assert_allclose(model.path_log_prob(x, ours), ours.log_prob, rtol=1e-10)
        assert ours.log_prob <= best
    elif task == "em":  # a hierarchy's moves are tied, but its emissions are not
        assert_allclose(ours.model.emissions.probabilities, theirs[1], atol=1e-8)
    else:
        assert_allclose(ours, theirs, rtol=1e-10, atol=1e-8)
    row.expect_speedup(2)


@pytest.mark.parametrize("task", CALLS)
@pytest.mark.parametrize(("name", "steps"), [("4x4", 100_000), ("prosody", 10_000)])
def test_ten_times_the_length(row, name, steps, task):
    """Ten times the length, with and without durations."""
    model = model_of(name)
    x = model.sample(10 * steps, rng=0).observations
    short, long = (partial(CALLS[task], model, part) for part in (x[:steps], x))
    row.ours(short, units=steps, unit="step")
    row.expect_at_most(machine.best_time(long) / machine.best_time(short), 13, "times the time")
