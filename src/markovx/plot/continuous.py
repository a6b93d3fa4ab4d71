"""Pictures of a chain in continuous time."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from markovx._core.arguments import items_of, require
from markovx._core.names import Names
from markovx.ctmc.model import CTMC
from markovx.ctmc.paths import Path
from markovx.ctmc.transient import read_times
from markovx.plot.style import MOST_NAMES, PLAIN, axes_or_new, state_colours, state_legend

_POINTS = 201


def jumps(path: Path, *, states: Sequence[Hashable] | None = None, ax: Axes | None = None) -> Axes:
    """Draw a simulated path as steps, and return the axes.

    `states` gives the order of the levels. By default, numbers stand at their own heights, and
    other names in the order of their first visits.

    Examples
    --------
    >>> import markovx as mx
    >>> from matplotlib.figure import Figure
    >>> life = mx.examples.illness_death().sample(80, rng=0)
    >>> mx.plot.jumps(life, ax=Figure().add_subplot()).get_xlabel()
    'time'
    """
    require(path, Path, "path", "one path from CTMC.sample")
    listed = items_of(dict.fromkeys(path.states.tolist()) if states is None else states, "states")
    names, ax = Names(listed, len(listed), "state"), axes_or_new(ax)
    levels = np.array([names.index(name) for name in path.states.tolist()])
    if states is None and all(isinstance(name, int | float) for name in names):
        levels = path.states.astype(np.float64)
    else:
        shown = range(0, len(names), -(-len(names) // MOST_NAMES))
        ax.set_yticks(shown, [str(names.values[i]) for i in shown], **PLAIN)
    end = path.duration if np.isfinite(path.duration) else 1.1 * path.times[-1]
    ax.step(np.append(path.times, end), np.append(levels, levels[-1]), where="post")
    ax.set(xlabel="time", ylabel="state")
    return ax


def over_time(model: CTMC, t: Any, *, start: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the state probabilities until `t`, or at a sequence of times, and return the axes.

    Of very many states, those that become the most probable are drawn.

    Examples
    --------
    >>> import markovx as mx
    >>> from matplotlib.figure import Figure
    >>> len(mx.plot.over_time(mx.examples.illness_death(), 50, ax=Figure().add_subplot()).lines)
    3
    """
    require(model, CTMC, "model", "a CTMC")
    given = read_times(t)
    if not (given.size and np.isfinite(given).all()):
        raise ValueError(f"t is {t!r}, but a plot needs one or more finite times.")
    times = np.sort(given) if given.ndim else np.linspace(0, float(given), _POINTS)
    rows, ax = model.distribution(times, start=start), axes_or_new(ax)
    shown = np.sort(np.argsort(-rows.max(axis=0), kind="stable")[:MOST_NAMES])
    for state, colour in zip(shown, state_colours(len(shown)), strict=True):
        ax.plot(times, rows[:, state], color=tuple(colour))
    state_legend(ax, [model.states[state] for state in shown.tolist()])
    ax.set(xlabel="time", ylabel="probability")
    return ax
