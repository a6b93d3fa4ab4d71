from itertools import product

import numpy as np
import pytest
from scipy.sparse import issparse

import markovx as mx
from markovx.mdp.discounted import METHODS


def dense(mdp):
    return np.array([m.toarray() if issparse(m) else m for m in mdp.transitions])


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
def test_methods_agree_with_enumeration(random_mdp, seed, method):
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
