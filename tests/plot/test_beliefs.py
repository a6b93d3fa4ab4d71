import pytest
from matplotlib.figure import Figure

import markovx as mx


def test_the_surface_is_the_value_function():
    policy = mx.examples.treatment().solve(tolerance=0.1).policy
    ax = mx.plot.alpha_vectors(policy, between=("healthy", "early"), ax=Figure().add_subplot())
    share, height = ax.collections[0].get_segments()[300][0]
    assert height == pytest.approx(policy.value([1 - share, share, 0]))
    with pytest.raises(ValueError, match="between="):
        mx.plot.alpha_vectors(policy)


def test_the_bounds_end_at_the_solution():
    solution = mx.examples.tiger().solve()
    upper, lower = mx.plot.bounds(solution, ax=Figure().add_subplot()).lines
    assert (lower.get_ydata()[-1], upper.get_ydata()[-1]) == (solution.lower, solution.upper)
