"""What the driver in `sampling.py` asks of a sampler, and what the two local samplers share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.threads import run_chunks
from markovx._kernels.layout import Floats
from markovx.mrf.graph import Labels

State = NDArray[Any]


class Sampler(ABC):
    """Sweeps a state, which is an array in the sampler's own layout.

    Attributes
    ----------
    batch : int
        How many sweeps take a few hundredths of a second.
    """

    batch: int

    @abstractmethod
    def pack(self, labels: Labels) -> State:
        """Return a new state, from labels in the model's shape."""

    @abstractmethod
    def unpack(self, states: State) -> Labels:
        """Return the labels of some states, of shape (len(states), n_sites)."""

    @abstractmethod
    def sweep(
        self, state: State, betas: Floats, seed: int, position: int, history: State | None
    ) -> Floats:
        """Sweep once at each beta, and return rows of the score and of each label's count.

        The random numbers depend only on `seed` and on a sweep's position in its run. `history`
        receives the state after each sweep.
        """


class LocalSampler(Sampler):
    """Updates the colours in turn. A colour's sites are independent, so its parts run in threads.

    Attributes
    ----------
    _kernel
        Its ``run`` updates a range of parts, and adds to a row of tallies for each sweep.
    _stages : list of int
        The first part of each colour, and then the number of parts.
    """

    _kernel: Any
    _stages: list[int]

    def _tallies(
        self, state: State, betas: Floats, seed: int, position: int, history: Any, width: int
    ) -> Floats:
        tallies, n_parts = np.zeros((len(betas), width)), self._stages[-1]
        if n_parts == len(self._stages) - 1:
            self._kernel.run(state, betas, seed, position, 0, n_parts, tallies, history)
            return tallies
        for t in range(len(betas)):
            for first, stop in pairwise(self._stages):

                def update(chunk: int, t: int = t, first: int = first) -> Floats:
                    tally, part, beta = np.zeros(width), first + chunk, betas[t : t + 1]
                    self._kernel.run(state, beta, seed, position + t, part, part + 1, tally, None)
                    return tally

                tallies[t] += sum(run_chunks(update, stop - first, description="Sweeping"))
            if history is not None:
                history[t] = state
        return tallies
