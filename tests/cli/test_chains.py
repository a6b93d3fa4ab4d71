from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import markovx as mx


def test_analyze_an_ergodic_chain(markovx):
    mx.save(mx.examples.weather(), "weather.csv")
    assert markovx("analyze", "weather.csv").out.splitlines() == [
        "States: 2; classes: 1",
        "  recurrent, period 1: {sunny, rainy}",
        "",
        "Stationary distribution",
        "  sunny = 0.833333, rainy = 0.166667",
        "",
        "Mixing time (epsilon 0.25): 2 step(s)",
    ]


def test_analyze_an_absorbing_chain(markovx):
    mx.save(mx.examples.gamblers_ruin(10), "ruin.json")
    out = markovx("analyze", "ruin.json", "--limit", 3).out
    assert "from 1: time 9 (sd 15.4919); ends in 0 = 0.9, 10 = 0.1" in out
    assert "transient, period 2: {1, 2, 3, and 6 more}" in out
    assert "never, since the chain has several closed classes" in out


def test_a_sampled_chain_is_fitted_back(markovx):
    mx.save(mx.examples.weather(), "weather.csv")
    assert not markovx("sample", "weather.csv", "-l", 150_000, "--seed", 0, "-o", "days.txt").status
    assert not markovx("fit", "days.txt", "--kind", "chain", "-o", "fit.json").status
    assert_allclose(mx.load("fit.json").transitions, [[0.5, 0.5], [0.1, 0.9]], atol=0.01)


def test_a_funnel(markovx):
    Path("visits.txt").write_text("1 2 3\n" + "1 2\n" * 3)
    fit = "fit", "visits.txt", "--kind", "chain", "-o", "fit.json"
    assert "--absorbing 3 if" in markovx(*fit).err
    assert "--still-going" in markovx(*fit, "--absorbing", 3).err
    markovx(*fit, "--absorbing", 3, "--end", "left")
    assert mx.load("fit.json").hitting_probability(3, start=1) == pytest.approx(0.25)


def test_ngrams_write_sentences_of_their_own_lengths(markovx):
    Path("lines.txt").write_text("to be\nnot to go on\n")
    assert not markovx("fit", "lines.txt", "--kind", "ngram", "-o", "words.npz").status
    sample = "sample", "words.npz", "-l", 9, "-c", 30, "--seed", 0
    lines = markovx(*sample).out.splitlines()
    assert (len(lines), set(lines)) == (30, {"to be", "not to go on"})
    rows = markovx(*sample, "--format", "csv").out.splitlines()[1:]
    assert [row.split(",")[2] for row in rows] == " ".join(lines).split()
