from collections.abc import Sequence
from typing import Any

from markovx._kernels.layout import Floats

class Bands:
    """Sweeps over sparse matrices, given as `bellman.Backups` takes them. Call these in order."""

    def __init__(self, matrices: Sequence[tuple[Floats, Any, Any]], n_states: int) -> None: ...
    def find_diagonals(self, most_cells: int) -> bool:
        """Return whether the layout fits in so many numbers, which must be below ``2**31``."""

    def fill(self, rewards: Floats, discount: float, offset: float) -> None:
        """Lay out the model, with `offset` off each reward and each loop summed in closed form."""

    def improve(self, backward: bool) -> float:
        """Back up the best actions in place, from 0 at first, and return the greatest change."""

    def follow(self, backward: bool, n_sweeps: int, goal: float) -> None:
        """Sweep by those actions, in a sliding window that hurries past changes below `goal`."""

    def write(self, out: Floats) -> None:
        """Write the values."""
