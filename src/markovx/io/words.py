"""Words that stay in the bytes of their text, so that reading them makes no string for each."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from markovx._kernels import words as kernel
from markovx._kernels.layout import Floats, Indices
from markovx._kernels.rows import write_exactly
from markovx.io.text import count_lines

_WIDE_SPACE = re.compile(r"[^\S\x00-\x7f]")
_LONGEST_FLOAT = len(repr(-np.finfo(float).tiny.item()))


class Words(Sequence[str]):
    r"""Stretches of UTF-8 text, none of which holds a NUL.

    Examples
    --------
    >>> words, counts = Words.between_spaces("1.5 sun\nsun")
    >>> list(words), counts.tolist(), words.numbers().tolist(), words.map(len, int).tolist()
    (['1.5', 'sun', 'sun'], [2, 1], [1.5, nan, nan], [3, 3, 3])
    """

    def __init__(self, content: bytes, starts: Indices, stops: Indices) -> None:
        self._content = content
        self._starts, self._stops = np.ascontiguousarray(starts), np.ascontiguousarray(stops)

    @classmethod
    def of(cls, words: Sequence[str]) -> Words:
        """Return strings as words."""
        if isinstance(words, Words):
            return words
        return cls.ended_by_nul("\0".join([*words, ""]).encode(errors="backslashreplace"))

    @classmethod
    def ended_by_nul(cls, content: bytes) -> Words:
        """Return the words that each have a NUL after them."""
        stops = np.flatnonzero(np.frombuffer(content, np.uint8) == 0)
        return cls(content, np.append(0, stops + 1)[:-1], stops)

    @classmethod
    def spelling(cls, numbers: NDArray[Any]) -> Words:
        """Return numbers as `repr` writes them, with every digit."""
        if numbers.dtype.kind != "f":
            return cls.of(list(map(repr, numbers.tolist())))
        out = np.empty((_LONGEST_FLOAT + 1) * len(numbers), np.uint8)
        size = write_exactly(np.ascontiguousarray(numbers, np.float64), out)
        return cls.ended_by_nul(out[:size].tobytes())

    @classmethod
    def between_spaces(cls, text: str) -> tuple[Words, Indices]:
        """Return the words of a text, and how many each line has."""
        content = (text if text.isascii() else _WIDE_SPACE.sub(" ", text)).encode()
        starts, stops = np.empty((2, len(content) // 2 + 1), np.intp)
        counts = np.zeros(count_lines(content) + 1, np.intp)
        n = kernel.split_words(content, starts, stops, counts)
        return cls(content, starts[:n], stops[:n]), counts

    @property
    def sizes(self) -> Indices:
        """Each word's number of bytes."""
        return self._stops - self._starts

    def __len__(self) -> int:
        return len(self._starts)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice | NDArray[Any]) -> Words: ...
    def __getitem__(self, index: Any) -> str | Words:
        """Return a string, or for a slice or an array of positions, words."""
        if isinstance(index, slice | np.ndarray):
            return Words(self._content, self._starts[index], self._stops[index])
        return self._content[self._starts[index] : self._stops[index]].decode()

    def __iter__(self) -> Iterator[str]:
        return iter(self.joined().decode().split("\0")[:-1])

    def joined(self, ending: bytes = b"\0") -> bytes:
        """Return the words, each followed by an `ending` of one byte or none."""
        out = bytearray(int(self.sizes.sum()) + len(ending) * len(self))
        kernel.join(self._content, self._starts, self._stops, ending, out)
        return bytes(out)

    def in_lines(self, counts: Indices, separator: bytes) -> Words:
        """Join the first ``counts[0]`` words into one, then the next ``counts[1]``, and so on."""
        ends = np.zeros(len(self) + 1, np.intp)
        np.cumsum(self.sizes + len(separator), out=ends[1:])
        bounds = ends[np.append(0, counts.cumsum())]
        stops = np.maximum(bounds[1:] - len(separator), bounds[:-1])
        return Words(self.joined(separator), bounds[:-1], stops)

    def numbers(self) -> Floats:
        """Return each word's value, or NaN unless it is a plain decimal."""
        out = np.empty(len(self))
        kernel.read_numbers(self._content, self._starts, self._stops, out)
        return out

    def distinct(self) -> tuple[Words, Indices]:
        """Return the distinct words as they are met, and each word's position among them."""
        codes, originals = np.empty((2, len(self)), np.intp)
        n = kernel.number_distinct(self._content, self._starts, self._stops, codes, originals)
        return self[originals[:n]], codes

    def map(self, function: Callable[[str], Any], dtype: DTypeLike) -> NDArray[Any]:
        """Return a function's value for each word, calling it once for each distinct one."""
        distinct, codes = self.distinct()
        return np.fromiter(map(function, distinct), dtype, len(distinct)).take(codes)
