from itertools import product

import numpy as np
import pytest
from mdp_support import dense, random_mdp
from scipy.sparse import csr_array

import markovx as mx
from markovx.mdp.bellman import Bellman, Greedy
from markovx.mdp.discounted import METHODS
from markovx.mdp.sweeping import Sweeps


def values_of(mdp, policy):
    states = np.arange(mdp.n_states)
    # Refined in extended precision, since the bounds under test are as tight as float64 allows.
    moves = dense(mdp)[policy, states].astype(np.longdouble)
    system = np.eye(mdp.n_states) - mdp.discount * moves / moves.sum(axis=1, keepdims=True)
    values = np.zeros(mdp.n_states, np.longdouble)
    for _ in range(2):
        residual = mdp.rewards[states, policy] - system @ values
        values += np.linalg.solve(system.astype(float), residual.astype(float))
    return values


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(10))
def test_methods_agree_with_enumeration(seed, method):
    mdp = random_mdp(seed, discount=[0, 0.5, 0.9, 0.99][seed % 4])
    every = [values_of(mdp, list(p)) for p in product(*map(np.flatnonzero, mdp.allowed))]
    best = np.min(every, axis=0) if mdp.minimize else np.max(every, axis=0)
    solution = mdp.solve(method=method)
    assert solution.converged
    assert abs(solution.values - best).max() <= solution.error_bound <= 1e-6
    assert abs(values_of(mdp, solution.policy) - best).max() <= 2e-6
    q = mdp.rewards + mdp.discount * (dense(mdp) @ best).T
    worst = np.inf if mdp.minimize else -np.inf
    np.testing.assert_allclose(solution.q, np.where(mdp.allowed, q, worst), rtol=0, atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_values_are_right_and_not_only_the_policy(method):
    assert mx.MDP([[[1]]], [[1]], 0.999).solve(method=method).value(0) == pytest.approx(
        1000, abs=1e-6
    )


@pytest.mark.parametrize("method", METHODS)
def test_zero_rewards_give_zero_values(method):
    solution = random_mdp(0).replace(rewards=np.zeros(4)).solve(method=method)
    assert (solution.values.tolist(), solution.converged) == ([0] * 4, True)


@pytest.mark.parametrize("slip", [0, 0.2])
def test_policy_iteration_ends_where_actions_tie(slip):
    solution = mx.examples.grid_world(["...", ".G.", "..."], slip=slip).solve(method="policy")
    assert solution.converged
    assert solution.iterations < 6


def maze(side, seed, **settings):
    cells = np.random.default_rng(seed).choice(list(".#X"), (side, side), p=[0.84, 0.15, 0.01])
    cells[side // 3, side // 2] = "G"
    return mx.examples.grid_world(list(map("".join, cells)), **settings)


def hills(side):
    mdp = mx.examples.grid_world(["." * side] * side, discount=0.995)
    return mdp.replace(rewards=np.random.default_rng(0).random(side**2))


LARGE = {
    "sparse": lambda: random_mdp(3, n=700, n_actions=5, discount=0.99, successors=6),
    "dense": lambda: random_mdp(0, n=203, n_actions=7, discount=0.99, successors=150),
    "thin": lambda: random_mdp(0, n=301, discount=0.99, successors=1),
    "maze": lambda: maze(31, 1, discount=0.995),
    "hills": lambda: hills(27),
    "forest": lambda: mx.examples.forest(500, fire=0.001, old_growth=30, discount=0.995),
}


@pytest.mark.parametrize("name", LARGE)
def test_methods_agree_with_quantecon(name):
    from quantecon.markov import DiscreteDP

    mdp = LARGE[name]()
    theirs = (
        DiscreteDP(mdp.rewards, dense(mdp).swapaxes(0, 1), mdp.discount).solve("pi", max_iter=999).v
    )
    for method in METHODS[: 4 if name == "sparse" else 5]:
        for tolerance in (1.0, 1e-6):
            solution = mdp.solve(method=method, tolerance=tolerance)
            # QuantEcon's own rounding is the 1e-10.
            assert abs(solution.values - theirs).max() - 1e-10 <= solution.error_bound <= tolerance
            assert abs(mdp.evaluate(solution) - theirs).max() - 1e-10 <= 2 * solution.error_bound


@pytest.mark.parametrize("n", [1, 2, 3, 5, 8, 9, 17, 33])
def test_sweeps_in_bands_agree_with_the_reference(isa, monkeypatch, n):
    monkeypatch.setattr("markovx.mdp.sweeping._MOST_CELLS_PER_ENTRY", 100)
    mdp = random_mdp(1, n=n, discount=0.6, successors=3)
    rewards = np.where(mdp.allowed, mdp.rewards, -np.inf)
    greedy = Greedy(Bellman(list(map(csr_array, dense(mdp))), rewards, 0.6))
    monkeypatch.delattr(Sweeps, "run")
    found = Sweeps(greedy).start(0, 1e-12) + greedy.first.low / 0.4
    expected = mx.reference.mdp.value_iteration(dense(mdp), rewards, 0.6, 1e-11)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10)


def test_a_grid_larger_than_the_window_settles_in_bands(isa, monkeypatch):
    mdp = hills(130).replace(discount=0.9)
    monkeypatch.delattr(Sweeps, "run")
    np.testing.assert_allclose(mdp.solve().values, mdp.solve(method="value").values, atol=2e-6)


def test_a_corridor_passes_from_bands_to_ordered_sweeps():
    hall = mx.examples.grid_world(["G" + "." * 999], slip=0, step_reward=0, discount=0.99)
    solution = hall.solve()
    np.testing.assert_allclose(solution.values[1:1000], 0.99 ** np.arange(999), atol=1e-6)
    assert solution.iterations < 20


def test_stopping_short_warns_and_keeps_a_true_bound():
    mdp = maze(15, 0)
    with pytest.warns(mx.ConvergenceWarning, match="max_iter"):
        early = mdp.solve(method="value", max_iter=3)
    assert not early.converged
    assert abs(early.values - mdp.solve().values).max() <= early.error_bound


@pytest.mark.parametrize("method", METHODS)
def test_a_tolerance_below_rounding_warns_promptly(method):
    with pytest.warns(mx.ConvergenceWarning, match="Rounding"):
        assert maze(9, 0).solve(method=method, tolerance=1e-30).error_bound < 1e-10


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr("markovx.mdp.bellman._CHUNK_ENTRIES", 100)
    found = []
    for threads in (1, 3):
        with mx.options(threads=threads):
            solution = random_mdp(1, n=300, successors=5).solve()
            found.append([solution.values.tolist(), solution.policy.tolist(), solution.q.tolist()])
    assert found[0] == found[1]


@pytest.mark.parametrize("seed", range(6))
def test_sparing_actions_changes_nothing(monkeypatch, seed):
    mdp = random_mdp(seed, n=41, n_actions=7, discount=0.97, successors=[4, 30][seed % 2])
    plain = mdp.solve(), mdp.solve_finite(30)
    monkeypatch.setattr("markovx.mdp.bellman._CEILING_COST", 0)
    monkeypatch.setattr("markovx.mdp.bellman._CEILING_OVERHEAD", 0)
    for found, wanted in zip((mdp.solve(), mdp.solve_finite(30)), plain, strict=True):
        np.testing.assert_allclose(found.values, wanted.values, rtol=1e-12)
        np.testing.assert_array_equal(found.policy, wanted.policy)


def test_the_best_inventory_policy_has_the_s_S_form():
    shop = mx.examples.inventory(40, demand=7, order_cost=25)
    orders = shop.solve().policy
    reorder = np.flatnonzero(orders)
    assert len(reorder) > 1
    assert reorder.tolist() == list(range(len(reorder)))
    assert len(set(reorder + orders[reorder])) == 1
