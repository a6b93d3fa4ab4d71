"""What the plots share: their axes, the states' colours, and users' names as plain text."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch

from markovx._kernels.layout import Floats

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""The properties of a text that shows "$5 to $10" as it is."""

MOST_NAMES = 24  # more than this would not be legible in a legend or along an axis


def axes_or_new(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    """Return the given axes, or those of a new figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained").add_subplot()


def state_colours(n_states: int) -> Floats:
    """Return a distinct RGBA row for each state: the style's own colours, if there are enough."""
    cycle = rcParams["axes.prop_cycle"].by_key().get("color", [])
    if n_states <= len(cycle):
        return to_rgba_array(cycle[:n_states])
    return np.asarray(colormaps["turbo"](np.linspace(0, 1, n_states)))


def state_legend(ax: Axes, states: Sequence[Hashable]) -> None:
    """Name the states' colours, beside the axes."""
    if not 0 < len(states) <= MOST_NAMES:
        return
    patches = [Patch(color=tuple(colour)) for colour in state_colours(len(states))]
    legend = ax.legend(
        patches,
        ["state"] * len(states),  # a legend would drop a name that starts with "_"
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=1 + (len(states) > MOST_NAMES // 2),
        frameon=False,
    )
    for text, state in zip(legend.get_texts(), states, strict=True):
        text.set(text=str(state), **PLAIN)


def escaped(name: object) -> str:
    """Return a name as text that is shown as it is, for calls that cannot take `PLAIN`."""
    return str(name).replace("$", r"\$")
