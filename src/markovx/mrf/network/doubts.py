"""Checks belief propagation against short runs of Gibbs chains, and says what to do next."""

from __future__ import annotations

from enum import Enum, auto
from functools import partial
from math import hypot

import numpy as np

from markovx._kernels.graph_types import Sites
from markovx.mrf.network.annealing import round_trip
from markovx.mrf.network.chains import Survey, block_work, survey
from markovx.mrf.network.propagation import Beliefs
from markovx.mrf.network.results import LogPartition
from markovx.mrf.network.starts import search
from markovx.mrf.network.tables import Product

_PILOT_WORK, _PILOT_SWEEPS = 1 << 21, (60, 2000)  # look-ups in each chain; least and most
_START_WORK = 1 << 24  # look-ups, in search of a configuration that the zeros allow
_SMALL_GAP, _WIDE_GAP = 0.01, 0.1  # between probabilities: never in doubt, and always
_FAR = 8.0  # standard errors, which no value of a million strays by chance
_MOST_BLOCK_WORK = 1 << 18
_PATIENCE = 6  # times as much where there are zeros, which longer plain chains may never cross
_ANNEALED_SWEEPS = 100, 1000  # least and most, each way
_QUICK_MEMBERS = 1 << 17  # up to which a full annealing takes seconds
_SMALL_LOG_GAP, _LOG_GAP_EACH = 0.1, 0.005  # in log Z: of such a model, or else for each variable


class Verdict(Enum):
    """What becomes of some beliefs."""

    TRUSTED = auto()
    NEEDS_CHAINS = auto()
    NEEDS_BLOCKS = auto()  # since chains that move one variable at a time are stuck
    DECODED = auto()  # zeros trap those, but the beliefs single out one configuration
    TRAPPED = auto()  # they do not, and blocks would take too long


def judge(product: Product, beliefs: Beliefs) -> Verdict:
    """Return the verdict. The seed is fixed."""
    tables, rng = product.tables, np.random.default_rng(0)
    if product.has_zeros and search(product, rng, None, _START_WORK) is None:
        return Verdict.DECODED if is_decoded(product, beliefs) else Verdict.TRAPPED
    sweeps = int(np.clip(_PILOT_WORK // (len(tables.members) + 1), *_PILOT_SWEEPS))
    pilot = survey(product, 1, sweeps, rng)
    is_small = block_work(tables) <= _MOST_BLOCK_WORK
    if is_trapped(product, pilot) and not is_small and is_decoded(product, beliefs, pilot):
        return Verdict.DECODED
    if pilot.is_stuck and suits_blocks(product):
        return Verdict.NEEDS_BLOCKS
    if is_trapped(product, pilot):
        return Verdict.TRAPPED
    is_trusted = beliefs.settled and not refutes(pilot, beliefs)
    return Verdict.TRUSTED if is_trusted else Verdict.NEEDS_CHAINS


def checked_bethe(product: Product, bethe: float, iterations: int) -> LogPartition | None:
    """Return an estimate with an error, or None if only a full annealing can tell.

    Bethe's can be far off where the beliefs are right. Without a field, for one, symmetry makes
    uniform beliefs right at any temperature. The seed is fixed.

    Raises
    ------
    ModelError
        If zeros stop every chain.
    """
    tables = product.tables
    sweeps = int(np.clip(_PILOT_WORK // (2 * len(tables.members) + 1), *_ANNEALED_SWEEPS))
    trip = round_trip(product, sweeps, np.random.default_rng(0))
    gap, slack = abs(bethe - trip.value), _SMALL_LOG_GAP + 3 * trip.noise
    leeway = _LOG_GAP_EACH * np.count_nonzero(tables.sizes > 1)
    if gap > slack and (len(tables.members) <= _QUICK_MEMBERS or gap > leeway):
        return None
    found = partial(LogPartition, exact=False, converged=True)
    if gap > slack + trip.lag:
        return found(value=trip.value, error=trip.error, method="ais", iterations=trip.sweeps)
    return found(value=bethe, error=hypot(gap, trip.error), method="bp", iterations=iterations)


def suits_blocks(product: Product) -> bool:
    """Return whether chains that draw blocks are worth their time."""
    patience = _PATIENCE if _has_constraints(product) else 1
    return block_work(product.tables) <= patience * _MOST_BLOCK_WORK


def is_trapped(product: Product, run: Survey) -> bool:
    """Return whether chains are stuck among zeros, which more sweeps may never cross."""
    return run.is_stuck and _has_constraints(product)


def is_decoded(product: Product, beliefs: Beliefs, run: Survey | None = None) -> bool:
    """Return whether the beliefs are sure of one possible configuration, and no chain rivals it."""
    tables, sure = product.tables, np.flatnonzero(beliefs.shares > 1 - _WIDE_GAP)
    if not beliefs.settled or len(sure) < tables.n_variables:
        return False
    best = (sure - tables.firsts[:-1]).astype(np.int32)
    if product.log_weights(best[np.newaxis])[0] == -np.inf:
        return False
    return run is None or not any(_rivals(product, state, best) for state in run.chains.states)


def refutes(run: Survey, beliefs: Beliefs) -> bool:
    """Return whether beliefs are further off than noise explains, on average or at any value."""
    gaps = abs(beliefs.shares - run.shares)
    # Chains that have not mixed also share a bias from their starts.
    noise = run.variances.mean() * (2 if run.converged else 4)
    if np.mean(gaps**2) > min(noise + _SMALL_GAP**2, _WIDE_GAP**2):
        return True
    return bool((gaps > _WIDE_GAP + _FAR * np.sqrt(run.variances)).any())


def _has_constraints(product: Product) -> bool:
    """Return whether any zero ties variables together. One on a single variable traps nothing."""
    least = np.minimum.reduceat(product.logs, product.tables.offsets[:-1])
    return bool(np.isinf(least[product.tables.arities > 1]).any())


def _rivals(product: Product, state: Sites, best: Sites) -> bool:
    """Return whether `best` keeps much of its weight with some connected part of `state` put in."""
    from scipy.sparse.csgraph import connected_components

    tables, differs = product.tables, state != best
    parts = np.zeros(tables.n_variables, dtype=np.intp)
    parts[differs] = 1 + connected_components(tables.adjacency[differs][:, differs])[1]
    touched = np.zeros(len(tables.arities), dtype=np.intp)  # by at most one part, for each table
    np.maximum.at(touched, np.arange(len(touched)).repeat(tables.arities), parts[tables.members])
    gains = product.logs[tables.sliced(state)[1]] - product.logs[tables.sliced(best)[1]]
    return bool((np.bincount(touched, gains)[1:] > np.log(_WIDE_GAP)).any())
