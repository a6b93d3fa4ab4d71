"""Chains on all of 0, 1, 2, ... that move by one: in continuous time, and step by step."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import (
    MAX_RESULT_BYTES,
    check_result_size,
    generator_of,
    real_number,
    whole_number,
)
from markovx._core.errors import ModelError
from markovx._core.labelled import Floats, Matrix
from markovx._core.sampling import Positions, Rows
from markovx.chain.graphs import Graph
from markovx.chain.model import MarkovChain
from markovx.chain.solvers import AbsorbingSystem
from markovx.ctmc import polynomials, recurrence
from markovx.ctmc.generator import row_sums
from markovx.ctmc.ladder import MAX_STATES, Ladder, doublings
from markovx.ctmc.model import CTMC
from markovx.ctmc.paths import BYTES_PER_JUMP, simulate
from markovx.ctmc.rate import AnyRate
from markovx.ctmc.transient import read_times
from markovx.ctmc.walker import Walker

if TYPE_CHECKING:
    from markovx._core.sampling import Seed


class BirthDeath(Ladder[CTMC]):
    """A chain in continuous time on 0, 1, 2, ..., with no upper limit.

    Parameters
    ----------
    birth, death : number, Rate, numpy Polynomial, or function of n
        The rates from n to n + 1, and to n - 1. `death` is not used at 0. Verdicts are exact,
        except that a plain function gets None.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.BirthDeath(0.9, 1).recurrence
    'positive recurrent'
    >>> mx.BirthDeath(mx.Rate([0, 1]), 0).explodes, mx.BirthDeath(mx.Rate([0, 0, 1]), 0).explodes
    (False, True)
    """

    _words = "birth", "death"

    def __init__(self, birth: Any, death: Any) -> None:
        super().__init__(birth, death)

    @property
    def birth(self) -> AnyRate:
        """The rate up from each state."""
        return self._up

    @property
    def death(self) -> AnyRate:
        """The rate down from each state."""
        return self._down

    @property
    def explodes(self) -> bool | None:
        """Whether some start can make endless jumps in finite time; None for a plain function."""
        return None if self._exact is None else recurrence.explodes(*self._exact)

    def distribution(self, t: Any, *, start: int = 0, tolerance: float = 1e-12) -> Floats:
        """Return the probabilities of 0, 1, 2, ... at time `t`, or a row for each of several.

        Enough states are kept for the chance of ever having passed them to be within `tolerance`.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.BirthDeath(1, 0).distribution(1.0)[:3].round(4).tolist()
        [0.3679, 0.3679, 0.1839]
        """
        times, start = read_times(t), whole_number(start, "start")
        tolerance = real_number(tolerance, "tolerance", least=1e-25, most=0.5)
        if np.isinf(times).any() or start >= MAX_STATES:
            raise ValueError(
                f"t must be finite, and start below {MAX_STATES:,}. The limit is stationary()."
            )
        lost, longest = 1.0, float(times.max(initial=0))
        for size in doublings(start + 1):
            moves, before = self._moves(size, leaks=True), lost
            ticks = float(row_sums(moves).max()) * longest
            lost = _surely_lost(moves, longest, start) if ticks > size else 0.0
            if lost <= tolerance:
                rows = self._chain(moves).distribution(times, start=start)
                if (lost := float(rows[..., -1].max(initial=0))) <= tolerance:
                    return rows[..., :-1]
            # Where births outrun the states and a farther cut saves little, more is in vain.
            races = ticks > 1e100 or ticks > 1_000 * size > 4e6 + 2_000 * start
            speeds_up = moves[size - 1, size] > 2.1 * moves[size // 2 - 1, size // 2]
            if self.explodes is not False and races and speeds_up and 2 * lost > before:
                break
        raise ModelError(
            f"By t = {longest:g} the chain passes state {size:,} with probability at least "
            f"{lost:.3g}{', since it explodes' if self.explodes else ''}. Shorten t, raise "
            "tolerance, or use truncate(n_states)."
        )

    def sample(
        self, duration: float, *, start: int = 0, count: int | None = None, rng: Seed = None
    ) -> Any:
        """Simulate a `Path` exactly, or with `count` that many `Paths`.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.BirthDeath(0, 1).sample(100, start=3, rng=0).states.tolist()
        [3, 2, 1, 0]
        """
        duration = real_number(duration, "duration", least=0)
        starts, generator, walker = _starts(start, count), generator_of(rng), Walker(self)
        self._check_sample(duration, start, len(starts))

        def walk(
            states: Positions, length: int, rng: np.random.Generator
        ) -> tuple[Positions, Floats]:
            return walker.walk(states, length, rng), walker.finite._jumps[1]

        paths = simulate(walk, starts, duration, generator)
        return paths[0] if count is None else paths

    def _check_sample(self, duration: float, start: int, n_paths: int) -> None:
        """Refuse paths that would not fit in memory even if they kept to the slowest state."""
        jumps = cost = 0.0
        with suppress(ModelError):  # a plain function's values may end
            for size in doublings(start + 1):
                jumps = duration * float(row_sums(self._moves(size, leaks=True))[:-1].min())
                if (cost := n_paths * BYTES_PER_JUMP * (1 + jumps)) <= MAX_RESULT_BYTES:
                    return
        check_result_size(int(min(cost, 1e30)), f"A sample with at least {jumps:.3g} jumps a path")

    def _jump_rows(self, finite: CTMC) -> Rows:
        return finite._jumps[0]

    def _chain(self, moves: Matrix) -> CTMC:
        return CTMC.from_rates(moves, initial={0: 1})


def _surely_lost(moves: Graph, t: float, start: int) -> float:
    """Bound from below the chance of being in the last state, which absorbs, by `t`.

    For the time T of getting there, ``E exp(-s T) <= P(T <= t) + exp(-s t)``. That takes one linear
    solve, however many jumps the chain makes.
    """
    decay = 4.0  # s t
    spent = AbsorbingSystem(moves, decay / t).solve_left(np.eye(1, moves.shape[0], start)[0])
    return float(spent[-1] * decay / t - np.exp(-decay))


class RandomWalk(Ladder[MarkovChain]):
    """A chain in discrete time on 0, 1, 2, ..., which steps up, steps down or stays.

    Parameters
    ----------
    up, down : number, Rate, numpy Polynomial, or function of n
        The probabilities of each step. At 0, the walk stays instead of stepping down.

    Examples
    --------
    >>> import markovx as mx
    >>> [mx.RandomWalk(p, 0.4).recurrence for p in (0.3, 0.4, 0.6)]
    ['positive recurrent', 'null recurrent', 'transient']
    """

    _words = "up", "down"

    def __init__(self, up: Any, down: Any) -> None:
        super().__init__(up, down)
        if self._exact is None:
            return
        up, down = self._exact
        listed = max(len(up.table), len(down.table), 1)
        self._finite(listed, leaks=True)
        bottom = polynomials.times(up._bottom, down._bottom)
        room = polynomials.times(polynomials.minus(up._bottom, up._top), down._bottom)
        room = polynomials.minus(room, polynomials.times(down._top, up._bottom))
        # p and 1 - p, as floats, may exceed 1 by rounding.
        room = polynomials.minus(room, [-c / 10**15 for c in bottom])
        if (n := polynomials.first_negative(polynomials.times(room, bottom), listed)) is not None:
            raise _too_likely(n, float(up._exactly(n) + down._exactly(n)))

    @property
    def up(self) -> AnyRate:
        """The probability of a step up from each state."""
        return self._up

    @property
    def down(self) -> AnyRate:
        """The probability of a step down from each state."""
        return self._down

    def sample(
        self, length: int, *, start: int = 0, count: int | None = None, rng: Seed = None
    ) -> Positions:
        """Simulate a path of `length` states, the start included. `count` adds a leading axis.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.RandomWalk(1, 0).sample(4).tolist()
        [0, 1, 2, 3]
        """
        length, starts = whole_number(length, "length"), _starts(start, count)
        check_result_size(8 * len(starts) * length, "The sample")
        paths = Walker(self).walk(starts, length, generator_of(rng))
        return paths[0] if count is None else paths

    def _jump_rows(self, finite: MarkovChain) -> Rows:
        return finite._rows

    def _chain(self, moves: Matrix) -> MarkovChain:
        from scipy.sparse import diags_array

        leaving = row_sums(moves)
        if (excess := leaving > 1 + 2e-15).any():
            raise _too_likely(int(excess.argmax()), leaving[excess.argmax()])
        return MarkovChain(moves + diags_array(np.maximum(1 - leaving, 0)), initial={0: 1})


def _starts(start: int, count: int | None) -> Positions:
    if whole_number(start, "start") >= MAX_STATES:
        raise ValueError(f"start is {start:,}, but must be below {MAX_STATES:,}.")
    n_paths = 1 if count is None else whole_number(count, "count")
    check_result_size(BYTES_PER_JUMP * n_paths, "The sample")
    return np.full(n_paths, start, dtype=np.int32)


def _too_likely(n: int, total: float) -> ModelError:
    return ModelError(
        f"up and down add up to {total:.10g} at n = {n}, but are probabilities of one step. Lower "
        "them, or use BirthDeath for rates."
    )
