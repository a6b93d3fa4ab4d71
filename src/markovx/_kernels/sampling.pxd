"""Draws from the rows of a stochastic matrix in constant time, by Walker's alias method.

Each non-zero of a row owns an equal slot. A slot gives its own column up to a threshold and one
other column above it, so a column with probability 0 can never be drawn.
"""

from libc.stdint cimport int32_t, uint64_t

from markovx._kernels.memory cimport indices, span_of


cdef extern from * nogil:
    ctypedef uint64_t uint128 "unsigned __int128"


cdef struct Slot:
    uint64_t threshold
    int32_t columns[2]


cdef struct Table:
    const Slot* slots
    const Py_ssize_t* starts
    Py_ssize_t width  # if not 0, every row has this many slots, which saves a load per draw


cdef inline Table table_of(object sampler) except *:
    """Return the memory of a RowSampler, which the caller keeps alive."""
    return Table(<Slot*>span_of(sampler.slots, 8).data, indices(sampler.starts), sampler.width)


cdef inline Py_ssize_t slot_of(
    Table table, Py_ssize_t row, uint64_t bits, uint64_t* within
) noexcept nogil:
    """Pick one of a row's slots from 64 random bits, and write a uniform place within it."""
    cdef Py_ssize_t first, count
    if table.width:
        first, count = row * table.width, table.width
    else:
        first, count = table.starts[row], table.starts[row + 1] - table.starts[row]
    cdef uint128 product = <uint128>bits * <uint64_t>count
    within[0] = <uint64_t>product
    return first + <Py_ssize_t>(product >> 64)


cdef inline int32_t choose(Table table, Py_ssize_t row, uint64_t bits) noexcept nogil:
    """Return a column of the row, given 64 random bits."""
    cdef uint64_t within
    cdef const Slot* slot = table.slots + slot_of(table, row, bits, &within)
    cdef int32_t own = slot.columns[0], other = slot.columns[1]
    return own ^ ((own ^ other) & -<int32_t>(within >= slot.threshold))
