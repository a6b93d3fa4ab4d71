import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from support import dense, random_rows

import markovx as mx
from markovx.chain import counting, paths
from markovx.reference.chain import count_pairs


@pytest.mark.parametrize("piece_steps", [1, 7, 1000])
@pytest.mark.parametrize("max_dense", [0, 10])
def test_counts_match_the_reference(monkeypatch, piece_steps, max_dense):
    monkeypatch.setattr(paths, "PIECE_STEPS", piece_steps)
    monkeypatch.setattr(counting, "MAX_DENSE_STATES", max_dense)
    rng = np.random.default_rng(0)
    batch = [rng.integers(4, size=n) for n in rng.integers(20, size=30)]
    for x, n in [(batch, 4), ([np.where(path == 3, np.nan, path) for path in batch], 3)]:
        fit = mx.MarkovChain.fit(x)
        expected = sum(np.array(count_pairs(path, 4)) for path in batch)[:n, :n]
        assert_array_equal(dense(fit.counts), expected)
        assert_allclose(dense(fit.model.transitions), expected / expected.sum(1, keepdims=True))
        assert fit.log_likelihood == pytest.approx(fit.model.log_likelihood(x).sum())
        assert fit.n_observations == (np.concatenate(batch) < n).sum()


def test_counts_pass_a_byte():
    assert mx.MarkovChain.fit("a" * 257 + "ba" * 700).counts.tolist() == [[256, 700], [700, 0]]


def test_markovs_own_chain(data):
    fit = mx.MarkovChain.fit((data / "chain/onegin_vc.txt").read_text().strip(), states="VC")
    assert_allclose(fit.model.transitions, mx.examples.onegin().transitions, atol=0.002)


@pytest.mark.parametrize(
    "x",
    [[2, 7, 2, 2], ["b", "a", "b", "b"], [(1, 2), "x", (1, 2), (1, 2)], [True, False, True, True]],
)
@pytest.mark.parametrize("form", [list, pd.Series])
def test_any_hashable_symbols(x, form):
    model = mx.MarkovChain.fit(form(x)).model
    assert model.transitions[model.index(x[1]), model.index(x[0])] == 1


def test_a_state_that_is_never_left():
    with pytest.raises(mx.DataError, match=r"'c' is never left.*absorbing=.*smoothing="):
        mx.MarkovChain.fit(list("abac"))
    assert mx.MarkovChain.fit("abac", absorbing="c").model.absorbing_states == ("c",)
    assert_allclose(mx.MarkovChain.fit("abac", smoothing=1).model.transitions[0], [0.2, 0.4, 0.4])
    with pytest.raises(mx.DataError, match="'b' is meant to be absorbing"):
        mx.MarkovChain.fit("abac", absorbing=["b", "c"])


def test_five_buyers_in_a_hundred():
    visits = [["home", "cart", "buy"]] * 5 + [["home", "cart"]] * 95
    with pytest.raises(mx.DataError, match="end="):
        mx.MarkovChain.fit(visits, absorbing=["buy"])
    for end, share in [("left", 0.05), (None, 1)]:
        model = mx.MarkovChain.fit(visits, absorbing=["buy"], end=end).model
        assert model.hitting_probability("buy", start="home") == pytest.approx(share)


def test_confidence_intervals_are_wilsons():
    fit = mx.MarkovChain.fit("aababbbaabaaac", absorbing="c")
    found = fit.confidence_intervals(0.9)
    for (i, j), count in np.ndenumerate(fit.counts[:2]):
        expected = binomtest(count, fit.counts[i].sum()).proportion_ci(0.9, "wilson")
        assert_allclose([found.lower[i, j], found.upper[i, j]], expected)
    assert found.lower[2].tolist() == found.upper[2].tolist() == [0, 0, 1]


@pytest.mark.parametrize("memory", [0, 1, 2])
def test_the_order_is_recovered(memory):
    rng = np.random.default_rng(memory)
    source = mx.NGram.fit(rng.integers(3, size=60), memory=memory, boundaries=False, smoothing=0.5)
    found = mx.order_test(source.model.sample(30_000, rng=rng))
    assert found.memory == memory
    assert (found.p_values > 0.001).tolist() == [k >= memory for k in range(3)]


def test_the_order_test_has_its_stated_level():
    chain = mx.MarkovChain(random_rows(np.random.default_rng(3), 3, 3, 0.2))
    p_values = [
        mx.order_test(x, max_memory=2).p_values[1] for x in chain.sample(3000, count=300, rng=0)
    ]
    assert 0.05 < np.mean(np.array(p_values) < 0.1) < 0.17


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([], {}, "no observation"),
        (["ACGT", "GGT"], {}, r"mx\.Sequences"),
        ("abca", {"states": "ab"}, "step 2.*no state 'c'"),
        ("aba", {"smoothing": -1}, "smoothing is -1"),
    ],
)
def test_bad_input(x, options, message):
    with pytest.raises(ValueError, match=message):
        mx.MarkovChain.fit(x, **options)


@pytest.mark.parametrize("last", [1, -5, 2])
def test_a_state_that_first_appears_late_is_found(last):
    x = np.append(np.arange(200_000) % 2, [last, 0])
    fit = mx.MarkovChain.fit(x)
    assert list(fit.model.states) == sorted({0, 1, last})
    assert fit.counts.sum() == len(x) - 1
    assert fit.log_likelihood == pytest.approx(fit.model.log_likelihood(x))
