"""CSV and its relatives, with one step in each row."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from operator import ne
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import FormatError
from markovx.io.batch import Batch, Piece, first_repeat, link
from markovx.io.header import Layout, find_layout
from markovx.io.text import Block, FilePath, read_blocks
from markovx.io.values import Locate, Numbers, Symbols

_TOTAL = re.compile(r'[ "]*(grand )?totals?[ :"]*[\t,;|]', re.IGNORECASE)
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


class _Rows(NamedTuple):
    """Each row's line number, and the cells of the columns that are read, by column."""

    lines: Sequence[int]
    columns: dict[int, list[str]]


def _pieces(
    path: FilePath, expected: Symbols | Numbers, values: Sequence[str] | None, by: str | None
) -> Iterator[Piece]:
    blocks = _whole_lines(path)
    start = next((block for block in blocks if not block.text.isspace()), None)
    if start is None:
        return
    layout = find_layout(start, path, expected, values, by)
    body = Block(layout.first_line, start.text.split("\n", layout.first_line - start.line)[-1])
    splitter, groups = _Splitter(layout, path), _Groups(layout)
    decimals = {column: DecimalMark(layout.separator) for column in layout.values}
    for rows in splitter.split(chain([body], blocks)):
        columns = []
        for position, column in enumerate(layout.values):
            cells, locate = rows.columns[column], partial(_locate, path, layout, rows, column)
            reader = expected.column(position) if isinstance(expected, Numbers) else expected
            if isinstance(reader, Numbers):
                cells = decimals[column].to_points(cells, locate)
            columns.append(reader.parse(cells, locate))
        keys, starts = groups.find(rows, path)
        steps = np.column_stack(columns) if isinstance(expected, Numbers) else columns[0]
        yield Piece(keys, steps, starts)


def _whole_lines(path: FilePath) -> Iterator[Block]:
    last = Block(1, "")
    for block in read_blocks(path):
        if not block.text.endswith("\n"):
            raise FormatError(
                f"{path}, line {block.line}: the row runs past {len(block.text):,} characters; "
                "put each step in a row of its own"
            )
        last = last if block.text.isspace() else block
        yield block
    _refuse_total_row(last, path)


def _refuse_total_row(last: Block, path: FilePath) -> None:
    text = last.text.rstrip("\n\t ,;|")
    *before, final = text.rsplit("\n", 2)
    if before and _TOTAL.match(final) and not _TOTAL.match(before[-1]):
        raise FormatError(
            f"{path}, line {last.line_at(len(text))}: {final[:30]!r} looks like a row of totals, "
            "not a step; delete it"
        )


