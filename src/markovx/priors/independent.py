"""The prior of independent columns: one for each part."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from markovx._kernels.layout import Indices
from markovx.emissions.base import Emissions, Encoded
from markovx.emissions.family import Sums
from markovx.emissions.independent import Independent, sums_of_part
from markovx.priors.base import CheckedPrior, EmissionsPrior


@dataclass(frozen=True, eq=False)
class IndependentPrior(CheckedPrior):
    """The distribution of `Independent` emissions. `parts` has that of each of their parts."""

    parts: tuple[EmissionsPrior, ...]
    features: Sequence[Hashable] | None

    def _updated(self, statistics: Sums, at: Emissions) -> Self:
        assert isinstance(at, Independent)
        pairs = enumerate(zip(self.parts, at.parts, strict=True))
        parts = (part.updated(sums_of_part(statistics, i), own) for i, (part, own) in pairs)
        return self._with(parts=tuple(parts))

    def mean(self) -> Independent:
        """Return each part's mean."""
        return self._of(part.mean() for part in self.parts)

    def _draw(self, rng: np.random.Generator) -> Independent:
        return self._of(part.draw(rng) for part in self.parts)

    def expected(self) -> Independent:
        """Return stand-in emissions whose logs are the expected ones."""
        return self._of(part.expected() for part in self.parts)

    def _divergence(self, prior: Self) -> float:
        return sum(a.divergence(b) for a, b in zip(self.parts, prior.parts, strict=True))

    def take(self, states: Sequence[int] | Indices) -> Self:
        """Return the distribution of the states at these positions, which may repeat."""
        return self._with(parts=tuple(part.take(states) for part in self.parts))

    def _fits(self, at: Emissions) -> bool:
        return isinstance(at, Independent) and len(at.parts) == len(self.parts)

    def _is_exchangeable(self) -> bool:
        return all(part._is_exchangeable() for part in self.parts)

    def _completed(
        self, at: Emissions, encoded: Encoded, states: NDArray[Any], rng: np.random.Generator
    ) -> Encoded:
        assert isinstance(at, Independent)
        if not np.isnan(encoded).any():
            return encoded
        pairs = zip(self.parts, at._split(encoded), strict=True)
        return np.column_stack([p._completed(e, own, states, rng) for p, (e, _, own) in pairs])

    def _of(self, parts: Iterable[Emissions]) -> Independent:
        return Independent(list(parts), features=self.features)
