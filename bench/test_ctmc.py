"""Continuous-time chains: distributions of large queues, panel fits and simulation."""

from importlib.util import find_spec
from timeit import timeit

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.sparse.linalg import expm_multiply

import markovx as mx
from markovx.ctmc.intervals import score_intervals
from peers import ctmc as peers

MOVES = [(1, 2), (1, 4), (2, 1), (2, 3), (2, 4), (3, 2), (3, 4)]
RECORDED_MSM_SECONDS = 0.7


def queue(n):
    return mx.BirthDeath(0.9, 1.0).truncate(n).model


def time_distribution(row, generator, t, start):
    """Time both sides from the bare matrix, and return markovx's answer."""
    ours = row.ours(lambda: mx.CTMC(generator).distribution(t, start=start))
    scaled, answers = scipy.sparse.csr_array(generator.T * t), []
    row.record_peer("expm_multiply", once(lambda: answers.append(expm_multiply(scaled, start))))
    assert np.abs(ours - answers[0]).sum() < 1e-10
    return ours


def once(call):
    """Time a call that lasts for seconds."""
    return timeit(call, number=1)


@pytest.mark.parametrize("start", ["empty", "spread"])
def test_queue(row, start):
    """Queue of 100,000 states at t = 1,000, started {start}."""
    model = queue(100_000)
    initial = model.initial if start == "empty" else np.full(100_000, 1e-5)
    ours = time_distribution(row, model.generator, 1_000, initial)
    if start == "empty" and find_spec("stormpy"):
        storm = peers.storm_distribution(model._generator.moves, 1_000)
        assert_allclose(ours, row.peer("Storm", storm), atol=1e-6)
    row.expect_speedup(15, over="expm_multiply")


@pytest.mark.parametrize("shape", ["million", "grid", "tangle"])
def test_distribution(row, shape):
    """Distribution: a long queue, a grid and a random graph."""
    rng = np.random.default_rng(0)
    if shape == "million":
        generator, t = queue(1_000_003).generator, 10
    elif shape == "grid":
        generator, t = scipy.sparse.kronsum(*[queue(317).generator] * 2, format="csr"), 200
    else:
        sources = np.repeat(np.arange(50_001), 5)
        targets = (sources + rng.integers(1, 50_001, len(sources))) % 50_001
        moves = scipy.sparse.coo_array((rng.random(len(sources)), (sources, targets)))
        generator, t = mx.CTMC.from_rates(moves).generator, 100
    time_distribution(row, generator, t, np.eye(1, generator.shape[0])[0])
    row.expect_speedup(2)


def test_small_distribution(row):
    """Distribution of 30 states at 101 times."""
    generator, times = queue(30).generator.toarray(), np.linspace(0, 20, 101)
    start = np.eye(30)[0]
    ours = row.ours(lambda: mx.CTMC(generator).distribution(times, start=0))
    theirs = row.peer("expm_multiply", lambda: expm_multiply(generator.T, start, 0, 20, 101))
    assert_allclose(ours, theirs, atol=1e-12)
    twin = mx.reference.ctmc.distribution
    last = row.reference(lambda: twin(generator.tolist(), start.tolist(), 20), units=1 / 101)
    assert_allclose(ours[-1], last)
    row.expect_speedup(2)


@pytest.mark.parametrize("n", [7, 300])
def test_transition_matrix(row, n):
    """Extra: the transition matrix of 7 and 300 dense states."""
    generator = np.random.default_rng(n).dirichlet(np.ones(n), n) - np.eye(n)
    ours = row.ours(lambda: mx.CTMC(generator).transition_matrix(3))
    assert_allclose(ours, row.peer("expm", lambda: scipy.linalg.expm(3 * generator)), rtol=1e-10)
    row.expect_speedup(2)


@pytest.mark.parametrize(
    ("covariates", "title"), [([], "no covariate"), (["age"], "age")], ids=["plain", "age"]
)
def test_panel_fit(row, data, covariates, title):
    """Panel fit of `cav.csv`, with {title}."""
    path = data / "chain" / "cav.csv"
    frame = pd.read_csv(path)
    options = {"by": "PTNUM", "time": "years", "moves": MOVES, "exact_entry": [4]}
    fit = row.ours(lambda: mx.CTMC.fit_panel(frame, covariates=covariates, **options))
    if (theirs := peers.msm_fit(path, covariates)) is not None:
        row.record_peer("msm", theirs[0])
        assert -1e-6 < fit.log_likelihood - theirs[1] < 0.01
    elif covariates:
        pytest.skip("this row needs R and its package msm")
    else:
        row.record_peer("msm (recorded)", RECORDED_MSM_SECONDS)
    row.expect_speedup(10)


def test_panel_kernel(row):
    """Likelihood and gradient of a panel's intervals."""
    rng, moves, count = np.random.default_rng(0), np.array(MOVES) - 1, 10_000
    rates, spans = rng.uniform(0.05, 0.3, (7, count)), np.sort(rng.uniform(0.5, 3, count))
    ends = np.array([rng.integers(3, size=count), rng.integers(4, size=count), [0.0] * count])
    ours = row.ours(
        lambda: score_intervals(4, moves.T.copy(), rates, spans, ends), units=count, unit="interval"
    )
    one = (4, moves.tolist(), rates[:, 0].tolist(), spans[0], *ends[:, 0].astype(int).tolist())
    value, slopes = row.reference(lambda: mx.reference.ctmc.interval(*one), units=1)
    assert_allclose([ours[0][0], *ours[1][:, 0]], [value, *slopes])
