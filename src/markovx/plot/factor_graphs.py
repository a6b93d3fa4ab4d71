"""Pictures of a Markov random field's graph, and of its marginals."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from markovx._core.arguments import require
from markovx._core.errors import DataError
from markovx.mrf.network.model import MRF
from markovx.mrf.network.results import Marginals
from markovx.plot.style import (
    PLAIN,
    axes_or_new,
    escaped,
    ink,
    paper,
    read_positions,
    state_colours,
    tinted,
)

MAX_DRAWN_VARIABLES = 400
MAX_NAMED_VARIABLES = 60
_LEAST_NAMED_SHARE = 0.08


def network(
    model: MRF,
    *,
    highlight: Any = (),
    positions: Mapping[Hashable, tuple[float, float]] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the variables, with a line between two that share a factor, and return the axes.

    Parameters
    ----------
    model : MRF
        Of up to 400 variables. Up to 60 are named.
    highlight : a variable, or several
        These have one colour, and their Markov blanket has another.
    positions : dict, optional
        The (x, y) of each variable. By default, networkx lays them out.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import markovx as mx
    >>> _ = mx.plot.network(mx.examples.voters(), highlight="Ann")
    """
    require(model, MRF, "model", "an MRF")
    names = model.variables.names
    if len(names) > MAX_DRAWN_VARIABLES:
        raise ValueError(
            f"A picture can show {MAX_DRAWN_VARIABLES} variables, and this has {len(names):,}. "
            "Draw a part of model.to_networkx()."
        )
    if positions is None:
        from networkx import spring_layout

        positions = dict(spring_layout(model.to_networkx(), seed=0))
    x, y = read_positions(positions, names, "variable").T
    colours = np.full((len(names), 4), [*ink(0.15), 1])
    for colour, chosen in zip(
        state_colours(2), (highlight, list(model.markov_blanket(highlight))), strict=True
    ):
        colours[model.variables.select(chosen)] = tinted(colour)
    ax, is_named = axes_or_new(ax), len(names) <= MAX_NAMED_VARIABLES
    lines = [(positions[first], positions[second]) for first, second in model.edges]
    ax.add_collection(LineCollection(lines, colors=[ink(0.5)], linewidths=1, zorder=1))
    ax.scatter(x, y, s=min(9000 / len(names), 1500), c=colours, edgecolors=[ink(0.7)], zorder=2)
    for name, *place in zip(names, x, y, strict=True) if is_named else ():
        ax.text(place[0], place[1], str(name), ha="center", va="center", fontsize=8, **PLAIN)
    ax.margins(0.12)
    ax.set_axis_off()
    return ax


def marginals(
    result: Marginals, *, variables: Iterable[Hashable] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a bar for each of up to 60 `variables`, divided among its values, and return the axes.

    Examples
    --------
    >>> import markovx as mx
    >>> _ = mx.plot.marginals(mx.examples.voters().marginals(evidence={"Ann": "yes"}))
    """
    if not isinstance(result, Marginals):
        raise DataError(f"Cannot draw this {type(result).__name__}. Give an MRF's marginals().")
    chosen = range(len(result)) if variables is None else result.variables.select(variables)
    if not 1 <= len(chosen) <= MAX_NAMED_VARIABLES:
        raise ValueError(
            f"A picture can show 1 to {MAX_NAMED_VARIABLES} variables, not {len(chosen):,}. "
            "Choose some with variables=."
        )
    names = [result.variables.names.values[i] for i in chosen]
    ax = axes_or_new(ax, (6.4, 1 + 0.3 * len(names)), grid=False)
    colours = tinted(state_colours(max(len(result[name]) for name in names)))
    for row, name in enumerate(names):
        shares = result[name]
        lefts = shares.cumsum() - shares
        ax.barh(row, shares, left=lefts, color=colours[: len(shares)], edgecolor=paper())
        for i in np.flatnonzero(shares >= _LEAST_NAMED_SHARE).tolist():
            text = str(result.variables[name][i])
            ax.text(lefts[i] + shares[i] / 2, row, text, ha="center", va="center", **PLAIN)
    ax.set_yticks(range(len(names)), list(map(escaped, names)))
    label = "probability" if result.exact else f"probability (approximate, by {result.method})"
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xlabel=label)
    return ax
