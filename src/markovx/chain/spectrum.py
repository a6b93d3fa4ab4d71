"""The spectral gap: 1 less the second-largest modulus of an eigenvalue.

Moves between classes change no eigenvalue, and scaling each class by the roots of its stationary
probabilities makes them better conditioned. In detailed balance this gives the symmetric
``sqrt(P * P.T)``. A tiny gap is lost in the subtraction from 1. It is then found as the reciprocal
of the largest eigenvalue of the solver for Poisson's equation, which loses nothing.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from markovx._core.errors import ModelError
from markovx._core.labelled import Floats, Matrix
from markovx.chain.averages import Poisson
from markovx.chain.classes import Partition
from markovx.chain.eigenvalues import (
    dominant,
    dominant_by_powers,
    dominant_if_sound,
    second_by_counting,
    second_on_a_line,
)
from markovx.chain.evolution import product
from markovx.chain.graphs import Graph, as_dense, as_graph, sources_of
from markovx.chain.reversal import in_detailed_balance
from markovx.chain.rim import second_on_the_rim
from markovx.chain.solvers import within_classes

_MAX_DENSE = 1_500
_TINY_GAP = 1e-6
_TOLERANCE, _RELATIVE_TOLERANCE = 1e-6, 1e-3
_JITTER = 1e-13  # of each move, which is well above rounding
_WIDE_JITTER = 1e-6  # and above the tolerance of Arnoldi's method


def spectral_gap(matrix: Matrix, partition: Partition, distribution: Floats) -> float:
    """Return the gap of an aperiodic chain with one closed class."""
    n = len(distribution)
    if n == 1:
        return 1.0
    inner, root = partition.inner_moves(), np.sqrt(distribution)
    is_dense = isinstance(matrix, np.ndarray) or n <= _MAX_DENSE
    if not in_detailed_balance(inner):
        mass = distribution if partition.count == 1 else within_classes(inner, Partition(inner))
        second, again = _second_twice(_scaled(inner, mass), root, is_dense=is_dense)
        return _checked_gap(matrix, distribution, second, again)
    similar = as_graph(inner.sqrt() * inner.T.sqrt())
    if (found := _second(similar, root, is_dense=is_dense, is_symmetric=True)) is None:
        raise _not_found(n)
    if 1 - abs(found) >= _TINY_GAP:
        return 1 - abs(found)
    return _tiny_gap(matrix, distribution, folded=found.real < 0)


def _checked_gap(matrix: Matrix, distribution: Floats, second: complex, again: complex) -> float:
    """Return the gap of a chain without detailed balance, if two runs agree on it."""
    gap, other = max(1 - abs(second), 0.0), max(1 - abs(again), 0.0)
    if abs(second - 1) < _TINY_GAP and abs(gap - other) <= _TOLERANCE:
        nearest = _tiny_gap(matrix, distribution)
        # A complex pair that is further from 1 may yet be nearer to the unit circle.
        if nearest <= gap + 4 * abs(gap - other) + _JITTER:
            moved = _jittered(as_graph(matrix), _WIDE_JITTER)
            return _agreed(nearest, _tiny_gap(moved, distribution))
    return _agreed(gap, other, noise=10 * _JITTER)


def _agreed(gap: float, other: float, noise: float = 0.0) -> float:
    if abs(gap - other) > min(_TOLERANCE, _RELATIVE_TOLERANCE * gap + noise):
        raise ModelError(
            "This chain is far from reversible, and its eigenvalues are so sensitive to rounding "
            f"that two runs give gaps of {gap:.7g} and {other:.7g}. Use mixing_time(), which is "
            "exact."
        )
    return gap


def _tiny_gap(matrix: Matrix, distribution: Floats, *, folded: bool = False) -> float:
    """Return the gap that the eigenvalue nearest to 1 leaves, or to -1 if `folded`."""
    # Squaring folds an eigenvalue near -1 over to 1, but a hub would fill the square in.
    poisson = Poisson(product(matrix, matrix) if folded else matrix, distribution)
    if (largest := dominant(poisson.solve, len(distribution), is_symmetric=False)) is None:
        raise _not_found(len(distribution))
    shortfall = 1 / largest
    log_modulus = np.log1p(abs(shortfall) ** 2 - 2 * shortfall.real) / 2
    return float(-np.expm1(log_modulus / (2 if folded else 1)))


def _scaled(graph: Graph, mass: Floats) -> Graph:
    scale, similar = np.sqrt(np.maximum(mass, np.finfo(np.float64).tiny)), graph.copy()
    similar.data *= scale[sources_of(graph)] / scale[graph.indices]
    return similar


def _jittered(graph: Graph, share: float) -> Graph:
    """Disturb the moves, since rounding alone can push two runs to the same wrong value."""
    moved = graph.copy()
    moved.data *= 1 + np.random.default_rng(0).uniform(-share, share, graph.nnz)
    return moved


def _second_twice(similar: Graph, root: Floats, *, is_dense: bool) -> tuple[complex, complex]:
    """Without symmetry, rounding can move the eigenvalue far. If it may have, find it twice."""
    second = dominant_if_sound(as_dense(similar) - np.outer(root, root)) if is_dense else None
    if second is not None and 1 - abs(second) >= _TINY_GAP:
        return second, second
    if (second := _second(similar, root, is_dense=is_dense, is_symmetric=False)) is not None:
        other = _jittered(as_graph(similar.T), _JITTER)
        if (again := _second(other, root, is_dense=is_dense, is_symmetric=False)) is not None:
            return second, again
    if (second := second_on_the_rim(similar, root)) is None:
        raise _not_found(len(root))
    return second, second


def _second(similar: Graph, root: Floats, *, is_dense: bool, is_symmetric: bool) -> complex | None:
    """Return the eigenvalue of largest modulus, other than the 1 whose vector is `root`."""
    if is_dense:
        find: Any = np.linalg.eigvalsh if is_symmetric else np.linalg.eigvals
        values = find(as_dense(similar))
        values = np.delete(values, np.abs(values - 1).argmin())
        return complex(values[np.abs(values).argmax()])

    def deflated(x: Floats) -> Floats:
        return np.asarray(similar @ x - root * (root @ x))

    if not is_symmetric:
        return dominant_by_powers(deflated, len(root))
    if (second := second_on_a_line(similar)) is None:
        second = dominant(deflated, len(root), is_symmetric=True)
    return second_by_counting(similar) if second is None else second


def _not_found(n: int) -> ModelError:
    return ModelError(
        f"The eigenvalues of this chain of {n:,} states lie too close together to find the gap. "
        "Give the matrix dense, or use mixing_time(start=...)."
    )
