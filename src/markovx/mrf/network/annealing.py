"""Annealed importance sampling (Neal, 2001), for the partition function.

Each chain starts uniform, at beta = 0, and is cooled to beta = 1. Its log weight grows by the step
in beta times its score, and the mean of the weights is an unbiased estimate of Z. Zeros are steep
finite penalties on the way, and a chain that ends on one has weight 0, which keeps that true.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from markovx._core.arguments import check_result_size
from markovx._core.errors import ModelError
from markovx.mrf.network.chains import Chains, whole_groups
from markovx.mrf.network.starts import possible_state
from markovx.mrf.network.tables import Product

_PENALTY = 20.0  # beyond what a variable's other factors could gain by breaking a constraint
_LEAST_EFFECTIVE = 0.25  # share of the chains
_LEAST_CHAINS = 8


@dataclass(frozen=True)
class Annealed:
    """An estimate of log Z, its standard error, and how many of the chains in effect count.

    `coarseness` is what the log weights would gain if each step were scored at its end. Finite
    steps cost `value` up to about half as much, if the chains keep up with them.
    """

    value: float
    error: float
    coarseness: float
    n_effective: float
    n_chains: int

    @property
    def converged(self) -> bool:
        """Whether the weights are even enough for `error` to be trusted."""
        return self.n_effective >= max(_LEAST_EFFECTIVE * self.n_chains, _LEAST_CHAINS - 1)


def anneal(product: Product, n_chains: int, sweeps: int, rng: np.random.Generator) -> Annealed:
    """Estimate log Z."""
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
    log_weights = scores @ np.diff(betas)
    log_weights[product.log_weights(chains.states) == -np.inf] = -np.inf
    if (peak := log_weights.max()) == -np.inf:
        possible_state(product, rng)
        raise ModelError(
            f"After {sweeps:,} sweeps, none of the {n_chains:,} annealed chains had reached a "
            "configuration that the factors' zeros allow. Raise sweeps, or use method='bp'."
        )
    weights = np.exp(log_weights - peak)
    value = product.constant + np.log(tables.sizes).sum() + peak + np.log(weights.mean())
    error = weights.std(ddof=1) / weights.mean() / np.sqrt(n_chains)
    n_effective = weights.sum() ** 2 / (weights @ weights)
    coarseness = max(np.diff(scores.mean(axis=0)) @ np.diff(betas[:-1]), 0)
    return Annealed(float(value), float(error), float(coarseness), float(n_effective), n_chains)
