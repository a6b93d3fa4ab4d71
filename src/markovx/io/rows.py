"""Writing columns as lines of CSV or of tab-separated text, with no Python work for each row."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovx._kernels.rows import WIDEST_NUMBER, write_rows
from markovx.io.formulas import guarded
from markovx.io.words import Words

_BUFFER_SIZE = 1 << 18

_QUOTED = ',";\t\r\n'
_AS_SPACES = str.maketrans("\t\r\n", "   ")
# By first byte. Beyond ASCII, these are the bytes that may start a space.
_MAY_START_FORMULA = np.isin(range(256), [*range(33), *b"-+=@'\xc2\xe1\xe2\xe3"])


class Column(NamedTuple):
    """Floats, counts or, with `text`, positions among the labels that `bounds` marks in it."""

    values: NDArray[Any]
    text: NDArray[np.uint8] | None = None
    bounds: NDArray[np.intp] | None = None


class Labels:
    """Names, spelled once for all the rows that show them."""

    def __init__(self, words: Words) -> None:
        self._text = np.frombuffer(words.joined(), np.uint8)
        self._bounds = np.append(0, (words.sizes + 1).cumsum())

    def are_plain(self) -> bool:
        """Tell whether no name could need quotes, or pass for a formula."""
        text = self._text.tobytes()
        return not (
            _MAY_START_FORMULA[self._text[self._bounds[:-1]]].any()
            or any(mark in text for mark in _QUOTED.encode())
        )

    def at(self, positions: NDArray[Any]) -> Column:
        """Return the column that shows the names at these positions."""
        return Column(positions, self._text, self._bounds)


class RowWriter:
    """Writes UTF-8 lines: CSV or TSV that is safe to open in a spreadsheet, or BED's plain cells.

    The `ending` chooses among them. Floats get `digits` decimals, from 1 to 15.
    """

    def __init__(self, file: BinaryIO, ending: str = ".csv", *, digits: int = 6) -> None:
        self._file, self._digits, self._is_plain = file, digits, ending == ".bed"
        self._separator = "\t" if ending in (".tsv", ".bed") else ","

    def labels(self, names: Sequence[Hashable]) -> Labels:
        """Spell names as cells."""
        words = names if isinstance(names, Words) else Words.of(list(map(str, names)))
        if len(words) == len(names) and (labels := Labels(words)).are_plain():
            return labels
        return Labels(Words.of(list(map(self._cell, names))))

    def header(self, names: Sequence[Hashable]) -> None:
        """Write one line of names."""
        labels = self.labels(names)
        self.write(*(labels.at(np.array([i])) for i in range(len(names))))

    def write(self, *parts: Column | NDArray[Any]) -> None:
        """Write a line for each row of equally long columns; (T, N) floats make N cells."""
        columns = [_for_kernel(p if isinstance(p, Column) else Column(p)) for p in parts]
        (n_rows,) = {len(column.values) for column in columns}
        buffer = np.empty(_BUFFER_SIZE + sum(map(_most_bytes, columns)), np.uint8)
        row, separator = 0, ord(self._separator)
        while row < n_rows:
            row, size = write_rows(columns, row, separator, self._digits, buffer, _BUFFER_SIZE)
            self._file.write(buffer[:size].data)

    def _cell(self, name: Hashable) -> str:
        text = str(name).replace("\0", r"\x00")
        if self._is_plain:
            return text.translate(_AS_SPACES)
        text = guarded(text)
        return '"' + text.replace('"', '""') + '"' if any(m in text for m in _QUOTED) else text


def exact(numbers: NDArray[Any]) -> Column:
    """Return the column that shows every digit of these numbers."""
    if numbers.dtype.kind == "i" and numbers.min(initial=0) >= 0:
        return Column(numbers)
    return Labels(Words.spelling(numbers)).at(np.arange(len(numbers)))


def _for_kernel(column: Column) -> Column:
    dtype = np.float64 if column.values.dtype.kind == "f" else np.intp
    return column._replace(values=np.ascontiguousarray(column.values, dtype))


def _most_bytes(column: Column) -> int:
    """Bound one row's cells in a column, with their separators."""
    return column.values[:1].size * WIDEST_NUMBER if column.text is None else len(column.text)
