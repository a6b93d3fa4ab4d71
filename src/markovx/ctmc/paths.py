"""Exact simulation: a walk of the jump chain, with an exponential stay in each state.

All the paths that are still running advance together, in rounds that grow longer.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import check_result_size
from markovx._core.labelled import Floats
from markovx._core.new_frames import build_frame
from markovx._core.notebook import Shown
from markovx._core.progress import progress
from markovx._core.sampling import Positions
from markovx._core.sequences import Sequences
from markovx.ctmc.transient import read_times

Walk = Callable[[Positions, int, "np.random.Generator"], tuple[Positions, Floats]]
"""Gives the jump chain's paths of some length from some starts, and the mean holding times."""

BYTES_PER_JUMP = 40  # at the peak of a simulation
_ROUND_JUMPS = 1 << 16  # a block of this many stays in cache


@dataclass(frozen=True, eq=False)
class Path(Shown):
    """One simulated path.

    Attributes
    ----------
    times : array of shape (J,)
        When each state was entered. The first is 0.
    states : array of shape (J,)
        Their names.
    duration : float
        How long the path was watched.

    Examples
    --------
    >>> import markovx as mx
    >>> path = mx.CTMC([[-1, 1], [0, 0]], states="ab").sample(100, start="a", rng=0)
    >>> path.states.tolist(), path.at([0, 100]).tolist()
    (['a', 'b'], ['a', 'b'])
    """

    times: Floats
    states: NDArray[Any]
    duration: float

    def at(self, t: Any) -> Any:
        """Return the state at one time, or at each of several."""
        return self.states[np.searchsorted(self.times, _within(t, self.duration), "right") - 1]

    def to_frame(self, *, backend: str | None = None) -> Any:
        """Return a frame of ``path``, ``time`` and ``state``, as `Paths.to_frame` does."""
        times = Sequences(self.times, [len(self.times)])
        paths = Paths(times, times.with_values(self.states), self.duration)
        return paths.to_frame(backend=backend)


@dataclass(frozen=True, eq=False)
class Paths(Shown):
    """Many simulated paths. Indexing or iterating gives each as a `Path`, and a slice `Paths`.

    Attributes
    ----------
    times, states : Sequences
        When each state was entered, and its name.
    duration : float

    Examples
    --------
    >>> import markovx as mx
    >>> paths = mx.CTMC([[-1, 1], [0, 0]]).sample(100, start=0, count=3, rng=0)
    >>> len(paths), paths.at(100).tolist()
    (3, [1, 1, 1])
    """

    times: Sequences
    states: Sequences
    duration: float

    def at(self, t: Any) -> NDArray[Any]:
        """Return each path's state at one time, of shape (count,), or at several, (count, T)."""
        times = _within(t, self.duration)
        wanted, places = np.unique(times, return_inverse=True)
        # Each entry counts toward every wanted time from its own on.
        cells = np.repeat(np.arange(len(self)) * (len(wanted) + 1), self.times.lengths)
        cells += np.searchsorted(wanted, self.times.values)
        passed = np.bincount(cells, minlength=len(self) * (len(wanted) + 1)).cumsum()
        latest = passed.reshape(len(self), len(wanted) + 1)[:, places] - 1
        return np.asarray(self.states.values[latest.reshape(len(self), *times.shape)])

    def columns(self) -> dict[Any, NDArray[Any]]:
        """Return the columns of `to_frame` as arrays."""
        times, states, lengths = self.times.values, self.states.values, self.times.lengths
        if 0 < self.duration < np.inf:
            ends = self.times.offsets[1:]
            times = np.insert(times, ends, self.duration)
            states, lengths = np.insert(states, ends, states[ends - 1]), lengths + 1
        return {"path": np.repeat(np.arange(len(self)), lengths), "time": times, "state": states}

    def to_frame(self, *, backend: str | None = None) -> Any:
        """Return a frame of ``path``, ``time`` and ``state``, which `CTMC.fit` reads.

        A last row at a finite `duration` repeats each path's state, and so ends its observation.
        """
        return build_frame(self.columns(), None, backend)

    def __len__(self) -> int:
        return len(self.times)

    @overload
    def __getitem__(self, which: slice) -> Paths: ...
    @overload
    def __getitem__(self, which: int) -> Path: ...
    def __getitem__(self, which: int | slice) -> Path | Paths:
        if isinstance(which, slice):
            return Paths(self.times[which], self.states[which], self.duration)
        return Path(self.times[which], self.states[which], self.duration)

    def __iter__(self) -> Iterator[Path]:
        return (self[i] for i in range(len(self)))


def _within(t: Any, duration: float) -> Floats:
    times = read_times(t)
    if (times > duration).any():
        raise ValueError(f"t holds {times.max():g}, but the path was watched until {duration:g}.")
    return times


def simulate(walk: Walk, starts: Positions, duration: float, rng: np.random.Generator) -> Paths:
    """Return a path from each start, with the states as positions."""
    blocks = [_simulate_block(walk, starts[:0], duration, rng, None)]
    first, height, n_jumps = 0, 1, 0
    with progress(len(starts), "Sampling", "path") as advance:

        def count(more: int) -> None:
            nonlocal n_jumps
            n_jumps += more
            check_result_size(BYTES_PER_JUMP * n_jumps, "The sample so far")
            advance(0)

        while first < len(starts):
            part = starts[first : first + height]
            blocks.append(_simulate_block(walk, part, duration, rng, count))
            advance(len(part))
            first += height
            height = max(min(16 * height, _ROUND_JUMPS * len(part) // len(blocks[-1][0])), 1)
    times, states, lengths = map(np.concatenate, zip(*blocks, strict=True))
    entered = Sequences(times, lengths)
    return Paths(entered, entered.with_values(states), duration)


def _simulate_block(
    walk_from: Walk, starts: Positions, duration: float, rng: Any, count: Any
) -> tuple[Floats, Positions, NDArray[np.intp]]:
    running, now, state = np.arange(len(starts)), np.zeros(len(starts)), starts
    lengths, rounds, width = np.zeros(len(starts), dtype=np.intp), [], 4
    while len(running):
        walk, stays = walk_from(state, width + 1, rng)
        clock = rng.standard_exponential(walk.shape)
        clock[:, 1:] *= stays.take(walk[:, :-1])
        clock[:, 0] = now
        np.cumsum(clock, axis=1, out=clock)
        inside = clock < max(duration, np.finfo(np.float64).tiny)
        kept = inside[:, :-1]
        counts = np.count_nonzero(kept, axis=1)
        rounds.append((running, lengths[running], counts, clock[:, :-1][kept], walk[:, :-1][kept]))
        lengths[running] += counts
        goes_on = inside[:, -1]
        running, now, state = running[goes_on], clock[goes_on, -1], walk[goes_on, -1]
        width = min(width + width // 2, _ROUND_JUMPS)
        count(int(counts.sum()))
    offsets = np.cumsum(lengths) - lengths
    times, states = np.empty(lengths.sum()), np.empty(lengths.sum(), dtype=np.int32)
    for paths, earlier, counts, some_times, some_states in rounds:
        shifts = offsets[paths] + earlier - (np.cumsum(counts) - counts)
        places = np.repeat(shifts, counts) + np.arange(len(some_times))
        times[places], states[places] = some_times, some_states
    return times, states, lengths
