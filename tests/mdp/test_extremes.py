"""Inputs at the edges of float64, and mistakes that could pass for something else."""

import subprocess
import sys

import numpy as np
import pytest

import markovx as mx
from markovx.mdp.convergence import has_converged

FOREST = mx.examples.forest()


@pytest.mark.parametrize("method", ["auto", "policy", "linear"])
def test_a_discount_near_one_does_not_drown_the_values(method):
    solution = FOREST.replace(discount=1 - 1e-9).solve(method=method, tolerance=1e-3, max_iter=20)
    assert solution.converged


def test_subnormal_rewards_end_at_once():
    with pytest.warns(mx.ConvergenceWarning, match="Rounding"):
        FOREST.replace(rewards=FOREST.rewards * 1e-310).solve(tolerance=1e-320, max_iter=50)


@pytest.mark.parametrize("penalty", [-1e18, -1e30])
def test_a_huge_penalty_does_not_blur_the_average_reward(penalty):
    solution = FOREST.replace(rewards=[[0, penalty], [0, 1], [4, 2]]).solve_average()
    np.testing.assert_allclose(solution.gain, 3.24)


def test_terminal_values_that_could_overflow_are_refused():
    with pytest.raises(mx.ModelError, match=r"terminal at state 1 is -1e\+308"):
        FOREST.solve_finite(3, terminal=[0, -1e308, 1e308])


def test_stopping_early_at_discount_one_blames_no_cycle():
    mdp = mx.MDP([[[0, 1], [0, 1]], [[1, 0], [0, 1]]], [[0, 1], [0, 0]], 1)
    with pytest.warns(mx.ConvergenceWarning, match="Raise max_iter"):
        assert mdp.solve(max_iter=1).error_bound == np.inf


@pytest.mark.parametrize("cost", [1e-20, 1e-10, 1])
def test_a_loop_whose_cost_is_lost_in_the_values_does_not_cancel_out(cost):
    ending = [[0, 0, 1], [0.5, 0, 0.5], [0, 0, 1]]
    mdp = mx.MDP([np.eye(3), ending], [[-cost, -1e15], [-cost, 1e8], [0, 0]], 1)
    solution = mdp.solve(tolerance=1e3)
    assert abs(solution.values - [-1e15, 1e8 - 5e14, 0]).max() <= solution.error_bound <= 1e3


def test_a_bound_that_cannot_be_tightened_is_a_warning_and_no_refusal():
    mdp = mx.MDP([np.eye(2), [[0, 1], [0, 1]]], [[-1, -1e15], [0, 0]], 1)
    with pytest.warns(mx.ConvergenceWarning, match="Rounding"):
        assert mdp.solve().values.tolist() == [-1e15, 0]


def test_an_infinite_bound_does_not_ask_for_a_greater_tolerance():
    with pytest.warns(mx.ConvergenceWarning, match="any distance .* discount below 1"):
        assert not has_converged(np.inf, 2, 1e-6, 100)


def test_a_living_model_keeps_its_memory_at_exit():
    program = """
import atexit
atexit.register(lambda: print(built(2).n_states, kept.transitions[0, 0].argmax()))
import numpy as np
import markovx as mx
def built(shift):
    return mx.MDP(np.roll(np.eye(800), shift, axis=1)[np.newaxis], np.zeros(800), 0.5)
kept = built(1)
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.split() == ["800", "1"]


def test_a_large_model_s_memory_is_used_again_only_when_nothing_sees_it():
    def built(shift):
        return mx.MDP(np.roll(np.eye(800), shift, axis=1)[np.newaxis], np.zeros(800), 0.5)

    row = built(1).transitions[0, 0]
    address = built(2).transitions.ctypes.data
    assert row.argmax() == 1
    third = built(3).transitions
    assert (third.ctypes.data, third[0, 0].argmax(), third.sum()) == (address, 3, 800)
    with pytest.raises(ValueError, match="read-only"):
        third[0, 0, 0] = 1


def test_q_cannot_be_changed_through_the_values():
    for values in (FOREST.solve().values, FOREST.solve_average().bias):
        with pytest.raises(ValueError, match="read-only"):
            values[0] = 0


def test_a_mask_of_numbers_does_not_pass_for_states():
    with pytest.raises(mx.ModelError, match=r"termination .* a mask.* as a dict"):
        FOREST.with_options([mx.Option([0], "wait", np.array([0.0, 0.0, 1.0]))])
    with pytest.raises(mx.ModelError, match=r"goals .* a mask"):
        FOREST.subgoal_option([0, 0, 1])


def test_further_options_keep_actions_out():
    grow = mx.Option([0], "wait", [2], name="grow")
    plan = FOREST.with_options([grow], primitives=False).with_options([])
    assert plan.allowed[plan.index(0)].tolist() == [False, False, True]


def test_an_action_left_out_of_a_state_points_to_allowed():
    with pytest.raises(mx.ModelError, match=r"Row 'y' .* action 'a' .* allowed="):
        mx.MDP({"a": {"x": {"x": 1}}, "b": {"y": {"x": 1}}}, {"x": 1}, 0.5)


def test_a_negative_demand_is_named():
    with pytest.raises(mx.ModelError, match="demand is -1"):
        mx.examples.inventory(demand=-1)


def test_the_robot_can_reach_its_goal():
    robot = mx.examples.grid_world()
    assert robot.chain(robot.solve()).hitting_probability((4, 8), start=(0, 0)) > 0.5


def test_a_gain_that_rounding_may_hide_is_refused():
    # Two rare moves in a row lead to a state that earns 2, and giving up to one that earns 1.
    patient = [[1, 1e-12, 0, 0], [1, 0, 1e-12, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    mdp = mx.MDP(
        [np.eye(4)[[3, 3, 2, 3]], patient], [[5, 0], [5, 0], [2, 2], [1, 1]], 1, normalize=True
    )
    with pytest.raises(mx.ModelError, match=r"best gain cannot be found: .* tolerance="):
        mdp.solve_average()
    with_doubt = mdp.solve_average(tolerance=10)
    assert abs(with_doubt.gain - [2, 2, 2, 1]).max() <= with_doubt.error_bound
