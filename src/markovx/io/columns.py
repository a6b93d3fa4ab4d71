"""Readers for models that take symbols by name: open vocabularies, and columns of mixed kinds."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import DataError
from markovx.io.values import Locate, Numbers, Symbols
from markovx.io.words import Words


class NamedSymbols(Symbols):
    """Symbols that are read as their names, with None for a missing one.

    If the vocabulary `is_open`, any word stands for itself in its own letter case, and only an
    empty cell is missing.

    Examples
    --------
    >>> NamedSymbols(["sun"], is_open=True).parse(["sun", "Sun", ""], locate=str).tolist()
    ['sun', 'Sun', None]
    """

    def __init__(self, names: Iterable[Hashable], *, is_open: bool) -> None:
        super().__init__(names)
        self._is_open = is_open
        self.are_characters &= not is_open
        self._objects = np.fromiter([*self.names, None], object)

    def parse(self, words: Sequence[str], locate: Locate) -> NDArray[Any]:
        """Turn words into objects, of shape (T,)."""
        if self._is_open:
            return Words.of(words).map(lambda word: word.strip() or None, object)
        codes = super().parse(words, locate).astype(np.intp)
        return self._objects.take(np.ma.filled(codes, -1))


class Columns(Numbers):
    """A table's columns, each with a reader of its own."""

    def __init__(self, readers: Sequence[Symbols | Numbers], names: Sequence[str] | None) -> None:
        super().__init__(len(readers), names)
        self._readers = readers

    def column(self, position: int) -> Symbols | Numbers:
        """Return the reader of one of an observation's values."""
        return self._readers[position]

    def accepts(self, word: str) -> bool:
        """Tell whether a word could be a value in any column."""
        return any(reader.accepts(word) for reader in self._readers)

    def parse(self, words: Sequence[str], locate: Locate) -> NDArray[Any]:
        """Refuse words that do not come by column."""
        raise DataError("the model has columns of symbols, so its data must be a CSV table")
