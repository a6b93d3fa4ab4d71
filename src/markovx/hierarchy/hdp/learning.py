"""Fit the HDP-HMM: search for its states, burn in, and sample.

The posterior always has some mass on extra states that hold a step or two, so the number that
one path visits overstates (Miller and Harrison, 2013). The reported model has only the states
that raise the evidence: those of the search, or of the burnt-in chain if these are better.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from markovx._core.arguments import check_result_size
from markovx._core.bayes import Values, mean_of
from markovx._core.dirichlet import LEAST
from markovx._core.errors import ModelError
from markovx._core.gibbs import Schedule
from markovx.emissions.family import as_family
from markovx.hierarchy.dirichlet_process import GammaPrior
from markovx.hierarchy.hdp.model import HDPFit
from markovx.hierarchy.hdp.sampler import Hyperpriors, Sampler, State
from markovx.hierarchy.state_search import Path, StateSearch, find_states, is_better
from markovx.hmm.baum_welch import Updates
from markovx.hmm.bayesian import Counter, prior_of_emissions, read_prior, reordered
from markovx.hmm.gibbs import matching
from markovx.hmm.learning import Search, state_order
from markovx.hmm.model import HMM


def fit(
    x: Any, emissions: Any, sticky: bool, given: Any, schedule: Schedule, rng: np.random.Generator
) -> HDPFit:
    """Return the model and the samples."""
    given = read_prior(given, (*Hyperpriors._fields, "emissions"))
    hyperpriors = _read_hyperpriors(given, sticky)
    search = Search(x, 1, as_family(emissions), "ergodic", None, None)
    counter = Counter(search.data, None, search.pooled)
    prior = prior_of_emissions(search, 1, given.get("emissions"))
    finder, sampler = StateSearch(search, counter, prior, rng), Sampler(counter, prior, hyperpriors)
    best = find_states(search, counter, prior, rng)

    def summarize(states: Iterator[State]) -> HDPFit:
        first = next(states)
        rival = finder.pruned(finder.along(first.counted.path, first.counted.at["emissions"]))
        values = mean_of((rival if is_better(rival, best) else best).model)
        values = reordered(values, state_order(values["emissions"], search.family))
        model, pivot = HMM(**values), counter.draw(values, rng)[0]
        n_parameters = Updates(search.family, (), 0.0).n_parameters(model)
        check_result_size(8 * n_parameters * schedule.samples, "The samples")
        samples, traces = [], []
        for state in chain([first], states):
            samples.append(_in_use(state, pivot, model.n_states))
            traces.append([state.counted.log_likelihood, state.visited.sum(), *state.process[:3]])
        history, n_states, diversity, concentration, stickiness = np.array(traces, dtype=float).T
        return HDPFit(
            model=model,
            log_likelihood=counter.log_likelihood(model),
            n_parameters=n_parameters,
            n_observations=counter.n_observations,
            history=history,
            samples=tuple(samples),
            n_states=n_states.astype(np.intp),
            diversity=diversity,
            concentration=concentration,
            stickiness=stickiness,
            truncation=len(state.process.weights),
        )

    return schedule.run(sampler.sweep, sampler.start(mean_of(best.model), rng), rng, summarize)


def _in_use(state: State, pivot: Path, n_known: int) -> HMM:
    """Return the HMM on the states that match the pivot's, and on the others that are visited."""
    last = len(state.active) - 1  # the spare state stands in if there are too few
    order = np.minimum(matching(pivot, state.counted.path, max(last + 1, n_known)), last)
    kept = (np.arange(len(order)) < n_known) | state.visited[order]
    values: Values = reordered(state.counted.at, order[kept])
    initial, transitions = values["initial"] + LEAST, values["transitions"] + LEAST
    return HMM(initial, transitions, values["emissions"], normalize=True)


def _read_hyperpriors(given: Mapping[str, Any], sticky: bool) -> Hyperpriors:
    def pair(name: str) -> tuple[float, float]:
        value = given.get(name, default := Hyperpriors._field_defaults[name])
        is_pair = isinstance(value, list | tuple | np.ndarray) and len(value) == 2
        if not is_pair or not all(isinstance(v, Real) and 1e-6 <= float(v) <= 1e9 for v in value):
            meaning = "a beta's parameters" if name == "stickiness" else "a gamma's shape and rate"
            raise ModelError(
                f"The prior's {name} is {value!r}, but must be a pair of numbers from 1e-06 to "
                f"1e+09: {meaning}, by default {tuple(default)}."
            )
        return float(value[0]), float(value[1])

    if not sticky and "stickiness" in given:
        raise ModelError("sticky=False holds the stickiness at 0. Leave its prior out.")
    gammas = GammaPrior(*pair("diversity")), GammaPrior(*pair("concentration"))
    return Hyperpriors(*gammas, pair("stickiness") if sticky else None)
