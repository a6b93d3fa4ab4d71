from typing import Any

from markovx._kernels.layout import Floats, Indices
from markovx._kernels.sampling import RowSampler

class Tree:
    """A search tree with room for `simulations`, each at most `depth` steps long.

    Choice c is the run of actions ``choice_actions[choice_starts[c]:choice_starts[c + 1]]``.
    Beyond the tree, a simulation repeats the action `rollout`, or acts at random if that is -1.
    It ends early in a state that `is_final` (uint8) marks.
    """

    def __init__(
        self,
        tables: Any,
        moves: RowSampler,
        signals: RowSampler,
        is_final: Any,
        choice_starts: Indices,
        choice_actions: Indices,
        simulations: int,
        depth: int,
        exploration: float,
        rollout: int,
        seed: int,
    ) -> None: ...
    def grow(self, states: Any) -> None:
        """Run a simulation from each of `states` (int32)."""

    def write_root(self, means: Floats, visits: Indices) -> None:
        """Write each choice's mean return and number of simulations."""
