"""The full tables of the textbook algorithms, for teaching and for checking by hand."""

from __future__ import annotations

from typing import Any

import numpy as np

from markovx._core.errors import DataError
from markovx._core.observations import Observations
from markovx._core.sequences import Sequences
from markovx._kernels.layout import Floats
from markovx.hmm.batch import OnImpossible, mask_impossible, prepare, solve
from markovx.hmm.engine import Engine
from markovx.hmm.forward_backward import score
from markovx.hmm.results import Trellis

MAX_PAIRS = 1 << 28  # steps * states**2
_PAIRS_AT_ONCE = 1 << 18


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

    steps = np.arange(data.n_steps) - np.repeat(data.offsets[:-1], data.lengths)
    arrivals = np.flatnonzero(steps)
    predecessors = np.full((data.n_steps, n), -1, dtype=np.int32)
    pairs = np.empty((len(arrivals), n, n))
    moves = engine.layouts.columns().reshape(-1, engine.stride)[:n, :n].T
    size = max(_PAIRS_AT_ONCE // n**2, 1)
    for first in range(0, len(arrivals), size):
        at = arrivals[first : first + size]
        sources = (best[at - 1, :, np.newaxis] + moves).argmax(axis=1)
        predecessors[at] = np.where(best[at] > -np.inf, sources, -1)
        logs = forward[at - 1, :, np.newaxis] + moves + (emitted[at] + backward[at])[:, None]
        pairs[first : first + size] = _normalised(logs)

    moves_of = Observations(pairs)
    moves_of.lengths = np.maximum(data.lengths - 1, 0)
    if on_impossible == "mask":
        pairs = mask_impossible(pairs, moves_of, totals)
    tables = [data.by_step(table) for table in (forward, backward, best, predecessors)]
    return Trellis(*[*tables, _like(tables[0], pairs, moves_of)])


def _normalised(logs: Floats) -> Floats:
    with np.errstate(invalid="ignore", under="ignore"):  # an impossible sequence is masked later
        weights: Floats = np.exp(logs - logs.max(axis=(1, 2), keepdims=True))
    weights /= weights.sum(axis=(1, 2), keepdims=True)
    return weights


def _like(table: Any, pairs: Floats, moves: Observations) -> Any:
    """Lay out `pairs` like a table that has one more row for each sequence."""
    if isinstance(table, Sequences):
        return Sequences(pairs, moves.lengths, keys=table.keys)
    return pairs.reshape(*table.shape[:-2], max(table.shape[-2] - 1, 0), *pairs.shape[1:])
