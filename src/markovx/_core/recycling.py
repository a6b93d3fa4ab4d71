"""Room for tables, working space and dense models, kept from one use to the next.

An allocator may hand a table's pages back to the system as soon as it is freed, as Dask tells its
workers' to. Touching fresh pages for every chunk can then take longer than the arithmetic.
"""

import weakref
from collections import deque
from math import prod
from typing import Any

import numpy as np

from markovx._kernels.layout import Floats

# In numbers. Allocators keep smaller blocks themselves, and larger ones are not worth holding.
_LEAST, _USUAL, _MOST = 1 << 13, 1 << 19, 1 << 22
_MOST_FOR_MODEL = 1 << 24


class _Ticket(weakref.ref["_Loan"]):
    """Holds a loan's room, and joins the spare ones when the loan ends."""

    room: Floats


class _Loan:
    """Owns the start of some room, for as long as an array or any view of it lives."""

    def __init__(self, room: Floats, shape: tuple[int, ...], spare: deque[Any]) -> None:
        self.__array_interface__ = room.__array_interface__ | {"shape": shape}
        # The callback must not be written in Python, where it would swallow a Ctrl-C.
        self._ticket = _Ticket(self, spare.append)
        self._ticket.room = room


_usual: deque[_Ticket] = deque(maxlen=8)
_large: deque[_Ticket] = deque(maxlen=2)
_last_model: deque[_Ticket] = deque(maxlen=1)


def empty_table(n_rows: int, n_columns: int) -> Floats:
    """Return an uninitialised array, whose memory is used again once nothing refers to it."""
    size = n_rows * n_columns
    if not _LEAST <= size <= _MOST:
        return np.empty((n_rows, n_columns))
    return _lent(_usual if size <= _USUAL else _large, (n_rows, n_columns), _MOST)


def empty_parameters(shape: tuple[int, ...]) -> Floats:
    """Do the same for a model, which may live long, and so takes only room of its own size."""
    size = prod(shape)
    return _lent(_last_model, shape, size) if _USUAL < size <= _MOST_FOR_MODEL else np.empty(shape)


def _lent(spare: deque[_Ticket], shape: tuple[int, ...], most: int) -> Floats:
    size = prod(shape)
    try:
        room = spare.pop().room
    except IndexError:
        room = np.empty(0)
    if not size <= len(room) <= most:
        room = np.empty(max(size, _USUAL))
    return np.asarray(_Loan(room, shape, spare))
