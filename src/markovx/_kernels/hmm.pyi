from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from markovx._kernels.layout import Floats, Indices, Layout, Layouts, Steps

LANES: int

class Weights:
    """Logs that many calls share, none above 0, converted to each form at most once."""

    def __init__(self, logs: Floats | Steps) -> None: ...

class Pieces(Protocol):
    """The sequences or stretches in a block of steps. Arrays have a row for each piece."""

    starts: Indices
    lengths: Indices
    order: Indices | None  # longest first, if they are not already
    entries: Floats | None  # logs of at most 0, in place of the initial probabilities
    exits: Floats | None  # in place of the final weights
    weights: Floats | None  # what each step's posteriors sum to, in place of 1
    totals: Floats  # output: the log-likelihood, or the best path's log probability
    lifetimes: Indices | None  # output: the number of steps that are possible
    ahead: Floats | None  # output: the next piece's entries
    carry_scales: Floats | None  # output: the log that was taken out of `ahead`
    behind: Floats | None  # output: the previous piece's exits

    def empty_table(self, n_rows: int, n_columns: int) -> Floats:
        """Return working space for the call."""

class Matrices(Protocol):
    """What the recursions ask of `Layouts`. Sparse ones, and `draw`, need that class itself."""

    padding: Floats

    def forward(self) -> Layout: ...
    def backward(self) -> Layout: ...
    def columns(self) -> Floats | Steps: ...

class Recursions:
    """A model's recursions. Every array is C-contiguous, and rows of states are padded.

    Step t's log emissions are ``table[codes[t]]``, or ``table[t]`` without codes. Without
    `pieces` the block is one sequence, and the call returns its total. Empty pieces are left
    alone. An impossible piece has a total of -inf, and its other outputs mean nothing.
    """

    def __init__(self, layouts: Matrices, log_initial: Floats, log_final: Floats) -> None: ...
    def score(
        self,
        table: Weights | Floats,
        codes: Indices | None,
        pieces: Pieces | None,
        best: bool = False,
        backward: bool = False,
    ) -> float:
        """Sum over the paths, or find the best one's log probability."""

    def predict(
        self,
        table: Weights | Floats,
        codes: Indices | None,
        pieces: Pieces | None,
        out: Floats,
        best: bool = False,
        backward: bool = False,
    ) -> float:
        """Write the (T, N) logs of the recursion, before each step's emissions."""

    def filter(
        self, table: Weights | Floats, codes: Indices | None, pieces: Pieces | None, out: Floats
    ) -> float:
        """Write (T, N) state probabilities given the steps so far."""

    def smooth(
        self,
        table: Weights | Floats,
        codes: Indices | None,
        pieces: Pieces | None,
        out: Floats,
        counts: Floats | None = None,
    ) -> float:
        """Write (T, N) posteriors; add expected transitions to `counts`, in the forward layout."""

    def decode(
        self,
        table: Weights | Floats,
        codes: Indices | None,
        pieces: Pieces | None,
        out: NDArray[np.int32],
    ) -> float:
        """Write the best path."""

    def draw(
        self,
        table: Weights | Floats,
        codes: Indices | None,
        pieces: Pieces | None,
        paths: NDArray[np.int32],
        position: int,
        seed: int,
        continued: bool,
    ) -> float:
        """Draw the block's part of each row of `paths`, which begins at column `position`.

        If `continued`, the block is one piece and the column after it is already drawn.
        """

class Expectations:
    """The E step of any models of N states on the same pieces. It serves one thread.

    `layouts` is dense, and has every edge, row by row. The other arrays are scratch: a
    (T, stride) table of -inf, (T, N) zeros, and stride * stride counts.
    """

    def __init__(
        self, layouts: Layouts, pieces: Pieces, table: Floats, posteriors: Floats, counts: Floats
    ) -> None: ...
    def expect(
        self, moves: Floats, table: Floats, posteriors: Floats, uses: Floats, totals: Floats
    ) -> None:
        """Smooth K models, whose states lie side by side in the columns of `table`.

        `moves` is (K, N + 1, N): each model's initial probabilities, and then its transitions.
        Write the (T, K * N) posteriors, the expected uses of `moves`, and K log-likelihoods.
        """
