"""Writes columns of numbers and labels as lines of text. `rows.pyi` documents the call."""

from libc.math cimport fabs, rint
from libc.stdint cimport int64_t, uint64_t
from libc.stdio cimport snprintf
from libc.string cimport memcpy
from libcpp.vector cimport vector

from markovx._kernels.memory cimport indices, span_of

cdef enum:
    WIDEST = 328  # a sign, 309 digits, a point, 15 decimals and a NUL

WIDEST_NUMBER = WIDEST

cdef struct Column:
    const double* floats
    Py_ssize_t width
    const Py_ssize_t* integers
    const char* text
    const Py_ssize_t* bounds


cdef bytes pairs = "".join(f"{pair:02}" for pair in range(100)).encode()
cdef const char* PAIRS = pairs


cdef inline char* write_digits(char* out, uint64_t value, int count) noexcept nogil:
    cdef int left = count
    while left >= 2:
        left -= 2
        memcpy(out + left, PAIRS + 2 * (value % 100), 2)
        value //= 100
    if left:
        out[0] = c"0" + value
    return out + count


cdef inline char* write_integer(char* out, uint64_t value) noexcept nogil:
    """Write a value below 10**19."""
    cdef int count = 1
    cdef uint64_t limit = 10
    while value >= limit:
        count += 1
        limit *= 10
    return write_digits(out, value, count)


cdef inline char* write_float(char* out, double value, int digits, double scale) noexcept nogil:
    cdef double size = fabs(value)
    if not size < 1e18:
        return out + snprintf(out, WIDEST, "%.*f", digits, value)
    cdef int64_t whole = <int64_t>size
    cdef int64_t decimals = <int64_t>rint((size - whole) * scale)
    if decimals == scale:
        whole, decimals = whole + 1, 0
    out[0] = c"-"
    out = write_integer(out + (value < 0), whole)
    out[0] = c"."
    return write_digits(out + 1, decimals, digits)


cdef inline char* write_cell(char* out, const Column* column, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t value = column.integers[row]
    if column.bounds == NULL:
        return write_integer(out, value)
    cdef Py_ssize_t size = column.bounds[value + 1] - column.bounds[value] - 1
    memcpy(out, column.text + column.bounds[value], size)
    return out + size


cdef Column read_column(values, text, bounds) except *:
    cdef Column column = Column(NULL, 0, NULL, NULL, NULL)
    if values.dtype.kind == "f":
        column.floats = <double*>span_of(values, sizeof(double)).data
        column.width = values.size // len(values)
    else:
        column.integers = indices(values)
    if text is not None:
        column.text, column.bounds = <char*>span_of(text, 1).data, indices(bounds)
    return column


def write_rows(columns, Py_ssize_t first, char separator, int digits, out, Py_ssize_t enough):
    cdef vector[Column] table
    for values, text, bounds in columns:
        table.push_back(read_column(values, text, bounds))
    cdef char* start = <char*>span_of(out, 1).data
    cdef char* end = start
    cdef const Column* column
    cdef Py_ssize_t row = first, n_rows = len(columns[0][0]), j, k
    cdef double scale = 10.0**digits
    with nogil:
        while row < n_rows and end - start < enough:
            for j in range(<Py_ssize_t>table.size()):
                column = &table[j]
                if column.integers:
                    end = write_cell(end, column, row) + 1
                    end[-1] = separator
                for k in range(row * column.width, (row + 1) * column.width):
                    end = write_float(end, column.floats[k], digits, scale) + 1
                    end[-1] = separator
            end[-1] = c"\n"
            row += 1
    return row, end - start
