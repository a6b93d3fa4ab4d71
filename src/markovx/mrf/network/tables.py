"""The one form in which the algorithms see a network: its factors' tables, end to end."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._kernels import factors
from markovx._kernels.graph_types import Sites
from markovx._kernels.layout import Floats, Indices

UNKNOWN = -1


class ImpossibleError(Exception):
    """Every configuration has weight zero. The model turns this into an error for its user."""


@dataclass(frozen=True, eq=False)
class Tables:
    """The layout of some tables. Each is in C order over its scope.

    Attributes
    ----------
    sizes : array of shape (n_variables,)
        Each variable's number of values.
    starts, members : arrays
        The scope of table i is ``members[starts[i]:starts[i + 1]]``.
    """

    sizes: Sites
    starts: Indices
    members: Sites

    @property
    def n_variables(self) -> int:
        """The number of variables."""
        return len(self.sizes)

    @cached_property
    def arities(self) -> Indices:
        """The length of each scope."""
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def n_entries(self) -> Floats:
        """The size of each table, which may be too large for an integer."""
        return products(self.sizes[self.members], self.starts)

    @cached_property
    def offsets(self) -> Indices:
        """Where each table's entries start, and then where the last one's end."""
        return bounds(self.n_entries.astype(np.intp))

    @cached_property
    def firsts(self) -> Indices:
        """Where each variable starts in a list of all their values, and then its length."""
        return bounds(self.sizes)

    @property
    def is_binary_pairwise(self) -> bool:
        """Whether no variable has more than two values, and no table more than two variables."""
        return bool(self.sizes.max() <= 2 and self.arities.max(initial=0) <= 2)

    @property
    def only_values(self) -> Sites:
        """What is known without evidence: 0 for a variable with one value, or else `UNKNOWN`."""
        return np.where(self.sizes == 1, np.int32(0), np.int32(UNKNOWN))

    @cached_property
    def uses(self) -> tuple[Indices, Sites, Sites]:
        """Where each variable starts in two lists: the tables that hold it, and its strides."""
        starts = bounds(np.bincount(self.members, minlength=self.n_variables))
        users, strides = np.empty((2, len(self.members)), dtype=np.int32)
        factors.list_uses(self, starts, users, strides)
        return starts, users, strides

    @cached_property
    def adjacency(self) -> Any:
        """A symmetric CSR matrix of truth values: which variables share a table."""
        from scipy.sparse import csr_array

        marks, shape = np.ones(len(self.members), bool), (len(self.arities), self.n_variables)
        incidence: Any = csr_array((marks, self.members, self.starts), shape=shape, copy=True)
        shared = incidence.T.tocsr() @ incidence
        shared.data[shared.indices == np.arange(shape[1]).repeat(np.diff(shared.indptr))] = False
        shared.eliminate_zeros()
        return shared

    def with_scopes(self, arities: Any, members: Any) -> Tables:
        """Return these tables, and then some more."""
        starts = np.concatenate([self.starts, self.starts[-1] + np.cumsum(arities, dtype=np.intp)])
        return Tables(self.sizes, starts, np.concatenate([self.members, members], dtype=np.int32))

    def selected(self, is_kept: NDArray[np.bool_]) -> Tables:
        """Return some of these tables, over the same variables."""
        members = self.members[is_kept.repeat(self.arities)]
        return Tables(self.sizes, bounds(self.arities[is_kept]), members)

    def sliced(self, known: Sites) -> tuple[Tables, Indices]:
        """Return the tables without the known variables, and the places of their entries here."""
        is_free = known == UNKNOWN
        is_kept, sizes = is_free[self.members], np.where(is_free, self.sizes, np.int32(1))
        rest = Tables(sizes, bounds(is_kept)[self.starts], self.members[is_kept])
        places = np.empty(rest.offsets[-1], dtype=np.intp)
        factors.list_slices(self, known, places)
        return rest, places

    def scores(self, logs: Floats, states: Sites) -> Floats:
        """Return the sum of the entries that each row of `states` selects."""
        scores = np.empty(len(states))
        factors.score(self, logs, np.ascontiguousarray(states), scores)
        return scores


@dataclass(frozen=True, eq=False)
class Product:
    """A configuration's log weight is `constant` plus the entries of `logs` that it selects.

    Each table's greatest entry is 0, and no finite one is below ``-spread``. `has_zeros` says
    whether any entry forbids its configurations.
    """

    tables: Tables
    logs: Floats
    constant: float
    spread: float
    has_zeros: bool

    @classmethod
    def of(cls, tables: Tables, logs: Floats) -> Product:
        """Return the product of tables of any scale."""
        levelled, peaks, spread, has_zeros = level(logs, tables.offsets)
        return cls(tables, levelled, float(peaks.sum()), spread, has_zeros)

    @classmethod
    def given(cls, tables: Tables, logs: Floats, known: Sites) -> Product:
        """Return the product in which each known variable has one value, and is in no scope."""
        known = np.maximum(known, tables.only_values)
        if (known == UNKNOWN).all():
            return cls.of(tables, logs)
        rest, places = tables.sliced(known)
        return cls.of(rest, logs[places])

    def log_weights(self, states: Sites) -> Floats:
        """Return the log weight of each row."""
        return self.constant + self.tables.scores(self.logs, states)

    def unary_logs(self) -> Floats:
        """Return, for every value, the sum of the tables that hold its variable alone."""
        sums = np.zeros(self.tables.firsts[-1])
        factors.add_unaries(self.tables, self.logs, sums)
        return sums


def level(logs: Floats, ends: Indices) -> tuple[Floats, Floats, float, bool]:
    """Return logarithms less their piece's greatest, those greatest, `spread` and `has_zeros`."""
    levelled, peaks = np.empty(len(logs)), np.empty(len(ends) - 1)
    spread, has_zeros = factors.level(ends, logs, levelled, peaks)
    if peaks.min(initial=0) == -np.inf:
        raise ImpossibleError
    return levelled, peaks, spread, has_zeros


def normalize(weights: Floats, ends: Indices) -> Floats:
    """Divide each piece by its total, in place, and return the totals."""
    totals = np.empty(len(ends) - 1)
    factors.normalize(ends, weights, totals)
    return totals


def bounds(lengths: NDArray[Any]) -> Indices:
    """Return where pieces of these lengths start when they lie end to end, and then the end."""
    ends = np.zeros(len(lengths) + 1, dtype=np.intp)
    lengths.cumsum(out=ends[1:])
    return ends


def spans(starts: NDArray[Any], lengths: NDArray[Any]) -> Indices:
    """Return the ranges of these starts and lengths, end to end."""
    ends = bounds(lengths)
    places: Indices = (starts - ends[:-1]).repeat(lengths) + np.arange(ends[-1])
    return places


def products(sides: NDArray[Any], starts: Indices) -> Floats:
    """Return the product of each piece of `sides`, which is 1 for an empty piece."""
    found = np.empty(len(starts) - 1)
    factors.multiply(starts, sides.astype(np.intp, copy=False), found)
    return found


def piece_of(ends: Indices, place: Any) -> int:
    """Return which piece holds a place, given their `bounds`."""
    return int(ends.searchsorted(place, side="right")) - 1
