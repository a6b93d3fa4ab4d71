"""What every family owes: sampling that fitting undoes, gaps, labels, and a life as a value."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import markovx as mx
from markovx.emissions import (
    Bernoulli,
    Categorical,
    Gaussian,
    GaussianMixture,
    Independent,
    Multinomial,
    Poisson,
)

WEIGHTS = [[0.3, 0.7], [0.5, 0.5]]
MEANS = np.array([[[0, 4], [5, 0]], [[9, 9], [13, 5]]])
TILTED = np.array([[[1, 0.5], [0.5, 1]], [[2, -0.6], [-0.6, 0.5]]])
CASES = {
    "poisson": Poisson([2, 9]),
    "poisson vector": Poisson([[0.5, 3, 0], [4, 1, 2000]]),
    "bernoulli": Bernoulli([0.05, 0.9]),
    "bernoulli vector": Bernoulli([[0.1, 0.8, 1], [0.7, 0.3, 0.5]]),
    "multinomial": Multinomial([[0.1, 0.9, 0], [0.5, 0.2, 0.3]], trials=6),
    "scalar mixture": GaussianMixture(WEIGHTS, [[0, 10], [5, 15]], variances=1),
    "spherical mixture": GaussianMixture(WEIGHTS, MEANS, variances=[[1, 2], [0.5, 1]]),
    "diagonal mixture": GaussianMixture(WEIGHTS, MEANS, variances=0.5 + MEANS / 10),
    "tied mixture": GaussianMixture(WEIGHTS, MEANS, covariances=TILTED),
    "full mixture": GaussianMixture(WEIGHTS, MEANS, covariances=[TILTED, TILTED]),
}
CASES["independent"] = Independent(
    Categorical([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], symbols=["sun", "fog", "rain"]),
    CASES["poisson"],
    Gaussian(MEANS[0], covariances=TILTED),
    CASES["scalar mixture"],
)


@pytest.fixture(params=CASES)
def model(request):
    return mx.HMM([0.5, 0.5], [[0.95, 0.05], [0.1, 0.9]], CASES[request.param])


def sample_with_gaps(model, length):
    x = model.sample(length, rng=1).observations
    return np.ma.MaskedArray(x, np.random.default_rng(2).random(x.shape) < 0.15)


def test_a_fit_to_a_sample_with_gaps_is_about_as_good_as_the_truth(model):
    x = sample_with_gaps(model, 2000)
    fit = mx.HMM.fit(x, 2, model.emissions._family(), rng=0, restarts=4)
    assert 0 < fit.log_likelihood - model.log_likelihood(x) < fit.n_parameters + 5
    assert fit.log_likelihood == pytest.approx(fit.model.log_likelihood(x))


def test_a_labelled_fit_is_about_as_good_as_the_truth(model):
    sample = model.sample(2000, rng=3)
    fit = mx.HMM.fit_labeled(sample.observations, sample.states, model.emissions._family())
    truth = model.path_log_prob(sample.observations, sample.states)
    assert 0 < fit.log_likelihood - truth < fit.n_parameters + 5


@pytest.mark.parametrize("smoothing", [0, 20])
def test_no_update_lowers_the_objective(model, smoothing):
    x, objective = sample_with_gaps(model, 200), -np.inf
    for step in range(6):
        fit = model.refit(x, smoothing=smoothing, max_iter=1, tolerance=None)
        # A run drops an update that falls, so this asks that the first ones are kept.
        assert len(fit.history) == 2 or step > 2
        assert fit.history[0] >= objective - 1e-9
        model, objective = fit.model, fit.history[-1]


def test_a_state_without_data_keeps_its_parameters(model):
    stuck = model.replace(initial=[1, 0], transitions=np.eye(2))
    x = stuck.sample(300, rng=0).observations
    fitted = stuck.refit(x, max_iter=3, tolerance=None).model.emissions
    assert fitted.take([1]) == model.emissions.take([1])
    assert fitted.take([0]) != model.emissions.take([0])


def test_fixed_parameters_stay(model):
    x, family = sample_with_gaps(model, 200), model.emissions._family()
    for name in family.separable & set(model.emissions._arrays()):
        fitted = model.refit(x, fixed=name, max_iter=2, tolerance=None).model.emissions
        assert_array_equal(getattr(fitted, name), getattr(model.emissions, name))
    held = replace(family, fixed=family.separable)
    assert held.n_parameters(model.emissions) == (4 if type(model.emissions) is Independent else 0)


def test_a_missing_step_says_nothing(model):
    x = [*model.sample(3, rng=0).observations.tolist(), None]
    assert_allclose(model.emissions.log_emissions(x)[-1], 0, atol=1e-15)
    assert model.log_likelihood(x) == pytest.approx(model.log_likelihood(x[:-1]))
    assert model.emissions.log_emissions([]).shape == (0, 2)


def test_rows_and_columns_are_matched_by_label(model):
    x = model.sample(20, rng=0).observations
    names = list("pqrstu"[: x.shape[1]]) if x.ndim == 2 else None
    labelled = model.emissions.take([1, 0]).replace(states=["b", "a"], features=names)
    named = mx.HMM(model.initial, model.transitions, labelled, states=["a", "b"])
    frame = pd.DataFrame(x, columns=names).iloc[:, ::-1]
    assert named.log_likelihood(frame) == pytest.approx(model.log_likelihood(x))


@pytest.mark.parametrize("ending", ["json", "npz"])
def test_it_survives_pickling_and_saving(model, tmp_path, ending):
    model = model.refit(sample_with_gaps(model, 100), max_iter=1, tolerance=None).model
    mx.save(model, tmp_path / f"model.{ending}")
    assert mx.load(tmp_path / f"model.{ending}") == model == pickle.loads(pickle.dumps(model))
