import numpy as np
import pytest
from mdp_support import dense, random_mdp

from markovx.mdp.bellman import Greedy
from markovx.mdp.structure import Moves
from markovx.reference import mdp as reference

SIZES = [1, 2, 3, 5, 8, 9, 17, 33, 45]


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("seed", [1, 2])
def test_backups_agree_with_the_reference(isa, seed, n):
    mdp = random_mdp(seed, n=n, successors=n // 2 + 1)
    bellman, rng = mdp._bellman, np.random.default_rng(n)
    greedy, values = Greedy(bellman), np.zeros(n)
    # Small and large moves of the values, so that ceilings both hold and give way.
    for scale in (0.1, 10, 1e-3, 1):
        values = values + scale * rng.normal(size=n)
        q = reference.q_values(dense(mdp), bellman.rewards, 0.9, values)
        backup = greedy.improve(values)
        np.testing.assert_allclose(bellman.q_values(values), q, atol=1e-13)
        np.testing.assert_allclose(backup.values, q.max(axis=1), atol=1e-13)
        np.testing.assert_array_equal(greedy.policy, q.argmax(axis=1))
        changes = backup.values - values
        assert (backup.low, backup.high) == (changes.min(), changes.max())


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize(("seed", "backward"), [(1, True), (2, False)])
def test_relaxing_agrees_with_the_reference(isa, seed, backward, n):
    mdp = random_mdp(seed, n=n)
    bellman, values = mdp._bellman, np.random.default_rng(n).normal(size=n)
    order = range(n)[::-1] if backward else range(n)
    expected = reference.gauss_seidel(dense(mdp), bellman.rewards - 2, 0.9, values, order)
    bellman.kernel.relax(values, bellman.myopic()[1], 2, 0, backward)
    np.testing.assert_allclose(values, expected, atol=1e-12)


@pytest.mark.parametrize("n", [*SIZES, 70])
def test_ordered_sweeps_agree_with_the_reference(isa, n):
    mdp, rng = random_mdp(1, n=n, n_actions=1, successors=3), np.random.default_rng(n)
    bellman, values, order = mdp._bellman, rng.normal(size=n), rng.permutation(n)
    ordered = bellman.build.OrderedPolicy(bellman.kernel, bellman.slots[-1])
    ordered.arrange(np.zeros(n, np.int32), order, 2, 0)
    ordered.sweep(ranked := values[order])
    expected = reference.gauss_seidel(dense(mdp), bellman.rewards - 2, 0.9, values, order)
    np.testing.assert_allclose(ranked, expected[order], atol=1e-12)


def test_the_reference_agrees_with_the_solver():
    mdp = random_mdp(2)
    values = reference.value_iteration(dense(mdp), mdp._bellman.rewards, 0.9, 1e-8)
    np.testing.assert_allclose(mdp.solve(tolerance=1e-8).values, values, atol=2e-8)


@pytest.mark.parametrize("seed", range(20))
def test_end_components_hold_the_actions_that_can_recur(seed):
    mdp = random_mdp(seed, n=7, n_actions=2, successors=1 + seed % 2)
    moves, kept = dense(mdp), mdp.allowed
    for _ in range(14):
        graph = np.einsum("asj,sa->sj", moves, kept) + np.eye(7)
        reaches = np.linalg.matrix_power(graph, 7) > 0
        kept = reference.prune(moves, kept & (np.einsum("asj,js->sa", moves, ~reaches) == 0))
    np.testing.assert_array_equal(Moves(mdp.transitions).end_components(mdp.allowed).inner, kept)
