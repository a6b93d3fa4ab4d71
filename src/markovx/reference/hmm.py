"""Inference in a hidden Markov model, as the textbooks write it, in logarithms throughout.

With ``N`` states and ``T`` steps, every function takes the same description of the problem:

initial : (N,)
    The probability of starting in each state.
transitions : (N, N) or (T - 1, N, N)
    The probability of moving from the row's state to the column's, or one such matrix per move.
log_emissions : (T, N)
    The log-probability of each step's observation in each state.
final : (N,), optional
    The weight of ending in each state, 1 by default.

The weight of a path is the product of its initial probability, transitions, emissions and final
weight, and the likelihood is the sum of the weights of all paths. An empty sequence has one path,
of weight 1. Where every path has weight 0, `log_likelihood` and `path_log_prob` give ``-inf``, and
the rest raise a `ValueError` that names the first impossible step.

The recursions are those of L. R. Rabiner, "A tutorial on hidden Markov models and selected
applications in speech recognition", Proceedings of the IEEE 77(2), 1989.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Table = list[list[float]]


class Decoding(NamedTuple):
    """A path of states, and the log of its weight."""

    path: list[int]
    log_prob: float


def viterbi(
    initial: ArrayLike,
    transitions: ArrayLike,
    log_emissions: ArrayLike,
    *,
    final: ArrayLike | None = None,
) -> Decoding:
    """Find the most probable path. Ties go to the lowest last state, then the lowest predecessor.

    Examples
    --------
    >>> viterbi([1, 0], [[0, 1], [1, 0]], np.zeros((3, 2)))
    Decoding(path=[0, 1, 0], log_prob=0.0)
    """
    return _best_path(_trellis(initial, transitions, log_emissions, final))


def best_paths(
    initial: ArrayLike,
    transitions: ArrayLike,
    log_emissions: ArrayLike,
    k: int,
    *,
    final: ArrayLike | None = None,
) -> list[Decoding]:
    """List the `k` most probable paths, best first, or all the possible ones if there are fewer.

    Examples
    --------
    >>> [found.path for found in best_paths([0.4, 0.6], np.eye(2), np.zeros((2, 2)), 3)]
    [[1, 1], [0, 0]]
    """
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}")
    trellis = _trellis(initial, transitions, log_emissions, final)
    if not trellis.steps:
        return [Decoding([], 0.0)]
    _require_possible(trellis, _forward(trellis))

    def keep_best(candidates: Iterable[Decoding]) -> list[Decoding]:
        possible = (found for found in candidates if found.log_prob > -math.inf)
        return sorted(possible, key=lambda found: -found.log_prob)[:k]

    # One of the k best paths reaches each of its states by one of the k best ways to get there.
    ending_in = [[Decoding([j], trellis.start[j] + trellis.emit[0][j])] for j in trellis.states]
    for t in trellis.steps[1:]:
        ending_in = [
            keep_best(
                Decoding([*path, j], log_prob + trellis.move[t - 1][i][j] + trellis.emit[t][j])
                for i in trellis.states
                for path, log_prob in ending_in[i]
            )
            for j in trellis.states
        ]
    return keep_best(
        Decoding(path, log_prob + trellis.end[j])
        for j in trellis.states
        for path, log_prob in ending_in[j]
    )


def path_log_prob(
    initial: ArrayLike,
    transitions: ArrayLike,
    log_emissions: ArrayLike,
    path: Sequence[int],
    *,
    final: ArrayLike | None = None,
) -> float:
    """Compute the log of the weight of one path of ``T`` states.

    Examples
    --------
    >>> path_log_prob([1, 0], [[0, 1], [1, 0]], np.zeros((2, 2)), [0, 0])
    -inf
    """
    trellis = _trellis(initial, transitions, log_emissions, final)
    if len(path) != len(trellis.steps) or any(state not in trellis.states for state in path):
        raise ValueError(
            f"the path must have {len(trellis.steps)} states, from 0 to {trellis.states[-1]}"
        )
    return _log_weight(trellis, path)


def log_likelihood(
    initial: ArrayLike,
    transitions: ArrayLike,
    log_emissions: ArrayLike,
    *,
    final: ArrayLike | None = None,
) -> float:
    """Compute the log of the total weight of all paths.

    Examples
    --------
    >>> log_likelihood([1, 0], np.eye(2), [[-1, -5], [-2, -5]])
    -3.0
    """
    trellis = _trellis(initial, transitions, log_emissions, final)
    return _log_total(trellis, _forward(trellis))


def log_forward(
    initial: ArrayLike,
    transitions: ArrayLike,
    log_emissions: ArrayLike,
    *,
    final: ArrayLike | None = None,
) -> NDArray[np.float64]:
    """Compute log P(observations up to t, state at t), of shape (T, N).

    Examples
    --------
    >>> log_forward([1, 0], np.eye(2), [[-1, -5], [-2, -5]]).tolist()
    [[-1.0, -inf], [-3.0, -inf]]
    """
    trellis = _trellis(initial, transitions, log_emissions, final)
    forward = _forward(trellis)
    _require_possible(trellis, forward)
    return _by_step(trellis, forward)


def log_backward(
    initial: ArrayLike,
    transitions: ArrayLike,
    log_emissions: ArrayLike,
    *,
    final: ArrayLike | None = None,
) -> NDArray[np.float64]:
    """Compute log P(observations after t | state at t), with the final weights, of shape (T, N).

    Examples
    --------
    >>> log_backward([1, 0], np.eye(2), [[-1, -5], [-2, -5]]).tolist()
    [[-2.0, -5.0], [0.0, 0.0]]
    """
    trellis = _trellis(initial, transitions, log_emissions, final)
    _require_possible(trellis, _forward(trellis))
    return _by_step(trellis, _backward(trellis))


def filter(
    initial: ArrayLike,
    transitions: ArrayLike,
    log_emissions: ArrayLike,
    *,
    final: ArrayLike | None = None,
) -> NDArray[np.float64]:
    """Compute P(state at t | observations up to t), of shape (T, N), in which `final` has no part.

    Examples
    --------
    >>> filter([0.5, 0.5], np.eye(2), [[0, 0], [0, -np.inf]]).tolist()
    [[0.5, 0.5], [1.0, 0.0]]
    """
    trellis = _trellis(initial, transitions, log_emissions, None)
    forward = _forward(trellis)
    _require_possible(trellis, forward)
    return _by_step(trellis, [_normalize(row) for row in forward])


def posteriors(
    initial: ArrayLike,
    transitions: ArrayLike,
    log_emissions: ArrayLike,
    *,
    final: ArrayLike | None = None,
) -> NDArray[np.float64]:
    """Compute P(state at t | all observations), of shape (T, N).

    Examples
    --------
    >>> posteriors([0.5, 0.5], np.eye(2), [[0, 0], [0, -np.inf]]).tolist()
    [[1.0, 0.0], [1.0, 0.0]]
    """
    trellis = _trellis(initial, transitions, log_emissions, final)
    return _by_step(trellis, _posteriors(trellis))


def pair_posteriors(
    initial: ArrayLike,
    transitions: ArrayLike,
    log_emissions: ArrayLike,
    *,
    final: ArrayLike | None = None,
) -> NDArray[np.float64]:
    """Compute P(state at t, state at t + 1 | all observations), of shape (T - 1, N, N).

    Examples
    --------
    >>> pair_posteriors([0.5, 0.5], np.eye(2), np.zeros((2, 2))).tolist()
    [[[0.5, 0.0], [0.0, 0.5]]]
    """
    trellis = _trellis(initial, transitions, log_emissions, final)
    forward, backward = _forward(trellis), _backward(trellis)
    _require_possible(trellis, forward)
    pairs = [
        _normalize(
            [
                forward[t][i] + trellis.move[t][i][j] + trellis.emit[t + 1][j] + backward[t + 1][j]
                for i, j in product(trellis.states, trellis.states)
            ]
        )
        for t in trellis.steps[:-1]
    ]
    return np.reshape(pairs, (-1, len(trellis.states), len(trellis.states)))


def expected_transitions(
    initial: ArrayLike,
    transitions: ArrayLike,
    log_emissions: ArrayLike,
    *,
    final: ArrayLike | None = None,
) -> NDArray[np.float64]:
    """Compute how often each move is expected to have been made, of shape (N, N).

    Examples
    --------
    >>> expected_transitions([1, 0], [[0, 1], [1, 0]], np.zeros((4, 2))).tolist()
    [[0.0, 2.0], [1.0, 0.0]]
    """
    pairs = pair_posteriors(initial, transitions, log_emissions, final=final)
    return np.asarray(pairs.sum(axis=0))


def posterior_decode(
    initial: ArrayLike,
    transitions: ArrayLike,
    log_emissions: ArrayLike,
    *,
    final: ArrayLike | None = None,
) -> Decoding:
    """Find the possible path with the greatest sum of posteriors. Ties go as in `viterbi`.

    Examples
    --------
    >>> posterior_decode([0.4, 0.6], [[0, 1], [1, 0]], np.zeros((3, 2))).path
    [1, 0, 1]
    """
    trellis = _trellis(initial, transitions, log_emissions, final)
    posterior = _posteriors(trellis)

    def if_possible(log_weight: float, reward: float = 0.0) -> float:
        return reward if log_weight > -math.inf else -math.inf

    # The same search as Viterbi's, where a path earns its posteriors and possible moves are free.
    rewards = _Trellis(
        start=[if_possible(weight) for weight in trellis.start],
        move=[[[if_possible(weight) for weight in row] for row in move] for move in trellis.move],
        emit=[
            [if_possible(trellis.emit[t][j], posterior[t][j]) for j in trellis.states]
            for t in trellis.steps
        ],
        end=[if_possible(weight) for weight in trellis.end],
    )
    path = _best_path(rewards).path
    return Decoding(path, _log_weight(trellis, path))


@dataclass(frozen=True)
class _Trellis:
    """The terms that add up to a path's log-weight. ``move[t]`` leads from step t to step t + 1."""

    start: list[float]
    move: list[_Table]
    emit: _Table
    end: list[float]

    @property
    def states(self) -> range:
        return range(len(self.start))

    @property
    def steps(self) -> range:
        return range(len(self.emit))


