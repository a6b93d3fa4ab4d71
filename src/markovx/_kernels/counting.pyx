"""Counts the moves in coded sequences. `counting.pyi` documents the call."""

from libc.stdint cimport int64_t, uint8_t


def count_pairs(const Py_ssize_t[::1] codes, uint8_t[:, ::1] low, int64_t[:, ::1] counts):
    cdef Py_ssize_t t, cell, width = counts.shape[1]
    cdef uint8_t* bytes_ = &low[0, 0]
    cdef int64_t* cells = &counts[0, 0]
    with nogil:
        for t in range(1, codes.shape[0]):
            cell = codes[t - 1] * width + codes[t]
            bytes_[cell] += 1
            if not bytes_[cell]:
                cells[cell] += 256
