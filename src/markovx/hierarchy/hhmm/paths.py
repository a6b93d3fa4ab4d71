"""Nested paths: flat paths together with the edge of each move."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.encoding import Encoder
from markovx._core.errors import DataError
from markovx._core.kinds import is_masked
from markovx._core.names import Names
from markovx._core.observations import Observations
from markovx._kernels.layout import Indices
from markovx.hierarchy.hhmm.flat import Flat
from markovx.hierarchy.hhmm.results import OPEN, NestedDecoding, Outline
from markovx.hmm.batch import OnImpossible
from markovx.hmm.best_paths import best_paths
from markovx.hmm.engine import log
from markovx.hmm.given_paths import read_paths
from markovx.hmm.path_score import path_log_prob, positions_log_prob

Path = NDArray[np.int32]
Cuts = NDArray[np.int16]
Found = tuple[float, Path, Cuts]

_CHUNK_STEPS = 1 << 15


def choose_cuts(
    flat: Flat, path: Path, offsets: Indices, rng: np.random.Generator | None = None
) -> Cuts:
    """Return the cut after each step of some flat paths, end to end: the best, or a drawn one."""
    path, cuts, by_edge = np.asarray(path), np.empty(len(path), np.int16), flat.expansion.cuts
    if rng is None:
        best = by_edge[flat.best_edges]
        for start in range(0, len(path) - 1, _CHUNK_STEPS):
            pairs = flat.pairs(path[start : start + _CHUNK_STEPS + 1])
            cuts[start : start + len(pairs)] = best.take(pairs)
    else:
        cuts[:-1] = by_edge.take(flat.draw_edges(flat.pairs(path), rng))
    cuts[offsets[offsets > 0] - 1] = OPEN if flat.expansion.censored else flat.expansion.last_cut
    return cuts


def leaves_of(flat: Flat, path: Path) -> Path:
    """Return the way down of each flat state, with the mask of `path`."""
    leaves = flat.expansion.leaves
    if leaves.is_trivial:
        return path
    found = leaves.of_state.astype(np.int32).take(np.asarray(path))
    return np.ma.MaskedArray(found, np.ma.getmask(path)) if is_masked(path) else found


def with_ages(flat: Flat, leaves: Path, cuts: Cuts, offsets: Indices) -> Indices:
    """Return the flat path of a nested one. A clock stops at its last age."""
    expansion = flat.expansion
    firsts = expansion.firsts.take(leaves)
    path, before = firsts.copy(), np.roll(cuts, 1)
    before[offsets[offsets < len(cuts)]] = 0
    for level in np.flatnonzero(expansion.oldest.any(axis=1)):
        ticks = np.cumsum(before == 2 * level + 2)
        ages = ticks - np.maximum.accumulate(np.where(before < 2 * level + 2, ticks, 0))
        path += np.minimum(ages, expansion.oldest[level, firsts]) * expansion.strides[level, firsts]
    return path


def nested_log_prob(flat: Flat, data: Observations, path: NDArray[Any], cuts: Cuts) -> Any:
    """Return the joint log probability of each sequence, its flat path and its cuts."""
    expansion, totals = flat.expansion, positions_log_prob(flat.engine, data, path)
    # Within a pair, edges are in order of falling cuts.
    keys = expansion.pair_of * (OPEN + 1) + (OPEN - expansion.cuts)
    wanted = flat.pairs(np.asarray(path)) * (OPEN + 1) + (OPEN - cuts[:-1])
    edges = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    terms = np.append(log(flat.shares[edges] * (keys[edges] == wanted)), 0)
    filled = np.flatnonzero(data.lengths)
    terms[data.offsets[filled + 1] - 1] = 0
    shares = np.zeros(len(data.lengths))
    shares[filled] = np.add.reduceat(terms, data.offsets[filled])
    return totals + data.by_sequence(shares)


def scorer(outline: Outline, x: Any, data: Observations, path: Any) -> Callable[[Flat], Any]:
    """Return what scores a user's path, a `NestedDecoding` or tuples of names, on a flat form."""
    if not isinstance(path, NestedDecoding):
        given, encoder = read_paths(path, x, data, "the path"), Encoder(outline.states)

        def by_names(flat: Flat) -> Any:
            if not flat.expansion.leaves.is_trivial:
                raise DataError(
                    "Names do not say where each visit ends, which durations need. Give a "
                    "NestedDecoding, as from viterbi or sample_paths(nested=True)."
                )
            return path_log_prob(flat.engine, data, given, encoder)

        return by_names
    if path._outline.states != outline.states:
        raise DataError(
            f"The path has the states {path._outline.states}, but the model has {outline.states}. "
            "Give a decoding of the same hierarchy."
        )
    read = [read_paths(part, x, data, "the path") for part in (path.indices, path._cuts)]
    leaves, cuts = (np.asanyarray(part.sequences(0, len(data.lengths))) for part in read)
    if np.ma.is_masked(leaves):
        raise DataError("The path has masked steps. Leave out the impossible sequences.")
    leaves, cuts = np.asarray(leaves, np.int32), np.asarray(cuts, np.int16)
    return lambda flat: nested_log_prob(
        flat, data, with_ages(flat, leaves, cuts, data.offsets), cuts
    )


def best_nested_paths(
    flat: Flat, data: Observations, k: int, on_impossible: OnImpossible
) -> list[list[Found]]:
    """Return each sequence's `k` best nested paths. Their flat paths are among the `k` best."""
    found = best_paths(
        flat.best_engine, data, k, Names(None, flat.n_states, "state"), on_impossible
    )
    merged = (
        heapq.merge(*(_variants(flat, d.indices, d.log_prob) for d in own), key=lambda v: -v[0])
        for own in (found if data.is_batch else [found])
    )
    return [list(islice(variants, k)) for variants in merged]


def _variants(flat: Flat, path: Path, log_prob: float) -> Iterator[Found]:
    """Yield the nested paths of one flat path, best first.

    Each takes a set of other edges than the best. With those in order of their losses, a set leads
    to two more: it takes the next edge too, or takes it in place of its last one.
    """
    expansion, best = flat.expansion, choose_cuts(flat, path, np.array([len(path)]))
    yield log_prob, path, best
    pairs = flat.pairs(path)
    sizes = np.diff(expansion.pair_starts, append=len(expansion.cuts))[pairs]
    steps = np.arange(len(pairs)).repeat(sizes)
    edges = expansion.pair_starts[pairs][steps] + np.arange(len(steps)) - steps.searchsorted(steps)
    losses = flat.best_logs[pairs][steps] - flat.edge_logs[edges]
    others = np.flatnonzero((edges != flat.best_edges[pairs][steps]) & (losses < np.inf))
    others = others[np.argsort(losses[others], kind="stable")]
    steps, edges, losses = steps[others], edges[others], losses[others]
    queue = [(losses[0], [0])] if len(others) else []
    while queue:
        loss, chosen = heapq.heappop(queue)
        *kept, last = chosen
        sets = [kept]
        if steps[last] not in steps[kept]:
            cuts = best.copy()
            cuts[steps[chosen]] = expansion.cuts[edges[chosen]]
            yield log_prob - float(loss), path, cuts
            sets.append(chosen)
        for before in sets if last + 1 < len(others) else ():
            heapq.heappush(queue, (losses[before].sum() + losses[last + 1], [*before, last + 1]))
