"""Sums over the components of one mixture at one step."""

from __future__ import annotations

from collections.abc import Sequence
from math import exp, inf, log


def mix(weights: Sequence[float], log_densities: Sequence[float]) -> float:
    """Return the log of the weighted sum of the densities."""
    terms = _log_terms(weights, log_densities)
    top = max(terms)
    return top if top == -inf else top + log(sum(exp(term - top) for term in terms))


def share(weights: Sequence[float], log_densities: Sequence[float]) -> list[float]:
    """Return the probability of each component, given the observation."""
    total = mix(weights, log_densities)
    return [
        exp(term - total) if term > -inf else 0.0 for term in _log_terms(weights, log_densities)
    ]


def _log_terms(weights: Sequence[float], log_densities: Sequence[float]) -> list[float]:
    return [log(w) + x if w > 0 else -inf for w, x in zip(weights, log_densities, strict=True)]
