import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import markovx as mx


@pytest.fixture
def ax():
    return Figure().add_subplot()


def colours_of(state, ax):
    image = mx.plot.lattice(state, ax=ax).images[-1]
    return image.to_rgba(image.get_array())


def test_a_spin_keeps_its_colour_when_it_is_alone(ax):
    for spins in ([[-1, 1]], [[-1, -1]], [[1, 1]]):
        assert_array_equal(colours_of(spins, ax)[..., 0], np.greater(spins, 0))


def test_chains_of_cubes_show_one_slice_with_a_colour_for_each_label(ax):
    run = mx.Potts((3, 20, 30), 12, 0.1, True).sample(1, chains=2, rng=0)
    assert len(np.unique(colours_of(run, ax).reshape(-1, 4), axis=0)) == 12
    assert_array_equal(ax.images[0].get_array(), run.state[0, 1])


def test_points_are_in_order_and_short_runs_are_hollow(ax):
    runs = [mx.Ising((4, 4), 1 / t, True).sample(n, rng=0) for t, n in [(4, 9000), (3, 20)]]
    with pytest.warns(mx.ConvergenceWarning):
        mx.plot.against_temperature(runs, "energy", label="4 x 4", ax=ax)
    assert_allclose(ax.lines[0].get_xydata()[1], [4, runs[0].summary().energy.value])
    assert_allclose(ax.lines[-1].get_xdata(), [3])


def test_bad_input(ax):
    with pytest.raises(ValueError, match="one of energy"):
        mx.plot.against_temperature([], "entropy", ax=ax)
    with pytest.raises(mx.DataError, match="one to three axes"):
        mx.plot.lattice(np.zeros((2, 2, 2, 2)), ax=ax)
