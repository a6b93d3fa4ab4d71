"""Gaussian elimination that never subtracts (Grassmann, Taksar and Heyman, 1985).

Each pivot is the sum of the weights that leave its state, not a difference from the diagonal. So
for a right-hand side of one sign, every entry of the solution has a small relative error.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import check_result_size
from markovx._core.labelled import Floats, Matrix
from markovx._kernels import build_of
from markovx.chain.graphs import arrays_of, as_graph
from markovx.chain.ordering import MAX_WORK, Plan, dense_plan, sparse_plan

if TYPE_CHECKING:
    from markovx._kernels.elimination import Factors

# Underflow loses weights below 1e-308, and a solution feels that for as long as a path lasts.
# Up to this time, entries down to 1e-250 of the largest are untouched.
_LONGEST_SAFE_TIME = 1e35


class Elimination:
    """The factors of an absorbing system."""

    def __init__(self, plan: Plan, weights: Any, leaks: Floats) -> None:
        self._factors = _factor(plan, weights, leaks, is_wide=False)
        if self._factors.underflowed:
            moves = weights if isinstance(weights, np.ndarray) else weights[0][2]
            fastest = max(moves.max(initial=1), leaks.max())
            time = self.solve(np.full((1, len(leaks)), fastest), left=False)
            if not time.max() < _LONGEST_SAFE_TIME:
                del self._factors
                self._factors = _factor(plan, weights, leaks, is_wide=True)

    def solve(self, rows: Floats, *, left: bool, normalize: bool = False) -> Floats:
        """Return the solution for each row, scaled to sum to 1 if `normalize`."""
        solutions = np.empty(rows.shape)
        self._factors.solve(np.ascontiguousarray(rows), solutions, left, normalize)
        return solutions


def eliminate(weights: Matrix, leaks: Floats, most_work: float = MAX_WORK) -> Elimination | None:
    """Factor a system, or return None if it is sparse and would fill in too much."""
    if isinstance(weights, np.ndarray):
        dense = np.ascontiguousarray(weights, dtype=np.float64)
        return Elimination(dense_plan(len(leaks)), dense, leaks)
    outgoing = as_graph(weights)
    incoming = outgoing.T.tocsr()
    plan = sparse_plan(outgoing + incoming, most_work)
    if plan is None:
        return None
    return Elimination(plan, (arrays_of(outgoing), arrays_of(incoming)), leaks)


def _factor(plan: Plan, weights: Any, leaks: Floats, *, is_wide: bool) -> Factors:
    check_result_size(plan.room * (16 if is_wide else 8), "The factors of this system")
    factors: Factors = build_of("elimination", len(leaks)).Factors(plan, weights, leaks, is_wide)
    return factors
