"""The answers of a hidden semi-Markov model (Ferguson, 1980; Yu, 2010).

A path is a series of visits. Its weight is the product of its start, its jumps, its emissions,
and each visit's probability of lasting as long as it does; if the last visit is censored, of
lasting at least as long. Each function here raises `TooShallow` if its engine's table is too short.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import check_result_size
from markovx._core.observations import Observations
from markovx._kernels.layout import Floats, pad_rows
from markovx._kernels.visit_tables import Seam
from markovx.hierarchy.hsmm.engine import NEGLIGIBLE, TooShallow, VisitEngine
from markovx.hierarchy.hsmm.walk import Walk
from markovx.hmm.batch import OnImpossible, check_on_impossible
from markovx.hmm.engine import Block, Pieces, log

_LEAST_EXPONENT = -(2.0**37)  # of a level that is possible
_NO_DOUBT = -66  # in bits: tails with no more of any sum are negligible in 1e8 steps together


def _score(
    engine: VisitEngine, logs: Floats, pieces: Pieces, seam: Seam | None, filtered: Floats | None
) -> None:
    """Sum over the paths through a block. The sum without a bounding tail must be the same.

    That second sum is needed only from the first block in which a tail has a share of some sum.
    """
    if not engine.is_bound:
        levels = None if filtered is None else np.empty((len(logs), 2))
        engine.visits.score(logs, pieces, seam, levels, filtered)
        return
    lower, upper = np.ones((2, len(logs), 2))
    were_equal = seam is None or np.array_equal(*seam.ahead)
    doubt = engine.visits.score(logs, pieces, seam, upper, filtered)
    if were_equal and doubt < _NO_DOUBT:
        if seam is not None:
            seam.ahead[1] = seam.ahead[0]
        return
    second = None if seam is None else seam._replace(ahead=seam.ahead[1])
    aside = Pieces(pieces.starts, pieces.lengths, pieces.totals.copy())
    engine.truncated.score(logs, aside, second, lower, filtered)
    if not np.array_equal(upper, lower):
        ratios = upper[:, 0] / lower[:, 0] * np.exp2((upper - lower)[:, 1].clip(-9, 9))
        if (ratios[upper[:, 1] > _LEAST_EXPONENT] > 1 + NEGLIGIBLE).any():
            raise TooShallow


def sum_paths(
    engine: VisitEngine,
    data: Observations,
    weights: Floats | None = None,
    filtered: Floats | None = None,
) -> Walk:
    """Sum over the paths, and write the (steps, N) filter if there is room for it."""

    def task(block: Block, logs: Floats, pieces: Pieces, seam: Seam | None) -> None:
        _score(engine, logs, pieces, seam, None if filtered is None else filtered[block.steps])

    description = "Scoring" if filtered is None else "Filtering"
    return Walk(engine, data, description, weights=weights).forward(task)


def log_likelihood(engine: VisitEngine, data: Observations) -> Floats:
    """Return each sequence's log-likelihood."""
    return sum_paths(engine, data).totals("mask")


def smooth(engine: VisitEngine, data: Observations) -> tuple[Floats, Walk]:
    """Return the (steps, N) posteriors, which mean nothing where a sequence is impossible."""
    out = _room_for_probabilities(engine, data)

    def task(block: Block, logs: Floats, pieces: Pieces, seam: Seam | None) -> None:
        beyond = np.zeros(engine.stride)
        engine.visits.smooth(logs, pieces, seam, out[block.steps], beyond)
        if engine.is_bound and beyond.sum() > NEGLIGIBLE:
            raise TooShallow

    (walk := Walk(engine, data, "Smoothing")).backward(task, room=out)
    return out, walk


def filter_states(engine: VisitEngine, data: Observations) -> tuple[Floats, Walk]:
    """Return the (steps, N) filter, likewise."""
    out = _room_for_probabilities(engine, data)
    return out, sum_paths(engine, data, filtered=out)


