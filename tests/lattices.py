"""Small fields, their exact distributions, and the test of a sampler against them."""

from itertools import product

import numpy as np
import scipy.sparse
import scipy.stats

import markovx as mx
from markovx.reference import potts as reference

METHODS = ["gibbs", "metropolis", "wolff", "swendsen-wang"]


def as_edges(model):
    """Return a model as the references' edges and field, from its public parameters alone."""
    is_ising, n_axes = isinstance(model, mx.Ising), len(model.shape)
    weights = model.coupling * (2 if is_ising else 1)
    if scipy.sparse.issparse(weights):
        upper = scipy.sparse.triu(weights).tocoo()
        edges = list(zip(upper.row.tolist(), upper.col.tolist(), upper.data.tolist(), strict=True))
    else:
        if np.shape(weights) == (n_axes,):
            weights = weights.reshape(-1, *[1] * n_axes)
        edges = reference.lattice_edges(model.shape, np.resize(model.periodic, n_axes), weights)
    field = np.multiply.outer(model.field, [-1, 1]) if is_ising else model.field
    field = np.broadcast_to(field, (*model.shape, len(model.values)))
    return edges, field.reshape(model.n_sites, -1).tolist()


def all_states(model):
    return np.array(list(product(model.values, repeat=model.n_sites))).reshape(-1, *model.shape)


def exact_distribution(model):
    return np.array(reference.distribution(*as_edges(model), model.beta))


def exact_marginals(model):
    indicators = all_states(model)[..., np.newaxis] == model.values
    return np.tensordot(exact_distribution(model), indicators, 1)


def numbers_of(model, states):
    """Return each state's position in `all_states`."""
    labels = np.searchsorted(model.values, states).reshape(-1, model.n_sites)
    return labels @ len(model.values) ** np.arange(model.n_sites)[::-1]


def p_value(numbers, probabilities):
    """Return the lesser p-value of two tests of independent draws.

    Pearson's, with the rare states pooled, sees any error. That of the mean log probability sees
    a wrong temperature sooner.
    """
    logs = np.log(np.maximum(probabilities, 1e-300))
    logs -= probabilities @ logs
    z = logs[numbers].sum() / np.sqrt(len(numbers) * (probabilities @ logs**2) + 1e-9)
    seen = np.bincount(numbers, minlength=len(probabilities))
    expected = probabilities * len(numbers)
    rare = expected < 8
    seen = np.append(seen[~rare], seen[rare].sum())
    expected = np.append(expected[~rare], max(expected[rare].sum(), 1e-3))
    chi_square = ((seen - expected) ** 2 / expected).sum()
    return min(scipy.stats.chi2.sf(chi_square, len(seen) - 1), 2 * scipy.stats.norm.sf(abs(z)))


def random_graph(rng, n, density, low=-1.0, high=1.0):
    upper = np.triu(rng.uniform(low, high, (n, n)) * (rng.random((n, n)) < density), 1)
    return scipy.sparse.csr_array(upper + upper.T)


def blobs(rng, shape, n_labels, size=6):
    """Return an image of smooth regions."""
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(rng.normal(size=(*shape, n_labels)), (*[size] * len(shape), 0)).argmax(
        -1
    )
