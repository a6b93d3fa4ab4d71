"""Error measures against known states."""

from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hmm_cases import alternating

import markovx as mx


@pytest.mark.parametrize("n_true", [1, 3, 5])
@pytest.mark.parametrize("n_found", [1, 2, 5])
def test_the_matching_is_the_best_of_all(n_true, n_found):
    rng = np.random.default_rng([n_true, n_found])
    true, found = rng.integers(n_true, size=40), rng.integers(n_found, size=40)
    result = mx.matched_accuracy(true, found)
    best = max((np.array(order)[found] == true).mean() for order in permutations(range(5)))
    assert result.accuracy == best == np.mean([*map(result.matching.get, found)] == true)
    assert len(set(result.matching.values())) == len(result.matching)


def test_the_most_common_pair_need_not_be_matched():
    result = mx.matched_accuracy("aaabbaa", "xxxxxyy")
    assert result == mx.MatchedAccuracy(4 / 7, {"x": "b", "y": "a"})


@pytest.mark.parametrize(
    "form",
    [
        tuple,
        pd.Series,
        pl.Series,
        lambda x: np.array(x, bool),
        lambda x: np.array(x, "f4")[:, None],
    ],
)
def test_a_sequence_in_any_form(form):
    assert mx.bit_error_rate(form([0, 1, 1, 0]), b"0100") == 0.25
    assert mx.matched_accuracy([("a", 1), "b", "b", "b"], form([1, 0, 0, 1])).accuracy == 0.75


def test_batches_in_different_layouts(monkeypatch):
    monkeypatch.setattr("markovx.hmm.accuracy._STEPS_AT_ONCE", 16)
    sent, decoded = np.random.default_rng(0).integers(2, size=(2, 60))
    rate, lengths = (sent != decoded).mean(), [0, 3, 40, 0, 9, 8]
    assert mx.bit_error_rate(sent.reshape(12, 5), decoded.reshape(12, 5).tolist()) == rate
    ragged = mx.Sequences(decoded, lengths)
    assert mx.bit_error_rate(list(mx.Sequences(sent, lengths)), ragged) == rate


def test_keys_are_matched():
    sent = mx.Sequences({"a": "00", "b": "11"})
    assert mx.bit_error_rate(sent, mx.Sequences({"b": "11", "a": "01"})) == 0.25
    with pytest.raises(mx.DataError, match="'c'"):
        mx.bit_error_rate(sent, mx.Sequences({"a": "00", "c": "11"}))


def test_an_unknown_step_does_not_count_and_an_undecoded_one_is_wrong():
    assert mx.bit_error_rate([0, None, np.nan, 1], np.array([0, 1, 1, np.nan])) == 0.5
    assert mx.matched_accuracy([0, 1], [None, None]) == mx.MatchedAccuracy(0, {})
    batch = np.array([[0, 1], [0, 0]])
    decoding = alternating().replace(states="ab").viterbi(batch, on_impossible="mask")
    assert mx.matched_accuracy(batch, decoding) == mx.MatchedAccuracy(0.5, {"a": 0, "b": 1})


@pytest.mark.parametrize(
    ("sent", "decoded", "message"),
    [
        ([0, 1], [0], "2 steps in the sequence, but 1 in decoded"),
        ([0, 1], [0, 2], "decoded holds 2"),
        ([-1, 1], [0, 1], "sent holds -1"),
        ([], [], "no known step"),
        ([{}], [0], "A label must be"),
    ],
)
def test_bad_bits(sent, decoded, message):
    with pytest.raises(mx.DataError, match=message):
        mx.bit_error_rate(sent, decoded)
