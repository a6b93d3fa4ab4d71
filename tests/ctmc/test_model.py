import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal
from support import dense

import markovx as mx

RATES = {("a", "b"): 1.0, ("a", "c"): 3.0, ("b", "a"): 2.0, ("b", "c"): 0.5, ("c", "a"): 0.25}
MODEL = mx.CTMC.from_rates(RATES)


def test_every_form_of_a_generator():
    matrix = [[-4, 1, 3], [2, -2.5, 0.5], [0.25, 0, -0.25]]
    frame = pd.DataFrame(matrix, index=list("abc"), columns=list("abc"))
    assert mx.CTMC(matrix, states="abc") == mx.CTMC(frame[["c", "a", "b"]]) == MODEL
    sparse = mx.CTMC(scipy.sparse.coo_array(matrix), states="abc")
    assert scipy.sparse.issparse(sparse.jump_chain().transitions)
    assert_array_equal(dense(sparse.generator), matrix)
    assert mx.CTMC.from_rates({(2, 0): 1, (0, 1): 1}).distribution(0, start=0).tolist() == [0, 1, 0]
    assert mx.CTMC([[0]]).distribution(5).tolist() == [1]


@pytest.mark.parametrize("ending", [".json", ".npz"])
def test_models_are_values(tmp_path, ending):
    walk = mx.RandomWalk(mx.Rate([1, 1], denominator=[3, 2], table=[1]), 0.4)
    for model in (MODEL, mx.examples.epidemic(5), mx.examples.yule(), walk):
        mx.save(model, tmp_path / f"model{ending}")
        assert mx.load(tmp_path / f"model{ending}") == pickle.loads(pickle.dumps(model)) == model
    with pytest.raises(ValueError, match="read-only"):
        MODEL.generator[0, 0] = 1


def test_the_discrete_chains_inside():
    assert_allclose(MODEL.holding_times, [0.25, 0.4, 4])
    weighted = MODEL.jump_chain().stationary() * MODEL.holding_times
    assert_allclose(MODEL.stationary(), weighted / weighted.sum())
    assert_allclose(MODEL.uniformized(rate=9).stationary(), MODEL.stationary())
    assert MODEL.classes[0].period is None


def test_absorption_times_are_those_of_an_erlang_law():
    found = mx.CTMC.from_rates({(0, 1): 2, (1, 2): 2, (2, 3): 2}).absorption()
    assert_allclose([found.time, found.time_variance], [[1.5, 1, 0.5], [0.75, 0.5, 0.25]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mx.CTMC([[1, -1], [0, 0]], states="ab"), "row 'a', column 'b' is -1.0"),
        (lambda: mx.CTMC([[-1, 1], [np.nan, 0]]), "row 1, column 0 is nan"),
        (lambda: mx.CTMC([[-1, 1], [1, np.nan]]), "Row 1 of generator sums to nan"),
        (lambda: mx.CTMC([[-1, 1], [2e-9, -1e-9]], states="ab"), "Row 'b' .* sums to 1e-09, not 0"),
        (lambda: mx.CTMC([[-1, 2], [1, -2]]), "transpose"),
        (lambda: mx.CTMC([[0.5, 0.5], [0, 1]]), "MarkovChain"),
        (lambda: mx.CTMC([[1, 2, 3]]), "generator has shape"),
        (lambda: mx.CTMC.from_rates({("a", "b"): -2}), "row 'a', column 'b' is -2"),
        (lambda: mx.CTMC.from_rates({("a", "a"): 2}), "from 'a' to itself"),
        (lambda: mx.CTMC.from_rates({"ab": 2}), "a move is a pair"),
        (lambda: mx.CTMC.from_diffusion(0, 1, [0, 2, 1]), "must increase"),
        (lambda: mx.CTMC.from_diffusion(0, [1, np.nan], [0, 2]), "volatility is nan at 2"),
        (lambda: MODEL.distribution([1, -1]), "t holds -1"),
        (lambda: MODEL.distribution(np.nan), "t holds nan"),
        (lambda: MODEL.occupancy(1, discount_rate=-1), "discount_rate is -1"),
        (lambda: MODEL.uniformized(rate=3), "from 4.0 up"),
        (lambda: MODEL.expected_reward(np.inf, {"a": 1, "b": -1}), "for ever"),
        (lambda: MODEL.expected_reward(1, on_moves={("c", "b"): 1}), "never makes"),
        (lambda: MODEL.expected_reward(1, on_moves=np.ones((3, 3))), "must be a dict"),
        (lambda: mx.CTMC.from_rates({(0, 1): 1e-310}).distribution(1), "another unit of time"),
        (lambda: mx.CTMC.from_diffusion(0, 1, [0, 1], boundary=[[], []]), "boundary is"),
        (lambda: MODEL.sample(np.inf), "never be absorbed"),
        (lambda: MODEL.sample(1e15), "Ask for less"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_samples_follow_the_exact_law():
    count, times = 100_000, [2.0, 0.3, 25.0]
    states = MODEL.sample(25, start="a", count=count, rng=0).at(times)
    counts = (states[..., np.newaxis] == np.array(MODEL.states)).sum(axis=0)
    slower = MODEL.replace(generator=0.95 * MODEL.generator)
    for model, fits in ((MODEL, True), (slower, False)):
        test = scipy.stats.chisquare(counts, count * model.distribution(times, start="a"), axis=1)
        assert (test.pvalue.min() > 1e-3) == fits


def test_paths_are_consistent_and_repeatable():
    paths = MODEL.sample(300, count=7, rng=1)
    assert paths.times == MODEL.sample(300, count=7, rng=1).times
    for path, states in zip(paths, paths.at([0, 17.5, 300]), strict=True):
        assert path.times[0] == 0
        assert (np.diff(path.times, append=300) > 0).all()
        assert set(zip(path.states[:-1], path.states[1:], strict=True)) <= set(RATES)
        assert_array_equal(path.at([0, 17.5, 300]), states)
    assert MODEL.sample(0, start="b").states.tolist() == ["b"]
    assert len(MODEL.sample(1, count=0)) == 0


def test_lifetimes_until_absorption():
    model = mx.examples.illness_death()
    paths = model.sample(np.inf, count=20_000, rng=2)
    lifetimes = paths.times.values[paths.times.offsets[1:] - 1]
    assert scipy.stats.kstest(lifetimes, lambda t: 1 - model.survival(t, "dead")).pvalue > 1e-3


def test_a_slice_of_paths():
    paths = MODEL.sample(5, count=6, rng=0)
    assert_array_equal(paths[1::2].at([1, 5]), paths.at([1, 5])[1::2])
    assert_array_equal(paths[2:4].at(3), paths.at(3)[2:4])
