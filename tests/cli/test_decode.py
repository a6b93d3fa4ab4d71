import csv
import gzip
import io
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import markovx as mx

DNA = mx.examples.gc_content().replace(transitions=[[0.93, 0.07], [0.11, 0.89]])
LEVELS = mx.HMM([0.5, 0.5], DNA.transitions, mx.emissions.Gaussian([0, 9], variances=1))
ONLY_A = mx.HMM([1], [[1]], mx.emissions.Categorical([[1, 0]], symbols="AC"))
PROGRAM = [sys.executable, "-m", "markovx", "decode", "model.json"]


@pytest.fixture
def decode(markovx):
    def decode(model, name, content, *options):
        mx.save(model, "model.json")
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return markovx("decode", "model.json", name, *options)

    return decode


def rows(text):
    return list(csv.reader(io.StringIO(text)))[1:]


def test_lambda_phage_has_its_known_scores(decode, data):
    genome = mx.examples.gc_content(), "lambda.fa", (data / "hmm/lambda_phage.fa").read_bytes()
    ((_, length, *scores),) = rows(decode(*genome, "-w", "scores", "--digits", 5).out)
    assert (length, scores) == ("48502", ["-66925.27763", "-66982.73010"])
    assert "Viterbi log probability: -66982.73010" in decode(*genome, "--digits", 5).err


@pytest.mark.parametrize("is_cut_finely", [False, True])
def test_every_report_agrees_with_the_class(decode, is_cut_finely, request, monkeypatch):
    if is_cut_finely:
        request.getfixturevalue("small_chunks")
        monkeypatch.setattr("markovx.io.text.BLOCK_SIZE", 101)
        monkeypatch.setattr("markovx.io.records._MOST_IN_MEMORY", 500)
    rng = np.random.default_rng(0)
    lengths = [0, 3, 2500, 150, 150, 0, *range(30), 900]
    fasta = "".join(
        f">r{i} note\n{''.join(rng.choice(list('ACGTacgtN'), n))}\n" for i, n in enumerate(lengths)
    )
    genome = DNA, "reads.FA.gz", gzip.compress(fasta.encode())
    bed = decode(*genome).out.splitlines()
    x = mx.load("reads.FA.gz")
    best = DNA.viterbi(x)
    runs = zip(x.keys, best.segments(), strict=True)
    assert bed == ["\t".join(map(str, [key, *run])) for key, found in runs for run in found]
    paths = zip(x.keys, best.path, strict=True)
    assert rows(decode(*genome, "-w", "states").out) == [
        [key, str(step), state] for key, path in paths for step, state in enumerate(path)
    ]
    posteriors = np.array(rows(decode(*genome, "-w", "posteriors", "--digits", 12).out))
    np.testing.assert_allclose(
        posteriors[:, 2:].astype(float), DNA.posteriors(x).values, rtol=0, atol=1e-11
    )
    scores = np.array(rows(decode(*genome, "-w", "scores").out))[:, 1:].astype(float)
    np.testing.assert_allclose(scores.T, [lengths, DNA.log_likelihood(x), best.log_prob], atol=1e-6)


def test_fasta_records_may_share_a_name(decode):
    assert decode(ONLY_A, "pair.fa", ">r 1\nA\n>r 2\nAA\n").out == "r\t0\t1\t0\nr\t0\t2\t0\n"


def test_csv_columns_are_chosen_by_name(decode):
    table = "day,user,level\n1,=b,0\n2,=b,\n3,=b,0\n1,a,9\n"
    found = decode(LEVELS, "t.txt", table, "--value", "level", "--by", "user", "-w", "segments")
    assert found.out == "sequence,start,stop,state\n'=b,0,3,0\na,0,1,1\n"


def test_log_scores_follow_their_columns_and_may_be_missing(decode, monkeypatch):
    monkeypatch.setattr("markovx.io.text.BLOCK_SIZE", 64)
    table = "GC-rich,AT-rich\n" + "-1,-9\nNA,NA\n" * 20
    found = decode(DNA.replace(emissions=mx.emissions.LogScores()), "t.csv", table, "-wsegments")
    assert [row[1:] for row in rows(found.out)] == [["0", "40", "GC-rich"]]


def test_a_column_of_numbers_is_never_guessed_at(decode):
    column = LEVELS, "levels.txt", "1\n0.5\n9\n"
    status, out, err = decode(*column)
    assert (status, out) == (1, "")
    assert "--format csv" in err
    assert [row[1] for row in rows(decode(*column, "--format", "csv").out)] == list("012")
    assert [row[1] for row in rows(decode(*column, "--format", "lines").out)] == list("000")


def test_an_impossible_sequence_stops_the_run_unless_it_is_skipped(decode):
    reads = ONLY_A, "reads.fa", ">a\nAA\n>b\nAAC\n>c\nA\n"
    Path("out.bed").write_text("old")
    status, _, err = decode(*reads, "-o", "out.bed")
    assert (status, Path("out.bed").read_text()) == (1, "old")
    assert err.startswith("markovx: Record 'b' of reads.fa is impossible at step 2")
    status, _, err = decode(*reads, "-o", "out.bed", "--skip-impossible", "-q")
    assert (status, Path("out.bed").read_text()) == (0, "a\t0\t2\t0\nc\t0\t1\t0\n")
    assert err == "impossible sequences: 1, from record 'b' of reads.fa\n"
    assert rows(decode(*reads, "-w", "scores").out)[1] == ["b", "3", "-inf", "-inf"]
    assert decode(ONLY_A, "none.fa", ">b\nC\n", "--skip-impossible")[:2] == (0, "")


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ((DNA, "x.fa", ">a\nAC\nAJ\n"), "x.fa, line 3: 'J'"),
        ((DNA, "x.txt", ">a\nAC\n"), "--format"),
        ((DNA, "x.txt", ""), "no sequences"),
        ((DNA, "x.fa", ">a\nA\n", "--by", "id"), "CSV columns"),
        ((DNA, "x.fa", ">a\nA\n", "-o", "x.fa"), "would replace"),
        ((DNA, "x.fa", ">a\nA\n", "-o", "absent/out"), "absent/out: No such"),
        ((DNA, "x.fa", ">a\nA\n", "--threads", 0), "--threads"),
        ((DNA.emissions, "x.fa", ">a\nA\n"), "holds Categorical"),
        ((LEVELS, "x.fa", ">a\nA\n"), "takes numbers"),
        ((LEVELS, "x.txt", "0 1\n0 inf\n"), "x.txt, line 2: 'inf' is not finite"),
    ],
)
def test_an_error_is_one_line(decode, case, message):
    status, _, err = decode(*case)
    assert status != 0
    assert message in err
    assert err.count("\n") == 1


def test_a_closed_pipe_ends_quietly(decode):
    decode(DNA, "x.txt", "ACGT" * 50_000, "-w", "scores")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with open("x.txt") as file, subprocess.Popen([*PROGRAM, "-"], stdin=file, **pipes) as process:
        assert process.stdout.readline() == b"sequence,step,state\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_is_quiet_and_leaves_no_file(decode, number):
    decode(DNA, "x.txt", "ACGT")
    with subprocess.Popen(
        [*PROGRAM, "-", "-o", "out.csv"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell may ignore it
    ) as process:
        process.stdin.write(b"ACGT" * 100_000)  # more than a pipe holds, so it is being read
        process.stdin.flush()
        process.send_signal(number)
        assert process.communicate()[1].strip() == b""
    assert process.returncode == 128 + number
    assert {path.name for path in Path().iterdir()} == {"model.json", "x.txt"}
