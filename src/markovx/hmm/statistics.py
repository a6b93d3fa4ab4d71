"""The E step of Baum-Welch (Baum, Petrie, Soules and Weiss, 1970): expected counts.

    P(state i at t, state j at t + 1 | x)
        = alpha[t, i] * transitions[i, j] * emissions[t + 1, j] * beta[t + 1, j] / likelihood

The kernel sums these in place. The emission family sums what it needs from the posteriors.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.errors import ModelError
from markovx._core.notebook import Shown
from markovx._core.observations import Observations
from markovx._core.recycling import empty_table
from markovx._kernels.layout import Floats
from markovx.emissions.family import Sums, add_sums
from markovx.hmm.batch import Outcome, Part, fold_parts
from markovx.hmm.engine import Block, Engine, Pieces, log
from markovx.hmm.seams import LongSequence

if TYPE_CHECKING:
    from markovx.hmm.model import HMM

_SEAM_EDGES_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class Statistics(Shown):
    """What one model expects of some data. Those of two parts of the data add up with ``+``.

    Attributes
    ----------
    model : HMM
        The model whose expectations these are.
    initial : array of shape (N,)
        The expected number of sequences that start in each state.
    transitions : array
        The expected number of uses of each transition that is not 0, row by row.
    emissions : dict of arrays
        The emission family's sums.
    log_likelihood, n_observations : float
        Of the data, with its weights.
    """

    model: HMM = field(repr=False)
    initial: Floats
    transitions: Floats
    emissions: Sums
    log_likelihood: float
    n_observations: float

    def __add__(self, other: Statistics) -> Statistics:
        if not isinstance(other, Statistics):
            return NotImplemented
        if other.model != self.model:
            raise ModelError("Statistics add up only if the same model made them.")
        return Statistics(
            self.model,
            self.initial + other.initial,
            self.transitions + other.transitions,
            add_sums(self.emissions, other.emissions),
            self.log_likelihood + other.log_likelihood,
            self.n_observations + other.n_observations,
        )

    def __radd__(self, other: Any) -> Statistics:
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for sum()


def check_own(statistics: Statistics, model: object) -> None:
    """Refuse what the model's `statistics` method cannot have made."""
    if getattr(statistics, "model", None) != model:
        raise ModelError("update needs this model's own statistics(x), not another model's.")
    parts = statistics.initial, statistics.transitions, *statistics.emissions.values()
    if not all(isinstance(part, np.ndarray | float) for part in parts):
        raise ModelError("update needs statistics that hold arrays, as statistics(x) gives.")


def no_statistics(model: HMM, engine: Engine) -> Statistics:
    """Return the statistics of no data."""
    starts, moves = np.zeros(engine.n_states), np.zeros(len(engine.layouts.sources))
    return Statistics(model, starts, moves, {}, 0.0, 0.0)


def count_observations(engine: Engine, block: Block, pieces: Pieces) -> float:
    """Return how many steps of a block are present, counted with their pieces' weights."""
    present = engine.emissions._present(block.encoded)
    if pieces.weights is None:
        return float(np.count_nonzero(present))
    spans = np.diff(pieces.starts, append=len(present))
    return float(np.repeat(pieces.weights, spans).sum(where=present))


def expect(
    model: HMM,
    engine: Engine,
    data: Observations,
    weights: Floats | None,
    *,
    emissions: bool = True,
) -> Statistics:
    """Return the statistics of the data; those of the emissions only if they are wanted."""
    outcome = Outcome(engine, data, weights)
    nothing = no_statistics(model, engine)

    def smooth(block: Block, pieces: Pieces) -> tuple[Statistics, Floats]:
        posteriors = empty_table(len(block.encoded), engine.n_states)
        if weights is not None:  # the kernel skips a sequence of weight 0
            posteriors.fill(0)
        counts = np.zeros(engine.n_slots)
        block.kernel.smooth(block.table, block.codes, pieces, posteriors, counts)
        if pieces.totals.min() == -np.inf:  # reported below, once the first of them is known
            return nothing, np.zeros_like(posteriors)
        sums = engine.emissions._statistics(block.encoded, posteriors) if emissions else {}
        seen = count_observations(engine, block, pieces)
        return Statistics(model, nothing.initial, counts[engine.slots], sums, 0.0, seen), posteriors

    def whole(part: Part) -> Statistics:
        block, pieces = outcome.prepare(part)
        found, posteriors = smooth(block, pieces)
        firsts = posteriors.take(pieces.starts[pieces.lengths > 0], axis=0)
        return replace(found, initial=firsts.sum(axis=0))

    def long(part: Part) -> Statistics:
        weight = 1.0 if weights is None else weights[part.first]
        if weight == 0:
            return nothing
        sequence = LongSequence(engine, data, part.first, "Fitting", best=False)
        firsts, lasts = np.empty((2, len(sequence.entries), engine.n_states))

        def task(block: Block, pieces: Pieces) -> Statistics:
            pieces.weights = None if weights is None else np.full(len(pieces.starts), weight)
            found, posteriors = smooth(block, pieces)
            which = sequence.bounds.searchsorted(block.step + pieces.starts)
            firsts[which] = posteriors[pieces.starts]
            lasts[which] = posteriors[pieces.starts + pieces.lengths - 1]
            return found

        found = sequence.fold(task, Statistics.__add__)
        outcome.record(part, sequence)
        if sequence.total == -np.inf:
            return nothing
        crossing = weight * _seam_counts(engine, sequence, firsts, lasts)
        return replace(found, initial=firsts[0], transitions=found.transitions + crossing)

    def work(part: Part) -> Statistics:
        return long(part) if part.is_long else whole(part)

    found = fold_parts(engine, data, work, Statistics.__add__, "Fitting") or nothing
    return replace(found, log_likelihood=outcome.weighted_total())


def _seam_counts(engine: Engine, sequence: LongSequence, firsts: Floats, lasts: Floats) -> Floats:
    """Return the expected transitions from each piece's last step to the next one's first.

    Before a seam, alpha is the posterior over the exit weights. After it, emissions * beta is
    the posterior over the entry weights.
    """
    n, edges = engine.n_states, engine.layouts
    with np.errstate(invalid="ignore"):
        before = np.where(lasts > 0, log(lasts) - sequence.exits[:, :n], -np.inf)[:-1]
        after = np.where(firsts > 0, log(firsts) - sequence.entries[:, :n], -np.inf)[1:]
    counts = np.zeros(len(edges.logs))
    size = max(_SEAM_EDGES_AT_ONCE // len(counts), 1)
    for first in range(0, len(before), size):
        seams = slice(first, first + size)
        logs = before[seams].take(edges.sources, axis=1) + after[seams].take(edges.targets, axis=1)
        logs += edges.logs
        with np.errstate(under="ignore"):
            pairs = np.exp(logs - logs.max(axis=1, keepdims=True))
            counts += (pairs / pairs.sum(axis=1, keepdims=True)).sum(axis=0)
    return counts
