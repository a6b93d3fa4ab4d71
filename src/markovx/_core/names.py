"""The names of a model's states, symbols or actions, and the way between names and positions."""

from __future__ import annotations

import reprlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.equality import counts_from_zero, fingerprint
from markovx._core.errors import DataError, ModelError
from markovx._core.kinds import is_missing

# At 4 bytes a character, longer strings are cheaper to gather as pointers.
_MAX_FIXED_WIDTH = 8
# An error must be prompt, so it looks for a near miss among this many names at most.
_MAX_COMPARED = 10_000


class Names:
    """An immutable list of `count` distinct names, each of them a `what` (such as "state").

    None gives ``0..count-1``, and a string gives one name for each character.
    """

    def __init__(self, names: Iterable[Hashable] | None, count: int, what: str) -> None:
        self._what = what
        self._values = range(count) if names is None else _read(names, count, what)

    @property
    def what(self) -> str:
        """The noun that messages use for one name."""
        return self._what

    @property
    def values(self) -> Sequence[Hashable]:
        """The names in order: a tuple, or a range if they are the default."""
        return self._values

    @property
    def is_default(self) -> bool:
        """Whether the names are exactly the ints ``0..n-1``, in order."""
        return isinstance(self._values, range)

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        """The position of each name."""
        return {name: i for i, name in enumerate(self._values)}

    @cached_property
    def array(self) -> NDArray[Any]:
        """The names as a read-only array of shape (n,), of the most compact faithful dtype."""
        array = np.arange(len(self), dtype=np.int64) if self.is_default else _pack(self._values)
        array.flags.writeable = False
        return array

    def find(self, name: object) -> int | None:
        """Return the position of `name`, or None if there is no such name."""
        if self.is_default and isinstance(name, int | np.integer):
            return int(name) if 0 <= name < len(self) else None
        try:
            return self.positions.get(name)
        except TypeError:
            return None

    def index(self, name: object) -> int:
        """Return the position of `name`, or raise a DataError."""
        position = self.find(name)
        if position is None:
            raise DataError(self.describe_unknown(name))
        return position

    def mask(self, chosen: Any) -> NDArray[np.bool_]:
        """Return which names are `chosen`: one name, or a collection of them."""
        is_one = self.find(chosen) is not None or isinstance(chosen, str) or not np.iterable(chosen)
        mask = np.zeros(len(self), dtype=bool)
        mask[[self.index(name) for name in ([chosen] if is_one else chosen)]] = True
        return mask

    def take(self, indices: NDArray[np.integer[Any]]) -> NDArray[Any]:
        """Return the names at `indices`, in an array of the same shape."""
        return indices if self.is_default else self.array.take(indices)

    def describe_unknown(self, name: object) -> str:
        """Say that `name` is unknown, what is known, and what may have been meant."""
        from difflib import get_close_matches

        name = plain(name)
        texts = {str(known).casefold(): known for known in self._values[:_MAX_COMPARED]}
        close = get_close_matches(str(name).casefold(), texts, n=1)
        hint = f" Did you mean {texts[close[0]]!r}?" if close else ""
        return f"There is no {self._what} {reprlib.repr(name)} among {self._listing()}.{hint}"

    def _listing(self, limit: int = 8) -> str:
        rest = f", ... ({len(self):,} in all)" if len(self) > limit else ""
        return f"[{', '.join(map(reprlib.repr, self._values[:limit]))}{rest}]"

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._values)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Names):
            return NotImplemented
        return self is other or fingerprint(self._values) == fingerprint(other._values)

    def __hash__(self) -> int:
        return hash(self._values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Names, (self._values, len(self), self._what)

    def __repr__(self) -> str:
        return f"Names({self._listing()})"


def plain(name: Any) -> Any:
    """Return `name` with its numpy scalars, also those inside tuples, as Python scalars."""
    if type(name) is tuple:
        return tuple(map(plain, name))
    if not isinstance(name, np.generic):
        return name
    item = name.item()
    # Python has no type for a time in nanoseconds, and numpy would give a bare count of them.
    return name if name.dtype.kind in "mM" and isinstance(item, int) else item


def _read(names: Iterable[Hashable], count: int, what: str) -> Sequence[Hashable]:
    if isinstance(names, set | frozenset):
        raise ModelError(f"The {what} names are a set, which has no order. Give a list.")
    if not np.iterable(names):
        raise ModelError(f"The {what} names must be a list, not {reprlib.repr(names)}.")
    values = names if isinstance(names, range) else tuple(names)
    are_simple = isinstance(values, range) or set(map(type, values)) <= {str, int}
    values = values if are_simple else tuple(map(plain, values))
    if len(values) != count:
        raise ModelError(
            f"There are {len(values)} {what} names, {reprlib.repr(values)}, for {count} {what}s. "
            f"Give one name for each {what}."
        )
    if counts_from_zero(values):
        return range(count)
    if not are_simple:
        for i, name in enumerate(values):
            _check_name(name, f"The name of {what} {i}")
    if len(set(values)) < count:
        name, times = Counter(values).most_common(1)[0]
        raise ModelError(f"The {what} name {name!r} is given {times} times. Names must differ.")
    return tuple(values)


def _check_name(name: object, place: str) -> None:
    if is_missing(name):
        raise ModelError(f"{place} is {name!r}, which marks missing data. Choose another name.")
    try:
        hash(name)
    except TypeError:
        raise ModelError(
            f"{place} is {reprlib.repr(name)}, which is not hashable. "
            "Use a string, a number or a tuple."
        ) from None


def _pack(names: Sequence[Any]) -> NDArray[Any]:
    types = set(map(type, names))
    if types == {int}:
        with suppress(OverflowError):
            return np.array(names, dtype=np.int64)
    # numpy pads fixed-width strings with NUL, and so would drop a final one.
    if types == {str} and all(len(s) <= _MAX_FIXED_WIDTH and s[-1:] != "\0" for s in names):
        # numpy gathers items several times as fast if their size is a power of two.
        return np.array(names, dtype=f"U{1 << (max(1, *map(len, names)) - 1).bit_length()}")
    return np.fromiter(names, dtype=object, count=len(names))
