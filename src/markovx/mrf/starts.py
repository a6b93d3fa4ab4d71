"""Where a chain starts.

Order melts in a few sweeps, but domain walls can outlast any run. So a chain starts ordered
wherever an ordered state is easy to name.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import compress
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from markovx.mrf.energy import Energy
from markovx.mrf.graph import Graph, Labels
from markovx.mrf.optimum import find_optimum

if TYPE_CHECKING:
    Start: TypeAlias = Callable[[np.random.Generator], Labels]

_COLD = 12.0  # beta times stiffness, from which a chain stays in the valley where it starts
_SEARCHABLE_SITES = 4096  # of a frustrated model
_CORNER = 16  # the side of a piece in which a glass is sure to show its frustration


def random_start(energy: Energy) -> Start:
    """Give each site a label of its own."""
    return lambda rng: rng.integers(energy.n_labels, size=energy.shape, dtype=np.uint8)


def automatic_start(energy: Energy, beta: float) -> Start:
    """Start in or near a state of least energy, or at random if that is too hard to find."""
    if energy.attracts and len(energy.table) == 1:
        best = np.flatnonzero(energy.table[0] == energy.table.max()).astype(np.uint8)
        return lambda rng: np.broadcast_to(best[rng.integers(len(best))], energy.shape)
    is_cold = beta * energy.stiffness >= _COLD
    if is_cold and (energy.attracts or energy.n_sites <= _SEARCHABLE_SITES):
        return _from(energy, find_optimum(energy)[0])
    if energy.attracts:
        aligned = np.full(energy.n_sites, energy.table.sum(axis=0).argmax(), dtype=np.uint8)
        choices = np.stack([aligned, energy.favoured_labels()])
        return _from(energy, choices[energy.scores(choices).argmax()])
    return (_satisfying_start(energy) if energy.n_labels == 2 else None) or random_start(energy)


def _satisfying_start(energy: Energy) -> Start | None:
    """Satisfy every bond, bar the seam of an odd ring. List the bonds only as a last resort."""
    if energy.is_lattice:
        repels = [bool(bonds.min() < 0) for bonds in energy.bonds]
        if all(bonds.max() <= 0 for bonds in compress(energy.bonds, repels)):
            return lambda rng: _stripes(energy.shape, repels, int(rng.integers(2)))
        if _corner(energy).satisfying_labels() is None:
            return None
    labels = energy.graph.satisfying_labels()
    return None if labels is None else _from(energy, labels)


def _corner(energy: Energy) -> Graph:
    piece = (slice(_CORNER),) * len(energy.shape)
    bonds = [np.broadcast_to(along, energy.shape)[piece] for along in energy.bonds]
    return Graph.of_lattice(bonds[0].shape, [False] * len(bonds), bonds)


def _from(energy: Energy, labels: Labels) -> Start:
    """Start from `labels`. Without a field, all ways of renaming them are equally likely."""
    labels = labels.reshape(energy.shape)
    if energy.table.any():
        return lambda _: labels
    return lambda rng: rng.permutation(energy.n_labels).astype(np.uint8)[labels]


def _stripes(shape: tuple[int, ...], alternates: list[bool], corner: int) -> Labels:
    pairs = zip(shape, alternates, strict=True)
    parities = [np.resize(np.array([0, step], dtype=np.uint8), side) for side, step in pairs]
    return reduce(np.bitwise_xor.outer, parities[1:], parities[0] ^ np.uint8(corner))
