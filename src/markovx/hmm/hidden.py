"""What an HMM and an HSMM have in common: starts, moves, emissions and final weights."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markovx._core.arguments import check_result_size, generator_of, whole_number
from markovx._core.errors import DataError, ModelError
from markovx._core.labelled import Matrix
from markovx._core.named_states import NamedStates
from markovx._core.observations import Observations, read_observations
from markovx._core.sampling import Positions, Rows
from markovx._core.stochastic import (
    StochasticMatrix,
    probability_vector,
    state_names,
    weight_vector,
)
from markovx._kernels.layout import Floats, Layouts
from markovx.emissions.base import Emissions
from markovx.hmm.batch import OnImpossible
from markovx.hmm.engine import Engine, log
from markovx.hmm.results import Decoding, Sample

if TYPE_CHECKING:
    from markovx._core.sampling import Seed

_HELD = ("_states", "_initial", "_transitions", "_emissions", "_final", "_shape", "_features")


class HiddenModel(NamedStates):
    """N hidden states that emit. A subclass says how time passes between the moves."""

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
        data, generator = self._read(x), generator_of(rng)
        rows = 1 if count is None else whole_number(count, "count")
        drawn = self._posterior_paths(data, rows, generator, on_impossible)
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
        rows, generator = shape[0] if count is not None else 1, generator_of(rng)
        check_result_size(rows * length * 8 * (1 + max(self._shape, default=1)), "The sample")
        paths = self._paths(rows, length, generator)
        observations = self._emissions.sample(paths.ravel(), generator)
        observations = observations.reshape(*shape, *observations.shape[1:])
        return Sample(self._states.take(paths.reshape(shape)), observations)

    @abstractmethod
    def _walks(self, count: int, length: int, rng: np.random.Generator) -> Positions:
        """Draw (count, length) paths that may end anywhere."""

    @abstractmethod
    def _posterior_paths(
        self, data: Observations, count: int, rng: np.random.Generator, on_impossible: OnImpossible
    ) -> Any:
        """Draw `count` rows, each with a path for every sequence, end to end."""

    def _paths(self, count: int, length: int, rng: np.random.Generator) -> Any:
        """Draw paths. If their ending matters, do so given observations that say nothing."""
        if self._ends_anywhere:
            return self._walks(count, length, rng)
        from markovx.emissions.categorical import Categorical

        blind = self.replace(emissions=Categorical(np.ones((self.n_states, 1))))
        try:
            return blind._posterior_paths(
                blind._read(np.broadcast_to(0, length)), count, rng, "raise"
            )
        except DataError:
            raise ModelError(self._no_ending(length)) from None

    @property
    def _ends_anywhere(self) -> bool:
        return not np.ptp(self._final)

    def _no_ending(self, length: int) -> str:
        return f"No path of {length} steps ends in a state with a positive final weight."

    @classmethod
    def _like(cls, model: HiddenModel, **changes: Any) -> Self:
        """Return a model with another's attributes and some changes, which are checked already."""
        made = cls.__new__(cls)
        vars(made).update({name: vars(model)[name] for name in _HELD}, **changes)
        return made

    def _read(self, x: Any) -> Observations:
        return read_observations(x, self._shape, self._features)

    @cached_property
    def _engine(self) -> Engine:
        sources, targets, probabilities = self._transitions.edges()
        layouts = Layouts(self.n_states, sources, targets, log(probabilities))
        return Engine(layouts, log(self._initial), log(self._final), self._emissions)

    @cached_property
    def _rows(self) -> Rows:
        return Rows(*self._transitions.edges())

    @property
    def _open_ended(self) -> Self:
        return self._without_final or self

    @cached_property
    def _without_final(self) -> Self | None:
        return None if (self._final == 1).all() else self.replace(final=None)

    def _parameters(self) -> dict[str, Any]:
        return {
            "initial": self._initial,
            "transitions": self.transitions,
            "emissions": self._emissions,
            "states": None if self._states.is_default else self.states,
            "final": None if (self._final == 1).all() else self._final,
        }
