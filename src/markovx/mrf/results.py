"""The answers to questions about a field."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from markovx._core.notebook import Shown
from markovx._kernels.layout import Floats


@dataclass(frozen=True, eq=False)
class Marginals(Shown):
    """The distribution of each site. Index it by a site: ``marginals[3, 4]``, or by its name.

    Attributes
    ----------
    probabilities : array of shape (*shape, n_labels)
        For an Ising model, of the spins -1 and +1.
    exact : bool
        Whether these are the true marginals, to the tolerance.
    converged : bool
        Whether the messages settled, or the chains agree.
    iterations : int
        Rounds of messages, or sweeps.
    method : str
        The method that gave them.
    error : float or None
        The greatest standard error of any probability: 0 if they are exact, and None if unknown.
    """

    probabilities: Floats = field(repr=False)
    exact: bool
    converged: bool
    iterations: int
    method: str
    error: float | None
    _position: Any = field(default=None, repr=False)

    def __getitem__(self, site: Any) -> Floats:
        found: Floats = self.probabilities[self._position(site) if self._position else site]
        return found


@dataclass(frozen=True, eq=False)
class Optimum(Shown):
    """The most probable state that was found.

    Attributes
    ----------
    assignment : array of the model's shape
    energy : float
        Its total energy H.
    log_weight : float
        ``-beta H``.
    exact : bool
        Whether no state has less energy. If False, one may.
    """

    assignment: NDArray[Any] = field(repr=False)
    energy: float
    log_weight: float
    exact: bool
