"""Runs of a policy, as walks that alternate between states and (state, action) pairs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from markovx._core.labelled import Floats, Matrix
from markovx._core.progress import progress
from markovx._core.sampling import Positions, Rows
from markovx.chain.graphs import Graph, as_graph, sources_of
from markovx.mdp.bellman import Policy


def rows_of(graph: Graph) -> Rows:
    """Return a sampler of a sparse matrix's rows."""
    return Rows(sources_of(graph).astype(np.intp), graph.indices.astype(np.intp), graph.data)


def walk(
    matrices: Sequence[Matrix],
    weights: Floats,
    starts: Positions,
    steps: int,
    rng: np.random.Generator,
) -> tuple[Positions, Positions]:
    """Return the states, of shape (K, steps + 1), and the actions, of shape (K, steps)."""
    from scipy.sparse import block_array, csr_array, vstack

    n = len(weights)
    actions, states = np.nonzero(weights.T)
    choosing = csr_array((weights[states, actions], (states, np.arange(len(states)))))
    moving = vstack([as_graph(m[weights[:, a] > 0]) for a, m in enumerate(matrices)])
    graph = as_graph(block_array([[None, choosing], [moving, None]], format="csr"))
    paths = rows_of(graph).walk(starts, 2 * steps + 1, rng)
    return paths[:, ::2].copy(), actions.astype(np.int32)[paths[:, 1::2] - n]


def walk_in_time(
    moves: Graph, policy: Policy, starts: Positions, rng: np.random.Generator
) -> tuple[Positions, Positions]:
    """Do the same for a policy of shape (steps, N). Row ``a * N + s`` of `moves` is a pair's."""
    steps, n = policy.shape
    states, actions = (
        np.empty((steps + 1, len(starts)), np.int32),
        np.empty((steps, len(starts)), np.int32),
    )
    states[0], sampler = starts, rows_of(moves)
    with progress(steps, "Sampling", "step") as advance:
        for t in range(steps):
            actions[t] = policy[t, states[t]]
            states[t + 1] = sampler.draw(actions[t] * n + states[t], rng)
            advance(1)
    return states.T, actions.T
