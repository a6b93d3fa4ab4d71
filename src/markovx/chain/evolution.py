"""Where a chain is after some steps: one step at a time, or by repeated squaring."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from markovx._core.arguments import check_result_size, whole_number
from markovx._core.labelled import Floats, Matrix
from markovx._core.progress import progress
from markovx.chain.graphs import Graph, as_dense, as_graph

# Up to this many states, a sparse chain may be squared as a dense matrix.
MAX_SQUARED = 3_000
# Stepping with no end in sight stops after this many multiplications, which is about a minute.
MAX_STEP_WORK = 40_000_000_000
# More multiplications than this would take days.
_ENDLESS_WORK = 10**14
_CALL_WORK = 5_000  # what a call costs, in multiplications


def for_each_step(steps: Any, answer: Callable[[list[int]], Floats]) -> Any:
    """Answer for one number of steps, or for each of several. `answer` gets them sorted."""
    if not np.iterable(steps) or isinstance(steps, str):
        found = answer([whole_number(steps, "steps")])[0]
        return found if found.ndim else float(found)
    wanted = [whole_number(step, "steps") for step in steps]
    places = {step: i for i, step in enumerate(sorted(set(wanted)))}
    return answer(list(places))[[places[step] for step in wanted]]


def trajectory(rows: Floats, matrix: Matrix, steps: list[int]) -> Iterator[Floats]:
    """Yield the rows after each of some increasing numbers of steps."""
    for before, step in zip([0, *steps], steps, strict=False):
        rows = advance(rows, matrix, step - before)
        yield rows


def advance(rows: Floats, matrix: Matrix, steps: int) -> Floats:
    """Return ``rows @ matrix ** steps``, for distributions of shape (K, N)."""
    n, per_step = matrix.shape[0], len(rows) * matrix.size + _CALL_WORK
    # A dense product does about twenty multiplications in the time of one step's multiplication.
    stepping, squaring = steps * per_step, n**3 * steps.bit_length() / 20
    squares = isinstance(matrix, np.ndarray) or (stepping > squaring and n <= MAX_SQUARED)
    # Many chains settle early, so steps are worth a fifth of what squaring would cost.
    patience = squaring / 5 // (32 * per_step) * 32 if squares and steps > 8 else np.inf
    landmark, landmark_step, done = rows, 0, 0
    with progress(steps, "Stepping", "step") as advanced:
        while done < steps:
            if done >= patience and steps - done > 8:
                return _advance_dense(rows, as_dense(matrix), steps - done)
            rows, done = np.asarray(rows @ matrix), done + 1
            advanced(1)
            if done % 32 == 0:
                # Once the rows repeat exactly, whole cycles can be skipped (Brent, 1980).
                if np.array_equal(rows, landmark):
                    steps = done + (steps - done) % (done - landmark_step)
                elif done >= 2 * landmark_step:
                    landmark, landmark_step = rows, done
                if done * per_step > MAX_STEP_WORK and (steps - done) * per_step > _ENDLESS_WORK:
                    raise ValueError(
                        f"The chain has not settled after {done:,} steps, and all {steps:,} would "
                        "take days. Ask for fewer, or use stationary() for the limit."
                    )
    return rows


def _advance_dense(rows: Floats, matrix: Floats, steps: int) -> Floats:
    """Square the matrix, and so halve the steps, for as long as that is the cheaper way."""
    n = len(matrix)
    # Loading the matrix makes a step of one row cost as much as five rows of a product.
    per_step, per_square = (len(rows) + 4) * n * n + _CALL_WORK, n**3 + 4 * _CALL_WORK
    with progress(steps.bit_length(), "Squaring", "power") as advanced:
        while steps // 2 * per_step > per_square:
            rows = rows @ matrix if steps % 2 else rows
            matrix, steps = as_dense(product(matrix, matrix)), steps // 2
            advanced(1)
    for _ in range(steps):
        rows = rows @ matrix
    return rows


def power(matrix: Matrix, steps: int) -> Matrix:
    """Return a power of a transition matrix, in the same form."""
    from scipy.sparse import eye_array

    n = matrix.shape[0]
    if steps == 0:
        return np.eye(n) if isinstance(matrix, np.ndarray) else as_graph(eye_array(n))
    result = matrix.copy()
    for bit in f"{steps:b}"[1:]:
        result = product(result, result)
        if bit == "1":
            result = product(result, matrix)
    return result


def product(first: Any, second: Any) -> Matrix:
    """Multiply transition matrices, and rescale the rows so that rounding cannot build up."""
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        dense: Floats = first @ second
        dense /= dense.sum(axis=1, keepdims=True)
        return dense
    n_terms = int(np.diff(second.indptr)[first.indices].sum(dtype=np.int64))
    check_result_size(12 * min(n_terms, first.shape[0] ** 2), "This power of the matrix")
    sparse: Graph = first @ second
    sparse.data /= np.repeat(sparse.sum(axis=1), np.diff(sparse.indptr))
    return sparse
