"""Estimates of an image's noise, from the image alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MEDIAN_OF_ABS_NORMAL = 0.6744897501960817


def change_rate(labels: NDArray[Any]) -> float:
    """Return how often a pixel differs from its neighbours, where those all agree."""
    inner = tuple(slice(1, -1) if side > 2 else slice(None) for side in labels.shape)
    around = list(_neighbours(labels, inner))
    if not around:
        return 0.0
    calm = np.logical_and.reduce([other == around[0] for other in around[1:]])
    return float((calm & (labels[inner] != around[0])).sum() / max(calm.sum(), 1))


def standard_deviation(image: NDArray[Any]) -> float:
    """Return the size of Gaussian noise, from the median second difference along every axis.

    That difference cancels smooth shading, and the median ignores edges.
    """
    axes = [axis for axis, side in enumerate(image.shape) if side > 2]
    for axis in axes:
        image = np.diff(image, 2, axis) / 6**0.5
    return float(np.median(abs(image))) / _MEDIAN_OF_ABS_NORMAL if axes else 0.0


def _neighbours(labels: NDArray[Any], inner: tuple[slice, ...]) -> Iterator[NDArray[Any]]:
    for axis, side in enumerate(labels.shape):
        if side > 2:
            for shifted in (slice(None, -2), slice(2, None)):
                yield labels[(*inner[:axis], shifted, *inner[axis + 1 :])]
