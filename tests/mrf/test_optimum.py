import numpy as np
import pytest
import scipy.sparse
from lattices import all_states, as_edges, blobs, random_graph
from scipy.sparse.csgraph import maximum_flow

import markovx as mx
from markovx.mrf.cut import best_subset
from markovx.mrf.graph import Graph
from markovx.reference import cuts as reference
from markovx.reference.potts import score


def least_energy(model):
    return model.energy(all_states(model)).min()


@pytest.mark.parametrize("seed", range(30))
def test_a_cut_with_one_way_costs_and_ties(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 60)
    graph = Graph.of_matrix(random_graph(rng, n, 4 / n))
    gains, costs = rng.integers(-6, 7, n) * 1.0, rng.integers(0, 4, len(graph.heads)) * 1.0
    arcs = list(zip(graph.heads[graph.sisters], graph.heads, costs, strict=True))
    expected = reference.best_subset(gains, arcs)
    assert set(np.flatnonzero(best_subset(graph, gains, costs))) == expected


@pytest.mark.parametrize(("shape", "periodic"), [((61, 47), True), ((12, 13, 14), False)])
@pytest.mark.parametrize("share", [1, 0.01])
def test_long_paths_against_scipy(shape, periodic, share):
    rng = np.random.default_rng(0)
    graph = Graph.of_lattice(shape, [periodic] * len(shape), [1.0] * len(shape))
    n, tails = graph.n_sites, graph.heads[graph.sisters]
    gains, costs = rng.integers(-20, 21, n), rng.integers(0, 30, len(tails))
    gains *= (rng.random(n) < share) * round(1 / share)
    rows = np.r_[tails, np.full(n, n), np.arange(n)]
    columns = np.r_[graph.heads, np.arange(n), np.full(n, n + 1)]
    capacities = np.r_[costs, gains.clip(0), (-gains).clip(0)].astype(np.int32)
    network = scipy.sparse.csr_array((capacities, tuple(np.int32([rows, columns]))), (n + 2, n + 2))
    chosen = best_subset(graph, gains * 1.0, costs * 1.0)
    profit = gains[chosen].sum() - costs[chosen[tails] & ~chosen[graph.heads]].sum()
    assert profit == gains.clip(0).sum() - maximum_flow(network, n, n + 1).flow_value


@pytest.mark.parametrize("sign", [1, -1])
def test_a_path_through_every_site(sign):
    bonds, field = np.linspace(2, 3, 200), np.zeros(200)
    bonds[150], field[[0, -1]] = 1, [9 * sign, -9 * sign]
    best = mx.Ising(200, 1, False, coupling=[bonds], field=field).map()
    assert best.assignment.tolist() == [sign] * 151 + [-sign] * 49


SHAPES = [
    (1,),
    (2,),
    (30,),
    (1, 7),
    (7, 1),
    (2, 2),
    (3, 2),
    (23, 31),
    (4, 1, 5),
    (5, 2, 3),
    (7, 8, 9),
]


def random_lattice(rng, shape):
    periodic = (rng.random(len(shape)) < 0.5).tolist()
    return periodic, rng.integers(0, 4, (len(shape), *shape)) * 1.0


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("seed", range(8))
def test_a_shape_cuts_as_its_graph_does(shape, seed):
    rng = np.random.default_rng(seed)
    graph = Graph.of_lattice(shape, *random_lattice(rng, shape))
    n, tails = graph.n_sites, graph.heads[graph.sisters]
    gains = (rng.integers(-6, 7, n) + seed % 3) * (rng.random(n) < 1 - seed / 10) * 1.0
    costs = rng.integers(0, 5, len(tails)) * (tails != graph.heads) * 1.0
    expected = best_subset(graph, gains.copy(), costs.copy())
    gains_left, costs_left = gains.copy(), costs.copy()
    assert (best_subset(shape, gains_left, costs_left) == expected).all()
    flows = costs - costs_left
    assert (flows == -flows[graph.sisters]).all()
    assert (gains - gains_left == np.bincount(tails, flows, n)).all()
    assert (costs_left >= 0).all()


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_a_lattice_scores_as_its_edges_do(shape, seed):
    rng = np.random.default_rng(seed)
    periodic, couplings = random_lattice(rng, shape)
    field, states = rng.normal(size=(*shape, 3)), rng.integers(0, 3, (3, *shape))
    model = mx.Potts(shape, 3, 1, periodic, coupling=couplings, field=field)
    expected = [-score(*as_edges(model), state.ravel()) for state in states]
    assert model.energy(states) == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(1,), (9,), (3, 3), (2, 5), (2, 2, 3)], ids=str)
