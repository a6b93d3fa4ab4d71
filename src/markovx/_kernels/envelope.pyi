from collections.abc import Callable
from typing import Any

from markovx._kernels.layout import Floats

class Step:
    """Exact backups of a POMDP whose values are scaled to lie within -1 and 1.

    A vector that is nowhere the best by `precision` may be dropped. ``check(n_bytes)`` is called
    every few milliseconds and before large allocations, and raises to stop the work.
    """

    loss: float  # the most that the latest step fell short of the exact one

    def __init__(self, tables: Any, precision: float, check: Callable[[int], None]) -> None: ...
    def take(self, alphas: Floats) -> int:
        """Back up a value function, and return its new number of vectors, K."""

    def write(self, alphas: Floats, plans: Any, witnesses: Floats) -> None:
        """Write, flat, the vectors (K, N), their plans (K, O + 1) and where each is best (K, N).

        A plan (int32) is the earlier vector that follows each observation, and then the action.
        """

    def excess(self, alphas: Floats, others: Floats) -> float:
        """Return a tight upper bound on how far one value function rises above another."""
