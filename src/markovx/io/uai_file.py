"""The UAI competitions' formats: a Markov network in .uai, and its evidence in .evid.

A model is ``MARKOV`` or ``BAYES``, the number of variables, their sizes, the number of factors,
each scope as its length and its variables, and each table as its length and its entries in C
order. Line ends mean nothing. Every count is checked against what the file holds before it is used.
"""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Mapping
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import FormatError, ModelError
from markovx._kernels.factors import find_repeat
from markovx._kernels.layout import Floats, Indices
from markovx._kernels.tokens import COLON
from markovx.chain.graphs import Mask
from markovx.io.atomic import write_atomically
from markovx.io.limits import check_loadable
from markovx.io.text import FilePath
from markovx.io.tokens import Tokens
from markovx.mrf.network.factor import MAX_ARITY
from markovx.mrf.network.model import MRF, factors_of
from markovx.mrf.network.tables import Tables, bounds, piece_of, spans
from markovx.mrf.network.variables import MAX_SIZE, MAX_VALUES, Variables
from markovx.mrf.parameters import is_whole

_MAX_INDEX = 2**31 - 1
_WRITTEN_AT_ONCE = 1 << 16  # tables


def read_uai(path: FilePath) -> MRF:
    """Read a model. Its variables and their values are named from 0."""
    file = _Numbers(path)
    if (kind := file.text(0)).upper() not in ("MARKOV", "BAYES"):
        raise file.error(0, f"found {reprlib.repr(kind)}; a .uai file starts with MARKOV or BAYES")
    n = file.whole(1, 1, MAX_VALUES, "the number of variables")
    if 2 + n > file.count:
        raise file.error(
            1, f"{n:,} variables are declared, but the file ends before their sizes do"
        )
    sizes = file.wholes(np.arange(2, 2 + n), 1, MAX_SIZE, lambda i: f"the size of variable {i}")
    if sizes.sum() > MAX_VALUES:
        raise file.error(
            1, f"the variables have {sizes.sum():,} values; the limit is {MAX_VALUES:,}"
        )
    tables, end = _read_scopes(file, sizes.astype(np.int32), 2 + n)
    variables = Variables(sizes)
    return MRF(variables, factors_of(variables, tables, *_read_entries(file, tables, end)))


def _read_scopes(file: _Numbers, sizes: NDArray[np.int32], at: int) -> tuple[Tables, int]:
    """Return the tables' layout, and the place after the last scope."""
    count = file.whole(at, 0, _MAX_INDEX, "the number of factors")
    heads, at, values = [], at + 1, file.values.data
    for factor in range(count):
        if at >= file.count or not 0 <= values[at] <= MAX_ARITY:
            file.whole(at, 0, MAX_ARITY, f"the length of the scope of factor {factor}")
        heads.append(at)
        at += 1 + int(values[at])
        if at > file.count:
            break
    places = np.array(heads, dtype=np.intp)
    arities = file.wholes(places, 0, MAX_ARITY, lambda i: f"the length of the scope of factor {i}")
    starts, places = bounds(arities), spans(places + 1, arities)
    members = file.wholes(
        places, 0, len(sizes) - 1, lambda i: f"a variable of factor {piece_of(starts, i)}"
    )
    tables = Tables(sizes, starts, members.astype(np.int32))
    if (repeat := find_repeat(tables)) is not None:
        raise file.error(
            places[repeat],
            f"factor {piece_of(starts, repeat)} names variable {members[repeat]} twice; keep one",
        )
    return tables, at


def _read_entries(file: _Numbers, tables: Tables, at: int) -> tuple[Floats, Mask]:
    """Return the entries, and which tables hold logarithms: those with a weight past float64."""
    needed = tables.n_entries
    ends = at + np.cumsum(needed + 1)
    n_whole = int(ends.searchsorted(file.count, side="right"))
    heads = np.append(at, ends[:n_whole]).astype(np.intp)[: len(needed)]
    declared = np.where(file.is_number(heads), file.values[heads], np.nan)
    for factor in np.flatnonzero((declared != needed[: len(heads)]) & (heads < file.count))[:1]:
        raise file.error(
            heads[factor],
            f"the table of factor {factor} has the length {file.text(heads[factor])}, but its "
            f"scope needs {needed[factor]:,.0f}; check that scope, and the table before this one",
        )
    if n_whole < len(needed):
        raise file.error(
            file.count,
            f"the file ends in the table of factor {n_whole}, after "
            f"{max(file.count - heads[-1] - 1, 0):,} of its {needed[n_whole]:,.0f} entries; "
            "copy it again",
        )
    end = int(ends[-1]) if len(ends) else at
    if end < file.count:
        raise file.error(
            end,
            f"found {reprlib.repr(file.text(end))} after the table of factor {len(needed) - 1}, "
            "which is the last; check the number of factors",
        )
    is_entry = np.ones(end - at, dtype=bool)
    is_entry[heads - at] = False
    entries, kinds = file.values[at:end][is_entry], file.kinds[at:end][is_entry]
    spelled = np.flatnonzero(kinds >= 0)
    logs = np.array([_logarithm(word.decode()) for word in file.words])[kinds[spelled]]
    is_valid = (kinds != COLON) & (entries >= 0)
    is_valid[spelled] = np.isfinite(logs)
    for place in at + np.flatnonzero(is_entry)[~is_valid][:1]:
        raise file.error(
            place,
            f"the table of factor {piece_of(heads, place)} has {reprlib.repr(file.text(place))}; "
            "write a finite weight that is not negative",
        )
    is_log = np.zeros(len(needed), dtype=bool)
    is_log[tables.offsets.searchsorted(spelled, side="right") - 1] = True
    with np.errstate(divide="ignore"):
        np.log(entries, out=entries, where=is_log.repeat(np.diff(tables.offsets)))
    entries[spelled] = logs
    return entries, is_log


