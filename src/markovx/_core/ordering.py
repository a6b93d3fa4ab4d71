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

# The dash is a sign in "day -2", and a hyphen in "visit-2".
_MINUS = r"(?:(?<![^\s=(])-)"
_NUMBER = re.compile(rf"{_MINUS}?[0-9]+")
_NEGATIVE_DECIMAL = re.compile(rf"{_MINUS}[0-9]*[.,][0-9]")
_TWELVE_O_CLOCK = re.compile(r"(?<![0-9:.])12(?=([:.][0-9]+)*\s*[ap]\.?m\b)", re.IGNORECASE)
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
    for read in _as_numbers, _as_times, _by_pattern:
        if (numbers := read(texts)) is not None:
            return numbers
    raise DataError(
        f"Column {name!r} holds text, such as {texts[0]!r} and {texts[-1]!r}, whose order in time "
        "is unknown. Convert it to numbers, dates or an ordered category."
    )


def _as_numbers(texts: list[str]) -> NDArray[Any] | None:
    if any("_" in text for text in texts):  # Python would read "2020_12" as 202012
        return None
    for dtype in np.int64, np.float64:
        with suppress(ValueError, OverflowError):
            numbers = np.array(texts, dtype)
            return None if np.isnan(numbers).any() else numbers
    return None


def _as_times(texts: list[str]) -> NDArray[Any] | None:
    if not _YEAR_OR_HOUR_FIRST.match(texts[0]):
        return None
    # numpy moves a time with an offset to UTC, if no space parts them, and warns that it has.
    joined = [text.replace(" +", "+").replace(" -", "-") for text in texts]
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        times = np.array(joined, np.datetime64)
        return None if np.isnat(times).any() else times.view(np.int64)
    return None


def _by_pattern(texts: list[str]) -> NDArray[Any] | None:
    """Rank texts that differ only in one number, or in the numbers of a time."""
    if len({_NUMBER.sub(_zeros, text) for text in texts}) > 1:
        return None
    if any(map(_NEGATIVE_DECIMAL.search, texts)):
        return None
    keys = [tuple(map(int, _NUMBER.findall(_TWELVE_O_CLOCK.sub("0", text)))) for text in texts]
    n_varying = sum(len(set(place)) > 1 for place in zip(*keys, strict=True))
    if n_varying != 1 and not _YEAR_OR_HOUR_FIRST.match(texts[0]):
        return None
    places = {key: i for i, key in enumerate(sorted(keys))}
    return np.array([places[key] for key in keys])


def _zeros(number: re.Match[str]) -> str:
    """Blank a number. After a point it keeps its width: ".5" and ".25" are not 5 and 25."""
    return "0" * (len(number[0]) if number.string.endswith((".", ","), 0, number.start()) else 1)
