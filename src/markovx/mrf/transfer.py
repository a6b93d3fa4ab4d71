"""Exact marginals of a small or narrow model, by a transfer matrix that adds a site at a time.

The frontier is the sites that are in, and still have a neighbour to come. A table has an axis for
each, and sums over the sites behind them. An entry is ``exp(beta score + entropy)``, kept as those
two numbers so that ties still count when it is very cold. The way back multiplies the distribution
of each frontier by that of the sites which had just left it, given the frontier.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import ModelError
from markovx._core.progress import progress
from markovx._kernels.layout import Floats
from markovx.mrf.energy import Energy

# In entries of all the tables together.
CHEAP, LIMIT = 1 << 21, 1 << 25
_SITE_COST = 1 << 10


@dataclass(frozen=True, eq=False)
class Route:
    """An order of the sites, their bonds in that order, and the step at which each leaves."""

    sites: NDArray[np.intp]
    bonds: Any
    exits: NDArray[np.intp]

    @property
    def widths(self) -> NDArray[np.intp]:
        """The number of axes in each step's table."""
        leaving = np.bincount(self.exits, minlength=len(self.sites))
        return np.asarray(np.cumsum(1 - leaving) + leaving)

    def cost(self, n_labels: int) -> float:
        """Return the work, in entries."""
        return float((float(n_labels) ** np.minimum(self.widths, 64) + _SITE_COST).sum())


def is_cheap(energy: Energy) -> bool:
    """Return whether the marginals take no more than about a tenth of a second."""
    return energy.n_sites * _SITE_COST <= CHEAP and _route(energy).cost(energy.n_labels) <= CHEAP


def marginals(energy: Energy, beta: float) -> Floats:
    """Return the distribution of each site, or refuse if that would pass `LIMIT`."""
    route, q = _affordable_route(energy), energy.n_labels
    table = np.broadcast_to(energy.table, (energy.n_sites, q))
    frontier: list[int] = []
    scores, entropies, steps = np.zeros(()), np.zeros(()), []
    with progress(energy.n_sites, "Summing", "site") as advance:
        for step, site in enumerate(route.sites):
            frontier.insert(0, step)
            scores = scores + _gains(route.bonds, frontier, table[site])
            leaving = [axis for axis, each in enumerate(frontier) if route.exits[each] == step]
            frontier = [each for each in frontier if route.exits[each] > step]
            scores, entropies, chances = _sum_out(scores, entropies, leaving, beta)
            steps.append((leaving, chances))
            advance(1)
    shares, joint = np.empty((energy.n_sites, q)), np.ones(())
    for site in route.sites[::-1]:
        leaving, chances = steps.pop()
        joint = np.moveaxis(chances * joint, range(len(leaving)), leaving).copy()
        shares[site] = joint.reshape(q, -1).sum(axis=1)
        joint = joint.sum(axis=0)
    return shares


def _gains(bonds: Any, frontier: list[int], field: Floats) -> Floats:
    """Return what the frontier's first site adds to the score, with an axis for each of them."""
    step, labels = frontier[0], np.indices([len(field)] * len(frontier), sparse=True)
    gains: Floats = field[labels[0]]
    for arc in range(bonds.indptr[step], bonds.indptr[step + 1]):
        if (other := bonds.indices[arc]) < step:
            gains = gains + bonds.data[arc] * (labels[0] == labels[frontier.index(other)])
    return gains


def _sum_out(
    scores: Floats, entropies: Floats, axes: list[int], beta: float
) -> tuple[Floats, Floats, Floats]:
    """Return the table without `axes`, and their distribution given the rest, with them first."""
    front = tuple(range(len(axes)))
    logs = np.moveaxis(scores, axes, front).copy()
    best = logs.max(axis=front)
    logs = beta * (logs - best) + np.moveaxis(np.broadcast_to(entropies, scores.shape), axes, front)
    top = logs.max(axis=front)
    weights = np.exp(logs - top)
    totals = weights.sum(axis=front)
    return best - best.max(), top + np.log(totals), weights / totals


def _affordable_route(energy: Energy) -> Route:
    fault = f"has {energy.n_sites:,} sites"
    if energy.n_sites * _SITE_COST <= LIMIT:
        route = _route(energy)
        if route.cost(energy.n_labels) <= LIMIT:
            return route
        fault += f" and a width of {route.widths.max() - 1:,}"
    raise ModelError(
        f"This model {fault}, so exact marginals would need tables of more than {LIMIT:,} entries. "
        "Use method='gibbs' or 'bp'."
    )


def _route(energy: Energy) -> Route:
    """Return the best of a breadth-first order and the orders along each axis."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    graph, n = energy.graph, energy.n_sites
    matrix: Any = csr_array((graph.weights, graph.heads, graph.starts), shape=(n, n), copy=True)
    matrix.eliminate_zeros()
    grid = np.arange(n).reshape(energy.shape)
    orders = [grid.transpose(axes).ravel() for axes in permutations(range(grid.ndim))]
    orders.append(reverse_cuthill_mckee(matrix, symmetric_mode=True).astype(np.intp))

    def along(sites: NDArray[np.intp]) -> Route:
        bonds, exits = matrix[sites][:, sites], np.arange(n)
        np.maximum.at(exits, *bonds.nonzero())
        return Route(sites, bonds, exits)

    return min(map(along, orders), key=lambda route: route.cost(energy.n_labels))
