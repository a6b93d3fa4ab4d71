"""The limits that a solver is given, and the warning when it stops short of them."""

from __future__ import annotations

import math
import warnings
from numbers import Real

from markovx._core.arguments import whole_number
from markovx._core.errors import ConvergenceWarning


def check_limits(tolerance: float, max_iter: int) -> int:
    """Check both limits, and return `max_iter` as an int."""
    if not isinstance(tolerance, Real) or not 0 < float(tolerance) < math.inf:
        raise ValueError(f"tolerance is {tolerance!r}, but must be a positive number.")
    return whole_number(max_iter, "max_iter", least=1)


def has_converged(error_bound: float, iterations: int, tolerance: float, max_iter: int) -> bool:
    """Return whether a solver met the tolerance, and warn if not."""
    if error_bound <= tolerance:
        return True
    if math.isfinite(error_bound):
        proof = f"are proven only to within {error_bound:.1e}, not {tolerance:.1e}"
        remedy = "Rounding allows no better proof for this model; raise the tolerance."
    else:
        proof = "are the policy's own, but the optimum may be any distance from them"
        remedy = "Rounding hides which actions are best; solve with a discount below 1."
    if iterations == max_iter:
        remedy = "Raise max_iter."
    warnings.warn(
        f"After {iterations:,} iterations, the values {proof}. {remedy}",
        ConvergenceWarning,
        stacklevel=3,
    )
    return False
