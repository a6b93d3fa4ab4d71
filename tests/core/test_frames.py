import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from markovx._core.errors import DataError
from markovx._core.frames import to_array
from markovx._core.kinds import is_frame, is_series
from markovx._core.sequences import Sequences


@pytest.fixture(params=["pandas", "polars"])
def backend(request):
    return request.param


@pytest.fixture
def make(backend):
    def make(**columns):
        if backend == "polars":
            return pl.DataFrame(columns)
        frame = pd.DataFrame({name: pd.array(items) for name, items in columns.items()})
        return frame.set_axis([f"r{i // 2}" for i in range(len(frame))])

    return make


def contents(frame):
    if isinstance(frame, pl.DataFrame):
        return frame.to_dict(as_series=False)
    return {name: [None if pd.isna(x) else x for x in frame[name]] for name in frame}


def grouped(sequences):
    return [(key, sequence.tolist()) for key, sequence in sequences.items()]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("order", [None, "t", ["day", "t"], "text", "date"])
@pytest.mark.parametrize("by", ["g", ["g", "h"]])
def test_grouping_agrees_with_a_loop_and_restores_the_frame(make, by, order, seed):
    rng = np.random.default_rng(seed)
    t = rng.permutation(40).tolist()
    columns = {
        "g": rng.choice(list("abcd"), 40).tolist(),
        "h": rng.integers(2, size=40).tolist(),
        "day": rng.integers(3, size=40).tolist(),
        "t": t,
        "text": list(map(str, t)),
        "date": [datetime.date(2020, 1, 1) + datetime.timedelta(days) for days in t],
        "x": list(range(40)),
    }
    frame = make(**columns)
    sequences = Sequences.from_frame(frame, "x", by=by, order=order)

    def cell(names, i):
        return columns[names][i] if isinstance(names, str) else tuple(columns[n][i] for n in names)

    expected = {}
    for i in range(40):
        expected.setdefault(cell(by, i), []).append(i)
    for rows in expected.values():
        rows.sort(key=lambda i: cell("t" if order == "text" else order or "x", i))
    assert grouped(sequences) == list(expected.items())
    restored = pickle.loads(pickle.dumps(sequences)).to_frame()
    assert type(restored) is type(frame)
    assert contents(restored) == contents(frame[list(restored.columns)])
    assert list(getattr(restored, "index", [])) == list(getattr(frame, "index", []))


@pytest.mark.parametrize(
    "items", [[2**62 + 1, None, 3], [0.5, None, 1.5], ["a", None, "b"], [True, None, False]]
)
def test_nulls_are_missing_and_come_back(make, items):
    frame = make(g=[1, 2, 1], x=items)
    assert is_frame(frame)
    assert is_series(frame["x"])
    array, names = to_array(frame["x"])
    assert ([None if x != x else x for x in array.tolist()], names) == (items, None)
    assert contents(Sequences.from_frame(frame, "x", by="g").to_frame()) == contents(frame)


def test_results_take_the_names_of_their_columns(make):
    sequences = Sequences.from_frame(
        make(g=[1, 2, 1], x=[1, 2, 3], y=[4, None, 6]), ["y", "x"], by="g"
    )
    assert sequences.columns == ("y", "x")
    assert grouped(sequences) == [(1, [[4, 1], [6, 3]]), (2, [[None, 2]])]
    posteriors = sequences.with_values(np.arange(6.0).reshape(3, 2), columns=["g", "up"])
    assert contents(posteriors.to_frame()) == {
        "g": [1, 2, 1],
        "g_value": [0, 4, 2],
        "up": [1, 5, 3],
    }
    path = sequences.with_values(np.ma.masked_equal(["a", "b", "c"], "b"), name="state")
    for backend in ("pandas", "polars"):
        assert contents(path.to_frame(backend=backend)) == {
            "g": [1, 2, 1],
            "state": ["a", "c", None],
        }


def test_without_by_each_column_is_a_sequence(make):
    frame = make(t=[2, 1], x=[1, 2], y=[3, 4])
    sequences = Sequences.from_frame(frame, ["x", "y"], order="t")
    assert grouped(sequences) == [("x", [2, 1]), ("y", [4, 3])]
    assert contents(sequences.to_frame()) == contents(frame)
    assert contents(Sequences.from_frame(frame, "x").to_frame()) == {"x": [1, 2]}
    wide = sequences.with_values(np.ones((4, 2)), columns="ab").to_frame()
    assert list(wide.columns) == ["t", "x_a", "x_b", "y_a", "y_b"]


def test_sequences_from_no_frame(backend):
    frame = Sequences({("a", 1): [(1, "x"), "b"], "c": [], 3: [None]}).to_frame(backend=backend)
    assert contents(frame) == {
        "sequence": [("a", 1), ("a", 1), 3],
        "step": [0, 1, 0],
        "value": [(1, "x"), "b", None],
    }


def test_an_empty_frame_has_no_sequences(make):
    frame = make(g=["a"], t=[1], x=[1.0])[:0]
    sequences = Sequences.from_frame(frame, "x", by="g", order="t")
    assert (len(sequences), sequences.to_frame().shape) == (0, (0, 3))


@pytest.mark.parametrize(
    ("g", "t", "message"),
    [
        (["a", None, "a"], [1, 2, 3], "Row 1 has no value in column 'g'"),
        (["a", "b", "a"], [1.0, 2.0, np.nan], "Row 2 has no value in column 't'"),
        (["a", "b", "a"], [1, 1, 1], "Rows 0 and 2 both have g=a, t=1"),
    ],
)
def test_rows_need_a_place(make, g, t, message):
    with pytest.raises(DataError, match=message):
        Sequences.from_frame(make(g=g, t=t, x=[1, 2, 3]), "x", by="g", order="t")


def test_unknown_column(make):
    with pytest.raises(DataError, match="no columns named 'y'"):
        Sequences.from_frame(make(x=[1]), "y")


def test_categories_group_and_keep_their_order():
    levels, items = ["low", "mid", "high", "unused"], ["high", "low", "mid"]
    for frame in (
        pd.DataFrame({"c": pd.Categorical(items, levels, ordered=True), "x": [1, 2, 3]}),
        pl.DataFrame({"c": pl.Series(items, dtype=pl.Enum(levels)), "x": [1, 2, 3]}),
    ):
        assert Sequences.from_frame(frame, "x", order="c").values.tolist() == [2, 3, 1]
        assert Sequences.from_frame(frame, "x", by="c").keys == tuple(items)


def test_ordered_rows_are_not_copied():
    frame = pd.DataFrame(np.array([[1.0, 5, 7], [1, 6, 8], [0, 5, 9]]))
    assert np.shares_memory(to_array(frame)[0], frame[2].to_numpy())
    sequences = Sequences.from_frame(frame, 2, by=0, order=1)
    assert np.shares_memory(sequences.values, frame[2].to_numpy())
    assert sequences.to_frame().equals(frame)


def test_an_order_column_must_be_sortable():
    with pytest.raises(DataError, match="'t' cannot be sorted"):
        Sequences.from_frame(pd.DataFrame({"t": [1, "a"], "x": [1, 2]}), "x", order="t")
