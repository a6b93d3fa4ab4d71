from functools import partial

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


@pytest.mark.parametrize(
    "model",
    [
        mx.Ising((12, 12), 0.44, False).to_mrf(),
        mx.MRF([4] * 49, [mx.Factor.stack(grid_edges(7, 7), 1 - np.eye(4))]),
    ],
    ids=["critical", "colouring"],
)
def test_right_beliefs_do_not_vouch_for_bethe_s_estimate(model):
    truth = model.log_partition().value
    assert model.marginals(memory=0).method == "bp"
    assert abs(model.log_partition(method="bp").value - truth) > 1
    assert model.log_partition(memory=0, rng=0).value == pytest.approx(truth, abs=0.3)


@pytest.mark.parametrize(("side", "beta"), [(12, 0.1), (190, 0.2)])
def test_bethe_s_estimate_stands_where_annealing_bears_it_out(side, beta):
    field = np.random.default_rng(0).normal(0, 10, (side, side))
    found = mx.Ising((side, side), beta, False, field=field).to_mrf().log_partition(memory=0)
    assert (found.method, found.converged) == ("bp", True)


@pytest.mark.parametrize("length", [1000, 5000])
def test_strong_fields_do_not_hide_the_error_of_bethe_s_estimate(length):
    field = np.random.default_rng(0).normal(0, 3, (6, length))
    model = mx.Ising(field.shape, 0.3, False, field=field).to_mrf()
    truth = model.log_partition().value
    assert truth - model.log_partition(method="bp").value > 5
    found = model.log_partition(memory=0, rng=0)
    assert abs(found.value - truth) < 3 * found.error


def test_a_large_model_gets_the_short_annealing_s_estimate_if_bethe_s_is_worse():
    model = mx.Ising((6, 7000), 0.25, False).to_mrf()
    truth, found = model.log_partition().value, model.log_partition(memory=0)
    assert truth - model.log_partition(method="bp").value > 100
    assert found.converged
    assert abs(found.value - truth) < 3 * found.error < 20


def test_bethe_s_estimate_is_unconfirmed_if_no_annealed_chain_gets_past_the_zeros():
    model = mx.MRF([2] * 2000, [*tied_loop(range(2000)), mx.Factor([1000], [0, 1])])
    assert model.marginals(memory=0).converged
    with pytest.warns(mx.ConvergenceWarning, match="unconfirmed"):
        found = model.log_partition(memory=0)
    assert (found.value, found.converged) == (pytest.approx(np.log(1.5)), False)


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


def tied_loops(n):
    return mx.MRF([2] * 6 * n, [f for i in range(n) for f in tied_loop(range(6 * i, 6 * i + 6))])


def test_every_question_crosses_zeros_that_trap_plain_chains():
    model = tied_loops(10)
    assert model.log_partition(memory=0, rng=0).value == pytest.approx(10 * np.log(2.5), abs=0.3)
    joint = model.joint([0, 6], memory=0, rng=0).probabilities
    assert_allclose(joint, np.outer([0.4, 0.6], [0.4, 0.6]), atol=0.02)
    assert_allclose(model.sample(count=1000, memory=0, rng=0).indices.mean(axis=0), 0.6, atol=0.06)


@pytest.mark.parametrize("question", ["marginals", "log_partition"])
def test_sure_beliefs_are_refused_if_a_part_of_some_chain_rivals_them(question, monkeypatch):
    monkeypatch.setattr(doubts, "_MOST_BLOCK_WORK", 0)
    model = tied_loops(100)
    assert model.marginals(method="bp").probabilities[:, 1].min() > 0.99
    with pytest.raises(mx.ModelError, match=r"zeros trap .* method='bp'"):
        getattr(model, question)(memory=0)


@pytest.mark.parametrize(("n_bits", "block_work"), [(96, 1 << 18), (96, 0), (1200, 1 << 18)])
def test_a_decoded_word_is_not_refused(n_bits, block_work, monkeypatch):
    monkeypatch.setattr(doubts, "_MOST_BLOCK_WORK", block_work)
    code = mx.examples.parity_code(n_bits, rng=0)
    with pytest.warns(mx.ConvergenceWarning, match="unconfirmed") as caught:
        found, total = (
            ask(memory=0, sweeps=200, rng=0) for ask in (code.marginals, code.log_partition)
        )
    assert (found.method, found.converged, total.converged) == ("bp", False, False)
    assert found.probabilities[:, 0].min() > 0.99
    assert total.value == pytest.approx(code.log_weight([0] * n_bits), abs=1e-3)
    assert caught[0].filename == __file__


def test_a_zero_on_one_variable_is_no_trap():
    model = mx.MRF(
        [2] * 900, [mx.Factor.stack(grid_edges(30, 30), 1 + 7 * SAME), mx.Factor([0], [0, 1])]
    )
    with pytest.warns(mx.ConvergenceWarning, match="Gibbs chains"):
        assert not model.marginals(memory=0, sweeps=200, rng=0).converged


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
    for ask in (model.sample, partial(model.joint, [0, 1])):
        with pytest.raises(mx.ModelError, match=r"zeros trap .* method='gibbs'"):
            ask(sweeps=200, rng=0)
        with pytest.warns(mx.ConvergenceWarning, match="Gibbs chains"):
            assert not ask(method="gibbs", sweeps=200, rng=0).converged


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
