"""Sampling by the inverse of the cumulative distribution, from given uniform numbers."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike


def sample_chain(initial: ArrayLike, transitions: ArrayLike, uniforms: ArrayLike) -> list[int]:
    """Walk a Markov chain, spending one uniform number on each step.

    Each step takes the first state whose cumulative probability exceeds its number.

    Parameters
    ----------
    initial : (N,)
    transitions : (N, N)
    uniforms : (T,)
        Numbers from 0 up to, but not including, 1.

    Examples
    --------
    >>> sample_chain([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], [0.7, 0.1, 0.5])
    [1, 0, 0]
    """
    rows = np.asarray(transitions, float).tolist()
    probabilities = np.asarray(initial, float).tolist()
    path = []
    for uniform in np.asarray(uniforms, float).tolist():
        path.append(_draw(probabilities, uniform))
        probabilities = rows[path[-1]]
    return path


def _draw(probabilities: list[float], uniform: float) -> int:
    cumulative = 0.0
    for state, probability in enumerate(probabilities):
        cumulative += probability
        if uniform < cumulative:
            return state
    # Rounding can leave the total just short of 1; the gap belongs to the last possible state.
    return max(state for state, probability in enumerate(probabilities) if probability > 0)
