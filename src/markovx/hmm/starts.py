"""Starts for EM: counted from labels, or found by clustering windows of the data.

Single steps tell apart states whose emissions differ much. States that differ a little but last
long, as in a genome, show only in long windows. So each start clusters windows of one length,
and the starts go through all the lengths that the data allows.

The clustering asks a family only for likelihoods and updates, so it serves every family. It
begins with too many clusters, and drops those that the rest can best stand in for. Windows that
are still badly explained then seed new clusters, which have to earn their place likewise.
On small data many starts go at once, their clusters side by side in one set of emissions.

Clusters of symbols are the symbols themselves, so they miss states that share their symbols and
differ in what comes next. EM finds those from diffuse starts, whose states are all nearly alike.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import ceil, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovx._core.observations import Observations
from markovx._kernels.layout import Floats, Indices
from markovx.emissions.base import Emissions, Encoded
from markovx.emissions.family import Family
from markovx.hmm.counting import Labeller, count_moves, fit_emissions
from markovx.hmm.engine import log_table
from markovx.hmm.model import HMM
from markovx.hmm.training_data import EncodedData

SMOOTHING = 0.01
"""Pseudo-counts that keep a start, or a fit to a sample, from ruling anything out."""

_BACKGROUND = 0.25  # steps' worth of all the data
_CELLS = 1 << 18  # steps times clusters
_MOST_WINDOWS = 2048
_LEAST_WINDOWS_PER_CLUSTER = 8
_FEW_STATES = 3  # so few that the first seeds will not miss one in start after start
_STEPS_PER_OUTCOME = 4
_WORST_SCORE = -1e100


class Recipe(NamedTuple):
    """A start's window length, and how many steps' worth of all the data joins each cluster."""

    window: int
    background: float


def counted_emissions(
    family: Family[Any],
    near: Emissions,
    data: Observations,
    weights: Floats | None,
    labeller: Labeller,
) -> Emissions:
    """Return emissions like `near` that fit each state's steps, and rule nothing out."""
    gentle = family.smoothed(SMOOTHING)
    return fit_emissions(gentle, near, data, weights, labeller, _BACKGROUND / data.n_steps)


def counted_start(
    family: Family[Any],
    near: Emissions,
    data: Observations,
    weights: Floats | None,
    labels: NDArray[Any],
) -> HMM:
    """Return a model that fits the steps whose states are known, and rules nothing out."""
    n = near.n_states
    starts, moves = count_moves(data, weights, labels, n)
    emissions = counted_emissions(family, near, data, weights, labels.__getitem__)
    return HMM(starts + 1 / n, moves + 1 / n, emissions, normalize=True)


def diffuse_start(
    family: Family[Any], blank: Emissions, steps: Encoded, n_states: int, rng: np.random.Generator
) -> HMM:
    """Return a start whose states each fit some random steps, and so differ only by chance."""
    outcomes = (family.n_parameters(blank) + 1) / prod(blank.shape)  # of one feature
    size = min(ceil(_STEPS_PER_OUTCOME * outcomes), len(steps))
    drawn = steps[rng.integers(len(steps), size=size * n_states)]
    data, labels = EncodedData(drawn, np.array([len(drawn)]), str), np.arange(len(drawn)) // size
    gentle, copies = family.smoothed(SMOOTHING), blank.take([0] * n_states)
    emissions = fit_emissions(gentle, copies, data, None, labels.__getitem__, 0.2 / n_states)
    moves = rng.dirichlet(np.full(n_states, 5.0), size=n_states)
    return HMM(np.full(n_states, 1 / n_states), moves, emissions)


