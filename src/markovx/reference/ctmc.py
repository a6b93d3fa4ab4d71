"""Textbook algorithms for chains in continuous time, on a generator given as nested lists."""

from __future__ import annotations

from collections.abc import Sequence
from math import exp, lgamma, log, sqrt

Table = Sequence[Sequence[float]]


def distribution(generator: Table, start: Sequence[float], t: float) -> list[float]:
    """Return ``start @ exp(generator * t)`` by uniformization.

    Examples
    --------
    >>> [round(p, 4) for p in distribution([[-1, 1], [0, 0]], [1, 0], 1.0)]
    [0.3679, 0.6321]
    """
    n = len(generator)
    rate = max(-generator[i][i] for i in range(n)) or 1.0
    return _poisson_sum(generator, rate, start, t)


def interval(
    n_states: int,
    moves: Sequence[tuple[int, int]],
    rates: Sequence[float],
    t: float,
    first: int,
    last: int,
    is_exact: bool,
) -> tuple[float, list[float]]:
    """Return the log-likelihood of an interval between visits, and its slopes by the log rates.

    The derivative of ``exp(Q t)`` in the direction E is the top right block of the exponential of
    ``[[Q, E], [0, Q]] t``.

    Examples
    --------
    >>> value, slopes = interval(2, [(0, 1)], [2.0], 1.0, 0, 0, False)
    >>> round(value, 9), round(slopes[0], 9)
    (-2.0, -2.0)
    """
    n, slopes, likelihood = n_states, [], 0.0
    for (source, target), own_rate in zip(moves, rates, strict=True):
        block = [[0.0] * (2 * n) for _ in range(2 * n)]
        for (i, j), rate in zip(moves, rates, strict=True):
            for shift in (0, n):
                block[shift + i][shift + j] += rate
                block[shift + i][shift + i] -= rate
        block[source][n + target], block[source][n + source] = own_rate, -own_rate
        row = _poisson_sum(block, sum(rates), [float(i == first) for i in range(2 * n)], t)
        if is_exact:
            row = _times(row, block)
        likelihood = row[last]
        slopes.append(row[n + last] / likelihood)
    return log(likelihood), slopes


def _poisson_sum(matrix: Table, rate: float, start: Sequence[float], t: float) -> list[float]:
    n, mean = len(matrix), rate * t
    if mean == 0:
        return list(start)
    step = [[(i == j) + matrix[i][j] / rate for j in range(n)] for i in range(n)]
    row, total = list(start), [0.0] * n
    for k in range(int(mean + 12 * sqrt(mean)) + 40):
        weight = exp(k * log(mean) - mean - lgamma(k + 1))
        total = [before + weight * p for before, p in zip(total, row, strict=True)]
        row = _times(row, step)
    return total


def _times(row: Sequence[float], matrix: Table) -> list[float]:
    return [sum(p * matrix[i][j] for i, p in enumerate(row)) for j in range(len(row))]
