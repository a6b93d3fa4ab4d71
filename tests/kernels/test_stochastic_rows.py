import numpy as np
import pytest
from scipy.sparse import csr_array

from markovx._core.errors import ModelError
from markovx._core.names import Names
from markovx._core.stochastic import StochasticMatrix
from markovx.reference.stochastic import distribution


def checked(value, **keywords):
    rows, columns = (Names(None, size, "state") for size in value.shape)
    return StochasticMatrix(value, rows, columns, "matrix", **keywords)


def with_wide_indices(weights):
    matrix = csr_array(weights)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, csr_array, with_wide_indices])
@pytest.mark.parametrize("width", [1, 2, 3, 8, 9, 32, 33, 47, 70])
def test_rows_agree_with_the_reference(form, width):
    rng = np.random.default_rng(width)
    weights = rng.random((9, width)) * (rng.random((9, width)) < 0.7) + np.eye(1, width)
    used = np.arange(9) % 4 > 0
    expected = [distribution(row, np.inf) for row in weights] * used[:, np.newaxis]
    weights[~used] = np.nan
    found = checked(form(weights), normalize=True, used=used)
    np.testing.assert_allclose(csr_array(found.value).toarray(), expected, rtol=1e-15)
    assert found == checked(weights, normalize=True, used=used)
    assert not found.is_sparse or found.value.indices.dtype == np.int32


@pytest.mark.parametrize("form", [np.array, csr_array])
@pytest.mark.parametrize("width", [3, 40])
@pytest.mark.parametrize("bad", [-1e-300, np.nan, np.inf, -np.inf])
def test_a_bad_entry_is_refused_whatever_the_sum(form, width, bad):
    weights = np.full((2, width), 1 / (width - 1))
    weights[:, -1] = 0, bad
    assert distribution(weights[1], np.inf) is None
    for normalize in (False, True):
        with pytest.raises(ModelError, match=f"row 1, column {width - 1} is {bad}"):
            checked(form(weights), normalize=normalize)


def test_untidy_rows_are_tidied_in_a_copy():
    given = csr_array(([0.75, 0.5, -0.25, 0.0, 1.0], [1, 0, 1, 0, 1], [0, 3, 5]), shape=(2, 2))
    found = checked(given).value
    assert (found.data.tolist(), found.indices.tolist()) == ([0.5, 0.5, 1], [0, 1, 1])
    assert given.nnz == 5
    assert not np.signbit(checked(np.array([[-0.0, 1.0]])).value).any()


def test_an_entry_that_underflows_is_not_stored():
    found = checked(csr_array([[5e-324, 1e10], [1.0, 0]]), normalize=True).value
    assert (found.indices.tolist(), found.indptr.tolist()) == ([1, 0], [0, 1, 2])


@pytest.mark.parametrize("column", [-1, 2])
def test_a_column_outside_the_matrix_is_refused(column):
    with pytest.raises(ValueError, match="index"):
        checked(csr_array(([1.0, 1.0], [0, column], [0, 1, 2]), shape=(2, 2)))
