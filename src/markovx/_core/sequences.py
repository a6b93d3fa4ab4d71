"""A batch of sequences of unequal length, stored end to end in one array."""

from __future__ import annotations

import operator
import reprlib
from collections.abc import Hashable, Iterable, Iterator, Mapping
from copy import copy
from functools import cached_property
from itertools import pairwise
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from markovx._core.arrays import from_items, same_values
from markovx._core.batches import Labels, concatenate, read_lengths, read_sequence
from markovx._core.coded import Coded
from markovx._core.errors import DataError, ModelError
from markovx._core.frames import read_coded, read_columns
from markovx._core.grouping import Origin, group_rows
from markovx._core.kinds import is_frame
from markovx._core.names import Names
from markovx._core.new_frames import build_frame, free_name
from markovx._core.notebook import MAX_PARTS, Shown


class Sequences(Shown):
    """Sequences of any lengths, stored end to end.

    Parameters
    ----------
    values : array_like of shape (total, ...), or a list or dict of sequences
        With `lengths`, the steps of all the sequences; an array is not copied. Without, the
        sequences themselves: strings, lists, arrays, series or frames. A dict also gives the keys.
    lengths : array_like of shape (n,), optional
        The number of steps in each sequence.
    keys : iterable of hashable, optional
        A distinct name for each sequence.

    Examples
    --------
    >>> import markovx as mx
    >>> reads = mx.Sequences({"first": "ACGT", "second": "GG"})
    >>> reads.lengths.tolist(), reads["second"].tolist()
    ([4, 2], ['G', 'G'])
    >>> mx.Sequences([1, 2, 3], [2, 1])[0]
    array([1, 2])
    """

    _coded: Coded | None = None  # a column of text, until someone asks for its array

    def __init__(
        self, values: Any, lengths: Any = None, *, keys: Iterable[Hashable] | None = None
    ) -> None:
        self._name: Hashable = None
        self._origin: Origin | None = None
        self._columns: Labels = None
        if isinstance(values, Coded):
            self._coded = values
        elif lengths is not None:
            self._values, self._columns = read_sequence(values, "values")
        elif isinstance(values, Sequences):
            self._values, lengths, self._columns = values.values, values.lengths, values.columns
            keys = values.keys if keys is None else keys
        else:
            if isinstance(values, Mapping):
                if keys is not None:
                    raise DataError("A dict already has keys. Leave out keys=, or give a list.")
                keys, values = list(values), list(values.values())
            self._values, lengths, self._columns = concatenate(values)
        self._lengths = read_lengths(lengths, len(self._stored))
        self._keys = None if keys is None else _read_labels(keys, len(self), "sequence")

    @classmethod
    def from_frame(cls, frame: Any, values: Any, *, by: Any = None, order: Any = None) -> Sequences:
        """Group the rows of a pandas or Polars frame into sequences.

        Parameters
        ----------
        frame : DataFrame
            One row for each step.
        values : column name, or a list of them
            The observations. A list makes each of them a vector. Nulls are missing observations.
        by : column name, or a list of them, optional
            Rows that agree here form one sequence, and this is its key. Sequences come in order of
            first appearance. Without `by`, each column of `values` is a sequence.
        order : column name, or a list of them, optional
            What sorts the steps of a sequence; it must have no ties. By default, the row order.
            Text must spell numbers, ISO times, or one pattern such as ``"week 10"``.

        Examples
        --------
        >>> import markovx as mx, pandas as pd
        >>> visits = pd.DataFrame({"user": ["b", "a", "b"], "day": [2, 1, 1], "spent": [5, 6, 7]})
        >>> spending = mx.Sequences.from_frame(visits, "spent", by="user", order="day")
        >>> spending.keys, spending["b"]
        (('b', 'a'), array([7, 5]))
        """
        if not is_frame(frame):
            raise DataError(
                f"from_frame needs a pandas or Polars DataFrame, not a {type(frame).__name__}. "
                "Collect a lazy frame first."
            )
        names = listed(values)
        origin, lengths, keys = group_rows(frame, listed(by), listed(order))
        if not names:
            raise DataError("values names no column. Give at least one.")
        is_scalar = len(names) == 1 and (origin.is_wide or not _is_list(values))
        if is_scalar and (coded := read_coded(frame, names[0])) is not None:
            steps = Coded(coded.labels, origin.gather(coded.codes))
            result = cls(steps, lengths, keys=names if origin.is_wide else None)
            if not origin.is_wide:
                result._keys, result._name = keys, values
        elif origin.is_wide:
            columns = [read_columns(frame, [name])[:, 0] for name in names]
            result = cls([origin.gather(column) for column in columns], keys=names)
        else:
            result = cls(origin.gather(read_columns(frame, names)), lengths)
            result._keys = keys
            if _is_list(values):
                result._columns = tuple(names)
            else:
                result._values, result._name = result._values[:, 0], values
        result._origin = origin
        return result

    @property
    def values(self) -> NDArray[Any]:
        """The steps of all the sequences, of shape (total, ...)."""
        return self._values

    @property
    def lengths(self) -> NDArray[np.intp]:
        """The number of steps in each sequence, of shape (n,)."""
        return self._lengths

    @cached_property
    def offsets(self) -> NDArray[np.intp]:
        """Where each sequence starts in `values`, and then the total, of shape (n + 1,)."""
        offsets = np.zeros(len(self) + 1, dtype=np.intp)
        np.cumsum(self._lengths, out=offsets[1:])
        offsets.flags.writeable = False
        return offsets

    @property
    def keys(self) -> Labels:
        """The name of each sequence, or None."""
        return self._keys

    @property
    def columns(self) -> Labels:
        """The names along the last axis of `values`, or None."""
        return self._columns

    def with_values(
        self, values: Any, *, columns: Iterable[Hashable] | None = None, name: Hashable = None
    ) -> Sequences:
        """Return other values with these lengths and keys, and the same place in a frame.

        Parameters
        ----------
        values : array_like of shape (total, ...)
            One value for each step.
        columns : iterable of hashable, optional
            The names along the last axis, where a step is a vector.
        name : hashable, optional
            The name of the column in `to_frame`, where a step is a scalar.

        Examples
        --------
        >>> import markovx as mx
        >>> counts = mx.Sequences([[1, 2], [3]])
        >>> counts.with_values(10 * counts.values)[1]
        array([30])
        """
        array, labels = read_sequence(values, "values")
        if len(array) != len(self._stored):
            raise DataError(
                f"There are {len(array)} values for {len(self._stored)} steps. Give one for each."
            )
        if columns is not None:
            if array.ndim < 2:
                raise DataError("columns= names a last axis, but each step is a scalar. Use name=.")
            labels = _read_labels(columns, array.shape[-1], "column")
        result = copy(self)
        result._values, result._columns, result._name = array, labels, name
        result._coded = None
        return result

    def get(self, key: Hashable) -> NDArray[Any]:
        """Return the sequence with this key, even if the key is an int; KeyError if there is none.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.Sequences({7: [1, 2], 0: [3]}).get(0)
        array([3])
        """
        if key not in self._positions:
            known = reprlib.repr(self._all_keys())
            raise KeyError(f"There is no sequence {key!r}. The keys are {known}.")
        return self[self._positions[key]]

    def items(self) -> Iterator[tuple[Hashable, NDArray[Any]]]:
        """Yield each key and its sequence. Without keys, positions stand in for them.

        Examples
        --------
        >>> import markovx as mx
        >>> dict(mx.Sequences({"a": [1, 2]}).items())
        {'a': array([1, 2])}
        """
        return zip(self._all_keys(), self, strict=True)

    def to_frame(self, *, backend: str | None = None) -> Any:
        """Return the values as a frame, in which masked entries are null.

        Sequences that came from a frame, and results computed from them, get back its row order,
        its index and its ``by`` and ``order`` columns. Others get ``sequence`` and ``step``
        columns. A column of values whose name is taken gains the ending ``_value``.

        Parameters
        ----------
        backend : {"pandas", "polars"}, optional
            By default that of the source, or else pandas if it is installed.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.Sequences({"a": [5, 6], "b": [7]}).to_frame(backend="pandas")
          sequence  step  value
        0        a     0      5
        1        a     1      6
        2        b     0      7
        """
        if self._values.ndim > 2:
            raise DataError(
                f"A step of shape {self._values.shape[1:]} does not fit in a row of a frame. "
                "Flatten the steps with with_values()."
            )
        origin = self._origin
        table: dict[Hashable, NDArray[Any]] = {}
        if origin is None:
            keys = np.arange(len(self)) if self._keys is None else from_items(list(self._keys), str)
            table["sequence"] = np.repeat(keys, self._lengths)
            table["step"] = _steps(self._lengths)
            columns = self._split(self._values)
        elif origin.is_wide and (len(self) > 1 or (self._values.ndim == 1 and self._name is None)):
            columns = [
                (key if steps.ndim == 1 else f"{key}_{name}", column)
                for key, steps in self.items()
                for name, column in self._split(origin.scatter(steps))
            ]
        else:
            columns = self._split(self._by_row())
        taken = set(map(str, table if origin is None else origin.base.columns))
        for name, column in columns:
            name = free_name(name, taken)
            taken.add(str(name))
            table[name] = column
        return build_frame(table, None if origin is None else origin.base, backend)

    @cached_property
    def _values(self) -> NDArray[Any]:
        return np.asarray(self._coded)

    @property
    def _stored(self) -> NDArray[Any] | Coded:
        """The steps as they are held. An array prevails, since its owner may have written to it."""
        return self._values if self._coded is None or "_values" in vars(self) else self._coded

    def _by_row(self) -> NDArray[Any]:
        """Return the values in the order of the rows that `from_frame` grouped, if it did."""
        return self._values if self._origin is None else self._origin.scatter(self._values)

    def _split(self, values: NDArray[Any]) -> list[tuple[Hashable, NDArray[Any]]]:
        if values.ndim == 1:
            return [("value" if self._name is None else self._name, values)]
        names = self._columns or [f"value_{i}" for i in range(values.shape[1])]
        return list(zip(names, values.T, strict=True))

    def _all_keys(self) -> Iterable[Hashable]:
        return range(len(self)) if self._keys is None else self._keys

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {key: i for i, key in enumerate(self._all_keys())}

    def _slice(self, chosen: slice) -> Sequences:
        starts, lengths = self.offsets[:-1][chosen], self._lengths[chosen]
        if chosen.step in (None, 1) and len(starts):
            values = self._values[starts[0] : starts[-1] + lengths[-1]]
        else:
            values = self._values[np.repeat(starts, lengths) + _steps(lengths)]
        result = Sequences(values, lengths)
        result._keys = None if self._keys is None else self._keys[chosen]
        result._columns, result._name = self._columns, self._name
        return result

    def __len__(self) -> int:
        return len(self._lengths)

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self._values[start:stop] for start, stop in pairwise(self.offsets.tolist()))

    @overload
    def __getitem__(self, which: slice) -> Sequences: ...
    @overload
    def __getitem__(self, which: Hashable) -> NDArray[Any]: ...
    def __getitem__(self, which: Any) -> Sequences | NDArray[Any]:
        if isinstance(which, slice):
            return self._slice(which)
        if self._keys is not None and not isinstance(which, int | np.integer):
            return self.get(which)
        position = operator.index(which)
        if not -len(self) <= position < len(self):
            hint = "" if self._keys is None else " An int is a position; use get() for a key."
            raise IndexError(f"There is no sequence at position {position} of {len(self)}.{hint}")
        position %= len(self)
        return self._values[self.offsets[position] : self.offsets[position + 1]]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequences):
            return NotImplemented
        return (
            (self._keys, self._columns) == (other._keys, other._columns)
            and np.array_equal(self._lengths, other._lengths)
            and same_values(self._values, other._values)
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: item for name, item in vars(self).items() if name != "_positions"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._lengths.flags.writeable = self.offsets.flags.writeable = False

    def __repr__(self) -> str:
        empty = np.asarray(self._stored[:0])
        shape = f" of shape {empty.shape[1:]}" if empty.ndim > 1 else ""
        keys = "" if self._keys is None else f", keys {reprlib.repr(self._keys)}"
        return (
            f"<Sequences: {len(self):,} sequences, {len(self._stored):,} steps{shape}, "
            f"dtype {empty.dtype}{keys}>"
        )

    def _shown(self) -> dict[str, Any]:
        first = {f"[{key!r}]": row for key, row in self[:MAX_PARTS].items()}
        return {"sequences": len(self), "steps": len(self.values), **first}


def _is_list(names: Any) -> bool:
    """Return whether `names` lists columns. In pandas, a tuple is the name of one column."""
    return np.iterable(names) and not isinstance(names, str | tuple)


def listed(names: Any) -> list[Hashable]:
    """Return none, one or several column names as a list."""
    return [] if names is None else list(names) if _is_list(names) else [names]


def _steps(lengths: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the position of every step within its own sequence."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _read_labels(labels: Iterable[Hashable], count: int, what: str) -> tuple[Hashable, ...]:
    try:
        return tuple(Names(labels, count, what))
    except ModelError as error:
        raise DataError(*error.args) from None
