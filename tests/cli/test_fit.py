from pathlib import Path

import numpy as np
import pytest

import markovx as mx

LEVELS = mx.HMM(
    [0.5, 0.5],
    [[0.9, 0.1], [0.2, 0.8]],
    mx.emissions.Gaussian([[0, 1], [5, 9]], variances=1.0, features=["x", "y"]),
    states=["low", "high"],
)


def figures(result):
    assert result.status == 0, result.err
    return dict(line.split(": ", 1) for line in result.out.splitlines()[-4:])


@pytest.fixture
def levels(markovx):
    mx.save(LEVELS, "levels.json")
    markovx("sample", "levels.json", "-l", 300, "-c", 4, "--seed", 0, "-o", "levels.csv")
    return "levels.csv", "--by", "sequence", "--value", "y", "--value", "x"


def test_earthquakes_reach_the_published_optimum(markovx, data):
    quakes = data / "hmm" / "earthquakes.csv"
    options = "--value", "count", "-n", 3, "-e", "poisson", "--seed", 0, "-o", "m.json"
    found = figures(markovx("fit", quakes, *options))
    assert float(found["log-likelihood"]) == pytest.approx(-328.52748, abs=1e-4)
    assert float(found["AIC"]) == pytest.approx(2 * 328.52748 + 22, abs=1e-3)
    assert float(found["BIC"]) == pytest.approx(2 * 328.52748 + 11 * np.log(107), abs=1e-3)
    assert found["converged"].startswith("yes")
    assert markovx("decode", "m.json", quakes, "--value", "count").status == 0


def test_a_genome_needs_only_the_number_of_states(markovx, data):
    found = figures(markovx("fit", data / "hmm" / "lambda_phage.fa", "-n", 2, "--seed", 0))
    assert float(found["log-likelihood"]) == pytest.approx(-66678.07128, abs=0.01)


def test_vectors_keep_their_columns_names(markovx, levels):
    options = "-n", 2, "-e", "gaussian", "--covariance", "full", "--seed", 0, "-o", "m.npz"
    figures(markovx("fit", *levels, *options))
    emissions = mx.load("m.npz").emissions
    assert emissions.features == ("y", "x")
    assert emissions.covariances.shape == (2, 2, 2)
    np.testing.assert_allclose(emissions.means, [[1, 0], [9, 5]], atol=0.2)


def test_mixtures_have_the_components_asked_for(markovx, levels):
    options = "-n", 1, "-e", "mixture", "--components", 3, "--seed", 0, "-o", "m.json"
    figures(markovx("fit", *levels, *options))
    assert mx.load("m.json").emissions.means.shape == (1, 3, 2)


def test_labels_name_the_states(markovx, levels):
    figures(markovx("fit", *levels, "-e", "gaussian", "--label", "state", "-o", "m.json"))
    model = mx.load("m.json")
    assert model.states == ("high", "low")
    np.testing.assert_allclose(model.transitions, [[0.8, 0.2], [0.1, 0.9]], atol=0.05)


def test_a_refit_keeps_what_is_fixed(markovx, levels):
    options = "--start", "levels.json", "--fixed", "emissions", "-o", "m.json"
    figures(markovx("fit", *levels, *options))
    assert mx.load("m.json").emissions == LEVELS.emissions
    assert mx.load("m.json") != LEVELS


def test_stopping_short_is_reported(markovx, levels):
    result = markovx("fit", *levels, "--start", "levels.json", "--max-iter", 1)
    assert figures(result)["converged"] == "no; iterations: 1"
    assert "--max-iter" in result.err


@pytest.mark.parametrize(
    ("text", "symbols"),
    [
        ("abba \nb?ab\n", ("a", "b")),
        ("sun none sun\nsun\nNA none\n", ("none", "sun")),
        ("10,2,10\n2,,2\n", (2, 10)),
    ],
)
def test_symbols_are_found_in_the_file(markovx, text, symbols):
    Path("x.txt").write_text(text)
    found = figures(markovx("fit", "x.txt", "-n", 1, "-e", "categorical", "-o", "m.json"))
    assert mx.load("m.json").emissions.symbols == symbols
    assert found["log-likelihood"] in markovx("decode", "m.json", "x.txt", "-w", "scores").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-n 2", "--emissions"),
        ("-e gaussian", "--states"),
        ("-e categorical -n 2 --covariance full", "--covariance does not apply"),
        ("--start levels.json -n 2", "--states does not apply"),
        ("-e gaussian -n 2 --fixed means", "--fixed does not apply"),
        ("-e gaussian --label colour", "no column is named 'colour'"),
        ("-e gaussian -n 2 -o m.txt", "cannot write"),
        ("-e gaussian -n 2 -o nowhere/m.json", "nowhere"),
        ("-e gaussian -n 2 -o levels.csv", "would replace"),
    ],
)
def test_wrong_options_are_named(markovx, levels, options, message):
    result = markovx("fit", *levels, *options.split())
    assert result.status
    assert message in result.err
