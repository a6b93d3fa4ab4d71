import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import line_walk, random_rows

import markovx as mx

TWO_ENDS = [
    [0, 0.5, 0.5, 0, 0, 0],
    [0, 0, 0.99, 0, 0, 0.01],
    [0, 0.8, 0, 0.2, 0, 0],
    [0, 0, 0, 0, 1, 0],
    [0, 0, 0, 1, 0, 0],
    [0, 0, 0, 0, 0, 1],
]


def ruin(n, win):
    matrix = line_walk(n + 1, win, 1 - win).toarray()
    matrix[[0, n]] = np.eye(n + 1)[[0, n]]
    return matrix


def test_a_chain_with_two_closed_classes(chain_of):
    chain = chain_of(TWO_ENDS, states="abcdef")
    assert [("".join(c.states), c.recurrent, c.period) for c in chain.classes] == [
        ("a", False, None),
        ("bc", False, 2),
        ("de", True, 2),
        ("f", True, 1),
    ]
    assert chain.absorbing_states == ("f",)
    assert_allclose(chain.stationary_distributions(), [[0, 0, 0, 0.5, 0.5, 0], [0, 0, 0, 0, 0, 1]])
    assert chain.hitting_probability("f", start="a") == pytest.approx(0.04326923, abs=1e-8)
    assert chain.hitting_time("f").tolist() == [np.inf] * 5 + [0]
    assert chain.hitting_time(["d", "f"], start={"e": 0.5, "f": 0.5}) == 0.5
    assert chain.absorption().absorbing == (("d", "e"), "f")
    with pytest.raises(mx.ModelError, match=r"2 closed classes, \['d', 'e'\], \['f'\]"):
        chain.stationary()


@pytest.mark.parametrize("seed", range(30))
def test_classes_and_periods_match_matrix_powers(chain_of, seed):
    matrix = random_rows(np.random.default_rng(seed), 9, 9, 0.93)
    powers = np.array([np.linalg.matrix_power(matrix, k) > 0 for k in range(30)])
    reaches = powers.any(axis=0)
    for found in chain_of(matrix).classes:
        i = found.states[0]
        assert list(found.states) == np.flatnonzero(reaches[i] & reaches[:, i]).tolist()
        assert found.recurrent == (reaches[i].sum() == len(found.states))
        assert (found.period or 0) == np.gcd.reduce(np.flatnonzero(powers[:, i, i]))


def test_tiny_probabilities_survive(chain_of):
    assert_allclose(chain_of([[1, 1e-17], [2e-17, 1]]).stationary(), [2 / 3, 1 / 3], rtol=1e-15)
    swap = chain_of([[0, 1, 1e-20, 0], [1, 0, 0, 3e-20], [0, 0, 1, 0], [0, 0, 0, 1]]).absorption()
    assert_allclose(swap.probabilities, [[0.25, 0.75]] * 2, rtol=1e-15)
    assert_allclose(swap.time, 5e19, rtol=1e-15)
    assert_allclose(swap.time_variance, 25e38, rtol=1e-10)


def test_gamblers_ruin(chain_of):
    assert chain_of(ruin(10, 0.4)).hitting_probability(0, start=5) == pytest.approx(0.8836363636)
    assert chain_of(ruin(2000, 0.4)).hitting_probability(0, start=1999) == pytest.approx(1 / 3)
    fair, i = chain_of(ruin(50, 0.5)).absorption(), np.arange(1, 50)
    assert_allclose(fair.probabilities[:, 0], 1 - i / 50, rtol=1e-14)
    assert_allclose(fair.time, i * (50 - i), rtol=1e-14)
    assert_allclose(fair.time_variance, i * (50 - i) * (i**2 + (50 - i) ** 2 - 2) / 3, rtol=1e-12)


def test_a_time_beyond_float64_is_infinite(chain_of):
    matrix = line_walk(400, 0.1, 0.9).toarray()
    matrix[-1] = np.eye(400)[-1]
    found = chain_of(matrix).absorption()
    assert np.isposinf(found.time[0])
    assert np.isposinf(found.time_variance).all()


def test_names_are_never_positions(chain_of):
    chain = chain_of([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]], states=[2, 0, 1])
    assert chain.absorbing_states == (1,)
    assert chain.hitting_time(1, start=2) == 4
    assert chain.sample(4, start=1).tolist() == [1] * 4
    with pytest.raises(mx.DataError, match="no state 0"):
        chain_of(np.eye(2), states=[1, 2]).hitting_time(0)


def test_detailed_balance(chain_of):
    assert chain_of(line_walk(500, 0.1, 0.9)).is_reversible
    weights = np.random.default_rng(0).random((6, 6))
    assert chain_of(weights + weights.T, normalize=True).is_reversible
    assert not chain_of(weights, normalize=True).is_reversible
    assert not chain_of([[0.5, 0.5], [0, 1]]).is_reversible


def test_a_chain_is_a_value(chain_of, tmp_path):
    chain = chain_of(TWO_ENDS, states=[(0, 1), "b", 3, 4.5, "e", "f"], initial={"b": 1})
    mx.save(chain, tmp_path / "chain.json")
    assert mx.load(tmp_path / "chain.json") == pickle.loads(pickle.dumps(chain)) == chain
    assert chain.replace(initial=None) != chain


def test_an_hmm_has_a_chain():
    casino = mx.examples.casino()
    assert casino.chain.states == casino.states
    assert_array_equal(casino.chain.transitions, casino.transitions)
