"""What needs the flat chain itself: its HMM, its forecasts and its simulation."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import DataError, ModelError
from markovx._core.observations import Observations
from markovx._core.sampling import Rows
from markovx._kernels.layout import Floats
from markovx.durations.base import exp
from markovx.emissions.base import Emissions
from markovx.emissions.categorical import Categorical
from markovx.hierarchy.hhmm.flat import Flat
from markovx.hierarchy.hhmm.tied import Groups
from markovx.hmm import forecast as ahead
from markovx.hmm.batch import OnImpossible
from markovx.hmm.engine import Engine
from markovx.hmm.model import HMM
from markovx.hmm.sample_paths import sample_paths

_MOST_DENSE = 256  # states


def as_hmm(flat: Flat, emissions: Emissions, states: Sequence[Hashable]) -> HMM:
    """Return the equivalent HMM, or say why there is none on these states."""
    expansion = flat.expansion
    if not expansion.leaves.is_trivial:
        raise ModelError(
            "A model with durations has no HMM on the same states. Leave them out, or make them "
            "geometric."
        )
    if not expansion.censored and expansion.last_cut == 0:
        raise ModelError(
            "An HMM cannot end its sequences as this root does. Flatten replace(censored=True)."
        )
    weights = exp(flat.log_initial), _matrix(flat)
    return HMM(*weights, emissions, states=states, final=exp(flat.log_final), normalize=True)


def forecast(
    flat: Flat, data: Observations, steps: int, groups: Groups, on_impossible: OnImpossible
) -> Floats:
    """Return the (sequences, steps, groups) forecasts."""
    initial = exp(flat.log_initial)
    found = ahead.forecast(flat.open_engine, data, initial, _matrix(flat), steps, on_impossible)
    return groups.add_masked(found)


def draw_paths(flat: Flat, count: int, length: int, rng: np.random.Generator) -> NDArray[np.int32]:
    """Return `count` flat paths from the model itself."""
    if flat.expansion.censored:
        starts = Rows.of_vector(exp(flat.log_initial)).draw(np.zeros(count, np.int32), rng)
        return rows(flat).walk(starts, length, rng)
    blind = Categorical(np.ones((flat.n_states, 1)))
    engine = Engine(flat.engine.layouts, flat.log_initial, flat.log_final, blind)
    try:
        return sample_paths(engine, Observations(np.broadcast_to(0, length)), count, rng, "raise")
    except DataError:
        raise ModelError(
            f"The model cannot end after exactly {length} steps. Ask for another length, or use "
            "censored=True."
        ) from None


def rows(flat: Flat) -> Rows:
    """Return the sampler of the moves. A flat state that no path reaches may have had none."""
    edges = flat.engine.layouts
    weights = exp(edges.logs)
    sums = np.bincount(edges.sources, weights, flat.n_states)
    kept, idle = weights > 0, np.flatnonzero(sums == 0)
    sources, targets = edges.sources[kept], edges.targets[kept]
    places = sources.searchsorted(idle)
    return Rows(
        np.insert(sources, places, idle),
        np.insert(targets, places, idle),
        np.insert(weights[kept] / sums[sources], places, 1.0),
    )


def _matrix(flat: Flat) -> Any:
    edges, shape = flat.engine.layouts, (flat.n_states, flat.n_states)
    if flat.n_states > _MOST_DENSE:
        from scipy.sparse import csr_array

        return csr_array((exp(edges.logs), (edges.sources, edges.targets)), shape)
    matrix = np.zeros(shape)
    matrix[edges.sources, edges.targets] = exp(edges.logs)
    return matrix
