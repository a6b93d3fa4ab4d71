"""EM for a hierarchy's own parameters (Fine, Singer and Tishby, 1998).

The HMM's E step counts the flat chain's starts and moves. Every weight there is a product of the
hierarchy's probabilities, so each of those is credited with the counts of the edges that it is a
factor of. The uses of a shared sub-model add up in the same places. The M step scales each row.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import one_or_more
from markovx._core.em import Limits, Run, Score
from markovx._core.observations import Observations
from markovx._kernels.layout import Floats
from markovx.durations.base import Durations
from markovx.emissions.family import Family, Sums, read_smoothing
from markovx.hierarchy.hhmm.flat import NEGLIGIBLE, Compiler, Flat, exact
from markovx.hierarchy.hhmm.tree import PARTS, Parameters, Tree
from markovx.hmm import batch, baum_welch
from markovx.hmm.forward_backward import log_likelihood, score
from markovx.hmm.labeled import ClampedEngine
from markovx.hmm.statistics import Statistics, expect
from markovx.hmm.training_data import kept_encoded, require_steps

Visits = tuple[Floats, Floats, Floats]
"""What `Durations.update` takes: the visits that ended, those cut off, and steps in the tail."""


class Counts(NamedTuple):
    """What a hierarchy expects of some data."""

    parameters: Parameters
    uses: Floats  # of each probability
    emissions: Sums
    visits: list[Visits | None]
    log_likelihood: float
    n_observations: float


def count(
    flats: Iterable[Flat],
    data: Observations,
    weights: Floats | None,
    *,
    emissions: bool = True,
    labels: NDArray[Any] | None = None,
) -> Counts:
    """Return the expected counts under the first flat form whose clocks are wide enough.

    `labels` has each step's flat state, or the number of those where it is unknown.
    """
    for flat in flats:
        engine = flat.engine if labels is None else ClampedEngine(flat.engine, labels)
        found = expect(flat, engine, data, weights, emissions=emissions)  # type: ignore[arg-type]
        counts, in_tails = credit(flat, found)
        if in_tails <= NEGLIGIBLE * _least(weights):
            break
    return counts


def credit(flat: Flat, found: Statistics) -> tuple[Counts, float]:
    """Return a hierarchy's counts from its flat chain's, and the steps in bounding tails."""
    expansion, n = flat.expansion, flat.n_states
    pairs = np.zeros(len(expansion.sources))
    pairs[flat.live] = found.transitions
    # What flows into a flat state and not out of it is there at a last step.
    inflow = found.initial + np.bincount(expansion.targets, pairs, n)
    lasts = np.maximum(inflow - np.bincount(expansion.sources, pairs, n), 0)
    lasts *= flat.log_final > -np.inf
    edges = pairs[expansion.pair_of] * flat.shares
    uses = expansion.count(found.initial, edges, None if expansion.censored else lasts)
    cut_off = expansion.occupancy(lasts * expansion.censored)
    visits = [
        None if own is None else (uses[own.leave], cut_off[own.leave], uses[own.tick[:, -1]])
        for own in expansion.clocks
    ]
    own, totals = uses[: len(expansion.tree.rows)], (found.log_likelihood, found.n_observations)
    return Counts(flat.parameters, own, found.emissions, visits, *totals), uses[flat.loops].sum()


def exact_flat(compiler: Compiler, parameters: Parameters, data: Observations) -> Flat:
    """Return the flat form whose clocks are wide enough for the likelihood of some data."""
    return exact(
        compiler.widening(parameters), data, lambda flat: log_likelihood(flat.engine, data)
    )


def total_log_likelihood(
    compiler: Compiler, parameters: Parameters, data: Observations, weights: Floats | None
) -> float:
    """Return that of the data that is being fitted."""
    engine = exact_flat(compiler, parameters, data).engine
    return batch.run(
        engine, data, score, "Scoring", two_sided=False, weights=weights
    ).weighted_total()


def _least(weights: Floats | None) -> float:
    return 1.0 if weights is None else float(weights[weights > 0].min())


class Updates:
    """The M step: which parameters move, and with what pseudo-counts."""

    def __init__(
        self, tree: Tree, family: Family[Any], fixed: str | Iterable[str], smoothing: Any
    ) -> None:
        self.tree, self.fixed = tree, frozenset(one_or_more(fixed, "fixed"))
        smoothed = [*PARTS, "emissions"]
        baum_welch.check_names(self.fixed, [*smoothed, "durations", *family.separable], "fixed")
        by_part = (
            smoothing if isinstance(smoothing, Mapping) else dict.fromkeys(smoothed, smoothing)
        )
        baum_welch.check_names(by_part, smoothed, "smoothing")
        self.family = baum_welch.Updates(
            family,
            self.fixed - {*PARTS, "durations"},
            {"emissions": by_part.get("emissions", 0.0)},
        ).family
        self.is_free = np.array([*(part not in self.fixed for part in PARTS), False])[tree.parts]
        amounts = [_read_amount(by_part.get(part, 0.0), part) for part in PARTS]
        self._pseudo_counts = (np.array(amounts)[tree.parts] + family.move_smoothing) * self.is_free

    def apply(self, counts: Counts) -> Parameters:
        """Return the parameters that fit the counts best. What has no data stays as it is."""
        probabilities, emissions, durations = counts.parameters
        wanted = (counts.uses + self._pseudo_counts) * self.is_free
        if "emissions" not in self.fixed and counts.emissions:
            emissions = self.family.update(emissions, counts.emissions)
        if "durations" not in self.fixed:
            durations = tuple(map(_updated, durations, counts.visits))
        return Parameters(self.tree.scaled(wanted, probabilities), emissions, durations)

    def log_prior(self, parameters: Parameters) -> float:
        """Return the log density of the priors, without their constants."""
        total = 0.0 if "emissions" in self.fixed else self.family.log_prior(parameters.emissions)
        smoothed = self._pseudo_counts > 0
        return total + float(
            self._pseudo_counts[smoothed] @ np.log(parameters.probabilities[smoothed])
        )

    def n_parameters(self, start: Parameters) -> int:
        """Count the free parameters of a fit from this start: each shared one once, and no zero."""
        total = int(self.is_free.sum()) - len(np.unique(self.tree.rows[self.is_free]))
        if "emissions" not in self.fixed:
            total += self.family.n_parameters(start.emissions)
        if "durations" not in self.fixed:
            total += sum(own.n_parameters for own in start.durations if own is not None)
        return total


def _read_amount(value: Any, part: str) -> float:
    if np.ndim(amount := read_smoothing(value, part)):
        raise ValueError(f"The smoothing of {part} is an array, but must be one for all levels.")
    return float(amount)


def _updated(durations: Durations | None, visits: Visits | None) -> Durations | None:
    return None if durations is None or visits is None else durations.update(*visits)


class NestedEM:
    """Fits one hierarchy's parameters to some data, with optional weights and labels."""

    def __init__(
        self,
        compiler: Compiler,
        data: Observations,
        weights: Floats | None,
        updates: Updates,
        labels: NDArray[Any] | None = None,
    ) -> None:
        self._labels = labels
        self._compiler, self._data, self._weights, self._updates = compiler, data, weights, updates
        self._n_observations = 0.0  # known from the first E step on

    def expect(self, model: Parameters) -> tuple[Score, Counts]:
        """Return the parameters' score, and the expected counts under them."""
        flats, wanted = self._compiler.widening(model), "emissions" not in self._updates.fixed
        found = count(flats, self._data, self._weights, emissions=wanted, labels=self._labels)
        prior, self._n_observations = self._updates.log_prior(model), found.n_observations
        return Score(found.log_likelihood, prior, found.n_observations), found

    def score(self, model: Parameters) -> Score:
        """Return the score alone, from forward passes."""
        if self._labels is not None:
            return self.expect(model)[0]
        total = total_log_likelihood(self._compiler, model, self._data, self._weights)
        return Score(total, self._updates.log_prior(model), self._n_observations)

    def maximize(self, model: Parameters, statistics: Counts) -> Parameters:
        """Return the parameters that fit the counts best."""
        return self._updates.apply(statistics)

    def is_spurious(self, model: Parameters, statistics: Counts) -> bool:
        """Return whether a state has shrunk to a spike on a few observations."""
        sums, family = statistics.emissions, self._updates.family
        return bool(sums) and family.is_spurious(statistics.parameters.emissions, sums)


def refit(
    compiler: Compiler, data: Observations, weights: Floats | None, updates: Updates, limits: Limits
) -> Run[Parameters, Counts]:
    """Return the run of EM from the hierarchy's own parameters."""
    start = compiler.tree.parameters
    require_steps(data, weights)
    if limits.max_iter > 1:
        data = kept_encoded(data, start.emissions)
    run = Run(NestedEM(compiler, data, weights, updates), start, limits)
    run.advance()
    return run
