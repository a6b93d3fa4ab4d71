"""The questions that a semi-Markov model answers: it reads users' input and names the results."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import true_or_false, whole_number
from markovx._core.observations import BadObservation, Observations
from markovx._core.sampling import Positions, Rows, new_seed
from markovx._kernels.layout import Floats
from markovx.durations import Durations
from markovx.durations.table import as_durations
from markovx.emissions.base import Emissions
from markovx.hierarchy.hsmm import inference
from markovx.hierarchy.hsmm.engine import Engines
from markovx.hierarchy.hsmm.simulate import simulate
from markovx.hmm.batch import OnImpossible, check_on_impossible, mask_impossible
from markovx.hmm.forward_backward import per_observation
from markovx.hmm.given_paths import encode_paths, read_paths
from markovx.hmm.hidden import HiddenModel
from markovx.hmm.model import HMM
from markovx.hmm.results import Decoding
from markovx.hmm.training_data import encoded_chunks

if TYPE_CHECKING:
    from markovx.hierarchy.hsmm.ages import VisitStream

T = TypeVar("T")


class SemiMarkovModel(HiddenModel):
    """A semi-Markov model, with every call of an `HSMM` but those that learn."""

    def __init__(
        self,
        initial: Any,
        transitions: Any,
        durations: Any,
        emissions: Emissions,
        *,
        states: Iterable[Hashable] | None = None,
        final: Any = None,
        censored: bool = True,
        normalize: bool = False,
    ) -> None:
        censored = true_or_false(censored, "censored")
        super().__init__(
            initial, transitions, emissions, states=states, final=final, normalize=normalize
        )
        self._durations = as_durations(durations, self._states, normalize=normalize)
        self._censored = censored

    @property
    def durations(self) -> Durations:
        """How long a visit to each state lasts."""
        return self._durations

    @property
    def censored(self) -> bool:
        """Whether a sequence may stop in the middle of a visit."""
        return self._censored

    def viterbi(self, x: Any, *, on_impossible: OnImpossible = "raise") -> Decoding:
        """Return each sequence's most probable visits. Ties go to the lowest state, then longest.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.activities().viterbi([0.1] * 30 + [1.0] * 20).segments()[1]
        Segment(start=30, stop=50, state='walk')
        """
        data = self._read(x)
        return self._decoding(data, *self._by_step(inference.decode, data, on_impossible))

    def log_likelihood(self, x: Any) -> Any:
        """Return the log probability of each sequence: a float, or an array for a batch.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.activities().log_likelihood([[0.1, 0.2], []]).round(2).tolist()
        [0.56, 0.0]
        """
        data = self._read(x)
        return data.by_sequence(self._solve(inference.log_likelihood, data))

    def perplexity(self, x: Any) -> Any:
        """Return ``exp(-log_likelihood / n)`` for each sequence of n present observations.

        Examples
        --------
        >>> import markovx as mx
        >>> round(mx.examples.activities().perplexity([0.1, None, 0.2]), 2)
        0.75
        """
        data, emissions = self._read(x), self.emissions
        totals, present = (
            self._solve(inference.log_likelihood, data),
            np.zeros(data.n_steps + 1, bool),
        )
        for steps, encoded in encoded_chunks(data, emissions._encode):
            present[steps] = emissions._present(encoded)
        return per_observation(totals, present, data)

    def posteriors(self, x: Any, *, on_impossible: OnImpossible = "raise") -> Any:
        """Return each state's probability at each step, given the whole sequence: (T, N).

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.activities().posteriors([1.0] * 9)[0].round(2).tolist()
        [0.0, 0.86, 0.14, 0.0]
        """
        data = self._read(x)
        found, _ = self._by_step(inference.smooth, data, on_impossible)
        return data.by_step(found, columns=self.states)

    def filter(self, x: Any, *, on_impossible: OnImpossible = "raise") -> Any:
        """Return each state's probability at each step, given the steps up to there: (T, N).

        The last visit may always go on, whatever `censored` is, and the final weights play no part.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.activities().filter([1.0] * 9)[-1].round(2).tolist()
        [0.0, 0.87, 0.13, 0.0]
        """
        data, model = self._read(x), self._open_ended
        found, _ = model._by_step(inference.filter_states, data, on_impossible)
        return data.by_step(found, columns=self.states)

    def forecast(self, x: Any, steps: int, *, on_impossible: OnImpossible = "raise") -> Any:
        """Return each state's probability from 1 to `steps` steps after the last: (steps, N).

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.activities().forecast([2.0] * 25, 30)[::10, -1].round(2).tolist()
        [0.94, 0.44, 0.15]
        """
        data, steps = self._read(x), whole_number(steps, "steps")
        found = self._open_ended._engines.settle(
            data, lambda engine: inference.forecast(engine, data, steps, on_impossible), steps
        )
        return data.by_table(found, self.states)

    def posterior_decode(self, x: Any, *, on_impossible: OnImpossible = "raise") -> Decoding:
        """Return, for each sequence, the possible path with the greatest sum of posteriors.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.activities().posterior_decode([1.0, 1.1]).path.tolist()
        ['walk', 'walk']
        """
        data = self._read(x)
        path, _ = self._by_step(inference.posterior_path, data, on_impossible)
        return self._decoding(data, path, self._score_paths(data, np.asarray(path)))

    def path_log_prob(self, x: Any, path: Any) -> Any:
        """Return the joint log probability of each sequence and its path, given by state names.

        If a state can follow itself, this sums over the ways to cut its runs into visits.

        Examples
        --------
        >>> import markovx as mx
        >>> round(mx.examples.activities().path_log_prob([1.0, 1.1], ["walk", "walk"]), 2)
        -1.24
        """
        data = self._read(x)
        codes = encode_paths(read_paths(path, x, data, "the path"), self._states)
        if (gaps := codes == self.n_states).any():
            raise data.locate(BadObservation(int(gaps.argmax()), "The path has no state here."), 0)
        return data.by_sequence(self._score_paths(data, codes))

    def best_paths(self, x: Any, k: int, *, on_impossible: OnImpossible = "raise") -> Any:
        """Return the `k` most probable series of visits, as `HMM.best_paths` returns paths.

        If a state can follow itself, two of them may differ only in where they cut a run.

        Examples
        --------
        >>> import markovx as mx
        >>> [found.path.tolist() for found in mx.examples.activities().best_paths([1.0, 1.1], 2)]
        [['walk', 'walk'], ['stairs', 'stairs']]
        """
        from markovx.hierarchy.hsmm.ages import best_visits

        return best_visits(self, self._read(x), whole_number(k, "k", least=1), on_impossible)

    def stream(self, *, lag: int = 0) -> VisitStream:
        """Return a stream, which filters one observation at a time, or smooths `lag` steps late.

        Its memory is constant, so Poisson and negative binomial durations must be cut to a table.

        Examples
        --------
        >>> import markovx as mx
        >>> model = mx.examples.activities()
        >>> stream = model.replace(durations=model.durations.pmf(500), normalize=True).stream()
        >>> [stream.update(1.0) for _ in range(9)][-1].round(2).tolist()
        [0.0, 0.87, 0.13, 0.0]
        """
        from markovx.hierarchy.hsmm.ages import VisitStream

        return VisitStream(self, lag=lag)

    def _solve(self, answer: Callable[..., T], data: Observations, *rest: Any) -> T:
        return self._engines.settle(data, lambda engine: answer(engine, data, *rest))

    def _by_step(
        self,
        answer: Callable[..., Any],
        data: Observations,
        on_impossible: OnImpossible,
        *rest: Any,
    ) -> tuple[NDArray[Any], Floats]:
        """Return an answer that has a row for each step, and the sequences' log totals."""
        check_on_impossible(on_impossible)
        values, walk = self._solve(answer, data, *rest)
        totals = walk.totals(on_impossible)
        return values if on_impossible == "raise" else mask_impossible(values, data, totals), totals

    def _score_paths(self, data: Observations, codes: NDArray[Any]) -> Floats:
        return self._solve(lambda e, _: inference.log_likelihood(e.clamped(codes), data), data)

    def _decoding(self, data: Observations, path: NDArray[np.int32], totals: Floats) -> Decoding:
        indices = data.by_step(path, name="state")
        return Decoding(indices, data.by_sequence(totals), self._states)

    def _walks(self, count: int, length: int, rng: np.random.Generator) -> Positions:
        starts = Rows.of_vector(self._initial)
        return simulate(starts, self._rows, self._durations, (count, length), rng)

    def _posterior_paths(
        self, data: Observations, count: int, rng: np.random.Generator, on_impossible: OnImpossible
    ) -> Any:
        return self._by_step(inference.sample_paths, data, on_impossible, count, new_seed(rng))[0].T

    @property
    def _ends_anywhere(self) -> bool:
        return self._censored and super()._ends_anywhere

    def _no_ending(self, length: int) -> str:
        if self._censored:
            return super()._no_ending(length)
        return (
            f"No visits add up to exactly {length} steps and may end, as censored=False requires."
        )

    def _with(self, jumps: HiddenModel, durations: Durations) -> Self:
        """Return a model with other parameters, which are checked already."""
        return self._like(jumps, _durations=durations, _censored=self._censored)

    @cached_property
    def _jumps(self) -> HMM:
        """The model whose visits all last one step."""
        jumps = HMM._like(self)
        vars(jumps)["_engine"] = self._engine
        return jumps

    @cached_property
    def _without_final(self) -> Self | None:
        is_open = self._censored and (self._final == 1).all()
        return None if is_open else self.replace(final=None, censored=True)

    @cached_property
    def _engines(self) -> Engines:
        return Engines(self._engine, self._durations, self._censored)

    def _parameters(self) -> dict[str, Any]:
        shared = super()._parameters()
        moves = {name: shared.pop(name) for name in ("initial", "transitions")}
        return {**moves, "durations": self._durations, **shared, "censored": self._censored}
