import datetime
import enum
import gzip
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array, issparse

import markovx as mx
from markovx.io import limits

ENDINGS = [".json", ".npz", ".JSON.gz", ".Npz.GZ"]
NAMES = [
    *("type", "é\n\ud800", "1", 2**70, 2.0, True, float("inf"), b"\xff", (1, ("a", 1.5)), ()),
    *(datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.UTC)),
]
COIN = {"type": "Categorical", "probabilities": [[0.5, 0.5]]}


def first_version_model():
    return mx.HMM(
        [0.25, 0.75, 0],
        csr_array([[0.1, 0.9, 0], [0, 1 / 3, 2 / 3], [0, 0, 1]]),
        mx.emissions.Gaussian([[0, 1], [2, 3], [4, 5]], variances=[1, 2, 3], features=["x", b"y"]),
        states=["a", (1, 2.0), datetime.date(2020, 1, 2)],
        final=[0, 0.5, 1],
    )


def models():
    rng, n = np.random.default_rng(0), len(NAMES)
    rows = rng.dirichlet(np.ones(n), n)
    yield first_version_model()
    yield mx.HMM(rows[0], rows, mx.emissions.Categorical(rows, symbols=NAMES), states=NAMES)
    yield mx.HMM(rows[0], rows.T.copy().T, mx.emissions.LogScores())
    yield mx.emissions.Gaussian(rng.normal(size=(1, n)), covariances=[rows @ rows.T + np.eye(n)])
    yield mx.emissions.Categorical({"a": {2: 1.0}, "b": {0: 1.0}})


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("model", list(models()))
def test_a_saved_model_comes_back_the_same(model, ending, tmp_path):
    mx.save(model, path := tmp_path / f"model{ending}")
    loaded = mx.load(path)
    assert loaded == model
    for name, value in model._parameters().items():
        assert issparse(loaded._parameters()[name]) == issparse(value)


@pytest.mark.parametrize("ending", [".json", ".npz"])
def test_files_of_the_first_version_still_open(ending):
    assert mx.load(Path(__file__).parent / f"saved/version_1{ending}") == first_version_model()


@pytest.mark.parametrize(
    "family", ["chain", "ctmc", "ergm", "hhmm", "hsmm", "ising", "mdp", "mrf", "pomdp"]
)
def test_each_familys_first_version_opens_whole(family, tmp_path):
    old = Path(__file__).parent / f"saved/version_1_{family}.json"
    mx.save(mx.load(old), again := tmp_path / "again.json")
    assert json.loads(again.read_text()) == json.loads(old.read_text())


def test_json_has_a_row_on_each_line(tmp_path):
    mx.save(mx.examples.casino(), path := tmp_path / "casino.json")
    assert "    [0.95, 0.05]," in path.read_text().splitlines()


def test_json_written_by_hand_may_use_names_and_round(write):
    moves = {"type": {"type": 0.333, "b": 0.666}, "b": {"b": 1}}
    emissions = {"type": "Categorical", "probabilities": {"b": {"x": 1}, "type": {"y": 1}}}
    text = {"type": "HMM", "initial": {"type": 1}, "transitions": moves, "emissions": emissions}
    model = mx.load(write(json.dumps(text).encode("utf-16"), "model.json"))
    np.testing.assert_allclose(model.transitions, [[1 / 3, 2 / 3], [0, 1]])
    assert model.viterbi("yx").path.tolist() == ["type", "b"]
    with pytest.raises(mx.ModelError, match=r"sums to 0\.999"):
        model.replace(transitions=moves)


def test_what_is_not_data_is_refused_and_the_old_file_stays(write):
    class Categorical(mx.emissions.Categorical):
        pass

    path, casino = write("old", "model.npz"), mx.examples.casino()
    with pytest.raises(mx.ModelError, match=r"HMM\.emissions cannot be saved.* is code"):
        mx.save(casino.replace(emissions=Categorical(np.eye(2))), path)
    with pytest.raises(mx.ModelError, match=r"HMM\.states\[1\] cannot be saved"):
        mx.save(casino.replace(states=["a", enum.IntEnum("Die", "fair").fair]), path)
    with pytest.raises(mx.ModelError, match="Give a model"):
        mx.save([1], path)
    assert path.read_text() == "old"


def test_the_ending_chooses_the_format(write):
    assert mx.load(write(gzip.compress(b">a\nacgt\n"), "x.FNA.gz"))["a"].tolist() == list("ACGT")
    with pytest.raises(mx.FormatError, match=r"'\.pickle'; use one of \.json"):
        mx.load(write("", "model.pickle"))


