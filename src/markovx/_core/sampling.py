"""Random draws from the rows of stochastic matrices: single choices, and walks."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import MAX_RESULT_BYTES, check_result_size
from markovx._core.arrays import packed
from markovx._core.threads import run_chunks
from markovx._kernels.sampling import RowSampler

if TYPE_CHECKING:
    Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None

Positions = NDArray[np.int32]

_CHUNK_DRAWS = 1 << 18
_ABREAST = 16  # paths that the kernel advances together
_CHUNK_PATHS = 1 << 10  # of unknown length


def new_seed(rng: np.random.Generator) -> int:
    """Return the seed of a kernel's random stream."""
    return int(rng.integers(1 << 64, dtype=np.uint64))


class Rows:
    """Samples a stochastic matrix, given as its non-zeros in row-major order."""

    def __init__(
        self, sources: NDArray[np.intp], targets: NDArray[np.intp], weights: NDArray[np.float64]
    ) -> None:
        starts = np.append(0, np.cumsum(np.bincount(sources)))
        self.sampler = RowSampler(starts, targets, weights)

    @classmethod
    def of_vector(cls, probabilities: NDArray[np.float64]) -> Rows:
        """Return the sampler whose only row, 0, is this distribution."""
        targets = np.flatnonzero(probabilities)
        return cls(np.zeros_like(targets), targets, probabilities[targets])

    def draw(self, rows: Positions, rng: np.random.Generator) -> Positions:
        """Return one column for each of `rows`."""
        rows = packed(rows, dtype=np.int32)
        columns, seed = np.empty_like(rows), new_seed(rng)

        def work(chunk: int) -> None:
            part = slice(chunk * _CHUNK_DRAWS, (chunk + 1) * _CHUNK_DRAWS)
            self.sampler.draw(rows.ravel()[part], columns.ravel()[part], seed, part.start)

        run_chunks(work, -(-rows.size // _CHUNK_DRAWS), description="Sampling")
        return columns

    def walk(self, starts: Positions, length: int, rng: np.random.Generator) -> Positions:
        """Return a path of `length` states from each of `starts`, which it includes."""
        paths, seed = np.empty((len(starts), length), dtype=np.int32), new_seed(rng)
        paths[:, :1] = starts[:, np.newaxis]
        height = max(_CHUNK_DRAWS // max(length, 1), _ABREAST)
        width = 4 * _CHUNK_DRAWS  # between looks at Ctrl-C

        def work(chunk: int) -> None:
            first = chunk * height
            for step in range(0, length - 1, width):
                part = paths[first : first + height, step : step + width + 1]
                self.sampler.walk(part, seed, first * length + step, length)

        run_chunks(work, -(-len(starts) // height), description="Sampling")
        return paths

    def walk_until(
        self, starts: Positions, stops: NDArray[np.bool_], length: int, rng: np.random.Generator
    ) -> tuple[Positions, NDArray[np.intp]]:
        """Walk from each start up to its first stop, or for `length` states.

        Return the paths end to end, and their lengths. A first pass only measures them.
        """
        lengths, seed = np.full(len(starts), min(length, MAX_RESULT_BYTES)), new_seed(rng)
        n_chunks, flags = -(-len(starts) // _CHUNK_PATHS), stops.view(np.uint8)

        def work(chunk: int, out: Positions | None = None) -> None:
            part = slice(chunk * _CHUNK_PATHS, (chunk + 1) * _CHUNK_PATHS)
            self.sampler.walk_until(starts[part], flags, lengths[part], out, seed, part.start)
            check_result_size(4 * int(lengths[part].sum()), "The sample")

        run_chunks(work, n_chunks, description="Sampling")
        offsets = np.append(0, np.cumsum(lengths))
        check_result_size(12 * int(offsets[-1]), "The sample")
        paths = np.empty(offsets[-1], dtype=np.int32)
        run_chunks(
            lambda chunk: work(chunk, paths[offsets[chunk * _CHUNK_PATHS] :]),
            n_chunks,
            description="Sampling",
        )
        return paths, lengths
