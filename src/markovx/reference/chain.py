"""Textbook algorithms for Markov chains. The solvers also work on matrices of exact fractions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

Table = Sequence[Sequence[Any]]


def stationary(weights: Table) -> list[Any]:
    """Return the stationary distribution of an irreducible chain, by state reduction (GTH).

    Examples
    --------
    >>> stationary([[0.75, 0.25], [0.75, 0.25]])
    [0.75, 0.25]
    """
    rows = [list(row) for row in weights]
    for k in range(len(rows) - 1, 0, -1):
        leaving = sum(rows[k][:k])
        for i in range(k):
            rows[i][k] /= leaving
            for j in range(k):
                rows[i][j] += rows[i][k] * rows[k][j]
    mass: list[Any] = [1]
    for k in range(1, len(rows)):
        mass.append(sum(mass[i] * rows[i][k] for i in range(k)))
    total = sum(mass)
    return [share / total for share in mass]


def earned(weights: Table, leaks: Sequence[Any], rewards: Sequence[Any]) -> list[Any]:
    """Return the reward that is collected from each state until the chain leaks out.

    Examples
    --------
    >>> earned([[0, 1], [0.5, 0]], [0, 0.5], [1, 1])
    [4.0, 3.0]
    """
    rows, leaks, rewards = [list(row) for row in weights], list(leaks), list(rewards)
    leaving = list(leaks)
    for k in range(len(rows) - 1, -1, -1):
        leaving[k] = leaks[k] + sum(rows[k][:k])
        for i in range(k):
            share = rows[i][k] / leaving[k]
            leaks[i] += share * leaks[k]
            rewards[i] += share * rewards[k]
            for j in range(k):
                rows[i][j] += share * rows[k][j]
    values: list[Any] = []
    for k, row in enumerate(rows):
        values.append((rewards[k] + sum(row[j] * values[j] for j in range(k))) / leaving[k])
    return values


def fill_degrees(neighbours: Sequence[Sequence[int]], order: Sequence[int]) -> list[int]:
    """Return how many neighbours each node still has when it is eliminated, in that order.

    Examples
    --------
    >>> fill_degrees([[1, 2], [0], [0]], [0, 1, 2])
    [2, 1, 0]
    """
    around = [set(nodes) - {node} for node, nodes in enumerate(neighbours)]
    for node in order:
        for other in around[node]:
            around[other] = (around[other] | around[node]) - {node, other}
    return [len(around[node]) for node in order]


def gauss_seidel(weights: Table, mass: Sequence[float]) -> list[float]:
    """Return the masses after each state in turn has balanced its outflow with its inflow.

    Examples
    --------
    >>> gauss_seidel([[0, 1], [3, 0]], [1, 1])
    [3.0, 1.0]
    """
    mass = list(mass)
    for i, row in enumerate(weights):
        others = [j for j in range(len(row)) if j != i]
        mass[i] = sum(mass[j] * weights[j][i] for j in others) / sum(row[j] for j in others)
    return mass


def count_pairs(path: Sequence[int], n_states: int) -> list[list[int]]:
    """Return how often each state follows each other.

    Examples
    --------
    >>> count_pairs([0, 0, 1, 0], 2)
    [[1, 1], [1, 0]]
    """
    counts = [[0] * n_states for _ in range(n_states)]
    for source, target in pairwise(path):
        counts[source][target] += 1
    return counts


def pagerank(
    links: Sequence[Mapping[int, float]], damping: float, jumps: Sequence[float], steps: int
) -> list[float]:
    """Return the ranks after some steps of the power method. Each node maps targets to weights.

    Examples
    --------
    >>> pagerank([{1: 1}, {}], 0.5, [0.5, 0.5], 1)
    [0.375, 0.625]
    """
    ranks = list(jumps)
    for _ in range(steps):
        followed = [0.0] * len(links)
        for rank, targets in zip(ranks, links, strict=True):
            total = sum(targets.values())
            for target, weight in targets.items():
                followed[target] += damping * rank * weight / total
        jumped = 1 - sum(followed)
        ranks = [share + jumped * jump for share, jump in zip(followed, jumps, strict=True)]
    return ranks
