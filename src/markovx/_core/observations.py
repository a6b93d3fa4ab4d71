"""Users' data in any layout, read a part at a time, and results put back in that layout."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from numbers import Number
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.arrays import join
from markovx._core.coded import Coded
from markovx._core.errors import DataError
from markovx._core.frames import Table, read_coded, to_array
from markovx._core.kinds import is_frame, is_instance, is_masked, is_missing, is_series
from markovx._core.sequences import Sequences

Shape = tuple[int, ...]
Raw = NDArray[Any] | list[Any] | str | Coded
"""Consecutive observations, as the user gave them."""


class BadObservation(DataError):
    """One of some consecutive observations is invalid. Whoever read them knows its true place."""

    def __init__(self, step: int, problem: str) -> None:
        super().__init__(step, problem)
        self.step, self.problem = step, problem

    def __str__(self) -> str:
        return f"At step {self.step}: {self.problem}"


class Observations:
    """One sequence. The subclasses are batches, whose steps count as laid end to end."""

    is_batch = False
    is_encoded = False  # whether the steps are already in a model's own form
    _feature_order: list[int] | None = None
    _keys: Sequence[Hashable] | None = None

    def __init__(self, values: Any, feature_order: list[int] | None = None) -> None:
        self.values, self._feature_order = values, feature_order
        self.n_steps = len(values)

    @cached_property
    def lengths(self) -> NDArray[np.intp]:
        """The number of steps in each sequence."""
        return np.array([self.n_steps], dtype=np.intp)

    @cached_property
    def offsets(self) -> NDArray[np.intp]:
        """Where each sequence starts, and then the total."""
        offsets = np.zeros(len(self.lengths) + 1, dtype=np.intp)
        np.cumsum(self.lengths, out=offsets[1:])
        return offsets

    def sequences(self, first: int, last: int) -> Raw:
        """Return the steps of sequences ``first:last``."""
        return self._slice(self.values, self.offsets[first], self.offsets[last])

    def stretch(self, sequence: int, start: int, stop: int) -> Raw:
        """Return steps ``start:stop`` of one sequence."""
        offset = self.offsets[sequence]
        return self._slice(self.values, offset + start, offset + stop)

    def sequence_at(self, positions: int | NDArray[np.intp]) -> NDArray[np.intp]:
        """Return the sequence that holds each of some positions among all the steps."""
        return np.asarray(self.offsets.searchsorted(positions, side="right") - 1)

    def encoded(self, raw: Raw, encode: Callable[[Raw], NDArray[Any]]) -> NDArray[Any]:
        """Return some of these steps in a model's own form, which `encode` makes if need be."""
        return np.asarray(raw) if self.is_encoded else encode(raw)

    def chunks(self, size: int) -> Iterator[tuple[int, Raw]]:
        """Yield all the steps in order, at most `size` at a time, each lot after its offset."""
        first, offsets = 0, self.offsets
        while offsets[first] < self.n_steps:
            offset = int(offsets[first])
            last = int(offsets.searchsorted(offset + size, side="right")) - 1
            if last == first:
                length, last = int(self.lengths[first]), first + 1
                for start in range(0, length, size):
                    yield offset + start, self.stretch(first, start, min(start + size, length))
            elif offsets[last] > offset:
                yield offset, self.sequences(first, last)
            first = last

    def by_step(
        self, flat: Any, *, columns: Iterable[Hashable] | None = None, name: str | None = None
    ) -> Any:
        """Return a result that has a row for each step, in the layout of the data."""
        return flat

    def by_step_each(self, rows: NDArray[Any], *, name: str | None = None) -> Any:
        """Lay out each of several results: along a leading axis, or as a list if ragged."""
        return [self.by_step(row, name=name) for row in rows] if self.is_batch else rows

    def by_table(self, tables: NDArray[Any], columns: Iterable[Hashable]) -> Any:
        """Return a result that has a table of one shape for each sequence, in the data's layout."""
        if not self.is_batch:
            return tables[0]
        count, height, width = tables.shape
        rows = tables.reshape(count * height, width)
        batch = Sequences(rows, np.full(count, height), keys=self._keys)
        return batch.with_values(rows, columns=columns)

    def by_sequence(self, values: NDArray[Any]) -> Any:
        """Return a result that has a number for each sequence, in the layout of the data."""
        return values if self.is_batch else values.item()

    def name(self, sequence: int) -> str:
        """Say which sequence this is, for an error."""
        return f"sequence {sequence}" if self.is_batch else "the sequence"

    def locate(self, error: BadObservation, offset: int) -> DataError:
        """Place an error from the steps that begin at `offset`."""
        position = offset + error.step
        sequence = int(self.sequence_at(position))
        step = position - self.offsets[sequence]
        return DataError(f"At step {step} of {self.name(sequence)}: {error.problem}")

    def _slice(self, values: Any, start: int, stop: int) -> Raw:
        part: NDArray[Any] = values[start:stop]
        if self._feature_order is not None:
            return part[:, self._feature_order]
        return list(part) if isinstance(part, tuple | range) else part


