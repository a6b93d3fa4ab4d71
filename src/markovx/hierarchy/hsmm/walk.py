"""Runs a task on all the data: short sequences several at a time, and a long one block by block.

A task that looks back needs a long sequence's blocks last first, each with what the blocks before
it pass on. Those seams are kept from a forward pass. If they would take too much memory, only some
are kept and the rest are found again between them, so memory grows with the log of the length.
Given room for notes, that pass leaves its sums there, and the second need not add them up.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial, reduce
from math import prod
from typing import Any, TypeVar

import numpy as np

from markovx._core.errors import DataError
from markovx._core.observations import Observations
from markovx._core.progress import progress
from markovx._kernels.layout import Floats
from markovx._kernels.visit_tables import Seam
from markovx.hierarchy.hsmm.engine import VisitEngine
from markovx.hmm.batch import Outcome, Part, fold_parts
from markovx.hmm.engine import Block, Pieces

T = TypeVar("T")

_KEPT_BYTES = 1 << 24
_FEWEST_KEPT = 4


Task = Callable[[Block, Floats, Pieces, Seam | None], T]
"""Runs a kernel on a block and its log emissions."""


class Walk(Outcome):
    """One pass over some data. `best` says whether its tasks decode or sum."""

    bad_ending = "no path can end there, given the final weights or censored=False"
    _engine: VisitEngine
    _notes: Floats | None = None

    def __init__(
        self,
        engine: VisitEngine,
        data: Observations,
        description: str,
        *,
        best: bool = False,
        weights: Floats | None = None,
    ) -> None:
        super().__init__(engine, data, weights)
        self._description, self._best = description, best

    def forward(self, task: Task[Any]) -> Walk:
        """Run a task on each sequence's blocks in order. A seam has room for two recursions."""
        self._fold(lambda part: self._forward(part, task))
        return self

    def backward(
        self,
        task: Task[T],
        combine: Callable[[T, T], T] = lambda first, _: first,
        n_paths: int = 0,
        room: Floats | None = None,
    ) -> T | None:
        """Combine a task's results on each sequence's blocks, last first. None if no step.

        `room` is a (steps, N) array for the notes. The task may overwrite its own block's.
        """
        shape = self._data.n_steps, self._engine.n_states
        if room is None and not self._best and 8 * prod(shape) <= _KEPT_BYTES:
            room = np.empty(shape)
        self._notes = room

        def work(part: Part) -> T:
            if not part.is_long:
                return self._whole(part, task)
            return reduce(combine, self._backward(part, task, n_paths))

        return self._fold(work, combine)

    def _fold(
        self, work: Callable[[Part], T], combine: Callable[[T, T], T] = lambda first, _: first
    ) -> T | None:
        def explained(part: Part) -> T:
            result = work(part)
            if self._totals[part.first : part.last].min() == -np.inf:
                self._explain(part)
            return result

        return fold_parts(self._engine, self._data, explained, combine, self._description)

    def _explain(self, part: Part) -> None:
        """Find where sequences become impossible, and make sure that they do."""
        which = slice(part.first, part.last)
        found, lifetimes = self._totals[which].copy(), self._lifetimes[which]
        decode = partial(self._engine.visits.decode, lifetimes=lifetimes)
        self._forward(part, lambda _, *arguments: decode(*arguments))
        if (beyond := (found == -np.inf) & (self._totals[which] > -np.inf)).any():
            raise DataError(
                f"Every path through {self._data.name(part.first + int(beyond.argmax()))} is over "
                "9e10 nats less likely than the best state of each step, which is more than an "
                "HSMM can sum. Mark the wild observations as missing, or give -inf for a score."
            )
        self._totals[which] = found

    def _whole(self, part: Part, task: Task[T]) -> T:
        block, pieces = self.prepare(part)
        return task(block, self._engine.log_emissions(block), pieces, None)

    def _forward(self, part: Part, task: Task[Any]) -> None:
        if not part.is_long:
            self._whole(part, task)
            return
        ahead, starts = np.zeros((2, self._seam_size)), self._starts(part)
        with progress(len(starts), self._description, "block") as advance:
            for start in starts:
                self._run(part, task, start, ahead, ahead)
                advance(1)

    def _backward(self, part: Part, task: Task[T], n_paths: int) -> Iterator[T]:
        behind, starts = np.zeros(self._seam_size + 2 * n_paths), self._starts(part)
        with progress(len(starts), self._description, "block") as advance:
            for start, ahead in self._last_first(part, starts, np.zeros(self._seam_size)):
                yield self._run(part, task, start, ahead, behind, recalls=True)
                advance(1)
                if self._totals[part.first] == -np.inf:
                    if self._notes is not None:  # no task will overwrite them
                        self._notes[slice(*self._data.offsets[[part.first, part.last]])] = 0
                    return

    def _last_first(self, part: Part, starts: range, ahead: Floats) -> Iterator[tuple[int, Floats]]:
        """Yield the blocks in reverse with their seams, given the first one's."""
        if len(starts) == 1:
            yield starts[0], ahead
            return
        recursion = self._engine.visits.decode if self._best else self._engine.visits.score
        size = -(-len(starts) // max(_KEPT_BYTES // ahead.nbytes, _FEWEST_KEPT))
        groups, seams = [starts[i : i + size] for i in range(0, len(starts), size)], [ahead]
        for group in groups[:-1]:
            seams.append(seam := seams[-1].copy())
            for start in group:
                self._run(part, lambda _, *arguments: recursion(*arguments), start, seam, seam)
        while groups:
            yield from self._last_first(part, groups.pop(), seams.pop())

    def _run(
        self,
        part: Part,
        task: Task[T],
        start: int,
        ahead: Floats,
        behind: Floats,
        *,
        recalls: bool = False,
    ) -> T:
        length, which = int(self._data.lengths[part.first]), slice(part.first, part.last)
        stop = min(start + self._block_steps, length)
        block = self._engine.stretch(self._data, part.first, start, stop)
        pieces = Pieces(np.zeros(1, np.intp), np.array([stop - start]), np.empty(1))
        if stop == length:
            pieces.totals = self._totals[which]
        if self._weights is not None:
            pieces.weights = self._weights[which]
            pieces.lengths *= pieces.weights > 0
        seam = Seam(start, stop == length, ahead, behind)
        if self._notes is not None and stop < length:
            seam = seam._replace(notes=self._notes[block.steps], recalls=recalls)
        return task(block, self._engine.log_emissions(block), pieces, seam)

    def _starts(self, part: Part) -> range:
        return range(0, int(self._data.lengths[part.first]), self._block_steps)

    @property
    def _block_steps(self) -> int:
        return self._engine.best_steps if self._best else self._engine.block_steps

    @property
    def _seam_size(self) -> int:
        return 2 * self._engine.stride * (self._engine.tables.depth + 3)
