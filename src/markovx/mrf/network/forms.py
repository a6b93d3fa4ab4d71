"""The forms that belief propagation's messages take: the layouts that its kernels need."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from math import prod
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from markovx._core.arguments import check_result_size
from markovx._kernels import widest_build
from markovx._kernels.graph_types import Sites
from markovx._kernels.layout import Floats, Indices
from markovx.mrf.aligned import aligned_zeros
from markovx.mrf.graph import sorted_sites
from markovx.mrf.network.cells import Cells
from markovx.mrf.network.tables import Product, Tables, spans

_MOST_ODDS = 1e150  # which leaves room to multiply them by a few weights
# Zeros can drive a message to 0 so fast that its logarithm would swamp a belief's digits.
_FLOOR_IN_SPREADS = 100.0


class OutOfRangeError(Exception):
    """A number was too large or too small for the form in use."""


class Form(Protocol):
    """The messages of the factors of two or more variables, and the beliefs that they make.

    Each cell's spare lanes send to a belief of their own, after those of the variables.
    """

    def send(self, damping: float, tolerance: float) -> bool:
        """Send every message once, and return whether they had settled."""

    def log_beliefs(self) -> Floats:
        """Return the logarithm of every value's belief."""

    def measure(self) -> float:
        """Return the sum of the logarithms of the factors' total beliefs."""


class Odds:
    """One number for each binary variable, and for each message to one."""

    def __init__(self, product: Product, prior: Floats, maximize: bool) -> None:
        self._product, self._maximize, self._kernel = product, maximize, widest_build("odds")
        tables, self._cells = product.tables, Cells(product.tables)
        lanes = self._kernel.TILE
        self._parts = _lay_out(product, self._cells, self._kernel, lanes, 1, (2,), np.float64)
        # A variable with one value has odds of 1, which nothing reads.
        self._offs, self._ons = prior[tables.firsts[:-1]], tables.firsts[1:] - 1
        self._beliefs = np.exp(np.pad(prior[self._ons] - self._offs, (0, len(self._cells))))

    def send(self, damping: float, tolerance: float) -> bool:
        """Send. Odds that leave the range stay outside it, so `log_beliefs` checks them."""
        rest = self._beliefs, damping, self._maximize
        changes = self._cells.run(lambda cell: self._kernel.send(*self._parts[cell], *rest))
        return not max(changes) > tolerance

    def log_beliefs(self) -> Floats:
        """Return the beliefs, on the scale of the prior at each variable's first value."""
        if not 1 / _MOST_ODDS < self._beliefs.min() <= self._beliefs.max() < _MOST_ODDS:
            raise OutOfRangeError
        logs = self._offs.repeat(self._product.tables.sizes)
        logs[self._ons] += np.log(self._beliefs[: len(self._ons)])
        return logs

    def measure(self) -> float:
        """Return the sum."""
        return sum(self._cells.run(self._measure))

    def _measure(self, cell: int) -> float:
        members, product = self._cells.members[cell], self._product

        def by_factor(tiles: Any) -> Any:
            return tiles.swapaxes(0, 1).reshape(tiles.shape[1], -1)[:, : len(members)]

        ends, (both,), messages = map(by_factor, self._parts[cell])
        left, right = self._beliefs[ends] / messages
        # In two steps, since each of the odds may be near its limit.
        totals = np.log1p(right)
        totals += np.log1p(left * ((1 + right * both) / (1 + right)))
        scales = product.logs[product.tables.offsets[members]].sum() + self._offs[ends].sum()
        return float(totals.sum() + scales)