def _logarithm(word: str) -> float:
    """Return the logarithm of a weight such as 1e-400, or NaN if the word is no weight."""
    digits, _, exponent = word.lower().partition("e")
    try:
        return log(float(digits)) + int(exponent) * log(10) if len(exponent) < 20 else np.nan
    except ValueError:
        return np.nan


def read_evidence(path: FilePath) -> dict[int, int]:
    """Read ``n variable value ...``, which may follow a sample count of 1."""
    file = _Numbers(path)
    places = np.arange(max(file.count, 1))
    numbers = file.wholes(places, 0, _MAX_INDEX, lambda _: "a count, variable or value").tolist()
    at = int(len(numbers) % 2 == 0 and numbers[0] == 1)
    if len(numbers) != at + 1 + 2 * numbers[at]:
        raise file.error(
            file.count,
            f"{numbers[0]:,} is followed by {len(numbers) - 1:,} numbers; write the number of "
            "observed variables, and then each variable and its value, for one sample only",
        )
    evidence: dict[int, int] = {}
    for place in range(at + 1, len(numbers), 2):
        variable, value = numbers[place : place + 2]
        if evidence.setdefault(variable, value) != value:
            raise file.error(place, f"variable {variable} is given two values; keep one")
    return evidence


def write_uai(model: Any, path: FilePath) -> None:
    """Write a model. The format has no names, so only their order is kept."""
    if not isinstance(model, MRF):
        hint = "Give its to_mrf()" if hasattr(model, "to_mrf") else "Use .json or .npz"
        raise ModelError(f"A .uai file holds an MRF, not this {type(model).__name__}. {hint}.")
    tables, weights = model._tables, _weights(model)
    sizes = " ".join(map(str, tables.sizes.tolist()))
    parts = [f"MARKOV\n{tables.n_variables}\n{sizes}\n{len(tables.arities)}\n".encode()]
    parts += _counted_lines(tables.members, tables.starts, " ")
    parts += [b"\n", *_counted_lines(weights, tables.offsets, "\n")]
    _write(b"".join(parts), path)


def write_evidence(evidence: Any, path: FilePath) -> None:
    """Write a dict from variables' positions to their values' positions."""
    if not isinstance(evidence, Mapping) or not all(
        is_whole(number) and 0 <= number <= _MAX_INDEX
        for pair in evidence.items()
        for number in pair
    ):
        raise ModelError(
            f"A .evid file cannot hold {reprlib.repr(evidence)}. Give a dict from the positions of "
            "variables to the positions of their values."
        )
    pairs = "".join(f" {variable} {value}" for variable, value in evidence.items())
    _write(f"{len(evidence)}{pairs}\n".encode(), path)


def _weights(model: MRF) -> Floats:
    offsets, entries = model._tables.offsets, model.factors._entries
    is_log = model.factors._log.repeat(np.diff(offsets))
    with np.errstate(over="ignore", under="ignore"):
        weights: Floats = np.exp(entries, out=entries.copy(), where=is_log)
    is_lost = (weights == np.inf) | ((weights < np.finfo(float).tiny) & (entries > -np.inf))
    for place in np.flatnonzero(is_log & is_lost)[:1]:
        raise ModelError(
            f"Factor {piece_of(offsets, place)} has the weight exp({entries[place]:g}), which a "
            ".uai file cannot hold. Use .json or .npz."
        )
    return weights


def _counted_lines(items: NDArray[Any], ends: Indices, gap: str) -> list[bytes]:
    """Return each piece of `items` as its length, `gap` and a line of its items."""
    parts = []
    for first in range(0, len(ends) - 1, _WRITTEN_AT_ONCE):
        cuts = ends[first : first + _WRITTEN_AT_ONCE + 1]
        lengths = np.diff(cuts).tolist()
        forms = {n: f"{n}{gap}{' '.join(['%r'] * n)}\n" for n in set(lengths)}
        form = "".join(map(forms.__getitem__, lengths))
        parts.append((form % tuple(items[cuts[0] : cuts[-1]].tolist())).encode())
    return parts


def _write(content: bytes, path: FilePath) -> None:
    check_loadable(content, path)
    with write_atomically(path) as file:
        file.write(content)


class _Numbers(Tokens):
    """A file's tokens, with checks that say what a number was meant to be."""

    def wholes(self, places: Indices, low: int, high: int, what: Callable[[int], str]) -> Indices:
        """Return whole numbers in a range. `what` describes one of them, given its position."""
        places = np.minimum(places, self.count)
        values = self.values[places]
        is_valid = self.is_number(places) & (values >= low) & (values <= high)
        for i in np.flatnonzero(~(is_valid & (values == np.floor(values))))[:1]:
            raise self._unexpected(places[i], what(int(i)), low, high)
        return values.astype(np.intp)

    def whole(self, place: int, low: int, high: int, what: str) -> int:
        """Return one such number."""
        return int(self.wholes(np.array([place]), low, high, lambda _: what)[0])

    def _unexpected(self, place: int, what: str, low: int, high: int) -> FormatError:
        if place == self.count:
            return self.error(place, f"the file ends before {what}; copy it again")
        found = reprlib.repr(self.text(place))
        return self.error(place, f"{what} is {found}; write a whole number from {low} to {high:,}")
