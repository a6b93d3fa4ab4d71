"""The E step, against the reference's posteriors and expected transitions."""

import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import SIZES, by_reference, dense, random_model

import markovx as mx
from markovx._kernels.layout import Kind, Layouts
from markovx.reference import hmm as reference

CASES = [("dense", "categorical"), ("holes", "full"), ("banded", "far"), ("sparse", "diagonal")]


def make(n, structure, family, lengths):
    rng = np.random.default_rng([n, len(structure)])
    model = random_model(rng, n, structure, family, final=True)
    source = model.replace(transitions=np.full((n, n), 1 / n)) if family == "far" else model
    batch = [source.replace(final=None).sample(size, rng=rng).observations for size in lengths]
    return model, batch, rng.integers(0, 4, len(lengths)) / 2


@cache
def expected(*case):
    model, batch, weights = make(*case)
    pairs = [(x, w) for x, w in zip(batch, weights, strict=True) if len(x)]
    posteriors = [w * np.array(by_reference(reference.posteriors, model, x)) for x, w in pairs]
    moves = sum(
        w * np.array(by_reference(reference.expected_transitions, model, x)) for x, w in pairs
    )
    total = sum(w * by_reference(reference.log_likelihood, model, x) for x, w in pairs)
    return sum(p[0] for p in posteriors), moves, np.concatenate(posteriors), total


def check(case):
    model, batch, weights = make(*case)
    found, (starts, moves, posteriors, total) = (
        model.statistics(batch, weights=weights),
        expected(*case),
    )
    noise = 1e-13 * max(10, -total)
    assert_allclose(found.log_likelihood, total, rtol=1e-13)
    assert_allclose(found.n_observations, posteriors.sum())
    assert_allclose(found.initial, starts, atol=noise)
    assert_allclose(found.transitions, moves[dense(model.transitions) > 0], atol=noise)
    x = np.concatenate(batch)
    if case[2] == "categorical":
        assert_allclose(found.emissions["counts"], np.eye(6)[x].T @ posteriors, atol=noise)
        return
    z = x[:, None, :] - model.emissions.means
    second = "tn,tnd,tne->nde" if case[2] == "full" else "tn,tnd,tnd->nd"
    assert_allclose(
        found.emissions["first"], np.einsum("tn,tnd->nd", posteriors, z), atol=1e2 * noise
    )
    assert_allclose(
        found.emissions["second"], np.einsum(second, posteriors, z, z), atol=1e4 * noise
    )


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize(("structure", "family"), CASES)
@pytest.mark.parametrize("kind", Kind)
def test_ragged_batch(isa, monkeypatch, kind, n, structure, family):
    monkeypatch.setattr(Layouts, "_costs", lambda self: {kind: 1.0})
    check((n, structure, family, (7, 0, 1, 12, 2, 12, 5, 3, 9, 4, 1)))


@pytest.mark.parametrize("n", [2, 5, 17])
@pytest.mark.parametrize(("structure", "family"), CASES)
def test_long_sequences_count_the_moves_across_their_seams(isa, small_chunks, n, structure, family):
    check((n, structure, family, (3, 150, 0, 20, 65, 70)))


@pytest.mark.parametrize("structure", ["dense", "sticky", "banded"])
def test_guessed_seams_leave_no_trace(structure):
    model, (x,), _ = make(4, structure, "categorical", (150_001,))
    whole = model.replace()
    whole._engine.longest_whole = len(x)
    cut, uncut = model.statistics(x), whole.statistics(x)
    assert_allclose(cut.transitions, uncut.transitions, rtol=1e-9, atol=1e-9)
    assert_allclose(cut.emissions["counts"], uncut.emissions["counts"], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("covariance", ["variances", "covariances"])
def test_moments_of_more_features_than_one_tile(isa, covariance):
    rng = np.random.default_rng(0)
    x, posteriors, means = (
        rng.normal(size=(300, 11)),
        rng.random((300, 9)),
        rng.normal(size=(9, 11)),
    )
    spread = {"variances": 1.0, "covariances": np.eye(11)}[covariance]
    sums = mx.emissions.Gaussian(means, **{covariance: spread})._statistics(x, posteriors)
    z = x[:, None, :] - means
    second = "tn,tnd,tne->nde" if covariance == "covariances" else "tn,tnd,tnd->nd"
    assert_allclose(sums["second"], np.einsum(second, posteriors, z, z), atol=1e-10)


def test_statistics_of_parts_add_up_to_one_iteration_even_from_afar():
    model, batch, _ = make(3, "dense", "full", (30, 40, 50))
    total = sum(pickle.loads(pickle.dumps(model.statistics(x))) for x in batch)
    merged, direct = model.update(total), model.refit(batch, max_iter=1, tolerance=None).model
    assert_allclose(merged.transitions, direct.transitions)
    assert_allclose(merged.emissions.covariances, direct.emissions.covariances)


def test_statistics_of_another_model_are_refused():
    casino = mx.examples.casino()
    other = casino.replace(initial=[0.9, 0.1])
    with pytest.raises(mx.ModelError, match="same model"):
        casino.statistics("16") + other.statistics("16")
    with pytest.raises(mx.ModelError, match="another model"):
        casino.update(other.statistics("16"))


def test_a_fit_is_bit_identical_at_any_thread_count():
    model, batch, _ = make(3, "dense", "diagonal", (200_000, *[300] * 400))
    fits = []
    for threads in (1, 3):
        with mx.options(threads=threads):
            fits.append(model.refit(batch, max_iter=2, tolerance=None))
    assert fits[0].model == fits[1].model
    assert fits[0].log_likelihood == fits[1].log_likelihood
