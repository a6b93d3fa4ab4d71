"""Implicit steps, for stiff chains that are too large to square.

With the resolvent ``R = inverse(I - g Q)``, the generating function of the Laguerre polynomials
gives ``exp(Q g s)`` as the sum over k of ``L[k](s) R (I - R)**k`` (Nørsett, 1978). Every partial
sum damps the fastest modes fully, one set of vectors serves every time within a step, and the last
of them estimates the error. R comes from the absorbing-system solver, which never subtracts.
"""

from __future__ import annotations

from functools import lru_cache
from math import exp, log2

import numpy as np
from numpy.polynomial.laguerre import lagvander
from numpy.polynomial.legendre import leggauss

from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx.chain.solvers import AbsorbingSystem
from markovx.ctmc.question import Answer, Question

_TERMS = 24
_REACH = 8.0  # the length of a step, in units of g
_GROWTH = exp(_REACH / 2)  # no Laguerre polynomial is larger within a step
_STEP_TOLERANCE = 1e-12
_PER_ENTRY, _PER_SOLVE = 2e-8, 3e-5  # in seconds, roughly


def implicit_cost(question: Question) -> float:
    """Estimate the seconds that `step_implicitly` takes."""
    doublings = max(log2(question.exits.max()) + log2(question.times[-1]), 1)
    return 2 * doublings * _step_cost(question)


def _step_cost(question: Question) -> float:
    return _TERMS * (_PER_SOLVE + question.moves.nnz * _PER_ENTRY)


def step_implicitly(question: Question, budget: float) -> Answer | None:
    """Answer with steps that are as long as their error allows, or give up at `budget` seconds.

    Mass that travels or circles, rather than settling, keeps the steps short.
    """
    times, discount_rate = question.times, question.discount_rate
    system = lru_cache(maxsize=2)(lambda unit: AbsorbingSystem(question.moves, 1 / unit))
    rows = np.empty((len(times), question.width))
    mass, spent = question.start, np.zeros(len(question.start))
    # At this unit each term is at most a quarter of the one before, so a step cannot fail.
    unit = shortest = 1 / (8 * float(question.exits.max()))
    now, error, done, patience, wait = 0.0, 0.0, 0, 1, 0
    with progress(len(times), "Stepping", "time") as advance:
        while done < len(times):
            if (budget := budget - _step_cost(question)) < 0:
                return None
            terms = _expand(system(unit), mass, unit)
            step_error = _GROWTH * float(np.abs(terms[-1]).sum())
            if step_error > _STEP_TOLERANCE and unit > shortest:
                # Each failure in a row doubles the number of steps before the next try.
                unit, wait, patience = unit / 2, patience, 2 * patience
                continue
            stop = int(np.searchsorted(times, now + _REACH * unit, side="right"))
            reaches, degree = np.append((times[done:stop] - now) / unit, _REACH), len(terms) - 1
            if discount_rate is None:
                rows[done:stop] = lagvander(reaches[:-1], degree) @ question.read(terms)
            else:
                weights = _integrals(reaches, discount_rate * unit, degree)
                weights *= unit * exp(-discount_rate * now)
                rows[done:stop] = question.read(spent) + weights[:-1] @ question.read(terms)
                spent = spent + weights[-1] @ terms
            mass = lagvander(_REACH, degree)[0] @ terms
            mass /= mass.sum()
            advance(stop - done)
            now, error, done, wait = now + _REACH * unit, error + step_error, stop, wait - 1
            if wait < -1:
                patience = 1
            if wait < 0:
                unit *= 2
    return Answer(np.maximum(rows, 0), error, "implicit")


def _expand(system: AbsorbingSystem, mass: Floats, unit: float) -> Floats:
    """Return ``mass @ R @ (I - R)**k`` for each k, until they are negligible."""
    terms = np.empty((_TERMS, len(mass)))
    terms[0] = system.solve_left(mass) / unit
    for k in range(1, _TERMS):
        terms[k] = terms[k - 1] - system.solve_left(terms[k - 1]) / unit
        if np.abs(terms[k]).sum() * _GROWTH < _STEP_TOLERANCE / 10:
            return terms[: k + 1]
    return terms


def _integrals(reaches: Floats, decay: float, degree: int) -> Floats:
    """Integrate each polynomial times ``exp(-decay * s)`` from 0 to each of `reaches`."""
    nodes, weights = leggauss(2 * _TERMS)
    halves = np.minimum(reaches, 40 / decay if decay else np.inf)[:, np.newaxis] / 2
    points = halves * (nodes + 1)
    weighted = halves * weights * np.exp(-decay * points)
    integrals: Floats = np.einsum("tp,tpk->tk", weighted, lagvander(points, degree))
    return integrals
