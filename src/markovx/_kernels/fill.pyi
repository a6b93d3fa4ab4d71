"""A graph is symmetric, with node i's neighbours at ``starts[i]:starts[i + 1]``.

Node ``order[k]`` is eliminated at step k, and `rank` is the inverse. Other arrays go by step.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from markovx._kernels.layout import Indices

Nodes: TypeAlias = NDArray[np.int32]

def elimination_tree(
    starts: Indices, neighbours: Nodes, order: Nodes, rank: Nodes, parents: Nodes, scratch: Nodes, /
) -> None:
    """Write the first later step that each step touches, or -1 (Liu, 1986)."""

def postorder(parents: Nodes, places: Nodes, scratch: Nodes, /) -> None:
    """Write a new place for each step, such that every subtree is one run that ends in its root."""

def count_fill(
    starts: Indices,
    neighbours: Nodes,
    order: Nodes,
    rank: Nodes,
    parents: Nodes,
    degrees: Nodes,
    scratch: Nodes,
    limit: int,
    /,
) -> bool:
    """Write how many later steps each step touches. Give up if the total passes `limit`."""

def group_fronts(parents: Nodes, degrees: Nodes, bounds: Indices, /) -> int:
    """Cut the steps into runs that share their neighbours, and return the number of runs."""
