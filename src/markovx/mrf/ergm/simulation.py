"""Draw graphs, or only their statistics, from a model."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from markovx._core.arguments import check_result_size, generator_of, real_number, whole_number
from markovx._core.errors import ConvergenceWarning, ModelError
from markovx._core.progress import progress
from markovx._kernels.layout import Floats
from markovx.mrf.ergm.chains import N_CHAINS, Chains, Runaway, degree_limit, ties_of
from markovx.mrf.ergm.degeneracy import diagnose_run
from markovx.mrf.ergm.network import Pairs
from markovx.mrf.ergm.terms import Terms

if TYPE_CHECKING:
    from markovx._core.sampling import Seed

_PILOT_DRAWS = 64
_SPACINGS = 2  # between graphs, which leaves a correlation of about exp(-4)


class Simulation:
    """Chains that have warmed up, from which `count` draws are taken in turn."""

    def __init__(
        self,
        terms: Terms,
        coefficients: Floats,
        start: Pairs,
        count: int,
        interval: int | None,
        max_degree: int | None,
        rng: Seed,
    ) -> None:
        self._coefficients, self._count = coefficients, whole_number(count, "count")
        check_result_size(16 * self._count * (len(coefficients) + 1), "The sample")
        if interval is not None:
            interval = whole_number(interval, "interval", least=1)
            real_number(interval * max(self._count, 1), "interval * count", least=1, most=2**60)
        if max_degree is None:
            max_degree = degree_limit(terms, start)
        limit = whole_number(max_degree, "max_degree", least=1)
        with progress(None, "Warming up", " runs"), _watching():
            self._chains = Chains(terms, start, generator_of(rng), limit)
            pilot = self._chains.draw(coefficients, _PILOT_DRAWS)
        self._interval, self._mean_ties = interval or _SPACINGS * pilot.spacing, pilot.n_ties.mean()
        if reason := diagnose_run(terms, coefficients, pilot):
            warnings.warn(
                f"The chains do not represent the model, which may be degenerate: {reason}. "
                "Lower the coefficients of triangles and k-stars, or give a typical start=.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def statistics(self) -> Floats:
        """Return the statistics of the draws."""
        with _watching():
            rows = self._chains.record(
                self._coefficients, -(-self._count // N_CHAINS), self._interval
            )
        return rows.swapaxes(0, 1).reshape(-1, rows.shape[2])[: self._count, :-1]

    def graphs(self, *, kept: bool) -> Iterator[Pairs]:
        """Give the ties of each draw. `kept` says whether all of them must fit in memory."""
        check_result_size(kept * self._count * int(8 * self._mean_ties + 400), "The sample")
        with progress(self._count, "Sampling", " graphs") as advance, _watching():
            for first in range(0, self._count, N_CHAINS):
                self._chains.record(self._coefficients, 1, self._interval)
                for graph in self._chains.graphs[: self._count - first]:
                    yield ties_of(graph)[:, :2]
                    advance(1)


@contextmanager
def _watching() -> Iterator[None]:
    try:
        yield
    except Runaway as error:
        raise ModelError(
            f"The model seems degenerate: {error}. If such degrees are meant, raise max_degree=."
        ) from None
