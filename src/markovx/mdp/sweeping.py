"""Gauss-Seidel sweeps, for sparse models in which value has far to travel, such as grids.

Values start below the optimum and rise. A round improves every state, forward and backward, and
then follows the policy through the states from best to worst, as Dijkstra's algorithm would. A
state's successors are then mostly fresh, so one sweep carries value along a whole path. Those that
are stale will rise about as the state does, and allowing for that halves the sweeps.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx.mdp.bellman import EPSILON, Greedy, magnitude

if TYPE_CHECKING:
    from markovx._kernels.bellman import OrderedPolicy

_SWEEPS_PER_ROUND = 20
# All of it would amplify some errors.
_FORESIGHT = 0.7


class Sweeps:
    """Rising values, for the rewards less an offset. It improves `greedy`'s policy as it goes."""

    def __init__(self, greedy: Greedy) -> None:
        self._greedy = greedy
        self._foresight = _FORESIGHT
        # With this offset the start is 0, where even a faint trace of a far goal is not lost.
        self._offset = greedy.first.low
        self._values = np.zeros(greedy.bellman.n_states)

    def restart(self, values: Floats, constant: float) -> None:
        """Go on from the values of some policy, which are `values` plus `constant`."""
        self._values, self._offset = values, (1 - self._greedy.bellman.discount) * constant

    def run(self, n_rounds: int, goal: float) -> Floats:
        """Sweep until no residual is above `goal`. Return the values, up to a constant."""
        bellman, policy, values = self._greedy.bellman, self._greedy.policy, self._values
        slots = bellman.slots
        ordered = None if slots is None else bellman.build.OrderedPolicy(bellman.kernel, slots[-1])
        with progress(None, "Sweeping", "round") as advance:
            for _ in range(n_rounds):
                least = values.min()
                values -= least
                self._offset += (1 - bellman.discount) * least
                enough = max(goal, 4 * EPSILON * magnitude(values))
                for backward in (False, True):
                    residual = bellman.kernel.relax(values, policy, self._offset, 0, backward)
                if residual <= enough:
                    break
                if ordered is not None:
                    self._follow(ordered, enough)
                advance(1)
        self._greedy.refresh()
        return values

    def _follow(self, ordered: OrderedPolicy, goal: float) -> None:
        order = np.argsort(-self._values)
        ordered.arrange(self._greedy.policy, order, self._offset, self._foresight)
        ranked = self._values[order]
        first = change = ordered.sweep(ranked)
        for _ in range(_SWEEPS_PER_ROUND - 1):
            if not max(goal / 4, first / 100) < change <= 4 * first:
                break
            change = ordered.sweep(ranked)
        if change <= 4 * first or not self._foresight:
            self._values[order] = ranked
        else:
            self._foresight = 0.0
