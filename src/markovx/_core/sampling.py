"""Random draws from the rows of stochastic matrices: single choices, and walks."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from markovx._core.threads import run_chunks
from markovx._kernels.sampling import RowSampler

if TYPE_CHECKING:
    Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None

Positions = NDArray[np.int32]

_CHUNK_DRAWS = 1 << 18


def new_seed(rng: np.random.Generator) -> int:
    """Return the seed of a kernel's random stream."""
    return int(rng.integers(1 << 64, dtype=np.uint64))


class Rows:
    """Samples a stochastic matrix, given as its non-zeros in row-major order."""

    def __init__(
        self, sources: NDArray[np.intp], targets: NDArray[np.intp], weights: NDArray[np.float64]
    ) -> None:
        starts = np.searchsorted(sources, np.arange(sources[-1] + 2))
        self._sampler = RowSampler(starts, targets, weights)

    @classmethod
    def of_vector(cls, probabilities: NDArray[np.float64]) -> Rows:
        """Return the sampler whose only row, 0, is this distribution."""
        targets = np.flatnonzero(probabilities)
        return cls(np.zeros_like(targets), targets, probabilities[targets])

    def draw(self, rows: Positions, rng: np.random.Generator) -> Positions:
        """Return one column for each of `rows`."""
        rows = np.ascontiguousarray(rows, dtype=np.int32)
        columns, seed = np.empty_like(rows), new_seed(rng)

        def work(chunk: int) -> None:
            part = slice(chunk * _CHUNK_DRAWS, (chunk + 1) * _CHUNK_DRAWS)
            self._sampler.draw(rows.ravel()[part], columns.ravel()[part], seed, part.start)

        run_chunks(work, -(-rows.size // _CHUNK_DRAWS), description="Sampling")
        return columns

    def walk(self, starts: Positions, length: int, rng: np.random.Generator) -> Positions:
        """Return a path of `length` states from each of `starts`, which it includes."""
        paths, seed = np.empty((len(starts), length), dtype=np.int32), new_seed(rng)
        paths[:, :1] = starts[:, np.newaxis]
        height = max(_CHUNK_DRAWS // max(length, 1), 1)
        width = 16 * _CHUNK_DRAWS  # between looks at Ctrl-C

        def work(chunk: int) -> None:
            first = chunk * height
            for step in range(0, length - 1, width):
                part = paths[first : first + height, step : step + width + 1]
                self._sampler.walk(part, seed, first * length + step, length)

        run_chunks(work, -(-len(starts) // height), description="Sampling")
        return paths
