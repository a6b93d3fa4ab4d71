import numpy as np
import pandas as pd
import pytest

import markovx as mx
from markovx.emissions import Categorical, Gaussian

ROLLS = mx.Sequences({"a": "66", "b": "11"})
IN_ORDER = mx.Sequences({"a": ["loaded"] * 2, "b": ["fair"] * 2})
SWAPPED = mx.Sequences({"b": ["fair"] * 2, "a": ["loaded"] * 2})


def test_a_path_is_matched_by_key():
    score = mx.examples.casino().path_log_prob
    assert score(ROLLS, SWAPPED).tolist() == score(ROLLS, IN_ORDER).tolist()


def test_labels_are_matched_by_key():
    model = mx.HMM.fit_labeled(ROLLS, SWAPPED, Categorical).model
    assert model.viterbi("6").path.tolist() == ["loaded"]


def test_other_keys_are_refused():
    with pytest.raises(mx.DataError, match="keys of the labels"):
        mx.HMM.fit_labeled(ROLLS, mx.Sequences({"a": "ll", "c": "ff"}), Categorical)


def test_two_columns_of_a_frame_go_together():
    frame = pd.DataFrame({"x": [0, 1, 8, 9], "state": list("aabb")})
    x, labels = (mx.Sequences.from_frame(frame, name) for name in frame)
    assert mx.HMM.fit_labeled(x, labels, Gaussian).model.emissions.means == pytest.approx(
        [0.5, 8.5]
    )


def test_labels_with_another_index_are_refused():
    frame = pd.DataFrame({"x": [8, 9, 0, 1], "state": list("bbaa")})
    with pytest.raises(mx.DataError, match="index of the labels"):
        mx.HMM.fit_labeled(frame["x"].sort_values(), frame["state"], Gaussian)


def test_labels_may_be_a_decoding():
    labels = mx.examples.casino().viterbi("1234512345666666666")
    fit = mx.HMM.fit_labeled("1234512345666666666", labels, Categorical)
    assert fit.model.states == ("fair", "loaded")


def test_labels_for_sequences_of_one_step():
    fit = mx.HMM.fit_labeled(np.arange(4.0).reshape(4, 1, 1), np.c_[[0, 0, 0, 1]], Gaussian)
    assert fit.model.initial == pytest.approx([0.75, 0.25])


def test_a_set_of_states_is_refused():
    with pytest.raises(mx.ModelError, match="no order"):
        mx.HMM.fit_labeled(ROLLS, IN_ORDER, Categorical, states={"fair", "loaded"})
