"""What a model expects of a file, symbols or numbers, and how words become those values."""

from __future__ import annotations

import re
import reprlib
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import DataError
from markovx.io.words import Words

Locate: TypeAlias = Callable[[int], str]
"""Names the place in the file of the word or character at a position. Called only for an error."""

INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
UNDERFLOW = "is too small for float64, and would read as 0; write 0, or at least 1e-300"
_MISSING_WORDS = frozenset(["", "?", "na", "nan", "n/a", "#n/a", "<na>", "null", "none"])
_MISSING, _UNKNOWN = -1, -2


class Symbols:
    """A model's symbols, which a file spells as `str` does.

    Padding is ignored, ``1.0`` spells the number 1, and letter case is forgiven where that leaves
    one reading. ``NA``, ``NaN``, ``?`` and their like are missing, unless they are symbols.

    Parameters
    ----------
    names : iterable
        The symbols, in the model's order.

    Examples
    --------
    >>> Symbols(["sun", 1]).parse(["1", "SUN", "NA"], locate=str).tolist()
    [1, 0, None]
    """

    def __init__(self, names: Iterable[Hashable]) -> None:
        self.names = tuple(names)
        self.spellings = [str(name) for name in self.names]
        self.are_characters = all(len(spelling) == 1 for spelling in self.spellings)
        self._dtype = np.min_scalar_type(min(-len(self.names), _UNKNOWN))
        self._codes = _Codes(self.names)

    def column(self, position: int) -> Symbols:
        """Return the reader of an observation's one value."""
        return self

    def takes_characters(self, text: str) -> bool:
        """Tell whether a line of this text that has no separator is a run of characters."""
        return self.are_characters

    def composes_accents(self) -> bool:
        """Tell whether a letter and its accent are one character: they are if a symbol is such."""
        spelt = "\0".join(self.spellings)
        return _composed(spelt) == spelt != unicodedata.normalize("NFD", spelt)

    def accepts(self, word: str) -> bool:
        """Tell whether a word is a symbol or marks a missing one."""
        return self._codes[word] != _UNKNOWN

    def parse(self, words: Sequence[str], locate: Locate) -> NDArray[Any]:
        """Turn words into positions in `names`, of shape (T,), masked where missing."""
        codes = Words.of(words).map(self._codes.__getitem__, self._dtype)
        return self._checked(codes, words, locate)

    def parse_characters(self, text: str, locate: Locate, *, missing: str = "") -> NDArray[Any]:
        """Do as `parse` for each character. Those in `missing` are missing unless symbols."""

        def code(character: str) -> int:
            found = self._codes[character]
            return _MISSING if found == _UNKNOWN and character.upper() in missing else found

        if text.isascii() and self._dtype.itemsize == 1:
            table = np.array([code(chr(point)) for point in range(128)], self._dtype)
            codes = np.frombuffer(bytearray(text, "ascii").translate(table.tobytes() * 2), np.int8)
        else:
            lookup = {character: code(character) for character in set(text)}
            codes = np.fromiter(map(lookup.__getitem__, text), self._dtype, len(text))
        return self._checked(codes, text, locate)

    def _checked(self, codes: NDArray[Any], words: Sequence[str], locate: Locate) -> NDArray[Any]:
        lowest = codes.min(initial=0)
        if lowest == _UNKNOWN:
            position = int(codes.argmin())
            raise DataError(
                f"{locate(position)}: {reprlib.repr(words[position])} does not name one of the "
                f"model's symbols {reprlib.repr(list(self.names))}; "
                "correct it, or write ? if it is missing"
            )
        if lowest == _MISSING:
            return np.ma.MaskedArray(codes.clip(min=0), codes == _MISSING)
        return codes


class Numbers:
    """A model's numeric features. ``NA``, ``NaN``, ``?`` and their like are missing.

    Parameters
    ----------
    count : int
        How many numbers make one observation.
    names : sequence of str, optional
        The features' names, by which a table's columns are matched.
    are_logs : bool, default False
        Whether ``-inf`` is a value. No other infinity ever is.

    Examples
    --------
    >>> Numbers(1).parse(["1e3", "NA"], locate=str).tolist()
    [1000.0, nan]
    """

    def __init__(
        self, count: int, names: Sequence[str] | None = None, *, are_logs: bool = False
    ) -> None:
        self.count, self.names, self._are_logs = count, names, are_logs

    def column(self, position: int) -> Symbols | Numbers:
        """Return the reader of one of an observation's values."""
        return self

    def accepts(self, word: str) -> bool:
        """Tell whether a word is a number or marks a missing one."""
        return _number(word) is not None

    def parse(self, words: Sequence[str], locate: Locate) -> NDArray[Any]:
        """Turn words into floats, one for each, with NaN where missing."""
        words = Words.of(words)
        numbers = words.numbers()
        if (others := np.flatnonzero(np.isnan(numbers))).size:
            spellings, codes = words[others].distinct()
            found = list(map(_number, spellings))
            if None in found:
                position = int(others[(codes == found.index(None)).argmax()])
                raise _refusal(words, position, locate, "a number")
            numbers[others] = np.array(found)[codes]
        if (is_infinite := numbers == np.inf if self._are_logs else np.isinf(numbers)).any():
            raise _refusal(words, int(is_infinite.argmax()), locate, "finite")
        return numbers


def as_names(words: Sequence[str]) -> list[Hashable]:
    """Return words as integers if they all spell one, or else as they are."""
    return [*map(int, words)] if all(map(INTEGER.fullmatch, words)) else [*words]


def is_nonzero(word: str) -> bool:
    """Tell whether a decimal is other than 0, even if it rounds to 0."""
    return re.match("[^eE]*[1-9]", word) is not None


def _refusal(words: Sequence[str], position: int, locate: Locate, wanted: str) -> DataError:
    return DataError(
        f"{locate(position)}: {reprlib.repr(words[position])} is not {wanted}; "
        "write it plainly, as in -1234.5, or write NA if it is missing"
    )


class _Codes(dict[str, int]):
    """Maps a word to its code, working out each inexact spelling once."""

    def __init__(self, names: Sequence[Hashable]) -> None:
        super().__init__(_unambiguous((str(name), code) for code, name in enumerate(names)))
        self._exact = dict(self)
        self._composed = _unambiguous((_composed(str(x)), code) for code, x in enumerate(names))
        self._loose = _unambiguous((_loosely(str(name)), code) for code, name in enumerate(names))
        self._numeric = _unambiguous(
            (name, code) for code, name in enumerate(names) if not isinstance(name, str)
        )

    def __missing__(self, word: str) -> int:
        loose = _loosely(word)
        if word.strip() in self._exact:
            code = self._exact[word.strip()]
        elif _composed(word.strip()) in self._composed:
            code = self._composed[_composed(word.strip())]
        elif loose in _MISSING_WORDS:
            # Beside a symbol "Na", the word "NA" has two readings.
            code = _UNKNOWN if loose and loose in self._loose else _MISSING
        else:
            code = self._loose.get(loose, self._numeric.get(_number(word), _UNKNOWN))
        self[word] = code
        return code


def _unambiguous(pairs: Iterable[tuple[Any, int]]) -> dict[Any, int]:
    codes: dict[Any, int] = {}
    for key, code in pairs:
        codes[key] = _UNKNOWN if key in codes else code
    return codes


def _composed(word: str) -> str:
    return unicodedata.normalize("NFC", word)


def _loosely(word: str) -> str:
    return _composed(word).strip().casefold()


def _number(word: str) -> float | None:
    try:
        return float(word.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan if _loosely(word) in _MISSING_WORDS else None
