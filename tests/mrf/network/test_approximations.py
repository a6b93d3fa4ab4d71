import numpy as np
import pytest
from networks import (
    as_reference,
    distribution,
    grid_edges,
    log_weights,
    margin,
    pairwise,
    random_edges,
    random_network,
)
from numpy.testing import assert_allclose, assert_array_equal

import markovx as mx
from markovx.mrf.network import optimum, propagation, starts
from markovx.mrf.network.tables import ImpossibleError, Product
from markovx.reference import mrf as reference

DIFFERENT = 1 - np.eye(2)
TRIANGLE = [(0, 1), (1, 2), (2, 0)]


def product_of(model, evidence=None):
    return Product.given(model._tables, model._logs, model.variables.read_evidence(evidence))


@pytest.fixture(params=["fastest", "scaled", "logs"])
def form(request, monkeypatch):
    if request.param != "fastest":
        monkeypatch.setattr(propagation, "_ODDS_SPREAD", -1)
    if request.param == "logs":
        monkeypatch.setattr(propagation, "_SCALED_SPREAD", -1)


@pytest.fixture(scope="module")
def fixed_points():
    models = [
        random_network(seed, zeros=0.04 * seed, strength=0.4, most_values=3) for seed in (0, 1)
    ]
    models += [pairwise(random_edges(5, 9), size, strength=0.4) for size in (2, 3, 4, 5)]
    return [(model, *reference.propagate_beliefs(*as_reference(model), 40)) for model in models]


def test_loopy_beliefs_and_bethe_match_the_reference(isa, form, fixed_points):
    for model, beliefs, bethe in fixed_points:
        found = model.marginals(method="bp", tolerance=1e-12)
        assert found.converged
        assert not found.exact
        assert_allclose(np.concatenate(list(found.values())), np.concatenate(beliefs), atol=1e-9)
        assert model.log_partition(method="bp", tolerance=1e-12).value == pytest.approx(bethe)


def hypertree(seed, zeros):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, 11)
    scopes = [(1, 0), (2, 3, 0, 4, 5), (6, 3, 7), (7, 8, 10, 9), (4,)]
    shapes = [sizes[list(scope)] for scope in scopes]
    tables = [rng.random(shape) * (rng.random(shape) >= zeros) for shape in shapes]
    for table in tables:
        table.flat[0] = 0.5
    return mx.MRF(sizes, map(mx.Factor, scopes, tables))


@pytest.mark.parametrize("zeros", [0, 0.6])
def test_the_messages_are_exact_on_a_tree_of_any_arity(isa, form, zeros):
    model = hypertree(1, zeros)
    summed = propagation.propagate(product_of(model), 0.3, 1e-13, 200, measure=True)
    assert_allclose(summed.shares, np.concatenate(list(model.marginals().values())), atol=1e-11)
    assert summed.log_partition == pytest.approx(model.log_partition().value, rel=1e-10)
    best = propagation.propagate(product_of(model), 0.3, 1e-13, 200, maximize=True)
    peaks = np.exp(log_weights(model)).reshape(model.variables.sizes[0], -1).max(axis=1)
    assert_allclose(best.shares[: len(peaks)], peaks / peaks.sum(), atol=1e-11)


@pytest.mark.parametrize("strength", [1, 8])
def test_odds_are_exact_on_a_tree_of_many_tiles(isa, strength):
    rng, leaves = np.random.default_rng(0), np.arange(1, 150)
    model = pairwise(np.column_stack([leaves, rng.integers(leaves)]), 2, strength=strength)
    evidence = {5: 1, 70: 0}
    product = product_of(model, evidence)
    summed = propagation.propagate(product, 0.3, 1e-13, 500, measure=True)
    exact = model.marginals(evidence=evidence).probabilities
    assert_allclose(summed.shares, np.delete(exact, [2 * 5, 2 * 70 + 1]), rtol=1e-9)
    assert summed.log_partition == pytest.approx(model.log_partition(evidence=evidence).value)
    best = propagation.propagate(product_of(model), 0.3, 1e-13, 500, maximize=True)
    assert_array_equal(best.shares.reshape(-1, 2).argmax(axis=1), model.map().indices)


