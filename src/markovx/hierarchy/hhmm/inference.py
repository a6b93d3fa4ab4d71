"""The questions that a hierarchy answers: it reads users' input and names the results."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import check_result_size, generator_of, true_or_false, whole_number
from markovx._core.errors import ModelError
from markovx._core.observations import Observations, read_observations
from markovx.emissions.base import Emissions
from markovx.hierarchy.hhmm import chain, paths
from markovx.hierarchy.hhmm.expansion import check_size
from markovx.hierarchy.hhmm.flat import Compiler, Flat, exact, widths
from markovx.hierarchy.hhmm.level import Level
from markovx.hierarchy.hhmm.nested import NestedModel
from markovx.hierarchy.hhmm.pooling import NestedStream, state_probabilities
from markovx.hierarchy.hhmm.results import NestedDecoding, NestedSample, Outline
from markovx.hierarchy.hhmm.tree import Tree
from markovx.hmm import forward_backward
from markovx.hmm.batch import OnImpossible
from markovx.hmm.posterior_decode import posterior_decode
from markovx.hmm.sample_paths import sample_paths
from markovx.hmm.viterbi import viterbi

if TYPE_CHECKING:
    from markovx._core.sampling import Seed
    from markovx.hmm.model import HMM


class Inference(NestedModel):
    """A hierarchy, with every call of an `HHMM` but those that learn."""

    def __init__(self, root: Level, *, censored: bool = True) -> None:
        if not isinstance(root, Level):
            raise ModelError(f"root is {reprlib.repr(root)}, but must be an mx.Level.")
        censored = true_or_false(censored, "censored")
        self._root, self._tree = root, Tree(root)
        check_size(self._tree, widths(self._tree.parameters))
        self._compiler = Compiler(self._tree, censored)
        if not censored and self._flat.log_final.max() == -np.inf:
            raise ModelError("No state of the root ever finishes, so it needs censored=True.")

    @property
    def root(self) -> Level:
        """The top level."""
        return self._root

    @property
    def censored(self) -> bool:
        """Whether a sequence may stop anywhere."""
        return self._compiler.censored

    @property
    def depth(self) -> int:
        """The number of levels on the longest way down."""
        return self._outline.depth

    @cached_property
    def emissions(self) -> Emissions:
        """What each of `states` emits."""
        expansion = self._flat.expansion
        return self._tree.parameters.emissions.take(expansion.rows.of_state[expansion.firsts])

    def flatten(self) -> HMM:
        """Return the HMM on `states` that gives all data the same likelihood.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.words().flatten().n_states
        15
        """
        return chain.as_hmm(self._flat, self.emissions, self.states)

    def viterbi(self, x: Any, *, on_impossible: OnImpossible = "raise") -> NestedDecoding:
        """Return the most probable nested path of each sequence.

        Ties go to the lowest state, and then to the move that ends the fewest sub-models.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.words().viterbi("a cat").segments(1)[2]
        Segment(start=2, stop=5, state='cat')
        """
        data = self._read(x)
        for flat in self._flats():
            path, log_prob = viterbi(flat.best_engine, data, on_impossible)
            if flat.allows(path):
                break
        return self._decoding(flat, data, path, log_prob)

    def log_likelihood(self, x: Any) -> Any:
        """Return the log probability of each sequence: a float, or an array for a batch.

        Examples
        --------
        >>> import markovx as mx
        >>> words = mx.examples.words()
        >>> words.log_likelihood("a cat") > words.log_likelihood("a tca")
        True
        """
        flat, data = self._prepare(x)
        return forward_backward.log_likelihood(flat.engine, data)

    def perplexity(self, x: Any) -> Any:
        """Return ``exp(-log_likelihood / n)`` for each sequence of n present observations."""
        flat, data = self._prepare(x)
        return forward_backward.perplexity(flat.engine, data)

    def posteriors(
        self, x: Any, *, level: int | None = None, on_impossible: OnImpossible = "raise"
    ) -> Any:
        """Return the probability at each step of each of `states`, or of ``states_at(level)``.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.words().posteriors("a cat", level=0)[1].round(2).tolist()
        [0.0, 1.0]
        """
        flat, data = self._prepare(x)
        groups = self._groups(flat.expansion.leaves, level)
        found = state_probabilities(flat.engine, data, groups, on_impossible, True)
        return data.by_step(found, columns=self._columns(level))

    def filter(
        self, x: Any, *, level: int | None = None, on_impossible: OnImpossible = "raise"
    ) -> Any:
        """Like `posteriors`, but given only the steps so far, and not that the sequence ends."""
        data = self._read(x)

        def run(flat: Flat, on_impossible: OnImpossible = "mask") -> Any:
            groups = self._groups(flat.expansion.leaves, level)
            return state_probabilities(flat.open_engine, data, groups, on_impossible, False)

        found = run(exact(self._flats(), data, run), on_impossible)
        return data.by_step(found, columns=self._columns(level))

    def forecast(
        self, x: Any, steps: int, *, level: int | None = None, on_impossible: OnImpossible = "raise"
    ) -> Any:
        """Return each state's probability from 1 to `steps` steps after the last: (steps, N).

        Unless the model is censored, a row lacks the probability that the root has ended by then.
        """
        data, steps = self._read(x), whole_number(steps, "steps")

        def run(flat: Flat, on_impossible: OnImpossible = "mask") -> Any:
            groups = self._groups(flat.expansion.leaves, level)
            return chain.forecast(flat, data, steps, groups, on_impossible)

        found = run(exact(self._flats(), data, run, steps), on_impossible)
        return data.by_table(found, self._columns(level))

    def stream(self, *, lag: int = 0) -> NestedStream:
        """Return a `Stream`, which filters one observation at a time, or smooths `lag` late."""
        return NestedStream(self, lag=lag)

    def posterior_decode(self, x: Any, *, on_impossible: OnImpossible = "raise") -> NestedDecoding:
        """Return the possible path with the greatest sum of the posteriors of its `states`."""
        flat, data = self._prepare(x)
        path, _ = posterior_decode(flat.engine, data, on_impossible, flat.expansion.leaves.spread)
        cuts = paths.choose_cuts(flat, path, data.offsets)
        return self._decoding(flat, data, path, paths.nested_log_prob(flat, data, path, cuts))

    def best_paths(self, x: Any, k: int, *, on_impossible: OnImpossible = "raise") -> Any:
        """Return a list of the `k` most probable nested paths; for a batch, a list of lists.

        Two of them may have the same states, and differ in where sub-models end.
        """
        data, k = self._read(x), whole_number(k, "k", least=1)
        for flat in self._flats():
            found = paths.best_nested_paths(flat, data, k, on_impossible)
            if all(flat.allows(path) for own in found for _, path, _ in own):
                break
        lists = [
            [NestedDecoding(paths.leaves_of(flat, p), s, c, self._outline) for s, p, c in own]
            for own in found
        ]
        return lists if data.is_batch else lists[0]

    def sample_paths(
        self,
        x: Any,
        *,
        count: int | None = None,
        nested: bool = False,
        rng: Seed = None,
        on_impossible: OnImpossible = "raise",
    ) -> Any:
        """Draw a path for each sequence from its posterior, as tuples of names.

        `count` adds a leading axis. With `nested`, a draw is a `NestedDecoding`, which also says
        where sub-models end, and `count` gives a list of them.
        """
        (flat, data), generator = self._prepare(x), generator_of(rng)
        rows = 1 if count is None else whole_number(count, "count")
        drawn = sample_paths(flat.engine, data, rows, generator, on_impossible)
        if true_or_false(nested, "nested"):
            found = [self._decoding(flat, data, path, None, generator) for path in drawn]
        else:
            names = NestedDecoding(paths.leaves_of(flat, drawn), None, None, self._outline).path
            found = data.by_step_each(names, name="state")
        return found[0] if count is None else found

    def path_log_prob(self, x: Any, path: Any) -> Any:
        """Return the joint log probability of each sequence and its path.

        A `NestedDecoding` is one nested path. Tuples of names stand for all that have them.
        """
        data = self._read(x)
        score = paths.scorer(self._outline, x, data, path)
        return score(exact(self._flats(), data, score))

    def sample(self, length: int, *, count: int | None = None, rng: Seed = None) -> NestedSample:
        """Simulate `length` steps; `count` adds a leading axis. Uncensored, they are whole runs.

        Examples
        --------
        >>> import markovx as mx
        >>> text = mx.examples.words().sample(40, rng=0)
        >>> text.observations.shape, text.nested.exits.shape
        ((40,), (40, 3))
        """
        length, generator = whole_number(length, "length"), generator_of(rng)
        shape = (length,) if count is None else (whole_number(count, "count"), length)
        rows = 1 if count is None else shape[0]
        check_result_size(rows * length * 8 * (5 + max(self._shape, default=1)), "The sample")
        flat = self._flat
        if not self.censored:  # ending at a given step may take a visit of any length
            flat = next(f for f in self._flats() if f.holds(length))
        path = chain.draw_paths(flat, rows, length, generator).ravel()
        cuts = paths.choose_cuts(flat, path, np.arange(rows + 1) * length, generator)
        leaves, observations = paths.leaves_of(flat, path), flat.emissions.sample(path, generator)
        nested = NestedDecoding(leaves.reshape(shape), None, cuts.reshape(shape), self._outline)
        return NestedSample(nested.path, observations.reshape(*shape, *self._shape), nested)

    @property
    def _shape(self) -> tuple[int, ...]:
        return tuple(self._tree.parameters.emissions.shape)

    def _read(self, x: Any) -> Observations:
        return read_observations(x, self._shape, self._tree.parameters.emissions.features)

    def _prepare(self, x: Any) -> tuple[Flat, Observations]:
        data = self._read(x)
        score = forward_backward.log_likelihood
        return exact(self._flats(), data, lambda flat: score(flat.engine, data)), data

    def _flats(self) -> Iterable[Flat]:
        """Yield the flat form, and then those with ever wider clocks."""
        yield self._flat
        yield from self._compiler.widening(self._tree.parameters, 1)

    def _decoding(
        self, flat: Flat, data: Observations, path: Any, log_prob: Any, rng: Any = None
    ) -> NestedDecoding:
        cuts = data.by_step(paths.choose_cuts(flat, path, data.offsets, rng))
        leaves = data.by_step(paths.leaves_of(flat, path), name="state")
        return NestedDecoding(leaves, log_prob, cuts, self._outline)

    @cached_property
    def _flat(self) -> Flat:
        return next(self._compiler.widening(self._tree.parameters))

    @property
    def _engine(self) -> Any:
        return self._flat.engine

    @cached_property
    def _outline(self) -> Outline:
        return Outline(self._tree.paths())

    def _parameters(self) -> dict[str, Any]:
        return {"root": self._root, "censored": self.censored}

    def _shown(self) -> dict[str, Any]:
        return {"depth": self.depth, "n_states": self.n_states, **self._parameters()}

    def __repr__(self) -> str:
        return f"<HHMM: {self.depth} levels, {self.n_states:,} states, root {self._root!r}>"
