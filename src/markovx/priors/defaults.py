"""The prior that a fit uses: weak, on the data's own scale, and with the user's changes."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from markovx._core.errors import DataError, ModelError
from markovx._core.kinds import is_frame, is_series
from markovx._core.labelled import read_numbers
from markovx._kernels.layout import Floats
from markovx.emissions.base import Emissions, Encoded
from markovx.emissions.bernoulli import Bernoulli
from markovx.emissions.categorical import Categorical
from markovx.emissions.gaussian import Gaussian
from markovx.emissions.gaussian_fit import FLOOR
from markovx.emissions.independent import Independent
from markovx.emissions.multinomial import Multinomial
from markovx.emissions.poisson import Poisson
from markovx.priors.base import BuiltInPrior, EmissionsPrior
from markovx.priors.counts import (
    BernoulliPrior,
    CategoricalPrior,
    MultinomialPrior,
    PoissonPrior,
)
from markovx.priors.gaussian import NormalGamma, NormalWishart
from markovx.priors.independent import IndependentPrior

MOST_COUNT = 1e10  # past it, rounding in the prior's terms of the evidence outweighs the data

_PSEUDO_COUNT = 0.5  # Jeffreys's
_MOST_PSEUDO_COUNTS = 32  # in a row, so that a large alphabet's do not swamp the data
_LARGEST = 1e300
_FARTHEST: dict[type, float] = {NormalGamma: 1e100, NormalWishart: 1e7}  # means, in deviations
_FIRM_DEGREES = 1e8
_N_SLICES = 40
# The deviation of each of K separate normals spans about 13 / K slices. Guessing low does least
# harm, since a guess that is too high inflates the variance of a small state.
_SLICES_PER_DEVIATION = 1.5


def emissions_prior(
    pooled: Emissions, sample: Encoded, n_states: int, given: Any = None
) -> EmissionsPrior:
    """Return the prior of `n_states` states.

    `pooled` is one state fitted to all the data, and `sample` has some encoded steps. `given` is
    a prior, or a dict of the default one's attributes to change, or for `Independent` emissions
    a list of such.
    """
    if isinstance(given, EmissionsPrior) and not isinstance(given, IndependentPrior):
        return _matched(given, pooled, n_states)
    if isinstance(pooled, Independent):
        return _of_parts(pooled, sample, n_states, given)
    prior = _default(pooled, sample).take([0] * n_states)
    if given is None:
        return prior
    arrays = prior._arrays()
    if not isinstance(given, Mapping) or not given.keys() <= arrays.keys():
        raise ModelError(
            f"The emissions' prior is {reprlib.repr(given)}, but must be a {type(prior).__name__} "
            f"or a dict with any of the keys {list(arrays)}."
        )
    changes = {name: hyperparameter(v, arrays[name].shape, name) for name, v in given.items()}
    changed = prior._with(**changes)
    changed._check()
    if isinstance(prior, BuiltInPrior):
        _check_strength(prior, changes)
    return changed


def hyperparameter(value: Any, shape: tuple[int, ...], name: str) -> Floats:
    """Return finite numbers spread to `shape`. A flat list can fill a single column."""
    if is_frame(value) or is_series(value) or isinstance(value, Mapping):
        raise ModelError(
            f"The prior's {name} is a {type(value).__name__}, whose labels would be ignored. "
            "Give a number, or an array in the order of the model's own."
        )
    array = read_numbers(value, f"The prior's {name}")
    if not (valid := np.abs(array) <= _LARGEST).all():
        raise ModelError(f"The prior's {name} has {array[~valid][0]}, but must be finite.")
    try:
        is_column = array.ndim == 1 and shape[1:] == (1,)
        return np.broadcast_to(array[:, np.newaxis] if is_column else array, shape).copy()
    except ValueError:
        raise ModelError(
            f"The prior's {name} has shape {array.shape}, which does not fit {shape}."
        ) from None


def require_conjugate(pooled: Emissions, encoded: Encoded) -> None:
    """Raise a DataError if some steps have a likelihood to which no prior is conjugate."""
    if isinstance(pooled, Independent):
        for part, _, own in pooled._split(encoded):
            require_conjugate(part, own)
    elif isinstance(pooled, Multinomial):
        partial = np.isnan(encoded).any(axis=1) & pooled._present(encoded)
        if partial.any():
            raise DataError(
                f"The step {encoded[partial.argmax()].tolist()} misses some of its counts, and no "
                "prior is conjugate to that. Mark all of its counts as missing, or use HMM.fit."
            )


def _check_strength(default: Any, changes: Mapping[str, Floats]) -> None:
    """Raise a ModelError if a user's numbers would leave the data's share to rounding error."""
    for name in changes.keys() & {"concentrations", "degrees", "events"}:
        if (most := changes[name].max()) > MOST_COUNT:
            raise ModelError(
                f"The prior's {name} has {most:g}, but must be at most {MOST_COUNT:g}. "
                "To hold the emissions as they are, use model.refit(x, fixed='emissions')."
            )
    if "means" in changes:
        spreads = default.mean()._density.spreads
        variances = np.einsum("ndd->nd", spreads) if spreads.ndim == 3 else spreads
        pull = np.sqrt(changes.get("weights", default.weights).clip(max=1))
        limit = _FARTHEST[type(default)] * np.sqrt(variances) / pull
        if (far := np.abs(changes["means"] - default.means) > limit).any():
            raise ModelError(
                f"The prior's means has {changes['means'][far][0]:g}, which is too far from the "
                f"data's mean of {default.means[far][0]:g} to compute with. Give it in the data's "
                "units, or leave it out."
            )


def _default(pooled: Emissions, sample: Encoded) -> EmissionsPrior:
    if isinstance(pooled, Gaussian):
        return _normal(pooled, sample.reshape(len(sample), -1))
    if isinstance(pooled, Categorical) and pooled.unknown is None:
        return CategoricalPrior(pooled, _flat(len(pooled.symbols)))
    if isinstance(pooled, Multinomial):
        return MultinomialPrior(pooled, _flat(pooled.shape[0]))
    if isinstance(pooled, Bernoulli):
        return BernoulliPrior(pooled, np.full((*pooled._matrix.shape, 2), _PSEUDO_COUNT))
    if isinstance(pooled, Poisson):
        rates = pooled._matrix
        return PoissonPrior(pooled, np.full_like(rates, _PSEUDO_COUNT), _PSEUDO_COUNT / rates)
    own: EmissionsPrior = pooled.prior(sample[pooled._present(sample)])
    return own


def _flat(n_outcomes: int) -> Floats:
    return np.full((1, n_outcomes), min(_PSEUDO_COUNT, _MOST_PSEUDO_COUNTS / n_outcomes))


def _normal(pooled: Gaussian, x: Floats) -> EmissionsPrior:
    """Return a prior under which the means range as widely as the data, and states are narrower."""
    density, side = pooled._density, x.shape[1]
    overall = np.diagonal(density.spreads[0]) if density.is_full else density.spreads[0]
    within = np.array([_within(column, own) for column, own in zip(x.T, overall, strict=True)])
    is_constant = (np.fmax.reduce(x) == np.fmin.reduce(x)) & (overall <= FLOOR)
    if density.is_full:
        weights, degrees = np.full((1, 1), (within / overall).min()), np.full((1, 1), side + 1.0)
        covariance = _capped(within, density.spreads[0])[np.newaxis]
        blur = _blur(x, density.spreads[0], np.sqrt(np.where(is_constant, 1, overall)))
        return NormalWishart(pooled, density.means, weights, degrees, covariance, blur)
    variances = np.full((1, 1), within.mean()) if pooled._spreads.size == 1 else within[np.newaxis]
    degrees = np.full_like(variances, 2.0)
    if degrees.size == side and not is_constant.all():
        # A variance that shrank with a state's size would reward merging states.
        degrees[0, is_constant] = _FIRM_DEGREES
    return NormalGamma(pooled, density.means, variances / overall, degrees, variances)


def _capped(variances: Floats, overall: Floats) -> Floats:
    """Return a diagonal covariance, narrowed in the directions where it is wider than `overall`."""
    units = np.outer(np.sqrt(variances), np.sqrt(variances))
    ratios, axes = np.linalg.eigh(overall / units)
    excess = (axes * np.maximum(1 - ratios, 0)) @ axes.T
    return np.asarray(np.diag(variances) - units * excess)


def _blur(x: Floats, overall: Floats, scales: Floats) -> Floats:
    """Return the part of the data's covariance that is only its floor: x has no spread there."""
    variances, axes = np.linalg.eigh(overall / np.outer(scales, scales))
    whole = x[~np.isnan(x).any(axis=1)]
    spreads = np.abs((whole - whole[:1]) / scales @ axes).max(axis=0, initial=0)
    is_flat = (variances <= 2 * FLOOR) & (spreads**2 < variances)
    return np.asarray(np.outer(scales, scales) * ((axes * variances * is_flat) @ axes.T))


