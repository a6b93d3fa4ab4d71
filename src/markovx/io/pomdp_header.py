"""The statements of a .pomdp file that come once: the sizes, the discount and the start."""

from __future__ import annotations

import numpy as np

from markovx._core.errors import ModelError
from markovx._core.labelled import Floats
from markovx._core.names import Names
from markovx._core.stochastic import TEXT_SUM_TOLERANCE
from markovx._kernels.tokens import COLON, WHOLE
from markovx.chain.graphs import Indices
from markovx.io.limits import longest_side
from markovx.io.pomdp_entries import ANY, checked_numbers, positions
from markovx.io.tokens import Tokens

_KEYWORDS = ("discount", "values", "states", "actions", "observations", "start")
_IS_COST = {"reward": False, "rewards": False, "cost": True, "costs": True}
_MOST_ACTIONS = 10_000  # each has matrices of its own


class Header:
    """The checked header, from the statements that are not T, O or R."""

    def __init__(self, tokens: Tokens, starts: Indices, stops: Indices) -> None:
        self._tokens = tokens
        self._statements: dict[str, tuple[int, int]] = {}
        for start, stop in zip(starts, stops, strict=True):
            word = tokens.text(start)
            if word not in _KEYWORDS:
                known = ", ".join([*_KEYWORDS, "T", "O", "R"])
                raise tokens.error(start, f"{word!r} starts no statement; use one of {known}")
            if word in self._statements:
                raise tokens.error(start, f"'{word}:' is given twice; keep one")
            self._statements[word] = int(start), int(stop)
        self.discount = self._read_discount()
        self.minimize = "values" in self._statements and self._read_values()
        self.states, self.actions, self.observations = (
            self._read_names(what) for what in ("state", "action", "observation")
        )
        self._check_sizes()
        self.initial = self._read_start()

    def place_of(self, word: str) -> int:
        """Return the token at which a statement starts."""
        return self._statements[word][0]

    def _data(self, word: str) -> Indices:
        """Return the tokens after a statement's colon, of which there must be some."""
        if word not in self._statements:
            raise self._tokens.error(0, f"the file has no '{word}:' statement; add one at the top")
        start, stop = self._statements[word]
        first = start + (2 if self._tokens.kinds[start + 1] == COLON else 3)
        if first >= stop or (self._tokens.kinds[first:stop] == COLON).any():
            raise self._tokens.error(start, f"'{word}:' has no value; write one after the colon")
        return np.arange(first, stop)

    def _read_discount(self) -> float:
        places = self._data("discount")
        values = checked_numbers(self._tokens, places, is_probability=False)
        if len(values) != 1 or not 0 <= values[0] <= 1:
            found = " ".join(map(self._tokens.text, places[:4]))
            raise self._tokens.error(places[0], f"discount is {found}; give one number from 0 to 1")
        return float(values[0])

    def _read_values(self) -> bool:
        places = self._data("values")
        found = " ".join(map(self._tokens.text, places[:4]))
        if found not in _IS_COST:
            raise self._tokens.error(places[0], f"values is {found!r}; write reward or cost")
        return _IS_COST[found]

    def _read_names(self, what: str) -> Names:
        tokens, places = self._tokens, self._data(f"{what}s")
        if len(places) == 1 and tokens.kinds[places[0]] == WHOLE:
            if not 0 < tokens.values[places[0]] <= longest_side(tokens.count):
                raise tokens.error(
                    places[0],
                    f"there are {tokens.text(places[0])} {what}s, and a file of this length may "
                    f"have from 1 to {longest_side(tokens.count):,}; correct the number",
                )
            return Names(None, int(tokens.values[places[0]]), what)
        is_own_number = tokens.values[places] == np.arange(len(places))
        if (is_own_number & (tokens.kinds[places] == WHOLE)).all():
            return Names(None, len(places), what)
        is_name = (tokens.kinds[places] >= 0) & (tokens.kinds[places] != tokens.kind_of("*"))
        if not is_name.all():
            place = places[is_name.argmin()]
            raise tokens.error(
                place, f"{tokens.text(place)!r} is no name; give the number of {what}s, or words"
            )
        try:
            return Names(map(tokens.text, places), len(places), what)
        except ModelError as error:
            raise tokens.error(places[0], str(error)) from None

    def _check_sizes(self) -> None:
        n, n_actions, n_observations = map(len, (self.states, self.actions, self.observations))
        if (
            n * n_actions > longest_side(self._tokens.count)
            or n_actions > max(_MOST_ACTIONS, self._tokens.count)
            or n_actions * n * n * n_observations > np.iinfo(np.intp).max
        ):
            raise self._tokens.error(
                self.place_of("states"),
                f"{n:,} states, {n_actions:,} actions and {n_observations:,} observations are too "
                "many for a file of this length; correct the numbers",
            )

    def _read_start(self) -> Floats:
        tokens, n = self._tokens, len(self.states)
        if "start" not in self._statements:
            return np.full(n, 1 / n)
        places, mode = self._data("start"), tokens.text(self.place_of("start") + 1)
        is_chosen = np.zeros(n, dtype=bool)
        if mode == ":" and len(places) == 1 and tokens.text(places[0]) == "uniform":
            is_chosen[:] = True
        elif mode == ":" and self._is_vector(places):
            return self._read_vector(places)
        else:
            chosen = positions(tokens, places, self.states)
            is_chosen[slice(None) if ANY in chosen else chosen] = True
        is_chosen ^= mode == "exclude"
        if not is_chosen.any():
            raise tokens.error(places[0], "start excludes every state; leave one in")
        return np.where(is_chosen, 1 / is_chosen.sum(), 0.0)

    def _is_vector(self, places: Indices) -> bool:
        """Tell probabilities from states given by number, such as ``start: 0``."""
        tokens = self._tokens
        if (tokens.kinds[places] == WHOLE).all():
            values = tokens.values[places]
            is_list = len(np.unique(values)) == len(values)
            return not is_list or (len(places) == len(self.states) and values.sum() == 1)
        return bool((tokens.is_number(places) & (tokens.kinds[places] != WHOLE)).any())

    def _read_vector(self, places: Indices) -> Floats:
        vector = checked_numbers(self._tokens, places, is_probability=True)
        total = sum(vector.tolist())  # which overflows with no warning
        if len(vector) != len(self.states) or abs(total - 1) > TEXT_SUM_TOLERANCE:
            raise self._tokens.error(
                places[0],
                f"start has {len(vector):,} numbers that sum to {total:.6g}; give "
                f"{len(self.states):,} that sum to 1",
            )
        return vector
