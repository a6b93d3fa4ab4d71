"""Search the rim of the unit disc, for a chain whose mass circles for a long time.

Its eigenvalues crowd along the unit circle, where their moduli are too alike for Arnoldi's method.
Seen from a point z on that circle, the nearest are well apart, and are the largest of
``inv(S - z)``. So each z clears a disc around it, and a row of such discs covers the rim.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx._core.threads import single_threaded_blas
from markovx.chain.graphs import Graph, as_graph
from markovx.chain.ordering import sparse_plan

_BASIS = 40
_SETTLED = 1e-9  # the relative residual of a Ritz value that counts as an eigenvalue
_MARGIN = 0.7  # a Ritz value that has not settled may overstate its distance
# Discs times the entries that each one works on, which is a few minutes.
_BUDGET = 1_500_000_000
_MOST_DISCS = 3_000


def second_on_the_rim(matrix: Graph, root: Floats) -> complex | None:
    """Return the eigenvalue of largest modulus, other than the 1 whose vector is `root`.

    It is None if the discs are too shallow or too many, or if rounding moves it.
    """
    plan = sparse_plan(as_graph(matrix + matrix.T))
    if plan is None:
        return None
    ordered, root = as_graph(matrix[plan.order][:, plan.order]), root[plan.order]
    n_discs = min(_BUDGET // (plan.room + _BASIS * len(root)), _MOST_DISCS)
    # Between the angles 0 and `covered`, every eigenvalue within `depth` of the circle is known.
    second, covered, depth, lead = 0j, 0.0, 1.0, 1 / len(root)
    with single_threaded_blas(), progress(None, "Searching", "disc") as advance:
        for _ in range(n_discs):
            found, radius = _disc(ordered, root, np.exp(1j * (covered + lead)))
            second = max([second, *found], key=abs)
            inward = min(1 - abs(second), radius / 2)
            reach = np.sqrt(radius**2 - inward**2)
            if reach < lead:
                lead = reach / 2
            else:
                covered, depth, lead = covered + lead + reach, min(depth, radius / 2), 0.6 * reach
            if covered >= np.pi:  # the lower half mirrors the upper
                is_sure = 1 - abs(second) <= depth and _is_steady(ordered, root, second)
                return second if is_sure else None
            advance(1)
    return None


def _is_steady(matrix: Graph, root: Floats, value: complex) -> bool:
    """Return whether the transpose gives the eigenvalue too, though it rounds differently."""
    beside = np.exp(1j * (np.angle(value) + 0.1 / len(root)))  # 1 itself is singular
    found, _ = _disc(as_graph(matrix.T), root, beside)
    return any(abs(other - value) <= _SETTLED for other in found)


def _disc(matrix: Graph, root: Floats, center: complex) -> tuple[list[complex], float]:
    """Return the eigenvalues near a point, and a radius within which there is no other."""
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import splu

    # On the unit circle this is a scaled form of a diagonally dominant matrix: no pivoting.
    shifted: Any = matrix - center * eye_array(len(root), dtype=complex)
    factors = splu(shifted.tocsc(), "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})

    def inverse(x: Any) -> Any:
        solution = factors.solve(x)
        return solution - root * (root @ solution)

    values, residuals = _ritz_values(inverse, len(root))
    settled = residuals <= _SETTLED * np.abs(values)
    radius = _MARGIN / np.abs(values[~settled]).max(initial=_MARGIN / 2)
    near = values[settled & (np.abs(values) * radius >= _MARGIN)]
    return (center + 1 / near).tolist(), float(radius)


def _ritz_values(apply: Callable[[Any], Any], n: int) -> tuple[Any, Floats]:
    """Return the estimates after one pass of Arnoldi's method, and their residuals.

    ARPACK gives only the values that have settled, and it is the others that bound a disc.
    """
    size = min(_BASIS, n - 1)
    basis, hessenberg = np.empty((size + 1, n), complex), np.zeros((size + 1, size), complex)
    start = apply(np.random.default_rng(0).normal(size=n).astype(complex))
    basis[0] = start / np.linalg.norm(start)
    for k in range(size):
        vector = apply(basis[k])
        for _ in range(2):  # the second pass removes what rounding left of the first
            parts = (basis[: k + 1] @ vector.conj()).conj()
            vector -= parts @ basis[: k + 1]
            hessenberg[: k + 1, k] += parts
        hessenberg[k + 1, k] = length = np.linalg.norm(vector)
        basis[k + 1] = vector / (length or 1)
    values, vectors = np.linalg.eig(hessenberg[:-1])
    return values, np.abs(hessenberg[-1, -1] * vectors[-1])
