import io
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from markovx._core.errors import ModelError
from markovx._core.labelled import labels_of, read_matrix, read_vector
from markovx._core.names import Names

AB = Names("ab", 2, "state")
XYZ = Names("xyz", 3, "symbol")
MATRIX = [[1, 2, 0], [4, 5, 6]]
FRAME = pd.DataFrame(MATRIX, index=list("ab"), columns=list("xyz"))


@pytest.mark.parametrize(
    "value",
    [
        MATRIX,
        np.asfortranarray(MATRIX),
        [[Fraction(1), 2, 0], [4, 5, 6]],
        {"b": {"z": 6, "x": 4, "y": 5}, "a": {"y": 2, "x": 1}},
        {"b": MATRIX[1], "a": MATRIX[0]},
        [{"y": 2, "x": 1}, FRAME.loc["b", list("zxy")]],
        FRAME.loc[list("ba"), list("yzx")],
        FRAME.astype("Int64"),
        pd.DataFrame(MATRIX),
        pl.DataFrame({"from": ["b", "a"], "z": [6, 0], "x": [4, 1], "y": [5.0, 2.0]}),
    ],
)
def test_every_form_gives_the_same_matrix(value):
    matrix = read_matrix(value, AB, XYZ, "m")
    assert matrix.tolist() == MATRIX
    assert matrix.dtype == np.float64
    assert matrix.flags.c_contiguous


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([[1, 2, 3], [4, 5]], "row 1 has 2 entries"),
        ([1, 2, 3], r"shape \(3,\)"),
        (sparse.eye(2), r"shape \(2, 2\)"),
        ([[1, 2, 3], [4, "5", 6]], r"'5' at \[1, 1\]"),
        ([[1, 2, 3], [4, None, 6]], "None"),
        (np.array(MATRIX) * 1j, "real numbers"),
        (sparse.csr_array(np.array(MATRIX) * 1j), "real numbers"),
        (np.ma.masked_equal(MATRIX, 0), "masked"),
        (list(np.ma.masked_equal(MATRIX, 0)), "masked"),
        ({"a": {"w": 1}}, "no symbol 'w'"),
        ({"c": {"x": 1}}, "no state 'c'"),
        ({"a": {"x": [1, 2]}}, "one number"),
        (FRAME[["x", "y"]], "'z' appears 0 times"),
        (FRAME.loc[["a", "a"]], "'a' appears 2 times"),
    ],
)
def test_bad_matrices(value, message):
    with pytest.raises(ModelError, match=message):
        read_matrix(value, AB, XYZ, "m")


def test_inputs_are_copied_and_sparse_duplicates_add_without_overflow():
    dense = np.ones((2, 3))
    assert not np.shares_memory(read_matrix(dense, AB, 3, "m"), dense)
    given = sparse.coo_matrix((np.int8([100, 100, 0]), ([0, 0, 1], [1, 1, 1])), shape=(2, 2))
    matrix = read_matrix(given, AB, AB, "m")
    assert (matrix.data.tolist(), given.nnz) == ([200], 3)


def test_large_dicts_are_sparse():
    names = Names(None, 1000, "state")
    matrix = read_matrix({i: {(i + 1) % 1000: 1} for i in names}, names, names, "m")
    assert (matrix.format, matrix.nnz, matrix[999, 0]) == ("csr", 1000, 1)


def test_unnamed_columns_keep_their_order_and_need_every_row():
    assert read_matrix(FRAME[::-1], AB, None, "means").tolist() == MATRIX
    assert read_matrix({"b": [2], "a": [1]}, AB, None, "means").tolist() == [[1], [2]]
    with pytest.raises(ModelError, match="'b' appears 0 times"):
        read_matrix({"a": [1]}, AB, None, "means")


@pytest.mark.parametrize("read", [lambda text: pd.read_csv(text, index_col=0), pl.read_csv])
def test_numbers_in_a_csv_header_match_the_rows(read):
    frame = read(io.BytesIO(b"from,1,2\n2,3,4\n1,5,6\n"))
    assert labels_of(frame) == ([2, 1], [1, 2])
    names = Names([1, 2], 2, "state")
    assert read_matrix(frame, names, names, "m").tolist() == [[5, 6], [3, 4]]


@pytest.mark.parametrize(
    "value", [pd.DataFrame({"b": [1, 2], "a": [3, 4]}), {"b": [1, 2]} | {"a": [3, 4]}]
)
def test_a_half_labelled_square_in_another_order_is_refused(value):
    with pytest.raises(ModelError, match="Label both axes"):
        read_matrix(value, AB, AB, "m")


def test_vectors():
    assert read_vector({"b": 2}, AB, "v", default=1).tolist() == [1, 2]
    assert read_vector(pd.Series({"b": 2, "a": 1}), AB, "v").tolist() == [1, 2]
    assert read_vector(pd.Series([1, 2]), AB, "v").tolist() == [1, 2]
    assert read_vector(pd.Series([1, 2]), Names([1, 0], 2, "state"), "v").tolist() == [2, 1]
    with pytest.raises(ModelError, match="'b' appears 0 times"):
        read_vector(pd.Series({"a": 1}), AB, "v")
    with pytest.raises(ModelError, match="2 states"):
        read_vector(0.5, AB, "v")
