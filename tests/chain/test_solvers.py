from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from support import SIZES, grid_walk, line_walk, random_links

import markovx as mx
from markovx._kernels import fill
from markovx._kernels.sweeps import balance
from markovx.chain import aggregation, ordering, solvers
from markovx.chain.graphs import arrays_of, without_loops
from markovx.chain.solvers import AbsorbingSystem, stationary
from markovx.reference import chain as reference

FORMS = [np.asarray, sp.csr_array]


def hard_weights(rng, n, zeros):
    """Irreducible, with weights over thirty orders of magnitude."""
    weights = 10 ** rng.uniform(-30, 0, (n, n)) * (rng.random((n, n)) >= zeros)
    ring = rng.permutation(n)
    weights[ring, np.roll(ring, 1)] += 1e-9
    return weights


def test_the_references_are_exact_on_fractions():
    weights = np.random.default_rng(0).integers(1, 9, (5, 5)) * Fraction(1)
    generator = weights - np.diag(weights.sum(axis=1))
    assert not (reference.stationary(weights) @ generator).any()
    leaks, rewards = [1, 0, 0, 2, 0], [1, -2, 3, 0, 5]
    values = reference.earned(weights, leaks, rewards)
    assert ((np.diag(leaks) - generator) @ values).tolist() == rewards


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n", [*SIZES, 71])
@pytest.mark.parametrize("zeros", [0, 0.93])
def test_elimination_matches_the_reference_in_every_entry(isa, form, n, zeros):
    rng = np.random.default_rng(n)
    weights, rewards = hard_weights(rng, n, zeros), rng.random(n)
    leaks = 1e-12 * np.eye(n)[n // 2]
    assert_allclose(stationary(form(weights)), reference.stationary(weights.tolist()), rtol=1e-13)
    system = AbsorbingSystem(form(weights), leaks)
    assert_allclose(
        system.solve(rewards), reference.earned(weights.tolist(), leaks, rewards), rtol=1e-13
    )
    assert_allclose(system.solve_left(rewards), rewards @ system.solve(np.eye(n)), rtol=1e-13)


@pytest.mark.parametrize("seed", range(3))
def test_fill_is_counted_exactly(seed):
    rng = np.random.default_rng(seed)
    links = random_links(rng, 60, 2)
    graph, order = links + links.T, rng.permutation(60).astype(np.int32)
    arrays = (*arrays_of(graph)[:2], order, np.argsort(order).astype(np.int32))
    parents, degrees, scratch = np.empty((3, 60), np.int32)
    fill.elimination_tree(*arrays, parents, scratch)
    assert fill.count_fill(*arrays, parents, degrees, scratch, 60 * 60)
    assert degrees.tolist() == reference.fill_degrees(graph.tolil().rows, order)
    assert not fill.count_fill(*arrays, parents, degrees, scratch, degrees.sum() - 1)


def test_a_sweep_matches_the_reference():
    rng = np.random.default_rng(0)
    weights, pair = hard_weights(rng, 9, 0.5), rng.random((9, 2))
    expected = [reference.gauss_seidel(weights, column) for column in pair.T]
    graph = without_loops(weights)
    balance(*arrays_of(graph.T.tocsr()), graph.sum(axis=1), pair, 0, False)
    assert_allclose(pair.T, expected, rtol=1e-14)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_line_is_right_down_to_1e_190(form, shuffled):
    order = np.random.default_rng(0).permutation(200) if shuffled else np.arange(200)
    weights = line_walk(200, 0.1, 0.9).toarray()[order][:, order]
    assert_allclose(stationary(form(weights)), (8 / 9 * 9.0 ** -np.arange(200))[order], rtol=1e-12)


@pytest.mark.parametrize("form", FORMS)
def test_two_wells_behind_a_barrier_beyond_float64(isa, form):
    rng = np.random.default_rng(1)
    up = np.repeat([1e-20, 1.0], 40)
    down = up[::-1] * np.append(np.ones(79), 0.5)
    order = rng.permutation(81)
    weights = (np.diag(up, 1) + np.diag(down, -1))[order][:, order]
    mass = stationary(form(weights))[np.argsort(order)]
    assert_allclose(mass[[0, 1, 80]], [1 / 3, 1e-20 / 3, 2 / 3], rtol=1e-13)


def test_a_drifting_grid_is_right_in_every_entry(isa):
    order = np.random.default_rng(0).permutation(60 * 60)
    line = 3.0 ** -np.arange(60)
    exact = np.outer(line, line).ravel() / line.sum() ** 2
    assert_allclose(stationary(grid_walk(60, 0.25, 0.75)[order][:, order]), exact[order], 1e-12)


def test_hubs_and_trees_are_eliminated():
    n, rng = 40_000, np.random.default_rng(0)
    children = rng.permutation(n)
    tree = sp.csr_array((np.ones(n - 1), (children[1:], children[np.arange(n - 1) // 2])), (n, n))
    hub = sp.csr_array((np.ones(n), (np.zeros(n, int), np.arange(n))), (n, n))
    for graph in (tree, hub + line_walk(n, 0.5, 0.5)):
        assert ordering.sparse_plan(graph + graph.T).room < 20 * n


@pytest.fixture
def no_fill(monkeypatch):
    """Make graphs of a few hundred tangled states too large to eliminate."""
    monkeypatch.setattr(ordering, "MAX_FILL", 5_000)


@pytest.mark.parametrize("coupling", [1.0, 1e-4, 1e-9, 1e-30])
@pytest.mark.parametrize("n_blocks", [2, 5])
def test_iteration_gives_weakly_coupled_blocks_their_mass(no_fill, coupling, n_blocks):
    rng = np.random.default_rng(n_blocks)
    weights = sp.block_diag([random_links(rng, 200, 8) for _ in range(n_blocks)], format="lil")
    for block in range(n_blocks):
        weights[200 * block + 3, (200 * block + 207) % (200 * n_blocks)] = coupling * (1 + block)
    assert_allclose(stationary(weights.tocsr()), stationary(weights.toarray()), rtol=1e-10)


@pytest.mark.parametrize("leak", [0.1, 1e-20])
def test_iteration_solves_absorbing_systems(no_fill, leak):
    rng = np.random.default_rng(0)
    weights = sp.block_diag([random_links(rng, 300, 8)] * 2, format="csr")
    leaks, rewards = leak * (rng.random(600) < 0.05), rng.normal(1, 1, 600) * (np.arange(600) < 300)
    iterated, exact = AbsorbingSystem(weights, leaks), AbsorbingSystem(weights.toarray(), leaks)
    assert_allclose(iterated.solve(rewards), exact.solve(rewards), rtol=1e-9)
    assert_allclose(iterated.solve_left(rewards), exact.solve_left(rewards), rtol=1e-9)


@pytest.mark.parametrize("coupling", [1e-3, 1e-30])
def test_iteration_is_quick_on_lattices(monkeypatch, coupling):
    monkeypatch.setattr(aggregation, "MAX_ROUNDS", 250)
    weights = sp.block_diag([grid_walk(50, 0.5, 0.5)] * 2, format="lil")
    weights[3, 2505], weights[2505, 3] = coupling, 3 * coupling
    found = aggregation.iterate(weights.tocsr(), stationary)
    assert_allclose(found, np.repeat([3e-4, 1e-4], 2500), rtol=1e-11)


def test_a_costly_elimination_follows_an_iteration_that_fails(monkeypatch):
    monkeypatch.setattr(aggregation, "MAX_ROUNDS", 1)
    monkeypatch.setattr(solvers, "_QUICK_WORK", 0)
    monkeypatch.setattr(solvers, "_ITERATION_WORK", 0)
    assert_allclose(stationary(grid_walk(40, 0.5, 0.5)), 1 / 1600, rtol=1e-13)


def valley(heights):
    """Return a reversible walk on a grid, and its law, which is exp(-height) along each row."""
    weights, logs = grid_walk(len(heights), 0.5, 0.5).tocoo(), -np.tile(heights, len(heights))
    weights.data = np.exp(np.minimum(logs[weights.col] - logs[weights.row], 0))
    return weights.tocsr(), np.exp(logs) / np.exp(logs).sum()


def test_iteration_does_not_trust_a_barrier_beyond_float64():
    weights, exact = valley(1000 * np.sin(np.linspace(0, np.pi, 12)) ** 2 + np.linspace(0, 1, 12))
    found = aggregation.iterate(weights, stationary, lambda: stationary(weights.toarray()))
    assert_allclose(found, exact, rtol=1e-11, atol=1e-260)
    with pytest.warns(mx.ConvergenceWarning, match="too small for float64"):
        aggregation.iterate(weights, stationary)


def test_iteration_trusts_a_slope_beyond_float64():
    weights, exact = valley(90.0 * np.arange(12))
    assert_allclose(aggregation.iterate(weights, stationary), exact, rtol=1e-11, atol=1e-260)


def test_iteration_gives_way_soon_after_it_stalls(monkeypatch):
    sweeps, exact = [], np.full(16, 1 / 16)
    monkeypatch.setattr(aggregation, "balance", lambda *_: sweeps.append(None))
    assert aggregation.iterate(grid_walk(4, 0.5, 0.5), stationary, lambda: exact) is exact
    assert len(sweeps) < 1_000


def test_iteration_warns_when_it_stops_short(no_fill, monkeypatch):
    monkeypatch.setattr(aggregation, "MAX_ROUNDS", 1)
    with pytest.warns(mx.ConvergenceWarning, match="still differ"):
        stationary(grid_walk(40, 0.5, 0.5))
