"""Names in tables stay text in a spreadsheet, and read back as they were."""

import csv
from pathlib import Path

import numpy as np
import pytest

import markovx as mx

NAMES = ["=1+1", "@SUM(A1)", "-a", "+b", "'=c"]
MOVES = np.roll(np.eye(5), 1, axis=1)
HMM = mx.HMM(np.eye(5)[0], MOVES, mx.emissions.Categorical(np.eye(5), symbols=NAMES), states=NAMES)
VECTORS = HMM.replace(emissions=mx.emissions.Gaussian(MOVES, variances=[1] * 5, features=NAMES))
MDP = mx.MDP([MOVES] * 5, np.eye(5), 0.5, states=NAMES, actions=NAMES)
TIGER = mx.examples.tiger().replace(actions=NAMES[:3])


def assert_guarded(path):
    lines = Path(path).read_text().splitlines()
    cells = {x for row in csv.reader(lines, delimiter=",\t"[path.endswith("tsv")]) for x in row}
    assert cells.isdisjoint(NAMES)
    assert "'=1+1" in cells


@pytest.mark.parametrize("output", ["out.csv", "out.tsv"])
@pytest.mark.parametrize(
    ("model", "command"),
    [
        (HMM, "sample -l 5"),
        (VECTORS, "sample -l 5"),
        (mx.CTMC(MOVES - np.eye(5), states=NAMES), "sample --duration 99 --seed 0"),
        (mx.ERGM(NAMES, ["edges"], [3]), "sample --seed 0"),
        (HMM, "decode steps.csv --by id"),
        (HMM, "decode steps.csv --by id -w posteriors"),
        (HMM, "decode steps.csv --by id -w segments"),
        (HMM, "decode steps.csv --by id -w scores"),
        (MDP, "solve"),
        (TIGER, "solve --method qmdp"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_no_output_holds_a_formula(markovx, model, command, output):
    mx.save(model, "model.json")
    Path("steps.csv").write_text("id,x\n'=1+1,=1+1\n'=1+1,'@SUM(A1)\n")
    name, *options = command.split()
    markovx(name, "model.json", *options, "-o", output)
    assert_guarded(output)


def test_guarded_names_read_back(markovx):
    mx.save(HMM.chain.replace(initial=None), "chain.csv")
    assert_guarded("chain.csv")
    assert list(mx.load("chain.csv").states) == NAMES
    markovx("sample", "chain.csv", "-l", 9, "-o", "path.csv")
    markovx("fit", "path.csv", "--kind", "chain", "--value", "value", "-o", "fit.json")
    assert set(mx.load("fit.json").states) == set(NAMES)
    mx.save(VECTORS, "vectors.json")
    markovx("sample", "vectors.json", "-l", 9, "-o", "steps.csv")
    assert markovx("decode", "vectors.json", "steps.csv").status == 0


def test_states_as_people_spell_them(markovx):
    rows = "s\ncaf\u00e9\ncafe\u0301\nbar\n#N/A\nbar\nBar.\ncaf\u00e9\n"
    Path("path.csv").write_text(rows, encoding="utf-8")
    result = markovx("fit", "path.csv", "--kind", "chain", "--value", "s", "-o", "fit.json")
    assert set(mx.load("fit.json").states) == {"café", "bar", "Bar."}
    assert "'bar' and 'Bar.' count as two states" in result.err


def test_a_faulty_visit_is_named_by_its_line(markovx):
    Path("visits.csv").write_text("Visits\n\ntime,state\n0,a\n,b\n")
    assert "Row 1 is visits.csv, line 5" in markovx("fit", "visits.csv", "--kind", "ctmc").err
