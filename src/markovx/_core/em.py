"""Expectation-maximisation (Dempster, Laird and Rubin, 1977), for any model that it fits.

A run alternates two steps, and its objective never falls. Several starts race: each round gives
the survivors more iterations and then drops the worse half, so poor starts cost little.
If no second run confirms the winner's optimum, there are many optima, and another wave starts.

Near an optimum EM creeps along one line. Where the problem allows, a run then gathers momentum
(Nesterov, 1983), and starts afresh whenever that stops gaining (O'Donoghue and Candès, 2015).
"""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from markovx._core.arguments import real_number, whole_number
from markovx._core.errors import ConvergenceWarning, DataError, ModelError
from markovx._core.progress import progress

if TYPE_CHECKING:
    from markovx._core.fit import Fit

Model = TypeVar("Model")
Statistics = TypeVar("Statistics")
Other = TypeVar("Other")
Others = TypeVar("Others")

MAX_ITER = 3000
TOLERANCE = 1e-8
FIRST_ROUND = 6  # iterations; each later round has twice as many

_LONGEST_ROUND = 48
_FINALISTS = 2
_PLAIN_ITERATIONS = 18  # before any momentum, so that it does not choose the optimum
_SAME_OPTIMUM = 1e-6  # per observation
# Per observation. A smaller fall is rounding error, and a greater one is a faulty update.
_GREATEST_FALL = 1e-4
_ROUNDING = 1e-12  # of the objective, which large counts can make too large to show such a fall


class Score(NamedTuple):
    """How well a model fits."""

    log_likelihood: float
    log_prior: float
    n_observations: float

    @property
    def objective(self) -> float:
        """What EM raises."""
        return self.log_likelihood + self.log_prior


class Problem(Protocol[Model, Statistics]):
    """Some data, and the way that one kind of model is fitted to it."""

    def expect(self, model: Model) -> tuple[Score, Statistics]:
        """Return the model's score, and the expected sufficient statistics under it."""

    def score(self, model: Model) -> Score:
        """Return the score alone."""

    def maximize(self, model: Model, statistics: Statistics) -> Model:
        """Return the model that fits the statistics best."""

    def is_spurious(self, model: Model, statistics: Statistics) -> bool:
        """Return whether the model owes its score to a spike on a few observations."""


class Extrapolating(ABC, Generic[Model]):
    """A problem whose runs may gather momentum."""

    @abstractmethod
    def extrapolate(self, earlier: Model, later: Model, share: float) -> Model:
        """Return a model beyond `later`, by a share of the way from `earlier` to there."""


class Limits:
    """A run stops after `max_iter` iterations, or at a gain per observation below `tolerance`.

    A tolerance of None runs all the iterations, without a warning.
    """

    def __init__(self, max_iter: int, tolerance: float | None) -> None:
        self.max_iter = whole_number(max_iter, "max_iter")
        self.tolerance = (
            None if tolerance is None else real_number(tolerance, "tolerance", least=0, most=np.inf)
        )


