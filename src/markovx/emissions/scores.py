"""Observations that are already a log score for each state."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markovx._core.encoding import as_floats, refuse_where
from markovx._core.errors import ModelError
from markovx._core.kinds import is_masked
from markovx._core.names import Names
from markovx._core.observations import BadObservation, Raw, Shape
from markovx._core.stochastic import probability_vector
from markovx._kernels.layout import Floats
from markovx.emissions.base import BuiltIn, Encoded
from markovx.emissions.parameters import require

if TYPE_CHECKING:
    from markovx.emissions.family import Sums


class LogScores(BuiltIn):
    """Each observation is a vector of log scores, one for each state: a network's output, say.

    A score may be ``-inf``. A missing step is None or a wholly masked row; NaN is refused,
    since from a network it means a fault. A frame's columns are matched to the states' names.

    Parameters
    ----------
    priors : array_like of shape (N,), optional
        How common each state was in the network's training data. Their logs are subtracted,
        which turns log posteriors into scaled log likelihoods.
    states : iterable of hashable, optional
        Labels for `priors`, by which an HMM matches them to its states.

    Examples
    --------
    >>> import markovx as mx, numpy as np
    >>> model = mx.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], mx.emissions.LogScores())
    >>> model.viterbi(np.log([[0.9, 0.1], [0.4, 0.6], [0.9, 0.1]])).path.tolist()
    [0, 0, 0]
    """

    def __init__(self, *, priors: Any = None, states: Iterable[Hashable] | None = None) -> None:
        self._priors: Floats | None = None
        self._columns: Sequence[Hashable] | None = None
        self._states, self._is_labelled = Names(None, 0, "state"), False
        if priors is not None:
            self._name_rows(states, priors, "priors")
            self._priors = probability_vector(priors, self._states, "priors")
            require(self._priors > 0, self._priors, self._states, "priors", "be positive")

    @property
    def priors(self) -> Floats | None:
        """The priors, of shape (N,), or None."""
        return self._priors

    @property
    def shape(self) -> Shape:
        """The shape of one observation."""
        if self.n_states == 0:
            raise ModelError("LogScores() learns its number of states from an HMM. Put it in one.")
        return (self.n_states,)

    @property
    def features(self) -> Sequence[Hashable] | None:
        """The names of the model's states, if it has any."""
        return self._columns

    @classmethod
    def guess(cls, observations: Floats) -> Self:
        """Refuse, since scores have no parameters to learn."""
        raise ModelError("LogScores cannot be learnt. Build an HMM with them, and refit it.")

    def _statistics(self, encoded: Encoded, posteriors: Floats) -> Sums:
        return {}

    def _arrays(self) -> dict[str, Any]:
        return {}

    def _for_states(self, states: Names) -> Self:
        bound = copy(self if self._priors is None else super()._for_states(states))
        bound._states = Names(None, len(states), "state")
        bound._columns = None if states.is_default else states.values
        return bound

    def _encode(self, raw: Raw) -> Encoded:
        scores = as_floats(raw, self.shape)
        if len(scores) and not scores.max() < np.inf:
            if isinstance(raw, list):
                missing = np.array([step is None for step in raw])
            elif isinstance(raw, np.ndarray) and is_masked(raw):
                missing = np.ma.getmaskarray(raw)
            else:
                missing = np.zeros(len(raw), bool)
            bad = ~(scores < np.inf) & ~missing.reshape(len(raw), -1).all(axis=1, keepdims=True)
            refuse_where(bad, scores, "a log score is a number or -inf. A missing step is None.")
        if self.n_states > 1 and _are_probabilities(scores):
            raise BadObservation(0, "The scores are probabilities. Give their logs: np.log(x).")
        return scores

    def _tabulate(self, encoded: Encoded, stride: int) -> Floats:
        table = np.empty((len(encoded), stride))
        table[:, self.n_states :] = -np.inf
        shift = 0.0 if self._priors is None else np.log(self._priors)
        np.subtract(encoded, shift, out=table[:, : self.n_states])
        table[np.isnan(encoded[:, 0]), : self.n_states] = 0
        return table

    def _by_state(self) -> tuple[str, ...]:
        return ("priors",)

    def _parameters(self) -> dict[str, Any]:
        return {"priors": self.priors, "states": self.states}


def _are_probabilities(scores: Floats) -> bool:
    """Return whether every row is a distribution. A few rows could be nearly so by chance."""
    if (scores[:1] < 0).any():
        return False
    rows = scores[~np.isnan(scores[:, 0])]
    tolerance = 1e-2 if len(rows) > 4 else 1e-6
    return len(rows) > 0 and rows.min() >= 0 and np.abs(rows.sum(axis=1) - 1).max() < tolerance
