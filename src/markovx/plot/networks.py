"""Pictures of a random graph model's fit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from markovx._core.arguments import require
from markovx.mrf.ergm.goodness import Comparison, GoodnessOfFit
from markovx.plot.style import axes_or_new, escaped, ink, legend, state_colours

_MOST_TICKS = 10


def goodness_of_fit(result: GoodnessOfFit, *, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """Draw the observed graph's counts over the middle 50% and 95% of the simulated ones.

    Parameters
    ----------
    result
        What `ERGM.goodness_of_fit` returned.
    axes : four Axes, optional
        For degrees, shared partners, distances and the model's terms. By default, a new figure's.

    Examples
    --------
    >>> import markovx as mx
    >>> model = mx.examples.friendships()
    >>> result = model.goodness_of_fit(model.sample(rng=0), count=20, rng=1)
    >>> mx.plot.goodness_of_fit(result)[0].get_xlabel()
    'degree'
    """
    require(result, GoodnessOfFit, "result", "a result of ERGM.goodness_of_fit")
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.figure(figsize=(9, 6), layout="constrained").subplots(2, 2)
    panels = list(np.ravel(np.array(axes, dtype=object)))
    if len(panels) != 4:
        raise ValueError(f"There are {len(panels)} axes, but this plot needs four.")
    panels = [axes_or_new(panel) for panel in panels]
    _counts(panels[0], result.degree, "degree", "nodes")
    _counts(panels[1], result.shared_partners, "shared partners", "ties")
    _counts(panels[2], result.distance, "distance", "pairs")
    _terms(panels[3], result.statistics)
    legend(panels[0], loc="lower left", bbox_to_anchor=(0, 1), ncols=3, columnspacing=1)
    return panels


def _counts(ax: Axes, comparison: Comparison, across: str, up: str) -> None:
    _bands(ax, comparison.observed, comparison.simulated)
    last = len(comparison.labels) - 1
    ticks = range(last, -1, -(1 + last // _MOST_TICKS))[::-1]
    labels = ["none" if comparison.labels[k] == np.inf else comparison.labels[k] for k in ticks]
    ax.set_xticks(ticks, list(map(str, labels)))
    ax.set(xlabel=across, ylabel=up)


def _terms(ax: Axes, comparison: Comparison) -> None:
    mean, spread = comparison.simulated.mean(axis=0), comparison.simulated.std(axis=0)
    spread[spread == 0] = 1
    _bands(ax, (comparison.observed - mean) / spread, (comparison.simulated - mean) / spread)
    ax.set_xticks(range(len(mean)), list(map(escaped, comparison.labels)), rotation=20, ha="right")
    ax.set(ylabel="standard deviations")


def _bands(ax: Axes, observed: np.ndarray, simulated: np.ndarray) -> None:
    places = np.arange(len(observed))
    for share, alpha in [(0.95, 0.25), (0.5, 0.5)]:
        low, high = np.quantile(simulated, [(1 - share) / 2, (1 + share) / 2], axis=0)
        bars = ax.bar(places, high - low, bottom=low, color=tuple(state_colours(1)[0]), alpha=alpha)
        bars.set_label(f"{share:.0%} of simulations")
    ax.use_sticky_edges = False
    ax.plot(places, observed, "o", color=ink(1), markersize=4, label="observed")
