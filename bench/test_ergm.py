"""Random graph models, beside tie/no-tie samplers in Numba.

Samplers that make different proposals are compared by the time to an independent draw.
"""

from functools import partial
from random import Random
from time import perf_counter

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

import markovx as mx
from markovx.mrf.ergm.chains import N_CHAINS
from markovx.mrf.ergm.model import TIME_LIMIT
from markovx.mrf.summary import estimate
from markovx.reference import ergm
from peers import ergm as peers


def independent_draws(rows, n_chains=1):
    by_chain = rows.reshape(-1, n_chains, rows.shape[1]).T
    return len(rows) / max(2 * estimate(series).time for series in by_chain)


def race(row, model, start, peer, count, interval, peer_interval):
    """Time both samplers, each recording often enough to show its autocorrelation."""

    def call():
        return model.sample_statistics(count, start=start, interval=interval, rng=0)

    ours = row.ours(call, units=independent_draws(call(), N_CHAINS), unit="draw")
    peer(1, peer_interval, np.random.default_rng(0))  # which compiles it
    began, found = perf_counter(), peer(count, peer_interval, np.random.default_rng(0))
    row.record_peer("Numba", perf_counter() - began, units=independent_draws(found))
    assert_allclose(ours.mean(axis=0), found.mean(axis=0), rtol=0.1)
    row.expect_speedup(2)
    return call


@pytest.mark.parametrize(
    ("n", "coefficients", "count"), [(16, [-1.674, 0.155], 100_000), (60, [-2.5, 0.1], 20_000)]
)
def test_small_graphs(row, n, coefficients, count):
    """Sampling edges and triangles, 16 and 60 nodes."""
    model, n_dyads = mx.ERGM(n, ["edges", "triangles"], coefficients), n * (n - 1) // 2
    peer = partial(peers.edges_and_triangles, n, model.coefficients)
    call = race(row, model, None, peer, count, n_dyads, 3 * n)
    graph, rng = [set() for _ in range(n)], Random(0)

    def log_weight(graph):
        return coefficients[0] * len(ergm.ties(graph)) + coefficients[1] * ergm.triangles(graph)

    if n == 16:
        row.reference(lambda: ergm.redraw(graph, log_weight, rng), units=1)
        row.expect_two_threads(call)


@pytest.mark.parametrize("n", [200, 2000])
@pytest.mark.parametrize(("homophily", "closure"), [(1.2, 0.8), (2.7, 1.5)])
def test_sparse_graphs(row, n, homophily, closure):
    """Sampling homophily and gwesp, 200 and 2,000 nodes."""
    edges = -np.log(n * (3 + np.exp(homophily)) / 6)  # a mean degree of about 1.5
    model = mx.examples.friendships(n).replace(coefficients=[edges, homophily, closure])
    start, grades = model.sample(rng=0), np.array(model.attributes["grade"])
    peer = partial(peers.friendships, grades, start.ties.astype(int), model.coefficients, 0.25)
    race(row, model, start, peer, 2_400_000 // n, 4 * n, 4 * n)


def timed_fit(*arguments, **options):
    """Fit once, since it takes seconds."""
    start = perf_counter()
    return mx.ERGM.fit(*arguments, **options, rng=0), perf_counter() - start


@pytest.mark.parametrize("n", [2000, 20_000])
def test_large_fit(row, n):
    """Whole fit of {n:,} friends, three terms."""
    model = mx.examples.friendships(n)
    fit, seconds = timed_fit(model.sample(rng=1), model.terms, time_limit=None)
    assert (abs(fit.model.coefficients - model.coefficients) < 3 * fit.standard_errors).all()
    row.expect_at_most(seconds, TIME_LIMIT, "s")


def test_a_hard_fit_keeps_its_time_limit(row):
    """Power-law graph of 20,000 nodes, time_limit=2."""
    graph = mx.Network(nx.powerlaw_cluster_graph(20_000, 2, 0.3, seed=0))
    with pytest.warns(mx.ConvergenceWarning, match="time limit"):
        _, seconds = timed_fit(graph, ["edges", "gwesp(0.5)"], time_limit=2)
    row.expect_at_most(seconds, 3, "s")


def test_florentine_fit(row, data):
    """Whole fit of the Florentine marriages."""
    ends = np.loadtxt(
        data / "mrf" / "florentine_marriage_edges.csv",
        int,
        delimiter=",",
        skiprows=1,
        usecols=(0, 1),
    )
    matrix = np.zeros((16, 16))
    matrix[*ends.T] = 1
    fit = row.ours(lambda: mx.ERGM.fit(matrix + matrix.T, ["edges", "triangles"], rng=0))
    assert_allclose(fit.model.coefficients, [-1.674, 0.155], atol=0.01)
