"""A diffusion as a chain that hops between neighbouring points of a grid.

The two rates at a point give its hops the diffusion's mean and variance, which is accurate to the
second order in the spacing (Kushner and Dupuis, chapter 5). Where the drift is too strong for
that, the mean is kept, and the variance is the least that leaves no rate negative.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from markovx._core.errors import ModelError
from markovx._core.labelled import Floats, Matrix, read_numbers
from markovx.ctmc.generator import along_a_line

_DIGITS = 13
_BOUNDARIES = ("reflect", "absorb")


def discretize(drift: Any, volatility: Any, grid: Any, boundary: Any) -> tuple[Matrix, Floats]:
    """Return the rates between the points, and the points."""
    ends = (boundary, boundary) if isinstance(boundary, str) else boundary
    if not isinstance(ends, tuple | list) or [end in _BOUNDARIES for end in ends] != [True] * 2:
        raise ModelError(
            f"boundary is {boundary!r}, but must be 'reflect', 'absorb' or a pair of those."
        )
    points = _read_grid(grid)
    mean, variance = _on(points, drift, "drift"), _on(points, volatility, "volatility") ** 2
    # Beyond each end lies the mirror image of its neighbour.
    gaps = np.pad(np.diff(points), 1, mode="edge")
    below, above = gaps[:-1], gaps[1:]
    variance = np.maximum(variance, np.maximum(mean * above, -mean * below))
    up = (variance + mean * below) / (above * (below + above))
    down = (variance - mean * above) / (below * (below + above))
    # An end has half a cell, so the same flow leaves it at twice the rate.
    up[0] *= 2 * (ends[0] == "reflect")
    down[-1] *= 2 * (ends[1] == "reflect")
    return along_a_line(down[1:], up[:-1]), points


def _read_grid(grid: Any) -> Floats:
    given = read_numbers(grid, "grid")
    if given.ndim != 1 or len(given) < 2 or not np.isfinite(given).all():
        raise ModelError(
            f"grid has shape {given.shape}, but must be a list of two or more finite points."
        )
    # Rounding lets start=0.3 find the point that linspace made as 0.30000000000000004.
    scale = np.maximum(np.abs(given), np.abs(np.gradient(given)) * 1e3).clip(1e-300)
    places = _DIGITS - np.ceil(np.log10(scale)).astype(int)
    points = np.array([round(x, k) + 0.0 for x, k in zip(given.tolist(), places, strict=True)])
    if not (rises := np.diff(points) > 0).all():
        i = int(rises.argmin())
        raise ModelError(
            f"grid has {points[i + 1]} after {points[i]}, at position {i + 1}. It must increase."
        )
    return points


def _on(points: Floats, coefficient: Any, what: str) -> Floats:
    given = [coefficient(x) for x in points] if callable(coefficient) else coefficient
    values = read_numbers(given, what)
    if values.shape not in ((), points.shape):
        raise ModelError(
            f"{what} has shape {values.shape}, but needs one number, or one for each of the "
            f"{len(points)} points."
        )
    values = np.broadcast_to(values, points.shape)
    if not (finite := np.isfinite(values)).all():
        i = int(finite.argmin())
        raise ModelError(f"{what} is {values[i]} at {points[i]}. Keep the grid where it is finite.")
    return values
