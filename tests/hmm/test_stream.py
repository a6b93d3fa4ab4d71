"""A stream against the reference and the batch calls."""

import pickle
import sys
import tracemalloc
from copy import copy

import numpy as np
import pandas as pd
import pytest
from hmm_cases import alternating, change_point, extreme_cases
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import SIZES, by_reference, random_model

import markovx as mx
from markovx import _kernels
from markovx._kernels.layout import Kind, Layouts
from markovx.emissions import Gaussian, LogScores, Poisson
from markovx.reference import hmm as reference


def check(model, x, lag, posteriors=mx.HMM.posteriors):
    stream, open_ended = model.stream(lag=lag), model.replace(final=None)
    for t, observation in enumerate(x):
        found = stream.update(observation)
        total = open_ended.log_likelihood(x[: t + 1])
        expected, noise = posteriors(open_ended, x[: t + 1]), 1e-14 * max(100, -total)
        assert_allclose(stream.log_likelihood, total, rtol=1e-13, atol=1e-13)
        if t < lag:
            assert found is None
        else:
            assert_allclose(found, expected[t - lag], rtol=0, atol=noise)
        if t % 3 == 0:
            assert_allclose(stream.flush(), expected[max(t + 1 - lag, 0) :], rtol=0, atol=noise)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize(("structure", "family"), [("holes", "categorical"), ("banded", "far")])
@pytest.mark.parametrize("kind", Kind)
def test_every_layout_and_both_ways_to_smooth(isa, monkeypatch, kind, n, structure, family):
    monkeypatch.setattr(Layouts, "_costs", lambda self: {kind: 1.0})
    model = random_model(np.random.default_rng(n), n, structure, family, final=True)
    source = model.replace(transitions=np.full((n, n), 1 / n)) if family == "far" else model
    for lag in (0, 2, 2 * n + 1):
        check(model, source.sample(2 * lag + 5, rng=lag).observations, lag)


@given(case=extreme_cases(), lag=st.integers(0, 7))
def test_extreme_models_match_the_reference(isa, case, lag):
    check(*case, lag, lambda model, x: by_reference(reference.posteriors, model, x))


@pytest.mark.parametrize("lag", [0, 3, 60, 150])
def test_a_state_whose_share_underflows_comes_back(isa, lag):
    model, x = change_point()
    check(model, x, lag)
    stream = model.stream(lag=lag)
    answers = [stream.update(value) for value in x.tolist()]
    assert_allclose(stream.log_likelihood, -1054.5638, atol=1e-4)
    assert_allclose(answers[-1], [1, 0], atol=1e-8)
    assert (sys.float_info.min / 4).hex() == "0x0.4000000000000p-1022"


@pytest.mark.parametrize("lag", [0, 20])
def test_a_long_stream_neither_drifts_nor_grows(lag):
    model = random_model(np.random.default_rng(0), 4)
    x = model.sample(30_000, rng=0).observations.astype(float)
    x[::3] = np.nan
    stream, values = model.stream(lag=lag), x.tolist()
    tracemalloc.start()
    for value in values:
        found = stream.update(value)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(x)
    assert_allclose(stream.log_likelihood, model.log_likelihood(x), rtol=1e-14)
    assert_allclose(found, model.posteriors(x)[-1 - lag], atol=1e-14)


@pytest.mark.parametrize("gap", [None, np.nan, np.float32("nan"), np.ma.masked, pd.NA])
@pytest.mark.parametrize("family", ["categorical", "diagonal", "full"])
def test_a_missing_observation(family, gap):
    model = random_model(np.random.default_rng(0), 3, family=family)
    stream = model.stream()
    assert_allclose(stream.update(gap), model.initial)
    assert_allclose(stream.update(gap), model.initial @ model.transitions)
    assert_allclose(stream.log_likelihood, 0, atol=1e-15)


@pytest.mark.parametrize("spread", [{"variances": 1}, {"covariances": [[2, 1], [1, 2]]}])
def test_every_form_of_a_vector(spread):
    model = alternating().replace(
        emissions=Gaussian([[0, 1], [2, 5]], features=["u", "v"], **spread)
    )
    whole = [
        [1, 3.0],
        (1, 3),
        np.array([1, 3], "f4"),
        {"v": 3, "u": 1},
        pd.Series([3, 1], ["v", "u"]),
    ]
    partial = [[1, None], np.array([1, np.nan]), np.ma.MaskedArray([1, 3], [0, 1])]
    for forms in (whole, partial):
        for form in forms:
            assert_allclose(model.stream().update(form), model.filter([forms[0]])[0])
    for bad in (1.0, [1.0], np.ones(1), np.ones((1, 2)), ["1", "3"], {"u": 1, "w": 3}):
        with pytest.raises(mx.DataError, match="step 0 of the stream"):
            model.stream().update(bad)


def test_other_families():
    check(alternating().replace(emissions=Poisson([2, 30])), [1, 40, None, 25, 0], 2)
    model = random_model(np.random.default_rng(0), 3).replace(emissions=LogScores())
    check(model, [[-1, -2, -np.inf], None, [-900, -3, -1], [-2, -2, -1]], 1)


@pytest.mark.parametrize("lag", [0, 1, 6])
@pytest.mark.parametrize(
    ("model", "faults"),
    [
        (alternating(), [2, -1, 0.5, "0", [0, 1], {}, np.array([0, 1])]),
        (change_point()[0], [np.inf, 10**400, "1.5", [0, 1], 1j, 1e200]),
    ],
)
def test_a_fault_leaves_the_stream_as_it_was(model, faults, lag):
    clean, troubled = model.stream(lag=lag), model.stream(lag=lag)
    for t in range(20):
        for fault in faults + ([1 - t % 2] if t and model == alternating() else []):
            with pytest.raises(mx.DataError, match=f"step {t}\\b"):
                troubled.update(fault)
        assert_array_equal(troubled.update(t % 2), clean.update(t % 2))
    assert (troubled.n_steps, troubled.log_likelihood) == (20, clean.log_likelihood)


@pytest.mark.parametrize("lag", [0, 2, 7])
def test_a_pickle_or_a_copy_goes_on_with_the_same_bits(isa, lag):
    model = random_model(np.random.default_rng(0), 3, "holes", "diagonal")
    original, revived = model.stream(lag=lag), model.stream(lag=lag)
    for observation in model.sample(30, rng=0).observations:
        copy(original).update(None)
        revived = pickle.loads(pickle.dumps(revived))
        assert_array_equal(revived.update(observation), original.update(observation))
    assert revived.log_likelihood == original.log_likelihood
    assert repr(revived) == f"<Stream: 3 states, lag {lag}, 30 steps>"


def test_a_pickle_moves_between_instruction_sets(isa, monkeypatch):
    model = random_model(np.random.default_rng(0), 5)
    stream, x = model.stream(lag=12), model.sample(30, rng=0).observations
    for observation in x[:-1]:
        stream.update(observation)
    monkeypatch.setattr(_kernels, "ISA", "baseline")
    assert_allclose(pickle.loads(pickle.dumps(stream)).update(x[-1]), model.posteriors(x)[-13])


def test_a_new_stream():
    stream = alternating().stream(lag=3)
    assert (stream.model, stream.lag, stream.log_likelihood) == (alternating(), 3, 0)
    assert stream.flush().shape == (0, 2)


@pytest.mark.parametrize("lag", [-1, 1.5, 10**9])
def test_a_bad_lag(lag):
    with pytest.raises(ValueError, match="lag is"):
        alternating().stream(lag=lag)
