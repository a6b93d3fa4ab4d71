"""One long sequence, cut into pieces that run side by side and in bounded memory.

A piece needs only two vectors from the rest of the sequence: what the past predicts for its first
step, and the weight of the future at its last. Most models forget, so a short window beside a
seam gives a good guess of each. All the pieces then run at once, as a batch, and each computes
the vectors that its neighbours should have had. Where a guess differs from that by more than
rounding error, the piece runs again with the true vector. So a bad guess costs time, never
accuracy, and a model that never forgets is left with plain checkpointing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import DataError
from markovx._core.observations import Observations
from markovx._core.progress import progress
from markovx._core.threads import fold_chunks, run_chunks
from markovx._kernels.layout import Floats, Indices
from markovx.hmm.engine import GROUP_SIZE, Block, Engine, Pieces, Task

T = TypeVar("T")

# Two vectors agree if their logs differ by no more than this, or this share of their size.
_TOLERANCE = 1e-12
_SHORTEST_WINDOW = 16
_N_PROBES = 3
_N_BANDS = 16


def decode_block(engine: Engine, block: Block, pieces: Pieces, path: NDArray[np.int32]) -> float:
    """Write a block's best path. The piece before one must end where this path can follow."""
    total = block.kernel.decode(block.table, block.codes, pieces, path)
    if pieces.behind is not None:
        pieces.behind[:] = engine.log_columns(path[pieces.starts], block.step)
    return total


