"""The number of ticks of a Poisson clock, which uniformization weights its steps by."""

from __future__ import annotations

from math import ceil, log, sqrt

import numpy as np

from markovx._core.labelled import Floats


def most_ticks(mean: float, tail: float) -> int:
    """Return a count that is exceeded with probability at most `tail` (Bernstein's inequality)."""
    depth = -log(tail)
    return ceil(mean + depth / 3 + sqrt(depth**2 / 9 + 2 * mean * depth))


def tick_weights(mean: float, tail: float) -> Floats:
    """Return the probabilities of 0, 1, 2, ... ticks, less tails of at most `tail` in all.

    They are built outward from the mode, so that none underflows (Fox and Glynn, 1988).
    """
    mode, last = int(mean), most_ticks(mean, tail / 3)
    weights = np.ones(last + 1)
    weights[mode + 1 :] = np.cumprod(mean / np.arange(mode + 1, last + 1))
    weights[:mode] = np.cumprod(np.arange(mode, 0, -1) / mean)[::-1]
    weights /= weights.sum()
    n_spare = int(np.searchsorted(np.cumsum(weights[::-1]), tail / 3))
    weights[: np.searchsorted(np.cumsum(weights), tail / 3)] = 0
    # The second term stays, since dwelling needs it even when a tick is very unlikely.
    return weights[: max(last + 1 - n_spare, 2)]


def dwell_weights(rate: float, spans: Floats | float, discount_rate: float, count: int) -> Floats:
    """Return the mean discounted time spent after exactly k ticks, for k below `count`.

    The last axis is k, and any others are those of `spans`.
    """
    from scipy.special import gammainc

    ticks, total = np.arange(count), rate + discount_rate
    reached = gammainc(ticks + 1, total * np.asarray(spans)[..., np.newaxis])
    weights: Floats = reached * (rate / total) ** ticks / total
    return weights
