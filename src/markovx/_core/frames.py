"""Read the columns of pandas or Polars as arrays, keeping nulls as missing values."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from importlib import import_module
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.arrays import join
from markovx._core.coded import Coded
from markovx._core.errors import DataError
from markovx._core.kinds import is_frame, is_instance

_SMALL_FRAME = 1 << 14  # cells, which pandas copies faster than it hands out their columns
_LEAST_CODED = 1 << 12  # steps; fewer are made into strings sooner than they are numbered


class Table:
    """A frame's columns, in the given order, which are stacked only a slice of rows at a time."""

    def __init__(self, frame: Any, order: list[int] | None) -> None:
        block = _one_block(frame) if prod(frame.shape) <= _SMALL_FRAME else None
        if block is None:
            columns = split_columns(frame)
            self._blocks = [columns[i][:, np.newaxis] for i in order or range(len(columns))]
        else:
            self._blocks = [block if order is None else block[:, order]]

    def __len__(self) -> int:
        return len(self._blocks[0])

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        parts = [block[rows] for block in self._blocks]
        return parts[0] if len(parts) == 1 else join(parts, axis=1)


def to_array(data: Any) -> tuple[NDArray[Any], tuple[Hashable, ...] | None]:
    """Return a series as a (T,) array and None, or a frame as a (T, D) array and its column names.

    A null becomes NaN among floats and None among objects, and is masked elsewhere.
    """
    if is_instance(getattr(data, "dtype", None), "polars", "Struct"):
        data = data.struct.unnest()
    if is_frame(data):
        names = tuple(data.columns)
        return read_columns(data, names), names
    return _read_series(data), None


def get_column(frame: Any, name: Hashable) -> Any:
    """Return one column of a frame as a narwhals series."""
    import narwhals as nw

    _require_columns(frame, [name])
    return nw.from_native(frame[name], series_only=True)


def read_columns(frame: Any, names: Sequence[Hashable]) -> NDArray[Any]:
    """Return the named columns side by side, in an array of shape (T, D)."""
    if not names:
        raise DataError("There are no columns to read. Give at least one column of values.")
    if list(frame.columns) == list(names) and (block := _one_block(frame)) is not None:
        return block
    _require_columns(frame, names)
    parts = [_read_series(frame[name])[:, np.newaxis] for name in names]
    return parts[0] if len(parts) == 1 else join(parts, axis=1)


def read_coded(data: Any, name: Hashable = None) -> Coded | None:
    """Return a long series of text, or such a column of a frame, as its library numbers it.

    The result stands for exactly the array of `to_array`. Any other data gives None.
    """
    if len(data) < _LEAST_CODED:
        return None
    if is_frame(data):
        _require_columns(data, [name])
        data = data[name]
    found = _polars_codes(data) if is_instance(data, "polars", "Series") else _pandas_codes(data)
    return None if found is None else Coded.of(_read_series(found[0]), found[1])


def _pandas_codes(series: Any) -> tuple[Any, NDArray[Any]] | None:
    dtype = series.dtype
    if dtype.name == "category" and dtype.categories.inferred_type == "string":
        return dtype.categories.to_series(), series.array.codes
    # Outside Arrow the strings exist already, and pandas would compare them only up to a NUL.
    if getattr(dtype, "storage", None) == "pyarrow" and dtype.type is str:
        codes, labels = series.factorize()
        return labels.to_series(), codes
    return None


def _polars_codes(series: Any) -> tuple[Any, NDArray[Any]] | None:
    polars = import_module("polars")
    if series.dtype not in (polars.String, polars.Categorical, polars.Enum):
        return None
    labels = series.unique().drop_nulls()
    if series.dtype == polars.String:
        series = series.cast(polars.Enum(labels))
    # Categories may be shared with other columns, so their own numbers can lie far apart.
    own = labels.cast(series.dtype).to_physical().to_numpy()
    null = int(own.max(initial=0)) + 1
    positions = np.full(null + 1, -1, np.int32)
    positions[own] = np.arange(len(own))
    return labels, positions.take(series.to_physical().fill_null(null).to_numpy())


def split_columns(frame: Any) -> list[NDArray[Any]]:
    """Return each column as a (T,) array, which is a view wherever the frame allows."""
    _require_columns(frame, names := list(frame.columns))
    return [_read_series(frame[name]) for name in names]


def _require_columns(frame: Any, wanted: Sequence[Hashable]) -> None:
    names = list(frame.columns)
    for name in wanted:
        if (count := names.count(name)) != 1:
            raise DataError(
                f"The frame has {count or 'no'} columns named {name!r}, but needs one. "
                f"Its columns are {names[:20]}{' and more' if len(names) > 20 else ''}."
            )


def _one_block(frame: Any) -> NDArray[Any] | None:
    """Return a pandas frame of one kind of number as an array: a view, if it is held as one."""
    if not is_instance(frame, "pandas", "DataFrame") or not frame.columns.is_unique:
        return None
    dtype, *others = set(frame.dtypes.tolist())
    return np.asarray(frame.to_numpy()) if not others and _is_number(dtype) else None


def _is_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _read_series(native: Any) -> NDArray[Any]:
    # Counting pandas' nulls builds a full-size mask, and numpy's numbers have none but NaN.
    is_polars = is_instance(native, "polars", "Series")
    if (
        (native.dtype.is_numeric() and not native.has_nulls())
        if is_polars
        else _is_number(native.dtype)
    ):
        return np.asarray(native.to_numpy())
    import narwhals as nw

    series = nw.from_native(native, series_only=True)
    if not series.null_count():
        return np.asarray(series.to_numpy())
    # Converting with the nulls in place would turn integers into floats.
    null, present = series.is_null().to_numpy(), series.drop_nulls().to_numpy()
    if present.dtype.kind == "U":
        present = present.astype(object)
    array = np.zeros((len(null), *present.shape[1:]), present.dtype)
    array[~null] = present
    if array.dtype.kind in "fO":
        array[null] = np.nan if array.dtype.kind == "f" else None
        return array
    array = np.ma.MaskedArray(array)
    array[null] = np.ma.masked
    return array
