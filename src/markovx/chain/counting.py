"""Count the moves in sequences, and note how each begins and ends."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from markovx._core.encoding import Codes, Encoder
from markovx._core.observations import Observations
from markovx._core.threads import fold_chunks
from markovx._kernels.counting import count_pairs
from markovx.chain.paths import PIECE_STEPS, Piece, pieces

# Counts among more states than this are kept sparse.
MAX_DENSE_STATES = 2_000


class Tally(NamedTuple):
    """The counts of shape (N, N), and each sequence's first and last code: N where missing."""

    counts: Any
    firsts: Codes
    lasts: Codes
    n_observed: int


def count_moves(data: Observations, encoder: Encoder) -> Tally:
    """Count the pairs of neighbouring steps that touch no gap."""
    from scipy.sparse import csr_array

    n, parts = encoder.missing, list(pieces(data))
    firsts, lasts = np.full((2, len(data.lengths)), n)
    # A chunk must outweigh the table that it fills.
    is_dense = n <= MAX_DENSE_STATES
    size = (16 * n**2 if is_dense else n) // PIECE_STEPS + 16

    def read(chunk: int) -> Iterator[tuple[Codes, Codes]]:
        for piece in parts[chunk * size : (chunk + 1) * size]:
            yield _read(data, encoder, piece, firsts, lasts)

    def dense(chunk: int) -> Any:
        counts = np.zeros((n + 1, n + 1), dtype=np.int64)
        low = np.zeros(counts.shape, dtype=np.uint8)
        for codes, seams in read(chunk):
            count_pairs(codes, low, counts)
            np.subtract.at(counts.reshape(-1), codes[seams - 1] * (n + 1) + codes[seams], 1)
        counts += low
        return counts

    def sparse(chunk: int) -> Any:
        pairs = [np.delete([codes[:-1], codes[1:]], seams - 1, 1) for codes, seams in read(chunk)]
        sources, targets = np.concatenate(pairs, axis=1)
        return csr_array((np.ones_like(sources), (sources, targets)), shape=(n + 1, n + 1))

    work = dense if is_dense else sparse
    counts = fold_chunks(work, -(-len(parts) // size), lambda a, b: a + b, description="Counting")
    n_missing = int(counts[:, [n]].sum() + (firsts[data.lengths > 0] == n).sum())
    return Tally(counts[:n, :n], firsts, lasts, data.n_steps - n_missing)


def _read(
    data: Observations, encoder: Encoder, piece: Piece, firsts: Codes, lasts: Codes
) -> tuple[Codes, Codes]:
    """Return a piece's codes, with the one before it, and where each later sequence starts."""
    before = min(piece.depth(data), 1)
    codes = piece.encode(data, encoder, before)
    filled = piece.first + np.flatnonzero(data.lengths[piece.first : piece.last])
    starts = data.offsets[filled] - piece.start
    if not before:
        firsts[filled] = codes[starts]
    if piece.stop == data.offsets[piece.last]:
        lasts[filled] = codes[data.offsets[filled + 1] - piece.start + before - 1]
    return codes, starts[1:]
