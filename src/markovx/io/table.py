"""CSV and its relatives, with one step in each row."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, compress
from operator import ne
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import FormatError
from markovx.io.batch import Batch, Piece, first_repeat, link, no_sequences
from markovx.io.cells import Rows, Splitter, whole_lines
from markovx.io.header import Layout, find_layout, with_optional
from markovx.io.text import Block, FilePath
from markovx.io.values import Locate, Numbers, Symbols
from markovx.io.vocabulary import Vocabulary, join_values
from markovx.io.words import Words

_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2}(,\d{3})+\s*")


def table_batches(
    path: FilePath,
    expected: Symbols | Numbers,
    *,
    values: Sequence[str] | None = None,
    by: str | None = None,
) -> Iterator[Batch]:
    """Stream a table, gzipped or not, whose separator is a comma, semicolon, tab or bar.

    Titles above the header and empty rows are skipped. Empty cells and ``NA`` are missing, and
    numbers may have decimal commas. Names are matched whatever their letter case or padding.

    Parameters
    ----------
    path : str or path
    expected : Symbols or Numbers
    values : sequence of str, optional
        The columns that make an observation. By default they are the model's named features, or
        else all the columns but `by`. A table from which no column is named needs no header.
    by : str, optional
        The column that names each row's sequence, whose rows must be adjacent. Without it, the
        table is one sequence, named after its value columns.

    Yields
    ------
    Batch
        With values of shape (T,) for symbols, and (T, D) for numbers.
    """
    return link(_pieces(path, expected, [values] if isinstance(values, str) else values, by), path)


class Table:
    """Some columns of a table, by name, and those of the `optional` ones that it has.

    The file is read once, and its text is held until each column's kind is known.
    """

    def __init__(self, path: FilePath, names: Sequence[str], optional: Sequence[str] = ()) -> None:
        names = list(dict.fromkeys(names))
        layout, blocks = _open(path, Numbers(len(names)), names, None)
        layout, found = with_optional(layout, [x for x in optional if x not in names], path)
        self._path, self._layout, self._mark = path, layout, DecimalMark(layout.separator)
        self._columns = dict(zip([*names, *found], layout.values, strict=True))
        self._blocks = list(Splitter(layout, path, keeps_empty_rows=False).split(blocks))
        if not self._blocks:
            raise FormatError(f"{path}: the table has no rows; check that it is complete")

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def read(self, name: str, reader: Symbols | Numbers) -> NDArray[Any]:
        """Return a column as floats, or as symbols' names that are masked where missing."""
        column = _Column(self._path, self._layout, self._columns[name], reader, self._mark)
        return join_values(list(map(column.parse, self._blocks)), reader)

    def read_either(self, name: str) -> NDArray[Any]:
        """Return a column as floats if its cells spell numbers, or else as names."""
        numbers, j = Numbers(1), self._columns[name]
        cells = chain.from_iterable(rows.columns[j].distinct()[0] for rows in self._blocks)
        are_numbers = all(numbers.accepts(cell.replace(",", ".")) for cell in cells)
        return self.read(name, numbers if are_numbers else Vocabulary())

    def locate(self, row: int, name: str | None = None) -> str:
        """Name the place of a row, counted from 0, or of one of its cells."""
        lines = np.concatenate([rows.lines for rows in self._blocks]).tolist()
        if name is None:
            return f"{self._path}, line {lines[row]}"
        return _locate(self._path, self._layout, lines, self._columns[name], row)


def _open(
    path: FilePath, expected: Symbols | Numbers, values: Sequence[str] | None, by: str | None
) -> tuple[Layout, Iterator[Block]]:
    """Return a table's layout, and the text below its header."""
    blocks = whole_lines(path)
    start = next((block for block in blocks if not block.text.isspace()), None)
    if start is None:
        raise no_sequences(path)
    layout = find_layout(start, path, expected, values, by)
    body = Block(layout.first_line, start.text.split("\n", layout.first_line - start.line)[-1])
    return layout, chain([body], blocks)


