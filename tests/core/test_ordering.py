import numpy as np
import pandas as pd
import polars as pl
import pytest

import markovx as mx

COLUMNS = {
    "pandas": pd.array,
    "objects": lambda texts: np.array(texts, object),
    "category": pd.Categorical,
    "polars": pl.Series,
    "polars category": lambda texts: pl.Series(texts, dtype=pl.Categorical),
}


def in_order(kind, texts):
    rows = np.roll(np.arange(len(texts))[::-1], 1)
    column = COLUMNS[kind]([texts[i] for i in rows])
    if kind == "objects":
        column = pd.Series(column, dtype=object)
    frame = (pl if "polars" in kind else pd).DataFrame({"t": column, "x": rows})
    return mx.Sequences.from_frame(frame, "x", order="t").values.tolist()


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize(
    "texts",
    [
        ["-2", "-1", "9", "10"],
        ["0.25", "0.5", "1e1"],
        [str(2**60 + i) for i in range(3)],
        ["2019-12-31", "2020-01-01T09:00", "2020-01-01 09:00:00.5"],
        ["2020-10-25T02:30+02:00", "2020-10-25T02:10+01:00", "2020-10-25T02:30+01:00"],
        ["2019/12/31", "2020/2/9", "2020/10/1"],
        ["2019-Q4", "2020-Q1", "2020-Q2"],
        ["9:45", "10:05", "10:30"],
        ["week 2", "week 9", "week 10"],
        ["9/1/2020", "10/1/2020", "11/1/2020"],
        ["2020_9", "2020_12", "2021_1"],
        ["day -10", "day -2", "day -1"],
        ["-2 h", "0 h", "1 h"],
        ["visit-1", "visit-2", "visit-10"],
        ["12:12 PM", "12:30 PM", "1:12 PM", "1:30 PM"],
        ["2020-10-25 02:30 +0200", "2020-10-25 02:10 +0100", "2020-10-25 02:30 +0100"],
        ["only"],
    ],
)
def test_text_sorts_by_what_it_spells(kind, texts):
    assert in_order(kind, texts) == list(range(len(texts)))


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize(
    "texts",
    [
        ["Jan", "Feb", "Mar"],
        ["01/02/2020", "02/01/2020"],
        ["Q4 2019", "Q1 2020"],
        ["11:30 AM", "1:30 PM"],
        ["t=0.25", "t=0.5"],
        ["t=-0.2", "t=-0.1"],
        ["1", "2", "last"],
        ["1", "2", "nan"],
        ["2020-01-01", "2020-01-02", "NaT"],
    ],
)
def test_text_of_unknown_order_is_refused(kind, texts):
    with pytest.raises(mx.DataError, match=r"Column 't' holds text.* an ordered category"):
        in_order(kind, texts)
