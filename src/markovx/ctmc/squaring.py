"""Scaling and squaring, for stiff chains: the cost grows with the logarithm of the fastest rate.

Uniformization gives ``exp(Q h)`` for a short h. Each time is a remainder below h plus a sum of
powers of two times h, so one series of squarings serves them all. Nothing is subtracted, and rows
are rescaled to sum to 1, so that a rate 1e-24 of the fastest still has its full effect.
"""

from __future__ import annotations

from math import ceil, exp, isqrt, ldexp, log2
from typing import Any

import numpy as np

from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx.chain.evolution import product
from markovx.chain.graphs import as_dense
from markovx.ctmc.poisson import dwell_weights, tick_weights
from markovx.ctmc.question import Answer, Question

_SHORT = 0.25  # the mean number of ticks in h, at most
_TERMS = 28  # about as many as its series has
_MOST_POWERS = 6  # that are held at once
_PER_FLOP, _PER_PRODUCT = 3e-11, 2e-5  # in seconds, roughly
_FLOOR = np.finfo(np.float64).tiny  # subnormal numbers would slow the products


def squaring_cost(question: Question) -> float:
    """Estimate the seconds that `square` takes."""
    n = len(question.exits)
    flops = 2 * n * n * (n + len(question.times))
    return (_halvings(question) + _TERMS) * (_PER_PRODUCT + flops * _PER_FLOP)


def square(question: Question) -> Answer:
    """Answer for one start of shape (N,), or for several of shape (S, N), time by time."""
    n, halvings, longest = len(question.exits), _halvings(question), float(question.times[-1])
    series, starts = _Series(question, halvings), np.atleast_2d(question.start)
    span, discount_rate = ldexp(longest, -halvings), question.discount_rate
    remainders, counts = np.modf(np.ldexp(question.times / longest, halvings))
    rows = series.after(starts, remainders * span, discount_rate)
    power = series.matrix(span)
    spent = None if discount_rate is None else series.after(starts, np.array([span]), discount_rate)
    with progress(halvings + 1, "Squaring", "power") as advance:
        for level in range(halvings + 1):
            counts, bits = np.divmod(counts, 2)
            chosen = np.flatnonzero(bits)
            moved = (rows[chosen].reshape(-1, n) @ power).reshape(len(chosen), *starts.shape)
            if spent is None:
                rows[chosen] = moved
            else:
                # The time spent until a + b is that until a, plus that until b carried through a.
                decay = exp(-(discount_rate or 0.0) * ldexp(span, level))
                rows[chosen] = spent + decay * moved
                spent = spent + decay * (spent @ power)
            if level < halvings:
                power = as_dense(product(power, power))
                power[power < _FLOOR] = 0
            advance(1)
    if spent is None:
        rows /= rows.sum(axis=-1, keepdims=True)
    rows = question.read(rows.reshape(len(rows), *question.start.shape))
    return Answer(rows, question.tolerance, "squaring")


def _halvings(question: Question) -> int:
    return max(ceil(log2(question.exits.max()) + log2(question.times[-1]) - log2(_SHORT)), 0)


class _Series:
    """Uniformization over spans of at most h, with as many terms as the squarings call for."""

    def __init__(self, question: Question, halvings: int) -> None:
        from scipy.sparse import diags_array

        self._rate = float(question.exits.max())
        moves, stays = question.moves, self._rate - question.exits
        is_dense = 30 * (moves.nnz + len(stays)) > len(stays) ** 2
        step: Any = moves.toarray() + np.diag(stays) if is_dense else moves + diags_array(stays)
        self._step = step / self._rate
        tail = max(ldexp(question.tolerance, -halvings - 1), 1e-300)
        self._n_terms = len(tick_weights(_SHORT, tail))

    def after(self, starts: Floats, spans: Floats, discount_rate: float | None) -> Floats:
        """Return the distributions, or the time spent, of shape (T, S, N)."""
        if discount_rate is None:
            weights = self._ticks(spans)
        else:
            weights = dwell_weights(self._rate, spans, discount_rate, self._n_terms)
        total: Floats = weights[:, 0, np.newaxis, np.newaxis] * starts
        for weight in weights.T[1:]:
            if not weight.any():
                break
            starts = starts @ self._step
            total += weight[:, np.newaxis, np.newaxis] * starts
        return total

    def matrix(self, span: float) -> Floats:
        """Return the transition matrix, of shape (N, N)."""
        n, spans = self._step.shape[0], np.array([span])
        if not isinstance(self._step, np.ndarray):
            sparse: Floats = self.after(np.eye(n), spans, None)[0]
            return sparse
        # A polynomial in the k-th power, whose coefficients are sums of the lower ones, needs only
        # about 2 k products for k * k terms (Paterson and Stockmeyer, 1973).
        weights, k = self._ticks(spans)[0], min(isqrt(self._n_terms) + 1, _MOST_POWERS)
        powers = np.empty((k, n, n))
        powers[0], powers[1] = np.eye(n), self._step
        for i in range(2, k):
            np.matmul(powers[i - 1], self._step, out=powers[i])
        stride, total = powers[-1] @ self._step, None
        for first in reversed(range(0, len(weights), k)):
            part = weights[first : first + k]
            terms: Floats = (part @ powers[: len(part)].reshape(len(part), -1)).reshape(n, n)
            total = terms if total is None else np.add(terms, total @ stride, out=terms)
        return terms

    def _ticks(self, spans: Floats) -> Floats:
        """Return the probability of each number of ticks, with a row for each span."""
        means = self._rate * spans[:, np.newaxis]
        ratios = np.hstack([np.exp(-means), means / np.arange(1, self._n_terms)])
        return np.cumprod(ratios, axis=1)
