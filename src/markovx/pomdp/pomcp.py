"""Monte Carlo tree search over histories (Silver and Veness, 2010).

Each simulation draws a state from the belief, walks down the tree by upper confidence bounds,
adds a node, and finishes with a rollout. The tree is rebuilt from the true belief at every step,
so an observation that it never simulated does no harm.

With random rollouts that is the published algorithm. Where rollouts repeat an action, a new node
tries that action first, and after trying any but its best choice it reports that one's mean to its
parent. Otherwise one look at each ruinous action would make every belief seem ruinous.
"""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from math import ceil, log, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import check_result_size, positive_number, whole_number
from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx._core.sampling import new_seed
from markovx._kernels.pomcp import Tree
from markovx.chain.graphs import Indices
from markovx.pomdp.backup import follow
from markovx.pomdp.model import POMDP
from markovx.pomdp.planner import Finding, Options, Planner
from markovx.pomdp.simulator import Simulator
from markovx.pomdp.tables import Tables
from markovx.pomdp.world import Belief, Tabular

if TYPE_CHECKING:
    from markovx._core.sampling import Seed

_LAST_WEIGHT = 0.05  # the discount at which simulations stop by default
_LONGEST_DEFAULT = 100
_STEPS_PER_CALL = 1 << 20  # the kernel cannot be interrupted, so no simulation may be longer
_RANDOM = -1


class POMCP(Planner):
    """Plans by simulating episodes from the current belief.

    Parameters
    ----------
    model : POMDP or Simulator
        Observations must be discrete, or the tree stays one step deep.
    simulations : int
        For each decision.
    depth : int, optional
        The steps in a simulation. By default until the discount is 0.05, and 100 at most.
    exploration : float, optional
        The weight of the confidence bound. By default the range of the rewards.
    rollout : {"auto", "random"} or an action's name
        What to do beyond the tree. For a POMDP, "auto" repeats the action that is best to repeat
        from the current belief. For a Simulator it is "random".
    options : dict, optional
        Further choices, by name: a list of actions, or a function from the tuple of observations
        since it began to the next action, or to None at its end.
    rng : seed or Generator, optional

    Examples
    --------
    >>> import markovx as mx
    >>> planner = mx.POMCP(mx.examples.tiger(), simulations=2000, rng=0)
    >>> planner.action([0.5, 0.5]), planner.action([0.999, 0.001])
    ('listen', 'open-right')
    """

    def __init__(
        self,
        model: POMDP | Simulator,
        *,
        simulations: int = 10_000,
        depth: int | None = None,
        exploration: float | None = None,
        rollout: Hashable = "auto",
        options: Options | None = None,
        rng: Seed = None,
    ) -> None:
        super().__init__(model, options, rng)
        world = self._world
        self._simulations = whole_number(simulations, "simulations", least=1)
        check_result_size(self._simulations * (24 * len(self._choices) + 72), "The tree")
        self._depth = whole_number(
            _default_depth(world.discount) if depth is None else depth, "depth", least=1
        )
        if self._depth > _STEPS_PER_CALL:
            raise ValueError(f"depth is {depth}, but must be at most {_STEPS_PER_CALL:,}.")
        self._exploration = (
            None if exploration is None else positive_number(exploration, "exploration")
        )
        self._rollout: int | None = _RANDOM
        if rollout not in ("auto", "random"):
            self._rollout = world.actions.index(rollout)
        elif rollout == "auto" and isinstance(world, Tabular):
            self._rollout = None
        self._tables = world.tables if isinstance(world, Tabular) else None
        self._is_compiled = self._tables is not None and not any(
            map(callable, self._choices.scripts)
        )
        if self._is_compiled:
            self.episodes_per_chunk = 8

    def _shown(self) -> dict[str, Any]:
        return super()._shown() | {"simulations": self._simulations, "depth": self._depth}

    def _search(self, belief: Belief, rng: np.random.Generator) -> Finding:
        rollout = int(np.argmax(self._blind @ belief)) if self._rollout is None else self._rollout
        if self._tables is not None and self._is_compiled:
            means, visits = self._in_kernel(self._tables, belief, rollout, rng)
        else:
            means, visits = _PythonTree(self, rollout, rng).grow(belief)
        values = np.where(visits > 0, means, -np.inf)
        return Finding(int(values.argmax()), values)

    @cached_property
    def _blind(self) -> Floats:
        """The worth of repeating each action to the end of a simulation, of shape (A, N)."""
        assert self._tables is not None
        actions = np.arange(self._tables.n_actions, dtype=np.int32)
        itself = actions[:, np.newaxis].repeat(self._tables.n_observations, axis=1)
        alphas = np.zeros_like(self._tables.rewards)
        for _ in range(min(self._depth, _LONGEST_DEFAULT)):
            alphas = follow(self._tables, alphas, actions, itself)
        return alphas

    def _in_kernel(
        self, tables: Tables, belief: Belief, rollout: int, rng: np.random.Generator
    ) -> tuple[Floats, Indices]:
        scripts = self._choices.scripts
        tree = Tree(
            tables,
            tables.move_sampler.sampler,
            tables.signal_sampler.sampler,
            tables.is_final.view(np.uint8),
            np.cumsum([0, *map(len, scripts)], dtype=np.intp),
            np.concatenate(scripts, dtype=np.intp),
            self._simulations,
            self._depth,
            self._exploration or tables.reward_range,
            rollout,
            new_seed(rng),
        )
        states = self._world.draw(belief, self._simulations, rng)
        size = _STEPS_PER_CALL // self._depth
        with progress(len(states), "Planning", "simulation") as advance:
            for first in range(0, len(states), size):
                tree.grow(states[first : first + size])
                advance(min(size, len(states) - first))
        means, visits = np.empty(len(scripts)), np.empty(len(scripts), dtype=np.intp)
        tree.write_root(means, visits)
        return means, visits


