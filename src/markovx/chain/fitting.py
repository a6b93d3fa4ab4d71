"""Estimate a chain from its counts: each row in proportion to the moves seen, plus smoothing."""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Real
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.alphabet import find_alphabet
from markovx._core.arguments import check_result_size
from markovx._core.encoding import Encoder
from markovx._core.errors import DataError
from markovx._core.fit import Fit
from markovx._core.labelled import Floats
from markovx._core.names import Names
from markovx._core.notebook import Shown
from markovx._core.observations import Observations, read_observations
from markovx.chain.counting import Tally, count_moves
from markovx.chain.graphs import Mask, as_dense
from markovx.chain.paths import PIECE_STEPS, listed_names, names_for_fit, pieces

if TYPE_CHECKING:
    from markovx.chain.model import MarkovChain

_BLOCK_CELLS = 1 << 13


class Unset(enum.Enum):
    """The default of an argument for which None has a meaning."""

    UNSET = "unset"


@dataclass(frozen=True, eq=False)
class Intervals(Shown):
    """The `lower` and `upper` ends of a confidence interval for each entry of a matrix."""

    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class ChainFit(Fit["MarkovChain"]):
    """A `Fit` that also has `counts`: the moves seen, of shape (N, N), sparse past 2,000 states."""

    counts: Any = field(repr=False)
    _absorbing: Mask = field(repr=False)

    def confidence_intervals(self, level: float = 0.95) -> Intervals:
        """Return Wilson's score interval for each transition probability, from the counts alone.

        Examples
        --------
        >>> import markovx as mx
        >>> found = mx.MarkovChain.fit("aab" * 50).confidence_intervals()
        >>> found.lower[0].round(2).tolist(), found.upper[0].round(2).tolist()
        ([0.4, 0.4], [0.6, 0.6])
        """
        check_result_size(40 * self.model.n_states**2, "The confidence intervals")
        z, counts = normal_quantile(level), as_dense(self.counts).astype(float)
        totals = counts.sum(axis=1, keepdims=True)
        middle = counts + z**2 / 2
        reach = z * np.sqrt(counts * (totals - counts) / np.maximum(totals, 1) + z**2 / 4)
        lower = np.where(counts == 0, 0.0, (middle - reach) / (totals + z**2))
        upper = np.where(counts == totals, 1.0, (middle + reach) / (totals + z**2))
        fixed = np.flatnonzero(self._absorbing)
        lower[fixed] = upper[fixed] = 0
        lower[fixed, fixed] = upper[fixed, fixed] = 1
        return Intervals(lower, upper)


def normal_quantile(level: float) -> float:
    """Return the number of standard errors on each side of an interval at this level."""
    if not 0 < level < 1:
        raise ValueError(f"level is {level!r}, but must be between 0 and 1, such as 0.95.")
    return NormalDist().inv_cdf((1 + level) / 2)


def pseudocount(smoothing: Any) -> float:
    """Return the count to add to every outcome."""
    if smoothing is None:
        return 0.0
    if (
        isinstance(smoothing, bool)
        or not isinstance(smoothing, Real)
        or not 0 <= float(smoothing) < 1e100
    ):
        raise ValueError(f"smoothing is {smoothing!r}, but must be a count from 0 up, such as 0.5.")
    return float(smoothing)


