"""Minimum cuts by shortest augmenting paths, and alpha-expansion on top of them.

`edges` and `field` are as in `markovx.reference.potts`, with no negative weight.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from markovx.reference.potts import Edges, Field, score


def best_subset(gains: Sequence[float], arcs: Edges) -> set[int]:
    """Return the smallest set with the most gain, less the cost of each arc that leaves it.

    Examples
    --------
    >>> best_subset([3, -1, -5], [(0, 1, 2.0), (1, 2, 0.5)])
    {0, 1}
    """
    source, sink = len(gains), len(gains) + 1
    room: list[dict[int, float]] = [defaultdict(float) for _ in range(sink + 1)]
    for i, gain in enumerate(gains):
        room[source][i], room[i][sink] = max(gain, 0), max(-gain, 0)
    for i, j, cost in arcs:
        room[i][j] += cost
    while True:
        parents, queue = {source: source}, [source]
        for i in queue:
            for j, left in room[i].items():
                if left > 0 and j not in parents:
                    parents[j] = i
                    queue.append(j)
        if sink not in parents:
            return set(queue[1:])
        path = [sink]
        while path[-1] != source:
            path.append(parents[path[-1]])
        flow = min(room[i][j] for j, i in pairwise(path))
        for j, i in pairwise(path):
            room[i][j] -= flow
            room[j][i] += flow


def expand(edges: Edges, field: Field, x: Sequence[int], alpha: int) -> list[int]:
    """Return the best labelling in which each site keeps its label or takes `alpha`."""
    gains = [row[alpha] - row[label] for row, label in zip(field, x, strict=True)]
    arcs = []
    for i, j, weight in edges:
        # The edge's score if neither end moves, only i, or only j. If both do, it is `weight`.
        neither, only_i, only_j = (weight * b for b in (x[i] == x[j], x[j] == alpha, x[i] == alpha))
        gains[i] += weight - only_j
        gains[j] += only_j - neither
        arcs.append((i, j, weight + neither - only_i - only_j))
    chosen = best_subset(gains, arcs)
    return [alpha if i in chosen else label for i, label in enumerate(x)]


def alpha_expansion(edges: Edges, field: Field) -> list[int]:
    """Start from each site's favourite label, and expand each label until none gains."""
    x = [list(row).index(max(row)) for row in field]
    while True:
        before = score(edges, field, x)
        for alpha in range(len(field[0])):
            x = expand(edges, field, x, alpha)
        if score(edges, field, x) <= before:
            return x
