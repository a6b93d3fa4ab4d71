import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import chisquare
from support import random_links, random_rows

import markovx as mx
from markovx._core.sampling import Rows


def rows_of(matrix):
    sources, targets = np.nonzero(matrix)
    return Rows(sources.copy(), targets.copy(), matrix[sources, targets])


def p_value(counts, matrix):
    assert not counts[matrix == 0].any()
    expected = matrix * counts.sum(axis=1, keepdims=True)
    seen = expected > 0
    return chisquare(counts[seen], expected[seen], ddof=counts.any(axis=1).sum() - 1).pvalue


def tally(sources, targets, n):
    return np.bincount((sources * n + targets).ravel(), minlength=n * n).reshape(n, n)


@pytest.mark.parametrize(("n", "zeros"), [(2, 0), (5, 0.3), (17, 0), (33, 0.5), (70, 0.95)])
@pytest.mark.parametrize("n_paths", [1, 37])
def test_walks_follow_the_matrix_and_no_other(n, zeros, n_paths):
    rng = np.random.default_rng(n)
    matrix = random_rows(rng, n, n, zeros)
    matrix[0] = 1 / n  # among short rows, this one rules out a table of equal rows
    paths = rows_of(matrix).walk(np.zeros(n_paths, np.int32), 2_000_000 // n_paths, rng)
    counts = tally(paths[:, :-1], paths[:, 1:], n)
    assert p_value(counts, matrix) > 1e-3
    wrong = matrix * (1 + 0.04 * (np.arange(n) % 2))
    assert p_value(counts, wrong / wrong.sum(axis=1, keepdims=True)) < 1e-6


def test_draws_follow_the_matrix():
    rng = np.random.default_rng(0)
    matrix, rows = random_rows(rng, 9, 9, 0.4), rng.integers(9, size=1_000_000)
    assert p_value(tally(rows, rows_of(matrix).draw(rows, rng), 9), matrix) > 1e-3


@pytest.mark.parametrize("seed", range(20))
def test_an_alias_table_holds_exactly_its_row(seed):
    rng = np.random.default_rng(seed)
    row = rng.random(40) ** rng.choice([0, 1, 30])
    row /= row.sum()
    slots = Rows.of_vector(row).sampler.slots.reshape(-1, 2)
    own, (first, second) = slots[:, 0] / 2.0**64, slots.view(np.int32)[:, 2:].T
    held = np.bincount(first, own, 40) + np.bincount(second, 1 - own, 40)
    np.testing.assert_allclose(held / 40, row, rtol=1e-12, atol=1e-19)


def test_a_row_just_short_of_1_never_leads_outside():
    assert set(np.unique(mx.MarkovChain([[0.5, 0.4999995]] * 2).sample(10**7, rng=0))) == {0, 1}


@pytest.mark.parametrize("until", [None, 3])
def test_samples_do_not_depend_on_the_threads(until):
    chain = mx.MarkovChain(random_rows(np.random.default_rng(0), 9, 9))
    samples = []
    for threads in (1, 2):
        with mx.options(threads=threads):
            samples.append(mx.Sequences(chain.sample(200, until=until, count=5000, rng=1)))
    assert_array_equal(samples[0].values, samples[1].values)


def test_paths_stop_at_a_target():
    game = mx.examples.gamblers_ruin(6, 0.4)
    paths = game.sample(10**15, start=3, until=[0, 6], count=100_000, rng=0)
    assert np.isin(paths.values, [0, 6]).sum() == len(paths)
    steps = np.arange(3, 31, 2)
    exact = game.length_probability(steps, [0, 6], start=3)
    counts = np.bincount(paths.lengths - 1)[steps]
    assert chisquare(counts, exact / exact.sum() * counts.sum()).pvalue > 1e-3
    assert len(game.sample(2, start=3, until=0)) == 2


@pytest.mark.parametrize(("n", "degree"), [(300, 300), (4000, 20), (20_000, 5)])
def test_a_walk_on_a_large_table_makes_the_same_draws(n, degree):
    links = random_links(np.random.default_rng(0), n, degree).tocoo()
    sampler = Rows(links.row.astype(np.intp), links.col.astype(np.intp), links.data).sampler
    paths, drawn = np.zeros((2, 100_001), np.int32), np.empty(100_000, np.int32)
    sampler.walk(paths, 7, 0, 0)
    sampler.draw(paths[0, :-1], drawn, 7, 1)
    assert_array_equal(paths[0, 1:], drawn)


@pytest.mark.parametrize("length", [100, 2_000_000])
def test_successors_that_are_drawn_ahead_are_used_once(length):
    rng = np.random.default_rng(0)
    matrix = (random_rows(rng, 200, 200) + 1 / 200 + np.eye(200)) / 3
    rows, start = rows_of(matrix), np.zeros(1, np.int32)
    paths = np.vstack([rows.walk(start, length, rng) for _ in range(2_000_000 // length)])
    assert p_value(tally(paths[:, :-1], paths[:, 1:], 200), matrix) > 1e-3
