"""Gaussian log-densities of ``T`` observations of ``D`` features, in each of ``N`` states.

A NaN feature is missing, and is marginalised: the marginal of a Gaussian is the Gaussian on the
remaining features. With every feature missing, the log-density is 0.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray


def log_density(
    observations: ArrayLike, means: ArrayLike, variances: ArrayLike
) -> NDArray[np.float64]:
    """Compute log-densities, of shape (T, N), for independent features.

    Parameters
    ----------
    observations : (T, D), or (T,) for one feature
    means, variances : (N, D), or (N,) for one feature

    Examples
    --------
    >>> log_density([0.0, np.nan], [0.0, 2.0], [1.0, 1.0]).round(3).tolist()
    [[-0.919, -2.919], [0.0, 0.0]]
    """
    points, centres, spreads = _rows(observations), _rows(means), _rows(variances)
    result = np.zeros((len(points), len(centres)))
    for t, point in enumerate(points):
        for j, (centre, spread) in enumerate(zip(centres, spreads, strict=True)):
            result[t, j] = sum(
                _log_normal(value - mean, variance)
                for value, mean, variance in zip(point, centre, spread, strict=True)
                if not math.isnan(value)
            )
    return result


def log_density_full(
    observations: ArrayLike, means: ArrayLike, covariances: ArrayLike
) -> NDArray[np.float64]:
    """Compute log-densities, of shape (T, N), for correlated features.

    Parameters
    ----------
    observations : (T, D)
    means : (N, D)
    covariances : (N, D, D)

    Examples
    --------
    >>> log_density_full([[0.0, np.nan]], [[0.0, 0.0]], [[[1.0, 0.5], [0.5, 1.0]]]).round(3)
    array([[-0.919]])
    """
    points, centres = _rows(observations), _rows(means)
    matrices = np.asarray(covariances, float).tolist()
    result = np.zeros((len(points), len(centres)))
    for t, point in enumerate(points):
        seen = [d for d, value in enumerate(point) if not math.isnan(value)]
        for j, (centre, matrix) in enumerate(zip(centres, matrices, strict=True)):
            deviations = [point[d] - centre[d] for d in seen]
            covariance = [[matrix[d][e] for e in seen] for d in seen]
            result[t, j] = _log_joint_normal(deviations, covariance)
    return result


def _log_normal(deviation: float, variance: float) -> float:
    return -0.5 * (math.log(2 * math.pi * variance) + deviation * deviation / variance)


def _log_joint_normal(deviations: list[float], covariance: list[list[float]]) -> float:
    """Apply the chain rule: score each feature, then condition the later ones on it, in place."""
    total = 0.0
    for d in range(len(deviations)):
        total += _log_normal(deviations[d], covariance[d][d])
        later = range(d + 1, len(deviations))
        for e in later:
            slope = covariance[e][d] / covariance[d][d]
            deviations[e] -= slope * deviations[d]
            for f in later:
                covariance[e][f] -= slope * covariance[d][f]
    return total


def _rows(values: ArrayLike) -> list[list[float]]:
    array = np.asarray(values, float)
    rows: list[list[float]] = (array[:, None] if array.ndim == 1 else array).tolist()
    return rows
