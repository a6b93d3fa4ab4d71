"""Writes columns of numbers and labels as lines of text. `rows.pyi` documents the calls."""

from libc.math cimport fabs, floor, rint
from libc.stdint cimport int64_t, uint64_t
from libc.stdio cimport snprintf
from libc.string cimport memcpy
from libcpp.vector cimport vector

from markovx._kernels.decimals cimport uint128
from markovx._kernels.memory cimport doubles, indices, span_of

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
cdef vector[uint64_t] FIVES = [5 ** <object>k for k in range(22)]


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


cdef inline char* write_shortest(char* out, double value) noexcept nogil:
    """Write the fewest digits that read back as a value whose size is from 1e-4 to 1e15."""
    cdef uint64_t bits, implicit = <uint64_t>1 << 52
    memcpy(&bits, &value, sizeof(double))
    cdef uint64_t fraction = bits & (implicit - 1)
    cdef int twos = <int>((bits >> 52) & 0x7FF) - 1023
    # Times 10**decimals, the value is exactly middle / 2**shift, and has 17 digits or 18.
    cdef int decimals = 16 - <int>floor(twos * 0.30103), shift = 54 - twos - decimals
    cdef uint128 five = FIVES[decimals], middle = 4 * (implicit + fraction) * five
    # Whole numbers above `low`, and up to `high`, are nearer to it than to its neighbours.
    cdef uint64_t low = (middle - (2 if fraction else 1) * five) >> shift
    cdef uint64_t high = (middle + 2 * five) >> shift, unit = 1
    while decimals > 1 and low // 10 < high // 10:
        low, high, unit, decimals = low // 10, high // 10, 10 * unit, decimals - 1
    cdef uint64_t digits = <uint64_t>(middle >> shift) // unit, whole = <uint64_t>fabs(value)
    cdef uint128 rest = middle - (<uint128>(digits * unit) << shift)
    digits += 2 * rest + (digits & 1) > <uint128>unit << shift
    digits = min(max(digits, low + 1), high)
    out[0] = c"-"
    out = write_integer(out + (value < 0), whole)
    out[0] = c"."
    return write_digits(out + 1, digits - ((whole * FIVES[decimals]) << decimals), decimals)


def write_exactly(values, out):
    cdef const double* numbers = doubles(values)
    cdef char* start = <char*>span_of(out, 1).data
    cdef char* end = start
    cdef Py_ssize_t i
    cdef bytes text
    for i in range(len(values)):
        if 1e-4 <= fabs(numbers[i]) < 1e15:
            end = write_shortest(end, numbers[i])
        else:
            text = repr(numbers[i]).encode()
            memcpy(end, <const char*>text, len(text))
            end += len(text)
        end[0] = 0
        end += 1
    return end - start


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
                    end = write_cell(end, column, row)
                    end[0] = separator
                    end += 1
                for k in range(row * column.width, (row + 1) * column.width):
                    end = write_float(end, column.floats[k], digits, scale)
                    end[0] = separator
                    end += 1
            (end - 1)[0] = c"\n"  # over the last separator
            row += 1
    return row, end - start
