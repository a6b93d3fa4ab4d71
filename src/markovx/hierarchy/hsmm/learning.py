"""Fit an HSMM from data alone, from labels, or from a model.

An HMM is far cheaper to search, and finds the emissions. The runs of its best path give the first
durations. Geometric durations tend to break long visits up, so a second start doubles them.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import check_result_size, whole_number
from markovx._core.em import Limits, Run, race
from markovx._core.errors import DataError, ModelError
from markovx._core.fit import Fit
from markovx._core.observations import Observations
from markovx.durations import Durations, Geometric, NegativeBinomial, Poisson, Table
from markovx.emissions.family import as_family
from markovx.hierarchy.hsmm.expectation import SemiMarkovEM
from markovx.hierarchy.hsmm.model import HSMM
from markovx.hmm import labeled, learning
from markovx.hmm.baum_welch import BaumWelch, Updates
from markovx.hmm.given_paths import encode_paths, read_paths
from markovx.hmm.model import HMM
from markovx.hmm.regroup import regroup
from markovx.hmm.side_by_side import race_models
from markovx.hmm.starts import SMOOTHING
from markovx.hmm.training_data import kept_encoded, read_weights, require_steps
from markovx.hmm.viterbi import viterbi

_N_STARTS = 4
_SEARCH = Limits(200, 1e-6)
_GLANCE = Limits(3, None)


class Form:
    """What the user has chosen about the durations of the model to fit."""

    def __init__(self, family: Any, max_duration: int | None, censored: bool) -> None:
        if not any(family is known for known in (Geometric, NegativeBinomial, Poisson, Table)):
            raise ModelError(
                f"durations is {family!r}, but must be a family, such as mx.durations.Poisson. "
                "To start from a model, use model.refit(x)."
            )
        if max_duration is not None:
            max_duration = whole_number(max_duration, "max_duration", least=1)
            if family is not Table:
                raise ValueError(
                    f"max_duration is the width of a table, and {family.__name__} durations have "
                    "no limit. Leave it out, or pass durations=mx.durations.Table."
                )
        self._family: type[Durations] = family
        self._width, self._censored = max_duration, censored

    def check_labels(self, codes: NDArray[Any], model: HMM, data: Observations) -> None:
        """Raise a DataError if the labels show a visit that is longer than the table."""
        states, lengths = _runs(codes, data)
        lengths *= states < model.n_states
        if self._width is not None and lengths[i := lengths.argmax()] > self._width:
            raise DataError(
                f"The labels stay in {model.states[states[i]]!r} for {lengths[i]:,} steps, but "
                f"max_duration is {self._width:,}. Raise it, or leave it out."
            ) from None

    def starts(
        self, model: HMM, path: NDArray[Any], data: Observations, *, is_ergodic: bool = True
    ) -> Iterator[HSMM]:
        """Yield models like an HMM: with the durations of a path's runs, and with twice those."""
        n = model.n_states
        if is_ergodic:
            moves = np.asarray(model.transitions) + SMOOTHING / n
            model = model.replace(initial=np.ones(n), transitions=moves, normalize=True)
        sources, targets, weights = model._transitions.edges()
        jumps = model._transitions.reestimated(weights * (sources != targets)).value
        states, lengths = _runs(path, data)
        width = self._width or min(2 * int(lengths.max()), int(data.lengths.max()))
        check_result_size(256 * n * width, "The table of durations")
        for stretch in (1, 2):
            counts = np.zeros((n, width))
            np.add.at(counts, (states, np.minimum(stretch * lengths, width) - 1), 1)
            durations = self._family.guess(counts + counts.sum(axis=0) * (SMOOTHING / len(states)))
            yield HSMM(
                model.initial,
                jumps,
                durations,
                model.emissions,
                states=model._parameters()["states"],
                censored=self._censored,
            )


