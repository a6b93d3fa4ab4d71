"""What an HMM says about data: each call reads the input, and names the result."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from markovx._core.arguments import whole_number
from markovx._core.encoding import Encoder
from markovx._core.observations import Observations
from markovx._core.sampling import Positions, Rows
from markovx.hmm import forward_backward
from markovx.hmm.batch import OnImpossible
from markovx.hmm.engine import Engine, log
from markovx.hmm.hidden import HiddenModel
from markovx.hmm.lone import Lone
from markovx.hmm.results import Decoding, Trellis
from markovx.hmm.viterbi import viterbi


class Inference(HiddenModel):
    """The calls of `HMM` that leave its parameters as they are."""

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
        if transitions is None and on_impossible == "raise" and (found := self._lone.viterbi(x)):
            return found
        engine, data = self._prepare(x, transitions)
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
        if transitions is None and (found := self._lone.log_likelihood(x)) is not None:
            return found
        return forward_backward.log_likelihood(*self._prepare(x, transitions))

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
        return self._state_probabilities(x, transitions, on_impossible, True)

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
        return self._open_ended._state_probabilities(x, transitions, on_impossible, False)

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
        from markovx.hmm.given_paths import read_paths
        from markovx.hmm.path_score import path_log_prob

        engine, data = self._prepare(x, transitions)
        paths = read_paths(path, x, data, "the path")
        return path_log_prob(engine, data, paths, Encoder(self._states))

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

    def best_paths(self, x: Any, k: int, *, on_impossible: OnImpossible = "raise") -> Any:
        """Return the `k` most probable paths, best first, or all the possible ones if fewer.

        A sequence gives a list of `Decoding`, and a batch a list of such lists. With
        ``on_impossible="mask"``, an impossible sequence's list is empty.

        Examples
        --------
        >>> import markovx as mx
        >>> [found.path.tolist() for found in mx.examples.casino().best_paths("66", 2)]
        [['loaded', 'loaded'], ['fair', 'fair']]
        """
        from markovx.hmm.best_paths import best_paths

        k = whole_number(k, "k", least=1)
        known = self._lone.viterbi(x) if on_impossible == "raise" else None
        return best_paths(*self._prepare(x, None), k, self._states, on_impossible, known)

    def forecast(self, x: Any, steps: int, *, on_impossible: OnImpossible = "raise") -> Any:
        """Return each state's probability from 1 to `steps` steps after the last: (steps, N).

        The final weights play no part.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.casino().forecast("666", 2).round(2).tolist()
        [[0.1, 0.9], [0.14, 0.86]]
        """
        from markovx.hmm.forecast import forecast

        steps = whole_number(steps, "steps")
        engine, data = self._open_ended._prepare(x, None)
        found = forecast(engine, data, self._initial, self.transitions, steps, on_impossible)
        return data.by_table(found, self.states)

    def _walks(self, count: int, length: int, rng: np.random.Generator) -> Positions:
        starts = Rows.of_vector(self._initial).draw(np.zeros(count, np.int32), rng)
        return self._rows.walk(starts, length, rng)

    def _posterior_paths(
        self, data: Observations, count: int, rng: np.random.Generator, on_impossible: OnImpossible
    ) -> Any:
        from markovx.hmm.sample_paths import sample_paths

        return sample_paths(self._engine, data, count, rng, on_impossible)

    def _state_probabilities(
        self, x: Any, transitions: Any, on_impossible: OnImpossible, smooth: bool
    ) -> Any:
        if transitions is None and on_impossible == "raise":
            found = self._lone.state_probabilities(x, smooth)
            if found is not None:
                return found
        engine, data = self._prepare(x, transitions)
        found = forward_backward.state_probabilities(engine, data, on_impossible, smooth=smooth)
        return data.by_step(found, columns=self.states)

    def _prepare(self, x: Any, transitions: Any) -> tuple[Engine, Observations]:
        data = self._read(x)
        return self._engine if transitions is None else self._by_step(transitions, data), data

    def _by_step(self, transitions: Any, data: Observations) -> Engine:
        from markovx.hmm.by_step import ByStepEngine, read_by_step

        by_step = read_by_step(transitions, self._states, data)
        return ByStepEngine(by_step, log(self._initial), log(self._final), self._emissions)

    @cached_property
    def _lone(self) -> Lone:
        return Lone(self._engine, self._states)
