import csv
import gzip

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import markovx as mx

TIGER = mx.examples.tiger()
HEADER = "discount: 0.5\nstates: L R\nactions: go\nobservations: 2\n"
BODY = "T: go identity\nO: * uniform\n"


@pytest.fixture
def read(tmp_path):
    def read(text, name="model.pomdp"):
        (tmp_path / name).write_text(text)
        return mx.load(tmp_path / name)

    return read


def test_the_classic_models_load_and_survive_a_round_trip(data, tmp_path):
    with open(data / "pomdp/models.csv") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        model = mx.load(data / "pomdp" / row["file"])
        stacks = model.transitions, model.emissions
        counts = [sum(scipy.sparse.csr_array(m).nnz for m in stack) for stack in stacks]
        found = [model.n_states, model.n_actions, model.n_observations, model.discount, *counts]
        names = "states", "actions", "observations", "discount", "nnz_T", "nnz_O"
        assert found == [float(row[name]) for name in names]
        assert model.minimize == (row["values"] == "cost")
        assert model.rewards.sum() == pytest.approx(float(row["sum_expected_R"]), abs=1e-3)
        mx.save(model, tmp_path / row["file"])
        assert mx.load(tmp_path / row["file"]) == model


def test_every_form_of_the_grammar(data, tmp_path):
    values = dict.fromkeys(["start_exclude", "start_include", "start_index", "start_name"], 28.403)
    values |= {"r_by_obs": 19.458, "cost": -19.3714}
    for path in (data / "pomdp/forms").iterdir():
        mx.save(model := mx.load(path), tmp_path / path.name)
        assert mx.load(tmp_path / path.name) == model
        if path.stem not in ("o_identity", "row_sum_9999", "twelfths_rounded"):
            value = model.solve(tolerance=1e-4).lower
            assert value == pytest.approx(values.get(path.stem, 19.3714), abs=1e-3), path.name


def test_broken_files_are_refused_with_the_line(data):
    lines = {"floatreset.v0": 41, "mini-hall2.missing-row": 11, "row_sum_09": 11}
    for name, line in lines.items():
        with pytest.raises(mx.FormatError, match=f"line {line}:"):
            mx.load(data / f"pomdp/refuse/{name}.pomdp")


def test_later_entries_override_earlier_ones(read):
    model = read(HEADER + BODY + "T: * : R : R 0 T:0:1:L 1\nR: go:R:*:* 5 R: *:*:L 1 3 R:*:L:*:1 7")
    assert_array_equal(model.transitions[0], [[1, 0], [1, 0]])
    assert_array_equal(model.rewards, [[4], [2]])


def test_a_wildcard_zero_is_not_expanded(read):
    header = "discount: 0.9 states: 200000 actions: 2 observations: 1\n"
    model = read(header + "T: * : * : * 0\nT: * identity\nO: * uniform\nR: * : * : * : * 1")
    assert model.transitions[1].nnz == 200_000


def test_a_line_may_be_longer_than_a_block(read, monkeypatch):
    text = HEADER + "T: go 0.125 0.875 0.625 0.375 # " + "no: 1 " * 20 + "\nO: * uniform\n"
    whole = read(text)
    monkeypatch.setattr("markovx.io.text.BLOCK_SIZE", 8)
    assert read(text) == whole


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: .*no 'discount:'"),
        (":", "line 1"),
        ("hello\n" + HEADER, "line 1: 'hello'"),
        (HEADER.replace("L R", "99999999999") + BODY, "line 2: there are 99999999999 states"),
        (HEADER.replace("L R", "900000").replace("go", "900000"), "line 2: .*too many"),
        (HEADER.replace("L R", "100000") + "T: go uniform", "line 5: T stands for 10,000,000,000"),
        (HEADER.replace("L R", "L L") + BODY, "line 2: .*2 times"),
        (HEADER.replace("0.5", "1.5") + BODY, "line 1: discount is 1.5"),
        (HEADER + "states: 2\n" + BODY, "line 5: .*twice"),
        (HEADER + "start: 0.5 0.4\n" + BODY, "line 5: .*sum to 0.9"),
        (HEADER + "start exclude: L R\n" + BODY, "line 5: .*every state"),
        (HEADER + BODY + "T: go : M : L 1", "line 7: There is no state 'M'"),
        (HEADER + BODY + "T: go : 2 : L 1", "line 7: There is no state 2"),
        (HEADER + BODY + "T: go : L\n1", "line 7: .*needs 2 numbers, but has 1"),
        (HEADER + BODY + "T: go : L\n1.2 -0.2", "line 8: found '-0.2'"),
        (HEADER + "start: 1e308 1e308", "sum to inf"),
        pytest.param(HEADER + f"T: {'9' * 5000} identity", "no action '999", id="long number"),
        (HEADER + BODY + "R: go : L : * : * 1e999", "line 7: found '1e999'"),
        (HEADER + BODY + "R: go : L : * : * 1,5", "line 7: found '1,5'"),
        (HEADER + BODY + "R: go :", "line 7: .*end of the file"),
    ],
)
def test_mistakes_name_their_line(read, text, message):
    with pytest.raises(mx.FormatError, match=message):
        read(text)


def test_a_small_file_that_unpacks_hugely_is_refused(tmp_path):
    (tmp_path / "a.pomdp.gz").write_bytes(gzip.compress(b" \n" * (17 << 20)))
    with pytest.raises(mx.FormatError, match="compressed"):
        mx.load(tmp_path / "a.pomdp.gz")


def test_a_name_that_the_format_cannot_hold_is_refused(tmp_path):
    with pytest.raises(mx.ModelError, match="'on the left'"):
        mx.save(TIGER.replace(states=["on the left", "right"]), tmp_path / "a.pomdp")
    assert not list(tmp_path.iterdir())


def test_other_solvers_policies_load(data):
    for ending in ("alpha", "policy", "pg"):
        policy = mx.load(data / f"pomdp/solutions/tiger.95.{ending}")
        policy = TIGER.evaluate(policy) if ending == "pg" else TIGER.adopt(policy)
        assert policy.value(TIGER.initial) == pytest.approx(19.3714, abs=1e-3)
        assert policy.action("tiger-left") == "open-right"


@pytest.mark.parametrize("ending", ["alpha", "policy", "policy.gz", "pg"])
def test_policies_survive_a_round_trip(tmp_path, ending):
    model = TIGER.replace(rewards=-TIGER.rewards, minimize=True)
    policy = model.solve(method="exact").policy
    mx.save(policy, tmp_path / f"a.{ending}")
    found = mx.load(tmp_path / f"a.{ending}")
    found = model.evaluate(found) if ending == "pg" else model.adopt(found)
    assert_allclose(found.alphas, policy.alphas, rtol=1e-8 if ending == "pg" else 0)
    assert np.array_equal(found.actions, policy.actions)


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.alpha", "", 1),
        ("a.alpha", "0\n1 2\n\n1\n3", 5),
        ("a.alpha", "0\n1 nan", 2),
        ("a.alpha", "0\n1 2\n\n1", 4),
        ("a.pg", "0 0 0 0\n1 0 0 2", 2),
        ("a.pg", "0 0 0 0\n1 0 0", 2),
        ("a.policy", '<Policy>\n<Vector action="0">1 x</Vector></Policy>', 2),
        ("a.policy", '<Policy>\n<Vector action="0">1 2</Vector>', 3),
        ("a.policy", '<!DOCTYPE a [<!ENTITY b "c">]><a/>', 1),
    ],
)
def test_broken_policies_name_their_line(read, name, text, line):
    with pytest.raises(mx.FormatError, match=f"line {line}:"):
        read(text, name)