def fit(
    x: Any,
    n_states: int,
    emissions: Any,
    form: Form,
    *,
    topology: learning.Topology,
    restarts: int | None,
    weights: Any,
    smoothing: Any,
    limits: Limits,
    rng: np.random.Generator,
) -> Fit[HSMM]:
    """Return the best fit from several starts."""
    n_starts = _N_STARTS if restarts is None else whole_number(restarts, "restarts", least=1)
    family, is_ergodic = as_family(emissions), topology == "ergodic"
    search = learning.Search(x, n_states, family, topology, None, weights)
    data, problem = search.data, SemiMarkovEM(search.data, search.weights, family, (), smoothing)
    steps = search.sample if search.is_sampled else (data, search.weights)
    plain = BaumWelch(*steps, Updates(family, (), SMOOTHING))

    def near(model: HMM) -> Iterator[HSMM]:
        path = np.asarray(viterbi(model._engine, data, "mask")[0])
        return form.starts(model, path, data, is_ergodic=is_ergodic)

    def starts() -> Iterator[HSMM]:
        best = race_models(plain, search.all_waves(rng), _SEARCH)
        yield from near((regroup(best, plain, search, _SEARCH, rng) if is_ergodic else best).model)
        # The HMM's optimum need not be near the HSMM's, so the others are left rough.
        while True:
            for wave in search.waves(rng):
                for start in wave:
                    (rough := Run(plain, start, _GLANCE)).advance()
                    yield next(near(rough.model))

    run = race(problem, [islice(starts(), n_starts)], limits)
    order = learning.state_order(run.model.emissions, family)
    return run.result(
        _sorted(run.model, order) if is_ergodic else run.model, problem.n_parameters(run.start)
    )


def fit_labeled(
    x: Any,
    labels: Any,
    emissions: Any,
    form: Form,
    *,
    states: Iterable[Hashable] | None,
    weights: Any,
    smoothing: Any,
    limits: Limits,
) -> Fit[HSMM]:
    """Return the fit to observations and their labels, of which any may be missing."""
    family = as_family(emissions)
    model = labeled.fit_labeled(
        x, labels, family, states=states, weights=weights, smoothing=SMOOTHING, limits=_GLANCE
    ).model
    data = model._read(x)
    codes = encode_paths(read_paths(labels, x, data, "the labels"), model._states)
    problem, data = _problem(model, x, weights, family=family, smoothing=smoothing, labels=codes)
    path = np.where(codes < model.n_states, codes, viterbi(model._engine, data, "mask")[0])
    try:
        run = Run(problem, next(form.starts(model, path, data)), limits)
        run.advance()
    except DataError:
        form.check_labels(codes, model, data)
        raise
    return run.result(run.model, problem.n_parameters(run.start))


def refit(
    model: HSMM, x: Any, *, fixed: Any, weights: Any, smoothing: Any, limits: Limits
) -> Fit[HSMM]:
    """Return the fit that EM reaches from `model`."""
    family = model.emissions._family()
    problem, _ = _problem(model._jumps, x, weights, fixed, family=family, smoothing=smoothing)
    run = Run(problem, model, limits)
    run.advance()
    return run.result(run.model, problem.n_parameters(model))


def _problem(
    model: HMM, x: Any, weights: Any, fixed: Any = (), **options: Any
) -> tuple[SemiMarkovEM, Observations]:
    data = model._read(x)
    weights = read_weights(weights, x, data)
    require_steps(data, weights)
    data = kept_encoded(data, model.emissions)
    return SemiMarkovEM(data, weights, fixed=fixed, **options), data


def _runs(path: NDArray[Any], data: Observations) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the state and the length of each run in some paths, which lie end to end."""
    is_bound = np.append(np.diff(path, prepend=path[:1]) != 0, True)
    is_bound[data.offsets] = True
    bounds = np.flatnonzero(is_bound)
    return path[bounds[:-1]], np.diff(bounds)


def _sorted(model: HSMM, order: NDArray[np.intp]) -> HSMM:
    return model.replace(
        initial=model.initial[order],
        transitions=np.asarray(model.transitions)[np.ix_(order, order)],
        durations=model.durations.take(order),
        emissions=model.emissions.take(order),
    )