def _trellis(
    initial: ArrayLike, transitions: ArrayLike, log_emissions: ArrayLike, final: ArrayLike | None
) -> _Trellis:
    with np.errstate(divide="ignore"):
        start = np.log(np.asarray(initial, float))
        move = np.log(np.asarray(transitions, float))
        end = np.zeros_like(start) if final is None else np.log(np.asarray(final, float))
    emit = np.asarray(log_emissions, float).reshape(len(np.asarray(log_emissions)), len(start))
    n_moves = max(len(emit) - 1, 0)
    moves = [move.tolist()] * n_moves if move.ndim == 2 else move.tolist()
    if len(moves) != n_moves:
        raise ValueError(f"{len(emit)} steps need {n_moves} transition matrices, not {len(moves)}")
    return _Trellis(start.tolist(), moves, emit.tolist(), end.tolist())


def _forward(trellis: _Trellis) -> _Table:
    states, forward = trellis.states, list[list[float]]()
    for t in trellis.steps:
        if t == 0:
            arriving = trellis.start
        else:
            before, move = forward[t - 1], trellis.move[t - 1]
            arriving = [_log_sum([before[i] + move[i][j] for i in states]) for j in states]
        forward.append([arriving[j] + trellis.emit[t][j] for j in states])
    return forward


