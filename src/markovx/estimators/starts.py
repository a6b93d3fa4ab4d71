"""Complete an estimator's start: `HMM.fit` finds the attributes that the user did not give."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from math import factorial
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.em import Limits
from markovx._core.errors import ConvergenceWarning
from markovx.estimators.attributes import Attributes, array
from markovx.hmm.baum_welch import BaumWelch, Updates
from markovx.hmm.learning import Topology
from markovx.hmm.model import HMM
from markovx.hmm.side_by_side import race_models
from markovx.hmm.training_data import kept_encoded

if TYPE_CHECKING:
    from markovx.estimators.base import BaseHMM

_SMOOTHING = 1e-3  # a start must rule nothing out, since a zero stays for good
_MOST_ORDERS = 24


def find_start(
    estimator: BaseHMM,
    x: Any,
    given: Attributes,
    updates: Updates,
    limits: Limits,
    rng: np.random.Generator,
) -> HMM:
    """Return a model that has the given attributes, which are not all of them."""
    names, n = list(estimator._letters.values()), estimator.n_components

    def search(n_states: int, topology: Topology = "ergodic") -> HMM:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return HMM.fit(
                x,
                n_states,
                replace(updates.family, fixed=frozenset()),
                topology=topology,
                smoothing=_SMOOTHING,
                max_iter=limits.max_iter,
                tolerance=limits.tolerance,
                rng=rng,
            ).model

    def complete(found: HMM, order: Any) -> HMM:
        uniform = {"startprob_": np.full(n, 1 / n), "transmat_": np.full((n, n), 1 / n)}
        emissions = estimator._describe_emissions(found.emissions.take(order))
        return estimator._build({**uniform, **emissions, **given})

    if not given:
        return estimator._build(estimator._describe(search(n)))
    if names[2] in given:
        return complete(search(1), [0] * n)
    if "transmat_" in given and not np.tril(array(given, "transmat_", n, n), -1).any():
        return complete(search(n, "left-to-right"), range(n))
    # The states that were found may belong in any order among those that the user has in mind.
    found = search(n)
    first = complete(found, range(n))
    problem = BaumWelch(kept_encoded(first._read(x), first.emissions), None, updates)
    starts = (complete(found, order) for order in _orders(n, rng))
    return race_models(problem, [starts], limits).start


def _orders(n: int, rng: np.random.Generator) -> Iterator[Any]:
    if factorial(min(n, _MOST_ORDERS)) <= _MOST_ORDERS:
        return permutations(range(n))
    return (rng.permutation(n) if i else range(n) for i in range(_MOST_ORDERS))
