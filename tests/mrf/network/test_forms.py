import numpy as np
import pytest
from networks import pairwise, random_edges, random_network
from numpy.testing import assert_allclose, assert_array_equal

import markovx as mx
from markovx.mrf.network import cells, propagation
from markovx.mrf.network.tables import Product


def beliefs(model, tolerance, evidence=None, **kind):
    product = Product.given(model._tables, model._logs, model.variables.read_evidence(evidence))
    return propagation.propagate(product, 0.3, tolerance, 500, **kind)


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


def test_a_hub_beyond_single_precision_gets_double(isa):
    leaves = np.arange(1, 1001)
    model = pairwise(np.column_stack([0 * leaves, leaves]), 3)
    assert_allclose(beliefs(model, 1e-5).shares, model.marginals().probabilities.ravel(), atol=1e-4)


MODELS = {
    "odds": (lambda: pairwise(random_edges(3000, 5000), 2, strength=0.3), 1e-10),
    "singles": (lambda: pairwise(random_edges(3000, 5000), 5, strength=0.3), 1e-5),
    "vectors": (lambda: random_network(0, n=900, n_factors=900, strength=0.3, zeros=0.02), 1e-10),
}


@pytest.mark.parametrize("name", MODELS)
def test_cells_reach_the_same_beliefs_on_any_number_of_threads(monkeypatch, name):
    model, tolerance = MODELS[name][0](), MODELS[name][1]
    whole = beliefs(model, tolerance, measure=name != "singles")
    monkeypatch.setattr(cells, "_CELL_ENTRIES", 256)
    runs = []
    for threads in (1, 3):
        with mx.options(threads=threads):
            runs.append(beliefs(model, tolerance, measure=name != "singles"))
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
