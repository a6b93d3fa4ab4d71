"""A .pomdp or .uai file as arrays of tokens. Line ends mean nothing.

A statement of a .pomdp file starts at a word that has a colon after it and none before it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import FormatError
from markovx._kernels.tokens import COLON, NUMBER, WHOLE, split
from markovx.chain.graphs import Indices, Mask
from markovx.io.limits import read_bounded
from markovx.io.text import FilePath

_LONGEST_TOKEN = 10_000
_PADDING = 8  # tokens past the end, so that looking ahead needs no test
_END = -4


class Tokens:
    """Each token's kind, value and line. A word's kind is its number in `words`."""

    def __init__(self, path: FilePath) -> None:
        self.path = path
        self.words: dict[bytes, int] = {}
        parts = self._read()
        self.count = sum(len(part[0]) for part in parts)
        last_line = next((part[2][-1] for part in reversed(parts) if len(part[2])), 1)
        parts.append([np.full(_PADDING, x) for x in (np.int32(_END), 0.0, np.int32(last_line))])
        self.kinds, self.values, self.lines = map(np.concatenate, zip(*parts, strict=True))
        self._spellings = list(self.words)

    def kind_of(self, word: str) -> int:
        """Return a word's kind, which no token has if the file lacks the word."""
        return self.words.get(word.encode(), len(self.words))

    def is_number(self, places: Any) -> Mask:
        """Return which tokens are numbers."""
        found: Mask = (self.kinds[places] == WHOLE) | (self.kinds[places] == NUMBER)
        return found

    def text(self, place: int) -> str:
        """Return a token, as nearly as it was written."""
        kind = int(self.kinds[place])
        if kind >= 0:
            return self._spellings[kind].decode()
        return {COLON: ":", _END: "the end of the file"}.get(kind, f"{self.values[place]:.15g}")

    def statement_starts(self) -> Indices:
        """Return where each statement starts, and then the number of tokens."""
        colons = np.flatnonzero(self.kinds == COLON)
        heads = colons[self.kinds[colons - 2] != COLON] - 1
        if self.count and not (len(heads) and heads[0] >= 0):
            raise self.error(0, f"{self.text(0)!r} starts no statement; begin with 'discount:'")
        is_listing = np.isin(self.kinds[heads], [self.kind_of("include"), self.kind_of("exclude")])
        heads -= is_listing & (self.kinds[heads - 1] == self.kind_of("start"))
        if self.count and heads[0] > 0:
            raise self.error(0, f"{self.text(0)!r} starts no statement; add a colon after it")
        return np.append(heads, self.count)

    def error(self, place: Any, message: str) -> FormatError:
        """Return an error that names a token's line."""
        return FormatError(f"{self.path}, line {self.lines[place]}: {message}")

    def _read(self) -> list[list[NDArray[Any]]]:
        parts, rest = [], b""
        for block in read_bounded(self.path):
            content, rest = _whole_tokens(rest + block.text.replace("\xa0", " ").encode())
            if len(rest) > _LONGEST_TOKEN:
                raise FormatError(
                    f"{self.path}, line {block.line}: a word has over {_LONGEST_TOKEN:,} "
                    "characters; check that the file's ending fits its content"
                )
            arrays = [np.empty(len(content), dtype) for dtype in (np.int32, np.float64, np.int32)]
            count = split(content, block.line, self.words, *arrays)
            parts.append([array[:count].copy() for array in arrays])
        return parts


def _whole_tokens(content: bytes) -> tuple[bytes, bytes]:
    """Hold back the word or the comment that a block from the middle of a long line ends in."""
    if content.endswith(b"\n"):
        return content, b""
    before, comment, _ = content.partition(b"#")
    cut = len(before) if comment else max(map(before.rfind, b" \t:")) + 1
    return before[:cut], comment or before[cut:]
