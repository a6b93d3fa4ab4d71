import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import markovx as mx
from markovx.emissions import Categorical, Gaussian, Independent, Poisson

SKY = Categorical([[0.9, 0.1], [0.2, 0.8]], symbols=["sun", "rain"])
VISITORS = Poisson([9.0, 2.0])
WIND = Gaussian([[0, 1], [2, 3]], variances=1)
DAY = Independent({"sky": SKY, "visitors": VISITORS, ("u", "v"): WIND})
MODEL = mx.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], DAY)
ROWS = [("sun", 8, 0.5, 1.0), (None, 1, 2.0, None), ("rain", None, 1.5, 2.5)]
COLUMNS = dict(zip(DAY.features, map(list, zip(*ROWS, strict=True)), strict=True))
BACKWARDS = dict(reversed(COLUMNS.items()))


@pytest.mark.parametrize(
    "x",
    [ROWS, list(map(list, ROWS)), np.array(ROWS), pd.DataFrame(BACKWARDS), pl.DataFrame(BACKWARDS)],
    ids=["tuples", "lists", "objects", "pandas", "polars"],
)
def test_the_parts_add_up_in_any_layout(x):
    expected = (
        SKY.log_emissions(COLUMNS["sky"])
        + VISITORS.log_emissions(COLUMNS["visitors"])
        + WIND.log_emissions([row[2:] for row in ROWS])
    )
    assert_allclose(DAY.log_emissions(x), expected)
    each = [MODEL.log_likelihood(ROWS), MODEL.log_likelihood(ROWS[:2])]
    assert_allclose(MODEL.log_likelihood([x, x[:2]]), each)
    assert_allclose(MODEL.log_likelihood(mx.Sequences([x, x[:2]])), each)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("snow", 1, 0, 0), "In column 'sky'.*'snow'"),
        (("sun", -1, 0, 0), "In column 'visitors'.*-1"),
        (("sun", "many", 0, 0), "In column 'visitors'.*'many'"),
        (("sun", 1, 0, np.inf), r"In columns \['u', 'v'\].*inf"),
        (("sun", 1), "The observation is .* 4 values"),
    ],
)
def test_a_bad_value_is_named_with_its_place(row, message):
    batch = [ROWS, [ROWS[0], ROWS[0], row]]
    with pytest.raises(mx.DataError, match=f"step 2 of sequence 1: {message}"):
        MODEL.log_likelihood(batch)
    family = Independent.family(
        {"sky": Categorical.family(symbols=SKY.symbols), "visitors": Poisson, ("u", "v"): Gaussian}
    )
    with pytest.raises(mx.DataError, match=f"step 2 of sequence 1: {message}"):
        mx.HMM.fit(batch, 2, family, rng=0)


def test_a_fit_finds_its_columns_by_name_or_by_position():
    x = MODEL.sample(300, rng=0).observations
    frame = pd.DataFrame(x, columns=DAY.features).infer_objects().iloc[:, ::-1]
    named = Independent.family({"sky": Categorical, "visitors": Poisson, ("u", "v"): Gaussian})
    placed = Independent.family(Categorical, Poisson, (Gaussian, 2))
    by_name, by_place = mx.HMM.fit(frame, 2, named, rng=0), mx.HMM.fit(x, 2, placed, rng=0)
    assert by_name.model.emissions == by_place.model.emissions.replace(features=DAY.features)
    assert by_name.n_parameters == 3 + 2 + 2 + 8


def test_labelled_parts_are_aligned():
    both = Independent(Poisson({"a": 1, "b": 2}), Poisson({"b": 20, "a": 10}))
    model = mx.HMM([0.5, 0.5], np.eye(2), both, states=["b", "a"])
    assert [part.rates.tolist() for part in model.emissions.parts] == [[2, 1], [20, 10]]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Independent(SKY, Poisson), r"Independent\.family"),
        (lambda: Independent(SKY, Poisson([1])), r"\[1, 2\] states"),
        (lambda: Independent({"wind": WIND}), "takes the columns 0..1"),
        (lambda: Independent(SKY, WIND.replace(features=["u", "v"])), "Name all the columns"),
        (lambda: Independent({("v", "u"): WIND.replace(features=["u", "v"])}), "its own order"),
        (lambda: mx.HMM.fit(ROWS, 2, Independent), "needs parts"),
        (lambda: mx.HMM.fit(ROWS, 2, Independent.family((Categorical, 4))), "cannot take 4"),
    ],
)
def test_bad_parts_are_refused(build, message):
    with pytest.raises(mx.ModelError, match=message):
        build()
