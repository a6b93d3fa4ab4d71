"""Text with one sequence on each line, keyed by its line number. Blank lines are skipped.

Whitespace, commas or semicolons separate the values, unless they are part of a symbol, and an
empty place between two commas is missing. Where every symbol is one character, a line without
separators is read a character at a time; in a line with them, ``10`` is never 1 and 0.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import FormatError
from markovx.io.batch import Batch, Piece, link
from markovx.io.text import Block, FilePath, locate_line, read_joined
from markovx.io.values import Numbers, Symbols
from markovx.io.words import Words

_LONGEST_WORD = 1 << 16
_HELD_BACK = 8  # characters, to which the next block may add accents
_MIXED_SEPARATORS = re.compile(r"^(?=.*\d,\d).*\d(?:[ \t]+|[ \t]*;[ \t]*)[-+]?\d", re.MULTILINE)


def line_batches(path: FilePath, expected: Symbols | Numbers) -> Iterator[Batch]:
    """Stream a text file, gzipped or not, that has one sequence on each line.

    Parameters
    ----------
    path : str or path
    expected : Symbols or Numbers
        With ``D`` features, each ``D`` numbers in a row make one observation.

    Yields
    ------
    Batch
        With values of shape (T,) for symbols, and (T, D) for numbers.
    """
    return link(_pieces(path, expected), path)


def _pieces(path: FilePath, expected: Symbols | Numbers) -> Iterator[Piece]:
    splitter = _Splitter(expected)
    width = expected.count if isinstance(expected, Numbers) else 1
    keyed_line, has_split_words = 0, False
    spare = np.empty(0)  # the start of an observation that the end of a block cut in two
    for block in _whole_words(path, splitter):
        if isinstance(expected, Numbers) and width == 1:
            _refuse_decimal_commas(block, path)
        splitter.characters = isinstance(expected, Symbols) and expected.takes_characters(
            block.text
        )
        if has_split_words and not splitter.characters:
            raise FormatError(
                f"{path}, line {block.line} or later: a line has several words, but earlier lines "
                "were read as characters; move it to the top if the symbols are words, or else "
                "take out its separators"
            )
        words, counts = splitter.split(block.text)
        has_split_words = has_split_words or (splitter.characters and counts.max() > 1)
        locate = partial(locate_line, path, block.line, counts.cumsum())
        values: NDArray[Any]
        if isinstance(words, str) and isinstance(expected, Symbols):
            values = expected.parse_characters(words, locate)
        else:
            values = expected.parse(words, locate)

        if isinstance(expected, Numbers):
            counts[0] += len(spare)
            _require_whole_observations(counts[:-1], width, block, path)
            values = np.concatenate([spare, values])
            values, spare = np.split(values, [len(values) - len(values) % width])
            values, counts = values.reshape(-1, width), counts // width

        lines = block.line + np.arange(len(counts))
        starting = (counts > 0) & (lines > keyed_line)
        keyed_line = lines[starting].max(initial=keyed_line)
        yield Piece(lines[starting].tolist(), values, (counts.cumsum() - counts)[starting])


class _Splitter:
    """Cuts text into words, at the separators that are part of no symbol."""

    def __init__(self, expected: Symbols | Numbers) -> None:
        used = "".join(expected.spellings) if isinstance(expected, Symbols) else ""
        self.characters = isinstance(expected, Symbols) and expected.are_characters
        self.separators = [mark for mark in " \t,;" if mark not in used]
        self._composes = isinstance(expected, Symbols) and expected.composes_accents()
        self._accepts = expected.accepts
        self._commas = [mark for mark in ",;" if mark not in used]
        if self.characters and " " in used:
            self.separators = []

    def composed(self, text: str) -> str:
        """Join accents to their letters, where each would otherwise be a step of its own."""
        return normalize("NFC", text) if self.characters and self._composes else text

    def split(self, text: str) -> tuple[Sequence[str], NDArray[np.intp]]:
        """Give the words (a string, if each is one character), and how many each line has."""
        text = self.composed(text)
        if self.characters and not any(mark in text for mark in self.separators):
            points = np.frombuffer(text.encode("ascii", "replace"), np.uint8)
            ends = np.append(np.flatnonzero(points == ord("\n")), len(text))
            counts = np.diff(ends, prepend=-1) - 1
            is_short = (counts > 1) & (counts <= len("#N/A")) & bool(self.separators)
            cuts = zip((ends - counts)[is_short].tolist(), ends[is_short].tolist(), strict=True)
            if not any(map(self._is_missing_word, {text[start:stop] for start, stop in cuts})):
                return text.replace("\n", ""), counts
        if any(mark in text for mark in self._commas) or " " not in self.separators:
            rows = list(map(self._split_at_commas, text.split("\n")))
        else:
            found, counts = Words.between_spaces(text)
            if not self.characters or found.sizes.max(initial=0) <= 1:
                return found, counts
            rows = list(map(str.split, text.split("\n")))
        if self.characters:
            rows = [
                list(row[0]) if len(row) == 1 and not self._is_missing_word(row[0]) else row
                for row in rows
            ]
        words = list(chain.from_iterable(rows))
        return words, np.fromiter(map(len, rows), np.intp, len(rows))

    def _is_missing_word(self, word: str) -> bool:
        return not all(map(self._accepts, word)) and self._accepts(word)

    def _split_at_commas(self, line: str) -> list[str]:
        spaced = " " in self.separators
        for mark in self._commas if spaced else [*self._commas, "\t"]:
            line = line.replace(mark, "\0")
        # Spreadsheets pad short rows with separators, so those at the end stand for nothing.
        line = line.rstrip("\0 \t")
        cells = line.split("\0") if line else []
        if spaced and (" " in line or "\t" in line):
            return [word for cell in cells for word in cell.split() or [""]]
        return cells


def _whole_words(path: FilePath, splitter: _Splitter) -> Iterator[Block]:
    """Move the cuts in a long line to between words, where neither side reads differently."""
    marks = re.escape("".join(splitter.separators)) or "\0"
    word, gap = f"[^{marks}]++", f"[{marks}]++"
    # Matched backwards. Each side keeps two words, as one alone would pass for a run of characters.
    last_words = re.compile(f"((?:{gap})?{word}{gap}{word})({gap})(?={word}{gap}{word})")
    rest = ""
    for line, text in read_joined(path):
        text, rest = rest + text, ""
        if not text.endswith("\n"):
            if found := last_words.match(text[: -_LONGEST_WORD - 1 : -1]):
                empty_places = found[2].replace(" ", "").replace("\t", "")[1:]
                text, rest = text[: -found.end()], empty_places + text[-found.end(1) :]
            elif not splitter.characters or any(mark in text for mark in splitter.separators):
                text, rest = "", text
                if len(rest) > _LONGEST_WORD:
                    raise FormatError(
                        f"{path}, line {line}: found no separate values in {_LONGEST_WORD:,} "
                        "characters; put spaces or commas between the values"
                    )
            else:
                text = splitter.composed(text)
                text, rest = text[:-_HELD_BACK], text[-_HELD_BACK:]
        yield Block(line, text)


def _refuse_decimal_commas(block: Block, path: FilePath) -> None:
    may_mix = "," in block.text and any(mark in block.text for mark in " \t;")
    if may_mix and (found := _MIXED_SEPARATORS.search(block.text)):
        raise FormatError(
            f"{path}, line {block.line_at(found.start())}: the commas in {found[0][:30]!r} may "
            "separate numbers or be part of them; use decimal points and one kind of separator"
        )


def _require_whole_observations(
    counts: NDArray[np.intp], width: int, block: Block, path: FilePath
) -> None:
    if (uneven := np.flatnonzero(counts % width)).size:
        raise FormatError(
            f"{path}, line {block.line + uneven[0]}: the last observation has "
            f"{counts[uneven[0]] % width} of its {width} numbers; write NA for each missing one"
        )
