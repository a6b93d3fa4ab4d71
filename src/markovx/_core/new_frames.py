"""Make pandas or Polars frames of results, with nulls for missing values."""

from __future__ import annotations

from collections.abc import Container, Hashable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.frames import to_array
from markovx._core.kinds import is_instance, is_masked

_BACKENDS = ("pandas", "polars")


def free_name(name: Hashable, taken: Container[str]) -> Hashable:
    """Return the name for a new column, with the ending ``_value`` for as long as it is taken."""
    while str(name) in taken:
        name = f"{name}_value"
    return name


def build_frame(columns: Mapping[Hashable, NDArray[Any]], base: Any, backend: str | None) -> Any:
    """Return a frame of the columns of `base` (which may be None), and then `columns`.

    The backend defaults to that of `base`, and otherwise to the first that is installed.
    """
    source = next((name for name in _BACKENDS if is_instance(base, name, "DataFrame")), None)
    backend = backend or source or next(filter(find_spec, _BACKENDS), None)
    if backend is None:
        raise ImportError("Making a frame needs pandas or Polars. Install either.")
    if backend not in _BACKENDS:
        raise ValueError(f"backend must be 'pandas' or 'polars', not {backend!r}.")
    if source not in (None, backend):
        columns = {**{name: to_array(base[name])[0] for name in base.columns}, **columns}
        base = None
    library = import_module(backend)
    if backend == "polars":
        series = [_polars_column(library, str(name), array) for name, array in columns.items()]
        return library.DataFrame(series if base is None else base.get_columns() + series)
    arrays = {name: _pandas_column(library, array) for name, array in columns.items()}
    frame = library.DataFrame(arrays, index=None if base is None else base.index)
    return frame if base is None else library.concat([base, frame], axis=1)


def _pandas_column(pandas: Any, array: Any) -> Any:
    if not is_masked(array):
        return array
    column = array.data.copy() if array.dtype.kind in "fO" else pandas.array(array.data)
    column[np.ma.getmaskarray(array)] = None
    return column


def _polars_column(polars: Any, name: str, array: Any) -> Any:
    if array.dtype.kind == "O":
        items = array.tolist()
        types = set(map(type, items)) - {type(None)}
        # Polars would coerce mixed names to one type, and tuples to lists.
        is_plain = len(types) <= 1 and tuple not in types
        return polars.Series(name, items, dtype=None if is_plain else polars.Object)
    column = polars.Series(name, np.asarray(array), nan_to_null=True)
    if not is_masked(array):
        return column
    present = polars.Series(~np.ma.getmaskarray(array))
    return polars.select(polars.when(present).then(column).alias(name)).to_series()
