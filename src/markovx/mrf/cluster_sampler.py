"""The cluster moves of Swendsen and Wang (1987) and of Wolff (1989).

A Wolff sweep has a number of clusters that is fixed before the run, because stopping once enough
sites have flipped would favour the states that large clusters leave.
"""

from __future__ import annotations

import numpy as np

from markovx._kernels.clusters import Sweeper
from markovx._kernels.layout import Floats
from markovx.mrf.energy import Energy
from markovx.mrf.graph import Labels
from markovx.mrf.sampler import Sampler, State

_BATCH_WORK = 1 << 23  # sites and arcs
_PILOT_SWEEPS = 12


class ClusterSampler(Sampler):
    """Wolff's with `n_clusters` a sweep, or Swendsen and Wang's if that is 0. A state is labels."""

    def __init__(self, energy: Energy, n_clusters: int) -> None:
        self._kernel = Sweeper(energy.graph, energy.table, energy.attracts, n_clusters)
        self._width = 1 + energy.n_labels
        work = energy.n_sites + len(energy.graph.heads) + energy.n_labels + 8 * n_clusters
        self.batch = max(_BATCH_WORK // work, 1)

    def pack(self, labels: Labels) -> State:
        """Return a flat copy."""
        return labels.flatten()

    def unpack(self, states: State) -> Labels:
        """Return a copy."""
        return states.copy()

    def sweep(
        self, state: State, betas: Floats, seed: int, position: int, history: State | None
    ) -> Floats:
        """Sweep."""
        tallies = np.zeros((len(betas), self._width))
        self._kernel.run(state, betas, seed, position, tallies, history)
        return tallies


def clusters_per_sweep(energy: Energy, labels: Labels, beta: float, seed: int) -> int:
    """Return how many Wolff clusters cover about as many sites as there are, by a pilot run."""
    state, betas = labels.flatten(), np.array([beta])
    warmer = ClusterSampler(energy, 0)
    for position in range(_PILOT_SWEEPS):
        warmer.sweep(state, betas, seed, position, None)
    count = 16
    while True:
        kernel = Sweeper(energy.graph, energy.table, energy.attracts, count)
        n_visits = kernel.run(state, betas, seed, count, np.zeros(1 + energy.n_labels), None)
        if n_visits >= 2 * energy.n_sites:
            return max(round(count * energy.n_sites / n_visits), 1)
        count *= 4
