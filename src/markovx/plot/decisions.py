"""A picture of a decision process whose states are the cells of a grid."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from markovx._core.arguments import check_result_size, items_of, require, whole_number
from markovx._core.names import Names
from markovx.mdp.results import AverageSolution, Learned, Solution
from markovx.plot.style import PLAIN, VALUES, axes_or_new, colour_bar, ink, read_pair

_ARROWS: dict[Hashable, tuple[int, int]] = {
    **dict.fromkeys(["up", "north"], (-1, 0)),
    **dict.fromkeys(["right", "east"], (0, 1)),
    **dict.fromkeys(["down", "south"], (1, 0)),
    **dict.fromkeys(["left", "west"], (0, -1)),
}
_LUMINANCE = 0.299, 0.587, 0.114
_MOST_MARKS = 2_500  # more would hide the values


def policy_grid(
    solution: Solution | AverageSolution | Learned,
    *,
    shape: tuple[int, int] | None = None,
    arrows: Mapping[Hashable, tuple[int, int]] | None = None,
    time: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Colour each cell by its value (or bias), mark its action, and return the axes.

    A cell whose several allowed actions are equally good has no mark.

    Parameters
    ----------
    solution
        Of a model whose states are named (row, column).
    shape : (int, int), optional
        For other names: the first states fill a grid of this shape, row by row.
    arrows : dict, optional
        Each action's step in rows and columns. "up", "north" and the like are known. An action
        with no arrow is shown by its position among the actions.
    time : int
        Which step of a finite horizon to show.

    Examples
    --------
    >>> import markovx as mx
    >>> from matplotlib.figure import Figure
    >>> solution = mx.examples.four_rooms().solve()
    >>> mx.plot.policy_grid(solution, ax=Figure().add_subplot()).images[0].get_array().shape
    (11, 11)
    """
    require(solution, Solution | AverageSolution | Learned, "solution", "a solution of an MDP")
    require(arrows, Mapping | None, "arrows", "a dict of steps")
    is_average = isinstance(solution, AverageSolution)
    values = solution.bias if isinstance(solution, AverageSolution) else solution.values
    choices, q = solution.indices, solution.q
    if choices.ndim > 1:
        if time not in range(len(choices)):
            raise ValueError(f"time is {time!r}, but the horizon is {len(choices)}.")
        values, choices, q = values[time], choices[time], q[time]
    rows, columns = _cells(solution._states, shape)
    n, size = len(rows), (int(rows.max()) + 1, int(columns.max()) + 1)
    check_result_size(8 * size[0] * size[1], "The picture")
    image = np.full(size, np.nan)
    image[rows, columns] = values[:n]
    ax = axes_or_new(ax, (6.0, 5.0), grid=False)
    ax.set_facecolor(ink(0.12))
    picture = ax.imshow(image, cmap=VALUES)
    colour_bar(ax, picture, "bias" if is_average else "value")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    if n <= _MOST_MARKS:
        known = _ARROWS if arrows is None else arrows
        pairs = [read_pair(known.get(name, (0, 0)), "An arrow") for name in solution._actions]
        steps = np.array(pairs)[choices[:n]]
        matters = _has_a_best(q[:n])
        drawn = matters & steps.any(axis=1)
        brightness = picture.to_rgba(values[:n])[:, :3] @ _LUMINANCE
        inks = np.where(brightness > 0.5, "black", "white")
        style: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1.8, "pivot": "mid"}
        ax.quiver(columns[drawn], rows[drawn], *steps[drawn].T[::-1], color=inks[drawn], **style)
        centred: dict[str, Any] = {"ha": "center", "va": "center", **PLAIN}
        for s in np.flatnonzero(matters & ~drawn):
            ax.text(columns[s], rows[s], str(choices[s]), color=inks[s], **centred)
    return ax


def _has_a_best(q: NDArray[Any]) -> NDArray[Any]:
    """Return which states allow only one action, or some that differ in value."""
    allowed = np.ma.masked_invalid(q)
    return np.asarray((allowed.count(axis=1) == 1) | (allowed.ptp(axis=1) > 0))


def _cells(states: Names, shape: tuple[int, int] | None) -> tuple[NDArray[Any], NDArray[Any]]:
    if shape is not None:
        sides = [whole_number(side, "A side of shape") for side in items_of(shape, "shape")]
        if len(sides) != 2 or not 0 < sides[0] * sides[1] <= len(states):
            raise ValueError(f"shape is {shape}, but there are {len(states)} states to fill it.")
        return np.divmod(np.arange(sides[0] * sides[1]), sides[1])
    for name in states:
        if not (isinstance(name, tuple) and list(map(type, name)) == [int, int] and min(name) >= 0):
            raise ValueError(f"State {reprlib.repr(name)} is not a (row, column). Give shape=.")
    rows, columns = np.array(states.values).T
    return rows, columns
