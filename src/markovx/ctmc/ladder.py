"""What chains on all of 0, 1, 2, ... share in both kinds of time: verdicts, laws and cuts."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from markovx._core.arguments import real_number, whole_number
from markovx._core.errors import ModelError
from markovx._core.labelled import Floats, Matrix
from markovx._core.notebook import Shown
from markovx._core.sampling import Rows
from markovx._core.value import Value
from markovx.chain.graphs import Graph
from markovx.chain.model import MarkovChain
from markovx.ctmc import recurrence
from markovx.ctmc.generator import along_a_line
from markovx.ctmc.model import CTMC
from markovx.ctmc.rate import Rate, as_rate, tabulate
from markovx.ctmc.recurrence import Recurrence

MAX_STATES = 1 << 23
Model = TypeVar("Model", CTMC, MarkovChain)


@dataclass(frozen=True, eq=False)
class Truncation(Shown, Generic[Model]):
    """A finite chain that stands for an infinite one: its last state cannot move up.

    Attributes
    ----------
    model : CTMC or MarkovChain
        Sparse, and starting at 0.
    stationary_error : float or None
        A proven bound on the stationary probability of the states that were cut off, and so on
        the error of ``model.stationary()`` for any set. None if there is no such law to compare.

    Examples
    --------
    >>> import markovx as mx
    >>> cut = mx.BirthDeath(1, 2).truncate(20)
    >>> cut.stationary_error < 2e-6, cut.error(1.0) < 1e-15
    (True, True)
    """

    model: Model
    stationary_error: float | None
    _leaky: Model = field(repr=False)  # with one more state, which absorbs

    def error(self, t: Any, *, start: Any = None) -> Any:
        """Return the chance of having met the cut by `t`, which bounds the error until then."""
        lost = self._leaky.distribution(t, start=np.append(self.model._start(start), 0))[..., -1]
        return lost if lost.ndim else float(lost)


class Ladder(Value, Generic[Model]):
    """What both kinds of time share: verdicts and the stationary law follow from two rates."""

    _words: ClassVar[tuple[str, str]]

    def __init__(self, up: Any, down: Any) -> None:
        self._up, self._down = as_rate(up, self._words[0], 0), as_rate(down, self._words[1], 1)

    @cached_property
    def recurrence(self) -> Recurrence | None:
        """One of "transient", "null recurrent" and "positive recurrent"; None for a function.

        Where zero rates split the states, it is "transient" if any start can escape to infinity,
        and otherwise describes the closed classes, of which a finite one is positive recurrent.
        """
        return None if self._exact is None else recurrence.classify(*self._exact)

    @property
    def is_irreducible(self) -> bool | None:
        """Whether no rate is ever 0; None for a plain function."""
        if self._exact is None:
            return None
        return not (self._exact[0]._zeros(0) or self._exact[1]._zeros(1))

    def stationary(self, *, tolerance: float = 1e-15) -> Floats:
        """Return the stationary probabilities of 0, 1, 2, ..., as far as they matter.

        The states beyond the result provably hold at most `tolerance` in all.

        Raises
        ------
        ModelError
            If there is no single stationary law, or a plain function hides whether there is.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.BirthDeath(1, 2).stationary()[:3].round(9).tolist()
        [0.5, 0.25, 0.125]
        """
        tolerance = real_number(tolerance, "tolerance", least=1e-300, most=0.5)
        if (obstacle := self._obstacle) is not None:
            raise ModelError(f"{obstacle} truncate(n_states) gives a finite chain to analyze.")
        for size in doublings(1):
            law, beyond = self._law(size)
            if beyond <= tolerance / 2:
                n_spare = np.searchsorted(np.cumsum(law[::-1]), tolerance / 2, side="right")
                return law[: size - n_spare]
        raise ModelError(
            f"The states past {MAX_STATES:,} may hold {min(beyond, 1):.2g} of the stationary "
            f"probability, more than the tolerance of {tolerance:g}. Raise tolerance."
        )

    def truncate(
        self, n_states: int | None = None, *, tolerance: float = 1e-15
    ) -> Truncation[Model]:
        """Return the chain on the first `n_states` states, and what the cut costs.

        By default it keeps enough states for a stationary error within `tolerance`.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.BirthDeath(1, 2).truncate(tolerance=1e-6).stationary_error <= 1e-6
        True
        """
        if n_states is None:
            size, bound = len(self.stationary(tolerance=tolerance)), tolerance
        else:
            size, bound = whole_number(n_states, "n_states", least=1), 1.0
        if size > MAX_STATES:
            raise ValueError(f"n_states is {size:,}, past the limit of {MAX_STATES:,}.")
        error = None if self._obstacle else float(min(self._mass_from(size), bound))
        return Truncation(self._finite(size, leaks=False), error, self._finite(size, leaks=True))

    def _finite(self, size: int, *, leaks: bool) -> Model:
        return self._chain(self._moves(size, leaks=leaks))

    def _moves(self, size: int, *, leaks: bool) -> Graph:
        ups = tabulate(self._up, self._words[0], 0, size - 1 + leaks)
        downs = np.append(tabulate(self._down, self._words[1], 1, size), [0.0] * leaks)
        return along_a_line(downs, ups)

    @abstractmethod
    def _chain(self, moves: Matrix) -> Model:
        """Return the finite chain with these moves, which starts at 0."""

    @abstractmethod
    def _jump_rows(self, finite: Model) -> Rows:
        """Return the sampler of a finite chain's next state."""

    @property
    def _exact(self) -> tuple[Rate, Rate] | None:
        up, down = self._up, self._down
        return (up, down) if isinstance(up, Rate) and isinstance(down, Rate) else None

    @cached_property
    def _closed(self) -> list[tuple[int, int | None]]:
        return [] if self._exact is None else recurrence.closed_classes(*self._exact)

    @cached_property
    def _obstacle(self) -> str | None:
        """Why there is no single stationary law to give, if there is none."""
        if self.recurrence is None:
            return (
                "No number of a plain function's values shows whether there is a stationary law. "
                "Write the rates as mx.Rate, or cut the chain yourself:"
            )
        if self.recurrence != "positive recurrent":
            return f"The chain is {self.recurrence}, so it does not settle to a stationary law."
        if len(self._closed) > 1:
            return (
                f"The stationary law is not unique: closed classes start at {self._closed[0][0]} "
                f"and at {self._closed[1][0]}."
            )
        return None

    def _law(self, size: int) -> tuple[Floats, float]:
        """Return the stationary law given a state below `size`, and a bound on the rest."""
        assert self._exact is not None
        (up, down), ((first, last),) = self._exact, self._closed
        law, end = np.zeros(size + 1), size if last is None else min(size, last)
        if first >= size:
            return law[:size], np.inf
        law[first : end + 1] = _balance(up(np.arange(first, end)), down(np.arange(first, end) + 1))
        if last is not None:
            factor = 0.0 if last < size else np.inf
        else:
            factor = recurrence.tail_factor(up, down, size)
        total = law[:size].sum() or 1.0
        return law[:size] / total, factor if np.isinf(factor) else factor * law[size] / total

    def _mass_from(self, n: int) -> float:
        """Return a bound on the stationary probability of n and above, to 1% if it can."""
        for size in doublings(2 * n):
            law, beyond = self._law(size)
            within = float(law[n:].sum())
            if beyond <= within / 100:
                break
        return min(within + beyond, 1.0)

    def _parameters(self) -> dict[str, Any]:
        return dict(zip(self._words, (self._up, self._down), strict=True))


def _balance(ups: Floats, downs: Floats) -> Floats:
    """Return weights, the largest near 1, such that ``w[n] * ups[n] = w[n + 1] * downs[n]``.

    Powers of two are kept apart, so that a valley too deep for float64 hides nothing beyond it.
    """
    (above, raised), (below, lowered) = np.frexp(ups), np.frexp(downs)
    ratios = above / below
    shifts = np.diff(np.rint(np.cumsum(np.log2(ratios))), prepend=0).astype(np.int32)
    powers = np.append(0, np.cumsum(shifts + raised - lowered, dtype=np.int64))
    digits = np.append(1, np.cumprod(np.ldexp(ratios, -shifts)))
    with np.errstate(under="ignore"):
        weights: Floats = digits * np.exp2(powers - powers.max())
    return weights


def doublings(least: int) -> Iterator[int]:
    """Yield the numbers of states to try: powers of two, from `least` up to the limit."""
    size = 64
    while size < MAX_STATES:
        if size >= least:
            yield size
        size *= 2
    yield MAX_STATES
