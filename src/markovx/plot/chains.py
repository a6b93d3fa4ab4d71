"""Plots of Markov chains."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np

from markovx._core.arguments import whole_number
from markovx.chain.base import FiniteChain
from markovx.chain.graphs import as_graph, sources_of
from markovx.chain.model import MarkovChain
from markovx.plot.style import axes_or_new, escaped, state_colours

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_DRAWN_STATES = 60
_MAX_LABELLED_MOVES = 40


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
    ax = axes_or_new(ax)

    weights, states = as_graph(chain._weights), chain.states
    moves = zip(sources_of(weights).tolist(), weights.indices.tolist(), weights.data, strict=True)
    shown = {(states[i], states[j]): weight for i, j, weight in moves if weight > max(least, 0)}
    graph: Any = nx.DiGraph()
    graph.add_nodes_from(states)
    graph.add_edges_from(shown)
    places: Any = nx.circular_layout(graph) if positions is None else positions
    closed = [found.states for found in chain.classes if found.recurrent]
    colours = {
        state: colour
        for members, colour in zip(closed, state_colours(len(closed)), strict=True)
        for state in members
    }
    size = 2400 if len(states) <= 8 else 19_200 // len(states)
    style: Any = {"node_size": size, "connectionstyle": "arc3,rad=0.15", "ax": ax}
    fills: Any = [colours.get(state, (0.6, 0.6, 0.6, 1)) for state in states]
    nx.draw_networkx_nodes(graph, places, node_size=size, node_color=fills, alpha=0.4, ax=ax)
    nx.draw_networkx_labels(
        graph, places, {state: escaped(state) for state in states}, font_size=9, ax=ax
    )
    heaviest = max(shown.values(), default=1)
    widths = [0.5 + 2 * weight / heaviest for weight in shown.values()]
    nx.draw_networkx_edges(graph, places, list(shown), width=widths, edge_color="0.35", **style)
    if len(shown) <= _MAX_LABELLED_MOVES:
        labels = {move: f"{weight:.3g}" for move, weight in shown.items()}
        nx.draw_networkx_edge_labels(graph, places, labels, font_size=8, rotate=False, **style)
    ax.margins(0.15)
    ax.set_axis_off()
    return ax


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
