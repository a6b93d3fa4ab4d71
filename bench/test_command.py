"""The command, from file to file in a process of its own, beside the class on the same work."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import markovx as mx

# A child starts from its parent's peak, so a small process in between takes the measure.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""
POLARS_SCRIPT = """
import markovx as mx, polars as pl
table = pl.read_csv("steps.csv")
found = mx.load("model.json").viterbi(mx.Sequences.from_frame(table, ["x", "y"], by="user"))
table.select("user", state=found.indices.values).write_csv("theirs.csv")
"""


@pytest.fixture(autouse=True)
def in_a_folder_on_one_thread(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MARKOVX_NUM_THREADS", "1")
    monkeypatch.setenv("POLARS_MAX_THREADS", "1")


def python(*arguments):
    return subprocess.check_output([sys.executable, *arguments])


@pytest.mark.parametrize(("count", "length"), [(1_000_000, 30), (1, 100_000_000)])
def test_decode_fasta(row, count, length):
    """FASTA to BED, {count:,} x {length:,} bases."""
    model, letters = mx.examples.gc_content(), np.frombuffer(b"ACGT", "S1")
    bases = letters[np.random.default_rng(0).integers(4, size=(count, length), dtype=np.uint8)]
    mx.save(model, "model.json")
    with open("data.fa", "wb") as file:
        file.writelines(b">read%d\n%s\n" % (i, read.tobytes()) for i, read in enumerate(bases))
    command = ["-m", "markovx", "decode", "model.json", "data.fa", "-qo", "out.bed"]

    row.ours(lambda: python(*command), units=bases.size, unit="base")
    paths = row.peer("HMM.viterbi", lambda: model.viterbi(bases)).indices
    starts = np.loadtxt("out.bed", usecols=1, dtype=int)
    assert_array_equal(starts, np.nonzero(np.diff(paths, prepend=np.int32(-1)))[1])
    peak = python("-c", PEAK_MEMORY, sys.executable, *command)
    row.expect_at_most(float(peak), 128, "MiB at the peak")


def test_decode_table(row):
    """CSV to CSV, two million rows of two numbers."""
    emissions = mx.emissions.Gaussian([[0, 0], [2, 2]], variances=[1, 1], features=["x", "y"])
    model, n = mx.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], emissions), 2_000_000
    mx.save(model, "model.json")
    x, y = model.sample(n, rng=0).observations.T
    pl.DataFrame({"user": np.arange(n) // 50, "x": x.round(4), "y": y}).write_csv("steps.csv")
    command = ["-m", "markovx", "decode", "model.json", "steps.csv", "--by=user", "-qo", "ours.csv"]

    row.ours(lambda: python(*command), units=n, unit="row")
    row.peer("a script with Polars and the class", lambda: python("-c", POLARS_SCRIPT))
    assert_array_equal(pl.read_csv("ours.csv")["state"], pl.read_csv("theirs.csv")["state"])
    row.expect_speedup(1)


def test_start_up(row):
    """Decoding one short read."""
    mx.save(mx.examples.gc_content(), "model.json")
    with open("data.fa", "w") as file:
        file.write(">read\nGGCC\n")

    bed = row.ours(lambda: python("-m", "markovx", "decode", "model.json", "data.fa", "-q"))
    row.peer("import numpy", lambda: python("-c", "import numpy"))
    assert bed == b"read\t0\t4\tGC-rich\n"
    row.expect_at_most(1 / row.speedup(), 2, "times the time of `import numpy`")
