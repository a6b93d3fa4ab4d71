"""Observations that are symbols from an alphabet."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.encoding import Encoder
from markovx._core.errors import ModelError
from markovx._core.labelled import Matrix, labels_of, shape_of
from markovx._core.names import Names
from markovx._core.observations import Raw
from markovx._core.sampling import Rows
from markovx._core.stochastic import StochasticMatrix
from markovx._kernels.layout import Floats
from markovx._kernels.symbols import add_by_code
from markovx.emissions.base import BuiltIn, Encoded

if TYPE_CHECKING:
    from markovx.emissions.family import Family, Sums


class Categorical(BuiltIn):
    """A probability for each symbol in each state.

    Parameters
    ----------
    probabilities : matrix of shape (N, K)
        A row for each state, which sums to 1.
    symbols : iterable of hashable, optional
        The names of the columns; a string gives one for each character. By default the labels
        of `probabilities`, or else ``0..K-1``.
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
        states: Iterable[Hashable] | None = None,
        normalize: bool = False,
    ) -> None:
        self._name_rows(states, probabilities, "probabilities")
        self._symbols = _symbol_names(symbols, probabilities)
        self._matrix = StochasticMatrix(
            probabilities, self._states, self._symbols, "probabilities", normalize=normalize
        )
        self._encoder = Encoder(self._symbols)

    @property
    def probabilities(self) -> Matrix:
        """The probability of each symbol in each state, of shape (N, K)."""
        return self._matrix.value

    @property
    def symbols(self) -> Sequence[Hashable]:
        """The names of the symbols, in the order of the columns."""
        return self._symbols.values

    def sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> NDArray[Any]:
        """Return a symbol for each of `states`, which are positions of shape (T,)."""
        return self._symbols.take(self._rows.draw(states, rng))

    @classmethod
    def family(cls, *, symbols: Iterable[Hashable] | None = None) -> Family[Categorical]:
        """Return the family to fit. By default its symbols are those of the data, sorted."""
        from markovx.emissions.categorical_fit import CategoricalFamily

        return CategoricalFamily(symbols=None if symbols is None else tuple(symbols))

    def _statistics(self, encoded: Encoded, posteriors: Floats) -> Sums:
        counts = np.zeros((len(self._symbols) + 1, self.n_states))
        add_by_code(encoded, posteriors, counts)
        return {"counts": counts[:-1]}

    def _with(self, matrix: StochasticMatrix) -> Categorical:
        """Return these emissions with other probabilities, without reading the symbols again."""
        changed = Categorical.__new__(Categorical)
        vars(changed).update(vars(self), _matrix=matrix)
        vars(changed).pop("_rows", None)
        return changed

    @cached_property
    def _rows(self) -> Rows:
        return Rows(*self._matrix.edges())

    def _encode(self, raw: Raw) -> Encoded:
        return self._encoder.encode(raw)

    def _present(self, encoded: Encoded) -> NDArray[np.bool_]:
        return np.not_equal(encoded, self._encoder.missing)

    def _lookup_table(self) -> Floats:
        states, symbols, probabilities = self._matrix.edges()
        table = np.full((len(self._symbols) + 1, self.n_states), -np.inf)
        table[symbols, states] = np.log(probabilities)
        table[self._encoder.missing] = 0
        return table

    def _by_state(self) -> tuple[str, ...]:
        return ("probabilities",)

    def _parameters(self) -> dict[str, Any]:
        symbols = None if self._symbols.is_default else self.symbols
        return {"probabilities": self.probabilities, "symbols": symbols, "states": self.states}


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
