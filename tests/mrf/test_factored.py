import numpy as np
import pytest
from lattices import exact_marginals, random_graph
from numpy.testing import assert_allclose

import markovx as mx


@pytest.mark.parametrize("beta", [0, 0.44, 5, 1e3])
@pytest.mark.parametrize(
    ("shape", "labels", "periodic"),
    [((3, 3), 2, True), ((2, 3), 3, False), ((5,), 4, True), ((2, 2, 2), 2, True)],
)
def test_a_small_lattice_is_exact_by_default(shape, labels, periodic, beta):
    rng = np.random.default_rng(0)
    couplings, field = rng.normal(size=(len(shape), *shape)), rng.normal(size=(*shape, labels))
    model = mx.Potts(shape, labels, beta, periodic, coupling=couplings, field=field)
    marginals = model.marginals()
    assert marginals.exact
    assert_allclose(marginals.probabilities, exact_marginals(model), rtol=1e-9, atol=1e-200)


@pytest.mark.parametrize("seed", range(5))
def test_graphs_in_several_pieces(seed):
    rng = np.random.default_rng(seed)
    model = mx.Ising.on_graph(random_graph(rng, 10, 0.25), 1, field=rng.normal(size=10))
    assert_allclose(model.marginals(method="exact").probabilities, exact_marginals(model))


def test_ties_count_however_cold_it_is():
    def triangle(beta):
        return mx.Ising(3, beta, True, coupling=-1, field=0.5).marginals().probabilities

    assert_allclose(triangle(1e50), [[1 / 3, 2 / 3]] * 3)


@pytest.mark.parametrize("shape", [(4, 300), (300, 4)])
def test_a_strip_is_crossed_the_short_way(shape):
    marginals = mx.Ising(shape, 0.44, True, field=0.01).marginals()
    assert marginals.exact
    assert_allclose(marginals.probabilities, np.broadcast_to(marginals[0, 0], (*shape, 2)))


@pytest.mark.parametrize(("side", "message"), [(40, "a width of 40"), (200, "a width of 200")])
def test_a_wide_lattice_is_refused_or_called_inexact(side, message):
    model = mx.Ising((side, side), 0.1, False, field=0.1)
    with pytest.raises(mx.ModelError, match=message):
        model.marginals(method="exact")
    assert not model.marginals().exact


@pytest.mark.parametrize("periodic", [True, False])
def test_to_mrf_keeps_the_weights(periodic):
    rng = np.random.default_rng(0)
    couplings, field = rng.normal(size=(2, 2, 3)), rng.normal(size=(2, 3, 3))
    for model in (
        mx.Ising((2, 3), 0.7, periodic, coupling=couplings, field=field[..., 0]),
        mx.Potts((2, 3), 3, 0.7, periodic, coupling=couplings, field=field),
    ):
        states, network = rng.choice(model.values, (5, 2, 3)), model.to_mrf()
        assert list(network.variables) == list(np.ndindex(2, 3))
        assert_allclose(network.log_weight(states.reshape(5, 6)), -0.7 * model.energy(states))


def test_to_mrf_keeps_a_graphs_names():
    pair = mx.Ising.on_graph({"a": {"b": 1}, "b": {"a": 1}}, beta=1, field={"a": -2})
    assert pair.to_mrf().map().assignment == {"a": -1, "b": -1}


def test_two_label_potts_at_twice_beta_is_ising():
    ising, potts = mx.Ising((2, 3), 0.4, True).to_mrf(), mx.Potts((2, 3), 2, 0.8, True).to_mrf()
    sites = list(ising.variables)
    assert_allclose(ising.joint(sites).probabilities, potts.joint(sites).probabilities)
