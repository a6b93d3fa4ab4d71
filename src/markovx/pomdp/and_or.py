"""Depth-limited search of the tree of beliefs, with branch and bound (Paquet et al., 2005).

A belief is an OR node, worth its best choice. A choice is an AND node, worth its reward and the
average over observations. Bounds at the leaves become tighter bounds at the root, and an action
is skipped if its upper bound, one step ahead, cannot beat the best lower bound so far.
"""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Hashable
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from markovx._core.arguments import whole_number
from markovx._core.errors import ModelError
from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx.chain.graphs import Indices
from markovx.mdp.base import signed
from markovx.pomdp.bounds import settled_bounds
from markovx.pomdp.model import POMDP
from markovx.pomdp.planner import Finding, Options, Planner
from markovx.pomdp.policy import AlphaPolicy
from markovx.pomdp.simulator import Simulator
from markovx.pomdp.tables import Positions
from markovx.pomdp.world import Belief, Tabular

if TYPE_CHECKING:
    from markovx._core.sampling import Seed

_DEEPEST = 100
_FAINTEST = 1e-3  # an option is cut short where it has only this chance of arriving
_TOLERANCE = 1e-3
_ROUNDING = 1e-6  # allows for a policy that was saved with few digits


class _Leads(NamedTuple):
    """A choice's expected reward, and where it ends, each with its chance times its discount."""

    reward: float
    ends: list[tuple[float, Belief]]


