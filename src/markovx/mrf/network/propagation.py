"""Loopy belief propagation on a factor graph (Kschischang, Frey and Loeliger, 2001).

Factors of one shape send together, a few dozen at a time, and each batch hears the ones before it.
A run takes the fastest form of message that suits the model, and starts again in the next if its
numbers leave that form's range. A large model makes its early rounds in single precision, and
its later ones on small corrections to those, or else in double precision.

At a fixed point, Bethe's estimate of log Z is the sum of the logarithms of the factors' total
beliefs, less those of the variables', each counted once less than it has factors.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from markovx._core.progress import progress
from markovx._kernels.layout import Floats
from markovx.mrf.network.forms import Form, Odds, OutOfRangeError, Singles, Vectors
from markovx.mrf.network.tables import ImpossibleError, Product, Tables, level, normalize

_MERGED_MEMBERS = 1 << 16
_ODDS_SPREAD = 50.0
_SINGLE_SPREAD = 30.0
_SINGLE_TOLERANCE = 1e-5  # and coarser, which is far above single precision's rounding
_CORRECTED_TOLERANCE = 1e-9  # and coarser, which corrections of the usual size can reach
_DOUBLE_TOLERANCE = 1e-12  # which is as far above double precision's
_TWO_STAGE_ENTRIES = 1 << 17  # from which single precision first repays a second layout
_SCALED_SPREAD = 600.0  # a weight below exp(-708) would be taken for a zero


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Each value's belief, how the run ended, and Bethe's estimate if it was asked for."""

    shares: Floats
    iterations: int
    settled: bool
    log_partition: float | None


def propagate(
    product: Product,
    damping: float,
    tolerance: float,
    max_iter: int,
    *,
    maximize: bool = False,
    measure: bool = False,
) -> Beliefs:
    """Run sum-product or max-product."""
    tables = product.tables
    prior, peaks, spread, _ = level(product.unary_logs(), tables.firsts)
    constant = product.constant + float(peaks.sum())
    spread, is_rough = max(spread, product.spread), tolerance >= _SINGLE_TOLERANCE and not measure
    is_field_sparse = np.count_nonzero(prior < -_SINGLE_TOLERANCE) < tables.n_variables / 2

    def iterate(form: Form, within: float, count: int, most: int) -> tuple[int, bool]:
        settled = False
        with progress(most - count, "Propagating beliefs", "iteration") as advance:
            while count < most and not settled:
                count, settled = count + 1, form.send(damping, within)
                advance(1)
        return count, settled

    def run(form: Form) -> Beliefs:
        # Without a field, uniform messages may be a fixed point so unstable that rounding tips it
        # within one round. Full damping tests them without moving them.
        if not isinstance(form, Singles):
            if is_field_sparse and form.send(1.0, min(tolerance, _DOUBLE_TOLERANCE)):
                return report(form, 1, True)
            return finish(form, 0)
        if is_field_sparse and form.send(1.0, _SINGLE_TOLERANCE):
            raise OutOfRangeError
        if is_rough:
            return finish(form, 0)
        count, settled = iterate(form, max(tolerance, _SINGLE_TOLERANCE), 0, max_iter - 1)
        if settled and tolerance >= _CORRECTED_TOLERANCE and not (maximize or measure):
            with suppress(OutOfRangeError):
                return finish(form.corrected(), count)
        return finish(form.widened(prior, spread), count)

    def finish(form: Form, count: int) -> Beliefs:
        return report(form, *iterate(form, tolerance, count, max_iter))

    def report(form: Form, count: int, settled: bool) -> Beliefs:
        logs, peaks, *_ = level(form.log_beliefs(), tables.firsts)
        shares = np.exp(logs, out=logs)
        totals = normalize(shares, tables.firsts)
        bethe = constant + _bethe(form, tables, peaks + np.log(totals)) if measure else None
        return Beliefs(shares, count, settled, bethe)

    for form in _forms(product, prior, spread, maximize, is_rough):
        try:
            return run(form)
        except OutOfRangeError:
            del form  # before the next one takes its own memory
    raise AssertionError("logarithms have no limit on their range")


def is_forest(tables: Tables) -> bool:
    """Return whether the graph that joins the factors to their variables has no loop.

    Factors on the same pair count as one, unless the model is too large for a quick look.
    """
    if len(tables.members) <= _MERGED_MEMBERS:
        tables = _distinct_pairs(tables)
    n_nodes = tables.n_variables + len(tables.arities)
    if len(tables.members) >= n_nodes:
        return False
    from scipy.sparse.csgraph import connected_components

    n_trees = connected_components(tables.adjacency, directed=False)[0]
    return bool(len(tables.members) + n_trees + (tables.arities == 0).sum() == n_nodes)


def _distinct_pairs(tables: Tables) -> Tables:
    """Return the layout with each pair of variables once."""
    is_pair, n = tables.arities == 2, tables.n_variables
    in_pair = is_pair.repeat(tables.arities)
    ends = np.sort(tables.members[in_pair].reshape(-1, 2)).astype(np.int64)
    pairs = np.column_stack(np.divmod(np.unique(ends[:, 0] * n + ends[:, 1]), n))
    others = tables.selected(~is_pair)
    return others.with_scopes(np.full(len(pairs), 2), pairs.ravel().astype(np.int32))


def _forms(
    product: Product, prior: Floats, spread: float, maximize: bool, is_rough: bool
) -> Iterator[Form]:
    tables = product.tables
    if tables.is_binary_pairwise and spread <= _ODDS_SPREAD and not product.has_zeros:
        yield Odds(product, prior, maximize)
    is_worth_it = is_rough or len(product.logs) >= _TWO_STAGE_ENTRIES
    if is_worth_it and spread <= _SINGLE_SPREAD and Singles.suits(tables) and not product.has_zeros:
        yield Singles(product, prior, maximize)
    if spread <= _SCALED_SPREAD:
        yield Vectors(product, prior, maximize, spread, in_logs=False)
    yield Vectors(product, prior, maximize, spread, in_logs=True)


def _bethe(form: Form, tables: Tables, log_totals: Floats) -> float:
    """Return Bethe's estimate, given the logarithm of each variable's total belief."""
    if (of_factors := form.measure()) == -np.inf:
        raise ImpossibleError
    joined = tables.members[(tables.arities > 1).repeat(tables.arities)]
    return of_factors + float(log_totals.sum() - log_totals[joined].sum())
