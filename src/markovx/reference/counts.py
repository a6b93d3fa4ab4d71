"""Log probabilities of counts, from their definitions. A NaN count is missing."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, isnan, lgamma, log


def poisson(counts: Sequence[float], rates: Sequence[float]) -> float:
    """Return the log probability of independent Poisson counts."""
    return sum(_log_power(rate, x) - rate - lgamma(x + 1) for x, rate in _seen(counts, rates))


def bernoulli(counts: Sequence[float], probabilities: Sequence[float]) -> float:
    """Return the log probability of independent zeros and ones."""
    return sum(_log_power(p, x) + _log_power(1 - p, 1 - x) for x, p in _seen(counts, probabilities))


def multinomial(counts: Sequence[float], probabilities: Sequence[float]) -> float:
    """Return the log probability of the counts that are present, given their sum."""
    seen = _seen(counts, probabilities)
    trials, share = sum(x for x, _ in seen), sum(p for _, p in seen) or 1.0
    return lgamma(trials + 1) + sum(_log_power(p / share, x) - lgamma(x + 1) for x, p in seen)


def _seen(counts: Sequence[float], parameters: Sequence[float]) -> list[tuple[float, float]]:
    return [(x, p) for x, p in zip(counts, parameters, strict=True) if not isnan(x)]


def _log_power(base: float, exponent: float) -> float:
    if exponent == 0:
        return 0.0
    return exponent * log(base) if base > 0 else -inf
