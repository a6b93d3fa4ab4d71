"""The log emissions of one observation at a time, without the overheads of a block."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from markovx._core.observations import in_feature_order
from markovx._kernels.layout import Floats
from markovx.emissions.base import Emissions
from markovx.emissions.gaussian import Gaussian

Reader = Callable[[Any], Floats]
"""Gives an observation's padded row, valid until the next call, or raises BadObservation."""

_PLAIN_NUMBERS = frozenset({float, int, np.float64, np.float32, np.int64, np.int32})


def step_reader(emissions: Emissions, table: Floats | None, stride: int) -> Reader:
    """Return a reader for one thread. `table` is the family's padded look-up table, if any."""

    def read(observation: Any) -> Floats:
        encoded = emissions._encode([in_feature_order(observation, emissions.features)])
        row: Floats = (
            emissions._tabulate(encoded, stride)[0] if table is None else table[encoded[0]]
        )
        return row

    if table is not None:
        return _remembering(read, 2 * len(table))
    return _gaussian(emissions, read, stride) if type(emissions) is Gaussian else read


def _remembering(read: Reader, limit: int) -> Reader:
    """Remember the rows of `limit` symbols at most, since every NaN is a new key."""
    rows: dict[Any, Floats] = {}

    def recall(observation: Any) -> Floats:
        try:
            return rows[observation]
        except (KeyError, TypeError):
            pass
        row = read(observation)
        if len(rows) >= limit:
            rows.clear()
        with suppress(TypeError):
            rows[observation] = row
        return row

    return recall


def _gaussian(emissions: Gaussian, read: Reader, stride: int) -> Reader:
    """Give plain finite numbers straight to the kernel, and leave all else to `read`."""
    evaluate, shape = emissions._density.kernel.evaluate, emissions.shape
    x, row, gap = np.empty(shape), np.empty(stride), read(None)

    def read_plain(observation: Any) -> Floats:
        kind = type(observation)
        if kind is np.ndarray:
            is_plain = observation.shape == shape and observation.dtype.kind in "fiu"
        elif kind is list or kind is tuple:
            is_plain = (len(observation),) == shape
            is_plain = is_plain and _PLAIN_NUMBERS.issuperset(map(type, observation))
        elif observation is None or (kind in _PLAIN_NUMBERS and observation != observation):
            return gap
        else:
            is_plain = not shape and kind in _PLAIN_NUMBERS
        if is_plain:
            try:
                x[...] = observation
            except OverflowError:
                return read(observation)
        return row if is_plain and evaluate(x, row) else read(observation)

    return read_plain
