"""The record of a Monte Carlo run."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import DataError
from markovx._core.labelled import read_numbers
from markovx._core.notebook import Shown
from markovx._kernels.layout import Floats
from markovx.mrf.sampling import Plan
from markovx.mrf.summary import Summary, summarize

if TYPE_CHECKING:
    from markovx.mrf.model import SpinModel


@dataclass(frozen=True, eq=False, repr=False)
class Run(Shown):
    """What `Ising.sample` and `Potts.sample` return.

    With ``chains=``, every array but `betas` has one more axis in front.

    Attributes
    ----------
    model : Ising or Potts
    state : array of the model's shape
        After the last sweep: int8 spins, or uint8 labels.
    energy : array of shape (sweeps,)
        H per site, after each sweep.
    magnetization : array of shape (sweeps,)
        The mean spin. With q labels it is ``(q f - 1) / (q - 1)``, where f is the share of the
        commonest.
    betas : array of shape (sweeps,)
        The inverse temperature of each sweep.
    snapshots : array of shape ``(sweeps // snapshot_every, *shape)``, or None
    frequencies : array of shape (*shape, n_labels), or None
        The share of the sweeps after which each site had each label; for spins, -1 and then +1.
    """

    model: SpinModel
    state: NDArray[Any]
    energy: Floats
    magnetization: Floats
    betas: Floats
    snapshots: NDArray[Any] | None
    frequencies: Floats | None
    _plan: Plan = field(kw_only=True)

    @property
    def method(self) -> str:
        """The sampler."""
        return self._plan.method

    def extend(self, sweeps: int) -> Run:
        """Return this run with `sweeps` more at the model's beta, as if it had never stopped.

        Examples
        --------
        >>> import markovx as mx
        >>> ising = mx.Ising((16, 16), beta=0.4, periodic=True)
        >>> longer = ising.sample(100, rng=0).extend(50)
        >>> bool((longer.state == ising.sample(150, rng=0).state).all())
        True
        """
        more = self.model._continue(self, sweeps)
        axis, n_old, n_new = self.energy.ndim - 1, len(self.betas), len(more.betas)

        def joined(name: str) -> Any:
            old = getattr(self, name)
            return None if old is None else np.concatenate([old, getattr(more, name)], axis)

        frequencies = None
        if self.frequencies is not None and more.frequencies is not None:
            earlier = read_numbers(self.frequencies, "frequencies")
            counts = np.rint(earlier * n_old) + np.rint(more.frequencies * n_new)
            frequencies = counts / (n_old + n_new)
        betas = np.concatenate([self.betas, more.betas])
        series = joined("energy"), joined("magnetization"), betas, joined("snapshots")
        return Run(self.model, more.state, *series, frequencies, _plan=more._plan)

    def summary(self) -> Summary:
        """Return the thermodynamic averages, with error bars, over all the chains.

        It finds and drops the warm-up, and uses only the final stretch of sweeps at one beta.
        If that is too short to trust, `converged` is False and it warns.

        Examples
        --------
        >>> import markovx as mx
        >>> summary = mx.Ising((16, 16), beta=0.5, periodic=True).sample(20_000, rng=0).summary()
        >>> round(summary.energy.value, 1), summary.converged
        (-1.7, True)
        """
        beta = float(self.betas[-1])
        first = int(np.flatnonzero(self.betas != beta).max(initial=-1)) + 1
        if first and first + 1 == len(self.betas):
            raise DataError(
                f"This run's temperature changed until its last sweep, at beta {beta:g}, so it has "
                "nothing to average. Call extend() on it first."
            )
        energy, order = np.atleast_2d(self.energy), np.atleast_2d(self.magnetization)
        return summarize(energy[:, first:], order[:, first:], beta, self.model.n_sites)

    def __repr__(self) -> str:
        chains = f"{len(self.energy):,} chains of " if self.energy.ndim > 1 else ""
        return f"<Run: {chains}{len(self.betas):,} {self.method} sweeps of {self.model!r}>"