def test_bp_says_that_it_is_exact_only_on_a_forest():
    tree = hypertree(0, 0)
    assert all(call(method="bp").exact for call in (tree.marginals, tree.log_partition, tree.map))
    ring = pairwise([*TRIANGLE, (3, 4)], 2)
    assert not ring.marginals(method="bp").exact
    assert ring.marginals(method="bp", evidence={0: 1}).exact


def test_bp_is_exact_with_a_factor_twice_on_one_pair():
    table = np.array([[1, 2], [3, 4]])
    model = mx.MRF([2, 2], [mx.Factor((0, 1), table), mx.Factor((1, 0), table.T)])
    found = model.marginals(method="bp")
    assert found.exact
    assert_allclose(found[0], [1 / 6, 5 / 6])


def test_many_tiles_agree_with_the_lattices_own_messages(isa):
    field = np.random.default_rng(0).normal(size=(13, 11, 3))
    potts = mx.Potts((13, 11), 3, 0.6, True, field=field)
    wanted = potts.marginals(method="bp", tolerance=1e-11).probabilities.reshape(-1, 3)
    found = potts.to_mrf().marginals(method="bp", tolerance=1e-11).probabilities
    assert_allclose(found, wanted, atol=1e-9)


@pytest.mark.parametrize("run", [1, 2000])
def test_a_hub_whose_belief_would_leave_the_range(isa, run):
    leaves = np.arange(1, 4001)
    pulls = np.where((leaves[:, np.newaxis] - 1) // run % 2, [1.0, 9.0], [9.0, 1.0])
    spokes = mx.Factor.stack(np.column_stack([0 * leaves, leaves]), [[9, 1], [1, 9]])
    model = mx.MRF([2] * 4001, [spokes, mx.Factor.stack(leaves, pulls), mx.Factor(0, [1, 3])])
    found = propagation.propagate(product_of(model), 0, 1e-10, 50, measure=True)
    assert_allclose(found.shares[:2], [0.25, 0.75])
    assert found.log_partition == pytest.approx(model.log_partition().value)


def test_zeros_give_no_nan(form):
    for seed in range(20):
        model = random_network(seed, zeros=0.5)
        found = propagation.propagate(product_of(model), 0.2 * (seed % 2), 0, 300, measure=True)
        exact = np.concatenate(list(model.marginals().values()))
        assert np.isfinite([*found.shares, found.log_partition]).all()
        assert (found.shares[exact == 1] > 0).all()


def test_messages_that_do_not_settle_warn():
    with pytest.warns(mx.ConvergenceWarning, match="after 2 iterations") as caught:
        assert not pairwise(TRIANGLE, 2).marginals(method="bp", max_iter=2).converged
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("call", "method"),
    [
        *(("marginals", method) for method in ("exact", "bp", "gibbs")),
        *(("log_partition", method) for method in ("exact", "bp", "ais")),
        *(("map", method) for method in ("exact", "bp")),
        *(("sample", method) for method in ("exact", "gibbs")),
    ],
)
def test_impossible_evidence_and_impossible_models(call, method):
    square = mx.MRF([2] * 4, mx.Factor.stack([(0, 1), (1, 2), (2, 3), (3, 0)], DIFFERENT))
    for evidence in ({0: 0, 1: 0}, {0: 0, 2: 1}):
        with pytest.raises(mx.DataError, match=r"evidence .* is impossible"):
            getattr(square, call)(evidence=evidence, method=method)
    with pytest.raises(mx.ModelError, match="rule out every configuration"):
        getattr(mx.MRF([2] * 3, mx.Factor.stack(TRIANGLE, DIFFERENT)), call)(method=method)


