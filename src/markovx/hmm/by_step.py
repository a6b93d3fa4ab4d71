"""Transitions that differ from step to step, read a stretch at a time."""

from __future__ import annotations

from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovx._core.arrays import packed
from markovx._core.errors import DataError, ModelError
from markovx._core.kinds import is_frame, is_sparse
from markovx._core.labelled import labels_of, read_matrix, read_numbers
from markovx._core.names import Names
from markovx._core.observations import Observations
from markovx._core.recycling import empty_table
from markovx._core.stochastic import SUM_TOLERANCE, StochasticMatrix
from markovx._kernels.layout import Floats, Indices, pad_rows
from markovx.emissions.base import Emissions, Encoded
from markovx.hmm.engine import Block, Engine
from markovx.hmm.step_layouts import Pattern, StepLayouts

_CHECKED_AT_ONCE = 1 << 16
_TINY = 2.0**-1020  # below this, the kernels may take a probability for 0


class ByStep(NamedTuple):
    """The (T - 1, N, N) matrices, and how to read their rows."""

    matrices: NDArray[Any]
    are_scaled: bool  # whether the rows sum to 1 but for rounding
    has_tiny: bool
    only_support: bool = False  # whether every possible move has weight 1

    def probabilities(self, rows: NDArray[Any]) -> Floats:
        """Return some of the rows as contiguous weights."""
        weights: Floats = packed(rows > 0 if self.only_support else rows, np.float64)
        if self.are_scaled or self.only_support:
            return weights
        return np.divide(weights, _sums(weights)[..., np.newaxis], out=_empty_like(rows))

    def logs(self, rows: NDArray[Any]) -> Floats:
        """Return the logs of those weights."""
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities(rows), out=_empty_like(rows))


def read_by_step(value: Any, states: Names, data: Observations) -> ByStep:
    """Return the matrices, checked. A plain array is not copied."""
    if isinstance(value, list | tuple) and not all(map(_is_positional, value)):
        read = (read_matrix(m, states, states, f"transitions[{t}]") for t, m in enumerate(value))
        value = [m if isinstance(m, np.ndarray) else m.toarray() for m in read]
    is_plain = type(value) in (np.ndarray, np.memmap) and value.dtype.kind in "biuf"
    matrices = np.asarray(value) if is_plain else read_numbers(value, "transitions")
    n = len(states)
    if matrices.size == 0:
        matrices = matrices.reshape(0, n, n)
    if matrices.shape[1:] != (n, n):
        raise ModelError(
            f"transitions has shape {matrices.shape}, but needs (T - 1, {n}, {n}): a matrix for "
            "each move. For one matrix, use model.replace(transitions=...)."
        )
    if (unfit := np.maximum(data.lengths - 1, 0) != len(matrices)).any():
        i = int(unfit.argmax())
        raise DataError(
            f"There are {len(matrices)} transition matrices, but {data.name(i)} has "
            f"{data.lengths[i]} steps. Give one matrix fewer than steps."
        )
    size, are_scaled, has_tiny = max(_CHECKED_AT_ONCE // n**2, 1), True, False
    for first in range(0, len(matrices), size):
        part = matrices[first : first + size].astype(np.float64, copy=False)
        with np.errstate(all="ignore"):
            errors = np.abs(_sums(part) - 1)
        worst, least = errors.max(), part.min()
        has_tiny |= bool(least < _TINY and ((part > 0) & (part < _TINY)).any())
        are_scaled &= bool(worst <= n * np.finfo(np.float64).eps)
        if not (worst <= SUM_TOLERANCE and least >= 0):
            valid = (errors <= SUM_TOLERANCE).all(axis=1) & (part >= 0).all(axis=(1, 2))
            for t in np.flatnonzero(~valid):
                StochasticMatrix(part[t], states, states, f"transitions[{first + t}]")
    return ByStep(matrices, are_scaled, has_tiny)


def _sums(rows: NDArray[Any]) -> Floats:
    """Add along the last axis, by one matrix product: numpy's other ways are slow on short rows."""
    return np.reshape(rows.reshape(-1, n := rows.shape[-1]) @ np.ones(n), rows.shape[:-1])


def _empty_like(rows: NDArray[Any]) -> Floats:
    return empty_table(prod(rows.shape[:-1]), rows.shape[-1]).reshape(rows.shape)


def _is_positional(matrix: Any) -> bool:
    return not (is_sparse(matrix) or is_frame(matrix)) and labels_of(matrix) == (None, None)


class ByStepEngine(Engine):
    """An engine in which ``matrices[t]`` leads from step t to step t + 1."""

    is_stationary = is_homogeneous = False

    def __init__(
        self, by_step: ByStep, log_initial: Floats, log_final: Floats, emissions: Emissions
    ) -> None:
        self._by_step = by_step
        self._matrices, self._length = by_step.matrices, len(by_step.matrices) + 1
        self._pattern = Pattern(self._matrices.shape[1])
        super().__init__(self._pattern.layouts, log_initial, log_final, emissions)
        if self._length <= self.longest_whole:
            self.kernel = self._bind(self._layouts(0, self._length))

    def block(self, encoded: Encoded, offset: int, step: int = 0) -> Block:
        """Prepare some steps. A piece of a long sequence gets its own matrices."""
        block = super().block(encoded, offset, step)
        if self._length > self.longest_whole:
            block.kernel = self._bind(self._layouts(step, step + len(encoded)))
        return block

    def log_columns(self, states: NDArray[np.int32], step: int) -> Floats:
        """Return the log weights of reaching each of `states` at `step`, from every state."""
        return pad_rows(self._by_step.logs(self._matrices[step - 1]).T[states], self.stride)

    def log_transitions(self, path: NDArray[Any], steps: Indices) -> Floats:
        """Return the log weight of each move in `path`, which arrives at the given `steps`."""
        if not len(self._matrices):
            return np.zeros(len(steps))
        rows = self._by_step.logs(self._matrices[steps - 1, path[:-1]])
        return np.take_along_axis(rows, path[1:, np.newaxis], axis=1)[:, 0]

    def support(self, emissions: Emissions) -> Engine:
        """Return the engine in which every possible start, move and end has weight 1."""
        by_step = self._by_step._replace(only_support=True)
        return ByStepEngine(by_step, *self._possible_ends(), emissions)

    def _layouts(self, start: int, stop: int) -> StepLayouts:
        """Lay out the moves among steps ``start:stop``, and the move beyond them on either side."""
        by_step, n, before = self._by_step, self.n_states, min(start, 1)
        rows = by_step.matrices[start - before : stop]

        @cache
        def run(as_logs: bool) -> Floats:
            return (by_step.logs if as_logs else by_step.probabilities)(rows).reshape(-1, n * n)

        ahead, behind = slice(before, None), slice(before + stop - start - 1)
        return StepLayouts(self._pattern, run, ahead, behind, has_tiny=by_step.has_tiny)
