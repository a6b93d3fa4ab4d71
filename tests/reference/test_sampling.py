from collections import Counter
from itertools import product

import numpy as np

from markovx.reference.sampling import sample_chain


def test_an_even_grid_of_uniforms_gives_each_path_its_exact_share():
    initial = np.array([2, 0, 6]) / 8
    transitions = np.array([[0, 3, 5], [8, 0, 0], [1, 7, 0]]) / 8
    grid = product(np.arange(8) / 8, repeat=3)
    counts = Counter(tuple(sample_chain(initial, transitions, uniforms)) for uniforms in grid)
    for i, j, k in product(range(3), repeat=3):
        assert counts[i, j, k] / 8**3 == initial[i] * transitions[i, j] * transitions[j, k]


def test_a_row_just_short_of_one_never_yields_an_impossible_state():
    row = [0.5, 0.4999995, 0]
    assert sample_chain(row, [row] * 3, [0.9999999] * 2) == [1, 1]
