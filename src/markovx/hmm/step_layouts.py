"""A run of matrices, one for each step, laid out only in the forms that a kernel asks for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from markovx._core.recycling import empty_table
from markovx._kernels.layout import Floats, Indices, Layout, Layouts
from markovx._kernels.scatter import scatter_rows


class Arrangement(NamedTuple):
    """Where each of a matrix's N * N entries goes, and the places that are padding."""

    slots: Indices
    holes: Indices

    @classmethod
    def of(cls, slots: Indices, size: int) -> Arrangement:
        """Return the arrangement that fills `slots` among so many."""
        return cls(slots, np.delete(np.arange(size), slots))


class Pattern:
    """What all the steps share: the layouts of one full matrix of N states."""

    def __init__(self, n: int) -> None:
        sources, targets = np.divmod(np.arange(n * n), n)
        self.layouts = layouts = Layouts(n, sources, targets, np.zeros(n * n))
        self.columns = Arrangement.of(layouts.column_slots, layouts.stride**2)
        self.forward = _arranged(layouts.forward())

    @cached_property
    def backward(self) -> tuple[Layout, Arrangement]:
        """The transpose."""
        return _arranged(self.layouts.backward())


def _arranged(layout: Layout) -> tuple[Layout, Arrangement]:
    return layout, Arrangement.of(layout.slots, layout.logs.size)


@dataclass
class StepWeights:
    """Some rows of a run, which the kernel's `Weights` fetch at first use."""

    run: Callable[[bool], Floats]
    which: slice
    arrangement: Arrangement
    has_tiny: bool
    reverse: bool = False

    def lay_out(self, as_logs: bool) -> Floats:
        """Return a row for each step."""
        rows, (slots, holes) = self.run(as_logs)[self.which], self.arrangement
        out = empty_table(len(rows), len(slots) + len(holes))
        scatter_rows(rows, slots, holes, -np.inf if as_logs else 0, self.reverse, out)
        return out


class StepLayouts:
    """Stands for `Layouts` where `run` gives (T, N * N) probabilities, or their logs.

    A forward sweep meets the rows `ahead`, and a backward one those `behind`, last first.
    """

    def __init__(
        self,
        pattern: Pattern,
        run: Callable[[bool], Floats],
        ahead: slice,
        behind: slice,
        *,
        has_tiny: bool,
    ) -> None:
        self._pattern, self._run, self._has_tiny = pattern, run, has_tiny
        self._ahead, self._behind, self.padding = ahead, behind, pattern.layouts.padding

    def forward(self) -> Layout:
        """Return the matrices."""
        layout, arrangement = self._pattern.forward
        return layout._replace(steps=self._weights(self._ahead, arrangement))

    def backward(self) -> Layout:
        """Return their transposes."""
        layout, arrangement = self._pattern.backward
        return layout._replace(steps=self._weights(self._behind, arrangement, reverse=True))

    def columns(self) -> StepWeights:
        """Return their columns, for walking back along a path."""
        return self._weights(self._ahead, self._pattern.columns)

    def _weights(self, rows: slice, order: Arrangement, *, reverse: bool = False) -> StepWeights:
        return StepWeights(self._run, rows, order, self._has_tiny, reverse)
