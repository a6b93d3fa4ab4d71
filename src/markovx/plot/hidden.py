"""Pictures of one sequence's hidden states.

A long sequence is cut into more columns than a figure has pixels across, and each column is
summed up, so drawing takes the same time at any length.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from markovx._core.alphabet import find_alphabet
from markovx._core.arguments import array_of, require
from markovx._core.encoding import Encoder, as_floats
from markovx._core.errors import DataError
from markovx._core.kinds import is_instance, is_missing, is_series
from markovx._core.names import Names
from markovx._core.observations import Observations, read_observations
from markovx._core.shapes import numeric_shape
from markovx._kernels.layout import Floats, Indices
from markovx.hierarchy.hhmm.model import HHMM
from markovx.hierarchy.hsmm.model import HSMM
from markovx.hmm.model import HMM
from markovx.hmm.results import Decoding
from markovx.hmm.training_data import CHUNK_STEPS, encoded_chunks
from markovx.plot.style import MOST_NAMES, PLAIN, axes_or_new, ink, state_colours, state_legend

_COLUMNS = 2000
_SIZE = (9.0, 3.0)


def by_state(x: Any, path: Any, *, time: Any = None, ax: Axes | None = None) -> Axes:
    """Draw a sequence with each step in its state's colour, and return the axes.

    Parameters
    ----------
    x : sequence of T numbers, vectors or symbols
        A vector's features share the axes.
    path : Decoding, or sequence of T names
        The states. A step whose state is missing is left out.
    time : array_like of shape (T,), optional
        Numbers or dates. By default a pandas index of dates, or else the steps from 0.
    ax : Axes, optional
        By default, those of a new figure.

    Examples
    --------
    >>> import markovx as mx
    >>> from matplotlib.figure import Figure
    >>> rolls = "1234512345666666666"
    >>> path = mx.examples.casino().viterbi(rolls)
    >>> ax = mx.plot.by_state(rolls, path, ax=Figure().add_subplot())
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['fair', 'loaded']
    """
    data = _one_sequence(read_observations(x, numeric_shape(x)), "x")
    states, codes = _states(path)
    if len(codes) != data.n_steps:
        raise DataError(f"x has {data.n_steps:,} steps, but path has {len(codes):,}.")
    bounds = _column_bounds(data.n_steps)
    times, ax = _times(x, time, bounds[:-1], data.n_steps), axes_or_new(ax, _SIZE)
    heights, symbols = _heights(data, numeric_shape(x))
    colours = state_colours(len(states))
    if data.n_steps <= _COLUMNS:
        if symbols is None:
            ax.plot(times, heights, color=ink(0.25), linewidth=0.6, zorder=1)
        known, area = codes < len(states), 30 if data.n_steps <= 100 else 12
        for feature in heights[known].T:
            ax.scatter(times[known], feature, area, colours[codes[known]], linewidths=0)
    else:
        for feature in heights.T:
            columns, found, low, high = _ranges(feature, codes, bounds, len(states))
            ax.vlines(
                times[columns], low, high, color=colours[found], linewidth=1, capstyle="round"
            )
            ax.scatter(times[columns], low, c=colours[found], s=1, linewidths=0)
    if symbols is not None and len(symbols) <= MOST_NAMES:
        ax.set_yticks(range(len(symbols)), list(map(str, symbols)), **PLAIN)
    ax.margins(x=0.012)
    if is_series(x) and x.name is not None:
        ax.set_ylabel(str(x.name), **PLAIN)
    return _finished(ax, times, time, states)


def posteriors(
    model: HMM | HSMM | HHMM, x: Any, *, time: Any = None, ax: Axes | None = None
) -> Axes:
    """Stack the states' probabilities at each step of a sequence, and return the axes.

    Parameters
    ----------
    model : HMM, HSMM or HHMM
    x : sequence
    time, ax
        As for `by_state`, whose colours this shares.

    Examples
    --------
    >>> import markovx as mx
    >>> from matplotlib.figure import Figure
    >>> mx.plot.posteriors(mx.examples.casino(), "1266", ax=Figure().add_subplot()).get_ylabel()
    'probability'
    """
    require(model, HMM | HSMM | HHMM, "model", "an HMM, an HSMM or an HHMM")
    n_steps = _one_sequence(model._read(x), "x").n_steps
    bounds = _column_bounds(n_steps)
    times, ax = _times(x, time, bounds[:-1], n_steps), axes_or_new(ax, _SIZE)
    means = np.add.reduceat(model.posteriors(x), bounds[:-1]).T / np.diff(bounds)
    ax.stackplot(times, means, colors=state_colours(len(means)), step="mid", linewidth=0)
    ax.margins(x=0)
    ax.set(ylim=(0, 1), ylabel="probability")
    return _finished(ax, times, time, model.states)


def _one_sequence(data: Observations, what: str) -> Observations:
    if data.is_batch:
        raise DataError(f"{what} is a batch, but a plot shows one sequence. Choose one.")
    if not data.n_steps:
        raise DataError(f"{what} is empty, so there is nothing to draw.")
    return data


def _states(path: Any) -> tuple[Sequence[Hashable], NDArray[Any]]:
    """Return the states, and each step's position among them: past the end, if it is missing."""
    if not isinstance(path, Decoding):
        return _numbered(_one_sequence(read_observations(path, ()), "path"), "state")
    if np.ndim(path.log_prob):
        raise DataError("path is a batch, but a plot shows one sequence. Decode that one.")
    return path._states.values, np.ma.filled(path.indices, len(path._states))


