"""Rates from paths that were watched throughout: each move's count over the time in its source.

With covariates this is a Poisson regression for each move, which starts from those ratios.
"""

from __future__ import annotations

import reprlib
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.errors import DataError
from markovx._core.labelled import Floats
from markovx.chain.graphs import Mask
from markovx.ctmc.design import Design
from markovx.ctmc.estimates import RateFit, build, conclude
from markovx.ctmc.maximize import Likelihood, maximize
from markovx.ctmc.visits import Visits

if TYPE_CHECKING:
    from markovx.ctmc.model import CTMC


def fit_observed(cls: type[CTMC], visits: Visits, absorbing: Any, covariates: Any) -> RateFit:
    """Fit the moves that were seen."""
    n, (firsts, lasts) = len(visits.names), visits.states
    cells, counts = np.unique((firsts * n + lasts)[firsts != lasts], return_counts=True)
    if not len(cells):
        raise DataError("No subject ever changes state, so there is no rate to estimate.")
    exposures = np.bincount(firsts, visits.spans, minlength=n)
    _check_absorbing(visits, absorbing, exposures > 0)
    design = Design(visits.names, np.array(np.divmod(cells, n)))
    sources, targets = design.positions
    rates = counts / exposures[sources]
    terms = design.read(visits, covariates)
    if not design.terms:
        log_likelihood = float(counts @ (np.log(rates) - 1))
        return RateFit(
            model=build(cls, design, rates, visits.initial),
            log_likelihood=log_likelihood,
            n_parameters=len(rates),
            n_observations=len(firsts),
            history=np.array([log_likelihood]),
            _design=design,
            _coefficients=np.log(rates)[:, np.newaxis],
            _covariances=1 / counts[:, np.newaxis, np.newaxis],
        )

    def score(part: slice, log_rates: Floats) -> tuple[Floats, Floats]:
        at_risk = sources[:, np.newaxis] == firsts[part]
        made = at_risk & (targets[:, np.newaxis] == lasts[part])
        expected = at_risk * np.exp(log_rates) * visits.spans[part]
        return (made * log_rates - expected).sum(axis=0), made - expected

    likelihood = Likelihood(design, terms, np.ones(len(firsts)), score)
    return conclude(cls, visits, design, maximize(likelihood, design.without_effects(rates)))


def _check_absorbing(visits: Visits, absorbing: Any, occupied: Mask) -> None:
    absorbs = visits.names.mask([] if absorbing is None else absorbing)
    firsts, lasts = visits.states
    if (leaves := absorbs[firsts] & (firsts != lasts)).any():
        k = int(leaves.argmax())
        raise DataError(
            f"State {visits.move(k)[0]!r} is meant to be absorbing, but is left in "
            f"{visits.place(k)}. Correct the data, or do not list it."
        )
    if (unknown := ~absorbs & ~occupied).any():
        listed = visits.names.array[unknown].tolist()
        raise DataError(
            f"No time is spent in the states {reprlib.repr(listed)}, so their rates are unknown. "
            "List them in absorbing= if they are final, or end each subject with a row at the "
            "time when its observation stopped."
        )