class _PythonTree:
    """The same search for problems and options that are code, which the kernel cannot call."""

    def __init__(self, planner: POMCP, rollout: int, rng: np.random.Generator) -> None:
        self._planner, self._world, self._choices = planner, planner._world, planner._choices
        self._rollout, self._rng = rollout, rng
        self._nodes: dict[Hashable, int] = {}  # by parent, choice and observations
        self._means: list[list[float]] = []
        self._visits: list[list[int]] = []
        self._least, self._most = np.inf, -np.inf  # of the rewards so far
        # The simulation under way.
        self._state: Any = None
        self._steps_left, self._rewards = 0, [0.0]
        self._add_node()

    def grow(self, belief: Belief) -> tuple[Floats, Indices]:
        count = self._planner._simulations
        states = self._world.draw(belief, count, self._rng)
        with progress(count, "Planning", "simulation") as advance:
            for i in range(count):
                self._state, self._steps_left = states[i : i + 1], self._planner._depth
                self._simulate()
                advance(1)
        return np.array(self._means[0]), np.array(self._visits[0])

    def _simulate(self) -> None:
        self._rewards, path, node = [], [], 0
        while self._steps_left:
            choice = self._select(node)
            path.append((len(self._rewards), node, choice))
            seen: tuple[Any, ...] = ()
            while (
                self._steps_left and (action := self._choices.next_action(choice, seen)) is not None
            ):
                seen += (self._take(action),)
            history = node, choice, *map(self._world.name_of, seen)
            if history not in self._nodes:
                self._nodes[history] = self._add_node()
                break
            node = self._nodes[history]
        while self._steps_left:
            is_random = self._rollout == _RANDOM
            self._take(
                int(self._rng.integers(len(self._world.actions))) if is_random else self._rollout
            )
        rewards, value = self._rewards, 0.0
        self._least, self._most = min(self._least, *rewards), max(self._most, *rewards)
        for step, node, choice in reversed(path):
            while len(rewards) > step:
                value = rewards.pop() + self._world.discount * value
            value = self._record(node, choice, value)

    def _record(self, node: int, choice: int, value: float) -> float:
        """Count a return, and give what the parent should count."""
        means, visits = self._means[node], self._visits[node]
        tried = (c for c, count in enumerate(visits) if count and self._rollout != _RANDOM)
        favourite = max(tried, key=means.__getitem__, default=choice)
        visits[choice] += 1
        means[choice] += (value - means[choice]) / visits[choice]
        return value if choice == favourite else means[favourite]

    def _take(self, action: int) -> Any:
        self._state, seen, rewards, is_over = self._world.step(self._state, action, self._rng)
        self._steps_left = 0 if is_over[0] else self._steps_left - 1
        self._rewards.append(float(rewards[0]))
        return seen[0]

    def _select(self, node: int) -> int:
        means, visits = self._means[node], self._visits[node]
        if 0 in visits:
            return (max(self._rollout, 0) + sum(visits)) % len(visits)
        # Until two rewards have differed, any weight takes the choices in turn.
        weight = self._planner._exploration or self._most - self._least or 1
        bonus = weight * sqrt(log(sum(visits)))
        return max(range(len(means)), key=lambda c: means[c] + bonus / sqrt(visits[c]))

    def _add_node(self) -> int:
        self._means.append([0.0] * len(self._choices))
        self._visits.append([0] * len(self._choices))
        return len(self._means) - 1


def _default_depth(discount: float) -> int:
    if discount in (0, 1):
        return _LONGEST_DEFAULT if discount else 1
    return min(ceil(log(_LAST_WEIGHT) / log(discount)), _LONGEST_DEFAULT)
