import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import markovx as mx


@pytest.fixture
def voters(markovx):
    mx.save(mx.examples.voters(), "voters.json")
    return lambda *arguments: markovx("infer", "voters.json", *arguments)


def test_the_uai_result_formats(markovx, data):
    model = data / "mrf" / "uai" / "spec_example.uai"
    answer = json.loads(model.with_suffix(".answer.json").read_text())

    def result(task):
        found = markovx("infer", model, f"{model}.evid", "--task", task.lower(), "--format", "uai")
        name, numbers = found.out.splitlines()
        assert (found.status, name, found.err) == (0, task, "")
        return numbers

    assert float(result("PR")) == pytest.approx(answer["log_partition"] / np.log(10), rel=1e-12)
    wanted = [3, *(x for shares in answer["marginals"] for x in (len(shares), *shares))]
    assert_allclose(np.array(result("MAR").split(), float), wanted, rtol=1e-12)
    assert result("MAP") == result("MPE") == "3 1 0 1"


def test_readable_answers_use_names(voters, tmp_path):
    (tmp_path / "ann.evid").write_text("1 0 1")
    found = voters("--given", "Ann=yes")
    assert found.out.splitlines()[:2] == ["Marginals (exact)", "Ann  no: 0  yes: 1"]
    assert voters("ann.evid") == found
    assert "Cat  yes" in voters("ann.evid", "--task", "MAP").out
    assert "ln Z     5.60580206" in voters("--task", "PR").out


def test_an_approximation_says_so(voters):
    assert "(approximate, by bp)" in voters("--memory", 0).out
    assert "approximate, by bp" in voters("--method", "bp", "--format", "uai").err
    assert "+-" in voters("--task", "PR", "--method", "ais", "--sweeps", 50, "--seed", 0).out
    short = voters("--method", "gibbs", "--sweeps", 10, "--seed", 0)
    assert "not converged" in short.out
    assert "Raise --sweeps" in short.err
    assert voters("--sweeps", 10).out == voters().out
    assert voters("--task", "MAP", "--moves", 10).out == voters("--task", "MAP").out


def test_a_lattice_is_a_model_too(markovx):
    mx.save(mx.Ising((2, 2), 1, False), "ising.json")
    assert "(1, 1)  -1" in markovx("infer", "ising.json", "--given", "0,0=-1", "--task", "map").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--given", "Ann"], "NAME=VALUE"),
        (["--given", "Anne=yes"], "Did you mean 'Ann'"),
        (["--given", "Ann=maybe"], "no value 'maybe'"),
        (["--given", "Ann=yes", "--given", "Ann=no"], "two values"),
        (["--method", "ais"], "has no --method ais"),
        (["--method", "exact", "--memory", 0], "width of 2"),
        (["far.evid"], "variable 9"),
        (["absent.evid"], "absent.evid"),
        (["-o", "voters.json"], "would replace"),
    ],
)
def test_mistakes(voters, tmp_path, arguments, message):
    (tmp_path / "far.evid").write_text("1 9 0")
    found = voters(*arguments)
    assert found.status
    assert message in found.err
    assert not found.out


def test_advice_names_the_flags(markovx):
    mx.save(mx.examples.sudoku(), "sudoku.uai")
    mx.save(mx.examples.parity_code(rng=0), "code.uai")
    for arguments, status, advice in [
        (
            ["sudoku.uai", "--sweeps", 100],
            1,
            "raise --memory for an exact answer, or use --method bp",
        ),
        (["sudoku.uai", "--method", "exact"], 1, "Use --method bp or gibbs,"),
        (["code.uai", "--max-iter", 2, "--method", "bp"], 0, "Raise --max-iter or --damping"),
    ]:
        found = markovx("infer", *arguments)
        assert (found.status, advice in found.err) == (status, True)
