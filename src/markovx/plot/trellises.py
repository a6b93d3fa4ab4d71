"""The trellis of a hidden Markov model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from markovx._core.arguments import require
from markovx._core.errors import DataError
from markovx._core.observations import read_observations
from markovx.hmm.model import HMM
from markovx.plot.style import (
    MOST_NAMES,
    PLAIN,
    axes_or_new,
    colour_bar,
    ink,
    legend,
    paper,
    state_colours,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NODES = 5_000
_LETTER_POINTS = 6.5


def trellis(model: HMM, x: Any, *, ax: Axes | None = None) -> Axes:
    """Draw states against steps: the best way into each, the Viterbi path, and the posteriors.

    Parameters
    ----------
    model : HMM
    x : one sequence
        Of up to 5,000 steps times states.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import markovx as mx
    >>> _ = mx.plot.trellis(mx.examples.casino(), "1234566666")
    """
    require(model, HMM, "model", "an HMM")
    data = read_observations(x, model.emissions.shape)
    if data.is_batch or not 0 < data.n_steps * model.n_states <= MAX_NODES:
        raise DataError(
            f"A trellis shows one sequence, of 1 to {MAX_NODES // model.n_states:,} steps for this "
            f"model, and the data has {data.n_steps:,}. Give a slice of one sequence."
        )
    ax = axes_or_new(ax, (9.0, min(2.2 + 0.3 * model.n_states, 8.0)), grid=False)

    predecessors = model.trellis(x).predecessors
    steps, states = np.nonzero(predecessors >= 0)
    ends = np.column_stack([steps - 1, predecessors[steps, states], steps, states])
    ax.add_collection(LineCollection(list(ends.reshape(-1, 2, 2)), colors=[ink(0.3)], linewidths=1))
    blue, orange = map(tuple, state_colours(2))
    ax.plot(model.viterbi(x).indices, color=orange, linewidth=2.5, label="Viterbi path")
    posteriors = model.posteriors(x)
    steps, states = np.indices(posteriors.shape)
    room = np.divide(ax.bbox.size, posteriors.shape) * 72 / ax.figure.dpi  # in points, for a node
    diameter = np.clip(0.7 * room.min(), 1, 11)
    style: dict[str, Any] = {"edgecolors": [ink(0.55)], "linewidths": diameter / 14, "zorder": 3}
    shades = LinearSegmentedColormap.from_list("posterior", [paper(), blue])
    nodes = ax.scatter(steps, states, diameter**2, posteriors, cmap=shades, vmin=0, vmax=1, **style)
    colour_bar(ax, nodes, "posterior probability")
    named = range(0, model.n_states, -(-model.n_states // MOST_NAMES))
    ax.set_yticks(named, [str(model.states[i]) for i in named], **PLAIN)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="step", ylim=(model.n_states - 0.5, -0.5))
    if data.n_steps <= 40 and not model.emissions.shape:
        seen = data.stretch(0, 0, data.n_steps)
        labels = [f"{step:.3g}" if isinstance(step, float) else str(step) for step in seen]
        is_tight = max(map(len, labels)) * _LETTER_POINTS > room[0]
        ax.set_xticks(range(data.n_steps), labels, rotation=90 * is_tight, **PLAIN)
        ax.set_xlabel("observation")
    legend(ax, loc="lower right", borderaxespad=0)
    return ax
