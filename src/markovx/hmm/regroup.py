"""Leave a local optimum in which two states share one regime while one state covers two.

EM cannot move a state that far, but a merge and a split can (Ueda, Nakano, Ghahramani and Hinton,
2000). The best path tells what each merge would lose and each split would gain. Only pairs that
promise a net gain become starts, so a fit that is right already pays little. A small state that
has gathered stray steps of many others is freed likewise, by giving them back.

EM is as slow to revive a move that it has all but ruled out. So the path's own counts, smoothed,
are a start too. Where none of these gains and the emissions are probabilities, the many that are
near 0 still pin the run down, so it starts again with all of them blurred.
"""

from __future__ import annotations

from collections.abc import Iterator
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from markovx._core.em import Limits, Run
from markovx._kernels.layout import Floats, Indices
from markovx.hmm.baum_welch import BaumWelch, Updates
from markovx.hmm.counting import fit_emissions, step_weights
from markovx.hmm.model import HMM
from markovx.hmm.side_by_side import race_models
from markovx.hmm.starts import SMOOTHING, Recipe, counted_start, find_emissions, window_scores
from markovx.hmm.statistics import Statistics
from markovx.hmm.training_data import EncodedData
from markovx.hmm.viterbi import viterbi

if TYPE_CHECKING:
    from markovx.hmm.learning import Search

_FEWEST_STATES = 4  # with fewer, some start finds every regime
_FEWEST_STEPS = 32  # in a state that is split
_MOST_TRIED = 32  # merges, and splits, in a round
_MOST_DISSOLVED = 2  # in a round
_MOST_STARTS = 3  # in a round
_HALVES = Recipe(window=4, background=0.25)
_GLANCE = Limits(8, 2e-4)
_DISTINCT = 0.1  # nats a step: two states whose merging loses more do not share a regime
_BLURS = (0.1, 0.5)
_LEAST_GAIN = 1.0  # in nats


def regroup(
    run: Run[HMM, Statistics],
    problem: BaumWelch,
    search: Search,
    limits: Limits,
    rng: np.random.Generator,
    *,
    blur: bool = False,
) -> Run[HMM, Statistics]:
    """Return the run, or a better one. Any move must be allowed in its model.

    Blurring gains a few nats at most, which matter only if the run is the final fit.
    """
    for _ in range(search.n_states if search.n_states >= _FEWEST_STATES else 0):
        for starts in _Path(run.model, search).waves(problem, rng, blur):
            rival = race_models(problem, [starts], limits)
            is_spurious, cost = rival.rank()
            if (is_spurious, cost + _LEAST_GAIN) < run.rank():
                run = rival
                break
        else:
            break
    return run


class _Vacancy(NamedTuple):
    """A way to free a state: the new labels of its steps, and their one heir or else itself."""

    state: int
    labels: Indices | int
    heir: int


