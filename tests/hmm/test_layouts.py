"""Data in every layout and dtype gives the same answers, in the layout that it came in."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import random_model

import markovx as mx
from markovx.emissions import Categorical, Gaussian

CODES = np.array([0, 2, 1, 1, 0, 2, 2])
VECTORS = np.arange(14.0).reshape(7, 2) % 5 / 4  # exact in every float type
MOVES = [[0.8, 0.2], [0.3, 0.7]]


def symbolic(symbols=None):
    emissions = Categorical([[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]], symbols=symbols)
    return mx.HMM([0.4, 0.6], MOVES, emissions, states=["x", "y"])


def scalar():
    return symbolic().replace(emissions=Gaussian([0, 2], variances=[1, 2]))


def vector():
    return symbolic().replace(
        emissions=Gaussian([[0, 1], [1, 0.2]], variances=1, features=["u", "v"])
    )


def assert_same(model, x, twin, plain):
    assert_allclose(model.log_likelihood(x), twin.log_likelihood(plain), rtol=1e-15, strict=True)
    assert_allclose(model.posteriors(x), twin.posteriors(plain), rtol=1e-15, strict=True)
    assert_array_equal(model.viterbi(x).path, twin.viterbi(plain).path, strict=True)


def read_only(x):
    return np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)


def misaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


ARRAYS = {
    "list": np.ndarray.tolist,
    "float32": lambda x: x.astype(np.float32),
    "float16": lambda x: x.astype(np.float16),
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "strided": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "read-only": read_only,
    "misaligned": misaligned,
    "objects": lambda x: x.astype(object),
    "unmasked": np.ma.MaskedArray,
}
SCALARS = {
    **{name: lambda x, name=name: x.astype(name) for name in ("i1", "u1", ">i2", "u4", "u8")},
    "tuple": lambda x: tuple(x.tolist()),
    "numpy scalars": list,
    "column": lambda x: x[:, None],
    "pandas": lambda x: pd.Series(x, index=x[::-1]),
    "pandas nullable": lambda x: pd.Series(x, dtype="Int8"),
    "pandas categorical": lambda x: pd.Series(pd.Categorical(x, categories=[2, 0, 1])),
    "pandas frame": lambda x: pd.DataFrame({"a": x}),
    "polars": pl.Series,
    "polars frame": lambda x: pl.DataFrame({"a": x}),
}


@pytest.mark.parametrize("make", [symbolic, scalar])
@pytest.mark.parametrize("form", ARRAYS | SCALARS)
def test_a_sequence_of_scalars(make, form):
    assert_same(make(), (ARRAYS | SCALARS)[form](CODES), make(), CODES)


@pytest.mark.parametrize("form", ARRAYS)
def test_a_sequence_of_vectors(form):
    assert_same(vector(), ARRAYS[form](VECTORS), vector(), VECTORS)


@pytest.mark.parametrize("form", sorted(ARRAYS.keys() - {"list"}))
@pytest.mark.parametrize(("make", "x"), [(symbolic, CODES), (scalar, CODES), (vector, VECTORS)])
def test_a_rectangular_batch(make, x, form):
    batch = np.array([x, x[::-1]])
    assert_same(make(), ARRAYS[form](batch), make(), batch)
    assert_allclose(make().posteriors(batch)[1], make().posteriors(x[::-1]), rtol=1e-14)


@pytest.mark.parametrize(
    ("symbols", "forms"),
    [
        ("ACG", ["".join, lambda x: "".join(x).encode(), np.array, lambda x: np.array(x, "S1")]),
        ("ACG", [lambda x: np.array(x, ">U1"), lambda x: bytearray("".join(x).encode())]),
        ("яé😀", ["".join, np.array]),
        (["the", "cat", "sat"], [tuple, np.array, pd.Series, pl.Series]),
        (["the", "cat", "sat"], [lambda x: pl.Series(x, dtype=pl.Categorical)]),
        ([(0, 1), (1, 0), ("a", 2)], [tuple, pd.Series]),
        ([2, 0, 1], [np.array]),
        ([-5, 10**12, 7], [np.array]),
    ],
)
def test_named_symbols(symbols, forms):
    for form in [list, *forms]:
        assert_same(symbolic(symbols), form([symbols[i] for i in CODES]), symbolic(), CODES)


def test_the_paths_of_one_step_sequences_are_no_column():
    x = VECTORS[:, np.newaxis]
    best = vector().viterbi(x)
    assert_allclose(vector().path_log_prob(x, best.path), best.log_prob)


def test_a_batch_of_bytes():
    expected = symbolic("ACG").log_likelihood(mx.Sequences(["AC", "G"]))
    for batch in (mx.Sequences([b"AC", b"G"]), mx.Sequences(b"ACG", [2, 1])):
        assert_array_equal(symbolic("ACG").log_likelihood(batch), expected)


@pytest.mark.parametrize("row", [dict, pd.Series])
def test_labelled_rows_are_matched_by_name(row):
    rows = [row({"v": v, "u": u}) for u, v in VECTORS]
    assert_same(vector(), [None, *rows], vector(), [None, *VECTORS])
    assert_same(vector(), pl.Series(list(map(dict, rows))), vector(), VECTORS)
    both = vector().log_likelihood([VECTORS.tolist(), rows])
    assert both[0] == both[1]
    with pytest.raises(mx.DataError, match=r"step 1 of sequence 1.*'w'"):
        vector().viterbi([rows, [rows[0], row({"u": 1, "w": 2})]])


def test_a_list_of_strings_is_not_a_batch():
    with pytest.raises(mx.DataError, match=r"mx\.Sequences"):
        symbolic("ACG").viterbi(["ACG", "GG"])


@pytest.mark.parametrize("make", [symbolic, scalar])
@pytest.mark.parametrize(
    "x",
    [
        [None, 2, None],
        [np.nan, 2, pd.NA],
        np.array([np.nan, 2, np.nan], np.float32),
        np.ma.MaskedArray([99, 2, -1], [1, 0, 1]),
        list(np.ma.MaskedArray([99, 2, -1], [1, 0, 1])),
        pd.Series([None, 2, None], dtype="Int64"),
        pl.Series([None, 2, None]),
    ],
)
def test_missing_steps_are_summed_over(make, x):
    model = make()
    joint = model.initial @ MOVES * np.exp(model.emissions.log_emissions([2])[0])
    assert_allclose(model.log_likelihood(x), np.log(joint.sum()))
    assert_allclose(model.posteriors(x)[2], joint / joint.sum() @ MOVES)
    assert_allclose(model.perplexity(x), 1 / joint.sum())


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_columns_are_matched_by_name(frame):
    swapped = frame({"v": VECTORS[:, 1], "u": VECTORS[:, 0]})
    assert_same(vector(), swapped, vector(), VECTORS)
    both = vector().log_likelihood([swapped, frame({"u": VECTORS[:, 0], "v": VECTORS[:, 1]})])
    assert_allclose(both, [vector().log_likelihood(VECTORS)] * 2)
    with pytest.raises(mx.DataError, match="'w'"):
        vector().viterbi(frame({"u": VECTORS[:, 0], "w": VECTORS[:, 1]}))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_grouped_frame_gets_its_rows_back(frame):
    who, shuffle = np.array(list("aaaabbb")), [5, 2, 0, 6, 3, 4, 1]
    columns = {"who": who, "when": np.arange(7), "v": VECTORS[:, 1], "u": VECTORS[:, 0]}
    source = frame({name: column[shuffle] for name, column in columns.items()})
    batch = mx.Sequences.from_frame(source, ["v", "u"], by="who", order="when")
    plain = [VECTORS[:4], VECTORS[4:]]
    paths, shares = vector().viterbi(batch).path, vector().posteriors(batch).to_frame()
    assert paths.keys == ("b", "a")
    assert type(shares) is frame
    assert list(shares["when"]) == shuffle
    assert list(paths.to_frame()["state"]) == list(vector().viterbi(plain).path.values[shuffle])
    assert_allclose(shares["y"], vector().posteriors(plain).values[shuffle, 1])


@pytest.mark.parametrize("make", [symbolic, scalar])
def test_a_ragged_batch_of_mixed_kinds(make):
    model = make()
    batch = [CODES.astype("i1"), [], [1, None], pd.Series(CODES[:3]), CODES[2:] * 1.0]
    masked = [np.ma.MaskedArray([1, 99], [0, 1]), pl.Series([None, 2]), CODES]
    for chosen in (batch, batch[:3], mx.Sequences(batch), masked, [*masked, [0]]):
        found = model.posteriors(chosen)
        assert isinstance(found, mx.Sequences)
        for x, shares in zip(chosen, found, strict=True):
            assert_allclose(shares, model.posteriors(x), rtol=1e-14)


@pytest.mark.parametrize("make", [symbolic, scalar, vector])
@pytest.mark.parametrize("call", ["viterbi", "posterior_decode"])
def test_nothing_to_decode(make, call):
    model, shape = make(), make().emissions.shape
    for leading in [(0,), (0, 5), (3, 0), (0, 0)]:
        x = np.zeros((*leading, *shape))
        assert getattr(model, call)(x).path.shape == model.sample_paths(x).shape == leading
        assert_array_equal(getattr(model, call)(x).log_prob, np.zeros(leading[:-1]), strict=True)
        assert model.posteriors(x).shape == model.filter(x).shape == (*leading, 2)
        assert_array_equal(model.perplexity(x), np.ones(leading[:-1]), strict=True)
    assert model.log_likelihood([]) == 0
    assert model.log_likelihood([[], []]).tolist() == [0, 0]
    assert model.log_likelihood(mx.Sequences([])).shape == (0,)
    assert getattr(model, call)(mx.Sequences([])).segments() == []


@pytest.mark.parametrize("x", [3, None, {"a": [1]}, {1, 2}, np.zeros((2, 3, 4)), [[[0, 1]]]])
@pytest.mark.parametrize("make", [symbolic, scalar])
def test_data_of_no_layout_is_refused(make, x):
    with pytest.raises(mx.DataError):
        make().viterbi(x)


def mapped(x, folder):
    np.save(folder / "x.npy", x)
    return np.load(folder / "x.npy", mmap_mode="r")


LARGE = {
    "float32": lambda x, _: x.astype(np.float32),
    "big-endian": lambda x, _: x.astype(">f8"),
    "strided": lambda x, _: np.repeat(x, 2)[::2],
    "memory-mapped": mapped,
    "masked": lambda x, _: np.ma.MaskedArray(x, x == 3),
    "transposed": lambda x, _: x.reshape(200, -1).T,
    "listed": lambda x, _: list(x.reshape(-1, 2000)),
    "listed series": lambda x, _: list(map(pd.Series, x.reshape(-1, 20_000))),
    "listed masked": lambda x, _: list(np.ma.MaskedArray(x, x == 3).reshape(-1, 20_000)),
    "ragged": lambda x, _: mx.Sequences(x, np.full(len(x) // 200, 200)),
    "pandas": lambda x, _: pd.Series(x),
    "pandas frame": lambda x, _: pd.DataFrame({"a": x}),
    "polars": lambda x, _: pl.Series(x),
}


@pytest.fixture
def peak_of(monkeypatch):
    """Measure the bytes that scoring allocates, with chunks far smaller than the data."""
    monkeypatch.setattr("markovx.hmm.engine._USUAL_CELLS", 1 << 15)
    monkeypatch.setattr("markovx.hmm.engine._MOST_CELLS", 1 << 15)

    def measure(model, x):
        with mx.options(threads=1):
            model.log_likelihood(x)
            tracemalloc.start()
            try:
                model.log_likelihood(x)
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    return measure


@pytest.mark.parametrize("form", LARGE)
@pytest.mark.parametrize("make", [symbolic, scalar])
def test_large_data_is_not_copied(peak_of, tmp_path, make, form):
    model, plain = make(), np.random.default_rng(0).integers(3, size=2_000_000)
    x = LARGE[form](plain, tmp_path)
    assert peak_of(model, x) < len(plain)
    if np.ndim(found := model.log_likelihood(x)) == 0:
        assert found == model.log_likelihood(plain)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_large_frame_is_not_copied(peak_of, frame):
    model, plain = vector(), np.random.default_rng(0).integers(3, size=(2_000_000, 2))
    x = frame({"v": plain[:, 1].astype(np.float32), "u": plain[:, 0] * 1.0})
    assert peak_of(model, x) < len(plain)
    assert model.log_likelihood(x) == model.log_likelihood(plain)


def test_the_data_is_left_as_it_was():
    model = random_model(np.random.default_rng(0), 3, family="full")
    x = np.array([[1, np.nan, 2], [np.nan] * 3, [0, 1, 2]])
    before = x.copy()
    model.posteriors(x)
    assert_array_equal(x, before)


def test_a_masked_entry_among_objects_is_a_gap():
    model = mx.HMM([1], [[1]], mx.emissions.Gaussian([[0, 1]], variances=[[1, 1]]))
    x = np.array([[1, 0], [None, 1]], object)
    wanted, x[1, 0] = model.log_likelihood(x), np.ma.masked
    assert model.log_likelihood(x) == pytest.approx(wanted)


def test_a_large_integer_beside_a_float_keeps_its_value():
    codes = mx.emissions.Categorical([[0.9, 0.1]], symbols=[2**60, 2**60 + 1])
    parts = {"code": codes, "size": mx.emissions.Poisson([1])}
    model = mx.HMM([1], [[1]], mx.emissions.Independent(parts))
    frame = pd.DataFrame({"code": [2**60 + 1], "size": [0.0]})
    assert model.log_likelihood(frame) == pytest.approx(np.log(0.1) - 1)


def test_the_segments_of_a_batch():
    best = mx.examples.casino().viterbi(mx.Sequences(["1234512345" + "6" * 9, "", "66"]))
    runs, flat = best.segments(), best.segments(flat=True)
    assert type(runs) is list
    assert [list(own) for own in runs] == [
        [(0, 10, "fair"), (10, 19, "loaded")],
        [],
        [(0, 2, "loaded")],
    ]
    assert flat.sequence.tolist() == [0, 0, 2]
    assert list(flat) == [*runs[0], *runs[2]]


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("copies", [1, 2000])
def test_a_list_of_frames_is_matched_by_name(library, copies):
    model, x = vector(), np.tile(VECTORS, (copies, 1))
    columns = dict(zip(model.emissions.features, x.T, strict=True))
    frame, flipped = library.DataFrame(columns), library.DataFrame(dict(reversed(columns.items())))
    found = model.posteriors([flipped, frame[:0], frame])
    assert found.lengths.tolist() == [len(x), 0, len(x)]
    assert_allclose(found.values, np.tile(model.posteriors(x), (2, 1)), atol=1e-12)


def test_a_list_of_frames_is_not_copied():
    model, x = vector(), np.zeros((200_000, 2))
    frames = [pd.DataFrame(x, columns=model.emissions.features)] * 20
    with mx.options(threads=1):
        model.log_likelihood(frames[:1])
        tracemalloc.start()
        model.log_likelihood(frames)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * x.nbytes


def test_lists_of_plain_numbers_and_gaps():
    rows = [[1, 0.5], None, (None, True), [np.float64(2), 0]]
    same = np.array([[1, 0.5], [np.nan, np.nan], [np.nan, 1], [2, 0]])
    assert_array_equal(vector().posteriors(rows), vector().posteriors(same))
    for bad, fault in [([1], "vector of 2"), (["1", 2], "real number"), ([10**400, 0], "finite")]:
        with pytest.raises(mx.DataError, match=f"step 4 .*{fault}"):
            vector().posteriors([*rows, bad])
