"""Finding a table's separator, its header and the columns to read, from its first lines."""

from __future__ import annotations

import csv
import reprlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from unicodedata import normalize

from markovx._core.errors import DataError, FormatError
from markovx.io.formulas import unguarded
from markovx.io.text import Block, FilePath
from markovx.io.values import Numbers, Symbols

_LINES_SEARCHED = 100
# In order of preference: a comma may also be a decimal mark, so it comes last.
SEPARATORS = "\t;|,"


@dataclass(frozen=True)
class Layout:
    """Where a table's data starts, and which of its columns hold the values and the key."""

    separator: str
    first_line: int
    names: list[str]
    values: list[int]
    by: int | None


class Row(NamedTuple):
    """The stripped cells of a row, and the lines that it spans."""

    separator: str
    line: int
    next_line: int
    cells: list[str]


def find_layout(
    start: Block,
    path: FilePath,
    expected: Symbols | Numbers,
    values: Sequence[str] | None,
    by: str | None,
) -> Layout:
    """Find the header by the names that it must hold or, without any, by the table's shape."""
    width = expected.count if isinstance(expected, Numbers) else 1
    values = _value_names(expected, values, width, path)
    lines = [line + "\n" for line in start.text.split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]]
    readings = [split_rows(lines, start.line, separator) for separator in SEPARATORS]
    if not any(readings):
        raise FormatError(f"{path}, line {start.line}: found no table; check the file")

    wanted = {_plain(name) for name in [*values, by] if name is not None}
    headers = [row for rows in readings for row in rows if wanted <= set(map(_plain, row.cells))]
    if wanted and headers:
        header = max(headers, key=lambda row: (len(row.cells), -row.line))
    else:
        header = _first_row(readings, expected)
    place = f"{path}, line {header.line}"
    names, first_line = header.cells, header.next_line
    if not wanted and _is_data(header, expected):
        _refuse_numbered_columns(header, lines[header.next_line - start.line :], place)
        names, first_line = [str(n + 1) for n in range(len(names))], header.line

    key = None if by is None else _column(by, names, place)
    if values:
        chosen = [_column(name, names, place) for name in values]
    else:
        chosen = [column for column, name in enumerate(names) if name and column != key]
    if len(chosen) != width:
        raise FormatError(
            f"{place}: the model takes {width} value(s) a step, and the columns are "
            f"{_listing(names)}; choose the value column(s) by name"
        )
    return Layout(header.separator, first_line, names, chosen, key)


def with_optional(layout: Layout, names: Sequence[str], path: FilePath) -> tuple[Layout, list[str]]:
    """Add the columns of those names that the table has, and say which they are."""
    found = [name for name in names if _plain(name) in map(_plain, layout.names)]
    columns = [_column(name, layout.names, str(path)) for name in found]
    return replace(layout, values=layout.values + columns), found


def _value_names(
    expected: Symbols | Numbers, values: Sequence[str] | None, width: int, path: FilePath
) -> Sequence[str]:
    features = expected.names if isinstance(expected, Numbers) else None
    if values and len(values) != width:
        raise DataError(
            f"{path}: the model takes {width} value(s) a step, but the chosen columns are "
            f"{_listing(values)}; choose {width}"
        )
    if values and features and set(map(_plain, values)) != set(map(_plain, features)):
        raise DataError(
            f"{path}: the chosen columns {_listing(values)} are not the model's features "
            f"{_listing(features)}; give the columns those names"
        )
    return features or values or []


def split_rows(lines: list[str], line: int, separator: str) -> list[Row]:
    """Return the rows that are not empty, numbering the lines from `line`."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, consumed = [], 0
    try:
        for cells in reader:
            if any(stripped := list(map(str.strip, cells))):
                if "'" in "".join(cells):
                    stripped = list(map(unguarded, stripped))
                rows.append(Row(separator, line + consumed, line + reader.line_num, stripped))
            consumed = reader.line_num
    except csv.Error:
        pass  # With the wrong separator, a whole line can exceed the limit on one cell.
    return rows


def _first_row(readings: list[list[Row]], expected: Symbols | Numbers) -> Row:
    """Take the separator that splits most rows alike, and skip any title."""

    def usual_width(rows: list[Row]) -> int:
        return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]

    readings = [rows for rows in readings if rows]
    rows = next((rows for rows in readings if usual_width(rows) > 1), readings[0])
    width = usual_width(rows)
    for row in rows:
        if _is_data(row, expected) or (len(row.cells) >= width and any(row.cells[width > 1 :])):
            return row
    return rows[0]


def _is_data(row: Row, expected: Symbols | Numbers) -> bool:
    """Take one value as proof, so that a first row with a fault is not skipped as a header."""
    if isinstance(expected, Numbers):
        return any(expected.accepts(cell.replace(",", ".")) for cell in row.cells if cell)
    return any(expected.accepts(cell) for cell in row.cells if cell)


def _refuse_numbered_columns(row: Row, later_lines: list[str], place: str) -> None:
    # Data frames name their columns 0, 1, ... by default, which above decimals is ambiguous.
    if row.cells == [str(n) for n in range(len(row.cells))] and "." in "".join(later_lines[:1]):
        raise FormatError(
            f"{place}: {_listing(row.cells)} may be a header or data; "
            "choose the columns by these names, or add a header above them"
        )


def _column(name: str, names: list[str], place: str) -> int:
    exact = [column for column, found in enumerate(names) if found == name]
    matches = exact or [n for n, found in enumerate(names) if _plain(found) == _plain(name)]
    if not matches:
        raise FormatError(
            f"{place}: no column is named {name!r}; the columns are {_listing(names)}"
        )
    if len(matches) > 1:
        raise FormatError(f"{place}: {len(matches)} columns are named {name!r}; rename all but one")
    return matches[0]


def _plain(name: str) -> str:
    return " ".join(normalize("NFC", name).replace("_", " ").casefold().split())


def _listing(names: Sequence[str]) -> str:
    return ", ".join(map(reprlib.repr, names[:20])) + (", ..." if len(names) > 20 else "")
