import numpy as np
import pytest
from networks import grid_edges
from numpy.testing import assert_allclose

import markovx as mx
from markovx.mrf.network import doubts

SAME = np.eye(2)


def tied_loop(names, weight_of_a_break=0.0):
    """Messages count the one field again on each lap, and end up certain of its value."""
    bonds = mx.Factor.stack(
        list(zip(names, np.roll(names, 1), strict=True)), SAME + weight_of_a_break
    )
    return [bonds, mx.Factor([names[0]], [1, 1.5])]


def test_auto_turns_to_chains_where_they_refute_the_beliefs():
    model = mx.Ising((10, 10), 0.44, False, field=0.01).to_mrf()
    truth, found = model.marginals().probabilities, model.marginals(memory=0, rng=0)
    assert abs(model.marginals(method="bp").probabilities - truth).max() > 0.2
    assert (found.method, found.converged) == ("gibbs", True)
    assert_allclose(found.probabilities, truth, atol=0.04)
    estimate = model.log_partition(memory=0, rng=0)
    assert estimate.value == pytest.approx(model.log_partition().value, abs=0.3)


def test_beliefs_that_stuck_chains_contradict_have_not_converged():
    model = mx.Ising((30, 30), 1, False, field=0.001).to_mrf()
    with pytest.warns(mx.ConvergenceWarning, match="Gibbs chains") as caught:
        found = model.marginals(memory=0, sweeps=200, rng=0)
    assert (found.method, found.converged, caught[0].filename) == ("bp", False, __file__)


@pytest.mark.parametrize("weight_of_a_break", [0, 1e-9])
def test_blocks_move_variables_that_are_tied_together(weight_of_a_break):
    model = mx.MRF(dict.fromkeys(range(7), 2), tied_loop(range(6), weight_of_a_break))
    assert model.marginals(method="bp")[3][1] > 0.99
    found = model.marginals(evidence={6: 1}, memory=0, rng=0)
    assert (found.method, found.converged) == ("gibbs", True)
    assert_allclose(found.probabilities[:, 1], [0.6] * 6 + [1], atol=0.02)


def test_an_estimate_that_zeros_leave_unchecked_says_so(monkeypatch):
    monkeypatch.setattr(doubts, "_MOST_BLOCK_WORK", 0)
    model = mx.MRF(dict.fromkeys(range(6), 2), tied_loop(range(6)))
    with pytest.warns(mx.ConvergenceWarning, match="zeros trap the chains") as caught:
        found = model.log_partition(memory=0)
    assert (found.method, found.converged, caught[0].filename) == ("bp", False, __file__)
    assert model.log_partition(method="bp").converged


def test_blocks_serve_thousands_of_variables_with_zeros():
    model = mx.MRF([2] * 3000, tied_loop(range(6)))
    with pytest.warns(mx.ConvergenceWarning, match="Gibbs chains"):
        found = model.marginals(memory=0, sweeps=400, rng=0)
    assert found[3][1] == pytest.approx(0.6, abs=0.1)


def test_a_model_too_large_for_blocks_is_refused_if_zeros_trap_it():
    model = mx.MRF([2] * 20_000, tied_loop(range(6)))
    with pytest.raises(mx.ModelError, match=r"zeros trap .* method='bp'"):
        model.marginals(memory=0)
    assert model.marginals(method="bp").converged


def test_zeros_that_trap_even_blocks_are_refused():
    pairs = np.transpose(np.triu_indices(40, 1))
    model = mx.MRF([2] * 40, [mx.Factor.stack(pairs, SAME), mx.Factor([0], [1, 1.5])])
    with pytest.raises(mx.ModelError, match="zeros trap"):
        model.marginals(sweeps=200, rng=0)


def test_zeros_that_trap_nothing_leave_good_beliefs_alone():
    factors = [mx.Factor.stack(grid_edges(8, 8), [[1, 0.7], [0.7, 0]])]
    found = mx.MRF(dict.fromkeys(range(64), 2), factors).marginals(memory=0)
    assert (found.method, found.converged) == ("bp", True)


def test_a_few_wrong_beliefs_among_many_are_noticed():
    clique = [(i, j) for i in range(4) for j in range(i)]
    factors = [mx.Factor.stack(clique, 1 + 3 * SAME), mx.Factor([0], [1, 1.2])]
    model = mx.MRF(dict.fromkeys(range(3000), 2), factors)
    truth = model.marginals().probabilities
    assert abs(model.marginals(method="bp").probabilities - truth).max() > 0.3
    assert_allclose(model.marginals(memory=0, rng=0).probabilities, truth, atol=0.05)
