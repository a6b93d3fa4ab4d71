from collections import Counter
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import markovx as mx
from markovx.durations import Geometric, NegativeBinomial, Poisson
from markovx.emissions import Categorical, Gaussian, LogScores
from markovx.hierarchy.hsmm.expectation import expect
from markovx.reference.hsmm import Problem

SWAP = [[0, 1], [1, 0]]


@pytest.fixture(params=["whole", "in blocks"])
def cuts(request, monkeypatch, cut_blocks):
    if request.param == "in blocks":
        cut_blocks(3)
        monkeypatch.setattr("markovx.hierarchy.hsmm.walk._KEPT_BYTES", 0)


def rows_with_zeros(rng, n, width):
    rows = rng.random((n, width)) * (rng.random((n, width)) < 0.7)
    rows[range(n), rng.integers(width, size=n)] += 0.1
    return rows / rows.sum(axis=1, keepdims=True)


def scored(n, durations, rng, **options):
    initial, transitions = rows_with_zeros(rng, 1, n)[0], rows_with_zeros(rng, n, n)
    return mx.HSMM(initial, transitions, durations, LogScores(), **options)


def as_problem(model, logs, width, censored=None):
    censored = model.censored if censored is None else censored
    table = model.durations.pmf(width)
    return Problem(model.initial, model.transitions, table, logs, censored=censored)


def check_against_reference(model, logs, width):
    problem = as_problem(model, logs, width)
    assert model.log_likelihood(logs) == pytest.approx(problem.log_likelihood(), rel=1e-12)
    found, (path, log_prob) = model.viterbi(logs), problem.viterbi()
    assert found.log_prob == pytest.approx(log_prob, rel=1e-12)
    assert_array_equal(found.indices, path)
    expected = problem.expectations()
    assert_allclose(model.posteriors(logs), expected.posteriors, rtol=1e-8, atol=1e-250)
    for stop in len(logs) // 2, len(logs):
        last = as_problem(model, logs[:stop], width, True).expectations().posteriors[-1]
        assert_allclose(model.filter(logs)[stop - 1], last, rtol=1e-8, atol=1e-250)
    return expected


@pytest.mark.parametrize("spread", [1, 900])
@pytest.mark.parametrize("n", [1, 2, 3, 5, 8, 9, 17, 33])
def test_kernel_against_the_reference(isa, cuts, n, spread):
    rng = np.random.default_rng(n)
    table = rows_with_zeros(rng, n, 5)
    model = scored(n, table, rng, censored=n % 2 == 1)
    logs = -spread * rng.random((14, n)) - 1
    logs[:, 1:][rng.random((14, n - 1)) < (0.1 if n > 3 else 0)] = -np.inf
    expected = check_against_reference(model, logs, 5)

    data = model._read(logs)
    counts = model._engines.settle(data, lambda engine: expect(model, engine, data, None, False))
    close = {"rtol": 1e-8, "atol": 1e-250}
    assert_allclose(counts.jumps.transitions, expected.jumps[model.transitions > 0], **close)
    assert_allclose(counts.jumps.initial, expected.posteriors[0], **close)
    assert_allclose(counts.censored, expected.last * model.censored, **close)
    assert_allclose(counts.ended, expected.earlier + expected.last * (not model.censored), **close)


@pytest.mark.parametrize(
    "durations",
    [Poisson([0.3, 0.1]), NegativeBinomial([0.5, 3], [0.95, 0.97]), Geometric([0.6, 0.9])],
    ids=lambda family: type(family).__name__,
)
def test_a_visit_far_past_the_horizon_is_exact(cuts, durations):
    logs = np.repeat([[-1.0, -2], [-1, -700], [-3, -1]], [4, 45, 6], axis=0)
    logs -= np.random.default_rng(0).random(logs.shape)
    assert durations.horizon < 20
    model = mx.HSMM([0.5, 0.5], SWAP, durations, LogScores())
    problem = as_problem(model, logs, 130)
    assert model.log_likelihood(logs) == pytest.approx(problem.log_likelihood(), rel=1e-12)
    assert model.viterbi(logs).log_prob == pytest.approx(problem.viterbi()[1], rel=1e-12)
    assert_allclose(model.posteriors(logs), problem.expectations().posteriors, atol=1e-11)
    last = as_problem(model, logs[:50], 130).expectations().posteriors[-1]
    assert_allclose(model.filter(logs)[49], last, atol=1e-11)
    unseen = np.vstack([logs[:40], np.zeros((3, 2))])
    ahead = as_problem(model, unseen, 130).expectations().posteriors[40:]
    assert_allclose(model.forecast(logs[:40], 3), ahead, atol=1e-11)