class _Splitter:
    """Cuts blocks into cells."""

    def __init__(self, layout: Layout, path: FilePath) -> None:
        self._path, self._separator, self._width = path, layout.separator, len(layout.names)
        self._read = layout.values if layout.by is None else [*layout.values, layout.by]
        # Where every column is a value, a row of empty cells is a step with nothing observed.
        self._keeps_empty_rows = len(layout.values) == self._width
        self._blank_line: int | None = None
        self._unfinished: Block | None = None

    def split(self, blocks: Iterator[Block]) -> Iterator[_Rows]:
        for block in blocks:
            if self._unfinished:
                block = Block(self._unfinished.line, self._unfinished.text + block.text)
                self._unfinished = None
            rows = self._split_regular(block) or self._split_any(block)
            if rows.lines:
                yield rows
        if self._unfinished:
            raise self._error(self._unfinished.line, 'a quote is never closed; add the closing "')

    def _split_regular(self, block: Block) -> _Rows | None:
        """Split all rows in one call, unless some are quoted, empty or of another width."""
        if '"' in block.text or self._blank_line:
            return None
        separator, n_rows, stride = self._separator, block.text.count("\n"), self._width + 1
        cells = block.text.replace("\n", f"{separator}\n{separator}").split(separator)[:-1]
        if len(cells) != n_rows * stride or cells[self._width :: stride].count("\n") != n_rows:
            return None
        if not any(all(map(str.strip, cells[column::stride])) for column in range(self._width)):
            return None
        lines = range(block.line, block.line + n_rows)
        return _Rows(lines, {column: cells[column::stride] for column in self._read})

    def _split_any(self, block: Block) -> _Rows:
        # If the empty line after the block is read as part of a row, a quote is still open.
        text = io.StringIO(block.text + "\n")
        reader = csv.reader(text, delimiter=self._separator, skipinitialspace=True)
        cells: list[str] = []
        lines, line, end = [], block.line, block.line_at(len(block.text))
        try:
            for row in reader:
                if block.line + reader.line_num > end:
                    if line < end:
                        self._unfinished = Block(
                            line, block.text.split("\n", line - block.line)[-1]
                        )
                    break
                if self._is_step(row, line):
                    cells += row[: self._width]
                    lines.append(line)
                line = block.line + reader.line_num
        except csv.Error as error:
            raise self._error(line, f"{error}; check that each quote is closed") from None
        return _Rows(lines, {column: cells[column :: self._width] for column in self._read})

    def _is_step(self, row: list[str], line: int) -> bool:
        if not "".join(row).strip() and not (self._keeps_empty_rows and len(row) == self._width):
            if self._width == 1:
                self._blank_line = self._blank_line or line
            return False
        if self._blank_line:
            raise self._error(
                self._blank_line,
                "in a table of one column, a blank line may or may not be a missing value; "
                "write NA there, or delete the line",
            )
        if len(row) != self._width and (len(row) < self._width or any(row[self._width :])):
            raise self._error(
                line,
                f"found {len(row)} cell(s) in a table of {self._width} column(s); give each row "
                f"one cell per column, and quote any cell that holds {self._separator!r}",
            )
        return True

    def _error(self, line: int, problem: str) -> FormatError:
        return FormatError(f"{self._path}, line {line}: {problem}")


class _Groups:
    """Finds where each sequence starts."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._seen: set[str] = set()
        self._current: str | None = None

    def find(self, rows: _Rows, path: FilePath) -> tuple[list[Any], NDArray[np.intp]]:
        layout = self._layout
        if layout.by is None:
            names = [",".join(layout.names[column] for column in layout.values)]
        else:
            names = list(map(str.strip, rows.columns[layout.by]))
        changes = map(ne, names, chain([self._current], names))
        starts = np.flatnonzero(np.fromiter(changes, bool, len(names)))
        keys = list(map(names.__getitem__, starts.tolist()))
        self._current = names[-1]
        if layout.by is not None:
            locate = partial(_locate, path, layout, rows, layout.by)
            if "" in keys:
                raise FormatError(
                    f"{locate(names.index(''))}: the cell is empty; name the sequence in every row"
                )
            if (repeat := first_repeat(keys, self._seen)) is not None:
                raise FormatError(
                    f"{locate(starts[repeat])}: sequence {keys[repeat]!r} comes back after other "
                    "rows; sort the table by this column, keeping each sequence's steps in order"
                )
        return keys, starts


class DecimalMark:
    """Follows which decimal mark a column uses, so that 1,234 and 1.234 are never misread."""

    def __init__(self, separator: str) -> None:
        self._marks: set[str] = set()
        # Semicolons are what spreadsheets separate with when the comma is the decimal mark.
        self._comma_is_decimal = separator == ";"

    def to_points(self, cells: list[str], locate: Locate) -> list[str]:
        """Return the cells with decimal points."""
        joined = "\0".join(cells)
        present = [mark for mark in ",." if mark in joined]
        self._marks.update(present)
        if len(self._marks) == 2 and present:
            position = joined.count("\0", 0, max(map(joined.index, present)))
            raise FormatError(
                f"{locate(position)}: at {cells[position]!r}, the column has both commas and "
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
        return joined.replace(",", ".").split("\0")


def _locate(path: FilePath, layout: Layout, rows: _Rows, column: int, position: int) -> str:
    return f"{path}, line {rows.lines[position]}, column {layout.names[column]!r}"
