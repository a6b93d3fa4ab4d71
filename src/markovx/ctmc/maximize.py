"""Maximum likelihood for log rates, from the scores of independent intervals.

The scores' outer products give a first curvature (Berndt, Hall, Hall and Hausman, 1974), and BFGS
refines it. A maximum is accepted only under the observed information, which is the difference of
analytic gradients, and whose inverse is the covariance of the estimates.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx._core.threads import fold_chunks, single_threaded_blas
from markovx.ctmc.design import Design

# Given some intervals and their log rates (M, R): each one's log-likelihood, and its derivatives.
Scorer = Callable[[slice, Floats], tuple[Floats, Floats]]

MAX_ITER = 500
_MOST_CHECKS = 8  # of the observed information, each of which costs a gradient per parameter
_TOLERANCE = 1e-10  # twice the log-likelihood that is left to gain
_NEAR_ENOUGH = 1e-5  # the same, where a rate creeps toward 0 or infinity
_STALLED = 10  # iterations that together gain less than that
_LONGEST_STEP = 2.0  # in a log rate
_NUDGE = 1e-6
_FLAT = 1e-9  # the least curvature that is believed
_LOG_RANGE = 300.0
_CHUNK_CELLS = 1 << 15


class Maximum(NamedTuple):
    """The parameters that were reached, their covariance, and the log-likelihood on the way."""

    parameters: Floats
    covariance: Floats
    history: Floats
    converged: bool
    is_held: bool = False  # by a penalty


class Likelihood:
    """The log-likelihood of weighted intervals, as a function of a design's parameters."""

    def __init__(self, design: Design, terms: Floats, weights: Floats, scorer: Scorer) -> None:
        self._design, self._terms, self._weights, self._scorer = design, terms, weights, scorer
        self._size = max(_CHUNK_CELLS // len(design.moves), 64)

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        """Return the value and the gradient."""

        def summarize(part: slice, values: Floats, scores: Floats) -> Floats:
            weights = self._weights[part]
            slopes = scores @ (self._terms[:, part] * weights).T
            return np.append(values @ weights, slopes[self._design.free])

        total = self._sum(parameters, summarize)
        return float(total[0]), total[1:]

    def outer_products(self, parameters: Floats) -> Floats:
        """Return the sum of each interval's gradient times itself."""
        moves, terms = np.nonzero(self._design.free)

        def summarize(part: slice, _: Floats, scores: Floats) -> Floats:
            gradients = scores[moves] * self._terms[terms, part]
            return (gradients * self._weights[part]) @ gradients.T

        return self._sum(parameters, summarize)

    def _sum(self, parameters: Floats, summarize: Callable[..., Floats]) -> Floats:
        coefficients = self._design.coefficients(parameters)

        def work(chunk: int) -> Floats:
            part = slice(chunk * self._size, (chunk + 1) * self._size)
            log_rates = np.dot(coefficients, self._terms[:, part]).clip(-_LOG_RANGE, _LOG_RANGE)
            # A trial may make an interval impossible. The search then sees no gain, and retreats.
            with np.errstate(all="ignore"):
                return summarize(part, *self._scorer(part, log_rates))

        n_chunks = -(-len(self._weights) // self._size)
        return fold_chunks(work, n_chunks, np.add, description="Scoring")


def maximize(likelihood: Likelihood, start: Floats, plain: Likelihood | None = None) -> Maximum:
    """Climb from a start at which the likelihood is positive.

    If it carries a penalty, the last value and the covariance are those of the `plain` one.
    """
    point, (value, slope) = start, likelihood(start)
    history, converged, is_observed, n_checks = [value], False, False, 0
    checked, crept = 0, False  # the iteration of the last check, and whether it follows a creep
    with single_threaded_blas(), progress(None, "Fitting", "iteration") as advance:
        curvature = likelihood.outer_products(point)
        for _ in range(MAX_ITER):
            step, gain = _newton_step(curvature, slope)
            recent = history[checked:][-1 - _STALLED :]
            creeps = len(recent) > _STALLED and value - recent[0] < _NEAR_ENOUGH
            is_done = creeps or gain <= (_NEAR_ENOUGH if crept else _TOLERANCE)
            found = None if is_done else _search(likelihood, point, value, slope, step)
            if found is None:
                if is_observed:
                    converged = gain <= _NEAR_ENOUGH
                    break
                if (n_checks := n_checks + 1) > _MOST_CHECKS:
                    break
                curvature, is_observed = _information(likelihood, point, slope), True
                checked, crept = len(history) - 1, crept or creeps
                continue
            curvature, is_observed = _bfgs(curvature, found[0] - point, slope - found[2]), False
            point, value, slope = found
            history.append(value)
            advance(1)
        history[-1], slope = (value, slope) if plain is None else plain(point)
        if (is_held := history[-1] != value) or not is_observed:
            curvature = _information(plain or likelihood, point, slope)
    values, vectors = np.linalg.eigh(curvature)
    covariance = (vectors / np.maximum(values, _FLAT)) @ vectors.T
    return Maximum(point, covariance, np.array(history), converged, is_held)


def _newton_step(curvature: Floats, slope: Floats) -> tuple[Floats, float]:
    """Return an uphill step, damped along flat directions, and twice the gain that it promises."""
    values, vectors = np.linalg.eigh(curvature)
    along = vectors.T @ slope
    lengths = (along / np.maximum(np.abs(values), _FLAT)).clip(-_LONGEST_STEP, _LONGEST_STEP)
    return vectors @ lengths, float(along @ lengths)


def _search(
    likelihood: Likelihood, point: Floats, value: float, slope: Floats, step: Floats
) -> tuple[Floats, float, Floats] | None:
    """Shorten a step until it gains. Return None once any gain would be lost in rounding."""
    while (promised := float(slope @ step)) > 1e-15 * abs(value):
        higher, new_slope = likelihood(point + step)
        if higher > value + 1e-4 * promised and np.isfinite(new_slope).all():
            return point + step, higher, new_slope
        step = step / 3
    return None


def _bfgs(curvature: Floats, step: Floats, fall: Floats) -> Floats:
    expected = curvature @ step
    if min(step @ fall, step @ expected) <= 0:
        return curvature
    learned = np.outer(fall, fall) / (step @ fall)
    updated: Floats = curvature + learned - np.outer(expected, expected) / (step @ expected)
    return updated


def _information(likelihood: Likelihood, point: Floats, slope: Floats) -> Floats:
    nudged = [likelihood(point + nudge)[1] for nudge in _NUDGE * np.eye(len(point))]
    change = (slope - np.array(nudged)) / _NUDGE
    return (change + change.T) / 2