def as_hsmm(hmm):
    stays = np.diag(hmm.transitions)
    jumps = hmm.transitions - np.diag(np.where(stays < 1, stays, 0))
    return mx.HSMM(hmm.initial, jumps, Geometric(1 - stays), hmm.emissions, normalize=True)


@pytest.mark.parametrize("n", [2, 3, 11])
def test_geometric_durations_equal_the_hmm(isa, n):
    rng = np.random.default_rng(n)
    moves = rng.random((n, n)) + 30 * n * np.eye(n)
    hmm = mx.HMM(np.ones(n), moves, Gaussian(np.arange(n), variances=1), normalize=True)
    model, long = as_hsmm(hmm), hmm.sample(17_000, rng=0).observations
    long[100:130], long[5000] = np.nan, 1e4
    x = [long[:7], long, long[:0], long[:1], long[:300]]
    assert_allclose(model.log_likelihood(x), hmm.log_likelihood(x), rtol=1e-12)
    assert_allclose(model.perplexity(x[2:]), hmm.perplexity(x[2:]), rtol=1e-12)
    assert_allclose(model.posteriors(x).values, hmm.posteriors(x).values, atol=1e-9)
    assert_allclose(model.filter(x).values, hmm.filter(x).values, atol=1e-9)
    assert_allclose(model.forecast(x, 5).values, hmm.forecast(x, 5).values, atol=1e-9)
    best = model.viterbi(x)
    assert_allclose(best.log_prob, hmm.viterbi(x).log_prob, rtol=1e-12)
    assert_allclose(hmm.path_log_prob(x, best), best.log_prob, rtol=1e-12)
    assert_allclose(model.path_log_prob(x, best), best.log_prob, rtol=1e-12)
    assert_array_equal(model.posterior_decode(x).path.values, hmm.posterior_decode(x).path.values)
    once = {"max_iter": 2, "tolerance": None, "weights": [2, 0.5, 1, 0, 3]}
    ours, theirs = model.refit(x, **once), hmm.refit(x, **once)
    assert_allclose(ours.history, theirs.history, rtol=1e-10)
    assert (ours.n_parameters, ours.n_observations) == (theirs.n_parameters, theirs.n_observations)


def test_left_to_right_keeps_a_state_that_underflows(isa, cuts):
    x, levels = np.repeat([0, 6, 0], [1, 50, 100]), Gaussian([0, 6], variances=1)
    model = mx.HSMM(0, [[0, 1], [0, 1]], Geometric([0.1, 0]), levels)
    assert model.log_likelihood(x) == pytest.approx(-1054.5638, abs=1e-4)
    assert not model.viterbi(x).indices.any()
    timed = model.replace(durations=Poisson([10, 10]))
    stays = stats.poisson.logsf(149, 10) + stats.norm.logpdf(x).sum()
    assert timed.viterbi(x).log_prob == pytest.approx(stays, rel=1e-12)
    assert stays < timed.log_likelihood(x) < stays + 1e-6
    assert timed.posteriors(x)[:, 0].min() > 1 - 1e-6


@pytest.mark.parametrize("outlier", [50, 1e5])
def test_an_outlier_that_only_an_unreachable_state_likes(isa, outlier):
    levels = Gaussian([0, 1, outlier], variances=1)
    jumps, table = [[0, 1, 0], [1, 0, 0], [1, 0, 0]], [[0, 0.5, 0.5]] * 3
    model, x = mx.HSMM([0.5, 0.5, 0], jumps, table, levels), [0, 1, 1, outlier, 0, 0, 1.0]
    problem = as_problem(model, levels.log_emissions(x), 3)
    assert model.log_likelihood(x) == pytest.approx(problem.log_likelihood(), rel=1e-13)
    assert_allclose(model.posteriors(x), problem.expectations().posteriors, atol=1e-5)
    assert_allclose(model.posteriors(x).sum(axis=1), 1, rtol=1e-14)
    assert not model.posteriors(x)[:, 2].any()


def test_what_is_past_the_range_is_refused_and_not_called_impossible():
    model = mx.HSMM(0, SWAP, [[0, 1]] * 2, Gaussian([0, 1e7], variances=1))
    with pytest.raises(mx.DataError, match=r"sequence 1 is over 9e10 nats"):
        model.log_likelihood([[0.0], [0, 1e7]])
    assert model.viterbi([0, 1e7]).log_prob == pytest.approx(-5e13)


def test_impossible_sequences_are_named_or_masked(cuts):
    model = mx.HSMM(0, SWAP, [[0, 1]] * 2, Categorical(np.eye(2), symbols="ab"))
    x = mx.Sequences(["aabba", "aabbaaabbaa", "aab"])
    assert model.log_likelihood(x).tolist() == [0, -np.inf, 0]
    for call in model.viterbi, model.posteriors, model.filter, model.sample_paths, model.refit:
        with pytest.raises(mx.DataError, match="Sequence 1 is impossible at step 6"):
            call(x)
    for call in model.viterbi, model.posterior_decode:
        assert call(x, on_impossible="mask").indices[1].mask.all()
    assert model.posteriors(x, on_impossible="mask")[2].tolist() == [[1, 0], [1, 0], [0, 1]]
    with pytest.raises(mx.DataError, match=r"step 4, its last: .*censored=False"):
        model.replace(censored=False).viterbi("aabba")


