"""The samplers against exact distributions."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import chisquare, kstest
from support import by_reference, dense, random_model

import markovx as mx
from markovx.emissions import Gaussian
from markovx.reference import hmm as reference

COUNT = 200_000
SIGNIFICANCE = 1e-4


def agreement(outcomes, probabilities):
    """Return the p-value of numbered outcomes, with the rare ones pooled."""
    counts = np.bincount(outcomes, minlength=len(probabilities))
    expected = probabilities / probabilities.sum() * len(outcomes)
    assert not counts[probabilities == 0].any()
    bins = np.where(expected < 10, expected.argmax(), np.arange(len(counts)))
    if len(used := np.unique(bins)) == 1:
        return 1.0
    return chisquare(np.bincount(bins, counts)[used], np.bincount(bins, expected)[used]).pvalue


def path_agreement(paths, model, x):
    n = model.n_states
    every = product(range(n), repeat=len(x))
    logs = np.array([by_reference(reference.path_log_prob, model, x, path) for path in every])
    return agreement(np.ravel_multi_index(paths.T, (n,) * len(x)), np.exp(logs - logs.max()))


def slightly_wrong(model):
    moves = dense(model.transitions) * (1 + 0.05 * np.eye(model.n_states))
    return model.replace(transitions=moves, normalize=True)


@pytest.mark.parametrize("final", [None, [0.2, 0, 3]])
@pytest.mark.parametrize("structure", ["dense", "banded"])
def test_sample_draws_paths_and_symbols(isa, structure, final):
    model = random_model(np.random.default_rng(3), 3, structure).replace(initial=[0.5, 0.3, 0.2])
    model = model.replace(final=final)
    drawn = model.sample(4, count=COUNT, rng=0)
    assert path_agreement(drawn.states, model, [None] * 4) > SIGNIFICANCE
    assert path_agreement(drawn.states, slightly_wrong(model), [None] * 4) < SIGNIFICANCE
    symbols = drawn.observations[drawn.states == 2]
    assert agreement(symbols, model.emissions.probabilities[2]) > SIGNIFICANCE


def test_one_long_sample_makes_each_move_at_its_rate():
    model = random_model(np.random.default_rng(0), 3)
    path = model.sample(3 * COUNT, rng=0).states
    for state, row in enumerate(model.transitions):
        assert agreement(path[1:][path[:-1] == state], row) > SIGNIFICANCE


@pytest.mark.parametrize("family", ["diagonal", "full"])
def test_gaussian_samples_have_their_states_distribution(family):
    model = random_model(np.random.default_rng(0), 2, family=family)
    drawn, normal = model.sample(COUNT, rng=0), model.emissions
    spread = normal.covariances[1] if family == "full" else np.diag(normal.variances[1])
    centred = drawn.observations[drawn.states == 1] - normal.means[1]
    squares = (centred @ np.linalg.inv(spread) * centred).sum(axis=1)
    assert kstest(squares, "chi2", (3,)).pvalue > SIGNIFICANCE
    assert kstest(1.03 * squares, "chi2", (3,)).pvalue < SIGNIFICANCE


@pytest.mark.parametrize("final", [False, True])
@pytest.mark.parametrize("in_batch", [False, True])
def test_sample_paths_follows_the_posterior(isa, final, in_batch):
    model = random_model(np.random.default_rng(3), 3, final=final)
    x = model.sample(4, rng=1).observations
    if in_batch:
        paths = model.sample_paths(np.tile(x, (COUNT, 1)), rng=0)
    else:
        paths = model.sample_paths(x, count=COUNT, rng=0)
    assert path_agreement(paths, model, x) > SIGNIFICANCE
    assert path_agreement(paths, slightly_wrong(model), x) < SIGNIFICANCE


def test_sample_paths_through_shares_too_small_for_a_double(isa):
    moves = [[0.5, 0.3, 0.2], [0.4, 0.5, 0.1], [0, 0, 1]]
    model = mx.HMM([0.4, 0.4, 0.2], moves, Gaussian([0, 0.001, 60], variances=1))
    x = [0.0, 60, 0, 0]  # the second step favours, by exp(1800), a state that is never left
    paths = model.sample_paths(x, count=COUNT, rng=0)
    assert path_agreement(paths, model, x) > SIGNIFICANCE
    assert path_agreement(paths, slightly_wrong(model), x) < SIGNIFICANCE


@pytest.mark.parametrize("final", [False, True])
def test_every_move_of_a_cut_sequence_follows_the_posterior(isa, small_chunks, final):
    model = random_model(np.random.default_rng(3), 3, final=final)
    x = model.sample(100, rng=1).observations
    assert len(x) > model._engine.longest_whole
    paths = model.sample_paths(x, count=30_000, rng=0)

    def worst(model):
        pairs = by_reference(reference.pair_posteriors, model, x).reshape(-1, 9)
        return min(map(agreement, (3 * paths[:, :-1] + paths[:, 1:]).T, pairs))

    assert worst(model) > SIGNIFICANCE / 10
    assert worst(slightly_wrong(model)) < SIGNIFICANCE / 10


def test_the_seed_alone_decides():
    model = mx.examples.casino()
    same = model.sample(99, rng=5), model.sample(99, rng=np.random.default_rng(5))
    assert (same[0].observations == same[1].observations).all()
    assert (same[0].observations != model.sample(99, rng=6).observations).any()


@pytest.mark.parametrize("final", [None, [1, 2]])
def test_empty_samples(final):
    model = mx.examples.casino().replace(final=final)
    assert model.sample(0).states.shape == (0,)
    assert model.sample(5, count=0).observations.shape == (0, 5)
    assert model.sample(1, count=3).observations.shape == (3, 1)
    assert model.sample_paths("16", count=0).shape == (0, 2)
    with pytest.raises(ValueError, match="length is -1"):
        model.sample(-1)
