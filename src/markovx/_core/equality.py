"""What it means for two parameters to be equal."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from markovx._core.kinds import is_sparse


def counts_from_zero(items: Sequence[Any]) -> bool:
    """Return whether `items` are exactly the ints ``0..n-1``, in order."""
    if isinstance(items, range):
        return items == range(len(items))
    return all(type(item) is int and item == i for i, item in enumerate(items))


def fingerprint(value: Any) -> Hashable:
    """Return a hashable stand-in, equal for two values exactly when they count as the same.

    Arrays count by shape and entries, dense or sparse (which must have no duplicate entries and be
    in row-major order). Everything else counts by type too, so 1, 1.0 and True are three names.
    """
    if isinstance(value, tuple | range):
        return range(len(value)) if counts_from_zero(value) else tuple(map(fingerprint, value))
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            return value.shape, fingerprint(tuple(value.ravel().tolist()))
        places = np.flatnonzero(value)
        return value.shape, places.tobytes(), value.ravel()[places].astype(np.float64).tobytes()
    if not isinstance(value, str | int) and is_sparse(value):
        entries = value.tocoo()
        kept = entries.data != 0
        places = np.ravel_multi_index(entries.coords, value.shape)[kept]
        return value.shape, places.tobytes(), entries.data[kept].astype(np.float64).tobytes()
    kind: type = type(value)
    return kind, value
