"""Read a frame of subjects, times and states as the intervals between consecutive rows."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.alphabet import find_alphabet
from markovx._core.arguments import items_of
from markovx._core.arrays import as_array
from markovx._core.encoding import Encoder
from markovx._core.errors import DataError
from markovx._core.frames import read_columns
from markovx._core.kinds import is_frame, is_masked
from markovx._core.labelled import Floats
from markovx._core.names import Names, plain
from markovx.chain.graphs import Indices


@dataclass(frozen=True)
class Visits:
    """The R intervals of a frame. Each array of shape (2, R) has their starts, then their ends."""

    frame: Any
    by: list[Hashable]
    names: Names
    rows: Indices
    states: Indices
    spans: Floats
    initial: Floats  # the share of subjects that were first seen in each state

    def place(self, interval: int) -> str:
        """Name an interval's subject and rows."""
        first, last = self.rows[:, interval].tolist()
        subject = ", ".join(
            f"{name}={plain(column(self.frame, name)[first])!r}" for name in self.by
        )
        return f"rows {first} and {last}" + (f" (subject {subject})" if subject else "")

    def move(self, interval: int) -> tuple[Hashable, Hashable]:
        """Return the names of an interval's two states."""
        first, last = self.states[:, interval]
        return self.names.values[first], self.names.values[last]

    def only(self, kept: NDArray[np.bool_]) -> Visits:
        """Return some of the intervals."""
        arrays = self.rows[:, kept], self.states[:, kept], self.spans[kept]
        return Visits(self.frame, self.by, self.names, *arrays, self.initial)


def column(frame: Any, name: Hashable) -> NDArray[Any]:
    """Return one column of a frame, or of a dict of columns."""
    if not isinstance(frame, Mapping):
        return read_columns(frame, [name])[:, 0]
    if name not in frame:
        raise DataError(f"There is no column {name!r} among {list(frame)}.")
    values, first = as_array(frame[name], f"Column {name!r}"), next(iter(frame))
    if values.shape != (len(frame[first]),):
        raise DataError(
            f"Column {name!r} has shape {values.shape}, but column {first!r} has "
            f"{len(frame[first])} rows. Give each column one value for each row."
        )
    return values


def distinct(values: Any, what: str) -> Names:
    """Return the values that occur, sorted if they can be."""
    # One is given twice, since data in which nothing repeats is no mistake here.
    found = find_alphabet([values, values[:1]], what)
    return Names(found, len(found), what)


def read_visits(
    frame: Any,
    by: Any,
    time: Hashable,
    state: Hashable,
    states: Iterable[Hashable] | None,
    *,
    drop_missing: bool = False,
) -> Visits:
    """Return the intervals. A missing state is bridged if `drop_missing`, and otherwise a gap."""
    if not (is_frame(frame) or isinstance(frame, Mapping)):
        raise DataError(
            f"The data is a {type(frame).__name__}, but must be a pandas or Polars DataFrame, or "
            "a dict of columns. Simulated paths have to_frame()."
        )
    by = [] if by is None else list(by) if isinstance(by, list) else [by]
    names, codes = _read_states(column(frame, state), states, state)
    times, unit = _read_times(column(frame, time), time)
    subjects = _read_subjects(frame, by, len(times))
    rows = np.argsort(subjects, kind="stable")
    subjects = subjects[rows]
    if ((times[rows[1:]] < times[rows[:-1]]) & (np.diff(subjects) == 0)).any():
        rows = rows[np.lexsort((times[rows], subjects))]
    if drop_missing:
        seen = codes[rows] < len(names)
        rows, subjects = rows[seen], subjects[seen]
    firsts = codes[rows[np.diff(subjects, prepend=-1) > 0]]
    counts = np.bincount(firsts, minlength=len(names))[: len(names)]
    initial = counts / counts.sum() if counts.any() else np.full(len(names), 1 / len(names))
    pairs = np.stack([rows[:-1], rows[1:]])[:, np.diff(subjects) == 0]
    pairs = pairs[:, (codes[pairs] < len(names)).all(axis=0)]
    spans = (times[pairs[1]] - times[pairs[0]]) / unit
    return _without_ties(Visits(frame, by, names, pairs, codes[pairs], spans, initial), time)


def _read_subjects(frame: Any, by: list[Hashable], n_rows: int) -> Indices:
    """Return a number for each row's subject."""
    subjects = np.zeros(n_rows, dtype=np.intp)
    for name in by:
        values = column(frame, name)
        if values.dtype.kind in "iu" and not is_masked(values):
            codes = np.unique(values, return_inverse=True)[1]
        else:
            labels = distinct(values, "subject")
            codes = Encoder(labels).encode(values)
            if (missing := codes == len(labels)).any():
                raise DataError(
                    f"Row {missing.argmax()} has no value in column {name!r}, so it belongs to no "
                    "subject. Fill it in, or drop the row."
                )
        subjects = np.unique(subjects * n_rows + codes, return_inverse=True)[1]
    return subjects


def read_names(states: Iterable[Hashable] | None, values: Any) -> Names:
    """Return the states that are given, or else those among the values."""
    if states is None:
        return distinct(values, "state")
    listed = items_of(states, "states")
    return Names(listed, len(listed), "state")


def _read_states(
    values: NDArray[Any], states: Iterable[Hashable] | None, name: Hashable
) -> tuple[Names, Indices]:
    names = read_names(states, values)
    codes, all_known = Encoder(names).find(values)
    if not all_known:
        row = int((codes < 0).argmax())
        raise DataError(
            f"Row {row}, column {name!r}: {names.describe_unknown(values[row])} Correct the row, "
            "or give the model that state."
        )
    return names, codes


def _read_times(values: NDArray[Any], name: Hashable) -> tuple[NDArray[Any], Any]:
    """Return the times, and what their differences are divided by."""
    kind = values.dtype.kind
    if kind not in "iufmM":
        raise DataError(
            f"Column {name!r} holds values such as {plain(values[0]) if len(values) else None!r}, "
            "but times must be numbers, dates or durations. Convert it."
        )
    times = np.asarray(values)
    known = np.isfinite(times) & ~(np.ma.getmaskarray(values) if is_masked(values) else np.False_)
    if not known.all():
        raise DataError(
            f"Row {known.argmin()} has no finite time in column {name!r}. Fill it in, or drop it."
        )
    if kind in "mM":
        return times, np.timedelta64(1, "D")
    return times.astype(np.float64 if kind == "f" else np.int64, copy=False), 1.0


def _without_ties(visits: Visits, time: Hashable) -> Visits:
    """Drop rows that merely repeat, and refuse those that contradict each other."""
    tied = visits.spans == 0
    if (clashes := tied & (visits.states[0] != visits.states[1])).any():
        k = int(clashes.argmax())
        first, second = visits.move(k)
        raise DataError(
            f"In {visits.place(k)}, the state is both {first!r} and {second!r} at "
            f"{time}={column(visits.frame, time)[visits.rows[0, k]]}. "
            + ("Correct or drop one." if visits.by else "If they are two subjects, pass by=.")
        )
    if tied.all():
        raise DataError("No subject is seen at two different times, so there is nothing to fit.")
    return visits.only(~tied) if tied.any() else visits
