"""A data frame with a row for each step, as `Sequences.from_frame` reads one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any, cast

import dask.dataframe as dd
import numpy as np
import pandas as pd

from markovx._core.arguments import true_or_false
from markovx._core.errors import DataError
from markovx._core.frames import get_column
from markovx._core.new_frames import free_name
from markovx._core.sequences import Sequences, listed
from markovx.distributed.partitions import Job, Partitions, tasks

_ROW = "_markovx_row"  # keeps the rows' order through a shuffle
_ROW_BITS = 40


def from_frame(
    frame: Any, values: Any, *, by: Any, order: Any = None, shuffle: bool = True
) -> FramePartitions:
    """Group the rows of a Dask data frame into sequences, lazily.

    Parameters
    ----------
    frame : dask.dataframe.DataFrame
        One row for each step. Results by step keep all its columns.
    values, by, order
        As for `Sequences.from_frame`.
    shuffle : bool, default True
        Bring each sequence's rows into one partition, in order. False promises that they are in
        one already, as when each Parquet file holds whole sequences.

    Examples
    --------
    >>> import dask.dataframe as dd, pandas as pd, markovx as mx
    >>> rolls = pd.DataFrame({"player": [1, 2, 1, 2], "roll": list("6162")})
    >>> x = mx.distributed.from_frame(dd.from_pandas(rolls, npartitions=2), "roll", by="player")
    >>> scores = mx.distributed.log_likelihood(mx.examples.casino(), x).compute()
    >>> scores.sort_values("player").log_likelihood.round(2).tolist()
    [-1.99, -3.98]
    """
    if not isinstance(frame, dd.DataFrame):
        raise DataError(
            f"from_frame needs a Dask DataFrame, not a {type(frame).__name__}. For a frame in "
            "memory, use mx.Sequences.from_frame."
        )
    columns = _Columns(values, listed(by), listed(order))
    if not columns.by:
        raise DataError("by names no column. Give the one that tells the sequences apart.")
    for name in columns.needed:
        if name not in frame.columns and name == frame.index.name:
            raise DataError(f"{name!r} is the frame's index. Make it a column with reset_index().")
        get_column(frame._meta, name)
    return FramePartitions(
        _shuffled(frame, columns) if true_or_false(shuffle, "shuffle") else frame, columns
    )


@dataclass(frozen=True)
class _Columns:
    values: Any
    by: list[Hashable]
    order: list[Hashable]

    @property
    def needed(self) -> list[Hashable]:
        return list(dict.fromkeys([*self.by, *self.order, *listed(self.values)]))

    def read(self, part: pd.DataFrame) -> Sequences:
        return Sequences.from_frame(part, self.values, by=self.by, order=self.order)


@dataclass(frozen=True, eq=False)
class FramePartitions(Partitions):
    """The sequences in a Dask data frame. Results are Dask data frames."""

    _frame: Any
    _columns: _Columns

    def persist(self) -> FramePartitions:
        """Read and shuffle the frame now, and keep it, so that each pass of a fit need not."""
        return replace(self, _frame=self._frame.persist())

    def parts(self) -> tuple[Sequence[Any], Callable[[Any], Sequences]]:
        """Return the partitions, with only the columns that make sequences, and their reader."""
        return self._parts, self._columns.read

    @cached_property
    def _parts(self) -> Sequence[Any]:
        """Kept, since Dask optimises the whole query to make them, and a fit asks at every pass."""
        return list(self._frame[self._columns.needed].to_delayed())

    def paths(self, job: Job[Any], states: Sequence[Hashable]) -> Any:
        """Return the frame with the column ``state``, or one for each place in tuples of names."""
        columns: dict[str, Sequence[Hashable]] = {"state": states}
        if all(isinstance(state, tuple) for state in states):  # which Parquet could not hold
            places = zip_longest(*cast("Sequence[tuple[Hashable, ...]]", states))
            columns = {f"state_{i}": names for i, names in enumerate(places)}
        names = {column: pd.Categorical(values) for column, values in columns.items()}
        return self._map(partial(_with_states, job, self._columns, names), self._frame)

    def by_step(self, job: Job[Sequences], columns: Sequence[Hashable]) -> Any:
        """Return the frame with the given columns too."""
        return self._map(partial(_with_floats, job, self._columns, columns), self._frame)

    def by_sequence(self, job: Job[Any], name: str) -> Any:
        """Return a frame of the ``by`` columns and `name`, with a row for each sequence."""
        needed = self._frame[self._columns.needed]
        return self._map(partial(_summary, job, self._columns, name), needed)

    @staticmethod
    def _map(work: Callable[[pd.DataFrame], pd.DataFrame], frame: Any) -> Any:
        return dd.from_delayed(
            tasks(work, frame.to_delayed()), work(frame._meta), verify_meta=False
        )


def _shuffled(frame: Any, columns: _Columns) -> Any:
    """Bring sequences together. Sorting hides the order in which their rows happened to arrive."""
    for key in columns.by:
        if (dtype := frame._meta[key].dtype).kind in "mM":
            frame = frame.map_partitions(_in_one_unit, key, dtype, meta=frame._meta)
    if not columns.order:
        frame = frame.map_partitions(_numbered, meta=frame._meta.assign(**{_ROW: 0}))
    keys = list(dict.fromkeys([*columns.by, *(columns.order or [_ROW])]))
    ordered = frame.shuffle(columns.by).map_partitions(_sorted, keys, meta=frame._meta)
    return ordered if columns.order else ordered.drop(columns=_ROW)


def _in_one_unit(part: pd.DataFrame, key: Hashable, dtype: Any) -> pd.DataFrame:
    """Cast a column of times. Files may differ in their unit, and a shuffle hashes raw ticks."""
    given = part[key]
    if given.dtype == dtype:
        return part
    part = part.astype({key: dtype})
    if (given.notna() & (part[key] != given)).any():
        raise DataError(
            f"Column {key!r} is {dtype}, which cannot hold the {given.dtype} that one partition "
            "has. Give every partition the same type."
        )
    return part


def _sorted(part: pd.DataFrame, keys: list[Hashable]) -> pd.DataFrame:
    """Sort without the index, since pandas refuses a key that is the index's name too."""
    return part.take(part[keys].reset_index(drop=True).sort_values(keys).index)


def _numbered(part: pd.DataFrame, partition_info: Any = None) -> pd.DataFrame:
    first = partition_info["number"] << _ROW_BITS
    return part.assign(**{_ROW: np.arange(first, first + len(part))})


def _with_states(job: Job[Any], columns: _Columns, names: Any, part: pd.DataFrame) -> pd.DataFrame:
    codes = np.ma.filled(job(columns.read(part)).indices._by_row(), -1)
    return _extended(part, {key: each.take(codes, allow_fill=True) for key, each in names.items()})


def _with_floats(
    job: Job[Sequences], columns: _Columns, names: Sequence[Hashable], part: pd.DataFrame
) -> pd.DataFrame:
    rows = np.ma.filled(job(columns.read(part))._by_row(), np.nan)
    return _extended(part, dict(zip(map(str, names), rows.T, strict=True)))


def _summary(job: Job[Any], columns: _Columns, name: str, part: pd.DataFrame) -> pd.DataFrame:
    found = job(columns.read(part))
    return _extended(part[columns.by].drop_duplicates(), {name: found})


def _extended(part: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    part = part.copy(deep=False)
    for name, column in columns.items():
        part[free_name(name, part.columns)] = column
    return part
