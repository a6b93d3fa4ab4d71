"""An HSMM as a hierarchy of one level, which unfolds into an HMM on pairs of a state and an age.

Each series of visits is one path of that HMM, so the HMM's algorithms apply as they are. They keep
N times D numbers a step, which suits a stream and a short sequence.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.errors import ModelError
from markovx._core.observations import Observations
from markovx.hierarchy.hhmm import paths
from markovx.hierarchy.hhmm.inference import Inference
from markovx.hierarchy.hhmm.level import Level
from markovx.hierarchy.hhmm.pooling import NestedStream
from markovx.hmm.batch import OnImpossible
from markovx.hmm.engine import log
from markovx.hmm.results import Decoding

if TYPE_CHECKING:
    from markovx.hierarchy.hsmm.calls import SemiMarkovModel


def best_visits(
    model: SemiMarkovModel, data: Observations, k: int, on_impossible: OnImpossible
) -> Any:
    """Return a list of up to `k` decodings, or for a batch a list of such lists."""
    for flat in _one_level(model, model.censored)._flats():
        flat.log_final = flat.log_final + log(model.final)[flat.expansion.leaves.of_state]
        if flat.log_final.max() == -np.inf:
            raise ModelError(
                "No state with a final weight is ever left, so it needs censored=True."
            )
        found = paths.best_nested_paths(flat, data, k, on_impossible)
        if all(flat.allows(path) for own in found for _, path, _ in own):
            break
    lists = [
        [Decoding(paths.leaves_of(flat, path), score, model._states) for score, path, _ in own]
        for own in found
    ]
    return lists if data.is_batch else lists[0]


class VisitStream(NestedStream):
    """A `Stream` of a hidden semi-Markov model. Its last visit may always go on."""

    def __init__(self, model: SemiMarkovModel, *, lag: int = 0) -> None:
        super().__init__(_one_level(model, True), lag=lag)
        self._given = model

    @property
    def model(self) -> SemiMarkovModel:  # type: ignore[override]
        """The model."""
        return self._given

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"given": self._given}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._given = state["given"]


def _one_level(model: SemiMarkovModel, censored: bool) -> Inference:
    level = Level(
        model.initial,
        model.transitions,
        0,
        model.emissions,
        states=model.states,
        durations=model.durations,
    )
    return Inference(level, censored=censored)
