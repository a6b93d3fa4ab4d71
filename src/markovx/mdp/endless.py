"""Why a state may have no total reward."""

from __future__ import annotations

import numpy as np

GAINING = "a policy can go on gaining for ever"
CANCELLING = (
    "a cycle of best actions has rewards that cancel out, to within rounding, "
    "so their sum has no limit"
)
OVERFLOWING = "the total is beyond the range of float64"


class NoTotal(Exception):
    """The total from a state is infinite or has no limit. With no state, rounding hides it."""

    def __init__(self, state: int | np.intp | None, reason: str) -> None:
        self.state, self.reason = state, reason
