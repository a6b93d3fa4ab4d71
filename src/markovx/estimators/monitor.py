"""The record of an estimator's iterations, which also decides when they stop."""

from __future__ import annotations

import sys
from collections import deque
from dataclasses import dataclass, field


@dataclass(eq=False)
class ConvergenceMonitor:
    """An estimator's ``monitor_``. For another stopping rule, override `converged`.

    Attributes
    ----------
    tol, n_iter, verbose
        The estimator's settings.
    history : deque of float
        The log-likelihood before each iteration.

    Examples
    --------
    >>> monitor = ConvergenceMonitor(tol=0.01, n_iter=10, verbose=False)
    >>> for log_likelihood in [-5.0, -4.0, -3.999]:
    ...     monitor.report(log_likelihood)
    >>> monitor.iter, monitor.converged
    (3, True)
    """

    tol: float
    n_iter: int
    verbose: bool
    history: deque[float] = field(default_factory=deque)

    @property
    def iter(self) -> int:
        """The number of iterations so far."""
        return len(self.history)

    @property
    def converged(self) -> bool:
        """Whether the last change was below `tol`. A prior may make it a fall."""
        return abs(self._change) < self.tol

    def report(self, log_prob: float) -> None:
        """Record an iteration."""
        self.history.append(log_prob)
        if self.verbose:
            print(f"{self.iter:10d} {log_prob:16.8f} {self._change:+16.8f}", file=sys.stderr)

    @property
    def _change(self) -> float:
        return self.history[-1] - self.history[-2] if self.iter > 1 else float("inf")
