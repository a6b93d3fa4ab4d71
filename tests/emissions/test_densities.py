"""Gaussians against the reference, log scores, and a family of the user's own."""

import pickle
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import SIZES, random_emissions

import markovx as mx
from markovx.emissions import Emissions, Gaussian, LogScores
from markovx.reference import gaussian as reference


def model_of(emissions):
    return mx.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], emissions)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("family", ["diagonal", "full"])
def test_every_pattern_of_missing_features(isa, n, family):
    rng = np.random.default_rng(n)
    normal = random_emissions(rng, n, family)
    gaps = rng.permutation([*product([False, True], repeat=3)] * 2 + [(False,) * 3] * 7)
    values = rng.normal(size=gaps.shape)
    x = np.where(gaps, np.nan, values)
    if family == "full":
        expected = reference.log_density_full(x, normal.means, normal.covariances)
    else:
        expected = reference.log_density(x, normal.means, normal.variances)
    for form in (x, np.ma.MaskedArray(values, gaps), np.where(gaps, None, values).tolist()):
        assert_allclose(normal.log_emissions(form), expected, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("spread", [{"variances": 1}, {"covariances": np.eye(2)}])
def test_data_far_from_zero_loses_no_digits(isa, spread):
    means, x = np.array([[0, 1], [2, 3]]), np.array([[0.25, 0.5]])
    shifted = Gaussian(means + 1e9, **spread).log_emissions(x + 1e9)
    assert_allclose(shifted, Gaussian(means, **spread).log_emissions(x), rtol=1e-15)


@pytest.mark.parametrize("spread", [{"variances": 1}, {"covariances": np.eye(2)}])
@pytest.mark.parametrize("bad", [np.inf, -np.inf, "1.5", 1j])
def test_a_value_that_is_no_finite_number(isa, spread, bad):
    with pytest.raises(mx.DataError, match="step 1 of sequence 1"):
        model_of(Gaussian(np.eye(2), **spread)).viterbi([[[0, 0]], [[0, None], [0, bad]]])


@pytest.mark.parametrize(
    "spread",
    [
        {"variances": [1, 0]},
        {"variances": [1, np.nan]},
        {"covariances": [np.eye(2), [[1, 2], [2, 1]]]},
        {"covariances": [np.eye(2), [[1, 0.5], [0, 1]]]},
    ],
)
def test_a_bad_spread_names_its_state(spread):
    with pytest.raises(mx.ModelError, match="'b'"):
        Gaussian(np.eye(2), states="ab", **spread)


def test_log_scores_refuse_nan_and_probabilities():
    model = model_of(LogScores())
    assert model.log_likelihood([[-1, -1], None]) == pytest.approx(-1)
    with pytest.raises(mx.DataError, match=r"step 1 .*nan"):
        model.viterbi([[-1, -2], [np.nan, -1]])
    with pytest.raises(mx.DataError, match="probabilities"):
        model.viterbi([[0.3, 0.7], [0.5, 0.5]])


class UnitNormal(Emissions):
    def __init__(self, means):
        self.means = np.array(means, dtype=float)

    @property
    def n_states(self):
        return len(self.means)

    def log_emissions(self, observations):
        assert not np.isnan(observations).any()
        return -0.5 * (np.log(2 * np.pi) + np.subtract.outer(observations, self.means) ** 2)

    def sample(self, states, rng):
        return rng.normal(self.means[states])


def test_a_users_family_works_like_ours(isa, small_chunks):
    theirs, ours = model_of(UnitNormal([0, 2])), model_of(Gaussian([0, 2], variances=1))
    batch = [theirs.sample(300, rng=0).observations, [None, 1.5], [None], []]
    assert_allclose(theirs.log_likelihood(batch), ours.log_likelihood(batch), atol=1e-12)
    assert_allclose(theirs.posteriors(batch).values, ours.posteriors(batch).values, atol=1e-12)
    assert theirs.viterbi(batch).path == ours.viterbi(batch).path
    assert pickle.loads(pickle.dumps(theirs)) == theirs != model_of(UnitNormal([0, 3]))


@pytest.mark.parametrize(
    ("logs", "message"),
    [([[0, 0], [0, np.nan]], r"step 1 .*Faulty"), ([0, 0], r"Faulty.*shape \(2,\)")],
)
def test_a_faulty_family_is_named(logs, message):
    class Faulty(UnitNormal):
        def log_emissions(self, observations):
            return logs

    with pytest.raises(ValueError, match=message):
        model_of(Faulty([0, 1])).viterbi([0.0, 1.0])
