"""Policy iteration at discount 1 in long decimals, for totals that float64 cannot prove.

An action that gains less than rounding on each step can gain anything in all, if the process lasts
long enough. But a policy that comes to rest does so within T steps on average, where T is N over
the product of each state's least chance of a move. So gains below 1 / T of the least reward can be
ignored. A cycle may feel such a gain on only 1 / T of its steps, and values may be T times the
greatest reward: three times the digits of T, and the range of the rewards, tell every case apart.
"""

from __future__ import annotations

import math
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from typing import NamedTuple

import numpy as np

from markovx._core.labelled import Floats
from markovx.chain.graphs import Graph, sources_of
from markovx.mdp.bellman import EPSILON, Policy, magnitude
from markovx.mdp.endless import CANCELLING, GAINING, OVERFLOWING, NoTotal

_MOST_WORK = 1e7  # multiply-adds of short decimals, which take a few seconds
_POLISHING_WORK = 1e6
_SHORT_DIGITS = 200  # beyond these, the work grows as their square
_LEAST_PASSES = 10  # over the model, without room for which it is no use to begin
_SPARE_DIGITS = 20
_DOUBT = 4 * EPSILON  # the share of a reward that may be its own rounding error


class TooLong(Exception):
    """The model has too many moves, or needs too many digits."""


class _Action(NamedTuple):
    """What an action earns, and its chances of moving to other states."""

    reward: Decimal
    chances: dict[int, Decimal]


def solve_precisely(
    rows: Graph, rewards: Floats, start: Policy, is_near: bool
) -> tuple[Floats, Policy, float]:
    """Return the optimal totals, a policy and a bound on the error.

    `rows` are those of `Moves`. `start` must come to rest, and rest wherever that is possible.
    If float64's answer `is_near` the optimum already, this gives up sooner.
    """
    n, least = len(start), np.ones(len(start))
    sources = sources_of(rows) % n
    np.minimum.at(least, sources, np.where(sources == rows.indices, 1, rows.data))
    sizes = abs(rewards[np.isfinite(rewards) & (rewards != 0)])
    time_digits = math.ceil(math.log10(n) - np.log10(least).sum())
    finest = math.floor(math.log10(sizes.min())) - time_digits - _SPARE_DIGITS
    digits = math.ceil(math.log10(sizes.max())) + 2 * time_digits + _SPARE_DIGITS - finest
    budget = (_POLISHING_WORK if is_near else _MOST_WORK) / (1 + (digits / _SHORT_DIGITS) ** 2)
    if _LEAST_PASSES * rows.nnz > budget:
        raise TooLong
    with localcontext(Context(digits, Emin=MIN_EMIN, Emax=MAX_EMAX)):
        model = _Model(rows, rewards, Decimal(10) ** finest, budget)
        policy = start.copy()
        values = np.array(model.optimize(policy, GAINING), dtype=np.float64)
        # A cycle whose rewards cancel out is one that the slightest favour makes gain.
        model.favour(Decimal(_DOUBT))
        model.optimize(policy.copy(), CANCELLING)
    if not (finite := np.isfinite(values)).all():
        raise NoTotal(finite.argmin(), OVERFLOWING)
    return values, policy, EPSILON * max(magnitude(values), float(sizes.min()))


class _Model:
    """Each state's allowed actions, of which one must gain more than `slack` to be preferred."""

    def __init__(self, rows: Graph, rewards: Floats, slack: Decimal, budget: float) -> None:
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        n, self._slack, self._budget, self._n_entries = len(rewards), slack, budget, rows.nnz
        self._actions: list[dict[int, _Action]] = [{} for _ in range(n)]
        for state, action in np.argwhere(np.isfinite(rewards)).tolist():
            row = slice(*rows.indptr[action * n + state :][:2])
            targets, weights = rows.indices[row].tolist(), list(map(Decimal, rows.data[row]))
            total = sum(weights)
            chances = {t: w / total for t, w in zip(targets, weights, strict=True) if t != state}
            self._actions[state][action] = _Action(Decimal(rewards[state, action]), chances)
        graph = sum((rows[first : first + n] for first in range(n, rows.shape[0], n)), rows[:n])
        self._order: list[int] = reverse_cuthill_mckee(graph).tolist()

    def favour(self, share: Decimal) -> None:
        """Raise each reward by a share of its size."""
        for own in self._actions:
            for action, (reward, chances) in own.items():
                own[action] = _Action(reward + share * abs(reward), chances)

    def optimize(self, policy: Policy, reason: str) -> list[Decimal]:
        """Improve a policy in place, and return its values. `reason` is for a cycle that gains."""
        while True:
            values = self._evaluate(policy, reason)
            if not self._improve(policy, values):
                return values
            self._order.reverse()

    def _evaluate(self, policy: Policy, reason: str) -> list[Decimal]:
        """Eliminate the states in turn, with pivots that are sums, as `chain.elimination` does."""
        chosen = [own[action] for own, action in zip(self._actions, policy.tolist(), strict=True)]
        earned, onward = [own.reward for own in chosen], [dict(own.chances) for own in chosen]
        feeders: list[set[int]] = [set() for _ in chosen]
        for state, row in enumerate(onward):
            for target in row:
                feeders[target].add(state)
        for state in self._order:
            row = onward[state]
            self._spend((len(feeders[state]) + 3) * (len(row) + 1))
            if not row:  # the last of a closed class, which stays as the others' way out
                if earned[state]:
                    raise NoTotal(state, reason)
                continue
            leaving = sum(row.values())
            earned[state] /= leaving
            for target in row:
                row[target] /= leaving
                feeders[target].remove(state)
            for feeder in feeders[state]:
                theirs = onward[feeder]
                share = theirs.pop(state)
                earned[feeder] += share * earned[state]
                for target in row.keys() - {feeder}:
                    theirs[target] = theirs.get(target, 0) + share * row[target]
                    feeders[target].add(feeder)
        for state in reversed(self._order):
            earned[state] += sum(p * earned[target] for target, p in onward[state].items())
        return earned

    def _improve(self, policy: Policy, values: list[Decimal]) -> bool:
        """Return whether any action changed. Its gain raises `values` at once, and so spreads."""
        self._spend(self._n_entries)
        has_changed = False
        for state in self._order:
            here = values[state]
            gain, action = max(
                (reward + sum(p * (values[target] - here) for target, p in chances.items()), action)
                for action, (reward, chances) in self._actions[state].items()
            )
            if gain > self._slack:
                policy[state], values[state], has_changed = action, here + gain, True
        return has_changed

    def _spend(self, work: int) -> None:
        self._budget -= work
        if self._budget < 0:
            raise TooLong
