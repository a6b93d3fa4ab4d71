"""Streams and k-best paths. hmmlearn, dynamax and deeptime have neither, so numpy stands in."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import by_reference, random_model

from harness import machine
from markovx.emissions import Categorical, Gaussian
from markovx.reference import hmm as reference

UPDATES = 5_000


def stream_work(emissions):
    model = random_model(np.random.default_rng(0), 4)
    family = {
        "categorical": Categorical(model.emissions.probabilities, symbols="abcdef"),
        "gaussian": Gaussian([0, 1, 2, 3], variances=1),
        "gaussian-13": Gaussian(np.random.default_rng(1).normal(0, 0.5, (4, 13)), variances=1),
    }[emissions]
    model = model.replace(emissions=family)
    x = model.sample(UPDATES, rng=0).observations
    return model, x.tolist() if x.ndim == 1 else list(x)


def numpy_filter(model, likelihoods):
    """Run the scaled recursion, given its emission probabilities for nothing."""
    predicted, transitions = model.initial, model.transitions
    for row in likelihoods:
        shares = predicted * row
        shares /= shares.sum()
        predicted = shares.dot(transitions)
    return shares


@pytest.mark.parametrize("lag", [0, 8, 100, 1000])
@pytest.mark.parametrize("emissions", ["categorical", "gaussian", "gaussian-13"])
def test_stream(row, emissions, lag):
    """A stream's update, at lags of 0 to 1,000."""
    model, x = stream_work(emissions)

    def feed():
        stream = model.stream(lag=lag)
        for observation in x:
            shares = stream.update(observation)
        return shares

    ours = row.ours(feed, units=len(x), unit="update")
    assert_allclose(ours, model.posteriors(x)[-1 - lag], atol=1e-12)
    row.expect_at_most(row.figures()["ours"] * 1e6, 3, "us an update")
    if lag == 0:
        likelihoods = np.exp(model.emissions.log_emissions(x))
        assert_allclose(ours, row.peer("numpy", lambda: numpy_filter(model, likelihoods)))
        few = row.reference(lambda: by_reference(reference.filter, model, x[:200]), units=200)
        assert_allclose(few, model.filter(x[:200]), atol=1e-10)


@pytest.mark.parametrize("k", [10, 100])
@pytest.mark.parametrize(
    ("n_states", "structure", "length"),
    [(4, "dense", 200), (4, "dense", 100_000), (64, "dense", 10_000), (1000, "banded", 2_000)],
)
def test_best_paths(row, n_states, structure, length, k):
    """The {k} best paths, 4 to 1,000 states."""
    model = random_model(np.random.default_rng(n_states), n_states, structure, "diagonal")
    x = model.sample(length, rng=0).observations
    ours = row.ours(lambda: model.best_paths(x, k), units=length, unit="step")
    assert_array_equal(ours[0].indices, model.viterbi(x).indices)
    assert_allclose(model.path_log_prob(x, ours[-1]), ours[-1].log_prob, rtol=1e-11)
    passes = row.figures()["ours"] * length / machine.best_time(lambda: model.viterbi(x))
    row.expect_at_most(passes, k, "Viterbi calls")
    if n_states == 4:
        few = row.reference(lambda: by_reference(reference.best_paths, model, x[:20], k), units=20)
        assert [p.path for p in few] == [p.path.tolist() for p in model.best_paths(x[:20], k)]
