"""Checks the settings of `POMDP.solve`, and starts the solver that they name."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from markovx._core.arguments import (
    MAX_RESULT_BYTES,
    check_result_size,
    generator_of,
    one_of,
    positive_number,
    read_time_limit,
    whole_number,
)
from markovx._core.errors import ModelError
from markovx.pomdp import bounds, exact, points
from markovx.pomdp.anytime import Limits, Snapshot
from markovx.pomdp.sarsop import sarsop
from markovx.pomdp.tables import Tables

if TYPE_CHECKING:
    from markovx._core.sampling import Seed

_SOLVERS = {
    "sarsop": sarsop,
    "pbvi": points.pbvi,
    "exact": exact.exact,
    "qmdp": bounds.qmdp,
    "fib": bounds.fast_informed,
}
METHODS = (*_SOLVERS, "perseus")
_BYTES_PER_STAGE = 2000


def read_limits(tolerance: float, time_limit: float | None, memory_limit: float | None) -> Limits:
    """Return when to stop, counting from now."""
    n_bytes = MAX_RESULT_BYTES / 4 if memory_limit is None else memory_limit
    return Limits(
        positive_number(tolerance, "tolerance"),
        read_time_limit(time_limit),
        positive_number(n_bytes, "memory_limit"),
    )


def start(
    tables: Tables, method: str | None, limits: Limits, horizon: int | None, beliefs: int, rng: Seed
) -> Iterator[Snapshot]:
    """Return the solver, which has done no work yet."""
    if method is not None:
        one_of(method, METHODS, "method")
    if horizon is not None:
        if method not in (None, "exact"):
            raise ValueError(f'method {method!r} takes no horizon. Use method="exact".')
        horizon = whole_number(horizon, "horizon", least=1)
        check_result_size(horizon * (_BYTES_PER_STAGE + tables.initial.nbytes), "The policy")
        return exact.exact_finite(tables, limits, horizon)
    need_discount(tables, "solve without a horizon", "Give horizon=.")
    if method == "perseus":
        count = whole_number(beliefs, "beliefs", least=1)
        return points.perseus(tables, limits, count, generator_of(rng))
    return _SOLVERS[method or "sarsop"](tables, limits)


def need_discount(tables: Tables, task: str, remedy: str) -> None:
    """Refuse a task whose sums would not end."""
    if tables.discount == 1:
        raise ModelError(f"discount is 1, but must be below 1 to {task}. {remedy}")
