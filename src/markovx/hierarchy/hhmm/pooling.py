"""State probabilities, added up over the flat states that share a name, a block at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import check_result_size
from markovx._core.observations import Observations
from markovx._kernels.layout import Floats
from markovx.hierarchy.hhmm.tied import Groups
from markovx.hmm import forward_backward
from markovx.hmm.batch import OnImpossible, mask_impossible, solve
from markovx.hmm.engine import Block, Engine, Pieces
from markovx.hmm.stream import Stream

if TYPE_CHECKING:
    from markovx.hierarchy.hhmm.inference import Inference


def state_probabilities(
    engine: Engine, data: Observations, groups: Groups, on_impossible: OnImpossible, smooth: bool
) -> Floats:
    """Return the (steps, groups) posteriors if `smooth`, or else the filter."""
    if groups.is_trivial:
        return forward_backward.state_probabilities(engine, data, on_impossible, smooth=smooth)
    check_result_size(8 * data.n_steps * len(groups), "The state probabilities")
    out = np.empty((data.n_steps, len(groups)))

    def task(block: Block, pieces: Pieces) -> float:
        run = block.kernel.smooth if smooth else block.kernel.filter
        shares = np.empty((len(block.encoded), engine.n_states))
        total = run(block.table, block.codes, pieces, shares)
        with np.errstate(all="ignore"):  # an impossible sequence's shares mean nothing
            groups.add(shares, out[block.steps])
        return total

    description = "Smoothing" if smooth else "Filtering"
    totals = solve(engine, data, task, description, on_impossible, two_sided=smooth)
    return out if on_impossible == "raise" else mask_impossible(out, data, totals)


class NestedStream(Stream):
    """A `Stream` of a hierarchical HMM, with a probability for each of its `states`."""

    def __init__(self, model: Inference, *, lag: int = 0) -> None:
        model._flat.require_exact("A stream")
        super().__init__(model, lag=lag)  # type: ignore[arg-type]

    def update(self, observation: Any) -> Floats | None:
        """Add step t, and return the probabilities of step ``t - lag``, or None before it."""
        shares = super().update(observation)
        return None if shares is None else self._pooled(shares)

    def flush(self) -> Floats:
        """Return the steps that `update` has not yet returned."""
        return self._pooled(super().flush())

    def _pooled(self, shares: Floats) -> Floats:
        model: Any = self._model
        leaves: Groups = model._flat.expansion.leaves
        return shares if leaves.is_trivial else leaves.add(shares)
