"""Observations that are symbols from an alphabet."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import check_result_size, items_of, positions
from markovx._core.encoding import Encoder
from markovx._core.errors import ModelError
from markovx._core.labelled import Matrix, labels_of, shape_of
from markovx._core.names import Names
from markovx._core.observations import BadObservation, Raw
from markovx._core.recycling import empty_table
from markovx._core.sampling import Rows
from markovx._core.stochastic import StochasticMatrix
from markovx._kernels.layout import Floats, Indices
from markovx._kernels.symbols import add_by_code
from markovx.emissions.base import BuiltIn, Encoded
from markovx.emissions.suffixes import Suffixes

if TYPE_CHECKING:
    from markovx.emissions.family import Family, Sums

_MOST_TABULATED = 1 << 22  # symbols times states, beyond which sparse probabilities stay sparse


class Categorical(BuiltIn):
    """A probability for each symbol in each state.

    Parameters
    ----------
    probabilities : matrix of shape (N, K)
        A row for each state, which sums to 1.
    symbols : iterable of hashable, optional
        The names of the columns; a string gives one for each character. By default the labels
        of `probabilities`, or else ``0..K-1``.
    unknown : Suffixes, optional
        Scores for words that are not among the symbols, or that no state emits. Without it, an
        unknown symbol is an error. Its rows are in the order of `probabilities`.
    states : iterable of hashable, optional
        Labels for the rows, by which an HMM matches them to its states.
    normalize : bool, default False
        Accept any non-negative weights, and scale each row.

    Examples
    --------
    >>> import markovx as mx
    >>> coins = mx.emissions.Categorical([[0.5, 0.5], [1.0, 0.0]], symbols="HT")
    >>> coins.log_emissions("HT").round(2).tolist()
    [[-0.69, 0.0], [-0.69, -inf]]
    """

    def __init__(
        self,
        probabilities: Any,
        *,
        symbols: Iterable[Hashable] | None = None,
        unknown: Suffixes | None = None,
        states: Iterable[Hashable] | None = None,
        normalize: bool = False,
    ) -> None:
        self._name_rows(states, probabilities, "probabilities")
        self._symbols = _symbol_names(symbols, probabilities)
        self._matrix = StochasticMatrix(
            probabilities, self._states, self._symbols, "probabilities", normalize=normalize
        )
        self._encoder, self._unknown = Encoder(self._symbols), unknown
        if unknown is not None:
            self._check_unknown(unknown)

    @property
    def probabilities(self) -> Matrix:
        """The probability of each symbol in each state, of shape (N, K)."""
        return self._matrix.value

    @property
    def symbols(self) -> Sequence[Hashable]:
        """The names of the symbols, in the order of the columns."""
        return self._symbols.values

    @property
    def unknown(self) -> Suffixes | None:
        """The model of unknown words, or None."""
        return self._unknown

    def take(self, states: Sequence[int] | NDArray[np.intp]) -> Self:
        """Return the emissions of the states at these positions, which may repeat."""
        rows, unknown = positions(states, self.n_states, "states"), self._unknown
        names = Names(None, len(rows), "state")
        taken = self._with(
            StochasticMatrix(self.probabilities[rows], names, self._symbols, "probabilities"),
            None if unknown is None else unknown._with(unknown.scores[rows]),
        )
        taken._states, taken._is_labelled = names, False
        return taken

    def _sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> NDArray[Any]:
        return self._symbols.take(self._rows.draw(states, rng))

    @classmethod
    def family(
        cls,
        *,
        symbols: Iterable[Hashable] | None = None,
        unknown: Literal["suffix"] | None = None,
    ) -> Family[Categorical]:
        """Return the family to fit. By default its symbols are those of the data, sorted.

        With ``unknown="suffix"`` it also fits `Suffixes` for new words. So that no new sentence
        is impossible, every start and transition then gets a pseudo-count of 0.1 more.
        """
        from markovx.emissions.categorical_fit import CategoricalFamily, SuffixFamily

        if unknown not in (None, "suffix"):
            raise ValueError(f"unknown is {unknown!r}, but must be None or 'suffix'.")
        kind = CategoricalFamily if unknown is None else SuffixFamily
        return kind(symbols=None if symbols is None else tuple(items_of(symbols, "symbols")))

    def _family(self) -> Family[Categorical]:
        return self.family(unknown=None if self._unknown is None else "suffix")

    def _statistics(self, encoded: Encoded, posteriors: Floats) -> Sums:
        if self._stays_sparse:
            steps, states, edges = self._by_symbol.find(encoded)
            n_edges = len(self._by_symbol.logs)
            return {"edges": np.bincount(edges, posteriors[steps, states], n_edges)}
        return self._dense_statistics(encoded, posteriors)

    def _dense_statistics(self, encoded: Encoded, posteriors: Floats) -> Sums:
        missing = self._encoder.missing
        counts = np.zeros((missing + 2, self.n_states))
        codes = encoded if self._unknown is None else np.minimum(encoded, missing + 1)
        add_by_code(codes, posteriors, counts)
        return {"counts": counts[:missing], "unknown": counts[-1]}

    def _with(self, matrix: StochasticMatrix, unknown: Suffixes | None) -> Self:
        """Return these emissions with other numbers, without reading the symbols again."""
        return self._changed("_rows", "_by_symbol", _matrix=matrix, _unknown=unknown)

    def _check_unknown(self, unknown: Suffixes) -> None:
        if not isinstance(unknown, Suffixes) or len(unknown.scores) != self.n_states:
            raise ModelError(
                f"unknown is {unknown!r}, but must be Suffixes with {self.n_states} rows. To fit "
                'them, use Categorical.family(unknown="suffix").'
            )
        words = require_words(self._symbols)
        self._classes = unknown.classify(words)

    @cached_property
    def _rows(self) -> Rows:
        return Rows(*self._matrix.edges())

    @property
    def _stays_sparse(self) -> bool:
        is_large = self.n_states * len(self._symbols) > _MOST_TABULATED
        return is_large and self._matrix.is_sparse and self._unknown is None

    @cached_property
    def _by_symbol(self) -> _BySymbol:
        return _BySymbol(self._matrix)

    def _encode(self, raw: Raw) -> Encoded:
        """Return codes: the symbols, then one for a gap, then the classes of unknown words."""
        if self._unknown is None or isinstance(raw, str):  # a string is characters, not words
            return self._encoder.encode(raw)
        codes, all_known = self._encoder.find(raw)
        if all_known:
            return codes
        steps = np.flatnonzero(codes < 0)
        words = [raw[t] for t in steps.tolist()] if isinstance(raw, list) else raw[steps].tolist()
        for step, word in zip(steps.tolist(), words, strict=True):
            if not isinstance(word, str):
                raise BadObservation(step, self._encoder._describe(word))
        codes[steps] = self._encoder.missing + 1 + self._unknown.classify(words)
        return codes

    def _present(self, encoded: Encoded) -> NDArray[np.bool_]:
        return np.not_equal(encoded, self._encoder.missing)

    def _tabulate(self, encoded: Encoded, stride: int) -> Floats:
        table = empty_table(len(encoded), stride)
        table.fill(-np.inf)
        steps, states, edges = self._by_symbol.find(encoded)
        table[steps, states] = self._by_symbol.logs[edges]
        table[~self._present(encoded), : self.n_states] = 0
        return table

    def _lookup_table(self) -> Floats | None:
        if self._stays_sparse:
            return None
        check_result_size(8 * len(self._symbols) * self.n_states, "The table of symbols by states")
        states, symbols, probabilities = self._matrix.edges()
        table = np.full((len(self._symbols) + 1, self.n_states), -np.inf)
        table[symbols, states] = np.log(probabilities)
        table[self._encoder.missing] = 0
        if self._unknown is None:
            return table
        with np.errstate(divide="ignore"):
            by_class = np.log(self._unknown.scores.T)
        unused = np.flatnonzero(np.bincount(symbols, minlength=len(self._symbols)) == 0)
        table[unused] = by_class[self._classes[unused]]
        return np.vstack([table, by_class])

    def _by_state(self) -> tuple[str, ...]:
        return ("probabilities",)

    def _parameters(self) -> dict[str, Any]:
        symbols = None if self._symbols.is_default else self.symbols
        rest = {"symbols": symbols, "unknown": self._unknown, "states": self.states}
        return {"probabilities": self.probabilities, **rest}


class _BySymbol:
    """The edges of a sparse matrix of probabilities, sorted by symbol. A gap has none."""

    def __init__(self, matrix: StochasticMatrix) -> None:
        self._states, symbols, probabilities = matrix.edges()
        self.logs, self._order = np.log(probabilities), np.argsort(symbols, kind="stable")
        self._sizes = np.bincount(symbols, minlength=matrix.shape[1] + 1)
        self._ends = np.cumsum(self._sizes)

    def find(self, encoded: Encoded) -> tuple[Indices, Indices, Indices]:
        """Return the step, the state and the edge of every way to emit one of some steps."""
        codes = encoded.astype(np.intp, copy=False)
        sizes = self._sizes[codes]
        steps = np.repeat(np.arange(len(codes)), sizes)
        edges = self._order[np.arange(len(steps)) + (self._ends[codes] - np.cumsum(sizes))[steps]]
        return steps, self._states[edges], edges


def require_words(symbols: Iterable[Hashable]) -> list[str]:
    """Return the symbols, or raise a ModelError unless all are strings."""
    for symbol in (symbols := list(symbols)):
        if not isinstance(symbol, str):
            raise ModelError(f"The symbol {symbol!r} has no suffix. Give the words as strings.")
    return list(map(str, symbols))


def _symbol_names(symbols: Iterable[Hashable] | None, probabilities: Any) -> Names:
    labels = labels_of(probabilities)[1]
    if labels is not None:  # dicts may leave symbols out, so `symbols` says how many there are
        if symbols is not None and np.iterable(symbols) and not isinstance(symbols, Set):
            symbols = labels = list(symbols)
        return Names(labels if symbols is None else symbols, len(labels), "symbol")
    rows = list(probabilities.values()) if isinstance(probabilities, Mapping) else probabilities
    shape = shape_of(rows, "probabilities")
    if len(shape) != 2:
        raise ModelError(
            f"probabilities has shape {shape}, but needs a row for each state and a column for "
            "each symbol."
        )
    return Names(symbols, shape[1], "symbol")
