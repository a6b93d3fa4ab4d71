"""Turns symbols into their positions in an alphabet. `symbols.pyi` documents the calls."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from markovx._kernels.memory cimport Span, indices, span_of

ctypedef fused number:
    uint8_t
    uint32_t
    int64_t


def all_below(codes, uint64_t limit):
    cdef Span span = span_of(codes, sizeof(uint64_t))
    cdef const uint64_t* values = <uint64_t*>span.data
    cdef uint64_t signs = 0
    cdef Py_ssize_t t, i, quarter = span.size // 4
    # No branch, so the compiler vectorises it. Four codes share each wait for `signs`.
    for t in range(span.size - 3 * quarter):
        for i in range(4):
            signs |= values[t + i * quarter] | (limit - 1 - values[t + i * quarter])
    return signs >> 63 == 0


cdef bint look_up_all(
    const number* values, Py_ssize_t count, int64_t first, Span table, Py_ssize_t* codes
) noexcept nogil:
    cdef Py_ssize_t t, signs = 0
    cdef uint64_t at
    for t in range(count):
        at = <uint64_t>values[t] - <uint64_t>first
        codes[t] = (<Py_ssize_t*>table.data)[at] if at < <uint64_t>table.size else -1
        signs |= codes[t]
    return signs >= 0


def look_up(values, int64_t first, table, out):
    cdef Py_ssize_t itemsize = values.itemsize
    cdef Span span = span_of(values, itemsize), known = span_of(table, sizeof(Py_ssize_t))
    cdef Py_ssize_t* codes = indices(out)
    cdef bint found
    with nogil:
        if itemsize == 1:
            found = look_up_all(<uint8_t*>span.data, span.size, first, known, codes)
        elif itemsize == 4:
            found = look_up_all(<uint32_t*>span.data, span.size, first, known, codes)
        else:
            found = look_up_all(<int64_t*>span.data, span.size, first, known, codes)
    return found


def look_up_objects(list values, dict positions, out, Py_ssize_t missing=-1):
    cdef Span span = span_of(out, sizeof(Py_ssize_t))
    cdef Py_ssize_t* codes = <Py_ssize_t*>span.data
    cdef Py_ssize_t t
    cdef PyObject* position
    cdef bint found = True
    for t, value in enumerate(values):
        if t == span.size:  # a symbol's own __hash__ may have changed the list
            break
        if type(value) is str:  # the usual case, which needs no handler
            position = PyDict_GetItemWithError(positions, value)
        else:
            try:
                position = PyDict_GetItemWithError(positions, value)
            except TypeError:
                position = NULL
        codes[t] = <Py_ssize_t><object>position if position else missing if value is None else -1
        found &= codes[t] >= 0
    return found


def number_objects(list values, dict positions, out):
    cdef Span span = span_of(out, sizeof(int32_t))
    cdef int32_t* codes = <int32_t*>span.data
    cdef Py_ssize_t t
    cdef PyObject* position
    for t, value in enumerate(values):
        if t == span.size:  # as above
            break
        position = PyDict_GetItemWithError(positions, value)
        if position:
            codes[t] = <Py_ssize_t><object>position
        else:
            codes[t] = len(positions)
            positions[value] = codes[t]


def add_by_code(const Py_ssize_t[::1] codes, const double[:, ::1] rows, double[:, ::1] sums):
    cdef Py_ssize_t t, i, width = rows.shape[1]
    cdef const double* row
    cdef double* total
    with nogil:
        for t in range(codes.shape[0]):
            row, total = &rows[t, 0], &sums[codes[t], 0]
            for i in range(width):
                total[i] += row[i]
