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

_BATCH_TERMS = 1 << 16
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
    owners = np.searchsorted(starts, gaps, side="right") - 1
    # A stretch runs from a gap until it is forgotten, and takes in any gap that comes before then.
    opens = np.flatnonzero(np.diff(gaps, prepend=-1 - memory) > memory)
    n_hidden = np.diff(opens, append=len(gaps))
    firsts = gaps[opens]
    stops = np.minimum(gaps[opens + n_hidden - 1] + memory + 1, (starts + lengths)[owners[opens]])
    log_terms = np.minimum(n_hidden, memory + 1) * np.log(n_symbols)
    batches = np.exp(log_terms.clip(max=np.log(_BATCH_TERMS))).cumsum() // _BATCH_TERMS
    for batch in np.split(np.arange(len(opens)), np.flatnonzero(np.diff(batches)) + 1):
        _bridge(trie, codes, firsts[batch], stops[batch], memory, n_symbols, logs)
    sums = np.add.reduceat(logs, np.column_stack([starts, starts + lengths]).ravel())[::2]
    return np.where(lengths, sums, 0.0), lengths - np.bincount(owners, minlength=len(starts))


def can_bridge(codes: Grams, memory: int, n_symbols: int) -> bool:
    """Return whether summing over the gaps in padded codes is quick enough to do unasked."""
    n_hidden = (windows(codes, memory) == GAP).sum(axis=1)
    with np.errstate(over="ignore"):
        return bool((float(n_symbols) ** n_hidden[n_hidden > 0]).sum() <= _MAX_UNASKED_TERMS)


def _bridge(
    trie: Trie,
    codes: Grams,
    steps: Indices,
    stops: Indices,
    memory: int,
    n_symbols: int,
    out: Floats,
) -> None:
    """Sum over what some stretches may hide, side by side, and write each total in its steps."""
    # Each row is a stretch's number, and then one history that it may have.
    rows = np.column_stack([np.arange(len(steps)), windows(codes, memory)[steps - memory, :-1]])
    rows, logs, totals = rows.astype(np.int32), np.zeros(len(steps)), np.full(len(steps), -np.inf)
    for k in range((stops - steps).max(initial=0)):
        out[steps[steps + k < stops] + k] = 0
        seen = codes[steps[rows[:, 0]] + k]
        hides = seen == GAP
        grams = np.column_stack([rows[~hides], seen[~hides]])
        grams = np.concatenate([grams, with_each_outcome(rows[hides], n_symbols)])
        logs = np.append(logs[~hides], np.repeat(logs[hides], n_symbols)) + trie.score(grams[:, 1:])
        is_last = (steps + k + 1 == stops)[grams[:, 0]]
        np.logaddexp.at(totals, grams[is_last, 0], logs[is_last])
        goes_on = ~is_last & (logs > -np.inf)
        rows, places = distinct_rows(np.delete(grams[goes_on], 1, axis=1))
        merged = np.full(len(rows), -np.inf)
        np.logaddexp.at(merged, places, logs[goes_on])
        logs = merged
    out[steps] = totals


def row_sampler(trie: Trie) -> Rows:
    """Return the sampler with a row for each context, in which `BLANK` stands for backing off."""
    (_, entries), (probabilities, leftovers) = trie.tables(), trie.weights()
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
