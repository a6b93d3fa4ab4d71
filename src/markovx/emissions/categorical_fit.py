"""Fits `Categorical` emissions: each state's expected counts of the symbols, scaled."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from markovx._core.alphabet import find_alphabet
from markovx._core.observations import Raw, Shape
from markovx._kernels.layout import Floats
from markovx.emissions.categorical import Categorical, require_words
from markovx.emissions.family import Family, Sums, spread_smoothing
from markovx.emissions.suffixes import blank_suffixes, fit_suffixes


@dataclass(frozen=True, kw_only=True)
class CategoricalFamily(Family[Categorical]):
    """See `Categorical.family`."""

    symbols: Sequence[Hashable] | None = None

    softness: ClassVar[float] = 0.3

    def observation_shape(self, x: Any) -> Shape:
        """Return the shape of one symbol."""
        return ()

    def blank(
        self, chunks: Iterable[Raw], shape: Shape, features: Sequence[Hashable] | None
    ) -> Categorical:
        """Return equal probabilities for the given symbols, or for all that the data has."""
        symbols = find_alphabet(chunks, "symbol") if self.symbols is None else self.symbols
        return Categorical(np.ones((1, len(symbols))), symbols=symbols, normalize=True)

    def update(self, emissions: Categorical, sums: Sums) -> Categorical:
        """Scale the counts. A probability of 0 stays 0."""
        states, symbols, _ = emissions._matrix.edges()
        counts = sums["edges"] if "edges" in sums else sums["counts"][symbols, states]
        if self.is_smoothed:
            counts = counts + self._pseudo_counts(emissions)[states, symbols]
        return emissions._with(emissions._matrix.reestimated(counts), emissions.unknown)

    def extrapolate(self, earlier: Categorical, later: Categorical, share: float) -> Categorical:
        """Move the logs of the probabilities on."""
        return later._with(later._matrix.extrapolated(earlier._matrix, share), later.unknown)

    def n_parameters(self, emissions: Categorical) -> int:
        """Count the probabilities that are not 0, less one for each state's sum."""
        return len(emissions._matrix.edges()[0]) - emissions.n_states

    def sort_keys(self, emissions: Categorical) -> Floats:
        """Order the states by the mean position of their symbols in the alphabet."""
        positions = np.arange(len(emissions.symbols), dtype=np.float64)
        return np.asarray(emissions.probabilities @ np.column_stack([positions, positions**2]))

    def log_priors(self, emissions: Categorical) -> Floats:
        """Return each state's Dirichlet log density, without its constant."""
        if not self.is_smoothed:
            return super().log_priors(emissions)
        states, symbols, probabilities = emissions._matrix.edges()
        terms = self._pseudo_counts(emissions)[states, symbols] * np.log(probabilities)
        return np.asarray(np.bincount(states, terms), dtype=np.float64)

    def _pseudo_counts(self, emissions: Categorical) -> Floats:
        return spread_smoothing(self.smoothing, emissions._matrix.shape, "the emissions")


@dataclass(frozen=True, kw_only=True)
class SuffixFamily(CategoricalFamily):
    """Also fits scores for unknown words, which leave the likelihood of known ones unchanged."""

    move_smoothing: float = 0.1

    @property
    def is_statewise(self) -> bool:
        """False, since the suffixes compare the states."""
        return False

    def blank(
        self, chunks: Iterable[Raw], shape: Shape, features: Sequence[Hashable] | None
    ) -> Categorical:
        """Add the classes of words, which no update changes, so that codes stay valid."""
        plain = super().blank(chunks, shape, features)
        return plain.replace(unknown=blank_suffixes(require_words(plain.symbols)))

    def update(self, emissions: Categorical, sums: Sums) -> Categorical:
        """Scale the counts, and refit the suffixes unless the data's likelihood rests on them."""
        fitted, counts = super().update(emissions, sums), sums["counts"]
        unused = np.asarray(emissions.probabilities.sum(axis=0)) == 0
        if emissions.unknown is None or sums["unknown"].any() or counts[unused].any():
            return fitted
        suffixes = fit_suffixes(emissions.unknown, emissions._classes, counts)
        return fitted._with(fitted._matrix, suffixes)
