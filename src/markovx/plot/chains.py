"""Plots of Markov chains."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from markovx._core.arguments import items_of, real_number, require, whole_number
from markovx.chain.base import FiniteChain
from markovx.chain.graphs import as_graph, sources_of
from markovx.chain.model import MarkovChain
from markovx.plot.style import (
    PLAIN,
    axes_or_new,
    escaped,
    ink,
    legend,
    paper,
    read_positions,
    state_colours,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_DRAWN_STATES = 60
_MAX_LABELLED_MOVES = 40
_LABEL_SPOTS = np.array([0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74])  # shares of the way


def diagram(
    chain: FiniteChain,
    *,
    positions: Mapping[Hashable, tuple[float, float]] | None = None,
    least: float = 0.0,
    ax: Axes | None = None,
) -> Axes:
    """Draw the states and the moves. Each closed class has a colour; transient states are grey.

    Parameters
    ----------
    chain : MarkovChain
        Of up to 60 states.
    positions : dict, optional
        The (x, y) of each state. By default they lie on a circle.
    least : float, default 0
        Moves of no more than this weight are left out.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import markovx as mx
    >>> _ = mx.plot.diagram(mx.examples.weather())
    """
    require(chain, FiniteChain, "chain", "a MarkovChain or a CTMC")
    least = max(real_number(least, "least", least=-np.inf, most=np.inf), 0)
    if chain.n_states > MAX_DRAWN_STATES:
        raise ValueError(
            f"A diagram can show {MAX_DRAWN_STATES} states, and the chain has {chain.n_states:,}. "
            "Use matplotlib's spy() on its matrix."
        )
    places = _places(chain, positions)
    side = min(5 + len(places) / 6, 10)
    is_flat = np.ptp(places.imag) <= np.ptp(places.real) / 100
    ax = axes_or_new(ax, (side + 1, side / 2) if is_flat else (side, side), grid=False)

    apart = np.abs(places[:, np.newaxis] - places)
    radius = 0.22 * apart[apart > 0].min() if apart.any() else 0.3
    closed = [found.states for found in chain.classes if found.recurrent]
    colours = {
        state: colour
        for members, colour in zip(closed, state_colours(len(closed)), strict=True)
        for state in members
    }
    text: Any = {"ha": "center", "va": "center", **PLAIN}
    names = []
    for state, place in zip(chain.states, places, strict=True):
        edge = colours.get(state, ink(0.5))
        fill = to_rgba(edge, 0.22)
        ax.add_patch(Circle(_xy(place), radius, facecolor=fill, edgecolor=edge, linewidth=1.5))
        names.append(ax.text(*_xy(place), str(state), fontsize=10, **text))

    weights = as_graph(chain._weights)
    moves = zip(sources_of(weights), weights.indices, weights.data, strict=True)
    shown = [(i, j, weight) for i, j, weight in moves if weight > least]
    heaviest = max((weight for _, _, weight in shown), default=1)
    curves = [_curve(places[i], places[j], places.mean(), radius, is_flat) for i, j, _ in shown]
    for curve, (_, _, weight) in zip(curves, shown, strict=True):
        path = Path([*map(_xy, curve)], [Path.MOVETO, *[Path.CURVE4] * 3])
        style: Any = {"color": ink(0.55), "linewidth": 0.5 + 1.5 * weight / heaviest}
        ax.add_patch(FancyArrowPatch(path=path, arrowstyle="-|>", mutation_scale=10, **style))
        ax.update_datalim([*map(_xy, _along(curve, _LABEL_SPOTS))])
    ax.margins(0.06)
    ax.autoscale_view()
    ax.set_aspect("equal")
    ax.set_axis_off()

    point = (
        np.divide(ax.viewLim.size, ax.bbox.size).max() * ax.figure.dpi / 72
    )  # in the data's units
    for name in names:
        width = name.get_window_extent().width * 72 / ax.figure.dpi * point
        name.set_fontsize(np.clip(10 * 1.8 * radius / max(width, point), 6, 10))
    if len(shown) <= _MAX_LABELLED_MOVES:
        pill = {"boxstyle": "round,pad=0.15", "facecolor": paper(), "linewidth": 0}
        for spot, (_, _, weight) in zip(_label_spots(curves, point), shown, strict=True):
            ax.text(*_xy(spot), f"{weight:.3g}", fontsize=7.5, bbox=pill, **text)
    return ax


def _label_spots(curves: list[list[complex]], point: float) -> list[complex]:
    """Return for each curve a spot that is clear of earlier labels, and on few other curves."""
    spots: list[complex] = []
    traces = np.array([_along(curve, np.linspace(0, 1, 60)) for curve in curves])
    for curve in curves:
        choices = _along(curve, _LABEL_SPOTS)
        gaps = (choices[:, np.newaxis] - np.array(spots)) / point
        clearance = np.maximum(abs(gaps.real) / 28, abs(gaps.imag) / 12).min(axis=1, initial=1)
        crossings = (abs(np.subtract.outer(choices, traces)).min(axis=2) < 14 * point).sum(axis=1)
        spots.append(choices[np.lexsort([crossings, -clearance])[0]])
    return spots


def _along(curve: list[complex], t: Any) -> Any:
    """Return the points at these shares of the way along a Bezier curve."""
    return np.dot(curve, [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])


def _places(chain: FiniteChain, positions: Mapping[Hashable, tuple[float, float]] | None) -> Any:
    """Return each state's place as a complex number."""
    if positions is None:
        return -np.exp(-2j * np.pi * np.arange(chain.n_states) / chain.n_states)
    return read_positions(positions, chain.states, "state") @ [1, 1j]


def _curve(
    source: complex, target: complex, centre: complex, radius: float, is_flat: bool
) -> list[complex]:
    """Return a move's Bezier points, from rim to rim."""
    if source == target:  # a loop points away from the other states
        out = radius * (1j if is_flat else np.exp(1j * np.angle(source - centre)))
        turn = np.exp(0.45j)
        spokes = out * turn, 2.8 * out * turn, 2.8 * out / turn, out / turn
        return [source + spoke for spoke in spokes]
    # Every move bows to its left, which parts it from its reverse.
    along, turn = radius * (target - source) / abs(target - source), np.exp(0.3j)
    first, last = source + along * turn, target - along / turn
    third, bow = (last - first) / 3, 0.25j * along
    return [first, first + third + bow, last - third + bow, last]


def _xy(place: complex) -> tuple[float, float]:
    return place.real, place.imag


def convergence(
    chain: MarkovChain,
    steps: int,
    *,
    starts: Iterable[Hashable] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the distance to the stationary distribution against the step, on a log scale.

    Parameters
    ----------
    chain : MarkovChain
    steps : int
        The last step.
    starts : list of names, optional
        A line for each. By default there is one, for the worst start at each step.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import markovx as mx
    >>> _ = mx.plot.convergence(mx.examples.weather(), 20, starts=["sunny", "rainy"])
    """
    require(chain, MarkovChain, "chain", "a MarkovChain")
    last = whole_number(steps, "steps", least=1)
    times = sorted({last * k // 200 for k in range(201)})
    ax = axes_or_new(ax)
    for start in [None] if starts is None else items_of(starts, "starts"):
        distances = chain.distance_to_stationary(times, start=start)
        label = "worst start" if start is None else f"from {escaped(start)}"
        ax.semilogy(times, np.maximum(distances, np.finfo(float).eps), label=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="step", ylabel="total variation distance")
    legend(ax)
    return ax
