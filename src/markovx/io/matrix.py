"""A square matrix in a CSV file, with or without labels, as people and spreadsheets save it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Hashable
from typing import Any

import numpy as np

from markovx._core.errors import DataError, FormatError, ModelError
from markovx._core.labelled import Floats
from markovx._core.stochastic import TEXT_SUM_TOLERANCE, allow_rounding
from markovx.chain.graphs import as_dense
from markovx.chain.model import MarkovChain
from markovx.ctmc.model import CTMC
from markovx.io.atomic import write_atomically
from markovx.io.formulas import guarded
from markovx.io.header import SEPARATORS, Row, split_rows
from markovx.io.table import DecimalMark
from markovx.io.text import FilePath, read_blocks
from markovx.io.values import INTEGER, UNDERFLOW, Numbers, Symbols, as_names, is_nonzero
from markovx.io.words import Words

MAX_CHARACTERS = 200_000_000
MAX_STATES = 2_500

_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*%?")
_TOTAL = re.compile(r"((grand|row|column) )?(totals?|sums?):?", re.IGNORECASE)
_REMEDY = "write it as 0.25 or 25%, and keep labels in the first row and the first column"
_ZERO = frozenset(["", "-", "\N{EN DASH}", "\N{EM DASH}"])


@np.errstate(over="ignore", invalid="ignore")  # a sum past float64 is refused like any wrong sum
def read_chain(path: FilePath) -> Any:
    """Return the chain whose transition matrix or generator is in a file."""
    states, matrix = read_matrix(path)
    # A faulty matrix is judged as the kind that it resembles, so that the error makes sense.
    sums_to_one = np.allclose(matrix.sum(axis=1), 1, atol=TEXT_SUM_TOLERANCE)
    has_rates = not matrix.any() or ((matrix.diagonal() < 0).any() and not sums_to_one)
    try:
        with allow_rounding():
            return (CTMC if has_rates else MarkovChain)(matrix, states=states)
    except ModelError as error:
        problem = str(error).replace(", or pass normalize=True", "")
        raise FormatError(f"{path}: {problem}") from None


def read_matrix(path: FilePath) -> tuple[list[Hashable] | None, Floats]:
    """Return a file's labels, if it has any, and its numbers, with columns in the rows' order."""
    rows = _without_totals(_table(path))
    corner, height, width = rows[0].cells[0], len(rows), len(rows[0].cells)
    _check_no_later_labels(rows, path)
    if abs(height - width) > 1:
        raise FormatError(
            f"{path}, line {rows[0].line}: the table has {height} rows and {width} columns; "
            "give a row and a column for each state"
        )
    has_both = height == width > 1 and _has_labels(rows, corner)
    header = rows.pop(0) if has_both or height > width else None
    labels = [row.cells.pop(0) for row in rows] if has_both or width > height else None
    columns = None if header is None else header.cells[has_both:]
    matrix = _numbers(rows, columns, path)
    if header is not None and columns is not None and labels is not None:
        matrix = matrix[:, _match(columns, labels, f"{path}, line {header.line}")]
    if np.abs(matrix.sum(axis=1) / 100 - 1).max() <= TEXT_SUM_TOLERANCE:
        matrix /= 100
    names = labels or columns
    return None if names is None else as_names(names), matrix


def write_chain(chain: Any, path: FilePath) -> None:
    """Write a chain as a labelled matrix, if that keeps all of it."""
    if not isinstance(chain, MarkovChain | CTMC) or chain.n_states > MAX_STATES:
        raise ModelError(
            f"{path}: CSV holds only a MarkovChain or a CTMC of up to {MAX_STATES:,} states; "
            "use .npz"
        )
    labels = list(map(str, chain.states))
    is_plain = all(label and label == label.strip() for label in labels)
    if not is_plain or as_names(labels) != list(chain.states):
        raise ModelError(f"{path}: these states would not read back the same from CSV; use .json")
    if np.ptp(chain.initial):
        raise ModelError(
            f"{path}: CSV has no place for the initial distribution; use .json, or save "
            "chain.replace(initial=None)"
        )
    text, labels = io.StringIO(), list(map(guarded, labels))
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["from", *labels])
    rows = as_dense(chain._weights).tolist()
    writer.writerows([label, *row] for label, row in zip(labels, rows, strict=True))
    with write_atomically(path) as file:
        file.write(text.getvalue().encode())


def _table(path: FilePath) -> list[Row]:
    """Return the rows of the table, all of one width, without titles, notes or empty columns."""
    rows = _split(_lines(path))
    if not rows:
        raise FormatError(f"{path}: found no table; check the file")
    # A row of the body has several cells and a number, and a title or a note does not.
    body = [
        i for i, row in enumerate(rows) if len(row.cells) > 1 and any(map(_is_number, row.cells))
    ]
    if not body:
        return [row._replace(cells=row.cells[:1]) for row in rows]
    n_cells = max(len(rows[i].cells) for i in body)
    first = next(i for i in body if len(rows[i].cells) >= n_cells - 1)
    if first and (n_labels := sum(map(bool, rows[first - 1].cells))) > 1:
        first -= n_labels >= sum(map(bool, rows[first].cells)) - 1 and not _is_header(rows[first])
    rows = rows[first : body[-1] + 1]
    if len(rows[0].cells) == n_cells - 1:  # R leaves out the corner
        rows[0].cells.insert(0, "")
    for row in rows:
        if len(row.cells) != n_cells:
            raise FormatError(
                f"{path}, line {row.line}: found {len(row.cells)} cell(s), but another row has "
                f"{n_cells}; give each row one cell per column"
            )
    used = [j for j in range(n_cells) if any(row.cells[j] for row in rows)]
    if len(used) == n_cells:
        return rows
    return [row._replace(cells=[row.cells[j] for j in used]) for row in rows]


def _check_no_later_labels(rows: list[Row], path: FilePath) -> None:
    body = rows[1:]
    for j in range(1, len(rows[0].cells)) if len(body) > 1 else ():
        if not any(_is_number(row.cells[j]) or row.cells[j] in _ZERO for row in body):
            raise FormatError(
                f"{path}, line {body[0].line}, column {j + 1}: found labels, such as "
                f"{body[0].cells[j][:40]!r}, but only the first column may hold them; give a "
                "square table, with the states down the first column and along the first row"
            )


def _is_header(row: Row) -> bool:
    return not row.cells[0] and all(map(INTEGER.fullmatch, filter(None, row.cells)))


def _lines(path: FilePath) -> list[str]:
    blocks, size = [], 0
    for block in read_blocks(path):
        blocks.append(block.text)
        if (size := size + len(block.text)) > MAX_CHARACTERS:
            raise FormatError(
                f"{path}: a matrix may have {MAX_CHARACTERS:,} characters; use .npz for more"
            )
    return list(io.StringIO("".join(blocks)))


def _split(lines: list[str]) -> list[Row]:
    """Split at the first separator that leaves numbers in several rows."""
    for separator in [*SEPARATORS, " "]:
        if not any(separator in line for line in lines):
            continue
        texts = [line.strip() + "\n" for line in lines] if separator == " " else lines
        rows = split_rows(texts, 1, separator)
        if sum(any(map(_is_number, row.cells[1:])) for row in rows) > 1:
            return rows
    return split_rows(lines, 1, ",")


def _without_totals(rows: list[Row]) -> list[Row]:
    if min(len(rows), len(rows[0].cells)) < 2:
        return rows
    has_row, has_column = _TOTAL.fullmatch(rows[-1].cells[0]), _TOTAL.fullmatch(rows[0].cells[-1])
    if has_row and has_column and _is_state(rows[-1]):
        return rows
    rows = rows[:-1] if has_row else rows
    return [row._replace(cells=row.cells[:-1]) for row in rows] if has_column else rows


def _is_state(row: Row) -> bool:
    """Tell a state that is called "total" from a row of totals, which sums to more."""
    values = Words.of([_plain(cell).replace(",", ".") for cell in row.cells[1:]]).numbers()
    return any(abs(values.sum() / whole - 1) <= TEXT_SUM_TOLERANCE for whole in (1, 100))


def _has_labels(rows: list[Row], corner: str) -> bool:
    if corner not in _ZERO:
        return not _is_number(corner)
    # An empty corner may also be a zero, but then the first row and column are not distinct names.
    labels = [row.cells[0] for row in rows[1:]]
    if not all(_is_number(label) or label in _ZERO for label in labels):
        return True
    return len(set(labels) - _ZERO) == len(labels) and set(labels) == set(rows[0].cells[1:])


def _plain(cell: str) -> str:
    return "0" if cell in _ZERO else cell.removesuffix("%").strip()


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _numbers(rows: list[Row], columns: list[str] | None, path: FilePath) -> Floats:
    cells, n = [cell for row in rows for cell in row.cells], len(rows)
    if np.isfinite(decimals := Words.of(cells).numbers()).all():  # no cell needs a closer look
        return decimals.reshape(n, n)

    def locate(position: int) -> str:
        column = repr(columns[position % n]) if columns else position % n + 1
        return f"{path}, line {rows[position // n].line}, column {column}"

    words = DecimalMark(rows[0].separator).to_points(Words.of(list(map(_plain, cells))), locate)
    try:
        numbers = Numbers(1).parse(words, locate)
    except DataError as error:
        raise FormatError(f"{str(error).rpartition(';')[0]}; {_REMEDY}") from None
    if not np.isfinite(numbers).all():
        position = int(np.isfinite(numbers).argmin())
        raise FormatError(
            f"{locate(position)}: {cells[position][:40]!r} is not finite; fill in every entry"
        )
    numbers[[cell.endswith("%") for cell in cells]] /= 100
    for position in np.flatnonzero((numbers == 0) & (decimals != 0)).tolist():
        if is_nonzero(cells[position]):
            raise FormatError(f"{locate(position)}: {cells[position][:40]!r} {UNDERFLOW}")
    return numbers.reshape(n, n)


def _match(columns: list[str], labels: list[str], place: str) -> list[int]:
    """Return the column of each row's state."""
    known = Symbols(columns)
    for label in labels:
        if not label or not known.accepts(label) or np.ma.is_masked(known.parse([label], str)):
            raise FormatError(
                f"{place}: the row {label!r} has no column of its own among {columns[:20]}; "
                "label the rows and the columns with the same states, with no row of units between "
                "the labels and the numbers"
            )
    return list(known.parse(labels, str).tolist())