def test_ties_go_to_the_lowest_state(isa):
    model = mx.HSMM([0.5, 0.5], SWAP, [[0.5, 0.5]] * 2, Categorical([[1], [1]]), censored=False)
    assert model.viterbi([0, 0]).indices.tolist() == [0, 0]


@pytest.mark.parametrize("durations", [[[0.2, 0.8], [0.6, 0.4]], Geometric([0.3, 0.6])])
def test_paths_are_drawn_from_their_posterior(cuts, durations):
    model = mx.HSMM([0.3, 0.7], [[0.2, 0.8], [1, 0]], durations, Gaussian([0, 1], variances=1))
    x, paths, count = [0.2, 0.9, 0.1, 0.4, 1.3], list(product([0, 1], repeat=5)), 40_000
    blank = np.full((32, 5), np.nan)
    for data, drawn in [
        (np.tile(x, (32, 1)), model.sample_paths(x, count=count, rng=0)),
        (blank, model.sample(5, count=count, rng=0).states),
    ]:
        exact = np.exp(model.path_log_prob(data, np.array(paths)) - model.log_likelihood(data))
        seen = Counter(map(tuple, drawn.tolist()))
        found = np.array([seen[path] for path in paths])
        assert not found[exact == 0].any()
        assert stats.chisquare(found[exact > 0], count * exact[exact > 0]).pvalue > 1e-3


def test_an_uncensored_sample_ends_with_a_visit():
    model = mx.HSMM(0, SWAP, [[0, 0.5, 0.5], [0, 0, 1]], Categorical(np.eye(2)), censored=False)
    assert model.sample(5, count=50, rng=0).states.tolist() == [[0, 0, 1, 1, 1]] * 50
    with pytest.raises(mx.ModelError, match="exactly 4 steps"):
        model.sample(4)


def test_sparse_jumps_and_threads_change_nothing():
    rng = np.random.default_rng(0)
    jumps, levels = np.roll(np.eye(20), 1, axis=1), Gaussian(np.arange(20), variances=4)
    dense = mx.HSMM(0, jumps, Poisson(rng.uniform(1, 5, 20)), levels)
    x = dense.sample(100, count=200, rng=0).observations
    model = dense.replace(transitions=sparse.csr_array(jumps))
    with mx.options(threads=1):
        expected = dense.posteriors(x), dense.sample_paths(x, rng=0)
    with mx.options(threads=3):
        assert_array_equal(model.posteriors(x), expected[0])
        assert_array_equal(model.sample_paths(x, rng=0), expected[1])
    assert sparse.issparse(model.refit(x, max_iter=1, tolerance=None).model.transitions)


def as_hmm_of_ages(model):
    """Return the HMM whose states are pairs of a state and the steps that are left in it."""
    table = model.durations.probabilities
    n, depth = table.shape
    moves = np.kron(np.eye(n), np.eye(depth, k=-1))
    moves[::depth] = (model.transitions[:, :, np.newaxis] * table).reshape(n, -1)
    starts = (model.initial[:, np.newaxis] * table).ravel()
    return mx.HMM(starts, sparse.csr_array(moves), model.emissions.take(np.arange(n).repeat(depth)))


@pytest.mark.parametrize("spacing", [0.5, 6, 60])
@pytest.mark.parametrize("n", [2, 5, 10])
def test_deep_tables_on_data_that_does_not_fit(isa, cut_blocks, n, spacing):
    cut_blocks(170)
    rng = np.random.default_rng(n)
    table = 10.0 ** (-250 * rng.random((n, 30)) ** 3) * (
        np.arange(30) >= rng.integers(9, size=(n, 1))
    )
    levels = Gaussian(spacing * np.arange(n), variances=1)
    model = mx.HSMM(0, rows_with_zeros(rng, n, n), table, levels, normalize=True)
    x = spacing * rng.integers(n, size=20).repeat(rng.integers(1, 60, 20)).astype(float)
    x, hmm = x + rng.normal(size=len(x)), as_hmm_of_ages(model)
    assert model.log_likelihood(x) == pytest.approx(hmm.log_likelihood(x), rel=1e-12)
    for call in "posteriors", "filter":
        expected = getattr(hmm, call)(x).reshape(len(x), n, -1).sum(axis=2)
        assert_allclose(getattr(model, call)(x), expected, rtol=1e-7, atol=1e-200)
