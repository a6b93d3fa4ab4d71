"""Cuts any data into chunks for the kernels and runs them, on as many threads as help.

Short sequences go whole, several to a chunk. A long one goes alone, in pieces (see `seams`).
The cuts depend only on the model and the data, so results do not depend on the threads.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import groupby
from math import inf
from typing import Any, Literal, NamedTuple, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import one_of
from markovx._core.errors import DataError
from markovx._core.observations import BadObservation, Observations
from markovx._core.threads import fold_chunks
from markovx._kernels.layout import Floats
from markovx.hmm.engine import GROUP_SIZE, Block, Engine, Pieces, Task
from markovx.hmm.seams import LongSequence

T = TypeVar("T")
OnImpossible = Literal["raise", "mask"]

_MASK_IT = 'Pass on_impossible="mask" to go on without it.'


class Part(NamedTuple):
    """Sequences ``first:last``, or if `is_long` the single long sequence `first`."""

    first: int
    last: int
    is_long: bool


def plan(engine: Engine, data: Observations) -> Iterator[Part]:
    """Yield the parts in order. None of them is without a step."""
    offsets, first = data.offsets, 0
    if _is_one_part(engine, data):
        yield Part(0, len(data.lengths), False)
        return
    for end in [*np.flatnonzero(data.lengths > engine.longest_whole).tolist(), len(data.lengths)]:
        while offsets[first] < offsets[end]:
            limits = offsets[first] + np.array([engine.usual_steps, engine.most_steps])
            usual, most = (offsets.searchsorted(limits, side="right") - 1 - first).tolist()
            # Sorting a few groups' worth of sequences by length keeps each group's rows busy.
            count = max(min(max(usual, 4 * GROUP_SIZE), most), 1)
            last = min(first + (count - count % GROUP_SIZE or count), end)
            if offsets[last] > offsets[first]:
                yield Part(first, last, False)
            first = last
        if end < len(data.lengths):
            yield Part(end, end + 1, True)
        first = end + 1


def _is_one_part(engine: Engine, data: Observations) -> bool:
    return 0 < data.n_steps <= min(engine.usual_steps, engine.longest_whole)


def fold_parts(
    engine: Engine,
    data: Observations,
    work: Callable[[Part], T],
    combine: Callable[[T, T], T],
    description: str,
) -> T | None:
    """Combine the results of `work` on all the parts, in order. None if there is no step."""
    if _is_one_part(engine, data):
        return work(Part(0, len(data.lengths), False))

    def is_slow(part: Part) -> bool:
        return part.is_long and data.lengths[part.first] > engine.slow_steps

    def fold(parts: list[Part]) -> T:
        return fold_chunks(lambda i: work(parts[i]), len(parts), combine, description=description)

    total: T | None = None
    # A slow sequence runs on this thread, where it sees Ctrl-C and can use the others itself.
    for slow, parts in groupby(plan(engine, data), is_slow):
        for result in map(work, parts) if slow else [fold(list(parts))]:
            total = result if total is None else combine(total, result)
    return total


def for_each_part(
    engine: Engine, data: Observations, work: Callable[[Part], None], description: str
) -> None:
    """Call `work` on every part."""
    fold_parts(engine, data, work, lambda _, __: None, description)


def prepare(
    engine: Engine, data: Observations, first: int, last: int, weights: Floats | None = None
) -> tuple[Block, Pieces]:
    """Return whole sequences ``first:last``, ready for a kernel. One of weight 0 is skipped."""
    offset = int(data.offsets[first])
    try:
        block = engine.block(engine.encode(data, data.sequences(first, last)), offset)
    except BadObservation as error:
        raise data.locate(error, offset) from None
    return block, whole_pieces(data, first, last, weights)


def whole_pieces(data: Observations, first: int, last: int, weights: Floats | None) -> Pieces:
    """Return sequences ``first:last`` as the pieces of a block that holds just them."""
    starts, lengths = data.offsets[first:last] - data.offsets[first], data.lengths[first:last]
    if weights is not None:
        weights = weights[first:last]
        lengths = lengths * (weights > 0)
    pieces = Pieces(starts, lengths, np.zeros(last - first))
    pieces.weights = weights
    if len(lengths) > 1 and (lengths[1:] > lengths[:-1]).any():
        shortfall = lengths.max() - lengths
        keys = shortfall.astype(np.uint16) if shortfall.max() < 1 << 16 else shortfall  # for radix
        pieces.order = np.argsort(keys, kind="stable")
    return pieces


class Outcome:
    """Each sequence's log total, and how many of its steps are possible."""

    bad_ending = "every path ends where the final weight is 0"

    def __init__(self, engine: Engine, data: Observations, weights: Floats | None = None) -> None:
        self._engine, self._data, self._weights = engine, data, weights
        self._totals = np.zeros(len(data.lengths))
        self._lifetimes = np.zeros(len(data.lengths), dtype=np.intp)

    def prepare(self, part: Part) -> tuple[Block, Pieces]:
        """Return whole sequences, ready for a kernel that reports here."""
        block, pieces = prepare(self._engine, self._data, part.first, part.last, self._weights)
        which = slice(part.first, part.last)
        pieces.totals, pieces.lifetimes = self._totals[which], self._lifetimes[which]
        return block, pieces

    def record(self, part: Part, sequence: LongSequence) -> None:
        """Note how a long sequence came out."""
        self._totals[part.first], self._lifetimes[part.first] = sequence.total, sequence.lifetime

    def totals(self, on_impossible: OnImpossible, advice: str = _MASK_IT) -> Floats:
        """Return the totals, or say where the first impossible sequence becomes so."""
        data, totals = self._data, self._totals
        if on_impossible == "raise" and len(totals) and totals.min() == -inf:
            i = int(totals.argmin())
            step, name = self._lifetimes[i], data.name(i)
            fault = (
                f"at step {step}: no path gives its steps up to there any probability"
                if step < data.lengths[i]
                else f"at step {step - 1}, its last: {self.bad_ending}"
            )
            raise DataError(f"{name[0].upper()}{name[1:]} is impossible {fault}. {advice}")
        if self._engine.final_shift:
            return totals + self._engine.final_shift * (data.lengths > 0)
        return totals

    def weighted_total(self) -> float:
        """Return the log-likelihood of the data that is being fitted."""
        totals = self.totals("raise", "Leave it out, or start from a model that allows it.")
        return float((totals if self._weights is None else totals * self._weights).sum())


