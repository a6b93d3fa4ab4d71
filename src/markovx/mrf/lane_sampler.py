"""Gibbs and Metropolis sweeps of any model: the layout that `_kernels/potts.pyx` needs."""

from __future__ import annotations

import numpy as np

from markovx._kernels import widest_build
from markovx._kernels.layout import Floats
from markovx.mrf.aligned import aligned_zeros
from markovx.mrf.energy import Energy
from markovx.mrf.graph import Labels
from markovx.mrf.pieces import even_cuts
from markovx.mrf.sampler import LocalSampler, State

_PART_SITES = 1 << 17
_BATCH_WORK = 1 << 27  # labels and arcs


class LaneSampler(LocalSampler):
    """A state lists the labels colour by colour in whole vectors, and then -1 for "nobody"."""

    def __init__(self, energy: Energy, metropolis: bool, usual_beta: float) -> None:
        kernel, graph = widest_build("potts"), energy.graph
        lanes, classes = kernel.LANES, graph.colour_classes
        n_blocks = [-(-len(members) // lanes) for members in classes]
        self._size, self._width = lanes * sum(n_blocks), 1 + energy.n_labels
        sites = np.full(self._size, -1, dtype=np.int32)
        self._places = np.empty(energy.n_sites, dtype=np.int32)
        parts, self._stages = [0], [0]
        for members, count in zip(classes, n_blocks, strict=True):
            first = parts[-1]
            sites[first * lanes :][: len(members)] = members
            self._places[members] = np.arange(first * lanes, first * lanes + len(members))
            parts += [first + cut for cut in even_cuts(count, _PART_SITES // lanes)[1:]]
            self._stages.append(len(parts) - 1)
        field = aligned_zeros((self._size if len(energy.table) > 1 else lanes, energy.n_labels))
        self._kernel = kernel.Sweeper(
            graph, energy.table, sites, self._places, np.array(parts, np.intp), field, metropolis
        )
        self._kernel.dwell_on(usual_beta, aligned_zeros(field.shape, np.float32))
        work = (self._size + 256) * energy.n_labels + len(graph.heads)
        self.batch = max(_BATCH_WORK // work, 1)

    def pack(self, labels: Labels) -> State:
        """Return the labels in the kernel's order."""
        state = aligned_zeros((self._size + 1,), np.float32)
        state[self._places], state[-1] = labels.ravel(), -1
        return state

    def unpack(self, states: State) -> Labels:
        """Return the labels in the model's order."""
        return states[:, :-1].astype(np.uint8).take(self._places, axis=1)

    def sweep(
        self, state: State, betas: Floats, seed: int, position: int, history: State | None
    ) -> Floats:
        """Sweep."""
        return self._tallies(state, betas, seed, position, history, self._width)
