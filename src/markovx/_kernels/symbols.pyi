from collections.abc import Hashable
from typing import Any

from numpy.typing import NDArray

from markovx._kernels.layout import Floats, Indices

def all_below(codes: Indices, limit: int) -> bool:
    """Return whether all are in 0..limit-1."""

def look_up(values: NDArray[Any], first: int, table: Indices, out: Indices) -> bool:
    """Write ``table[value - first]``, or -1 outside it, and return whether none is negative.

    `values` is uint8, uint32 or int64.
    """

def look_up_objects(
    values: list[Any], positions: dict[Hashable, int], out: Indices, missing: int = -1
) -> bool:
    """Write ``positions.get(value, -1)``, or `missing` for None. Return whether none is -1.

    None is kept out of the dict, which is faster while its keys are all strings.
    """

def number_objects(values: list[Any], positions: dict[Hashable, int], out: NDArray[Any]) -> None:
    """Write ``positions.setdefault(value, len(positions))``, as int32."""

def add_by_code(codes: Indices, rows: Floats, sums: Floats) -> None:
    """Add each of `rows` to the row of `sums` that its code names."""
