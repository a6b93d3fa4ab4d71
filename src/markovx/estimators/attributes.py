"""Checks of what scripts set by hand, with errors that use the estimators' own names."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from markovx._core.errors import ModelError
from markovx._core.labelled import read_numbers
from markovx._kernels.layout import Floats

Attributes = Mapping[str, Any]
"""Parameters by the name of their attribute, such as ``transmat_``."""

_SUM_TOLERANCE = 1.001e-5  # numpy.allclose's, which hmmlearn's scripts have been written to


def array(attributes: Attributes, name: str, *shape: int | None) -> Floats:
    """Return an attribute as floats. None in `shape` stands for the number of features."""
    values = np.asarray(attributes[name], dtype=np.float64)
    if values.ndim != len(shape) or any(
        wanted not in (None, found) for wanted, found in zip(shape, values.shape, strict=True)
    ):
        wanted = ", ".join("n_features" if side is None else str(side) for side in shape)
        raise ModelError(f"{name} has shape {values.shape}, but must have shape ({wanted}).")
    return values


def distributions(attributes: Attributes, name: str, *shape: int | None) -> Floats:
    """Return an attribute that sums to 1 along its last axis, with its rounding taken out."""
    values = array(attributes, name, *shape)
    sums = values.sum(axis=-1, keepdims=True)
    if not (valid := np.abs(sums - 1) <= _SUM_TOLERANCE).all():
        i = int(valid.argmin())
        place = f"Row {i} of {name}" if values.ndim > 1 else name
        raise ModelError(f"{place} sums to {sums.flat[i]:.10g}, but must sum to 1.")
    return np.asarray(values / sums)


def prior(estimator: object, name: str, shape: tuple[int, ...], least: float = 0.0) -> Floats:
    """Return one of the estimator's priors, spread over a shape."""
    values = read_numbers(getattr(estimator, name), name)
    if not (valid := np.isfinite(values) & (values >= least)).all():
        bound = f" and at least {least:g}" if np.isfinite(least) else ""
        raise ModelError(f"{name} holds {values.flat[valid.argmin()]}, but must be finite{bound}.")
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise ModelError(f"{name} has shape {values.shape}, which does not fit {shape}.") from None


def dirichlet_mode(counts: Floats, concentrations: Floats) -> Floats:
    """Return weights in proportion to the likeliest probabilities under a Dirichlet prior."""
    return np.maximum(counts + (concentrations - 1), 0)
