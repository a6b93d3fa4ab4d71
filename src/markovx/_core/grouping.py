"""Gather the rows of a frame into sequences, and remember how to put results back."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import DataError
from markovx._core.frames import get_column
from markovx._core.kinds import is_instance
from markovx._core.ordering import sortable

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Origin:
    """Where the steps of some sequences lay in a frame.

    Attributes
    ----------
    base : frame
        The source's index and its ``by`` and ``order`` columns.
    rows : ndarray or None
        The row of each step, or None if the steps are in the order of the rows.
    is_wide : bool
        Whether each sequence was a column, rather than a group of rows.
    """

    base: Any
    rows: Indices | None
    is_wide: bool

    def gather(self, column: NDArray[Any]) -> NDArray[Any]:
        """Put values from the order of the rows into the order of the steps."""
        return column if self.rows is None else column.take(self.rows, axis=0)

    def scatter(self, steps: NDArray[Any]) -> NDArray[Any]:
        """Put values from the order of the steps into the order of the rows."""
        if self.rows is None:
            return steps
        column = np.empty_like(steps)
        column[self.rows] = steps
        return column


def group_rows(
    frame: Any, by: Sequence[Hashable], order: Sequence[Hashable]
) -> tuple[Origin, Indices, tuple[Hashable, ...]]:
    """Return the origin, lengths and keys of the groups, in order of their first appearance."""
    labels = [_complete_column(frame, name) for name in by]
    times = [sortable(_complete_column(frame, name)) for name in order]
    leaders = _first_row_of_group(labels) if labels else np.zeros(len(frame), np.intp)
    sizes = np.bincount(leaders)
    firsts = np.flatnonzero(sizes)
    lengths = sizes[firsts]

    rows = None if (leaders[1:] >= leaders[:-1]).all() else _stable_argsort(leaders)
    if _first_disorder(times, rows, lengths) is not None:
        # Ties within a group are refused below, so this sort need not be stable.
        by_time = np.argsort(times[0]) if len(times) == 1 else np.lexsort(times[::-1])
        rows = by_time[_stable_argsort(leaders[by_time])]
        if (step := _first_disorder(times, rows, lengths)) is not None:
            earlier, later = sorted(rows[step : step + 2].tolist())
            found = ", ".join(f"{name}={get_column(frame, name)[later]}" for name in [*by, *order])
            raise DataError(
                f"Rows {earlier} and {later} both have {found}, so their order is unknown. "
                "Drop one, or add a column that tells them apart to order=."
            )

    heads = [label[firsts].to_list() for label in labels]
    keys = tuple(heads[0] if len(heads) == 1 else zip(*heads, strict=True))
    kept = list(dict.fromkeys([*by, *order]))
    base = frame[:, kept] if is_instance(frame, "polars", "DataFrame") else frame[kept]
    return Origin(base, rows, is_wide=not by), lengths, keys


def _complete_column(frame: Any, name: Hashable) -> Any:
    column = get_column(frame, name)
    null = column.is_null().to_numpy()
    if column.dtype.is_float():
        null = null | np.isnan(column.to_numpy())
    if null.any():
        raise DataError(
            f"Row {null.argmax()} has no value in column {name!r}, so it has no place in a "
            "sequence. Fill it in, or drop the row."
        )
    return column


def _first_row_of_group(labels: list[Any]) -> Indices:
    """Return, for each row, the first row that has the same labels."""
    import narwhals as nw

    renamed = {f"label{i}": label for i, label in enumerate(labels)}
    table = labels[0].alias("label0").to_frame().with_columns(**renamed).with_row_index("row")
    leaders = table.select(nw.col("row").min().over(*renamed)).get_column("row")
    return np.asarray(leaders.to_numpy(), dtype=np.intp)


def _stable_argsort(leaders: Indices) -> Indices:
    """Sort row numbers with their positions packed in: numpy vectorises only the plain sort."""
    bits = len(leaders).bit_length()
    if 2 * bits >= np.iinfo(np.intp).bits:
        return np.argsort(leaders, kind="stable")
    packed = leaders << bits
    packed |= np.arange(len(leaders))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def _first_disorder(
    times: list[NDArray[Any]], rows: Indices | None, lengths: Indices
) -> int | None:
    """Return the first step that is not strictly before the next in its group, if there is one."""
    if not times or not len(lengths):
        return None
    rising = np.zeros(len(times[0]) - 1, dtype=bool)
    for column in reversed(times):
        time = column if rows is None else column[rows]
        rising = (time[:-1] < time[1:]) | (rising & (time[:-1] == time[1:]))
    rising[np.cumsum(lengths[:-1]) - 1] = True
    return None if rising.all() else int(rising.argmin())
