"""Users' sequences of symbols as codes, read a bounded piece at a time."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sized
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovx._core.alphabet import alphabet_of, find_alphabet
from markovx._core.arguments import items_of
from markovx._core.encoding import Codes, Encoder
from markovx._core.errors import DataError
from markovx._core.names import Names
from markovx._core.observations import BadObservation, Observations, Raw
from markovx._kernels.symbols import look_up_objects, number_objects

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
        first, last = (offsets.searchsorted((start, start + PIECE_STEPS), "right") - 1).tolist()
        if last == first or start > offsets[first]:
            last = first + 1
        stop = min(int(offsets[last]), start + PIECE_STEPS)
        yield Piece(first, last, start, stop)
        start = stop


def names_for_fit(
    data: Observations, given: Iterable[Hashable] | None, what: str, extra: Iterable[Hashable] = ()
) -> Names:
    """Return the names that are given, or else those found, sorted. `extra` go last."""
    if given is None:
        given = find_alphabet((piece.read(data) for piece in pieces(data)), what)
    elif not data.n_steps:
        raise DataError("There is no observation in the data, so there is nothing to fit.")
    return listed_names(given, what, extra)


def listed_names(given: Iterable[Hashable], what: str, extra: Iterable[Hashable]) -> Names:
    """Return the names that are given, and then those of `extra` that are not among them."""
    given = given if isinstance(given, Sized) else items_of(given, f"{what}s")
    names = Names(given, len(given), what)
    added = [name for name in extra if name not in names.values]
    return Names([*names, *added], len(names) + len(added), what) if added else names


def all_codes(data: Observations, encoder: Encoder) -> NDArray[np.int32]:
    """Return the code of every step."""
    codes = np.empty(data.n_steps, dtype=np.int32)
    for piece in pieces(data):
        codes[piece.start : piece.stop] = piece.encode(data, encoder)
    return codes


def names_and_codes(
    data: Observations, what: str, extra: Iterable[Hashable] = ()
) -> tuple[Names, NDArray[np.int32]]:
    """Return the names found and `all_codes`, looking up each Python object only once."""
    met: dict[Hashable, int] = {}
    numbers = np.empty(data.n_steps, dtype=np.int32)
    for piece in pieces(data):
        if not _number(piece.read(data), met, numbers[piece.start : piece.stop]):
            names = names_for_fit(data, None, what, extra)
            return names, all_codes(data, Encoder(names))
    names = listed_names(alphabet_of(met, data.n_steps, what), what, extra)
    # Where each name is a value that was met, no second table of them is needed.
    places = np.empty(len(names), dtype=np.intp)
    if len(met) == len(names) and look_up_objects(list(names), met, places):
        codes = np.empty(len(names), dtype=np.int32)
        codes[places] = np.arange(len(names))
    else:
        codes = Encoder(names).encode(list(met)).astype(np.int32)
    return names, codes.take(numbers)


def _number(raw: Raw, met: dict[Hashable, int], out: NDArray[np.int32]) -> bool:
    """Write a number for each step, in the order met, if they are a list of hashable objects."""
    if isinstance(raw, list):
        with suppress(TypeError):
            number_objects(raw, met, out)
            return True
    return False
