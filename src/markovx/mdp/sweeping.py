"""Gauss-Seidel sweeps, for sparse models in which value has far to travel, such as grids.

Values start below the optimum and rise. A round improves every state, forward and backward, and
then follows the policy through the states from best to worst, as Dijkstra's algorithm would. A
state's successors are then mostly fresh, so one sweep carries value along a whole path. Those that
are stale will rise about as the state does, and allowing for that halves the sweeps.

If the discount keeps value from travelling far, and neighbouring states move alike, sweeps in the
states' own order come first. They are many more, but back up a vector of states at a time.
"""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx._kernels import build_of
from markovx.mdp.bellman import EPSILON, Greedy, magnitude

if TYPE_CHECKING:
    from markovx._kernels.bands import Bands
    from markovx._kernels.bellman import OrderedPolicy

_SWEEPS_PER_ROUND = 20
# All of it would amplify some errors.
_FORESIGHT = 0.7

_MOST_BANDED_DISCOUNT = 0.995
_MOST_BANDED_ACTIONS = 16  # every round backs up them all
_MOST_CELLS_PER_ENTRY = 4
_BANDED_SWEEPS = 24  # in a round
_BANDED_WINDOW = 4  # rounds over which progress is judged
_LEAST_BANDED_PACE = 4  # how many plain backups a round must be worth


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

    def start(self, n_rounds: int, goal: float) -> Floats:
        """Do as `run` does, from the first values of a sparse model."""
        return self._values if self._settle_in_bands(goal) else self.run(n_rounds, goal)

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

    def _settle_in_bands(self, goal: float) -> bool:
        """Sweep by vectors for as long as that suits the model. Return whether it met `goal`."""
        bellman = self._greedy.bellman
        if bellman.discount > _MOST_BANDED_DISCOUNT or bellman.n_actions > _MOST_BANDED_ACTIONS:
            return False
        bands: Bands = build_of("bands", bellman.n_states).Bands(bellman.arrays, bellman.n_states)
        if not bands.find_diagonals(min(_MOST_CELLS_PER_ENTRY * bellman.n_entries, 2**31 - 1)):
            return False
        bands.fill(bellman.rewards, bellman.discount, self._offset)
        # Along a corridor each round carries value one state further, however many its sweeps.
        slow = bellman.discount ** (_LEAST_BANDED_PACE * _BANDED_WINDOW)
        changes = [np.inf] * _BANDED_WINDOW
        with progress(None, "Sweeping", "round") as advance:
            for backward in cycle((True, False)):
                changes.append(bands.improve(backward))
                if not goal < changes[-1] < slow * changes[-1 - _BANDED_WINDOW]:
                    break
                bands.follow(not backward, _BANDED_SWEEPS, goal / 2)
                advance(1)
        bands.write(self._values)
        return changes[-1] <= goal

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
