import numpy as np
from numpy.typing import NDArray

from markovx._kernels.layout import Floats, Indices

class RowSampler:
    """Samples a matrix given as its non-zeros, row i at ``starts[i]:starts[i + 1]``.

    A draw depends only on the seed and on its position in the stream.
    """

    def __init__(self, starts: Indices, columns: Indices, weights: Floats) -> None: ...
    def draw(
        self, rows: NDArray[np.int32], out: NDArray[np.int32], seed: int, position: int
    ) -> None:
        """Write a column for each of `rows`, using the stream from `position` on."""

    def walk(self, paths: NDArray[np.int32], seed: int, position: int, pitch: int) -> None:
        """Continue each path from its first state; (i, t) uses ``position + i * pitch + t``.

        One long path on a large table spends that draw on the next visit to the state that it left.
        """

    def walk_until(
        self,
        firsts: NDArray[np.int32],
        stops: NDArray[np.uint8],
        lengths: Indices,
        out: NDArray[np.int32] | None,
        seed: int,
        position: int,
    ) -> None:
        """Cut each of `lengths` to where its path first stops, and write the paths end to end."""
