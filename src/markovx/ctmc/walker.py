"""Paths of a chain on all of 0, 1, 2, ..., sampled on ever longer finite cuts of it."""

from __future__ import annotations

from typing import Generic

import numpy as np

from markovx._core.errors import ModelError
from markovx._core.sampling import Positions
from markovx.ctmc.ladder import MAX_STATES, Ladder, Model, doublings

_STRETCH = 1 << 16  # the most steps of a walk on one finite chain


class Walker(Generic[Model]):
    """Walks on a finite chain, and exchanges it for a longer one when a path meets its cut."""

    def __init__(self, ladder: Ladder[Model]) -> None:
        self._ladder: Ladder[Model] = ladder
        self.finite: Model = ladder._finite(next(doublings(1)), leaks=False)

    def walk(self, starts: Positions, length: int, rng: np.random.Generator) -> Positions:
        """Return a path of `length` states from each of `starts`, which it includes."""
        paths, step = np.empty((len(starts), length), dtype=np.int32), 0
        paths[:, :1] = starts[:, np.newaxis]
        while step < length - 1:
            part = paths[:, step : step + _STRETCH + 1]
            # A plain function may be slow or undefined far away, so it is not called in advance.
            ahead = 0 if self._ladder._exact is None else part.shape[1]
            self._cut_past(int(part[:, 0].max(initial=0)) + ahead)
            part[:] = self._ladder._jump_rows(self.finite).walk(part[:, 0], part.shape[1], rng)
            # Only the last state has the wrong moves, so the paths are exact until one is there.
            at_cut = (part == self.finite.n_states - 1).any(axis=0)
            step += int(at_cut.argmax()) if at_cut.any() else part.shape[1] - 1
        return paths

    def _cut_past(self, state: int) -> None:
        if state >= MAX_STATES - 1:
            raise ModelError(
                f"A path comes near state {MAX_STATES:,}, the last that is kept. Ask for a "
                "shorter one, or sample truncate(n_states).model."
            )
        if state >= self.finite.n_states - 1:
            self.finite = self._ladder._finite(next(doublings(state + 2)), leaks=False)
