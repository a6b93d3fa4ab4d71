"""N-gram models as dicts of counters. Sequences begin with `START` and end with `STOP`."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

START, STOP = object(), object()

Context = tuple[Hashable, ...]
Counts = dict[Context, Counter[Hashable]]


def count(sequences: Iterable[Sequence[Hashable]], memory: int) -> Counts:
    """Return how often each symbol follows each context.

    Examples
    --------
    >>> count(["abab"], 1)["a",]
    Counter({'b': 2})
    """
    counts: Counts = defaultdict(Counter)
    for sequence in sequences:
        padded = (START, *sequence, STOP)
        for t in range(1, len(padded)):
            counts[padded[max(t - memory, 0) : t]][padded[t]] += 1
    return dict(counts)


def add_k(counts: Counts, context: Context, symbol: Hashable, k: float, n_outcomes: int) -> float:
    """Return the probability of a symbol, with k added to the count of every outcome.

    Examples
    --------
    >>> add_k(count(["abab"], 1), ("a",), "b", 1, 3)
    0.6
    """
    seen = counts.get(context, Counter())
    return (seen[symbol] + k) / (seen.total() + k * n_outcomes)


def kneser_ney(
    counts: Counts, context: Context, symbol: Hashable, discount: float, n_outcomes: int
) -> float:
    """Return the probability of a symbol under interpolated Kneser-Ney smoothing.

    Examples
    --------
    >>> kneser_ney(count(["ab"], 0), (), "b", 0.75, 4)
    0.2708333333333333
    """
    lower = 1 / n_outcomes
    if context:
        lower = kneser_ney(counts, context[1:], symbol, discount, n_outcomes)
    seen = counts.get(context) or Counter(outcome for _, outcome in _extensions(counts, context))
    if not seen:
        return lower
    return (max(seen[symbol] - discount, 0) + discount * len(seen) * lower) / seen.total()


def _extensions(counts: Counts, context: Context) -> set[tuple[Hashable, Hashable]]:
    """Return the distinct pairs of a symbol before a context and a symbol after it."""
    n = len(context)
    return {
        (longer[-n - 1], outcome)
        for longer, outcomes in counts.items()
        if len(longer) > n and longer[len(longer) - n :] == context
        for outcome in outcomes
    }


def generate(counts: Counts, memory: int, rng: random.Random) -> list[Hashable]:
    """Return one sequence, drawn without smoothing.

    Examples
    --------
    >>> generate(count(["abc"], 1), 1, random.Random(0))
    ['a', 'b', 'c']
    """
    text: list[Hashable] = [START]
    while text[-1] is not STOP:
        seen = counts[tuple(text[max(len(text) - memory, 0) :])]
        text += rng.choices(list(seen), list(seen.values()))
    return text[1:-1]
