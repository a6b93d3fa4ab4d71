"""Checks belief propagation against a short run of Gibbs sampling, and says what to do next."""

from __future__ import annotations

from enum import Enum, auto

import numpy as np

from markovx.mrf.network.chains import Survey, block_work, survey
from markovx.mrf.network.propagation import Beliefs
from markovx.mrf.network.starts import search
from markovx.mrf.network.tables import Product

_PILOT_WORK, _PILOT_SWEEPS = 1 << 21, (60, 2000)  # look-ups in each chain; least and most
_START_WORK = 1 << 24  # look-ups, in search of a configuration that the zeros allow
_SMALL_GAP, _WIDE_GAP = 0.01, 0.1  # between probabilities: never in doubt, and always
_FAR = 8.0  # standard errors, which no value of a million strays by chance
_MOST_BLOCK_WORK = 1 << 18
_PATIENCE = 6  # times as much where there are zeros, which longer plain chains may never cross


class Verdict(Enum):
    """What becomes of some beliefs."""

    TRUSTED = auto()
    NEEDS_CHAINS = auto()
    NEEDS_BLOCKS = auto()  # since chains that move one variable at a time are stuck
    UNCHECKED = auto()  # zeros trap those, and blocks would take too long


def judge(product: Product, beliefs: Beliefs) -> Verdict:
    """Return the verdict. The seed is fixed."""
    tables, rng = product.tables, np.random.default_rng(0)
    if product.has_zeros and search(product, rng, None, _START_WORK) is None:
        return Verdict.UNCHECKED
    sweeps = int(np.clip(_PILOT_WORK // (len(tables.members) + 1), *_PILOT_SWEEPS))
    pilot = survey(product, 1, sweeps, rng)
    most_work = _MOST_BLOCK_WORK * (_PATIENCE if product.has_zeros else 1)
    if pilot.is_stuck and block_work(tables) <= most_work:
        return Verdict.NEEDS_BLOCKS
    if pilot.is_stuck and product.has_zeros:
        return Verdict.UNCHECKED
    is_trusted = beliefs.settled and not _refutes(pilot, beliefs)
    return Verdict.TRUSTED if is_trusted else Verdict.NEEDS_CHAINS


def _refutes(run: Survey, beliefs: Beliefs) -> bool:
    """Return whether beliefs are further off than noise explains, on average or at any value."""
    gaps = abs(beliefs.shares - run.shares)
    # Chains that have not mixed also share a bias from their starts.
    noise = run.variances.mean() * (2 if run.converged else 4)
    if np.mean(gaps**2) > min(noise + _SMALL_GAP**2, _WIDE_GAP**2):
        return True
    return bool((gaps > _WIDE_GAP + _FAR * np.sqrt(run.variances)).any())
