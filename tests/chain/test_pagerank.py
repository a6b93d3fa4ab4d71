import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from support import random_links

import markovx as mx
from markovx.reference.chain import pagerank


@pytest.mark.parametrize("n", [1, 2, 9, 60])
@pytest.mark.parametrize("damping", [0, 0.85, 0.98])
@pytest.mark.parametrize("weighted", [False, True])
def test_ranks_are_within_the_tolerance(n, damping, weighted):
    rng = np.random.default_rng(n)
    weights = (rng.random((n, n)) < 2 / n) * (rng.random((n, n)) if weighted else 1)
    links = [{j: row[j].item() for j in np.flatnonzero(row).tolist()} for row in weights]
    for jumps in (np.full(n, 1 / n), np.eye(n)[-1]):
        exact = pagerank(links, damping, jumps.tolist(), 1500)
        found = mx.pagerank(sp.csr_array(weights), damping=damping, personalization=3 * jumps)
        assert np.abs(found - exact).sum() < 1e-10


@pytest.mark.parametrize("weights", [[1], [1] * 9 + [3], [0, 0.3, 7]])
@pytest.mark.parametrize("n", [1 << 14, 40_003])
def test_a_graph_of_several_blocks(n, weights):
    rng = np.random.default_rng(n)
    links = sp.csr_array((rng.choice(weights, 3 * n), rng.integers(n, size=(2, 3 * n))), (n, n))
    jumps, totals = rng.dirichlet(np.ones(n)), links.sum(axis=1)
    ranks = mx.pagerank(links, personalization=jumps, tolerance=1e-14)
    followed = 0.85 * ranks / np.where(totals, totals, 1) @ links
    assert np.abs(followed + (1 - followed.sum()) * jumps - ranks).sum() < 1e-14


@pytest.mark.parametrize("shift", [1, -1])
def test_a_cycle_converges(shift):
    ranks = mx.pagerank(np.roll(np.eye(50), shift, 1), personalization={0: 1})
    assert ranks[shift] / ranks[0] == pytest.approx(0.85)


def test_a_damping_near_1_converges():
    links = random_links(np.random.default_rng(0), 2000, 3)
    ranks = mx.pagerank(links, damping=1 - 1e-9)
    assert_allclose(ranks, mx.MarkovChain(links).stationary(), atol=1e-9)


def test_a_networkx_graph_keeps_its_names():
    graph = nx.les_miserables_graph()
    expected = nx.pagerank(graph, personalization={"Cosette": 1}, tol=1e-14, max_iter=1000)
    assert mx.pagerank(graph, personalization={"Cosette": 1}) == pytest.approx(expected, abs=1e-10)


def test_weights_of_any_size():
    weights = np.array([[0, 1, 1.5], [1, 0, 0], [1, 1, 0]])
    assert_allclose(mx.pagerank(weights * [[1e308], [1e-320], [1]]), mx.pagerank(weights))
    with pytest.raises(mx.ModelError, match="from 'a' to 'b' has weight -1"):
        mx.pagerank({"a": {"b": -1}})


@pytest.mark.parametrize("seed", range(100))
def test_tiny_personalized_graphs(seed):
    weights = np.random.default_rng(seed).integers(2, size=(4, 4)) * [1, 1, 3, 1]
    links = [{j: row[j].item() for j in np.flatnonzero(row).tolist()} for row in weights]
    exact = pagerank(links, 0.85, [1, 0, 0, 0], 200)
    assert_allclose(mx.pagerank(weights, personalization={0: 1}), exact, atol=1e-10)
