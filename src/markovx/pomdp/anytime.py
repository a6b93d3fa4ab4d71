"""Runs a solver until its tolerance, a limit or Ctrl-C, and keeps the best that it has found.

A solver is a generator that yields a `Snapshot` every few milliseconds, so it can be dropped at
any moment. Every snapshot's bounds are true, and its policy earns the lower one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

import numpy as np

from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx.pomdp.backup import Plans

TOLERANCE = "the tolerance"
_SPACING = 1.02  # the least ratio of times between rows of the history


class Outcome(NamedTuple):
    """Bounds at the initial belief, and the plans for each step, or one set for all steps."""

    lower: float
    upper: float
    stages: list[Plans]


class Snapshot(NamedTuple):
    """Bounds, and how to get the outcome if the solver goes no further."""

    lower: float
    upper: float
    finish: Callable[[], Outcome]
    is_settled: bool = False  # a method that cannot close the gap has reached its fixed point

    @classmethod
    def of(cls, lower: float, upper: float, plans: Plans, *, is_settled: bool = False) -> Snapshot:
        """Return the snapshot of a policy that is ready as it stands."""
        return cls(lower, upper, lambda: Outcome(lower, upper, [plans]), is_settled)


class _LimitReached(Exception):
    pass


@dataclass(frozen=True)
class Limits:
    """When to stop."""

    tolerance: float
    seconds: float
    n_bytes: float
    started: float = field(default_factory=monotonic)

    def elapsed(self) -> float:
        """Return the seconds since the start."""
        return monotonic() - self.started

    def check(self, n_bytes: int = 0) -> None:
        """End the solver if time is up, or if it may not hold this many bytes."""
        if n_bytes > self.n_bytes:
            raise _LimitReached("memory_limit")
        if self.elapsed() >= self.seconds:
            raise _LimitReached("time_limit")


def run(snapshots: Iterator[Snapshot], limits: Limits) -> tuple[Outcome, Floats, str]:
    """Return the outcome, rows of (seconds, lower, upper), and what ended the run."""
    latest = next(snapshots)
    history = [(first := limits.elapsed(), latest.lower, latest.upper)]
    reason = "rounding"
    try:
        with progress(None, "Solving", "step", status=lambda: _gap(latest)) as advance:
            for latest in snapshots:
                if limits.elapsed() - first >= _SPACING * (history[-1][0] - first):
                    history.append((limits.elapsed(), latest.lower, latest.upper))
                advance(1)
                if latest.is_settled:
                    break
                limits.check()
    except _LimitReached as limit:
        reason = str(limit)
    except KeyboardInterrupt:
        reason = "Ctrl-C"
    outcome = latest.finish()
    if latest.is_settled or outcome.upper - outcome.lower <= limits.tolerance:
        reason = TOLERANCE
    rows = np.array([*history, (limits.elapsed(), outcome.lower, outcome.upper)])
    # Bounds that have met may cross by a rounding error.
    rows[:, 1] = np.minimum(np.maximum.accumulate(rows[:, 1]), outcome.lower)
    rows[:, 2] = np.maximum(np.minimum.accumulate(rows[:, 2]), outcome.lower)
    return outcome._replace(upper=float(rows[-1, 2])), rows, reason


def _gap(snapshot: Snapshot) -> str:
    return f"gap {snapshot.upper - snapshot.lower:.4g}"