def _within(column: Floats, overall: float) -> float:
    """Guess a state's variance from the usual width of slices that hold equal shares of the data.

    Neither wild values nor the distance between states move that, as they do the overall variance.
    """
    seen = column[~np.isnan(column)]
    widths = np.diff(np.quantile(seen, np.linspace(0, 1, _N_SLICES + 1))) if len(seen) else seen
    widths = widths[widths > 0]
    guess = (_SLICES_PER_DEVIATION * np.median(widths)) ** 2 if len(widths) else overall
    return float(np.clip(guess, 1e-12 * overall, 0.1 * overall))


def _of_parts(pooled: Independent, sample: Encoded, n_states: int, given: Any) -> EmissionsPrior:
    count = len(pooled.parts)
    if isinstance(given, IndependentPrior):
        if given.features != pooled.features:
            raise ModelError(
                f"The prior is for the columns {given.features}, but the data has "
                f"{pooled.features}. Give them in the same order."
            )
        given = given.parts
    given = [None] * count if given is None else given
    if not isinstance(given, list | tuple) or len(given) != count:
        raise ModelError(
            f"The emissions' prior is {reprlib.repr(given)}, but must be a list with a prior, a "
            f"dict or None for each of the {count} parts."
        )
    pairs = zip(pooled._split(sample), given, strict=True)
    parts = (emissions_prior(part, own, n_states, choice) for (part, _, own), choice in pairs)
    return IndependentPrior(tuple(parts), pooled.features)


def _matched(prior: EmissionsPrior, pooled: Emissions, n_states: int) -> EmissionsPrior:
    """Return a user's prior for `n_states`, if its emissions are of the same form as `pooled`."""
    mean = prior.mean()
    if mean.n_states not in (1, n_states):
        raise ModelError(f"The emissions' prior has {mean.n_states} states, not 1 or {n_states}.")
    if (theirs := _form(mean.take([0]))) != (ours := _form(pooled)):
        raise ModelError(
            f"The emissions' prior is for {theirs}, but the fit is of {ours}. Give the family the "
            "prior's options, such as its symbols or its covariance."
        )
    if isinstance(prior, BuiltInPrior):
        prior._check()
    return prior if mean.n_states == n_states else prior.take([0] * n_states)


def _form(emissions: Emissions) -> dict[str, Any]:
    names = {name: getattr(emissions, name, None) for name in ("symbols", "features")}
    shapes = {name: array.shape for name, array in emissions._arrays().items()}
    return {"kind": type(emissions).__name__} | shapes | {k: v for k, v in names.items() if v}