class Singles:
    """A weight in single precision for each value, where all factors are pairs of one shape."""

    def __init__(self, product: Product, prior: Floats, maximize: bool) -> None:
        self._product, self._maximize, self._kernel = product, maximize, widest_build("singles")
        tables, self._cells = product.tables, Cells(product.tables)
        self._side, n_rows = int(tables.sizes.max()), tables.n_variables + len(self._cells)
        self._values: Any = slice(len(prior))  # their places in the rows, taken end to end
        if len(prior) < tables.n_variables * self._side:
            self._values = spans(self._side * np.arange(tables.n_variables), tables.sizes)
        self._prior, self._beliefs = prior, aligned_zeros((n_rows, self._kernel.PITCH), np.float32)
        self._beliefs[:, : self._side] = self._weights()
        shapes = self._kernel.LANES, self._side**2, (2, self._side)
        self._parts = _lay_out(product, self._cells, self._kernel, *shapes, np.float32)
        self._products: Floats | None = None

    def _weights(self) -> Floats:
        """Return the prior in rows. It is not kept, since fresh pages cost more than this does."""
        rows = np.zeros((len(self._beliefs), self._side))
        rows.ravel()[self._values] = self._prior
        return np.exp(rows, out=rows)

    @staticmethod
    def suits(tables: Tables) -> bool:
        """Return whether the factors have the shape that this form needs."""
        side = tables.sizes.max()
        return bool(
            2 < side <= widest_build("singles").PITCH
            and tables.arities.max(initial=0) == 2
            and ((tables.arities < 2) | (tables.n_entries == side * side)).all()
        )

    def send(self, damping: float, tolerance: float) -> bool:
        """Send. Beliefs count as settled only if rounding has kept them true to their messages."""
        rest = self._beliefs, damping, tolerance, self._maximize
        outcomes = self._cells.run(lambda cell: self._kernel.send(*self._parts[cell], *rest))
        if settled := _all_settled(outcomes):
            self._products = self._multiplied()
            if not self._kernel.is_true_to(self._beliefs, self._products, tolerance, False):
                raise OutOfRangeError
        return settled

    def _multiplied(self) -> Floats:
        """Return each prior times its messages, in double precision."""
        products = self._weights()
        self._cells.run(lambda cell: self._kernel.collect(*self._parts[cell][::2], products, False))
        return products

    def log_beliefs(self) -> Floats:
        """Return the beliefs."""
        products = self._multiplied() if self._products is None else self._products
        self._products = None
        logs: Floats = np.log(products, out=products).ravel()[self._values]
        return logs

    def measure(self) -> float:
        """Give way to double precision, since the sum would add up every factor's rounding."""
        raise OutOfRangeError

    def corrected(self) -> Corrections:
        """Return a form that takes settled sum-product messages further.

        It takes over the tables and the beliefs, so that only `widened` may follow.
        """
        products = self._multiplied() if self._products is None else self._products
        self._beliefs.fill(0)
        rows = products, self._beliefs, self._values
        return Corrections(self._product, self._cells, self._parts, *rows)

    def widened(self, prior: Floats, spread: float) -> Vectors:
        """Return the same messages in double precision."""
        wide = Vectors(
            self._product, prior, self._maximize, spread, in_logs=False, cells=self._cells
        )
        products = self._multiplied() if self._products is None else self._products
        if not 1 / _MOST_ODDS < products.min() <= products.max() < _MOST_ODDS:
            raise OutOfRangeError
        wide.resume(products.ravel()[self._values], [part[2] for part in self._parts])
        return wide


class Corrections:
    """The logarithms of small changes to the messages of `Singles`, also in single precision."""

    def __init__(
        self,
        product: Product,
        cells: Cells,
        parts: list[tuple[Any, ...]],
        products: Floats,
        beliefs: Any,
        values: Any,
    ) -> None:
        self._cells, self._products, self._values = cells, products, values
        self._kernel = kernel = widest_build("singles")
        of_vector = 2, products.shape[1], kernel.LANES
        halves = [
            block.reshape(2, -1, *of_vector)
            for block in cells.zeros(
                kernel.TILE, (2, 2 * products.shape[1] * kernel.TILE), np.float32
            )
        ]
        changes, self._residuals = zip(*halves, strict=True)
        self._parts = [(*part[:2], each) for part, each in zip(parts, changes, strict=True)]
        self._beliefs = beliefs
        self._sums: Floats | None = None

        def rebase(cell: int) -> bool:
            given = product.tables, product.logs, cells.members[cell]
            return bool(kernel.rebase(*given, *parts[cell], products, self._residuals[cell]))

        if not all(cells.run(rebase)):
            raise OutOfRangeError

    def send(self, damping: float, tolerance: float) -> bool:
        """Send. The changes must stay so small that their rounding is far below `tolerance`."""
        rest = self._beliefs, damping, tolerance, False
        settled = _all_settled(
            self._cells.run(
                lambda cell: self._kernel.send(*self._parts[cell], *rest, self._residuals[cell])
            )
        )
        if settled:
            self._sums = self._summed()
            if not self._kernel.is_true_to(self._beliefs, self._sums, tolerance, True):
                raise OutOfRangeError
        return settled

    def _summed(self) -> Floats:
        """Return the sum of each variable's changes, in double precision."""
        sums = np.zeros(self._products.shape)
        self._cells.run(lambda cell: self._kernel.collect(*self._parts[cell][::2], sums, True))
        return sums

    def log_beliefs(self) -> Floats:
        """Return the beliefs."""
        logs, self._sums = self._summed() if self._sums is None else self._sums, None
        np.multiply(np.exp(logs, out=logs), self._products, out=logs)
        found: Floats = np.log(logs, out=logs).ravel()[self._values]
        return found

    def measure(self) -> float:
        """Give way to double precision, as `Singles` does."""
        raise OutOfRangeError


