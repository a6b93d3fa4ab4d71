"""A user's simulator as a world, whose beliefs are particles (Gordon, Salmond and Smith, 1993)."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import array_of, check_result_size, whole_number
from markovx._core.errors import DataError, ModelError
from markovx._core.labelled import Floats
from markovx._core.names import Names, plain
from markovx.mdp.reading import read_discount
from markovx.pomdp.world import Belief, Branch, Expansion, Transition, World

_MOST_TRIES = 1000  # at moving the particles until some of them explain an observation
_ENOUGH_SHARE = 0.25  # of the particles, when only exact matches count


class Particles(World):
    """Checks all that a `Simulator` returns."""

    def __init__(self, simulator: Any, count: int = 1) -> None:
        self._simulator, self._name = simulator, type(simulator).__name__
        for needed in ("actions", "discount"):
            if not hasattr(simulator, needed):
                raise ModelError(f"{self._name} has no attribute {needed!r}. Set it.")
        if not len(simulator.actions):
            raise ModelError(f"{self._name}.actions is empty. Name at least one.")
        self.actions = Names(simulator.actions, len(simulator.actions), "action")
        self.discount = read_discount(simulator.discount)
        self._count = whole_number(count, "particles", least=1)
        check_result_size(8 * self._count, "The particles")

    def read(self, belief: Any) -> Belief:
        """Check that a belief is an array of particles."""
        particles = array_of(belief, "The belief")
        if not (particles.ndim and len(particles)):
            raise DataError(
                f"The belief is {reprlib.repr(belief)}, but must be an array of states, such as "
                "simulator.start(300, rng)."
            )
        return particles

    def start(self, count: int, rng: np.random.Generator) -> NDArray[Any]:
        """Draw first states."""
        return self._one_each(self._simulator.start(count, rng), count, "start", "states")

    def first_belief(self, rng: np.random.Generator) -> Belief:
        """Draw particles."""
        return self.start(self._count, rng)

    def draw(self, belief: Belief, count: int, rng: np.random.Generator) -> NDArray[Any]:
        """Draw particles with replacement."""
        return belief[rng.integers(len(belief), size=count)]

    def step(self, states: NDArray[Any], action: int, rng: np.random.Generator) -> Transition:
        """Call the simulator."""
        given = states.view()
        given.flags.writeable = False
        found = self._simulator.step(given, self.actions.values[action], rng)
        if not isinstance(found, tuple) or len(found) != len(Transition._fields):
            raise ModelError(
                f"{self._name}.step returned {reprlib.repr(found)}, but must return (states, "
                "observations, rewards, done)."
            )
        arrived, seen, rewards, is_over = (
            self._one_each(part, len(states), "step", what)
            for part, what in zip(found, Transition._fields, strict=True)
        )
        if rewards.ndim != 1 or rewards.dtype.kind not in "biuf" or not np.isfinite(rewards).all():
            raise ModelError(
                f"{self._name}.step returned the rewards {reprlib.repr(rewards)} for action "
                f"{self.actions.values[action]!r}, but each must be a finite number."
            )
        return Transition(arrived, seen, rewards, is_over.astype(bool, copy=False))

    def update(
        self, belief: Belief, action: int, observation: Any, rng: np.random.Generator
    ) -> Belief:
        """Move the particles, weigh them by the observation, and draw as many again."""
        matches: list[NDArray[Any]] = []
        for _ in range(_MOST_TRIES):
            states, seen = self._survivors(self.step(belief, action, rng))
            weights = self._weights(states, action, observation)
            if weights is None:
                matches.append(states[_equal_to(seen, observation)])
                if sum(map(len, matches)) >= _ENOUGH_SHARE * len(belief):
                    break
            elif weights.any():
                return _resample(states, weights, len(belief), rng)
        if not sum(map(len, matches)):
            raise DataError(
                f"No particle explains the observation {reprlib.repr(plain(observation))} after "
                f"action {self.actions.values[action]!r}. Use more particles, or give "
                f"{self._name} a log_likelihood that allows it."
            )
        states = np.concatenate(matches)
        return _resample(states, np.ones(len(states)), len(belief), rng)

    def expand(self, belief: Belief, action: int, rng: np.random.Generator) -> Expansion:
        """Branch on each distinct observation, or on random ones if they are real numbers."""
        moved = self.step(belief, action, rng)
        states, seen = self._survivors(moved)

        def after(observation: Any) -> Belief:
            weights = self._weights(states, action, observation)
            if weights is None or not weights.any():
                weights = _equal_to(seen, observation).astype(np.float64)
            return _resample(states, weights, len(belief), rng)

        def drawn() -> Iterator[Branch]:
            while True:
                observation = seen[rng.integers(len(seen))]
                yield Branch(1, observation, after(observation))

        def listed() -> Iterator[Branch]:
            distinct, counts = np.unique(seen, axis=0, return_counts=True)
            for i in np.argsort(-counts, kind="stable"):
                yield Branch(float(counts[i]), distinct[i], after(distinct[i]))

        reward, going_on = float(moved.rewards.sum()) / len(belief), len(states) / len(belief)
        if not going_on:
            return Expansion(reward, 0, [])
        is_endless = seen.dtype.kind in "fcO"
        return Expansion(reward, going_on, drawn() if is_endless else listed(), is_endless)

    def features(self, belief: Belief) -> Floats:
        """Call the simulator."""
        features = np.asarray(self._simulator.features(belief), dtype=np.float64)
        if features.ndim != 1 or not np.isfinite(features).all():
            raise ModelError(
                f"{self._name}.features returned {reprlib.repr(features)}, but must return a "
                "vector of finite numbers."
            )
        return features

    def name_of(self, observation: Any) -> Any:
        """Return a plain Python value, or a tuple for a vector."""
        is_vector = isinstance(observation, np.ndarray)
        return tuple(observation.ravel().tolist()) if is_vector else plain(observation)

    def _one_each(self, value: Any, count: int, method: str, what: str) -> NDArray[Any]:
        array = np.asarray(value)
        if array.ndim == 0 and what != "states":
            return array.repeat(count)
        if array.shape[:1] != (count,):
            raise ModelError(
                f"{self._name}.{method} returned {what} of shape {array.shape}, but the first axis "
                f"must have {count} entries, one for each state."
            )
        return array

    def _weights(self, states: NDArray[Any], action: int, observation: Any) -> Floats | None:
        if not len(states):
            return np.empty(0)
        logs = self._simulator.log_likelihood(states, self.actions.values[action], observation)
        if logs is None:
            return None
        logs = self._one_each(logs, len(states), "log_likelihood", "values")
        if not (top := logs.max()) < np.inf:
            raise DataError(
                f"{self._name}.log_likelihood returned {top} for the observation "
                f"{reprlib.repr(plain(observation))}. Return finite numbers or -inf."
            )
        weights: Floats = np.exp(logs - top) if top > -np.inf else np.zeros(len(states))
        return weights

    @staticmethod
    def _survivors(moved: Transition) -> tuple[NDArray[Any], NDArray[Any]]:
        if not moved.is_over.any():
            return moved.states, moved.observations
        return moved.states[~moved.is_over], moved.observations[~moved.is_over]


def _equal_to(seen: NDArray[Any], observation: Any) -> NDArray[np.bool_]:
    is_equal: NDArray[np.bool_] = (seen == observation).all(axis=tuple(range(1, seen.ndim)))
    return is_equal


def _resample(
    states: NDArray[Any], weights: Floats, count: int, rng: np.random.Generator
) -> NDArray[Any]:
    """Draw at even steps through the weights, which adds less noise than independent draws."""
    totals = weights.cumsum()
    marks = (np.arange(1, count + 1) - rng.random()) / count * totals[-1]
    drawn: NDArray[Any] = states[totals.searchsorted(marks)]
    return drawn
