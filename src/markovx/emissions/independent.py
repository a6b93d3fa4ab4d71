"""Observations whose columns are of different kinds, and independent given the state."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from markovx._core.arrays import join
from markovx._core.errors import ModelError
from markovx._core.kinds import is_missing
from markovx._core.names import Names
from markovx._core.observations import BadObservation, Raw, Shape
from markovx._kernels import stride_for
from markovx._kernels.layout import Floats, pad_rows
from markovx.emissions.base import BuiltIn, Emissions, Encoded

if TYPE_CHECKING:
    from markovx.emissions.family import Family, Sums


class Independent(BuiltIn):
    """Several emissions side by side, each of which takes its own columns of an observation.

    The data is a frame, a 2-D array (of objects, if need be) or a list of tuples. Any column may
    be missing at any step.

    Parameters
    ----------
    parts, *more : Emissions
        In the order of their columns, as several arguments or as one list. Or a dict from a
        column's name to its emissions, where those of a vector have a tuple of names.
    features : iterable of hashable, optional
        The names of all the columns, if `parts` is not a dict.
    states : iterable of hashable, optional
        Labels for the rows, by which an HMM matches them to its states. By default the parts' own.

    Examples
    --------
    >>> from markovx.emissions import Categorical, Independent, Poisson
    >>> sky = Categorical([[0.9, 0.1], [0.2, 0.8]], symbols=["sun", "rain"])
    >>> day = Independent({"sky": sky, "visitors": Poisson([9.0, 2.0])})
    >>> day.log_emissions([("sun", 8), (None, 1)]).round(2).tolist()
    [[-2.13, -8.67], [-6.8, -1.31]]
    """

    def __init__(
        self,
        parts: Any,
        *more: Emissions,
        features: Iterable[Hashable] | None = None,
        states: Iterable[Hashable] | None = None,
    ) -> None:
        given, keys = list_parts(parts, more)
        for i, part in enumerate(given):
            if not isinstance(part, Emissions):
                raise ModelError(
                    f"Part {i} is {reprlib.repr(part)}, but must be emissions, such as "
                    "Poisson([1, 5]). To fit kinds of emissions, use Independent.family(...)."
                )
        if len(sizes := {part.n_states for part in given}) > 1:
            raise ModelError(f"The parts have {sorted(sizes)} states. Give them all the same rows.")
        if states is None:
            labels = (part.states for part in given if isinstance(part, BuiltIn))
            states = next((own for own in labels if own is not None), None)
        self._states, self._is_labelled = Names(states, sizes.pop(), "state"), states is not None
        self._parts = tuple(part._for_states(self._states) for part in given)
        self._columns = column_slices(prod(part.shape) for part in given)
        self._features = self._name_columns(keys, features)

    @property
    def parts(self) -> tuple[Emissions, ...]:
        """The emissions, in the order of their columns."""
        return self._parts

    @property
    def shape(self) -> Shape:
        """The shape of one observation: a value for each column."""
        return (self._columns[-1].stop,)

    @property
    def features(self) -> Sequence[Hashable] | None:
        """The names of the columns, or None."""
        return self._features

    def _sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> NDArray[Any]:
        """Return a row for each of `states`: of numbers if all columns are, or else of objects."""
        return join([np.column_stack([part.sample(states, rng)]) for part in self._parts], axis=1)

    def take(self, states: Sequence[int] | NDArray[np.intp]) -> Self:
        """Return the emissions of the states at these positions, which may repeat."""
        return type(self)([part.take(states) for part in self._parts], features=self._features)

    @classmethod
    def family(cls, parts: Any = (), *more: Any) -> Family[Independent]:
        """Return the family to fit, from the parts' classes or families.

        They are given as for the constructor. By position each takes one column, unless it is a
        pair such as ``(Gaussian, 3)``.
        """
        from markovx.emissions.independent_fit import IndependentFamily

        return IndependentFamily.of(*list_parts(parts, more))

    def _family(self) -> Family[Independent]:
        return self.family([(part._family(), prod(part.shape)) for part in self._parts])

    def _encode(self, raw: Raw) -> Encoded:
        """Return floats, in which a symbol stands as its code."""
        table, encoded = as_table(raw, self.shape[0]), np.empty((len(raw), *self.shape))
        for part, columns in zip(self._parts, self._columns, strict=True):
            with naming(columns, self._features):
                own = part._encode_checked(take_columns(table, columns, part.shape))
            encoded[:, columns] = own.reshape(len(raw), prod(part.shape))
        return encoded

    def _split(self, encoded: Encoded) -> Iterator[tuple[Emissions, Floats | None, Encoded]]:
        """Yield each part, its look-up table if it has one, and its own encoding of the steps."""
        for part, table, columns in zip(self._parts, self._tables, self._columns, strict=True):
            own = np.ascontiguousarray(
                encoded[:, columns], np.float64 if table is None else np.intp
            )
            yield part, table, own.reshape(len(encoded), *part.shape)

    @cached_property
    def _tables(self) -> list[Floats | None]:
        tables, stride = (part._lookup_table() for part in self._parts), stride_for(self.n_states)
        return [None if table is None else pad_rows(table, stride) for table in tables]

    def _present(self, encoded: Encoded) -> NDArray[np.bool_]:
        return np.asarray(np.any([p._present(own) for p, _, own in self._split(encoded)], axis=0))

    def _tabulate(self, encoded: Encoded, stride: int) -> Floats:
        terms = (
            part._tabulate(own, stride) if table is None else table.take(own, axis=0)
            for part, table, own in self._split(encoded)
        )
        total: Floats = next(terms)
        for term in terms:
            total += term
        return total

    def _statistics(self, encoded: Encoded, posteriors: Floats) -> Sums:
        return {
            f"{i}.{name}": array
            for i, (part, _, own) in enumerate(self._split(encoded))
            for name, array in part._statistics(own, posteriors).items()
        }

    def _by_state(self) -> tuple[str, ...]:
        return ("parts",)

    def _parameters(self) -> dict[str, Any]:
        return {"parts": self._parts, "features": self._features, "states": self.states}

    def _name_columns(
        self, keys: list[tuple[Hashable, ...]] | None, features: Iterable[Hashable] | None
    ) -> Sequence[Hashable] | None:
        groups: Sequence[Sequence[Hashable] | None]
        if features is None:
            groups = keys or [part.features for part in self._parts]
            if not any(groups):
                return None
        elif keys is None:
            features = Names(features, self.shape[0], "feature").values
            groups = [features[columns] for columns in self._columns]
        else:
            raise ModelError("The dict's keys name the columns already. Leave features= out.")
        for i, (part, names) in enumerate(zip(self._parts, groups, strict=True)):
            width, own = prod(part.shape), part.features
            if names is None or len(names) != width or tuple(own or names) != tuple(names):
                raise ModelError(
                    f"Part {i} takes the columns {own or f'0..{width - 1}'}, but their names here "
                    f"are {names}. Name all the columns or none, each part's in its own order."
                )
        joined = [name for group in groups for name in group or ()]
        return Names(joined, len(joined), "feature").values


def list_parts(
    parts: Any, more: tuple[Any, ...]
) -> tuple[list[Any], list[tuple[Hashable, ...]] | None]:
    """Return the parts in order, and if they came as a dict, the names of each one's columns."""
    keys = None
    is_pair = isinstance(parts, tuple) and len(parts) == 2 and isinstance(parts[1], int)
    if more or is_pair or not isinstance(parts, Mapping | list | tuple):
        parts = [parts, *more]
    elif isinstance(parts, Mapping):
        keys = [key if isinstance(key, tuple) else (key,) for key in parts]
        parts = parts.values()
    if not parts:
        raise ModelError("Independent needs parts, as in Independent.family(Poisson, Gaussian).")
    return list(parts), keys


