"""Exact inference on a junction tree (Lauritzen and Spiegelhalter, 1988).

On the way up, each step sums its variable out of its inputs' product, and sends the rest on as a
message. The product over that sum is the variable's distribution given the message's scope, so the
way down multiplies it by the scope's distribution, or draws from it. Only the messages are stored.

They are logarithms, which neither overflow nor underflow. Where those are so large that adding
``log 2`` for a tie would be lost to rounding, a message keeps its best score and its entropy apart.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from markovx._core.errors import ModelError
from markovx._core.progress import progress
from markovx._core.threads import run_chunks
from markovx._kernels import widest_build
from markovx._kernels.graph_types import Sites
from markovx._kernels.layout import Floats
from markovx.mrf.network.ordering import Tree, find_tree, frontier_width
from markovx.mrf.network.tables import ImpossibleError, Product, Tables, normalize

MEMORY = 2 << 30

_COLD_SPREAD = 1e4
_BATCH_ENTRIES = 1 << 25
_DRAWN_AT_ONCE = 256
_DRAWN_ENTRIES = 1 << 22


class Plan:
    """The best junction tree that was found for some tables, and whether it fits in `memory`."""

    def __init__(
        self, tables: Tables, memory: int, *, is_cold: bool = False, order: Sites | None = None
    ) -> None:
        self._tables, self._memory = tables, memory
        self._entry_bytes = 24 if is_cold else 16  # up, down and perhaps an entropy
        self._tree = find_tree(tables, memory / self._entry_bytes, order)

    @property
    def fits(self) -> bool:
        """Whether exact inference is within the limit."""
        return self._tree is not None and self._tree.n_entries * self._entry_bytes <= self._memory

    @property
    def work(self) -> float:
        """The number of entries in all the cliques, or infinity if they do not fit."""
        return self._tree.work if self._tree is not None and self.fits else np.inf

    @property
    def width(self) -> int:
        """A bound on the treewidth."""
        return frontier_width(self._tables) if self._tree is None else self._tree.width

    def tree(self, remedy: str) -> Tree:
        """Return the tree, or refuse it."""
        if self._tree is not None and self.fits:
            return self._tree
        need = "astronomically more"
        if self._tree is not None:
            need = f"{self._tree.n_entries * self._entry_bytes / 2**30:,.3g} GiB, which is more"
        raise ModelError(
            f"The best elimination order found has a width of {self.width:,}, so exact inference "
            f"would need {need} than the limit of {self._memory / 2**30:.3g} GiB. {remedy}"
        )


def is_cold(product: Product) -> bool:
    """Return whether the messages must keep their entropies apart."""
    return product.spread > _COLD_SPREAD


class Messages:
    """The way up, for the weights ``exp(beta * log weight)``.

    Attributes
    ----------
    log_total : float
        The logarithm of the sum of the weights, or with `maximize`, of the greatest.
    """

    def __init__(
        self, product: Product, tree: Tree, *, maximize: bool = False, beta: float = 1.0
    ) -> None:
        self._product, self._tree = product, tree
        size = tree.messages.offsets[-1]
        entropies = np.empty(size) if not maximize and (beta != 1 or is_cold(product)) else None
        self._kernel = widest_build("junction")
        self._arguments = product.tables, tree, product.logs, beta, np.empty(size), entropies
        walk, shifts = self._kernel.Walk(*self._arguments), np.empty(len(tree.order))
        self._in_batches(lambda *steps: walk.collect(*steps, maximize, shifts), "Eliminating", 1)
        self.log_total = beta * product.constant + float(shifts.sum())
        if self.log_total == -np.inf:
            raise ImpossibleError

    def marginals(self, shares: Floats | None = None) -> Floats:
        """Return the probability of every value, and add that of every entry to `shares`."""
        tables, walk = self._product.tables, self._kernel.Walk(*self._arguments)
        marginals = np.zeros(tables.firsts[-1])
        outputs = np.zeros(self._tree.messages.offsets[-1]), shares, marginals, tables.firsts
        self._in_batches(lambda *steps: walk.distribute(*steps, *outputs), "Distributing", -1)
        normalize(marginals, tables.firsts)
        return marginals

    def best(self) -> Sites:
        """Return a configuration of the greatest weight, if the messages are maxima."""
        state = np.empty(len(self._tree.order), dtype=np.int32)
        self._kernel.Walk(*self._arguments).decode(state)
        return state

    def sample(self, count: int, seed: int) -> Sites:
        """Return independent samples, of shape (count, n_variables)."""
        sizes, n = self._product.tables.sizes, len(self._tree.order)
        size = min(max(_DRAWN_ENTRIES // max(n, int(sizes.max())), 8), _DRAWN_AT_ONCE)
        states = np.empty((count, n), dtype=np.int32)

        def draw(chunk: int) -> None:
            rows = states[chunk * size : (chunk + 1) * size]
            columns = np.empty(rows.shape[::-1], dtype=np.int32)
            self._kernel.Walk(*self._arguments).draw(columns, seed, chunk * size * n)
            rows[:] = columns.T

        run_chunks(draw, -(-count // size), description="Sampling")
        return states

    def _in_batches(self, run: Callable[[int, int], None], description: str, way: int) -> None:
        """Run ranges of steps that are short enough for Ctrl-C and the progress bar."""
        tree = self._tree
        if tree.work <= _BATCH_ENTRIES:
            run(0, len(tree.order))
            return
        work = np.cumsum(tree.messages.n_entries * tree.messages.sizes[tree.order])
        cuts = [0, *(np.flatnonzero(np.diff(work // _BATCH_ENTRIES)) + 1).tolist(), len(work)]
        with progress(len(cuts) - 1, description, "batch") as advance:
            for batch in list(pairwise(cuts))[::way]:
                run(*batch)
                advance(1)
