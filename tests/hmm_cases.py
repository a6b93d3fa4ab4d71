"""Hidden Markov models that are hard to get right, each with its data."""

import numpy as np
from hypothesis import strategies as st

import markovx as mx
from markovx.emissions import Categorical, Gaussian


def change_point():
    """State 0 explains the data best, but on the way its share falls to exp(-900)."""
    model = mx.HMM([1, 0], [[0.9, 0.1], [0, 1]], Gaussian([0, 6], variances=1))
    return model, np.repeat([0.0, 6.0, 0.0], [1, 50, 100])


def alternating():
    """Only 0, 1, 0, ... and 1, 0, 1, ... are possible."""
    return mx.HMM([0.5, 0.5], [[0, 1], [1, 0]], Categorical(np.eye(2)))


@st.composite
def extreme_cases(draw):
    """A model with zeros and tiny probabilities, and a (T, 1) sequence with outliers and gaps."""
    n = draw(st.integers(1, 6))

    def several(values, least, most):
        return draw(st.lists(st.sampled_from(values), min_size=least, max_size=most))

    def weights():
        row = several([0, 0, 1e-310, 1e-300, 1e-150, 1e-20, 0.3, 1], n, n)
        row[draw(st.integers(0, n - 1))] = 1
        return row

    emissions = Gaussian(several([0, 1, 6, -40], n, n), variances=several([0.01, 1, 100], n, n))
    moves = [weights() for _ in range(n)]
    model = mx.HMM(weights(), moves, emissions, final=weights(), normalize=True)
    return model, np.array(several([0, 0.5, 6, -40, 56, 300, np.nan], 1, 12), float)[:, None]
