"""Recognise other libraries' types without importing them: an instance implies a loaded module."""

import sys

import numpy as np


def is_instance(value: object, module: str, name: str) -> bool:
    """Return whether `value` is an instance of the class `name` in `module`."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ()))


def is_frame(value: object) -> bool:
    """Return whether `value` is a pandas or Polars frame."""
    return is_instance(value, "pandas", "DataFrame") or is_instance(value, "polars", "DataFrame")


def is_series(value: object) -> bool:
    """Return whether `value` is a pandas or Polars series."""
    return is_instance(value, "pandas", "Series") or is_instance(value, "polars", "Series")


def is_masked(value: object) -> bool:
    """Return whether `value` is a masked array, whether or not it hides any entry."""
    return is_instance(value, "numpy.ma", "MaskedArray")


def is_sparse(value: object) -> bool:
    """Return whether `value` is a scipy.sparse array or matrix."""
    return any(is_instance(value, "scipy.sparse", name) for name in ("sparray", "spmatrix"))


def is_missing(value: object) -> bool:
    """Return whether one item is None, NaN, NaT, pandas' NA or numpy's masked constant."""
    if value is None or is_instance(value, "pandas.api.typing", "NAType"):
        return True
    if getattr(value, "ndim", 0):  # comparing a whole array, or a sparse one, would be work
        return False
    differs: object = is_instance(value, "numpy.ma.core", "MaskedConstant") or value != value
    return differs is True or differs is np.True_
