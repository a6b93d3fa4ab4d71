"""The hidden Markov model that users hold: it reads their input and names the results."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import check_result_size, whole_number
from markovx._core.encoding import Encoder
from markovx._core.errors import DataError, ModelError
from markovx._core.labelled import Matrix
from markovx._core.observations import Observations, read_observations
from markovx._core.sampling import Rows
from markovx._core.stochastic import (
    StochasticMatrix,
    probability_vector,
    state_names,
    weight_vector,
)
from markovx._core.value import Value
from markovx._kernels.layout import Floats, Layouts
from markovx.emissions.base import Emissions
from markovx.hmm import forward_backward
from markovx.hmm.batch import OnImpossible
from markovx.hmm.engine import Engine, log
from markovx.hmm.results import Decoding, Sample, Trellis
from markovx.hmm.viterbi import viterbi

if TYPE_CHECKING:
    from markovx._core.sampling import Seed
    from markovx.chain.model import MarkovChain


class HMM(Value):
    """A hidden Markov model with N states.

    Its calls take data ``x`` in any of these layouts, and answer in the same one: a sequence (an
    array, list, string, series or frame), a batch as an array with one more axis, or a batch as
    a list of sequences or `Sequences`. A missing observation is None, NaN or masked.

    Most calls also take ``transitions=``, an array of shape (T - 1, N, N) to use in place of the
    model's matrix, and ``on_impossible=``. A sequence that has probability 0 raises a DataError,
    unless that is ``"mask"``: then its steps are masked and its log probability is ``-inf``.

    Parameters
    ----------
    initial : array_like of shape (N,), or dict
        The probability of starting in each state.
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

    def __init__(
        self,
        initial: Any,
        transitions: Any,
        emissions: Emissions,
        *,
        states: Iterable[Hashable] | None = None,
        final: Any = None,
        normalize: bool = False,
    ) -> None:
        if not isinstance(emissions, Emissions):
            raise ModelError(
                f"emissions is a {type(emissions).__name__}, but must be an emission model, such "
                "as mx.emissions.Categorical(probabilities)."
            )
        self._states = names = state_names(states, transitions)
        self._initial = probability_vector(initial, names, "initial", normalize=normalize)
        self._transitions = StochasticMatrix(
            transitions, names, names, "transitions", normalize=normalize
        )
        self._final = weight_vector(np.ones(len(names)) if final is None else final, names, "final")
        self._emissions = emissions._for_states(names)
        self._shape, self._features = tuple(self._emissions.shape), self._emissions.features

    @property
    def initial(self) -> Floats:
        """The probability of starting in each state, of shape (N,)."""
        return self._initial

    @property
    def transitions(self) -> Matrix:
        """The probability of each move, of shape (N, N): sparse if it was given sparse."""
        return self._transitions.value

    @property
    def emissions(self) -> Emissions:
        """What each state emits."""
        return self._emissions

    @property
    def final(self) -> Floats:
        """The weight of ending in each state, of shape (N,)."""
        return self._final

    @property
    def states(self) -> Sequence[Hashable]:
        """The names of the states, in the order of every vector and matrix."""
        return self._states.values

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self._states)

    @cached_property
    def chain(self) -> MarkovChain:
        """The hidden states' own Markov chain. The final weights play no part in it."""
        from markovx.chain.model import MarkovChain

        return MarkovChain(self.transitions, states=self.states, initial=self._initial)

    def index(self, name: Hashable) -> int:
        """Return the position of the state with this name."""
        return self._states.index(name)

    def viterbi(
        self, x: Any, *, transitions: Any = None, on_impossible: OnImpossible = "raise"
    ) -> Decoding:
        """Return the most probable path of each sequence. Ties go to the lowest state.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.casino().viterbi("12345666666").path[-1].item()
        'loaded'
        """
        data = read_observations(x, self._shape, self._features)
        engine = self._engine if transitions is None else self._by_step(transitions, data)
        path, log_prob = viterbi(engine, data, on_impossible)
        return Decoding(data.by_step(path, name="state"), log_prob, self._states)

    def log_likelihood(self, x: Any, *, transitions: Any = None) -> Any:
        """Return the log probability of each sequence: a float, or an array for a batch.

        It is ``-inf`` for an impossible sequence, and 0 for an empty one.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.casino().log_likelihood(mx.Sequences(["66", "12", ""])).round(2).tolist()
        [-1.99, -3.98, 0.0]
        """
        data = read_observations(x, self._shape, self._features)
        engine = self._engine if transitions is None else self._by_step(transitions, data)
        return forward_backward.log_likelihood(engine, data)

    def perplexity(self, x: Any, *, transitions: Any = None) -> Any:
        """Return ``exp(-log_likelihood / n)`` for each sequence of n present observations.

        Examples
        --------
        >>> import markovx as mx
        >>> round(mx.examples.casino().perplexity("6666"), 2)
        2.43
        """
        return forward_backward.perplexity(*self._prepare(x, transitions))

    def posteriors(
        self, x: Any, *, transitions: Any = None, on_impossible: OnImpossible = "raise"
    ) -> Any:
        """Return each state's probability at each step, given the whole sequence: (T, N).

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.casino().posteriors("666").round(2).tolist()
        [[0.06, 0.94], [0.05, 0.95], [0.06, 0.94]]
        """
        engine, data = self._prepare(x, transitions)
        found = forward_backward.state_probabilities(engine, data, on_impossible, smooth=True)
        return data.by_step(found, columns=self.states)

    def filter(
        self, x: Any, *, transitions: Any = None, on_impossible: OnImpossible = "raise"
    ) -> Any:
        """Return each state's probability at each step, given the steps up to there: (T, N).

        The final weights play no part.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.casino().filter("666").round(2).tolist()
        [[0.25, 0.75], [0.11, 0.89], [0.06, 0.94]]
        """
        engine, data = self._open_ended._prepare(x, transitions)
        found = forward_backward.state_probabilities(engine, data, on_impossible, smooth=False)
        return data.by_step(found, columns=self.states)

    def posterior_decode(
        self, x: Any, *, transitions: Any = None, on_impossible: OnImpossible = "raise"
    ) -> Decoding:
        """Return, for each sequence, the possible path with the greatest sum of posteriors.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.casino().posterior_decode("666").path.tolist()
        ['loaded', 'loaded', 'loaded']
        """
        from markovx.hmm.posterior_decode import posterior_decode

        engine, data = self._prepare(x, transitions)
        path, log_prob = posterior_decode(engine, data, on_impossible)
        return Decoding(data.by_step(path, name="state"), log_prob, self._states)

    def path_log_prob(self, x: Any, path: Any, *, transitions: Any = None) -> Any:
        """Return the joint log probability of each sequence and its path, given by state names.

        Examples
        --------
        >>> import markovx as mx
        >>> round(mx.examples.casino().path_log_prob("16", ["fair", "loaded"]), 2)
        -6.17
        """
        from markovx.hmm.path_score import path_log_prob

        paths = read_observations(path.path if isinstance(path, Decoding) else path, ())
        return path_log_prob(*self._prepare(x, transitions), paths, Encoder(self._states))

    def trellis(self, x: Any, *, on_impossible: OnImpossible = "raise") -> Trellis:
        """Return every table of the textbook algorithms, for up to 2**28 steps times N * N.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.casino().trellis("16").predecessors.tolist()
        [[-1, -1], [0, 1]]
        """
        from markovx.hmm.trellis import trellis

        return trellis(*self._prepare(x, None), on_impossible)

    def sample_paths(
        self,
        x: Any,
        *,
        count: int | None = None,
        rng: Seed = None,
        on_impossible: OnImpossible = "raise",
    ) -> Any:
        """Draw a path for each sequence from its posterior, by state names.

        `count` adds a leading axis; for a ragged batch, it gives a list of `Sequences`.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.casino().sample_paths("1666", count=10, rng=0).shape
        (10, 4)
        """
        from markovx.hmm.sample_paths import sample_paths

        engine, data = self._prepare(x, None)
        rows = 1 if count is None else whole_number(count, "count")
        drawn = sample_paths(engine, data, rows, np.random.default_rng(rng), on_impossible)
        paths = data.by_step_each(Decoding(drawn, None, self._states).path, name="state")
        return paths[0] if count is None else paths

    def sample(self, length: int, *, count: int | None = None, rng: Seed = None) -> Sample:
        """Simulate `length` steps; `count` adds a leading axis. Final weights bias the ending.

        Examples
        --------
        >>> import markovx as mx
        >>> rolls = mx.examples.casino().sample(300, count=2, rng=0)
        >>> rolls.states.shape, rolls.observations.shape
        ((2, 300), (2, 300))
        """
        length = whole_number(length, "length")
        shape = (length,) if count is None else (whole_number(count, "count"), length)
        rows, generator = shape[0] if count is not None else 1, np.random.default_rng(rng)
        check_result_size(rows * length * 8 * (1 + max(self._shape, default=1)), "The sample")
        if np.ptp(self._final) == 0:
            starts = Rows.of_vector(self._initial).draw(np.zeros(rows, np.int32), generator)
            paths = self._rows.walk(starts, length, generator)
        else:
            paths = self._paths_with_ending(rows, length, generator)
        observations = self._emissions.sample(paths.ravel(), generator)
        observations = observations.reshape(*shape, *observations.shape[1:])
        return Sample(self._states.take(paths.reshape(shape)), observations)

    def _paths_with_ending(self, count: int, length: int, rng: np.random.Generator) -> Any:
        """Draw paths from their posterior given observations that say nothing."""
        from markovx.emissions.categorical import Categorical
        from markovx.hmm.sample_paths import sample_paths

        blind = self.replace(emissions=Categorical(np.ones((self.n_states, 1))))
        try:
            return sample_paths(
                *blind._prepare(np.broadcast_to(0, length), None), count, rng, "raise"
            )
        except DataError:
            raise ModelError(
                f"No path of {length} steps ends in a state with a positive final weight."
            ) from None

    def _prepare(self, x: Any, transitions: Any) -> tuple[Engine, Observations]:
        data = read_observations(x, self._shape, self._features)
        return self._engine if transitions is None else self._by_step(transitions, data), data

    def _by_step(self, transitions: Any, data: Observations) -> Engine:
        from markovx.hmm.by_step import ByStepEngine, read_by_step

        matrices = read_by_step(transitions, self._states, data)
        return ByStepEngine(matrices, log(self._initial), log(self._final), self._emissions)

    @cached_property
    def _engine(self) -> Engine:
        sources, targets, probabilities = self._transitions.edges()
        layouts = Layouts(self.n_states, sources, targets, log(probabilities))
        return Engine(layouts, log(self._initial), log(self._final), self._emissions)

    @cached_property
    def _rows(self) -> Rows:
        return Rows(*self._transitions.edges())

    @property
    def _open_ended(self) -> HMM:
        return self._without_final or self

    @cached_property
    def _without_final(self) -> HMM | None:
        return None if (self._final == 1).all() else self.replace(final=None)

    def _parameters(self) -> dict[str, Any]:
        return {
            "initial": self._initial,
            "transitions": self.transitions,
            "emissions": self._emissions,
            "states": None if self._states.is_default else self.states,
            "final": None if (self._final == 1).all() else self._final,
        }
