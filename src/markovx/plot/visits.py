"""A picture of how long a semi-Markov model's states last."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from markovx._core.arguments import whole_number
from markovx._core.errors import ModelError
from markovx.durations import Durations
from markovx.hierarchy.hsmm.model import HSMM
from markovx.plot.style import axes_or_new, state_colours, state_legend

_UNSHOWN = 0.005  # of each state's visits, by default
_MOST_STEPS = 1 << 16


def durations(
    model: HSMM | Durations, *, longest: int | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each state's distribution of durations, and return the axes.

    Parameters
    ----------
    model : HSMM or Durations
    longest : int, optional
        The last duration to show. By default, enough for 99.5% of each state's visits.
    ax : Axes, optional
        By default, those of a new figure.

    Examples
    --------
    >>> import markovx as mx
    >>> from matplotlib.figure import Figure
    >>> mx.plot.durations(mx.examples.activities(), ax=Figure().add_subplot()).get_xlabel()
    'duration (steps)'
    """
    family = model.durations if isinstance(model, HSMM) else model
    if not isinstance(family, Durations):
        raise ModelError(f"This {type(model).__name__} has no durations to draw. Give an HSMM.")
    longest = _reach(family) if longest is None else whole_number(longest, "longest", least=1)
    rows, ax = family.pmf(longest), axes_or_new(ax)
    edges = np.arange(longest + 1) + 0.5
    for row, colour in zip(rows, state_colours(family.n_states), strict=True):
        ax.stairs(row, edges, fill=True, facecolor=(*colour[:3], 0.25), edgecolor=colour, lw=1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="duration (steps)", ylabel="probability", xlim=(edges[0], edges[-1]))
    state_legend(ax, model.states or range(family.n_states))
    return ax


def _reach(family: Durations) -> int:
    """Return the steps within which nearly every visit ends, among the states that are left."""
    is_left = np.isfinite(family.means)
    width = min(int(6 * family.means.max(initial=1, where=is_left)) + family.horizon, _MOST_STEPS)
    return max(int((family.survival(width)[is_left] > _UNSHOWN).any(axis=0).sum()), 1)
