"""Image denoising: the most probable image under a prior that neighbours tend to agree."""

from __future__ import annotations

from math import log
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovx._core.errors import DataError
from markovx._core.kinds import is_masked
from markovx._kernels.graph_types import Bytes
from markovx._kernels.layout import Floats
from markovx.mrf.noise import change_rate, standard_deviation
from markovx.mrf.parameters import MAX_LABELS, MAX_MAGNITUDE, first_wild, read_n_labels
from markovx.mrf.potts import Potts
from markovx.mrf.variation import smooth

# So few values are always labels. More are, if neighbours are often equal, as noisy greys are not.
_FEW_VALUES, _EQUAL_SHARE = 16, 0.3
_COUPLING = 1.4  # for four neighbours
_LEVEL_ROUNDS = 2
_LEVEL_PIXELS = 1 << 13


def denoise(
    image: ArrayLike, *, labels: int | None = None, noise: float | None = None
) -> NDArray[Any]:
    """Return a binary, label, grey-level or colour image with its noise removed.

    An image with few distinct values holds labels, some of which were changed at random; it is
    restored by graph cuts under a Potts prior. Any other has Gaussian noise, and is smoothed
    under a total-variation prior, or segmented if `labels` is given.

    Parameters
    ----------
    image : array_like with one to three axes
        With three axes, a last one of length 3 or 4 holds colour channels.
    labels : int, optional
        The most values or colours that the clean image has, from 2 to 256.
    noise : float, optional
        The share of labels that were changed, or the standard deviation of the Gaussian noise.
        By default it is estimated.

    Returns
    -------
    array of the image's shape and dtype

    Examples
    --------
    >>> import markovx as mx
    >>> clean, noisy = mx.examples.noisy_shapes(flips=0.1, rng=0)
    >>> bool((mx.denoise(noisy) != clean).mean() < 0.01)
    True
    """
    given = _read_image(image)
    n_labels = None if labels is None else read_n_labels(labels)
    if noise is not None and not (isinstance(noise, Real) and 0 <= noise <= MAX_MAGNITUDE):
        raise ValueError(f"noise is {noise!r}, but must be a finite number from 0 up, or None.")
    pixels = given if given.ndim == 3 and given.shape[2] in (3, 4) else given[..., np.newaxis]
    found = _as_labels(pixels, n_labels or MAX_LABELS)
    if found is not None and (n_labels or _looks_discrete(*found)):
        palette, indices = found
        restored = palette[_restore_labels(indices, len(palette), noise)]
    else:
        values = pixels.astype(np.float64)
        restored = _segment(values, n_labels, noise) if n_labels else _smooth(values, noise)
        restored = restored if given.dtype.kind == "f" else np.rint(restored)
    cleaned: NDArray[Any] = restored.astype(given.dtype, copy=False).reshape(given.shape)
    return cleaned


def _read_image(image: ArrayLike) -> NDArray[Any]:
    if is_masked(image) and np.ma.is_masked(image):
        raise DataError("image has masked pixels. Fill them in first.")
    array = np.asarray(image)
    if not 1 <= array.ndim <= 3 or array.size == 0 or array.dtype.kind not in "biuf":
        raise DataError(
            f"image is {array.dtype.name} of shape {array.shape}, but must be real numbers, with "
            "one to three axes and at least one pixel."
        )
    if array.dtype.kind == "f" and (place := first_wild(array)) is not None:
        raise DataError(
            f"image{list(place)} is {array[place]}, but must be finite, and at most "
            f"{MAX_MAGNITUDE:g} in size. Fill it in first."
        )
    return array


