"""The estimators beside hmmlearn's, through the same calls."""

import numpy as np
import pytest
from hmmlearn import hmm as hmmlearn
from numpy.testing import assert_allclose

from markovx import estimators

SIZES = {"small": (4, [200]), "large": (16, [200] * 250)}  # states, and lengths
JOBS = dict.fromkeys(["score", "decode", "predict_proba"], "decoding") | {"fit": "3 EM iterations"}


def build(library, name, n_states):
    rng = np.random.default_rng(0)
    options = {"covars_prior": 0} if name == "GaussianHMM" else {}
    model = getattr(library, name)(
        n_states, n_iter=3, tol=-np.inf, init_params="", implementation="scaling", **options
    )
    model.startprob_ = np.full(n_states, 1 / n_states)
    model.transmat_ = (np.eye(n_states) + rng.dirichlet(np.ones(n_states), n_states)) / 2
    if name == "CategoricalHMM":
        model.emissionprob_ = rng.dirichlet(np.ones(32), n_states)
    elif name == "PoissonHMM":
        model.lambdas_ = rng.uniform(1, 9, (n_states, 3))
    else:
        model.means_, model.covars_ = rng.normal(0, 0.5, (n_states, 13)), np.ones((n_states, 13))
    return model


@pytest.mark.parametrize(("method", "job"), JOBS.items(), ids=JOBS)
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", ["CategoricalHMM", "GaussianHMM", "PoissonHMM"])
def test_call(row, name, size, method, job):
    """Estimators: {job}, on {size} data."""
    n_states, lengths = SIZES[size]
    X = build(estimators, name, n_states).sample(sum(lengths), random_state=0)[0]
    lengths = lengths if len(lengths) > 1 else None

    def call(library):
        model = build(library, name, n_states)
        return {
            "score": lambda: model.score(X, lengths),
            "decode": lambda: model.decode(X, lengths)[0],
            "predict_proba": lambda: model.predict_proba(X, lengths),
            "fit": lambda: build(library, name, n_states).fit(X, lengths).transmat_,
        }[method]

    ours = row.ours(call(estimators), units=len(X), unit="step")
    assert_allclose(ours, row.peer("hmmlearn", call(hmmlearn)), atol=1e-8)
    row.expect_speedup(10 if size == "large" else 2)
