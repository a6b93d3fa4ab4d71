"""How fast a chain forgets its start (Levin and Peres, *Markov Chains and Mixing Times*).

The distance is total variation: half the sum of the absolute differences. It never grows with
time, so the first step at which it is small enough can be found by bisection.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from markovx._core.arguments import MAX_RESULT_BYTES, check_result_size
from markovx._core.errors import ModelError
from markovx._core.labelled import Floats, Matrix
from markovx._core.progress import progress
from markovx.chain.evolution import MAX_SQUARED, MAX_STEP_WORK, product, trajectory
from markovx.chain.graphs import as_dense

_BLOCK_CELLS = 1 << 22


def distances(matrix: Matrix, target: Floats, start: Floats | None, steps: list[int]) -> Floats:
    """Return the distance to `target` after each number of steps, from `start` or at worst."""
    worst = np.zeros(len(steps))
    for rows in _starts(len(target), start):
        worst = np.maximum(worst, [_farthest(r, target) for r in trajectory(rows, matrix, steps)])
    return worst


def mixing_time(matrix: Matrix, target: Floats, start: Floats | None, epsilon: float) -> int:
    """Return the first step at which an aperiodic chain is within `epsilon` of `target`."""
    n = len(target)
    slowest, n_starts = 0, n if start is None else 1
    # Steps go first while they cost less than one squaring.
    can_square = isinstance(matrix, np.ndarray) or n <= MAX_SQUARED
    most = (n**3 // 20 if can_square else MAX_STEP_WORK) // (n_starts * (matrix.size + 3 * n))
    with progress(None, "Mixing", "step") as advance:
        for rows in _starts(n, start):
            steps = 0
            while (distance := _farthest(rows, target)) > epsilon:
                if steps >= most and can_square:
                    return _by_squaring(as_dense(matrix), target, start, epsilon)
                if steps >= most:
                    raise ModelError(
                        f"After {steps:,} steps the distance is still {distance:.3g}, and more "
                        f"steps from {n_starts:,} start(s) would take too long. Give "
                        f"{'start=, ' * (start is None)}a larger epsilon or a dense matrix, or use "
                        "mixing_time_bound() or distance_to_stationary()."
                    )
                rows, steps = np.asarray(rows @ matrix), steps + 1
                advance(1)
            slowest = max(slowest, steps)
    return slowest


def _by_squaring(matrix: Floats, target: Floats, start: Floats | None, epsilon: float) -> int:
    rows = np.eye(len(target)) if start is None else start[np.newaxis]
    powers = [matrix]
    while _farthest(powers[-1] if start is None else rows @ powers[-1], target) > epsilon:
        check_result_size(matrix.nbytes * (len(powers) + 3), "The powers of this matrix")
        if len(powers) > np.finfo(np.float64).maxexp:
            raise OverflowError("The mixing time is beyond the range of float64.")
        powers.append(as_dense(product(powers[-1], powers[-1])))
    too_few = 0
    for k in reversed(range(len(powers) - 1)):
        if _farthest(later := rows @ powers[k], target) > epsilon:
            rows, too_few = later, too_few + (1 << k)
    return too_few + 1


def _starts(n: int, start: Floats | None) -> Iterator[Floats]:
    """Yield the distributions to start from, a block at a time."""
    if start is not None:
        yield start[np.newaxis]
        return
    if 8 * n * n > MAX_RESULT_BYTES:
        raise ValueError(
            f"The worst start among {n:,} states needs a table of {8 * n * n / 2**30:,.0f} GiB. "
            "Give start=, or use mixing_time_bound()."
        )
    height = n if n <= MAX_SQUARED else max(_BLOCK_CELLS // n, 1)
    for first in range(0, n, height):
        yield np.eye(min(height, n - first), n, first)


def _farthest(rows: Floats, target: Floats) -> float:
    return float(np.abs(rows - target).sum(axis=1).max() / 2)
