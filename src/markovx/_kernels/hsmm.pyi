import numpy as np
from numpy.typing import NDArray

from markovx._kernels.hmm import Pieces
from markovx._kernels.layout import Floats, Indices
from markovx._kernels.visit_tables import Seam, Tables

LANES: int

class Visits:
    """A semi-Markov model's recursions, on the (T, stride) log emissions of some pieces.

    A piece to sum has at most 16,000 observed steps. It is a whole sequence, or with a `seam` the
    only piece. Its total is 0 if the sequence goes on. A total of -inf leaves the other outputs
    meaningless; a sum also gives that if it is below 2**-(2**37) of the product of each step's
    greatest emission.
    """

    def __init__(self, tables: Tables) -> None: ...
    def score(
        self,
        logs: Floats,
        pieces: Pieces,
        seam: Seam | None,
        levels: Floats | None = None,
        filtered: Floats | None = None,
    ) -> float:
        """Sum over the segmentations. Return the tail's greatest share of a sum, to within 2 bits.

        At a sequence's last step, the (T, 2) `levels` get the sum over that product, as a value
        and a power of 2. With `filtered`, which is (T, N), they get it at every step.
        """

    def smooth(
        self,
        logs: Floats,
        pieces: Pieces,
        seam: Seam | None,
        posteriors: Floats,
        beyond: Floats,
        jumps: Floats | None = None,
        ended: Floats | None = None,
        last: Floats | None = None,
    ) -> None:
        """Write (T, N) posteriors, and add to counts that are laid out as the tables are.

        They count the steps in the tail, the jumps, and the lengths of all visits but a
        sequence's last, and of that one. The longest length includes the tail.
        """

    def draw(
        self,
        logs: Floats,
        pieces: Pieces,
        seam: Seam | None,
        paths: NDArray[np.int32],
        position: int,
        seed: int,
    ) -> None:
        """Draw the block's part of each row of `paths`, which begins at column `position`."""

    def decode(
        self,
        logs: Floats,
        pieces: Pieces,
        seam: Seam | None,
        path: NDArray[np.int32] | None = None,
        lifetimes: Indices | None = None,
    ) -> int:
        """Find the best segmentation. With a `path` to write, return its longest visit's length.

        In place of that, add to `lifetimes` the number of each piece's steps that are possible.
        """
