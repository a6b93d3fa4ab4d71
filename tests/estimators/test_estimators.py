import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import markovx as mx
from markovx import estimators as hmm


@pytest.fixture
def levels():
    model = hmm.GaussianHMM(2)
    model.startprob_, model.transmat_ = [0.5, 0.5], np.array([[0.9, 0.1], [0.2, 0.8]])
    model.means_, model.covars_ = np.array([[0.0, 0.0], [5.0, 3.0]]), np.ones((2, 2))
    return model


@pytest.fixture
def X(levels):
    return levels.sample(600, random_state=0)[0]


@pytest.mark.parametrize("seed", range(5))
def test_defaults_reach_the_earthquakes_optimum(data, seed):
    counts = pd.read_csv(data / "hmm" / "earthquakes.csv")[["count"]]
    model = hmm.PoissonHMM(3, random_state=seed).fit(counts)
    assert model.score(counts) == pytest.approx(-328.52748, abs=1e-4)
    assert model.monitor_.converged


@pytest.mark.parametrize("kind", ["diag", "spherical", "full", "tied"])
@pytest.mark.parametrize("width", [1, 2])
def test_defaults_are_indifferent_to_units(X, kind, width):
    plain, small = (
        hmm.GaussianHMM(2, kind, random_state=0).fit(X[:, :width] * unit) for unit in (1, 1e-4)
    )
    assert plain.covars_.shape == (2, width, width)
    assert_allclose(small.covars_, plain.covars_ * 1e-8, rtol=1e-5)


@pytest.mark.parametrize("kind", ["diag", "spherical", "full", "tied"])
@pytest.mark.parametrize("width", [1, 2])
def test_a_mixture_finds_its_components(X, kind, width):
    model = hmm.GMMHMM(1, 2, covariance_type=kind, random_state=0).fit(X[:, :width])
    assert_allclose(np.sort(model.means_[0, :, 0]), [0, 5], atol=0.2)
    model = hmm.GMMHMM(2, 2, covariance_type=kind, init_params="stcw", tol=1.0)
    model.means_ = np.array([[[4, 4], [6, 3]], [[1, 1], [-1, 0]]])[..., :width]
    assert_allclose(model.fit(X[:, :width]).means_[..., 0].mean(axis=1), [5, 0], atol=0.5)


def test_edits_in_place_take_effect_and_nothing_else_rebuilds(levels, X):
    before, model = levels.score(X), levels.model_
    assert levels.model_ is model
    levels.transmat_[0] = [0.5, 0.5]
    assert levels.score(X) < before
    levels.covars_[1, 0, 0] = 9
    assert levels.model_.emissions.variances.tolist() == [[1, 1], [9, 1]]
    levels.covars_[1, 0, 1] = 0.5
    with pytest.raises(mx.ModelError, match="not diagonal"):
        levels.score(X)


@pytest.mark.parametrize(
    "estimator",
    [hmm.CategoricalHMM, hmm.GMMHMM, hmm.GaussianHMM, hmm.MultinomialHMM, hmm.PoissonHMM],
)
def test_clone_and_pickle(estimator):
    X = np.random.default_rng(0).multinomial(5, [0.3, 0.7], 100)
    model = estimator(2, random_state=1, tol=0.01).fit(X)
    assert pickle.loads(pickle.dumps(model)).score(X) == model.score(X)
    assert clone(model).fit(X).score(X) == model.score(X)
    assert len(model.sample(3)[0]) == 3
    with pytest.raises(NotFittedError):
        clone(model).score(X)


def test_a_pipeline_passes_lengths(X):
    pipeline = Pipeline([("scale", StandardScaler()), ("hmm", hmm.GaussianHMM(2, random_state=0))])
    pipeline.fit(X, hmm__lengths=[10] * 60)
    assert 0.2 < pipeline["hmm"].startprob_[0] < 0.9  # one sequence would give 0 or 1
    assert_array_equal(pipeline.predict(X, lengths=[600]), pipeline.predict_proba(X).argmax(1))
    assert np.isfinite(pipeline.score(X))


@pytest.mark.parametrize("split", [np.asarray, lambda X: np.split(X, [90, 200, 400])])
def test_grid_search(X, split):
    search = GridSearchCV(hmm.GaussianHMM(random_state=0), {"n_components": [1, 2]}, cv=2)
    assert search.fit(split(X)).best_params_ == {"n_components": 2}
    assert search.predict(split(X)).shape == (600,)


