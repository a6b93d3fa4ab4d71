import pytest

import markovx as mx


@pytest.mark.parametrize("output", ["-", "a.alpha", "a.pg", "a.policy", "a.json"])
def test_solve_reports_bounds_and_saves_the_policy(markovx, output):
    mx.save(tiger := mx.examples.tiger(), "tiger.pomdp")
    result = markovx("solve", "tiger.pomdp", "--digits", 2, "-o", output)
    assert (result.status, result.out) == (0, "first_action,lower,upper\nlisten,19.37,19.37\n")
    if output != "-":
        assert tiger.simulate(mx.load(output), 1, count=2).mean == -1


def test_a_limit_is_reported(markovx):
    mx.save(mx.examples.corridor(), "robot.pomdp")
    result = markovx("solve", "robot.pomdp", "--memory-limit", 1e5)
    assert result.status == 3
    assert "memory_limit" in result.err
