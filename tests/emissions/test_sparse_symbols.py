"""A large sparse `Categorical` is never made dense, and answers as a dense one does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import random_rows

import markovx as mx
from markovx.emissions import Categorical, Independent, Poisson, categorical


@pytest.mark.parametrize("is_part", [False, True])
def test_the_answers_of_a_dense_one(monkeypatch, is_part):
    monkeypatch.setattr(categorical, "_MOST_TABULATED", 0)
    rng = np.random.default_rng(0)
    probabilities, (initial, *moves) = random_rows(rng, 5, 9, 0.5), random_rows(rng, 6, 5)
    kinds = [Categorical(probabilities), Categorical(sparse.csr_array(probabilities))]
    if is_part:
        kinds = [Independent([kind, Poisson([1, 2, 3, 4, 5])]) for kind in kinds]
    dense, packed = (mx.HMM(initial, moves, kind) for kind in kinds)
    x = dense.sample(300, rng=0).observations.astype(float)
    x[::7] = np.nan
    assert_array_equal(packed.viterbi(x).indices, dense.viterbi(x).indices)
    assert_allclose(packed.posteriors(x), dense.posteriors(x), atol=1e-12)
    options = {"smoothing": 0.1, "max_iter": 4, "tolerance": None}
    assert_allclose(packed.refit(x, **options).history, dense.refit(x, **options).history)
    assert_allclose(packed.stream().update(x[1]), dense.filter(x[1:2])[0])


@pytest.mark.parametrize("is_part", [False, True])
def test_a_bayesian_fit_from_a_sparse_start(monkeypatch, is_part):
    monkeypatch.setattr(categorical, "_MOST_TABULATED", 0)
    x, bounds = np.array([0, 1, 0, 2, 3, 3, 1, 0]), []
    for form in np.array, sparse.csr_array:
        kind = Categorical(form([[0.5, 0.3, 0.2, 0], [0, 0.2, 0.3, 0.5]]))
        kind = Independent([kind, Poisson([1, 2])]) if is_part else kind
        model = mx.HHMM(mx.Level([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], 0, kind))
        steps = np.column_stack([x, x]) if is_part else x
        bounds.append(model.refit_variational(steps, max_iter=3, tolerance=None).lower_bound)
    assert_allclose(*bounds)
