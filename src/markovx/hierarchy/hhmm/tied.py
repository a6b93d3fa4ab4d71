"""Emissions of many states that share a few rows, and sums over groups of states."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.kinds import is_masked
from markovx._core.observations import Raw, Shape
from markovx._kernels import stride_for
from markovx._kernels.layout import Floats, Indices
from markovx.emissions.base import Emissions, Encoded

if TYPE_CHECKING:
    from markovx.emissions.family import Sums


class Groups:
    """A group for each state, among 0, 1, 2, ..., none of which is empty."""

    def __init__(self, of_state: Indices) -> None:
        self.of_state, self._order = of_state, np.argsort(of_state, kind="stable")
        self._starts = np.flatnonzero(np.diff(of_state[self._order], prepend=-1))
        self._is_sorted = bool((np.diff(of_state) >= 0).all())
        self.is_trivial = self._is_sorted and len(self._starts) == len(of_state)

    def __len__(self) -> int:
        return len(self._starts)

    def add(self, values: Floats, out: Floats | None = None) -> Floats:
        """Return the sum over each group, along the last axis."""
        ordered = values if self._is_sorted else values.take(self._order, axis=-1)
        sums: Floats = np.add.reduceat(ordered, self._starts, axis=-1, out=out)
        return sums

    def add_masked(self, values: Floats) -> Floats:
        """Like `add`, for values whose rows may be masked."""
        sums = self.add(np.asarray(values))
        if is_masked(values):
            return np.ma.MaskedArray(sums, np.ma.getmaskarray(values)[..., : len(self)])
        return sums

    def spread(self, values: Floats) -> Floats:
        """Return for each state the sum over its group, along the last axis."""
        return values if self.is_trivial else self.add(values).take(self.of_state, axis=-1)


class Tied(Emissions):
    """Each state emits as its group's row of `shared`. A row is evaluated once for all of them."""

    def __init__(self, shared: Emissions, groups: Groups) -> None:
        self.shared, self.groups = shared, groups

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self.groups.of_state)

    @property
    def shape(self) -> Shape:
        """The shape of one observation."""
        return self.shared.shape

    @property
    def features(self) -> Sequence[Hashable] | None:
        """The names of a vector's entries, or None."""
        return self.shared.features

    def log_emissions(self, observations: Any) -> Floats:
        """Return the (T, N) log emissions."""
        return self.shared.log_emissions(observations)[:, self.groups.of_state]

    def sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> NDArray[Any]:
        """Return an observation for each of `states`."""
        return self.shared.sample(self.groups.of_state.astype(np.int32).take(states), rng)

    def _encode(self, raw: Raw) -> Encoded:
        return self.shared._encode(raw)

    def _encode_checked(self, raw: Raw) -> Encoded:
        return self.shared._encode_checked(raw)

    def _present(self, encoded: Encoded) -> NDArray[np.bool_]:
        return self.shared._present(encoded)

    def _lookup_table(self) -> Floats | None:
        table = self.shared._lookup_table()
        return None if table is None else table.take(self.groups.of_state, axis=1)

    def _tabulate(self, encoded: Encoded, stride: int) -> Floats:
        own = self.shared._tabulate(encoded, stride_for(self.shared.n_states))
        table = own.take(np.resize(self.groups.of_state, stride), axis=1)
        table[:, self.n_states :] = -np.inf
        return table

    def _statistics(self, encoded: Encoded, posteriors: Floats) -> Sums:
        return self.shared._statistics(encoded, self.groups.add(posteriors))


def tie(shared: Emissions, groups: Groups) -> Emissions:
    """Return the emissions of the states whose rows of `shared` are given by `groups`."""
    return shared if groups.is_trivial else Tied(shared, groups)
