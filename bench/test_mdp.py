"""Decision processes built and solved to 1e-6, beside QuantEcon at the best of its settings."""

import timeit
import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import markovx as mx
from markovx.reference import mdp as reference
from markovx.reference.stochastic import distribution
from peers.mdp import SETTINGS, quantecon_arguments, quantecon_values

TOLERANCE = 1e-6


def grid(side, kind, discount):
    """Each step costs 1, until the goal. On `hills` there is none, and each cell has a reward."""
    rng, cells = np.random.default_rng(0), np.full((side, side), ".")
    if kind == "walls":
        cells[rng.random(cells.shape) < 0.2] = "#"
    if kind != "hills":
        cells[(-1, -1) if kind == "corner" else (side // 2, side // 3)] = "G"
    rows = list(map("".join, cells))
    mdp = mx.examples.grid_world(rows, step_reward=-1, endings={"G": 0}, discount=discount)
    return mdp.replace(rewards=rng.random(mdp.n_states)) if kind == "hills" else mdp


def random_model(n, n_actions, successors=None):
    rng = np.random.default_rng(0)

    def matrix():
        if successors is None:
            return rng.random((n, n))
        size, starts = n * successors, np.arange(n + 1) * successors
        return csr_array((rng.random(size), rng.integers(n, size=size), starts), shape=(n, n))

    transitions = [matrix() for _ in range(n_actions)]
    return mx.MDP(transitions, rng.random((n, n_actions)), 0.95, normalize=True)


def building_and_solving(mdp):
    """Return the call that builds a model afresh from its arrays, and solves it."""
    arrays = mdp.transitions, mdp.rewards, mdp.discount
    return lambda: mx.MDP(*arrays).solve(tolerance=TOLERANCE)


def compare(row, mdp, settings):
    """Time the peer once at each setting, and then properly at the fastest."""
    ours = row.ours(building_and_solving(mdp))
    theirs = quantecon_arguments(mdp.transitions, mdp.rewards, mdp.discount)
    calls = [partial(quantecon_values, theirs, *setting, TOLERANCE) for setting in settings]
    quantecon_values(theirs, "mpi", 1, 1e9)  # compiles
    fastest = min(calls, key=lambda call: timeit.timeit(call, number=1))
    assert_allclose(ours.values, row.peer("QuantEcon", fastest), rtol=0, atol=2 * TOLERANCE)


@pytest.mark.parametrize("kind", ["corner", "inside"])
def test_grid(row, kind):
    """Grid of 316 x 316 at discount 0.95."""
    compare(row, grid(316, kind, 0.95), SETTINGS)
    row.expect_speedup(3)


@pytest.mark.parametrize("kind", ["walls", "hills"])
def test_rough_grid(row, kind):
    """The same grid with {kind}."""
    compare(row, grid(316, kind, 0.95), SETTINGS)
    row.expect_speedup(3)


@pytest.mark.parametrize("kind", ["corner", "inside"])
def test_patient_grid(row, kind):
    """Grid of 316 x 316 at discount 0.999."""
    compare(row, grid(316, kind, 0.999), SETTINGS[:3])
    row.expect_speedup(5)


def test_random(row):
    """Random: 100,000 states, 10 actions, 10 successors."""
    compare(row, random_model(100_000, 10, 10), SETTINGS[1:])
    row.expect_speedup(2)


def test_dense(row):
    """Dense: 500 states, 20 actions.

    A model owns its arrays and QuantEcon's does not, so one copy of them is the limit.
    """
    mdp = random_model(500, 20)
    compare(row, mdp, SETTINGS[1:])
    row.limited_by(bytes=2 * mdp.transitions.nbytes)
    row.expect_speedup(2)


@pytest.mark.parametrize("shape", [(10, 3), (300, 7), (50_000, 3, 4)], ids=str)
def test_finite_horizon(row, shape):
    """Extra: a horizon of 200 steps, with 10 to 50,000 states."""
    from quantecon.markov import DiscreteDP, backward_induction

    mdp = random_model(*shape)
    arrays = mdp.transitions, mdp.rewards, mdp.discount
    ours, theirs = row.ours(lambda: mx.MDP(*arrays).solve_finite(200)), quantecon_arguments(*arrays)
    values, _ = row.peer("QuantEcon", lambda: backward_induction(DiscreteDP(*theirs), 200))
    assert_allclose(ours.values, values, rtol=1e-12)
    row.expect_speedup(2)


def test_two_threads(row):
    """Random: 200,000 states, on two threads."""
    call = building_and_solving(random_model(200_000, 10, 10))
    np.testing.assert_array_equal(row.ours(call).values, row.expect_two_threads(call).values)


def test_checking(row):
    """Checking and scaling a dense matrix."""
    weights = np.random.default_rng(0).random((300, 300))
    ours = row.ours(lambda: mx.MarkovChain(weights, normalize=True), units=300**2, unit="entry")
    first = weights[0].tolist()
    assert_allclose(
        ours.transitions[0], row.reference(lambda: distribution(first, np.inf), units=300)
    )


@pytest.mark.parametrize("successors", [1, 3])
def test_memory(row, successors):
    """Memory to solve a million states with 10 actions."""
    mdp = random_model(1_000_000, 10, successors)
    size = mdp.rewards.nbytes + sum(
        m.data.nbytes + m.indices.nbytes + m.indptr.nbytes for m in mdp.transitions
    )
    tracemalloc.start()
    assert mdp.solve().converged
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    row.expect_at_most(peak / size, 1, "times the model's size")


def test_backup(row):
    """A backup of 60 states and 4 actions."""
    mdp = random_model(60, 4)
    ours = row.ours(lambda: mdp.solve_finite(10), units=10, unit="backup")
    q = row.reference(
        lambda: reference.q_values(mdp.transitions, mdp.rewards, 0.95, ours.values[1]), units=1
    )
    assert_allclose(ours.values[0], q.max(axis=1))


def test_q_learning(row):
    """Q-learning."""
    mdp, rng = random_model(30, 4).replace(discount=0.5), np.random.default_rng(0)
    ours = row.ours(lambda: mdp.learn(10**6, exploration=1, rng=0), units=10**6, unit="step")
    q = row.reference(
        lambda: reference.q_learning(mdp.transitions, mdp.rewards, 0.5, [], 10**4, 0.2, rng),
        units=10**4,
    )
    assert_allclose(ours.q, q, atol=0.2)
