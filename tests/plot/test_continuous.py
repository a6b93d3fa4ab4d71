import numpy as np
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import markovx as mx


def test_a_path_steps_between_named_levels():
    model = mx.examples.illness_death(recovery=1)
    path = model.sample(np.inf, rng=3)
    ax = mx.plot.jumps(path, states=model.states, ax=Figure().add_subplot())
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert [labels[level] for level in ax.lines[0].get_ydata()[:-1]] == path.states.tolist()
    assert_allclose(ax.lines[0].get_xdata()[:-1], path.times)


def test_only_the_most_probable_of_many_states_are_drawn():
    queue = mx.BirthDeath(1, 2).truncate(500).model
    ax = mx.plot.over_time(queue, [2, 0, 1], ax=Figure().add_subplot())
    drawn = np.array([line.get_ydata() for line in ax.lines])
    assert_allclose(drawn.T, queue.distribution([0, 1, 2])[:, :24])


def test_levels_follow_the_path_by_default():
    path = mx.examples.thorium_series().sample(np.inf, rng=0)
    ax = mx.plot.jumps(path, ax=Figure().add_subplot())
    assert [label.get_text() for label in ax.get_yticklabels()] == path.states.tolist()