def sums_of_part(sums: Sums, position: int) -> Sums:
    """Return one part's statistics, from those of them all."""
    prefix = f"{position}."
    return {name.removeprefix(prefix): a for name, a in sums.items() if name.startswith(prefix)}


def column_slices(widths: Iterable[int]) -> list[slice]:
    """Return the columns of each part."""
    stops = np.cumsum(list(widths)).tolist()
    return list(map(slice, [0, *stops], stops))


def as_table(raw: Raw, width: int) -> NDArray[Any] | list[Any]:
    """Return steps as a 2-D array, or as a list of rows that are all `width` long."""
    if isinstance(raw, np.ndarray) and raw.shape[1:] == (width,):
        return raw
    rows = raw.tolist() if isinstance(raw, np.ndarray) else list(raw)
    if set(map(type, rows)) <= {tuple, list} and set(map(len, rows)) <= {width}:
        return rows
    for step, row in enumerate(rows):
        if isinstance(row, np.ndarray):
            rows[step] = row = row.tolist()
        if not isinstance(row, list | tuple) and (width == 1 or is_missing(row)):
            rows[step] = (row,) * width
        elif not isinstance(row, list | tuple) or len(row) != width:
            raise BadObservation(
                step,
                f"The observation is {reprlib.repr(row)}, but must be a row of {width} values.",
            )
    return rows


def take_columns(table: NDArray[Any] | list[Any], columns: slice, shape: Shape) -> Raw:
    """Return one part's observations, of this shape."""
    index = columns if shape else columns.start
    if isinstance(table, list):
        return [row[index] for row in table]
    # numpy finds the numbers in a list far sooner than a loop does among objects.
    own: Raw = table[:, index].tolist() if table.dtype.kind == "O" else table[:, index]
    return own


@contextmanager
def naming(columns: slice, features: Sequence[Hashable] | None) -> Iterator[None]:
    """Say in which columns a bad observation lies."""
    try:
        yield
    except BadObservation as error:
        names = (features or range(columns.stop))[columns]
        place = (
            f"column {names[0]!r}" if len(names) == 1 else f"columns {reprlib.repr(list(names))}"
        )
        raise BadObservation(error.step, f"In {place}: {error.problem}") from None