class _Path:
    """A model's best path through the sample of a search."""

    def __init__(self, model: HMM, search: Search) -> None:
        self._search, (self._data, self._weights) = search, search.sample
        self._source, data, n = model, self._data, model.n_states
        self._states = np.asarray(viterbi(model._engine, data, "mask")[0], dtype=np.intp)
        self._step_weights = step_weights(data, self._weights, slice(0, data.n_steps))
        self._sizes = np.bincount(self._states, model.emissions._present(data.values), n)
        self._scores = np.zeros((n, n))  # of the row's steps, under the column's emissions
        size = max((1 << 20) // n, 1)
        for first in range(0, data.n_steps, size):
            steps = slice(first, first + size)
            logs = window_scores(model.emissions, data.values[steps], 1)
            for column, own in zip(self._scores.T, logs.T, strict=True):
                column += np.bincount(self._states[steps], own, n)

    def waves(
        self, problem: BaumWelch, rng: np.random.Generator, blur: bool
    ) -> Iterator[list[HMM]]:
        """Yield the starts that race together, the most promising first."""
        yield self.starts(problem, rng)
        if blur and self._search.family.softness:
            yield from ([self._blurred(share)] for share in _BLURS)

    def starts(self, problem: BaumWelch, rng: np.random.Generator) -> list[HMM]:
        """Return the path's own model, and the most promising that merge two and split a third."""
        starts = [self._model(self._states)]
        # A new state also gains by having its own moves in and out, which a split does not show.
        bar = problem.score(starts[0]).log_likelihood - 2 * self._search.n_states
        masses, found = np.bincount(self._states, self._step_weights, len(self._sizes)), []
        for vacancy in [*self._merges(), *self._dissolutions()]:
            loss = bar - problem.score(self._model(self._vacated(vacancy))).log_likelihood
            if loss < _DISTINCT * max(masses[[vacancy.state, vacancy.heir]].sum(), masses.mean()):
                found.append((loss, vacancy))
        found.sort(key=itemgetter(0))
        large = rng.permutation(np.flatnonzero(self._sizes >= _FEWEST_STEPS))[:_MOST_TRIED]
        moves = []
        for state in large.tolist():
            if others := [(loss, v) for loss, v in found if state not in (v.state, v.heir)]:
                (loss, vacancy), (gain, leaving) = others[0], self._split(state, rng)
                if gain > loss:
                    moves.append((loss - gain, vacancy, leaving))
        for _, vacancy, leaving in sorted(moves, key=itemgetter(0))[:_MOST_STARTS]:
            labels = self._vacated(vacancy)
            labels[leaving] = vacancy.state
            starts.append(self._model(labels))
        return starts

    def _merges(self) -> list[_Vacancy]:
        """Pair each state with the one that best stands in for it, the closest pairs first."""
        losses: Floats = np.diag(self._scores)[:, np.newaxis] - self._scores
        np.fill_diagonal(losses, np.inf)
        heirs, order = losses.argmin(axis=1).tolist(), losses.min(axis=1).argsort().tolist()
        pairs = dict.fromkeys((max(i, heirs[i]), min(i, heirs[i])) for i in order)
        return [_Vacancy(freed, heir, heir) for freed, heir in pairs][:_MOST_TRIED]

    def _dissolutions(self) -> Iterator[_Vacancy]:
        """Give each step of a small state to whichever other state fits it best."""
        for state in self._sizes.argsort()[:_MOST_DISSOLVED].tolist():
            if self._sizes[state]:
                logs = window_scores(
                    self._source.emissions, self._data.values[self._states == state], 1
                )
                logs[:, state] = -np.inf
                yield _Vacancy(state, logs.argmax(axis=1), state)

    def _vacated(self, vacancy: _Vacancy) -> Indices:
        labels = self._states.copy()
        labels[self._states == vacancy.state] = vacancy.labels
        return labels

    def _split(self, state: int, rng: np.random.Generator) -> tuple[float, Indices]:
        """Fit two states to the steps of one. Return the gain, and the steps of the second."""
        family, steps = self._search.family, np.flatnonzero(self._states == state)
        visits = np.diff(np.flatnonzero(np.diff(steps, prepend=-2) > 1), append=len(steps))
        own = EncodedData(self._data.values[steps], visits, str)
        way = _HALVES._replace(window=min(_HALVES.window, int(np.median(visits))))
        emissions = find_emissions(family, self._search.blank, own.values, 2, way, rng)
        start = HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], emissions)
        run = Run(BaumWelch(own, None, Updates(family, (), SMOOTHING)), start, _GLANCE)
        run.advance()
        gain = run.score.log_likelihood - self._scores[state, state]
        halves = np.asarray(viterbi(run.model._engine, own, "mask")[0])
        return gain * self._step_weights[steps].mean(), steps[halves == 1]

    def _blurred(self, share: float) -> HMM:
        """Return a start in which about this share of each step and move goes to all states."""
        search, n = self._search, self._source.n_states
        gentle, copies = search.family.smoothed(SMOOTHING), search.blank.take([0] * n)
        labeller, background = self._states.__getitem__, share / (1 - share) / n
        emissions = fit_emissions(gentle, copies, self._data, self._weights, labeller, background)
        moves = (1 - share) * np.asarray(self._source.transitions) + share / n
        return HMM(np.full(n, 1 / n), moves, emissions)

    def _model(self, labels: Indices) -> HMM:
        search = self._search
        copies = search.blank.take([0] * search.n_states)
        return counted_start(search.family, copies, self._data, self._weights, labels)
