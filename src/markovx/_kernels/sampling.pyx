"""Builds alias tables, and walks on them. `sampling.pyi` documents the calls."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport UINT64_MAX, int32_t, uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from markovx._kernels.memory cimport Span, span_of
from markovx._kernels.uniform cimport random_bits

import numpy as np

cdef enum:
    ABREAST = 16  # paths that advance together, so that their cache misses overlap
    SIGNAL_MASK = (1 << 22) - 1
    CACHED_SLOTS = 1 << 15  # a table this small is quick without digests

# A slot in few bits, so that more of a table stays in cache: the top of its threshold, then its
# two columns.
ctypedef fused digest:
    uint32_t
    uint64_t


cdef void fill_row(
    Slot* slots, Py_ssize_t n_slots, const Py_ssize_t* columns, const double* weights,
    Py_ssize_t count, double* shares, int32_t* queue,
) noexcept nogil:
    """Top up each light slot from a heavy one (Vose, 1991). Slots past `count` start empty."""
    cdef Py_ssize_t i, light, n_light = 0, heavy = n_slots
    cdef double scale = 0
    for i in range(count):
        scale += weights[i]
    scale = n_slots / scale
    # Light slots fill the queue from its start, and heavy ones from its end, with no branch.
    for i in range(n_slots):
        shares[i] = weights[i] * scale if i < count else 0
        slots[i].threshold = UINT64_MAX
        slots[i].columns[0] = slots[i].columns[1] = <int32_t>columns[min(i, count - 1)]
        queue[n_light] = queue[heavy - 1] = i
        n_light += shares[i] < 1
        heavy -= shares[i] >= 1
    # A heavy slot that has given enough is light itself, and already next in the queue.
    i = 0
    while i < heavy < n_slots:
        light = queue[i]
        slots[light].threshold = <uint64_t><long long>(shares[light] * 9223372036854775808.0) << 1
        slots[light].columns[1] = slots[queue[heavy]].columns[0]
        shares[queue[heavy]] = (shares[queue[heavy]] - 1) + shares[light]
        heavy += shares[queue[heavy]] < 1
        i += 1


cdef void fill_digests(
    digest* digests, const Slot* slots, Py_ssize_t count, int shift
) noexcept nogil:
    cdef Py_ssize_t i
    cdef digest top
    for i in range(count):
        top = slots[i].threshold >> (64 - 8 * sizeof(digest) + 2 * shift)
        top = top << shift | <digest>slots[i].columns[1]
        digests[i] = top << shift | <digest>slots[i].columns[0]


cdef inline int32_t step(
    Table table, const digest* digests, int shift, int32_t row, uint64_t bits
) noexcept nogil:
    """Return what `choose` would, looking at the slot itself only if its digest ties."""
    if not digests:
        return choose(table, row, bits)
    cdef uint64_t within
    cdef digest found = digests[slot_of(table, row, bits, &within)]
    cdef digest top = within >> (64 - 8 * sizeof(digest) + 2 * shift)
    if top == found >> 2 * shift:
        return choose(table, row, bits)
    return found >> (shift & -<int>(top > found >> 2 * shift)) & ((<digest>1 << shift) - 1)


cdef void walk_ahead(
    Table table, const digest* digests, int shift, int32_t[:] path, Span ahead,
    uint64_t seed, uint64_t position,
) noexcept nogil:
    """Follow successors that were drawn beforehand, and replace each as it is used.

    A step then waits only for this small array, while the cache misses on the table overlap.
    """
    cdef uint64_t stream = random_bits(~seed, position)
    cdef int32_t* successors = <int32_t*>ahead.data
    cdef int32_t state = path[0], left
    cdef Py_ssize_t t
    for t in range(ahead.size):
        successors[t] = step(table, digests, shift, t, random_bits(stream, t))
    for t in range(1, path.shape[0]):
        left, state = state, successors[state]
        successors[left] = step(table, digests, shift, left, random_bits(seed, position + t))
        path[t] = state


cdef void walk_all(
    Table table, const digest* digests, int shift, int32_t[:, :] paths, Span ahead, uint64_t seed,
    uint64_t position, uint64_t pitch,
) noexcept nogil:
    cdef Py_ssize_t first, count, i, t
    cdef int32_t states[ABREAST]
    cdef int32_t state = paths[0, 0]
    if ahead.data:
        walk_ahead(table, digests, shift, paths[0], ahead, seed, position)
        return
    if paths.shape[0] == 1:
        for t in range(1, paths.shape[1]):
            state = step(table, digests, shift, state, random_bits(seed, position + t))
            paths[0, t] = state
        return
    first = 0
    while first < paths.shape[0]:
        count = min(ABREAST, paths.shape[0] - first)
        for i in range(count):
            states[i] = paths[first + i, 0]
        for t in range(1, paths.shape[1]):
            for i in range(count):
                state = step(
                    table, digests, shift, states[i],
                    random_bits(seed, position + (first + i) * pitch + t),
                )
                paths[first + i, t] = states[i] = state
        first += count


@cython.final
cdef class RowSampler:
    cdef readonly object slots, starts
    cdef readonly Py_ssize_t width
    cdef Table table
    cdef object digests
    cdef int shift

    def __cinit__(self, starts, const Py_ssize_t[::1] columns, const double[::1] weights):
        cdef const Py_ssize_t[::1] bounds = starts
        cdef Py_ssize_t n_rows = bounds.shape[0] - 1, widest = 0, row, first, count
        cdef vector[double] shares
        cdef vector[int32_t] queue
        for row in range(n_rows):
            widest = max(widest, bounds[row + 1] - bounds[row])
        self.starts = starts
        self.width = widest if n_rows * widest <= 1.5 * columns.shape[0] + 1024 else 0
        # numpy asks for huge pages, which a walk on a large table needs.
        self.slots = np.empty(2 * max(n_rows * self.width, columns.shape[0]), np.uint64)
        self.table = table_of(self)
        shares.resize(widest)
        queue.resize(widest)
        with nogil:
            for row in range(n_rows):
                first, count = bounds[row], bounds[row + 1] - bounds[row]
                if count:
                    fill_row(
                        <Slot*>self.table.slots + (row * widest if self.width else first),
                        widest if self.width else count,
                        &columns[first], &weights[first], count, shares.data(), queue.data(),
                    )
        self.make_digests(len(self.slots) // 2, np.asarray(columns))

    cdef make_digests(self, Py_ssize_t count, columns):
        if count <= CACHED_SLOTS or columns.min() < 0:
            return
        self.shift = int(columns.max()).bit_length()
        # At least eight bits of threshold keep ties rare.
        cdef const Slot* slots = self.table.slots
        if self.shift <= 12:
            self.digests = np.empty(count, np.uint32)
            fill_digests(<uint32_t*>span_of(self.digests, 4).data, slots, count, self.shift)
        elif self.shift <= 28:
            self.digests = np.empty(count, np.uint64)
            fill_digests(<uint64_t*>span_of(self.digests, 8).data, slots, count, self.shift)

    def draw(self, rows, out, uint64_t seed, uint64_t position):
        cdef Span given = span_of(rows, sizeof(int32_t))
        cdef const int32_t* origins = <int32_t*>given.data
        cdef int32_t* columns = <int32_t*>span_of(out, sizeof(int32_t)).data
        cdef Table table = self.table
        cdef Py_ssize_t t
        with nogil:
            for t in range(given.size):
                columns[t] = choose(table, origins[t], random_bits(seed, position + t))

    def walk(self, int32_t[:, :] paths, uint64_t seed, uint64_t position, uint64_t pitch):
        cdef void* digests = span_of(self.digests, 4 if self.shift <= 12 else 8).data
        cdef Py_ssize_t n_rows = len(self.starts) - 1
        is_long = digests != NULL and paths.shape[0] == 1 and 4 * paths.shape[1] >= n_rows
        successors = np.empty(n_rows, np.int32) if is_long else None
        cdef Span ahead = span_of(successors, sizeof(int32_t))
        cdef Table table = self.table
        with nogil:
            if self.shift <= 12:
                walk_all(table, <uint32_t*>digests, self.shift, paths, ahead, seed, position, pitch)
            else:
                walk_all(table, <uint64_t*>digests, self.shift, paths, ahead, seed, position, pitch)

    def walk_until(
        self, const int32_t[::1] firsts, const uint8_t[::1] stops, Py_ssize_t[::1] lengths, out,
        uint64_t seed, uint64_t position,
    ):
        cdef Table table = self.table
        cdef int32_t* written = <int32_t*>span_of(out, sizeof(int32_t)).data
        cdef Py_ssize_t i, t, total = 0
        cdef uint64_t stream
        cdef int32_t state
        with nogil:
            for i in range(firsts.shape[0]):
                state, stream = firsts[i], random_bits(seed, position + i)
                for t in range(lengths[i]):
                    if written:
                        written[total] = state
                    total += 1
                    if stops[state]:
                        lengths[i] = t + 1
                        break
                    state = choose(table, state, random_bits(stream, t))
                    if not total & SIGNAL_MASK:
                        with gil:
                            PyErr_CheckSignals()
