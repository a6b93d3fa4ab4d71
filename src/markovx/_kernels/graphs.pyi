import numpy as np
from numpy.typing import NDArray

from markovx._kernels.graph_types import Arcs, Bytes, Sites
from markovx._kernels.layout import Floats

def link_axis(
    heads: Sites, sisters: Sites, weights: Floats, bonds: Floats, column: int, periodic: bool
) -> None:
    """Fill two columns of arcs, back and onward, in arrays of (before, side, after, degree)."""

def colour(starts: Sites, heads: Sites, colours: Sites) -> None:
    """Give each site in turn the lowest colour that no earlier neighbour has."""

def search(graph: Arcs, queue: Sites, labels: Bytes) -> tuple[int, bool]:
    """Write the sites in breadth-first order, and 0s and 1s that satisfy the edges followed.

    Return the number of components, and whether those labels satisfy every edge.
    """

def score(graph: Arcs, table: Floats, labels: Bytes, out: Floats) -> None:
    """Write the score of each row of labels."""

def count_labels(labels: Bytes, counts: NDArray[np.int64]) -> None:
    """Add each row of labels to `counts`, which has the shape (n_sites, n_labels)."""