def _as_labels(pixels: NDArray[Any], most: int) -> tuple[NDArray[Any], Bytes] | None:
    """Return the distinct pixels and each pixel's place among them, unless there are too many."""
    rows = pixels.reshape(-1, pixels.shape[-1])
    indices = np.zeros(len(rows), dtype=np.intp)
    for channel in rows.T:
        values = np.unique(channel)
        if len(values) > most:
            return None
        pairs = indices * len(values) + np.searchsorted(values, channel)
        ranks = np.cumsum(np.bincount(pairs) > 0)
        if ranks[-1] > most:
            return None
        indices = ranks[pairs] - 1
    palette = np.empty((indices.max() + 1, rows.shape[1]), dtype=rows.dtype)
    palette[indices] = rows
    return palette, indices.astype(np.uint8).reshape(pixels.shape[:-1])


def _looks_discrete(palette: NDArray[Any], indices: Bytes) -> bool:
    if len(palette) <= _FEW_VALUES:
        return True
    # The commonest value may be a blank or saturated background, which says nothing of the rest.
    flat = indices.ravel()
    telling = flat[1:] != np.bincount(flat).argmax()
    return bool((flat[1:] == flat[:-1])[telling].mean() > _EQUAL_SHARE)


def _restore_labels(observed: Bytes, n_labels: int, rate: float | None) -> Bytes:
    if n_labels == 1:
        return observed
    chance = 1 - 1 / n_labels  # the rate at which the image would say nothing
    if rate is None:
        rate = min(change_rate(observed), 0.9 * chance)
    elif rate >= chance:
        raise ValueError(
            f"noise is {rate}, but in an image of {n_labels} labels it is the share that were "
            f"changed, and must be below {chance:.3g}."
        )
    if rate == 0:
        return observed
    cost = log((1 - rate) * (n_labels - 1)) - log(rate)
    field, coupling = (cost * np.eye(n_labels))[observed], max(_COUPLING, 0.55 * cost)
    # A prior that changes more pixels than the noise did is erasing detail, so it is weakened.
    n_noisy = rate * observed.size
    while True:
        restored = _most_probable(field, coupling)
        if np.count_nonzero(restored != observed) <= 1.02 * n_noisy + 3 * n_noisy**0.5:
            return restored
        coupling *= 0.75


def _smooth(values: Floats, noise: float | None) -> Floats:
    channels = np.moveaxis(values, -1, 0)
    pairs = zip(channels, _deviations(values, noise), strict=True)
    return np.stack([smooth(channel, size) for channel, size in pairs], -1)


def _segment(values: Floats, n_labels: int, noise: float | None) -> Floats:
    """Find the levels by k-means on the smoothed image, then refine them and the labels in turn."""
    from scipy.cluster.vq import kmeans

    centre = values.mean(axis=tuple(range(values.ndim - 1)))
    scale = np.maximum(_deviations(values, noise), float(np.ptp(values - centre)) * 1e-4) + 1e-300
    scaled, rng = (values - centre) / scale, np.random.default_rng(0)
    rows = scaled.reshape(-1, len(scale))
    smoothed = _smooth(scaled, 1.0).reshape(rows.shape)
    levels = kmeans(rng.choice(smoothed, _LEVEL_PIXELS), n_labels, seed=rng)[0]
    for _ in range(_LEVEL_ROUNDS):
        if len(levels) == 1:
            return np.broadcast_to(centre, values.shape).copy()
        field = scaled @ levels.T - (levels**2).sum(axis=1) / 2
        labels = _most_probable(field, _COUPLING).ravel()
        counts = np.bincount(labels)
        sums = np.stack([np.bincount(labels, channel) for channel in rows.T], axis=1)
        means = sums / np.maximum(counts, 1)[:, np.newaxis]
        levels = means[counts > 0]
    segmented: Floats = (means * scale + centre)[labels].reshape(values.shape)
    return segmented


def _deviations(values: Floats, noise: float | None) -> list[float]:
    channels = np.moveaxis(values, -1, 0)
    return [standard_deviation(channel) if noise is None else noise for channel in channels]


def _most_probable(field: Floats, coupling: float) -> Bytes:
    *shape, n_labels = field.shape
    coupling *= 2 / max(sum(side > 1 for side in shape), 1)
    return Potts(shape, n_labels, 1, False, coupling=coupling, field=field).map().assignment
