"""Baum-Welch over a collection: workers make the E step, and the M step runs here.

An iteration sends the model to each worker, and each partition's sufficient statistics up a tree.
Neither grows with the data.
"""

from __future__ import annotations

import operator
import warnings
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import generator_of
from markovx._core.em import MAX_ITER, TOLERANCE, Limits, Run, Score
from markovx._core.errors import ConvergenceWarning, DataError, ModelError
from markovx._core.fit import Fit
from markovx._core.observations import read_observations
from markovx._core.sequences import Sequences
from markovx.distributed.partitions import Partitions
from markovx.distributed.reading import partitions_of
from markovx.distributed.symbols import with_symbols
from markovx.emissions.family import Family, as_family
from markovx.hmm.baum_welch import Updates
from markovx.hmm.learning import Topology, check_search, in_order, sample_size
from markovx.hmm.model import HMM
from markovx.hmm.starts import SMOOTHING
from markovx.hmm.statistics import Statistics

if TYPE_CHECKING:
    from markovx._core.sampling import Seed
    from markovx.emissions.base import Emissions

_LEAST_STRETCH = 1 << 10  # steps that a sample takes from a partition, however many there are


def refit(
    model: HMM,
    x: Any,
    *,
    fixed: str | Iterable[str] = (),
    smoothing: Any = 0.0,
    max_iter: int = MAX_ITER,
    tolerance: float | None = TOLERANCE,
) -> Fit[HMM]:
    """Run `HMM.refit` on a Dask collection, now.

    Every iteration computes the collection again, so ``persist()`` one that the workers can hold.

    Examples
    --------
    >>> import dask.array, markovx as mx
    >>> casino = mx.examples.casino()
    >>> rolls = dask.array.from_array(casino.sample(200, count=40, rng=0).observations, 10)
    >>> mx.distributed.refit(casino, rolls, fixed="emissions").converged
    True
    """
    if not isinstance(model, HMM):
        raise ModelError(f"refit needs an HMM to start from, not {model!r}.")
    return _run(
        partitions_of(x), model, model._updates(fixed, smoothing), Limits(max_iter, tolerance)
    )


def fit(
    x: Any,
    n_states: int,
    emissions: type[Emissions] | Family[Any],
    *,
    topology: Topology = "ergodic",
    restarts: int | None = None,
    smoothing: Any = 0.0,
    max_iter: int = MAX_ITER,
    tolerance: float | None = TOLERANCE,
    rng: Seed = None,
) -> Fit[HMM]:
    """Run `HMM.fit` on a Dask collection, now.

    The starts race here, on a sample from every partition. The winner is refitted to all the data.

    Examples
    --------
    >>> import dask.bag, markovx as mx
    >>> x = dask.bag.from_sequence([[0.1, -0.2, 0.0, 0.3, 5.2, 4.9, 5.1, 4.6]] * 5)
    >>> fit = mx.distributed.fit(x, 2, mx.emissions.Gaussian, rng=0)
    >>> fit.model.emissions.means.round(2).tolist()
    [0.05, 4.95]
    """
    data, family, limits = partitions_of(x), as_family(emissions), Limits(max_iter, tolerance)
    n_states, restarts = check_search(n_states, topology, restarts)
    rng = generator_of(rng)
    Updates(family, (), smoothing)  # refuses bad smoothing before any pass over the data
    sample = _sample(data, sample_size(n_states), whole=topology == "left-to-right")
    family = with_symbols(family, data, sample)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # only a start
        start = HMM.fit(
            sample,
            n_states,
            family,
            topology=topology,
            restarts=restarts,
            smoothing=SMOOTHING,
            rng=rng,
        ).model
    return _run(data, start, Updates(family, (), smoothing), limits, sort=topology == "ergodic")


class _SpreadBaumWelch:
    """The EM driver's problem, for data that stays on the workers."""

    def __init__(self, data: Partitions, updates: Updates) -> None:
        self._data, self._updates = data, updates

    def expect(self, model: HMM) -> tuple[Score, Statistics]:
        found = replace(self._data.fold(partial(_statistics, model), operator.add), model=model)
        prior = self._updates.log_prior(model)
        return Score(found.log_likelihood, prior, found.n_observations), found

    def score(self, model: HMM) -> Score:
        return self.expect(model)[0]

    def maximize(self, model: HMM, statistics: Statistics) -> HMM:
        return self._updates.apply(model, statistics)

    def is_spurious(self, model: HMM, statistics: Statistics) -> bool:
        return False  # this ranks runs, and there is only one


def _run(
    data: Partitions, start: HMM, updates: Updates, limits: Limits, *, sort: bool = False
) -> Fit[HMM]:
    run = Run(_SpreadBaumWelch(data, updates), start, limits)
    run.advance()
    model = in_order(run.model, updates.family) if sort else run.model
    return run.result(model, updates.n_parameters(start))


def _statistics(model: HMM, x: Sequences) -> Statistics:
    """Return the statistics without their model, which would double what is sent."""
    return replace(model.statistics(x), model=None)  # type: ignore[arg-type]


def _sample(data: Partitions, n_steps: int, *, whole: bool) -> Sequences:
    """Return about `n_steps`, in equal shares from the partitions."""
    share = max(n_steps // len(data.parts()[0]), _LEAST_STRETCH)
    found = data.fold(partial(_take, share, whole), operator.add)
    if not found:
        raise DataError("There is no step in the data, so there is nothing to fit.")
    columns = next((part.columns for part in found if part.columns is not None), None)
    sample = Sequences([steps for part in found for steps in _aligned(part, columns)])
    return sample.with_values(sample.values, columns=columns)


def _aligned(x: Sequences, columns: Sequence[Hashable] | None) -> Sequences:
    """Put named columns in this order, which partitions need not share."""
    steps = read_observations(x, x.values.shape[1:], columns).sequences(0, len(x))
    return Sequences(steps, x.lengths)


def _take(n_steps: int, whole: bool, x: Sequences) -> list[Sequences]:
    """Return evenly spaced sequences of about `n_steps` in all, cut short unless `whole`."""
    filled = np.flatnonzero(x.lengths)
    if not len(filled):
        return []
    chosen = filled[:: max(len(x.values) // n_steps, 1)].tolist()
    taken = Sequences([x[i][: None if whole else n_steps] for i in chosen])
    return [taken.with_values(taken.values.copy(), columns=x.columns)]
