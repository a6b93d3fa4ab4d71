"""Read and check the numeric parameters of emission families."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import one_or_more
from markovx._core.errors import ModelError
from markovx._core.kinds import is_frame, is_instance, is_series, is_sparse
from markovx._core.labelled import labels_of, read_matrix, read_numbers, read_vector, shape_of
from markovx._core.names import Names
from markovx._kernels.layout import Floats

MAX_NUMBERS = 1 << 24  # in a parameter that is given sparse, and has to be made dense


def row_labels(value: Any) -> list[Hashable] | None:
    """Return the labels of a parameter's first axis, or None."""
    if isinstance(value, Mapping):
        return list(value)
    if is_instance(value, "pandas", "Series"):
        return None if is_instance(value.index, "pandas", "RangeIndex") else list(value.index)
    labels = labels_of(value)[0]
    return None if labels is None else list(labels)


def row_count(value: Any, what: str) -> int:
    """Return the number of states that a parameter describes."""
    if not hasattr(value, "shape") and not isinstance(value, Mapping | list | tuple):
        value = read_numbers(value, what)
    shape = value.shape if hasattr(value, "shape") else (len(value),)
    if not shape or shape[0] == 0:
        raise ModelError(f"{what} needs a row for each state, and at least one.")
    return int(shape[0])


def read_features(features: Iterable[Hashable] | None, value: Any, what: str) -> Names | None:
    """Return `features`, or else the labels of `value`'s columns, or None if it has neither."""
    labels = labels_of(value)[1] if features is None else features
    if labels is None:
        return None
    labels = one_or_more(labels, "features")
    return Names(labels, 1 if _has_scalar_rows(value, what) else len(labels), "feature")


def read_rows(value: Any, states: Names, features: Names | None, what: str) -> Floats:
    """Return a finite, read-only number or vector for each state: (N,) or (N, D)."""
    if _has_scalar_rows(value, what):
        array = read_vector(value, states, what, default=np.nan)
    else:
        matrix = read_matrix(value, states, features, what)
        if not isinstance(matrix, np.ndarray) and prod(matrix.shape) > MAX_NUMBERS:
            raise ModelError(f"{what} has shape {matrix.shape}: over {MAX_NUMBERS:,} numbers.")
        array = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
        if array.shape[1] == 0:
            raise ModelError(f"{what} has no columns. An observation needs at least one value.")
    require(np.isfinite(array), array, states, what, "be finite")
    array.flags.writeable = False
    return array


def require(valid: NDArray[np.bool_], array: Floats, states: Names, what: str, rule: str) -> None:
    """Raise a ModelError for the first entry of `array` that is not `valid`."""
    if not valid.all():
        state, *rest = map(int, np.unravel_index(valid.argmin(), valid.shape))
        entry = f", entry {rest[0] if len(rest) == 1 else tuple(rest)}" if rest else ""
        raise ModelError(
            f"{what} at state {states.values[state]!r}{entry} is {array[(state, *rest)]}, "
            f"but must {rule}."
        )


def _has_scalar_rows(value: Any, what: str) -> bool:
    if type(value) is np.ndarray:
        return value.ndim == 1
    if isinstance(value, Mapping):
        return not any(np.iterable(row) for row in value.values())
    if is_frame(value) or is_sparse(value) or labels_of(value)[1] is not None:
        return False
    return is_series(value) or len(shape_of(value, what)) == 1
