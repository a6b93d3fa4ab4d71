"""Fit a hierarchy of a given shape to data alone.

Each start comes from a flat HMM with as many states, fitted roughly from one of its own starts. Its
states are split into equal groups, and these into smaller ones, so that as few of its moves as
possible cross between groups. The moves within, into and out of a group then give its level.

Where emissions are probabilities they overlap, and a flat model's many moves fit noise that hides
the groups. So there, more starts deal the states out at random, and EM shapes them in their groups.

EM cannot take a state to another sub-model, or to another regime. So the winner is flattened, has
states merged and split as an HMM's are, and is grouped afresh, for as long as that helps.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from itertools import chain
from math import prod
from typing import Any

import numpy as np

from markovx._core.arguments import whole_number
from markovx._core.em import Limits, Run, race
from markovx._core.errors import ModelError
from markovx._core.fit import Fit
from markovx._core.observations import Observations
from markovx._kernels.layout import Floats, Indices
from markovx.durations.base import Durations
from markovx.durations.geometric import Geometric
from markovx.emissions.base import Emissions
from markovx.emissions.family import as_family
from markovx.hierarchy.hhmm.learning import Counts, NestedEM, Updates, refit
from markovx.hierarchy.hhmm.level import Level
from markovx.hierarchy.hhmm.model import HHMM
from markovx.hierarchy.hhmm.tree import Parameters, Tree
from markovx.hmm import baum_welch, learning
from markovx.hmm.baum_welch import BaumWelch
from markovx.hmm.model import HMM
from markovx.hmm.regroup import regroup

_SEARCH = Limits(200, 1e-6)
_ROUGH = Limits(24, 1e-5)
_ROUGH_SMOOTHING = 0.1  # so that the starts rule nothing out
_LEAST_GAIN = 1e-4  # per observation, for a regrouping to have helped
_SHARES = 0.01, 0.2, 0.6  # of random moves, for each regrouping
_N_SEARCHES = 4
_DEALS = 2  # of each flat start's states
_DEALT_ITERATIONS, _DEALT_KEPT = 60, 4  # such starts take long to show their worth
_CROSSING = 0.1  # their moves out of a group, for each one within it
_MEANS_IN_TABLE = 8


def fit(
    x: Any,
    shape: Sequence[int],
    emissions: Any,
    durations: type[Durations] | None,
    censored: bool,
    limits: Limits,
    rng: np.random.Generator,
    *,
    restarts: int | None,
    weights: Any,
    smoothing: Any,
) -> Fit[HHMM]:
    """Return the best fit from several starts."""
    family, shape = as_family(emissions), _read_shape(shape)
    if durations is not None and not (
        isinstance(durations, type) and issubclass(durations, Durations)
    ):
        raise ModelError(
            f"durations is {durations!r}, but must be a class, as mx.durations.Poisson."
        )
    search = learning.Search(x, prod(shape), family, "ergodic", restarts, weights)
    data, weights = search.data, search.weights
    alike = np.ones((search.n_states,) * 2), np.arange(search.n_states)
    copies = search.pooled.take([0] * search.n_states)
    model = HHMM(_even(*alike, shape, copies), censored=censored)
    updates = Updates(model._tree, family, (), smoothing)
    best = _search(model, search, shape, updates, limits, rng)
    run = Run(NestedEM(model._compiler, data, weights, updates), best.model, limits)
    run.advance()
    n_parameters = updates.n_parameters(best.start)
    keys = family.sort_keys(run.model.emissions)[:, 0]
    root = _tidied(model._tree.rebuild(run.model), keys, durations, int(data.lengths.max()))
    model = HHMM(root, censored=censored)
    if durations is not None:
        updates = Updates(model._tree, family, (), smoothing)
        run = refit(model._compiler, data, weights, updates, limits)
        model, n_parameters = model._with(run.model), updates.n_parameters(run.start)
    return run.result(model, n_parameters)  # type: ignore[arg-type, return-value]


def _search(
    form: HHMM,
    search: learning.Search,
    shape: tuple[int, ...],
    updates: Updates,
    limits: Limits,
    rng: np.random.Generator,
) -> Run[Parameters, Counts]:
    """Return the best run for a hierarchy of this form, near enough to its optimum to tell."""
    trial: tuple[Observations, Floats | None] = search.data, search.weights
    if search.is_sampled:
        trial = search.sample
    if search.is_sampled or search.family.softness:
        updates = Updates(form._tree, search.family, (), _ROUGH_SMOOTHING)
    rough = BaumWelch(*trial, baum_welch.Updates(search.family, (), _ROUGH_SMOOTHING))
    problem, start = NestedEM(form._compiler, *trial, updates), partial(_start, rough, shape, rng)
    limits = Limits(min(limits.max_iter, _SEARCH.max_iter), _SEARCH.tolerance)
    waves = search.waves(rng)
    first = list(next(waves))
    run = race(problem, (map(start, wave) for wave in chain([first], waves)), limits)
    if search.family.softness:
        run = min(run, _race_dealt(problem, first, shape, limits, rng), key=Run.rank)
    for _ in range(search.n_states):
        flat = form._with(run.model).flatten()
        flats = [_loosened(flat, share) for share in _SHARES]
        flats.append(regroup(Run(rough, flats[0], _ROUGH), rough, search, _ROUGH, rng).model)
        again = race(problem, [map(start, flats)], limits)
        gain = (again.score.objective - run.score.objective) / run.score.n_observations
        run = min(run, again, key=Run.rank)
        if run is not again or gain < _LEAST_GAIN:
            break
    return run


def _read_shape(shape: Any) -> tuple[int, ...]:
    sizes = tuple(shape) if np.iterable(shape) else ()
    if not sizes:
        raise ValueError(f"shape is {shape!r}, but must list each level's states, as (2, 3) does.")
    sizes = tuple(whole_number(n, f"shape[{k}]", least=1) for k, n in enumerate(sizes))
    if 1 in sizes[:-1]:
        raise ValueError(f"shape is {sizes}, but a level of one sub-model adds nothing. Drop it.")
    if prod(sizes) > learning.MAX_ERGODIC_STATES:
        raise ModelError(
            f"shape is {sizes}, which has {prod(sizes):,} states, and the limit is "
            f"{learning.MAX_ERGODIC_STATES:,}. Build a hierarchy, and refit it."
        )
    return sizes


def _start(
    rough: BaumWelch, shape: tuple[int, ...], rng: np.random.Generator, flat: HMM
) -> Parameters:
    """Return the hierarchy that is nearest to a flat model, once that is roughly fitted."""
    run = Run(rough, flat, _ROUGH)
    run.advance()
    flows = np.full((flat.n_states, flat.n_states), _ROUGH_SMOOTHING)
    flows[run.statistics.model._transitions.edges()[:2]] += run.statistics.transitions
    order = _grouped(flows + flows.T, rng.permutation(flat.n_states), shape, rng)
    return Tree(_even(flows, order, shape, run.model.emissions)).parameters


def _race_dealt(
    problem: NestedEM,
    flats: Sequence[HMM],
    shape: tuple[int, ...],
    limits: Limits,
    rng: np.random.Generator,
) -> Run[Parameters, Counts]:
    """Return the best run from hierarchies that have flat starts' states in random groups."""
    n, runs = prod(shape), []
    flows = np.ones((n, n))
    for depth, size in enumerate(shape[:-1], 1):
        groups = np.arange(n) // prod(shape[depth:])
        flows[groups[:, np.newaxis] != groups] *= _CROSSING / (size - 1)
    for flat in [*flats] * _DEALS:
        emissions = flat.emissions.take(rng.permutation(n))
        root = _even(flows * rng.uniform(0.5, 1.5, (n, n)), np.arange(n), shape, emissions)
        runs.append(Run(problem, Tree(root).parameters, limits))
        runs[-1].advance(_DEALT_ITERATIONS)
        runs = sorted(runs, key=Run.rank)[:_DEALT_KEPT]
    return race(problem, [[run.model for run in runs]], limits)


