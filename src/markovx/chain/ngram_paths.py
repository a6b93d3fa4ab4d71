"""Scoring, generating and unrolling the sequences of an n-gram model, in codes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from markovx._core.arguments import generator_of
from markovx._core.labelled import Floats
from markovx._core.sampling import Rows, new_seed
from markovx._core.threads import run_chunks
from markovx._kernels.ngram import Trie
from markovx.chain.grams import (
    BLANK,
    GAP,
    Grams,
    distinct_rows,
    spell_entries,
    windows,
    with_each_outcome,
)
from markovx.chain.graphs import Graph, Indices
from markovx.chain.paths import PIECE_STEPS

if TYPE_CHECKING:
    from markovx._core.sampling import Seed
    from markovx.chain.ngram import NGram

_CHUNK_TEXTS = 1 << 12
_MAX_UNASKED_TERMS = 2e7


def score_sequences(
    trie: Trie, codes: Grams, starts: Indices, lengths: Indices, memory: int, n_symbols: int
) -> tuple[Floats, Indices]:
    """Return the log probability of each padded sequence, and its number of observed steps."""
    grams, logs = windows(codes, memory), np.zeros(len(codes) + 1)

    def work(chunk: int) -> None:
        part = grams[chunk * PIECE_STEPS : (chunk + 1) * PIECE_STEPS]
        logs[memory + chunk * PIECE_STEPS :][: len(part)] = trie.score(part)

    run_chunks(work, -(-len(grams) // PIECE_STEPS), description="Scoring")
    gaps = np.flatnonzero(codes == GAP)
    owners, done = np.searchsorted(starts, gaps, side="right") - 1, 0
    for gap, end in zip(gaps.tolist(), (starts + lengths)[owners].tolist(), strict=True):
        if gap >= done:
            total, done = _bridge(trie, codes, gap, end, memory, n_symbols)
            logs[gap:done], logs[gap] = 0, total
    sums = np.add.reduceat(logs, np.column_stack([starts, starts + lengths]).ravel())[::2]
    return np.where(lengths, sums, 0.0), lengths - np.bincount(owners, minlength=len(starts))


def can_bridge(codes: Grams, memory: int, n_symbols: int) -> bool:
    """Return whether summing over the gaps in padded codes is quick enough to do unasked."""
    n_hidden = (windows(codes, memory) == GAP).sum(axis=1)
    with np.errstate(over="ignore"):
        return bool((float(n_symbols) ** n_hidden[n_hidden > 0]).sum() <= _MAX_UNASKED_TERMS)


def _bridge(
    trie: Trie, codes: Grams, step: int, end: int, memory: int, n_symbols: int
) -> tuple[float, int]:
    """Sum over what a gap may hide, until it is forgotten. Return the log, and the step reached."""
    histories, logs, last_gap = codes[np.newaxis, step - memory : step], np.zeros(1), step
    while step < end and step <= last_gap + memory:
        if codes[step] == GAP:
            grams, last_gap = with_each_outcome(histories, n_symbols), step
            logs = np.repeat(logs, n_symbols)
        else:
            grams = np.column_stack([histories, np.full(len(histories), codes[step])])
        logs, step = logs + trie.score(grams), step + 1
        if not (possible := logs > -np.inf).any():
            return -np.inf, end
        histories, places = distinct_rows(grams[possible, 1:])
        merged = np.full(len(histories), -np.inf)
        np.logaddexp.at(merged, places, logs[possible])
        logs = merged
    return float(np.logaddexp.reduce(logs)), step


def row_sampler(trie: Trie) -> Rows:
    """Return the sampler with a row for each context, in which `BLANK` stands for backing off."""
    (_, entries), (_, probabilities, leftovers) = trie.tables(), trie.weights()
    sources = np.concatenate([entries[:, 0], np.arange(len(leftovers))])
    targets = np.concatenate([entries[:, 1], np.full(len(leftovers), BLANK)])
    weights = np.concatenate([probabilities, leftovers])
    kept = np.flatnonzero(weights)
    # Sorting by outcome too makes a seed's text independent of the order of the grams.
    order = kept[np.argsort((sources[kept] << 32) + targets[kept])]
    return Rows(sources[order], targets[order], weights[order])


def generate(
    trie: Trie,
    rows: Rows,
    history: Grams,
    length: int,
    stop: int,
    count: int,
    rng: Seed,
    dead_end: Callable[[Grams], Exception],
) -> tuple[Grams, Indices]:
    """Return `count` continuations of a history end to end, and their lengths."""
    lengths, seed = np.zeros(count, dtype=np.intp), new_seed(generator_of(rng))
    length = min(length, np.iinfo(np.intp).max)

    def work(chunk: int) -> Grams:
        first = chunk * _CHUNK_TEXTS
        part = lengths[first : first + _CHUNK_TEXTS]
        codes, stuck = trie.generate(rows.sampler, history, length, stop, part, seed, first)
        if stuck is not None:
            raise dead_end(stuck)
        return codes

    texts = run_chunks(work, -(-count // _CHUNK_TEXTS), description="Generating")
    return np.concatenate([np.zeros(0, dtype=np.int32), *texts]), lengths


def unroll(model: NGram, trie: Trie) -> tuple[Grams, Graph]:
    """Return the histories that can be reached, and the moves among them and then the stop."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    stop, width = len(model.symbols), max(model.memory, 1)
    start = np.array([[BLANK] * (width - 1) + [stop + 1 if model.boundaries else BLANK]], np.int32)
    if model.smoothing or not model.memory:
        levels = [start]
        for _ in range(width):
            levels.append(with_each_outcome(levels[-1], stop)[:, 1:])
        grams = with_each_outcome(np.concatenate(levels), stop + model.boundaries)
    else:
        grams = spell_entries(*trie.tables(), width)
    weights = np.exp(trie.score(grams[:, width - model.memory :]))
    grams, weights = grams[weights > 0], weights[weights > 0]
    goes_on = grams[:, -1] != stop
    histories, places = distinct_rows(np.concatenate([start, grams[:, :-1], grams[goes_on, 1:]]))
    n, targets = len(histories), np.full(len(grams), len(histories))
    targets[goes_on] = places[1 + len(grams) :]
    edges = np.append(places[1 : 1 + len(grams)], n), np.append(targets, n)
    moves = csr_array((np.append(weights, 1.0), edges), shape=(n + 1, n + 1))
    reached = breadth_first_order(moves, places[0], return_predecessors=False)
    reached = reached[reached < n]
    kept = np.append(reached, [n]) if model.boundaries else reached
    return histories[reached], moves[kept][:, kept]
