"""Work out what one observation is, in data for which there is no model yet."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from markovx._core.errors import DataError
from markovx._core.kinds import is_frame, is_series
from markovx._core.observations import Shape
from markovx._core.sequences import Sequences


def numeric_shape(x: Any) -> Shape:
    """Return the shape of one numeric observation.

    A table (a 2-D array, a frame, or equally long lists) is one sequence of vectors. A list of
    arrays, series or frames is a batch. A vector of one value counts as a scalar.
    """
    if isinstance(x, Sequences):
        width = x.values.shape[1:]
    elif isinstance(x, list | tuple):
        width = _width_in_list(x)
    else:
        shape = tuple(getattr(x, "shape", ()))
        width = shape[-1:] if len(shape) > 1 else ()
    return () if width == (1,) else tuple(width)


def feature_names(x: Any) -> Sequence[Hashable] | None:
    """Return the names of the data's columns, if it has several and they are named."""
    if isinstance(x, list | tuple) and len(x):
        x = x[0]
    columns = x.columns if isinstance(x, Sequences) or is_frame(x) else None
    if columns is None or len(columns) < 2 or list(columns) == list(range(len(columns))):
        return None
    return tuple(columns)


def _width_in_list(items: Sequence[Any]) -> Shape:
    first = next((item for item in items if item is not None and not _is_empty(item)), None)
    if isinstance(first, np.ndarray) or is_series(first) or is_frame(first):
        return tuple(first.shape[1:])  # type: ignore[union-attr]
    if not isinstance(first, list | tuple):
        return ()
    inner = next((item for item in first if item is not None), None)
    if isinstance(inner, list | tuple | np.ndarray) and np.ndim(inner):
        return (len(inner),)
    if any(isinstance(item, list | tuple) and len(item) != len(first) for item in items):
        return ()
    if len(first) > len(items):
        raise DataError(
            f"The data is {len(items)} lists of {len(first)} numbers: a batch of sequences, or a "
            "few long vectors? Give mx.Sequences(x) for the first, or np.array(x) for the second."
        )
    return (len(first),)


def _is_empty(item: Any) -> bool:
    return (isinstance(item, list | tuple) and not item) or getattr(item, "shape", ())[:1] == (0,)
