"""Stores a semi-Markov model's logs as its kernel reads them: by vectors of W states."""

from typing import NamedTuple

import numpy as np

from markovx._kernels import state_build
from markovx._kernels.layout import Floats, Indices, Layouts, pad_rows


class Seam(NamedTuple):
    """Where a block lies in a long sequence, and what passes between it and its neighbours."""

    step: int
    is_last: bool
    ahead: Floats  # read unless the block is the first, and then written for the next one
    behind: Floats  # likewise, on the way back
    notes: Floats | None = None  # (T, N) room for the block's sums, unless it is the last
    recalls: bool = False  # whether to read those, which an earlier pass has written


class Runs(NamedTuple):
    """Edges by the vector at one end. Its runs are ``starts[v]:starts[v + 1]``.

    Run k has the W logs between that vector and ``states[k]``. Edge e is at ``logs[slots[e]]``.
    """

    starts: Indices
    states: Indices
    logs: Floats
    slots: Indices


class Tables:
    """The starts, the jumps, D durations' probabilities and survival, and the ratio beyond them.

    `last` has the weights of a sequence's last visit. See visits.pxd for `forgets`.
    """

    def __init__(
        self,
        log_initial: Floats,
        log_final: Floats,
        edges: Layouts,
        durations: tuple[Floats, Floats, Floats],
        *,
        is_censored: bool,
        forgets: bool,
    ) -> None:
        ending, lasting, tail = durations
        self.n_states, self.depth = map(int, ending.shape)
        self._stride, self._lanes = edges.stride, state_build("hsmm", self.n_states).LANES
        self.initial, self.tail = pad_rows(log_initial, self._stride), pad_rows(tail, self._stride)
        self.incoming = self._runs(edges.targets, edges.sources, edges.logs)
        self.outgoing = self._runs(edges.sources, edges.targets, edges.logs)
        self.ending, self.lasting = self._by_vector(ending), self._by_vector(lasting)
        self.last = self._by_vector((lasting if is_censored else ending) + log_final[:, np.newaxis])
        self.is_censored, self.forgets = is_censored, forgets

    def by_state(self, counts: Floats) -> Floats:
        """Return the (N, D) form of an array that is laid out like `ending`."""
        return counts.transpose(0, 2, 1).reshape(self._stride, -1)[: self.n_states, ::-1]

    def _by_vector(self, logs: Floats) -> Floats:
        """Return (vectors, D, W), longest duration first, as the visits lie in time."""
        rows = pad_rows(logs.T[::-1], self._stride).reshape(self.depth, -1, self._lanes)
        return np.ascontiguousarray(rows.transpose(1, 0, 2))

    def _runs(self, near: Indices, far: Indices, logs: Floats) -> Runs:
        vectors, lanes = np.divmod(near, self._lanes)
        keys, runs = np.unique(vectors * self.n_states + far, return_inverse=True)
        slots, stored = runs * self._lanes + lanes, np.full(len(keys) * self._lanes, -np.inf)
        stored[slots] = logs
        starts = keys.searchsorted(np.arange(self._stride // self._lanes + 1) * self.n_states)
        return Runs(starts, keys % self.n_states, stored, slots)
