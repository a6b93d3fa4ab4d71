"""A POMDP with continuous states and observations."""

from __future__ import annotations

from math import sqrt
from typing import Any

import numpy as np

from markovx._core.labelled import Floats
from markovx.pomdp.simulator import Simulator


class LightDark(Simulator):
    """A robot on a line, which must stop within 1 of the origin and sees well only near a light."""

    actions = ("down", "stop", "up")
    discount = 0.9

    def __init__(self, light: float) -> None:
        self._light = light

    def start(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw positions around 2, with a deviation of 3."""
        return rng.normal(2, 3, count)

    def step(self, states: Floats, action: str, rng: np.random.Generator) -> tuple[Any, ...]:
        """Move by 1 and read the position, or stop and win or lose 10."""
        if action == "stop":
            return states, 0.0, np.where(abs(states) <= 1, 10, -10), True
        moved = states + (1 if action == "up" else -1)
        return moved, moved + self._noise(moved) * rng.standard_normal(len(moved)), 0, False

    def log_likelihood(self, states: Floats, action: str, observation: float) -> Floats:
        """Return the normal log density, less a constant."""
        noise = self._noise(states)
        return -0.5 * np.square((observation - states) / noise) - np.log(noise)

    def _noise(self, states: Floats) -> Floats:
        return abs(states - self._light) / sqrt(2) + 0.1


def light_dark(*, light: float = 5.0) -> Simulator:
    """Return a robot that must detour to a light to learn where it is, and then stop at 0.

    After Platt, Tedrake, Kaelbling and Lozano-Pérez (2010), on a line.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.light_dark().actions
    ('down', 'stop', 'up')
    """
    return LightDark(light)
