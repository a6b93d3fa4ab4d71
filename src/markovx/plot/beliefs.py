"""Pictures of a POMDP's value function, and of its bounds closing."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from markovx._core.arguments import items_of, require
from markovx._core.names import Names
from markovx.plot.style import PLAIN, axes_or_new, ink, legend, state_colours, state_legend
from markovx.pomdp.policy import AlphaPolicy
from markovx.pomdp.reading import read_beliefs
from markovx.pomdp.results import Solution

_POINTS = 1001
_MOST_FAINT_LINES = 200


def alpha_vectors(policy: AlphaPolicy, *, between: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the value along a line of beliefs, coloured by action, and return the axes.

    Parameters
    ----------
    policy : AlphaPolicy
    between : pair of beliefs or of states' names, optional
        The ends of the line. Needed unless there are two states.
    ax : Axes, optional

    Examples
    --------
    >>> import markovx as mx
    >>> from matplotlib.figure import Figure
    >>> policy = mx.examples.tiger().solve().policy
    >>> mx.plot.alpha_vectors(policy, ax=Figure().add_subplot()).get_xlabel()
    'probability of tiger-right'
    """
    require(policy, AlphaPolicy, "policy", "an AlphaPolicy, such as a solution's policy")
    states = Names(policy.states, len(policy.states), "state")
    between = policy.states if between is None else items_of(between, "between")
    if len(between) != 2:
        raise ValueError(f"A line has 2 ends, not {len(between)}. Name two states in between=.")
    ends = np.array([read_beliefs(end, states)[0][0] for end in between])
    shares = np.linspace(0, 1, _POINTS)
    edges = policy.alphas @ ends.T
    heights = edges @ [1 - shares, shares]
    best = heights.argmin(axis=0) if policy.minimize else heights.argmax(axis=0)
    names = policy.actions[best].tolist()
    actions = list(dict.fromkeys(names))
    colours = state_colours(len(actions))[[actions.index(name) for name in names]]
    surface = np.column_stack([shares, heights[best, np.arange(_POINTS)]])
    ax = axes_or_new(ax)
    for k in np.unique(best)[:_MOST_FAINT_LINES]:
        ax.plot([0, 1], edges[k], color=colours[np.argmax(best == k)], linewidth=0.6, alpha=0.5)
    pieces = list(np.stack([surface[:-1], surface[1:]], axis=1))
    ax.add_collection(LineCollection(pieces, colors=colours[:-1], linewidths=3, capstyle="round"))
    low, high = surface[:, 1].min(), surface[:, 1].max()
    margin = (high - low or 1) / 4
    ax.set(xlim=(0, 1), ylim=(low - margin, high + margin))
    is_state = states.find(between[1]) is not None
    ax.set_xlabel(f"probability of {between[1]}" if is_state else "share of the second", **PLAIN)
    ax.set_ylabel("cost" if policy.minimize else "value")
    state_legend(ax, actions)
    return ax


def bounds(solution: Solution, *, ax: Axes | None = None) -> Axes:
    """Draw a POMDP solver's bounds against time, and return the axes.

    Examples
    --------
    >>> import markovx as mx
    >>> from matplotlib.figure import Figure
    >>> mx.plot.bounds(mx.examples.tiger().solve(), ax=Figure().add_subplot()).get_xlabel()
    'seconds'
    """
    require(solution, Solution, "solution", "a result of POMDP.solve")
    history, ax = solution.history, axes_or_new(ax)
    # The first row has only the rewards' range, which would dwarf the rest.
    seconds, lower, upper = history.seconds[1:], history.lower[1:], history.upper[1:]
    ax.fill_between(seconds, lower, upper, step="post", color=ink(0.5), alpha=0.15, linewidth=0)
    ax.step(seconds, upper, where="post", label="upper bound")
    ax.step(seconds, lower, where="post", label="lower bound")
    ax.set_xscale("log" if seconds[-1] > 100 * seconds[0] else "linear")
    ax.set(xlabel="seconds", ylabel="value at the initial belief")
    legend(ax)
    return ax
