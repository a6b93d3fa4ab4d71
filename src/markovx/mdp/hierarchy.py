"""A decision process with options, planned as an ordinary one that has an extra state."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable
from dataclasses import replace
from enum import Enum
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import true_or_false, whole_number
from markovx._core.errors import ModelError
from markovx._core.labelled import Floats
from markovx._core.names import Names
from markovx.chain.graphs import Graph, Mask, as_graph
from markovx.mdp.base import DecisionProcess
from markovx.mdp.learning import read_habits
from markovx.mdp.model import MDP
from markovx.mdp.multistep import Course, Endless, multistep_model
from markovx.mdp.option import Option
from markovx.mdp.policies import mixed, read_policy
from markovx.mdp.results import Episodes, Learned, Solution
from markovx.mdp.simulation import walk_with_options

if TYPE_CHECKING:
    from markovx._core.sampling import Seed

# A name that no user's state can have.
_Extra = Enum("_Extra", "FADED")


class OptionsMDP(DecisionProcess):
    """A decision process whose choices are its A actions and then its O options.

    `MDP.with_options` makes one, and describes the parameters. `actions` names all the choices,
    and `rewards`, of shape (N, A + O), has what each earns until it ends, discounted.

    Examples
    --------
    >>> import markovx as mx
    >>> rooms = mx.examples.four_rooms().with_options(mx.examples.hallway_options())
    >>> len(rooms.actions), rooms.solve().converged
    (12, True)
    """

    def __init__(self, mdp: MDP, options: Iterable[Option], *, primitives: bool = True) -> None:
        if not isinstance(mdp, MDP):
            raise ModelError(f"mdp is {reprlib.repr(mdp)}, but must be an mx.MDP.")
        self._mdp, self._options = mdp, _listed(options)
        self._primitives = true_or_false(primitives, "primitives")
        names = [f"option {i}" if o.name is None else o.name for i, o in enumerate(self._options)]
        self._actions = Names([*mdp.actions, *names], mdp.n_actions + len(names), "action")
        self._courses: list[Course] = []
        self._flat = self._flatten()
        self._states, self._initial = mdp._states, mdp.initial
        self._rewards = self._flat.rewards[:-1]
        self._discount, self._minimize = mdp.discount, mdp.minimize

    @property
    def mdp(self) -> MDP:
        """The process without its options."""
        return self._mdp

    @property
    def options(self) -> tuple[Option, ...]:
        """The options."""
        return self._options

    @property
    def primitives(self) -> bool:
        """Whether actions may be chosen where an option could be."""
        return self._primitives

    @property
    def allowed(self) -> Mask:
        """Whether each choice is open in each state, of shape (N, A + O)."""
        return self._flat.allowed[:-1]

    @property
    def transitions(self) -> tuple[Graph, ...]:
        """For each choice, sparse: the expectation of ``discount**steps`` on ending in a state."""
        return tuple(self._discount * as_graph(m)[:-1, :-1] for m in self._flat.transitions)

    def with_options(
        self, options: Iterable[Option], *, primitives: bool | None = None
    ) -> OptionsMDP:
        """Return the process with further options, whose policies may choose the present ones.

        `primitives` stays as it is, unless given.
        """
        primitives = self._primitives if primitives is None else primitives
        return OptionsMDP(self._mdp, self._options + _listed(options), primitives=primitives)

    def solve(
        self, *, method: str = "auto", tolerance: float = 1e-6, max_iter: int = 100_000
    ) -> Solution:
        """Return the best values and choices, as `MDP.solve` does."""
        flat = self._flat.solve(method=method, tolerance=tolerance, max_iter=max_iter)
        return replace(
            flat,
            values=flat.values[:-1],
            indices=flat.indices[:-1],
            _states=self._states,
            _back_up=partial(_without_last, flat),
        )

    def evaluate(self, policy: Any) -> Floats:
        """Return the values of a policy over actions and options, as `MDP.evaluate` does."""
        weights = read_policy(policy, self._states, self._actions, self.allowed)
        return self._flat.evaluate(np.vstack([weights, self._flat.allowed[-1]]))[:-1]

    def simulate(
        self,
        policy: Any,
        steps: int,
        *,
        start: Any = None,
        count: int | None = None,
        rng: Seed = None,
    ) -> Episodes:
        """Run a policy over actions and options for `steps` primitive steps, like `MDP.simulate`.

        The policy chooses again only when its last choice has ended. The result has the primitive
        actions that were taken.

        Examples
        --------
        >>> import markovx as mx
        >>> grow = mx.Option([0], "wait", [2], name="grow")
        >>> plan = mx.examples.forest(fire=0).with_options([grow])
        >>> plan.simulate(["grow", "cut", "cut"], 4, start=0, rng=0).actions.tolist()
        ['wait', 'wait', 'cut', 'wait']
        """
        weights = read_policy(policy, self._states, self._actions, self.allowed)
        walk = partial(walk_with_options, weights, self._courses)
        return self._mdp._episodes(walk, whole_number(steps, "steps"), start, count, rng)

    def learn(
        self,
        steps: int,
        *,
        method: str = "intra-option",
        exploration: float = 0.1,
        learning_rate: float | None = None,
        episode_length: int = 100,
        start: Any = None,
        rng: Seed = None,
    ) -> Learned:
        """Learn from `steps` simulated primitive steps, as `MDP.learn` does.

        With ``method="q"`` an option learns only when it has run to its end. With "intra-option",
        each step teaches every option that might have taken it.
        """
        habits = read_habits(method, exploration, learning_rate, episode_length)
        return self._mdp._learn(
            self._courses, self._actions, self.allowed, steps, habits, start, rng
        )

    def _flatten(self) -> MDP:
        """Model each option in turn, on the choices before it."""
        from scipy.sparse import block_diag

        mdp, n_choices = self._mdp, len(self._actions)
        n, n_actions = mdp.rewards.shape
        matrices = [as_graph(block_diag([as_graph(m), [[1.0]]])) for m in mdp.transitions]
        rewards, allowed = np.zeros((n + 1, n_choices)), np.zeros((n + 1, n_choices), dtype=bool)
        rewards[:n, :n_actions], allowed[:n, :n_actions] = mdp.rewards, mdp.allowed
        allowed[n, 0] = True
        for c, option in enumerate(self._options, n_actions):
            try:
                course = option._course(
                    mdp._states, Names(self.actions[:c], c, "action"), allowed[:n, :c]
                )
                weights = np.vstack([course.choices.toarray(), np.zeros(c)])
                allowed[:n, c] = course.starts
                matrix, rewards[:, c] = multistep_model(
                    as_graph(mixed(matrices, weights)),
                    (weights * rewards[:, :c]).sum(axis=1),
                    allowed[:, c],
                    np.append(course.stops, 1),
                    mdp.discount,
                )
            except ModelError as error:
                raise ModelError(f"In option {self.actions[c]!r}: {error}") from None
            except Endless as endless:
                raise ModelError(
                    f"Option {self.actions[c]!r} never stops from state "
                    f"{mdp.states[endless.state]!r}, and the discount is 1. Let it terminate."
                ) from None
            self._courses.append(course)
            matrices.append(matrix)
        if not self._primitives:
            allowed[allowed[:, n_actions:].any(axis=1), :n_actions] = False
        return MDP(
            matrices,
            rewards,
            mdp.discount,
            states=[*mdp.states, _Extra.FADED],
            actions=self.actions,
            allowed=allowed,
            minimize=mdp.minimize,
        )

    def _parameters(self) -> dict[str, Any]:
        return {"mdp": self._mdp, "options": self._options, "primitives": self._primitives}


def _listed(options: Any) -> tuple[Option, ...]:
    listed = tuple(options) if np.iterable(options) else (options,)
    for option in listed:
        if not isinstance(option, Option):
            raise ModelError(f"options holds {reprlib.repr(option)}, which is not an mx.Option.")
    return listed


def _without_last(solution: Solution) -> Floats:
    return solution.q[:-1]
