"""Where a chain is at given times, and where it has been: the choice of method, and the limits.

Uniformization goes first. It gives way to squaring or to implicit steps as soon as its remaining
work, which grows with the fastest rate that the mass has met, exceeds theirs.
"""

from __future__ import annotations

import reprlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from markovx._core.arguments import array_of, check_result_size
from markovx._core.labelled import Floats
from markovx._core.notebook import Shown
from markovx.chain.evolution import MAX_SQUARED
from markovx.chain.graphs import Graph, as_graph, reachable, restrict
from markovx.ctmc.generator import row_sums
from markovx.ctmc.implicit import implicit_cost, step_implicitly
from markovx.ctmc.limits import in_the_limit
from markovx.ctmc.question import SLOWEST, Answer, Question
from markovx.ctmc.squaring import square, squaring_cost
from markovx.ctmc.uniformization import uniformization_cost, uniformize

TOLERANCE = 1e-30
_MOST_TICKS = 1e290
_PER_TIME = 3e-5  # the least that uniformization takes, in seconds
_PATIENCE = 1.0  # the seconds worth spending to keep small probabilities accurate


@dataclass(frozen=True, eq=False)
class Transient(Shown):
    """State probabilities at given times, and how far they can be trusted.

    Attributes
    ----------
    probabilities : array of shape (N,) or (T, N)
    error_bound : float
        On the error in the probability of any set of states, apart from rounding. It is proven
        for uniformization and squaring, and estimated for implicit steps.
    method : {"uniformization", "squaring", "implicit", "exact"}

    Examples
    --------
    >>> import markovx as mx
    >>> mx.CTMC([[-1, 1], [0, 0]]).transient(2.0).error_bound < 1e-20
    True
    """

    probabilities: Floats
    error_bound: float
    method: str


def read_times(t: Any, name: str = "t") -> Floats:
    """Return one time or a sequence of them, each from 0 to infinity."""
    times = array_of(t, name)
    if times.dtype.kind not in "iuf" or times.ndim > 1:
        raise ValueError(f"{name} is {reprlib.repr(t)}, but must be a number or a list of numbers.")
    if not (times >= 0).all():
        raise ValueError(f"{name} holds {times[~(times >= 0)][0]}, but a time is 0 or more.")
    return times.astype(np.float64)


def evolve(
    moves: Graph,
    t: Any,
    start: Floats,
    *,
    discount_rate: float | None = None,
    tolerance: float = TOLERANCE,
    readout: Floats | None = None,
) -> Answer:
    """Answer a `Question` at one time or at several, in any order, 0 and inf included."""
    given, exits = read_times(t), row_sums(moves)
    times, places = np.unique(given, return_inverse=True)
    question = Question(moves, exits, start, times, discount_rate, tolerance, readout)
    shape = (*start.shape[:-1], question.width)
    check_result_size(24 * given.size * int(np.prod(shape)), "The result")
    rows, error, method = np.empty((len(times), *shape)), 0.0, "exact"
    endless = np.isinf(times)
    if endless.any():
        rows[-1] = question.read(in_the_limit(moves, start, discount_rate))
    still = ~endless & ((times == 0) | (not (start @ exits).any()))
    rows[still] = np.multiply.outer(_held(times[still], question), question.read(start))
    if (moving := ~endless & ~still).any():
        rows[moving], error, method = _solve(replace(question, times=times[moving]))
    in_order = np.array_equal(times, given)
    return Answer(rows if in_order else rows[places.reshape(given.shape)], error, method)


def _held(times: Floats, question: Question) -> Floats:
    """Return the weight of a start that is not left."""
    if question.discount_rate is None:
        return np.ones(len(times))
    rate = question.discount_rate
    return -np.expm1(-rate * times) / rate if rate else times


def _solve(question: Question) -> Answer:
    longest, fastest = float(question.times[-1]), float(question.exits.max())
    if longest * fastest > _MOST_TICKS:
        raise ValueError(
            f"The time {longest:g} times the rate {fastest:g} is past {_MOST_TICKS:g}. "
            "For the limit, use a time of inf."
        )
    if not SLOWEST <= fastest <= 1 / SLOWEST:
        raise ValueError(
            f"The fastest rate is {fastest:g}, but must be from {SLOWEST:g} to {1 / SLOWEST:g}. "
            "Use another unit of time."
        )
    if question.start.ndim == 2 or _squaring_cost(question) < _PER_TIME * len(question.times):
        return square(question)
    budget = min(_squaring_cost(question), _PATIENCE + implicit_cost(question))
    if (answer := uniformize(question, budget)) is not None:
        return answer
    # States that the mass cannot reach must not decide the method, nor add to its cost.
    seen = np.flatnonzero(reachable(question.moves, question.start > 0))
    part = replace(
        question,
        moves=as_graph(restrict(question.moves, seen)),
        exits=question.exits[seen],
        start=question.start[seen],
        readout=None if question.readout is None else question.readout[seen],
    )
    answer = _solve_stiff(part)
    if question.readout is not None:
        return answer
    rows = np.zeros((len(question.times), question.width))
    rows[:, seen] = answer.rows
    return answer._replace(rows=rows)


def _solve_stiff(question: Question) -> Answer:
    """Try implicit steps, whose cost is uncertain, for a share of the time of a sure method."""
    squaring, stepping = _squaring_cost(question), uniformization_cost(question)
    sure, answer = min(squaring, stepping), None
    if sure > _PATIENCE + implicit_cost(question):
        answer = step_implicitly(question, implicit_cost(question) + sure / 4)
    if answer is None and stepping < squaring:
        answer = uniformize(question, np.inf)
    return answer or square(question)


def _squaring_cost(question: Question) -> float:
    return squaring_cost(question) if len(question.exits) <= MAX_SQUARED else np.inf
