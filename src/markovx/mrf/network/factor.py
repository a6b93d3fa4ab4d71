"""Factors, one at a time or in bulk."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from itertools import chain, groupby
from operator import index
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import true_or_false
from markovx._core.arrays import join
from markovx._core.equality import fingerprint
from markovx._core.errors import ModelError
from markovx._core.kinds import is_frame, is_series, is_sparse
from markovx._core.labelled import read_numbers
from markovx._core.names import plain
from markovx._core.value import Value
from markovx._kernels.layout import Floats, Indices
from markovx.mrf.network.tables import bounds, products

MAX_ARITY = 64  # numpy's limit on axes
_PARTS = "arities", "names", "sides", "entries", "log"
_DOUBLE = np.dtype(np.float64)


class Factor(Value):
    """A table of non-negative weights, with an axis for each variable of its scope.

    Parameters
    ----------
    scope : sequence of names
        A string or a number is the name of one variable.
    table : array_like
        Each axis follows its variable's values. `MRF` checks the shape and the entries.
    log : bool, default False
        Whether the entries are the logarithms of the weights, with ``-inf`` for zero.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.Factor(("a", "b"), [[2, 1], [1, 2]])
    Factor(scope=('a', 'b'), table=[[2, 1], [1, 2]], log=False)
    """

    _scope: tuple[Hashable, ...]
    _shape: tuple[int, ...]
    _bytes: bytes  # of the table, which are quicker to make and to join than an array
    _log: bool

    def __init__(self, scope: Any, table: Any, *, log: bool = False) -> None:
        # A model may need a million of these, so the usual types skip the general readers.
        if type(scope) is not tuple:
            scope = read_scope(scope)
        if type(table) is not np.ndarray or table.dtype is not _DOUBLE:
            table = _read_table(table, "A factor's table")
        if table.ndim != len(scope):
            raise ModelError(
                f"The factor on {reprlib.repr(scope)} has a table of shape {table.shape}. "
                f"Give it an axis for each variable: {len(scope)} in all."
            )
        keep = object.__setattr__  # which skips the check for public names
        keep(self, "_scope", scope)
        keep(self, "_shape", table.shape)
        keep(self, "_bytes", table.tobytes())
        keep(self, "_log", log is not False and true_or_false(log, "log"))

    @staticmethod
    def stack(scopes: Any, tables: Any, *, log: bool = False) -> Factors:
        """Return many factors of one shape, without making an object for each.

        Parameters
        ----------
        scopes : array_like of shape (k, arity)
            Names. A flat array is k factors of one variable.
        tables : array_like of shape ``(k, *shape)``, or `shape` if they all have the same table
        log : bool, default False

        Examples
        --------
        >>> import markovx as mx
        >>> ring = mx.Factor.stack([(0, 1), (1, 2), (2, 0)], [[2, 1], [1, 2]])
        >>> len(ring), ring[2].scope
        (3, (2, 0))
        """
        names, count, arity = _read_scopes(scopes)
        given = _read_table(tables, "tables")
        shape = given.shape[max(given.ndim - arity, 0) :]
        if count and (len(shape) != arity or given.shape not in (shape, (count, *shape))):
            raise ModelError(
                f"tables has shape {given.shape}, for {count:,} scopes of {arity} variables. Give "
                f"one table of {arity} axes, or {count:,} of them along a first axis."
            )
        entries = given.ravel() if count and given.ndim > arity else np.tile(given.ravel(), count)
        sides = np.array([shape], dtype=np.intp).repeat(count, 0).ravel()
        flags = np.full(count, true_or_false(log, "log"))
        return Factors._of(np.full(count, arity), names, sides, entries, flags)

    @property
    def scope(self) -> tuple[Hashable, ...]:
        """The variables' names, in the order of the axes."""
        return tuple(map(plain, self._scope))

    @property
    def table(self) -> Floats:
        """The weights, or their logarithms."""
        return np.frombuffer(self._bytes).reshape(self._shape)

    @property
    def log(self) -> bool:
        """Whether `table` holds logarithms."""
        return self._log

    def _parameters(self) -> dict[str, Any]:
        return {"scope": self.scope, "table": self.table, "log": self._log}