def _backward(trellis: _Trellis) -> _Table:
    states, backward = trellis.states, [trellis.end for _ in trellis.steps]
    for t in reversed(trellis.steps[:-1]):
        move, emit, after = trellis.move[t], trellis.emit[t + 1], backward[t + 1]
        backward[t] = [_log_sum([move[i][j] + emit[j] + after[j] for j in states]) for i in states]
    return backward


def _posteriors(trellis: _Trellis) -> _Table:
    forward, backward = _forward(trellis), _backward(trellis)
    _require_possible(trellis, forward)
    return [
        _normalize([forward[t][j] + backward[t][j] for j in trellis.states]) for t in trellis.steps
    ]


def _best_path(trellis: _Trellis) -> Decoding:
    if not trellis.steps:
        return Decoding([], 0.0)
    states = trellis.states
    best = [[trellis.start[j] + trellis.emit[0][j] for j in states]]
    predecessors = []
    for t in trellis.steps[1:]:
        before, move = best[t - 1], trellis.move[t - 1]
        sources = [_argmax([before[i] + move[i][j] for i in states]) for j in states]
        best.append([before[i] + move[i][j] + trellis.emit[t][j] for j, i in enumerate(sources)])
        predecessors.append(sources)
    _require_possible(trellis, best)

    totals = [best[-1][j] + trellis.end[j] for j in states]
    path = [_argmax(totals)]
    for sources in reversed(predecessors):
        path.append(sources[path[-1]])
    return Decoding(path[::-1], max(totals))


def _log_weight(trellis: _Trellis, path: Sequence[int]) -> float:
    if not trellis.steps:
        return 0.0
    total = trellis.start[path[0]] + trellis.emit[0][path[0]]
    for t in trellis.steps[1:]:
        total = total + trellis.move[t - 1][path[t - 1]][path[t]] + trellis.emit[t][path[t]]
    return total + trellis.end[path[-1]]


def _log_total(trellis: _Trellis, forward: _Table) -> float:
    if not trellis.steps:
        return 0.0
    return _log_sum([forward[-1][j] + trellis.end[j] for j in trellis.states])


def _require_possible(trellis: _Trellis, forward: _Table) -> None:
    for t in trellis.steps:
        if max(forward[t]) == -math.inf:
            raise ValueError(f"the sequence is impossible at step {t}: no state explains it")
    if _log_total(trellis, forward) == -math.inf:
        raise ValueError(
            f"the sequence is impossible at step {trellis.steps[-1]}: no state there may end it"
        )


def _log_sum(logs: list[float]) -> float:
    """Compute log(sum(exp(logs))), factoring out the largest term so that it cannot underflow."""
    largest = max(logs)
    if largest == -math.inf:
        return largest
    return largest + math.log(math.fsum(math.exp(term - largest) for term in logs))


def _normalize(logs: list[float]) -> list[float]:
    """Turn log-weights into probabilities."""
    largest = max(logs)
    weights = [math.exp(term - largest) for term in logs]
    total = math.fsum(weights)
    return [weight / total for weight in weights]


def _argmax(scores: list[float]) -> int:
    return scores.index(max(scores))


def _by_step(trellis: _Trellis, table: _Table) -> NDArray[np.float64]:
    return np.reshape(table, (len(trellis.steps), len(trellis.states)))
