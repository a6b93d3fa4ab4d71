"""Runs of a policy: states of shape (K, steps + 1), and actions of shape (K, steps)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from markovx._core.labelled import Floats, Matrix
from markovx._core.progress import progress
from markovx._core.sampling import Positions, Rows, new_seed
from markovx._core.threads import run_chunks
from markovx._kernels.experience import Actor
from markovx.chain.graphs import Graph, as_graph, sources_of
from markovx.mdp.bellman import Policy
from markovx.mdp.multistep import Course
from markovx.mdp.structure import Moves

# From the matrices, the first states and the number of steps.
Walk: TypeAlias = Callable[
    [Sequence[Matrix], Positions, int, "np.random.Generator"], tuple[Positions, Positions]
]

_CHUNK_STEPS = 1 << 18


def rows_of(graph: Graph) -> Rows:
    """Return a sampler of a sparse matrix's rows."""
    return Rows(sources_of(graph).astype(np.intp), graph.indices.astype(np.intp), graph.data)


def discounted(rewards: Floats, discount: float) -> Floats:
    """Return the discounted sum of each row."""
    steps = rewards.shape[1]
    if 0 < discount < 1:
        # Powers that underflow add nothing, and take longer than the simulation.
        steps = min(steps, int(np.log(np.finfo(np.float64).tiny) / np.log(discount)) + 1)
    return rewards[:, :steps] @ discount ** np.arange(steps)


def stacked(policies: Sequence[Graph]) -> Graph:
    """Return options' policies one below another. Each covers the choices before its own option."""
    from scipy.sparse import csr_array, vstack

    shape = policies[-1].shape
    return as_graph(vstack([csr_array((p.data, p.indices, p.indptr), shape) for p in policies]))


def walk(
    weights: Floats,
    matrices: Sequence[Matrix],
    starts: Positions,
    steps: int,
    rng: np.random.Generator,
) -> tuple[Positions, Positions]:
    """Run a policy of shape (N, A), as a chain of states and (state, action) pairs in turn."""
    from scipy.sparse import block_array, csr_array, vstack

    n = len(weights)
    actions, states = np.nonzero(weights.T)
    choosing = csr_array((weights[states, actions], (states, np.arange(len(states)))))
    moving = vstack(
        [as_graph(m[weights[:, a] > 0]) for a, m in enumerate(matrices) if weights[:, a].any()]
    )
    graph = as_graph(block_array([[None, choosing], [moving, None]], format="csr"))
    paths = rows_of(graph).walk(starts, 2 * steps + 1, rng)
    return paths[:, ::2].copy(), actions.astype(np.int32)[paths[:, 1::2] - n]


def walk_in_time(
    policy: Policy,
    matrices: Sequence[Matrix],
    starts: Positions,
    steps: int,
    rng: np.random.Generator,
) -> tuple[Positions, Positions]:
    """Run a policy of shape (steps, N)."""
    n = policy.shape[1]
    states, actions = (
        np.empty((steps + 1, len(starts)), np.int32),
        np.empty((steps, len(starts)), np.int32),
    )
    states[0], sampler = starts, rows_of(Moves(matrices).rows)
    with progress(steps, "Sampling", "step") as advance:
        for t in range(steps):
            actions[t] = policy[t, states[t]]
            states[t + 1] = sampler.draw(actions[t] * n + states[t], rng)
            advance(1)
    return states.T, actions.T


def walk_with_options(
    weights: Floats,
    courses: Sequence[Course],
    matrices: Sequence[Matrix],
    starts: Positions,
    steps: int,
    rng: np.random.Generator,
) -> tuple[Positions, Positions]:
    """Run a policy of shape (N, A + O), as one more option, which never stops."""
    moves = rows_of(Moves(matrices).rows).sampler
    policies = rows_of(
        stacked([*(course.choices for course in courses), as_graph(weights)])
    ).sampler
    stops = np.array([*(course.stops for course in courses), np.zeros(len(weights))])
    states, actions = (np.empty((len(starts), width), np.int32) for width in (steps + 1, steps))
    states[:, 0] = starts
    height = max(_CHUNK_STEPS // (steps + 1), 1)
    seeds = [new_seed(rng) for _ in range(0, len(starts), height)]

    def work(chunk: int) -> None:
        runs = slice(chunk * height, (chunk + 1) * height)
        Actor(moves, policies, stops, len(matrices), seeds[chunk]).walk(states[runs], actions[runs])

    run_chunks(work, len(seeds), description="Sampling")
    return states, actions
