"""The trellis of a hidden Markov model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.collections import LineCollection

from markovx._core.errors import DataError
from markovx._core.observations import read_observations
from markovx.hmm.model import HMM
from markovx.plot.style import axes_or_new, escaped

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NODES = 5_000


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
    data = read_observations(x, model.emissions.shape)
    if data.is_batch or not 0 < data.n_steps * model.n_states <= MAX_NODES:
        raise DataError(
            f"A trellis shows one sequence, of 1 to {MAX_NODES // model.n_states:,} steps for this "
            f"model, and the data has {data.n_steps:,}. Give a slice of one sequence."
        )
    ax = axes_or_new(ax)

    predecessors = model.trellis(x).predecessors
    steps, states = np.nonzero(predecessors >= 0)
    ends = np.column_stack([steps - 1, predecessors[steps, states], steps, states])
    ax.add_collection(LineCollection(list(ends.reshape(-1, 2, 2)), colors="0.75", linewidths=1))
    ax.plot(model.viterbi(x).indices, color="C1", linewidth=2.5, label="Viterbi path")
    posteriors = model.posteriors(x)
    steps, states = np.indices(posteriors.shape)
    nodes = ax.scatter(
        steps, states, c=posteriors, cmap="Blues", vmin=0, vmax=1, s=90, edgecolors="0.3", zorder=3
    )
    ax.figure.colorbar(nodes, ax=ax, label="posterior probability")
    ax.set_yticks(range(model.n_states), map(escaped, model.states))
    ax.set(xlabel="step", ylim=(model.n_states - 0.5, -0.5))
    if data.n_steps <= 40 and not model.emissions.shape:
        ax.set_xticks(range(data.n_steps), map(escaped, data.stretch(0, 0, data.n_steps)))
        ax.set_xlabel("observation")
    ax.legend()
    return ax
