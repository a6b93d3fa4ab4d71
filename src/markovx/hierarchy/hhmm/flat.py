"""An expansion with numbers on it, as the HMM's engines run it.

Parallel edges are merged before the kernels see them, so that those can use any layout: by their
sum for likelihoods and posteriors, and by their maximum for best paths. Given its two flat states,
an edge is independent of the data, so counts and draws are shared out by the edges' own weights.

A clock whose durations have no last step ends in a loop that bounds their tail from above. Without
the loop the model is a bound from below. Where the two differ on some data, the clocks are widened.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import ModelError
from markovx._core.observations import Observations
from markovx._core.sampling import Rows
from markovx._kernels.layout import Floats, Indices, Layouts
from markovx.durations.base import Durations, exp
from markovx.hierarchy.hhmm.expansion import Expansion
from markovx.hierarchy.hhmm.tied import tie
from markovx.hierarchy.hhmm.tree import Parameters, Tree
from markovx.hmm.engine import Engine, log

NEGLIGIBLE = 1e-10  # the most that a clock's tail may change a probability, relative to it

_MOST_LISTED = 1 << 20  # pairs of flat states
_WIDTH_STEP = 8  # so that a fit seldom needs a new expansion


class Flat:
    """The engines of a hierarchy. `own_logs`, such as expected ones, replace its probabilities."""

    def __init__(
        self,
        expansion: Expansion,
        parameters: Parameters,
        own_logs: Floats | None = None,
        *,
        tails: bool = True,
    ) -> None:
        self.expansion, self.parameters, self.n_states = expansion, parameters, expansion.n_states
        self.emissions = tie(parameters.emissions, expansion.rows)
        self._own_logs = log(parameters.probabilities) if own_logs is None else own_logs
        logs = np.empty(expansion.n_places)
        logs[: len(self._own_logs)] = self._own_logs
        self.loops = np.zeros(0, np.intp)  # the places of the tails that are only bounds
        for clocks, durations in zip(expansion.clocks, parameters.durations, strict=True):
            if clocks is not None and durations is not None:
                logs[clocks.leave], logs[clocks.tick] = _hazards(durations, clocks.tick.shape[1])
                if not durations.has_exact_tail:
                    self.loops = np.append(self.loops, clocks.tick[:, -1])
        if not tails:
            logs[self.loops] = -np.inf
        up, down = expansion.climbs(logs)
        self.log_initial = down[0].copy()
        self.log_final = np.zeros(self.n_states) if expansion.censored else up[expansion.last_cut]
        self.edge_logs = expansion.edge_logs(logs, up, down)

    @cached_property
    def engine(self) -> Engine:
        """Sums over nested paths."""
        return Engine(self._layouts(self.sum_logs), self.log_initial, *self._ending)

    @cached_property
    def open_engine(self) -> Engine:
        """Sums over nested paths, wherever they stop."""
        if self.expansion.censored:
            return self.engine
        return Engine(
            self.engine.layouts, self.log_initial, np.zeros(self.n_states), self.emissions
        )

    @cached_property
    def best_engine(self) -> Engine:
        """Maximises over nested paths."""
        return Engine(self._layouts(self.best_logs), self.log_initial, *self._ending)

    @cached_property
    def lower_bound(self) -> Flat:
        """The model in which no visit outlasts its clock."""
        return Flat(self.expansion, self.parameters, self._own_logs, tails=False)

    @cached_property
    def best_logs(self) -> Floats:
        """The log weight of the best edge in each pair of flat states."""
        return np.maximum.reduceat(self.edge_logs, self.expansion.pair_starts)

    @cached_property
    def sum_logs(self) -> Floats:
        """The log of each pair's total weight."""
        return np.minimum(self.best_logs + log(self._sums), 0)

    @cached_property
    def live(self) -> Indices:
        """The pairs that the engines have, in their order. They need one, even if of weight 0."""
        found = np.flatnonzero(self.best_logs > -np.inf)
        return found if len(found) else np.zeros(1, np.intp)

    @cached_property
    def shares(self) -> Floats:
        """Each edge's probability, given its pair."""
        return self._odds / np.maximum(self._sums, 1)[self.expansion.pair_of]

    @cached_property
    def best_edges(self) -> Indices:
        """The best edge in each pair. Among equals, it is the one that ends the least."""
        pair_of = self.expansion.pair_of
        best = np.flatnonzero(self.edge_logs == self.best_logs[pair_of])
        return best[np.diff(pair_of[best], prepend=-1) > 0]

    def pairs(self, path: NDArray[Any]) -> Indices:
        """Return the pair of each move along the last axis, or some other pair if there is none."""
        keys, table = self._pair_table
        wanted: Indices = path[..., :-1].astype(np.intp) * self.n_states + path[..., 1:]
        if table is None:
            return np.minimum(keys.searchsorted(wanted), len(keys) - 1)
        return table.take(wanted)

    def draw_edges(self, pairs: Indices, rng: np.random.Generator) -> Indices:
        """Draw an edge in each of some pairs."""
        pair_of, odds = self.expansion.pair_of, self._odds.copy()
        odds[self.best_edges] = 1  # also in a pair of weight 0, since no row may be empty
        edges = np.flatnonzero(odds)
        odds = odds[edges] / np.maximum(self._sums, 1)[pair_of[edges]]
        return Rows(pair_of[edges], edges, odds).draw(pairs.astype(np.int32), rng).astype(np.intp)

    def require_exact(self, what: str) -> None:
        """Raise a ModelError if the width of a clock depends on the data."""
        if len(self.loops):
            raise ModelError(
                f"{what} cannot hold durations without a last step, unless they are geometric. "
                "Give them as a table: durations.pmf(longest), with normalize=True."
            )

    def holds(self, length: int) -> bool:
        """Return whether `length` steps are too few to reach a tail that is only a bound."""
        return not len(self.loops) or self._narrowest >= length

    def allows(self, path: NDArray[Any]) -> bool:
        """Return whether a flat path keeps clear of the tails that are only bounds."""
        return not len(self.loops) or not self._in_tail.take(np.asarray(path)).any()

    @cached_property
    def _in_tail(self) -> NDArray[np.bool_]:
        """Whether each flat state has a clock at the last age, with a tail that is only a bound."""
        return self.expansion.can_use(self.loops)

    @property
    def _narrowest(self) -> int:
        pairs = zip(self.expansion.widths, self.parameters.durations, strict=True)
        return min(width for width, own in pairs if own is not None and not own.has_exact_tail)

    @property
    def _ending(self) -> tuple[Floats, Any]:
        return self.log_final, self.emissions

    @cached_property
    def _odds(self) -> Floats:
        """Each edge's weight over that of the best in its pair."""
        best = np.where(self.best_logs > -np.inf, self.best_logs, 0)
        return exp(self.edge_logs - best[self.expansion.pair_of])

    @cached_property
    def _sums(self) -> Floats:
        return np.add.reduceat(self._odds, self.expansion.pair_starts)

    @cached_property
    def _pair_table(self) -> tuple[Indices, Indices | None]:
        keys = self.expansion.sources * self.n_states + self.expansion.targets
        if self.n_states**2 > _MOST_LISTED:
            return keys, None
        table = np.zeros(self.n_states**2, np.intp)
        table[keys] = np.arange(len(keys))
        return keys, table

    def _layouts(self, logs: Floats) -> Layouts:
        ends = self.expansion.sources[self.live], self.expansion.targets[self.live]
        return Layouts(self.n_states, *ends, logs[self.live])