def _room_for_probabilities(engine: VisitEngine, data: Observations) -> Floats:
    check_result_size(8 * data.n_steps * engine.n_states, "The state probabilities")
    return np.zeros((data.n_steps, engine.n_states))


def forecast(
    engine: VisitEngine, data: Observations, steps: int, on_impossible: OnImpossible
) -> Floats:
    """Return (sequences, steps, N) forecasts: the filter of missing steps after each sequence."""
    check_on_impossible(on_impossible)
    check_result_size(8 * len(data.lengths) * steps * engine.stride, "The forecast")
    out, ahead = np.zeros((len(data.lengths), steps, engine.n_states)), np.arange(steps)

    def extend(logs: Floats, pieces: Pieces, seam: Seam | None) -> Floats:
        ends, moved = pieces.starts + pieces.lengths, steps * np.arange(len(pieces.starts))
        logs = np.insert(logs, ends.repeat(steps), engine.layouts.log_ones, axis=0)
        filtered = np.empty((len(logs), engine.n_states))
        longer = Pieces(pieces.starts + moved, pieces.lengths + steps, pieces.totals)
        _score(engine, logs, longer, seam, filtered)
        return filtered[(ends + moved)[:, np.newaxis] + ahead]

    def task(block: Block, logs: Floats, pieces: Pieces, seam: Seam | None) -> None:
        if seam is not None and not seam.is_last:
            return _score(engine, logs, pieces, seam, None)
        filled = np.flatnonzero(pieces.lengths)
        first = data.sequence_at(block.steps.start) - filled[0]
        out[first + filled] = extend(logs, pieces, seam)[filled]

    if not data.lengths.all():
        nothing = Pieces(np.zeros(1, np.intp), np.zeros(1, np.intp), np.zeros(1))
        out[data.lengths == 0] = extend(np.empty((0, engine.stride)), nothing, None)
    impossible = Walk(engine, data, "Filtering").forward(task).totals(on_impossible) == -np.inf
    if on_impossible == "raise":
        return out
    out[impossible] = 0
    return np.ma.MaskedArray(out, np.broadcast_to(impossible[:, None, None], out.shape).copy())


def decode(engine: VisitEngine, data: Observations) -> tuple[NDArray[np.int32], Walk]:
    """Return the best paths, end to end."""
    path = np.zeros(data.n_steps, np.int32)

    def task(block: Block, logs: Floats, pieces: Pieces, seam: Seam | None) -> None:
        longest = engine.visits.decode(logs, pieces, seam, path[block.steps])
        if engine.is_bound and longest > engine.tables.depth:
            raise TooShallow

    (walk := Walk(engine, data, "Decoding", best=True)).backward(task)
    return path, walk


def posterior_path(engine: VisitEngine, data: Observations) -> tuple[NDArray[np.int32], Walk]:
    """Return the possible paths with the greatest sums of posteriors, end to end."""
    posteriors, _ = smooth(engine, data)

    def rescore(steps: slice, logs: Floats) -> Floats:
        return np.where(logs > -np.inf, pad_rows(posteriors[steps], engine.stride), -np.inf)

    ending, lasting, tail = (log(logs > -np.inf) for logs in engine.durations)
    support = VisitEngine(
        engine.support(engine.emissions),
        (ending, lasting, tail),
        is_censored=engine.tables.is_censored,
        is_bound=False,
        forgets=engine.tables.forgets,
    )
    return decode(support.rescored(rescore), data)


def sample_paths(
    engine: VisitEngine, data: Observations, count: int, seed: int
) -> tuple[NDArray[np.int32], Walk]:
    """Return `count` columns, each with a path for every sequence, end to end."""
    check_result_size(4 * count * data.n_steps, "The paths")
    if engine.is_bound:
        sum_paths(engine, data)
    paths = np.empty((count, data.n_steps), dtype=np.int32)

    def task(block: Block, logs: Floats, pieces: Pieces, seam: Seam | None) -> None:
        engine.visits.draw(logs, pieces, seam, paths, block.steps.start, seed)

    (walk := Walk(engine, data, "Sampling")).backward(task, n_paths=count)
    return paths.T, walk
