"""The full tables of the textbook algorithms, for teaching and for checking by hand."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from markovx._core.errors import DataError
from markovx._core.observations import EndToEnd, Observations
from markovx._core.sequences import Sequences
from markovx._kernels.layout import Floats, Indices
from markovx.hmm.batch import OnImpossible, mask_impossible, prepare, solve
from markovx.hmm.engine import Engine
from markovx.hmm.forward_backward import score
from markovx.hmm.results import Trellis

MAX_PAIRS = 1 << 28  # steps * states**2
_PAIRS_AT_ONCE = 1 << 16


def trellis(engine: Engine, data: Observations, on_impossible: OnImpossible) -> Trellis:
    """Return the tables, in the layout of the data."""
    n = engine.n_states
    if max(data.n_steps, 1) * n * n > MAX_PAIRS:
        raise DataError(
            f"A trellis of {data.n_steps:,} steps and {n:,} states has {data.n_steps * n * n:,} "
            f"pairs of states, and the limit is {MAX_PAIRS:,}. Use posteriors() or viterbi()."
        )
    totals = solve(engine, data, score, "Scoring", on_impossible, two_sided=False)
    forward, backward, best, emitted = (np.empty((data.n_steps, n)) for _ in range(4))
    if data.n_steps:
        block, pieces = prepare(engine, data, 0, len(data.lengths))
        emitted = engine.log_emissions(block)[:, :n]
        block.kernel.predict(block.table, block.codes, pieces, forward)
        block.kernel.predict(block.table, block.codes, pieces, backward, backward=True)
        block.kernel.predict(block.table, block.codes, pieces, best, best=True)
    forward += emitted
    best += emitted
    backward += engine.final_shift

    arrivals = np.flatnonzero(np.arange(data.n_steps) - np.repeat(data.offsets[:-1], data.lengths))
    columns = engine.layouts.columns().reshape(-1, engine.stride)[:n, :n]
    predecessors = np.full((data.n_steps, n), -1, dtype=np.int32)
    size = max(_PAIRS_AT_ONCE // n**2, 1)
    for first in range(0, len(arrivals), size):
        at = arrivals[first : first + size]
        sources = (best[at - 1, np.newaxis] + columns).argmax(axis=2)
        predecessors[at] = np.where(best[at] > -np.inf, sources, -1)

    tables = [data.by_step(table) for table in (forward, backward, best, predecessors)]
    sides = forward[arrivals - 1], (emitted + backward)[arrivals]
    masking = totals if on_impossible == "mask" else None
    pairs = partial(_pair_posteriors, *sides, columns.T, data.lengths, masking, tables[0])
    return Trellis(tables[0], tables[1], tables[2], tables[3], pairs)


def _pair_posteriors(
    before: Floats, after: Floats, moves: Floats, lengths: Indices, totals: Any, like: Any
) -> Any:
    """Return the pairs, laid out `like` a table that has one more row for each sequence.

    `before` and `after` are the logs on either side of each move. Given `totals`, the impossible
    sequences are masked.
    """
    pairs = before[:, :, np.newaxis] + moves
    pairs += after[:, np.newaxis]
    with np.errstate(invalid="ignore", under="ignore"):  # an impossible sequence has NaNs
        pairs -= pairs.max(axis=(1, 2), keepdims=True)
        np.exp(pairs, out=pairs)
    pairs /= pairs.sum(axis=(1, 2), keepdims=True)
    n_moves = np.maximum(lengths - 1, 0)
    if totals is not None:
        pairs = mask_impossible(pairs, EndToEnd(pairs, n_moves), totals)
    if isinstance(like, Sequences):
        return Sequences(pairs, n_moves, keys=like.keys)
    return pairs.reshape(*like.shape[:-2], max(like.shape[-2] - 1, 0), *moves.shape)
