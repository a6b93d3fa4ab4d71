import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import markovx as mx
from markovx import distributed as mxd

CASINO = mx.examples.casino()
VECTORS = mx.HMM(
    [0.5, 0.5],
    [[0.9, 0.1], [0.2, 0.8]],
    mx.emissions.Gaussian([[0, 0], [2, 1]], variances=[[1, 1], [1, 2]]),
)
ALTERNATING = mx.HMM([1, 0], [[0, 1], [1, 0]], mx.emissions.Categorical(np.eye(2)))


def rolls(lengths=(5, 0, 17, 1, 40, 3, 9)):
    return ["".join(CASINO.sample(n, rng=n).observations) for n in lengths]


def games(n=30, length=20):
    """Return a frame in which the players take turns, so each partition has a bit of each."""
    table = CASINO.sample(length, count=n, rng=0).observations
    return pd.DataFrame(
        {
            "player": np.tile([f"p{i:02}" for i in range(n)], length),
            "turn": np.repeat(np.arange(length), n),
            "roll": table.T.ravel(),
        }
    ), table


@pytest.mark.parametrize("form", [str, list, lambda text: np.array(list(text), dtype="U1")])
def test_a_bag_gives_an_item_for_each_sequence(form):
    texts = rolls()
    bag = db.from_sequence(map(form, texts), npartitions=4)
    for found, text in zip(mxd.viterbi(CASINO, bag).compute(), texts, strict=True):
        assert found.path.tolist() == CASINO.viterbi(text).path.tolist()
        assert found.log_prob == pytest.approx(CASINO.viterbi(text).log_prob)
    for found, text in zip(mxd.posteriors(CASINO, bag).compute(), texts, strict=True):
        assert_allclose(found, CASINO.posteriors(text))
    expected = CASINO.log_likelihood(mx.Sequences(texts))
    assert_allclose(mxd.log_likelihood(CASINO, bag).compute(), expected)


def test_empty_partitions_and_lazy_items_are_fine():
    bag = db.from_sequence(rolls(), npartitions=7).filter(lambda text: len(text) > 9)
    bag = bag.map_partitions(lambda texts: (text for text in texts))
    assert [len(found.path) for found in mxd.viterbi(CASINO, bag).compute()] == [17, 40]
    assert [len(found) for found in mxd.posteriors(CASINO, bag).compute()] == [17, 40]
    assert mxd.log_likelihood(CASINO, bag).count().compute() == 2


def test_a_series_of_strings_is_a_bag():
    series = dd.from_pandas(pd.Series(rolls()), npartitions=3)
    expected = CASINO.log_likelihood(mx.Sequences(rolls()))
    assert_allclose(mxd.log_likelihood(CASINO, series).compute(), expected)


def test_chains_and_ngrams_score_too():
    bag = db.from_sequence(rolls(), npartitions=3)
    for kind in mx.MarkovChain, mx.NGram:
        model = kind.fit(mx.Sequences(rolls())).model
        expected = model.log_likelihood(mx.Sequences(rolls()))
        assert_allclose(mxd.log_likelihood(model, bag).compute(), expected)


@pytest.mark.parametrize("chunks", [(4, -1, -1), (3, 7, 1), ((6, 0, 5), -1, -1)])
def test_an_array_gives_arrays_however_it_is_chunked(chunks):
    x = VECTORS.sample(30, count=11, rng=0).observations
    x[2, 5] = np.nan
    array = da.from_array(x, chunks)
    found, expected = mxd.viterbi(VECTORS, array), VECTORS.viterbi(x)
    assert_array_equal(found.path.compute(), expected.path)
    assert_array_equal(found.compute().indices, expected.indices)
    assert_allclose(found.log_prob.compute(), expected.log_prob)
    assert_allclose(mxd.posteriors(VECTORS, array).compute(), VECTORS.posteriors(x))
    assert_allclose(mxd.log_likelihood(VECTORS, array).compute(), VECTORS.log_likelihood(x))


