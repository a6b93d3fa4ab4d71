"""A POMDP that is given as code, because it is too large or too continuous for tables."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import check_result_size, generator_of, whole_number
from markovx._core.labelled import Floats
from markovx._core.progress import progress
from markovx.pomdp.particles import Particles
from markovx.pomdp.results import Returns
from markovx.pomdp.simulate import as_agent

if TYPE_CHECKING:
    from markovx._core.sampling import Seed


class Simulator(ABC):
    """The base of your own problem. Set `actions` and `discount`, and write `start` and `step`.

    Both work on many states at once, as an array whose first axis counts them. A belief is such an
    array too: equally likely particles. Rewards are maximised.

    Examples
    --------
    >>> import markovx as mx
    >>> class Guess(mx.pomdp.Simulator):
    ...     actions, discount = ["peek", "heads", "tails"], 0.9
    ...     def start(self, count, rng):
    ...         return rng.choice(["heads", "tails"], count)
    ...     def step(self, states, action, rng):
    ...         if action == "peek":
    ...             return states, states, 0, False
    ...         return states, "", 2 * (states == action) - 1, True
    >>> Guess().simulate(mx.POMCP(Guess(), simulations=100), 5, count=3, rng=0).mean
    0.9
    """

    actions: Sequence[Hashable]
    discount: float

    @abstractmethod
    def start(self, count: int, rng: np.random.Generator) -> NDArray[Any]:
        """Draw `count` first states."""

    @abstractmethod
    def step(self, states: NDArray[Any], action: Any, rng: np.random.Generator) -> tuple[Any, ...]:
        """Return next states, observations, rewards, and whether each episode has ended.

        Each has an entry for every state, but any of the last three may be one scalar for all.
        `states` is read-only.
        """

    def log_likelihood(self, states: NDArray[Any], action: Any, observation: Any) -> Floats | None:
        """Return the log density of an observation in each state arrived in.

        Continuous observations need this. Without it, a belief keeps the particles that happen to
        give the very same observation.
        """
        return None

    def features(self, belief: NDArray[Any]) -> Floats:
        """Summarise a belief for a network. By default, each coordinate's mean and deviation."""
        table = belief.reshape(len(belief), -1)
        mean = table.sum(axis=0) / len(table)
        return np.concatenate([mean, np.sqrt(np.square(table - mean).sum(axis=0) / len(table))])

    def update(
        self, belief: Any, action: Hashable, observation: Any, *, rng: Seed = None
    ) -> NDArray[Any]:
        """Return as many particles for the belief after an action and an observation.

        Examples
        --------
        >>> import markovx as mx, numpy as np
        >>> mx.examples.light_dark().update(np.arange(10.0), "up", 5.0, rng=0).mean().round()
        np.float64(5.0)
        """
        world = Particles(self)
        return world.update(
            world.read(belief), world.actions.index(action), observation, generator_of(rng)
        )

    def simulate(
        self, policy: Any, steps: int, *, count: int = 100, particles: int = 300, rng: Seed = None
    ) -> Returns:
        """Return the discounted rewards of independent episodes.

        Parameters
        ----------
        policy : planner, or function from particles to an action's name
        steps, count : int
            The greatest length of an episode, and their number.
        particles : int
            The size of the belief that the policy is given.
        rng : seed or Generator, optional

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.light_dark().simulate(lambda belief: "up", 5, count=2).mean
        0.0
        """
        steps, count = whole_number(steps, "steps"), whole_number(count, "count", least=1)
        check_result_size(8 * count, "The returns")
        world, generator = Particles(self, particles), generator_of(rng)
        agent = as_agent(policy, None, world.actions)
        returns, only = np.zeros(count), np.zeros(1, dtype=np.intp)
        with progress(count, "Simulating", "episode") as advance:
            for i in range(count):
                state, belief = world.start(1, generator), world.first_belief(generator)
                for step in range(steps):
                    action = int(agent.act(belief[np.newaxis], only, step, generator)[0])
                    state, seen, reward, is_over = world.step(state, action, generator)
                    returns[i] += world.discount**step * reward[0]
                    if is_over[0]:
                        break
                    belief = world.update(belief, action, seen[0], generator)
                advance(1)
        return Returns.of(returns)
