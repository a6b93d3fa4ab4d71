"""Markov random fields on general graphs, beside pyAgrum and PGMax."""

import json
import tracemalloc
from random import Random

import numpy as np
import pytest
from networks import as_reference, grid_edges, pairwise, random_edges
from numpy.testing import assert_allclose

import markovx as mx
from markovx.reference import mrf as reference
from peers import mrf as peers

pytestmark = pytest.mark.filterwarnings("ignore::markovx.ConvergenceWarning")


def random_logs(edges, size, strength):
    rng = np.random.default_rng(0)
    edges = edges[np.sort(np.unique(np.sort(edges), axis=0, return_index=True)[1])]  # as peers need
    fields = rng.normal(size=(edges.max() + 1, size))
    return fields, edges, strength * rng.normal(size=(len(edges), size, size))


def build(fields, edges, bonds):
    n, size = fields.shape
    stacks = [mx.Factor.stack(range(n), fields, log=True), mx.Factor.stack(edges, bonds, log=True)]
    return mx.MRF([size] * n, stacks)


@pytest.mark.parametrize(
    ("what", "edges", "size", "target"),
    [
        pytest.param("12 x 12 binary grid", grid_edges(12, 12), 2, 3, id="grid-12x12-2"),
        pytest.param("other graphs", grid_edges(15, 17), 2, 2, id="grid-15x17-2"),
        pytest.param("other graphs", grid_edges(5, 21), 5, 2, id="grid-5x21-5"),
        pytest.param("other graphs", random_edges(101, 160), 2, 2, id="random-101-2"),
        pytest.param("2 x 4 grid, 3 values", grid_edges(2, 4), 3, 2, id="grid-2x4-3"),
    ],
)
def test_exact_marginals(row, what, edges, size, target):
    """All exact marginals, {what}."""
    logs = random_logs(edges, size, 1)
    ours = row.ours(lambda: build(*logs).marginals(method="exact").probabilities)
    assert_allclose(ours, row.peer("pyAgrum", peers.pyagrum_marginals(*logs)), atol=1e-10)
    row.expect_speedup(target)


def test_elimination_beside_the_reference(row):
    """Exact log Z, 7 x 7 binary grid."""
    model = pairwise(grid_edges(7, 7), 2)
    ours, plain = row.ours(lambda: model.log_partition().value), as_reference(model)
    assert np.log(row.reference(lambda: reference.partition(*plain), units=1)) == pytest.approx(
        ours
    )


@pytest.fixture(scope="module")
def pgmax_runs():
    """By size, a message's seconds and the beliefs, since PGMax takes 10 s to build a model."""
    return {}


@pytest.mark.parametrize(
    ("size", "tolerance", "most"), [(2, 0, 100), (5, 1e-5, 99), (5, 1e-8, 99)], ids=str
)
def test_loopy_beliefs(row, pgmax_runs, size, tolerance, most):
    """Belief propagation, {size} values, tolerance {tolerance:g}."""
    logs, damping = random_logs(random_edges(100_000, 200_000), size, 0.5), 0.5
    model = build(*logs)

    def call():
        return model.marginals(method="bp", damping=damping, tolerance=tolerance, max_iter=most)

    iterations = call().iterations
    ours = row.ours(call, units=2 * len(logs[1]) * iterations, unit="message")
    if size not in pgmax_runs:
        theirs = row.peer_apart("PGMax", peers.pgmax_beliefs, *logs, damping, iterations)
        pgmax_runs[size] = row.figures()["peers"]["PGMax"], theirs
    seconds, theirs = pgmax_runs[size]
    row.record_peer("PGMax", seconds, units=1)
    assert_allclose(ours.probabilities, theirs, atol=1e-3)
    few = as_reference(pairwise(random_edges(20, 40), size))
    row.reference(lambda: reference.propagate_beliefs(*few, 5), units=400)
    if size > 2:  # half a table, and a message read and written, in the precision that is asked for
        row.limited_by(bytes=(4 if tolerance >= 1e-5 else 8) * (size**2 / 2 + 2 * size))
    row.expect_speedup(20)


@pytest.mark.parametrize("size", [2, 5])
def test_gibbs(row, size):
    """Gibbs sampling, 2 and 5 values."""
    model = pairwise(random_edges(1000, 2000), size, strength=0.3)

    def call():
        return model.marginals(method="gibbs", sweeps=1000, rng=0)

    ours = row.ours(call, units=8 * 1100 * 1000, unit="update")
    assert_allclose(ours.probabilities, model.marginals(method="bp").probabilities, atol=0.04)
    few, x = as_reference(pairwise(random_edges(20, 40), size)), [0] * 20
    row.reference(lambda: reference.gibbs_sweep(*few, x, Random(0)), units=20)


@pytest.mark.parametrize("source", ["stacks", "objects", "uai", "npz"])
def test_building(row, tmp_path, source):
    """Building 300,000 factors from {source}."""
    n, edges = 100_000, random_edges(100_000, 300_000)
    tables, scopes = (
        np.random.default_rng(0).random((len(edges), 2, 2)),
        list(map(tuple, edges.tolist())),
    )
    calls = {
        "stacks": lambda: mx.MRF([2] * n, mx.Factor.stack(edges, tables)),
        "objects": lambda: mx.MRF([2] * n, list(map(mx.Factor, scopes, tables))),
    }
    model, path = calls["stacks"](), tmp_path / f"model.{source}"
    if source not in calls:
        mx.save(model, path)
    call = calls.get(source, lambda: mx.load(path))
    assert row.ours(call, units=len(edges), unit="factor") == model


@pytest.mark.parametrize(
    "name", ["Grids_14", "ObjectDetection_74", "Promedus_24", "Segmentation_12", "pedigree1"]
)
def test_competition_models(row, data, name):
    """Five UAI models: load, exact log Z, marginals, MAP."""
    path = data / "mrf" / "uai" / f"{name}.uai"

    def call():
        model, evidence = mx.load(path), mx.load(f"{path}.evid")
        questions = model.log_partition, model.marginals, model.map
        return [ask(evidence=evidence, method="exact") for ask in questions]

    answer = json.loads(path.with_suffix(".answer.json").read_text())
    assert row.ours(call)[0].value == pytest.approx(answer["log_partition"], rel=1e-9)
    tracemalloc.start()
    call()
    row.expect_at_most(tracemalloc.get_traced_memory()[1] / 1e6, 2000, "MB")
    tracemalloc.stop()
