"""The continuous-time chain that users hold: it reads their input and names the results."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markovx._core.arguments import (
    MAX_RESULT_BYTES,
    check_result_size,
    generator_of,
    real_number,
    whole_number,
)
from markovx._core.errors import ModelError
from markovx._core.labelled import Floats, Matrix, read_vector
from markovx._core.sampling import Positions, Rows
from markovx._core.stochastic import state_names
from markovx.chain.base import FiniteChain
from markovx.chain.graphs import keep_edges, reachable, sources_of
from markovx.chain.model import MarkovChain
from markovx.ctmc.diffusion import discretize
from markovx.ctmc.generator import Generator, complete
from markovx.ctmc.paths import BYTES_PER_JUMP, Paths, simulate
from markovx.ctmc.question import Answer
from markovx.ctmc.transient import TOLERANCE, Transient, evolve

if TYPE_CHECKING:
    from markovx._core.sampling import Seed
    from markovx.ctmc.estimates import RateFit


class CTMC(FiniteChain):
    """A Markov chain in continuous time, on N states.

    Parameters
    ----------
    generator : matrix of shape (N, N)
        The rate from the row's state to the column's, with a diagonal that makes each row sum to
        0. Dense or sparse, with or without labels.
    states : iterable of hashable, optional
        The names of the states. By default the labels of `generator`, or else ``0..N-1``.
    initial : array_like of shape (N,), or dict, optional
        The probability of starting in each state. Uniform by default.

    Examples
    --------
    >>> import markovx as mx
    >>> machine = mx.CTMC([[-0.1, 0.1], [2.0, -2.0]], states=["up", "down"])
    >>> machine.hitting_time("down", start="up")
    10.0
    """

    _tick = 0

    def __init__(
        self, generator: Any, *, states: Iterable[Hashable] | None = None, initial: Any = None
    ) -> None:
        self._states = state_names(states, generator, "generator")
        self._generator = Generator(generator, self._states)
        self._set_initial(initial)

    @classmethod
    def from_rates(
        cls, rates: Any, *, states: Iterable[Hashable] | None = None, initial: Any = None
    ) -> Self:
        """Build a chain from the rates of its moves alone.

        Parameters
        ----------
        rates : dict, or matrix of shape (N, N)
            ``{(from, to): rate}``, or a matrix whose diagonal is 0.
        states : iterable of hashable, optional
            By default in the order in which `rates` first mentions them.
        initial : array_like of shape (N,), or dict, optional

        Examples
        --------
        >>> import markovx as mx
        >>> mx.CTMC.from_rates({("up", "down"): 0.1, ("down", "up"): 2}).generator.tolist()
        [[-0.1, 0.1], [2.0, -2.0]]
        """
        generator, names = complete(rates, states)
        return cls(generator, states=names.values, initial=initial)

    @classmethod
    def from_diffusion(
        cls, drift: Any, volatility: Any, grid: Any, *, boundary: Any = "reflect"
    ) -> Self:
        """Approximate ``dX = drift(X) dt + volatility(X) dW`` by a chain on a grid.

        Parameters
        ----------
        drift, volatility : number, array_like of shape (N,), or function of a point
        grid : array_like of shape (N,)
            Increasing points, at any spacing. Rounded to 13 digits, they name the states.
        boundary : {"reflect", "absorb"}, or a pair of them for the two ends

        Examples
        --------
        >>> import markovx as mx
        >>> walk = mx.CTMC.from_diffusion(0, 1, [-1, -0.5, 0, 0.5, 1], boundary="absorb")
        >>> round(walk.hitting_time([-1, 1], start=0), 12)
        1.0
        """
        rates, points = discretize(drift, volatility, grid, boundary)
        return cls.from_rates(rates, states=points.tolist())

    @classmethod
    def fit(
        cls,
        frame: Any,
        *,
        by: Any = None,
        time: Hashable = "time",
        state: Hashable = "state",
        states: Iterable[Hashable] | None = None,
        absorbing: Any = None,
        covariates: Any = None,
    ) -> RateFit:
        """Estimate the rates from paths in which every jump was seen.

        Parameters
        ----------
        frame : DataFrame, or dict of columns
            A row for each state that a subject entered, in any order. Its last row ends its
            observation, and may repeat the state.
        by : column name, or a list of them, optional
            What identifies a subject. Without it, the frame is one path.
        time, state : column name
            Dates and durations count in days. Time next to a missing state is skipped.
        states : iterable of hashable, optional
            By default those in the data, sorted.
        absorbing : list of names, optional
            The states that cannot be left. It must list any in which no time is spent, such as a
            death that always ends the record, since the data say nothing of their rates.
        covariates : list of column names, optional
            As in `fit_panel`.

        Examples
        --------
        >>> import markovx as mx, pandas as pd
        >>> log = pd.DataFrame({"time": [0, 8, 9, 11], "state": ["up", "down", "up", "up"]})
        >>> mx.CTMC.fit(log).rates
        {('down', 'up'): 1.0, ('up', 'down'): 0.1}
        """
        from markovx.ctmc.observed import fit_observed
        from markovx.ctmc.visits import read_visits

        visits = read_visits(frame, by, time, state, states)
        return fit_observed(cls, visits, absorbing, covariates)

    @classmethod
    def fit_panel(
        cls,
        frame: Any,
        *,
        moves: Iterable[tuple[Hashable, Hashable]],
        by: Any = None,
        time: Hashable = "time",
        state: Hashable = "state",
        exact_entry: Any = None,
        covariates: Any = None,
        states: Iterable[Hashable] | None = None,
    ) -> RateFit:
        """Estimate the rates from states that were seen only at visits.

        Parameters
        ----------
        frame : DataFrame, or dict of columns
            A row for each visit, in any order. Visits with a missing state are dropped.
        moves : iterable of pairs
            The direct moves ``(from, to)`` that are possible.
        by, time, state
            As in `fit`.
        exact_entry : list of names
            The absorbing states whose time of entry is exact, as that of death usually is. It is
            required, and may be empty, if any state absorbs.
        covariates : list of column names, or dict, optional
            Each adds a term to every log rate, or in ``{column: moves}`` to those of some moves.
            A value holds from its visit to the next. Text and categories are compared with
            their first level in sorted order.
        states : iterable of hashable, optional
            By default those in `moves`, sorted.

        Examples
        --------
        >>> import markovx as mx, pandas as pd
        >>> visits = pd.DataFrame({"time": [0, 1, 2], "state": ["well", "well", "ill"]})
        >>> fit = mx.CTMC.fit_panel(visits, moves=[("well", "ill")], exact_entry=[])
        >>> round(fit.rates["well", "ill"], 4)
        0.6931
        """
        from markovx.ctmc.panel import fit_panel, read_moves
        from markovx.ctmc.visits import read_visits

        names, allowed = read_moves(moves, states)
        visits = read_visits(frame, by, time, state, names.values, drop_missing=True)
        return fit_panel(cls, visits, allowed, exact_entry, covariates)

    @property
    def generator(self) -> Matrix:
        """The rates, of shape (N, N): sparse if they were given sparse."""
        return self._generator.value

    @property
    def exit_rates(self) -> Floats:
        """The total rate out of each state, of shape (N,)."""
        return self._generator.exits

    @property
    def holding_times(self) -> Floats:
        """The mean length of one stay in each state, of shape (N,): inf where it absorbs."""
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / self.exit_rates

    def transition_matrix(self, t: Any) -> Floats:
        """Return the probability of being in each state a time `t` after being in each.

        The result is dense, of shape (N, N), or (T, N, N) for a sequence of times.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.CTMC([[-1, 1], [0, 0]]).transition_matrix(1).round(4).tolist()
        [[0.3679, 0.6321], [0.0, 1.0]]
        """
        check_result_size(96 * self.n_states**2, "The transition matrix")
        return self._at(t, np.eye(self.n_states)).rows

    def distribution(self, t: Any, *, start: Any = None) -> Floats:
        """Return the probability of each state at time `t`.

        Parameters
        ----------
        t : number, or a sequence of them
            Gives shape (N,), or (T, N). One pass serves all the times, and inf gives the limit.
        start : name, or a dict of probabilities, optional
            By default `initial`.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.CTMC([[-1, 1], [0, 0]]).distribution([0, 1], start=0).round(4).tolist()
        [[1.0, 0.0], [0.3679, 0.6321]]
        """
        return self.transient(t, start=start).probabilities

    def transient(self, t: Any, *, start: Any = None, tolerance: float = TOLERANCE) -> Transient:
        """Return `distribution` with a bound on its error, and the method that found it.

        `tolerance` is the probability that uniformization or squaring may leave out.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.CTMC([[-1, 1], [0, 0]]).transient(1, tolerance=1e-9).error_bound <= 1e-9
        True
        """
        tolerance = real_number(tolerance, "tolerance", least=1e-250, most=0.1)
        return Transient(*self._at(t, self._start(start), tolerance=tolerance))

    def occupancy(self, t: Any, *, start: Any = None, discount_rate: float = 0.0) -> Floats:
        """Return the mean time spent in each state until `t`, of shape (N,) or (T, N).

        The moment s has the weight ``exp(-discount_rate * s)``. `t` may be inf.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.CTMC([[-0.5, 0.5], [0, 0]]).occupancy(float("inf"), start=0).tolist()
        [2.0, inf]
        """
        rate = real_number(discount_rate, "discount_rate", least=0)
        return self._at(t, self._start(start), discount_rate=rate).rows

    def expected_reward(
        self,
        t: Any,
        rewards: Any = None,
        *,
        on_moves: Any = None,
        start: Any = None,
        discount_rate: float = 0.0,
    ) -> Any:
        """Return the mean discounted reward or cost until `t`: a float, or one for each time.

        Parameters
        ----------
        t, start, discount_rate
            As in `occupancy`.
        rewards : array_like of shape (N,), or dict, optional
            Earned per unit of time in each state. States that a dict omits earn nothing.
        on_moves : dict, optional
            ``{(from, to): amount}``, earned each time that the move is made.

        Examples
        --------
        >>> import markovx as mx
        >>> life = mx.CTMC.from_rates({("alive", "dead"): 0.02})
        >>> life.expected_reward(float("inf"), {"alive": 1}, start="alive", discount_rate=0.03)
        20.0
        """
        earnings = read_vector({} if rewards is None else rewards, self._states, "rewards")
        if on_moves is not None:
            earnings += self._generator.earnings(on_moves, self._states)
        if not np.isfinite(earnings).all():
            i = int(np.isfinite(earnings).argmin())
            raise ModelError(f"State {self.states[i]!r} earns {earnings[i]}. Give finite rewards.")
        paying = earnings != 0
        spent = self.occupancy(t, start=start, discount_rate=discount_rate)[..., paying]
        with np.errstate(invalid="ignore"):
            total = spent @ earnings[paying]
        if np.isnan(total).any():
            raise ModelError(
                "Gains and losses both go on for ever. Give a finite time or a discount_rate."
            )
        return total if total.ndim else float(total)

    def survival(self, t: Any, targets: Any, *, start: Any = None) -> Any:
        """Return the probability that no target is reached by `t`: a float, or one for each time.

        Examples
        --------
        >>> import markovx as mx
        >>> round(mx.CTMC([[-1, 1], [5, -5]]).survival(1, 1, start=0), 4)
        0.3679
        """
        safe, moves = ~self._targets(targets), self._generator.moves
        stopped = keep_edges(moves, safe[sources_of(moves)])
        rows = evolve(stopped, t, self._start(start), readout=safe.astype(np.float64)).rows
        curve = np.minimum(rows[..., 0], 1)
        return curve if curve.ndim else float(curve)

    def jump_chain(self) -> MarkovChain:
        """Return the discrete chain of the states that are entered. Absorbing states stay so.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.CTMC([[-3, 3], [0, 0]]).jump_chain().transitions.tolist()
        [[0.0, 1.0], [0.0, 1.0]]
        """
        totals = np.where(self.exit_rates > 0, self.exit_rates, 1.0)
        return MarkovChain(self._generator.scaled(totals), **self._shared_parameters())

    def uniformized(self, *, rate: float | None = None) -> MarkovChain:
        """Return the discrete chain ``I + generator / rate``, by default at the top exit rate.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.CTMC([[-1, 1], [2, -2]]).uniformized(rate=4).transitions.tolist()
        [[0.75, 0.25], [0.5, 0.5]]
        """
        fastest = float(self.exit_rates.max())
        rate = fastest if rate is None else real_number(rate, "rate", least=fastest)
        totals = np.full(self.n_states, rate or 1.0)
        return MarkovChain(self._generator.scaled(totals), **self._shared_parameters())

    def sample(
        self, duration: float, *, start: Any = None, count: int | None = None, rng: Seed = None
    ) -> Any:
        """Simulate a `Path` exactly, or with `count` that many `Paths`.

        `duration` may be inf if the chain is sure to be absorbed.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.CTMC([[-1, 1], [0, 0]]).sample(float("inf"), start=0, rng=1).states.tolist()
        [0, 1]
        """
        duration = real_number(duration, "duration", least=0, most=np.inf)
        n_paths = 1 if count is None else whole_number(count, "count")
        initial, generator = self._start(start), generator_of(rng)
        self._check_sample(duration, initial, n_paths)
        starts = Rows.of_vector(initial).draw(np.zeros(n_paths, np.int32), generator)
        paths = simulate(self._walk, starts, duration, generator)
        named = paths.states.with_values(self._states.take(paths.states.values))
        paths = Paths(paths.times, named, duration)
        return paths[0] if count is None else paths

    def _check_sample(self, duration: float, start: Floats, n_paths: int) -> None:
        """Refuse paths whose expected number of jumps would not fit in memory."""
        cost = n_paths * (BYTES_PER_JUMP + self._states.array.itemsize)
        if cost * (1 + duration * float(self.exit_rates.max())) < MAX_RESULT_BYTES:
            return
        moving = (self.exit_rates > 0) & reachable(self._generator.moves, start > 0)
        jumps = self.occupancy(duration, start=start)[moving] @ self.exit_rates[moving]
        if np.isinf(jumps):
            raise ModelError("The chain may never be absorbed, so duration must be finite.")
        check_result_size(int(cost * (1 + jumps)), f"A sample with {jumps:.3g} jumps a path")

    def _at(self, t: Any, start: Floats, **options: Any) -> Answer:
        return evolve(self._generator.moves, t, start, **options)

    @property
    def _weights(self) -> Matrix:
        return self._generator.value

    @cached_property
    def _jumps(self) -> tuple[Rows, Floats]:
        return self.jump_chain()._rows, self.holding_times

    def _walk(
        self, starts: Positions, length: int, rng: np.random.Generator
    ) -> tuple[Positions, Floats]:
        rows, stays = self._jumps
        return rows.walk(starts, length, rng), stays

    def _parameters(self) -> dict[str, Any]:
        return {"generator": self.generator, **self._shared_parameters()}
