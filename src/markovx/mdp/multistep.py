"""The exact model of an option (Sutton, Precup and Singh, 1999).

With P and r under its policy, and C the diagonal matrix of its chances of going on, an option earns
``R = r + discount P C R``, and ends with the discounted weights ``discount * E``, where
``E = P (1 - C) + discount P C E``. The rows of E sum to at most 1. Sending the rest to an extra
state, worth 0, makes the option an ordinary action: every solver applies, and so does this module,
to options of options.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from markovx._core.arguments import check_result_size
from markovx._core.labelled import Floats
from markovx.chain.graphs import Graph, Mask, as_graph, reachable, restrict
from markovx.chain.solvers import AbsorbingSystem

_BLOCK_CELLS = 1 << 22


class Course(NamedTuple):
    """An option, by position: where it may start, its policy, and its chances of stopping."""

    starts: Mask
    choices: Graph
    stops: Floats


class Endless(Exception):
    """An option never stops from this state."""

    def __init__(self, state: int) -> None:
        self.state = state


def multistep_model(
    matrix: Graph, rewards: Floats, starts: Mask, stops: Floats, discount: float
) -> tuple[Graph, Floats]:
    """Return E, with the rest in its last column, and R. Both are 0 outside `starts`.

    `matrix` and `rewards` follow the option's policy, and the last state is the extra one.
    """
    from scipy.sparse import csr_array, hstack

    n, onward = len(stops), as_graph(matrix * (1 - stops))
    running = np.flatnonzero(reachable(onward, starts))
    faded = (1 - discount) * np.asarray(onward.sum(axis=1))[running]
    last = as_graph((faded, (np.arange(len(running)), np.full(len(running), n - 1))))
    exits = as_graph(as_graph(matrix * stops)[running] + last)
    inner = as_graph(restrict(onward, running))
    leaks: Floats = np.asarray(exits.sum(axis=1))
    if not (may_stop := reachable(inner.T.tocsr(), leaks > 0)).all():
        raise Endless(int(running[may_stop.argmin()]))
    system = AbsorbingSystem(discount * inner, leaks)

    targets, is_start = np.unique(exits.indices), starts[running]
    width, columns = max(_BLOCK_CELLS // len(running), 1), exits.tocsc()
    blocks: list[Graph] = []
    for first in range(0, len(targets), width):
        reached = system.solve(columns[:, targets[first : first + width]].toarray())
        blocks.append(as_graph(reached[is_start]))
        check_result_size(64 * sum(block.nnz for block in blocks), "The model of this option")
    found = hstack(blocks, format="coo")
    places = running[is_start][found.row], targets[found.col]
    earned = np.zeros(n)
    earned[starts] = system.solve(rewards[running])[is_start]
    return csr_array((found.data, places), shape=(n, n)), earned
