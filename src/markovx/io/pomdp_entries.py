"""The T, O and R statements of a .pomdp file, as entries with wildcards.

A cell's value is that of the last entry to match it. Wildcards are expanded only to find the
cells that may be non-zero, so ``T: * : * : * 0`` costs nothing.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from markovx._core.labelled import Floats
from markovx._core.names import Names
from markovx._kernels.tokens import COLON, WHOLE
from markovx.chain.graphs import Indices, Mask
from markovx.io.tokens import Tokens

ANY = -1
_UNKNOWN = -2
_FREE_CELLS = 1 << 23
_CELLS_PER_TOKEN = 16


class _Batch(NamedTuple):
    fields: Indices  # (axes, entries)
    values: Floats
    places: Indices  # the token that each entry comes from, which orders them


class Entries:
    """All the statements of one table, whose axes are `axes`."""

    def __init__(
        self,
        tokens: Tokens,
        letter: str,
        starts: Indices,
        stops: Indices,
        axes: Sequence[Names],
        initial: Floats,
    ) -> None:
        self._tokens, self._letter, self._axes, self._initial = tokens, letter, axes, initial
        self.shape = tuple(map(len, axes))
        self._n_cells = 0
        empty = _Batch(np.empty((len(axes), 0), np.intp), np.empty(0), np.empty(0, np.intp))
        batches = [empty, *self._read(starts, stops)]
        fields, values, places = (np.concatenate(x, axis=-1) for x in zip(*batches, strict=True))
        patterns = np.packbits(fields != ANY, axis=0, bitorder="little")[0]
        # For each pattern of wildcards: the last entry for each cell, sorted by cell.
        self._patterns: dict[tuple[bool, ...], tuple[Indices, Floats, Indices]] = {}
        for pattern in np.flatnonzero(np.bincount(patterns)):
            rows = np.flatnonzero(patterns == pattern)
            is_given = tuple((fields[:, rows[0]] != ANY).tolist())
            keys = self._keys(fields[:, rows], is_given)
            order = np.lexsort((places[rows], keys))
            order = order[np.diff(keys[order], append=-1) != 0]
            self._patterns[is_given] = keys[order], values[rows[order]], places[rows[order]]

    def depends_on(self, axis: int) -> bool:
        """Return whether any entry names a position on this axis."""
        return any(is_given[axis] for is_given in self._patterns)

    def at(self, cells: Sequence[Indices]) -> tuple[Floats, Indices]:
        """Return the value of each cell, and the token that set it, or 0 and -1 if none did."""
        found, setters = np.zeros(len(cells[0])), np.full(len(cells[0]), -1)
        for is_given, (keys, values, places) in self._patterns.items():
            wanted = self._keys(cells, is_given)
            rows = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
            is_later = (keys[rows] == wanted) & (places[rows] > setters)
            found[is_later], setters[is_later] = values[rows[is_later]], places[rows[is_later]]
        return found, setters

    def nonzeros(self) -> tuple[Indices, Floats, Indices]:
        """Return the flat position, the value and the token of each non-zero cell, in order."""
        candidates = [np.empty(0, dtype=np.intp)]
        for is_given, (keys, values, places) in self._patterns.items():
            keys = keys[values != 0]
            open_axes = [axis for axis, given in enumerate(is_given) if not given]
            self.claim(len(keys) * prod(self.shape[i] for i in open_axes), places[values.argmax()])
            for axis in open_axes:
                steps = np.arange(self.shape[axis]) * prod(self.shape[axis + 1 :])
                keys = (keys[:, np.newaxis] + steps).ravel()
            candidates.append(keys)
        flat = np.sort(np.concatenate(candidates))
        flat = flat[np.diff(flat, append=-1) != 0]
        values, places = self.at(np.unravel_index(flat, self.shape))
        return flat[values != 0], values[values != 0], places[values != 0]

    def claim(self, n_cells: int, place: int) -> None:
        """Refuse a short file that stands for a huge table, before the table is made."""
        self._n_cells += n_cells
        limit = max(_FREE_CELLS, _CELLS_PER_TOKEN * self._tokens.count)
        if self._n_cells > limit:
            raise self._tokens.error(
                place,
                f"{self._letter} stands for {self._n_cells:,} numbers or more, and a file of this "
                f"length may stand for {limit:,}; build such a model with mx.POMDP",
            )

    def _keys(self, cells: Sequence[Indices] | Indices, is_given: tuple[bool, ...]) -> Indices:
        keys = np.zeros(len(cells[0]), dtype=np.intp)
        for axis in np.flatnonzero(is_given).tolist():
            keys += cells[axis] * prod(self.shape[axis + 1 :])
        return keys

    def _read(self, starts: Indices, stops: Indices) -> Iterator[_Batch]:
        tokens, n_axes = self._tokens, len(self._axes)
        n_fields = np.ones(len(starts), dtype=np.intp)
        for axis in range(1, n_axes):
            n_fields += (n_fields == axis) & (tokens.kinds[starts + 2 * axis + 1] == COLON)
        for n_given in np.flatnonzero(np.bincount(n_fields)).tolist():
            heads, ends = starts[n_fields == n_given], stops[n_fields == n_given]
            if n_axes - n_given > 2:
                raise tokens.error(heads[0], "R names only an action; name a state too, or write *")
            fields = np.full((n_axes, len(heads)), ANY)
            for axis in range(n_given):
                fields[axis] = positions(tokens, heads + 2 * axis + 2, self._axes[axis])
            data = heads + 2 * n_given + 1
            is_plain = np.ones(len(heads), dtype=bool)
            for word in self._shorthands(n_axes - n_given):
                is_word = (tokens.kinds[data] == tokens.kind_of(word)) & (ends == data + 1)
                if is_word.any():
                    is_plain &= ~is_word
                    yield from self._spelled_out(word, fields[:, is_word], data[is_word])
            yield from self._numbers(fields[:, is_plain], data[is_plain], ends[is_plain], n_given)

    def _shorthands(self, n_open: int) -> list[str]:
        if self._letter == "R" or n_open == 0:
            return []
        identity = ["identity"] if n_open == 2 and self.shape[1] == self.shape[2] else []
        return ["uniform", *identity, *(["reset"] if self._letter == "T" else [])]

    def _spelled_out(self, word: str, fields: Indices, places: Indices) -> Iterator[_Batch]:
        if word == "uniform":
            yield _Batch(fields, np.full(len(places), 1 / self.shape[2]), places)
            return
        yield _Batch(fields, np.zeros(len(places)), places - 1)
        row = np.ones(self.shape[2]) if word == "identity" else self._initial
        columns = np.flatnonzero(row)
        self.claim(len(places) * len(columns), places[0])
        cells = fields.repeat(len(columns), axis=1)
        cells[1 if word == "identity" else 2 :] = np.tile(columns, len(places))
        yield _Batch(cells, np.tile(row[columns], len(places)), places.repeat(len(columns)))

    def _numbers(
        self, fields: Indices, data: Indices, ends: Indices, n_given: int
    ) -> Iterator[_Batch]:
        """Read single values, rows or matrices. Only the non-zeros of the last two are kept."""
        tokens, block = self._tokens, self.shape[n_given:]
        if not len(data):
            return
        if (is_off := ends - data != prod(block)).any():
            raise self._wrong_count(data[is_off][0], ends[is_off][0], block)
        places = (data[:, np.newaxis] + np.arange(prod(block))).ravel()
        values = checked_numbers(tokens, places, is_probability=self._letter != "R")
        if not block:
            yield _Batch(fields, values, places)
            return
        yield _Batch(fields, np.zeros(len(data)), data - 1)
        kept = np.flatnonzero(values)
        cells = fields[:, kept // prod(block)]
        cells[n_given:] = np.unravel_index(kept % prod(block), block)
        yield _Batch(cells, values[kept], places[kept])

    def _wrong_count(self, start: int, stop: int, block: tuple[int, ...]) -> Exception:
        checked_numbers(self._tokens, np.arange(start, stop), is_probability=False)
        wanted = f"{' x '.join(map(str, block))} numbers" if block else "one number"
        return self._tokens.error(
            start - 1,
            f"this {self._letter} statement needs {wanted}, but has {max(stop - start, 0):,}; "
            "check its colons and the sizes in the header",
        )


def positions(tokens: Tokens, places: Indices, names: Names) -> Indices:
    """Return the position that each token names, by name or by number, or ANY for a star."""
    of_kind = np.full(len(tokens.words) + 1, _UNKNOWN)
    if not names.is_default:
        of_kind[[tokens.kind_of(str(name)) for name in names]] = np.arange(len(names))
    of_kind[tokens.kind_of("*")] = ANY
    kinds, values = tokens.kinds[places], tokens.values[places]
    found = np.where(kinds >= 0, of_kind[np.maximum(kinds, 0)], _UNKNOWN)
    is_index = (kinds == WHOLE) & (values < len(names))
    found[is_index] = values[is_index]
    if (found == _UNKNOWN).any():
        place = int(places[found == _UNKNOWN][0])
        name = int(tokens.values[place]) if tokens.kinds[place] == WHOLE else tokens.text(place)
        raise tokens.error(place, names.describe_unknown(name))
    return found


def checked_numbers(tokens: Tokens, places: Indices, *, is_probability: bool) -> Floats:
    """Return the tokens' values, all of which must be finite numbers."""
    values: Floats = tokens.values[places]
    is_valid: Mask = tokens.is_number(places)
    if is_probability:
        is_valid &= values >= 0
    if not is_valid.all():
        place = int(places[is_valid.argmin()])
        wanted = "a probability" if is_probability else "a finite number"
        raise tokens.error(
            place, f"found {tokens.text(place)!r} where {wanted} belongs; write it like 0.25"
        )
    return values
