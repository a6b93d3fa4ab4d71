"""The decision process that users hold: it reads their input and names the results."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import (
    check_result_size,
    generator_of,
    one_of,
    true_or_false,
    whole_number,
)
from markovx._core.errors import ModelError
from markovx._core.labelled import Floats
from markovx._core.names import Names
from markovx._core.sampling import Rows
from markovx._core.stochastic import read_only
from markovx.chain.graphs import Graph, Mask
from markovx.chain.model import MarkovChain
from markovx.mdp import simulation
from markovx.mdp.average import solve_average
from markovx.mdp.base import DecisionProcess, signed
from markovx.mdp.bellman import Bellman, Follower, compact
from markovx.mdp.convergence import check_limits, has_converged
from markovx.mdp.discounted import METHODS, Found, policy_values, solve_discounted
from markovx.mdp.endless import NoTotal
from markovx.mdp.environments import read_environment
from markovx.mdp.finite import solve_finite
from markovx.mdp.learning import Habits, learn, read_habits
from markovx.mdp.multistep import Course
from markovx.mdp.option import Option
from markovx.mdp.policies import mixed, read_policy, read_schedule
from markovx.mdp.reading import (
    read_allowed,
    read_discount,
    read_rewards,
    read_set,
    read_terminal,
)
from markovx.mdp.results import AverageSolution, Episodes, Learned, Plan, Solution
from markovx.mdp.stack import Stack, names_of
from markovx.mdp.subgoals import head_for
from markovx.mdp.total import Ending, solve_total

if TYPE_CHECKING:
    from markovx._core.sampling import Seed
    from markovx.mdp.hierarchy import OptionsMDP


class MDP(DecisionProcess):
    """A Markov decision process with N states and A actions.

    Parameters
    ----------
    transitions : array of shape (A, N, N), or a list or dict of A matrices
        For each action, from the row's state to the column's. Dense or sparse.
    rewards : matrix of shape (N, A), or of shape (A, N, N) or (N,)
        By state and action, by transition (in any form that `transitions` takes), or by state.
        The model keeps their expectation, of shape (N, A).
    discount : float
        From 0 to 1. At 1, values are total rewards, so the process must be able to end.
    states, actions : iterable of hashable, optional
        Their names. By default the labels of `transitions`, or else counted from 0.
    allowed : boolean matrix of shape (N, A), or dict, optional
        The actions open in each state. A dict lists them by name, for the states that do not
        allow all. The transitions and rewards of other actions are ignored.
    minimize : bool, default False
        Treat the rewards as costs. Values are then costs too.
    initial : array_like of shape (N,), or dict, optional
        Where simulations start. Uniform by default.
    normalize : bool, default False
        Accept any non-negative weights as probabilities, and scale them.

    Examples
    --------
    >>> import markovx as mx
    >>> machine = mx.MDP(
    ...     {"run": [[0.8, 0.2], [0, 1]], "repair": [[1, 0], [1, 0]]},
    ...     [[10, -5], [0, -5]],
    ...     0.9,
    ...     states=["working", "broken"],
    ... )
    >>> machine.solve().policy.tolist()
    ['run', 'repair']
    """

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        discount: float,
        *,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        allowed: Any = None,
        minimize: bool = False,
        initial: Any = None,
        normalize: bool = False,
    ) -> None:
        self._discount = read_discount(discount)
        self._minimize = true_or_false(minimize, "minimize")
        self._states, self._actions = names, choices = names_of(transitions, states, actions)
        self._allowed = mask = read_allowed(allowed, names, choices)
        self._transitions = Stack(
            transitions, choices, names, names, "transitions", allowed=mask, normalize=normalize
        )
        self._rewards = read_rewards(rewards, self._transitions.matrices, names, choices, mask)
        self._set_initial(initial, normalize=normalize)

    @classmethod
    def from_gymnasium(cls, env: Any, discount: float) -> MDP:
        """Return a tabular Gymnasium environment's model: its states, and then one named "end".

        Every move that terminates the episode leads to "end". A time limit is not modelled.

        Examples
        --------
        >>> import gymnasium
        >>> import markovx as mx
        >>> lake = mx.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"), 0.99)
        >>> round(lake.solve().value(0), 4)
        0.542
        """
        return cls(**read_environment(env), discount=discount)

    @property
    def transitions(self) -> Floats | tuple[Graph, ...]:
        """An array of shape (A, N, N), or A sparse matrices. Rows not allowed are zero."""
        return self._transitions.value

    @property
    def allowed(self) -> Mask:
        """Whether each state allows each action, of shape (N, A)."""
        return self._allowed

    def solve(
        self, *, method: str = "auto", tolerance: float = 1e-6, max_iter: int = 100_000
    ) -> Solution:
        """Return the optimal values and a policy, with a proven bound on the error.

        Parameters
        ----------
        method : {"auto", "value", "policy", "modified", "linear"}
            Value iteration, policy iteration, modified policy iteration or the linear program.
            "auto" watches how fast the model mixes, and picks its steps to suit.
        tolerance : float
            The greatest error to accept in any value.
        max_iter : int
            The most iterations. Stopping short of the tolerance gives a ConvergenceWarning.

        Examples
        --------
        >>> import markovx as mx
        >>> solution = mx.MDP([[[1]]], [[1]], 0.999).solve()
        >>> round(solution.value(0), 6), solution.error_bound < 1e-6
        (1000.0, True)
        """
        one_of(method, METHODS, "method")
        max_iter = check_limits(tolerance, max_iter)
        if self._discount < 1:
            found = solve_discounted(self._bellman, method, tolerance, max_iter)
        else:
            with self._naming_states():
                found = solve_total(self._bellman, method, tolerance, max_iter)
        converged = has_converged(found.error_bound, found.iterations, tolerance, max_iter)
        return self._solution(found, converged, found.values)

    def solve_finite(self, horizon: int, *, terminal: Any = None) -> Solution:
        """Return the best values, (horizon + 1, N), and policy, (horizon, N), at each time.

        Parameters
        ----------
        horizon : int
            The number of decisions.
        terminal : array_like of shape (N,), or dict, optional
            The reward, or cost, of ending in each state. 0 by default.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.forest().solve_finite(3).action(1)
        ['wait', 'wait', 'cut']
        """
        last = read_terminal(terminal, self._states)
        found = solve_finite(self._bellman, whole_number(horizon, "horizon"), self._signed(last))
        return self._solution(found, True, found.values[1:])

    def solve_average(self, *, tolerance: float = 1e-6, max_iter: int = 10_000) -> AverageSolution:
        """Return the best long-run reward per step, and a policy. The discount plays no part.

        The model may be periodic, and may have several closed classes.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.forest().solve_average().gain.round(6).tolist()
        [3.24, 3.24, 3.24]
        """
        max_iter = check_limits(tolerance, max_iter)
        found = solve_average(self._bellman.at_discount(1.0), tolerance, max_iter)
        return AverageSolution(
            gain=read_only(self._signed(found.gain)),
            bias=read_only(self._signed(found.bias)),
            error_bound=found.error_bound,
            converged=has_converged(found.error_bound, found.iterations, tolerance, max_iter),
            iterations=found.iterations,
            **self._plan(found.policy, partial(self._relative_q, found.gain, found.bias)),
        )

    def evaluate(self, policy: Any) -> Floats:
        """Return the values of a policy, of shape (N,), exact to the rounding of the largest.

        Parameters
        ----------
        policy
            A solution; an action for each state, as a list or a dict; one action for all; or
            probabilities, as an (N, A) matrix or a dict of dicts.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.forest().evaluate("cut").round(9).tolist()
        [0.0, 1.0, 2.0]
        """
        weights = self._weights(policy)
        matrix = mixed(self._bellman.matrices, weights)
        rewards = np.einsum("sa,sa->s", weights, self._rewards)
        if self._discount == 1:
            with self._naming_states():
                return Ending(matrix).values(rewards, "under this policy the rewards never stop")
        alone = Bellman([matrix], rewards[:, np.newaxis], self._discount)
        return policy_values(Follower(alone, np.zeros(self.n_states, np.int32)), rewards)

    def chain(self, policy: Any) -> MarkovChain:
        """Return the Markov chain that the states follow under a policy.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.forest().chain("wait").stationary().round(2).tolist()
        [0.1, 0.09, 0.81]
        """
        matrix = mixed(self._transitions.matrices, self._weights(policy))
        return MarkovChain(matrix, **self._shared_parameters())

    def simulate(
        self,
        policy: Any,
        steps: int,
        *,
        start: Any = None,
        count: int | None = None,
        rng: Seed = None,
    ) -> Episodes:
        """Run a policy, or a finite-horizon solution, for `steps`. `count` adds a leading axis.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.forest().simulate("cut", 2, start=2, rng=0).states.tolist()
        [2, 0, 0]
        """
        steps = whole_number(steps, "steps")
        if isinstance(policy, Plan) and policy.indices.ndim > 1:
            schedule = read_schedule(policy, steps, self._states, self._actions, self._allowed)
            walk = partial(simulation.walk_in_time, schedule)
        else:
            walk = partial(simulation.walk, self._weights(policy))
        return self._episodes(walk, steps, start, count, rng)

    def learn(
        self,
        steps: int,
        *,
        exploration: float = 0.1,
        learning_rate: float | None = None,
        episode_length: int = 100,
        start: Any = None,
        rng: Seed = None,
    ) -> Learned:
        """Estimate the Q-values by Q-learning, with the model serving only as a simulator.

        Parameters
        ----------
        steps : int
            How many steps to take.
        exploration : float
            The probability of a random action, instead of the best so far.
        learning_rate : float, optional
            By default ``(H + 1) / (H + visits)`` for each state and action, where H is
            ``1 / (1 - discount)``, or at discount 1 the episode's length.
        episode_length : int
            It starts afresh after this many steps, or in a state that no action leaves.
        start : state or dict, optional
            Where episodes start, instead of `initial`.
        rng : seed or numpy.random.Generator, optional

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.forest().learn(100_000, rng=0).policy.tolist()
        ['wait', 'wait', 'wait']
        """
        habits = read_habits("q", exploration, learning_rate, episode_length)
        return self._learn((), self._actions, self._allowed, steps, habits, start, rng)

    def with_options(self, options: Iterable[Option], *, primitives: bool = True) -> OptionsMDP:
        """Return the process with options as further choices, each with its exact model.

        Parameters
        ----------
        options : list of Option
            Each may use the ones before it, so they nest to any depth.
        primitives : bool, default True
            If False, a plan may choose an action only in a state where no option can start.

        Examples
        --------
        >>> import markovx as mx
        >>> grow = mx.Option([0], "wait", [2], name="grow")
        >>> mx.examples.forest().with_options([grow]).actions
        ('wait', 'cut', 'grow')
        """
        from markovx.mdp.hierarchy import OptionsMDP

        return OptionsMDP(self, options, primitives=primitives)

    def subgoal_option(self, goals: Any, *, within: Any = None, name: Hashable = None) -> Option:
        """Return the option that heads for a subgoal, ignoring the rewards.

        Parameters
        ----------
        goals : state, or collection of states
            It stops at any of these.
        within : collection of states, optional
            It starts in those of them from which a goal can be reached, and stops on leaving them.
        name : hashable, optional

        Examples
        --------
        >>> import markovx as mx
        >>> dict(mx.examples.forest().subgoal_option(2).policy)
        {0: 'wait', 1: 'wait'}
        """
        targets = read_set(goals, self._states, "goals")
        region = ~targets if within is None else read_set(within, self._states, "within")
        inside, policy = head_for(self._bellman, targets, region)
        if not inside.any():
            raise ModelError("No other state leads to the goals. Choose others, or widen within=.")
        states, actions = self._names(inside.nonzero()[0]), self._actions.take(policy[inside])
        choices = dict(zip(states, actions.tolist(), strict=True))
        return Option(None, choices, dict.fromkeys(self._names(targets.nonzero()[0]), 1), name=name)

    def _episodes(
        self, walk: simulation.Walk, steps: int, start: Any, count: int | None, rng: Seed
    ) -> Episodes:
        n_runs = 1 if count is None else whole_number(count, "count", least=1)
        width = 32 + self._states.array.itemsize + self._actions.array.itemsize
        check_result_size(n_runs * (steps + 1) * width, "The simulation")
        generator = generator_of(rng)
        starts = Rows.of_vector(self._start(start)).draw(np.zeros(n_runs, np.int32), generator)
        states, actions = walk(self._bellman.matrices, starts, steps, generator)
        rewards = self._rewards[states[:, :-1], actions]
        returns = simulation.discounted(rewards, self._discount)
        parts = self._states.take(states), self._actions.take(actions), rewards, returns
        return Episodes(*(part[0] if count is None else part for part in parts))

    def _learn(
        self,
        courses: Sequence[Course],
        choices: Names,
        available: Mask,
        steps: int,
        habits: Habits,
        start: Any,
        rng: Seed,
    ) -> Learned:
        steps, generator = whole_number(steps, "steps"), generator_of(rng)
        q, visits = learn(
            self._bellman, courses, available, self._start(start), steps, habits, generator
        )
        plan = self._plan(q.argmax(axis=1).astype(np.int32), partial(self._signed, q))
        plan["_actions"] = choices
        return Learned(
            values=self._signed(q.max(axis=1)),
            visits=visits.astype(np.int64),
            **plan,
        )

    def _solution(self, found: Found, converged: bool, ahead: Floats) -> Solution:
        return Solution(
            values=read_only(self._signed(found.values)),
            error_bound=found.error_bound,
            converged=converged,
            iterations=found.iterations,
            **self._plan(found.policy, partial(self._q_values, ahead)),
        )

    def _plan(self, indices: Any, back_up: Any) -> dict[str, Any]:
        return {
            "indices": indices,
            "_states": self._states,
            "_actions": self._actions,
            "_back_up": back_up,
        }

    def _weights(self, policy: Any) -> Floats:
        return read_policy(policy, self._states, self._actions, self._allowed)

    @contextmanager
    def _naming_states(self) -> Iterator[None]:
        try:
            yield
        except NoTotal as error:
            verdict = "the values cannot be found"
            if error.state is not None:
                verdict = f"state {self.states[int(error.state)]!r} has no value"
            raise ModelError(
                f"At discount 1, {verdict}: {error.reason}. "
                "Use a discount below 1, solve_finite() or solve_average()."
            ) from None

    def _signed(self, amounts: Floats) -> Floats:
        return signed(amounts, self._minimize)

    def _q_values(self, values: Floats) -> Floats:
        check_result_size(16 * values.size * self.n_actions, "The table of Q-values")
        q = np.empty((*values.shape, self.n_actions))
        for time in np.ndindex(values.shape[:-1]):
            q[time] = self._signed(self._bellman.q_values(values[time]))
        return q

    def _relative_q(self, gain: Floats, bias: Floats) -> Floats:
        return self._signed(self._bellman.at_discount(1.0).q_values(bias) - gain[:, np.newaxis])

    @cached_property
    def _bellman(self) -> Bellman:
        rewards = self._signed(self._rewards)
        if not self._allowed.all():
            rewards = np.where(self._allowed, rewards, -np.inf)
        return Bellman(compact(self._transitions.matrices), rewards, self._discount)

    def _parameters(self) -> dict[str, Any]:
        return {
            "transitions": self.transitions,
            "rewards": self._rewards,
            "discount": self._discount,
            "actions": None if self._actions.is_default else self.actions,
            "allowed": None if self._allowed.all() else self._allowed,
            "minimize": self._minimize,
            **self._shared_parameters(),
        }
