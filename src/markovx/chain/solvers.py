"""The two linear problems behind chains, generators and policies, on plain matrices.

Both take `weights`: a dense or sparse square matrix of probabilities or rates, whose diagonal is
ignored. A transition matrix and a generator can therefore be passed as they are. Both eliminate
where they can, and iterate on sparse graphs that would fill in.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from markovx._core.labelled import Floats, Matrix
from markovx.chain.aggregation import Iteration, iterate
from markovx.chain.classes import Partition
from markovx.chain.elimination import eliminate
from markovx.chain.graphs import Indices, as_graph, restrict

# Classes up to this size cost less to solve than to cut out of the matrix one by one.
_SMALL_CLASS = 200
# Elimination goes first if it takes under a second, or less than a thousand sweeps of each move.
_QUICK_WORK = 1e10
_ITERATION_WORK = 35_000


class AbsorbingSystem:
    """The matrix ``A = diag(leaks + off-diagonal row sums) - off-diagonal weights``, factored.

    `leaks` is the weight with which each state leaves the system, and every state must lead to a
    leak. For ``I - discount * P``, give ``discount * P`` and leaks of ``1 - discount``.
    """

    def __init__(self, weights: Matrix, leaks: ArrayLike) -> None:
        leaks = np.ascontiguousarray(np.broadcast_to(leaks, weights.shape[:1]), dtype=np.float64)
        self._method = None
        if len(leaks):
            self._method = eliminate(weights, leaks) or Iteration(weights, leaks, stationary)

    def solve(self, rewards: ArrayLike) -> Floats:
        """Solve ``A x = rewards``, of shape (N,) or (N, K): what is earned before leaking."""
        return self._solve(np.asarray(rewards, dtype=np.float64).T, left=False).T

    def solve_left(self, sources: ArrayLike) -> Floats:
        """Solve ``x A = sources``, of shape (N,) or (K, N): the time spent in each state."""
        return self._solve(np.asarray(sources, dtype=np.float64), left=True)

    def _solve(self, given: Floats, *, left: bool) -> Floats:
        if self._method is None or not given.size:
            return np.zeros(given.shape)
        return self._method.solve(np.atleast_2d(given), left=left).reshape(given.shape)


def stationary(weights: Matrix) -> Floats:
    """Return the stationary distribution of an irreducible chain or generator."""
    found = _by_elimination(weights, max(_QUICK_WORK, _ITERATION_WORK * weights.size))
    if found is None:
        return iterate(weights, stationary, lambda: _by_elimination(weights, np.inf))
    return found


def _by_elimination(weights: Matrix, most_work: float) -> Floats | None:
    # What leaks from one state and is put back there leaves the balance as it was.
    root = np.zeros((1, weights.shape[0]))
    root[0, 0] = 1
    factors = eliminate(weights, root[0], most_work)
    return None if factors is None else factors.solve(root, left=True, normalize=True)[0]


def within_classes(weights: Matrix, partition: Partition) -> Floats:
    """Return each state's stationary probability within its class, and 0 if it is transient."""
    if partition.count == 1:
        return stationary(weights)
    mass = partition.closed[partition.labels].astype(np.float64)
    sizes = np.diff(partition.bounds)
    unsolved = partition.closed & (sizes > 1)
    if (small := unsolved & (sizes <= _SMALL_CLASS)).sum() > 1:
        members = np.flatnonzero(small[partition.labels])
        mass[members] = _all_at_once(restrict(weights, members), partition.labels[members])
        unsolved[small] = False
        unsolved[partition.labels[~np.isfinite(mass)]] = True
    for label in np.flatnonzero(unsolved):
        members = partition.members(label)
        mass[members] = stationary(restrict(weights, members))
    return mass


def _all_at_once(weights: Matrix, labels: Indices) -> Floats:
    """Solve many closed classes in one elimination. One that it cannot solve is left as NaN."""
    roots = np.zeros(len(labels))
    roots[np.unique(labels, return_index=True)[1]] = 1
    factors = eliminate(as_graph(weights), roots)
    if factors is None:
        return np.full(len(labels), np.nan)
    relative = factors.solve(roots[np.newaxis], left=True)[0]
    totals = np.bincount(labels, relative)[labels]
    mass = np.full(len(labels), np.nan)
    np.divide(relative, totals, out=mass, where=np.isfinite(totals))
    return mass
