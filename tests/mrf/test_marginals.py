import numpy as np
import pytest
from lattices import exact_marginals
from numpy.testing import assert_allclose
from scipy.special import comb

import markovx as mx

SHAPE = (10, 14)
UNEVEN = np.random.default_rng(0).normal(0, 0.5, SHAPE)


@pytest.fixture
def too_large(monkeypatch):
    monkeypatch.setattr("markovx.mrf.factored._CHEAP_SITES", 0)


@pytest.mark.usefixtures("too_large")
@pytest.mark.parametrize(
    ("beta", "field", "method"),
    [(0.25, UNEVEN, "bp"), (0.44, UNEVEN, "gibbs"), (0.44, 0.01, "swendsen-wang")],
)
def test_the_default_is_right_where_beliefs_are_not(beta, field, method):
    model = mx.Ising(SHAPE, beta, False, field=field)
    found, truth = model.marginals(rng=0), model.marginals(method="exact").probabilities
    assert (found.method, found.converged, found.exact) == (method, True, False)
    assert_allclose(found.probabilities, truth, atol=0.04)
    is_far = abs(model.marginals(method="bp").probabilities - truth).max() > 0.15
    assert is_far == (method != "bp")


@pytest.mark.usefixtures("too_large")
def test_chains_in_different_valleys_warn():
    couplings = np.random.default_rng(0).choice([-1.0, 1.0], (2, *SHAPE))
    with pytest.warns(mx.ConvergenceWarning, match="chains still disagree") as caught:
        found = mx.Ising(SHAPE, 3, False, coupling=couplings, field=UNEVEN / 9).marginals(rng=0)
    assert (found.converged, caught[0].filename) == (False, __file__)


def test_weak_bonds_in_a_dense_graph_add_up_to_strong_ones():
    n = 40
    model = mx.Ising.on_graph((1 - np.eye(n)) / (n - 1), beta=1, field=0.02)
    totals = np.arange(-n, n + 1, 2)
    weights = comb(n, np.arange(n + 1)) * np.exp(totals**2 / (2 * n - 2) + 0.02 * totals)
    truth = np.average(totals / (2 * n) + 0.5, weights=weights)
    assert model.marginals(method="bp")[0][1] > truth + 0.05
    assert_allclose(model.marginals(rng=0).probabilities[:, 1], truth, atol=0.025)


def test_chains_never_all_miss_the_other_sublattice():
    model = mx.Ising((8, 8), 1.2, True, coupling=-1, field=0.3)
    for seed in range(30):
        with pytest.warns(mx.ConvergenceWarning, match="chains still disagree"):
            model.marginals(method="gibbs", sweeps=400, rng=seed)


def test_a_pinned_piece_does_not_hide_the_other_state_of_a_free_one():
    two_cliques = np.kron(np.eye(2), 1 - np.eye(30))
    model = mx.Ising.on_graph(two_cliques, 0.5, field=np.repeat([20, 0.002], 30))
    for seed in range(30):
        with pytest.warns(mx.ConvergenceWarning, match="chains still disagree"):
            model.marginals(method="gibbs", sweeps=400, rng=seed)


def test_clamped_sites_do_not_hide_the_other_state_of_their_neighbours():
    bonds = 1 - np.eye(32)
    bonds[30:, 30:] = 0
    model = mx.Ising.on_graph(bonds, 0.5, field=[0.002] * 30 + [1e6, -1e6])
    for seed in range(30):
        with pytest.warns(mx.ConvergenceWarning, match="chains still disagree"):
            model.marginals(method="gibbs", sweeps=400, rng=seed)


def test_without_a_field_symmetry_gives_the_answer():
    found = mx.Potts((300, 300), 3, 1, True).marginals()
    assert found.exact
    assert_allclose(found.probabilities, np.full((300, 300, 3), 1 / 3))


def test_by_gibbs_sampling():
    model = mx.Potts((2, 3), 3, 0.8, True, field=[0.5, 0, 0])
    marginals = model.marginals(method="gibbs", sweeps=100_000, rng=0)
    assert marginals.converged
    assert_allclose(marginals.probabilities, exact_marginals(model), atol=0.01)


def test_a_chain_that_never_flips_still_gives_symmetric_marginals():
    marginals = mx.Ising((16, 16), 0.6, True).marginals(method="gibbs", rng=0)
    assert_allclose(marginals.probabilities, 0.5)
