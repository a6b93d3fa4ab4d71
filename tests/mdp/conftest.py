import numpy as np
import pytest
from scipy.sparse import csr_array

import markovx as mx


@pytest.fixture
def random_mdp():
    """Make a model with zeros in its matrices. Odd seeds are sparse; some forbid or minimise."""

    def make(seed, n=4, n_actions=3, discount=0.9, successors=2):
        rng = np.random.default_rng(seed)
        transitions = np.zeros((n_actions, n, n))
        targets = rng.integers(n, size=(n_actions, n, successors))
        np.put_along_axis(transitions, targets, rng.random(targets.shape) + 0.01, axis=2)
        allowed = rng.random((n, n_actions)) < (0.7 if seed % 3 else 1)
        allowed[np.arange(n), rng.integers(n_actions, size=n)] = True
        return mx.MDP(
            list(map(csr_array, transitions)) if seed % 2 else transitions,
            rng.normal(size=(n, n_actions)),
            discount,
            allowed=allowed,
            minimize=seed % 5 == 4,
            normalize=True,
        )

    return make
