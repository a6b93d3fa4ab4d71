"""Checking rows of probabilities."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence


def distribution(row: Sequence[float], tolerance: float) -> list[float] | None:
    """Return the row scaled to sum to 1, or None if it is further than `tolerance` from that."""
    if not all(0 <= weight < math.inf for weight in row):
        return None
    total = math.fsum(row)
    if total == 0 or abs(total - 1) > tolerance:
        return None
    rounding = sum(weight > 0 for weight in row) * sys.float_info.epsilon
    return list(row) if abs(total - 1) <= rounding else [weight / total for weight in row]
