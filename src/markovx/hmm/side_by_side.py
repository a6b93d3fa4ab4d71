"""Race the starts of a small fit all at once.

On small data an iteration's time is the interpreter's, however many states there are. Most families
fit each state apart from the others, so the states of all the starts can lie side by side in one
set of emissions, and take one E step and one M step together.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, islice
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovx._core.em import FIRST_ROUND, Extrapolating, Limits, Run, Score, race
from markovx._kernels.layout import Floats
from markovx.emissions.base import Emissions
from markovx.emissions.joining import join
from markovx.hmm.baum_welch import BaumWelch
from markovx.hmm.model import HMM
from markovx.hmm.small import SmallData, moves_of
from markovx.hmm.statistics import Statistics

_MOST_RIVALS = 32
_MOST_CELLS = 1 << 13  # steps times states, beyond which momentum gains more than company
_MOST_PARAMETERS = 1 << 14  # of one model's emissions


def race_models(
    problem: BaumWelch,
    waves: Iterable[Iterable[HMM]],
    limits: Limits,
    first_round: int = FIRST_ROUND,
) -> Run[HMM, Statistics]:
    """Return the best run, as `race` does. No wave may be larger than the first."""
    later = iter(waves)
    first = iter(next(later))
    leaders = list(islice(first, _MOST_RIVALS + 1))
    small = problem.small_data(leaders[0])
    if small is None or not _can_line_up(problem, leaders):
        return race(problem, chain([chain(leaders, first)], later), limits, first_round=first_round)
    together = _SideBySide(problem, small)
    rivals = map(together.line_up, chain([leaders], map(list, later)))
    winner = race(together, rivals, limits, together.advance, first_round)
    return winner.recast(problem, _Rival.model)


def _can_line_up(problem: BaumWelch, starts: Sequence[HMM]) -> bool:
    family, cells = problem.updates.family, problem.data.n_steps * starts[0].n_states
    return (
        1 < len(starts) <= _MOST_RIVALS
        and (cells <= _MOST_CELLS or not isinstance(problem, Extrapolating))
        and family.is_statewise
        and problem.updates.is_uniform
        and family.n_parameters(starts[0].emissions) <= _MOST_PARAMETERS
    )


class _Lineup:
    """K models, and what they expect of the data."""

    def __init__(
        self, problem: BaumWelch, small: SmallData, moves: Floats, emissions: Emissions
    ) -> None:
        self._problem, self._small, self.moves, self.emissions = problem, small, moves, emissions
        totals, self._uses, posteriors = small.expect(moves, emissions)
        if -inf in totals:  # the usual E step finds the step to blame
            problem.expect(self.model(totals.index(-inf)))
        self._sums = emissions._statistics(problem.data.values, posteriors)
        self.scores = [
            Score(total, prior, small.n_observations)
            for total, prior in zip(totals, self._log_priors(), strict=True)
        ]

    def improved(self, kept: list[int]) -> _Lineup:
        """Return some of the models, after an M step."""
        updates, counts = self._problem.updates, self._uses
        if updates.smooths_moves:
            counts = counts + self._pseudo_counts()
        sums = counts.sum(axis=2, keepdims=True)
        moves = np.divide(counts, sums, out=self.moves.copy(), where=sums > 0)
        emissions = updates.family.update(self.emissions, self._sums)
        if len(kept) < len(moves) or kept != sorted(kept):
            moves, emissions = moves[kept], self._take(emissions, kept)
        return _Lineup(self._problem, self._small, moves, emissions)

    def model(self, k: int) -> HMM:
        """Return one of the models on its own."""
        return HMM(self.moves[k, 0], self.moves[k, 1:], self._take(self.emissions, [k]))

    @cached_property
    def are_spurious(self) -> NDArray[np.bool_]:
        """Whether each model has a state that has shrunk to a spike."""
        spikes = self._problem.updates.family.spikes(self.emissions, self._sums)
        return np.asarray(spikes.reshape(len(self.moves), -1).any(axis=1))

    def _take(self, emissions: Emissions, models: list[int]) -> Emissions:
        n = self.moves.shape[2]
        return emissions.take([k * n + i for k in models for i in range(n)])

    def _pseudo_counts(self) -> Floats:
        smoothing = self._problem.updates.smoothing
        by_row = [[smoothing["initial"]]] + [[smoothing["transitions"]]] * self.moves.shape[2]
        return np.asarray((self.moves > 0) * by_row)

    def _log_priors(self) -> list[float]:
        updates, n_models = self._problem.updates, len(self.moves)
        priors = updates.family.log_priors(self.emissions).reshape(n_models, -1).sum(axis=1)
        if updates.smooths_moves:
            logs = np.log(np.where(self.moves > 0, self.moves, 1))
            priors += (self._pseudo_counts() * logs).sum(axis=(1, 2))
        return list(priors.tolist())


class _Rival(NamedTuple):
    """One model of a lineup."""

    lineup: _Lineup
    place: int

    def model(self) -> HMM:
        return self.lineup.model(self.place)


class _SideBySide:
    """Baum-Welch as a problem whose models are rivals. Their lineups hold the statistics."""

    def __init__(self, problem: BaumWelch, small: SmallData) -> None:
        self._problem, self._small = problem, small

    def line_up(self, models: list[HMM]) -> list[_Rival]:
        moves = np.array([moves_of(model) for model in models])
        emissions = join([model.emissions for model in models])
        lineup = _Lineup(self._problem, self._small, moves, emissions)
        return [_Rival(lineup, place) for place in range(len(models))]

    def advance(self, runs: list[Run[_Rival, None]], n_iterations: int) -> None:
        """Iterate the runs in step, so that those which are not over stay in one lineup."""
        for _ in range(n_iterations):
            if not (runs := [run for run in runs if not run.is_over]):
                return
            lineup = runs[0].model.lineup.improved([run.model.place for run in runs])
            for place, run in enumerate(runs):
                run.accept(_Rival(lineup, place), lineup.scores[place], None)

    def expect(self, model: _Rival) -> tuple[Score, None]:
        return self.score(model), None

    def score(self, model: _Rival) -> Score:
        return model.lineup.scores[model.place]

    def maximize(self, model: _Rival, statistics: None) -> _Rival:
        return _Rival(model.lineup.improved([model.place]), 0)

    def is_spurious(self, model: _Rival, statistics: None) -> bool:
        return bool(model.lineup.are_spurious[model.place])