class Vectors:
    """A weight for each value, or its logarithm."""

    def __init__(
        self,
        product: Product,
        prior: Floats,
        maximize: bool,
        spread: float,
        *,
        in_logs: bool,
        cells: Cells | None = None,
    ) -> None:
        self._product, self._maximize, self._kernel = product, maximize, widest_build("loopy")
        tables, self._cells = product.tables, cells or Cells(product.tables)
        self._n_values, self._in_logs = len(prior), in_logs
        self._floor = -_FLOOR_IN_SPREADS * (spread + 10)
        self._n_spare = int(tables.sizes.max())
        self._beliefs = aligned_zeros((len(prior) + len(self._cells) * self._n_spare,))
        self._beliefs[: len(prior)] = prior
        if not in_logs:
            np.exp(self._beliefs, out=self._beliefs)
        self._groups = self._cells.run(lambda cell: list(self._lay_out(cell)))

    def _lay_out(self, cell: int) -> Iterator[tuple[Any, int, Floats]]:
        """Yield the kernel's group for each shape, how many factors it has, and its messages."""
        tables, logs, lanes = self._product.tables, self._product.logs, self._kernel.LANES
        spare, kind = self._n_values + cell * self._n_spare, (self._in_logs, self._maximize)
        for members, scopes in _by_shape(tables, self._cells.members[cell]):
            sides, n_vectors = tables.sizes[scopes[0]], -(-len(members) // lanes)
            size = int(tables.n_entries[members[0]])
            check_result_size(8 * (n_vectors + 2) * size * lanes, "Belief propagation")
            places = np.full((n_vectors * lanes, len(sides)), spare, dtype=np.int32)
            places[: len(members)] = tables.firsts[scopes]
            places = places.reshape(n_vectors, lanes, -1).transpose(0, 2, 1).copy()
            entries = aligned_zeros((n_vectors, size, lanes))
            messages = aligned_zeros((n_vectors, int(sides.sum()), lanes))
            messages.fill(0 if self._in_logs else 1)
            arrays = members, sides, places, entries, messages
            yield self._kernel.Group(tables, logs, *arrays, *kind), len(members), messages

    def resume(self, beliefs: Floats, by_cell: list[Any]) -> None:
        """Take over from `Singles`, each of whose vectors of factors is two of these."""
        self._beliefs[: self._n_values] = beliefs
        for ((_, _, messages),), given in zip(self._groups, by_cell, strict=True):
            halves = given.reshape(len(given), messages.shape[1], 2, -1)
            for half in range(2):
                messages[half::2] = halves[: len(messages[half::2]), :, half]

    def send(self, damping: float, tolerance: float) -> bool:
        """Send."""

        def send(cell: int) -> bool | None:
            settled: bool | None = True
            for group, _, _ in self._groups[cell]:
                settled = group.send(self._beliefs, damping, tolerance, self._floor, settled)
                if settled is None:
                    break
            return settled

        return _all_settled(self._cells.run(send))

    def log_beliefs(self) -> Floats:
        """Return the beliefs."""
        beliefs = self._beliefs[: self._n_values]
        with np.errstate(divide="ignore"):
            return beliefs if self._in_logs else np.log(beliefs)

    def measure(self) -> float:
        """Return the sum."""
        total = 0.0
        for group, count, _ in chain(*self._groups):
            log_totals = np.empty(count + self._kernel.LANES)
            if not group.measure(self._beliefs, log_totals):
                raise OutOfRangeError
            total += float(log_totals[:count].sum())
        return total


def _lay_out(
    product: Product,
    cells: Cells,
    kernel: Any,
    lanes: int,
    n_entries: int,
    of_messages: tuple[int, ...],
    dtype: DTypeLike,
) -> list[tuple[Any, ...]]:
    """Return each cell's places, entries and messages, for a kernel of pairs."""
    shapes = ((2,), np.int32), ((n_entries,), dtype), (of_messages, dtype)
    blocks = [
        cells.zeros(kernel.TILE, (kernel.TILE * prod(shape),), kind) for shape, kind in shapes
    ]

    def fill(cell: int) -> None:
        parts[cell][0].fill(product.tables.n_variables + cell)
        kernel.fill(product.tables, product.logs, cells.members[cell], *parts[cell])

    parts = [
        tuple(part.reshape(-1, *shape, lanes) for part, (shape, _) in zip(row, shapes, strict=True))
        for row in zip(*blocks, strict=True)
    ]
    cells.run(fill)
    return parts


def _all_settled(outcomes: list[bool | None]) -> bool:
    if None in outcomes:
        raise OutOfRangeError
    return all(outcomes)


def _by_shape(tables: Tables, factors: Indices) -> Iterator[tuple[Indices, Sites]]:
    """Yield those of the factors that have each shape, and their scopes as rows."""
    arities = tables.arities[factors]
    for arity in np.flatnonzero(np.bincount(arities)):
        members = factors[arities == arity]
        scopes = tables.members[tables.starts[members] + np.arange(arity)[:, np.newaxis]].T
        sides = tables.sizes[scopes]
        if sides.min() == sides.max():
            yield members, scopes
            continue
        order = sorted_sites(*sides.T)
        for run in np.split(order, np.flatnonzero(np.diff(sides[order], axis=0).any(axis=1)) + 1):
            yield members[run], scopes[run]
