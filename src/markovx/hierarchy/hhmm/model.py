"""The hierarchical HMM that users hold, and the ways to learn one."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from markovx._core.arguments import generator_of
from markovx._core.em import MAX_ITER, TOLERANCE, Limits
from markovx.emissions.base import Emissions
from markovx.hierarchy.hhmm.inference import Inference
from markovx.hierarchy.hhmm.tree import Parameters

if TYPE_CHECKING:
    from markovx._core.fit import Fit
    from markovx._core.gibbs import SampledFit
    from markovx._core.sampling import Seed
    from markovx._core.variational import VariationalFit
    from markovx.durations.base import Durations
    from markovx.emissions.family import Family
    from markovx.hierarchy.hhmm.learning import Updates
    from markovx.hmm.statistics import Statistics

# The start of a Bayesian fit from a shape: near the optimum, and with nothing ruled out.
_START: dict[str, Any] = {"smoothing": 0.1, "max_iter": 100, "tolerance": None}


class HHMM(Inference):
    """A hierarchical hidden Markov model: a tree of `Level`, whose leaves emit.

    It has the calls of an `HMM`, for data in the same layouts. Its N `states` are the ways down
    the tree, each a tuple with a name for every level. Time is linear in the data's length.

    Parameters
    ----------
    root : Level
        The top level. Every level below it must be able to end.
    censored : bool, default True
        Whether a sequence may stop anywhere; a root that ends then starts again. If False, a
        sequence is one whole run of the root or, if that has no exits, stops as one of its states
        finishes.

    Examples
    --------
    >>> import markovx as mx
    >>> letters = mx.emissions.Categorical([[1, 0], [0, 1]], symbols="ab")
    >>> word = mx.Level([1, 0], [[0, 1], [0, 1]], [0, 0.5], letters, states="ab")
    >>> text = mx.HHMM(mx.Level([1], [[1]], 0, [word], states=["word"]))
    >>> list(text.viterbi("abbab").segments(0))
    [Segment(start=0, stop=3, state='word'), Segment(start=3, stop=5, state='word')]
    """

    @classmethod
    def fit(
        cls,
        x: Any,
        shape: Sequence[int],
        emissions: type[Emissions] | Family[Any],
        *,
        durations: type[Durations] | None = None,
        censored: bool = True,
        restarts: int | None = None,
        weights: Any = None,
        smoothing: Any = 0.0,
        max_iter: int = MAX_ITER,
        tolerance: float | None = TOLERANCE,
        rng: Seed = None,
    ) -> Fit[HHMM]:
        """Learn a hierarchy from data alone, by EM from several starts.

        No sub-model is shared, or entered twice in a row: data could not tell that from a move
        within it. Each level's states are ordered by the mean of their emissions.

        Parameters
        ----------
        x, emissions, restarts, rng
            As for `HMM.fit`.
        shape : sequence of int
            The number of states on each level: (2, 3) is two sub-models of three states.
        durations : type, optional
            A family for the states that emit, such as ``mx.durations.Poisson``.
        censored
            As for `HHMM`.
        weights, smoothing, max_iter, tolerance
            As for `refit`.

        Examples
        --------
        >>> import markovx as mx
        >>> fit = mx.HHMM.fit("abababcdcdcdcd" * 9, (2, 2), mx.emissions.Categorical, rng=0)
        >>> fit.model.viterbi("ababcd").path_at(0).tolist()
        [0, 0, 0, 0, 1, 1]
        """
        from markovx.hierarchy.hhmm.starts import fit

        options = {"restarts": restarts, "weights": weights, "smoothing": smoothing}
        limits, generator = Limits(max_iter, tolerance), generator_of(rng)
        return fit(x, shape, emissions, durations, censored, limits, generator, **options)

    @classmethod
    def fit_labeled(
        cls,
        x: Any,
        labels: Any,
        emissions: type[Emissions] | Family[Any],
        *,
        censored: bool = True,
        states: Iterable[Hashable] | None = None,
        weights: Any = None,
        smoothing: Any = 0.0,
        max_iter: int = MAX_ITER,
        tolerance: float | None = TOLERANCE,
    ) -> Fit[HHMM]:
        """Learn a hierarchy from data whose states are known, at all steps or at some.

        Each label is a tuple with a name for each level, and together they give the tree. A
        sequence's labels may also be an array of shape (T, levels). As in `fit`, no sub-model is
        shared, or entered twice in a row. The rest is as in `HMM.fit_labeled`.

        Examples
        --------
        >>> import markovx as mx
        >>> labels = [("row", "up"), ("row", "down"), ("row", "down"), ("rest",)] * 2
        >>> fit = mx.HHMM.fit_labeled("hllr" * 2, labels, mx.emissions.Categorical)
        >>> stroke = fit.model.root.child("row")
        >>> stroke.states, stroke.exits.round(2).tolist()
        (('down', 'up'), [0.5, 0.0])
        """
        from markovx.hierarchy.hhmm.labeled import fit_labeled

        options = {"states": states, "weights": weights, "smoothing": smoothing}
        limits = Limits(max_iter, tolerance)
        return fit_labeled(x, labels, emissions, censored=censored, limits=limits, **options)

    def refit(
        self,
        x: Any,
        *,
        fixed: str | Iterable[str] = (),
        weights: Any = None,
        smoothing: Any = 0.0,
        max_iter: int = MAX_ITER,
        tolerance: float | None = TOLERANCE,
    ) -> Fit[HHMM]:
        """Run EM from this model. Its states and zeros are kept, and what is shared stays so.

        Parameters
        ----------
        x, weights, max_iter, tolerance
            As for `HMM.refit`.
        fixed : str or iterable of str
            What to leave alone on all levels: "initial", "transitions", "exits", "durations",
            "emissions", or one of the emissions' parameters.
        smoothing : float, or dict
            Pseudo-counts, or a number for each of "initial", "transitions", "exits", "emissions".

        Examples
        --------
        >>> import markovx as mx
        >>> words = mx.examples.words()
        >>> text = words.sample(500, rng=0).observations
        >>> words.refit(text, fixed="emissions").log_likelihood > words.log_likelihood(text)
        True
        """
        from markovx.hierarchy.hhmm.learning import refit
        from markovx.hmm.training_data import read_weights

        data, updates = self._read(x), self._updates(fixed, smoothing)
        weights, limits = read_weights(weights, x, data), Limits(max_iter, tolerance)
        run = refit(self._compiler, data, weights, updates, limits)
        return run.result(self._with(run.model), updates.n_parameters(run.start))  # type: ignore[arg-type, return-value]

    def statistics(self, x: Any, *, weights: Any = None) -> Statistics:
        """Return the unfolded chain's expected counts. Those of parts of the data add up.

        Poisson and negative binomial durations must be cut to a table.

        Examples
        --------
        >>> import markovx as mx
        >>> words = mx.examples.words()
        >>> (words.statistics("a cat") + words.statistics("the")).n_observations
        8.0
        """
        from markovx.hmm.statistics import expect
        from markovx.hmm.training_data import read_weights

        self._flat.require_exact("Statistics")
        data = self._read(x)
        return expect(self, self._engine, data, read_weights(weights, x, data))  # type: ignore[arg-type]

    def update(
        self, statistics: Statistics, *, fixed: str | Iterable[str] = (), smoothing: Any = 0.0
    ) -> HHMM:
        """Return the model after one iteration of EM, given this model's `statistics`.

        Examples
        --------
        >>> import markovx as mx
        >>> words = mx.examples.words()
        >>> words.update(words.statistics("a cat")).log_likelihood("a cat") > -4
        True
        """
        from markovx.hierarchy.hhmm.learning import credit
        from markovx.hmm.statistics import check_own

        check_own(statistics, self)
        return self._with(self._updates(fixed, smoothing).apply(credit(self._flat, statistics)[0]))

    @classmethod
    def fit_variational(
        cls,
        x: Any,
        shape: Sequence[int],
        emissions: type[Emissions] | Family[Any],
        *,
        censored: bool = True,
        restarts: int | None = None,
        rng: Seed = None,
        **options: Any,
    ) -> VariationalFit[HHMM]:
        """Run `refit_variational`, with its options, from a short `fit` of this shape."""
        search: dict[str, Any] = {
            "censored": censored,
            "restarts": restarts,
            "weights": options.get("weights"),
        }
        start = cls.fit(x, shape, emissions, rng=rng, **search, **_START)
        return start.model.refit_variational(x, **options)

    @classmethod
    def fit_gibbs(
        cls,
        x: Any,
        shape: Sequence[int],
        emissions: type[Emissions] | Family[Any],
        *,
        censored: bool = True,
        restarts: int | None = None,
        rng: Seed = None,
        **options: Any,
    ) -> SampledFit[HHMM]:
        """Run `refit_gibbs`, with its options, from a short `fit` of this shape."""
        rng = generator_of(rng)
        start = cls.fit(
            x, shape, emissions, censored=censored, restarts=restarts, rng=rng, **_START
        )
        return start.model.refit_gibbs(x, rng=rng, **options)

    def refit_variational(
        self,
        x: Any,
        *,
        prior: Any = None,
        fixed: str | Iterable[str] = (),
        weights: Any = None,
        max_iter: int = MAX_ITER,
        tolerance: float | None = TOLERANCE,
    ) -> VariationalFit[HHMM]:
        """Approximate the posterior of this hierarchy's parameters, by variational EM from them.

        The fit's model is the posterior's mean. Durations stay as they are, and so do the zeros
        of the levels and of `Categorical` emissions.

        Parameters
        ----------
        x, weights, max_iter, tolerance
            As for `refit`.
        prior : dict, optional
            A Dirichlet concentration for each of "initial", "transitions" and "exits". By default
            a row has one pseudo-count in all. "emissions" is as for `HMM.fit_variational`. The
            `posterior` of an earlier fit of this hierarchy serves too.
        fixed : str or iterable of str
            Which of those four to take as known.

        Examples
        --------
        >>> import markovx as mx
        >>> fit = mx.examples.words().refit_variational("the cat sat on a cat")
        >>> fit.converged, fit.lower_bound < fit.log_likelihood
        (True, True)
        """
        from markovx.hierarchy.hhmm.bayesian import Learner
        from markovx.hmm.training_data import read_weights

        data, limits = self._read(x), Limits(max_iter, tolerance)
        return Learner(self, data, read_weights(weights, x, data), prior, fixed).variational(limits)

    def refit_gibbs(
        self,
        x: Any,
        *,
        prior: Any = None,
        fixed: str | Iterable[str] = (),
        samples: int = 500,
        burn_in: int = 100,
        thin: int | None = None,
        rng: Seed = None,
    ) -> SampledFit[HHMM]:
        """Draw hierarchies from their posterior, by blocked Gibbs sampling from this one.

        The fit's model is the mean of its `samples`. If that fits worse than most of them, as when
        states swap their roles, it is the likeliest of them instead.

        Parameters
        ----------
        x, prior, fixed
            As for `refit_variational`.
        samples, burn_in, thin, rng
            As for `HMM.fit_gibbs`.

        Examples
        --------
        >>> import markovx as mx
        >>> len(mx.examples.words().refit_gibbs("a cat", samples=5, burn_in=2, rng=0).samples)
        5
        """
        from markovx._core.gibbs import Schedule
        from markovx.hierarchy.hhmm.bayesian import Learner

        schedule, generator = Schedule(samples, burn_in, thin), generator_of(rng)
        return Learner(self, self._read(x), None, prior, fixed).gibbs(schedule, generator)

    def _updates(self, fixed: Any, smoothing: Any) -> Updates:
        from markovx.hierarchy.hhmm.learning import Updates

        return Updates(self._tree, self._tree.parameters.emissions._family(), fixed, smoothing)

    def _with(self, parameters: Parameters) -> HHMM:
        return HHMM(self._tree.rebuild(parameters), censored=self.censored)
