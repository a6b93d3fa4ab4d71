"""Markov chains, n-gram models and PageRank. A solver's row builds a fresh model in each round."""

import random
import re

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.linalg import splu
from support import grid_walk, line_walk, random_links, random_rows

import markovx as mx
from markovx import reference
from markovx.reference import ngram

quantecon = pytest.importorskip("quantecon")
markovify = pytest.importorskip("markovify")
msm = pytest.importorskip("deeptime.markov.tools.analysis")
estimation = pytest.importorskip("deeptime.markov.tools.estimation")


def matrix_of(n):
    rng = np.random.default_rng(n)
    return random_rows(rng, n, n) if n <= 3000 else random_links(rng, n, 5)


@pytest.mark.parametrize("n", [10, 1000, 1_000_000])
def test_simulate(row, n):
    """Simulate one path, {n:,} states."""
    matrix, steps = matrix_of(n), 1_000_000
    ours, theirs = mx.MarkovChain(matrix), quantecon.MarkovChain(matrix)
    path = row.ours(lambda: ours.sample(steps, start=0, rng=0), units=steps, unit="step")
    other = row.peer("QuantEcon", lambda: theirs.simulate(steps, init=0, random_state=0))
    assert ours.perplexity(path) == pytest.approx(ours.perplexity(other), rel=0.01)
    if n <= 10:
        uniforms = np.random.default_rng(0).random(10_000)
        row.reference(
            lambda: reference.sampling.sample_chain(ours.initial, matrix, uniforms), units=10_000
        )
    if n > 3000:
        row.limited_by(loads=1, within=4 * n)
    row.expect_speedup(3)


def test_simulate_many_paths(row):
    """Simulate 30,000 paths, 1,000 states."""
    matrix = matrix_of(1000)
    ours, theirs = mx.MarkovChain(matrix), quantecon.MarkovChain(matrix)

    def call():
        return ours.sample(1000, start=0, count=30_000, rng=0)

    paths = row.ours(call, units=30_000_000, unit="step")
    others = row.peer("QuantEcon", lambda: theirs.simulate(1000, 0, 300, 0), units=300_000)
    assert ours.perplexity(paths[:300]).mean() == pytest.approx(
        ours.perplexity(others).mean(), 0.01
    )
    row.expect_speedup(3)
    row.expect_two_threads(call)


@pytest.mark.parametrize("n", [10, 1000])
def test_fit(row, n):
    """Fit by counting, {n:,} states."""
    x = mx.MarkovChain(matrix_of(n)).sample(10_000_000, rng=0).astype(np.int64)
    fit = row.ours(lambda: mx.MarkovChain.fit(x), units=len(x), unit="step")
    if n == 10:
        other = row.peer("QuantEcon", lambda: quantecon.markov.estimate_mc(x).P)
    else:
        counts = row.peer("deeptime", lambda: estimation.count_matrix(x, 1, sparse_return=False))
        other = counts / counts.sum(axis=1, keepdims=True)
    assert_allclose(fit.model.transitions, other)
    few = x[:100_000].tolist()
    row.reference(lambda: reference.chain.count_pairs(few, n), units=len(few))
    row.limited_by(bytes=8 + 16 * n * n / len(x))  # each step, and the counts and the matrix
    row.expect_speedup(10)


def test_fit_categories(row):
    """Fit by counting, a pandas column of 10 categories."""
    pd = pytest.importorskip("pandas")
    codes = mx.MarkovChain(matrix_of(10)).sample(10_000_000, rng=0)
    x = pd.Series(pd.Categorical.from_codes(codes, [f"page {i}" for i in range(10)]))
    fit = row.ours(lambda: mx.MarkovChain.fit(x), units=len(x), unit="step")
    counts = row.peer(
        "deeptime",
        lambda: estimation.count_matrix(x.array.codes.astype(np.int32), 1, sparse_return=False),
    )
    assert_allclose(fit.model.transitions, counts / counts.sum(axis=1, keepdims=True))
    row.expect_speedup(2)


def test_fit_strings(row):
    """Extra: fit by counting, an array of 37 different strings."""
    pd = pytest.importorskip("pandas")
    x = mx.MarkovChain(matrix_of(37), states=[f"page {i}" for i in range(37)]).sample(10**6, rng=0)
    fit = row.ours(lambda: mx.MarkovChain.fit(x), units=len(x), unit="step")
    counts = row.peer(
        "pandas and deeptime",
        lambda: estimation.count_matrix(pd.factorize(x, sort=True)[0], 1, sparse_return=False),
    )
    assert_array_equal(fit.counts, counts)
    row.expect_speedup(2)


@pytest.fixture(scope="module")
def sentences(data):
    text = (data / "chain/sherlock.txt").read_text()
    return [sentence.split() for sentence in re.split(r"(?<=[.!?])\s", text) if sentence.strip()]


def test_fit_words(row, sentences):
    """Order-2 word model: fit."""
    n_words = sum(map(len, sentences))
    model = row.ours(lambda: mx.NGram.fit(sentences, memory=2), units=n_words, unit="word").model
    other = row.peer("markovify", lambda: markovify.Chain(sentences, 2)).model
    counts = sorted(count for row in other.values() for count in row.values())
    assert_array_equal(np.sort(model.counts), counts)
    row.reference(lambda: ngram.count(sentences, 2), units=n_words)
    row.expect_speedup(5)


