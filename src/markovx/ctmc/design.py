"""The linear model of the log rates: an intercept for each move, plus terms for covariates.

Covariates are centred and scaled here, so a fit does not depend on their units.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from markovx._core.arguments import one_or_more
from markovx._core.encoding import Encoder
from markovx._core.errors import DataError, ModelError
from markovx._core.kinds import is_instance, is_masked
from markovx._core.labelled import Floats
from markovx._core.names import Names
from markovx.chain.graphs import Indices
from markovx.ctmc.generator import read_pairs
from markovx.ctmc.visits import Visits, column, distinct

MAX_LEVELS = 100
_COLLINEAR = 1e-10


class Design:
    """Which of C terms act on which of M moves.

    Attributes
    ----------
    moves : list of pairs of names
    terms : list
        The name of a numeric column, or ``"column=level"`` for each level after the first.
    free : array of bool, of shape (M, 1 + C)
        The coefficients that are fitted, the intercepts first.
    means, scales : arrays of shape (C,)
    """

    def __init__(self, names: Names, moves: Indices) -> None:
        self.names, self.positions = names, moves
        self.moves = [(names.values[i], names.values[j]) for i, j in moves.T.tolist()]
        self.terms: list[Hashable] = []
        self.free = np.ones((len(self.moves), 1), dtype=bool)
        self.means, self.scales = np.empty(0), np.empty(0)
        self._columns: dict[Hashable, tuple[int, Names | None]] = {}

    def read(self, visits: Visits, covariates: Any) -> Floats:
        """Add the covariates, and return ones and each standardised term, of shape (1 + C, R)."""
        if not isinstance(covariates, Mapping):
            covariates = dict.fromkeys(one_or_more(covariates, "covariates"), self.moves)
        parts = [np.ones((1, len(visits.spans)))]
        for name, moves in covariates.items():
            values, levels = _read_covariate(visits, name)
            self._columns[name] = len(self.terms), levels
            self.terms += [name] if levels is None else [f"{name}={x}" for x in levels.values[1:]]
            self.free = np.column_stack([self.free, *[self._acting(name, moves)] * len(values)])
            parts.append(values)
        table = np.vstack(parts)
        sizes = np.abs(table[1:]).max(axis=1)  # squares of the raw values may leave float64
        self.means = table[1:].mean(axis=1)
        self.scales = sizes * (table[1:] / sizes[:, np.newaxis]).std(axis=1)
        table[1:] = (table[1:] - self.means[:, np.newaxis]) / self.scales[:, np.newaxis]
        self._check_independent(table[1:])
        return table

    def coefficients(self, parameters: Floats) -> Floats:
        """Return the parameters in their places, of shape (M, 1 + C)."""
        table = np.zeros(self.free.shape)
        table[self.free] = parameters
        return table

    def without_effects(self, rates: Floats) -> Floats:
        """Return the parameters that give these rates whatever the covariates."""
        table = np.zeros(self.free.shape)
        table[:, 0] = np.log(rates)
        return table[self.free]

    def point(self, values: Mapping[Hashable, Any]) -> Floats:
        """Return 1 and the standardised terms for some covariates, with the others at the mean."""
        terms = self.means.copy()
        for name, value in values.items():
            if name not in self._columns:
                raise DataError(f"{name!r} is not among the covariates, {list(self._columns)}.")
            first, levels = self._columns[name]
            if levels is not None:
                indicators = np.arange(1, len(levels)) == levels.index(value)
                terms[first : first + len(indicators)] = indicators
            elif isinstance(value, Real) and np.isfinite(float(value)):
                terms[first] = value
            else:
                raise DataError(f"Covariate {name!r} is {value!r}, but must be a finite number.")
        return np.append(1.0, (terms - self.means) / self.scales)

    def _acting(self, name: Hashable, moves: Any) -> list[bool]:
        chosen = set(read_pairs(moves, f"covariates[{name!r}]"))
        if unknown := chosen.difference(self.moves):
            raise ModelError(
                f"covariates[{name!r}] has {unknown.pop()!r}, which is not one of the moves."
            )
        return [move in chosen for move in self.moves]

    def _check_independent(self, terms: Floats) -> None:
        correlations = terms @ terms.T / terms.shape[1]
        for acting in np.unique(self.free[:, 1:], axis=0) if len(terms) > 1 else ():
            chosen = np.flatnonzero(acting)
            values, vectors = np.linalg.eigh(correlations[np.ix_(chosen, chosen)])
            if len(values) and values[0] < _COLLINEAR:
                tied = [self.terms[k] for k in chosen[np.abs(vectors[:, 0]) > 1e-4]]
                raise DataError(f"The covariates {tied} determine each other. Leave one out.")


def _is_categorical(values: Any) -> bool:
    """Return whether pandas marks these as categories, which unlike Polars' may be numbers."""
    return is_instance(getattr(values, "dtype", None), "pandas", "CategoricalDtype")


def _read_covariate(visits: Visits, name: Hashable) -> tuple[Floats, Names | None]:
    """Return a column's terms at the start of each interval, and its levels if it has any."""
    values, levels = column(visits.frame, name)[visits.rows[0]], None
    if values.dtype.kind in "biuf" and not _is_categorical(visits.frame[name]):
        numbers = values.astype(np.float64)
        terms = (np.ma.filled(numbers, np.nan) if is_masked(numbers) else numbers)[np.newaxis]
        known = np.isfinite(terms[0])
    else:
        levels = distinct(values, "level")
        if len(levels) > MAX_LEVELS:
            raise DataError(
                f"Covariate {name!r} is not numeric, and has {len(levels):,} levels, past the "
                f"limit of {MAX_LEVELS}. Convert it to numbers, or merge levels."
            )
        codes = Encoder(levels).encode(values)
        terms = (codes == np.arange(1, len(levels))[:, np.newaxis]).astype(np.float64)
        known = codes < len(levels)
    if not known.all():
        raise DataError(
            f"Covariate {name!r} has no finite value in the first of "
            f"{visits.place(int(known.argmin()))}. Fill it in, or drop the row."
        )
    if not np.ptp(terms, axis=1).any():
        raise DataError(f"Covariate {name!r} never varies, so it has no effect. Leave it out.")
    return terms, levels