class Counting:
    """The options of `MarkovChain.fit`, and the estimate that they make of a tally."""

    def __init__(self, absorbing: Any, end: Hashable | Unset, smoothing: Any) -> None:
        self._absorbing, self._end = [] if absorbing is None else absorbing, end
        self._added = pseudocount(smoothing)
        self.extra_states = [] if end is None or end is Unset.UNSET else [end]

    def fit(
        self, build: Callable[..., MarkovChain], x: Any, states: Iterable[Hashable] | None
    ) -> ChainFit:
        """Count the moves in data, and estimate the chain."""
        data = read_observations(x, ())
        names, tally = self._count(data, states)
        return self.estimate(build, names, tally, lambda chain: np.sum(chain.log_likelihood(x)))

    def _count(self, data: Observations, states: Iterable[Hashable] | None) -> tuple[Names, Tally]:
        if states is None and not self.extra_states and data.n_steps > 2 * PIECE_STEPS:
            # The first piece often holds every state, and then one pass over the data is enough.
            with suppress(DataError):
                found = find_alphabet([next(pieces(data)).read(data)], "state")
                names = listed_names(found, "state", ())
                return names, count_moves(data, Encoder(names))
        names = names_for_fit(data, states, "state", self.extra_states)
        return names, count_moves(data, Encoder(names))

    def estimate(
        self,
        build: Callable[..., MarkovChain],
        names: Names,
        tally: Tally,
        score: Callable[[MarkovChain], float],
    ) -> ChainFit:
        """Return the fit. `score` gives the data's log-likelihood, and is asked if it has gaps."""
        n, added, starts = len(names), self._added, tally.starts
        absorbs = names.mask(self._absorbing) | names.mask(self.extra_states)
        counts, n_observed = _with_ends(tally, names, absorbs, self._end)
        totals = counts.sum(axis=1)
        _check_rows(totals, counts.diagonal(), names, absorbs, added)
        initial = starts + added if added or starts.any() else np.ones(n)
        model = build(
            _weights(counts, absorbs, added), states=names.values, initial=initial, normalize=True
        )
        if n_observed == totals.sum() + starts.sum():
            log_likelihood = _log_sum(counts, model.transitions) + _log_sum(starts, model.initial)
        else:  # moves across gaps are not counted, but they are part of the likelihood
            into_end = _log_sum(counts - tally.counts, model.transitions)
            log_likelihood = float(score(model)) + into_end
        prior = 0.0
        if added:
            prior = added * (
                np.log(as_dense(model.transitions)[~absorbs]).sum() + np.log(model.initial).sum()
            )
        return ChainFit(
            model=model,
            log_likelihood=log_likelihood,
            n_parameters=(n + 1 - int(absorbs.sum())) * (n - 1),
            n_observations=n_observed,
            history=np.array([log_likelihood + prior]),
            counts=counts,
            _absorbing=absorbs,
        )


def _with_ends(tally: Tally, names: Names, absorbs: Mask, end: Hashable) -> tuple[Any, int]:
    """Return the counts and the number of observations, with the moves into `end`."""
    from scipy.sparse import csr_array

    sources = np.flatnonzero(tally.stops * ~absorbs)
    n_stopped, n_absorbed = int(tally.stops[sources].sum()), int(tally.stops[absorbs].sum())
    if end is Unset.UNSET and n_stopped and n_absorbed:
        raise DataError(
            f"{n_absorbed:,} sequence(s) end in an absorbing state, and {n_stopped:,} just stop, "
            f"such as at {names.values[sources[0]]!r}. If those have left for good, name a state "
            'for that with end="left". If they are still going, pass end=None.'
        )
    if end is None or end is Unset.UNSET:
        return tally.counts, tally.n_observed
    places = sources, np.full_like(sources, names.index(end))
    moves = csr_array((tally.stops[sources], places), shape=tally.counts.shape)
    return tally.counts + moves, tally.n_observed + n_stopped


def _check_rows(totals: Any, stays: Any, names: Names, absorbs: Mask, added: float) -> None:
    if (left := absorbs & (totals > stays)).any():
        i = int(left.argmax())
        raise DataError(
            f"State {names.values[i]!r} is meant to be absorbing, but the data leaves it "
            f"{totals[i] - stays[i]:,} time(s). Cut each sequence there, or do not list it."
        )
    if not added and (unseen := ~absorbs & (totals == 0)).any():
        name = names.values[int(unseen.argmax())]
        raise DataError(
            f"State {name!r} is never left in the data, so its row is unknown. Pass "
            f"absorbing=[{name!r}] if it is final, or smoothing= to add a count to every move."
        )


def _weights(counts: Any, absorbs: Mask, added: float) -> Any:
    from scipy.sparse import diags_array

    if not added and not isinstance(counts, np.ndarray):
        return counts + diags_array(absorbs.astype(np.float64))
    check_result_size(40 * len(absorbs) ** 2, "A smoothed matrix, which is dense,")
    weights = as_dense(counts) + added
    weights[absorbs] = 0
    weights[absorbs, absorbs] = 1
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def _log_sum(counts: Any, probabilities: Any) -> float:
    """Return the sum of ``counts * log(probabilities)`` over the counts that are not 0."""
    if not isinstance(counts, np.ndarray):
        seen = counts.tocoo()
        return _log_sum(seen.data, probabilities[seen.row, seen.col]) if seen.nnz else 0.0
    # In blocks that stay in cache, since fresh memory costs more than the logarithms.
    height = max(_BLOCK_CELLS * len(counts) // counts.size, 1)
    blocks = (slice(first, first + height) for first in range(0, len(counts), height))
    tiny = np.finfo(np.float64).tiny
    return float(sum(np.vdot(counts[b], np.log(probabilities[b].clip(tiny))) for b in blocks))
