"""Single eigenvalues of large matrices, within a bounded amount of work.

Each function returns None if its method does not apply, or would take too long.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx._core.threads import single_threaded_blas
from markovx.chain.graphs import Graph, as_graph, sources_of, without_loops
from markovx.chain.ordering import sparse_plan

_BASIS = 40
_POWER = 17
# Restarts times states, which is some seconds of work.
_RESTART_BUDGET = 2_000_000
_HALVINGS = 42
_MAX_COUNTED_FILL = 20_000_000
_LEAST_DENSE, _BLOCK, _DRIVES, _SQUARINGS = 80, 8, 4, 18
_DOUBT = 1e-10


def dominant(apply: Callable[[Floats], Floats], n: int, is_symmetric: bool) -> complex | None:
    """Return an operator's eigenvalue of largest modulus, by Arnoldi's or Lanczos's method."""
    pair = _dominant_pair(apply, n, is_symmetric)
    return None if pair is None else pair[0]


def dominant_by_powers(apply: Callable[[Floats], Floats], n: int) -> complex | None:
    """Return `dominant` of a cheap operator, whose eigenvalues may fill a disc to its very edge.

    A power spreads out their moduli, so that Arnoldi's method does not settle on a runner-up.
    """
    vector, growth = np.random.default_rng(0).normal(size=n), np.zeros(2 * _POWER)
    for k in range(len(growth)):
        vector = apply(vector)
        growth[k] = np.linalg.norm(vector)
        if not growth[k]:
            return 0j
        vector /= growth[k]
    # ARPACK's test of convergence is absolute for tiny eigenvalues, so bring them near 1.
    scale = float(np.exp(np.log(growth[_POWER:]).mean()))

    def powered(x: Floats) -> Floats:
        for _ in range(_POWER):
            x = apply(x) / scale
        return x

    if (pair := _dominant_pair(powered, n, is_symmetric=False)) is None:
        return None
    value, vector = pair
    angle = np.angle(np.vdot(vector, apply(vector)))
    return complex(scale * abs(value) ** (1 / _POWER) * np.exp(1j * angle))


def _dominant_pair(
    apply: Callable[[Floats], Floats], n: int, is_symmetric: bool
) -> tuple[complex, Any] | None:
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs, eigsh

    if n < _BASIS + 10:
        values, vectors = np.linalg.eig(np.column_stack([apply(column) for column in np.eye(n)]))
    else:
        operator = LinearOperator((n, n), matvec=apply, dtype=np.float64)
        find: Any = eigsh if is_symmetric else eigs
        start = np.random.default_rng(0).normal(size=n)
        # Where moduli crowd together, asking for one alone may give a runner-up.
        count, restarts = 1 if is_symmetric else 4, min(max(_RESTART_BUDGET // n, 10), 80)
        try:
            with single_threaded_blas():
                values, vectors = find(
                    operator, count, v0=start, ncv=_BASIS, tol=1e-8, maxiter=restarts
                )
        except ArpackError:
            return None
    k = np.abs(values).argmax()
    return complex(values[k]), vectors[:, k]


def dominant_if_sound(matrix: Floats) -> complex | None:
    """Return `dominant` of a dense matrix, if it stands out and rounding cannot have moved it.

    Ever higher powers drive one block of vectors to the leading right eigenvectors, and another to
    the left ones. The eigenvalue is off by about their residual over the cosine between them.
    """
    if (n := len(matrix)) < _LEAST_DENSE:
        return None
    power, right = matrix, np.random.default_rng(0).normal(size=(n, _BLOCK))
    left = right
    for _ in range(_SQUARINGS):
        power = power @ power
        if not (norm := np.linalg.norm(power)):
            return None
        power /= norm
        (right, x), (left, y) = _drive(power, right), _drive(power.T, left)
        y = max(y, y.conj(), key=lambda either: abs(either @ x))  # of a conjugate pair
        if cosine := y @ x:
            image, coimage = _times(matrix, x), _times(matrix.T, y)
            value = y @ image / cosine
            residual = np.linalg.norm(image - value * x) + np.linalg.norm(coimage - value * y)
            if residual < _DOUBT * abs(cosine):
                return complex(value)
    return None


def _drive(power: Floats, block: Floats) -> tuple[Floats, Any]:
    """Return the block after more steps, and its best unit vector for the dominant eigenvalue."""
    for _ in range(_DRIVES - 1):
        block = power @ block
    basis = np.linalg.qr(block)[0]
    block = power @ basis
    values, vectors = np.linalg.eig(basis.T @ block)
    return block, basis @ vectors[:, np.abs(values).argmax()]


def _times(matrix: Floats, vector: Any) -> Any:
    """Multiply by a complex vector, without making a complex copy of the matrix."""
    return matrix @ vector.real + 1j * (matrix @ vector.imag)


def second_on_a_line(symmetric: Graph) -> complex | None:
    """Return the eigenvalue of largest modulus after the greatest, if the graph is of lines."""
    from scipy.linalg import eigvalsh_tridiagonal
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    if np.diff(symmetric.indptr).max() > 3:
        return None
    order = reverse_cuthill_mckee(without_loops(symmetric), symmetric_mode=True)
    line = as_graph(symmetric[order][:, order])
    if np.abs(sources_of(line) - line.indices).max(initial=0) > 1:
        return None
    bands = line.diagonal(), line.diagonal(1)
    ends = [eigvalsh_tridiagonal(*bands, "i", (k, k))[0] for k in (len(order) - 2, 0)]
    return complex(max(ends, key=abs))


def second_by_counting(symmetric: Graph) -> complex | None:
    """Return the eigenvalue of largest modulus after the greatest, 1, however crowded they are.

    ``t I - S`` has a negative pivot for each eigenvalue above t (Sylvester), so bisection finds it.
    """
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import splu

    plan = sparse_plan(symmetric)
    if plan is None or plan.room > _MAX_COUNTED_FILL:
        return None
    ordered, identity = symmetric[plan.order][:, plan.order], eye_array(len(plan.order))

    def n_beyond(bound: float, sign: int) -> int:
        shifted = (bound * identity - sign * ordered).tocsc()
        factors = splu(shifted, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return int((factors.U.diagonal() < 0).sum())

    # The upper end is irrational, so that no bound lands on an eigenvalue such as 1/2.
    low, high, sign, signs = 0.0, np.pi / 3, 1, [1, -1]
    with progress(_HALVINGS, "Bisecting", "step") as advance:
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            if beyond := [s for s in signs if n_beyond(middle, s) > (s > 0)]:
                low, sign, signs = middle, beyond[0], beyond
            else:
                high = middle
            advance(1)
    return complex(sign * low)
