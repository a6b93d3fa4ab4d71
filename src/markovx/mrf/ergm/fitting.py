"""From a graph and its terms to an estimate, or to the reason why there is none."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from math import log
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.errors import ConvergenceWarning, DataError
from markovx._core.fit import Fit
from markovx._core.threads import single_threaded_blas
from markovx._kernels.layout import Floats
from markovx.mrf.ergm.chains import OutOfTime, Runaway
from markovx.mrf.ergm.degeneracy import diagnose_fit
from markovx.mrf.ergm.likelihood import Likelihood, Stalled, Unfinished
from markovx.mrf.ergm.network import Network, Pairs
from markovx.mrf.ergm.pseudolikelihood import NoEstimate, regress
from markovx.mrf.ergm.terms import Kind, Terms

if TYPE_CHECKING:
    from markovx.mrf.ergm.model import ERGM


@dataclass(frozen=True, eq=False, kw_only=True)
class NetworkFit(Fit["ERGM"]):
    """What `ERGM.fit` returns: an `mx.Fit` whose observations are the dyads. Print it for a table.

    Attributes
    ----------
    covariance : (P, P) array or None
        Of the coefficients, with the error of simulation. None if the fit did not converge.
    log_likelihood_error : float or None
        The standard error that simulation leaves in `log_likelihood`.
    exact : bool
        Whether this is the maximum of the likelihood, found without simulation.
    diagnosis : str or None
        Why the fit did not converge.
    """

    covariance: Floats | None = field(default=None, repr=False)
    log_likelihood_error: float | None = None
    exact: bool = False
    diagnosis: str | None = None

    @property
    def standard_errors(self) -> Floats | None:
        """Of the coefficients, with shape (P,)."""
        return None if self.covariance is None else np.sqrt(self.covariance.diagonal())

    def table(self) -> Iterator[str]:
        """Give a heading, and then a line for each term."""
        width, errors = max(map(len, self.model.terms)), self.standard_errors
        yield f"{'term':{width}}  {'coefficient':>11}  {'std. error':>10}"
        for t, term in enumerate(self.model.terms):
            error = "unknown" if errors is None else f"{errors[t]:#.3g}"
            yield f"{term:{width}}  {self.model.coefficients[t]:#11.5g}  {error:>10}"

    def __str__(self) -> str:
        return "\n".join([*self.table(), *filter(None, [self.diagnosis])])


def fit_terms(
    terms: Terms,
    network: Network,
    build: Callable[[Floats], ERGM],
    method: str,
    samples: int | None,
    time_limit: float,
    rng: np.random.Generator,
) -> NetworkFit:
    """Return the fit. `build` makes the model that has some coefficients."""
    ties, exact = network.ties, bool(terms.independent.all())
    result = partial(NetworkFit, n_parameters=len(terms.names), n_observations=terms.n_dyads)
    by_simulation = method == "likelihood" and not exact
    try:
        if by_simulation:
            with single_threaded_blas():
                coefficients, found = _simulate(terms, ties, samples, time_limit, rng)
            return result(model=build(coefficients), **found)
        regression = regress(terms, ties)
    except NoEstimate as error:
        kind = "likelihood" if by_simulation or exact else "pseudolikelihood"
        raise DataError(
            f"There is no maximum {kind} estimate: {error}. Drop or change a term."
        ) from None
    except Stalled as error:
        diagnosis = (
            f"The model is degenerate for this graph, or has no estimate: {error}. Do not use the "
            "coefficients. Try gwesp for triangles, gwdegree for k-stars, or a smaller decay."
        )
        if isinstance(error, Unfinished):
            diagnosis = (
                f"The fit reached its time limit of {time_limit:g} s {error}. Raise time_limit, or "
                "use method='pseudolikelihood', which simulates nothing."
            )
        warnings.warn(diagnosis, ConvergenceWarning, stacklevel=3)
        model = build(error.coefficients)
        return result(model=model, log_likelihood=None, converged=False, diagnosis=diagnosis)
    return result(
        model=build(regression.coefficients),
        log_likelihood=float(regression.history[-1]) if exact else None,
        log_likelihood_error=0.0 if exact else None,
        history=regression.history,
        covariance=regression.covariance,
        exact=exact,
    )


def _simulate(
    terms: Terms, ties: Pairs, samples: int | None, time_limit: float, rng: np.random.Generator
) -> tuple[Floats, dict[str, Any]]:
    # With the other coefficients at zero, ties are independent and the likelihood is known.
    baseline, known = np.zeros(len(terms.names)), -terms.n_dyads * log(2)
    if terms.independent.any():
        regression = regress(terms.only_independent(), ties)
        baseline[terms.independent], known = regression.coefficients, regression.history[-1]
    try:
        guess = regress(terms, ties).coefficients
    except NoEstimate:
        # Only where the pseudolikelihood has no maximum can the likelihood lack one.
        _refuse_extremes(terms, terms.statistics(ties))
        guess = baseline
    likelihood = Likelihood(terms, ties, samples, time_limit, rng)
    maximum = likelihood.maximize(guess, baseline)
    try:
        gain, error = likelihood.gain(baseline, maximum)
    except Runaway as reason:
        raise Stalled(str(reason), maximum.coefficients) from None
    except OutOfTime:
        where = "at the maximum, but before its log-likelihood and the check for degeneracy"
        raise Unfinished(where, maximum.coefficients) from None
    log_likelihood = float(known + gain)
    if diagnosis := diagnose_fit(terms, maximum, likelihood.observed, log_likelihood):
        raise Stalled(diagnosis, maximum.coefficients)
    return maximum.coefficients, {
        "log_likelihood": log_likelihood,
        "log_likelihood_error": error,
        "covariance": maximum.covariance,
    }


def _refuse_extremes(terms: Terms, observed: Floats) -> None:
    """Raise `NoEstimate` if a count is zero, or as large as it can be."""
    complete = terms.of_complete_graph()
    for t in np.flatnonzero(~terms.independent):
        only_grows = terms.kinds[t] != Kind.DEGREE or np.diff(terms.tables[t]).min() >= 0
        if observed[t] == 0 or observed[t] == (complete[t] if only_grows else terms.n_nodes):
            raise NoEstimate(
                f"{terms.names[t]} is {observed[t]:g}, the {'most' if observed[t] else 'least'} "
                f"that it can be, so its coefficient is {'+' if observed[t] else '-'}infinity"
            )
