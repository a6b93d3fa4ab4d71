import numpy as np
from numpy.typing import NDArray

from markovx._kernels.graph_types import Arcs, Bytes, Sites
from markovx._kernels.layout import Floats

def link_axis(heads: Sites, sisters: Sites, stride: int, column: int, periodic: bool) -> None:
    """Fill two columns of arcs, back and onward, in arrays of (n_blocks, block, degree).

    A block is the sites that share their place on all earlier axes.
    """

def weigh_axis(weights: Floats, bonds: Floats, stride: int, column: int, periodic: bool) -> None:
    """Fill the same two columns of weights, from onward `bonds` of shape (n_blocks, block)."""

def colour(starts: Sites, heads: Sites, colours: Sites) -> None:
    """Give each site in turn the lowest colour that no earlier neighbour has."""

def search(graph: Arcs, queue: Sites, labels: Bytes) -> tuple[int, bool]:
    """Write the sites in breadth-first order, and 0s and 1s that satisfy the edges followed.

    Return the number of components, and whether those labels satisfy every edge.
    """

def score(graph: Arcs, table: Floats, labels: Bytes, out: Floats) -> None:
    """Write the score of each row of labels."""

def score_field(table: Floats, labels: Bytes, out: Floats) -> None:
    """Write the field's part of the score of each row of labels."""

def score_axis(labels: Bytes, bonds: Floats, stride: int, periodic: bool, out: Floats) -> None:
    """Add one axis's part, for labels of shape (n_rows, n_blocks, block)."""

def count_labels(labels: Bytes, counts: NDArray[np.int64]) -> None:
    """Add each row of labels to `counts`, which has the shape (n_sites, n_labels)."""