def _pieces(
    path: FilePath, expected: Symbols | Numbers, values: Sequence[str] | None, by: str | None
) -> Iterator[Piece]:
    layout, blocks = _open(path, expected, values, by)
    mark = DecimalMark(layout.separator)
    columns = [
        _Column(path, layout, j, expected.column(i), mark) for i, j in enumerate(layout.values)
    ]
    # Where every column is a value, a row of empty cells is a step with nothing observed.
    keeps_empty_rows = len(columns) == len(layout.names)
    skips_spaces = not any(column.has_spaced_symbol() for column in columns)
    splitter = Splitter(layout, path, keeps_empty_rows=keeps_empty_rows, skips_spaces=skips_spaces)
    groups = _Groups(layout)
    for rows in splitter.split(blocks):
        parsed = [column.parse(rows) for column in columns]
        keys, starts = groups.find(rows, path)
        steps = np.column_stack(parsed) if isinstance(expected, Numbers) else parsed[0]
        yield Piece(keys, steps, starts)


class _Column(NamedTuple):
    """Turns one column's cells into values."""

    path: FilePath
    layout: Layout
    position: int
    reader: Symbols | Numbers
    mark: DecimalMark

    def has_spaced_symbol(self) -> bool:
        spellings = self.reader.spellings if isinstance(self.reader, Symbols) else []
        return any(spelling.startswith(" ") for spelling in spellings)

    def parse(self, rows: Rows) -> NDArray[Any]:
        cells = rows.columns[self.position]
        locate = partial(_locate, self.path, self.layout, rows.lines, self.position)
        if isinstance(self.reader, Numbers):
            cells = self.mark.to_points(cells, locate)
        return self.reader.parse(cells, locate)


class _Groups:
    """Finds where each sequence starts."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._seen: set[str] = set()
        self._current: str | None = None

    def find(self, rows: Rows, path: FilePath) -> tuple[list[Any], NDArray[np.intp]]:
        layout = self._layout
        if layout.by is None:
            names = [",".join(layout.names[column] for column in layout.values)]
            starts = np.zeros(1, np.intp)
        else:
            cells = rows.columns[layout.by]
            starts = np.flatnonzero(np.diff(cells.distinct()[1], prepend=-1))
            names = list(map(str.strip, cells[starts]))
        is_new = np.fromiter(map(ne, names, chain([self._current], names)), bool, len(names))
        keys, starts = list(compress(names, is_new.tolist())), starts[is_new]
        self._current = names[-1]
        if layout.by is not None:
            locate = partial(_locate, path, layout, rows.lines, layout.by)
            if "" in keys:
                raise FormatError(
                    f"{locate(starts[keys.index('')])}: the cell is empty; "
                    "name the sequence in every row"
                )
            if (repeat := first_repeat(keys, self._seen)) is not None:
                raise FormatError(
                    f"{locate(starts[repeat])}: sequence {keys[repeat]!r} comes back after other "
                    "rows; sort the table by this column, keeping each sequence's steps in order"
                )
        return keys, starts


class DecimalMark:
    """Follows which decimal mark a table uses, so that 1,234 and 1.234 are never misread."""

    def __init__(self, separator: str) -> None:
        self._marks: set[str] = set()
        # Semicolons are what spreadsheets separate with when the comma is the decimal mark.
        self._comma_is_decimal = separator == ";"

    def to_points(self, cells: Words, locate: Locate) -> Words:
        """Return the cells with decimal points."""
        joined = cells.joined().decode()
        present = [mark for mark in ",." if mark in joined]
        self._marks.update(present)
        if len(self._marks) == 2 and present:
            position = joined.count("\0", 0, max(map(joined.index, present)))
            raise FormatError(
                f"{locate(position)}: at {cells[position]!r}, the numbers have both commas and "
                "points; use one decimal mark and no thousands separators"
            )
        if "," not in present:
            return cells
        self._comma_is_decimal = self._comma_is_decimal or any(
            "," in cell and not _THOUSANDS.fullmatch(cell) for cell in cells
        )
        if not self._comma_is_decimal:
            position = joined.count("\0", 0, joined.index(","))
            raise FormatError(
                f"{locate(position)}: the comma in {cells[position]!r} may mark decimals or "
                "thousands; use a decimal point and no thousands separators"
            )
        return Words.ended_by_nul(joined.replace(",", ".").encode())


def _locate(
    path: FilePath, layout: Layout, lines: Sequence[int], column: int, position: int
) -> str:
    return f"{path}, line {lines[position]}, column {layout.names[column]!r}"
