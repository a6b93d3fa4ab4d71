"""Fit an HMM to data whose states are known, at every step or only at some.

Counting gives a start for Baum-Welch, in which a labelled step can be in no other state. If all
are labelled, its first iteration is the exact answer, unless the emissions hide something more
(a mixture's components, say). The likelihood is that of the observations and the labels together.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sized
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.alphabet import find_alphabet
from markovx._core.arguments import items_of
from markovx._core.em import Limits, Run, Score
from markovx._core.encoding import Encoder
from markovx._core.errors import DataError
from markovx._core.fit import Fit
from markovx._core.names import Names
from markovx._core.observations import Observations
from markovx._kernels.layout import Floats
from markovx.emissions.base import Encoded
from markovx.emissions.family import as_family
from markovx.hmm.baum_welch import BaumWelch, Updates
from markovx.hmm.counting import count_moves, step_weights, sum_emissions
from markovx.hmm.engine import Block, Engine, log
from markovx.hmm.given_paths import encode_paths, read_paths
from markovx.hmm.learning import MAX_ERGODIC_STATES, hold, pool, survey
from markovx.hmm.model import HMM
from markovx.hmm.path_score import path_log_prob
from markovx.hmm.starts import counted_start
from markovx.hmm.statistics import Statistics
from markovx.hmm.training_data import EncodedData, RawChunks, encoded_chunks


class ClampedEngine(Engine):
    """An engine in which only its label can emit a labelled step."""

    is_homogeneous = False

    def __init__(self, free: Engine, labels: NDArray[Any]) -> None:
        n, layouts = free.n_states, free.layouts
        super().__init__(layouts, free.log_initial[:n], free.log_final[:n], free.emissions)
        self.final_shift = free.final_shift
        self._labels = labels
        self._masks = log(np.eye(self.n_states + 1, self.stride))
        self._masks[self.n_states] = layouts.log_ones

    def block(self, encoded: Encoded, offset: int, step: int = 0) -> Block:
        """Prepare steps, with -inf for each state that a label rules out."""
        block = super().block(encoded, offset, step)
        block.table = self.log_emissions(block) + self._masks.take(
            self._labels[block.steps], axis=0
        )
        block.codes = None
        return block


class _Clamped(BaumWelch):
    """Baum-Welch on data with labels, in which the number of states marks an unknown one."""

    def __init__(
        self, data: Observations, weights: Floats | None, updates: Updates, labels: NDArray[Any]
    ) -> None:
        super().__init__(data, weights, updates)
        self.labels = labels

    def engine(self, model: HMM) -> Engine:
        return ClampedEngine(model._engine, self.labels)

    def small_data(self, model: HMM) -> None:
        """Return None, since only the engine knows the labels."""


class _Counted(_Clamped):
    """Where every step has a label there is one path, so counting along it is the E step."""

    _counts: tuple[Floats, Floats] | None = None  # of starts and moves, which no model changes

    def expect(self, model: HMM) -> tuple[Score, Statistics]:
        data, weights, n, edges = self.data, self.weights, model.n_states, model._engine.layouts
        paths = EncodedData(self.labels, data.lengths, data.name)
        totals = np.ravel(
            path_log_prob(model._engine, data, paths, Encoder(Names(None, n, "state")))
        )
        total = float(
            totals.sum() if weights is None else totals[weights > 0] @ weights[weights > 0]
        )
        if total == -np.inf:  # the recursion finds the step to blame
            return super().expect(model)
        self._n_observations = self._n_observations or sum(
            float(step_weights(data, weights, steps).sum(where=model.emissions._present(encoded)))
            for steps, encoded in encoded_chunks(data, model.emissions._encode)
        )
        starts, moves = self._counts = self._counts or count_moves(data, weights, self.labels, n)
        sums = sum_emissions(model.emissions, data, weights, self.labels.__getitem__)
        moves = moves[edges.sources, edges.targets]
        found = Statistics(model, starts, moves, sums, total, self._n_observations)
        return self._score(model, total), found


def fit_labeled(
    x: Any,
    labels: Any,
    emissions: Any,
    *,
    states: Iterable[Hashable] | None,
    weights: Any,
    smoothing: Any,
    limits: Limits,
) -> Fit[HMM]:
    """Return the fit to observations and their labels, of which any may be missing."""
    family = as_family(emissions)
    data, weights, blank = survey(x, family, weights)
    given = read_paths(labels, x, data, "the labels")
    if states is None:
        states = find_alphabet(RawChunks(given), "state")
    states = states if isinstance(states, Sized) else items_of(states, "states")
    names, n = Names(states, len(states), "state"), len(states)
    if n > MAX_ERGODIC_STATES:
        raise DataError(
            f"There are {n:,} different labels, and the limit is {MAX_ERGODIC_STATES:,}."
        )
    updates = Updates(family, (), smoothing)
    data, codes = hold(family, blank, data, n), encode_paths(given, names)
    copies = pool(family, blank, data, weights).take([0] * n)
    start = counted_start(family, copies, data, weights, codes).replace(states=states)
    problem = (_Counted if codes.max() < n else _Clamped)(data, weights, updates, codes)
    run = Run(problem, start, limits)
    run.advance()
    return run.result(run.model, updates.n_parameters(start))