def test_generate_words(row, sentences):
    """Order-2 word model: generate."""
    model, other = mx.NGram.fit(sentences, memory=2).model, markovify.Chain(sentences, 2).compile()

    def call():
        return model.sample(10_000, count=10_000, rng=0)

    texts = row.ours(call, units=len(call().values), unit="word")
    counts = ngram.count(sentences, 2)

    def theirs():
        random.seed(0)
        return [other.walk() for _ in range(10_000)]

    def plain():
        rng = random.Random(0)
        return [ngram.generate(counts, 2, rng) for _ in range(300)]

    others = row.peer("markovify", theirs, units=sum(map(len, theirs())))
    row.reference(plain, units=sum(map(len, plain())))
    ours, expected = model.log_likelihood(texts).mean(), model.log_likelihood(others).mean()
    assert ours == pytest.approx(expected, rel=0.03)
    row.expect_speedup(10)


@pytest.mark.parametrize("n", [5, 100, 1000])
def test_stationary_dense(row, n):
    """Stationary distribution, {n:,} dense states."""
    matrix = matrix_of(n)
    mass = row.ours(lambda: mx.MarkovChain(matrix).stationary())
    other = row.peer("QuantEcon", lambda: quantecon.MarkovChain(matrix).stationary_distributions)
    assert_allclose(mass, other[0], rtol=1e-12)
    if n <= 100:
        row.reference(lambda: reference.chain.stationary(matrix.tolist()), units=1)
    if n == 1000:
        row.limited_by(flops=2 * n**3 / 3)
    row.expect_speedup(5 if n == 1000 else 2)


def test_stationary_grid(row):
    """Stationary distribution, 316 x 316 grid."""
    matrix, line = grid_walk(316, 0.48, 0.52), (0.48 / 0.52) ** np.arange(316)
    exact = np.outer(line, line).ravel() / line.sum() ** 2
    assert_allclose(row.ours(lambda: mx.MarkovChain(matrix).stationary()), exact, rtol=1e-11)
    other = row.peer(
        "deeptime",
        lambda: msm.stationary_distribution(
            sp.csr_matrix(matrix), mode="backward", check_inputs=False
        ),
    )
    assert_allclose(other, exact, atol=1e-9)
    row.expect_speedup(1)


def test_stationary_birth_death(row):
    """Stationary distribution, birth-death, 100,000 states."""
    n = 100_000
    matrix = line_walk(n, 0.4999, 0.5)

    def by_splu():
        system = (sp.eye_array(n) - matrix)[1:, 1:].T
        mass = np.append(1, splu(system).solve(matrix[[0], 1:].toarray()[0]))
        return mass / mass.sum()

    mass = row.ours(lambda: mx.MarkovChain(matrix).stationary())
    assert_allclose(mass, row.peer("splu", by_splu), atol=1e-9)
    row.expect_speedup(2)


@pytest.mark.parametrize("n", [7, 300, 1500])
def test_hitting_time(row, n):
    """Extra: hitting times, 7 to 1,500 dense states."""
    matrix = matrix_of(n)
    times = row.ours(lambda: mx.MarkovChain(matrix).hitting_time([0]))
    assert_allclose(times, row.peer("deeptime", lambda: msm.mfpt(matrix, [0])), 1e-9, 1e-6)
    row.expect_speedup(2)


@pytest.mark.parametrize("n", [300, 1500])
def test_distribution(row, n):
    """Extra: the distribution after 1,000 steps, 300 and 1,500 dense states."""
    matrix = 0.999 * np.eye(n) + 0.001 * matrix_of(n)
    mass = row.ours(lambda: mx.MarkovChain(matrix).distribution(1000, start=0))
    assert_allclose(mass, row.peer("matrix_power", lambda: np.linalg.matrix_power(matrix, 1000)[0]))
    row.expect_speedup(2)


def test_spectral_gap(row):
    """Extra: the spectral gap of 300 dense states, not reversible."""
    matrix = matrix_of(300)
    gap = row.ours(lambda: mx.MarkovChain(matrix).spectral_gap())
    assert_allclose(gap, 1 - abs(row.peer("deeptime", lambda: msm.eigenvalues(matrix, k=2))[1]))
    row.expect_speedup(2)


@pytest.mark.parametrize("links", ["random", "clustered"])
def test_pagerank(row, links):
    """PageRank, a million nodes, ten million {links} links."""
    n, rng = 1_000_000, np.random.default_rng(0)
    sources, targets = rng.integers(n, size=(2, 10 * n), dtype=np.int32)
    if links == "clustered":
        targets = np.where(
            rng.random(10 * n) < 0.98, sources // 1000 * 1000 + targets % 1000, targets
        )
    graph = sp.csr_array((np.ones(10 * n), (sources, targets)), shape=(n, n))

    def power_iteration():
        totals, ranks, change = graph.sum(axis=1), np.full(n, 1 / n), 1
        shares, backward = 0.85 / np.where(totals, totals, np.inf), graph.T
        while change > 1e-10:
            after = backward @ (ranks * shares)
            after += (1 - after.sum()) / n
            ranks, change = after, np.abs(after - ranks).sum()
        return ranks

    ranks = row.ours(lambda: mx.pagerank(graph))
    assert np.abs(ranks - row.peer("scipy", power_iteration)).sum() < 1e-9
    row.expect_speedup(2)
