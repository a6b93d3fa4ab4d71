"""What the calls of a hierarchical HMM return."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import whole_number
from markovx._core.kinds import is_masked
from markovx._core.names import Names
from markovx._core.sequences import Sequences
from markovx._kernels.layout import Indices
from markovx.hmm.results import Decoding, Sample

OPEN = np.iinfo(np.int16).max  # the cut after a sequence's last step, if nothing need end there


class Outline:
    """The ways down a hierarchy. One that stops above a level is named there by its last state."""

    def __init__(self, paths: list[tuple[Hashable, ...]]) -> None:
        self.paths, self.states = paths, Names(paths, len(paths), "state")
        self.depths = np.array(list(map(len, paths)))
        self.depth = int(self.depths.max())

    def read_level(self, level: Any) -> int:
        """Return a level's number, or raise a ValueError."""
        if whole_number(level, "level") >= self.depth:
            raise ValueError(f"level is {level}, but must be from 0 to {self.depth - 1}.")
        return int(level)

    def names(self, level: int) -> tuple[Names, Indices]:
        """Return the names that states have on a level, and which of them each way down has."""
        level = self.read_level(level)
        return _distinct([path[: level + 1][-1] for path in self.paths])

    def prefixes(self, level: int) -> tuple[Names, Indices]:
        """Return the ways down to a level, and which of them each whole way begins with."""
        level = self.read_level(level)
        return _distinct([path[: level + 1] for path in self.paths])


@dataclass(frozen=True, eq=False, init=False)
class NestedDecoding(Decoding):
    """A path through every level for each sequence, in the layout that the data came in.

    `path` has a tuple of names for each step, from the root's state down to the one that emits.
    Levels count from 0 at the root. A state that emits stands for itself on the levels below it.

    Attributes
    ----------
    indices : int32 array or Sequences
        The position of each step's tuple in ``model.states``.
    log_prob : float, array or None
        The log of the joint probability of each nested path and its sequence. None if drawn.

    Examples
    --------
    >>> import markovx as mx
    >>> found = mx.examples.words().viterbi("a cat")
    >>> found.path[2], found.path_at(0).tolist()
    (('word', 'cat', 'c'), ['word', 'space', 'word', 'word', 'word'])
    """

    _cuts: Any = field(repr=False)  # the tier of the move after each step, laid out like `indices`
    _outline: Outline = field(repr=False)

    def __init__(self, indices: Any, log_prob: Any, _cuts: Any, _outline: Outline) -> None:
        super().__init__(indices, log_prob, _outline.states)
        vars(self).update(_cuts=_cuts, _outline=_outline)

    @property
    def depth(self) -> int:
        """The number of levels."""
        return self._outline.depth

    @cached_property
    def exits(self) -> Any:
        """Whether the sub-model on each level ends with each step: (T, depth).

        It is True where a sub-model is left and entered again, and False for a move within it.
        """
        levels, depths = np.arange(self.depth), self._outline.depths[_values(self.indices)]
        cuts = _values(self._cuts)[..., np.newaxis]
        return self._like((cuts <= 2 * levels) & (levels < depths[..., np.newaxis]))

    def path_at(self, level: int) -> Any:
        """Return the name of each step's state on one level."""
        return self._on(level).path

    def segments(self, level: int | None = None, *, flat: bool = False) -> Any:
        """Return the visits to the states on a level: `Segments`, or for a batch a list of them.

        Two visits in a row may be to the same state. Without `level` they are to the states that
        emit, named by their tuples. One of those that has no durations is visited for as long as
        it moves to itself. With `flat`, one `FlatSegments` holds the visits of all the sequences.
        """
        return (self if level is None else self._on(level))._segments(self._finishes(level), flat)

    def _finishes(self, level: int | None) -> NDArray[np.bool_]:
        """Return whether a visit on a level finishes with each step, end to end."""
        level = self.depth - 1 if level is None else self._outline.read_level(level)
        tiers = 2 * np.minimum(level, self._outline.depths - 1) + 1
        return np.ravel(_values(self._cuts) <= tiers.take(_values(self.indices)))

    def _each(self) -> list[Decoding]:
        parts = zip(self.indices, self.log_prob.tolist(), self._cuts, strict=True)
        return [NestedDecoding(*part, self._outline) for part in parts]

    def _on(self, level: int) -> Decoding:
        names, codes = self._outline.names(level)
        return Decoding(self._like(codes.astype(np.int32).take(_values(self.indices))), None, names)

    def _like(self, values: NDArray[Any]) -> Any:
        """Lay out a result with a row for each step as `indices` is, with its mask."""
        is_ragged = isinstance(self.indices, Sequences)
        if is_masked(own := self.indices.values if is_ragged else self.indices):
            mask = np.ma.getmaskarray(own).reshape(own.shape + (1,) * (values.ndim - own.ndim))
            values = np.ma.MaskedArray(values, np.broadcast_to(mask, values.shape).copy())
        return self.indices.with_values(values) if is_ragged else values


@dataclass(frozen=True, eq=False)
class NestedSample(Sample):
    """Simulated `states`, as tuples of names, their `observations`, and the `nested` paths."""

    nested: NestedDecoding


def _values(laid_out: Any) -> NDArray[Any]:
    return np.asarray(laid_out.values if isinstance(laid_out, Sequences) else laid_out)


def _distinct(names: list[Any]) -> tuple[Names, Indices]:
    positions: dict[Hashable, int] = {}
    codes = np.array([positions.setdefault(name, len(positions)) for name in names])
    return Names(positions, len(positions), "state"), codes
