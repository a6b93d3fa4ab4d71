"""The call that users make, and its result."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from markovx._core.arguments import generator_of, true_or_false
from markovx._core.gibbs import SampledFit, Schedule
from markovx._kernels.layout import Floats, Indices
from markovx.hmm.model import HMM

if TYPE_CHECKING:
    from markovx._core.sampling import Seed
    from markovx.emissions.base import Emissions
    from markovx.emissions.family import Family


@dataclass(frozen=True, eq=False, kw_only=True)
class HDPFit(SampledFit[HMM]):
    """A `Fit` whose model is an HMM on the states that the data support, with posterior draws.

    Each of `samples` has the model's states in the same order, and then any others that its own
    path visits. Those are usually short-lived and hold a few steps.

    Attributes
    ----------
    n_states : array of int
        How many states each sample's path visits.
    diversity, concentration, stickiness : arrays
        The process's own parameters in each sample.
    truncation : int
        The number of states that the sampler had room for, at the end.
    """

    n_states: Indices = field(repr=False)
    diversity: Floats = field(repr=False)
    concentration: Floats = field(repr=False)
    stickiness: Floats = field(repr=False)
    truncation: int


class HDPHMM:
    """The sticky hierarchical Dirichlet process HMM, which has as many states as the data need.

    All rows of transitions vary about one set of weights on the states. Three numbers shape them,
    and are inferred too: `diversity` spreads the weights over more states, `concentration` holds
    the rows closer to them, and `stickiness` is the share of each row set aside for staying put.
    """

    @classmethod
    def fit(
        cls,
        x: Any,
        emissions: type[Emissions] | Family[Any],
        *,
        sticky: bool = True,
        prior: Any = None,
        samples: int = 500,
        burn_in: int = 100,
        thin: int | None = None,
        rng: Seed = None,
    ) -> HDPFit:
        """Find the states by splitting and merging, and sample the posterior from there.

        Parameters
        ----------
        x, emissions, rng
            As for `HMM.fit`.
        sticky : bool
            If false, the stickiness is held at 0.
        prior : dict, optional
            "diversity" and "concentration" take the shape and rate of a gamma distribution, by
            default (1, 1) and (1, 0.01). "stickiness" takes the two parameters of a beta, by
            default (1, 1). "emissions" is as for `HMM.fit_variational`, for one state.
        samples, burn_in, thin : int
            As for `HMM.fit_gibbs`.

        Examples
        --------
        >>> import markovx as mx, numpy as np
        >>> x = np.random.default_rng(0).poisson(np.repeat([2, 20, 60, 20, 2], 100))
        >>> fit = mx.HDPHMM.fit(x, mx.emissions.Poisson, samples=100, rng=0)
        >>> fit.model.emissions.rates.round().tolist()
        [2.0, 20.0, 61.0]
        """
        from markovx.hierarchy.hdp.learning import fit

        schedule = Schedule(samples, burn_in, thin)
        sticky = true_or_false(sticky, "sticky")
        return fit(x, emissions, sticky, prior, schedule, generator_of(rng))
