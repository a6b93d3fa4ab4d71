import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from markovx._core.errors import ModelError
from markovx._core.names import Names
from markovx._core.stochastic import (
    StochasticMatrix,
    probability_vector,
    state_names,
    weight_vector,
)

AB = Names("ab", 2, "state")
both_forms = pytest.mark.parametrize("form", [np.array, sparse.csc_matrix, sparse.csr_array])


def square(value, **keywords):
    names = state_names(None, value)
    return StochasticMatrix(value, names, names, "transitions", **keywords)


@both_forms
@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([[1, 0], [1.2, -0.2]], "row 'b', column 'b' is -0.2"),
        ([[1, np.nan], [0, 1]], "row 'a', column 'b' is nan"),
        ([[1, 0], [np.inf, 1]], "row 'b', column 'a' is inf"),
        ([[1, 0], [0.5, 0.49999]], "Row 'b' .* 0.99999.*normalize=True"),
        ([[0.9, 0.5], [0.1, 0.5]], "columns sum to 1"),
        ([[1.0, 0], [0, 0]], "Row 'b' .* sums to 0"),
        ([[0.0, 0], [0, 0]], "Row 'a' .* sums to 0"),
    ],
)
def test_bad_matrices(form, value, message):
    with pytest.raises(ModelError, match=message):
        StochasticMatrix(form(value), AB, AB, "transitions")


@pytest.mark.parametrize("n", [1, 2, 3, 17, 200])
def test_checking_twice_changes_nothing_and_the_forms_agree(n):
    rng = np.random.default_rng(n)
    for _ in range(20):
        weights = rng.random((n, n)) ** 9 * (rng.random((n, n)) < 0.5) + np.eye(n) / 7
        dense = square(weights, normalize=True)
        np.testing.assert_allclose(dense.value, weights / weights.sum(1, keepdims=True), rtol=1e-14)
        assert dense == square(dense.value) == square(sparse.csr_array(weights), normalize=True)


@both_forms
def test_extreme_weights_normalize(form):
    matrix = square(form([[1.5e308, 1.5e308], [5e-324, 1.5e-323]]), normalize=True)
    assert matrix.edges()[2].tolist() == [0.5, 0.5, 0.25, 0.75]


@both_forms
def test_only_rows_beyond_rounding_error_are_rescaled(form):
    close = 0.5 + 2**-52
    weights = square(form([[0.5, close], [0.5, 0.4999995]])).edges()[2]
    assert weights[:2].tolist() == [0.5, close]
    assert weights[2:].sum() == pytest.approx(1, abs=5e-16)


@both_forms
def test_edges_and_immutability(form):
    matrix = square(form([[0, 1], [0.25, 0.75]]))
    assert [part.tolist() for part in matrix.edges()] == [[0, 1, 1], [1, 0, 1], [1, 0.25, 0.75]]
    assert [part.dtype for part in matrix.edges()] == [np.intp, np.intp, np.float64]
    assert matrix.is_sparse == (form is not np.array)
    assert matrix != square(form([[1, 0], [0.25, 0.75]]))
    with pytest.raises(ValueError, match="read-only"):
        matrix.value[0, 1] = 0.5


def test_a_huge_sparse_matrix_stays_sparse():
    matrix = square(2 * sparse.eye_array(300_000), normalize=True)
    assert matrix == square(sparse.eye_array(300_000))
    assert matrix.value.has_canonical_format


def test_vectors():
    assert probability_vector({"b": 1}, AB, "initial").tolist() == [0, 1]
    assert probability_vector([1e308, 1e308], AB, "initial", normalize=True).tolist() == [0.5, 0.5]
    assert not weight_vector([0, 3], AB, "final").flags.writeable
    with pytest.raises(ModelError, match="normalize=True"):
        probability_vector([1, 1], AB, "initial", normalize=False)
    with pytest.raises(ModelError, match="or divide it by its sum"):
        probability_vector([1, 1], AB, "initial")
    with pytest.raises(ModelError, match="state 'b' is -1"):
        weight_vector([1, -1], AB, "final")
    with pytest.raises(ModelError, match="all zeros"):
        weight_vector([0, 0], AB, "final")


@pytest.mark.parametrize(
    ("states", "transitions", "expected"),
    [
        (None, [[1, 0], [0, 1]], [0, 1]),
        ("xy", sparse.eye(2), ["x", "y"]),
        (None, {"b": {"c": 1, "a": 0}, "a": {"a": 1}}, ["b", "a", "c"]),
        (iter("abc"), {"b": {"a": 1}}, ["a", "b", "c"]),
        (None, pd.DataFrame(np.eye(2), index=[2, 1], columns=["1", "2"]), [2, 1]),
        (None, pd.DataFrame(np.eye(2), columns=["b", "a"]), ["b", "a"]),
        (None, pl.DataFrame({"": ["b", "a"], "a": [1, 0], "b": [0, 1]}), ["b", "a"]),
    ],
)
def test_state_names(states, transitions, expected):
    assert list(state_names(states, transitions)) == expected


@pytest.mark.parametrize("value", [[[0.5, 0.5]], [], {}, 1, None, pl.DataFrame(np.eye(2))])
def test_transitions_must_be_square(value):
    with pytest.raises(ModelError, match="transitions"):
        state_names(None, value)
