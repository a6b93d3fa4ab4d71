"""The answers to questions about a network."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.new_frames import build_frame
from markovx._core.notebook import Shown
from markovx._kernels.graph_types import Sites
from markovx._kernels.layout import Floats, Indices
from markovx.mrf.network.tables import bounds
from markovx.mrf.network.variables import Variables


@dataclass(frozen=True, eq=False, kw_only=True)
class Answer(Shown):
    """What every answer says of itself.

    Attributes
    ----------
    exact : bool
        Whether it is the true answer, to rounding.
    converged : bool
        Whether the messages settled, the chains passed their check, or the search ceased to gain.
    method : str
        The method that gave it.
    iterations : int
        Rounds of messages, sweeps, or a search's joint moves.
    r_hat : float or None
        For Gibbs sampling, the greatest potential scale reduction of any value. 1 is ideal.
    """

    exact: bool
    converged: bool
    method: str
    iterations: int = field(default=1, repr=False)
    r_hat: float | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class Marginals(Answer, Mapping[Hashable, Floats]):
    """A read-only dict from each variable to its distribution, in the order of its values."""

    variables: Variables = field(repr=False)
    _shares: Floats = field(repr=False)

    @cached_property
    def _firsts(self) -> Indices:
        return bounds(self.variables.sizes)

    @cached_property
    def probabilities(self) -> Floats:
        """All of them, of shape (n_variables, most values). Short rows end in zeros."""
        sizes = self.variables.sizes
        is_used = np.arange(sizes.max()) < sizes[:, np.newaxis]
        rows = np.zeros(is_used.shape)
        rows[is_used] = self._shares
        return rows

    def probability(self, variable: Hashable, value: Hashable) -> float:
        """Return the probability that a variable has a value."""
        position = self.variables.names.index(variable)
        return float(self[variable][self.variables.index_of(position, value, "")])

    def _shown(self) -> dict[str, Any]:
        return super()._shown() | {"probabilities": MappingProxyType(self)}

    def __getitem__(self, variable: Hashable) -> Floats:
        position = self.variables.position(variable)
        return self._shares[self._firsts[position] : self._firsts[position + 1]]

    def __contains__(self, variable: object) -> bool:
        return variable in self.variables

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)

    __eq__, __hash__ = object.__eq__, object.__hash__


@dataclass(frozen=True, eq=False, kw_only=True)
class Joint(Answer):
    """The `probabilities` of some `variables` together, with an axis for each."""

    variables: tuple[Hashable, ...]
    probabilities: Floats = field(repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class LogPartition(Answer):
    """The `value` of log Z, and its standard `error`: 0 if it is exact, and None if unknown."""

    value: float
    error: float | None

    def __float__(self) -> float:
        return self.value


@dataclass(frozen=True, eq=False, kw_only=True)
class Mode(Answer):
    """The most probable configuration that was found. Unless it is `exact`, a better may exist.

    Attributes
    ----------
    assignment : dict
        Each variable's value.
    indices : array of shape (n_variables,)
        The positions of those values.
    log_weight : float
        The logarithm of the product of the factors there.
    """

    assignment: dict[Hashable, Hashable] = field(repr=False)
    indices: Sites = field(repr=False)
    log_weight: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Samples(Answer):
    """Configurations. Index it by a variable for that variable's values.

    Attributes
    ----------
    indices : array of shape (count, n_variables), or (n_variables,) without a count
        The positions of the values.
    """

    variables: Variables = field(repr=False)
    indices: Sites = field(repr=False)

    def __getitem__(self, variable: Hashable) -> Any:
        position = self.variables.position(variable)
        values, found = self.variables.values_of(position), self.indices[..., position]
        return values.take(found) if found.ndim else values.values[int(found)]

    def keys(self) -> Iterator[Hashable]:
        """Return the variables, so that ``dict(samples)`` works."""
        return iter(self.variables)

    def to_frame(self, backend: str | None = None) -> Any:
        """Return a pandas or Polars frame, with a column for each variable."""
        rows = np.atleast_2d(self.indices)
        columns: dict[Hashable, NDArray[Any]] = {
            name: self.variables.values_of(i).take(rows[:, i])
            for i, name in enumerate(self.variables)
        }
        return build_frame(columns, None, backend)
