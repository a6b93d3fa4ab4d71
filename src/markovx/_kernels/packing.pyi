from markovx._kernels.graph_types import Bytes
from markovx._kernels.layout import Indices

def toggle(halves: Bytes, rows: Indices, length: int) -> None:
    """Invert `length` places from the start of each row."""

def pack(values: Bytes, rows: Indices, halves: Bytes) -> None:
    """Write rows of 0s and 1s into empty halves."""

def unpack(states: Bytes, rows: Indices, values: Bytes) -> None:
    """Read the rows of each pair of halves. Each row of `values` must be contiguous."""
