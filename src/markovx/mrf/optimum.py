"""The labelling of least energy.

With two labels and no negative weight, one minimum cut finds it (Greig, Porteous and Seheult,
1989). With more, each label in turn takes over the best set of sites, until none gains
(alpha-expansion: Boykov, Veksler and Zabih, 2001). Negative weights make the problem NP-hard, so
there the best of several annealed chains is improved by cuts that bound those weights' effect.
"""

from __future__ import annotations

import numpy as np

from markovx._core.progress import progress
from markovx._kernels import cuts
from markovx._kernels.layout import Floats
from markovx.mrf.cut import best_subset
from markovx.mrf.energy import Energy
from markovx.mrf.graph import Labels
from markovx.mrf.parameters import MAX_MAGNITUDE
from markovx.mrf.sampling import Plan, simulate
from markovx.mrf.schedules import FROZEN, HOT

_ANNEALING_SWEEPS = 1000
_ANNEALED_SITES = 1 << 15  # in all chains together
_MOST_CHAINS = 32


def find_optimum(energy: Energy) -> tuple[Labels, bool]:
    """Return the best labelling found, and whether it is known to be the best there is."""
    if (energy.attracts and len(energy.table) == 1) or energy.weight_range == (0, 0):
        return energy.favoured_labels(), True
    if energy.attracts and energy.n_labels == 2:
        gains = energy.table[:, 1] - energy.table[:, 0]
        return best_subset(energy.layout, gains, energy.arc_weights()).view(np.uint8), True
    if energy.attracts:
        return _expand(energy, energy.favoured_labels()), False
    if energy.n_labels == 2 and (gauge := energy.graph.satisfying_labels()) is not None:
        # Swapping the labels of some sites makes every weight positive.
        gains = (energy.table[:, 1] - energy.table[:, 0]) * np.where(gauge, -1, 1)
        return best_subset(energy.layout, gains, abs(energy.graph.weights)) ^ gauge, False
    return _expand(energy, _anneal(energy)), False


def _expand(energy: Energy, labels: Labels) -> Labels:
    graph, best = energy.graph, energy.scores(labels)[0]
    costs, gains = np.empty(len(graph.heads)), np.empty(graph.n_sites)
    alpha = n_settled = 0
    with progress(None, "Expanding labels", "cut") as advance:
        while n_settled < energy.n_labels:
            cuts.pose_expansion(graph, energy.table, labels, alpha, costs, gains)
            chosen = best_subset(energy.layout, gains, costs)
            n_settled += 1
            if chosen.any():
                moved = np.where(chosen, np.uint8(alpha), labels)
                # Rounding can make a tie look like a gain; only real gains rule out a cycle.
                if (score := energy.scores(moved)[0]) > best:
                    labels, best, n_settled = moved, score, 1
            alpha = (alpha + 1) % energy.n_labels
            advance(1)
    return labels


def _anneal(energy: Energy) -> Labels:
    """Return the best of some chains. Their seeds are fixed, so a model has one answer."""
    n_chains = min(max(_ANNEALED_SITES // energy.n_sites, 1), _MOST_CHAINS)
    scale = max(energy.stiffness, 1 / MAX_MAGNITUDE)
    betas = np.geomspace(HOT, FROZEN, _ANNEALING_SWEEPS) / scale
    quench = np.full(_ANNEALING_SWEEPS // 50, 100 * betas[-1])
    starts = [energy.favoured_labels().reshape(energy.shape)] * n_chains
    plan = Plan("gibbs", seeds=range(n_chains))
    record = simulate(energy, plan, starts, betas, quench, _no_order)
    best: Labels = record.labels[record.scores[:, -1].argmax()]
    return best


def _no_order(counts: Floats) -> Floats:
    return counts[:, 0]