class Factors(Value):
    """A read-only list of factors, kept end to end. `Factor.stack` and `MRF.factors` give one.

    Parameters
    ----------
    arities : array_like of shape (k,)
    names, sides : array_like of shape (sum(arities),)
        The scopes, and the shapes of the tables.
    entries : array_like
        The tables, each in C order.
    log : array_like of shape (k,)
    """

    _arities: Indices
    _names: NDArray[Any]
    _sides: Indices
    _entries: Floats
    _log: NDArray[np.bool_]

    def __init__(self, arities: Any, names: Any, sides: Any, entries: Any, log: Any) -> None:
        arities, sides = _read_counts(arities, "arities", MAX_ARITY), _read_counts(sides, "sides")
        names = names.copy() if isinstance(names, np.ndarray) else as_names(list(names))
        entries, log = read_numbers(entries, "entries"), _read_counts(log, "log", 1) > 0
        if not (
            log.shape == arities.shape
            and names.shape == sides.shape == (arities.sum(),)
            and entries.shape == (products(sides, bounds(arities)).sum(),)
        ):
            raise ModelError(
                f"There are {len(arities):,} arities, {len(log):,} log flags, {names.size:,} "
                f"names, {len(sides):,} sides and {entries.size:,} entries, which do not fit "
                "together. Make the factors with Factor or Factor.stack."
            )
        self._keep(arities, names, sides, entries, log)

    @classmethod
    def _of(cls, *arrays: NDArray[Any]) -> Factors:
        """Return the factors of arrays that are known to be valid, and that nobody else holds."""
        factors = cls.__new__(cls)
        factors._keep(*arrays)
        return factors

    def _keep(self, *arrays: NDArray[Any]) -> None:
        for part, array in zip(_PARTS, arrays, strict=True):
            array.setflags(write=False)
            self.__dict__[f"_{part}"] = array

    @cached_property
    def _bounds(self) -> tuple[Indices, Indices]:
        starts = bounds(self._arities)
        return starts, bounds(products(self._sides, starts).astype(np.intp))

    def _parameters(self) -> dict[str, Any]:
        return {part: self.__dict__[f"_{part}"] for part in _PARTS}

    def _fingerprint(self) -> Hashable:
        parts = self._parameters() | {"names": tuple(self._names.tolist())}
        return tuple(map(fingerprint, parts.values()))

    def __len__(self) -> int:
        return len(self._arities)

    def __getitem__(self, which: Any) -> Any:
        if isinstance(which, slice):
            return [self[i] for i in range(len(self))[which]]
        i, (starts, offsets) = range(len(self))[index(which)], self._bounds
        axes = slice(starts[i], starts[i + 1])
        table = self._entries[offsets[i] : offsets[i + 1]].reshape(self._sides[axes])
        return Factor(tuple(self._names[axes].tolist()), table, log=bool(self._log[i]))

    def __iter__(self) -> Iterator[Factor]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<{len(self):,} factors>"


def gather(factors: Any) -> Factors:
    """Return one list, from any mixture of factors and stacks of them."""
    if isinstance(factors, Factors):
        return factors
    parts: list[Factors] = []
    for kind, run in groupby(factors if np.iterable(factors) else [factors], type):
        if issubclass(kind, Factors):
            parts.extend(run)
        elif issubclass(kind, Factor):
            parts.append(_pack(list(run)))
        else:
            raise ModelError(
                f"factors holds {reprlib.repr(next(run))}, but must be a list of mx.Factor. "
                "Write each as mx.Factor(scope, table)."
            )
    parts = [part for part in parts if len(part)] or [_pack([])]
    if len(parts) == 1:
        return parts[0]
    columns = zip(*(part._parameters().values() for part in parts), strict=True)
    return Factors._of(*map(join, columns))


def _pack(factors: list[Factor]) -> Factors:
    scopes = [each._scope for each in factors]
    names = as_names(list(chain.from_iterable(scopes)))
    return Factors._of(
        np.fromiter(map(len, scopes), np.intp, len(scopes)),
        names,
        np.fromiter(chain.from_iterable([each._shape for each in factors]), np.intp, len(names)),
        np.frombuffer(b"".join([each._bytes for each in factors])),
        np.array([each._log for each in factors], dtype=bool),
    )


def as_names(names: list[Any]) -> NDArray[Any]:
    """Return names as objects, since numpy would take a tuple for a row."""
    return np.fromiter(names, dtype=object, count=len(names))


def read_scope(scope: Any) -> tuple[Hashable, ...]:
    """Return the items of a sequence, or else one name."""
    if isinstance(scope, set | frozenset):
        raise ModelError(
            f"The scope {reprlib.repr(scope)} is a set, which has no order. Give a tuple."
        )
    return (scope,) if isinstance(scope, str | bytes) or not np.iterable(scope) else tuple(scope)


def _read_scopes(scopes: Iterable[Any]) -> tuple[NDArray[Any], int, int]:
    """Return the names end to end, the number of scopes, and their one length."""
    if is_sparse(scopes):
        raise ModelError("scopes is a sparse matrix, but must have a row of names for each factor.")
    if isinstance(scopes, range):
        scopes = np.arange(scopes.start, scopes.stop, scopes.step)
    elif is_frame(scopes) or is_series(scopes):
        scopes = np.asarray(scopes)
    if isinstance(scopes, np.ndarray) and scopes.ndim in (1, 2):
        return scopes.flatten(), len(scopes), scopes.shape[1] if scopes.ndim == 2 else 1
    rows = [row if type(row) is tuple else read_scope(row) for row in read_scope(scopes)]
    arities = set(map(len, rows))
    if len(arities) > 1:
        raise ModelError(
            f"scopes has rows of {min(arities)} and of {max(arities)} variables, but a stack has "
            "one shape. Make a stack for each."
        )
    return as_names(list(chain.from_iterable(rows))), len(rows), max(arities, default=0)


def _read_table(table: Any, what: str) -> Floats:
    if not isinstance(table, list | tuple) and (is_frame(table) or is_series(table)):
        raise ModelError(
            f"{what} has labels, which a factor cannot match to its variables' values. Put them "
            "in that order, and give table.to_numpy()."
        )
    return read_numbers(table, what)


def _read_counts(value: Any, what: str, most: int = 2**31 - 1) -> Indices:
    counts = read_numbers(value, what)
    if (
        counts.ndim != 1
        or not ((counts >= 0) & (counts <= most) & (counts == counts.round())).all()
    ):
        raise ModelError(f"{what} must be a flat list of whole numbers from 0 to {most:,}.")
    return counts.astype(np.intp)
