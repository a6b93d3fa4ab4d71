"""What online planners share: a problem, choices that may last several steps, and named results."""

from __future__ import annotations

import reprlib
from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from markovx._core.arguments import generator_of
from markovx._core.errors import ModelError
from markovx._core.labelled import Floats
from markovx._core.names import Names
from markovx._core.notebook import Shown
from markovx.chain.graphs import Indices
from markovx.mdp.base import signed
from markovx.mdp.reading import position_of
from markovx.pomdp.model import POMDP
from markovx.pomdp.particles import Particles
from markovx.pomdp.results import Decision
from markovx.pomdp.simulate import Agent
from markovx.pomdp.simulator import Simulator
from markovx.pomdp.tables import Positions
from markovx.pomdp.world import Belief, Tabular, World

if TYPE_CHECKING:
    from markovx._core.sampling import Seed

Options: TypeAlias = Mapping[Hashable, Sequence[Hashable] | Callable[[tuple[Any, ...]], Any]]

LONGEST_OPTION = 100


class Choices:
    """A world's actions, and then its options. Each says which action comes next, if any."""

    def __init__(self, world: World, options: Options | None) -> None:
        options = {} if options is None else options
        if not isinstance(options, Mapping):
            raise ModelError(
                f"options is {reprlib.repr(options)}, but must be a dict from a name to a list of "
                "actions, or to a function of the observations so far."
            )
        self._world = world
        self.names = Names([*world.actions, *options], len(world.actions) + len(options), "choice")
        self.scripts: list[Any] = [(a,) for a in range(len(world.actions))]
        self.scripts += [self._read(name, script) for name, script in options.items()]
        for choice, name in enumerate(self.names):
            if self.next_action(choice, ()) is None:
                raise ModelError(f"Option {name!r} ends before it starts. Give it a first action.")

    def __len__(self) -> int:
        return len(self.scripts)

    def next_action(self, choice: int, seen: tuple[Any, ...]) -> int | None:
        """Return the action that follows these observations, or None if the choice has ended."""
        script = self.scripts[choice]
        if isinstance(script, tuple):
            return script[len(seen)] if len(seen) < len(script) else None
        if len(seen) >= LONGEST_OPTION:
            return None
        name = script(tuple(map(self._world.name_of, seen)))
        place = f"option {self.names.values[choice]!r}"
        return None if name is None else position_of(name, self._world.actions, place)

    def first_action(self, choice: int) -> int:
        """Return the action that a choice starts with."""
        return self.next_action(choice, ()) or 0

    def _read(self, name: Hashable, script: Any) -> Any:
        if callable(script):
            return script
        if isinstance(script, str) or not np.iterable(script):
            raise ModelError(
                f"Option {name!r} is {reprlib.repr(script)}, but must be a list of actions, or a "
                "function of the observations so far."
            )
        found = tuple(position_of(x, self._world.actions, f"option {name!r}") for x in script)
        if len(found) > LONGEST_OPTION:
            raise ModelError(f"Option {name!r} has {len(found)} steps. Keep to {LONGEST_OPTION}.")
        return found


class Finding(NamedTuple):
    """The best choice, each choice's value (-inf if it was not tried), and any bounds."""

    choice: int
    values: Floats
    bounds: tuple[float, float] | None = None


class Planner(Agent, Shown):
    """Searches afresh from each belief that it is given."""

    episodes_per_chunk: int | None = None

    def __init__(self, model: POMDP | Simulator, options: Options | None, rng: Seed) -> None:
        self._world = world_of(model)
        self._choices = Choices(self._world, options)
        self._rng = generator_of(rng)

    @abstractmethod
    def _search(self, belief: Belief, rng: np.random.Generator) -> Finding: ...

    def action(self, belief: Any) -> Hashable:
        """Return the name of the action to take at a belief: a distribution, or particles."""
        return self.plan(belief).action

    def plan(self, belief: Any) -> Decision:
        """Return the action to take at a belief, with what the search found."""
        world, names = self._world, self._choices.names.values
        found = self._search(world.read(belief), self._rng)
        values = {
            name: signed(value, world.minimize)
            for name, value in zip(names, found.values.tolist(), strict=True)
            if value > -np.inf
        }
        bounds = sorted(signed(float(x), world.minimize) for x in found.bounds or ())
        action = world.actions.values[self._choices.first_action(found.choice)]
        return Decision(action, names[found.choice], values, *bounds)

    def act(self, beliefs: Floats, held: Indices, step: int, rng: np.random.Generator) -> Positions:
        """Search once for each simulated episode, so that their returns are independent."""
        chosen = [self._choices.first_action(self._search(beliefs[i], rng).choice) for i in held]
        return np.array(chosen, dtype=np.int32)

    def suited_to(self, states: Names | None, actions: Names) -> Agent:
        """Return itself, if it was made for a problem with these states and actions."""
        if (states, actions) != (self._world.states, self._world.actions):
            raise ModelError(
                "The planner was made for a problem with other states or actions. Make one for "
                "this problem."
            )
        return self

    def _shown(self) -> dict[str, Any]:
        return {"choices": self._choices.names.values, "discount": self._world.discount}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} over {reprlib.repr(list(self._choices.names))}>"


def world_of(model: POMDP | Simulator, particles: int = 1) -> World:
    """Return a problem as planners see it. A Simulator's first belief has `particles`."""
    if isinstance(model, POMDP):
        names = model._states, model._actions, model._observations
        return Tabular(model._tables, *names, model.minimize)
    if isinstance(model, Simulator):
        return Particles(model, particles)
    raise TypeError(
        f"A planner takes a POMDP or an instance of mx.pomdp.Simulator, not {reprlib.repr(model)}."
    )
