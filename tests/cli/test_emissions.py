"""The command on models whose observations are not just symbols or just numbers."""

import csv
import io
from pathlib import Path

import pytest

import markovx as mx
from markovx.emissions import Categorical, GaussianMixture, Independent, Poisson

STICKY = [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]]
SKY = Categorical([[0.9, 0.1], [0.2, 0.8]], symbols=["sun", "rain, heavy"])
DAY = mx.HMM(*STICKY, Independent({"sky": SKY, "visitors": Poisson([9.0, 2.0])}))


def column(text, name):
    return [row[name] for row in csv.DictReader(io.StringIO(text))]


def test_mixed_columns_are_read_by_name_with_gaps(markovx):
    mx.save(DAY, "day.json")
    Path("days.csv").write_text('visitors,sky\n8,sun\nNA,"rain, heavy"\n1,\n')
    result = markovx("decode", "day.json", "days.csv")
    expected = DAY.viterbi([("sun", 8), ("rain, heavy", None), (None, 1)])
    assert column(result.out, "state") == list(map(str, expected.path))
    assert f"{expected.log_prob:.3f}"[:-1] in result.err

    Path("days.csv").write_text("visitors,sky\n8,snow\n")
    assert "line 2, column 'sky'" in markovx("decode", "day.json", "days.csv").err
    Path("days.txt").write_text("sun 8 sun 9\n")
    assert "CSV" in markovx("decode", "day.json", "days.txt").err


@pytest.mark.parametrize(
    "model",
    [DAY, mx.HMM(*STICKY, GaussianMixture([[0.5, 0.5]] * 2, [[0, 3], [6, 9]], variances=1))],
)
def test_a_sample_can_be_refitted(markovx, model):
    mx.save(model, "model.json")
    assert markovx("sample", "model.json", "-l", 200, "--seed", 0, "-o", "x.csv").status == 0
    values = [] if model is DAY else ["--value", "value"]
    assert markovx("fit", "x.csv", *values, "--start", "model.json", "-o", "new.json").status == 0
    x = model.sample(200, count=1, rng=0).observations
    assert mx.load("new.json").transitions == pytest.approx(model.refit(x).model.transitions)


def test_a_tagger_takes_new_words(markovx):
    rows = ["Ada,name", "walked,verb", "Bob,name", "talked,verb", "Ada,name", "asked,verb"]
    Path("train.csv").write_text("\n".join(["word,tag", *rows, ""]))
    options = "--value word --label tag --emissions categorical --unknown suffix -o tagger.json"
    assert markovx("fit", "train.csv", *options.split()).status == 0
    Path("new.txt").write_text("Zoe barked\n")
    assert column(markovx("decode", "tagger.json", "new.txt").out, "state") == ["name", "verb"]
    assert markovx("sample", "tagger.json", "-l", 3).status == 0


def test_a_mixture_gets_its_components(markovx):
    Path("x.txt").write_text(" ".join(str(i * i % 17) for i in range(60)))
    markovx("fit", "x.txt", "-n", 1, "-e", "mixture", "--components", 3, "-o", "model.json")
    assert mx.load("model.json").emissions.weights.shape == (1, 3)
