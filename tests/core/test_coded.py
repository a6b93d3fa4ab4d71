"""A long column of text is read by its codes, and behaves as its array would."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import markovx as mx
from markovx._core.coded import Coded
from markovx._core.frames import read_coded, to_array

N_STEPS = 5000
NAMES = ["sun", "rain", "", "é\0a", "é\0b"]


def categories(items):
    return ["unused", *dict.fromkeys(item for item in items if item is not None)]


def pandas_categories(items):
    names = categories(items)
    codes = [-1 if item is None else names.index(item) for item in items]
    return pd.Series(pd.Categorical.from_codes(codes, names))


def in_arrow(dtype):
    def build(items):
        pytest.importorskip("pyarrow")
        halves = items[:100], items[100:]
        return pd.concat([pd.Series(half, dtype=dtype) for half in halves], ignore_index=True)

    return build


COLUMNS = {
    "pandas str": in_arrow("str"),
    "pandas string": in_arrow("string[pyarrow]"),
    "pandas arrow": in_arrow("large_string[pyarrow]"),
    "pandas category": pandas_categories,
    "polars string": lambda items: pl.Series(items, dtype=pl.String),
    "polars categorical": lambda items: pl.Series(items, dtype=pl.Categorical),
    "polars enum": lambda items: pl.Series(items, dtype=pl.Enum(categories(items))),
}


@pytest.fixture(params=COLUMNS)
def column(request):
    return COLUMNS[request.param]


def draw(names):
    return [names[i] for i in np.random.default_rng(0).integers(len(names), size=N_STEPS)]


def frame_of(series):
    library = pd if isinstance(series, pd.Series) else pl
    return library.DataFrame({"x": series, "user": np.arange(N_STEPS) % 7})


def hmm(names, **options):
    rows = np.random.default_rng(0).dirichlet(np.ones(len(names)), 2)
    emissions = mx.emissions.Categorical(rows, symbols=names, **options)
    return mx.HMM(initial=[0.5, 0.5], transitions=[[0.9, 0.1], [0.2, 0.8]], emissions=emissions)


@pytest.mark.parametrize("nulls", [[], [None]])
@pytest.mark.parametrize("count", [0, 1, 126, 127, 255, 256, 257])
def test_codes_stand_for_the_array(column, count, nulls):
    series = column(draw([*map(str, range(count)), *nulls] or NAMES))
    found, expected = np.asarray(read_coded(series)), to_array(series)[0]
    assert (found.dtype, found.tolist()) == (expected.dtype, expected.tolist())


@pytest.mark.parametrize("names", [NAMES, [*NAMES, None], list("ACGT")])
def test_results_are_those_of_the_array(column, names):
    series = column(draw(names))
    array, model = to_array(series)[0], hmm([name for name in names if name is not None])
    assert_array_equal(model.viterbi(series).path, model.viterbi(array).path)
    assert model.log_likelihood(series) == model.log_likelihood(array)
    for kind in mx.MarkovChain, mx.NGram:
        assert kind.fit(series).model == kind.fit(array).model


def test_learning_and_accuracy_read_codes():
    series = pandas_categories(draw(["sun", "rain", None]))
    array = to_array(series)[0]
    found, expected = (mx.HMM.fit(x, 1, mx.emissions.Categorical, rng=0) for x in (series, array))
    assert found.model == expected.model
    assert mx.matched_accuracy(series, array).accuracy == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("is_numeric", [False, True])
def test_errors_are_those_of_the_array(column, is_numeric):
    series, model = column([*draw(NAMES), "snow"]), hmm(NAMES)
    if is_numeric:
        model = model.replace(emissions=mx.emissions.Poisson([1, 2]))
    errors = []
    for x in series, to_array(series)[0]:
        with pytest.raises(mx.DataError) as caught:
            model.viterbi(x)
        errors.append(str(caught.value))
    assert errors[0] == errors[1]


def test_unknown_words_are_classified():
    words = draw(["walking", "talked", "sun"])
    unknown = mx.emissions.Suffixes([[0.1, 0.2], [0.3, 0.4]], ["", "aing"])
    model = hmm(["sun", "talked"], unknown=unknown)
    assert model.log_likelihood(pandas_categories(words)) == model.log_likelihood(words)


@pytest.mark.parametrize("by", ["user", None])
def test_sequences_keep_codes_until_their_values_are_read(column, by, monkeypatch):
    frame, model = frame_of(column(draw([*NAMES, None]))), hmm(NAMES)
    found = pickle.loads(pickle.dumps(mx.Sequences.from_frame(frame, "x", by=by)))
    monkeypatch.setattr("markovx._core.frames._LEAST_CODED", N_STEPS + 1)
    expected = mx.Sequences.from_frame(frame, "x", by=by)
    assert repr(found) == repr(expected)
    assert model.viterbi(found).path == model.viterbi(expected).path
    assert isinstance(found._stored, Coded)
    assert found == expected
    assert found.to_frame().equals(expected.to_frame())
    found.values[:] = "sun"
    assert mx.MarkovChain.fit(found).model.states == ("sun",)


def test_sequences_do_not_follow_changes_to_the_frame():
    frame = frame_of(pandas_categories(["sun", "rain"] * (N_STEPS // 2)))
    sequences = mx.Sequences.from_frame(frame, "x")
    frame.loc[0, "x"] = "rain"
    assert sequences.values[0] == "sun"


@pytest.mark.parametrize("dtype", ["U3", ">U9", "S5", "S17"])
def test_arrays_of_strings_are_read_as_lists_are(dtype):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice([*"ab"], k)) for k in rng.integers(1, 18, 300)]
    x = np.array(words, dtype)[rng.integers(300, size=4000)][::2]
    listed = x.astype(str).tolist()
    model = mx.MarkovChain.fit(listed, smoothing=1).model
    assert mx.MarkovChain.fit(x, smoothing=1).model == model
    assert model.log_likelihood(x) == model.log_likelihood(listed)
    x[1234] = "odd"
    with pytest.raises(mx.DataError, match=r"1,?234.*odd"):
        model.log_likelihood(x)