class Run(Generic[Model, Statistics]):
    """EM from one start."""

    def __init__(self, problem: Problem[Model, Statistics], start: Model, limits: Limits) -> None:
        self._problem, self._limits = problem, limits
        self.start = self.model = start
        self.score, self.statistics = problem.expect(start)
        if self.score.n_observations == 0:
            raise DataError("Every observation is missing, so there is nothing to fit.")
        self.history = [self.score.objective]
        self.converged = False
        self._last_update, self._streak = start, 0

    @property
    def is_over(self) -> bool:
        """Whether the run has converged or used up its iterations."""
        return self.converged or len(self.history) > self._limits.max_iter

    def advance(self, n_iterations: int | None = None) -> None:
        """Iterate this many times, or by default to the end."""
        with progress(None, "Fitting", "iteration") as report:
            for _ in range(self._limits.max_iter if n_iterations is None else n_iterations):
                if self.is_over:
                    return
                self._iterate()
                report(1)

    def rank(self) -> tuple[bool, float]:
        """Return a key that sorts better runs first."""
        return self._problem.is_spurious(self.model, self.statistics), -self.score.objective

    def result(self, model: Model, n_parameters: int) -> Fit[Model]:
        """Return the fit, for `model` or one equivalent to it, and warn if it stopped short."""
        from markovx._core.fit import Fit

        if not self.converged and self._limits.tolerance is not None and len(self.history) > 1:
            gain = (self.history[-1] - self.history[-2]) / max(self.score.n_observations, 1)
            warnings.warn(
                f"The fit stopped after max_iter={self._limits.max_iter} iterations, while it "
                f"still gained {gain:.2g} per observation and tolerance="
                f"{self._limits.tolerance:g}. Go on with fit.model.refit(x), or raise either.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return Fit(
            model=model,
            log_likelihood=self.score.log_likelihood,
            n_parameters=n_parameters,
            n_observations=self.score.n_observations,
            history=np.array(self.history),
            converged=self.converged,
        )

    def recast(
        self, problem: Problem[Other, Others], convert: Callable[[Model], Other]
    ) -> Run[Other, Others]:
        """Return this run as one of the same problem in another form."""
        run = Run(problem, convert(self.model), self._limits)
        run.start, run.score = convert(self.start), self.score
        run.history, run.converged = self.history, self.converged
        return run

    def _iterate(self) -> None:
        model, statistics = self._problem.maximize(self.model, self.statistics), self.statistics
        earlier, self._last_update = self._last_update, model
        if len(self.history) > _PLAIN_ITERATIONS and self._leap(earlier, model):
            return
        if len(self.history) < self._limits.max_iter:
            score, statistics = self._problem.expect(model)
        else:
            score = self._problem.score(model)
        self.accept(model, score, statistics)

    def _leap(self, earlier: Model, later: Model) -> bool:
        """Go beyond the latest update if that gains enough. So only a plain step ends a run."""
        if not isinstance(self._problem, Extrapolating):
            return False
        self._streak += 1
        model = self._problem.extrapolate(earlier, later, self._streak / (self._streak + 3))
        score, statistics = self._problem.expect(model)
        least = (self._limits.tolerance or 0) * score.n_observations
        if gains := score.objective - self.score.objective > least:
            self.accept(model, score, statistics)
        else:
            self._streak = 0
        return gains

    def accept(self, model: Model, score: Score, statistics: Statistics) -> None:
        """Take the outcome of one more iteration, and judge whether the run has converged."""
        gain = (score.objective - self.score.objective) / score.n_observations
        noise = _ROUNDING * abs(self.score.objective) / score.n_observations
        if not gain > -_GREATEST_FALL - noise:
            raise ModelError(
                f"Iteration {len(self.history)} lowered the objective from "
                f"{self.score.objective:.10g} to {score.objective:.10g}. An emission family's "
                "update() must maximise the expected log-likelihood of its statistics."
            )
        if gain >= 0:
            self.model, self.score, self.statistics = model, score, statistics
            self.history.append(score.objective)
        tolerance = self._limits.tolerance
        self.converged = gain < 0 or (tolerance is not None and gain <= tolerance)


def _one_by_one(runs: list[Run[Model, Statistics]], n_iterations: int) -> None:
    for run in runs:
        run.advance(n_iterations)


def race(
    problem: Problem[Model, Statistics],
    waves: Iterable[Iterable[Model]],
    limits: Limits,
    advance: Callable[[list[Run[Model, Statistics]], int], None] = _one_by_one,
    first_round: int = FIRST_ROUND,
) -> Run[Model, Statistics]:
    """Return the best run. Waves of starts race in turn, until two runs reach the best optimum.

    `advance` gives some runs a number of iterations each.
    """
    finalists: list[Run[Model, Statistics]] = []
    with progress(None, "Fitting", "round") as report:
        for starts in waves:
            runs = [Run(problem, start, limits) for start in starts]
            n_iterations = first_round
            while not all(run.is_over for run in runs):
                advance(runs, n_iterations)
                report(len(runs))
                runs = sorted(runs, key=Run.rank)[: max(len(runs) // 2, _FINALISTS)]
                if len(runs) == _FINALISTS or finalists:
                    best = min(runs + finalists, key=Run.rank)
                    runs = [run for run in runs if run is best or _may_catch_up(run, best, limits)]
                n_iterations = min(2 * n_iterations, _LONGEST_ROUND)
            finalists = sorted(finalists + runs, key=Run.rank)[:_FINALISTS]
            if len(finalists) > 1 and _is_near(finalists[1].score.objective, finalists[0]):
                break
    return finalists[0]


def _is_near(objective: float, best: Run[Model, Statistics]) -> bool:
    return objective >= best.score.objective - _SAME_OPTIMUM * best.score.n_observations


def _may_catch_up(
    run: Run[Model, Statistics], best: Run[Model, Statistics], limits: Limits
) -> bool:
    """Return whether a run would reach the best if it kept up its last gain to the end."""
    left = 0 if run.is_over else limits.max_iter + 1 - len(run.history)
    gain = run.history[-1] - run.history[-2] if left else 0.0
    return _is_near(run.history[-1] + left * gain, best)
