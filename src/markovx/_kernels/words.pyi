"""Word ``i`` is ``content[starts[i]:stops[i]]``, in UTF-8.

Arrays are contiguous, and of intp unless they hold bytes or floats. The caller makes room for the
most that a call could write.
"""

from typing import Any

def split_words(content: bytes, starts: Any, stops: Any, counts: Any) -> int:
    """Find the words between ASCII spaces, add each to its line's count, and return how many."""

def split_cells(
    content: bytes, separator: int, skips_spaces: bool, starts: Any, stops: Any
) -> bool:
    """Find a table's cells, as (columns, rows), given exactly so many lines, each with its feed.

    Return False at a row that may be blank, has another width, or needs more than a pair of
    quotes taken off a cell.
    """

def split_fasta(
    content: bytes, starts_line: bool, is_letter: bytes, letters: Any, totals: Any, headers: Any
) -> tuple[int, int]:
    """Copy the bytes of sequence lines for which `is_letter` is 1. Count them and the headers.

    `totals` gets the number of characters copied up to the end of each line, with one line more
    than there are line feeds. A row of `headers` gets a header's line and its key's bounds.
    """

def join(content: bytes, starts: Any, stops: Any, ending: bytes, out: Any) -> None:
    """Write the words, each followed by an `ending` of one byte or none."""

def read_numbers(content: bytes, starts: Any, stops: Any, out: Any) -> None:
    """Write each word's value, or NaN unless it is a plain decimal that a double can hold."""

def number_distinct(content: bytes, starts: Any, stops: Any, codes: Any, originals: Any) -> int:
    """Give each distinct word a code as it is met, note where that is, and return how many."""
