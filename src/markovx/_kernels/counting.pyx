"""Counts the moves in coded sequences. `counting.pyi` documents the call."""

from libc.stdint cimport int64_t


def count_pairs(const Py_ssize_t[::1] codes, int64_t[:, ::1] counts):
    cdef Py_ssize_t t, width = counts.shape[1]
    cdef int64_t* cells = &counts[0, 0]
    with nogil:
        for t in range(1, codes.shape[0]):
            cells[codes[t - 1] * width + codes[t]] += 1