def test_the_search_finds_a_state_exactly_when_there_is_one():
    outcomes = set()
    for seed in range(60):
        rng = np.random.default_rng(seed)
        edges = random_edges(9, 18, seed)
        model = mx.MRF([3] * 9, mx.Factor.stack(edges, rng.random((18, 3, 3)) < 0.62))
        outcomes.add(exists := reference.possible_state(*as_reference(model)) is not None)
        if exists:
            assert model.log_weight(starts.possible_state(product_of(model), rng)) == 0
        else:
            with pytest.raises(ImpossibleError):
                starts.possible_state(product_of(model), rng)
    assert outcomes == {True, False}


@pytest.mark.parametrize("zeros", [0, 0.1])
def test_gibbs_tends_to_the_distribution(isa, zeros):
    model = random_network(2, zeros=zeros, strength=0.5)
    joint = distribution(model, {3: 0})
    found = model.marginals(evidence={3: 0}, method="gibbs", sweeps=20_000, chains=9, rng=0)
    assert (found.exact, found.converged) == (False, True)
    for i in model.variables:
        assert_allclose(found[i], margin(joint, i), atol=0.004)
    pair = model.joint([6, 3, 0], evidence={3: 0}, method="gibbs", rng=0)
    assert_allclose(pair.probabilities, margin(joint, 6, 3, 0), atol=0.01)


def test_gibbs_starts_from_a_possible_state():
    model = mx.examples.sudoku()
    with pytest.warns(mx.ConvergenceWarning, match="R is inf"):
        drawn = model.sample(count=8, evidence={(0, 0): 5}, sweeps=4, rng=0)
    assert not drawn.converged
    assert_array_equal(model.log_weight(drawn), 0)
    assert_array_equal(drawn[0, 0], 5)
    with pytest.raises(mx.ModelError, match="zeros trap"):
        model.sample(count=9, sweeps=4, rng=0)


