"""The shape in which every reader delivers a file: a bounded run of records at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import FormatError
from markovx.io.text import FilePath


@dataclass(frozen=True)
class Batch:
    """Consecutive records of a file, of which the last may be partial, or more of one record.

    Attributes
    ----------
    keys : sequence
        Each record's name. A record that spans batches has the same key in each.
    values : (T,) or (T, D) ndarray
        The records end to end: positions in the model's symbols, in a masked array if any is
        missing, or rows of floats with NaN where missing.
    lengths : (len(keys),) ndarray
        How many of the ``T`` steps belong to each record.
    continues : bool
        Whether the last record goes on in the next batch, which then holds no other.
    """

    keys: Sequence[Any]
    values: NDArray[Any]
    lengths: NDArray[np.intp]
    continues: bool = False


class Piece(NamedTuple):
    """A block's values, with the key and first step of each record that starts in the block."""

    keys: Sequence[Any]
    values: NDArray[Any]
    starts: NDArray[np.intp]


def link(pieces: Iterable[Piece], path: FilePath) -> Iterator[Batch]:
    """Make batches of pieces, looking one ahead to learn whether a record goes on."""
    held: Batch | None = None
    for keys, values, starts in pieces:
        bounds = np.append(starts, len(values))
        if held is not None and bounds[0] > 0:
            yield replace(held, continues=True)
            held = Batch([held.keys[-1]], values[: bounds[0]], bounds[:1])
        if keys:
            if held is not None:
                yield held
            held = Batch(keys, values[bounds[0] :], np.diff(bounds))
    if held is None:
        raise no_sequences(path)
    yield held


def no_sequences(path: FilePath) -> FormatError:
    """Return the error for an empty file."""
    return FormatError(f"{path}, line 1: the file holds no sequences; check that it is complete")


def join_records(batches: Iterable[Batch]) -> tuple[list[Any], list[int]]:
    """Return the key and the whole length of each record in consecutive batches."""
    keys: list[Any] = []
    lengths: list[int] = []
    resumed = False
    for batch in batches:
        if resumed:
            lengths[-1] += int(batch.lengths[0])
        else:
            keys += batch.keys
            lengths += batch.lengths.tolist()
        resumed = batch.continues
    return keys, lengths


def first_repeat(keys: list[str], seen: set[str]) -> int | None:
    """Find the first key that came before, here or in `seen`. If none did, add them to `seen`."""
    fresh = set(keys)
    if len(fresh) < len(keys) or not seen.isdisjoint(fresh):
        for position, key in enumerate(keys):
            if key in seen:
                return position
            seen.add(key)
    seen |= fresh
    return None
