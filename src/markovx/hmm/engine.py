"""A model bound to the kernels, and the sizes in which its work is best handed to them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from math import isqrt
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from markovx._core.observations import BadObservation, Observations, Raw
from markovx._core.recycling import empty_table
from markovx._kernels import state_build, stride_for
from markovx._kernels.layout import Floats, Indices, Layouts, pad_rows
from markovx.emissions.base import Emissions, Encoded

if TYPE_CHECKING:
    from markovx._kernels.hmm import Matrices, Recursions, Weights

T = TypeVar("T")

GROUP_SIZE = 8  # sequences that a kernel runs side by side

# A cell is one state at one step. A chunk's tables should stay in the second-level cache, must
# not strain memory, and must not keep Ctrl-C waiting.
_USUAL_CELLS = 1 << 17
_MOST_CELLS = 1 << 20
_MOST_CYCLES = 1 << 27


class Pieces:
    """The sequences or stretches in a block, as ``_kernels/hmm.pyi`` describes them."""

    order: Indices | None = None
    entries: Floats | None = None
    exits: Floats | None = None
    weights: Floats | None = None
    lifetimes: Indices | None = None
    ahead: Floats | None = None
    carry_scales: Floats | None = None
    behind: Floats | None = None
    empty_table = staticmethod(empty_table)

    def __init__(self, starts: Indices, lengths: Indices, totals: Floats) -> None:
        self.starts, self.lengths, self.totals = starts, lengths, totals


class Block:
    """Consecutive steps, ready for a kernel."""

    __slots__ = ("codes", "encoded", "kernel", "step", "steps", "table")

    kernel: Recursions
    table: Weights | Floats
    codes: Indices | None
    encoded: Encoded
    steps: slice  # among all the data's
    step: int  # of the first, within its sequence


Task: TypeAlias = Callable[[Block, Pieces], T]
"""Runs a kernel on a block."""


def log(probabilities: NDArray[Any]) -> Floats:
    """Return logs, with -inf for 0 and no warning about it."""
    with np.errstate(divide="ignore"):
        logs: Floats = np.log(probabilities, dtype=np.float64)
    return logs


def log_table(emissions: Emissions, encoded: Encoded) -> Floats:
    """Return the log emissions of some steps: a column for each state, and maybe spare ones."""
    table = emissions._lookup_table()
    if table is None:
        return emissions._tabulate(encoded, stride_for(emissions.n_states))
    return table.take(encoded, axis=0)


class Engine:
    """Everything that the algorithms need of a model. It is read-only, so threads share it."""

    is_stationary = True  # whether all steps have the same transitions
    is_homogeneous = True  # whether a block is the same wherever in the data it lies

    def __init__(
        self, layouts: Layouts, log_initial: Floats, log_final: Floats, emissions: Emissions
    ) -> None:
        self.layouts, self.emissions = layouts, emissions
        self.n_states, self.stride = layouts.n_states, layouts.stride
        # The kernels want no weight above 1, so the final ones leave a factor behind.
        self.final_shift = float(log_final.max())
        self.log_initial = pad_rows(log_initial, self.stride)
        self.log_final = pad_rows(log_final - self.final_shift, self.stride)
        self._build = state_build("hmm", self.n_states)
        self.kernel = self._bind(layouts)
        table = emissions._lookup_table()
        self.lookup_table = None if table is None else pad_rows(table, self.stride)
        self.weights = None if table is None else self._build.Weights(self.lookup_table)

        cycles = layouts.cycles_per_step + 2 * self.stride + 8
        width = max(self.stride if self.is_stationary else self.stride**2, *emissions.shape, 1)
        self.slow_steps = max(int(_MOST_CYCLES / cycles), 64)
        self.most_steps = max(min(_MOST_CELLS // width, self.slow_steps), 64)
        # Looked-up emissions need no table of steps, and short chunks would queue for the GIL.
        usual = _USUAL_CELLS if table is None else 4 * _USUAL_CELLS
        self.usual_steps = min(max(usual // width, 1), self.most_steps)
        self._piece_steps = max(
            min((1 << 15) // isqrt(width), self.most_steps // GROUP_SIZE - 1), 16
        )
        self.longest_whole = 4 * self._piece_steps

    def piece_length(self, length: int) -> int:
        """Return how long to cut the pieces of a long sequence."""
        # The square root keeps the seams' memory below the pieces'.
        count = -(-length // max(self._piece_steps, isqrt(length)))
        count = -(-count // GROUP_SIZE) * GROUP_SIZE
        return -(-length // count) | 1  # odd, so that the pieces do not compete for cache sets

    def encode(self, data: Observations, raw: Raw) -> Encoded:
        """Return some of the data's steps as the emissions compute with them."""
        return data.encoded(raw, self.emissions._encode)

    def block(self, encoded: Encoded, offset: int, step: int = 0) -> Block:
        """Prepare steps that lie at `offset` in all the data, and at `step` in their sequence."""
        block = Block()
        block.kernel, block.encoded, block.step = self.kernel, encoded, step
        block.steps = slice(offset, offset + len(encoded))
        if self.weights is None:
            block.table, block.codes = self.emissions._tabulate(encoded, self.stride), None
        else:
            block.table, block.codes = self.weights, encoded
        return block

    def stretch(self, data: Observations, sequence: int, start: int, stop: int) -> Block:
        """Prepare steps ``start:stop`` of one sequence."""
        offset = int(data.offsets[sequence]) + start
        try:
            encoded = self.encode(data, data.stretch(sequence, start, stop))
            return self.block(encoded, offset, start)
        except BadObservation as error:
            raise data.locate(error, offset) from None

    def log_emissions(self, block: Block) -> Floats:
        """Return a block's (T, stride) log emissions."""
        if isinstance(block.table, np.ndarray):
            return block.table
        assert self.lookup_table is not None
        return self.lookup_table.take(block.encoded, axis=0)

    def log_columns(self, states: NDArray[np.int32], step: int) -> Floats:
        """Return the log weights of reaching each of `states` at `step`, from every state."""
        starts, sources, logs = self._incoming
        columns = np.full((len(states), self.stride), -np.inf)
        for column, state in zip(columns, states.tolist(), strict=True):
            edges = slice(starts[state], starts[state + 1])
            np.maximum.at(column, sources[edges], logs[edges])
        return columns

    def log_transitions(self, path: NDArray[Any], steps: Indices) -> Floats:
        """Return the log weight of each move in `path`, which arrives at the given `steps`."""
        keys, logs = self._edge_table
        wanted = path[:-1].astype(np.intp) * self.n_states + path[1:]
        if keys is None:
            return np.asarray(logs.take(wanted))
        found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[found] == wanted, logs[found], -np.inf)

    def support(self, emissions: Emissions) -> Engine:
        """Return the engine in which every possible start, move and end has weight 1."""
        edges = self.layouts
        layouts = Layouts(self.n_states, edges.sources, edges.targets, np.zeros_like(edges.logs))
        return Engine(layouts, *self._possible_ends(), emissions)

    def _possible_ends(self) -> tuple[Floats, Floats]:
        ends = self.log_initial, self.log_final
        first, last = (log(end[: self.n_states] > -np.inf) for end in ends)
        return first, last

    def _bind(self, layouts: Matrices) -> Recursions:
        kernel: Recursions = self._build.Recursions(layouts, self.log_initial, self.log_final)
        return kernel

    @property
    def slots(self) -> Indices:
        """Where the kernel counts each edge."""
        return self.layouts.forward().slots

    @property
    def n_slots(self) -> int:
        """The size of the kernel's array of counts."""
        return self.layouts.forward().logs.size

    @cached_property
    def incoming_with_end(self) -> tuple[Indices, Indices, Floats]:
        """The edges into each state, and then those from each state to the end."""
        (starts, sources, logs), n = self._incoming, self.n_states
        return (
            np.append(starts, len(sources) + n),
            np.append(sources, self.layouts.all_states),
            np.append(logs[: len(sources)], self.log_final[:n]),
        )

    @cached_property
    def _incoming(self) -> tuple[Indices, Indices, Floats]:
        layout = self.layouts.incoming()
        assert layout.sources is not None
        return layout.starts, layout.sources, layout.logs

    @cached_property
    def _edge_table(self) -> tuple[Indices | None, Floats]:
        """Return the edges' sorted keys and logs, or no keys and a log for every pair."""
        keys = self.layouts.sources * self.n_states + self.layouts.targets
        if self.n_states**2 > max(4 * len(keys), _MOST_CELLS):
            return keys, self.layouts.logs
        table = np.full(self.n_states**2, -np.inf)
        table[keys] = self.layouts.logs
        return None, table
