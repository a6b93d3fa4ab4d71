"""The partially observable process that users hold: it reads their input and names the results."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import (
    check_result_size,
    generator_of,
    positive_number,
    true_or_false,
    whole_number,
)
from markovx._core.errors import ConvergenceWarning, DataError, ModelError
from markovx._core.labelled import Floats
from markovx._core.notebook import labelled
from markovx.chain.graphs import Graph
from markovx.mdp.base import DecisionProcess, signed
from markovx.mdp.model import MDP
from markovx.mdp.reading import read_discount, read_rewards
from markovx.mdp.stack import Stack, names_of
from markovx.pomdp import anytime, backup, controller, solvers
from markovx.pomdp.backup import Plans
from markovx.pomdp.policy import AlphaPolicy, PolicyGraph, read_alphas
from markovx.pomdp.reading import (
    average_observations,
    observation_names,
    read_beliefs,
    read_positions,
)
from markovx.pomdp.results import History, Returns, Solution
from markovx.pomdp.simulate import Agent, Rule, as_agent, run_agent, run_graph
from markovx.pomdp.tables import Positions, Tables

if TYPE_CHECKING:
    from markovx._core.sampling import Seed


class POMDP(DecisionProcess):
    """A decision process with N hidden states, A actions and O observations.

    Parameters
    ----------
    transitions : array of shape (A, N, N), or a list or dict of A matrices
        For each action, from the row's state to the column's. Dense or sparse.
    emissions : array of shape (A, N, O), or a list or dict of A matrices
        For each action, the chance of each observation in the state that it leads to.
    rewards : matrix of shape (N, A), or of shape (A, N, N), (A, N, N, O) or (N,)
        The model keeps their expectation, of shape (N, A).
    discount : float
        From 0 to 1. At 1, `solve` needs a horizon.
    initial : array_like of shape (N,), or dict, optional
        The first belief. Uniform by default.
    states, actions, observations : iterable of hashable, optional
        Their names. By default the matrices' labels, or else counted from 0.
    minimize : bool, default False
        Treat the rewards as costs. Values are then costs too.
    normalize : bool, default False
        Accept any non-negative weights as probabilities, and scale them.

    Examples
    --------
    >>> import markovx as mx
    >>> half = [[0.5, 0.5], [0.5, 0.5]]
    >>> tiger = mx.POMDP(
    ...     {"listen": [[1, 0], [0, 1]], "open-left": half, "open-right": half},
    ...     [[[0.85, 0.15], [0.15, 0.85]], half, half],
    ...     [[-1, -100, 10], [-1, 10, -100]],
    ...     0.95,
    ... )
    >>> tiger.solve().policy.action([0.98, 0.02])
    'open-right'
    """

    def __init__(
        self,
        transitions: Any,
        emissions: Any,
        rewards: Any,
        discount: float,
        *,
        initial: Any = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        observations: Iterable[Hashable] | None = None,
        minimize: bool = False,
        normalize: bool = False,
    ) -> None:
        self._discount = read_discount(discount)
        self._minimize = true_or_false(minimize, "minimize")
        self._states, self._actions = names, choices = names_of(transitions, states, actions)
        self._observations = signals = observation_names(emissions, observations, choices)
        self._transitions = Stack(
            transitions, choices, names, names, "transitions", normalize=normalize
        )
        self._emissions = Stack(
            emissions, choices, names, signals, "emissions", normalize=normalize
        )
        rewards = average_observations(rewards, self._emissions, choices, names, signals)
        self._rewards = read_rewards(rewards, self._transitions.matrices, names, choices)
        self._set_initial(initial, normalize=normalize)

    @property
    def transitions(self) -> Floats | tuple[Graph, ...]:
        """An array of shape (A, N, N), or A sparse matrices."""
        return self._transitions.value

    @property
    def emissions(self) -> Floats | tuple[Graph, ...]:
        """An array of shape (A, N, O), or A sparse matrices, by the state arrived in."""
        return self._emissions.value

    @property
    def observations(self) -> Sequence[Hashable]:
        """The names of the observations, in the order of every array."""
        return self._observations.values

    @property
    def n_observations(self) -> int:
        """The number of observations."""
        return len(self._observations)

    @property
    def mdp(self) -> MDP:
        """The same process with its state in plain view."""
        shared = self._parameters()
        del shared["emissions"], shared["observations"]
        return MDP(**shared)

    def update(self, belief: Any, action: Any, observation: Any) -> Floats:
        """Return the belief after an action and an observation, by Bayes' rule.

        Parameters
        ----------
        belief : array_like of shape (N,) or (B, N), dict, or a state's name
        action, observation : hashable
            Names. With B beliefs, either may be a sequence of B names.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.tiger().update([0.5, 0.5], "listen", "hear-left")
        array([0.85, 0.15])
        """
        beliefs, is_one = read_beliefs(belief, self._states)
        count = None if is_one else len(beliefs)
        done = read_positions(action, self._actions, count)
        seen = read_positions(observation, self._observations, count)
        after, chances = backup.update(self._tables, beliefs, done, seen)
        if not chances.all():
            i = int(chances.argmin())
            raise DataError(
                f"Observation {self.observations[seen[i]]!r} is impossible after action "
                f"{self.actions[done[i]]!r} from {'this belief' if is_one else f'belief {i}'}. "
                "Check the order of events, or give it a small probability in emissions."
            )
        return after[0] if is_one else after

    def backup(self, alphas: Any, beliefs: Any) -> AlphaPolicy:
        """Return, for each belief, the best plan that takes one step and then earns an alpha.

        Parameters
        ----------
        alphas : matrix of shape (K, N), or AlphaPolicy
        beliefs : matrix of shape (B, N), or one belief

        Returns
        -------
        AlphaPolicy
            With B vectors, in the order of the beliefs.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.tiger().backup([[0, 0]], [[0.5, 0.5], [1, 0]]).alphas
        array([[  -1.,   -1.],
               [  10., -100.]])
        """
        if isinstance(alphas, AlphaPolicy):
            alphas = self.adopt(alphas).alphas
        vectors = signed(read_alphas(alphas, self._states)[0], self._minimize)
        rows = read_beliefs(beliefs, self._states)[0]
        if not len(rows):
            raise DataError("beliefs is empty. Give at least one.")
        return self._policy([backup.back_up(self._tables, vectors, rows)._replace(successors=None)])

    def solve(
        self,
        *,
        method: str | None = None,
        tolerance: float = 1e-3,
        time_limit: float | None = 60.0,
        memory_limit: float | None = None,
        horizon: int | None = None,
        beliefs: int = 1000,
        rng: Seed = None,
    ) -> Solution:
        """Return a policy, with true bounds on the optimal value at the initial belief.

        At a limit, or at Ctrl-C, it returns the best policy so far with a ConvergenceWarning.

        Parameters
        ----------
        method : {"sarsop", "pbvi", "perseus", "exact", "qmdp", "fib"}, optional
            By default "sarsop", or "exact" if there is a horizon.
        tolerance : float
            The gap between the bounds at which to stop. "perseus", "qmdp" and "fib" cannot close
            the gap, and stop when their own values have settled this far.
        time_limit : float or None
            In seconds.
        memory_limit : float, optional
            In bytes. By default a quarter of the machine's memory.
        horizon : int, optional
            The number of steps, if they do not go on for ever. At a limit, the steps that are left
            get approximate plans, in about a further tenth of `time_limit`.
        beliefs : int
            How many beliefs "perseus" samples.
        rng : seed or Generator, optional
            For "perseus". The other methods are deterministic.

        Examples
        --------
        >>> import markovx as mx
        >>> solution = mx.examples.tiger().solve(horizon=10)
        >>> round(solution.lower, 6), len(solution.policy.alphas)
        (6.693368, 27)
        """
        limits = solvers.read_limits(tolerance, time_limit, memory_limit)
        snapshots = solvers.start(self._tables, method, limits, horizon, beliefs, rng)
        outcome, rows, reason = anytime.run(snapshots, limits)
        if self._minimize:
            rows[:, 1:] = 0.0 - rows[:, :0:-1]
        lower, upper = rows[-1, 1:].tolist()
        if reason != anytime.TOLERANCE:
            remedy = "Raise that limit or the tolerance." if "_limit" in reason else ""
            warnings.warn(
                f"Stopped by {reason} with the value between {lower:.6g} and {upper:.6g}, short of "
                f"the tolerance {tolerance:g}. The policy is the best so far. {remedy}".rstrip(),
                ConvergenceWarning,
                stacklevel=2,
            )
        stages = outcome.stages
        if horizon is not None:
            # Nothing follows the last step. In a graph, its nodes lead to themselves.
            nodes = np.arange(len(stages[-1].actions), dtype=np.int32)[:, np.newaxis]
            stages[-1] = stages[-1]._replace(successors=nodes.repeat(self.n_observations, axis=1))
        policy = self._policy(stages)
        return Solution(policy, lower, upper, History(*rows.T), reason == anytime.TOLERANCE)

    def simulate(
        self,
        policy: Any,
        steps: int,
        *,
        count: int = 1000,
        start: Any = None,
        smooth: bool = False,
        rng: Seed = None,
    ) -> Returns:
        """Return the discounted rewards, or costs, of independent episodes.

        Parameters
        ----------
        policy : AlphaPolicy, PolicyGraph, planner, or function
            A function takes a belief and returns an action's name. A graph starts in its best node.
        steps, count : int
            The length of an episode, and their number.
        start : array_like of shape (N,), dict, or a state's name, optional
            The first belief, from which the state is drawn. By default `initial`.
        smooth : bool, default False
            Score each step by the reward that the belief expects. The mean is the same, and its
            standard error is often far smaller. A graph keeps no belief, and ignores this.
        rng : seed or Generator, optional

        Examples
        --------
        >>> import markovx as mx
        >>> tiger = mx.examples.tiger()
        >>> returns = tiger.simulate(tiger.solve().policy, 200, count=5000, rng=0)
        >>> abs(returns.mean - 19.37) < 3 * returns.stderr
        True
        """
        steps, count = whole_number(steps, "steps"), whole_number(count, "count", least=1)
        check_result_size(8 * count, "The returns")
        smooth = true_or_false(smooth, "smooth")
        first, generator = self._start(start), generator_of(rng)
        if isinstance(policy, PolicyGraph):
            plans = self._plans_of(policy)
            alphas = np.zeros((len(policy), self.n_states))
            for _ in range(steps):
                alphas = backup.follow(self._tables, alphas, *plans)
            node = int(np.argmax(alphas @ first))
            returns = run_graph(self._tables, *plans, node, first, steps, count, generator)
        else:
            agent = self._agent(policy, steps)
            returns = run_agent(self._tables, agent, first, steps, count, generator, smooth=smooth)
        return Returns.of(signed(returns, self._minimize))

    def evaluate(self, graph: PolicyGraph, *, tolerance: float = 1e-9) -> AlphaPolicy:
        """Return the value of each node of a policy graph, in each state.

        Parameters
        ----------
        graph : PolicyGraph
        tolerance : float
            How far the values may fall short of the true ones.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.tiger().evaluate(mx.PolicyGraph(["listen"], [[0, 0]])).alphas.round(6)
        array([[-20., -20.]])
        """
        if not isinstance(graph, PolicyGraph):
            raise TypeError(
                f"evaluate takes a PolicyGraph, not {type(graph).__name__}. Use simulate for that."
            )
        solvers.need_discount(self._tables, "evaluate a graph", "Use simulate.")
        tolerance, plans = positive_number(tolerance, "tolerance"), self._plans_of(graph)
        guess = controller.first_guess(self._tables, *plans)
        return self._policy([controller.evaluate(self._tables, *plans, guess, tolerance)])

    def adopt(self, policy: AlphaPolicy) -> AlphaPolicy:
        """Return a policy with this model's names, and with costs if it has costs.

        A policy file holds numbered actions and rewards to maximise, so use this after loading one.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.tiger().adopt(mx.AlphaPolicy([[-20, -20]], [0])).action([0.5, 0.5])
        'listen'
        """
        if not isinstance(policy, AlphaPolicy):
            raise TypeError(f"adopt takes an AlphaPolicy, not {type(policy).__name__}.")
        if policy._kind() == (self._states, self.actions, self._minimize):
            return policy
        if len(policy.states) != self.n_states:
            raise ModelError(
                f"The policy has {len(policy.states)} states, but the model has {self.n_states}. "
                "It belongs to another model."
            )
        order: Any = slice(None)
        if not (policy._states.is_default or self._states.is_default):
            order = [policy._states.index(name) for name in self.states]
        return self._policy(
            [
                Plans(
                    signed(np.ascontiguousarray(stage.alphas[:, order]), stage.minimize),
                    stage.positions_among(self._actions),
                    stage.successors,
                )
                for stage in (policy, *policy.later)
            ]
        )

    @cached_property
    def _tables(self) -> Tables:
        matrices = self._transitions.matrices, self._emissions.matrices
        rewards = signed(self._rewards, self._minimize)
        return Tables.of(*matrices, rewards, self._discount, self._initial)

    def _policy(self, stages: Sequence[Plans]) -> AlphaPolicy:
        return AlphaPolicy._of_stages(stages, self._states, self._actions, self._minimize)

    def _plans_of(self, graph: PolicyGraph) -> tuple[Positions, Positions]:
        if graph.successors.shape[1] != self.n_observations:
            raise ModelError(
                f"The graph has {graph.successors.shape[1]} observations, but the model has "
                f"{self.n_observations}. It belongs to another model."
            )
        return graph.positions_among(self._actions), graph.successors

    def _agent(self, policy: Any, steps: int) -> Agent:
        if isinstance(policy, AlphaPolicy):
            own = self.adopt(policy)
            own.at(max(steps - 1, 0))  # refuses more steps than its horizon has
            return Rule(lambda rows, t: own.at(t)._indices[own.at(t).best(rows)[0]])
        return as_agent(policy, self._states, self._actions)

    def _parameters(self) -> dict[str, Any]:
        return {
            "transitions": self.transitions,
            "emissions": self.emissions,
            "rewards": self._rewards,
            "discount": self._discount,
            "actions": None if self._actions.is_default else self.actions,
            "observations": None if self._observations.is_default else self.observations,
            "minimize": self._minimize,
            **self._shared_parameters(),
        }

    def _shown(self) -> dict[str, Any]:
        return labelled(super()._shown(), emissions=("actions", "states", "observations"))
