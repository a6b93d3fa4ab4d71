"""Reads and checks the arguments from which Ising and Potts models are made."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Iterable, Sequence
from math import prod
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import ModelError
from markovx._core.kinds import is_instance
from markovx._core.labelled import labels_of, read_matrix, read_numbers, shape_of
from markovx._core.names import Names
from markovx._kernels.layout import Floats

MAX_LABELS = 256
MAX_SITES = 1 << 36
# The product of two such numbers, summed over every site and squared, is still finite.
MAX_MAGNITUDE = 1e60


def is_whole(value: object) -> bool:
    """Return whether `value` is an integer, and not a truth value."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def read_shape(shape: Any) -> tuple[int, ...]:
    """Return the sides of a lattice. One number is a line."""
    sides = tuple(shape) if np.iterable(shape) else (shape,)
    if not 1 <= len(sides) <= 3 or not all(is_whole(side) and side >= 1 for side in sides):
        raise ModelError(
            f"shape is {reprlib.repr(shape)}, but must be one to three whole numbers from 1 up, "
            "such as (64, 64). For other graphs, use on_graph."
        )
    sides = tuple(map(int, sides))
    if prod(sides) > MAX_SITES:
        raise ModelError(
            f"shape {sides} has {prod(sides):,} sites, and the limit is {MAX_SITES:,}. Use fewer."
        )
    return sides


def read_periodic(periodic: Any, n_axes: int) -> tuple[bool, ...]:
    """Return whether each axis wraps around."""
    flags = tuple(periodic) if np.iterable(periodic) else (periodic,) * n_axes
    if len(flags) != n_axes or not all(isinstance(flag, bool | np.bool_) for flag in flags):
        raise ModelError(
            f"periodic is {reprlib.repr(periodic)}, but must be True or False, or one of those "
            f"for each of the {n_axes} axes."
        )
    return tuple(map(bool, flags))


def read_beta(beta: Any) -> float:
    """Return an inverse temperature."""
    if isinstance(beta, bool) or not isinstance(beta, Real) or not 0 <= beta <= MAX_MAGNITUDE:  # type: ignore[operator]
        raise ModelError(
            f"beta is {reprlib.repr(beta)}, but must be a number from 0 to {MAX_MAGNITUDE:g}: it "
            "is 1 / temperature. For the state at temperature 0, use map()."
        )
    return float(beta)


def read_n_labels(labels: Any) -> int:
    """Return a number of labels."""
    if not is_whole(labels) or not 2 <= labels <= MAX_LABELS:
        raise ModelError(
            f"labels is {reprlib.repr(labels)}, but must be a whole number from 2 to {MAX_LABELS}."
        )
    return int(labels)


def read_array(value: Any, what: str, shapes: dict[tuple[int, ...], str]) -> Floats:
    """Return a read-only copy of finite numbers in one of `shapes`, each given with its meaning."""
    array = read_numbers(value, what)
    if array.shape not in shapes:
        choices = "; ".join(f"{shape} for {meaning}" for shape, meaning in shapes.items())
        raise ModelError(f"{what} has shape {array.shape}, but must have one of these: {choices}.")
    if (place := first_wild(array)) is not None:
        raise ModelError(_describe_wild(f"{what}{list(place) or ''}", array[place]))
    array.flags.writeable = False
    return array


def read_lattice_coupling(coupling: Any, shape: tuple[int, ...]) -> Floats:
    """Return one coupling, one for each axis, or one for each axis and site."""
    shapes = {(): "one coupling", (len(shape),): "one per axis", (len(shape), *shape): "each bond"}
    if len(shape) == 1:
        shapes.setdefault(shape, "each bond")
    return read_array(coupling, "coupling", shapes)


def by_axis(weights: Floats, shape: tuple[int, ...]) -> list[Floats]:
    """Return a lattice's weights as one number, or one array of its shape, for each axis."""
    is_shared = np.ndim(weights) == 0 or (
        len(shape) == 1 and weights.ndim == 1 and len(weights) > 1
    )
    return [np.asarray(along) for along in ([weights] * len(shape) if is_shared else weights)]


def first_outside(array: NDArray[Any], values: Sequence[int]) -> tuple[int, ...] | None:
    """Return the place of an entry that is not among `values`: spins, or labels."""
    if array.dtype.kind != "f" and array.size:
        in_range = values[0] <= array.min() and array.max() <= values[-1]
        if in_range and (0 in values or array.all()):
            return None
    places = np.argwhere(~np.isin(array, values))
    return tuple(places[0].tolist()) if len(places) else None


def read_graph(couplings: Any, sites: Iterable[Hashable] | None) -> tuple[Any, Names]:
    """Return a symmetric sparse matrix of couplings, and the names of its sites."""
    from scipy.sparse import csr_array

    if is_instance(couplings, "networkx", "Graph"):
        if couplings.is_directed() or couplings.is_multigraph():
            raise ModelError(
                f"coupling is a {type(couplings).__name__}, but a pair of sites has one bond, "
                "with no direction. Convert it with networkx.Graph."
            )
        couplings = {
            site: {other: edge.get("weight", 1) for other, edge in edges.items()}
            for site, edges in couplings.adjacency()
        }
    names = _site_names(couplings, sites)
    matrix: Any = csr_array(read_matrix(couplings, names, names, "coupling"))
    matrix.eliminate_zeros()

    def entry(row: Any, column: Any) -> str:
        return f"coupling[{names.values[row]!r}, {names.values[column]!r}]"

    if (bad := first_wild(matrix.data)) is not None:
        row = np.searchsorted(matrix.indptr, bad[0], side="right") - 1
        raise ModelError(_describe_wild(entry(row, matrix.indices[bad]), matrix.data[bad]))
    for row in np.flatnonzero(matrix.diagonal())[:1]:
        raise ModelError(
            f"{entry(row, row)} is {matrix[row, row]:g}, but a site has no bond to itself. Clear "
            "the diagonal; a site's own bias goes in field."
        )
    for row, column in zip(*(matrix != matrix.T).nonzero(), strict=True):
        raise ModelError(
            f"{entry(row, column)} is {matrix[row, column]}, but {entry(column, row)} is "
            f"{matrix[column, row]}. Give each bond's coupling both ways: a triangle T as T + T.T."
        )
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix, names


def _site_names(couplings: Any, sites: Iterable[Hashable] | None) -> Names:
    rows, columns = labels_of(couplings)
    if isinstance(couplings, dict):
        rows = list(dict.fromkeys([*couplings, *(columns or ())]) if sites is None else sites)
        return Names(rows, _side((len(rows), len(rows))), "site")
    return Names(rows if sites is None else sites, _side(shape_of(couplings, "coupling")), "site")


def _side(shape: tuple[int, ...]) -> int:
    if len(shape) != 2 or shape[0] != shape[1] or shape[0] == 0:
        raise ModelError(
            f"coupling has shape {shape}, but must be square, with a row for each site."
        )
    return shape[0]


def first_wild(array: NDArray[Any]) -> tuple[int, ...] | None:
    """Return the place of an entry that is not finite, or is beyond `MAX_MAGNITUDE`."""
    limit = np.float64(MAX_MAGNITUDE)
    if array.min(initial=0) >= -limit and array.max(initial=0) <= limit:
        return None
    return tuple(map(int, np.unravel_index(np.argmin(abs(array) <= limit), array.shape)))


def _describe_wild(place: str, value: float) -> str:
    return (
        f"{place} is {value:g}, but must be finite, and at most {MAX_MAGNITUDE:g} in size. "
        "For a hard constraint, use a large number such as 1e6."
    )
