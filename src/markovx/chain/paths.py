"""Users' sequences of symbols as codes, read a bounded piece at a time."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sized
from typing import Any, NamedTuple

import numpy as np

from markovx._core.alphabet import find_alphabet
from markovx._core.encoding import Codes, Encoder
from markovx._core.errors import DataError
from markovx._core.names import Names
from markovx._core.observations import BadObservation, Observations, Raw, read_observations

PIECE_STEPS = 1 << 16


class Piece(NamedTuple):
    """Steps ``start:stop`` of all the data: sequences ``first:last``, or part of one."""

    first: int
    last: int
    start: int
    stop: int

    def read(self, data: Observations, before: int = 0) -> Raw:
        """Return the steps, with `before` more from the same sequence in front."""
        if self.last - self.first > 1:
            return data.sequences(self.first, self.last)
        offset = int(data.offsets[self.first])
        return data.stretch(self.first, self.start - before - offset, self.stop - offset)

    def encode(self, data: Observations, encoder: Encoder, before: int = 0) -> Codes:
        """Return the codes of `read`."""
        try:
            return encoder.encode(self.read(data, before))
        except BadObservation as error:
            raise data.locate(error, self.start - before) from None

    def depth(self, data: Observations) -> int:
        """Return how many steps of its first sequence come before the piece."""
        return self.start - int(data.offsets[self.first])


def pieces(data: Observations) -> Iterator[Piece]:
    """Cut the data into pieces, none of them empty."""
    offsets, start = data.offsets, 0
    while start < data.n_steps:
        first, last = np.searchsorted(offsets, [start, start + PIECE_STEPS], side="right") - 1
        if last == first or start > offsets[first]:
            last = first + 1
        stop = min(int(offsets[last]), start + PIECE_STEPS)
        yield Piece(int(first), int(last), start, stop)
        start = stop


def read_for_fit(
    x: Any, given: Iterable[Hashable] | None, what: str, extra: Iterable[Hashable] = ()
) -> tuple[Observations, Names]:
    """Return the data and its names: those given, or else those found, sorted. `extra` go last."""
    data = read_observations(x, ())
    if given is None:
        found = find_alphabet((piece.read(data) for piece in pieces(data)), what)
    else:
        given = given if isinstance(given, Sized) else list(given)
        found = list(Names(given, len(given), what))
        if not data.n_steps:
            raise DataError("There is no observation in the data, so there is nothing to fit.")
    found += [name for name in extra if name not in found]
    return data, Names(found, len(found), what)
