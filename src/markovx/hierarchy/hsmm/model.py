"""The hidden semi-Markov model that users hold, and the ways to learn one."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

from markovx._core.arguments import generator_of
from markovx._core.em import MAX_ITER, TOLERANCE, Limits
from markovx.durations import Durations, NegativeBinomial
from markovx.emissions.base import Emissions
from markovx.hierarchy.hsmm.calls import SemiMarkovModel

if TYPE_CHECKING:
    from markovx._core.fit import Fit
    from markovx._core.sampling import Seed
    from markovx.emissions.family import Family
    from markovx.hmm.learning import Topology


class HSMM(SemiMarkovModel):
    """A hidden semi-Markov model: each visit to one of N states lasts a random number of steps.

    Its calls take data in the layouts that `HMM` does, with the same missing values and the same
    ``on_impossible=``. A sequence starts with a fresh visit.

    Parameters
    ----------
    initial : array_like of shape (N,), dict, or name
        The probability of starting in each state, or the one state to start in.
    transitions : matrix of shape (N, N)
        The state of the next visit, when one ends. The diagonal is usually 0: an entry there
        starts another visit to the same state.
    durations : Durations, or matrix of shape (N, D)
        How long a visit lasts: a family of `markovx.durations`, or a table for 1 to D steps.
    emissions : Emissions
        What each state emits at each step; see `markovx.emissions`.
    states : iterable of hashable, optional
        The names of the states. By default the labels of `transitions`, or else ``0..N-1``.
    final : array_like of shape (N,), or dict, optional
        The weight of ending in each state. By default, 1 for all.
    censored : bool, default True
        Whether a sequence may stop in the middle of a visit. If not, its last visit ends with it.
    normalize : bool, default False
        Accept any non-negative weights for `initial`, `transitions` and a table, and scale them.

    Examples
    --------
    >>> import markovx as mx
    >>> levels = mx.emissions.Gaussian([0, 1], variances=[1, 1])
    >>> stays = [[0, 0, 1], [0, 1, 0]]
    >>> mx.HSMM([1, 0], [[0, 1], [1, 0]], stays, levels).viterbi([0.5] * 7).path.tolist()
    [0, 0, 0, 1, 1, 0, 0]
    """

    @classmethod
    def fit(
        cls,
        x: Any,
        n_states: int,
        emissions: type[Emissions] | Family[Any],
        *,
        durations: type[Durations] = NegativeBinomial,
        max_duration: int | None = None,
        censored: bool = True,
        topology: Topology = "ergodic",
        restarts: int | None = None,
        weights: Any = None,
        smoothing: Any = 0.0,
        max_iter: int = MAX_ITER,
        tolerance: float | None = TOLERANCE,
        rng: Seed = None,
    ) -> Fit[HSMM]:
        """Learn a model from data alone, by EM from starts that fitted HMMs suggest.

        Parameters
        ----------
        durations : type, default NegativeBinomial
            A family of `markovx.durations`.
        max_duration : int, optional
            The width of a `Table`. By default, twice the longest run in the HMM's best path.
        restarts : int, default 4
            The number of starts.
        x, n_states, emissions, topology, weights, smoothing, max_iter, tolerance, rng
            As for `HMM.fit`. No state follows itself, unless it has no other way to go.

        Examples
        --------
        >>> import markovx as mx
        >>> x = [0.1, -0.2, 0.0, 5.2, 4.9] * 9
        >>> fit = mx.HSMM.fit(x, 2, mx.emissions.Gaussian, durations=mx.durations.Table, rng=0)
        >>> fit.model.durations.means.round(2).tolist()
        [3.0, 2.0]
        """
        from markovx.hierarchy.hsmm.learning import Form, fit

        return fit(
            x,
            n_states,
            emissions,
            Form(durations, max_duration, censored),
            topology=topology,
            restarts=restarts,
            weights=weights,
            smoothing=smoothing,
            limits=Limits(max_iter, tolerance),
            rng=generator_of(rng),
        )

    @classmethod
    def fit_labeled(
        cls,
        x: Any,
        labels: Any,
        emissions: type[Emissions] | Family[Any],
        *,
        durations: type[Durations] = NegativeBinomial,
        max_duration: int | None = None,
        censored: bool = True,
        states: Iterable[Hashable] | None = None,
        weights: Any = None,
        smoothing: Any = 0.0,
        max_iter: int = MAX_ITER,
        tolerance: float | None = TOLERANCE,
    ) -> Fit[HSMM]:
        """Learn a model from data whose states are known, at all steps or at some.

        The durations are chosen as in `fit`, and the rest is as in `HMM.fit_labeled`.

        Examples
        --------
        >>> import markovx as mx
        >>> options = {"durations": mx.durations.Poisson, "censored": False}
        >>> fit = mx.HSMM.fit_labeled("xxyyx", "aaabb", mx.emissions.Categorical, **options)
        >>> fit.model.durations.means.round(2).tolist()
        [3.0, 2.0]
        """
        from markovx.hierarchy.hsmm.learning import Form, fit_labeled

        form, limits = Form(durations, max_duration, censored), Limits(max_iter, tolerance)
        options = {"states": states, "weights": weights, "smoothing": smoothing}
        return fit_labeled(x, labels, emissions, form, limits=limits, **options)

    def refit(
        self,
        x: Any,
        *,
        fixed: str | Iterable[str] = (),
        weights: Any = None,
        smoothing: Any = 0.0,
        max_iter: int = MAX_ITER,
        tolerance: float | None = TOLERANCE,
    ) -> Fit[HSMM]:
        """Run EM from this model, as `HMM.refit` does. `fixed` may also name "durations".

        So may a dict of `smoothing`, which gives a `Table` pseudo-counts of visits.

        Examples
        --------
        >>> import markovx as mx
        >>> model = mx.examples.activities()
        >>> x = model.sample(1000, rng=0).observations
        >>> model.refit(x, fixed="emissions").log_likelihood > model.log_likelihood(x)
        True
        """
        from markovx.hierarchy.hsmm.learning import refit

        limits = Limits(max_iter, tolerance)
        return refit(self, x, fixed=fixed, weights=weights, smoothing=smoothing, limits=limits)