def test_a_sudoku_with_few_clues_is_solved():
    grid = mx.examples.sudoku()
    cells = list(grid.variables)
    pattern = {(i, j): (3 * i + i // 3 + j) % 9 + 1 for i, j in cells}
    clues = {cells[k]: pattern[cells[k]] for k in np.random.default_rng(0).permutation(81)[:23]}
    best = grid.map(evidence=clues, method="bp", max_iter=5)
    assert best.log_weight == grid.log_weight(best.assignment) == 0
    assert clues.items() <= best.assignment.items()


def test_chains_in_different_modes_are_noticed():
    with pytest.warns(mx.ConvergenceWarning, match="variable"):
        found = mx.examples.voters(1e4).marginals(method="gibbs", rng=0)
    assert found.r_hat > 1.1


def test_gibbs_samples_are_thinned_and_repeatable():
    model = mx.examples.voters(4)
    with mx.options(threads=1):
        drawn = model.sample(count=4001, method="gibbs", chains=16, rng=0)
    assert_array_equal(
        model.sample(count=4001, method="gibbs", chains=16, rng=0)["Bob"], drawn["Bob"]
    )
    assert drawn.indices.shape == (4001, 4)
    assert abs(np.corrcoef(drawn.indices[16:, 0], drawn.indices[:-16, 0])[0, 1]) < 0.2


@pytest.mark.parametrize("zeros", [0, 0.2])
def test_annealing_estimates_the_partition_function(isa, zeros):
    model = random_network(4, zeros=zeros, n=12, n_factors=16)
    found = model.log_partition(method="ais", sweeps=1000, chains=256, rng=0)
    assert (found.exact, found.converged) == (False, True)
    assert abs(found.value - model.log_partition().value) < 4 * found.error < 0.15


def test_annealing_is_unbiased_however_short():
    model = pairwise(TRIANGLE, 2, strength=0.3)
    with_two_steps = model.log_partition(method="ais", sweeps=2, chains=20_000, rng=0)
    assert with_two_steps.value == pytest.approx(model.log_partition().value, abs=0.03)


def test_annealing_too_fast_warns():
    with pytest.warns(mx.ConvergenceWarning, match="annealed chains"):
        assert (
            not pairwise(grid_edges(9, 9), 3).log_partition(method="ais", sweeps=3, rng=0).converged
        )


def attractive(n, count, seed, zeros=False):
    """Tables of any form that attract, once some variables' values are swapped."""
    rng = np.random.default_rng(seed)
    edges, is_swapped = random_edges(n, count, seed), rng.random(n) < 0.5
    tables = rng.normal(size=(count, 2, 1)) + rng.normal(size=(count, 1, 2))
    tables[:, 1, 1] += rng.exponential(size=count) * (rng.random(count) < 0.8)
    if zeros:
        tables[::5, 0, 1] = -np.inf
    for axis in (0, 1):
        tables = np.where(is_swapped[edges[:, axis], None, None], np.flip(tables, axis + 1), tables)
    fields = mx.Factor.stack(range(n), rng.normal(size=(n, 2)), log=True)
    return mx.MRF([2] * n, [mx.Factor.stack(edges, tables, log=True), fields])


@pytest.mark.parametrize("seed", range(8))
def test_a_cut_finds_the_exact_mode(seed):
    model = attractive(12, 40, seed, zeros=seed % 2)
    best = model.map(memory=0, method="exact")
    assert (best.exact, best.method) == (True, "cut")
    assert best.log_weight == pytest.approx(log_weights(model).max())


def test_a_cut_works_at_any_width():
    assert attractive(3000, 12_000, 0).map().exact


@pytest.mark.parametrize("seed", range(4))
def test_frustration_is_never_given_to_a_cut(seed):
    model = pairwise(random_edges(14, 40, seed), 2)
    assert optimum.by_cut(product_of(model)) is None
    best = model.map(memory=0)
    assert (best.exact, best.method) == (False, "search")
    assert best.log_weight == pytest.approx(log_weights(model).max())


def test_max_product_breaks_ties_into_a_possible_state():
    colours = mx.MRF([3] * 30, mx.Factor.stack(grid_edges(5, 6), 1 - np.eye(3)))
    best = colours.map(method="bp")
    assert (best.log_weight, best.exact) == (0, False)


@pytest.mark.parametrize("seed", range(6))
def test_a_cut_is_not_blinded_by_huge_penalties(seed):
    model = attractive(12, 40, seed, zeros=True)
    soft = [mx.Factor(f.scope, np.maximum(f.table, -1e30), log=True) for f in model.factors]
    best = mx.MRF([2] * 12, soft).map(memory=0, method="exact")
    assert best.log_weight == pytest.approx(log_weights(model).max())


@pytest.mark.parametrize("size", [2, 4])
def test_the_search_reaches_the_mode_of_a_glassy_strip(size):
    model = pairwise(grid_edges(6, 60), size, strength=3)
    found = model.map(memory=0)
    assert (found.method, found.log_weight) == ("search", pytest.approx(model.map().log_weight))


def test_a_search_that_is_cut_short_says_so():
    model = pairwise(grid_edges(6, 60), 4, strength=3)
    with pytest.warns(mx.ConvergenceWarning, match="after 5 joint moves") as caught:
        assert not model.map(memory=0, moves=5).converged
    assert caught[0].filename == __file__
    assert model.map(memory=0).converged


@pytest.mark.filterwarnings("ignore::markovx.ConvergenceWarning")
def test_chains_that_zeros_trap_never_agree_by_chance():
    table = np.zeros((6, 6))
    table[0, 0] = table[5, 5] = 1
    model = mx.MRF([6, 6], [mx.Factor((0, 1), table)])
    assert not any(model.marginals(method="gibbs", sweeps=60, rng=i).converged for i in range(400))


@pytest.mark.filterwarnings("ignore::markovx.ConvergenceWarning")
def test_chains_do_not_agree_on_a_wide_but_poor_mode():
    table = np.zeros((12, 12))
    table[:, 0] = table[0, :] = -40
    table[0, 0] = 60
    model = mx.MRF([12, 12], [mx.Factor((0, 1), table, log=True)])
    for seed in range(20):
        found = model.marginals(method="gibbs", sweeps=2000, rng=seed)
        assert not found.converged or found[0][0] > 0.99
