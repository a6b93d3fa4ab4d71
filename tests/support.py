"""Random models, and the way from a model to the arguments of the references."""

import numpy as np
import scipy.sparse

import markovx as mx

SIZES = [1, 2, 3, 5, 8, 9, 17, 33]


def random_rows(rng, n_rows, n_columns, zeros=0.0):
    """Return a stochastic matrix in which about this share of the entries is 0."""
    weights = rng.random((n_rows, n_columns)) * (rng.random((n_rows, n_columns)) >= zeros)
    weights[np.arange(n_rows), rng.integers(n_columns, size=n_rows)] += 0.1
    return weights / weights.sum(axis=1, keepdims=True)


def random_transitions(rng, n, structure):
    if structure == "banded":
        weights = np.triu(np.tril(rng.random((n, n)) + 0.05, 2))
        return weights / weights.sum(axis=1, keepdims=True)
    if structure == "sticky":
        return 0.999 * np.eye(n) + 0.001 * random_rows(rng, n, n)
    matrix = random_rows(rng, n, n, {"dense": 0.0, "holes": 0.4, "sparse": 0.85}[structure])
    return scipy.sparse.csr_array(matrix) if structure == "sparse" else matrix


def random_emissions(rng, n, family):
    if family == "categorical":
        return mx.emissions.Categorical(random_rows(rng, n, 6, 0.2))
    if family == "full":
        roots = rng.normal(size=(n, 3, 3))
        covariances = roots @ roots.swapaxes(1, 2) + 0.3 * np.eye(3)
        return mx.emissions.Gaussian(rng.normal(size=(n, 3)), covariances=covariances)
    # States that are "far" apart have emissions that differ by more than a double can hold.
    means = rng.normal(size=(n, 3)) * {"diagonal": 1, "far": 30}[family]
    return mx.emissions.Gaussian(means, variances=rng.random((n, 3)) + 0.5)


def random_model(rng, n, structure="dense", family="categorical", final=False):
    return mx.HMM(
        random_rows(rng, 1, n, 0.0 if structure == "dense" else 0.4)[0],
        random_transitions(rng, n, structure),
        random_emissions(rng, n, family),
        final=3 * rng.random(n) + 0.01 if final else None,
    )


def dense(matrix):
    return matrix.toarray() if scipy.sparse.issparse(matrix) else matrix


def by_reference(function, model, x, *arguments, transitions=None):
    """Call one of `markovx.reference.hmm`'s functions on a model and one sequence."""
    matrix = dense(model.transitions) if transitions is None else transitions
    log_emissions = model.emissions.log_emissions(x)
    return function(model.initial, matrix, log_emissions, *arguments, final=model.final)


def line_walk(n, up, down):
    """Return the sparse walk on a line that stays put where it would fall off."""
    stay = np.full(n, 1 - up - down).clip(0) + np.bincount([0, n - 1], [down, up])
    steps = [np.full(n - 1, down), stay, np.full(n - 1, up)]
    return scipy.sparse.diags_array(steps, offsets=[-1, 0, 1], format="csr")


def grid_walk(side, up, down):
    line = line_walk(side, up, down)
    return scipy.sparse.csr_array(scipy.sparse.kronsum(line, line) / 2)


def random_links(rng, n, degree):
    """Return an irreducible sparse chain in which each state has about `degree` successors."""
    targets = rng.integers(n, size=(n, degree))
    ring = rng.permutation(n)
    targets[ring, 0] = np.roll(ring, 1)
    weights = rng.random((n, degree)) + 0.05
    weights /= weights.sum(axis=1, keepdims=True)
    places = np.repeat(np.arange(n), degree), targets.ravel()
    return scipy.sparse.csr_array((weights.ravel(), places), shape=(n, n))


def random_pomdp(rng, n, n_actions=3, n_observations=3, zeros=0.5, sparse=False, **settings):
    def stack(width):
        matrices = [random_rows(rng, n, width, zeros) for _ in range(n_actions)]
        return list(map(scipy.sparse.csr_array, matrices)) if sparse else matrices

    rewards, settings = rng.normal(size=(n, n_actions)), {"discount": 0.8} | settings
    initial = random_rows(rng, 1, n, zeros)[0]
    return mx.POMDP(stack(n), stack(n_observations), rewards, initial=initial, **settings)


def plain_pomdp(model):
    stacks = (model.transitions, model.emissions)
    arrays = (np.array([scipy.sparse.csr_array(m).toarray() for m in stack]) for stack in stacks)
    return mx.reference.pomdp.Model(*arrays, model.rewards, model.discount)
