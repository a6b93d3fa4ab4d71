"""The Potts model on a list of edges: its distribution, its samplers and belief propagation.

`edges` holds ``(i, j, weight)``, and `field` has a row of labels for each site. A labelling x has
the score ``sum weight [x[i] == x[j]] + sum field[i][x[i]]``, and a probability proportional to
``exp(beta score)``. Ising's model has two labels, weights of 2 J and rows of ``(-h, h)``.
Each sampler changes the list `x` in place.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import exp, prod
from random import Random

import numpy as np
from numpy.typing import ArrayLike

Edges = Sequence[tuple[int, int, float]]
Field = Sequence[Sequence[float]]
Neighbours = list[list[tuple[int, float]]]


def lattice_edges(shape: Sequence[int], periodic: Sequence[bool], weights: ArrayLike) -> Edges:
    """Return a lattice's edges. ``weights[axis][site]`` joins a site to the next along that axis.

    Examples
    --------
    >>> lattice_edges([3], [True], 1.0)
    [(0, 1, 1.0), (1, 2, 1.0), (2, 0, 1.0)]
    """
    table = np.broadcast_to(weights, (len(shape), *shape))
    number = {site: i for i, site in enumerate(product(*map(range, shape)))}
    edges = []
    for site, i in number.items():
        for axis, side in enumerate(shape):
            if side > 1 and (periodic[axis] or site[axis] + 1 < side):
                onward = (*site[:axis], (site[axis] + 1) % side, *site[axis + 1 :])
                edges.append((i, number[onward], float(table[axis][site])))
    return edges


def neighbours_of(edges: Edges, n_sites: int) -> Neighbours:
    """Return each site's neighbours, with the weight of the edge to each."""
    neighbours: Neighbours = [[] for _ in range(n_sites)]
    for i, j, weight in edges:
        neighbours[i].append((j, weight))
        neighbours[j].append((i, weight))
    return neighbours


def score(edges: Edges, field: Field, x: Sequence[int]) -> float:
    """Return the score of a labelling."""
    bonds = sum(weight for i, j, weight in edges if x[i] == x[j])
    return bonds + sum(row[label] for row, label in zip(field, x, strict=True))


def distribution(edges: Edges, field: Field, beta: float) -> list[float]:
    """Return the probability of every labelling, with the last site's label changing fastest."""
    states = product(range(len(field[0])), repeat=len(field))
    return _softmax([score(edges, field, x) for x in states], beta)


def gibbs_sweep(edges: Edges, field: Field, beta: float, x: list[int], rng: Random) -> None:
    """Draw each site in turn from its distribution given the others."""
    for i, bonds in enumerate(neighbours_of(edges, len(x))):
        scores = _local_scores(bonds, field[i], x)
        x[i] = rng.choices(range(len(scores)), _softmax(scores, beta))[0]


def metropolis_sweep(edges: Edges, field: Field, beta: float, x: list[int], rng: Random) -> None:
    """Offer each site another label. A move that changes little is taken about half the time."""
    for i, bonds in enumerate(neighbours_of(edges, len(x))):
        scores = _local_scores(bonds, field[i], x)
        offer = _another(x[i], len(scores), rng)
        gain = beta * (scores[offer] - scores[x[i]])
        if rng.random() < min(1, (1 + abs(gain)) / 2) * exp(min(gain, 0)):
            x[i] = offer


def wolff_move(edges: Edges, field: Field, beta: float, x: list[int], rng: Random) -> None:
    """Grow one cluster, and swap two labels in it unless the field holds one of its sites."""
    neighbours, seed = neighbours_of(edges, len(x)), rng.randrange(len(x))
    other = _another(x[seed], len(field[0]), rng)
    partner = {x[seed]: other, other: x[seed]}
    cluster = _grow(neighbours, beta, x, partner, seed, set(), rng)
    loss = sum(max(field[i][x[i]] - field[i][partner[x[i]]], 0) for i in cluster)
    if rng.random() < exp(-beta * loss):
        for i in cluster:
            x[i] = partner[x[i]]


def swendsen_wang_sweep(edges: Edges, field: Field, beta: float, x: list[int], rng: Random) -> None:
    """Pair off the labels, split the sites into clusters, and let each swap by its field."""
    neighbours, old = neighbours_of(edges, len(x)), list(x)
    order = rng.sample(range(len(field[0])), len(field[0]))
    partner = {label: order[min(k ^ 1, len(order) - 1)] for k, label in enumerate(order)}
    taken: set[int] = set()
    for seed in range(len(x)):
        if seed not in taken:
            cluster = _grow(neighbours, beta, old, partner, seed, taken, rng)
            gain = sum(field[i][partner[old[i]]] - field[i][old[i]] for i in cluster)
            if rng.random() < _softmax([0, gain], beta)[1]:
                for i in cluster:
                    x[i] = partner[old[i]]


def beliefs(edges: Edges, field: Field, beta: float, iterations: int) -> list[list[float]]:
    """Return each site's beliefs after some rounds of sum-product messages, all sent at once."""
    neighbours, labels = neighbours_of(edges, len(field)), range(len(field[0]))
    priors = [_softmax(row, beta) for row in field]
    messages = {(i, j): [1.0] * len(labels) for i, ends in enumerate(neighbours) for j, _ in ends}

    def belief(i: int, without: int | None = None) -> list[float]:
        heard = [messages[k, i] for k, _ in neighbours[i] if k != without]
        return _scaled([priors[i][a] * prod(message[a] for message in heard) for a in labels])

    def message(i: int, j: int, weight: float) -> list[float]:
        cavity = belief(i, without=j)
        return [sum(cavity[a] * exp(beta * weight * (a == b)) for a in labels) for b in labels]

    for _ in range(iterations):
        messages = {
            (i, j): _scaled(message(i, j, weight))
            for i, ends in enumerate(neighbours)
            for j, weight in ends
        }
    return [belief(i) for i in range(len(field))]


def _grow(
    neighbours: Neighbours,
    beta: float,
    x: list[int],
    partner: dict[int, int],
    seed: int,
    taken: set[int],
    rng: Random,
) -> list[int]:
    cluster = [seed]
    taken.add(seed)
    for i in cluster:
        for j, weight in neighbours[i]:
            satisfied = x[j] == (x[i] if weight > 0 else partner[x[i]])
            if satisfied and j not in taken and rng.random() > exp(-beta * abs(weight)):
                cluster.append(j)
                taken.add(j)
    return cluster


def _local_scores(
    bonds: list[tuple[int, float]], row: Sequence[float], x: list[int]
) -> list[float]:
    scores = list(row)
    for j, weight in bonds:
        scores[x[j]] += weight
    return scores


def _another(label: int, n_labels: int, rng: Random) -> int:
    return (label + rng.randrange(1, n_labels)) % n_labels


def _softmax(scores: Sequence[float], beta: float) -> list[float]:
    best = max(scores)
    return _scaled([exp(beta * (each - best)) for each in scores])


def _scaled(weights: list[float]) -> list[float]:
    total = sum(weights)
    return [weight / total for weight in weights]
