"""The short way to the kernels, for one short sequence in a plain array, string or list.

Such a call takes a microsecond or two in the kernel, so planning chunks would be most of its
time. Each method returns None for anything out of the ordinary, such as a bad observation or an
impossible sequence, and leaves that to the general way.
"""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING, Any

from numpy import empty, int32, ndarray

from markovx._core.names import Names
from markovx._core.observations import BadObservation
from markovx._kernels.layout import Floats, Indices
from markovx.hmm.engine import Engine
from markovx.hmm.results import Decoding

if TYPE_CHECKING:
    from markovx._kernels.hmm import Weights

_SCALARS = (str, int, float)


class Lone:
    """A model's calls on one short sequence."""

    def __init__(self, engine: Engine, states: Names) -> None:
        self._engine, self._states = engine, states
        self._kernel, self._table = engine.kernel, engine.weights
        self._encode, self._n_axes = engine.emissions._encode, len(engine.emissions.shape) + 1
        self._longest, self._shift = engine.longest_whole, engine.final_shift

    def log_likelihood(self, x: Any) -> float | None:
        """Return the log-likelihood."""
        found = self._read(x)
        return found and self._kernel.score(found[0], found[1], None) + self._shift

    def viterbi(self, x: Any) -> Decoding | None:
        """Return the best path."""
        if found := self._read(x):
            path = empty(len(x), int32)
            if (total := self._kernel.decode(found[0], found[1], None, path)) > -inf:
                return Decoding(path, total + self._shift, self._states)
        return None

    def state_probabilities(self, x: Any, smooth: bool) -> Floats | None:
        """Return the posteriors if `smooth`, or else the filter."""
        if found := self._read(x):
            out = empty((len(x), self._engine.n_states))
            run = self._kernel.smooth if smooth else self._kernel.filter
            if run(found[0], found[1], None, out) > -inf:
                return out
        return None

    def _read(self, x: Any) -> tuple[Weights | Floats, Indices | None] | None:
        """Return the kernel's table and codes."""
        kind = type(x)
        if kind is ndarray:
            is_plain = x.ndim == self._n_axes and not x.dtype.hasobject
        else:
            is_flat = kind is str or (kind is list and x and type(x[0]) in _SCALARS)
            is_plain = is_flat and self._n_axes == 1
        if not (is_plain and 0 < len(x) <= self._longest):
            return None
        try:
            if self._table is not None:
                return self._table, self._encode(x)
            block = self._engine.block(self._encode(x), 0)
        except BadObservation:
            return None
        return block.table, block.codes
