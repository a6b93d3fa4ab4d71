"""Classic lattice models, and an image to denoise."""

from __future__ import annotations

from math import log, sqrt
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import generator_of, whole_number
from markovx.mrf.ising import Ising
from markovx.mrf.potts import Potts

if TYPE_CHECKING:
    from markovx._core.sampling import Seed


def critical_ising(side: int = 64) -> Ising:
    """Return the periodic square lattice at Onsager's critical point.

    Examples
    --------
    >>> import markovx as mx
    >>> round(1 / mx.examples.critical_ising().beta, 4)
    2.2692
    """
    return Ising((side, side), log(1 + sqrt(2)) / 2, True)


def critical_potts(side: int = 64, *, labels: int = 3) -> Potts:
    """Return the periodic square Potts lattice at its transition, ``beta = ln(1 + sqrt(labels))``.

    Examples
    --------
    >>> import markovx as mx
    >>> round(mx.examples.critical_potts(labels=4).beta, 4)
    1.0986
    """
    return Potts((side, side), labels, log(1 + sqrt(whole_number(labels, "labels"))), True)


def spin_glass(side: int = 64, *, beta: float = 3.0, rng: Seed = None) -> Ising:
    """Return Edwards and Anderson's periodic square lattice, whose couplings are +1 or -1.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.examples.spin_glass(8, rng=0).coupling.shape
    (2, 8, 8)
    """
    side = whole_number(side, "side", least=1)
    couplings = generator_of(rng).choice([-1.0, 1.0], (2, side, side))
    return Ising((side, side), beta, True, coupling=couplings)


def noisy_shapes(
    side: int = 128, *, flips: float = 0.1, rng: Seed = None
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return a binary image of a ring and a square, and a copy with a share of it flipped.

    Examples
    --------
    >>> import markovx as mx
    >>> clean, noisy = mx.examples.noisy_shapes(rng=0)
    >>> round(float((clean != noisy).mean()), 1)
    0.1
    """
    side = whole_number(side, "side", least=1)
    y, x = np.indices((side, side)) / side
    ring = abs(np.hypot(x - 0.38, y - 0.38) - 0.22) < 0.07
    clean = ring | (np.maximum(abs(x - 0.75), abs(y - 0.75)) < 0.15)
    return clean, clean ^ generator_of(rng).binomial(1, flips, clean.shape).astype(bool)