def _loosened(flat: HMM, share: float) -> HMM:
    """Return a model that makes a share of its moves at random, so that none is ruled out."""
    moves = np.full((flat.n_states, flat.n_states), share / flat.n_states)
    sources, targets, probabilities = flat._transitions.edges()
    moves[sources, targets] += (1 - share) * probabilities
    return HMM(np.ones(flat.n_states), moves, flat.emissions, normalize=True)


def _grouped(
    ties: Floats, states: Indices, shape: Sequence[int], rng: np.random.Generator
) -> Indices:
    """Order some states so that each level's groups are consecutive, and closely tied within."""
    if len(shape) == 1:
        return states
    own = ties[np.ix_(states, states)] * (1 - np.eye(len(states)))
    even = np.arange(len(states)) % shape[0]
    tried = (_swapped(own, rng.permutation(even)) for _ in range(_N_SEARCHES))
    groups = max(tried, key=lambda found: own[found[:, np.newaxis] == found].sum())
    return np.concatenate(
        [_grouped(ties, states[groups == g], shape[1:], rng) for g in range(shape[0])]
    )


def _swapped(ties: Floats, groups: Indices) -> Indices:
    """Swap the best two states between groups, while that helps (Kernighan and Lin, 1970)."""
    while True:
        to_group = (ties @ np.eye(groups.max() + 1)[groups])[:, groups]
        moves = to_group - to_group.diagonal()[:, np.newaxis]
        gains = moves + moves.T - 2 * ties
        i, j = np.unravel_index(gains.argmax(), gains.shape)
        if gains[i, j] <= 1e-9 * ties.max():
            return groups
        groups[[i, j]] = groups[[j, i]]


