"""Baum-Welch as a problem for the EM driver: what is fitted, under which priors, to which data.

Smoothing adds pseudo-counts to the expected counts, which is the posterior mode under a
Dirichlet prior of concentration 1 + smoothing. A probability that is 0 gets none, and stays 0.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import one_or_more
from markovx._core.em import Extrapolating, Score
from markovx._core.observations import Observations
from markovx._kernels.layout import Floats
from markovx.emissions.family import Family, read_smoothing, spread_smoothing
from markovx.hmm.batch import run
from markovx.hmm.engine import Engine
from markovx.hmm.forward_backward import score
from markovx.hmm.small import SmallData, is_small, moves_of
from markovx.hmm.statistics import Statistics, expect

if TYPE_CHECKING:
    from markovx.hmm.model import HMM

PARTS = ("initial", "transitions", "emissions")


class Updates:
    """The M step: which parameters move, and with what pseudo-counts."""

    def __init__(self, family: Family[Any], fixed: str | Iterable[str], smoothing: Any) -> None:
        self.fixed = frozenset(one_or_more(fixed, "fixed"))
        check_names(self.fixed, [*PARTS, *sorted(family.separable)], "fixed")
        by_part = smoothing if isinstance(smoothing, Mapping) else dict.fromkeys(PARTS, smoothing)
        check_names(by_part, PARTS, "smoothing")
        self.smoothing = {
            part: 0.0 if part in self.fixed else read_smoothing(by_part.get(part, 0.0), part)
            for part in PARTS
        }
        for part in {"initial", "transitions"} - self.fixed:
            self.smoothing[part] += family.move_smoothing
        held = family.fixed | (self.fixed & family.separable)
        self.family = replace(family, fixed=held).smoothed(self.smoothing["emissions"])
        self.smooths_moves = any(np.count_nonzero(self.smoothing[part]) for part in PARTS[:2])

    @property
    def is_uniform(self) -> bool:
        """Whether every part moves, with the same pseudo-counts in every state."""
        amounts = *self.smoothing.values(), self.family.smoothing
        return not self.fixed and not any(map(np.ndim, amounts))

    def apply(self, model: HMM, statistics: Statistics) -> HMM:
        """Return the model that fits the statistics best. What has no data stays as it is."""
        initial, transitions, emissions = model.initial, model._transitions, model.emissions
        for_initial, for_transitions = self._pseudo_counts(model)
        if "initial" not in self.fixed and (counts := statistics.initial + for_initial).any():
            initial = counts / counts.sum()
            initial.flags.writeable = False
        if "transitions" not in self.fixed:
            transitions = transitions.reestimated(statistics.transitions + for_transitions)
        if "emissions" not in self.fixed and statistics.emissions:
            emissions = self.family.update(emissions, statistics.emissions)
        return model._with(initial, transitions, emissions)

    def log_prior(self, model: HMM) -> float:
        """Return the log density of the priors, without their constants."""
        total = 0.0 if "emissions" in self.fixed else self.family.log_prior(model.emissions)
        if self.smooths_moves:
            for_initial, for_transitions = self._pseudo_counts(model)
            total += (for_initial * np.log(np.where(model.initial > 0, model.initial, 1))).sum()
            total += (for_transitions * np.log(model._transitions.edges()[2])).sum()
        return float(total)

    def is_spurious(self, statistics: Statistics) -> bool:
        """Return whether a state has shrunk to a spike on a few observations."""
        sums = statistics.emissions
        return bool(sums) and self.family.is_spurious(statistics.model.emissions, sums)

    def n_parameters(self, start: HMM) -> int:
        """Count the free parameters of a fit from this start, whose zeros are not among them."""
        count = 0 if "emissions" in self.fixed else self.family.n_parameters(start.emissions)
        if "initial" not in self.fixed:
            count += int(np.count_nonzero(start.initial)) - 1
        if "transitions" not in self.fixed:
            count += len(start._transitions.edges()[0]) - start.n_states
        return count

    def _pseudo_counts(self, model: HMM) -> tuple[Any, Any]:
        if not self.smooths_moves:
            return 0.0, 0.0
        n, moves = model.n_states, self.smoothing["transitions"]
        if np.ndim(moves):
            moves = spread_smoothing(moves, (n, n), "transitions")[model._transitions.edges()[:2]]
        starts = self.smoothing["initial"]
        starts = spread_smoothing(starts, (n,), "initial") if np.ndim(starts) else starts
        return starts * (model.initial > 0), moves


class BaumWelch:
    """Fits HMMs to some data, with an optional weight for each sequence.

    The models of one problem have the same final weights.
    """

    def __init__(self, data: Observations, weights: Floats | None, updates: Updates) -> None:
        self.data, self.weights, self.updates = data, weights, updates
        self._n_observations = 0.0  # known from the first E step on
        self._small: dict[int, SmallData | None] = {}  # by the number of states

    def engine(self, model: HMM) -> Engine:
        """Return the engine that runs a model on the data."""
        return model._engine

    def small_data(self, model: HMM) -> SmallData | None:
        """Return the data bound to a kernel for such models, if it is small enough to gain."""
        if (n := model.n_states) not in self._small:
            fits = is_small(self.data, model)
            self._small[n] = SmallData(self.data, self.weights, model) if fits else None
        return self._small[n]

    def expect(self, model: HMM) -> tuple[Score, Statistics]:
        """Return the model's score, and the expected counts under it."""
        wanted = "emissions" not in self.updates.fixed
        found = self._expect_small(model, wanted) or expect(
            model, self.engine(model), self.data, self.weights, emissions=wanted
        )
        self._n_observations = found.n_observations
        return self._score(model, found.log_likelihood), found

    def score(self, model: HMM) -> Score:
        """Return the score alone, from a forward pass."""
        engine = self.engine(model)
        outcome = run(engine, self.data, score, "Scoring", two_sided=False, weights=self.weights)
        return self._score(model, outcome.weighted_total())

    def maximize(self, model: HMM, statistics: Statistics) -> HMM:
        """Return the model that fits the counts best."""
        return self.updates.apply(model, statistics)

    def is_spurious(self, model: HMM, statistics: Statistics) -> bool:
        """Return whether a state has shrunk to a spike on a few observations."""
        return self.updates.is_spurious(statistics)

    def _expect_small(self, model: HMM, emissions: bool) -> Statistics | None:
        """Return None for data that is large, or impossible and so needs a step to blame."""
        if (small := self.small_data(model)) is None:
            return None
        moves = moves_of(model)
        (total,), uses, posteriors = small.expect(moves[np.newaxis], model.emissions)
        if total == -inf:
            return None
        sums = model.emissions._statistics(self.data.values, posteriors) if emissions else {}
        counts = uses[0, 1:][moves[1:] > 0]
        return Statistics(model, uses[0, 0], counts, sums, total, small.n_observations)

    def _score(self, model: HMM, log_likelihood: float) -> Score:
        return Score(log_likelihood, self.updates.log_prior(model), self._n_observations)


class LeapingBaumWelch(BaumWelch, Extrapolating["HMM"]):
    """Baum-Welch that the driver may speed up with momentum. Every part must be free to move."""

    def extrapolate(self, earlier: HMM, later: HMM, share: float) -> HMM:
        """Return a model beyond `later`, by a share of the way from `earlier` to there."""
        moves = later._transitions.extrapolated(earlier._transitions, share)
        emissions = self.updates.family.extrapolate(earlier.emissions, later.emissions, share)
        return later._with(later.initial, moves, emissions)


def check_names(given: Iterable[str], known: Iterable[str], argument: str) -> None:
    """Raise a ValueError if an argument names what is not among its choices."""
    if unknown := set(given) - set(known):
        raise ValueError(f"{argument} names {sorted(unknown)}, but its choices are {list(known)}.")
