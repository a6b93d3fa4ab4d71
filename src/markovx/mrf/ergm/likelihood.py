"""Maximum likelihood by simulation (Geyer and Thompson, 1992; Hunter and Handcock, 2006).

The gradient of the log-likelihood is the observed statistics less their mean under the model, and
its curvature is their covariance. Far from the maximum, Newton steps on simulated moments stay
within a trust radius. Near it, one long run is reweighted until its mean is the observation.
Distances are in standard deviations of the statistics, which are also standard errors of the
coefficients.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import inf, sqrt
from time import monotonic

import numpy as np

from markovx._core.progress import progress
from markovx._kernels.layout import Floats
from markovx.mrf.ergm.chains import (
    N_CHAINS,
    Chains,
    Draws,
    OutOfTime,
    Runaway,
    chains_for,
    degree_limit,
)
from markovx.mrf.ergm.network import Pairs
from markovx.mrf.ergm.pseudolikelihood import NoEstimate, invert
from markovx.mrf.ergm.terms import Terms

_MAX_ITERATIONS = 60
_MAX_FAILURES = 8
# By default a long run takes the usual number of steps, if that gives enough independent draws.
# It may take the most steps to get enough, and goes beyond those only for the least draws.
_USUAL_STEPS, _MOST_STEPS = 20_000_000, 80_000_000
_LEAST_SAMPLES, _ENOUGH_SAMPLES, _MOST_SAMPLES = 100, 400, 40_000
_MANY_TIES = 10_000  # from which the statistics are so nearly normal that few draws show the way
_NEAR = 0.5
_LEAST_WEIGHT_SHARE = 0.5  # of a run that must still count after reweighting
_BRIDGES = 12


class Stalled(Exception):
    """The search cannot go on from `coefficients`. The message says why."""

    def __init__(self, reason: str, coefficients: Floats) -> None:
        super().__init__(reason)
        self.coefficients = coefficients


class Unfinished(Stalled):
    """The time limit stopped the search. The message says how far it had come."""


@dataclass(frozen=True)
class Maximum:
    """The estimate, its covariance, and the last run, which was drawn close to it."""

    coefficients: Floats
    covariance: Floats
    draws: Draws


@dataclass(frozen=True)
class _Point:
    coefficients: Floats
    draws: Draws
    gradient: Floats
    inverse: Floats

    @property
    def distance(self) -> float:
        return sqrt(self.gradient @ self.inverse @ self.gradient)


class Likelihood:
    """The likelihood of one graph. `samples` is the number of independent draws in a long run."""

    def __init__(
        self,
        terms: Terms,
        ties: Pairs,
        samples: int | None,
        time_limit: float,
        rng: np.random.Generator,
    ) -> None:
        self._terms, self._ties, self._samples, self._rng = terms, ties, samples, rng
        self._deadline, self._is_large = monotonic() + time_limit, len(ties) > _MANY_TIES
        self._least_draws = (8 if self._is_large else 16) * len(terms.names)
        self.observed = terms.statistics(ties)

    def maximize(self, guess: Floats, fallback: Floats) -> Maximum:
        """Climb from the better of two starts, or raise `Stalled`."""
        reason = "the simulated statistics never surround the observed ones"
        with progress(None, "Fitting", " runs") as advance:
            try:
                here = self._start(guess, fallback)
            except OutOfTime:
                raise Unfinished("before its first step", guess) from None
            radius, failures, is_long = max(2.0, here.distance / 4), 0, False
            for _ in range(_MAX_ITERATIONS):
                if is_long and (maximum := self._reweight(here)):
                    return maximum
                length = min(here.distance, radius)
                step = here.inverse @ here.gradient * (length / (here.distance or 1))
                noise = 2 * sqrt(len(step) / here.draws.effective)
                is_near = here.distance < _NEAR + noise
                try:
                    wanted = self._length(here.draws, is_near)
                    there = self._visit(here.coefficients + step, wanted)
                    if _rise(here, there) < -noise * length:
                        raise Runaway(
                            "a small change of the coefficients gives wholly other graphs"
                        )
                except OutOfTime:
                    where = f"about {here.distance:,.1f} standard errors from the maximum"
                    if failures:
                        where += f", and the model may be degenerate, since {reason}"
                    raise Unfinished(where, here.coefficients) from None
                except Runaway as error:
                    radius, failures, is_long, reason = length / 3, failures + 1, False, str(error)
                    if failures == _MAX_FAILURES:
                        break
                else:
                    here, radius, is_long = there, max(radius, 1.5 * length), is_near
                advance(1)
        raise Stalled(reason, here.coefficients)

    def gain(self, start: Floats, maximum: Maximum) -> tuple[float, float]:
        """Return the log-likelihood at the maximum less that at `start`, and its standard error.

        This integrates the gradient along the line between them (Gelman and Meng, 1998).
        """
        places, weights = np.polynomial.legendre.leggauss(_BRIDGES)
        end, wanted = maximum.coefficients, self._long_run(maximum.draws) // _BRIDGES
        total, variance = 0.0, 0.0
        with progress(_BRIDGES, "Log-likelihood", " runs") as advance:
            chains = self._chains(chains_for(wanted))
            for place, weight in zip((1 - places) / 2, weights / 2, strict=True):
                draws = self._settled(chains, start + place * (end - start), wanted)
                slopes = (self.observed - draws.statistics) @ (end - start)
                total += weight * slopes.mean()
                variance += weight**2 * slopes.var() / draws.effective
                advance(1)
        return float(total), sqrt(variance)

    def _chains(self, count: int) -> Chains:
        terms, ties = self._terms, self._ties
        # With an edges term, the model at the maximum has as many ties as the data, on average.
        most_ties = 3 * len(ties) + 100 if "edges" in terms.names else inf
        limits = {"most_ties": most_ties, "deadline": self._deadline}
        return Chains(terms, ties, self._rng, degree_limit(terms, ties), count, **limits)

    def _settled(self, chains: Chains, coefficients: Floats, wanted: int) -> Draws:
        draws = chains.draw(coefficients, wanted)
        if not draws.settled:
            raise Runaway("the chains drift, or stay apart, for as long as they are run")
        return draws

    def _visit(self, coefficients: Floats, wanted: int) -> _Point:
        chains = self._chains(chains_for(wanted) if self._is_large else N_CHAINS)
        draws = self._settled(chains, coefficients, wanted)
        gaps = self.observed - draws.statistics
        spread = np.atleast_2d(np.cov(gaps - gaps[0], rowvar=False))
        try:
            return _Point(coefficients, draws, gaps.mean(axis=0), invert(spread, self._terms))
        except NoEstimate as error:
            ties = f"{draws.n_ties.mean():,.0f} ties to the data's {len(self._ties):,}"
            raise Runaway(f"in the simulated graphs, which have {ties}, {error}") from None

    def _start(self, guess: Floats, fallback: Floats) -> _Point:
        try:
            first = self._visit(guess, self._least_draws)
        except Runaway:
            first = None
        if first and first.distance < 3:
            return first
        try:
            second = self._visit(fallback, self._least_draws)
        except Runaway as error:
            if first:
                return first
            raise Stalled(str(error), fallback) from None
        return first if first and _rise(second, first) > 0 else second

    def _long_run(self, last: Draws) -> int:
        """Return the independent draws on which an estimate rests."""
        enough = min(max(_MOST_STEPS // last.spacing, _LEAST_SAMPLES), _ENOUGH_SAMPLES)
        return self._samples or min(max(_USUAL_STEPS // last.spacing, enough), _MOST_SAMPLES)

    def _length(self, last: Draws, is_near: bool) -> int:
        """Return the draws in the next run. Far from the maximum it need only show the way."""
        long = self._long_run(last)
        return max(long if is_near else min(long // 16, 4 * self._least_draws), self._least_draws)

    def _reweight(self, point: _Point) -> Maximum | None:
        """Return the maximum of the likelihood that a run implies, if the run is close enough."""
        gaps = point.draws.statistics - self.observed
        shift = np.zeros_like(point.coefficients)
        # Where the observation is on the edge of what was drawn, these steps never vanish.
        for _ in range(10):
            exponents = gaps @ shift
            weights = np.exp(exponents - exponents.max())
            weights /= weights.sum()
            share = 1 / (len(weights) * (weights @ weights))
            if share < _LEAST_WEIGHT_SHARE:
                return None
            mean = weights @ gaps
            try:
                inverse = invert((gaps - mean).T * weights @ (gaps - mean), self._terms)
            except NoEstimate:
                return None
            shift -= inverse @ mean
            if mean @ inverse @ mean < 1e-12:
                covariance = inverse * (1 + 1 / (share * point.draws.effective))
                return Maximum(point.coefficients + shift, covariance, point.draws)
        return None


def _rise(start: _Point, end: _Point) -> float:
    """Estimate the gain in log-likelihood between two points, by the trapezoid rule."""
    return float((start.gradient + end.gradient) @ (end.coefficients - start.coefficients)) / 2
