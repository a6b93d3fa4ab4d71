import numpy as np
import pytest
from matplotlib.figure import Figure

import markovx as mx


def test_cells_show_values_and_arrows_point_the_way():
    solution = mx.examples.grid_world(["..", "#G"]).solve()
    ax = mx.plot.policy_grid(solution, ax=Figure().add_subplot())
    image, arrows = ax.images[0].get_array(), ax.collections[0]
    assert image.mask.tolist() == [[False, False], [True, False]]
    np.testing.assert_array_equal(image.compressed(), solution.values)
    assert (arrows.U.tolist(), arrows.V.tolist()) == ([1, 0], [0, 1])


def test_other_states_need_a_shape():
    solution = mx.examples.forest(5).solve_finite(2)
    with pytest.raises(ValueError, match="shape="):
        mx.plot.policy_grid(solution)
    ax = mx.plot.policy_grid(solution, shape=(2, 2), time=1, ax=Figure().add_subplot())
    assert [text.get_text() for text in ax.texts] == ["1", "1", "1"]


def test_marks_show_on_light_cells_and_skip_ties_among_allowed_actions():
    rooms = mx.examples.four_rooms()
    plan = rooms.with_options(mx.examples.hallway_options(), primitives=False)
    ax = mx.plot.policy_grid(plan.solve(), ax=Figure().add_subplot())
    inks = {text.get_position(): text.get_color() for text in ax.texts}
    assert (inks[8, 7], inks[0, 0]) == ("black", "white")
    assert ax.collections[0].N == 0