class AndOrSearch(Planner):
    """Plans by trying every choice and observation a few steps ahead.

    It takes the choice with the best lower bound, and `plan` reports both bounds. For a POMDP
    they are true, if any `bounds` are. For a Simulator they are estimates from its particles.

    Parameters
    ----------
    model : POMDP or Simulator
    depth : int
        How many choices to look ahead. The cost grows exponentially.
    bounds : AlphaPolicy, pair of floats, or function from a belief to a pair, optional
        The lower and upper bounds at the leaves. A POMDP has the blind and fast informed bounds
        by default, and a policy from `solve` tightens the blind one. It must earn its values, as
        those of "qmdp", "fib" and finite horizons do not.
    width : int
        How many observations to draw for each action, if they are continuous.
    options : dict, optional
        As for `POMCP`. An option counts as one choice, so it lets the search see further.
    rng : seed or Generator, optional

    Examples
    --------
    >>> import markovx as mx
    >>> decision = mx.AndOrSearch(mx.examples.tiger(), depth=4).plan([0.5, 0.5])
    >>> decision.action, decision.lower < 19.37 < decision.upper
    ('listen', True)
    """

    def __init__(
        self,
        model: POMDP | Simulator,
        *,
        depth: int = 3,
        bounds: Any = None,
        width: int = 4,
        options: Options | None = None,
        rng: Seed = None,
    ) -> None:
        super().__init__(model, options, rng)
        self._depth = whole_number(depth, "depth", least=1)
        if self._depth > _DEEPEST:
            raise ValueError(f"depth is {depth}, but must be at most {_DEEPEST}.")
        self._width = whole_number(width, "width", least=1)
        self._given, self._alphas = bounds, None
        if bounds is None or isinstance(bounds, AlphaPolicy):
            if not isinstance(model, POMDP) or model.discount == 1:
                raise ModelError(
                    "Only a POMDP with a discount below 1 has bounds of its own. Give "
                    "bounds=(lower, upper), or a function from a belief to such a pair."
                )
            lower, upper = settled_bounds(model._tables, _TOLERANCE)
            if bounds is not None:
                lower = np.vstack([lower, signed(model.adopt(bounds).alphas, model.minimize)])
            self._alphas = lower, upper
        elif not callable(bounds):
            _read_pair(bounds)

    def act(self, beliefs: Floats, held: Indices, step: int, rng: np.random.Generator) -> Positions:
        """Search once for each distinct belief, where the search is deterministic."""
        if not isinstance(self._world, Tabular):
            return super().act(beliefs, held, step, rng)
        distinct, places = np.unique(beliefs, axis=0, return_inverse=True)
        return super().act(distinct, np.arange(len(distinct)), step, rng)[places.ravel()[held]]

    def _shown(self) -> dict[str, Any]:
        return super()._shown() | {"depth": self._depth, "width": self._width}

    def _search(self, belief: Belief, rng: np.random.Generator) -> Finding:
        with progress(None, "Planning", "belief") as advance:
            lowers, uppers = self._bound_choices(belief, self._depth, {}, rng, advance)
        choice = int(np.lexsort((-uppers, -lowers))[0])
        lower, upper = self._combined(belief, lowers, uppers)
        return Finding(choice, lowers, (lower, max(lower, upper)))

    def _bound_choices(
        self,
        belief: Belief,
        depth: int,
        known: dict[Hashable, Floats],
        rng: np.random.Generator,
        advance: Callable[[int], None],
    ) -> Floats:
        """Return the lower and the upper bound of each choice, of shape (2, choices)."""

        def deeper(after: Belief) -> Floats:
            key = depth, None if self._world.key(after) is None else after.tobytes()
            if key[1] is None or key not in known:
                found = self._bound_choices(after, depth - 1, known, rng, advance)
                known[key] = self._combined(after, *found)
            return known[key]

        advance(1)
        leads = [self._follow(belief, c, (), 1, rng) for c in range(len(self._choices))]
        found = np.transpose([_average(lead, self._leaf_bounds) for lead in leads])
        for c in np.argsort(-found[1], kind="stable") if depth > 1 else ():
            if found[1, c] > found[0].max() or found[0, c] == found[0].max():
                found[:, c] = _average(leads[c], deeper)
        return found

    def _combined(self, belief: Belief, lowers: Floats, uppers: Floats) -> Floats:
        lower, upper = self._leaf_bounds(belief)
        ahead = uppers[: len(self._world.actions)].max()
        if isinstance(self._world, Tabular):
            slack = _ROUNDING * max(abs(lower), abs(upper), self._world.tables.reward_range)
            if lower > min(upper, ahead) + slack:
                claimed, proven = signed(np.array([lower, min(upper, ahead)]), self._world.minimize)
                raise ModelError(
                    f"bounds promises the value {claimed:.6g} at a belief where nothing does "
                    f'better than {proven:.6g}. Give true bounds: policies from "qmdp", "fib" or a '
                    "horizon do not earn their values."
                )
        return np.array([max(lower, lowers.max()), min(upper, ahead)])

    def _follow(
        self,
        belief: Belief,
        choice: int,
        seen: tuple[Any, ...],
        chance: float,
        rng: np.random.Generator,
    ) -> _Leads:
        action = self._choices.next_action(choice, seen)
        if action is None or chance < _FAINTEST:
            return _Leads(0, [(1, belief)])
        reward, going_on, found, is_endless = self._world.expand(belief, action, rng)
        width = 1 if seen else self._width
        branches = list(islice(found, width if is_endless else None))
        total, ends = sum(branch.weight for branch in branches), []
        for weight, observation, after in branches:
            share = going_on * weight / total
            rest = self._follow(after, choice, (*seen, observation), chance * share, rng)
            share *= self._world.discount
            reward += share * rest.reward
            ends += [(share * part, end) for part, end in rest.ends]
        return _Leads(reward, ends)

    def _leaf_bounds(self, belief: Belief) -> Floats:
        if self._alphas is not None:
            return np.array([(alphas @ belief).max() for alphas in self._alphas])
        pair = _read_pair(self._given(belief) if callable(self._given) else self._given)
        return -pair[::-1] if self._world.minimize else pair


def _average(leads: _Leads, bounds_at: Callable[[Belief], Floats]) -> Floats:
    return sum((weight * bounds_at(end) for weight, end in leads.ends), np.full(2, leads.reward))


def _read_pair(bounds: Any) -> Floats:
    pair = np.asarray(bounds)
    is_pair = pair.shape == (2,) and pair.dtype.kind in "iuf"
    if not (is_pair and np.isfinite(pair).all() and pair[0] <= pair[1]):
        raise ModelError(
            f"The bounds are {reprlib.repr(bounds)}, but must be two finite numbers, the lower "
            "one first."
        )
    return pair.astype(np.float64)
