import pickle
from collections import Counter
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare

import markovx as mx
from markovx.reference import ngram as reference

TEXTS = ["abcab", "bca", "", "aab", "cbcbca", "abc", "a"]
SMOOTHINGS = [None, 0.3, "kneser-ney"]


def fitted(memory, smoothing, **options):
    return mx.NGram.fit(mx.Sequences(TEXTS), memory=memory, smoothing=smoothing, **options)


def all_texts(length):
    return ["".join(text) for text in product("abc", repeat=length)]


@pytest.mark.parametrize("memory", range(4))
@pytest.mark.parametrize("smoothing", SMOOTHINGS[1:])
def test_probabilities_match_the_reference(memory, smoothing):
    model, counts = fitted(memory, smoothing).model, reference.count(TEXTS, memory)
    formula, amount = (reference.add_k, 0.3) if smoothing == 0.3 else (reference.kneser_ney, 0.75)
    for prompt in (text for length in range(4) for text in all_texts(length)):
        context = (reference.START, *prompt)[-memory:] if memory else ()
        expected = [formula(counts, context, s, amount, 4) for s in [*"abc", reference.STOP]]
        assert_allclose(model.probabilities(prompt), expected, rtol=1e-13)


@pytest.mark.parametrize("memory", range(4))
@pytest.mark.parametrize("smoothing", SMOOTHINGS)
class TestEveryKind:
    @pytest.mark.parametrize("boundaries", [True, False])
    def test_the_fit_scores_its_own_data(self, memory, smoothing, boundaries):
        fit = fitted(memory, smoothing, boundaries=boundaries)
        total = fit.model.log_likelihood(mx.Sequences(TEXTS)).sum()
        assert fit.log_likelihood == pytest.approx(total)

    def test_the_chain_unfolds_to_the_total_of_each_length(self, memory, smoothing):
        model = fitted(memory, smoothing).model
        totals = [np.exp(model.log_likelihood(mx.Sequences(all_texts(n)))).sum() for n in range(6)]
        assert_allclose(model.to_chain().length_probability(range(1, 7), "stop"), totals)

    def test_gaps_are_summed_over(self, memory, smoothing):
        model = fitted(memory, smoothing).model
        filled = mx.Sequences([f"{x}b{y}{z}ca" for x, y, z in all_texts(3)])
        found = model.log_likelihood([["a"], [None, "b", None, None, "c", "a"]])[1]
        assert np.exp(found) == pytest.approx(np.exp(model.log_likelihood(filled)).sum())

    def test_samples_follow_the_likelihood(self, memory, smoothing):
        model = fitted(memory, smoothing).model
        texts = model.sample(5, count=40_000, rng=0)
        seen = Counter(map("".join, (text.tolist() for text in texts)))
        known = [text for length in range(5) for text in all_texts(length)]
        expected = 40_000 * np.exp(model.log_likelihood(mx.Sequences(known)))
        counts = np.array([seen[text] for text in known])
        assert not counts[expected == 0].any()
        counts, expected = counts[expected > 5], expected[expected > 5]
        rest = 40_000 - counts.sum(), 40_000 - expected.sum()
        assert chisquare([*counts, rest[0]], [*expected, rest[1]]).pvalue > 1e-4


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_without_boundaries_each_length_sums_to_1(smoothing):
    model = mx.NGram.fit("abcabbcacabc", memory=2, smoothing=smoothing, boundaries=False).model
    assert np.exp(model.log_likelihood(mx.Sequences(all_texts(5)))).sum() == pytest.approx(1)
    path = [(), ("a",), ("a", "b"), ("b", "c")]
    assert model.to_chain().log_likelihood(path) == pytest.approx(model.log_likelihood("abc"))
    assert len(model.sample(50, rng=0)) == 50


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_a_fit_sums_over_gaps(smoothing):
    x = [list("abba"), ["a", "b", None, "a"], ["a", np.nan, "b", "a"]]
    fit = mx.NGram.fit(x, smoothing=smoothing)
    assert -np.inf < fit.log_likelihood == pytest.approx(fit.model.log_likelihood(x).sum())
    wide = [*range(1000), None, None, None, 0]
    assert mx.NGram.fit(wide, smoothing=smoothing).log_likelihood is None


def test_every_layout_gives_the_same_model():
    x = np.random.default_rng(0).integers(9, size=1000).astype(float)
    x[::50] = np.nan
    with_masked = [np.ma.masked if np.isnan(step) else step for step in x.tolist()]
    assert (
        mx.NGram.fit(x).model == mx.NGram.fit(x.tolist()).model == mx.NGram.fit(with_masked).model
    )


def test_nothing_but_gaps():
    with pytest.raises(mx.DataError, match="Every step of the data is missing"):
        mx.NGram.fit([None, None], symbols="ab", boundaries=False)


def test_an_unseen_context():
    for smoothing in SMOOTHINGS[1:]:
        assert fitted(2, smoothing).model.sample(9, prompt="cc", rng=0)[:2].tolist() == ["c", "c"]
    with pytest.raises(mx.DataError, match=r"context \('c', 'c'\) was never continued"):
        fitted(2, None).model.sample(9, prompt="acc")
    assert fitted(2, None).model.log_likelihood("cc") == -np.inf


def test_unknown_symbols():
    with pytest.raises(mx.DataError, match=r"step 1.*no symbol 'z'"):
        fitted(1, 0.3).model.log_likelihood("az")
    model = fitted(1, 0.3, unknown="?").model
    assert model.perplexity("az") == model.perplexity("a?") < np.inf


@pytest.mark.parametrize("name", ["model.json", "model.npz"])
def test_a_model_is_a_value(tmp_path, name):
    model = fitted(2, "kneser-ney").model
    mx.save(model, tmp_path / name)
    loaded = mx.load(tmp_path / name)
    assert loaded == model == pickle.loads(pickle.dumps(model))
    assert_array_equal(
        loaded.sample(9, count=50, rng=0).values, model.sample(9, count=50, rng=0).values
    )
    assert model.replace(smoothing=0.3) == fitted(2, 0.3).model


@pytest.mark.parametrize("gram", [[0, 3], [2, 0], [-2, 0], [0, -1], [0.5, 0], [np.nan, 0]])
def test_grams_are_checked(gram):
    with pytest.raises(mx.ModelError, match="Gram 1"):
        mx.NGram([[0, 1], gram], [1, 1], "ab")


def test_kneser_ney_predicts_held_out_text_best(data):
    lines = [
        line.split() for line in (data / "chain/sherlock.txt").read_text().lower().splitlines()
    ]

    def held_out(smoothing):
        model = mx.NGram.fit(lines[1000:], smoothing=smoothing, unknown="<unk>").model
        return model.log_likelihood(lines[:1000]).sum()

    assert held_out("kneser-ney") > held_out(0.01) > held_out(None)