def test_a_given_chain_gets_emissions_in_its_own_order():
    rng, cycle = np.random.default_rng(0), np.roll(np.eye(3), 1, axis=1)
    chains = {"tmc": (np.triu(np.tril(np.ones((3, 3)), 1)) / [[2], [2], [1]], 10), "mc": (cycle, 1)}
    for params, (transitions, stay) in chains.items():
        X = rng.normal(np.tile(np.repeat([9, 0, 4], stay), 30), 0.5)[:, None]
        model = hmm.GaussianHMM(3, params=params, init_params="mc", random_state=0)
        model.startprob_, model.transmat_ = [1, 0, 0], transitions
        assert_allclose(model.fit(X, [3 * stay] * 30).means_[:, 0], [9, 0, 4], atol=0.3)
        assert_array_equal(model.transmat_ > 0, transitions > 0)


def test_given_means_keep_their_order(X):
    model = hmm.GaussianHMM(2, init_params="stc")
    model.means_ = [[4, 4], [1, 1]]
    assert_allclose(model.fit(X).means_, [[5, 3], [0, 0]], atol=0.2)


def test_fixed_means_leave_the_scatter_about_them(X):
    model = hmm.GaussianHMM(1, params="c", init_params="stc", covars_prior=60.0)
    model.means_ = [[0, 0]]
    assert_allclose(np.diag(model.fit(X).covars_[0]), (X**2).mean(axis=0) + 0.1)


@pytest.mark.parametrize("kind", ["diag", "full"])
def test_min_covar_is_a_floor(X, kind):
    model = hmm.GaussianHMM(2, kind, min_covar=2.0, random_state=0).fit(X)
    assert_array_equal(np.diagonal(model.covars_, axis1=1, axis2=2), 2)


def test_overwriting_what_was_set_warns(levels, X):
    with pytest.warns(UserWarning, match="ignores the startprob_"):
        levels.fit(X)


def test_stopping_short_is_not_convergence(levels, X, capsys):
    levels.set_params(init_params="", n_iter=2, verbose=True)
    with pytest.warns(mx.ConvergenceWarning):
        assert not levels.fit(X).monitor_.converged
    assert len(capsys.readouterr().err.splitlines()) == 2


def test_a_monitor_of_ones_own_stops_the_fit(levels, X):
    class Hasty(hmm.ConvergenceMonitor):
        converged = True

    levels.init_params, levels.monitor_ = "", Hasty(0.0, 9, False)
    assert levels.fit(X).monitor_.iter == 1


def test_columns_are_matched_by_name(X):
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = hmm.GaussianHMM(2, random_state=0).fit(frame)
    assert model.score(frame[["b", "a"]]) == model.score(X)
    with pytest.raises(mx.DataError, match="columns"):
        model.score(frame.rename(columns={"a": "c"}))


def test_sampling_starts_where_asked(levels):
    assert {levels.sample(2, seed, currstate=np.int64(1))[1][0] for seed in range(20)} == {1}


def test_data_is_not_copied(levels):
    X = levels.sample(2_000_000, random_state=0)[0].astype(np.float32)
    levels.set_params(init_params="", n_iter=2, tol=-1)
    tracemalloc.start()
    with mx.options(threads=1):  # each thread has working space of its own
        levels.fit(X, [200] * 10_000).score(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


@pytest.mark.parametrize(
    ("estimator", "X", "lengths", "message"),
    [
        (hmm.CategoricalHMM(2), [[0], [-1]], None, "step 1"),
        (hmm.CategoricalHMM(2), [[0], [1.5]], None, "step 1"),
        (hmm.CategoricalHMM(2), [["a"], ["b"]], None, "numbered from 0"),
        (hmm.CategoricalHMM(2), [[0], [10**12]], None, "too large"),
        (hmm.CategoricalHMM(2, n_features=2), [[0], [2]], None, "step 1"),
        (hmm.MultinomialHMM(2, 3), [[1, 2], [2, 2]], None, "Row 1"),
        (hmm.PoissonHMM(2), [[1], [2]], [3], "lengths"),
        (hmm.PoissonHMM(2), np.empty((0, 1)), None, "nothing to fit"),
        (hmm.PoissonHMM(2, transmat_prior=[1, 2, 3]), [[1], [2]], None, "transmat_prior"),
        (hmm.PoissonHMM(2, params="ste"), [[1], [2]], None, "params has"),
        (hmm.GaussianHMM(2, "diagonal"), [[1], [2]], None, "covariance_type"),
        (hmm.GaussianHMM(0), [[1], [2]], None, "n_components"),
    ],
)
def test_bad_input_is_named(estimator, X, lengths, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, lengths)


def test_bad_attributes_are_named(levels, X):
    levels.transmat_[1, 1] = 0.7
    with pytest.raises(mx.ModelError, match=r"Row 1 of transmat_ sums to 0\.9"):
        levels.score(X)
