import numpy as np
import pytest
from networks import pairwise, random_edges, random_network
from numpy.testing import assert_allclose, assert_array_equal

import markovx as mx
from markovx.mrf.network import cells, forms, propagation
from markovx.mrf.network.tables import Product


def beliefs(model, tolerance, evidence=None, most=500, **kind):
    product = Product.given(model._tables, model._logs, model.variables.read_evidence(evidence))
    return propagation.propagate(product, 0.3, tolerance, most, **kind)


@pytest.mark.parametrize("maximize", [False, True])
@pytest.mark.parametrize("size", range(3, 9))
def test_single_precision_is_within_its_tolerance(isa, monkeypatch, size, maximize):
    model, evidence = pairwise(random_edges(150, 201), size, strength=0.3), {3: 1, 149: 2}
    wanted = beliefs(model, 1e-12, evidence, maximize=maximize)
    monkeypatch.delattr(propagation, "Vectors")
    found = beliefs(model, 1e-5, evidence, maximize=maximize)
    assert found.settled
    assert_allclose(found.shares, wanted.shares, atol=1e-5)


@pytest.mark.parametrize("size", [3, 5, 8])
def test_double_precision_takes_over_where_single_stops(isa, monkeypatch, size):
    model, evidence = pairwise(random_edges(150, 201), size, strength=0.3), {3: 1, 149: 2}
    wanted = beliefs(model, 1e-12, evidence, measure=True)
    monkeypatch.setattr(propagation, "_TWO_STAGE_ENTRIES", 0)
    monkeypatch.delattr(propagation, "Vectors")
    found = beliefs(model, 1e-12, evidence, measure=True)
    assert found.iterations <= wanted.iterations + 3
    assert_allclose(found.shares, wanted.shares, atol=1e-11)
    assert found.log_partition == pytest.approx(wanted.log_partition, rel=1e-13)


@pytest.mark.parametrize("tolerance", [1e-6, 1e-8, 1e-9])
@pytest.mark.parametrize("size", range(3, 9))
def test_corrections_go_beyond_single_precision(isa, monkeypatch, size, tolerance):
    model, evidence = pairwise(random_edges(150, 201), size, strength=0.7), {3: 1, 149: 2}
    wanted, plain = beliefs(model, 1e-14, evidence), beliefs(model, tolerance, evidence)
    monkeypatch.setattr(propagation, "_TWO_STAGE_ENTRIES", 0)
    monkeypatch.delattr(propagation, "Vectors")
    monkeypatch.delattr(forms, "Vectors")
    found = beliefs(model, tolerance, evidence)
    assert found.settled
    assert found.iterations <= plain.iterations + 3
    assert_allclose(found.shares, wanted.shares, rtol=2 * tolerance)


def poised(field):
    """Return a model whose uniform beliefs are an unstable fixed point, with a faint field."""
    edges = random_edges(60, 240)
    bonds = mx.Factor.stack(edges, np.tile(0.45 * np.eye(3), (len(edges), 1, 1)), log=True)
    return mx.MRF([3] * 60, [bonds, mx.Factor([0], [0, field, 0], log=True)])


def test_corrections_that_grow_give_way_to_double_precision(isa, monkeypatch):
    wanted, begun = beliefs(poised(2e-4), 1e-8), []
    monkeypatch.setattr(propagation, "_TWO_STAGE_ENTRIES", 0)
    corrected = forms.Singles.corrected
    monkeypatch.setattr(forms.Singles, "corrected", lambda x: begun.append(x) or corrected(x))
    found = beliefs(poised(2e-4), 1e-8)
    assert begun
    assert found.settled
    assert wanted.shares[1] > 0.5
    assert_allclose(found.shares, wanted.shares, atol=1e-7)


@pytest.mark.parametrize("field", [0, 1e-6])
def test_rounding_to_single_precision_breaks_no_symmetry(isa, monkeypatch, field):
    wanted = beliefs(poised(field), 1e-8)
    monkeypatch.setattr(propagation, "_TWO_STAGE_ENTRIES", 0)
    assert_allclose(beliefs(poised(field), 1e-8).shares, wanted.shares, atol=1e-7)


@pytest.mark.parametrize("tolerance", [1e-12, 1e-8, 1e-5, 1e-3])
@pytest.mark.parametrize(
    ("shape", "labels", "beta"), [((14, 14, 14), 4, 12), ((100, 100), 3, 25), ((100, 100), 2, 25)]
)
def test_a_cold_lattice_without_a_field_stays_uniform(isa, shape, labels, beta, tolerance):
    model = mx.Potts(shape, labels, beta, True).to_mrf()
    found = model.marginals(method="bp", tolerance=tolerance, damping=0)
    assert found.converged
    assert_allclose(found.probabilities, 1 / labels, rtol=1e-12)


def test_corrections_that_run_out_of_iterations_say_so(monkeypatch):
    model = pairwise(random_edges(150, 201), 5, strength=0.7)
    monkeypatch.setattr(propagation, "_TWO_STAGE_ENTRIES", 0)
    whole = beliefs(model, 1e-9)
    short = beliefs(model, 1e-9, most=whole.iterations - 2)
    assert (short.settled, short.iterations) == (False, whole.iterations - 2)
    assert_allclose(short.shares, whole.shares, atol=1e-8)


def test_a_hub_beyond_single_precision_gets_double(isa):
    leaves = np.arange(1, 1001)
    model = pairwise(np.column_stack([0 * leaves, leaves]), 3)
    assert_allclose(beliefs(model, 1e-5).shares, model.marginals().probabilities.ravel(), atol=1e-4)


MODELS = {
    "odds": (lambda: pairwise(random_edges(3000, 5000), 2, strength=0.3), 1e-10),
    "singles": (lambda: pairwise(random_edges(3000, 5000), 5, strength=0.3), 1e-5),
    "corrections": (lambda: pairwise(random_edges(3000, 6000), 5, strength=0.3), 1e-8),
    "vectors": (lambda: random_network(0, n=900, n_factors=900, strength=0.3, zeros=0.02), 1e-10),
}


@pytest.mark.parametrize("name", MODELS)
def test_cells_reach_the_same_beliefs_on_any_number_of_threads(monkeypatch, name):
    model, tolerance = MODELS[name][0](), MODELS[name][1]
    whole = beliefs(model, tolerance, measure=tolerance < 1e-9)
    monkeypatch.setattr(cells, "_CELL_ENTRIES", 256)
    runs = []
    for threads in (1, 3):
        with mx.options(threads=threads):
            runs.append(beliefs(model, tolerance, measure=tolerance < 1e-9))
    assert_array_equal(runs[0].shares, runs[1].shares)
    assert runs[0].log_partition == runs[1].log_partition == pytest.approx(whole.log_partition)
    assert_allclose(runs[0].shares, whole.shares, atol=10 * tolerance)


def test_the_cells_of_a_round_share_no_variable(monkeypatch):
    monkeypatch.setattr(cells, "_CELL_ENTRIES", 32)
    tables = random_network(1, n=61, n_factors=900)._tables
    divided, scopes = cells.Cells(tables), np.split(tables.members, tables.starts[1:-1])
    assert len(divided) > 30
    assert_array_equal(np.sort(np.concatenate(divided.members)), np.flatnonzero(tables.arities > 1))
    for together in divided._rounds:
        used = [{v for i in divided.members[cell] for v in scopes[i]} for cell in together]
        assert sum(map(len, used)) == len(set().union(*used))