class Compiler:
    """Makes the flat forms of one hierarchy with any numbers, and keeps its latest expansions."""

    def __init__(self, tree: Tree, censored: bool) -> None:
        self.tree, self.censored = tree, censored
        self._expand = lru_cache(4)(lambda widths: Expansion(tree, widths, censored))

    def widening(
        self, parameters: Parameters, first: int = 0, logs: Floats | None = None
    ) -> Iterator[Flat]:
        """Yield the flat forms, with the clocks that need a tail doubled from `first` times on."""
        for doublings in count(first):
            yield Flat(self._expand(widths(parameters, doublings)), parameters, logs)


def exact(
    flats: Iterable[Flat], data: Observations, measure: Callable[[Flat], Any], beyond: int = 0
) -> Flat:
    """Return the first flat form whose `measure` of the data owes nothing to the clocks' tails.

    The measure gives logs or probabilities, and may look `beyond` steps past the data.
    """
    for flat in flats:
        if not len(flat.loops) or flat.holds(int(data.lengths.max(initial=0)) + beyond):
            break
        upper, lower = (np.ma.filled(measure(bound), 0) for bound in (flat, flat.lower_bound))
        if np.allclose(upper, lower, rtol=1e-13, atol=NEGLIGIBLE):
            break
    return flat


def widths(parameters: Parameters, doublings: int = 0) -> tuple[int, ...]:
    """Return the number of ages on each level's clocks."""

    def width(durations: Durations | None) -> int:
        if durations is None or durations.has_exact_tail:
            return 1 if durations is None else durations.horizon
        return -(-durations.horizon // _WIDTH_STEP) * _WIDTH_STEP << doublings

    return tuple(map(width, parameters.durations))


def _hazards(durations: Durations, width: int) -> tuple[Floats, Floats]:
    """Return the (N, width) log probabilities of finishing at each age, and of going on."""
    survival = durations.log_survival(width)
    so_far = np.where(survival > -np.inf, survival, 0)
    go_on = np.column_stack([survival[:, 1:] - so_far[:, :-1], durations.log_tail(width)])
    return np.minimum(durations.log_pmf(width) - so_far, 0), np.minimum(go_on, 0)
