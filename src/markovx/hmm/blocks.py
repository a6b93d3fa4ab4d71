"""Paths or posteriors in order, a block at a time, so that the whole result is never in memory.

A long sequence is read twice: once to settle its seams, and once to replay its pieces.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovx._core.observations import Observations
from markovx._core.threads import run_chunks
from markovx._kernels.layout import Floats, Indices
from markovx.hmm.batch import OnImpossible, Outcome, Part, plan
from markovx.hmm.engine import Block, Engine, Pieces
from markovx.hmm.seams import LongSequence

# Enough to share among threads. The engine bounds a chunk's memory, and so this bounds a block's.
_CHUNKS_PER_BLOCK = 8


class Steps(NamedTuple):
    """The results for some whole sequences, or for a stretch of one.

    `values` has `lengths[i]` rows for `sequences[i]`, from step `start` on. If `continues`, the
    sequence goes on in the next block.
    """

    values: NDArray[Any]
    sequences: Indices
    lengths: Indices
    start: int = 0
    continues: bool = False


class Blocks:
    """Iterates over the best paths if `best`, or else over the posteriors, as `Steps`.

    An impossible sequence raises a DataError that ends with `advice`, or with "mask" is left out.
    """

    def __init__(
        self,
        engine: Engine,
        data: Observations,
        *,
        best: bool,
        on_impossible: OnImpossible = "raise",
        advice: str = "",
    ) -> None:
        self._engine, self._data, self._best = engine, data, best
        self._on_impossible, self._advice = on_impossible, advice
        self._description = "Decoding" if best else "Smoothing"
        self._outcome = Outcome(engine, data)

    def totals(self) -> Floats:
        """Return each best path's log probability, or each log-likelihood, once it is yielded."""
        return self._outcome.totals(self._on_impossible, self._advice)

    def __iter__(self) -> Iterator[Steps]:
        for is_long, parts in groupby(plan(self._engine, self._data), lambda part: part.is_long):
            if is_long:
                for part in parts:
                    yield from self._long(part)
            else:
                while group := list(islice(parts, _CHUNKS_PER_BLOCK)):
                    yield self._short(group)

    def _short(self, parts: list[Part]) -> Steps:
        found = run_chunks(
            lambda i: self._run(*self._outcome.prepare(parts[i])),
            len(parts),
            description=self._description,
        )
        sequences = np.arange(parts[0].first, parts[-1].last)
        values, lengths = np.concatenate(found), self._data.lengths[sequences]
        if not (possible := self.totals()[sequences] > -np.inf).all():
            return Steps(values[possible.repeat(lengths)], sequences[possible], lengths[possible])
        return Steps(values, sequences, lengths)

    def _long(self, part: Part) -> Iterator[Steps]:
        long = LongSequence(
            self._engine, self._data, part.first, self._description, best=self._best
        )
        long.solve()
        self._outcome.record(part, long)
        if self.totals()[part.first] == -np.inf:
            return
        chunks, start, length = long.chunks(), 0, int(self._data.lengths[part.first])
        while group := list(islice(chunks, _CHUNKS_PER_BLOCK)):
            for values in self._replay(long, group):
                stop = start + len(values)
                lengths = np.array([len(values)])
                yield Steps(values, np.array([part.first]), lengths, start, stop < length)
                start = stop

    def _replay(self, long: LongSequence, chunks: list[range]) -> list[NDArray[Any]]:
        return run_chunks(
            lambda i: self._run(*long.prepare(chunks[i])),
            len(chunks),
            description=self._description,
        )

    def _run(self, block: Block, pieces: Pieces) -> NDArray[Any]:
        if self._best:
            path = np.empty(len(block.encoded), np.int32)
            block.kernel.decode(block.table, block.codes, pieces, path)
            return path
        posteriors = np.empty((len(block.encoded), self._engine.n_states))
        block.kernel.smooth(block.table, block.codes, pieces, posteriors)
        return posteriors