def run(
    engine: Engine,
    data: Observations,
    task: Task[float],
    description: str,
    *,
    best: bool = False,
    two_sided: bool = True,
    weights: Floats | None = None,
) -> Outcome:
    """Run a task that writes its own output, on all the data."""
    outcome = Outcome(engine, data, weights)

    def work(part: Part) -> None:
        if not part.is_long:
            task(*outcome.prepare(part))
        elif weights is None or weights[part.first] > 0:
            sequence = LongSequence(engine, data, part.first, description, best=best)
            sequence.solve(task, two_sided=two_sided)
            outcome.record(part, sequence)

    for_each_part(engine, data, work, description)
    return outcome


def check_on_impossible(value: str) -> None:
    """Raise a ValueError unless `value` is a way to treat impossible sequences."""
    one_of(value, get_args(OnImpossible), "on_impossible")


def solve(
    engine: Engine,
    data: Observations,
    task: Task[float],
    description: str,
    on_impossible: OnImpossible,
    *,
    best: bool = False,
    two_sided: bool = True,
) -> Any:
    """Run a task that writes its own output. Return the log totals, in the layout of the data."""
    check_on_impossible(on_impossible)
    outcome = run(engine, data, task, description, best=best, two_sided=two_sided)
    return data.by_sequence(outcome.totals(on_impossible))


def mask_impossible(values: NDArray[Any], data: Observations, totals: Any) -> NDArray[Any]:
    """Mask, and zero, the steps of the sequences whose total is -inf."""
    steps = np.repeat(np.ravel(totals) == -inf, data.lengths)
    mask = np.zeros(values.shape, dtype=bool)
    mask[steps], values[steps] = True, 0
    return np.ma.MaskedArray(values, mask)
