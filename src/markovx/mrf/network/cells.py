"""Divides the factors into cells, so that threads can pass messages without sharing a variable.

The variables are cut into blocks. A cell holds the factors that lie within two blocks, and its
round is the exclusive or of their numbers, so the cells of one round have no block in common.
Factors that touch more blocks make a last round. None of this depends on the number of threads.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from markovx._core.threads import run_chunks
from markovx._kernels import factors
from markovx._kernels.layout import Indices
from markovx.mrf.aligned import aligned_zeros
from markovx.mrf.network.tables import Tables

T = TypeVar("T")

_CELL_ENTRIES = 1 << 19  # which outweigh waking a thread
_BLOCK_COUNTS = (4, 8, 16, 32)


class Cells:
    """The factors of two or more variables. `members` lists each cell's."""

    def __init__(self, tables: Tables) -> None:
        joining = np.flatnonzero(tables.arities > 1)
        # Between random variables, a cell of two blocks gets 2 / n_blocks**2 of the factors.
        counts = [n for n in _BLOCK_COUNTS if 2 * tables.offsets[-1] >= n * n * _CELL_ENTRIES]
        self.members: list[Indices] = [joining]
        self._rounds = [[0]]
        if counts and len(joining):
            ends = np.empty(counts[-1] ** 2 + 1, dtype=np.intp)
            factors.sort_into_cells(tables, counts[-1], ends, joining)
            used = np.flatnonzero(np.diff(ends, prepend=0))
            self.members = np.split(joining, ends[used[:-1]])
            rounds = used // counts[-1]
            self._rounds = [np.flatnonzero(rounds == each).tolist() for each in np.unique(rounds)]

    def __len__(self) -> int:
        return len(self.members)

    def zeros(self, tile: int, shape: tuple[int, ...], dtype: DTypeLike) -> list[NDArray[Any]]:
        """Return an array for each cell, with a row of that shape for each `tile` of its factors.

        They share one block, which the system can give in large pages.
        """
        ends = np.cumsum([-(-len(members) // tile) for members in self.members])
        return np.split(aligned_zeros((int(ends[-1]), *shape), dtype), ends[:-1])

    def run(self, work: Callable[[int], T]) -> list[T]:
        """Return ``work(cell)`` for each cell, with those of one round in parallel."""

        def one(cells: list[int], i: int) -> T:
            return work(cells[i])

        return [
            result
            for cells in self._rounds
            for result in run_chunks(partial(one, cells), len(cells), description="Propagating")
        ]
