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
_TOLERANCE = 1e-6


def spectral_gap(matrix: Matrix, partition: Partition, distribution: Floats) -> float:
    """Return the gap of an aperiodic chain with one closed class."""
    n = len(distribution)
    if n == 1:
        return 1.0
    inner, root = partition.inner_moves(), np.sqrt(distribution)
    is_dense = isinstance(matrix, np.ndarray) or n <= _MAX_DENSE
    if is_symmetric := in_detailed_balance(inner):
        similar = as_graph(inner.sqrt() * inner.T.sqrt())
        second = _second(similar, root, is_dense=is_dense, is_symmetric=True)
    else:
        mass = distribution if partition.count == 1 else within_classes(inner, Partition(inner))
        similar = _scaled(inner, mass)
        if (second := _checked_second(similar, root, is_dense=is_dense)) is None:
            second = second_on_the_rim(similar, root)
    if second is None:
        raise _not_found(n)
    if 1 - abs(second) >= _TINY_GAP:
        return 1 - abs(second)
    if not (is_symmetric or abs(second - 1) < _TINY_GAP):
        return max(1 - abs(second), 0.0)
    # Squaring folds an eigenvalue near -1 over to 1, but a hub would fill the square in.
    folded = second.real < 0
    poisson = Poisson(product(matrix, matrix) if folded else matrix, distribution)
    if (largest := dominant(poisson.solve, n, is_symmetric=False)) is None:
        raise _not_found(n)
    shortfall = 1 / largest
    log_modulus = np.log1p(abs(shortfall) ** 2 - 2 * shortfall.real) / 2
    return float(-np.expm1(log_modulus / (2 if folded else 1)))


def _scaled(graph: Graph, mass: Floats) -> Graph:
    scale, similar = np.sqrt(np.maximum(mass, np.finfo(np.float64).tiny)), graph.copy()
    similar.data *= scale[sources_of(graph)] / scale[graph.indices]
    return similar


def _checked_second(similar: Graph, root: Floats, *, is_dense: bool) -> complex | None:
    """Without symmetry, rounding can move the eigenvalue far. If it may have, find it twice."""
    if is_dense and (second := dominant_if_sound(as_dense(similar) - np.outer(root, root))):
        return second
    if (second := _second(similar, root, is_dense=is_dense, is_symmetric=False)) is None:
        return None
    if (again := _second(as_graph(similar.T), root, is_dense=is_dense, is_symmetric=False)) is None:
        return None
    if (doubt := abs(abs(second) - abs(again))) > _TOLERANCE:
        raise ModelError(
            "This chain is far from reversible, and its eigenvalues are so sensitive to rounding "
            f"that two runs differ by {doubt:.1e}. Use mixing_time(), which is exact."
        )
    return second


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
