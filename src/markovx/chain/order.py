"""How many steps back do the data remember? (Anderson and Goodman, 1957)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import DataError
from markovx._core.labelled import Floats
from markovx._core.notebook import Shown
from markovx._core.observations import read_observations
from markovx.chain.grams import observed_grams, padded_codes, read_memory
from markovx.chain.graphs import Indices
from markovx.chain.paths import names_and_codes


@dataclass(frozen=True, eq=False)
class OrderTest(Shown):
    """Chains of each memory from 0 up, fitted to the same steps. Arrays are indexed by memory.

    Attributes
    ----------
    memory : int
        The one with the lowest BIC.
    log_likelihood, aic, bic : array
    n_parameters : array
        The contexts that occur, times one less than the number of symbols.
    p_values : array
        Of the likelihood-ratio test of each memory against the next, so one fewer. They need
        several observations of each gram; BIC does not.
    """

    memory: int
    log_likelihood: Floats
    n_parameters: Indices
    aic: Floats
    bic: Floats
    p_values: Floats


def order_test(x: Any, *, max_memory: int = 3) -> OrderTest:
    """Compare chains that remember 0 to `max_memory` steps.

    Parameters
    ----------
    x : sequence or batch
    max_memory : int, default 3
        Only steps with this many observed steps before them are used.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.order_test("aab" * 100).memory
    2
    """
    from scipy.special import chdtrc

    most = read_memory(max_memory, "max_memory", least=1)
    data = read_observations(x, ())
    names, steps = names_and_codes(data, "symbol")
    codes, _ = padded_codes(steps, data.lengths, len(names), most, boundaries=False)
    grams = observed_grams(codes, most, len(names))
    grams = grams[(grams >= 0).all(axis=1)]
    if not len(grams):
        raise DataError(f"No sequence has {most + 1} observed steps in a row. Lower max_memory.")
    contexts, parents = np.zeros(len(grams), dtype=np.intp), np.zeros(1, dtype=np.intp)
    logs, sizes, freedoms = [], [], []
    for memory in range(most + 1):
        entries, owners = _extend(contexts, grams[:, most], len(names))
        logs.append(_entropy_sum(entries) - _entropy_sum(contexts))
        sizes.append(len(parents) * (len(names) - 1))
        if memory < most:
            contexts, parents = _extend(contexts, grams[:, most - 1 - memory], len(names))
            # Each context has its own table of the symbol before it against the symbol after it.
            freedoms.append((np.bincount(parents) - 1) @ (np.bincount(owners) - 1))
    log_likelihood, n_parameters = np.array(logs), np.array(sizes)
    statistics = np.maximum(2 * np.diff(log_likelihood), 0)
    p_values = np.where(freedoms, chdtrc(np.maximum(freedoms, 1), statistics), 1.0)
    aic = 2 * n_parameters - 2 * log_likelihood
    bic = np.log(len(grams)) * n_parameters - 2 * log_likelihood
    return OrderTest(int(bic.argmin()), log_likelihood, n_parameters, aic, bic, p_values)


def _extend(groups: Indices, symbols: NDArray[Any], n_symbols: int) -> tuple[Indices, Indices]:
    """Split groups by a symbol. Return each step's new group, and each new group's old one."""
    pairs = groups * n_symbols + symbols
    if pairs.max() < len(pairs):  # counting is then ten times as quick as sorting
        occurs = np.bincount(pairs) > 0
        return (occurs.cumsum() - 1)[pairs], np.flatnonzero(occurs) // n_symbols
    keys, finer = np.unique(pairs, return_inverse=True)
    return finer, keys // n_symbols


def _entropy_sum(groups: Indices) -> float:
    counts = np.bincount(groups)
    return float(counts @ np.log(counts))
