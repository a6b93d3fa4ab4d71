"""An undirected graph with a weight on each edge, laid out for the kernels, and its colouring."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import check_result_size
from markovx._core.errors import ModelError
from markovx._kernels import graphs
from markovx._kernels.graph_types import Bytes, Sites
from markovx._kernels.layout import Floats

Labels = Bytes

MAX_ARCS = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Graph:
    """Each edge is two arcs. Those from site i are at ``starts[i]:starts[i + 1]``.

    Attributes
    ----------
    starts : array of shape (n + 1,)
    heads : array
        The site that each arc leads to. One that leads to its own site is filler, of weight 0.
    sisters : array
        The arc that goes back along the same edge.
    weights : array
        The same for both arcs of an edge.
    """

    starts: Sites
    heads: Sites
    sisters: Sites
    weights: Floats

    @classmethod
    def of_matrix(cls, matrix: Any) -> Graph:
        """Return the graph of a symmetric CSR matrix with sorted indices and an empty diagonal."""
        _check_size(max(matrix.nnz, matrix.shape[0]))
        arcs = np.arange(matrix.nnz, dtype=np.int32)
        sisters = type(matrix)((arcs, matrix.indices, matrix.indptr), matrix.shape).tocsc().data
        starts, heads = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32)
        return cls(starts, heads, sisters, matrix.data)

    @classmethod
    def of_lattice(
        cls, shape: Sequence[int], periodic: Sequence[bool], bonds: Sequence[Floats | float]
    ) -> Graph:
        """Return a lattice whose ``bonds[axis][site]`` joins a site to the next along that axis."""
        axes = axes_of(shape, periodic, bonds)
        n_sites, degree = prod(shape), 2 * len(axes)
        weights = arc_weights(axes)
        heads, sisters = np.empty((2, len(weights)), dtype=np.int32)
        for i, (along, stride, wraps) in enumerate(axes):
            split = *along.shape, degree
            graphs.link_axis(heads.reshape(split), sisters.reshape(split), stride, 2 * i, wraps)
        return cls(np.arange(n_sites + 1, dtype=np.int32) * degree, heads, sisters, weights)

    @property
    def n_sites(self) -> int:
        """The number of sites."""
        return len(self.starts) - 1

    @cached_property
    def colours(self) -> Sites:
        """A colour from 0 for each site, different from its neighbours' colours."""
        colours = np.empty(self.n_sites, dtype=np.int32)
        graphs.colour(self.starts, self.heads, colours)
        return colours

    @cached_property
    def colour_classes(self) -> list[Sites]:
        """The sites of each colour, sorted by degree and then by site."""
        order = sorted_sites(self.colours, np.diff(self.starts))
        return np.split(order, np.cumsum(np.bincount(self.colours))[:-1])

    def site_totals(self, by_edge: Floats) -> Floats:
        """Return each site's sum of a number that is given for each arc, and alike for sisters."""
        return np.asarray(np.bincount(self.heads, by_edge, self.n_sites), dtype=np.float64)

    def satisfying_labels(self) -> Labels | None:
        """Return 0s and 1s that differ across exactly the negative edges, if there are any such."""
        _, labels, _, satisfied = self._search()
        return labels if satisfied else None

    def n_components(self) -> int:
        """Return the number of pieces that the edges of non-zero weight leave."""
        return self._search()[2]

    def components(self, is_cut: NDArray[np.bool_]) -> Sites:
        """Return the number, from 0, of each site's piece, once some arcs are cut."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        is_kept = (self.weights != 0) & ~is_cut
        arcs = csr_array((is_kept, self.heads, self.starts), (self.n_sites,) * 2, copy=True)
        arcs.eliminate_zeros()
        pieces: Sites = connected_components(arcs, directed=False)[1]
        return pieces

    @cached_property
    def forest_order(self) -> Sites | None:
        """The sites, each after its parent; or None if edges of non-zero weight close a loop."""
        n_edges = np.count_nonzero(self.weights != 0) // 2
        if n_edges >= self.n_sites:
            return None
        order, _, n_trees, _ = self._search()
        return order if n_edges + n_trees == self.n_sites else None

    def _search(self) -> tuple[Sites, Labels, int, bool]:
        order, labels = np.empty(self.n_sites, np.int32), np.empty(self.n_sites, np.uint8)
        return order, labels, *graphs.search(self, order, labels)


class Axis(NamedTuple):
    """Each site's onward bond along an axis, with a row for each place on the earlier axes."""

    bonds: Floats
    stride: int
    wraps: bool


def axes_of(
    shape: Sequence[int], periodic: Sequence[bool], bonds: Sequence[Floats | float]
) -> list[Axis]:
    """Return those axes of a lattice that are longer than one site."""
    axes = []
    for axis, side in enumerate(shape):
        along, wraps = np.broadcast_to(bonds[axis], shape), periodic[axis]
        if wraps and side == 2:  # two bonds between one pair of sites are one edge
            along, wraps = along + np.flip(along, axis), False
        if side > 1:
            axes.append(Axis(along.reshape(prod(shape[:axis]), -1), prod(shape[axis + 1 :]), wraps))
    return axes


def arc_weights(axes: list[Axis]) -> Floats:
    """Return the weights of a lattice's arcs: for each site, back and onward along each axis."""
    n_arcs = sum(2 * axis.bonds.size for axis in axes)
    _check_size(n_arcs)
    weights = np.empty(n_arcs)
    for i, (bonds, stride, wraps) in enumerate(axes):
        graphs.weigh_axis(weights.reshape(*bonds.shape, -1), bonds, stride, 2 * i, wraps)
    return weights


def sorted_sites(*keys: NDArray[Any]) -> Sites:
    """Sort the sites by non-negative keys. Narrowed to a byte or two, those take linear time."""
    narrow = [key.astype(np.min_scalar_type(key.max())) for key in reversed(keys)]
    return np.lexsort(narrow).astype(np.int32)


def _check_size(n_arcs: int) -> None:
    if n_arcs > MAX_ARCS:
        raise ModelError(
            f"This needs a list of {n_arcs:,} neighbours, and the limit is {MAX_ARCS:,}. "
            "Use fewer sites."
        )
    check_result_size(16 * n_arcs, "The list of bonds")
