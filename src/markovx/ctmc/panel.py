"""Rates from states seen only at visits (Kalbfleisch and Lawless, 1985).

An interval of length t from a to b has the likelihood ``exp(Q t)[a, b]``. If b absorbs and was
entered at that very moment, the state just before is unknown, and it is ``(exp(Q t) Q)[a, b]``.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.errors import DataError, ModelError
from markovx._core.labelled import Floats
from markovx._core.names import Names
from markovx.chain.graphs import Indices, Mask
from markovx.ctmc.design import Design
from markovx.ctmc.estimates import RateFit, conclude
from markovx.ctmc.generator import read_pairs
from markovx.ctmc.intervals import score_intervals
from markovx.ctmc.maximize import Likelihood, maximize
from markovx.ctmc.visits import Visits, read_names

if TYPE_CHECKING:
    from markovx.ctmc.model import CTMC

MAX_STATES = 200
# On little data a rate may run off to infinity. Past this many jumps in an interval a penalty holds
# it, short of what cannot be scored, so that the other rates still reach their maximum.
_MOST_JUMPS = 1e10


def read_moves(moves: Any, states: Iterable[Hashable] | None) -> tuple[Names, Indices]:
    """Return the states, and the sources and targets of the moves, of shape (2, M)."""
    pairs = read_pairs(moves, "moves")
    if not pairs:
        raise ModelError("moves is empty. List the direct moves, such as [(1, 2), (2, 3)].")
    names = read_names(states, [name for pair in pairs for name in pair])
    if len(names) > MAX_STATES:
        raise ModelError(f"There are {len(names):,} states, but a panel fit takes {MAX_STATES}.")
    for k, pair in enumerate(pairs):
        if pair[0] == pair[1] or pair in pairs[:k]:
            fault = "goes nowhere" if pair[0] == pair[1] else "is there twice"
            raise ModelError(f"moves has {pair!r}, which {fault}. Leave it out.")
    return names, np.array([[names.index(name) for name in pair] for pair in pairs]).T.copy()


def fit_panel(
    cls: type[CTMC], visits: Visits, moves: Indices, exact_entry: Any, covariates: Any
) -> RateFit:
    """Fit the rates of the moves."""
    n = len(visits.names)
    absorbs = np.bincount(moves[0], minlength=n) == 0
    is_exact = _read_exact(exact_entry, visits.names, absorbs)
    _check_possible(visits, moves)
    visits = visits.only(~absorbs[visits.states[0]])
    if not len(visits.spans):
        raise DataError("Every interval starts in an absorbing state, so there is nothing to fit.")
    design = Design(visits.names, moves)
    terms = design.read(visits, covariates)
    # Equal intervals are scored once. Sorting by length also gives a vector's lanes equal work.
    kept, weights = _distinct(np.vstack([terms[1:], visits.states, visits.spans]))
    spans = visits.spans[kept]
    ends = np.vstack([visits.states[:, kept], is_exact[visits.states[1, kept]]])
    ends = np.ascontiguousarray(ends, dtype=np.float64)

    def score(part: slice, log_rates: Floats) -> tuple[Floats, Floats]:
        return score_intervals(n, moves, np.exp(log_rates), spans[part], ends[:, part])

    def bounded(part: slice, log_rates: Floats) -> tuple[Floats, Floats]:
        values, slopes = score(part, log_rates)
        if log_rates.max() <= ceilings[part].min():
            return values, slopes
        excess = np.maximum(log_rates - ceilings[part], 0)
        return values - (excess**2).sum(axis=0), slopes - 2 * excess

    ceilings, terms = np.log(_MOST_JUMPS / spans), terms.take(kept, axis=1)
    likelihood, plain = (Likelihood(design, terms, weights, each) for each in (bounded, score))
    rates = _crude_rates(visits, moves)
    for _ in range(20):
        if np.isfinite(likelihood(start := design.without_effects(rates))[0]):
            return conclude(cls, visits, design, maximize(likelihood, start, plain))
        rates /= 4  # a very long stay was too unlikely for float64
    values, _ = score_intervals(n, moves, np.outer(rates, np.ones(len(spans))), spans, ends)
    raise DataError(
        f"The interval in {visits.place(int(kept[np.isfinite(values).argmin()]))} is too unlikely "
        "for float64 at any starting rates. Check its times and states."
    )


def _read_exact(exact_entry: Any, names: Names, absorbs: Mask) -> Mask:
    if exact_entry is None and absorbs.any():
        listed = names.array[absorbs].tolist()
        raise DataError(
            f"The states {listed} absorb, so exact_entry is required. Pass exact_entry={listed} if "
            "the time of entry is known, as for deaths, or exact_entry=[] if it was only found at "
            "the next visit."
        )
    is_exact = np.zeros(len(names), dtype=bool)
    is_list = np.iterable(exact_entry) and not isinstance(exact_entry, str)
    for name in exact_entry if is_list else [] if exact_entry is None else [exact_entry]:
        if not absorbs[names.index(name)]:
            raise ModelError(
                f"exact_entry has {name!r}, but a move leaves it. List only absorbing states."
            )
        is_exact[names.index(name)] = True
    return is_exact


def _check_possible(visits: Visits, moves: Indices) -> None:
    leads = np.eye(len(visits.names), dtype=bool)
    leads[moves[0], moves[1]] = True
    for _ in range(len(leads).bit_length()):
        leads = leads @ leads
    if not (possible := leads[visits.states[0], visits.states[1]]).all():
        k = int(possible.argmin())
        first, last = visits.move(k)
        raise DataError(
            f"In {visits.place(k)}, the state goes from {first!r} to {last!r}, but no series of "
            "moves leads there. Correct the data, or add a move."
        )


def _distinct(table: Floats) -> tuple[Indices, Floats]:
    """Return one of each set of equal columns, sorted by the last row, and the size of the set."""
    order = np.lexsort(table)
    firsts = np.flatnonzero(np.append(True, np.diff(table[:, order]).any(axis=0)))
    return order[firsts], np.diff(firsts, append=len(order)).astype(np.float64)


def _crude_rates(visits: Visits, moves: Indices) -> Floats:
    """Pretend that every move was seen, and add half of one so that no rate starts at 0."""
    n, (firsts, lasts) = len(visits.names), visits.states
    counts = np.bincount(firsts * n + lasts, minlength=n * n)[moves[0] * n + moves[1]]
    exposures = np.bincount(firsts, visits.spans, minlength=n)[moves[0]]
    rates: Floats = (counts + 0.5) / (exposures + visits.spans.mean())
    return rates
