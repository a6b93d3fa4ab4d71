import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import markovx as mx

RNG = np.random.default_rng(0)
PAIR = {"a": {"b": 1}, "b": {"a": 1}}
MODELS = [
    mx.Ising((4, 5), 0.44, True),
    mx.Ising(3, 1, False, coupling=[1, -2, 3], field=[0.5, 0, 1]),
    mx.Potts((2, 3), 4, 1, (True, False), coupling=[1, 2], field=RNG.normal(size=(2, 3, 4))),
    mx.Ising.on_graph(nx.grid_2d_graph(2, 3), 0.3, field={(1, 2): 2}),
    mx.Potts.on_graph(np.zeros((2, 2)), 3, 1),
]
SQUARE = MODELS[0]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("ending", ["json", "npz"])
def test_a_model_is_a_value(model, ending, tmp_path):
    mx.save(model, tmp_path / f"model.{ending}")
    for copy in (mx.load(tmp_path / f"model.{ending}"), pickle.loads(pickle.dumps(model))):
        assert copy == model != model.replace(beta=9)
        assert_array_equal(copy.sample(5, rng=0).state, model.sample(5, rng=0).state)


def test_parameters_are_copied_and_frozen():
    field = np.zeros((2, 2))
    model = mx.Ising((2, 2), 1, False, field=field)
    field[0, 0] = 1
    assert not model.field.any()
    with pytest.raises(ValueError, match="read-only"):
        model.field[0, 0] = 1


def test_short_periodic_sides():
    assert mx.Ising(2, 1, True).energy([1, 1]) == -2
    assert mx.Ising((1, 3), 1, True).energy([[1, 1, 1]]) == -3


def test_a_graphs_inputs_are_matched_by_name():
    frame = pd.DataFrame([[2, 0], [0, 2]], index=["x", "y"], columns=["y", "x"])
    model = mx.Ising.on_graph(frame, 1, field=pd.Series({"y": 0.5, "x": -3}))
    assert model == mx.Ising.on_graph(
        nx.Graph([("x", "y", {"weight": 2})]), 1, field=[-3, 0.5], sites="xy"
    )
    assert model.energy({"y": 1, "x": -1}) == 2 - 3.5
    assert_array_equal(model.marginals()["y"], model.marginals().probabilities[1])
    potts = mx.Potts.on_graph(PAIR, 3, 1, field={"b": [0, 0, 1], "a": {1: 5}})
    assert potts.field.tolist() == [[0, 5, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        *[
            (lambda shape=shape: mx.Ising(shape, 1, True), "shape is")
            for shape in [(), (0, 3), (-1,), (2, 2, 2, 2), (2.5, 3), "44", None, True]
        ],
        (lambda: mx.Ising((10**9, 10**9), 1, True), "the limit is"),
        (lambda: mx.Potts((2**15, 2**15), 3, 1, True).sample(1), "the limit is"),
        *[
            (lambda beta=beta: mx.Ising(3, beta, True), "beta is")
            for beta in [np.nan, np.inf, -1, "1", None, 10**400]
        ],
        (lambda: mx.Ising((3, 3), 1, [True]), "each of the 2 axes"),
        (lambda: mx.Ising(3, 1, "yes"), "periodic is"),
        (lambda: mx.Ising((3, 4), 1, True, coupling=np.ones((3, 4))), r"\(2, 3, 4\) for each bond"),
        (lambda: mx.Ising((3, 4), 1, True, field=np.ones((4, 3))), r"\(3, 4\) for each site"),
        (lambda: mx.Ising((1, 2), 1, True, field=[[0, np.nan]]), r"field\[0, 1\] is nan"),
        (lambda: mx.Ising(3, 1, True, coupling=-np.inf), "coupling is -inf"),
        (lambda: mx.Potts(3, 1, 1, True), "labels is 1"),
        (lambda: mx.Potts(3, 257, 1, True), "from 2 to 256"),
        (lambda: mx.Potts(3, 4, 1, True, field=[0, 1, 2]), r"\(4,\) for one field"),
        (lambda: mx.Ising.on_graph([[0, 1], [0, 0]], 1), r"coupling\[1, 0\] is 0"),
        (lambda: mx.Ising.on_graph([[1, 0], [0, 0]], 1), "no bond to itself"),
        (lambda: mx.Ising.on_graph([[0, np.nan], [np.nan, 0]], 1), r"\[0, 1\] is nan"),
        (lambda: mx.Ising.on_graph(np.ones((2, 3)), 1), "square"),
        (lambda: mx.Ising.on_graph(nx.DiGraph([(0, 1)]), 1), "DiGraph"),
        (lambda: mx.Ising.on_graph(PAIR, 1, field={"c": 1}), "'c'"),
        (lambda: mx.Ising((2, 2), 1, True, coupling=scipy.sparse.csr_array((4, 4))), "on_graph"),
    ],
)
def test_a_bad_model(build, message):
    with pytest.raises(mx.ModelError, match=message):
        build()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SQUARE.sample(0), "sweeps is 0"),
        (lambda: SQUARE.sample(10**15), "Ask for less"),
        (lambda: SQUARE.sample(5, chains=0), "chains is 0"),
        (lambda: SQUARE.sample(5, method="glauber"), "one of gibbs"),
        (lambda: SQUARE.sample(5, start="hot"), "'random'"),
        (lambda: SQUARE.sample(5, start=np.zeros((4, 5), int)), r"start\[0, 0\] is 0.*-1 or 1"),
        (lambda: SQUARE.sample(5, start=np.ones((5, 4))), r"shape \(5, 4\)"),
        (lambda: SQUARE.sample(5, start=np.ones((2, 4, 5))), "Set chains"),
        (lambda: SQUARE.sample(2, schedule=[1, -1]), "beta is -1"),
        (lambda: SQUARE.sample(2, schedule=[1, 2, 3]), "a beta for each sweep"),
        (lambda: SQUARE.sample(2, schedule="slow"), "'geometric'"),
        (lambda: SQUARE.marginals(damping=1), "damping is 1"),
        (lambda: SQUARE.marginals(tolerance=np.nan), "tolerance is nan"),
        (lambda: MODELS[4].energy([0, 1.5]), r"state\[1\] is 1.5.*0 to 2"),
        (lambda: MODELS[4].energy([0, 256]), r"state\[1\] is 256"),
    ],
)
def test_a_bad_call(call, message):
    with pytest.raises(ValueError, match=message):
        call()
