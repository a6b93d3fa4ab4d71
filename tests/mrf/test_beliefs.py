import numpy as np
import pytest
from lattices import as_edges, exact_marginals, random_graph
from numpy.testing import assert_allclose, assert_array_equal
from support import SIZES

import markovx as mx
from markovx.reference import potts as reference


@pytest.mark.parametrize("labels", SIZES[1:])
@pytest.mark.parametrize("in_logs", [False, True])
def test_against_the_reference(isa, labels, in_logs, monkeypatch):
    if in_logs:
        monkeypatch.setattr("markovx.mrf.beliefs._SCALED_SITE", 0)
    rng = np.random.default_rng(labels)
    couplings, field = rng.uniform(-0.6, 0.6, (2, 3, 3)), rng.normal(size=(3, 3, labels))
    model = mx.Potts((3, 3), labels, 0.7, (True, False), coupling=couplings, field=field)
    marginals = model.marginals(method="bp", tolerance=1e-12)
    assert marginals.converged
    assert not marginals.exact
    expected = reference.beliefs(*as_edges(model), model.beta, 12)
    assert_allclose(marginals.probabilities.reshape(9, -1), expected, rtol=1e-7)


def test_many_tiles_and_a_hub(isa):
    rng = np.random.default_rng(0)
    couplings = random_graph(rng, 90, 0.03, -0.3, 0.3).toarray()
    couplings[0, 1:] = couplings[1:, 0] = 0.02
    model = mx.Ising.on_graph(couplings, 0.5, field=rng.normal(size=90))
    expected = reference.beliefs(*as_edges(model), model.beta, 10)
    assert_allclose(model.marginals(method="bp").probabilities, expected, rtol=1e-6)


@pytest.mark.parametrize("beta", [0, 1e-12, 1, 8, 30, 1e3, 1e8])
@pytest.mark.parametrize("seed", range(3))
def test_a_forest_is_exact_at_any_temperature(beta, seed):
    rng = np.random.default_rng(seed)
    couplings = np.zeros((7, 7))
    for child in range(1, 6):  # the last site has no bond
        couplings[rng.integers(child), child] = rng.normal()
    model = mx.Potts.on_graph(couplings + couplings.T, 3, beta, field=rng.normal(size=(7, 3)))
    marginals = model.marginals()
    assert marginals.exact
    assert_allclose(marginals.probabilities, exact_marginals(model), rtol=1e-8, atol=1e-100)


@pytest.mark.parametrize("shape", [(1,), (2,), (1, 2)])
def test_short_periodic_sides_have_no_loop(shape):
    model = mx.Ising(shape, 0.8, True, field=np.linspace(0.3, 1, np.prod(shape)).reshape(shape))
    assert model.marginals().exact
    assert_allclose(model.marginals().probabilities, exact_marginals(model))


def test_news_crosses_a_long_line_in_one_round():
    field = np.zeros(20_000)
    field[-1] = 50
    marginals = mx.Ising(20_000, 5, False, field=field).marginals()
    assert marginals.iterations == 2
    assert marginals[0] @ [-1, 1] == pytest.approx(np.tanh(5) ** 19_999)


def test_stopping_short_warns():
    model = mx.Ising((16, 16), 0.25, True, field=0.1)
    with pytest.warns(mx.ConvergenceWarning, match="after 3 iterations"):
        marginals = model.marginals(max_iter=3)
    assert not marginals.converged
    assert model.marginals(damping=0.7).iterations > model.marginals(damping=0).iterations


@pytest.mark.parametrize(
    ("shape", "periodic"), [((171, 101), True), ((15_001,), True), ((50, 17, 18), False)]
)
@pytest.mark.parametrize("labels", [2, 9])
def test_bands_agree_with_one_piece_at_any_thread_count(isa, shape, periodic, labels, monkeypatch):
    rng = np.random.default_rng(0)
    couplings, field = rng.uniform(-1, 1, (len(shape), *shape)), rng.normal(size=(*shape, labels))
    model = mx.Potts(shape, labels, 0.7, periodic, coupling=couplings, field=field)
    whole = model.marginals(method="bp", tolerance=1e-11)
    for name, value in (("_BAND_WINDOWS", 1), ("_MOST_FUSED", 3), ("_PIECE_ENTRIES", 4096)):
        monkeypatch.setattr(f"markovx.mrf.beliefs.{name}", value)
    found = []
    for threads in (1, 3):
        with mx.options(threads=threads):
            found.append(model.marginals(method="bp", tolerance=1e-11))
    assert_array_equal(found[0].probabilities, found[1].probabilities)
    assert_allclose(found[0].probabilities, whole.probabilities, rtol=1e-9)
    assert found[0].iterations % 3 == 0
    assert found[0].iterations <= whole.iterations + 3


@pytest.mark.parametrize(("side", "n_fused"), [(12, 1), (20, 2), (45, 5)])
@pytest.mark.parametrize("periodic", [True, False])
def test_a_thick_lattice_fuses_fewer_iterations(side, n_fused, periodic, monkeypatch):
    shape = side, 55, 51
    field = np.random.default_rng(0).normal(size=(*shape, 2))
    model, found = mx.Potts(shape, 2, 0.3, periodic, field=field), []
    for threads in (1, 3):
        with mx.options(threads=threads):
            found.append(model.marginals(method="bp", tolerance=1e-11))
    monkeypatch.setattr("markovx.mrf.beliefs._BAND_WINDOWS", 10**6)
    whole = model.marginals(method="bp", tolerance=1e-11)
    assert_array_equal(found[0].probabilities, found[1].probabilities)
    assert_allclose(found[0].probabilities, whole.probabilities, rtol=1e-9)
    assert found[0].iterations % n_fused == 0


def test_more_than_memory_holds_is_refused(monkeypatch):
    monkeypatch.setattr("markovx._core.arguments.MAX_RESULT_BYTES", 10**6)
    with pytest.raises(ValueError, match="Belief propagation would take"):
        mx.Potts((50, 50), 100, 1, False).marginals(method="bp")
    with pytest.raises(ValueError, match="list of bonds would take"):
        mx.Potts((500, 500), 3, 1, False).sample(1)
