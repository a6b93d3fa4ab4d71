"""Minimum cuts on any graph."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from markovx._kernels import cuts
from markovx._kernels.layout import Floats
from markovx.mrf.graph import Graph


def best_subset(layout: Graph | tuple[int, ...], gains: Floats, costs: Floats) -> NDArray[np.bool_]:
    """Return the smallest set of sites with the most gain, less the cost of the arcs that leave it.

    `gains` has a number of either sign for each site, and `costs` a non-negative one for each arc;
    the graph's own weights play no part. Both are overwritten, with what a maximum flow leaves of
    them. That is the same problem up to a constant, so a changed one is solved faster from there.

    A lattice's shape is a faster `layout` than its graph. Its arcs are those of `Graph.of_lattice`,
    and filler must cost 0.
    """
    chosen = np.empty(len(gains), dtype=np.bool_)
    scratch = np.empty(8 * (len(gains) + 1), dtype=np.int32)
    cuts.cut(layout, costs, gains, chosen, scratch)
    return chosen
