import numpy as np
from scipy.sparse import csr_array, issparse

import markovx as mx


def random_mdp(seed, n=4, n_actions=3, discount=0.9, successors=2):
    """Make a model with zeros in its matrices. Odd seeds are sparse; some forbid or minimise."""
    rng = np.random.default_rng(seed)
    sources = np.arange(n).repeat(successors)
    matrices = [
        csr_array(
            (rng.random(sources.size) + 0.01, (sources, rng.integers(n, size=sources.size))),
            shape=(n, n),
        )
        for _ in range(n_actions)
    ]
    allowed = rng.random((n, n_actions)) < (0.7 if seed % 3 else 1)
    allowed[np.arange(n), rng.integers(n_actions, size=n)] = True
    return mx.MDP(
        matrices if seed % 2 else [matrix.toarray() for matrix in matrices],
        rng.normal(size=(n, n_actions)),
        discount,
        allowed=allowed,
        minimize=seed % 5 == 4,
        normalize=True,
    )


def dense(mdp):
    return np.array([m.toarray() if issparse(m) else m for m in mdp.transitions])
