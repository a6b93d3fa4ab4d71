"""The k most probable paths, as detours from the best one (after Eppstein, 1998).

With Viterbi's table, the best way to state j at step t + 1 comes from the state i with the
greatest best[t, i] + log transitions[i, j]. Coming from another i is a detour, which loses the
difference. Every path is the best one with some detours, and loses their sum. So each path but
the first has a better parent: itself without its earliest detour. A queue holds the best children
of the paths found so far, and the next path is at its head.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from markovx._core.arguments import check_result_size
from markovx._core.names import Names
from markovx._core.observations import Observations
from markovx._core.progress import progress
from markovx._kernels.detours import next_best
from markovx._kernels.layout import Floats
from markovx.hmm.batch import OnImpossible, Part, plan, prepare
from markovx.hmm.engine import Engine, Pieces
from markovx.hmm.results import Decoding
from markovx.hmm.viterbi import viterbi


def best_paths(
    engine: Engine,
    data: Observations,
    k: int,
    states: Names,
    on_impossible: OnImpossible,
    known: Decoding | None = None,
) -> Any:
    """Return a list of up to `k` decodings, or for a batch a list of such lists.

    `known` is the best path of a lone sequence, if the caller has it already.
    """
    longest = int(data.lengths.max(initial=0))
    k = min(k, engine.n_states ** min(longest, 64))
    check_result_size(4 * k * data.n_steps, "The paths")
    check_result_size(8 * engine.n_states * longest, "The table of best scores")
    firsts, totals = (
        (known.indices, known.log_prob) if known else viterbi(engine, data, on_impossible)
    )
    firsts, offsets = np.asarray(firsts), data.offsets.tolist()
    found = [
        [Decoding(firsts[offsets[i] : offsets[i + 1]], total, states)] if total > -np.inf else []
        for i, total in enumerate(np.ravel(totals).tolist())
    ]
    with progress(len(found), "Listing paths", "sequence") as advance:
        for part in plan(engine, data) if k > 1 else ():
            best = (_long_table if part.is_long else _table)(engine, data, part)
            for i in filter(found.__getitem__, range(part.first, part.last)):
                first, rows = found[i][0], best[offsets[i] - offsets[part.first] :]
                paths, losses = next_best(*engine.incoming_with_end, rows, first.indices, k - 1)
                found[i] = [
                    Decoding(path, first.log_prob - loss, states)
                    for path, loss in zip(paths, losses, strict=True)
                ]
            advance(part.last - part.first)
    return found if data.is_batch else found[0]


def _table(engine: Engine, data: Observations, part: Part) -> Floats:
    block, pieces = prepare(engine, data, part.first, part.last)
    best = np.empty((len(block.encoded), engine.n_states))
    block.kernel.predict(block.table, block.codes, pieces, best, best=True)
    best += engine.log_emissions(block)[:, : engine.n_states]
    return best


def _long_table(engine: Engine, data: Observations, part: Part) -> Floats:
    """Fill the table a stretch at a time. Each runs one step into the next, to give its entry."""
    length, n = int(data.lengths[part.first]), engine.n_states
    best, entry = np.empty((length, n)), engine.log_initial.copy()
    for start in range(0, length, engine.usual_steps):
        block = engine.stretch(data, part.first, start, min(start + engine.usual_steps + 1, length))
        rows = best[start : start + len(block.encoded)]
        pieces = Pieces(np.zeros(1, np.intp), np.array([len(rows)], np.intp), np.empty(1))
        pieces.entries = entry
        block.kernel.predict(block.table, block.codes, pieces, rows, best=True)
        if (top := rows[-1].max()) == -np.inf:
            break
        entry[:n] = rows[-1] - top
        rows += engine.log_emissions(block)[:, :n]
    return best
