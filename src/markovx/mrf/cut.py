"""Minimum cuts on any graph."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from markovx._kernels import cuts
from markovx._kernels.layout import Floats
from markovx.mrf.graph import Graph


def best_subset(graph: Graph, gains: Floats, costs: Floats) -> NDArray[np.bool_]:
    """Return the smallest set of sites with the most gain, less the cost of the arcs that leave it.

    `gains` has a number of either sign for each site, and `costs` a non-negative one for each arc;
    the graph's own weights play no part. Both are overwritten, with what a maximum flow leaves of
    them. That is the same problem up to a constant, so a changed one is solved faster from there.
    """
    chosen = np.empty(graph.n_sites, dtype=np.bool_)
    scratch = np.empty(7 * (graph.n_sites + 1), dtype=np.int32)
    cuts.cut(graph, costs, gains, chosen, scratch)
    return chosen
