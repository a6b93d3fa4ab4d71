import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import markovx as mx

CYCLE = np.roll(np.eye(3), 1, axis=1)


def cycle(symbols, **options):
    return mx.HMM([1, 0, 0], CYCLE, mx.emissions.Categorical(np.eye(3), symbols=symbols), **options)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("markovx.cli.sample_hmm.BLOCK_VALUES", 5)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("final", [None, [1, 2, 3]])
@pytest.mark.parametrize("length", [2, 5, 13])
def test_sequences_go_on_across_blocks(markovx, length, final):
    mx.save(cycle("ACG", final=final), "m.json")
    line = ("ACG" * 5)[:length] + "\n"
    assert markovx("sample", "m.json", "-l", length, "-c", 3).out == 3 * line
    fasta = markovx("sample", "m.json", "-l", length, "-c", 3, "--format", "fasta").out
    assert fasta == f">0\n{line}>1\n{line}>2\n{line}"


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("name", ["x.txt", "x.csv", "x.tsv.gz"])
@pytest.mark.parametrize("symbols", ["ACG", ["sun", "=rain", "a,b"], [10, 2, -1]])
def test_decode_reads_it_back(markovx, name, symbols):
    mx.save(cycle(symbols), "m.json")
    assert markovx("sample", "m.json", "-l", 7, "-c", 2, "-o", name).status == 0
    columns = [] if name == "x.txt" else ["--by", "sequence", "--value", "value"]
    summary = markovx("decode", "m.json", name, *columns).err
    assert summary == "sequences: 2; steps: 14; Viterbi log probability: 0.000000\n"


def test_numbers_keep_every_digit_and_follow_the_seed(markovx):
    model = mx.HMM([1, 0, 0], CYCLE, mx.emissions.Gaussian([0, 1e-20, 2e-20], variances=1e-44))
    mx.save(model, "m.json")
    markovx("sample", "m.json", "-l", 9, "--seed", 4, "-o", "x.csv")
    found = pd.read_csv("x.csv", converters={"value": float})
    assert found["value"].tolist() == model.sample(9, rng=4).observations.tolist()
    assert found["state"].tolist() == [0, 1, 2] * 3


def test_memory_is_bounded(markovx):
    mx.save(mx.examples.gc_content(), "m.json")
    markovx("sample", "m.json", "-l", 1)
    tracemalloc.start()
    markovx("sample", "m.json", "-l", 4_000_000, "-o", "x.fa")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert Path("x.fa").stat().st_size == 4_000_004
    assert peak < 4_000_000


@pytest.mark.parametrize(("symbols", "name"), [([1, 2, 3], "x.fa"), (["a b", "c", "d"], "x.txt")])
def test_a_format_that_cannot_hold_the_symbols_is_refused(markovx, symbols, name):
    mx.save(cycle(symbols), "m.json")
    assert "--format csv" in markovx("sample", "m.json", "-l", 3, "-o", name).err
    assert not Path(name).exists()
