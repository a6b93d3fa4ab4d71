"""Drops the tables that only scale the partition function.

If one table alone holds a variable, and its sum over that variable is the same whatever the others'
values, it is a constant factor of Z. Dropping it may leave another such table. Of a Bayesian
network, only the ancestors of the evidence remain.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from markovx._kernels import factors
from markovx.mrf.network.tables import Product

# How far the logarithms of a table's sums may differ.
ROUNDING = 1e-13
FOUR_DECIMALS = 1e-3  # as when probabilities are written to a file


def prune(product: Product, tolerance: float) -> tuple[Product, float]:
    """Return a smaller product, and a bound on how far its log Z is from this one's."""
    tables = product.tables
    sizes, is_kept = tables.sizes.copy(), np.empty(len(tables.arities), dtype=bool)
    n_dropped, shift, slack = factors.prune(tables, product.logs, tolerance, sizes, is_kept)
    if not n_dropped:
        return product, 0.0
    logs = product.logs[is_kept.repeat(np.diff(tables.offsets))]
    rest = Product.of(replace(tables.selected(is_kept), sizes=sizes), logs)
    return replace(rest, constant=product.constant + shift), slack
