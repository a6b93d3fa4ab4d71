"""The hidden Markov model that users hold, and the ways to learn one."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import generator_of
from markovx._core.em import MAX_ITER, TOLERANCE, Limits
from markovx._core.stochastic import (
    StochasticMatrix,
)
from markovx._kernels.layout import Floats
from markovx.emissions.base import Emissions
from markovx.hmm.inference import Inference

if TYPE_CHECKING:
    from markovx._core.fit import Fit
    from markovx._core.gibbs import SampledFit
    from markovx._core.sampling import Seed
    from markovx._core.variational import VariationalFit
    from markovx.chain.model import MarkovChain
    from markovx.emissions.family import Family
    from markovx.hmm.baum_welch import Updates
    from markovx.hmm.compare import Comparison
    from markovx.hmm.learning import Topology
    from markovx.hmm.statistics import Statistics
    from markovx.hmm.stream import Stream


class HMM(Inference):
    """A hidden Markov model with N states.

    Its calls take data ``x`` in any of these layouts, and answer in the same one: a sequence (an
    array, list, string, series or frame), a batch as an array with one more axis, or a batch as
    a list of sequences or `Sequences`. A missing observation is None, NaN or masked.

    Most calls also take ``transitions=``, an array of shape (T - 1, N, N) to use in place of the
    model's matrix, and ``on_impossible=``. A sequence that has probability 0 raises a DataError,
    unless that is ``"mask"``: then its steps are masked and its log probability is ``-inf``.

    Parameters
    ----------
    initial : array_like of shape (N,), dict, or name
        The probability of starting in each state, or the one state to start in.
    transitions : matrix of shape (N, N)
        From the row's state to the column's. Dense or sparse, with or without labels.
    emissions : Emissions
        What each state emits; see `markovx.emissions`.
    states : iterable of hashable, optional
        The names of the states. By default the labels of `transitions`, or else ``0..N-1``.
    final : array_like of shape (N,), or dict, optional
        The weight of ending in each state. By default, 1 for all.
    normalize : bool, default False
        Accept any non-negative weights for `initial` and `transitions`, and scale them.

    Examples
    --------
    >>> import markovx as mx
    >>> dice = mx.emissions.Categorical([[1 / 6] * 6, [0.1] * 5 + [0.5]], symbols="123456")
    >>> casino = mx.HMM([0.5, 0.5], [[0.95, 0.05], [0.05, 0.95]], dice, states=["fair", "loaded"])
    >>> casino.viterbi("1234512345666666666").segments()[1]
    Segment(start=10, stop=19, state='loaded')
    """

    @cached_property
    def chain(self) -> MarkovChain:
        """The hidden states' own Markov chain. The final weights play no part in it."""
        from markovx.chain.model import MarkovChain

        return MarkovChain(self.transitions, states=self.states, initial=self._initial)

    def stream(self, *, lag: int = 0) -> Stream:
        """Return a `Stream`, which filters one observation at a time, or smooths `lag` steps late.

        Examples
        --------
        >>> import markovx as mx
        >>> stream = mx.examples.casino().stream()
        >>> [stream.update(roll).round(2).tolist() for roll in "66"]
        [[0.25, 0.75], [0.11, 0.89]]
        """
        from markovx.hmm.stream import Stream

        return Stream(self, lag=lag)

    @classmethod
    def fit(
        cls,
        x: Any,
        n_states: int,
        emissions: type[Emissions] | Family[Any],
        *,
        topology: Topology = "ergodic",
        restarts: int | None = None,
        weights: Any = None,
        smoothing: Any = 0.0,
        max_iter: int = MAX_ITER,
        tolerance: float | None = TOLERANCE,
        rng: Seed = None,
    ) -> Fit[HMM]:
        """Learn a model from data alone, by Baum-Welch from several starts.

        States are ordered by their emissions (by mean, or by mean position in the alphabet), so
        the same optimum comes out the same from any seed.

        Parameters
        ----------
        x
            A sequence or a batch. A numeric family reads a 2-D array as one sequence of vectors.
        n_states : int
            The number of states.
        emissions
            A family, such as ``mx.emissions.Gaussian`` or ``Gaussian.family(covariance="full")``.
        topology : {"ergodic", "left-to-right"}
            Whether any move is allowed, or paths start in state 0 and stay or move to the next.
        restarts : int, optional
            The number of starts. By default, waves of up to 16 race until two runs reach the
            same best optimum, for at most four waves; from left to right, there are 4 starts.
        weights, smoothing, max_iter, tolerance
            As for `refit`.
        rng : int or numpy.random.Generator, optional
            Chooses the starts.

        Examples
        --------
        >>> import markovx as mx
        >>> x = [0.1, -0.2, 0.0, 0.3, 5.2, 4.9, 5.1, 4.6] * 5
        >>> mx.HMM.fit(x, 2, mx.emissions.Gaussian, rng=0).model.emissions.means.round(2).tolist()
        [0.05, 4.95]
        """
        from markovx.hmm.learning import fit

        return fit(
            x,
            n_states,
            emissions,
            topology=topology,
            restarts=restarts,
            weights=weights,
            smoothing=smoothing,
            limits=Limits(max_iter, tolerance),
            rng=generator_of(rng),
        )

    @classmethod
    def fit_variational(
        cls,
        x: Any,
        n_states: int,
        emissions: type[Emissions] | Family[Any],
        *,
        prior: Any = None,
        topology: Topology = "ergodic",
        restarts: int | None = None,
        weights: Any = None,
        max_iter: int = MAX_ITER,
        tolerance: float | None = TOLERANCE,
        rng: Seed = None,
    ) -> VariationalFit[HMM]:
        """Approximate the posterior of the parameters, by variational EM from several starts.

        The fit's model is the posterior's mean. It also has `posterior`, `prior` and `lower_bound`.

        Parameters
        ----------
        x, n_states, emissions, topology, restarts, weights, max_iter, tolerance, rng
            As for `fit`.
        prior : dict, optional
            Dirichlet concentrations for "initial" and "transitions", each 1 / N by default; a 0
            forbids. For "emissions", a dict of attributes to change in the default prior, which
            is weak and on the data's scale. An earlier fit's `posterior` serves too.

        Examples
        --------
        >>> import markovx as mx
        >>> x = [0.1, -0.2, 0.0, 0.3, 5.2, 4.9, 5.1, 4.6] * 5
        >>> fits = [mx.HMM.fit_variational(x, n, mx.emissions.Gaussian, rng=0) for n in (1, 2)]
        >>> fits[1].lower_bound > fits[0].lower_bound
        True
        """
        from markovx.hmm.variational import fit_variational

        limits, generator = Limits(max_iter, tolerance), generator_of(rng)
        return fit_variational(
            x, n_states, emissions, prior, topology, restarts, weights, limits, generator
        )

    @classmethod
    def fit_gibbs(
        cls,
        x: Any,
        n_states: int,
        emissions: type[Emissions] | Family[Any],
        *,
        prior: Any = None,
        topology: Topology = "ergodic",
        restarts: int | None = None,
        samples: int = 500,
        burn_in: int = 100,
        thin: int | None = None,
        rng: Seed = None,
    ) -> SampledFit[HMM]:
        """Draw models from their posterior, by blocked Gibbs sampling from the best of some starts.

        The fit's `samples` are relabelled so that a state means the same in all of them, and its
        model is their mean.

        Parameters
        ----------
        x, n_states, emissions, prior, topology, restarts, rng
            As for `fit_variational`.
        samples, burn_in, thin : int
            After `burn_in` sweeps, every `thin`-th is kept until there are `samples`. By default
            `thin` is 1, and doubles, up to 16, for as long as the samples have not settled.

        Examples
        --------
        >>> import markovx as mx
        >>> x = [0.1, -0.2, 0.0, 0.3, 5.2, 4.9, 5.1, 4.6] * 5
        >>> fit = mx.HMM.fit_gibbs(x, 2, mx.emissions.Gaussian, samples=100, rng=0)
        >>> all(4 < sample.emissions.means[1] < 6 for sample in fit.samples)
        True
        """
        from markovx._core.gibbs import Schedule
        from markovx.hmm.gibbs import fit_gibbs

        schedule, generator = Schedule(samples, burn_in, thin), generator_of(rng)
        return fit_gibbs(x, n_states, emissions, prior, topology, restarts, schedule, generator)

    @classmethod
    def compare(
        cls,
        x: Any,
        n_states: Iterable[int],
        emissions: type[Emissions] | Family[Any],
        **options: Any,
    ) -> Comparison:
        """Fit each number of states, with `fit`'s options, and compare the fits by AIC and BIC.

        Examples
        --------
        >>> import markovx as mx
        >>> rolls = mx.examples.casino().sample(3000, rng=0).observations
        >>> mx.HMM.compare(rolls, [1, 2], mx.emissions.Categorical, rng=0).best.model.n_states
        2
        """
        from markovx.hmm.compare import Comparison

        counts = list(n_states) if np.iterable(n_states) else []
        if not counts:
            raise ValueError(
                f"n_states is {n_states!r}, but must list numbers, as range(1, 5) does."
            )
        return Comparison({n: cls.fit(x, n, emissions, **options) for n in counts})

    @classmethod
    def fit_labeled(
        cls,
        x: Any,
        labels: Any,
        emissions: type[Emissions] | Family[Any],
        *,
        states: Iterable[Hashable] | None = None,
        weights: Any = None,
        smoothing: Any = 0.0,
        max_iter: int = MAX_ITER,
        tolerance: float | None = TOLERANCE,
    ) -> Fit[HMM]:
        """Learn a model from data whose states are known, at all steps or at some.

        Parameters
        ----------
        x, emissions
            As for `fit`.
        labels
            The name of each step's state, laid out like `x`. None, NaN or masked where unknown.
        states : iterable of hashable, optional
            The states in order. By default, the labels sorted.
        weights, smoothing, max_iter, tolerance
            As for `refit`. Without smoothing, what the labels never show is impossible.

        Examples
        --------
        >>> import markovx as mx
        >>> labels = ["low", "low", "low", "high"]
        >>> fit = mx.HMM.fit_labeled("aabb", labels, mx.emissions.Categorical)
        >>> fit.model.states, fit.model.emissions.probabilities.round(2).tolist()
        (('high', 'low'), [[0.0, 1.0], [0.67, 0.33]])
        """
        from markovx.hmm.labeled import fit_labeled

        limits = Limits(max_iter, tolerance)
        return fit_labeled(
            x, labels, emissions, states=states, weights=weights, smoothing=smoothing, limits=limits
        )

    def refit(
        self,
        x: Any,
        *,
        fixed: str | Iterable[str] = (),
        weights: Any = None,
        smoothing: Any = 0.0,
        max_iter: int = MAX_ITER,
        tolerance: float | None = TOLERANCE,
    ) -> Fit[HMM]:
        """Run Baum-Welch from this model. Its states, zeros and final weights are kept.

        Parameters
        ----------
        x
            A sequence or a batch.
        fixed : str or iterable of str
            What to leave alone: "initial", "transitions", "emissions", or one of the emissions'
            parameters, such as "means".
        weights : array_like of shape (n,), or dict, optional
            How many times each sequence counts.
        smoothing : float, or dict
            Pseudo-counts: a Dirichlet prior of concentration ``1 + smoothing``. A dict gives a
            number or an array for each of "initial", "transitions" and "emissions".
        max_iter : int
            The most iterations. Stopping there gives a ConvergenceWarning.
        tolerance : float or None
            Stop once an iteration gains no more than this per observation. None runs `max_iter`
            iterations, without a warning.

        Examples
        --------
        >>> import markovx as mx
        >>> casino = mx.examples.casino()
        >>> rolls = casino.sample(1000, rng=0).observations
        >>> fit = casino.refit(rolls, fixed="emissions")
        >>> fit.converged, fit.log_likelihood > casino.log_likelihood(rolls)
        (True, True)
        """
        from markovx.hmm.learning import refit

        updates = self._updates(fixed, smoothing)
        return refit(self, x, updates, weights, Limits(max_iter, tolerance))

    def statistics(self, x: Any, *, weights: Any = None) -> Statistics:
        """Return the expected counts in some data. Those of its parts add up, anywhere.

        Examples
        --------
        >>> import markovx as mx
        >>> casino = mx.examples.casino()
        >>> (casino.statistics("1266") + casino.statistics("345")).n_observations
        7.0
        """
        from markovx.hmm.statistics import expect
        from markovx.hmm.training_data import read_weights

        data = self._read(x)
        return expect(self, self._engine, data, read_weights(weights, x, data))

    def update(
        self, statistics: Statistics, *, fixed: str | Iterable[str] = (), smoothing: Any = 0.0
    ) -> HMM:
        """Return the model after one Baum-Welch iteration, given this model's `statistics`.

        Examples
        --------
        >>> import markovx as mx
        >>> casino = mx.examples.casino()
        >>> casino.update(casino.statistics("1266")).log_likelihood("1266") > -5
        True
        """
        from markovx.hmm.statistics import check_own

        check_own(statistics, self)
        return self._updates(fixed, smoothing).apply(self, statistics)

    def _updates(self, fixed: Any, smoothing: Any) -> Updates:
        from markovx.hmm.baum_welch import Updates

        return Updates(self._emissions._family(), fixed, smoothing)

    def _with(self, initial: Floats, transitions: StochasticMatrix, emissions: Emissions) -> HMM:
        """Return a model with the same states and other parameters, which are checked already."""
        return HMM._like(self, _initial=initial, _transitions=transitions, _emissions=emissions)
