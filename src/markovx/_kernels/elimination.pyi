from typing import Any, TypeAlias

from markovx._kernels.fill import Nodes
from markovx._kernels.layout import Floats, Indices

Edges: TypeAlias = tuple[Indices, Nodes, Floats]

class Factors:
    """The factors of ``diag(off-diagonal row sums + leaks) - weights``, in the order of a plan.

    The weights are a dense matrix, or the CSR arrays of a matrix and of its transpose.
    Wide factors have unlimited range, and take twice the room.
    """

    underflowed: bool

    def __init__(
        self, plan: Any, weights: Floats | tuple[Edges, Edges], leaks: Floats, is_wide: bool
    ) -> None: ...
    def solve(self, given: Floats, out: Floats, left: bool, normalize: bool) -> None:
        """Solve ``A x = b``, or ``x A = b`` if `left`, for each row b of `given`."""