@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("low", [0, -1])
def test_two_labels_against_enumeration(shape, periodic, low):
    rng = np.random.default_rng(len(shape))
    couplings, field = rng.uniform(low, 1, (len(shape), *shape)), rng.normal(0, 1.5, shape)
    model = mx.Ising(shape, 2, periodic, coupling=couplings, field=field)
    best = model.map()
    assert best.exact == all(weight >= 0 for *_, weight in as_edges(model)[0])
    assert best.energy == pytest.approx(least_energy(model))
    assert best.energy == model.energy(best.assignment) == -best.log_weight / 2


def test_a_large_antiferromagnet_mirrors_its_ferromagnet():
    field = np.random.default_rng(0).normal(0, 2, (40, 50))
    signs = (-1) ** np.indices(field.shape).sum(axis=0)
    mirrored = mx.Ising(field.shape, 1, False, coupling=-1, field=field * signs).map()
    assert (
        mirrored.assignment == mx.Ising(field.shape, 1, False, field=field).map().assignment * signs
    ).all()


@pytest.mark.parametrize("seed", range(6))
def test_no_expansion_improves_the_result(seed):
    rng = np.random.default_rng(seed)
    couplings, field = rng.random((2, 7, 6)), rng.normal(size=(7, 6, 5))
    model = mx.Potts((7, 6), 5, 1, bool(seed % 2), coupling=couplings, field=field)
    best, problem = model.map(), as_edges(model)
    assert not best.exact
    assert best.assignment.ravel().tolist() == reference.alpha_expansion(*problem)
    assert -best.energy == pytest.approx(score(*problem, best.assignment.ravel()))


def test_expansion_recovers_regions():
    rng = np.random.default_rng(0)
    truth = blobs(rng, (80, 90), 4)
    field = 1.5 * np.eye(4)[truth] + rng.normal(size=(80, 90, 4))
    assert (mx.Potts(truth.shape, 4, 1, False, field=field).map().assignment != truth).mean() < 0.05


def test_repelling_labels_find_a_colouring():
    best = mx.Potts((9, 9), 3, 1, True, coupling=-1).map()
    assert (best.energy, best.exact) == (0, False)


def test_the_horse(data):
    noisy = np.load(data / "mrf" / "horse_noisy.npz")["noisy"] > 0
    costs = np.log(9) * (noisy[..., np.newaxis] != [False, True])
    best = mx.Potts(noisy.shape, 2, 1, False, coupling=1.5, field=-costs).map()
    n_pairs = 2 * noisy.size - sum(noisy.shape)
    assert best.exact
    assert best.energy + 1.5 * n_pairs == pytest.approx(32900.786624, abs=1e-5)


def test_colours_differ_across_every_edge():
    graphs = [Graph.of_matrix(random_graph(np.random.default_rng(0), 200, 0.05))]
    graphs += [Graph.of_lattice(shape, [True] * 3, [1.0] * 3) for shape in [(3, 5, 7), (4, 2, 6)]]
    for graph in graphs:
        tails = graph.heads[graph.sisters]
        assert ((graph.colours[tails] != graph.colours[graph.heads]) | (tails == graph.heads)).all()
        assert sorted(np.concatenate(graph.colour_classes)) == list(range(graph.n_sites))
    assert graphs[-1].colours.max() == 1
