"""What every model with levels has: states that are named by their way down from the top."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Sequence

from markovx._core.value import Value
from markovx.hierarchy.hhmm.results import Outline
from markovx.hierarchy.hhmm.tied import Groups


class NestedModel(Value):
    """A model whose states are tuples, with a name for each level."""

    @property
    def states(self) -> Sequence[Hashable]:
        """The ways down to a state that emits, as tuples, in the order of every result."""
        return self._outline.states.values

    @property
    def n_states(self) -> int:
        """The number of ways down."""
        return len(self.states)

    def index(self, name: Hashable) -> int:
        """Return the position of the state with this tuple of names."""
        return self._outline.states.index(name)

    def states_at(self, level: int) -> Sequence[Hashable]:
        """Return the ways down as far as a level, counted from 0, in the order of its results."""
        return self._outline.prefixes(level)[0].values

    @property
    @abstractmethod
    def _outline(self) -> Outline: ...

    def _columns(self, level: int | None) -> Sequence[Hashable]:
        return self.states if level is None else self.states_at(level)

    def _groups(self, leaves: Groups, level: int | None) -> Groups:
        """Return the column of each flat state, given its way down."""
        if level is None:
            return leaves
        return Groups(self._outline.prefixes(level)[1][leaves.of_state])
