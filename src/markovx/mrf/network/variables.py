"""A network's variables and their values, and the way between their names and positions."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import DataError, ModelError
from markovx._core.kinds import is_missing, is_series
from markovx._core.names import Names
from markovx._kernels.graph_types import Sites
from markovx.mrf.network.tables import UNKNOWN
from markovx.mrf.parameters import is_whole

MAX_SIZE = 1 << 20  # values of one variable
MAX_VALUES = 1 << 27  # of all together


class Variables(Mapping[Hashable, Sequence[Hashable]]):
    """A read-only dict from each variable's name to its values.

    It is made from a dict of counts or of lists of values, or from a list of them.
    """

    def __init__(self, variables: Any) -> None:
        is_named = isinstance(variables, Mapping)
        if not is_named and not isinstance(variables, list | tuple | np.ndarray):
            raise ModelError(
                f"variables is {reprlib.repr(variables)}, but must be a dict such as "
                "{'a': 2, 'b': ['low', 'high']}, or a list of the numbers of values."
            )
        items = list(variables.values()) if is_named else variables
        items = np.atleast_1d(items).tolist() if isinstance(items, np.ndarray) else items
        if not items:
            raise ModelError("variables is empty. Give at least one variable.")
        self.names = Names(variables if is_named else None, len(items), "variable")
        self._named: dict[int, Names] = {}
        if set(map(type, items)) != {int} or not 1 <= min(items) <= max(items) <= MAX_SIZE:
            items = self._read_values(items)
        if sum(items) > MAX_VALUES:
            raise ModelError(
                f"The variables have {sum(items):,} values in all, and the limit is "
                f"{MAX_VALUES:,}. Use fewer."
            )
        self.sizes: Sites = np.array(items, dtype=np.int32)
        self.sizes.flags.writeable = False

    def _read_values(self, items: Iterable[Any]) -> list[int]:
        sizes, seen = [], {}
        for i, item in enumerate(items):
            is_list = not isinstance(item, str) and hasattr(item, "__len__") and np.iterable(item)
            size = len(item) if is_list else item
            if not is_whole(size) or not 1 <= size <= MAX_SIZE:
                raise ModelError(
                    f"The variable {self.names.values[i]!r} is given {reprlib.repr(item)}, but "
                    f"needs a number of values from 1 to {MAX_SIZE:,}, or a list of their names."
                )
            if is_list and id(item) not in seen:
                try:
                    seen[id(item)] = Names(item, size, "value")
                except ModelError as error:
                    raise ModelError(f"In the variable {self.names.values[i]!r}: {error}") from None
            if is_list and not seen[id(item)].is_default:
                self._named[i] = seen[id(item)]
            sizes.append(int(size))
        return sizes

    def as_argument(self) -> Any:
        """Return the shortest argument from which the constructor rebuilds these."""
        if self.names.is_default and not self._named:
            return self.sizes
        items: list[Any] = self.sizes.tolist()
        for i, values in self._named.items():
            items[i] = values.values
        return dict(zip(self.names, items, strict=True))

    def values_of(self, position: int) -> Names:
        """Return the values of the variable at a position."""
        return self._named.get(position) or Names(None, int(self.sizes[position]), "value")

    def find_all(self, names: NDArray[Any]) -> Sites:
        """Return the position of each name, or `UNKNOWN`."""
        if self.names.is_default and names.dtype.kind in "iu":
            is_known = (names >= 0) & (names < len(self))
            return np.where(is_known, names.astype(np.int32), np.int32(UNKNOWN))
        listed = names.tolist()
        try:
            return np.fromiter(map(self.names.positions.__getitem__, listed), np.int32, len(listed))
        except (KeyError, TypeError):
            found = map(self.names.find, listed)
            return np.array([UNKNOWN if each is None else each for each in found], dtype=np.int32)

    def select(self, chosen: Any) -> Sites:
        """Return the positions of one variable, or of a list of different ones."""
        is_one = chosen in self or isinstance(chosen, str) or not np.iterable(chosen)
        positions = [self.names.index(name) for name in ([chosen] if is_one else chosen)]
        if len(set(positions)) < len(positions):
            raise DataError(f"{reprlib.repr(chosen)} names a variable twice. Name each once.")
        return np.array(positions, dtype=np.int32)

    def read_evidence(self, evidence: Any) -> Sites:
        """Return the position of each variable's observed value, or `UNKNOWN`."""
        known = np.full(len(self), UNKNOWN, dtype=np.int32)
        if evidence is None:
            return known
        if not isinstance(evidence, Mapping) and not (
            is_series(evidence) and hasattr(evidence, "items")
        ):
            raise DataError(
                f"evidence is {reprlib.repr(evidence)}, but must be a dict from variables to their "
                "values. Read a file of evidence with mx.load."
            )
        for name, value in evidence.items():
            position = self.names.index(name)
            if not is_missing(value):
                known[position] = self.index_of(position, value, "")
        return known

    def index_of(self, position: int, value: Any, place: str) -> int:
        """Return the position of a variable's value, or raise a DataError."""
        values = self.values_of(position)
        if (found := values.find(value)) is None:
            name = self.names.values[position]
            raise DataError(f"For the variable {name!r}{place}: {values.describe_unknown(value)}")
        return found

    def assignment(self, state: Sites) -> dict[Hashable, Hashable]:
        """Return one configuration, by name."""
        values = state.tolist()
        for i, names in self._named.items():
            values[i] = names.values[values[i]]
        return dict(zip(self.names, values, strict=True))

    def position(self, name: Hashable) -> int:
        """Return a variable's position, or fail as a dict does."""
        if (position := self.names.find(name)) is None:
            raise KeyError(self.names.describe_unknown(name))
        return position

    def __getitem__(self, name: Hashable) -> Sequence[Hashable]:
        return self.values_of(self.position(name)).values

    def __contains__(self, name: object) -> bool:
        return self.names.find(name) is not None

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        shown = [f"{name!r}: {reprlib.repr(self[name])}" for name in self.names.values[:4]]
        rest = [f"... {len(self):,} in all"] if len(self) > len(shown) else []
        return f"{{{', '.join(shown + rest)}}}"
