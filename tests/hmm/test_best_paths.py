"""The k best paths against the reference."""

import numpy as np
import pytest
from hmm_cases import alternating, change_point, extreme_cases
from hypothesis import assume, given
from numpy.testing import assert_allclose, assert_array_equal
from support import SIZES, by_reference, random_model

import markovx as mx
from markovx.reference import hmm as reference


def check(model, x, k, found):
    """Paths that tie may come in any order, so this checks their scores and that they differ."""
    expected = [path.log_prob for path in by_reference(reference.best_paths, model, x, k)]
    scores = [path.log_prob for path in found]
    assert_allclose(scores, expected, rtol=1e-12, atol=1e-12, strict=True)
    rescored = [model.path_log_prob(x, path) for path in found]
    assert_allclose(rescored, expected, rtol=1e-12, atol=1e-12)
    assert scores == sorted(scores, reverse=True)
    assert len({path.indices.tobytes() for path in found}) == len(found)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize(
    ("structure", "family"),
    [("dense", "categorical"), ("holes", "full"), ("banded", "far"), ("sparse", "diagonal")],
)
def test_a_ragged_batch(isa, n, structure, family):
    model = random_model(np.random.default_rng(n), n, structure, family, final=True)
    batch = [model.sample(length, rng=length).observations for length in (2, 0, 7, 1)]
    best = model.viterbi(batch)
    for i, found in enumerate(model.best_paths(batch, 12)):
        check(model, batch[i], 12, found)
        assert_array_equal(found[0].indices, best.indices[i], strict=True)
        assert found[0].log_prob == best.log_prob[i]


@pytest.mark.parametrize("k", [1, 2, 25])
@pytest.mark.parametrize("structure", ["dense", "sticky", "banded"])
def test_long_sequences_among_short_ones(isa, small_chunks, structure, k):
    model = random_model(np.random.default_rng(k), 3, structure, "diagonal", final=True)
    batch = [model.sample(length, rng=length).observations for length in (4, 129, 3, 90)]
    for x, found in zip(batch, model.best_paths(batch, k), strict=True):
        check(model, x, k, found)


def test_every_path_comes_once_even_if_all_tie(isa):
    blind = mx.emissions.Categorical(np.ones((3, 1)))
    model = mx.HMM(np.ones(3), np.ones((3, 3)), blind, normalize=True)
    found = model.best_paths([0] * 6, 10**30)
    assert len({path.indices.tobytes() for path in found}) == len(found) == 3**6
    assert not found[0].indices.any()


def test_all_the_paths_add_up_to_the_likelihood():
    model = random_model(np.random.default_rng(0), 4, "holes", final=True)
    x = model.sample(8, rng=0).observations
    scores = [path.log_prob for path in model.best_paths(x, 4**8)]
    assert_allclose(np.logaddexp.reduce(scores), model.log_likelihood(x), rtol=1e-12)


def test_paths_that_never_meet_and_shares_that_underflow(isa):
    model, x = change_point()
    found = model.best_paths(x, 1000)
    assert len(found) == len(x)
    check(model, x, 1000, found)
    apart = model.replace(initial=[0.5, 0.5], transitions=np.eye(2))
    check(apart, x, 5, apart.best_paths(x, 5))


@given(case=extreme_cases())
def test_extreme_models(isa, case):
    model, x = case
    assume(model.log_likelihood(x) > -np.inf)
    check(model, x, 8, model.best_paths(x, 8))


def test_names_and_layouts():
    casino = mx.examples.casino()
    ((first, second),) = casino.best_paths(np.array([["6", None]]), 2)
    assert (first.path.tolist(), second.path.tolist()) == (["loaded"] * 2, ["fair"] * 2)
    assert list(second.segments()) == [(0, 2, "fair")]
    assert casino.best_paths(mx.Sequences([]), 2) == []


@pytest.mark.parametrize("length", [4, 300])
def test_an_impossible_sequence(small_chunks, length):
    batch = np.tile([0, 1], (3, length // 2))
    batch[1, 2] = 1
    with pytest.raises(mx.DataError, match="Sequence 1 is impossible at step 2"):
        alternating().best_paths(batch, 3)
    found = alternating().best_paths(batch, 3, on_impossible="mask")
    assert list(map(len, found)) == [1, 0, 1]


@pytest.mark.parametrize(("k", "message"), [(0, "k is 0"), (2.0, "k is 2.0"), (10**12, "TiB")])
def test_a_bad_k(k, message):
    with pytest.raises(ValueError, match=message):
        mx.examples.casino().best_paths("6" * 100, k)
