"""Configurations that no zero forbids, from which chains and searches start."""

from __future__ import annotations

import numpy as np

from markovx._core.errors import ModelError
from markovx._kernels import constraints
from markovx._kernels.graph_types import Sites
from markovx._kernels.layout import Floats
from markovx.mrf.network.tables import ImpossibleError, Product

_FIRST_WORK = 64  # passes over the tables
_MOST_WORK = 1 << 30  # look-ups, which take a second or two


def possible_state(
    product: Product, rng: np.random.Generator, preferences: Floats | None = None
) -> Sites:
    """Return a configuration of positive weight: the preferred values if they allow, or random."""
    if preferences is None and not product.has_zeros:
        return rng.integers(product.tables.sizes, dtype=np.int32)
    if (state := search(product, rng, preferences)) is None:
        raise ModelError(
            "A long search found no configuration that the factors' zeros allow, nor a proof that "
            "there is none. Use method='exact', or replace some zeros by small weights."
        )
    return state


def scattered_states(product: Product, rng: np.random.Generator, count: int) -> Sites:
    """Return possible configurations. Since zeros can trap, each prefers the least used values."""
    uses, states = np.zeros(product.tables.firsts[-1]), []
    for _ in range(count):
        preferences = (rng.random(len(uses)) + count - uses) if product.has_zeros else None
        states.append(possible_state(product, rng, preferences))
        uses[product.tables.firsts[:-1] + states[-1]] += 1
    return np.array(states)


def search(
    product: Product, rng: np.random.Generator, preferences: Floats | None, most: int = _MOST_WORK
) -> Sites | None:
    """Return a configuration of positive weight, prove that there is none, or give up."""
    tables = product.tables
    order, state = np.arange(tables.n_variables, dtype=np.int32), np.empty_like(tables.sizes)
    work = _FIRST_WORK * int(tables.n_entries @ tables.arities + 1)
    most = max(most, work)
    while work <= most:
        liking = rng.random(tables.firsts[-1]) if preferences is None else preferences
        outcome = constraints.Search().run(tables, product.logs, order, liking, work, state)
        if outcome == constraints.FOUND:
            return state
        if outcome == constraints.IMPOSSIBLE:
            raise ImpossibleError
        # A search that starts badly can take for ever, so start afresh with more patience.
        order, work = rng.permutation(order), work * 3 // 2
    return None
