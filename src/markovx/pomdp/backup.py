"""The steps that solvers share, on batches of beliefs.

After action a and observation o, belief b becomes ``b'(t) ~ O(t, o) sum_s b(s) T(s, t)``.
A plan is an action and a successor for each observation. Its alpha vector is its worth in each
state, ``R(s) + discount sum_t T(s, t) sum_o O(t, o) successor_o(t)``. The point-based backup
(Pineau, Gordon and Thrun, 2003) builds the plan that is best at one belief.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from markovx._core.labelled import Floats
from markovx._core.threads import run_chunks
from markovx._kernels import widest_build
from markovx.pomdp.tables import Positions, Tables

_CHUNK_OPERATIONS = 1 << 22
_CHUNK_PRODUCTS = 1 << 26  # vectorised, so worth a sixteenth each


class Plans(NamedTuple):
    """Alpha vectors (K, N), their actions (K,) and, if known, their successors (K, O)."""

    alphas: Floats
    actions: Positions
    successors: Positions | None = None


def update(
    tables: Tables, beliefs: Floats, actions: Positions, observations: Positions
) -> tuple[Floats, Floats]:
    """Return the next beliefs and the observations' chances. An impossible one gives zeros."""
    after, chances = np.zeros(beliefs.shape), np.empty(len(beliefs))
    step = widest_build("backup").update
    _in_chunks(
        lambda i: step(tables, beliefs[i], actions[i], observations[i], after[i], chances[i]),
        len(beliefs),
        _CHUNK_OPERATIONS // _cost_of_action(tables),
        "Updating",
    )
    return after, chances


def lay_out(alphas: Floats) -> Any:
    """Return alpha vectors in the form that `best_at` and `choose_plans` search."""
    return widest_build("backup").Vectors(alphas)


def best_at(vectors: Any, beliefs: Floats) -> tuple[Positions, Floats]:
    """Return the position and the value of the best vector at each belief."""
    choices, values = np.empty(len(beliefs), dtype=np.int32), np.empty(len(beliefs))
    _in_chunks(
        lambda i: vectors.best(beliefs[i], choices[i], values[i]),
        len(beliefs),
        _CHUNK_PRODUCTS // (beliefs.shape[1] * (vectors.count + 64)),
        "Choosing",
    )
    return choices, values


def choose_plans(tables: Tables, vectors: Any, beliefs: Floats) -> tuple[Positions, Positions]:
    """Return the action and the successors of the best plan at each belief."""
    actions = np.zeros(len(beliefs), dtype=np.int32)
    successors = np.zeros((len(beliefs), tables.n_observations), dtype=np.int32)
    _in_chunks(
        lambda i: vectors.choose_plans(tables, beliefs[i], actions[i], successors[i]),
        len(beliefs),
        backups_per_chunk(tables, vectors.count),
        "Backing up",
    )
    return actions, successors


def follow(tables: Tables, alphas: Floats, actions: Positions, successors: Positions) -> Floats:
    """Return the alpha vectors of plans whose successors are among `alphas`."""
    out = np.empty((len(actions), tables.n_states))
    step = widest_build("backup").follow
    _in_chunks(
        lambda i: step(tables, alphas, actions[i], successors[i], out[i]),
        len(actions),
        _CHUNK_OPERATIONS // _cost_of_action(tables),
        "Backing up",
    )
    return out


def back_up(tables: Tables, alphas: Floats, beliefs: Floats) -> Plans:
    """Return the best plan at each belief."""
    actions, successors = choose_plans(tables, lay_out(alphas), beliefs)
    return Plans(follow(tables, alphas, actions, successors), actions, successors)


def backups_per_chunk(tables: Tables, n_vectors: int) -> int:
    """Return how many backups take a few milliseconds."""
    return max(
        1, _CHUNK_PRODUCTS // (tables.signals.nnz * (n_vectors + 64) + 16 * tables.moves.nnz)
    )


def _cost_of_action(tables: Tables) -> int:
    return (tables.moves.nnz + tables.signals.nnz) // tables.n_actions


def _in_chunks(work: Callable[[slice], None], count: int, size: int, description: str) -> None:
    size = max(size, 1)
    run_chunks(
        lambda chunk: work(slice(chunk * size, (chunk + 1) * size)),
        -(-count // size),
        description=description,
    )
