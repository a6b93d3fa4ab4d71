"""Time averages of a function f of the state, and their central limit theorem.

Poisson's equation ``(I - P) g = f - mean`` turns the running sum into a martingale, and the
variance of its increments is the asymptotic variance (Meyn and Tweedie, chapter 17).
"""

from __future__ import annotations

import numpy as np

from markovx._core.labelled import Floats, Matrix
from markovx.chain.graphs import as_graph, sources_of
from markovx.chain.passage import system_on


class Poisson:
    """Solves Poisson's equation for a chain or a generator with one closed class."""

    def __init__(self, weights: Matrix, distribution: Floats) -> None:
        self._distribution = distribution
        # Sums up to the most probable state are the shortest, and so cancel the least.
        self._others = np.arange(len(distribution)) != distribution.argmax()
        self._system = system_on(weights, self._others)

    def solve(self, values: Floats) -> Floats:
        """Return the solution whose stationary mean is 0."""
        solution = np.zeros(len(values))
        solution[self._others] = self._system.solve(self.centered(values)[self._others])
        return self.centered(solution)

    def centered(self, values: Floats) -> Floats:
        """Return the values less their stationary mean."""
        return values - float(self._distribution @ values)


def asymptotic_variance(weights: Matrix, distribution: Floats, values: Floats, tick: int) -> float:
    """Return the limit of the variance of the running sum, divided by the time."""
    poisson, graph = Poisson(weights, distribution), as_graph(weights)
    solution, sources = poisson.solve(values), sources_of(graph)
    increments = (
        solution[graph.indices] - solution[sources] + tick * poisson.centered(values)[sources]
    )
    return float((distribution[sources] * graph.data * increments) @ increments)
