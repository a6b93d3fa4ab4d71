"""Checked generators: rates off the diagonal, and on it minus each state's total rate of exit.

The diagonal that is given only checks the rates. The one that is kept is their sum, so checking
twice changes nothing, and a tiny rate is never lost to a rounded diagonal.
"""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from typing import Any

import numpy as np

from markovx._core.arguments import items_of
from markovx._core.errors import ModelError
from markovx._core.labelled import Floats, Matrix, read_matrix, read_numbers
from markovx._core.names import Names
from markovx._core.stochastic import state_names, sum_tolerance
from markovx.chain.graphs import Graph, as_graph, sources_of, without_loops

Move = tuple[Hashable, Hashable]


class Generator:
    """An immutable generator. It is sparse if it was given sparse.

    Attributes
    ----------
    moves : sparse matrix
        The rates between different states.
    exits : array of shape (N,)
        The total rate out of each state.
    """

    def __init__(self, value: Any, names: Names) -> None:
        given = read_matrix(value, names, names, "generator")
        self.moves, self.exits = _read_moves(given, names)
        _check_sums(given.diagonal(), self.moves, self.exits, names)
        self._matrix = self.with_diagonal(given, self.moves, 0 - self.exits)
        matrix = self._matrix
        dense = isinstance(matrix, np.ndarray)
        for array in (self.exits, *([matrix] if dense else _buffers(matrix))):
            array.flags.writeable = False

    @property
    def value(self) -> Matrix:
        """The read-only matrix."""
        return self._matrix.view() if isinstance(self._matrix, np.ndarray) else copy(self._matrix)

    @staticmethod
    def with_diagonal(form: Matrix, moves: Graph, diagonal: Floats) -> Matrix:
        """Return the moves with this diagonal, dense or sparse as `form` is."""
        from scipy.sparse import diags_array

        if not isinstance(form, np.ndarray):
            return as_graph(moves + diags_array(diagonal))
        matrix = moves.toarray()
        np.fill_diagonal(matrix, diagonal + 0.0)
        return matrix

    def scaled(self, totals: Floats) -> Matrix:
        """Return the transition matrix that divides each state's rates by its entry in `totals`."""
        moves = self.moves.copy()
        moves.data /= totals[sources_of(moves)]
        return self.with_diagonal(self._matrix, moves, 1 - self.exits / totals)

    def earnings(self, amounts: Any, names: Names) -> Floats:
        """Return the rate at which each state earns the amounts that its moves pay."""
        if not isinstance(amounts, Mapping):
            raise ModelError(
                f"on_moves is {reprlib.repr(amounts)}, but must be a dict, {{(from, to): amount}}."
            )
        if not (pairs := read_pairs(amounts, "on_moves")):
            return np.zeros(len(names))
        sources, targets = np.array([[names.index(name) for name in pair] for pair in pairs]).T
        rates = np.asarray(self.moves[sources, targets])
        if not rates.all():
            raise ModelError(
                f"on_moves has {pairs[rates.argmin()]!r}, a move that the chain never makes."
            )
        paid = read_numbers(list(amounts.values()), "on_moves")
        return np.bincount(sources, rates * paid, minlength=len(names)).astype(np.float64)


def complete(rates: Any, states: Iterable[Hashable] | None) -> tuple[Matrix, Names]:
    """Return the generator and the states of a dict of moves, or of a matrix with no diagonal."""
    if isinstance(rates, Mapping) and not any(isinstance(row, Mapping) for row in rates.values()):
        moves = read_pairs(rates, "rates")
        rows: dict[Hashable, dict[Hashable, Any]] = {name: {} for move in moves for name in move}
        for (source, target), rate in zip(moves, rates.values(), strict=True):
            rows[source][target] = rate
        rates = rows
    names = state_names(states, rates, "rates")
    given = read_matrix(rates, names, names, "rates")
    if (loops := np.flatnonzero(given.diagonal())).size:
        raise ModelError(
            f"The rate from {names.values[loops[0]]!r} to itself is {given.diagonal()[loops[0]]}, "
            "but must be 0. Leave it out, or give a whole generator to CTMC()."
        )
    between, exits = _read_moves(given, names)
    return Generator.with_diagonal(given, between, -exits), names


def row_sums(moves: Any) -> Floats:
    """Return the total rate of each state's moves."""
    return np.asarray(moves @ np.ones(moves.shape[1]))


def along_a_line(downs: Floats, ups: Floats) -> Graph:
    """Return the moves from i + 1 to i, and from i to i + 1, given N - 1 rates for each."""
    from scipy.sparse import diags_array

    diagonals: Any = [downs, ups]
    return as_graph(diags_array(diagonals, offsets=[-1, 1], format="csr"))


def read_pairs(moves: Iterable[Any], what: str) -> list[Move]:
    """Return moves as ``(from, to)`` tuples."""
    pairs = []
    for move in items_of(moves, what):
        if not isinstance(move, tuple | list | np.ndarray) or len(move) != 2:
            raise ModelError(
                f"{what} has {reprlib.repr(move)}, but a move is a pair, such as ('up', 'down')."
            )
        pairs.append((move[0], move[1]))
    return pairs


def _buffers(graph: Any) -> list[Any]:
    return [graph.data, graph.indices, graph.indptr]


def _read_moves(matrix: Matrix, names: Names) -> tuple[Graph, Floats]:
    moves = without_loops(matrix)
    if not (valid := np.isfinite(moves.data) & (moves.data > 0)).all():
        k = int(valid.argmin())
        raise ModelError(
            f"The rate in row {names.values[sources_of(moves)[k]]!r}, column "
            f"{names.values[moves.indices[k]]!r} is {moves.data[k]}, but must be finite and not "
            "negative."
        )
    exits = row_sums(moves)
    if np.isinf(exits).any():
        raise ModelError(
            f"The rates in row {names.values[int(exits.argmax())]!r} add up past float64. "
            "Use a shorter unit of time."
        )
    return moves, exits


def _check_sums(diagonal: Floats, moves: Graph, exits: Floats, names: Names) -> None:
    """Compare each row's sum with its rates, so that the unit of time does not matter."""
    wrong = ~(np.abs(diagonal + exits) <= sum_tolerance() * exits)
    if not wrong.any():
        return
    i, entries = int(wrong.argmax()), row_sums(moves.T)
    if np.allclose(diagonal, -entries, rtol=sum_tolerance(), atol=0):
        remedy = 'Its columns sum to 0, but rows are "from" and columns are "to": transpose it.'
    elif np.allclose(diagonal + exits, 1):
        remedy = "Rows that sum to 1 are probabilities: use MarkovChain for those."
    else:
        remedy = f"Put {0 - exits[i]:.10g} on its diagonal, or let CTMC.from_rates fill that in."
    raise ModelError(
        f"Row {names.values[i]!r} of generator sums to {diagonal[i] + exits[i]:.10g}, not 0. "
        + remedy
    )
