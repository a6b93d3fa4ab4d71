import tracemalloc

import numpy as np
import pytest
from networks import random_network
from numpy.testing import assert_allclose, assert_array_equal

import markovx as mx

TEXT = "MARKOV\n2\n2 3\n2\n1 0\n2 1 0\n\n2\n0.5 2\n6\n1 2\n3 4\n5 6e0\n"


@pytest.fixture
def load(tmp_path):
    def load(text, name="model.uai"):
        (tmp_path / name).write_bytes(text.encode())
        return mx.load(tmp_path / name)

    return load


def test_tables_are_in_c_order_over_the_scope_as_written(load):
    model = load(TEXT)
    assert model.factors[1] == mx.Factor((1, 0), [[1, 2], [3, 4], [5, 6]])
    assert model.log_partition().value == pytest.approx(np.log(0.5 * 9 + 2 * 12))
    for text in (
        TEXT.replace("MARKOV", "bayes"),
        " ".join(TEXT.split()),
        TEXT.replace("\n", "\r\n"),
    ):
        assert load(text) == model


@pytest.mark.parametrize("name", ["model.uai", "MODEL.UAI.GZ"])
def test_what_is_written_reads_back_exactly(tmp_path, name):
    for model in (*(random_network(seed, zeros=0.2) for seed in range(4)), mx.MRF([2], [])):
        mx.save(model, tmp_path / name)
        assert mx.load(tmp_path / name) == model


def test_names_become_positions_and_logarithms_become_weights(tmp_path):
    model = mx.Ising((2, 2), 0.3, False, field=0.2).to_mrf()
    mx.save(model, tmp_path / "a.uai")
    assert_allclose(mx.load(tmp_path / "a.uai").marginals()[1], model.marginals()[0, 1])
    for log in (800, -800):
        with pytest.raises(mx.ModelError, match=rf"Factor 0 has the weight exp\({log}\)"):
            mx.save(mx.MRF([2], [mx.Factor(0, [0, log], log=True)]), tmp_path / "b.uai")
    with pytest.raises(mx.ModelError, match="to_mrf"):
        mx.save(mx.examples.critical_ising(), tmp_path / "b.uai")
    assert not (tmp_path / "b.uai").exists()


def test_every_truncation_is_refused_and_names_its_factor(load):
    words, factors = TEXT.split(), [None] * 5 + [0] * 2 + [1] * 3 + [0] * 3 + [1] * 7
    for n, factor in enumerate(factors):
        with pytest.raises(
            mx.FormatError, match="line 1" if factor is None else f"factor {factor}"
        ):
            load(" ".join(words[:n]))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("MARKOV", "POMDP", "line 1: found 'POMDP'"),
        ("2 3", "2 0", "line 3: the size of variable 1 is '0'"),
        ("2 1 0", "2 1 2", "line 6: a variable of factor 1 is '2'"),
        ("2 1 0", "2 1 1", "line 6: factor 1 names variable 1 twice"),
        ("2 1 0", "2.5 1 0", "line 6: the length of the scope of factor 1"),
        ("2 1 0", "two 1 0", "line 6: the length of the scope of factor 1"),
        ("\n6\n", "\n5\n", "line 10: the table of factor 1 has the length 5.* needs 6"),
        ("0.5 2", "0.5", "factor 1 has the length 1.* the table before"),
        ("3 4", "3 -4", "line 12: the table of factor 1 has '-4'"),
        ("0.5", "nan", "line 9: the table of factor 0 has 'nan'"),
        ("0.5", "1e" + "9" * 200, "factor 0 has '1e999"),
        ("0.5", "-1e-400", "factor 0 has '-1e-400'"),
        ("6e0", "6 7", "line 13: found '7' after the table of factor 1"),
    ],
)
def test_an_inconsistent_file(load, old, new, message):
    with pytest.raises(mx.FormatError, match=message):
        load(TEXT.replace(old, new))


@pytest.mark.parametrize(
    "text",
    [
        "MARKOV 100000000 2 2",
        "MARKOV 1e300 2",
        "MARKOV 1 99999999999999999999 0",
        "MARKOV 200 " + "1000000 " * 200 + "0",
        "MARKOV 1 2 2000000000 1 0",
        "MARKOV 1 2 1 2000000000 0",
        "MARKOV 1 2 1 1 0 999999999999 1 1",
        "MARKOV 2 1000000 1000000 1 2 0 1 1000000000000 1 1",
        f"MARKOV 60 {'1000000 ' * 60} 1 60 {' '.join(map(str, range(60)))} 1e360 1",
    ],
    ids=range(9),
)
def test_absurd_sizes_are_refused_before_allocating(load, text):
    load(TEXT)
    tracemalloc.start()
    with pytest.raises(mx.FormatError):
        load(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e6


def test_evidence(load, tmp_path):
    for text, wanted in [("0", {}), ("1 6 0", {6: 0}), ("1\n1 6 0", {6: 0}), ("1\n0", {})]:
        assert load(text, "a.evid") == wanted
    mx.save({3: 1, np.int64(0): 2}, tmp_path / "b.evid.gz")
    assert mx.load(tmp_path / "b.evid.gz") == {3: 1, 0: 2}
    with pytest.raises(mx.ModelError, match="positions"):
        mx.save({"a": 1}, tmp_path / "c.evid")


@pytest.mark.parametrize(
    "text", ["", "1 6", "2 1 0", "1 0 -1", "1 0 x", "2 1 0 1 1", "2\n1 0 0\n1 0 1"]
)
def test_bad_evidence(load, text):
    with pytest.raises(mx.FormatError, match=r"a\.evid, line"):
        load(text, "a.evid")


def test_the_real_files_survive_a_round_trip(data, tmp_path):
    folder = data / "mrf" / "uai"
    assert mx.load(folder / "Promedus_24.2012style.evid") == mx.load(
        folder / "Promedus_24.uai.evid"
    )
    model = mx.load(folder / "pedigree1.uai")
    mx.save(model, tmp_path / "again.uai")
    assert_array_equal(mx.load(tmp_path / "again.uai")._logs, model._logs)


def test_weights_past_the_range_of_floats_are_kept_as_logarithms(write):
    model = mx.load(write("MARKOV 2 3 2 2 1 0 1 1  3 1e-400 0 3E-400  2 1e999 0e-999", "a.uai"))
    np.testing.assert_allclose(model.marginals()[0], [0.25, 0, 0.75])
    assert model.log_partition().value == pytest.approx(np.log(4) + 599 * np.log(10), rel=1e-14)
