import _thread
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import poisson

import markovx as mx
from markovx.durations import NegativeBinomial, Poisson
from markovx.emissions import Categorical, Gaussian
from markovx.hierarchy.hsmm.expectation import expect
from markovx.reference.hsmm import Problem

ENGINE = "markovx.hierarchy.hsmm.engine."
SWAP = [[0, 1], [1, 0]]


def counts_of(model, x):
    data = model._read(x)
    return model._engines.settle(data, lambda engine: expect(model, engine, data, None, False))


@pytest.mark.parametrize("spacing", [0.3, 5, 40])
@pytest.mark.parametrize("n", [2, 9])
def test_counts_in_groups_of_steps(isa, cut_blocks, n, spacing):
    cut_blocks(45)
    rng = np.random.default_rng(n)
    table = 10.0 ** (-200 * rng.random((n, 33)) ** 6) * (rng.random((n, 33)) < 0.8)
    levels = Gaussian(spacing * np.arange(n), variances=1)
    model = mx.HSMM(np.ones(n), 1 - np.eye(n), table, levels, normalize=True)
    x = spacing * np.repeat([0, 1, 0], [40, 9, 22]) + rng.normal(size=71)
    given = model.initial, model.transitions, model.durations.pmf(33), levels.log_emissions(x)
    expected, close = Problem(*given).expectations(), {"rtol": 1e-8, "atol": 1e-250}
    assert_allclose(model.posteriors(x), expected.posteriors, **close)
    assert_allclose(counts_of(model, x).ended, expected.earlier, **close)


@pytest.mark.parametrize("block", [130, 16_000])
@pytest.mark.parametrize(
    "emissions",
    [
        Categorical(np.eye(3)),
        Categorical(np.eye(3) + 0.5, normalize=True),
        Gaussian([0, 40, 80], variances=1),
    ],
    ids=["certain", "vague", "far"],
)
@pytest.mark.parametrize(
    "durations",
    [Poisson([3, 0, 90]), NegativeBinomial([0.05, 4, 1], [0.2, 0.4, 0.3])],
    ids=["poisson", "negative binomial"],
)
def test_forgetting_visits_changes_nothing(
    isa, monkeypatch, cut_blocks, durations, emissions, block
):
    cut_blocks(block)
    model = mx.HSMM(
        np.ones(3), np.ones((3, 3)) + 9 * (1 - np.eye(3)), durations, emissions, normalize=True
    )
    x = model.sample(900, rng=0).observations
    x[200:600] = 0
    found = model.log_likelihood(x), model.viterbi(x), model.posteriors(x), model.filter(x)
    ended = counts_of(model, x).ended
    assert any(engine.tables.forgets for engine in model._engines._made.values())
    monkeypatch.setattr(ENGINE + "_DEEP", np.inf)
    model = model.replace()
    assert found[0] == pytest.approx(model.log_likelihood(x), rel=1e-13)
    assert found[1].log_prob == pytest.approx(model.viterbi(x).log_prob, rel=1e-13)
    assert_array_equal(found[1].indices, model.viterbi(x).indices)
    assert_allclose(found[2], model.posteriors(x), atol=1e-11)
    assert_allclose(found[3], model.filter(x), atol=1e-11)
    assert_allclose(ended, counts_of(model, x).ended, atol=1e-10)


@pytest.mark.parametrize("outlier", [3, 300, 3e4])
@pytest.mark.parametrize("n", [3, 9])
def test_sums_out_of_the_range_of_a_note_are_found_again(isa, cut_blocks, n, outlier):
    rng = np.random.default_rng(n)
    table, moves = rng.random((n, 35)) * (np.arange(35) > 3), np.eye(n, k=1) + np.eye(n, k=1 - n)
    model = mx.HSMM(0, moves, table, Gaussian(np.arange(n), variances=1), normalize=True)
    x = model.sample(400, rng=0).observations
    x[[30, 59, 60, 200]] += outlier
    whole = model.posteriors(x), model.sample_paths(x, count=3, rng=0), counts_of(model, x).ended
    cut_blocks(60)
    model = model.replace()
    assert_allclose(model.posteriors(x), whole[0], rtol=1e-9, atol=1e-250)
    assert_array_equal(model.sample_paths(x, count=3, rng=0), whole[1])
    assert_allclose(counts_of(model, x).ended, whole[2], rtol=1e-9, atol=1e-250)


@pytest.mark.parametrize("start", [0, 90, 230])
def test_a_tail_counts_in_whichever_block_it_begins(cut_blocks, start):
    cut_blocks(50)
    model = mx.HSMM(0, SWAP, Poisson([2, 3]), Gaussian([0, 30], variances=1))
    x = model.sample(300, rng=0).observations
    x[start : start + 70] = 0
    exact = model.replace(durations=model.durations.pmf(150))
    assert model.log_likelihood(x) == pytest.approx(exact.log_likelihood(x), rel=1e-13)
    assert_allclose(model.filter(x), exact.filter(x), atol=1e-11)


@pytest.mark.parametrize("block", [37, 16_000])
@pytest.mark.parametrize("n", [3, 9])
def test_skipping_impossible_visits_changes_nothing(isa, monkeypatch, cut_blocks, n, block):
    """Symbol k shows state k, and the last symbol might be from any."""
    cut_blocks(block)
    shown = Categorical(np.column_stack([np.eye(n), np.ones(n)]), normalize=True)
    durations = NegativeBinomial(np.linspace(0.5, 3, n), np.full(n, 0.1))
    model = mx.HSMM(np.ones(n), 1 - np.eye(n), durations, shown, normalize=True)
    x = np.repeat([0, n, 0, n - 1, n, 1, n, 1, 2, n], [150, 1, 90, 3, 7, 200, 2, 45, 74, 3])

    def answers(model):
        paths = model.viterbi(x).indices, model.sample_paths(x, count=5, rng=0)
        sums = model.log_likelihood(x), model.posteriors(x), model.filter(x)
        return *paths, *sums, counts_of(model, x).ended

    found = answers(model)
    monkeypatch.setattr(ENGINE + "_DEEP", np.inf)
    for ours, theirs in zip(found, answers(model.replace()), strict=True):
        assert_allclose(ours, theirs, rtol=1e-12, atol=1e-12)


def test_a_visit_of_fifty_thousand_steps():
    model = mx.HSMM(0, SWAP, Poisson([3, 3]), Categorical(np.eye(2)))
    x, expected = np.repeat([0, 1], [50_000, 1]), poisson.logpmf(49_999, 3)
    assert_allclose([model.log_likelihood(x), model.viterbi(x).log_prob], expected, rtol=1e-12)


def test_a_visit_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(ENGINE + "LONGEST_VISIT", 300)
    model = mx.HSMM(0, SWAP, Poisson([3, 3]), Categorical(np.eye(2)))
    assert model.log_likelihood(np.repeat([0, 1], [300, 9])) > -np.inf
    for call in model.log_likelihood, model.viterbi, model.posteriors, model.refit:
        with pytest.raises(mx.DataError, match=r"more than 300 steps.*Geometric"):
            call(np.repeat([0, 1], [301, 9]))


def test_ctrl_c_stops_a_long_visit():
    model = mx.HSMM(0, SWAP, NegativeBinomial([2, 2], [0.5, 0.5]), Gaussian([0, 40], variances=1))
    timer = threading.Timer(0.1, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.posteriors(np.zeros(200_000, int))
    timer.join()
    assert model.viterbi([0, 40]).indices.tolist() == [0, 1]
