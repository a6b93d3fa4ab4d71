import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

import markovx as mx


@pytest.mark.parametrize(("smoothing", "label"), [(0, "log-likelihood"), (1, "objective")])
def test_history(smoothing, label):
    fit = mx.examples.casino().refit("1266366645" * 5, smoothing=smoothing)
    ax = mx.plot.history(fit, ax=Figure().add_subplot())
    assert_array_equal(ax.lines[0].get_ydata(), fit.history)
    assert ax.get_ylabel() == label


def test_a_fit_without_iterations_is_refused():
    with pytest.raises(ValueError, match="no history"):
        mx.plot.history(mx.Fit(model=None, log_likelihood=0.0, n_parameters=1, n_observations=1))
