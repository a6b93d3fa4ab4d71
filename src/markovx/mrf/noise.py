"""Estimates of an image's noise, from the image alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MEDIAN_OF_ABS_NORMAL = 0.6744897501960817
_MOST_BLANK = 0.95  # beyond which the rest may be only the soft edges of a clean drawing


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

    That difference cancels smooth shading, and the median ignores edges. A background that is
    blank or saturated, at either end of the range, shows no noise and is left out.
    """
    axes = [axis for axis, side in enumerate(image.shape) if side > 2]
    is_blank = (image == image.min()) | (image == image.max())
    for axis in axes:
        image = np.diff(image, 2, axis) / 6**0.5
        along = np.moveaxis(is_blank, axis, 0)
        is_blank = np.moveaxis(along[:-2] | along[1:-1] | along[2:], 0, axis)
    telling = image[~is_blank] if is_blank.mean() < _MOST_BLANK else image
    return float(np.median(abs(telling))) / _MEDIAN_OF_ABS_NORMAL if axes else 0.0


def _neighbours(labels: NDArray[Any], inner: tuple[slice, ...]) -> Iterator[NDArray[Any]]:
    for axis, side in enumerate(labels.shape):
        if side > 2:
            for shifted in (slice(None, -2), slice(2, None)):
                yield labels[(*inner[:axis], shifted, *inner[axis + 1 :])]
