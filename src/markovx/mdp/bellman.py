"""The Bellman operator ``(T v)(s) = max over a of r(s, a) + discount * P(s, a) . v``, threaded.

Everything here maximises, on positions rather than names. An action that is not allowed has a
reward of ``-inf``. The exact model is the one whose rows are scaled to sum to exactly 1.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import ModelError
from markovx._core.labelled import Floats, Matrix
from markovx._core.threads import run_chunks
from markovx._kernels import build_of
from markovx.chain.graphs import Mask, as_graph

if TYPE_CHECKING:
    from markovx._kernels.bellman import Backups, PolicyRows

T = TypeVar("T")
Policy = NDArray[np.int32]

EPSILON = float(np.finfo(np.float64).eps)
# At most half a millisecond of multiply-adds.
_CHUNK_ENTRIES = 1 << 19
# Keeping ceilings costs as much as so many entries for each state, and so many for each backup.
_CEILING_COST, _CEILING_OVERHEAD = 16, 50_000
_LEAST_SPARSE_STATES = 200
_MOST_SPARSE_DENSITY = 0.05


class Backup(NamedTuple):
    """Values after a backup, and the least and the greatest change that it made."""

    values: Floats
    low: float
    high: float

    @property
    def span(self) -> float:
        """The width of the range of changes."""
        return self.high - self.low

    @property
    def middle(self) -> float:
        """The middle of that range."""
        return (self.low + self.high) / 2


class Bellman:
    """The operator of some matrices, all dense or all CSR, and of rewards of shape (N, A)."""

    def __init__(self, matrices: Sequence[Matrix], rewards: Floats, discount: float) -> None:
        self.matrices, self.rewards, self.discount = matrices, rewards, discount
        self.n_states, self.n_actions = rewards.shape
        self.is_dense = isinstance(matrices[0], np.ndarray)
        self.n_entries = sum(int(matrix.size) for matrix in matrices)
        self.build = build_of("bellman", self.n_states)
        self.arrays = [_arrays(matrix) for matrix in matrices]
        self.kernel: Backups = self.build.Backups(self.arrays, rewards, discount)

    def at_discount(self, discount: float) -> Bellman:
        """Return the operator with another discount."""
        return Bellman(self.matrices, self.rewards, discount)

    def ending_at(self, states: Mask) -> Bellman:
        """Return the operator in which these states are never left, and earn nothing."""
        from scipy.sparse import diags_array

        staying, moving = diags_array(states.astype(np.float64)), ~states[:, np.newaxis]
        matrices = [as_graph(as_graph(m) * moving + staying) for m in self.matrices]
        rewards = np.where(moving | np.isinf(self.rewards), self.rewards, 0.0)
        return Bellman(matrices, rewards, self.discount)

    def q_values(self, values: Floats) -> Floats:
        """Return the backup of every action, of shape (N, A)."""
        q = np.empty(self.rewards.shape)
        self.over_states(lambda *span: self.kernel.q_values(values, q, *span), self.n_entries)
        return q

    def myopic(self, ceilings: NDArray[np.float32] | None = None) -> tuple[Floats, Policy]:
        """Return each state's best reward, and the first action that earns it."""
        best, policy = np.empty(self.n_states), np.empty(self.n_states, np.int32)
        self.over_states(partial(self.kernel.start, best, policy, ceilings), self.rewards.size)
        return best, policy

    def rewards_of(self, policy: Policy) -> Floats:
        """Return the reward of each state's action."""
        return self.rewards.take(np.arange(0, self.rewards.size, self.n_actions) + policy)

    def matrix_of(self, policy: Policy) -> Matrix:
        """Return the transitions of each state's action."""
        used = np.flatnonzero(np.bincount(policy)).tolist()
        groups = [np.flatnonzero(policy == a) for a in used]
        parts: list[Any] = [self.matrices[a][rows] for a, rows in zip(used, groups, strict=True)]
        places = np.argsort(np.concatenate(groups), kind="stable")
        if self.is_dense:
            return np.concatenate(parts)[places]
        from scipy.sparse import vstack

        matrix: Matrix = vstack(parts, format="csr")[places]
        return matrix

    def noise(self, values: Floats) -> float:
        """Bound the rounding error in the backup of `values`, by any action that could be best."""
        return self.relative_noise * magnitude(values)

    @cached_property
    def relative_noise(self) -> float:
        """That bound, for values of at most 1."""
        longest = self.n_states if self.slots is None else int(np.diff(self.slots).max())
        # A row of k entries sums to 1 within k epsilons, and its product rounds k times by half.
        return (2 * longest + 4) * EPSILON

    def over_states(self, work: Callable[[int, int], T], n_entries: int) -> list[T]:
        """Run `work` on ranges of states that together read about `n_entries` numbers."""
        if n_entries < _CHUNK_ENTRIES:
            return [work(0, self.n_states)]
        # A power of two divides evenly among the usual numbers of threads.
        n_chunks = min(1 << (n_entries // _CHUNK_ENTRIES).bit_length(), self.n_states)
        spans = list(pairwise(self.n_states * i // n_chunks for i in range(n_chunks + 1)))
        return run_chunks(lambda i: work(*spans[i]), n_chunks, description="Backing up")

    @cached_property
    def slots(self) -> Policy | None:
        """Where each state starts if each has room for its longest row. None if they are dense."""
        if self.is_dense:
            return None
        sizes = np.zeros(self.n_states + 1, np.int32)
        matrix: Any
        for matrix in self.matrices:
            np.maximum(sizes[1:], np.diff(matrix.indptr), out=sizes[1:])
        _check_size(int(sizes.sum()), "A policy")
        return sizes.cumsum(dtype=np.int32)


class Follower:
    """Backs up values by one policy, whose rows it keeps together, for speed."""

    def __init__(self, bellman: Bellman, policy: Policy) -> None:
        self.bellman, self.policy = bellman, policy
        self._rows: PolicyRows = bellman.build.PolicyRows(bellman.kernel, bellman.slots)
        self._n_entries = bellman.n_entries // bellman.n_actions
        self._is_stale = True

    def refresh(self) -> None:
        """Note that `policy` was changed in place."""
        self._is_stale = True

    def follow(self, values: Floats) -> Backup:
        """Back up each state's own action."""
        if self._is_stale:
            self.bellman.over_states(partial(self._rows.take_up, self.policy), self._n_entries)
            self._is_stale = False
        out = np.empty(len(values))
        work = partial(self._rows.follow, values, out)
        return _merged(out, self.bellman.over_states(work, self._n_entries))


class Greedy(Follower):
    """Applies the operator again and again, and follows the policy that attains it.

    A Q-value cannot rise by more than the discount times the greatest rise of a value. So its last
    computed value gives it a ceiling, and it is skipped while that is below the best (Hastings's
    test). The result is the same as if none were skipped.
    """

    def __init__(self, bellman: Bellman, policy: Policy | None = None) -> None:
        spares = bellman.n_entries > _CEILING_COST * bellman.n_states + _CEILING_OVERHEAD
        self._ceilings = np.empty(bellman.rewards.shape, np.float32) if spares else None
        best, myopic = bellman.myopic(self._ceilings)
        self.first = Backup(best, float(best.min()), float(best.max()))  # the backup of zeros
        self._previous, self._drift = np.zeros(bellman.n_states), 0.0
        super().__init__(bellman, myopic if policy is None else policy)

    def improve(self, values: Floats, slack: float = 0.0) -> Backup:
        """Back up `values`, and switch to actions that are better by more than `slack`."""
        bellman, policy = self.bellman, self.policy
        if self._ceilings is None:
            out = np.empty(len(values))
            work = partial(bellman.kernel.improve, values, out, policy, slack)
            changes = bellman.over_states(work, bellman.n_entries)
        else:
            out, drift = self.follow(values).values, self._drift_to(values)
            work = partial(
                bellman.kernel.challenge, values, out, policy, self._ceilings, drift, slack
            )
            changes = bellman.over_states(work, bellman.n_entries // 4)
        self.refresh()
        return _merged(out, changes)

    def _drift_to(self, values: Floats) -> float:
        """Return the most that any Q-value has risen since the first backup."""
        bellman, previous = self.bellman, self._previous
        self._drift += 2 * (bellman.noise(values) + bellman.noise(previous))
        rise = float(np.subtract(values, previous, out=previous).max())
        self._drift += bellman.discount * rise + 4 * EPSILON * abs(self._drift)
        previous[:] = values
        return self._drift


def compact(matrices: Sequence[Matrix]) -> Sequence[Matrix]:
    """Return the matrices in CSR form if they are large, dense, and to judge by a sample, empty."""
    first = matrices[0]
    if not isinstance(first, np.ndarray) or len(first) < _LEAST_SPARSE_STATES:
        return matrices
    middle = len(first) // 2
    sample = np.array([matrix[middle - 1 : middle + 1] for matrix in matrices])
    is_thin = np.count_nonzero(sample) < _MOST_SPARSE_DENSITY * sample.size
    return list(map(as_graph, matrices)) if is_thin else matrices


def magnitude(values: Floats) -> float:
    """Return the greatest absolute value."""
    return float(max(values.max(), -values.min()))


def centered(values: Floats) -> Floats:
    """Return values shifted to lie evenly about 0, where they round least."""
    shifted: Floats = values - (values.max() / 2 + values.min() / 2)
    return shifted


def _merged(values: Floats, changes: list[tuple[float, float]]) -> Backup:
    if len(changes) == 1:
        return Backup(values, *changes[0])
    lows, highs = zip(*changes, strict=True)
    return Backup(values, min(lows), max(highs))


def _check_size(n_entries: int, what: str) -> None:
    if n_entries >= 2**31:
        raise ModelError(f"{what} has {n_entries:,} transitions, but the limit is 2**31 - 1.")


def _arrays(matrix: Matrix) -> tuple[Floats, Policy | None, Policy | None]:
    if isinstance(matrix, np.ndarray):
        return np.ascontiguousarray(matrix), None, None
    _check_size(matrix.nnz, "An action")
    return matrix.data, np.asarray(matrix.indptr, np.int32), np.asarray(matrix.indices, np.int32)
