"""Where a chain starts.

Order melts in a few sweeps, but domain walls can outlast any run. So a chain starts ordered
wherever an ordered state is easy to name.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from markovx.mrf.energy import Energy
from markovx.mrf.graph import Labels
from markovx.mrf.optimum import find_optimum

if TYPE_CHECKING:
    Start: TypeAlias = Callable[[np.random.Generator], Labels]

_COLD = 12.0  # beta times stiffness, from which a chain stays in the valley where it starts
_SEARCHABLE_SITES = 4096  # of a frustrated model


def random_start(energy: Energy) -> Start:
    """Give each site a label of its own."""
    return lambda rng: rng.integers(energy.n_labels, size=energy.shape, dtype=np.uint8)


def automatic_start(energy: Energy, beta: float) -> Start:
    """Start in or near a state of least energy, or at random if that is too hard to find."""
    is_shared, greatest = len(energy.table) == 1, energy.weight_range[1]
    if energy.attracts and is_shared:
        best = np.flatnonzero(energy.table[0] == energy.table.max()).astype(np.uint8)
        return lambda rng: np.broadcast_to(best[rng.integers(len(best))], energy.shape)
    is_cold = beta * energy.stiffness >= _COLD
    if is_cold and (energy.attracts or energy.n_sites <= _SEARCHABLE_SITES):
        return _from(energy, find_optimum(energy)[0])
    if energy.attracts:
        aligned = np.full(energy.n_sites, energy.table.sum(axis=0).argmax(), dtype=np.uint8)
        choices = np.stack([aligned, energy.favoured_labels()])
        return _from(energy, choices[energy.scores(choices).argmax()])
    if energy.n_labels == 2 and energy.is_lattice and greatest <= 0:
        return lambda rng: _checkerboard(energy.shape, int(rng.integers(2)))
    if energy.n_labels == 2 and not energy.is_lattice:
        labels = energy.graph.satisfying_labels()
        if labels is not None:
            return _from(energy, labels)
    return random_start(energy)


def _from(energy: Energy, labels: Labels) -> Start:
    """Start from `labels`. Without a field, all ways of renaming them are equally likely."""
    labels = labels.reshape(energy.shape)
    if energy.table.any():
        return lambda _: labels
    return lambda rng: rng.permutation(energy.n_labels).astype(np.uint8)[labels]


def _checkerboard(shape: tuple[int, ...], corner: int) -> Labels:
    parities = [np.resize(np.array([0, 1], dtype=np.uint8), side) for side in shape]
    return reduce(np.bitwise_xor.outer, parities[1:], parities[0] ^ np.uint8(corner))