class EndToEnd(Observations):
    """A batch whose sequences lie one after another in `values`."""

    is_batch = True

    def __init__(self, values: Any, lengths: NDArray[np.intp]) -> None:
        super().__init__(values)
        self.lengths = lengths


class _Rectangle(Observations):
    is_batch = True

    def __init__(self, values: NDArray[Any]) -> None:
        self.values = values
        self.n_steps = values.shape[0] * values.shape[1]
        self.lengths = np.full(len(values), values.shape[1], dtype=np.intp)

    def sequences(self, first: int, last: int) -> Raw:
        part: NDArray[Any] = self.values[first:last]
        return part.reshape(part.shape[0] * part.shape[1], *part.shape[2:])

    def stretch(self, sequence: int, start: int, stop: int) -> Raw:
        part: NDArray[Any] = self.values[sequence, start:stop]
        return part

    def by_step(
        self, flat: Any, *, columns: Iterable[Hashable] | None = None, name: str | None = None
    ) -> Any:
        return flat.reshape(*self.values.shape[:2], *flat.shape[1:])

    def by_step_each(self, rows: NDArray[Any], *, name: str | None = None) -> Any:
        return rows.reshape(len(rows), *self.values.shape[:2])

    def by_table(self, tables: NDArray[Any], columns: Iterable[Hashable]) -> Any:
        return tables


class _Ragged(Observations):
    is_batch = True

    def __init__(self, source: Sequences, values: Raw, order: list[int] | None) -> None:
        super().__init__(values, order)
        self._source, self.lengths, self.offsets = source, source.lengths, source.offsets
        self._keys = source.keys

    def by_step(
        self, flat: Any, *, columns: Iterable[Hashable] | None = None, name: str | None = None
    ) -> Any:
        return self._source.with_values(flat, columns=columns, name=name)

    def name(self, sequence: int) -> str:
        keys = self._source.keys
        return super().name(sequence) if keys is None else f"sequence {keys[sequence]!r}"


class _Listed(Observations):
    """A list of arrays or lists, joined only a chunk at a time."""

    is_batch = True

    def __init__(self, values: Sequence[Any]) -> None:
        self.values = values
        self.lengths = np.fromiter(map(len, values), dtype=np.intp, count=len(values))
        self.n_steps = int(self.offsets[-1])

    def sequences(self, first: int, last: int) -> Raw:
        parts = self.values[first:last]
        if list not in (types := set(map(type, parts))):
            try:
                return np.concatenate(parts, casting="no") if types == {np.ndarray} else join(parts)
            except (TypeError, ValueError):  # they differ, so each observation is read alone
                parts = [part.tolist() for part in parts]
        steps: list[Any] = []
        for part in parts:
            steps.extend(part)
        return steps

    def stretch(self, sequence: int, start: int, stop: int) -> Raw:
        part: Raw = self.values[sequence][start:stop]
        return part

    def by_step(
        self, flat: Any, *, columns: Iterable[Hashable] | None = None, name: str | None = None
    ) -> Any:
        return Sequences(flat, self.lengths).with_values(flat, columns=columns, name=name)


