"""What a fit of rates returns: the estimates, and Wald intervals on the scale of their logs."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from markovx._core.arguments import check_result_size
from markovx._core.errors import ConvergenceWarning
from markovx._core.fit import Fit
from markovx._core.labelled import Floats
from markovx.chain.fitting import Intervals, normal_quantile
from markovx.chain.graphs import Mask
from markovx.ctmc.design import Design
from markovx.ctmc.generator import Move
from markovx.ctmc.maximize import Maximum
from markovx.ctmc.visits import Visits

if TYPE_CHECKING:
    from markovx.ctmc.model import CTMC

_UNDETERMINED = 10.0  # a standard error of a log rate, past which its interval says nothing


class Estimate(NamedTuple):
    """A `value`, and the `lower` and `upper` ends of its confidence interval."""

    value: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False, kw_only=True)
class RateFit(Fit["CTMC"]):
    """A `Fit` of rates. With covariates, its `model` is the chain at their means.

    The log-likelihood is conditional on each subject's first state, and an observation is an
    interval between two rows. The model's `initial` is the share of each first state.

    Examples
    --------
    >>> import markovx as mx, pandas as pd
    >>> log = pd.DataFrame({"time": [0, 4], "state": ["new", "broken"]})
    >>> fit = mx.CTMC.fit(log, absorbing=["broken"])
    >>> [round(x, 3) for x in fit.estimates()["new", "broken"]]
    [0.25, 0.035, 1.775]
    """

    _design: Design = field(repr=False)
    _coefficients: Floats = field(repr=False)  # (M, 1 + C), on the standardised terms
    _covariances: Floats = field(repr=False)  # (M, 1 + C, 1 + C): within each move

    @property
    def rates(self) -> dict[Move, float]:
        """The rate of each move in `model`."""
        rates = self.model.generator[tuple(self._design.positions)]
        return dict(zip(self._design.moves, rates.tolist(), strict=True))

    def estimates(
        self, level: float = 0.95, *, at: Mapping[Hashable, Any] | None = None
    ) -> dict[Move, Estimate]:
        """Return each move's rate and its interval, `at` some values of the covariates."""
        found = self._exponentiate(self._design.point(at or {}), level)
        return dict(zip(self._design.moves, map(Estimate._make, found.T.tolist()), strict=True))

    def confidence_intervals(
        self, level: float = 0.95, *, at: Mapping[Hashable, Any] | None = None
    ) -> Intervals:
        """Return the intervals of `estimates` as matrices of shape (N, N), 0 on the diagonal."""
        n = self.model.n_states
        check_result_size(16 * n * n, "The confidence intervals")
        ends, (sources, targets) = np.zeros((2, n, n)), self._design.positions
        ends[:, sources, targets] = self._exponentiate(self._design.point(at or {}), level)[1:]
        return Intervals(*ends)

    def hazard_ratios(self, level: float = 0.95) -> dict[Hashable, dict[Move, Estimate]]:
        """Return, by covariate and move, the factor by which one unit more multiplies the rate."""
        design, ratios = self._design, {}
        for k, (term, scale) in enumerate(zip(design.terms, design.scales, strict=True), 1):
            found = self._exponentiate(np.eye(design.free.shape[1])[k] / scale, level).T.tolist()
            acting = np.flatnonzero(design.free[:, k])
            ratios[term] = {design.moves[m]: Estimate(*found[m]) for m in acting}
        return ratios

    def model_at(self, covariates: Mapping[Hashable, Any]) -> CTMC:
        """Return the chain for some values of the covariates, with the others at their means."""
        rates = self._exponentiate(self._design.point(covariates), 0.5)[0]
        return build(type(self.model), self._design, rates, self.model.initial)

    def _exponentiate(self, contrast: Floats, level: float) -> Floats:
        """Return the exponential of a sum of each move's coefficients, and its interval's ends."""
        errors = np.sqrt(np.abs(self._covariances @ contrast @ contrast))
        reach = np.outer([0, -1, 1], normal_quantile(level) * errors)
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(self._coefficients @ contrast + reach)


def build(cls: type[CTMC], design: Design, rates: Floats, initial: Floats) -> CTMC:
    """Return the chain that has these rates on a design's moves."""
    pairs = dict(zip(design.moves, rates.tolist(), strict=True))
    return cls.from_rates(pairs, states=design.names.values, initial=initial)


def conclude(cls: type[CTMC], visits: Visits, design: Design, found: Maximum) -> RateFit:
    """Return the fit at a maximum, and warn of what is wrong with it."""
    coefficients = design.coefficients(found.parameters)
    places = design.coefficients(np.arange(len(found.parameters), dtype=float)).astype(np.intp)
    both_free = design.free[:, :, np.newaxis] & design.free[:, np.newaxis]
    covariances = both_free * found.covariance[places[:, :, np.newaxis], places[:, np.newaxis]]
    _warn(design, covariances.diagonal(axis1=1, axis2=2) > _UNDETERMINED**2, found)
    return RateFit(
        model=build(cls, design, np.exp(coefficients[:, 0]), visits.initial),
        log_likelihood=float(found.history[-1]),
        n_parameters=len(found.parameters),
        n_observations=len(visits.spans),
        history=found.history,
        converged=found.converged,
        _design=design,
        _coefficients=coefficients,
        _covariances=covariances,
    )


def _warn(design: Design, vague: Mask, found: Maximum) -> None:
    """Say if the fit stopped short, and which coefficients, of shape (M, 1 + C), are `vague`."""
    faults = []
    if not found.converged:
        faults.append(f"The fit stopped short of a maximum at iteration {len(found.history) - 1}.")
    if moves := [design.moves[m] for m in np.flatnonzero(vague.any(axis=1))]:
        faults.append(
            f"The data do not determine the moves {moves}: the likelihood is flat there, as "
            "when a rate tends to 0 or to infinity."
        )
    elif found.is_held:
        faults.append("The likelihood keeps rising as a rate tends to infinity.")
    remedy = "Leave out moves or covariates, or merge states."
    if terms := [design.terms[k] for k in np.flatnonzero(vague[:, 1:].any(axis=0))]:
        remedy = (
            f"Too few of them are seen for the effect of {terms}: keep it to other moves with "
            "covariates={column: moves}, or leave those moves out."
        )
    if faults:
        warnings.warn(" ".join([*faults, remedy]), ConvergenceWarning, stacklevel=5)
