"""Chooses how to find the distribution of each site, and estimates it from chains if need be.

Belief propagation counts again what comes back round a loop. That is little while a site's
neighbours together have an influence below 1 (Dobrushin's condition). Past it, a belief can be
nearly certain of the wrong label, however well the messages settle, so the default samples instead.
"""

from __future__ import annotations

import warnings
from dataclasses import replace

import numpy as np

from markovx._core.arguments import generator_of
from markovx._core.errors import ConvergenceWarning
from markovx._core.sampling import new_seed
from markovx._kernels.layout import Floats
from markovx.mrf import beliefs
from markovx.mrf.energy import Energy
from markovx.mrf.factored import exact_marginals
from markovx.mrf.graph import Labels
from markovx.mrf.results import Marginals
from markovx.mrf.sampling import METHODS, Method, Plan, check_record_size, simulate
from markovx.mrf.schedules import read_schedule
from markovx.mrf.settings import Settings
from markovx.mrf.starts import automatic_start, random_start

_MOST_INFLUENCE = 0.25  # of one bond, since even a lone triangle of strong ones misleads
_MOST_ONWARD = 0.75  # of a site's other bonds together; a dense graph orders at 1
_RIVAL_LOG_ODDS = 5.0
_CHAINS_A_START = 2
_MOST_ERROR = 0.05
_CALLER = 4  # frames up from a warning


def find_marginals(energy: Energy, beta: float, settings: Settings) -> Marginals:
    """Return the marginals, with a row for each site."""
    method = settings.method
    for sampler in METHODS:
        if method == sampler:
            return _sampled(energy, beta, sampler, settings)
    if method == "auto" and (energy.table == energy.table[:, :1]).all():
        return _exact(np.full((energy.n_sites, energy.n_labels), 1 / energy.n_labels))
    if method == "bp" or energy.graph.forest_order is not None:
        return _propagated(energy, beta, settings)
    if (shares := exact_marginals(energy, beta, if_cheap=method == "auto")) is not None:
        return _exact(shares.reshape(energy.n_sites, -1))
    if _is_weak(energy, beta):
        return _propagated(energy, beta, settings)
    # Clusters cross between ordered states, but a field that varies pins them.
    by_clusters = energy.attracts and len(energy.table) == 1
    return _sampled(energy, beta, "swendsen-wang" if by_clusters else "gibbs", settings)


def _exact(shares: Floats) -> Marginals:
    return Marginals(shares, exact=True, converged=True, iterations=1, method="exact", error=0.0)


def _is_weak(energy: Energy, beta: float) -> bool:
    graph = energy.graph
    influences = np.tanh(beta / 2 * abs(graph.weights))
    onward = graph.site_totals(influences)[graph.heads] - influences
    return bool(influences.max() <= _MOST_INFLUENCE and onward.max() <= _MOST_ONWARD)


def _propagated(energy: Energy, beta: float, settings: Settings) -> Marginals:
    shares, count, settled = beliefs.propagate(
        energy, beta, settings.damping, settings.tolerance, settings.max_iter
    )
    if not settled:
        warnings.warn(
            f"Belief propagation had not settled to {settings.tolerance:g} after {count:,} "
            "iterations. Raise max_iter or damping, or use method='gibbs'.",
            ConvergenceWarning,
            stacklevel=_CALLER,
        )
    exact = settled and energy.graph.forest_order is not None
    return Marginals(shares, exact, settled, count, "bp", 0.0 if exact else None)


def _rival(energy: Energy, beta: float, labels: Labels) -> Labels:
    """Return the state with the labels of each connected piece rotated, if that is about as likely.

    No bond within a piece can tell the two apart, and chains that never cross could all miss one of
    them. A site that its field pins, whatever its neighbours do, stays and joins no pieces.
    """
    graph, n_labels, own = energy.graph, energy.n_labels, labels.ravel().astype(np.intp)
    table, sites = np.broadcast_to(energy.table, (len(own), n_labels)), np.arange(len(own))
    by_turn = np.array([table[sites, (own + turn) % n_labels] for turn in range(n_labels)])
    most = by_turn[1:].max(axis=0) - by_turn[0] + graph.site_totals(abs(graph.weights))
    is_cut = (beta * most < -_RIVAL_LOG_ODDS)[graph.heads]
    is_cut |= is_cut[graph.sisters]
    tails, heads = graph.heads[graph.sisters[is_cut]], graph.heads[is_cut]
    np.add.at(by_turn, ((own[heads] - own[tails]) % n_labels, tails), graph.weights[is_cut])
    pieces = graph.components(is_cut)
    scores = np.array([np.bincount(pieces, row) for row in by_turn])
    is_likely = beta * (scores[0] - scores[1:].max(axis=0)) < _RIVAL_LOG_ODDS
    turns = np.where(is_likely, 1 + scores[1:].argmax(axis=0), 0)
    rival: Labels = ((own + turns[pieces]) % n_labels).astype(np.uint8)
    return rival.reshape(labels.shape)


def _sampled(energy: Energy, beta: float, method: Method, settings: Settings) -> Marginals:
    """Count in chains that start ordered and in chains that are cooled from disorder.

    Either kind alone could agree on a phase that is only metastable.
    """
    rng, n_chains = generator_of(settings.rng), 2 * _CHAINS_A_START
    plan, length = Plan(method, (), frequencies=True), -(-settings.sweeps // n_chains)
    check_record_size(energy, plan, 2 * n_chains, length)
    betas = read_schedule(None, energy, beta, length)
    by_chain: list[Floats] = []
    for start, schedule in (
        (automatic_start(energy, beta), None),
        (random_start(energy), "geometric"),
    ):
        plan = replace(plan, seeds=[new_seed(rng) for _ in range(_CHAINS_A_START)])
        path = read_schedule(schedule, energy, beta, settings.sweeps // 20)
        warm_up = np.append(path, betas[: len(path)])
        starts = [start(rng) for _ in plan.seeds]
        if schedule is None:
            starts[1] = _rival(energy, beta, starts[0])
        counts = simulate(energy, plan, starts, warm_up, betas, lambda rows: rows[:, 0]).counts
        assert counts is not None
        by_chain.extend(energy.symmetrized(counts / length))
    shares = np.array(by_chain)
    error = float(np.sqrt(shares.var(axis=0, ddof=1).max() / n_chains))
    if error > _MOST_ERROR:
        warnings.warn(
            f"After {settings.sweeps:,} sweeps the chains still disagree: a probability has a "
            f"standard error of {error:.2g}. Raise sweeps. If the model is so cold that chains "
            "stay where they are, map() finds its likeliest state.",
            ConvergenceWarning,
            stacklevel=_CALLER,
        )
    return Marginals(
        shares.mean(axis=0), False, error <= _MOST_ERROR, settings.sweeps, method, error
    )
