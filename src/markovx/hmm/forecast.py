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
from markovx.hmm.batch import OnImpossible, solve
from markovx.hmm.engine import Block, Engine, Pieces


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
    ahead, out = np.asarray(last @ transitions), np.empty(shape)
    ahead[data.lengths == 0] = initial
    with np.errstate(under="ignore"):
        for step in range(steps):
            out[:, step] = ahead
            ahead = np.asarray(ahead @ transitions)
    if on_impossible == "raise":
        return out
    return np.ma.MaskedArray(out, np.broadcast_to(impossible[:, None, None], shape).copy())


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
