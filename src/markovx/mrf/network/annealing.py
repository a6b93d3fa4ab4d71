"""Estimates of the partition function from chains that are cooled.

Each chain starts uniform, at beta = 0, and is cooled to beta = 1. Zeros are steep finite penalties
on the way. In annealed importance sampling (Neal, 2001), a chain's log weight grows by the step in
beta times its score, and the mean of the weights is an unbiased estimate of Z. A chain that ends on
a zero has weight 0, which keeps that true.

A short run on a large model has one weight far above the rest, and then its error says nothing. But
log Z is also the integral of the mean score over beta. Chains lag behind beta, so that comes out
low while they cool, and about as much too high while they warm up again.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from markovx._core.arguments import check_result_size
from markovx._core.errors import ModelError
from markovx._kernels.layout import Floats
from markovx.mrf.network.chains import Chains, whole_groups
from markovx.mrf.network.starts import possible_state
from markovx.mrf.network.tables import Product

_PENALTY = 20.0  # beyond what a variable's other factors could gain by breaking a constraint
_LEAST_CHAINS = 8


@dataclass(frozen=True)
class Annealed:
    """An estimate of log Z, its standard error, and how many of the chains in effect count."""

    value: float
    error: float
    n_effective: float
    n_chains: int

    @property
    def converged(self) -> bool:
        """Whether the weights are even enough for `error` to be trusted."""
        return self.n_effective >= max(self.n_chains / 2, _LEAST_CHAINS - 1)

    @property
    def is_usable(self) -> bool:
        """Whether `value` rests on many chains, even if `error` may be too small."""
        return self.n_effective >= max(self.n_chains / 4, _LEAST_CHAINS - 1)


@dataclass(frozen=True)
class RoundTrip:
    """An estimate of log Z, midway between those of the two ways, which are `lag` from it."""

    value: float
    noise: float
    lag: float
    sweeps: int

    @property
    def error(self) -> float:
        """The standard error, given that the two lags cancel only in part."""
        return float(np.hypot(self.noise, self.lag / 2))


def anneal(product: Product, n_chains: int, sweeps: int, rng: np.random.Generator) -> Annealed:
    """Estimate log Z by annealed importance sampling."""
    chains, betas, scores = _cool(product, n_chains, sweeps, rng)
    log_weights, n_chains = scores @ np.diff(betas), len(scores)
    log_weights[product.log_weights(chains.states) == -np.inf] = -np.inf
    weights = np.exp(log_weights - log_weights.max())
    value = _uniform_total(product) + log_weights.max() + np.log(weights.mean())
    error = weights.std(ddof=1) / weights.mean() / np.sqrt(n_chains)
    n_effective = weights.sum() ** 2 / (weights @ weights)
    return Annealed(float(value), float(error), float(n_effective), n_chains)


def round_trip(product: Product, sweeps: int, rng: np.random.Generator) -> RoundTrip:
    """Estimate log Z by integration, with `sweeps` sweeps each way in one group of chains."""
    from scipy.integrate import simpson

    chains, betas, scores = _cool(product, 1, sweeps, rng)
    rest = chains.sweep(np.ones(sweeps // 10 + 1))[0]
    back = chains.sweep(betas[:0:-1].copy())[0][:, ::-1]
    low = simpson(np.hstack([scores, rest[:, :1]]), x=betas)
    high = simpson(np.hstack([scores[:, :1], back]), x=betas)
    middle = (low + high) / 2
    value, noise = _uniform_total(product) + middle.mean(), middle.std(ddof=1) / len(middle) ** 0.5
    return RoundTrip(float(value), float(noise), float(abs((high - middle).mean())), 2 * sweeps)


def _cool(
    product: Product, n_chains: int, sweeps: int, rng: np.random.Generator
) -> tuple[Chains, Floats, Floats]:
    """Return the chains, the betas from 0 to 1, and each chain's score at all but the last."""
    tables, logs, steepest = product.tables, product.logs, product.spread
    n_chains = whole_groups(n_chains, tables)
    check_result_size(16 * n_chains * sweeps, "This run")
    if product.has_zeros:
        steepest = _PENALTY + product.spread * float(np.diff(tables.uses[0]).max())
        logs = np.maximum(logs, -steepest)
    # Even steps while every factor is weak, and geometric ones once the steepest is strong.
    rate = np.log1p(max(steepest, 1))
    betas = np.expm1(rate * np.arange(sweeps + 1) / sweeps) / np.expm1(rate)
    starts = rng.integers(tables.sizes, size=(n_chains, tables.n_variables), dtype=np.int32)
    chains = Chains(tables, logs, starts, rng)
    scores = np.column_stack([tables.scores(logs, starts), chains.sweep(betas[1:-1])[0]])
    if product.log_weights(chains.states).max() == -np.inf:
        possible_state(product, rng)
        raise ModelError(
            f"After {sweeps:,} sweeps, none of the {n_chains:,} annealed chains had reached a "
            "configuration that the factors' zeros allow. Raise sweeps, or use method='bp'."
        )
    return chains, betas, scores


def _uniform_total(product: Product) -> float:
    """Return log Z at beta = 0."""
    return float(product.constant + np.log(product.tables.sizes).sum())
