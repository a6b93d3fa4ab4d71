"""The state probabilities beyond the end of a sequence.

forecast[h] = filter[T - 1] @ transitions ** (h + 1)
"""

from __future__ import annotations

from typing import Any

import numpy as np

from markovx._core.arguments import check_result_size
from markovx._core.labelled import Matrix
from markovx._core.observations import Observations
from markovx._kernels.layout import Floats
from markovx.chain.graphs import as_dense
from markovx.hmm.batch import OnImpossible, solve
from markovx.hmm.engine import Block, Engine, Pieces

_USUAL_CELLS = 1 << 14  # in one product
_FEW = 256  # states, of a sparse matrix that may be squared as a dense one


def forecast(
    engine: Engine,
    data: Observations,
    initial: Floats,
    transitions: Matrix,
    steps: int,
    on_impossible: OnImpossible,
) -> Floats:
    """Return the (sequences, steps, N) forecasts. That of an empty sequence starts at `initial`."""
    shape = len(data.lengths), steps, engine.n_states
    check_result_size(8 * shape[0] * steps * engine.n_states, "The forecast")
    last, totals = _last_filters(engine, data, on_impossible)
    impossible = np.ravel(totals) == -np.inf
    last[impossible] = 0
    out = np.empty(shape)
    if steps:
        out[:, 0] = np.asarray(last @ transitions)
        out[data.lengths == 0, 0] = initial
        with np.errstate(under="ignore"):
            _extend(out, transitions)
    if on_impossible == "raise":
        return out
    return np.ma.MaskedArray(out, np.broadcast_to(impossible[:, None, None], shape).copy())


def _extend(out: Floats, transitions: Matrix) -> None:
    """Fill in the steps after the first. A power of the matrix moves a whole run of them on.

    The rows are never rescaled: those of a model that may end sum to less than 1.
    """
    (count, steps, n), done = out.shape, 1
    leap, span = transitions, 1  # leap is transitions ** span
    while done < steps:
        size = min(span, steps - done)
        rows = out[:, done - span :][:, :size].reshape(-1, n)
        out[:, done : done + size] = np.asarray(rows @ leap).reshape(count, size, n)
        done += size
        # Squaring costs as much as n rows, and pays while the products are too small to be quick.
        is_small = count * span * n < _USUAL_CELLS and (isinstance(leap, np.ndarray) or n <= _FEW)
        if is_small and done >= 2 * span and count * (steps - done) > n:
            dense = as_dense(leap)
            leap, span = dense @ dense, 2 * span


def _last_filters(
    engine: Engine, data: Observations, on_impossible: OnImpossible
) -> tuple[Floats, Any]:
    """Return the filter at each sequence's last step, and the log totals."""
    last, ends = np.zeros((len(data.lengths), engine.n_states)), data.offsets[1:]

    def task(block: Block, pieces: Pieces) -> float:
        first, stop = ends.searchsorted([block.steps.start, block.steps.stop], side="right")
        if first == stop:
            return block.kernel.score(block.table, block.codes, pieces)
        rows = np.empty((len(block.encoded), engine.n_states))
        total = block.kernel.filter(block.table, block.codes, pieces, rows)
        last[first:stop] = rows[ends[first:stop] - 1 - block.steps.start]
        return total

    return last, solve(engine, data, task, "Filtering", on_impossible, two_sided=False)