class LongSequence:
    """The pieces of one sequence, and the vectors at their seams.

    With `best`, the vectors are those of the best path; otherwise, of the sum over paths.
    """

    def __init__(
        self, engine: Engine, data: Observations, sequence: int, description: str, *, best: bool
    ) -> None:
        self._engine, self._data, self._sequence = engine, data, sequence
        self._description, self._best = description, best
        self.offset, length = int(data.offsets[sequence]), int(data.lengths[sequence])
        self._size = engine.piece_length(length)
        self.bounds = np.append(np.arange(0, length, self._size), length)
        self._count = count = len(self.bounds) - 1
        fits = max(engine.most_steps // self._size, 1) if engine.is_stationary else 1
        self._per_chunk = min(GROUP_SIZE, fits)
        # Viterbi's logs are summed without rescaling, so their rounding error grows with a piece.
        self._tolerance = _TOLERANCE * (self._size if best else 1)
        # What each piece last ran with, and what it found for its neighbours.
        self.entries = np.tile(engine.layouts.log_ones, (count, 1))
        self.exits = self.entries.copy()
        self.entries[0], self.exits[-1] = engine.log_initial, engine.log_final
        self._ahead, self._behind = self.entries.copy(), self.entries.copy()
        self._totals, self._scales = np.zeros(count), np.zeros(count)
        self._lifetimes = np.zeros(count, dtype=np.intp)

    @property
    def total(self) -> float:
        """The log-likelihood, or the best path's log probability, once the seams are settled."""
        with np.errstate(over="ignore"):
            return float(self._scales[:-1].sum() + self._totals[-1])

    @property
    def lifetime(self) -> int:
        """The number of steps that are possible, once the seams are settled."""
        died = self._lifetimes < np.diff(self.bounds)
        k = int(died.argmax())
        return int(self.bounds[k] + self._lifetimes[k] if died[k] else self.bounds[-1])

    def solve(self, task: Task[Any] | None = None, *, two_sided: bool = True) -> None:
        """Settle the seams, such that `task` has last run on each piece with its true vectors."""
        task = task or (self._look_both_ways if two_sided else self._look_ahead)
        if guessed := self._guess(two_sided):
            run_chunks(
                lambda chunk: self._run(task, self._chunk(chunk), two_sided),
                self._n_chunks(),
                description=self._description,
            )
        self._repair(task, two_sided, guessed)

    def fold(self, task: Task[T], combine: Callable[[T, T], T]) -> T:
        """Settle the seams, and combine `task`'s results on all the pieces, in a fixed order."""
        if not self._guess(True):
            return self._fold_backward(task, combine)
        chunks = np.arange(self._n_chunks())
        bands = chunks * _N_BANDS // len(chunks)
        found = self._fold_bands(task, combine, chunks, bands)
        wrong = self._repair(self._look_both_ways, two_sided=True, guessed=True)
        again = np.flatnonzero(np.isin(bands, bands[np.flatnonzero(wrong) // self._per_chunk]))
        if len(again):
            found |= self._fold_bands(task, combine, again, bands)
        return reduce(combine, found.values())

    def _fold_backward(self, task: Task[T], combine: Callable[[T, T], T]) -> T:
        """With no guesses, the pass back meets each piece once, and with its true vectors."""
        total: list[T] = []

        def add(block: Block, pieces: Pieces) -> None:
            total[:] = [reduce(combine, [*total, task(block, pieces)])]

        self._repair(add, two_sided=True, guessed=False)
        # An impossible sequence has no pass back, and a result that means nothing.
        return total[0] if total else self._run(task, range(1), False)

    def _fold_bands(
        self, task: Task[T], combine: Callable[[T, T], T], chunks: Indices, bands: Indices
    ) -> dict[int, T]:
        """Return the combined result of each band, so that a repair spoils only its own."""

        def work(i: int) -> dict[int, T]:
            return {int(bands[chunks[i]]): self._run(task, self._chunk(int(chunks[i])), True)}

        def add(total: dict[int, T], part: dict[int, T]) -> dict[int, T]:
            ((band, result),) = part.items()
            return total | {band: combine(total[band], result) if band in total else result}

        return fold_chunks(work, len(chunks), add, description=self._description)

    def chunks(self) -> Iterator[range]:
        """Yield the pieces, as many at a time as run well together."""
        return map(self._chunk, range(self._n_chunks()))

    def prepare(self, chosen: range) -> tuple[Block, Pieces]:
        """Return some consecutive pieces, with their vectors, ready for a kernel."""
        which, bounds = (
            slice(chosen.start, chosen.stop),
            self.bounds[chosen.start : chosen.stop + 1],
        )
        start, stop = int(bounds[0]), int(bounds[-1])
        block = self._engine.stretch(self._data, self._sequence, start, stop)
        pieces = Pieces(bounds[:-1] - start, bounds[1:] - bounds[:-1], np.empty(len(chosen)))
        pieces.entries, pieces.exits = self.entries[which], self.exits[which]
        return block, pieces

    def _n_chunks(self) -> int:
        return -(-self._count // self._per_chunk)

    def _chunk(self, chunk: int) -> range:
        return range(self._count)[chunk * self._per_chunk : (chunk + 1) * self._per_chunk]

    def _run(self, task: Task[T], chosen: range, two_sided: bool) -> T:
        block, pieces = self.prepare(chosen)
        which = slice(chosen.start, chosen.stop)
        pieces.totals, pieces.lifetimes = self._totals[which], self._lifetimes[which]
        if chosen.start < self._count - 1:
            pieces.ahead, pieces.carry_scales = self._ahead[which], self._scales[which]
        if two_sided and chosen.stop > 1:
            pieces.behind = self._behind[which]
        return task(block, pieces)

    def _look_ahead(self, block: Block, pieces: Pieces) -> None:
        block.kernel.score(block.table, block.codes, pieces, self._best)

    def _look_behind(self, block: Block, pieces: Pieces) -> None:
        if self._best:
            path = np.empty(len(block.encoded), dtype=np.int32)
            decode_block(self._engine, block, pieces, path)
        else:
            block.kernel.score(block.table, block.codes, pieces, False, True)

    def _look_both_ways(self, block: Block, pieces: Pieces) -> None:
        self._look_behind(block, pieces)
        if not self._best:  # decoding has looked ahead already
            self._look_ahead(block, pieces)

    def _agree(self, found: Floats, used: Floats) -> NDArray[np.bool_]:
        """Compare vectors of logs along the last axis."""
        with np.errstate(invalid="ignore"):
            close = np.abs(found - used) < self._tolerance * (1 - np.maximum(found, used))
        agree: NDArray[np.bool_] = (close | (found == used)).all(axis=-1)
        return agree

    def _repair(self, task: Task[Any], two_sided: bool, guessed: bool) -> NDArray[np.bool_]:
        """Run again each piece whose vectors were wrong, and return which they are."""
        with progress(self._count * (1 + two_sided), self._description, "piece") as advance:
            forward = self._look_ahead if two_sided else task
            wrong = np.full(self._count, not guessed)
            wrong = self._mend(self.entries, self._ahead, 1, forward, wrong, advance)
            if two_sided and self.total > -np.inf:
                wrong = self._mend(self.exits, self._behind, -1, task, wrong, advance)
        return wrong

    def _mend(
        self,
        used: Floats,
        found: Floats,
        direction: int,
        task: Task[Any],
        wrong: NDArray[np.bool_],
        advance: Callable[[int], None],
    ) -> NDArray[np.bool_]:
        """Pass the true vectors along in one direction. Add the pieces that ran to `wrong`."""
        # A piece needs a look if its guess was off, or if its neighbour has just run again.
        suspect = np.zeros(self._count, dtype=bool)
        suspect[::direction][1:] = ~self._agree(found[::direction][:-1], used[::direction][1:])
        if not (wrong | suspect).any():
            return wrong
        follows_run = False
        for k in range(self._count)[::direction]:
            if (suspect[k] or follows_run) and not self._agree(found[k - direction], used[k]):
                used[k], wrong[k] = found[k - direction], True
            if follows_run := bool(wrong[k]):
                self._run(task, range(k, k + 1), direction < 0)
            advance(1)
        return wrong

    def _guess(self, two_sided: bool) -> bool:
        """Guess every seam's vectors, and return True, unless the model does not forget."""
        if not self._engine.is_homogeneous:
            return False
        try:
            window = self._window()
            if window is None:
                return False
            size = max(self._engine.usual_steps // window // GROUP_SIZE, 1) * GROUP_SIZE

            def work(chunk: int) -> None:
                seams = np.arange(1, self._count)[chunk * size : (chunk + 1) * size]
                self.entries[seams] = self._guess_entries(seams, window)
                if two_sided:
                    self.exits[seams - 1] = self._guess_exits(seams, window)

            run_chunks(work, -(-(self._count - 1) // size), description=self._description)
        except DataError:  # taking the pieces in order will find the first bad observation
            return False
        return True

    def _window(self) -> int | None:
        """Return a length over which the model forgets, judged at a few seams, or None."""
        if self._size < 4 * _SHORTEST_WINDOW:  # a window must not reach back past the start
            return None
        seams = np.arange(1, _N_PROBES + 1) * self._count // (_N_PROBES + 1)
        window = _SHORTEST_WINDOW
        shorter = self._guess_entries(seams, window)
        while 4 * window <= self._size:
            window *= 4
            longer = self._guess_entries(seams, window)
            if 2 * self._agree(shorter, longer).sum() > _N_PROBES:
                return window
            shorter = longer
        return None

    def _windows(self, starts: Indices, window: int) -> tuple[Block, Pieces]:
        end = int(self.bounds[-1])
        raw = (self._data.stretch(self._sequence, i, min(i + window, end)) for i in starts.tolist())
        parts = [self._engine.encode(self._data, part) for part in raw]
        lengths = np.array([len(part) for part in parts], dtype=np.intp)
        pieces = Pieces(np.arange(len(parts)) * window, lengths, np.empty(len(parts)))
        pieces.entries = pieces.exits = np.tile(self._engine.layouts.log_ones, (len(parts), 1))
        return self._engine.block(np.concatenate(parts), self.offset), pieces

    def _guess_entries(self, seams: Indices, window: int) -> Floats:
        block, pieces = self._windows(self.bounds[seams] - window, window)
        pieces.ahead, pieces.carry_scales = self.entries[seams], np.empty(len(seams))
        self._look_ahead(block, pieces)
        return pieces.ahead

    def _guess_exits(self, seams: Indices, window: int) -> Floats:
        block, pieces = self._windows(self.bounds[seams], window)
        pieces.entries, pieces.behind = self.entries[seams], self.exits[seams - 1]
        self._look_behind(block, pieces)
        return pieces.behind