class _Frames(_Listed):
    """A list of `Table`."""

    def sequences(self, first: int, last: int) -> Raw:
        return join([table[:] for table in self.values[first:last] if len(table)] or [np.empty(0)])


def read_observations(
    x: Any, shape: Shape, features: Sequence[Hashable] | None = None
) -> Observations:
    """Tell one sequence from a batch, given the shape of one observation, and copy neither.

    Labelled columns are matched to `features`, if there are any.
    """
    if type(x) is np.ndarray and x.ndim == 1 and not shape and x.dtype.kind != "O":
        return Observations(x)
    if isinstance(x, Observations):  # as the command's readers give them
        return x
    if isinstance(x, Sequences):
        if not shape and isinstance(x._stored, Coded):
            return _Ragged(x, x._stored, None)
        order = _feature_order(x.columns, features)
        return _Ragged(x, _one_axis_more(x.values, shape), order)
    if isinstance(x, list | tuple) or _holds_sequences(x):
        return _read_list(x, shape, features)
    if isinstance(x, str | range):
        return Observations(x)
    if isinstance(x, bytes | bytearray):
        return Observations(np.frombuffer(x, "S1"))
    if _is_table(x, shape):
        return Observations(Table(x, _feature_order(tuple(x.columns), features)))
    if not shape and is_series(x) and (coded := read_coded(x)) is not None:
        return Observations(coded)
    if is_frame(x) or is_series(x):
        values, columns = to_array(x)
        if _holds_sequences(values):
            return _read_list(values, shape, features)
        order = _feature_order(columns, features)
        return Observations(_one_axis_more(values, shape), order)
    if isinstance(x, Mapping) or not hasattr(x, "__array__") or np.ndim(x) == 0:
        hint = "Give a list, an array, a string, a series or a frame"
        if isinstance(x, Mapping):
            hint = "For a batch with keys, give mx.Sequences(the_dict)"
        raise DataError(f"The data must be a sequence, not this {type(x).__name__}. {hint}.")
    array = x if is_masked(x) else np.asarray(x)
    if array.ndim <= len(shape) + 1 or (not shape and array.shape[1:] == (1,)):
        return Observations(_one_axis_more(array, shape))
    _one_axis_more(array[0] if len(array) else np.empty(array.shape[1:]), shape, array.shape)
    return _Rectangle(array.reshape(*array.shape[:2], *shape))


def _holds_sequences(x: Any) -> bool:
    """Return whether this is an array of lists or of arrays, which counts as a list of them."""
    is_objects = isinstance(x, np.ndarray) and x.dtype.kind == "O" and x.ndim == 1
    return is_objects and len(x) > 0 and isinstance(x[0], list | np.ndarray)


def _is_table(x: Any, shape: Shape) -> bool:
    """Return whether this is a frame that has a column for each of several features."""
    return is_frame(x) and shape == x.shape[1:] != (1,)


def _read_list(x: Any, shape: Shape, features: Sequence[Hashable] | None) -> Observations:
    if len(x) and all(_is_table(item, shape) for item in x):
        labels = [tuple(frame.columns) for frame in x]
        names = labels[0] if features is None else features
        if all(set(columns) == set(names) for columns in labels):  # or else Sequences explains
            return _Frames(list(map(Table, x, (_feature_order(own, names) for own in labels))))
    if features is not None and len(features) > 1:
        x = _match_labels(x, features)
    depth = next((d for d in (_depth(item, bool(shape)) for item in x) if d is not None), None)
    if depth is None:  # nothing but gaps and empty sequences
        depth = len(shape) + any(isinstance(item, list | np.ndarray) for item in x)
    # Where an observation is a vector of one value, longer vectors are sequences of them.
    if depth <= len(shape) and not (shape == (1,) and any(np.size(item) != 1 for item in x)):
        return Observations(x if isinstance(x, list | tuple) else list(x))
    types = set(map(type, x))
    if not shape and not types <= {list, np.ndarray}:
        x = [to_array(item)[0] if is_series(item) else item for item in x]
        types = set(map(type, x))
    if all(kind is list or issubclass(kind, np.ndarray) for kind in types):
        try:
            return _Listed(list(x))
        except TypeError:  # an array without axes, which Sequences reports
            pass
    return read_observations(Sequences(list(x)), shape, features)


