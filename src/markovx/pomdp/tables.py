"""A POMDP as plain arrays, for the kernels and the solvers. Rewards are always maximised."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from markovx._core.labelled import Floats, Matrix
from markovx._core.sampling import Rows
from markovx.chain.graphs import Graph, Indices, Mask, as_graph
from markovx.mdp.simulation import rows_of

Positions: TypeAlias = NDArray[np.int32]


class Stacked(NamedTuple):
    """The non-zeros of each action's matrix, one below another: row ``action * N + state``."""

    starts: Indices
    columns: Positions
    weights: Floats


@dataclass(frozen=True, eq=False)
class Tables:
    """Both kinds of matrix stacked by action, the rewards (A, N), and the initial belief."""

    moves: Graph
    signals: Graph
    rewards: Floats
    discount: float
    initial: Floats

    @classmethod
    def of(
        cls,
        transitions: Sequence[Matrix],
        emissions: Sequence[Matrix],
        rewards: Floats,
        discount: float,
        initial: Floats,
    ) -> Tables:
        """Lay out a model whose rewards have shape (N, A)."""
        from scipy.sparse import vstack

        moves, signals = (
            as_graph(vstack([as_graph(part) for part in parts], format="csr"))
            for parts in (transitions, emissions)
        )
        return cls(moves, signals, np.ascontiguousarray(rewards.T), discount, initial)

    def __reduce__(self) -> tuple[Any, ...]:
        # The cached samplers are kernel objects, which do not pickle.
        return Tables, (self.moves, self.signals, self.rewards, self.discount, self.initial)

    @property
    def n_actions(self) -> int:
        """A."""
        return len(self.rewards)

    @property
    def n_states(self) -> int:
        """N."""
        return len(self.initial)

    @property
    def n_observations(self) -> int:
        """O."""
        return self.signals.shape[1]

    @cached_property
    def transitions(self) -> Stacked:
        """`moves`, with the index types that kernels take."""
        return _stacked(self.moves)

    @cached_property
    def emissions(self) -> Stacked:
        """`signals`, likewise."""
        return _stacked(self.signals)

    @cached_property
    def move_sampler(self) -> Rows:
        """Draws the next state."""
        return rows_of(self.moves)

    @cached_property
    def signal_sampler(self) -> Rows:
        """Draws the observation."""
        return rows_of(self.signals)

    @cached_property
    def is_final(self) -> Mask:
        """Whether each state is never left and never rewarded, so that an episode ends there."""
        starts, columns, _ = self.transitions
        stays = (np.diff(starts) == 1) & (
            columns[starts[:-1]] == np.tile(np.arange(self.n_states), self.n_actions)
        )
        final: Mask = (stays.reshape(self.rewards.shape) & (self.rewards == 0)).all(axis=0)
        return final

    @cached_property
    def reward_range(self) -> float:
        """The greatest reward less the least."""
        return float(np.ptp(self.rewards))

    def of_action(self, stacked: Graph, action: int) -> Graph:
        """Return one action's part of `moves` or `signals`."""
        return stacked[action * self.n_states : (action + 1) * self.n_states]

    def worth_of_steps(self, steps: float = np.inf) -> float:
        """Return what a reward of 1 at each of so many steps is worth."""
        if self.discount == 1:
            return steps
        return float((1 - self.discount**steps) / (1 - self.discount))

    def restricted(self, states: Indices) -> Tables:
        """Return the model on some states, in their order. No move may lead out of them."""
        rows = (np.arange(self.n_actions)[:, None] * self.n_states + states).ravel()
        return Tables(
            as_graph(self.moves[rows][:, states]),
            self.signals[rows],
            np.ascontiguousarray(self.rewards[:, states]),
            self.discount,
            self.initial[states],
        )

    def step(
        self, states: Positions, actions: Any, rng: np.random.Generator
    ) -> tuple[Positions, Positions]:
        """Draw the next state and the observation for each state and action."""
        first = actions * self.n_states
        arrived = self.move_sampler.draw(first + states, rng)
        return arrived, self.signal_sampler.draw(first + arrived, rng)


def draw_states(belief: Floats, count: int, rng: np.random.Generator) -> Positions:
    """Draw states from a belief."""
    return Rows.of_vector(belief).draw(np.zeros(count, dtype=np.int32), rng)


def _stacked(graph: Graph) -> Stacked:
    return Stacked(graph.indptr.astype(np.intp), graph.indices.astype(np.int32), graph.data)