def nest(flows: Floats, ways: Mapping[int, tuple[Hashable, ...]], emissions: Emissions) -> Level:
    """Return the level of some flat states, given the way down to each and the moves among all."""
    below: dict[Hashable, dict[int, tuple[Hashable, ...]]] = {}
    for state, way in ways.items():
        below.setdefault(way[0], {})[state] = way[1:]
    members = np.zeros((len(below), len(flows)))
    for row, own in zip(members, below.values(), strict=True):
        row[list(own)] = 1
    outside, onward = 1 - members.sum(axis=0), members @ flows
    entries = members @ (outside @ flows) if outside.any() else members @ flows.sum(axis=0)
    moves, leaving = onward @ members.T, onward @ outside
    is_inner = np.array([any(own.values()) for own in below.values()])
    moves[is_inner, is_inner] = 0
    children: Any = (
        [
            nest(flows, own, emissions) if inner else emissions.take(list(own))
            for own, inner in zip(below.values(), is_inner, strict=True)
        ]
        if is_inner.any()
        else emissions.take(list(ways))
    )
    exits = leaving / (leaving + moves.sum(axis=1))
    return Level(entries, moves, exits, children, states=list(below), normalize=True)


def _even(flows: Floats, order: Indices, shape: Sequence[int], emissions: Emissions) -> Level:
    """Return the hierarchy whose levels are consecutive groups of flat states in this order."""
    return nest(flows, dict(zip(order.tolist(), np.ndindex(*shape), strict=True)), emissions)


def _tidied(level: Level, keys: Floats, durations: type[Durations] | None, longest: int) -> Level:
    """Sort each level by the mean `keys` of its flat states, and turn self-moves into durations."""
    keys = keys.reshape(level.n_states, -1)
    order = np.argsort(keys.mean(axis=1), kind="stable")
    if level._is_block:
        children = level.children.take(order)
    else:
        children = [_tidied(level.children[i], keys[i], durations, longest) for i in order]
    moves = np.asarray(level.transitions)[np.ix_(order, order)]
    level = Level(level.initial[order], moves, level.exits[order], children)
    return _timed(level, durations, longest) if durations and level._is_block else level


def _timed(level: Level, durations: type[Durations], longest: int) -> Level:
    """Return a level whose states last about as long, without moving to themselves."""
    moves = np.asarray(level.transitions) * (1 - level.exits)[:, np.newaxis] + 1e-6
    np.fill_diagonal(moves, 0)
    exits = level.exits + 1e-6 * level.exits.any()
    leave = np.clip(moves.sum(axis=1) + exits, 1 / longest, 1)
    width = min(int(_MEANS_IN_TABLE / leave.min()), longest)
    guessed = durations.guess(Geometric(leave).pmf(width))
    if level.n_states == 1:
        return level.replace(exits=float(exits[0] > 0), transitions=[[1]], durations=guessed)
    exits = exits / (moves.sum(axis=1) + exits)
    return level.replace(transitions=moves, exits=exits, durations=guessed, normalize=True)
