"""Grey levels under a total-variation prior: the u with the least ``|u - f|^2 / 2 + w TV(u)``.

The set where u exceeds a level is a minimum cut, and those sets are nested. So each cut halves
every pixel's range of levels, and starts from the flow that the last one left (Chambolle and
Darbon, 2009).
"""

from __future__ import annotations

from math import ceil, log2

import numpy as np

from markovx._core.progress import progress
from markovx._kernels.layout import Floats
from markovx.mrf.cut import best_subset
from markovx.mrf.graph import Graph

_RESOLUTION = 1 / 64  # of the weight
_WEIGHTS = 0.1 * 1.4 ** np.arange(11)  # to try, in standard deviations of the noise
_SAMPLE_PIXELS = 1 << 14


def smooth(image: Floats, deviation: float) -> Floats:
    """Denoise with the weight that has the least estimated error (Stein, 1981) on a sample."""
    if deviation <= np.ptp(image) * np.finfo(np.float64).eps:
        return image
    sample = _patches(image)
    best, least = 0.0, np.inf
    for weight in _WEIGHTS * deviation:
        fitted, n_regions = minimize_variation(sample, weight)
        risk = (((fitted - sample) / deviation) ** 2).sum() + 2 * n_regions
        if risk >= least:
            break
        best, least = weight, risk
    return minimize_variation(image, best)[0]


def minimize_variation(image: Floats, weight: float) -> tuple[Floats, int]:
    """Return u, to a 128th of `weight`, and the number of its flat regions."""
    graph = Graph.of_lattice(image.shape, [False] * image.ndim, [weight] * image.ndim)
    low, high = float(image.min()), float(image.max())
    step, levels = (high - low) / 2, np.full(image.size, (low + high) / 2)
    gains, costs, joined = image.ravel() - levels, graph.weights.copy(), graph.weights > 0
    heads = graph.heads.reshape(image.size, -1)
    n_cuts = min(ceil(log2(max(2 * step / (weight * _RESOLUTION), 1))), 53)
    with progress(n_cuts, "Smoothing", "cut") as advance:
        for _ in range(n_cuts):
            is_above = best_subset(image.shape, gains, costs)
            # An edge between two ranges keeps its full flow from now on, so it drops out.
            joined &= (is_above[heads] == is_above[:, np.newaxis]).ravel()
            costs *= joined
            step /= 2
            shift = is_above * (2 * step) - step
            levels += shift
            gains -= shift
            advance(1)
    flat = Graph(graph.starts, graph.heads, graph.sisters, joined.astype(np.float64))
    return levels.reshape(image.shape), flat.n_components()


def _patches(image: Floats) -> Floats:
    """Return a mosaic of patches from all over a large image."""
    sides = np.array(image.shape)
    while sides.prod() > _SAMPLE_PIXELS:
        sides[sides.argmax()] = sides.max() * 7 // 8
    picks = []
    for side, kept in zip(image.shape, sides, strict=True):
        n_runs = -(-kept // 32)
        gaps = (np.arange(kept) * n_runs // kept + 0.5) * (side - kept) / n_runs
        picks.append(np.arange(kept) + gaps.astype(int))
    return image[np.ix_(*picks)]
