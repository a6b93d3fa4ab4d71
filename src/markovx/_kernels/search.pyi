from typing import Any

from markovx._kernels.layout import Floats, Indices

class Search:
    """Bounds on the value at `initial`, starting from `blind` and `informed`, both (A, N).

    Every reachable belief must lie within one of the runs of states that `group_starts` marks.
    """

    lower: float
    upper: float
    n_bytes: int
    n_needed: int  # how many plans the start needed at the latest tidying

    def __init__(
        self,
        tables: Any,
        group_starts: Indices,
        initial: Floats,
        blind: Floats,
        informed: Floats,
        tolerance: float,
    ) -> None: ...
    def advance(self, n_steps: int) -> None:
        """Take so many steps down or up the tree, or stop at the tolerance."""

    def tidy(self) -> None:
        """Drop the plans and points that no visited belief needs."""

    def needed_plans(self, everywhere: bool) -> list[int]:
        """Return the plans that earn the lower bound at the start, or at every visited belief."""

    def write_plans(
        self, numbers: list[int], columns: Indices, alphas: Floats, actions: Any
    ) -> None:
        """Write each plan's action (int32), and its values for its group, state s at columns[s]."""