def sparse(**changes):
    fields = {"type": "sparse", "shape": [1, 2], "rows": [0], "columns": [1], "values": [1]}
    return COIN | {"probabilities": fields | changes}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1, column 1"),
        ("{", "line 1, column 2"),
        ("[" * 100_000, "too deep"),
        ('{"type": "HMM", "initial": ' + "[" * 99 + "]" * 99 + "}", "levels deep"),
        ('{"type": "HMM", "type": "HMM"}', "'type' is given 2 times"),
        ("9" * 10_000, "digits"),
        ("[0e-400, 5e-324, 1E-0400]", "'1E-0400' is too small"),
        ("[0." + "0" * 400 + "1]", "too small"),
        ([1], '"type" is None'),
        (COIN | {"version": 2}, "version is 2.*upgrade"),
        ({"type": "os:system"}, "one of"),
        (COIN | {"symbols": {"type": "os:system"}}, r"Categorical\.symbols: the type"),
        (COIN | {"symbol": "HT"}, "key 'symbol' is unknown"),
        ({"type": "Categorical"}, "'probabilities' is missing"),
        (COIN | {"probabilities": [[float("nan"), 1]]}, "nan"),
        (COIN | {"symbols": [1, {"type": "date", "value": 3}]}, r"symbols\[1\]"),
        (sparse(shape=[1, 10**12]), "shape"),
        (sparse(columns=[2]), r"columns\[0\] is 2"),
        (sparse(rows=[-1]), r"rows\[0\] is -1"),
        (sparse(columns=[0.5]), r"columns\[0\] is 0.5"),
        (sparse(values=[1, 1]), "one length"),
        (sparse(rows=[0, 0], columns=[1, 1], values=[0.5, 0.5]), "twice"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_json_names_the_file_and_the_place(content, message, write):
    path = write(content if isinstance(content, str) else json.dumps(content), "bad.json")
    with pytest.raises((mx.FormatError, mx.ModelError), match=rf"bad\.json.*{message}"):
        mx.load(path)


def archive(array):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as file:
        document = COIN | {"probabilities": {"type": "array", "name": "p"}}
        file.writestr("model.json", json.dumps(document))
        file.writestr("p.npy", array)
    return content.getvalue()


@pytest.mark.parametrize(
    ("descr", "shape", "message"),
    [("<f8", (10**6, 10**6), "claims"), ("<f8", (10**12, 0), "claims"), ("|O", (), "not numbers")],
)
def test_an_array_header_is_not_trusted(descr, shape, message, write):
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(array := io.BytesIO(), header)
    with pytest.raises(mx.FormatError, match=rf"in p\.npy.*{message}"):
        mx.load(write(archive(array.getvalue()), "bad.npz"))


def test_bombs_are_neither_read_nor_written(write, monkeypatch):
    monkeypatch.setattr(limits, "_FREE_BYTES", 1000)
    blanks = b" " * 2_000_000
    packed = gzip.compress(blanks)
    for name, content in {"a.npz": archive(blanks), "a.npz.gz": packed, "a.json": packed}.items():
        with pytest.raises(mx.FormatError, match="uncompressed"):
            mx.load(write(content, name))
    with pytest.raises(mx.FormatError, match="uncompressed"):
        mx.save(mx.emissions.Categorical(np.eye(500)), write("", "b.npz.gz"))


@pytest.mark.parametrize("ending", ENDINGS)
def test_damage_anywhere_is_an_error_of_ours(ending, tmp_path):
    model, rng = first_version_model(), np.random.default_rng(0)
    mx.save(model, path := tmp_path / f"model{ending}")
    whole = path.read_bytes()
    for place in rng.integers(len(whole) - 2, size=100):
        path.write_bytes(whole[:place])
        with pytest.raises(mx.FormatError, match="model"):
            mx.load(path)
        path.write_bytes(whole[:place] + rng.bytes(1) + whole[place + 1 :])
        try:
            loaded = mx.load(path)
        except (mx.FormatError, mx.ModelError):
            continue
        assert loaded == model or ending == ".json"  # plain text has no checksum


def test_an_invalid_model_is_a_fault_of_the_file_and_of_the_model(write):
    with pytest.raises(mx.FormatError) as caught:
        mx.load(write(json.dumps(COIN | {"probabilities": [[2, 2]]}), "bad.json"))
    assert isinstance(caught.value, mx.ModelError)
