"""EM for a hidden semi-Markov model (Guedon, 2003): Baum-Welch, with counts of visits' lengths.

The starts, jumps and emissions are updated as an HMM's are. A sequence's last visit counts as
censored, so that cutting sequences short does not shorten the durations.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import one_of, one_or_more
from markovx._core.em import Score
from markovx._core.observations import Observations
from markovx._kernels.layout import Floats
from markovx._kernels.visit_tables import Seam
from markovx.durations import Durations, Table
from markovx.durations.table import widened
from markovx.emissions.family import Family, read_smoothing, spread_smoothing
from markovx.hierarchy.hsmm.engine import NEGLIGIBLE, TooShallow, VisitEngine
from markovx.hierarchy.hsmm.inference import sum_paths
from markovx.hierarchy.hsmm.walk import Walk
from markovx.hmm.baum_welch import PARTS, Updates, check_names
from markovx.hmm.engine import Block, Pieces
from markovx.hmm.statistics import Statistics, count_observations, no_statistics

if TYPE_CHECKING:
    from markovx.hierarchy.hsmm.model import HSMM


@dataclass(frozen=True, eq=False)
class Counts:
    """The statistics of the jumps and emissions, and the arguments of `Durations.update`."""

    jumps: Statistics
    ended: Floats
    censored: Floats
    beyond: Floats

    def __add__(self, other: Counts) -> Counts:
        return Counts(
            self.jumps + other.jumps,
            self.ended + other.ended,
            self.censored + other.censored,
            self.beyond + other.beyond,
        )


def expect(
    model: HSMM, engine: VisitEngine, data: Observations, weights: Floats | None, wanted: bool
) -> Counts:
    """Return the expected counts, with the emissions' if `wanted`, or raise `TooShallow`."""
    tables, n = engine.tables, engine.n_states
    nothing = no_statistics(model._jumps, engine)
    negligible = NEGLIGIBLE * (1 if weights is None else weights[weights > 0].min())

    def task(block: Block, logs: Floats, pieces: Pieces, seam: Seam | None) -> Counts:
        # The kernel skips a sequence that is impossible, or has a weight of 0.
        posteriors, beyond = np.zeros((len(logs), n)), np.zeros(engine.stride)
        jumps, (ended, last) = (
            np.zeros_like(tables.outgoing.logs),
            np.zeros((2, *tables.ending.shape)),
        )
        last = last if tables.is_censored else ended
        engine.visits.smooth(logs, pieces, seam, posteriors, beyond, jumps, ended, last)
        if engine.is_bound and beyond.sum() > negligible:
            raise TooShallow
        firsts = pieces.starts[(pieces.lengths > 0) & (block.step == 0)]
        found = replace(
            nothing,
            initial=posteriors[firsts].sum(axis=0),
            transitions=jumps[tables.outgoing.slots],
            emissions=engine.emissions._statistics(block.encoded, posteriors) if wanted else {},
            n_observations=count_observations(engine, block, pieces),
        )
        censored = tables.by_state(last) * tables.is_censored
        return Counts(found, tables.by_state(ended), censored, beyond[:n])

    walk = Walk(engine, data, "Fitting", weights=weights)
    counts = walk.backward(task, Counts.__add__)
    assert counts is not None  # a fit has at least one step
    return replace(counts, jumps=replace(counts.jumps, log_likelihood=walk.weighted_total()))


class SemiMarkovEM:
    """Fits HSMMs to some data, with optional weights, and labels in which N marks an unknown."""

    def __init__(
        self,
        data: Observations,
        weights: Floats | None,
        family: Family[Any],
        fixed: str | Iterable[str],
        smoothing: Any,
        labels: NDArray[Any] | None = None,
    ) -> None:
        choices = [*PARTS, "durations", *sorted(family.separable)]
        self._fixed = {one_of(name, choices, "fixed") for name in one_or_more(fixed, "fixed")}
        self._smoothing = 0.0
        if isinstance(smoothing, Mapping):
            check_names(smoothing, [*PARTS, "durations"], "smoothing")
            smoothing = dict(smoothing)
            counts = read_smoothing(smoothing.pop("durations", 0.0), "durations")
            self._smoothing = 0.0 if "durations" in self._fixed else counts
        self._updates = Updates(family, self._fixed - {"durations"}, smoothing)
        self._data, self._weights, self._labels = data, weights, labels
        self._n_observations = 0.0  # known from the first E step on

    def expect(self, model: HSMM) -> tuple[Score, Counts]:
        """Return the model's score, and the expected counts under it."""
        data, wanted = self._data, "emissions" not in self._fixed
        counts = model._engines.settle(
            data, lambda e: expect(model, e.clamped(self._labels), data, self._weights, wanted)
        )
        self._n_observations = counts.jumps.n_observations
        return self._score(model, counts.jumps.log_likelihood), counts

    def score(self, model: HSMM) -> Score:
        """Return the score alone, from a forward pass."""
        walk = model._engines.settle(
            self._data, lambda e: sum_paths(e.clamped(self._labels), self._data, self._weights)
        )
        return self._score(model, walk.weighted_total())

    def maximize(self, model: HSMM, statistics: Counts) -> HSMM:
        """Return the model that fits the counts best."""
        durations = model.durations
        if "durations" not in self._fixed:
            ended = statistics.ended
            if np.any(self._smoothing):
                ended = self._pseudo_counts(durations) + widened(ended, durations.horizon)
            durations = durations.update(ended, statistics.censored, statistics.beyond)
        return model._with(self._updates.apply(model._jumps, statistics.jumps), durations)

    def is_spurious(self, model: HSMM, statistics: Counts) -> bool:
        """Return whether a state has shrunk to a spike on a few observations."""
        return self._updates.is_spurious(statistics.jumps)

    def n_parameters(self, start: HSMM) -> int:
        """Count the free parameters of a fit from this start."""
        own = 0 if "durations" in self._fixed else start.durations.n_parameters
        return own + self._updates.n_parameters(start._jumps)

    def _score(self, model: HSMM, log_likelihood: float) -> Score:
        log_prior = self._updates.log_prior(model._jumps)
        if np.any(self._smoothing):
            counts = self._pseudo_counts(model.durations)
            logs = model.durations.log_pmf(counts.shape[1])
            log_prior += float(counts[counts > 0] @ logs[counts > 0])
        return Score(log_likelihood, log_prior, self._n_observations)

    def _pseudo_counts(self, durations: Durations) -> Floats:
        if not isinstance(durations, Table):
            raise ValueError(
                f"smoothing names durations, but {type(durations).__name__} durations have no "
                "counts to add to. Leave it out, or use mx.durations.Table."
            )
        table = durations.probabilities
        return spread_smoothing(self._smoothing, table.shape, "durations") * (table > 0)
