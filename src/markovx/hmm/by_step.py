"""Transitions that differ from step to step, read a stretch at a time."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import DataError, ModelError
from markovx._core.kinds import is_frame, is_sparse
from markovx._core.labelled import labels_of, read_matrix, read_numbers
from markovx._core.names import Names
from markovx._core.observations import Observations
from markovx._core.recycling import empty_table
from markovx._core.stochastic import SUM_TOLERANCE, StochasticMatrix
from markovx._kernels.layout import Floats, Indices, Kind, Layouts, pad_rows
from markovx.emissions.base import Emissions, Encoded
from markovx.hmm.engine import Block, Engine, log

_CHECKED_AT_ONCE = 1 << 18


def read_by_step(value: Any, states: Names, data: Observations) -> NDArray[Any]:
    """Return the (T - 1, N, N) matrices, checked. A plain array is not copied."""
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
    size = max(_CHECKED_AT_ONCE // n**2, 1)
    for first in range(0, len(matrices), size):
        part = matrices[first : first + size].astype(np.float64, copy=False)
        with np.errstate(all="ignore"):
            valid = (np.abs(_sums(part) - 1) <= SUM_TOLERANCE).all(axis=1)
        if not (valid.all() and part.min() >= 0):
            for t in np.flatnonzero(~(valid & (part >= 0).all(axis=(1, 2)))):
                StochasticMatrix(part[t], states, states, f"transitions[{first + t}]")
    return matrices


def _sums(rows: NDArray[Any]) -> Floats:
    """Add along the last axis, by one matrix product: numpy's other ways are slow on short rows."""
    return np.reshape(rows.reshape(-1, n := rows.shape[-1]) @ np.ones(n), rows.shape[:-1])


def _is_positional(matrix: Any) -> bool:
    return not (is_sparse(matrix) or is_frame(matrix)) and labels_of(matrix) == (None, None)


class ByStepEngine(Engine):
    """An engine in which ``matrices[t]`` leads from step t to step t + 1."""

    is_stationary = is_homogeneous = False

    def __init__(
        self,
        matrices: NDArray[Any],
        log_initial: Floats,
        log_final: Floats,
        emissions: Emissions,
        *,
        only_support: bool = False,
    ) -> None:
        self._matrices, self._only_support = matrices, only_support
        self._length = len(matrices) + 1
        super().__init__(self._layouts(0, 1), log_initial, log_final, emissions)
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
        return pad_rows(self._logs(self._matrices[step - 1]).T[states], self.stride)

    def log_transitions(self, path: NDArray[Any], steps: Indices) -> Floats:
        """Return the log weight of each move in `path`, which arrives at the given `steps`."""
        if not len(self._matrices):
            return np.zeros(len(steps))
        rows = self._logs(self._matrices[steps - 1, path[:-1]])
        return np.take_along_axis(rows, path[1:, np.newaxis], axis=1)[:, 0]

    def support(self, emissions: Emissions) -> Engine:
        """Return the engine in which every possible start, move and end has weight 1."""
        return ByStepEngine(self._matrices, *self._possible_ends(), emissions, only_support=True)

    def _logs(self, rows: NDArray[Any]) -> Floats:
        if self._only_support:
            return log(rows > 0)
        logs = empty_table(prod(rows.shape[:-1]), rows.shape[-1]).reshape(rows.shape)
        np.divide(rows, _sums(rows)[..., np.newaxis], out=logs)
        with np.errstate(divide="ignore"):
            return np.log(logs, out=logs)

    def _layouts(self, start: int, stop: int) -> Layouts:
        """Lay out the moves among steps ``start:stop``, and the move beyond them on either side."""
        n, before = self._matrices.shape[1], min(start, 1)
        logs = self._logs(self._matrices[start - before : stop]).reshape(-1, n * n)
        backward = logs[: before + stop - start - 1][::-1]
        sources, targets = np.divmod(np.arange(n * n), n)
        return Layouts(
            n,
            sources,
            targets,
            logs[before:],
            backward_logs=backward,
            kind=Kind.DENSE,
            empty_table=empty_table,
        )
