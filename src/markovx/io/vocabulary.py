"""The symbols of a file for which there is no model yet."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.names import Names
from markovx.io.columns import NamedSymbols
from markovx.io.values import INTEGER, Locate, Numbers, Symbols, as_names
from markovx.io.words import Words

# Fewer than a model's symbols allow: nothing says here that "none" or "null" is not a word.
_MISSING_WORDS = frozenset(["", "?", "NA", "NaN", "#N/A", "<NA>"])
_TWO_WORDS = re.compile(r"[^\s,;][ \t,;]+[^\s,;]")


class Vocabulary(Symbols):
    """Symbols that are numbered as they are met. ``NA``, ``NaN``, ``?`` and nothing are missing.

    Examples
    --------
    >>> weather = Vocabulary()
    >>> weather.parse(["sun", "rain", "NA", "sun"], locate=str).tolist(), weather.found()
    ([0, 1, None, 0], ['sun', 'rain'])
    """

    def __init__(self) -> None:
        super().__init__(())
        self._positions = _Positions()

    def found(self) -> list[Hashable]:
        """Return the symbols met so far, in order: as integers, if they all spell one."""
        return as_names(self._positions.words)

    def look_alikes(self) -> tuple[str, str] | None:
        """Return two words that differ only in case, width or a last full stop, or None."""
        seen: dict[str, str] = {}
        for word in self._positions.words:
            plain = unicodedata.normalize("NFKC", word).casefold().removesuffix(".")
            if len(plain) > 1 and seen.setdefault(plain, word) != word:
                return seen[plain], word
        return None

    def takes_characters(self, text: str) -> bool:
        """Tell whether lines hold characters: they do until one is seen that has two words."""
        if self.are_characters and any(mark in text for mark in " \t,;"):
            self.are_characters = not _TWO_WORDS.search(text)
        return self.are_characters

    def composes_accents(self) -> bool:
        """Tell that a letter and its accent are one character, however the file stores them."""
        return True

    def accepts(self, word: str) -> bool:
        """Tell whether a word is surely data. Any other may be a column's name."""
        return word in _MISSING_WORDS or bool(INTEGER.fullmatch(word))

    def parse(self, words: Sequence[str], locate: Locate) -> NDArray[Any]:
        """Turn words into positions in `found`, of shape (T,), masked where missing."""
        codes = Words.of(words).map(self._positions.__getitem__, np.int32)
        return self._checked(codes, words, locate)

    def parse_characters(self, text: str, locate: Locate, *, missing: str = "") -> NDArray[Any]:
        """Do as `parse` for each character."""
        if not text.isascii():
            return self.parse(text, locate)
        content = text.encode()
        known = bytes(point for point in range(128) if chr(point) in self._positions)
        table = np.zeros(256, np.int32)
        for point in dict.fromkeys(known + content.translate(None, known)):
            table[point] = self._positions[chr(point)]
        return self._checked(table.take(np.frombuffer(content, np.uint8)), text, locate)


def join_values(parts: Sequence[NDArray[Any]], reader: Symbols | Numbers) -> NDArray[Any]:
    """Join what a reader has parsed, with symbols by name and masked where missing."""
    if isinstance(reader, Numbers | NamedSymbols):
        return np.concatenate(parts)
    names = reader.found() if isinstance(reader, Vocabulary) else reader.names
    table = Names(names or [""], len(names) or 1, "symbol").array
    if table.dtype.kind == "U" and table.dtype != "U1":
        table = table.astype(object)  # one string a word is smaller, and a fit looks it up faster
    values = np.concatenate([table.take(np.asarray(part)) for part in parts])
    if any(map(np.ma.is_masked, parts)):
        return np.ma.MaskedArray(values, np.concatenate(list(map(np.ma.getmaskarray, parts))))
    return values


class _Positions(dict[str, int]):
    def __init__(self) -> None:
        super().__init__(dict.fromkeys(_MISSING_WORDS, -1))
        self.words: list[str] = []
        self._composed: dict[str, int] = {}  # macOS may store accents apart from their letters

    def __missing__(self, word: str) -> int:
        if word != word.strip():
            self[word] = self[word.strip()]
        else:
            composed = unicodedata.normalize("NFC", word)
            self[word] = self._composed.setdefault(composed, len(self.words))
            if self[word] == len(self.words):
                self.words.append(word)
        return self[word]
