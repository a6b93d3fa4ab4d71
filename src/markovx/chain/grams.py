"""Sequences as grams: each step's code, after the codes of the steps that it remembers.

With V symbols, V is the code of the stop and V + 1 that of the start. `BLANK` fills a context
where the past is unknown.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import check_result_size, whole_number
from markovx._core.arrays import packed
from markovx._core.errors import ModelError
from markovx._core.labelled import read_numbers
from markovx.chain.graphs import Indices

Grams: TypeAlias = NDArray[np.int32]

BLANK = -1
GAP = -2
MAX_MEMORY = 1_000


def padded_codes(
    steps: Grams, lengths: Indices, n_symbols: int, memory: int, *, boundaries: bool
) -> tuple[Grams, Indices]:
    """Return the sequences end to end, each after `memory` codes of padding, and their starts.

    Missing steps are `GAP`. With boundaries, the padding ends in a start, and a stop follows.
    """
    extra = memory + boundaries
    size = len(steps) + extra * len(lengths)
    check_result_size(4 * size * (memory + 3), "The grams of this data")
    starts = np.cumsum(lengths + extra) - lengths - boundaries
    runs = np.column_stack(np.broadcast_arrays(memory, lengths, boundaries))
    is_step = np.repeat(np.tile([False, True, False], len(lengths)), runs.ravel())
    codes = np.full(size, BLANK, dtype=np.int32)
    codes[is_step] = steps
    codes[codes == n_symbols] = GAP
    if boundaries:
        codes[starts + lengths] = n_symbols
        if memory:
            codes[starts - 1] = n_symbols + 1
    return codes, starts


def windows(codes: Grams, memory: int) -> Grams:
    """Return a view in which row t ends at ``codes[t + memory]``."""
    if len(codes) <= memory:
        return np.empty((0, memory + 1), dtype=np.int32)
    return np.lib.stride_tricks.sliding_window_view(codes, memory + 1)


def observed_grams(codes: Grams, memory: int, n_symbols: int) -> Grams:
    """Return the gram of each observed step and each stop. A gap hides what came before it."""
    outcomes = codes[memory:]
    rows = np.flatnonzero((outcomes >= 0) & (outcomes <= n_symbols))
    known = np.maximum(codes, BLANK)
    return np.stack([known[k:].take(rows) for k in range(memory + 1)]).T


def read_memory(value: object, name: str, *, least: int = 0) -> int:
    """Return a checked number of symbols to remember."""
    memory = whole_number(value, name, least=least)
    if memory > MAX_MEMORY:
        raise ValueError(f"{name} is {memory:,}, and the limit is {MAX_MEMORY:,}. Ask for less.")
    return memory


def read_grams(value: Any, n_symbols: int, *, boundaries: bool) -> Grams:
    """Return checked grams, which the kernel may trust."""
    is_coded = isinstance(value, np.ndarray) and value.dtype == np.int32
    grams = value if is_coded else read_numbers(value, "grams")
    if grams.ndim != 2 or not grams.size or grams.shape[1] > MAX_MEMORY + 1:
        raise ModelError(
            f"grams has shape {grams.shape}, but must be (M, memory + 1), M from 1 up."
        )
    valid = (grams[:, -1] >= 0) & (grams[:, -1] < n_symbols + boundaries)
    for column in grams.T[:-1]:
        valid &= (column >= BLANK) & (column < n_symbols + 2 * boundaries) & (column != n_symbols)
    if not is_coded:
        valid &= (grams == np.floor(grams)).all(axis=1)
    if not valid.all():
        raise ModelError(
            f"Gram {valid.argmin()} is {grams[valid.argmin()].tolist()}, but must hold positions "
            f"among the {n_symbols} symbols. Use NGram.fit to count grams."
        )
    checked: Grams = packed(grams, np.int32)
    return checked


def with_each_outcome(histories: Grams, n_outcomes: int) -> Grams:
    """Return every gram that continues one of the histories."""
    n, memory = histories.shape
    check_result_size(n * n_outcomes * (memory + 9) * 12, f"Continuing {n:,} contexts")
    grams = np.empty((n, n_outcomes, memory + 1), dtype=np.int32)
    grams[:, :, :-1], grams[:, :, -1] = histories[:, np.newaxis], np.arange(n_outcomes)
    return grams.reshape(n * n_outcomes, memory + 1)


def spell_entries(contexts: Grams, entries: Grams, memory: int) -> Grams:
    """Return the gram of each of a trie's entries."""
    spelled = np.full((len(contexts), memory), BLANK, dtype=np.int32)
    level = np.arange(len(contexts)) == 0
    for column in reversed(range(memory)):
        level = level[contexts[:, 0]] & (contexts[:, 0] >= 0)
        spelled[level] = spelled[contexts[level, 0]]
        spelled[level, column] = contexts[level, 1]
    return np.column_stack([spelled[entries[:, 0]], entries[:, 1]])


def distinct_rows(rows: Grams) -> tuple[Grams, Indices]:
    """Return the distinct rows in sorted order, and the place among them of each row."""
    order = np.lexsort([np.zeros(len(rows)), *rows.T[::-1]])
    is_new = np.ones(len(rows), dtype=bool)
    is_new[1:] = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    places = np.empty(len(rows), dtype=np.intp)
    places[order] = np.cumsum(is_new) - 1
    return rows[order[is_new]], places
