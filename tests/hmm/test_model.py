"""An HMM is an immutable value whose labelled parts are matched by label."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from support import random_model

import markovx as mx
from markovx.emissions import Categorical, Gaussian, LogScores


def weather():
    emissions = Categorical([[0.9, 0.1], [0.4, 0.6]], symbols=["dry", "wet"])
    moves = [[0.8, 0.2], [0.3, 0.7]]
    return mx.HMM([0.25, 0.75], moves, emissions, states=["sun", "rain"], final=[1, 2])


@pytest.mark.parametrize(
    "change",
    [
        {"initial": {"rain": 0.75, "sun": 0.25}},
        {"final": pd.Series({"rain": 2, "sun": 1})},
        {"transitions": {"rain": {"rain": 0.7, "sun": 0.3}, "sun": {"rain": 0.2, "sun": 0.8}}},
        {"transitions": pd.DataFrame([[0.3, 0.7], [0.8, 0.2]], ["rain", "sun"], ["sun", "rain"])},
        {"transitions": pl.DataFrame({"": ["rain", "sun"], "rain": [0.7, 0.2], "sun": [0.3, 0.8]})},
        {
            "emissions": Categorical(
                {"rain": {"dry": 0.4, "wet": 0.6}, "sun": {"wet": 0.1, "dry": 0.9}}
            )
        },
    ],
)
def test_labels_decide_the_order(change):
    assert weather().replace(**change) == weather()


def test_labelled_gaussians():
    means = pd.DataFrame([[3, 4], [1, 2]], ["rain", "sun"], ["u", "v"])
    variances = pd.DataFrame([[6, 5], [8, 7]], ["sun", "rain"], ["v", "u"])
    found = weather().replace(emissions=Gaussian(means, variances=variances)).emissions
    assert found == Gaussian([[1, 2], [3, 4]], variances=[[5, 6], [7, 8]], features=["u", "v"])


@pytest.mark.parametrize(
    "change",
    [
        {"initial": {"snow": 1}},
        {"transitions": pd.DataFrame(np.eye(2), ["sun", "snow"], ["sun", "snow"])},
        {"emissions": Gaussian({"sun": 0, "snow": 1}, variances=1)},
    ],
)
def test_a_stray_label_is_named(change):
    with pytest.raises(mx.ModelError, match="snow"):
        weather().replace(**change)


def test_state_names_are_never_taken_for_positions():
    model = mx.HMM([0.25, 0.75], np.eye(2), Categorical(np.eye(2)), states=[1, 0])
    assert model.viterbi([0, 0]).path.tolist() == [1, 1]
    assert model.sample_paths([0, 0]).tolist() == [1, 1]
    assert model.path_log_prob([0, 0], [1, 1]) == np.log(0.25)


@pytest.mark.parametrize("structure", ["dense", "sparse"])
@pytest.mark.parametrize("family", ["categorical", "diagonal", "full"])
def test_a_used_model_pickles_without_its_kernels(structure, family):
    model = random_model(np.random.default_rng(0), 5, structure, family, final=True)
    x = model.sample(20, rng=0).observations
    expected, pickled = model.posteriors(x), pickle.dumps(model)
    assert b"_kernels" not in pickled
    copy = pickle.loads(pickled)
    assert (copy, hash(copy)) == (model, hash(model))
    assert_array_equal(copy.posteriors(x), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model.viterbi(x))).path, model.viterbi(x).path)


def test_log_scores_keep_their_columns_through_a_pickle():
    model = pickle.loads(pickle.dumps(weather().replace(emissions=LogScores())))
    assert model.viterbi(pd.DataFrame({"rain": [-9.0], "sun": [-1.0]})).path.tolist() == ["sun"]


@pytest.mark.parametrize(
    "change",
    [
        {"initial": [1, 0]},
        {"transitions": np.eye(2)},
        {"emissions": LogScores()},
        {"states": ["rain", "sun"]},
        {"final": None},
    ],
)
def test_every_parameter_counts_in_equality(change):
    model = weather()
    assert model.replace(**change) != model == weather()


def test_a_model_cannot_be_changed():
    moves = np.eye(2)
    model = weather().replace(transitions=moves)
    moves[0] = 0.5
    assert_array_equal(model.transitions, np.eye(2))
    for array in (model.initial, model.transitions, model.final, model.emissions.probabilities):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(AttributeError, match="replace"):
        model.initial = [1, 0]


def test_repr_is_short_and_html_is_escaped():
    assert "'sun'" in repr(weather())
    assert len(repr(random_model(np.random.default_rng(0), 300, family="full"))) < 1000
    assert "&lt;sun&gt;" in weather().replace(states=["<sun>", "rain"])._repr_html_()


def test_transitions_by_step_are_matched_by_label():
    names = ["loaded", "fair"]
    frame = pd.DataFrame([[1, 0], [1, 0]], index=names, columns=names)
    nested = {name: {"fair": 1} for name in names}
    found = mx.examples.casino().viterbi("116", transitions=[frame, nested])
    assert found.path.tolist() == ["fair", "loaded", "fair"]


def test_initial_may_be_a_name():
    casino = mx.examples.casino()
    assert casino.replace(initial="loaded").initial.tolist() == [0, 1]
    with pytest.raises(mx.ModelError, match="Did you mean 'fair'"):
        casino.replace(initial="fiar")


def test_a_table_of_symbols_beyond_memory_is_never_made():
    from scipy.sparse import eye_array

    identity = eye_array(1_000_000)
    model = mx.HMM(0, identity, mx.emissions.Categorical(identity))
    assert model.log_likelihood([[0, None, 0], [0, 1]]).tolist() == [0, -np.inf]
