import numpy as np
from numpy.typing import NDArray

from markovx._kernels.graph_types import Arcs, Bytes, Sites
from markovx._kernels.layout import Floats

def cut(
    layout: Arcs | tuple[int, ...],
    capacities: Floats,
    excess: Floats,
    chosen: NDArray[np.bool_],
    scratch: Sites,
) -> None:
    """Send a maximum flow, and mark the sites that the excess left over can reach.

    `layout` is a graph, or a lattice's shape. `scratch` has ``8 * (n_sites + 1)`` entries.
    """

def pose_expansion(
    graph: Arcs, table: Floats, labels: Bytes, alpha: int, capacities: Floats, gains: Floats
) -> None:
    """Write the cut problem whose subset should take the label `alpha`.

    A negative edge gets no capacity, which can only understate what a subset gains.
    """
