"""`markovx decode`, from file to BED in a process of its own, beside the class on loaded data."""

import subprocess
import sys

import numpy as np
import pytest

import markovx as mx

# A child starts from its parent's peak, so a small process in between takes the measure.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


@pytest.mark.parametrize(("count", "length"), [(1_000_000, 30), (1, 100_000_000)])
def test_decode(row, tmp_path, count, length):
    model, letters = mx.examples.gc_content(), np.frombuffer(b"ACGT", "S1")
    bases = letters[np.random.default_rng(0).integers(4, size=(count, length), dtype=np.uint8)]
    saved, fasta, bed = tmp_path / "model.json", tmp_path / "data.fa", tmp_path / "out.bed"
    mx.save(model, saved)
    with fasta.open("wb") as file:
        file.writelines(b">read%d\n%s\n" % (i, read.tobytes()) for i, read in enumerate(bases))
    command = [sys.executable, "-m", "markovx", "decode", saved, fasta, "-qo", bed, "--threads=1"]

    row.ours(lambda: subprocess.run(command, check=True), units=bases.size, unit="base")
    paths = row.peer("HMM.viterbi", lambda: model.viterbi(bases)).indices
    starts = np.loadtxt(bed, usecols=1, dtype=int)
    np.testing.assert_array_equal(starts, np.nonzero(np.diff(paths, prepend=np.int32(-1)))[1])
    peak = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, *command])
    row.expect_at_most(float(peak), 128, "MiB at the peak")
