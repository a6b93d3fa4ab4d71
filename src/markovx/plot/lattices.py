"""Pictures of a lattice, and of its observables against temperature."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from markovx._core.arguments import array_of, items_of, one_of, require
from markovx._core.errors import DataError
from markovx.mrf.run import Run
from markovx.mrf.summary import QUANTITIES, Summary
from markovx.plot.style import axes_or_new, legend, paper, state_colours


def lattice(state: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a state, or a run's last one, and return the axes.

    Spins of -1 are black and +1 white, labels have a colour each, and real numbers are greys.
    A three-dimensional lattice shows its middle slice, and several chains show the first.

    Examples
    --------
    >>> import markovx as mx
    >>> from matplotlib.figure import Figure
    >>> run = mx.examples.critical_ising(32).sample(100, rng=0)
    >>> mx.plot.lattice(run, ax=Figure().add_subplot()).images[0].get_array().shape
    (32, 32)
    """
    n_labels = 0
    if isinstance(state, Run):
        n_labels, state = len(state.model.values), state.state.reshape(-1, *state.model.shape)[0]
    values = array_of(state, "state")
    if not 1 <= values.ndim <= 3 or values.size == 0 or values.dtype.kind not in "biuf":
        raise DataError(
            f"state is {values.dtype.name} of shape {values.shape}, but must be a run, or numbers "
            "with one to three axes."
        )
    values = np.atleast_2d(values[len(values) // 2] if values.ndim == 3 else values)
    n_labels = max(n_labels, int(values.max()) + 1) if values.dtype.kind != "f" else 0
    style: dict[str, Any] = {"cmap": "gray"}
    if n_labels > 2 and values.min() >= 0 and n_labels <= 256:
        colours = ListedColormap(state_colours(n_labels))
        style = {"cmap": colours, "vmin": -0.5, "vmax": n_labels - 0.5}
    elif values.dtype.kind != "f" and n_labels <= 2:
        style |= {"vmin": min(int(values.min()), 0), "vmax": 1}
    ax = axes_or_new(ax, (4.5, 4.5), grid=False)
    ax.spines[:].set_visible(True)  # or white spins would have no edge
    ax.imshow(values, interpolation="nearest", aspect=1 if len(values) > 1 else "auto", **style)
    ax.set(xticks=[], yticks=[])
    return ax


def against_temperature(
    runs: Iterable[Run | Summary],
    quantity: str = "abs_magnetization",
    *,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one of a `Summary`'s quantities with its error bars, and return the axes.

    A point whose run is too short to trust is hollow. Call it again with the same `ax`, and a
    `label`, for each lattice size.

    Examples
    --------
    >>> import markovx as mx
    >>> from matplotlib.figure import Figure
    >>> runs = [mx.Ising((8, 8), 1 / t, True).sample(20_000, rng=0) for t in (2, 2.5, 3)]
    >>> mx.plot.against_temperature(runs, "binder", ax=Figure().add_subplot()).get_ylabel()
    'binder'
    """
    one_of(quantity, list(QUANTITIES), "quantity")
    for run in (runs := items_of(runs, "runs")):
        require(run, Run | Summary, "An item of runs", "a lattice's run, or its summary")
    summaries = [run.summary() if isinstance(run, Run) else run for run in runs]
    points = sorted(
        (1 / summary.beta, found.value, found.error, summary.converged)
        for summary in summaries
        if summary.beta > 0 and (found := getattr(summary, quantity)) is not None
    )
    if not points:
        raise DataError(f"No run has a {quantity} at a finite temperature. Give at least one.")
    temperatures, values, errors, trusted = np.transpose(points)
    ax = axes_or_new(ax)
    line = ax.errorbar(temperatures, values, errors, marker="o", capsize=2, label=label)[0]
    doubted = temperatures[trusted == 0], values[trusted == 0]
    ax.plot(*doubted, "o", color=line.get_color(), markerfacecolor=paper(), zorder=3)
    ax.set(xlabel="temperature", ylabel=quantity.replace("_", " "))
    if label is not None:
        legend(ax)
    return ax
