"""A reader's batches as whole records. One that spans batches waits in a temporary file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import prod
from tempfile import SpooledTemporaryFile, gettempdir
from threading import Lock
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.observations import Observations
from markovx.io.atomic import naming_full_disk
from markovx.io.batch import Batch

_MOST_IN_MEMORY = 1 << 24
_MISSING_CODE = -1


class Records(Observations):
    """Whole records, which errors name by `noun` and key, as in "record 'chr1' of genome.fa"."""

    is_batch = True

    def __init__(
        self, values: Any, keys: Sequence[Any], lengths: NDArray[np.intp], noun: str, source: str
    ) -> None:
        super().__init__(values)
        self.keys, self.lengths, self._noun, self._source = keys, lengths, noun, source

    def name(self, sequence: int) -> str:
        """Say which record this is, for an error."""
        return f"{self._noun} {self.keys[sequence]!r} of {self._source}"


def whole_records(batches: Iterable[Batch], noun: str, source: str) -> Iterator[Records]:
    """Yield the records in order, several at a time. Each is valid until the next is asked for."""
    batches = iter(batches)
    for batch in batches:
        n_whole = len(batch.keys) - batch.continues
        stop = batch.lengths[:n_whole].sum()
        if n_whole:
            keys, lengths = batch.keys[:n_whole], batch.lengths[:n_whole]
            yield Records(_masked(batch.values[:stop]), keys, lengths, noun, source)
        if batch.continues:
            with _gathered(batch.values[stop:], _rest_of_record(batches)) as values:
                yield Records(values, batch.keys[-1:], np.array([len(values)]), noun, source)


def _rest_of_record(batches: Iterator[Batch]) -> Iterator[NDArray[Any]]:
    for batch in batches:
        yield batch.values
        if not batch.continues:
            return


@contextmanager
def _gathered(first: NDArray[Any], rest: Iterable[NDArray[Any]]) -> Iterator[Any]:
    if first.dtype.hasobject:  # names have no bytes that a file could hold
        yield np.concatenate([first, *rest])
        return
    with SpooledTemporaryFile(_MOST_IN_MEMORY) as file:
        with naming_full_disk(gettempdir()):
            spool = _Spool(file, first)
            for values in rest:
                spool.append(values)
        yield spool


def _masked(values: NDArray[Any]) -> NDArray[Any]:
    """Mask NaN, which in a file always means missing, though some models refuse it as a value."""
    if values.dtype.kind == "f" and (missing := np.isnan(values)).any():
        return np.ma.MaskedArray(values, missing)
    return values


class _Spool:
    """Steps in a file, which threads read by slices. Unlike a memory map, it holds none of them."""

    def __init__(self, file: IO[bytes], first: NDArray[Any]) -> None:
        self._file, self._lock, self._length = file, Lock(), 0
        self._dtype, self._shape = first.dtype, first.shape[1:]
        self._step_size = first.itemsize * prod(self._shape)
        self.append(first)

    def append(self, values: NDArray[Any]) -> None:
        self._file.write(np.ma.filled(values, _MISSING_CODE).tobytes())
        self._length += len(values)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, steps: slice) -> NDArray[Any]:
        with self._lock:
            self._file.seek(steps.start * self._step_size)
            content = self._file.read((steps.stop - steps.start) * self._step_size)
        values = np.frombuffer(content, self._dtype).reshape(-1, *self._shape)
        if self._dtype.kind == "i" and values.min(initial=0) == _MISSING_CODE:
            return np.ma.MaskedArray(values.clip(min=0), values == _MISSING_CODE)
        return _masked(values)
