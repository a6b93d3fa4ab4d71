"""Fit an HMM to data alone: survey the data, race several starts, and order the states."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, cycle, islice, repeat
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import one_of, whole_number
from markovx._core.em import Limits, Run
from markovx._core.errors import ModelError
from markovx._core.fit import Fit
from markovx._core.observations import BadObservation, Observations, read_observations
from markovx._kernels.layout import Floats, Indices
from markovx.emissions.base import Emissions
from markovx.emissions.family import Family, as_family
from markovx.hmm.baum_welch import BaumWelch, LeapingBaumWelch, Updates
from markovx.hmm.counting import fit_emissions
from markovx.hmm.model import HMM
from markovx.hmm.regroup import regroup
from markovx.hmm.side_by_side import race_models
from markovx.hmm.starts import (
    SMOOTHING,
    Recipe,
    counted_emissions,
    diffuse_start,
    find_each,
    recipes,
)
from markovx.hmm.training_data import (
    EncodedData,
    RawChunks,
    kept_encoded,
    read_weights,
    require_steps,
    take_sample,
)

Topology = Literal["ergodic", "left-to-right"]

MAX_ERGODIC_STATES = 2048
MAX_CELLS = 1 << 27  # states times the numbers in one state's emissions

_LEAST_WAVE, _GREATEST_WAVE, _MOST_WAVES = 4, 16, 4
_SAMPLE_STEPS = 1 << 16
# Diffuse starts take long to show their worth, so they race apart, with a longer first round.
_N_DIFFUSE, _DIFFUSE_ROUND, _DIFFUSE_LIMITS = 8, 30, Limits(150, 1e-6)


def survey(
    x: Any, family: Family[Any], weights: Any
) -> tuple[Observations, Floats | None, Emissions]:
    """Return the data, its weights, and one-state emissions that can encode all of it."""
    shape = family.observation_shape(x)
    features = family.feature_names(x) if shape else None
    data = read_observations(x, shape, features)
    weights = read_weights(weights, x, data)
    require_steps(data, weights)
    chunks = RawChunks(data)
    try:
        return data, weights, family.blank(chunks, shape, features)
    except BadObservation as error:
        raise data.locate(error, chunks.offset) from None


def hold(family: Family[Any], blank: Emissions, data: Observations, n_states: int) -> Observations:
    """Return the data as the fit will hold it, unless the model would be too large."""
    if (cells := n_states * family.n_parameters(blank)) > MAX_CELLS:
        raise ModelError(
            f"{n_states:,} states would have {cells:,} emission parameters, and the limit is "
            f"{MAX_CELLS:,}. Use fewer states or symbols, or a simpler family."
        )
    return kept_encoded(data, blank)


def pool(
    family: Family[Any], blank: Emissions, data: Observations, weights: Floats | None
) -> Emissions:
    """Return the one-state emissions that fit all the data."""
    return fit_emissions(family.smoothed(SMOOTHING), blank, data, weights)


def sample_size(n_states: int) -> int:
    """Return the number of steps on which starts race, when the data has many more."""
    return max(_SAMPLE_STEPS, 1024 * n_states)


def check_search(n_states: int, topology: Topology, restarts: int | None) -> tuple[int, int | None]:
    """Return the numbers of states and of restarts, unless a fit cannot take these options."""
    n_states = whole_number(n_states, "n_states", least=1)
    one_of(topology, get_args(Topology), "topology")
    if topology == "ergodic" and n_states > MAX_ERGODIC_STATES:
        raise ModelError(
            f"n_states is {n_states:,}, and the limit is {MAX_ERGODIC_STATES:,} when every "
            "move is allowed. Build a sparse model, and refit it."
        )
    return n_states, None if restarts is None else whole_number(restarts, "restarts", least=1)


class Search:
    """The data of a fit from nothing, and the starts that race on it.

    If the data is large they race on `sample`, and `is_sampled` is true.
    """

    def __init__(
        self,
        x: Any,
        n_states: int,
        family: Family[Any],
        topology: Topology,
        restarts: int | None,
        weights: Any,
    ) -> None:
        self.family, self.topology = family, topology
        n_states, self._restarts = check_search(n_states, topology, restarts)
        self.n_states = n_states
        data, self.weights, self.blank = survey(x, family, weights)
        self.data = hold(family, self.blank, data, n_states)
        self._size = sample_size(n_states)
        self.is_sampled = topology == "ergodic" and data.n_steps > 2 * self._size

    @cached_property
    def pooled(self) -> Emissions:
        """The one-state emissions that fit all the data."""
        return pool(self.family, self.blank, self.data, self.weights)

    @cached_property
    def sample(self) -> tuple[EncodedData, Floats | None]:
        """Steps from all over the data, and the weights of their sequences."""
        return take_sample(self.data, self.weights, self.blank, self._size)

    def waves(self, rng: np.random.Generator) -> Iterator[Iterator[HMM]]:
        """Return the starts, made only when they are asked for."""
        family, n = self.family, self.n_states
        if self.topology == "left-to-right":
            cut = partial(_left_to_right, family, self.pooled, self.data, self.weights, n)
            starts = map(cut, chain([None], repeat(rng)))
            return (islice(starts, size) for size in self._wave_sizes(_LEAST_WAVE, 1))
        steps, ways = self.sample[0].values, recipes(self.sample[0].lengths, n)
        sizes = self._wave_sizes(max(min(4 * (n - 1), _GREATEST_WAVE), len(ways)), _MOST_WAVES)
        wave, turns = partial(ergodic_starts, family, self.blank, steps, n), cycle(ways)
        return (wave(list(islice(turns, size)), rng) for size in sizes)

    def all_waves(self, rng: np.random.Generator) -> Iterator[Iterator[HMM]]:
        """Return the same. Where emissions are probabilities, the best diffuse start joins them."""
        waves, count = self.waves(rng), self._restarts // 2 if self._restarts else _N_DIFFUSE
        has_choices = self.topology == "ergodic" and self.n_states > 1
        if not (count and has_choices and self.family.softness):
            return waves
        problem = LeapingBaumWelch(*self.sample, Updates(self.family, (), SMOOTHING))
        form = self.family, self.blank, self.sample[0].values, self.n_states
        starts = (diffuse_start(*form, rng) for _ in range(count))
        winner = race_models(problem, [starts], _DIFFUSE_LIMITS, _DIFFUSE_ROUND)
        return chain([chain(next(waves), [winner.model])], waves)

    def _wave_sizes(self, size: int, count: int) -> list[int]:
        if self.n_states == 1:
            return [1]
        return [self._restarts] if self._restarts else [size] * count


def fit(
    x: Any,
    n_states: int,
    emissions: Any,
    *,
    topology: Topology,
    restarts: int | None,
    weights: Any,
    smoothing: Any,
    limits: Limits,
    rng: np.random.Generator,
) -> Fit[HMM]:
    """Return the best fit from several starts."""
    family = as_family(emissions)
    updates = Updates(family, (), smoothing)
    search = Search(x, n_states, family, topology, restarts, weights)
    problem = trial = LeapingBaumWelch(search.data, search.weights, updates)
    if search.is_sampled:
        trial = LeapingBaumWelch(*search.sample, Updates(family, (), SMOOTHING))
    run = race_models(trial, search.all_waves(rng), limits)
    if topology == "ergodic":
        run = regroup(run, trial, search, limits, rng, blur=trial is problem)
    n_parameters = updates.n_parameters(run.start)
    if trial is not problem:
        run = Run(problem, run.model, limits)
        run.advance()
    model = run.model if topology == "left-to-right" else in_order(run.model, family)
    return run.result(model, n_parameters)


def refit(model: HMM, x: Any, updates: Updates, weights: Any, limits: Limits) -> Fit[HMM]:
    """Return the fit that EM reaches from `model`."""
    data = model._read(x)
    weights = read_weights(weights, x, data)
    require_steps(data, weights)
    if limits.max_iter > 1:
        data = kept_encoded(data, model.emissions)
    run = Run(BaumWelch(data, weights, updates), model, limits)
    run.advance()
    return run.result(run.model, updates.n_parameters(model))


def ergodic_starts(
    family: Family[Any],
    blank: Emissions,
    steps: NDArray[Any],
    n_states: int,
    ways: Sequence[Recipe],
    rng: np.random.Generator,
) -> Iterator[HMM]:
    """Yield starts whose states are clusters of windows, and last about as long as one."""
    found = find_each(family, blank, steps, n_states, ways, rng)
    for (window, _), emissions in zip(ways, found, strict=True):
        jumps = rng.dirichlet(np.full(n_states, 5.0), size=n_states)
        transitions = (1 - 1 / window) * np.eye(n_states) + jumps / window
        yield HMM(np.ones(n_states), transitions, emissions, normalize=True)


def _left_to_right(
    family: Family[Any],
    pooled: Emissions,
    data: Observations,
    weights: Floats | None,
    n_states: int,
    rng: np.random.Generator | None,
) -> HMM:
    """Return a start that gives each state a share of every sequence: equal, or else random."""
    shares = np.full(n_states, 1 / n_states) if rng is None else rng.dirichlet([4.0] * n_states)
    bounds = np.cumsum(shares)[:-1]

    def labeller(steps: slice) -> NDArray[Any]:
        positions = np.arange(steps.start, steps.stop)
        sequences = data.sequence_at(positions)
        elapsed = (positions - data.offsets[sequences]) / data.lengths[sequences]
        return bounds.searchsorted(elapsed, side="right")

    emissions = counted_emissions(family, pooled.take([0] * n_states), data, weights, labeller)
    leave = np.minimum(np.count_nonzero(data.lengths) / (shares * data.n_steps), 0.5)
    leave[-1] = 0
    if n_states <= 64:
        transitions: Any = np.diag(1 - leave) + np.diag(leave[:-1], 1)
    else:
        from scipy.sparse import diags_array

        transitions = diags_array([1 - leave, leave[:-1]], offsets=[0, 1])
    return HMM(np.arange(n_states) == 0, transitions, emissions)


def state_order(emissions: Emissions, family: Family[Any]) -> Indices:
    """Order the states by the family's keys. Keys that differ only by noise count as equal."""
    keys = family.sort_keys(emissions)
    ranks = []
    for column in keys.T:
        order = np.argsort(column)
        steps = np.diff(column[order], prepend=column[order[0]]) > 1e-3 * np.abs(column).max()
        ranks.append(np.cumsum(steps)[np.argsort(order)])
    return np.asarray(np.lexsort([keys[:, 0], *ranks[::-1]]))


def in_order(model: HMM, family: Family[Any]) -> HMM:
    """Return the same model, with its states in `state_order`."""
    order = state_order(model.emissions, family)
    transitions = np.asarray(model.transitions)[np.ix_(order, order)]
    return HMM(model.initial[order], transitions, model.emissions.take(order))
