"""A semi-Markov model bound to its kernel, with a table of durations as deep as the data needs.

Past the table's D steps a geometric tail takes over. Where that tail is only an upper bound, a
result stands if the paths that use it carry no weight, and otherwise D doubles. That ends with a
table as deep as the longest sequence, which needs no tail, or at the limit of a visit's length.
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import check_result_size
from markovx._core.errors import DataError
from markovx._core.observations import Observations
from markovx._kernels import state_build
from markovx._kernels.layout import Floats
from markovx._kernels.visit_tables import Tables
from markovx.durations.base import Durations
from markovx.emissions.base import Encoded
from markovx.hmm.engine import Block, Engine

if TYPE_CHECKING:
    from markovx._kernels.hsmm import Visits

T = TypeVar("T")
Rescore = Callable[[slice, Floats], Floats]
"""Given some steps and their (T, stride) log emissions, returns the logs to use instead."""

NEGLIGIBLE = 1e-11  # the share of the probability that a bounding tail may have
LONGEST_VISIT = 1 << 17  # of those that are past the durations' horizon

_MOST_BLOCK_STEPS = 16_000  # the kernel's limit
_BLOCK_CELLS = 1 << 17
_BEST_CELLS = 1 << 20  # in a block to decode, which keeps less and has no limit of steps
_WHOLE_CELLS = 1 << 19  # of a sequence that is kept whole, to run forward only once: under 48 MiB
_MOST_TERMS = 1 << 27  # between looks at Ctrl-C
_MOST_FORGOTTEN = 8  # times as many of a deep table's, of which few steps need all
_LEAST_DEPTH = 64
_DEEP = 128  # from here on, it pays to forget visits


class TooShallow(Exception):
    """The data gives weight to a visit that is longer than the table."""


class VisitEngine(Engine):
    """The HMM's engine for the jumps and emissions, with the kernel and sizes of visits.

    `durations` has the logs of the (N, D) probabilities and survival, and of the tail's ratios.
    """

    _rescore: Rescore | None = None

    def __init__(
        self,
        jumps: Engine,
        durations: tuple[Floats, Floats, Floats],
        *,
        is_censored: bool,
        is_bound: bool,
        forgets: bool,
    ) -> None:
        n = jumps.n_states
        log_final = jumps.log_final[:n]
        super().__init__(jumps.layouts, jumps.log_initial[:n], log_final, jumps.emissions)
        self.final_shift = jumps.final_shift
        self.durations, self.is_bound = durations, is_bound
        self.tables = Tables(
            self.log_initial,
            log_final,
            self.layouts,
            durations,
            is_censored=is_censored,
            forgets=forgets,
        )
        self.visits: Visits = state_build("hsmm", n).Visits(self.tables)
        terms = self.tables.ending.size + self.tables.incoming.logs.size + 32 * self.stride
        width = max(self.stride, *self.emissions.shape, 1)
        self.slow_steps = max(_MOST_TERMS * (_MOST_FORGOTTEN if forgets else 1) // terms, 16)
        most = min(_MOST_BLOCK_STEPS, self.slow_steps)
        self.block_steps = min(max(_BLOCK_CELLS // width, 64), most)
        self.best_steps = max(min(_BEST_CELLS // width, self.slow_steps), self.block_steps)
        self.longest_whole = min(max(_WHOLE_CELLS // width, 64), most)
        self.most_steps = max(min(_BLOCK_CELLS // width, self.slow_steps), self.block_steps)
        self.usual_steps = self.most_steps

    @cached_property
    def truncated(self) -> Visits:
        """The kernel without the tail, whose sums are lower bounds."""
        tables = copy(self.tables)
        tables.tail = np.full(self.stride, -np.inf)
        visits: Visits = state_build("hsmm", self.n_states).Visits(tables)
        return visits

    def block(self, encoded: Encoded, offset: int, step: int = 0) -> Block:
        """Prepare steps, with a row of log emissions for each."""
        block = super().block(encoded, offset, step)
        logs = self.log_emissions(block)
        block.table = logs if self._rescore is None else self._rescore(block.steps, logs)
        return block

    def rescored(self, rescore: Rescore) -> Self:
        """Return this engine with other logs in place of the emissions'."""
        engine = copy(self)
        engine._rescore = rescore
        return engine

    def clamped(self, labels: NDArray[Any] | None) -> Self:
        """Return the engine in which only its label can emit a step. The label N allows any."""
        if labels is None:
            return self

        def rescore(steps: slice, logs: Floats) -> Floats:
            known = labels[steps, np.newaxis]
            allowed = (known == np.arange(self.stride)) | (known == self.n_states)
            return np.where(allowed, logs, -np.inf)

        return self.rescored(rescore)


class Engines:
    """A model's engines, one for each depth of table that has been needed."""

    def __init__(self, jumps: Engine, durations: Durations, is_censored: bool) -> None:
        self._jumps, self._durations, self._is_censored = jumps, durations, is_censored
        self._made: dict[tuple[int, bool], VisitEngine] = {}

    def settle(self, data: Observations, attempt: Callable[[VisitEngine], T], ahead: int = 0) -> T:
        """Return the first result that is not `TooShallow`, for the data and `ahead` steps more."""
        depth, longest = self._durations.horizon, int(data.lengths.max(initial=1)) + ahead
        enough = max(1 << (longest - 1).bit_length(), _LEAST_DEPTH)
        while True:
            try:
                return attempt(self._engine(min(depth, enough), has_tail=depth < longest))
            except TooShallow:
                if depth >= (limit := max(LONGEST_VISIT, 2 * self._durations.horizon)):
                    raise DataError(
                        f"The data may need a visit of more than {limit:,} steps, which is the "
                        f"limit for {type(self._durations).__name__} durations with means up to "
                        f"{self._durations.means.max():,.4g}. Cut that stretch out, or use "
                        "mx.durations.Geometric, which has no limit."
                    ) from None
                depth = min(2 * depth, limit)

    def _engine(self, depth: int, has_tail: bool) -> VisitEngine:
        if (depth, has_tail) not in self._made:
            family = self._durations
            check_result_size(256 * self._jumps.stride * depth, "The table of durations")
            tail = family.log_tail(depth) if has_tail else np.full(family.n_states, -np.inf)
            self._made[depth, has_tail] = VisitEngine(
                self._jumps,
                (family.log_pmf(depth), family.log_survival(depth), tail),
                is_censored=self._is_censored,
                is_bound=has_tail and not family.has_exact_tail,
                forgets=depth >= _DEEP and not family.has_exact_tail,
            )
        return self._made[depth, has_tail]
