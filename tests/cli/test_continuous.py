from pathlib import Path

import numpy as np

import markovx as mx


def test_simulated_paths_are_fitted_back(markovx):
    truth = mx.examples.illness_death(recovery=0.3)
    mx.save(truth, "truth.json")
    markovx("sample", "truth.json", "--duration=40", "--count=5000", "--seed=0", "-o", "paths.csv")
    result = markovx("fit", "paths.csv", "--kind=ctmc", "--by=path", "-o", "fitted.json")
    assert "rate healthy > ill: 0.0" in result.out
    found = mx.load("fitted.json")
    order = [found.index(state) for state in truth.states]
    np.testing.assert_allclose(found.generator[np.ix_(order, order)], truth.generator, rtol=0.1)
    assert "--duration" in markovx("sample", "truth.json", "--length=5").err


def test_panel_fit(markovx, data):
    fit = ["fit", data / "chain" / "cav.csv", "--kind=ctmc", "--by=PTNUM", "--time=years"]
    for move in ("12", "14", "21", "23", "24", "32", "34"):
        fit += ["--move", *move]
    assert "--no-exact-entry" in markovx(*fit).err
    assert "log-likelihood: -1993.04" in markovx(*fit, "--no-exact-entry").out
    result = markovx(*fit, "--exact-entry=4", "--covariate=age")
    assert "hazard ratio of age, 1 > 4: 1.06115 (1.027 to 1.096)" in result.out


def test_a_generator_in_a_csv_file(markovx):
    Path("rates.csv").write_text(",up,down\nup,-0.3333,0.3334\ndown,1,-1\n")
    model = mx.load("rates.csv")
    assert model == mx.CTMC.from_rates({("up", "down"): 0.3334, ("down", "up"): 1})
    mx.save(model, "copy.csv")
    assert mx.load("copy.csv") == model
    assert "up = 0.75, down = 0.25" in markovx("analyze", "rates.csv", "--digits=3").out
    Path("rates.csv").write_text(",up,down\nup,-1,2\ndown,3,-3\n")
    assert "Row 'up' of generator sums to 1, not 0" in markovx("analyze", "rates.csv").err


def test_a_final_state_is_declared(markovx):
    Path("log.csv").write_text("time,state\n0,1\n4,2\n")
    assert "--absorbing" in markovx("fit", "log.csv", "--kind=ctmc").err
    assert "rate 1 > 2: 0.25" in markovx("fit", "log.csv", "--kind=ctmc", "--absorbing=2").out


def test_chains_on_all_the_integers_are_analyzed(markovx):
    mx.save(mx.RandomWalk(0.2, 0.4), "walk.json")
    mx.save(mx.BirthDeath(mx.Rate([1, 0, 1]), 0), "racing.json")
    assert "0 = 0.5, 1 = 0.25, and " in markovx("analyze", "walk.json", "--limit=2").out
    assert "transient\nExplodes: yes" in markovx("analyze", "racing.json").out


def test_chains_on_all_the_integers_are_sampled(markovx):
    mx.save(mx.RandomWalk(1, 0), "walk.json")
    mx.save(mx.BirthDeath(mx.Rate(0, table=[1, 1]), 0), "twice.json")
    steps = markovx("sample", "walk.json", "--length=70000").out.split()
    assert steps == list(map(str, range(70_000)))
    rows = markovx("sample", "twice.json", "--duration=100", "--seed=0").out.split()
    assert [row.split(",")[-1] for row in rows] == ["state", "0", "1", "2", "2"]
