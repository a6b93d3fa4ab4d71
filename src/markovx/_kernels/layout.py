"""Stores a transition matrix in the way that the HMM kernels multiply it fastest.

With W lanes to a vector, and the states padded to `stride`:

DENSE   For each vector of W targets, a row of W weights from every source.
BANDED  For each vector of W targets, runs ``starts[v]:starts[v + 1]``. Run k holds one diagonal:
        the W weights from sources ``sources[k]``, ``sources[k] + 1``, ... to those targets.
SPARSE  For each target, its edges ``starts[j]:starts[j + 1]``, by source. They may be parallel.

Weights are given as logs, with -inf wherever there is no edge.
"""

from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovx._kernels import state_build, stride_for

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


class Kind(IntEnum):
    """The ways to store a matrix, numbered as in ``propagate.pxd``."""

    DENSE = 0
    BANDED = 1
    SPARSE = 2


class Steps(Protocol):
    """Weights that differ from step to step."""

    has_tiny: bool  # whether any is too small to multiply safely

    def lay_out(self, as_logs: bool) -> Floats:
        """Return a row for each step, arranged as a `Layout`'s logs are."""


class Layout(NamedTuple):
    """A stored matrix. Edge e of the list it was made from is at ``logs[slots[e]]``."""

    kind: Kind
    n_states: int
    stride: int
    logs: Floats
    starts: Indices
    sources: Indices | None
    slots: Indices
    steps: Steps | None = None  # in place of the logs


def pad_rows(logs: ArrayLike, stride: int, fill: float = -np.inf) -> Floats:
    """Lengthen the last axis to `stride`."""
    rows = np.asarray(logs)
    padded = np.empty((*rows.shape[:-1], stride))
    padded.fill(fill)  # in half the time of np.full, which matters to small models
    padded[..., : rows.shape[-1]] = rows
    return padded


class Layouts:
    """The layouts of one list of edges, each built when a kernel first asks for it."""

    def __init__(self, n_states: int, sources: Indices, targets: Indices, logs: Floats) -> None:
        self.n_states, self.stride = n_states, stride_for(n_states)
        self.sources, self.targets, self.logs = sources, targets, logs
        self._lanes: int = state_build("hmm", n_states).LANES
        costs = self._costs()
        self.kind = min(costs, key=costs.__getitem__)
        self.cycles_per_step = costs[self.kind]
        self.log_ones = pad_rows(np.zeros(n_states), self.stride)
        self.padding = pad_rows(np.zeros(n_states), self.stride, 1.0)

    def forward(self) -> Layout:
        """Return the matrix."""
        return self._forward

    def backward(self) -> Layout:
        """Return its transpose."""
        return self._store(self.kind, self.targets, self.sources)

    def incoming(self) -> Layout:
        """Return the edges into each state, for walking back along a path."""
        return self._store(Kind.SPARSE, self.sources, self.targets)

    def columns(self) -> Floats:
        """Return a dense matrix's columns, for walking back along a path."""
        return self._scatter(self.column_slots, self.stride**2)

    @property
    def column_slots(self) -> Indices:
        """Where each edge is in `columns`."""
        return self.targets * self.stride + self.sources

    @cached_property
    def _forward(self) -> Layout:
        return self._store(self.kind, self.sources, self.targets)

    @cached_property
    def all_states(self) -> Indices:
        """The states in order."""
        return np.arange(self.n_states, dtype=np.intp)

    @cached_property
    def most_sources(self) -> int:
        """The most choices that one step back along a path can have."""
        return max(self.n_states, int(np.bincount(self.targets).max()))

    def _costs(self) -> dict[Kind, float]:
        is_dense = self.n_states <= 16 or len(self.sources) > 0.4 * self.n_states**2
        return {kind: self._cost(kind) for kind in ([Kind.DENSE] if is_dense else Kind)}

    def _cost(self, kind: Kind) -> float:
        """Estimate the cycles for one step of one sequence, from the loads and stores."""
        if kind == Kind.DENSE:
            return 0.5 * self.n_states * self.stride / self._lanes
        if kind == Kind.BANDED:
            return 1.25 * len(self._runs(self.sources, self.targets)[0])
        return len(self.sources) / min(self._lanes, 4) + 2.5 * self.n_states

    def _runs(self, sources: Indices, targets: Indices) -> tuple[Indices, Indices, Indices]:
        """Return each run's vector and first source, and each edge's run."""
        vectors, lanes = np.divmod(targets, self._lanes)
        span = self.stride + self._lanes
        # The kernel needs a run in every vector, so each gets the main diagonal's.
        diagonal = np.arange(self.stride // self._lanes) * (span + self._lanes)
        keys = np.concatenate([vectors * span + sources - lanes, diagonal]) + self._lanes
        keys, runs = np.unique(keys, return_inverse=True)
        return keys // span, keys % span - self._lanes, runs[: len(sources)]

    def _store(self, kind: Kind, sources: Indices, targets: Indices) -> Layout:
        width, firsts = self._lanes, None
        if kind == Kind.DENSE:
            starts = np.arange(self.stride // width + 1) * self.stride
            slots = (targets // width * self.stride + sources) * width + targets % width
            size = self.stride**2
        elif kind == Kind.BANDED:
            vectors, firsts, runs = self._runs(sources, targets)
            starts = np.searchsorted(vectors, np.arange(self.stride // width + 1))
            slots, size = runs * width + targets % width, len(firsts) * width
        else:
            order = np.argsort(targets * self.n_states + sources, kind="stable")
            starts = np.searchsorted(targets[order], np.arange(self.n_states + 1))
            firsts, slots = sources[order], np.empty_like(order)
            slots[order] = np.arange(len(order))
            size = -(-len(order) // width) * width
        stored = self._scatter(slots, size)
        return Layout(kind, self.n_states, self.stride, stored, starts, firsts, slots)

    def _scatter(self, slots: Indices, size: int) -> Floats:
        stored = np.full(size, -np.inf)
        stored[slots] = self.logs
        return stored
