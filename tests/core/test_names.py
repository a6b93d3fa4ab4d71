import pickle

import numpy as np
import pandas as pd
import pytest

from markovx._core.errors import DataError, ModelError
from markovx._core.names import Names


def named(values):
    return Names(values, len(values), "state")


def test_default_names_are_never_materialised():
    names = Names(None, 10**12, "state")
    assert names.values == range(10**12)
    assert names.index(np.int32(5)) == 5
    assert names == pickle.loads(pickle.dumps(names))
    indices = np.array([3, 1])
    assert names.take(indices) is indices
    with pytest.raises(DataError, match="no state -1"):
        names.index(-1)


def test_equality_respects_types_and_order():
    assert named(np.arange(2)) == Names(None, 2, "state")
    assert hash(named("ab")) == hash(named(np.array(["a", "b"])))
    different = [[0, 1], [1, 0], [0.0, 1.0], [False, True], "01", [(0,), (1,)], [(0,), (True,)]]
    assert len({named(values) for values in different}) == len(different)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([2, 0, 1], "int64"),
        (["a", "", "12345678"], "U8"),
        (["a", "b", "123456789"], "O"),
        (["a", "a\0", "b"], "O"),
        ([1, "1", 2.5], "O"),
        ([(0, 1), (1, 0), (1, 1)], "O"),
        ([2**70, 1, 2], "O"),
    ],
)
def test_names_survive_the_array(values, dtype):
    names = named(values)
    assert names.array.dtype == dtype
    assert not names.array.flags.writeable
    assert names.take(np.array([[2], [1], [0]])).tolist() == [[name] for name in values[::-1]]
    assert [names.index(name) for name in values] == [0, 1, 2]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("aa", "'a' is given 2 times"),
        ("abc", "3 state names"),
        ([[1], [2]], "not hashable"),
        (["a", None], "state 1 is None"),
        ([np.float32("nan"), 1], "missing"),
        (["a", pd.NA], "missing"),
        ({"a", "b"}, "no order"),
        (2, "must be a list"),
    ],
)
def test_bad_names(values, message):
    with pytest.raises(ModelError, match=message):
        Names(values, 2, "state")


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(DataError, match=r"'sunny', 'rainy'.*Did you mean 'rainy'"):
        named(["sunny", "rainy"]).index("Rain")
    with pytest.raises(DataError, match="Did you mean '1'"):
        named("123").index(1)
    with pytest.raises(DataError, match="no state"):
        named("123").index([1])
