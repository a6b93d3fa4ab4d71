import numpy as np
from numpy.typing import NDArray

from markovx._kernels.graph_types import Scopes, Sites
from markovx._kernels.layout import Floats, Indices

def find_repeat(tables: Scopes) -> int | None:
    """Return the place in `members` of a variable that its scope has already named."""

def list_uses(tables: Scopes, starts: Indices, users: Sites, strides: Sites) -> None:
    """From ``starts[v]`` on, write the tables that hold the variable v, and its stride in each."""

def list_slices(tables: Scopes, known: Sites, places: Indices) -> None:
    """Write the places of the entries that agree with `known`, in which -1 is any value."""

def multiply(ends: Indices, sides: Indices, products: Floats) -> None:
    """Write the product of each piece of `sides`."""

def sort_into_cells(tables: Scopes, n_blocks: int, ends: Indices, order: Indices) -> None:
    """List the tables of two or more variables by their keys, and write where each key's end.

    A key is the round of `markovx.mrf.network.cells` times `n_blocks`, plus the lower block. The
    last key, ``n_blocks**2``, is for tables that touch more than two blocks.
    """

def level(ends: Indices, logs: Floats, levelled: Floats, peaks: Floats) -> tuple[float, bool]:
    """Subtract each piece's greatest entry.

    Return the furthest that a finite one is below, and whether any is -inf.
    """

def prune(
    tables: Scopes, logs: Floats, tolerance: float, sizes: Sites, is_kept: NDArray[np.bool_]
) -> tuple[int, float, float]:
    """Mark the levelled tables that remain, and give each variable summed out a size of 1.

    Return how many tables were dropped, what they add to log Z, and a bound on that sum's error.
    """

def add_unaries(tables: Scopes, logs: Floats, sums: Floats) -> None:
    """Add each table of one variable to that variable's place among all the values."""

def normalize(ends: Indices, weights: Floats, totals: Floats) -> None:
    """Divide each piece by its total, which is written."""

def score(tables: Scopes, logs: Floats, states: Sites, out: Floats) -> None:
    """Write the sum of the entries that each row of `states` selects."""

def count(tables: Scopes, states: Sites, weights: Floats, counts: Floats) -> None:
    """Add each row's weight to the entries that it selects."""
