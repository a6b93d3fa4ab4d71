"""Cutting the rows of a table into cells, a block at a time."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from markovx._core.errors import FormatError
from markovx._kernels.words import split_cells
from markovx.io.formulas import unguarded
from markovx.io.header import Layout
from markovx.io.text import Block, FilePath, count_lines, read_joined
from markovx.io.words import Words

_TOTAL = re.compile(r'[ "]*(grand )?totals?[ :"]*[\t,;|]', re.IGNORECASE)
_GUARD = re.compile(r"'\s*[-+=@]")


class Rows(NamedTuple):
    """Each row's line number, and the cells of the columns that are read, by column."""

    lines: Sequence[int]
    columns: dict[int, Words]


def whole_lines(path: FilePath) -> Iterator[Block]:
    """Read a table's text, which must not end with a row of totals."""
    last = Block(1, "")
    for block in read_joined(path):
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


class Splitter:
    """Cuts blocks into cells.

    If it `keeps_empty_rows`, a row of empty cells is not skipped. If it `skips_spaces`, those that
    start a cell are padding.
    """

    def __init__(
        self, layout: Layout, path: FilePath, *, keeps_empty_rows: bool, skips_spaces: bool = True
    ) -> None:
        self._path, self._separator, self._width = path, layout.separator, len(layout.names)
        self._read = layout.values if layout.by is None else [*layout.values, layout.by]
        self._keeps_empty_rows, self._skips_spaces = keeps_empty_rows, skips_spaces
        self._blank_line: int | None = None
        self._unfinished: Block | None = None

    def split(self, blocks: Iterator[Block]) -> Iterator[Rows]:
        """Yield the rows of each block that has any."""
        for block in blocks:
            if self._unfinished:
                block = Block(self._unfinished.line, self._unfinished.text + block.text)
                self._unfinished = None
            rows = self._split_regular(block) or self._split_any(block)
            if rows.lines:
                yield rows
        if self._unfinished:
            raise self._error(self._unfinished.line, 'a quote is never closed; add the closing "')

    def _split_regular(self, block: Block) -> Rows | None:
        """Split all rows in one call, unless some are blank, guarded or otherwise unusual."""
        if self._blank_line or ("'" in block.text and _GUARD.search(block.text)):
            return None
        content = block.text.encode()
        if (n_rows := count_lines(content)) * self._width > len(content):
            return None
        starts, stops = np.empty((2, self._width, n_rows), np.intp)
        if not split_cells(content, ord(self._separator), self._skips_spaces, starts, stops):
            return None
        columns = {j: Words(content, starts[j], stops[j]) for j in self._read}
        return Rows(range(block.line, block.line + n_rows), columns)

    def _split_any(self, block: Block) -> Rows:
        # If the empty line after the block is read as part of a row, a quote is still open.
        text = io.StringIO(block.text + "\n")
        reader = csv.reader(text, delimiter=self._separator, skipinitialspace=self._skips_spaces)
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
                if block.line + reader.line_num > line + 1:
                    self._refuse_swallowed_rows(row, line)
                if self._is_step(row, line):
                    cells += row[: self._width]
                    lines.append(line)
                line = block.line + reader.line_num
        except csv.Error as error:
            raise self._error(line, f"{error}; check that each quote is closed") from None
        if "'" in block.text:
            cells = list(map(unguarded, cells))
        return Rows(lines, {j: Words.of(cells[j :: self._width]) for j in self._read})

    def _refuse_swallowed_rows(self, row: list[str], line: int) -> None:
        """Catch quotes that are data, as in a list of words, and would join the rows between."""
        separator = self._separator
        lines = separator.join(row).split("\n")
        widths = {text.count(separator) + 1 for text in [lines[0], *filter(None, lines), lines[-1]]}
        is_lone = any(cell.startswith((separator, "\n")) for cell in row)
        # Many programs write tabs with no quoting at all.
        may_be_data = is_lone or (separator == "\t" and self._width > 1)
        if may_be_data and any(lines) and widths == {self._width}:
            raise self._error(
                line,
                f"a quote here closes only on line {line + len(lines) - 1}, though each of those "
                'lines looks like a row; if it is data, write it as """", and "a as """a"',
            )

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
