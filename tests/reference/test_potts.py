from random import Random

import numpy as np
import pytest
from lattices import p_value

from markovx.reference import cuts, potts

EDGES = [(0, 1, 0.9), (1, 2, -0.7), (0, 2, 0.4)]
FIELD = [[0.3, 0, -0.4], [0, 0.5, 0], [-0.2, 0, 0.6]]


def test_two_spins_by_hand():
    weights = np.exp([2 - 1, -1, 1, 2 + 1])
    found = potts.distribution([(0, 1, 2)], [[-1, 1], [0, 0]], 1)
    assert found == pytest.approx(weights / weights.sum())


@pytest.mark.parametrize(
    "move", [potts.gibbs_sweep, potts.metropolis_sweep, potts.wolff_move, potts.swendsen_wang_sweep]
)
def test_a_move_keeps_the_distribution(move):
    rng, exact = Random(0), np.array(potts.distribution(EDGES, FIELD, 1.2))
    before, after = np.random.default_rng(0).choice(27, 10_000, p=exact), []
    for x in np.transpose(np.unravel_index(before, (3, 3, 3))).tolist():
        move(EDGES, FIELD, 1.2, x, rng)
        after.append(9 * x[0] + 3 * x[1] + x[2])
    assert (before != after).mean() > 0.3
    assert p_value(np.array(after), exact) > 1e-4


def test_beliefs_on_a_tree():
    joint = np.reshape(potts.distribution(EDGES[:2], FIELD, 1.2), (3, 3, 3))
    expected = [joint.sum((1, 2)), joint.sum((0, 2)), joint.sum((0, 1))]
    np.testing.assert_allclose(potts.beliefs(EDGES[:2], FIELD, 1.2, 2), expected)


@pytest.mark.parametrize("seed", range(5))
def test_an_expansion_is_the_best_of_its_moves(seed):
    rng = np.random.default_rng(seed)
    edges = potts.lattice_edges((2, 4), (False, True), rng.random((2, 2, 4)))
    field, x = rng.normal(size=(8, 3)), rng.integers(3, size=8)
    moves = [np.where(chosen, 1, x) for chosen in np.ndindex((2,) * 8)]
    best = max(potts.score(edges, field, move) for move in moves)
    assert potts.score(edges, field, cuts.expand(edges, field, x, 1)) == pytest.approx(best)
