"""The n-gram model that users hold: a chain that remembers several symbols, stored sparsely.

Interpolated Kneser-Ney takes a discount from every count and hands it to the next shorter context,
which counts the distinct symbols seen before each gram (Chen and Goodman, 1998).
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import check_result_size, items_of, true_or_false, whole_number
from markovx._core.encoding import Encoder
from markovx._core.errors import DataError, ModelError
from markovx._core.fit import Fit
from markovx._core.labelled import Floats, read_numbers
from markovx._core.names import Names
from markovx._core.observations import read_observations
from markovx._core.sampling import Rows
from markovx._core.sequences import Sequences
from markovx._core.value import Value
from markovx._kernels.ngram import Trie
from markovx.chain import grams as coded
from markovx.chain.fitting import pseudocount
from markovx.chain.grams import BLANK, Grams
from markovx.chain.graphs import Indices
from markovx.chain.likelihood import perplexities
from markovx.chain.model import MarkovChain
from markovx.chain.ngram_paths import can_bridge, generate, row_sampler, score_sequences, unroll
from markovx.chain.paths import all_codes, names_and_codes, names_for_fit

if TYPE_CHECKING:
    from markovx._core.sampling import Seed

KNESER_NEY = "kneser-ney"


class _Lenient(Encoder):
    """Reads every unknown symbol as one that stands for them all."""

    def __init__(self, names: Names, unknown: Hashable) -> None:
        super().__init__(names)
        self._unknown = names.index(unknown)

    def encode(self, raw: Any) -> Indices:
        codes, _ = self.find(raw)
        return np.where(codes < 0, self._unknown, codes)


def symbol_encoder(names: Names, unknown: Hashable) -> Encoder:
    """Return an encoder that reads other symbols as `unknown`, or refuses them if that is None."""
    return Encoder(names) if unknown is None else _Lenient(names, unknown)


class NGram(Value):
    """A model of sequences in which each symbol depends on the few before it. `fit` makes one.

    Parameters
    ----------
    grams : array_like of shape (M, memory + 1)
        Each row is a context, oldest first, and then its outcome, as positions among the V
        symbols. V stands for the stop, V + 1 for the start, and -1 pads a short context.
    counts : array_like of shape (M,)
        How often each was seen. Repeated grams add up.
    symbols : iterable of hashable
    smoothing : None, float or "kneser-ney", default None
        A number is added to the count of every outcome.
    discount : float, default 0.75
        What Kneser-Ney takes from each count.
    boundaries : bool, default True
        Whether sequences have a start and a stop.
    unknown : hashable, optional
        The symbol that stands for any other in data and prompts.

    Examples
    --------
    >>> import markovx as mx
    >>> model = mx.NGram.fit([["to", "be"], ["to", "go"]], memory=1).model
    >>> model.probability("be", ["to"])
    0.5
    """

    def __init__(
        self,
        grams: Any,
        counts: Any,
        symbols: Iterable[Hashable],
        *,
        smoothing: float | str | None = None,
        discount: float = 0.75,
        boundaries: bool = True,
        unknown: Hashable = None,
    ) -> None:
        if not isinstance(symbols, Names):
            symbols = items_of(symbols, "symbols")
            symbols = Names(symbols, len(symbols), "symbol")
        self._configure(symbols, smoothing, discount, boundaries, unknown)
        grams = coded.read_grams(grams, len(symbols), boundaries=self._boundaries)
        counts = read_numbers(counts, "counts")
        if counts.shape != grams.shape[:1] or not (counts.min() > 0 and np.isfinite(counts.sum())):
            raise ModelError(f"counts must be {len(grams)} positive numbers, one for each gram.")
        self._count(grams, counts)

    def _configure(
        self,
        symbols: Names,
        smoothing: float | str | None,
        discount: float,
        boundaries: bool,
        unknown: Hashable,
    ) -> None:
        if isinstance(smoothing, str) and smoothing != KNESER_NEY:
            raise ModelError(f'smoothing is {smoothing!r}. Give None, a count or "{KNESER_NEY}".')
        if not (isinstance(discount, int | float | np.number) and 0 < discount <= 1):
            raise ModelError(f"discount is {discount!r}, but must be above 0 and at most 1.")
        self._smoothing = KNESER_NEY if smoothing == KNESER_NEY else pseudocount(smoothing) or None
        boundaries = true_or_false(boundaries, "boundaries")
        self._symbols, self._boundaries, self._unknown = symbols, boundaries, unknown
        self._discount = float(discount)
        self._encoder = symbol_encoder(symbols, unknown)
        self._n_outcomes = len(symbols) + self._boundaries

    def _count(self, grams: Grams, counts: Floats) -> None:
        self._memory: int = grams.shape[1] - 1
        is_kneser_ney = self._smoothing == KNESER_NEY
        added = 0.0 if is_kneser_ney else float(self._smoothing or 0)
        taken, needs_shorter = self._discount * is_kneser_ney, is_kneser_ney or not self._boundaries
        self._trie = Trie(grams, counts, self._n_outcomes, taken, added, needs_shorter)

    @classmethod
    def fit(
        cls,
        x: Any,
        *,
        memory: int = 2,
        smoothing: float | str | None = None,
        discount: float = 0.75,
        boundaries: bool = True,
        symbols: Iterable[Hashable] | None = None,
        unknown: Hashable = None,
    ) -> Fit[NGram]:
        """Count the grams in one sequence or a batch. A gap hides all that came before it.

        The log-likelihood sums over what gaps may hide. It is None if that takes more than
        20 million terms; `log_likelihood` will still compute it on request.

        Parameters
        ----------
        x : sequence or batch
        memory : int, default 2
            How many symbols are remembered: 2 gives trigrams.
        smoothing, discount, boundaries, symbols, unknown
            As in the constructor. By default the symbols are those found, and `unknown`.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.NGram.fit(mx.Sequences(["anna", "ann"]), smoothing="kneser-ney").model.symbols
        ('a', 'n')
        """
        memory = coded.read_memory(memory, "memory")
        data, extra = read_observations(x, ()), [] if unknown is None else [unknown]
        if symbols is None:
            names, steps = names_and_codes(data, "symbol", extra)
        else:
            names = names_for_fit(data, symbols, "symbol", extra)
            steps = all_codes(data, symbol_encoder(names, unknown))
        model = cls.__new__(cls)
        model._configure(names, smoothing, discount, boundaries, unknown)
        codes, starts = coded.padded_codes(
            steps, data.lengths, len(names), memory, boundaries=model._boundaries
        )
        n_gaps = int(np.count_nonzero(codes == coded.GAP))
        n_grams = data.n_steps - n_gaps + model._boundaries * len(starts)
        if not n_grams:
            raise DataError("Every step of the data is missing, so there is nothing to fit.")
        grams = coded.windows(codes, memory)
        model._count(grams, np.broadcast_to(1.0, len(grams)))
        return model._as_fit(
            n_grams,
            lambda: float(model._score_codes(codes, starts, data.lengths)[0].sum()),
            has_gaps=n_gaps > 0,
            can_bridge=not n_gaps or can_bridge(codes, memory, len(names)),
        )

    @property
    def memory(self) -> int:
        """How many symbols are remembered."""
        return self._memory

    @property
    def symbols(self) -> Sequence[Hashable]:
        """The names of the symbols."""
        return self._symbols.values

    @property
    def grams(self) -> Grams:
        """The distinct grams, of shape (M, memory + 1), in sorted order."""
        return self._table[0]

    @property
    def counts(self) -> Floats:
        """How often each gram was seen, of shape (M,)."""
        return self._table[1]

    @property
    def smoothing(self) -> float | str | None:
        """None, the count added to every outcome, or "kneser-ney"."""
        return self._smoothing

    @property
    def discount(self) -> float:
        """What Kneser-Ney takes from each count."""
        return self._discount

    @property
    def boundaries(self) -> bool:
        """Whether sequences have a start and a stop."""
        return self._boundaries

    @property
    def unknown(self) -> Hashable:
        """The symbol that stands for any other, or None."""
        return self._unknown

    def index(self, name: Hashable) -> int:
        """Return the position of the symbol with this name."""
        return self._symbols.index(name)

    def probabilities(self, prompt: Any = ()) -> Floats:
        """Return the probability of each symbol after a sequence that begins with `prompt`.

        With boundaries, the last entry is that of the stop.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.NGram.fit(mx.Sequences(["ab", "a"]), memory=1).model.probabilities("a").tolist()
        [0.0, 0.5, 0.5]
        """
        history = self._history(self._prompt(prompt))
        grams = coded.with_each_outcome(history[np.newaxis], self._n_outcomes)
        found = np.exp(self._trie.score(grams))
        if not found.any():
            raise self._dead_end(history)
        return found

    def probability(self, symbol: Hashable, prompt: Any = ()) -> float:
        """Return one entry of `probabilities`."""
        return float(self.probabilities(prompt)[self._prompt([symbol])[0]])

    def log_likelihood(self, x: Any) -> Any:
        """Return the log probability of each sequence, with its stop: a float, or an array.

        Examples
        --------
        >>> import markovx as mx
        >>> round(mx.NGram.fit(mx.Sequences(["ab", "a"])).model.log_likelihood("ab"), 4)
        -0.6931
        """
        data = read_observations(x, ())
        return data.by_sequence(self._score(data)[0])

    def perplexity(self, x: Any) -> Any:
        """Return ``exp(-log_likelihood / n)`` for each sequence. The stop counts toward n."""
        data = read_observations(x, ())
        return data.by_sequence(perplexities(*self._score(data)))

    def sample(
        self, length: int, *, prompt: Any = (), count: int | None = None, rng: Seed = None
    ) -> Any:
        """Continue `prompt` until the stop, or to `length` symbols, the prompt included.

        `count` gives `Sequences`. After an unseen context, Kneser-Ney backs off to a shorter one
        and add-k to the uniform distribution. Without smoothing, it is a DataError.

        Examples
        --------
        >>> import markovx as mx
        >>> "".join(mx.NGram.fit("banana", memory=4).model.sample(20, prompt="ba"))
        'banana'
        """
        opening = self._prompt(prompt)
        room = whole_number(length, "length", least=len(opening)) - len(opening)
        n_texts = 1 if count is None else whole_number(count, "count")
        check_result_size(16 * n_texts * (1 if self._boundaries else length), "The sample")
        stop, history = len(self._symbols), self._history(opening)
        codes, lengths = generate(
            self._trie, self._rows, history, room, stop, n_texts, rng, self._dead_end
        )
        if len(opening):
            places = np.repeat(np.cumsum(lengths) - lengths, len(opening))
            codes = np.insert(codes, places, np.tile(opening, n_texts))
        symbols = self._symbols.take(codes)
        return symbols if count is None else Sequences(symbols, lengths + len(opening))

    def to_chain(self, *, stop: Hashable = "stop") -> MarkovChain:
        """Return the first-order chain whose states are tuples of the latest symbols.

        It starts at ``()``, and the tuples grow to `memory` symbols (or to one, if that is 0).
        With boundaries it ends in the absorbing state `stop`.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.NGram.fit("aab", memory=2).model.to_chain().states
        ((), ('a',), ('a', 'a'), ('a', 'b'), 'stop')
        """
        histories, transitions = unroll(self, self._trie)
        states: list[Hashable] = [self._spell(history) for history in histories.tolist()]
        if (dead := np.diff(transitions.indptr) == 0).any():
            raise self._dead_end(histories[dead.argmax()])
        states += [stop] * self._boundaries
        return MarkovChain(transitions, states=states, initial={(): 1})

    def _as_fit(
        self, n_observations: int, score: Callable[[], float], *, has_gaps: bool, can_bridge: bool
    ) -> Fit[NGram]:
        """Return the fit to the counted data. `score` is asked only to sum over its gaps."""
        log_likelihood: float | None = None
        if not has_gaps:
            log_likelihood = self._trie.own_log_likelihood()
        elif can_bridge:
            log_likelihood = score()
        n_free = int(self._trie.n_contexts_seen()) * (self._n_outcomes - 1)
        return Fit(
            model=self,
            log_likelihood=log_likelihood,
            n_parameters=None if self._smoothing else n_free,
            n_observations=n_observations,
        )

    def _entries(self) -> tuple[Grams, Floats]:
        """Return the distinct grams and their counts, in no set order."""
        counts = self._trie.given_counts()
        return coded.spell_entries(*self._trie.tables(), self._memory)[: len(counts)], counts

    def _score(self, data: Any) -> tuple[Floats, Indices]:
        steps = all_codes(data, self._encoder)
        codes, starts = coded.padded_codes(
            steps, data.lengths, len(self._symbols), self._memory, boundaries=self._boundaries
        )
        return self._score_codes(codes, starts, data.lengths)

    def _score_codes(self, codes: Grams, starts: Indices, sizes: Indices) -> tuple[Floats, Indices]:
        lengths = sizes + self._boundaries
        return score_sequences(self._trie, codes, starts, lengths, self._memory, len(self._symbols))

    def _prompt(self, prompt: Any) -> Grams:
        data = read_observations(prompt, ())
        codes = all_codes(data, self._encoder)
        if data.is_batch or (codes == self._encoder.missing).any():
            raise DataError("The prompt must be one sequence of symbols, with none missing.")
        return codes

    def _history(self, opening: Grams) -> Grams:
        padding = [BLANK] * self._memory + [len(self._symbols) + 1] * self._boundaries
        history = np.concatenate([np.array(padding, dtype=np.int32), opening])
        return history[len(history) - self._memory :]

    def _spell(self, history: Iterable[int]) -> tuple[Hashable, ...]:
        names = self._symbols.values
        return tuple(names[code] for code in history if 0 <= code < len(names))

    def _dead_end(self, history: Grams) -> DataError:
        place = " at the start" if len(self._symbols) + 1 in history else ""
        return DataError(
            f"The context {self._spell(history)!r}{place} was never continued in the data. "
            f'Fit with smoothing="{KNESER_NEY}", which backs off to a shorter one.'
        )

    @cached_property
    def _rows(self) -> Rows:
        return row_sampler(self._trie)

    @cached_property
    def _table(self) -> tuple[Grams, Floats]:
        grams, counts = self._entries()
        order = np.lexsort(grams.T[::-1])
        grams, counts = grams[order], counts[order]
        grams.flags.writeable = counts.flags.writeable = False
        return grams, counts

    def _parameters(self) -> dict[str, Any]:
        names = ("grams", "counts", "symbols", "smoothing", "discount", "boundaries", "unknown")
        return {name: getattr(self, name) for name in names}
