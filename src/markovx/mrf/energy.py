"""The one form in which the algorithms see an Ising or a Potts model.

A labelling x has the score ``sum weight[edge] [ends agree] + sum table[site, x[site]]``, and a
probability proportional to ``exp(beta score)``. An Ising model has the labels 0 and 1 for its
spins -1 and +1, and weights of twice its couplings.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from markovx._kernels import graphs
from markovx._kernels.layout import Floats
from markovx.mrf.graph import Axis, Graph, Labels, arc_weights, axes_of


@dataclass(frozen=True, eq=False)
class Energy:
    """A model's sites, bonds and field.

    Attributes
    ----------
    shape, periodic : tuple
        One entry for each axis.
    bonds : list of arrays, or a sparse matrix
        For each axis of a lattice, one weight or an array of its shape; or a graph's weights.
    table : array of shape (n_sites, n_labels), or (1, n_labels) if all sites share it
    """

    shape: tuple[int, ...]
    periodic: tuple[bool, ...]
    bonds: Any
    table: Floats

    @property
    def n_sites(self) -> int:
        """The number of sites."""
        return prod(self.shape)

    @property
    def n_labels(self) -> int:
        """The number of labels."""
        return int(self.table.shape[1])

    @property
    def is_lattice(self) -> bool:
        """Whether the sites are a lattice, and not just any graph."""
        return isinstance(self.bonds, list)

    @cached_property
    def graph(self) -> Graph:
        """The sites and bonds, listed one by one."""
        if self.is_lattice:
            return Graph.of_lattice(self.shape, self.periodic, self.bonds)
        return Graph.of_matrix(self.bonds)

    @property
    def layout(self) -> Graph | tuple[int, ...]:
        """What a cut needs to know of the sites: a lattice's shape, or else the graph."""
        return self.shape if self.is_lattice else self.graph

    def arc_weights(self) -> Floats:
        """Return a copy of the graph's weights, without listing a lattice's neighbours."""
        return arc_weights(self._axes) if self.is_lattice else self.graph.weights.copy()

    @cached_property
    def _axes(self) -> list[Axis]:
        return axes_of(self.shape, self.periodic, self.bonds)

    @cached_property
    def _weights(self) -> list[tuple[Floats, float]]:
        """The weights of the edges that exist, and how many edges each entry stands for."""
        if not self.is_lattice:
            return [(self.bonds.data, 0.5)] if self.bonds.nnz else []
        found: list[tuple[Floats, float]] = []
        for axis, (side, bonds) in enumerate(zip(self.shape, self.bonds, strict=True)):
            count = side if self.periodic[axis] else side - 1
            if side > 1 and bonds.ndim:
                found.append((bonds.swapaxes(0, axis)[:count], 1))
            elif side > 1:
                found.append((bonds, self.n_sites // side * count))
        return found

    @cached_property
    def total_weight(self) -> float:
        """The sum of the edges' weights."""
        return float(sum(weights.sum() * copies for weights, copies in self._weights))

    @cached_property
    def weight_range(self) -> tuple[float, float]:
        """The least and the greatest weight, or zeros if there is no edge."""
        ends = [end for weights, _ in self._weights for end in (weights.min(), weights.max())]
        return float(min(ends, default=0)), float(max(ends, default=0))

    @property
    def attracts(self) -> bool:
        """Whether no weight is negative."""
        return self.weight_range[0] >= 0

    @cached_property
    def has_one_strength(self) -> bool:
        """Whether the weights differ only in sign."""
        least, greatest = self.weight_range
        return least == greatest or (
            least == -greatest and all((abs(each) == greatest).all() for each, _ in self._weights)
        )

    @cached_property
    def stiffness(self) -> float:
        """The most that a typical site's bonds can add to the cost of changing its label."""
        strength = sum(abs(weights).sum() * copies for weights, copies in self._weights)
        return float(2 * strength / self.n_sites)

    def scores(self, labels: Labels) -> Floats:
        """Return the score of each row of labels."""
        rows = np.ascontiguousarray(labels).reshape(-1, self.n_sites)
        scores = np.empty(len(rows))
        if self.is_lattice:
            graphs.score_field(self.table, rows, scores)
            for bonds, stride, wraps in self._axes:
                graphs.score_axis(rows.reshape(-1, *bonds.shape), bonds, stride, wraps, scores)
        else:
            graphs.score(self.graph, self.table, rows, scores)
        return scores

    def favoured_labels(self) -> Labels:
        """Return the label that each site would take if it had no bonds."""
        return np.broadcast_to(self.table.argmax(axis=1), self.n_sites).astype(np.uint8)

    def symmetrized(self, shares: Floats) -> Floats:
        """Average a last axis over the labels that have one field, and so one probability."""
        columns = [(column + 0.0).tobytes() for column in self.table.T]  # -0.0 becomes 0.0
        kinds = [columns.index(column) for column in columns]
        alike = np.equal.outer(kinds, kinds)
        averages: Floats = shares @ (alike / alike.sum(axis=0))
        return averages
