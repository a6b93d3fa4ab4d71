"""A picture of how a fit went."""

from __future__ import annotations

from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from markovx._core.arguments import require
from markovx._core.fit import Fit
from markovx.plot.style import axes_or_new


def history(fit: Fit[Any], *, ax: Axes | None = None) -> Axes:
    """Draw a fit's objective at its start and after each iteration, and return the axes.

    Examples
    --------
    >>> import markovx as mx
    >>> from matplotlib.figure import Figure
    >>> fit = mx.examples.casino().refit("1266366645" * 5)
    >>> mx.plot.history(fit, ax=Figure().add_subplot()).get_xlabel()
    'iteration'
    """
    require(fit, Fit, "fit", "the result of a fit")
    if fit.history is None:
        raise ValueError("This fit has no history to draw, since it was not iterative.")
    ax = axes_or_new(ax)
    ax.plot(fit.history, marker="." if len(fit.history) <= 100 else "")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set_xlabel("iteration" if fit.converged else "iteration (not converged)")
    ax.set_ylabel("log-likelihood" if fit.history[-1] == fit.log_likelihood else "objective")
    return ax
