"""Plots of Markov chains."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path

from markovx._core.arguments import whole_number
from markovx.chain.base import FiniteChain
from markovx.chain.graphs import as_graph, sources_of
from markovx.chain.model import MarkovChain
from markovx.plot.style import axes_or_new, escaped, state_colours

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_DRAWN_STATES = 60
_MAX_LABELLED_MOVES = 40
_WEIGHT_STYLE = {"fontsize": 7, "bbox": {"color": "white", "pad": 0.3}}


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
    if chain.n_states > MAX_DRAWN_STATES:
        raise ValueError(
            f"A diagram can show {MAX_DRAWN_STATES} states, and the chain has {chain.n_states:,}. "
            "Use matplotlib's spy() on its matrix."
        )
    places = _places(chain, positions)
    ax = axes_or_new(ax)

    apart = np.abs(places[:, np.newaxis] - places)
    radius = 0.22 * apart[apart > 0].min() if apart.any() else 0.3
    closed = [found.states for found in chain.classes if found.recurrent]
    colours = {
        state: colour
        for members, colour in zip(closed, state_colours(len(closed)), strict=True)
        for state in members
    }
    text: Any = {"ha": "center", "va": "center", "fontsize": 9 if len(places) <= 12 else 6}
    for state, place in zip(chain.states, places, strict=True):
        ax.add_patch(Circle(_xy(place), radius, color=colours.get(state, "0.6"), alpha=0.4))
        ax.text(*_xy(place), escaped(state), **text)

    weights = as_graph(chain._weights)
    moves = zip(sources_of(weights), weights.indices, weights.data, strict=True)
    shown = [(i, j, weight) for i, j, weight in moves if weight > max(least, 0)]
    heaviest = max((weight for _, _, weight in shown), default=1)
    for i, j, weight in shown:
        curve, label_place = _curve(places[i], places[j], places.mean(), radius)
        path = Path([*map(_xy, curve)], [Path.MOVETO, *[Path.CURVE4] * 3])
        style: Any = {"color": "0.35", "linewidth": 0.5 + 1.5 * weight / heaviest}
        ax.add_patch(FancyArrowPatch(path=path, arrowstyle="-|>", mutation_scale=10, **style))
        ax.update_datalim([*map(_xy, curve)])
        if len(shown) <= _MAX_LABELLED_MOVES:
            ax.text(*_xy(label_place), f"{weight:.3g}", **text | _WEIGHT_STYLE)
    ax.autoscale_view()
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


def _places(chain: FiniteChain, positions: Mapping[Hashable, tuple[float, float]] | None) -> Any:
    """Return each state's place as a complex number."""
    if positions is None:
        return -np.exp(-2j * np.pi * np.arange(chain.n_states) / chain.n_states)
    if missing := [state for state in chain.states if state not in positions]:
        raise ValueError(f"positions has no place for state {missing[0]!r}. Give each an (x, y).")
    return np.array([complex(*positions[state]) for state in chain.states])


def _curve(
    source: complex, target: complex, centre: complex, radius: float
) -> tuple[list[complex], complex]:
    """Return a move's Bezier points, from rim to rim, and the place for its label."""
    if source == target:  # a loop points away from the other states
        out = radius * (np.exp(1j * np.angle(source - centre)) if source != centre else 1j)
        turn = np.exp(0.45j)
        spokes = out * turn, 2.3 * out * turn, 2.3 * out / turn, out / turn
        return [source + spoke for spoke in spokes], source + 2.4 * out
    # Every move bows to its left, which parts it from its reverse.
    along, turn = radius * (target - source) / abs(target - source), np.exp(0.3j)
    first, last = source + along * turn, target - along / turn
    third, bow = (last - first) / 3, 0.25j * along
    label_place = first + (1.4 if abs(third) < 1.2 * radius else 0.9) * third + 0.75 * bow
    return [first, first + third + bow, last - third + bow, last], label_place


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
    last = whole_number(steps, "steps", least=1)
    times = sorted({last * k // 200 for k in range(201)})
    ax = axes_or_new(ax)
    for start in [None] if starts is None else starts:
        distances = chain.distance_to_stationary(times, start=start)
        label = "worst start" if start is None else f"from {escaped(start)}"
        ax.semilogy(times, np.maximum(distances, np.finfo(float).eps), label=label)
    ax.set(xlabel="step", ylabel="total variation distance")
    ax.legend()
    return ax
