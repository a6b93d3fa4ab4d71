"""The same script, run with each library."""

import inspect

import numpy as np
import pytest
from hmmlearn import hmm as theirs
from numpy.testing import assert_allclose, assert_array_equal
from support import random_rows

import markovx as mx
from markovx import estimators as ours

N, D, LENGTHS = 3, 2, [120, 1, 79]
COVARIANCES = ["diag", "spherical", "full", "tied"]
CHAIN_PRIORS = {
    "startprob_prior": np.array([2.0, 1.0, 3.0]),
    "transmat_prior": 0.9 + 20 * np.eye(N),
}
NORMAL_PRIORS = {"means_prior": np.array([1.0, -2.0]), "means_weight": 4.0}
COVARS_PRIORS = {
    kind: {"covars_prior": np.eye(D) if kind in ("full", "tied") else 1.5, "covars_weight": 2.0}
    for kind in COVARIANCES
}

CASES = [
    ("CategoricalHMM", {}),
    ("CategoricalHMM", {"params": "st"}),
    ("CategoricalHMM", {"params": "e", "emissionprob_prior": np.array([1.0, 5.0, 0.8, 2.0])}),
    ("CategoricalHMM", CHAIN_PRIORS),
    ("MultinomialHMM", {"n_trials": 6}),
    ("MultinomialHMM", {"n_trials": 6, "params": "te", **CHAIN_PRIORS}),
    ("PoissonHMM", {}),
    ("PoissonHMM", {"params": "l", "lambdas_prior": 30.0, "lambdas_weight": 20.0}),
    *[
        ("GaussianHMM", {"covariance_type": kind, **options})
        for kind in COVARIANCES
        for options in [
            {"covars_prior": 0.0},
            {"covars_prior": 0.01, "min_covar": 0.001, "params": "stm"},
            {"covars_prior": 0.5, "covars_weight": 7, **NORMAL_PRIORS},
        ]
    ],
    *[
        ("GMMHMM", {"covariance_type": kind, **options})
        for kind in COVARIANCES
        for options in [
            {"n_mix": D},  # with any other number, hmmlearn's spherical variances are biased
            {"n_mix": D, "params": "tc"},
            {"n_mix": 3, "weights_prior": [1, 2, 3], **COVARS_PRIORS[kind], **NORMAL_PRIORS},
        ]
    ],
]
cases = pytest.mark.parametrize(("name", "options"), CASES)


def make(library, name, options, seed=0, **more):
    rng = np.random.default_rng(seed)
    model = getattr(library, name)(N, init_params="", **options | more)
    model.startprob_, model.transmat_ = random_rows(rng, 1, N)[0], random_rows(rng, N, N)
    if name == "PoissonHMM":
        model.lambdas_ = rng.uniform(1, 9, (N, D))
    elif name in ("CategoricalHMM", "MultinomialHMM"):
        model.emissionprob_ = random_rows(rng, N, 4)
    else:
        rows = (N, options["n_mix"]) if name == "GMMHMM" else (N,)
        scales = rng.uniform(1, 2, (*rows, D))
        matrices = scales[..., None] * np.eye(D) + 0.3
        tied = matrices[..., 0, :, :]
        shapes = {"diag": scales, "spherical": scales[..., 0], "full": matrices, "tied": tied}
        model.means_ = rng.normal(0, 2, (*rows, D))
        model.covars_ = shapes[options["covariance_type"]]
        if name == "GMMHMM":
            model.weights_ = random_rows(rng, *rows)
    return model


def data_for(name, options):
    return make(ours, name, options, seed=1).sample(sum(LENGTHS), random_state=0)[0]


@pytest.mark.parametrize("name", sorted({name for name, _ in CASES}))
def test_constructors_take_the_same_arguments(name):
    mine, other = (inspect.signature(getattr(each, name)).parameters for each in (ours, theirs))
    assert [(p.name, p.kind) for p in mine.values()] == [(p.name, p.kind) for p in other.values()]
    differing = {key for key in mine if mine[key].default != other[key].default}
    assert differing <= {"n_iter", "tol", "min_covar", "covars_prior"}


@cases
def test_iterations_match(name, options):
    X = data_for(name, options)
    mine, other = (
        make(each, name, options, n_iter=5, tol=-np.inf).fit(X, LENGTHS) for each in (ours, theirs)
    )
    assert_allclose(mine.monitor_.history, other.monitor_.history, rtol=1e-9)
    assert mine.n_features == other.n_features
    for attribute in mine._letters.values():
        found, wanted = getattr(mine, attribute), getattr(other, attribute)
        if attribute == "covars_" and len(wanted) > N:  # hmmlearn repeats each spherical matrix
            wanted = wanted[::D]
        assert_allclose(found, wanted, rtol=1e-7, atol=1e-10, strict=True)


@cases
@pytest.mark.parametrize("lengths", [None, LENGTHS])
def test_answers_match(name, options, lengths):
    X, mine, other = data_for(name, options), make(ours, name, options), make(theirs, name, options)
    assert_allclose(mine.score(X, lengths), other.score(X, lengths))
    assert_allclose(mine.score_samples(X, lengths)[1], other.predict_proba(X, lengths), atol=1e-10)
    log_prob, path = mine.decode(X, lengths)
    assert_allclose(log_prob, other.decode(X, lengths)[0])
    for best in path, other.predict(X, lengths):  # paths may tie
        both = (mx.Sequences(steps, lengths or [len(X)]) for steps in (X, best))
        assert_allclose(mine.model_.path_log_prob(*both).sum(), log_prob)
    assert_array_equal(mine.decode(X, lengths, "map")[1], other.decode(X, lengths, "map")[1])
    assert_allclose(mine.get_stationary_distribution(), other.get_stationary_distribution())
    assert [a.shape for a in mine.sample(7)] == [a.shape for a in other.sample(7)]
    uncounted = (N - 1) * (options.get("n_mix", 1) - 1)  # hmmlearn counts one state's weights
    assert_allclose(mine.aic(X, lengths=lengths), other.aic(X, lengths) + 2 * uncounted)
    assert_allclose(mine.bic(X, lengths), other.bic(X, lengths) + np.log(len(X)) * uncounted)


def test_the_same_tolerance_stops_at_the_same_iteration():
    X = data_for("PoissonHMM", {})
    fits = [make(each, "PoissonHMM", {}, n_iter=500, tol=0.01).fit(X) for each in (ours, theirs)]
    assert 5 < fits[0].monitor_.iter == fits[1].monitor_.iter < 500
