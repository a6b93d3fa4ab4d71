"""The Bellman operator ``(T v)(s) = max over a of r(s, a) + discount * P(s, a) . v``, threaded.

Everything here maximises, on positions rather than names. An action that is not allowed has a
reward of ``-inf``. The exact model is the one whose rows are scaled to sum to exactly 1.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import ModelError
from markovx._core.labelled import Floats, Matrix
from markovx._core.threads import run_chunks
from markovx._kernels import build_of

if TYPE_CHECKING:
    from markovx._kernels.bellman import Backups

T = TypeVar("T")
Policy = NDArray[np.int32]

EPSILON = float(np.finfo(np.float64).eps)
# About half a millisecond of multiply-adds.
_CHUNK_ENTRIES = 1 << 20


class Backup(NamedTuple):
    """Values after a backup, and the least and the greatest change that it made."""

    values: Floats
    low: float
    high: float

    @property
    def span(self) -> float:
        """The width of the range of changes."""
        return self.high - self.low


class Bellman:
    """The operator of some matrices, all dense or all CSR, and of rewards of shape (N, A)."""

    def __init__(self, matrices: Sequence[Matrix], rewards: Floats, discount: float) -> None:
        self.matrices, self.rewards, self.discount = matrices, rewards, discount
        self.n_states, self.n_actions = rewards.shape
        self.is_dense = isinstance(matrices[0], np.ndarray)
        self.n_entries = sum(int(matrix.size) for matrix in matrices)
        self.kernel: Backups = build_of("bellman", self.n_states).Backups(
            [_arrays(matrix) for matrix in matrices], rewards, discount
        )

    def q_values(self, values: Floats) -> Floats:
        """Return the backup of every action, of shape (N, A)."""
        q = np.empty(self.rewards.shape)
        self.over_states(lambda *span: self.kernel.q_values(values, q, *span), self.n_entries)
        return q

    def follow(self, values: Floats, policy: Policy) -> Backup:
        """Back up each state's own action."""
        out = np.empty(self.n_states)
        changes = self.over_states(
            lambda *span: self.kernel.follow(values, out, policy, *span),
            self.n_entries // self.n_actions,
        )
        return _merged(out, changes)

    def rewards_of(self, policy: Policy) -> Floats:
        """Return the reward of each state's action."""
        return self.rewards[np.arange(self.n_states), policy]

    def matrix_of(self, policy: Policy) -> Matrix:
        """Return the transitions of each state's action."""
        groups = [np.flatnonzero(policy == a) for a in range(self.n_actions)]
        parts: list[Any] = [m[states] for m, states in zip(self.matrices, groups, strict=True)]
        places = np.argsort(np.concatenate(groups))
        if self.is_dense:
            return np.concatenate(parts)[places]
        from scipy.sparse import vstack

        matrix: Matrix = vstack(parts, format="csr")[places]
        return matrix

    def noise(self, values: Floats) -> float:
        """Bound the rounding error in the backup of `values`, by any action that could be best."""
        return self._relative_error * magnitude(values)

    def over_states(self, work: Callable[[int, int], T], n_entries: int) -> list[T]:
        """Run `work` on ranges of states that together read about `n_entries` numbers."""
        n_chunks = min(max(n_entries // _CHUNK_ENTRIES, 1), self.n_states)
        spans = list(pairwise(self.n_states * i // n_chunks for i in range(n_chunks + 1)))
        return run_chunks(lambda i: work(*spans[i]), n_chunks, description="Backing up")

    @cached_property
    def _relative_error(self) -> float:
        # A row of k entries sums to 1 within k epsilons, and its product rounds k times by half.
        longest = max(
            m.shape[1] if isinstance(m, np.ndarray) else int(np.diff(m.indptr).max())
            for m in self.matrices
        )
        return (2 * longest + 4) * EPSILON


class Greedy:
    """Applies the operator again and again, and keeps the policy that attains it.

    A Q-value cannot rise by more than the discount times the greatest rise of a value. So its last
    computed value gives it a ceiling, and it is skipped while that is below the best (Hastings's
    test). The result is the same as if none were skipped.
    """

    def __init__(self, bellman: Bellman, policy: Policy | None = None) -> None:
        self._bellman = bellman
        self.policy = bellman.rewards.argmax(axis=1).astype(np.int32) if policy is None else policy
        self._ceilings = bellman.rewards.copy()
        self._previous = np.zeros(bellman.n_states)
        self._drift = 0.0

    def improve(self, values: Floats, slack: float = 0.0) -> Backup:
        """Back up `values`, and switch to actions that are better by more than `slack`."""
        bellman, out = self._bellman, np.empty(len(values))
        rise = float(np.subtract(values, self._previous, out=out).max())
        self._drift += bellman.discount * rise + 4 * EPSILON * abs(self._drift)
        self._drift += 2 * (bellman.noise(values) + bellman.noise(self._previous))
        self._previous[:] = values
        changes = bellman.over_states(
            lambda *span: bellman.kernel.improve(
                values, out, self.policy, self._ceilings, self._drift, slack, *span
            ),
            bellman.n_entries,
        )
        return _merged(out, changes)


def magnitude(values: Floats) -> float:
    """Return the greatest absolute value."""
    return float(max(values.max(), -values.min()))


def centered(values: Floats) -> Floats:
    """Return values shifted to lie evenly about 0, where they round least."""
    shifted: Floats = values - (values.max() / 2 + values.min() / 2)
    return shifted


def _merged(values: Floats, changes: list[tuple[float, float]]) -> Backup:
    lows, highs = zip(*changes, strict=True)
    return Backup(values, min(lows), max(highs))


def _arrays(matrix: Matrix) -> tuple[Floats, Policy | None, Policy | None]:
    if isinstance(matrix, np.ndarray):
        return np.ascontiguousarray(matrix), None, None
    if matrix.nnz >= 2**31:
        raise ModelError(f"An action has {matrix.nnz:,} transitions; the limit is 2**31 - 1.")
    return matrix.data, np.asarray(matrix.indptr, np.int32), np.asarray(matrix.indices, np.int32)
