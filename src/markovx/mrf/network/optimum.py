"""The most probable configuration, where a junction tree is not the way to it.

A binary pairwise network whose factors all attract, perhaps after swapping some variables' values,
is solved by one minimum cut at any width (Kolmogorov and Zabih, 2004). Otherwise the answer is the
best of max-product's and of several annealed chains', each improved until no variable gains alone.
Then sets of variables, as large as a cheap junction tree allows, move to their best together.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from markovx._core.progress import progress
from markovx._kernels.graph_types import Sites
from markovx._kernels.layout import Floats
from markovx.mrf.cut import best_subset
from markovx.mrf.graph import Graph
from markovx.mrf.network.chains import Chains, whole_groups
from markovx.mrf.network.junction import Messages
from markovx.mrf.network.ordering import quick_tree
from markovx.mrf.network.starts import possible_state
from markovx.mrf.network.tables import UNKNOWN, Product, Tables

_ANNEALING_WORK = 1 << 26  # look-ups in each chain
_SWEEPS = 30, 2000
_HOT, _COLD, _FROZEN = 0.5, 30.0, 1e12  # beta, times a typical factor's range
_MOST_CHAINS = 32
_FREE = np.int32(UNKNOWN)
_MOST_QUENCHES = 100
_MOVING_WORK = 1 << 25  # entries of the model, over all the joint moves
_MOVES = 4, 2000
_PATIENCE = 60  # joint moves without a gain
_MOVE_ENTRIES = 1 << 8  # of a joint move's cliques, for each variable
_MOST_RANGE = 1 << 10
_ROUNDING = 8 * np.finfo(float).eps


def by_cut(product: Product) -> Sites | None:
    """Return a best configuration, if a cut can find one. It is impossible only if all are."""
    tables, logs = product.tables, product.logs
    if not tables.is_binary_pairwise:
        return None
    depth = 1 + product.spread * (len(tables.arities) if product.has_zeros else 1)
    while (state := _cut(tables, np.maximum(logs, -depth))) is not None:
        # No best configuration has an entry below this one's score. Left as they are, entries
        # that are far lower would round the others away.
        enough = 1 - 2 * float(tables.scores(logs, state[np.newaxis])[0])
        if depth <= _MOST_RANGE * enough:
            break
        depth = enough
    return state


def _cut(tables: Tables, logs: Floats) -> Sites | None:
    from scipy.sparse import coo_array

    n = tables.n_variables
    singles, pairs = (np.flatnonzero(tables.arities == arity) for arity in (1, 2))
    off, on = logs[tables.offsets[singles] + np.arange(2)[:, np.newaxis]]
    neither, second, first, both = logs[tables.offsets[pairs] + np.arange(4)[:, np.newaxis]]
    rows, columns = tables.members[tables.starts[pairs] + np.arange(2)[:, np.newaxis]]
    # A pair's table is a gain for each of its variables, less a cost if they differ.
    costs = ((neither + both) - (first + second)) / 2
    costs[abs(costs) <= _ROUNDING * (1 - neither - both - first - second)] = 0
    gains = np.zeros(n)
    gains += np.bincount(tables.members[tables.starts[singles]], on - off, n)
    gains += np.bincount(rows, ((first + both) - (neither + second)) / 2, n)
    gains += np.bincount(columns, ((second + both) - (neither + first)) / 2, n)
    one_way = coo_array((costs, (rows, columns)), shape=(n, n)).tocsr()
    graph = Graph.of_matrix((one_way + one_way.T).sorted_indices())
    if (swapped := graph.satisfying_labels()) is None:
        return None
    chosen = best_subset(graph, np.where(swapped, -gains, gains), abs(graph.weights))
    return (chosen ^ swapped).astype(np.int32)


def by_quenching(product: Product, beliefs: Floats) -> Sites:
    """Return max-product's configuration, improved until no variable gains alone."""
    rng = np.random.default_rng(0)
    states = _quenched(_copies(product, possible_state(product, rng, beliefs), 1, rng), product)
    best: Sites = states[product.log_weights(states).argmax()]
    return best


def by_search(product: Product, beliefs: Floats, most_moves: int | None) -> tuple[Sites, int, bool]:
    """Return the best configuration found, the joint moves made, and whether gains had ceased.

    The seed is fixed.
    """
    tables, rng, start = product.tables, np.random.default_rng(0), by_quenching(product, beliefs)
    sweeps = _ANNEALING_WORK // int(tables.sizes[tables.members].sum() + 1)
    chains = _copies(product, start, min(sweeps // _SWEEPS[1] + 1, _MOST_CHAINS), rng)
    chains.sweep(np.geomspace(_HOT, _COLD, np.clip(sweeps, *_SWEEPS)) / _typical_range(product))
    states = np.vstack([start, _quenched(chains, product)])
    states = states[np.argsort(-product.log_weights(states), kind="stable")]
    if most_moves is None:
        most_moves = int(np.clip(_MOVING_WORK // (len(product.logs) + len(start)), *_MOVES))
    return _moved_jointly(product, states, most_moves, rng)


def _moved_jointly(
    product: Product, states: Sites, most_moves: int, rng: np.random.Generator
) -> tuple[Sites, int, bool]:
    """Improve the first state: where it differs from each of the others, and then at random."""
    best: Sites = states[0]
    share, n_idle, n = 0.4, 0, product.tables.n_variables
    score = product.log_weights(states[:1])[0]

    def move(is_held: NDArray[np.bool_]) -> bool:
        """Solve for the other variables, and return whether they were few enough."""
        nonlocal best, score, n_idle
        rest = Product.given(product.tables, product.logs, np.where(is_held, best, _FREE))
        tree = quick_tree(rest.tables, _MOVE_ENTRIES * n + len(product.logs))
        n_idle += 1
        if tree is not None:
            moved = np.where(is_held, best, Messages(rest, tree, maximize=True).best())
            if (found := product.log_weights(moved[np.newaxis])[0]) > score:
                best, score, n_idle = moved, found, 0
        return tree is not None

    for other in states[1:most_moves]:
        move(other == best)
    n_moves = n_idle = 0
    with progress(most_moves, "Improving", "move") as advance:
        while n_moves < most_moves and n_idle < _PATIENCE:
            share += -0.1 * share if move(rng.random(n) < share) else 0.3 * min(share, 1 - share)
            n_moves += 1
            advance(1)
    return best, n_moves, n_idle == _PATIENCE


def _copies(product: Product, state: Sites, count: int, rng: np.random.Generator) -> Chains:
    starts = np.tile(state, (whole_groups(count, product.tables), 1))
    return Chains(product.tables, product.logs, starts, rng)


def _typical_range(product: Product) -> float:
    finite = np.nan_to_num(product.logs, neginf=0)
    ranges = -np.minimum.reduceat(finite, product.tables.offsets[:-1])
    return float(np.median(ranges[ranges > 0])) if ranges.any() else 1.0


def _quenched(chains: Chains, product: Product) -> Sites:
    """Move each variable to its best value, until no chain gains."""
    betas = np.full(2, _FROZEN / _typical_range(product))
    for _ in range(_MOST_QUENCHES):
        scores = chains.sweep(betas)[0]
        if (scores[:, 1] <= scores[:, 0]).all():
            break
    return chains.states
