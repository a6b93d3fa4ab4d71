import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import markovx as mx


@pytest.fixture
def ax():
    ax = Figure().add_subplot()
    yield ax
    ax.figure.draw_without_rendering()


def test_a_diagram_labels_states_and_moves(ax):
    mx.plot.diagram(mx.examples.weather(), least=0.2, ax=ax)
    assert sorted(text.get_text() for text in ax.texts) == ["0.5", "0.5", "0.9", "rainy", "sunny"]
    with pytest.raises(ValueError, match="60 states"):
        mx.plot.diagram(mx.examples.ehrenfest(99))


def test_a_loop_is_labelled_outside_its_state(ax):
    mx.plot.diagram(mx.examples.weather(), ax=ax)
    places = {text.get_text(): complex(*text.get_position()) for text in ax.texts}
    assert abs(places["0.9"] - places["sunny"]) > ax.patches[0].radius
    with pytest.raises(ValueError, match="no place for state 'rainy'"):
        mx.plot.diagram(mx.examples.weather(), positions={"sunny": (0, 0)})


def test_convergence_is_geometric(ax):
    steps, distances = mx.plot.convergence(mx.examples.weather(), 9, ax=ax).lines[0].get_data()
    assert_allclose(distances, [5 / 6 * 0.4**step for step in steps])


def test_a_trellis_shows_the_viterbi_path(ax):
    casino, rolls = mx.examples.casino(), "1234512345666666666"
    drawn = mx.plot.trellis(casino, rolls, ax=ax).lines[0].get_ydata()
    assert_array_equal(drawn, casino.viterbi(rolls).indices)
