"""The base of the models that have one list of states."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from markovx._core.names import Names
from markovx._core.value import Value


class NamedStates(Value):
    """A model whose vectors and matrices follow the order of its named states."""

    _states: Names

    @property
    def states(self) -> Sequence[Hashable]:
        """The names of the states, in the order of every vector and matrix."""
        return self._states.values

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self._states)

    def index(self, name: Hashable) -> int:
        """Return the position of the state with this name."""
        return self._states.index(name)