def _numbered(data: Observations, what: str) -> tuple[Sequence[Hashable], NDArray[Any]]:
    names = find_alphabet((raw for _, raw in data.chunks(4 * CHUNK_STEPS)), what)
    codes = np.empty(data.n_steps, np.min_scalar_type(len(names)))
    for steps, encoded in encoded_chunks(data, Encoder(Names(names, len(names), what)).encode):
        codes[steps] = encoded
    return names, codes


def _heights(data: Observations, shape: tuple[int, ...]) -> tuple[Any, Sequence[Hashable] | None]:
    """Return (T, D) heights with NaN where missing, and the symbols that they stand for, if any."""
    steps = data.stretch(0, 0, data.n_steps)
    if isinstance(next((step for step in steps if not is_missing(step)), 0), str | bytes):
        symbols, codes = _numbered(data, "symbol")
        positions = np.append(np.arange(len(symbols), dtype=np.float32), np.float32("nan"))
        return positions[codes, np.newaxis], symbols
    return as_floats(steps, shape).reshape(data.n_steps, -1), None


def _column_bounds(n_steps: int) -> Indices:
    count = min(n_steps, _COLUMNS)
    return np.arange(count + 1) * n_steps // count


def _times(x: Any, time: Any, steps: Indices, n_steps: int) -> NDArray[Any]:
    if time is None:
        time = getattr(x, "index", None)
        if not is_instance(time, "pandas", "DatetimeIndex"):
            return steps
    times = np.atleast_1d(array_of(time, "time"))
    if len(times) != n_steps:
        raise DataError(f"x has {n_steps:,} steps, but time has {len(times):,}.")
    if times.dtype.kind == "m":
        raise DataError("time holds durations. Divide them by a unit, or add them to a date.")
    return times[steps]


def _ranges(
    values: Floats, codes: NDArray[Any], bounds: Indices, n_states: int
) -> tuple[Indices, Indices, Floats, Floats]:
    """Return the column, state, least and greatest value of each state in each column.

    They come in the order of drawing: wide ranges first, so that they hide no narrow ones, and
    among equals the commonest state last.
    """
    low, high, counts = np.full((3, len(bounds) - 1, n_states + 1), np.nan, values.dtype)
    for column, (start, stop) in enumerate(pairwise(bounds.tolist())):
        np.fmin.at(low[column], codes[start:stop], values[start:stop])
        np.fmax.at(high[column], codes[start:stop], values[start:stop])
        counts[column] = np.bincount(codes[start:stop], minlength=n_states + 1)
    seen = np.nonzero(~np.isnan(low[:, :n_states]))
    order = np.lexsort([counts[seen], low[seen] - high[seen]])
    return seen[0][order], seen[1][order], low[seen][order], high[seen][order]


def _finished(ax: Axes, times: NDArray[Any], time: Any, states: Sequence[Hashable]) -> Axes:
    if time is None and times.dtype.kind == "i":
        ax.set_xlabel("step")
    state_legend(ax, states)
    return ax
