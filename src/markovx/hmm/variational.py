"""Fit an HMM by variational EM: race the usual starts, ranked by their bounds."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from markovx._core.bayes import Beliefs, Counted, mean_of, posterior_of
from markovx._core.em import Limits, Run, race
from markovx._core.variational import Variational, VariationalFit
from markovx.emissions.family import as_family
from markovx.hmm.baum_welch import Updates
from markovx.hmm.bayesian import Counter, Prior, reordered, reordered_beliefs
from markovx.hmm.learning import Search, Topology, state_order
from markovx.hmm.model import HMM


def fit_variational(
    x: Any,
    n_states: int,
    emissions: Any,
    given: Any,
    topology: Topology,
    restarts: int | None,
    weights: Any,
    limits: Limits,
    rng: np.random.Generator,
) -> VariationalFit[HMM]:
    """Return the best fit from several starts."""
    search = Search(x, n_states, as_family(emissions), topology, restarts, weights)
    prior, counter = Prior.of(search, given), Counter(search.data, search.weights, search.pooled)
    trial = Counter(*search.sample, search.pooled) if search.is_sampled else counter
    run = race(Variational(prior, trial.expect), starts(search, prior, trial, rng), limits)
    if trial is not counter:
        run = Run(Variational(prior, counter.expect), run.model, limits)
        run.advance()
    posterior = run.model
    if prior.is_exchangeable:
        order = state_order(posterior["emissions"].mean(), search.family)
        posterior = reordered_beliefs(posterior, order)
    model = HMM(**mean_of(posterior))
    found = run.result(posterior, Updates(search.family, (), 0.0).n_parameters(model))
    return VariationalFit.of(found, prior, model, counter.log_likelihood(model))


def starts(
    search: Search, prior: Prior, counter: Counter, rng: np.random.Generator
) -> Iterator[Iterator[Beliefs]]:
    """Yield waves of posteriors to start from.

    A prior that tells the states apart is a start itself, and sets the others' order of states.
    """
    believed = HMM(**mean_of(prior))

    def counted(start: HMM) -> Counted:
        if not prior.is_exchangeable and search.topology == "ergodic":
            ranks = np.argsort(state_order(believed.emissions, search.family))
            order = state_order(start.emissions, search.family)[ranks]
            start = HMM(**reordered(start._parameters(), order))
        return counter.expect_under(start)

    first = [] if prior.is_exchangeable else [counter.expect_under(believed)]
    for wave in search.all_waves(rng):
        yield (posterior_of(prior, counts) for counts in chain(first, map(counted, wave)))
        first = []
