"""The probability of observed paths. Across a gap of g steps, a move is one of ``P ** (g + 1)``."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from markovx._core.encoding import Codes, Encoder
from markovx._core.labelled import Floats, Matrix
from markovx._core.observations import Observations
from markovx._core.threads import run_chunks
from markovx.chain.evolution import advance
from markovx.chain.graphs import Indices
from markovx.chain.paths import Piece, pieces

Moves = Callable[[Codes, Codes, Indices, Indices], Floats]
"""Gives the probabilities of moves from their sources, targets, and the times of the two.

A source of -1 is the initial distribution, at time 0.
"""

_BLOCK_CELLS = 1 << 22


def log_likelihoods(
    data: Observations, encoder: Encoder, moves: Moves, steady: tuple[Floats, Matrix] | None
) -> tuple[Floats, Indices]:
    """Return each sequence's log probability, and its number of observed steps.

    `steady` is the initial distribution and the matrix, if that is the same at every step.
    """
    parts = list(pieces(data))

    def work(chunk: int) -> tuple[Floats, Indices]:
        piece = parts[chunk]
        before = min(piece.depth(data), 1)
        codes = piece.encode(data, encoder, before)
        bounds = data.offsets[piece.first : piece.last + 1]
        sizes = np.diff(bounds.clip(piece.start, piece.stop))
        if steady is not None and codes.max() < encoder.missing:
            return _without_gaps(*steady, codes, sizes), sizes
        targets, owners = codes[before:], np.repeat(np.arange(len(sizes)), sizes)
        ends = np.arange(piece.start, piece.stop) - bounds[owners]
        if not (present := targets != encoder.missing).all():
            targets, owners, ends = targets[present], owners[present], ends[present]
        sources, begins = np.roll(targets, 1), np.roll(ends, 1)
        opens = np.flatnonzero(np.diff(owners, prepend=-1))
        sources[opens], begins[opens] = -1, 0
        if len(targets) and before:
            sources[0], begins[0] = _last_seen(data, encoder, parts, chunk)
        totals = np.zeros(len(sizes))
        with np.errstate(divide="ignore"):
            logs = np.log(moves(sources, targets, begins, ends))
        totals[owners[opens]] = np.add.reduceat(logs, opens)
        return totals, np.bincount(owners, minlength=len(sizes))

    totals, counts = np.zeros(len(data.lengths)), np.zeros(len(data.lengths), dtype=np.intp)
    for piece, found in zip(
        parts, run_chunks(work, len(parts), description="Scoring"), strict=True
    ):
        totals[piece.first : piece.last] += found[0]
        counts[piece.first : piece.last] += found[1]
    return totals, counts


def _without_gaps(initial: Floats, matrix: Matrix, codes: Codes, sizes: Indices) -> Floats:
    """Return the log probability of each part of a piece. An extra code is the step before it."""
    before, filled = len(codes) - sizes.sum(), sizes > 0
    opens = (np.cumsum(sizes) - sizes)[filled]
    found = np.append(0, entries(matrix, codes[:-1], codes[1:]))[before:]
    if not before:
        found[opens] = initial[codes[opens]]
    totals = np.zeros(len(sizes))
    with np.errstate(divide="ignore"):
        totals[filled] = np.add.reduceat(np.log(found, out=found), opens)
    return totals


def perplexities(totals: Floats, counts: Indices) -> Floats:
    """Return ``exp(-log_likelihood / count)``, which is 1 for an empty sequence."""
    with np.errstate(over="ignore"):
        return np.exp(-totals / np.maximum(counts, 1))


def _last_seen(
    data: Observations, encoder: Encoder, parts: list[Piece], chunk: int
) -> tuple[int, int]:
    """Return the code and the time of the last observation before a piece, in its sequence."""
    while parts[chunk].depth(data):
        chunk -= 1
        codes = parts[chunk].encode(data, encoder)
        if len(present := np.flatnonzero(codes != encoder.missing)):
            return int(codes[present[-1]]), parts[chunk].depth(data) + int(present[-1])
    return -1, 0


def entries(matrix: Matrix, rows: Codes, columns: Codes) -> Floats:
    """Return ``matrix[rows, columns]``."""
    if isinstance(matrix, np.ndarray):  # a flat look-up is twice as quick; both wrap a row of -1
        return matrix.take(rows * len(matrix) + columns)
    return np.asarray(matrix[rows, columns]) if len(rows) else np.zeros(0)


def point_masses(origins: Codes, initial: Floats) -> Floats:
    """Return a distribution for each origin: a state, or -1 for the initial distribution."""
    rows = np.zeros((len(origins), len(initial)))
    rows[np.arange(len(origins)), origins] = 1
    rows[origins < 0] = initial
    return rows


def homogeneous_moves(
    initial: Floats, matrix: Matrix, sources: Codes, targets: Codes, spans: Indices
) -> Floats:
    """Return the probabilities of moves that take `spans` steps of one transition matrix."""
    found = entries(matrix, sources, targets)
    found[spans == 0] = initial[targets[spans == 0]]
    bridged = np.flatnonzero(spans > (sources >= 0))
    height = max(_BLOCK_CELLS // len(initial), 1)
    if not isinstance(matrix, np.ndarray):
        # One missing step, the commonest gap, needs only a row and a column.
        is_short = (spans[bridged] == 2) & (sources[bridged] >= 0)
        short, bridged = bridged[is_short], bridged[~is_short]
        columns = matrix.T.tocsr() if len(short) else matrix
        for first in range(0, len(short), height):
            now = short[first : first + height]
            found[now] = (matrix[sources[now]] * columns[targets[now]]).sum(axis=1)
    origins, rows = np.unique(sources[bridged], return_inverse=True)
    for first in range(0, len(origins), height):
        inside = rows // height == first // height
        start = point_masses(origins[first : first + height], initial)
        now = bridged[inside]
        found[now] = _reach(start, matrix, rows[inside] - first, targets[now], spans[now])
    return found


def _reach(start: Floats, matrix: Matrix, rows: Indices, targets: Codes, spans: Indices) -> Floats:
    """Return ``(start @ matrix ** span)[row, target]``, advancing only the rows still needed."""
    found, waiting, done = np.empty(len(rows)), np.arange(len(rows)), 0
    for step in np.unique(spans).tolist():
        needed, rows = np.unique(rows, return_inverse=True)
        start, done = advance(start[needed], matrix, step - done), step
        due = spans[waiting] == step
        found[waiting[due]] = start[rows[due], targets[waiting[due]]]
        waiting, rows = waiting[~due], rows[~due]
    return found
