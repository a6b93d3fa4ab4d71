"""A chain whose transition matrix changes from step to step."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import generator_of, whole_number
from markovx._core.encoding import Codes
from markovx._core.errors import DataError, ModelError
from markovx._core.kinds import is_frame, is_sparse
from markovx._core.labelled import Floats, Matrix
from markovx._core.observations import Observations
from markovx._core.sampling import Rows
from markovx._core.stochastic import StochasticMatrix, state_names
from markovx.chain.discrete import DiscreteProcess
from markovx.chain.evolution import power, product
from markovx.chain.graphs import Indices
from markovx.chain.likelihood import entries, point_masses

if TYPE_CHECKING:
    from markovx._core.sampling import Seed


class InhomogeneousChain(DiscreteProcess):
    """A Markov chain with its own transition matrix for each of T steps.

    Parameters
    ----------
    matrices : list of T matrices of shape (N, N)
        ``matrices[t]`` leads from time t to time t + 1.
    states, initial, normalize
        As for `MarkovChain`.

    Examples
    --------
    >>> import markovx as mx
    >>> years = [[[1 - risk, risk], [0, 1]] for risk in (0.25, 0.5)]
    >>> life = mx.InhomogeneousChain(years, states=["alive", "dead"])
    >>> life.distribution(2, start="alive").tolist()
    [0.375, 0.625]
    """

    def __init__(
        self,
        matrices: Any,
        *,
        states: Iterable[Hashable] | None = None,
        initial: Any = None,
        normalize: bool = False,
    ) -> None:
        is_list = np.iterable(matrices) and not (is_frame(matrices) or is_sparse(matrices))
        if not is_list or not (matrices := list(matrices)):
            raise ModelError("matrices must be a list of transition matrices, one for each step.")
        self._states = names = state_names(states, matrices[0], "matrices[0]")
        self._matrices = tuple(
            StochasticMatrix(matrix, names, names, f"matrices[{t}]", normalize=normalize)
            for t, matrix in enumerate(matrices)
        )
        self._set_initial(initial, normalize=normalize)

    @property
    def matrices(self) -> tuple[Matrix, ...]:
        """The transition matrix of each step."""
        return tuple(matrix.value for matrix in self._matrices)

    def transition_matrix(self, steps: int, *, first: int = 0) -> Matrix:
        """Return the probability of each move from time `first` to time ``first + steps``."""
        last = self._time(whole_number(first, "first") + whole_number(steps, "steps"))
        return reduce(product, self.matrices[first:last], power(self._matrices[0].value, 0))

    def sample(
        self, length: int, *, start: Any = None, count: int | None = None, rng: Seed = None
    ) -> Any:
        """Simulate up to T + 1 states, the start included. `count` adds a leading axis."""
        self._time(whole_number(length, "length") - 1)
        generator = generator_of(rng)
        states = self._draw_starts(start, count, length, generator)
        paths = np.empty((len(states), length), dtype=np.int32)
        for t in range(length):
            paths[:, t] = states = self._rows[t - 1].draw(states, generator) if t else states
        return self._states.take(paths[0] if count is None else paths)

    def _time(self, time: int) -> int:
        if time > len(self._matrices):
            raise DataError(
                f"Time {time} is past the last, {len(self._matrices)}: a path has one state more "
                "than there are matrices. Ask for less, or give more matrices."
            )
        return time

    def _advance(self, rows: Floats, first: int, last: int) -> Floats:
        for matrix in self._matrices[first : self._time(last)]:
            rows = np.asarray(rows @ matrix.value)
        return rows

    def _score(self, data: Observations) -> tuple[Floats, Indices]:
        self._time(int(data.lengths.max(initial=0)) - 1)
        return super()._score(data)

    def _moves(self, sources: Codes, targets: Codes, begins: Indices, ends: Indices) -> Floats:
        found, keys = np.empty(len(targets)), begins * (len(self._matrices) + 1) + ends
        keys[sources < 0] = -1 - ends[sources < 0]
        order = np.argsort(keys)
        for group in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else ():
            first, last = int(begins[group[0]]), int(ends[group[0]])
            if last == first + 1 and sources[group[0]] >= 0:
                found[group] = entries(self._matrices[first].value, sources[group], targets[group])
            else:
                origins, rows = np.unique(sources[group], return_inverse=True)
                reached = self._advance(point_masses(origins, self._initial), first, last)
                found[group] = reached[rows, targets[group]]
        return found

    @cached_property
    def _rows(self) -> list[Rows]:
        return [Rows(*matrix.edges()) for matrix in self._matrices]

    def _parameters(self) -> dict[str, Any]:
        return {"matrices": self.matrices, **self._shared_parameters()}
