"""A forecast is the filter over missing observations."""

import tracemalloc

import numpy as np
import pytest
from hmm_cases import alternating, change_point
from numpy.testing import assert_allclose
from support import by_reference, random_model

import markovx as mx
from markovx.reference import hmm as reference


@pytest.mark.parametrize("n", [1, 3, 9])
@pytest.mark.parametrize("structure", ["dense", "sticky", "sparse"])
def test_a_ragged_batch(isa, small_chunks, n, structure):
    model = random_model(np.random.default_rng(n), n, structure, final=True)
    lengths = (0, 3, 0, 150, 1, 20, 0)
    batch = [model.sample(length, rng=length).observations.tolist() for length in lengths]
    for x, found in zip(batch, model.forecast(batch, 4), strict=True):
        expected = by_reference(reference.filter, model, x + [None] * 4)[-4:]
        assert_allclose(found, expected, atol=1e-12)
        assert_allclose(model.forecast(x, 4), expected, atol=1e-12)


def test_a_state_whose_share_underflowed(isa):
    model, x = change_point()
    assert_allclose(model.forecast(x, 2), [[0.9, 0.1], [0.81, 0.19]], atol=1e-8)


def test_a_long_sequence_keeps_only_its_last_filter():
    model = random_model(np.random.default_rng(0), 4)
    x = model.sample(2_000_000, rng=0).observations
    tracemalloc.start()
    with mx.options(threads=1):
        found = model.forecast(x, 1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * len(x)
    assert_allclose(found[0], model.filter(x[-1000:])[-1] @ model.transitions)


def test_layouts():
    casino = mx.examples.casino()
    assert casino.forecast("16", 0).shape == (0, 2)
    assert casino.forecast(np.full((5, 4), "6"), 3).shape == (5, 3, 2)
    frame = casino.forecast(mx.Sequences({"a": "1", "b": "66"}), 2).to_frame(backend="pandas")
    assert frame["sequence"].tolist() == list("aabb")
    assert_allclose(frame[["fair", "loaded"]][2:], casino.forecast("66", 2))
    with pytest.raises(ValueError, match="steps is -1"):
        casino.forecast("16", -1)


def test_an_impossible_sequence():
    batch = np.array([[0, 1], [1, 1]])
    with pytest.raises(mx.DataError, match="Sequence 1 is impossible at step 1"):
        alternating().forecast(batch, 1)
    assert alternating().forecast(batch, 1, on_impossible="mask").tolist() == [
        [[1, 0]],
        [[None, None]],
    ]


@pytest.mark.parametrize(("n", "structure"), [(3, "sticky"), (40, "dense"), (300, "sparse")])
def test_a_far_horizon(n, structure):
    model = random_model(np.random.default_rng(n), n, structure)
    batch = [[0, 1], [], [2]]
    for x, found in zip(batch, model.forecast(batch, 777), strict=True):
        assert_allclose(found, model.filter(x + [None] * 777)[-777:], atol=1e-12)
