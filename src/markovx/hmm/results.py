"""What the calls of an HMM return."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import true_or_false
from markovx._core.kinds import is_masked
from markovx._core.names import Names
from markovx._core.notebook import MAX_PARTS, Labelled, Shown
from markovx._core.sequences import Sequences
from markovx._kernels.layout import Floats, Indices


class Segment(NamedTuple):
    """Steps ``start:stop``, counted from 0, all spent in `state`."""

    start: int
    stop: int
    state: Hashable


@dataclass(frozen=True, eq=False)
class Segments(Shown):
    """The runs of equal states in one path, as arrays. Iterating gives each as a `Segment`."""

    start: Indices
    stop: Indices
    state: NDArray[Any]

    def __len__(self) -> int:
        return len(self.start)

    def __iter__(self) -> Iterator[Segment]:
        columns = self.start.tolist(), self.stop.tolist(), self.state.tolist()
        return starmap(Segment, zip(*columns, strict=True))

    def __getitem__(self, i: int) -> Segment:
        return Segment(self.start.item(i), self.stop.item(i), self.state.item(i))


@dataclass(frozen=True, eq=False)
class FlatSegments(Segments):
    """The runs of all the paths, end to end. `sequence` has the position of each one's own."""

    sequence: Indices


@dataclass(frozen=True, eq=False, init=False)
class Decoding(Shown):
    """A path through the states for each sequence, in the layout that the data came in.

    Attributes
    ----------
    indices : int32 array or Sequences
        The position of each step's state in ``model.states``.
    log_prob : float or array
        The log of the joint probability of each path and its sequence.

    Examples
    --------
    >>> import markovx as mx
    >>> coins = mx.emissions.Categorical([[0.9, 0.1], [0.1, 0.9]], symbols="HT")
    >>> model = mx.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], coins, states=["heady", "taily"])
    >>> list(model.viterbi("HHHTT").segments())
    [Segment(start=0, stop=3, state='heady'), Segment(start=3, stop=5, state='taily')]
    """

    indices: Any
    log_prob: Any
    _states: Names = field(repr=False)

    def __init__(self, indices: Any, log_prob: Any, _states: Names) -> None:
        fields = self.__dict__  # several times as fast as a frozen dataclass's own constructor
        fields["indices"], fields["log_prob"], fields["_states"] = indices, log_prob, _states

    @cached_property
    def path(self) -> Any:
        """The name of each step's state."""
        if isinstance(self.indices, Sequences):
            return self.indices.with_values(self._named(self.indices.values), name="state")
        return self._named(self.indices)

    def segments(self, *, flat: bool = False) -> Any:
        """Return the runs of equal states: `Segments`, or for a batch a list of them.

        An impossible sequence has none. With `flat`, one `FlatSegments` holds those of all the
        sequences, which is much faster where they are many.
        """
        return self._segments(None, flat)

    def _segments(self, stops: NDArray[np.bool_] | None, flat: bool) -> Any:
        """Return the runs, also cut after each of the steps that `stops` marks, end to end."""
        if isinstance(self.indices, Sequences):
            path, offsets = self.indices.values, self.indices.offsets
        else:
            *batch, length = self.indices.shape
            path, offsets = self.indices.ravel(), np.arange((batch or [1])[0] + 1) * length
        states = np.asarray(path)
        is_bound = np.ones(len(states) + 1, dtype=bool)
        np.not_equal(states[1:], states[:-1], out=is_bound[1:-1])
        is_bound[offsets] = True
        if stops is not None:
            is_bound[1:] |= stops
        bounds = np.flatnonzero(is_bound)
        start, stop = bounds[:-1], bounds[1:]
        if is_masked(path):
            possible = ~np.ma.getmaskarray(path)[start]
            start, stop = start[possible], stop[possible]
        firsts = np.searchsorted(start, offsets)
        sequence = np.repeat(np.arange(len(offsets) - 1), np.diff(firsts))
        names, origin = self._states.take(states[start]), offsets[sequence]
        start, stop = start - origin, stop - origin
        if true_or_false(flat, "flat"):
            return FlatSegments(start, stop, names, sequence)
        runs = [Segments(start[i:j], stop[i:j], names[i:j]) for i, j in pairwise(firsts.tolist())]
        return runs if isinstance(self.indices, Sequences) or self.indices.ndim > 1 else runs[0]

    def _each(self) -> list[Decoding]:
        """Split the decoding of a batch into one for each sequence."""
        pairs = zip(self.indices, self.log_prob.tolist(), strict=True)
        return [Decoding(indices, log_prob, self._states) for indices, log_prob in pairs]

    def _named(self, indices: NDArray[np.int32]) -> NDArray[Any]:
        names = self._states.take(np.asarray(indices))
        return np.ma.MaskedArray(names, np.ma.getmask(indices)) if is_masked(indices) else names

    def _shown(self) -> dict[str, Any]:
        paths = {"path": self.indices}
        if isinstance(self.indices, Sequences):
            paths = {f"path[{key!r}]": row for key, row in self.indices[:MAX_PARTS].items()}
        named = {name: Labelled(path, names=self._states.values) for name, path in paths.items()}
        return {**named, "log_prob": self.log_prob}


@dataclass(frozen=True, eq=False)
class Sample(Shown):
    """Simulated `states`, by name, and their `observations`."""

    states: NDArray[Any]
    observations: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Trellis(Shown):
    """Every table of the textbook algorithms, for one sequence ``x`` of T steps.

    Attributes
    ----------
    log_forward : (T, N) array
        ``log P(x[:t + 1], state i at t)``.
    log_backward : (T, N) array
        ``log P(x[t + 1:] | state i at t)``, with the final weights.
    log_best : (T, N) array
        Like `log_forward`, for the best path to each state instead of the sum over them.
    predecessors : (T, N) int32 array
        The position of the state before, on that path; -1 at step 0, and where there is no path.
    """

    log_forward: Floats
    log_backward: Floats
    log_best: Floats
    predecessors: NDArray[np.int32]
    _pairs: Callable[[], Floats] = field(repr=False)

    @cached_property
    def pair_posteriors(self) -> Floats:
        """``P(state i at t, state j at t + 1 | x)``, of shape (T - 1, N, N), built on demand."""
        return self._pairs()