def in_feature_order(observation: Any, features: Sequence[Hashable] | None) -> Any:
    """Return a labelled vector (a dict or a pandas series) as a list; leave anything else."""
    if is_instance(observation, "pandas", "Series"):
        if features is None or is_instance(observation.index, "pandas", "RangeIndex"):
            return observation.tolist()
    elif features is None or not isinstance(observation, Mapping):
        return observation
    labels = list(observation.keys())
    if len(labels) != len(features) or set(labels) != set(features):
        raise BadObservation(0, f"The labels are {labels}, but the model's are {list(features)}.")
    return [observation[feature] for feature in features]


def _match_labels(items: Any, features: Sequence[Hashable], place: str = "the sequence") -> Any:
    """Put the labelled vectors in a list, or in its lists, in the order of the features."""
    if not any(hasattr(kind, "keys") for kind in set(map(type, items))):
        first = next((item for item in items if type(item) is list and item), [0])
        if any(isinstance(step, Number) for step in first):  # a vector, so there is no batch
            return items
        return [
            _match_labels(item, features, f"sequence {i}") if type(item) is list else item
            for i, item in enumerate(items)
        ]
    matched: list[Any] = []
    try:
        for item in items:
            matched.append(in_feature_order(item, features))
    except BadObservation as error:
        raise DataError(f"At step {len(matched)} of {place}: {error.problem}") from None
    return matched


def _depth(item: Any, tuples_count: bool) -> int | None:
    """Return how many axes an item of a list has, or None if it does not show."""
    if isinstance(item, list | range) or (tuples_count and isinstance(item, tuple)):
        inner = (_depth(part, tuples_count) for part in item)
        depth = next((d for d in inner if d is not None), None)
        return None if depth is None else depth + 1
    if isinstance(item, np.ndarray) or is_series(item) or is_frame(item):
        return None if 0 in item.shape or (not item.shape and is_missing(item)) else len(item.shape)
    return None if item is None else 0


def _one_axis_more(values: NDArray[Any], shape: Shape, whole: Shape | None = None) -> NDArray[Any]:
    """Return a sequence as (T, *shape), where a column and a sequence of scalars are the same."""
    if values.shape[1:] == shape:
        return values
    if {values.shape[1:], shape} == {(), (1,)} or values.shape == (0,):
        return values.reshape(len(values), *shape)
    if values.ndim == 1 and values.dtype.kind == "O" and isinstance(values[0], tuple | NoneType):
        return values  # rows of mixed kinds, which the emissions check as they read them
    wanted = f"a vector of {shape[0]} values" if shape else "a single value"
    raise DataError(
        f"The data has shape {whole or values.shape}, but one observation is {wanted}. Give "
        f"{('T', *shape)} for a sequence or {('batch', 'T', *shape)} for a batch; a frame is "
        "one sequence, unless Sequences.from_frame splits it.".replace("'", "")
    )


def _feature_order(
    columns: Sequence[Hashable] | None, features: Sequence[Hashable] | None
) -> list[int] | None:
    """Return the column of each feature, or None if they are matched as they stand."""
    if columns is None or features is None or tuple(columns) == tuple(features):
        return None
    if set(columns) != set(features):
        raise DataError(
            f"The data's columns are {list(columns)}, but the model's are {list(features)}. "
            "Select or rename them, or give an array to match them by position."
        )
    return [columns.index(feature) for feature in features]
