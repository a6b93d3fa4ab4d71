"""The inverse temperature of each sweep."""

from __future__ import annotations

from typing import Any

import numpy as np

from markovx._kernels.layout import Floats
from markovx.mrf.energy import Energy
from markovx.mrf.parameters import read_array, read_beta

# beta times a site's stiffness: orderings set in from about 2, and by 60 nothing moves.
HOT, FROZEN = 0.5, 60.0


def read_schedule(schedule: Any, energy: Energy, beta: float, sweeps: int) -> Floats:
    """Return `beta` for every sweep, a named path from hot down to it, or the user's own path."""
    if schedule is None:
        return np.broadcast_to(np.float64(beta), sweeps)
    if not isinstance(schedule, str):
        betas = read_array(schedule, "schedule", {(sweeps,): "a beta for each sweep"})
        read_beta(float(betas.min(initial=0)))
        return betas
    # Built backwards, so that even a single sweep ends at the model's beta.
    if schedule == "linear":
        return np.linspace(beta, 0, sweeps)[::-1]
    if schedule == "geometric":
        return beta * np.geomspace(1, HOT / max(beta * energy.stiffness, HOT), sweeps)[::-1]
    raise ValueError(
        f"schedule is {schedule!r}, but must be 'geometric', 'linear' or a beta for each sweep."
    )