def recipes(lengths: Indices, n_states: int) -> list[Recipe]:
    """Return windows of 1, 4, 16, ... steps, up to what leaves each state several of them."""
    longest = min(int(lengths.max()), int(lengths.sum()) // (6 * n_states))
    windows = [4**k for k in range(max(longest, 1).bit_length() + 1 >> 1)]
    # The first has next to no background, in which one wild value would blur every cluster.
    return [Recipe(1, 1e-100), *(Recipe(window, _BACKGROUND) for window in windows)]


def find_emissions(
    family: Family[Any],
    blank: Emissions,
    steps: Encoded,
    n_states: int,
    recipe: Recipe,
    rng: np.random.Generator,
) -> Emissions:
    """Return emissions for `n_states` clusters of windows. `blank` has one state."""
    n_seeds, window = _n_seeds(n_states), recipe.window
    wanted = max(
        min(_CELLS // (n_seeds * window), _MOST_WINDOWS), _LEAST_WINDOWS_PER_CLUSTER * n_seeds
    )
    chosen = rng.permutation(len(steps) // window)[:wanted]
    rows = (chosen[:, np.newaxis] * window + np.arange(window)).ravel()
    return _Windows(family, blank, steps[rows], [recipe]).cluster(n_states, rng)


def find_each(
    family: Family[Any],
    blank: Emissions,
    steps: Encoded,
    n_states: int,
    ways: Sequence[Recipe],
    rng: np.random.Generator,
) -> Iterator[Emissions]:
    """Yield emissions as `find_emissions` would, for each recipe."""
    at_once = _CELLS // (_n_seeds(n_states) * max(len(steps), family.n_parameters(blank)))
    if at_once < 2 or len(steps) > _MOST_WINDOWS or not family.is_statewise:
        yield from (find_emissions(family, blank, steps, n_states, way, rng) for way in ways)
        return
    for first in range(0, len(ways), at_once):
        found = _Windows(family, blank, steps, ways[first : first + at_once]).cluster(n_states, rng)
        yield from map(found.take, np.arange(found.n_states).reshape(-1, n_states))


def _n_seeds(n_states: int) -> int:
    return 3 * n_states + 2


class _Windows:
    """The same steps cut into windows by each of some recipes, which cluster their own.

    Labels and scores have a row for each window, recipe by recipe. A label of -1 is no cluster.
    """

    def __init__(
        self, family: Family[Any], blank: Emissions, steps: Encoded, ways: Sequence[Recipe]
    ) -> None:
        self._family, self._blank, self._steps = family.smoothed(SMOOTHING), blank, steps
        self._lengths = [way.window for way in ways]
        counts = len(steps) // np.array(self._lengths)
        ends = np.cumsum(counts)
        self._rows = list(map(slice, (ends - counts).tolist(), ends.tolist()))
        self._owners = np.repeat(np.arange(len(ways)), counts)
        self._backgrounds = np.repeat([[way.background / len(steps)] for way in ways], counts, 0)
        # Each step's window by each recipe. The steps left over go with the last.
        places = np.arange(len(steps))[:, np.newaxis] // self._lengths
        self._windows = np.minimum(places + (ends - counts), ends - 1)
        self._copies: dict[int, Emissions] = {}

    def cluster(self, n: int, rng: np.random.Generator) -> Emissions:
        """Return the emissions of each recipe's `n` clusters in turn."""
        labels, odds = np.full(len(self._owners), -1), np.ones(len(self._owners))
        labels = self._reduce(*self._seed(labels, 0, odds, _n_seeds(n), rng), n)
        if n > _FEW_STATES:
            fits = self._scores(labels, n).max(axis=1)
            for rows in self._rows:
                misfit = np.maximum(np.median(fits[rows]) - fits[rows], 0)
                odds[rows] = (misfit / (misfit.max() or 1)) ** 2
            labels = self._reduce(*self._seed(labels, n, odds, n + 1, rng), n)
        return self._fit(labels, n, self._family.softness, rng)

    def _seed(
        self, labels: Indices, n_clusters: int, odds: Floats, count: int, rng: np.random.Generator
    ) -> tuple[Indices, int]:
        """Add `count` clusters, each of one window drawn with the given odds, while any is left."""
        keys, labels = rng.exponential(size=len(odds)) / (odds + 1e-12), labels.copy()
        for rows in self._rows:
            seeds = keys[rows].argsort()[:count]
            labels[rows][seeds] = np.arange(n_clusters, n_clusters + len(seeds))
        return labels, n_clusters + count

    def _reduce(self, labels: Indices, n_clusters: int, target: int) -> Indices:
        """Halve the number of surplus clusters until none is left, refitting each time."""
        labels = self._scores(labels, n_clusters).argmax(axis=1)
        while True:
            scores = self._scores(labels, n_clusters)
            if n_clusters == target:
                return np.asarray(scores.argmax(axis=1))
            n_clusters = (n_clusters + target) // 2
            labels = _among_most_useful(scores, self._owners, n_clusters)

    def _fit(
        self,
        labels: Indices,
        n_clusters: int,
        softness: float = 0.0,
        rng: np.random.Generator | None = None,
    ) -> Emissions:
        """Fit each cluster, with a little of all the steps so that a small one is no spike."""
        backgrounds = softness / n_clusters + self._backgrounds
        weights = (labels[:, np.newaxis] == np.arange(n_clusters)) + backgrounds
        posteriors = weights.take(self._windows, axis=0).reshape(len(self._steps), -1)
        if n_clusters not in self._copies:
            self._copies[n_clusters] = self._blank.take([0] * posteriors.shape[1])
        copies = self._copies[n_clusters]
        fitted: Emissions = self._family.start(
            copies, copies._statistics(self._steps, posteriors), rng
        )
        return fitted

    def _scores(self, labels: Indices, n: int) -> Floats:
        """Fit `n` clusters, and return each window's log-likelihood in each."""
        logs = log_table(self._fit(labels, n), self._steps)
        totals = [_totals(logs[:, k * n : (k + 1) * n], w) for k, w in enumerate(self._lengths)]
        return np.maximum(np.concatenate(totals), _WORST_SCORE)


def window_scores(emissions: Emissions, steps: Encoded, window: int) -> Floats:
    """Return the log-likelihood in each state of each run of `window` steps."""
    logs = log_table(emissions, steps)[:, : emissions.n_states]
    return np.maximum(_totals(logs, window), _WORST_SCORE)


def _totals(logs: Floats, window: int) -> Floats:
    """Add up each whole run of `window` rows."""
    if window == 1:
        return logs
    whole = logs[: len(logs) - len(logs) % window]
    return np.asarray(np.einsum("wtn->wn", whole.reshape(-1, window, logs.shape[1])))


def _among_most_useful(scores: Floats, owners: Indices, count: int) -> Indices:
    """Return each window's best among the `count` clusters that its owner keeps.

    Each drops, one by one, the cluster whose windows lose least in going to their second best.
    """
    (n_windows, n_clusters), n_owners = scores.shape, owners[-1] + 1
    scores, at = scores.copy(), np.arange(n_windows)
    barred = np.zeros((n_owners, n_clusters))  # inf for a cluster that is dropped
    best, second = np.empty((2, n_windows), dtype=np.intp)
    margin, stale, firsts = np.empty(n_windows), at, owners * n_clusters
    for _ in range(n_clusters - count):
        rows, own = scores[stale], at[: len(stale)]
        best[stale] = top = rows.argmax(axis=1)
        highest, rows[own, top] = rows[own, top], -np.inf
        second[stale] = top = rows.argmax(axis=1)
        margin[stale] = highest - rows[own, top]
        losses = np.bincount(firsts + best, margin, barred.size).reshape(barred.shape)
        dropped = (losses + barred).argmin(axis=1)[owners]
        barred.ravel()[firsts + dropped], scores[at, dropped] = np.inf, -np.inf
        stale = np.flatnonzero((best == dropped) | (second == dropped))
    ranks = (barred == 0).cumsum(axis=1) - 1
    return np.asarray(ranks.take(firsts + scores.argmax(axis=1)))
