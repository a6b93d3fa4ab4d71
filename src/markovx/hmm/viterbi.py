"""The most probable path (Viterbi, 1967).

    best[t, j] = max over i of best[t - 1, i] * transitions[i, j] * emissions[t, j]

Among equally good paths, the last state is the lowest, and then each predecessor is.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.observations import Observations
from markovx.hmm.batch import OnImpossible, mask_impossible, solve
from markovx.hmm.engine import Block, Engine, Pieces
from markovx.hmm.seams import decode_block


def viterbi(
    engine: Engine, data: Observations, on_impossible: OnImpossible
) -> tuple[NDArray[np.int32], Any]:
    """Return the paths end to end, and their log probabilities."""
    path = np.empty(data.n_steps, np.int32)

    def task(block: Block, pieces: Pieces) -> float:
        return decode_block(engine, block, pieces, path[block.steps])

    totals = solve(engine, data, task, "Decoding", on_impossible, best=True)
    return path if on_impossible == "raise" else mask_impossible(path, data, totals), totals


def best_log_prob(engine: Engine, data: Observations) -> Any:
    """Return the best paths' log probabilities without finding the paths: -inf if there is none."""

    def task(block: Block, pieces: Pieces) -> float:
        return block.kernel.score(block.table, block.codes, pieces, True)

    return solve(engine, data, task, "Scoring", "mask", best=True, two_sided=False)
