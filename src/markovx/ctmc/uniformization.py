"""Uniformization (Jensen, 1953): a discrete chain that steps when a Poisson clock ticks.

For any rate q that no state exceeds, ``exp(Q t)`` is the sum over k of ``Poisson(k; q t) P**k``,
with ``P = I + Q / q``. No term is negative, so the mass that is left out bounds the error. The
kernel works on a window of states that follows the mass, and q need only cover that window.
"""

from __future__ import annotations

from math import exp

import numpy as np

from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx._kernels import widest_build
from markovx.chain.graphs import Indices, arrays_of, search_order
from markovx.ctmc.poisson import dwell_weights, most_ticks, tick_weights
from markovx.ctmc.question import SLOWEST, Answer, Question

# A leg is one call of the kernel. Short ones waste steps on tails, and long ones delay Ctrl-C.
_LEG_ENTRIES = 1e9
_LEG_TICKS = 300, 65_536
# In seconds, roughly.
_PER_ENTRY, _PER_STEP, _PER_LEG = 2e-10, 2e-8, 3e-5

Range = tuple[int, int]


def uniformization_cost(question: Question) -> float:
    """Estimate the seconds that `uniformize` takes if the mass is everywhere."""
    ticks = float(question.exits.max()) * float(question.times[-1])
    entries = question.moves.nnz + len(question.exits)
    return _cost(ticks, len(question.times), entries, question.tolerance)


def _cost(ticks: float, n_times: int, entries: float, tolerance: float) -> float:
    steps = float(n_times * most_ticks(ticks / n_times, tolerance))
    return n_times * _PER_LEG + steps * (_PER_STEP + entries * _PER_ENTRY)


def uniformize(question: Question, budget: float) -> Answer | None:
    """Answer, or return None once it is clear that this would take more than `budget` seconds."""
    mass = _Mass(question)
    rows = np.empty((len(question.times), question.width))
    with progress(len(rows), "Uniformizing", "time") as advance:
        for i, time in enumerate(question.times.tolist()):
            while mass.now < time:
                if mass.cost(len(rows) - i) > budget:
                    return None
                mass.run_leg(time)
                advance(0)
            rows[i] = question.read(mass.row())
            advance(1)
    return Answer(rows, mass.error(), "uniformization")


class _Mass:
    """The distribution as time passes, on states renumbered to keep it in a narrow window."""

    def __init__(self, question: Question) -> None:
        self._question = question
        kernel, incoming = widest_build("uniformization"), question.moves.T.tocsr()
        self._order: Indices | slice = slice(None)
        if not kernel.is_banded(*arrays_of(incoming)[:2]):
            self._order = search_order(question.moves, question.start > 0)
            incoming = incoming[self._order][:, self._order]
        self._exits, self._mass = question.exits[self._order], question.start[self._order].copy()
        self._flow = kernel.Flow(*arrays_of(incoming), self._exits)
        self._spent = None if question.discount_rate is None else np.zeros(len(self._mass))
        self._entries_per_state = 1 + incoming.nnz / len(self._mass)
        self._leg_ticks = float(np.clip(_LEG_ENTRIES / incoming.nnz, *_LEG_TICKS))
        held = np.flatnonzero(self._mass)
        self._window: Range = int(held[0]), int(held[-1]) + 1
        self._rate, self._allowed = 0.0, self._window
        self._widen()
        self.now, self._tails, self._n_legs = 0.0, 0.0, 0

    def cost(self, n_times: int) -> float:
        """Estimate the seconds that remain, if the window stays as it is."""
        ticks = self._rate * (float(self._question.times[-1]) - self.now)
        entries = (self._window[1] - self._window[0]) * self._entries_per_state
        return _cost(ticks, n_times, entries, self._question.tolerance)

    def run_leg(self, until: float) -> None:
        """Move toward a time, or else raise the rate to cover the states that the mass reaches."""
        end = min(until, self.now + self._leg_ticks / self._rate)
        span, discount_rate = end - self.now, self._question.discount_rate
        # The shares 1 / (k (k + 1)) sum to 1. Half of each is for the tails, and half for trimming.
        share = self._question.tolerance / (2 * (self._n_legs + 1) * (self._n_legs + 2))
        weights = tick_weights(self._rate * span, share)[np.newaxis]
        n_steps = weights.size
        if discount_rate is not None:
            dwell = dwell_weights(self._rate, span, discount_rate, n_steps)
            weights = np.vstack([weights, dwell * exp(-discount_rate * self.now)])
        cutoff = share / (n_steps * len(self._mass))
        window = self._flow.advance(
            self._mass, self._spent, self._window, self._allowed, self._rate, weights, cutoff
        )
        self._n_legs += 1
        if window is None:
            self._widen()
            return
        self._window, self.now, self._tails = window, end, self._tails + share
        held = self._mass[slice(*window)]
        held /= held.sum()

    def row(self) -> Floats:
        """Return the probabilities, or the time spent, in the model's order."""
        row = np.zeros(len(self._question.start))
        row[self._order] = self._mass if self._spent is None else self._spent
        return row

    def error(self) -> float:
        """Return a bound on the mass left out so far."""
        return float(self._tails + self._flow.dropped)

    def _widen(self) -> None:
        """Raise the rate to cover at least one more state on each side, with room to spare."""
        first, stop = self._allowed
        needed = max(self._rate, self._exits[max(first - 1, 0) : stop + 1].max())
        # Where the mass sits in absorbing states, any rate will do.
        self._rate = float(min(max(2 * needed or np.inf, SLOWEST), self._exits.max()))
        too_fast = np.flatnonzero(self._exits > self._rate)
        self._allowed = (
            int(too_fast[too_fast < first].max(initial=-1)) + 1,
            int(too_fast[too_fast >= stop].min(initial=len(self._exits))),
        )
