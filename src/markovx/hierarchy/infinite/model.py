"""The infinite hierarchical HMM: the levels that a fit found in use, and the calls on them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import generator_of, whole_number
from markovx._core.errors import ModelError
from markovx._core.labelled import read_numbers
from markovx._core.names import Names
from markovx._core.stochastic import StochasticMatrix, read_only
from markovx._kernels.layout import Floats
from markovx.emissions.base import Emissions
from markovx.emissions.categorical import Categorical
from markovx.hierarchy.hhmm.nested import NestedModel
from markovx.hierarchy.hhmm.pooling import state_probabilities
from markovx.hierarchy.hhmm.results import NestedDecoding, NestedSample, Outline
from markovx.hierarchy.hhmm.tied import Groups
from markovx.hierarchy.infinite.flatten import Joint, flatten
from markovx.hmm.batch import OnImpossible
from markovx.hmm.forecast import forecast
from markovx.hmm.model import HMM
from markovx.hmm.viterbi import viterbi

if TYPE_CHECKING:
    from markovx._core.sampling import Seed
    from markovx.emissions.family import Family
    from markovx.hierarchy.infinite.learning import InfiniteFit


class InfiniteHHMM(NestedModel):
    """A stack of L Markov chains, each slower than the one below, which it steers.

    `fit` infers the number of levels and the states on each. As in `HHMM`, level 0 is the top,
    and the last level emits. At each step that one moves with probability `rate`, and a level
    that moves may make the one above move too. Those that move then draw their states from the
    top down, each given its last state and its parent's new one. That may be the same state.

    The calls take data in the layouts of `HMM`. States are named ``0..N-1`` on each level.

    Parameters
    ----------
    initial : sequence of L arrays of shape (P, N)
        A level's first state, given its parent's. The top level has P = 1.
    transitions : sequence of L arrays of shape (P, N, N)
        Where a level's move goes, by parent and last state.
    exits : sequence of L - 1 vectors
        ``exits[level][i]`` is the probability that a level moves when the next moves from state i.
    rate : float
        The probability that the bottom level moves at a step.
    emissions : Emissions
        What each state of the bottom level emits.

    Examples
    --------
    >>> import markovx as mx, numpy as np
    >>> coins = mx.emissions.Categorical([[0.9, 0.1], [0.1, 0.9]], symbols="HT")
    >>> calm, restless = np.eye(2), 1 - np.eye(2)
    >>> initial, transitions = [[[0.5, 0.5]], [[0.5, 0.5]] * 2], [[restless], [calm, restless]]
    >>> model = mx.InfiniteHHMM(initial, transitions, [[0.02, 0.02]], 0.9, coins)
    >>> model.viterbi("HHHHHHHHHTHTHTHTHT").path_at(0)[[0, -1]].tolist()
    [0, 1]
    """

    def __init__(
        self,
        initial: Sequence[Any],
        transitions: Sequence[Any],
        exits: Sequence[Any],
        rate: float,
        emissions: Emissions,
    ) -> None:
        self._rate = float(_read_chances(rate, (), "rate"))
        depth = max(_count(transitions, "transitions"), 1)
        counts = len(transitions), _count(initial, "initial"), _count(exits, "exits")
        if counts != (depth, depth, depth - 1):
            raise ModelError(
                "transitions, initial and exits have {}, {} and {} arrays. Give the first two one "
                "for each level, and exits one for each level but the last.".format(*counts)
            )
        self._initial: tuple[Floats, ...] = ()
        self._transitions: tuple[Floats, ...] = ()
        n_parents = 1
        for level in range(depth):
            first, rows = _read_level(initial[level], transitions[level], level, n_parents)
            self._initial, self._transitions = (*self._initial, first), (*self._transitions, rows)
            n_parents = first.shape[1]
        self._exits = tuple(
            _read_chances(exits[level], (n,), f"exits[{level}]")
            for level, n in enumerate(self.shape[1:])
        )
        if not isinstance(emissions, Emissions):
            raise ModelError(
                f"emissions is a {type(emissions).__name__}, but must be an emission model, such "
                "as mx.emissions.Categorical(probabilities)."
            )
        self._emissions = emissions._for_states(Names(None, n_parents, "state"))

    @property
    def initial(self) -> tuple[Floats, ...]:
        """Each level's first state given its parent's, of shape (P, N)."""
        return self._initial

    @property
    def transitions(self) -> tuple[Floats, ...]:
        """Where each level's moves go, of shape (P, N, N)."""
        return self._transitions

    @property
    def rate(self) -> float:
        """The probability that the bottom level moves at a step."""
        return self._rate

    @property
    def exits(self) -> tuple[Floats, ...]:
        """How likely each level is to move when the one below moves from each state."""
        return self._exits

    @property
    def emissions(self) -> Emissions:
        """What each state of the bottom level emits."""
        return self._emissions

    @property
    def depth(self) -> int:
        """The number of levels."""
        return len(self._initial)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of states on each level, from the top down."""
        return tuple(first.shape[1] for first in self._initial)

    def flatten(self) -> HMM:
        """Return the HMM on `states` that gives all data the same likelihood.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.three_time_scales().flatten().states[-1]
        (1, 3, 7)
        """
        return self._hmm.replace(states=self.states)

    def log_likelihood(self, x: Any) -> Any:
        """Return the log probability of each sequence: a float, or an array for a batch.

        Examples
        --------
        >>> import markovx as mx
        >>> model = mx.examples.three_time_scales()
        >>> model.log_likelihood("abab") > model.log_likelihood("agag")
        True
        """
        return self._hmm.log_likelihood(x)

    def viterbi(self, x: Any, *, on_impossible: OnImpossible = "raise") -> NestedDecoding:
        """Return the most probable states of each sequence on all the levels together.

        A level's segments end where its state changes, or one above it does.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.three_time_scales().viterbi("aabbccdd").path_at(1).tolist()
        [0, 0, 0, 0, 1, 1, 1, 1]
        """
        engine, data = self._hmm._prepare(x, None)
        path, log_prob = viterbi(engine, data, on_impossible)
        cuts = data.by_step(self._joint.cuts(np.asarray(path), data.offsets))
        return NestedDecoding(data.by_step(path, name="state"), log_prob, cuts, self._outline)

    def posteriors(
        self, x: Any, *, level: int | None = None, on_impossible: OnImpossible = "raise"
    ) -> Any:
        """Return the probability at each step of each of `states`, or of ``states_at(level)``.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.three_time_scales().posteriors("aabb", level=0)[0].round(2).tolist()
        [1.0, 0.0]
        """
        return self._state_probabilities(x, level, on_impossible, True)

    def filter(
        self, x: Any, *, level: int | None = None, on_impossible: OnImpossible = "raise"
    ) -> Any:
        """Like `posteriors`, but given only the steps so far."""
        return self._state_probabilities(x, level, on_impossible, False)

    def forecast(
        self, x: Any, steps: int, *, level: int | None = None, on_impossible: OnImpossible = "raise"
    ) -> Any:
        """Return what `posteriors` does, for 1 to `steps` steps after the last.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.three_time_scales().forecast("aabb", 50, level=0).shape
        (50, 2)
        """
        hmm, steps = self._hmm, whole_number(steps, "steps")
        (engine, data), groups = hmm._prepare(x, None), self._groups(self._leaves, level)
        found = forecast(engine, data, hmm.initial, hmm.transitions, steps, on_impossible)
        return data.by_table(groups.add_masked(found), self._columns(level))

    def sample(self, length: int, *, count: int | None = None, rng: Seed = None) -> NestedSample:
        """Simulate `length` steps; `count` adds a leading axis.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.three_time_scales().sample(100, rng=0).nested.path_at(0).shape
        (100,)
        """
        drawn = self._hmm.sample(length, count=count, rng=rng)
        path = drawn.states.astype(np.int32)
        cuts = self._joint.cuts(path.ravel(), np.arange(len(np.atleast_2d(path)) + 1) * length)
        nested = NestedDecoding(path, None, cuts.reshape(path.shape), self._outline)
        return NestedSample(nested.path, drawn.observations, nested)

    @classmethod
    def fit(
        cls,
        x: Any,
        emissions: type[Emissions] | Family[Any] = Categorical,
        *,
        prior: Any = None,
        max_depth: int = 8,
        max_states: int | None = None,
        samples: int = 100,
        burn_in: int = 200,
        thin: int | None = None,
        rng: Seed = None,
    ) -> InfiniteFit:
        """Infer the levels, their states and all the parameters, by Gibbs sampling.

        Parameters
        ----------
        x
            A sequence or a batch, as for `HMM.fit`.
        emissions
            A family with a conjugate prior, such as ``mx.emissions.Gaussian``. By default, symbols.
        prior : dict, optional
            Under ``"emissions"``, the prior that all states share, as for `HMM.fit_gibbs`.
        max_depth : int, default 8
            The most levels that a sample may have.
        max_states : int, optional
            The most states on a level, by default the limit of 128. The sampler keeps a few more
            than are in use, and adds to them as they fill.
        samples, burn_in, thin : int
            As for `HMM.fit_gibbs`, but by default `thin` goes from 4 up to 64.
        rng : int or numpy.random.Generator, optional
            The source of randomness.

        Examples
        --------
        >>> import markovx as mx
        >>> x = mx.examples.three_time_scales().sample(5000, rng=0).observations
        >>> mx.InfiniteHHMM.fit(x, samples=10, burn_in=50, rng=0).model.shape
        (2, 4, 8)
        """
        from markovx._core.gibbs import Schedule
        from markovx.hierarchy.infinite.learning import fit

        schedule = Schedule(samples, burn_in, thin, least_thin=4)
        return fit(x, emissions, prior, max_depth, max_states, schedule, generator_of(rng))

    def _state_probabilities(
        self, x: Any, level: int | None, on_impossible: OnImpossible, smooth: bool
    ) -> Any:
        (engine, data), groups = self._hmm._prepare(x, None), self._groups(self._leaves, level)
        found = state_probabilities(engine, data, groups, on_impossible, smooth)
        return data.by_step(found, columns=self._columns(level))

    @cached_property
    def _leaves(self) -> Groups:
        return Groups(np.arange(self.n_states))

    @cached_property
    def _outline(self) -> Outline:
        return Outline(list(map(tuple, self._joint.states.tolist())))

    @cached_property
    def _joint(self) -> Joint:
        return flatten(self._initial, self._transitions, self._exits, self._rate)

    @cached_property
    def _hmm(self) -> HMM:
        states, initial, transitions = self._joint
        return HMM(initial, transitions, self._emissions.take(states[:, -1].astype(np.intp)))

    def _parameters(self) -> dict[str, Any]:
        return {
            "initial": self._initial,
            "transitions": self._transitions,
            "exits": self._exits,
            "rate": self._rate,
            "emissions": self._emissions,
        }


def _count(parts: object, what: str) -> int:
    if not isinstance(parts, list | tuple) and not (isinstance(parts, np.ndarray) and parts.ndim):
        raise ModelError(
            f"{what} is a {type(parts).__name__}, but must be a list of arrays, from the top down."
        )
    return len(parts)


def _read_chances(value: Any, shape: tuple[int, ...], what: str) -> Floats:
    chances = read_numbers(value, what)
    if chances.shape != shape:
        raise ModelError(f"{what} has shape {chances.shape}, but must have {shape}.")
    if not (valid := (chances >= 0) & (chances <= 1)).all():
        raise ModelError(f"{what} has {chances[~valid][0]}, but a probability is from 0 to 1.")
    return read_only(chances)


def _read_level(
    initial: Any, transitions: Any, level: int, n_parents: int
) -> tuple[Floats, Floats]:
    """Return a level's checked and read-only probabilities."""
    rows = read_numbers(transitions, what := f"transitions[{level}]")
    if rows.ndim != 3 or rows.shape[:2] != (n_parents, rows.shape[2]) or not rows.size:
        raise ModelError(
            f"{what} has shape {rows.shape}, but must be ({n_parents}, N, N): a square matrix "
            "for each state of the level above, or just one for the top level."
        )
    parents, states = Names(None, n_parents, "parent"), Names(None, rows.shape[2], "state")
    checked = [
        StochasticMatrix(m, states, states, f"{what}[{p}]").value for p, m in enumerate(rows)
    ]
    first = read_numbers(initial, what := f"initial[{level}]")
    first = np.asarray(StochasticMatrix(first, parents, states, what).value)
    return first, read_only(np.array(checked))
