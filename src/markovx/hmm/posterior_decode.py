"""The possible path with the most states expected to be right (Käll, Krogh and Sonnhammer, 2005).

Each step's likeliest state, taken alone, may add up to a path that the model forbids. If it may,
this is Viterbi's algorithm with the posteriors as scores to add, over the moves that are possible.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.observations import Observations, Raw
from markovx._core.recycling import empty_table
from markovx._kernels.layout import Floats, pad_rows
from markovx.emissions.base import Emissions, Encoded
from markovx.hmm.batch import OnImpossible, Part, for_each_part, mask_impossible, prepare, solve
from markovx.hmm.engine import Block, Engine, Pieces
from markovx.hmm.path_score import positions_log_prob
from markovx.hmm.seams import LongSequence
from markovx.hmm.viterbi import viterbi

Pool = Callable[[Floats], Floats]
"""Gives each state the posteriors of all those that count as the same."""


class _Scores(Emissions):
    """Passes on scores that are ready to use."""

    def __init__(self, original: Emissions) -> None:
        self.original = original

    @property
    def n_states(self) -> int:
        return self.original.n_states

    @property
    def shape(self) -> tuple[int, ...]:
        return self.original.shape  # so that both engines cut the data alike

    def log_emissions(self, observations: Any) -> Floats:
        return np.asarray(observations)

    def _tabulate(self, encoded: Encoded, stride: int) -> Floats:
        return pad_rows(self.log_emissions(encoded), stride)


class _Posteriors(Observations):
    """The posteriors of some data, computed as they are read; -inf where a state cannot emit."""

    is_encoded = True

    def __init__(self, engine: Engine, data: Observations, pool: Pool | None) -> None:
        self._engine, self._data, self._pool = engine, data, pool
        self.is_batch, self.n_steps = data.is_batch, data.n_steps
        self.lengths, self.offsets = data.lengths, data.offsets
        self._long: dict[int, LongSequence] = {}
        for_each_part(engine, data, self._settle, "Smoothing")

    def sequences(self, first: int, last: int) -> Raw:
        return self._smooth(*prepare(self._engine, self._data, first, last))

    def stretch(self, sequence: int, start: int, stop: int) -> Raw:
        if sequence not in self._long:
            return self.sequences(sequence, sequence + 1)[start:stop]
        settled = self._long[sequence]
        first, last = settled.bounds.searchsorted([start + 1, stop]).tolist()
        pieces = [range(k, k + 1) for k in range(first - 1, last)]
        if self._engine.is_stationary:
            pieces = [range(first - 1, last)]
        parts = [self._smooth(*settled.prepare(chosen)) for chosen in pieces]
        return np.concatenate(parts)[start - settled.bounds[first - 1] :][: stop - start]

    def name(self, sequence: int) -> str:
        return self._data.name(sequence)

    def _settle(self, part: Part) -> None:
        if part.is_long:
            sequence = LongSequence(self._engine, self._data, part.first, "Smoothing", best=False)
            sequence.solve()
            self._long[part.first] = sequence

    def _smooth(self, block: Block, pieces: Pieces) -> Floats:
        scores = np.empty((len(block.encoded), self._engine.n_states))
        block.kernel.smooth(block.table, block.codes, pieces, scores)
        np.fmax(np.fmin(scores, 1, out=scores), 0, out=scores)  # an impossible sequence has NaNs
        scores = scores if self._pool is None else self._pool(scores)
        scores[self._engine.log_emissions(block)[:, : scores.shape[1]] == -np.inf] = -np.inf
        return scores


def posterior_decode(
    engine: Engine, data: Observations, on_impossible: OnImpossible, pool: Pool | None = None
) -> tuple[NDArray[np.int32], Any]:
    """Return the paths end to end, and their joint log probabilities with the data."""
    # Where any move is forbidden, the likeliest states nearly always make one somewhere.
    if pool is None and len(engine.layouts.sources) == engine.n_states**2:
        path, totals = _likeliest_states(engine, data, on_impossible)
        log_prob = positions_log_prob(engine, data, path)
        if np.array_equal(log_prob == -np.inf, totals == -np.inf):
            if on_impossible == "mask":
                path = mask_impossible(path, data, totals)
            return path, log_prob
    support = engine.support(_Scores(engine.emissions))
    path, _ = viterbi(support, _Posteriors(engine, data, pool), on_impossible)
    return path, positions_log_prob(engine, data, path)


def _likeliest_states(
    engine: Engine, data: Observations, on_impossible: OnImpossible
) -> tuple[NDArray[np.int32], Any]:
    """Return each step's likeliest state, and the log-likelihoods."""
    path = np.zeros(data.n_steps, np.int32)  # an impossible sequence may be left unwritten

    def task(block: Block, pieces: Pieces) -> float:
        posteriors = empty_table(len(block.encoded), engine.n_states)
        total = block.kernel.smooth(block.table, block.codes, pieces, posteriors)
        path[block.steps] = posteriors.argmax(axis=1)
        return total

    return path, solve(engine, data, task, "Smoothing", on_impossible)
