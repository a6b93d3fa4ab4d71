from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

WIDEST_NUMBER: int

def write_rows(
    columns: Sequence[tuple[NDArray[Any], NDArray[np.uint8] | None, NDArray[np.intp] | None]],
    first: int,
    separator: int,
    digits: int,
    out: NDArray[np.uint8],
    enough: int,
) -> tuple[int, int]:
    """Write lines from row `first` on, until they end or fill `enough` bytes of `out`.

    Return the next row, and the number of bytes. `out` must have room for one row past `enough`.
    A column is ``(values, text, bounds)``, all C-contiguous. Float64 values, of one or two axes,
    get `digits` decimals, from 1 to 15. Intp values, none negative, are written as they are or, if
    there is a text, as ``text[bounds[value] : bounds[value + 1] - 1]``.
    """

def write_exactly(values: Any, out: Any) -> int:
    """Write each float64 as `repr` does, in at most 24 bytes and a NUL. Return the size in all."""
