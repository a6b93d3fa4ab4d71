import numpy as np
import pytest
from click.testing import CliRunner

import markovx as mx
from markovx.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line, *more: CliRunner().invoke(main, [*line.split(), *map(str, more)])


def test_simulated_paths_are_fitted_back(run):
    truth = mx.examples.illness_death(recovery=0.3)
    mx.save(truth, "truth.json")
    assert run("sample truth.json --duration 40 -c 5000 --seed 0 -o paths.csv").exit_code == 0
    assert "rate healthy > ill: 0.0" in run("fit paths.csv --kind ctmc --by path -o x.json").output
    found = mx.load("x.json")
    order = [found.index(state) for state in truth.states]
    np.testing.assert_allclose(found.generator[np.ix_(order, order)], truth.generator, rtol=0.1)
    assert "--duration" in run("sample truth.json --length 5").output


def test_panel_fit(run, data):
    moves = " ".join(f"--move {i} {j}" for i, j in ("12", "14", "21", "23", "24", "32", "34"))
    line, cav = f"fit --kind ctmc --by PTNUM --time years {moves}", data / "chain" / "cav.csv"
    assert "--no-exact-entry" in run(line, cav).output
    assert "log-likelihood: -1993.04" in run(f"{line} --no-exact-entry", cav).output
    output = run(f"{line} --exact-entry 4 --covariate age", cav).output
    assert "hazard ratio of age, 1 > 4: 1.06115 (1.027 to 1.096)" in output
