"""The look that all plots share: axes, colours, legends, and users' names as plain text."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import to_rgb, to_rgba, to_rgba_array
from matplotlib.legend import Legend
from matplotlib.patches import Patch

from markovx._core.arguments import require
from markovx._core.errors import DataError
from markovx._core.labelled import read_numbers
from markovx._core.palette import STATE_COLOURS
from markovx._kernels.layout import Floats

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""The properties of a text that shows "$5 to $10" as it is."""

MOST_NAMES = 24  # more than this would not be legible in a legend or along an axis
VALUES = "cividis"  # a ramp from blue to yellow that colour-blind readers see alike

_SIZE = (7.0, 4.0)


def axes_or_new(
    ax: Axes | None, size: tuple[float, float] | None = None, *, grid: bool = True
) -> Axes:
    """Return the given axes, or those of a new figure, in the shared look if they are empty."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size or _SIZE, layout="constrained").add_subplot()
    require(ax, Axes, "ax", "one matplotlib Axes")
    if not ax.has_data():
        ax.set_prop_cycle(color=_cycle())
        ax.spines[:].set_color(ink(0.35))
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(which="both", color=ink(0.35), labelsize="small")
        if grid:
            ax.grid(axis="y", color=ink(0.1), linewidth=0.8)
            ax.set_axisbelow(True)
    return ax


def ink(strength: float) -> tuple[float, float, float]:
    """Return a grey between the background (0) and the text (1), in a light or a dark style."""
    text, ground = np.array(to_rgb(rcParams["text.color"])), np.array(paper())
    red, green, blue = (strength * text + (1 - strength) * ground).tolist()
    return red, green, blue


def paper() -> tuple[float, float, float]:
    """Return the colour of the background."""
    *_, opacity = to_rgba(rcParams["axes.facecolor"])
    return to_rgb(rcParams["axes.facecolor"] if opacity else "white")


def state_colours(n_states: int) -> Floats:
    """Return a distinct RGBA row for each state. Too many for the palette are spread on a ramp."""
    if n_states <= len(cycle := _cycle()):
        return to_rgba_array(cycle[:n_states])
    ramp = np.asarray(colormaps["viridis"](np.linspace(0, 1, n_states)))
    # Neighbours take colours from opposite halves, so that they differ in lightness too.
    order = np.arange(n_states)
    return np.asarray(ramp[order // 2 + order % 2 * ((n_states + 1) // 2)])


def tinted(colours: Floats) -> Floats:
    """Return RGBA colours halfway to the background's, so that text on them is legible."""
    return np.asarray((colours + np.array([*paper(), 1])) / 2)


def _cycle() -> list[Any]:
    """Return the explorer's colours, unless the user's style has its own."""
    chosen = rcParams["axes.prop_cycle"]
    is_default = chosen == rcParamsDefault["axes.prop_cycle"]
    return list(STATE_COLOURS if is_default else chosen.by_key().get("color", STATE_COLOURS))


def legend(ax: Axes, *entries: Any, **options: Any) -> Legend:
    """Put a legend beside the axes, or within them if their figure would make no room for it."""
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    if "loc" not in options and ax.figure.get_layout_engine() is None:
        place = {"loc": "best", "edgecolor": "none"}
    return ax.legend(*entries, fontsize="small", **place | options)


def colour_bar(ax: Axes, picture: ScalarMappable, label: str) -> None:
    """Put a picture's scale beside the axes."""
    bar = ax.figure.colorbar(picture, ax=ax, label=label, fraction=0.05, pad=0.02, aspect=25)
    bar.ax.spines[:].set_visible(False)
    bar.ax.tick_params(color=ink(0.35), labelsize="small")


def state_legend(ax: Axes, states: Sequence[Hashable]) -> None:
    """Name the states' colours in a legend."""
    if not 0 < len(states) <= MOST_NAMES:
        return
    patches = [Patch(color=tuple(colour)) for colour in state_colours(len(states))]
    blanks = ["state"] * len(states)  # a legend would drop a name that starts with "_"
    drawn = legend(ax, patches, blanks, ncols=1 + (len(states) > MOST_NAMES // 2))
    for text, state in zip(drawn.get_texts(), states, strict=True):
        text.set(text=str(state), **PLAIN)


def read_pair(value: Any, what: str) -> tuple[float, float]:
    """Return a place or a step, as two finite numbers."""
    pair = read_numbers(value, what)
    if pair.shape != (2,) or not np.isfinite(pair).all():
        raise DataError(f"{what} is {reprlib.repr(value)}, but must be two finite numbers.")
    return pair[0], pair[1]


def read_positions(positions: Any, names: Iterable[Hashable], what: str) -> Floats:
    """Return the (x, y) of each name, which is that of a `what`."""
    require(positions, Mapping, "positions", "a dict of (x, y)")
    if missing := [name for name in names if name not in positions]:
        raise DataError(f"positions has no place for {what} {missing[0]!r}. Give each an (x, y).")
    return np.array([read_pair(positions[name], f"positions[{name!r}]") for name in names])


def escaped(name: object) -> str:
    """Return a name as text that is shown as it is, for calls that cannot take `PLAIN`."""
    return str(name).replace("$", r"\$")