def test_a_filtered_array_has_unknown_heights():
    x = CASINO.sample(6, count=20, rng=0).observations
    array = da.from_array(x, (3, -1))
    found = mxd.viterbi(CASINO, array[array[:, 0] == "6"]).path.compute()
    assert_array_equal(found, CASINO.viterbi(x[x[:, 0] == "6"]).path)


@pytest.mark.parametrize("order", ["turn", None])
def test_a_sequence_that_spans_partitions_is_decoded_whole(order):
    frame, table = games()
    given = frame.sample(frac=1, random_state=0, ignore_index=True) if order else frame
    x = mxd.from_frame(dd.from_pandas(given, npartitions=5), "roll", by="player", order=order)
    decoded = mxd.viterbi(CASINO, x).compute().sort_values(["player", "turn"])
    assert list(decoded.columns) == ["player", "turn", "roll", "state"]
    assert decoded.state.tolist() == CASINO.viterbi(table).path.ravel().tolist()
    smoothed = mxd.posteriors(CASINO, x).compute().sort_values(["player", "turn"])
    assert_allclose(smoothed[["fair", "loaded"]], CASINO.posteriors(table).reshape(-1, 2))
    scores = mxd.log_likelihood(CASINO, x).compute().sort_values("player")
    assert_allclose(scores.log_likelihood, CASINO.log_likelihood(table))


def test_an_order_of_objects_which_dask_turns_into_text_stays_an_order_of_numbers():
    frame, table = games()
    given = dd.from_pandas(frame.astype({"turn": object}), npartitions=3)
    x = mxd.from_frame(given, "roll", by="player", order="turn")
    scores = mxd.log_likelihood(CASINO, x).compute().sort_values("player")
    assert_allclose(scores.log_likelihood, CASINO.log_likelihood(table))


def test_without_a_shuffle_the_rows_stay_where_they_are():
    frame = games()[0].rename(columns={"turn": "state"}).iloc[::-1].reset_index(drop=True)
    x = mxd.from_frame(dd.from_pandas(frame, 1), "roll", by="player", order="state", shuffle=False)
    local = mx.Sequences.from_frame(frame, "roll", by="player", order="state")
    expected = CASINO.viterbi(local).path.to_frame()
    assert mxd.viterbi(CASINO, x).compute().state_value.tolist() == expected.state_value.tolist()


def test_parquet_in_and_parquet_out(tmp_path):
    x = VECTORS.sample(15, count=8, rng=1).observations
    frame = pd.DataFrame(x.reshape(-1, 2), columns=["a", "b"])
    frame["site"], frame["unit"] = np.repeat(["north", "south"], 60), np.arange(120) // 15 % 4
    dd.from_pandas(frame.reset_index(names="t"), npartitions=5).to_parquet(tmp_path / "in")
    model = VECTORS.replace(states=["idle", "busy"])
    read = dd.read_parquet(tmp_path / "in")
    mxd.viterbi(model, mxd.from_frame(read, ["a", "b"], by=["site", "unit"])).to_parquet(
        tmp_path / "out"
    )
    found = pd.read_parquet(tmp_path / "out").sort_values("t")
    assert found.state.tolist() == model.viterbi(x).path.ravel().tolist()


def test_a_hierarchy_keeps_its_levels(tmp_path):
    words, texts = mx.examples.words(), ["a cat", "cat a"]
    found = mxd.viterbi(words, db.from_sequence(texts, 2)).compute()
    assert_array_equal(found[1].exits, words.viterbi(texts[1]).exits)
    frame = dd.from_pandas(pd.DataFrame({"line": 0, "letter": list(texts[0])}), 2)
    mxd.viterbi(words, mxd.from_frame(frame, "letter", by="line")).to_parquet(tmp_path)
    assert pd.read_parquet(tmp_path).state_0.tolist() == found[0].path_at(0).tolist()


