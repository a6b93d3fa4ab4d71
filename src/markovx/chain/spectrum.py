"""The spectral gap: 1 less the second-largest modulus of an eigenvalue.

A reversible chain has the eigenvalues of the symmetric ``sqrt(P * P.T)``, which are well
conditioned. A tiny gap is lost in that subtraction from 1. It is then found as the reciprocal of
the largest eigenvalue of the solver for Poisson's equation, which loses nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from markovx._core.errors import ModelError
from markovx._core.labelled import Floats, Matrix
from markovx._core.threads import single_threaded_blas
from markovx.chain.averages import Poisson
from markovx.chain.evolution import product
from markovx.chain.graphs import as_dense

_MAX_DENSE = 1_500
_TINY_GAP = 1e-6


def spectral_gap(matrix: Matrix, distribution: Floats, *, is_reversible: bool) -> float:
    """Return the gap of an aperiodic chain with one closed class."""
    n = len(distribution)
    if n == 1:
        return 1.0
    similar: Any = matrix
    if is_reversible:
        similar = similar**0.5 * similar.T**0.5
    if isinstance(matrix, np.ndarray) or n <= _MAX_DENSE:
        values = (np.linalg.eigvalsh if is_reversible else np.linalg.eigvals)(as_dense(similar))
        values = np.delete(values, np.abs(values - 1).argmin())
        second = complex(values[np.abs(values).argmax()])
    else:
        root = np.sqrt(distribution)
        left, right = (root, root) if is_reversible else (distribution, np.ones(n))
        second = _dominant(lambda x: similar @ x - right * (left @ x), n, is_reversible)
    if 1 - abs(second) >= _TINY_GAP:
        return 1 - abs(second)
    # Squaring folds an eigenvalue near -1 over to 1, but a hub would fill the square in.
    folded = is_reversible and matrix.diagonal().min() < 0.5 and not second.real > 0
    if not (is_reversible or abs(second - 1) < 1e-3):
        if np.isnan(second):
            raise _not_found(n)
        return max(1 - abs(second), 0.0)
    poisson = Poisson(product(matrix, matrix) if folded else matrix, distribution)
    shortfall = 1 / _dominant(poisson.solve, n, is_symmetric=False)
    if np.isnan(shortfall):
        raise _not_found(n)
    log_modulus = np.log1p(abs(shortfall) ** 2 - 2 * shortfall.real) / 2
    return float(-np.expm1(log_modulus / (2 if folded else 1)))


def _dominant(apply: Callable[[Floats], Floats], n: int, is_symmetric: bool) -> complex:
    """Return an operator's eigenvalue of largest modulus, or NaN if it cannot be found."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs, eigsh

    if n < 50:
        values = np.linalg.eigvals([apply(column) for column in np.eye(n)])
    else:
        operator = LinearOperator((n, n), matvec=apply, dtype=np.float64)
        find: Any = eigsh if is_symmetric else eigs
        start = np.random.default_rng(0).normal(size=n)
        try:
            # Where moduli crowd together, asking for one alone may give a runner-up.
            with single_threaded_blas():
                values, _ = find(
                    operator, 1 if is_symmetric else 4, v0=start, ncv=40, tol=1e-8, maxiter=80
                )
        except ArpackError:
            return complex(np.nan)
    return complex(values[np.abs(values).argmax()])


def _not_found(n: int) -> ModelError:
    return ModelError(
        f"The eigenvalues of this chain of {n:,} states lie too close together to find the gap. "
        "Give the matrix dense, or use mixing_time(start=...)."
    )
