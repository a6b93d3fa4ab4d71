"""The references check every kernel, on every instruction set, in every layout and number form."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import SIZES, by_reference, random_model, random_rows

import markovx as mx
from markovx._kernels.layout import Kind, Layouts
from markovx.reference import hmm as reference

RAGGED = (7, 0, 1, 12, 2, 12, 5, 3, 9, 4, 1)
CASES = [("dense", "categorical"), ("holes", "full"), ("banded", "far"), ("sparse", "far")]


def make(n, structure, family, lengths):
    rng = np.random.default_rng([n, len(structure), len(family)])
    model = random_model(rng, n, structure, family, final=True)
    # Data from unrelated states makes the paths that matter improbable ones.
    source = model.replace(transitions=np.full((n, n), 1 / n)) if family == "far" else model
    source = source.replace(final=None)
    return model, [source.sample(length, rng=rng).observations for length in lengths]


@cache
def answers(*case):
    model, batch = make(*case)
    names = ("log_likelihood", "viterbi", "filter", "posteriors", "posterior_decode")
    return [
        {name: by_reference(getattr(reference, name), model, x) for name in names} for x in batch
    ]


def check(case):
    model, batch = make(*case)
    found = {name: getattr(model, name)(batch) for name in answers(*case)[0]}
    for i, expected in enumerate(answers(*case)):
        assert_allclose(found["log_likelihood"][i], expected["log_likelihood"], rtol=1e-13)
        assert_allclose(model.log_likelihood(batch[i]), expected["log_likelihood"], rtol=1e-13)
        for name in ("filter", "posteriors"):
            wanted = np.reshape(expected[name], (-1, model.n_states))
            # The reference adds logs of this size, and so has this rounding error itself.
            noise = 1e-14 * max(10, -expected["log_likelihood"])
            assert_allclose(found[name][i], wanted, atol=noise)
        for name in ("viterbi", "posterior_decode"):
            assert_allclose(found[name].log_prob[i], expected[name].log_prob, rtol=1e-13)
        assert_allclose(
            model.path_log_prob(batch[i], found["viterbi"].path[i]),
            expected["viterbi"].log_prob,
            rtol=1e-13,
        )
        if case[2] != "categorical":  # where symbols repeat, paths tie but for rounding
            assert_array_equal(found["viterbi"].indices[i], expected["viterbi"].path)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize(("structure", "family"), CASES)
@pytest.mark.parametrize("kind", Kind)
def test_ragged_batch(isa, monkeypatch, kind, n, structure, family):
    monkeypatch.setattr(Layouts, "_costs", lambda self: {kind: 1.0})
    check((n, structure, family, RAGGED))


@pytest.mark.parametrize("n", [70, 130])
def test_more_states_than_one_tile_or_one_mask(isa, n):
    check((n, "dense", "diagonal", (3, 2)))


@pytest.mark.parametrize("n", [2, 5, 17])
@pytest.mark.parametrize(("structure", "family"), [*CASES, ("sticky", "diagonal")])
def test_long_sequences_among_short_ones(isa, small_chunks, n, structure, family):
    check((n, structure, family, (3, 150, 0, 20, 65)))


@pytest.mark.parametrize(
    ("structure", "family"), [("dense", "diagonal"), ("sticky", "categorical"), ("banded", "far")]
)
def test_seams_leave_no_trace(isa, structure, family):
    """A sequence long enough for guessed seams agrees with the uncut recursion."""
    model, (x,) = make(4, structure, family, (150_001,))
    assert len(x) > model._engine.longest_whole
    whole = model.replace()
    whole._engine.longest_whole = len(x)
    assert_allclose(model.log_likelihood(x), whole.log_likelihood(x), rtol=1e-13)
    assert_allclose(model.posteriors(x), whole.posteriors(x), atol=1e-9)
    assert_allclose(model.filter(x), whole.filter(x), atol=1e-9)
    for name in ("viterbi", "posterior_decode"):
        cut, uncut = getattr(model, name)(x), getattr(whole, name)(x)
        assert_allclose(cut.log_prob, uncut.log_prob, rtol=1e-11)
        assert_allclose(model.path_log_prob(x, cut), uncut.log_prob, rtol=1e-11)


@pytest.mark.parametrize("n", [1, 3, 9])
@pytest.mark.parametrize("length", [1, 6, 140])
@pytest.mark.parametrize("family", ["diagonal", "far"])
def test_transitions_by_step(isa, small_chunks, n, length, family):
    model, batch = make(n, "dense", family, (length, length))
    rng = np.random.default_rng(length)
    by_step = random_rows(rng, (length - 1) * n, n, 0.3).reshape(-1, n, n)
    for i, x in enumerate(batch):

        def expected(name, x=x):
            return by_reference(getattr(reference, name), model, x, transitions=by_step)

        def found(name):
            return getattr(model, name)(np.array(batch), transitions=by_step)

        assert_allclose(found("log_likelihood")[i], expected("log_likelihood"), rtol=1e-13)
        assert_allclose(found("posteriors")[i], expected("posteriors"), atol=1e-9)
        assert_allclose(found("filter")[i], expected("filter"), atol=1e-9)
        assert_array_equal(found("viterbi").indices[i], expected("viterbi").path)
        assert_allclose(
            found("posterior_decode").log_prob[i], expected("posterior_decode").log_prob
        )


@pytest.mark.parametrize("length", [6, 140])
@pytest.mark.parametrize("tiny", [1e-300, 1e-310, 5e-324])
def test_the_only_path_by_step_may_need_a_tiny_move(isa, small_chunks, length, tiny):
    model = mx.HMM([1, 0], np.eye(2), mx.emissions.Categorical(np.eye(2)))
    by_step, x = np.tile(np.eye(2), (length - 1, 1, 1)), (np.arange(length) > 2).astype(int)
    by_step[2, 0, 1] = tiny
    assert model.log_likelihood(x, transitions=by_step) == pytest.approx(np.log(tiny), rel=1e-13)
    assert_array_equal(model.posteriors(x, transitions=by_step), np.eye(2)[x])
    assert_array_equal(model.viterbi(x, transitions=by_step).indices, x)


@pytest.mark.parametrize(
    "store",
    [np.asfortranarray, np.float32, lambda a: a * (1 + 5e-9), lambda a: a[::-1].copy()[::-1]],
    ids=["by columns", "single", "rounded", "reversed"],
)
@pytest.mark.parametrize("length", [6, 140])
def test_transitions_by_step_may_be_stored_in_any_way(small_chunks, store, length):
    model, (x,) = make(3, "dense", "diagonal", (length,))
    by_step = np.random.default_rng(0).multinomial(8, [1 / 3] * 3, (length - 1, 3)) / 8
    for call in model.log_likelihood, model.posteriors:
        assert_allclose(call(x, transitions=store(by_step)), call(x, transitions=by_step), 1e-12)
    for call in model.viterbi, model.posterior_decode:
        found, wanted = call(x, transitions=store(by_step)), call(x, transitions=by_step)
        assert_array_equal(found.indices, wanted.indices)


@pytest.mark.parametrize("n", [1, 3, 9, 17])
@pytest.mark.parametrize(("structure", "family"), CASES)
def test_trellis(isa, n, structure, family):
    model, batch = make(n, structure, family, (6, 0, 1, 4))
    tables = model.trellis(batch)
    for i in (0, 2, 3):
        for name in ("log_forward", "log_backward", "pair_posteriors"):
            found = getattr(tables, name)[i]
            wanted = np.reshape(
                by_reference(getattr(reference, name), model, batch[i]), found.shape
            )
            assert_allclose(found, wanted, rtol=1e-12, atol=1e-11)
        best = by_reference(reference.viterbi, model, batch[i])
        assert_allclose((tables.log_best[i][-1] + np.log(model.final)).max(), best.log_prob)
        steps = np.arange(len(best.path))
        assert_array_equal(tables.predecessors[i][steps, best.path], [-1, *best.path[:-1]])


def test_log_scores_match_the_family_that_made_them(isa):
    model, batch = make(5, "holes", "diagonal", RAGGED)
    priors = random_rows(np.random.default_rng(0), 1, 5)[0]
    scored = model.replace(emissions=mx.emissions.LogScores(priors=priors))
    scores = [model.emissions.log_emissions(x) + np.log(priors) for x in batch]
    assert_allclose(scored.log_likelihood(scores), model.log_likelihood(batch))
    assert scored.viterbi(scores).path == model.viterbi(batch).path
