"""The infinite hierarchical HMM: drawing one level's path, and whole fits."""

from random import Random

import numpy as np
import pytest

import markovx as mx
from harness import machine
from markovx.hierarchy.infinite.moves import Evidence, Filtered, Moves
from markovx.reference import levels as reference

LENGTH, FEW = 10_000, 200


@pytest.mark.parametrize("n_states", [8, 16, 32])
def test_level(row, n_states):
    """Drawing one level's path, with 8 to 32 states."""
    from peers.levels import sample_level

    rng, times = np.random.default_rng(0), np.arange(LENGTH)
    table, codes = rng.dirichlet(np.full(n_states, 0.5), 27), rng.integers(27, size=LENGTH)
    rows = rng.dirichlet(np.ones(n_states), (4, n_states + 1))
    chances, exits, forced = np.full(27, 0.3), np.full(n_states, 0.1), times % 32 == 0
    above = Moves.of_labels(times, times // 32 % 4, times == 0)
    parents = above.at(times)

    def ours(length=LENGTH):
        evidence = Evidence(times[:length], codes[:length], table, chances)
        until = Moves(*(part[: -(-length // 32)] for part in above[:3]), above.n_states)
        filtered = Filtered(evidence, until, rows, exits)
        return filtered.log_weight, filtered.sample(rng)

    def numba():
        return sample_level(table, chances, codes, parents, forced, rows, exits, rng.random(LENGTH))

    def textbook():
        rest = chances[codes[:FEW]], parents[:FEW], forced[:FEW], rows, exits
        rest = [array.tolist() for array in rest]
        forward, log_weight = reference.filtered(table[codes[:FEW]].tolist(), *rest)
        return log_weight, reference.sample(forward, *rest, Random(0))

    log_weight, moves = row.ours(ours, units=LENGTH, unit="step")
    numba()
    theirs, path = row.peer("Numba", numba)
    assert log_weight == pytest.approx(theirs)
    assert np.mean(np.diff(moves.at(times)) != 0) == pytest.approx(np.mean(np.diff(path) != 0), 0.1)
    assert row.reference(textbook, units=FEW)[0] == pytest.approx(ours(FEW)[0])
    row.expect_speedup(2)


def test_fit_grows_linearly(row):
    """A short fit, from 30,000 steps to 300,000."""
    length = 30_000
    x = mx.examples.three_time_scales().sample(10 * length, rng=0).observations

    def fit(steps):
        return mx.InfiniteHHMM.fit(x[:steps], samples=10, burn_in=20, rng=0)

    assert row.ours(lambda: fit(length), units=length, unit="step").model.depth == 3
    ratio = machine.best_time(lambda: fit(10 * length)) / (row.figures()["ours"] * length)
    row.expect_at_most(ratio, 13, "times the time for ten times the length")
