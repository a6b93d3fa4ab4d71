"""Episodes of a POMDP, many at a time. Those with the same history share one belief."""

from __future__ import annotations

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from markovx._core.labelled import Floats
from markovx._core.names import Names
from markovx._core.progress import progress
from markovx._core.threads import run_chunks
from markovx.chain.graphs import Indices
from markovx.pomdp.backup import update
from markovx.pomdp.tables import Positions, Tables, draw_states

_CHUNK_CELLS = 1 << 21
_MOST_EPISODES = 4096  # in a chunk


class Agent(ABC):
    """Whatever picks the actions of simulated episodes."""

    episodes_per_chunk: int | None = _MOST_EPISODES
    """None if it may not run on several threads."""

    @abstractmethod
    def act(self, beliefs: Floats, held: Indices, step: int, rng: np.random.Generator) -> Positions:
        """Return an action for each episode, which holds the belief ``beliefs[held[i]]``."""

    def suited_to(self, states: Names | None, actions: Names) -> Agent:
        """Return itself, or raise a ModelError if it was made for other states or actions."""
        return self


class Function(Agent):
    """A user's function from a belief to an action's name. It may be random, or keep state."""

    episodes_per_chunk = None

    def __init__(self, decide: Callable[[Floats], Hashable], actions: Names) -> None:
        self._decide, self._actions = decide, actions

    def act(self, beliefs: Floats, held: Indices, step: int, rng: np.random.Generator) -> Positions:
        """Call it once for each episode."""
        chosen = [self._actions.index(self._decide(beliefs[i].copy())) for i in held]
        return np.array(chosen, dtype=np.int32)


class Rule(Agent):
    """An agent whose action depends only on the belief and the step."""

    def __init__(self, actions_at: Callable[[Floats, int], Positions]) -> None:
        self._actions_at = actions_at

    def act(self, beliefs: Floats, held: Indices, step: int, rng: np.random.Generator) -> Positions:
        """Decide once for each distinct belief."""
        return self._actions_at(beliefs, step)[held]


def as_agent(policy: Any, states: Names | None, actions: Names) -> Agent:
    """Return a planner, or a user's function or object with `action`, for such a problem."""
    if isinstance(policy, Agent):
        return policy.suited_to(states, actions)
    decide = getattr(policy, "action", policy)
    if not callable(decide):
        raise TypeError(
            f"policy is {reprlib.repr(policy)}, but must be a policy, a planner, or a function "
            "from a belief to an action. A Solution keeps its policy in .policy."
        )
    return Function(decide, actions)


def run_agent(
    tables: Tables,
    agent: Agent,
    start: Floats,
    steps: int,
    count: int,
    rng: np.random.Generator,
    *,
    smooth: bool,
) -> Floats:
    """Return each episode's discounted rewards, or with `smooth` those that its beliefs expect."""
    size = min(agent.episodes_per_chunk or _MOST_EPISODES, max(_CHUNK_CELLS // len(start), 1))

    def episodes(n_episodes: int, rng: np.random.Generator, tick: Callable[[int], None]) -> Floats:
        returns, going = np.zeros(n_episodes), np.arange(n_episodes)
        states = draw_states(start, n_episodes, rng)
        beliefs, held = start[np.newaxis], np.zeros(n_episodes, dtype=np.intp)
        for step in range(steps):
            actions = agent.act(beliefs, held, step, rng)
            if smooth:
                rewards = np.einsum("bs,as->ba", beliefs, tables.rewards)[held, actions]
            else:
                rewards = tables.rewards[actions, states]
            returns[going] += tables.discount**step * rewards
            states, observations = tables.step(states, actions, rng)
            if not smooth and not (is_kept := ~tables.is_final[states]).all():
                going, states, held = going[is_kept], states[is_kept], held[is_kept]
                actions, observations = actions[is_kept], observations[is_kept]
            keys = (held * tables.n_actions + actions) * tables.n_observations + observations
            _, first, next_held = np.unique(keys, return_index=True, return_inverse=True)
            beliefs = update(tables, beliefs[held[first]], actions[first], observations[first])[0]
            held = next_held
            if smooth and tables.is_final.any():
                is_kept = (beliefs @ ~tables.is_final > 0)[held]
                going, states = going[is_kept], states[is_kept]
                used, held = np.unique(held[is_kept], return_inverse=True)
                beliefs = beliefs[used]
            if not len(going):
                break
            tick(0)
        return returns

    return _in_chunks(episodes, count, size, rng, threads=agent.episodes_per_chunk is not None)


def run_graph(
    tables: Tables,
    actions: Positions,
    successors: Positions,
    first_node: int,
    start: Floats,
    steps: int,
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """Return each episode's discounted rewards under a policy graph."""

    def episodes(n_episodes: int, rng: np.random.Generator, tick: Callable[[int], None]) -> Floats:
        returns, nodes = np.zeros(n_episodes), np.full(n_episodes, first_node, dtype=np.int32)
        states = draw_states(start, n_episodes, rng)
        for step in range(steps):
            returns += tables.discount**step * tables.rewards[actions[nodes], states]
            states, observations = tables.step(states, actions[nodes], rng)
            nodes = successors[nodes, observations]
            tick(0)
        return returns

    return _in_chunks(episodes, count, _MOST_EPISODES, rng, threads=True)


def _in_chunks(
    episodes: Callable[[int, np.random.Generator, Callable[[int], None]], Floats],
    count: int,
    size: int,
    rng: np.random.Generator,
    *,
    threads: bool,
) -> Floats:
    streams = rng.spawn(-(-count // size))
    with progress(count, "Simulating", "episode") as advance:

        def work(chunk: int) -> Floats:
            returns = episodes(min(size, count - chunk * size), streams[chunk], advance)
            advance(len(returns))
            return returns

        if threads:
            return np.concatenate(run_chunks(work, len(streams), description="Simulating"))
        return np.concatenate([work(chunk) for chunk in range(len(streams))])
