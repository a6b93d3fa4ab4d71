"""Turn a column that orders steps into numbers.

Text never sorts alphabetically, which would put "10" before "9" and "Feb" before "Jan".
"""

from __future__ import annotations

import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.errors import DataError

_DIGITS = re.compile(r"[0-9]+")
_WHOLE_NUMBER = re.compile(r"(?<![0-9.,])[0-9]+")
_YEAR_OR_HOUR_FIRST = re.compile(r"[0-9]{4}\D|[0-9]{1,2}:[0-9]{2}\b")


def sortable(column: Any) -> NDArray[Any]:
    """Return numbers that rise as the steps do; an ordered category keeps its own order."""
    import narwhals as nw

    if column.dtype.is_numeric() or column.dtype in (nw.Datetime, nw.Duration):
        numbers: NDArray[Any] = column.to_numpy()
        return numbers.view(np.int64) if numbers.dtype.kind in "mM" else numbers
    if column.dtype == nw.Categorical and not nw.is_ordered_categorical(column):
        column = column.cast(nw.String)
    try:
        ranks: NDArray[Any] = column.rank("dense").to_numpy()
    except TypeError as error:
        raise DataError(
            f"Column {column.name!r} cannot be sorted: {error}. Convert it to one type."
        ) from None
    if column.dtype != nw.String or not len(ranks) or ranks.max() == 1:
        return ranks
    codes = ranks.astype(np.intp) - 1
    rows = np.empty(codes.max() + 1, np.intp)
    rows[codes] = np.arange(len(codes))
    return _spelt(column[rows].to_list(), column.name)[codes]


def _spelt(texts: list[str], name: Any) -> NDArray[Any]:
    """Return what distinct texts spell: numbers, ISO times, or the numbers within one pattern."""
    for dtype in np.int64, np.float64:
        with suppress(ValueError, OverflowError):
            return np.array(texts, dtype)
    is_time = _YEAR_OR_HOUR_FIRST.match(texts[0])
    if is_time:
        # numpy moves a time with an offset to UTC, and warns that it has.
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            return np.array(texts, np.datetime64).view(np.int64)
    # Digits after a point keep their width in the pattern: ".5" and ".25" are not 5 and 25.
    if len({_DIGITS.sub(_zeros, _WHOLE_NUMBER.sub("0", text)) for text in texts}) == 1:
        keys = [tuple(map(int, _DIGITS.findall(text))) for text in texts]
        if is_time or sum(len(set(place)) > 1 for place in zip(*keys, strict=True)) == 1:
            places = {key: i for i, key in enumerate(sorted(keys))}
            return np.array([places[key] for key in keys])
    raise DataError(
        f"Column {name!r} holds text, such as {texts[0]!r} and {texts[-1]!r}, whose order in time "
        "is unknown. Convert it to numbers, dates or an ordered category."
    )


def _zeros(digits: re.Match[str]) -> str:
    return "0" * len(digits[0])