def test_nothing_runs_until_it_is_computed():
    def refuse(*_, **__):
        raise AssertionError("computed")

    frame = dd.from_pandas(games()[0], npartitions=2)
    with dask.config.set(scheduler=refuse):
        data = db.from_sequence(["1"]), da.ones((4, 3)), mxd.from_frame(frame, "roll", by="player")
        lazy = [call(CASINO, x) for x in data for call in (mxd.viterbi, mxd.log_likelihood)]
        for result in lazy:
            with pytest.raises(AssertionError, match="computed"):
                result.compute()


def test_impossible_sequences_raise_or_are_masked():
    x = np.array([[0, 1, 0], [0, 0, 0]])
    with pytest.raises(mx.DataError, match=r"(?i)In partition 1: .*sequence 0"):
        mxd.viterbi(ALTERNATING, da.from_array(x, (1, -1))).compute()
    found = mxd.viterbi(ALTERNATING, da.from_array(x, (1, -1)), on_impossible="mask").compute()
    assert found.path.tolist() == [[0, 1, 0], [None] * 3]
    frame = dd.from_pandas(pd.DataFrame({"id": [1, 1, 1, 2, 2, 2], "x": x.ravel()}), 1)
    grouped = mxd.from_frame(frame, "x", by="id")
    for call, column in (mxd.viterbi, "state"), (mxd.posteriors, "0"):
        masked = call(ALTERNATING, grouped, on_impossible="mask").compute()[column]
        assert masked.isna().tolist() == [False] * 3 + [True] * 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: mxd.viterbi(CASINO, ["12"]), "is a list, but must be a Dask"),
        (lambda _: mxd.viterbi(CASINO, da.ones(5)), "needs an axis of sequences"),
        (lambda frame: mxd.viterbi(CASINO, frame), "from_frame"),
        (lambda frame: mxd.viterbi(frame, CASINO), "must be a model that has viterbi"),
        (lambda frame: mxd.from_frame(frame, "rol", by="player"), "no columns named 'rol'"),
        (lambda frame: mxd.from_frame(frame, "roll", by=None), "by names no column"),
        (lambda frame: mxd.from_frame(frame.compute(), "roll", by="player"), "in memory"),
        (
            lambda _: mxd.viterbi(CASINO, db.from_sequence(["12", "17"], 1)).compute(),
            "In partition 1: At step 1 of sequence 0",
        ),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((mx.DataError, mx.ModelError), match=message):
        call(dd.from_pandas(games()[0], npartitions=2))


def test_an_array_of_objects_may_be_cut_along_its_steps():
    x = np.array([["1", None, "6"], ["6", "6", "2"]])
    found = mxd.log_likelihood(CASINO, da.from_array(x, 1)).compute()
    assert_allclose(found, CASINO.log_likelihood(x))


@pytest.mark.parametrize("index", ["player", "turn"])
def test_a_key_may_be_the_index_too_but_not_that_alone(index):
    frame, table = games()
    both = dd.from_pandas(frame.set_index(index, drop=False), 3)
    x = mxd.from_frame(both, "roll", by="player", order="turn")
    scores = mxd.log_likelihood(CASINO, x).compute().reset_index(drop=True).sort_values("player")
    assert_allclose(scores.log_likelihood, CASINO.log_likelihood(table))
    with pytest.raises(mx.DataError, match="reset_index"):
        mxd.from_frame(both.drop(columns=index), "roll", by="player", order="turn")


def test_files_may_hold_a_key_of_times_in_different_units(tmp_path):
    def scores(later):
        for i, keys in enumerate([days.as_unit("ms"), later]):
            pd.DataFrame({"day": keys, "roll": "6"}).to_parquet(tmp_path / f"{i}.parquet")
        x = mxd.from_frame(dd.read_parquet(tmp_path), "roll", by="day")
        return mxd.log_likelihood(CASINO, x).compute().log_likelihood

    days = pd.date_range("2020-01-01", periods=12, unit="ns")
    assert_allclose(scores(days), [CASINO.log_likelihood("66")] * 12)
    with pytest.raises(mx.DataError, match="Column 'day' is datetime64"):
        scores(days + pd.Timedelta(1, "ns"))
