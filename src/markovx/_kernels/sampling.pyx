"""Draws from the rows of a stochastic matrix in constant time, by Walker's alias method.

Each non-zero of a row owns an equal slot. A slot gives its own column up to a threshold and one
other column above it, so a column with probability 0 can never be drawn.
"""

cimport cython
from libc.stdint cimport UINT64_MAX, int32_t, uint64_t

from markovx._kernels.memory cimport Span, allocate, release, span_of
from markovx._kernels.uniform cimport random_bits


cdef extern from * nogil:
    ctypedef uint64_t uint128 "unsigned __int128"


cdef struct Slot:
    uint64_t threshold
    int32_t columns[2]


cdef void fill_row(
    Slot* slots, const Py_ssize_t* columns, const double* weights, Py_ssize_t count
) noexcept nogil:
    """Top up each light slot from a heavy one, in a single pass (Vose, 1991)."""
    cdef Py_ssize_t i, light, scan = 0, heavy = 0
    cdef double scale = 0, spare, share
    for i in range(count):
        scale += weights[i]
        slots[i] = Slot(UINT64_MAX, [<int32_t>columns[i], <int32_t>columns[i]])
    scale = count / scale
    while heavy < count and weights[heavy] * scale < 1:
        heavy += 1
    spare = weights[heavy] * scale if heavy < count else 0
    while heavy < count:
        if spare < 1:  # it has given so much that it is light itself
            light, share = heavy, spare
            heavy += 1
            while heavy < count and weights[heavy] * scale < 1:
                heavy += 1
            if heavy == count:
                return
            spare = weights[heavy] * scale
        else:
            while scan < count and weights[scan] * scale >= 1:
                scan += 1
            if scan == count:
                return
            light, share = scan, weights[scan] * scale
            scan += 1
        slots[light].threshold = <uint64_t>(share * 18446744073709551616.0)
        slots[light].columns[1] = <int32_t>columns[heavy]
        spare = (spare - 1) + share


@cython.final
cdef class RowSampler:
    cdef const Py_ssize_t[::1] starts
    cdef Slot* slots

    def __cinit__(
        self, const Py_ssize_t[::1] starts, const Py_ssize_t[::1] columns, const double[::1] weights
    ):
        cdef Py_ssize_t row, first
        self.starts = starts
        self.slots = <Slot*>allocate(columns.shape[0] * sizeof(Slot) // sizeof(double))
        with nogil:
            for row in range(starts.shape[0] - 1):
                first = starts[row]
                fill_row(
                    self.slots + first, &columns[first], &weights[first], starts[row + 1] - first
                )

    def __dealloc__(self):
        release(<double*>self.slots)

    cdef inline int32_t choose(self, int32_t row, uint64_t bits) noexcept nogil:
        # The product's high half picks the slot, and its low half is uniform within it.
        cdef uint128 product = <uint128>bits * <uint64_t>(self.starts[row + 1] - self.starts[row])
        cdef const Slot* slot = self.slots + self.starts[row] + <Py_ssize_t>(product >> 64)
        return slot.columns[<uint64_t>product >= slot.threshold]

    def draw(self, rows, out, uint64_t seed, uint64_t position):
        cdef Span given = span_of(rows, sizeof(int32_t))
        cdef int32_t* columns = <int32_t*>span_of(out, sizeof(int32_t)).data
        cdef Py_ssize_t t
        with nogil:
            for t in range(given.size):
                columns[t] = self.choose((<int32_t*>given.data)[t], random_bits(seed, position + t))

    def walk(self, int32_t[:, :] paths, uint64_t seed, uint64_t position, uint64_t pitch):
        cdef Py_ssize_t i, t
        cdef int32_t state
        with nogil:
            for i in range(paths.shape[0]):
                state = paths[i, 0]
                for t in range(1, paths.shape[1]):
                    state = self.choose(state, random_bits(seed, position + i * pitch + t))
                    paths[i, t] = state
