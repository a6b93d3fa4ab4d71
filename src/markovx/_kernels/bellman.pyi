from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from markovx._kernels.layout import Floats

_Int32s = NDArray[np.int32]

class Backups:
    """Backs up values through one matrix for each action, on the states ``first:last``.

    A matrix is ``(weights, starts, columns)`` in CSR form, or ``(weights, None, None)`` if it is
    dense. `rewards` has shape (N, A), and is ``-inf`` where an action is not allowed.
    """

    def __init__(
        self,
        matrices: Sequence[tuple[Floats, _Int32s | None, _Int32s | None]],
        rewards: Floats,
        discount: float,
    ) -> None: ...
    def q_values(self, values: Floats, out: Floats, first: int, last: int) -> None:
        """Write the backup of every action."""

    def improve(
        self,
        values: Floats,
        out: Floats,
        policy: _Int32s,
        ceilings: Floats,
        drift: float,
        slack: float,
        first: int,
        last: int,
    ) -> tuple[float, float]:
        """Write the best backup, and return the least and the greatest change from `values`.

        `policy` changes where another action is better by more than `slack`. ``ceilings + drift``
        bounds each backup from above, which spares most of them; those computed renew theirs.
        """

    def follow(
        self, values: Floats, out: Floats, policy: _Int32s, first: int, last: int
    ) -> tuple[float, float]:
        """Write the backup of each state's action, and return the changes as `improve` does."""
