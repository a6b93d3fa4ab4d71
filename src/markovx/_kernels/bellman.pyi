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

    def start(
        self,
        out: Floats,
        policy: _Int32s,
        ceilings: NDArray[np.float32] | None,
        first: int,
        last: int,
    ) -> None:
        """Write each state's best reward and its action, and all the rewards as ceilings."""

    def challenge(
        self,
        values: Floats,
        out: Floats,
        policy: _Int32s,
        ceilings: NDArray[np.float32],
        drift: float,
        slack: float,
        first: int,
        last: int,
    ) -> tuple[float, float]:
        """Raise `out` from the policy's backup to the best, and return the range of its changes.

        `policy` changes where another action is better by more than `slack`. ``ceilings + drift``
        bounds each backup from above, which spares most of them; those computed renew theirs.
        """

    def improve(
        self, values: Floats, out: Floats, policy: _Int32s, slack: float, first: int, last: int
    ) -> tuple[float, float]:
        """Write the best backups, and otherwise do as `challenge` does, without sparing any."""

    def relax(
        self, values: Floats, policy: _Int32s, offset: float, slack: float, backward: bool
    ) -> float:
        """Improve all states in place, one after another, and return the greatest residual.

        `offset` is taken off every reward. A state's loop to itself is summed in closed form.
        """

class PolicyRows:
    """A policy's own rows. State s has room from ``starts[s]``, which is None if they are dense."""

    def __init__(self, backups: Backups, starts: _Int32s | None) -> None: ...
    def take_up(self, policy: _Int32s, first: int, last: int) -> None:
        """Switch to a policy."""

    def follow(self, values: Floats, out: Floats, first: int, last: int) -> tuple[float, float]:
        """Write each state's backup, and return the least and the greatest change."""

class OrderedPolicy:
    """Gauss-Seidel sweeps for one policy of a sparse model, whose rows hold at most `room`."""

    def __init__(self, backups: Backups, room: int) -> None: ...
    def arrange(
        self, policy: _Int32s, order: NDArray[np.intp], offset: float, foresight: float
    ) -> None:
        """Take up a policy. States later in `order` are expected to change too, by this share."""

    def sweep(self, values: Floats) -> float:
        """Update ``values[order]`` in place, and return the greatest change."""
