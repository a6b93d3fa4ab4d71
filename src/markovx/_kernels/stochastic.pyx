"""Copies rows of probabilities, checking and rescaling each while it is in cache."""

from libc.float cimport DBL_EPSILON, DBL_MAX
from libc.math cimport fabs, ldexp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from markovx._kernels.memory cimport doubles, span_of

ctypedef fused index_t:
    int32_t
    int64_t

# A row has the same sum, bit for bit, dense or sparse and on any CPU. Up to FEW non-zeros are added
# in order; more go to LANES partial sums, by their columns.
cdef enum:
    FEW = 32
    LANES = 8


cdef inline uint64_t bits_of(double x) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &x, sizeof(double))
    return bits


cdef double row_sum(
    const double* row, const int32_t* columns, Py_ssize_t length, Py_ssize_t count
) noexcept nogil:
    """Sum a row that has `count` non-zeros. It is dense if `columns` is NULL."""
    cdef double lanes[LANES]
    cdef double total = 0
    cdef Py_ssize_t j, k, whole = length - length % LANES
    if count <= FEW:
        for k in range(length):
            total += row[k]
        return total
    memset(lanes, 0, sizeof(lanes))
    if columns:
        for k in range(length):
            lanes[columns[k] % LANES] += row[k]
    else:
        for j in range(whole // LANES):
            for k in range(LANES):
                lanes[k] += row[j * LANES + k]
        for k in range(whole, length):
            lanes[k - whole] += row[k]
    for k in range(LANES):
        total += lanes[k]
    return total


cdef bint rescale(
    double* row, const int32_t* columns, Py_ssize_t length, Py_ssize_t count, double tolerance
) noexcept nogil:
    """Bring a row's sum within rounding error of 1. Return False if it is not a distribution."""
    cdef double total = row_sum(row, columns, length, count)
    cdef Py_ssize_t k
    if fabs(total - 1) <= count * DBL_EPSILON:
        return True
    if not (fabs(total - 1) <= tolerance and total > 0):
        return False
    if total > DBL_MAX:
        # Scaling by a power of two is exact, and keeps the sum of huge weights finite.
        for k in range(length):
            row[k] = ldexp(row[k], -64)
        total = row_sum(row, columns, length, count)
    for k in range(length):
        row[k] /= total
    return total <= DBL_MAX


cdef Py_ssize_t without_zeros(double* row, int32_t* columns, Py_ssize_t length) noexcept nogil:
    """Close the gaps that underflow left in a rescaled row, and return its length."""
    cdef Py_ssize_t k, end = 0
    for k in range(length):
        row[end], columns[end] = row[k], columns[k]
        end += row[k] != 0
    return end


def copy_dense(source, out, used, double tolerance):
    cdef const double* weights = doubles(source)
    cdef double* copied = doubles(out)
    cdef const uint8_t* is_used = <uint8_t*>span_of(used, 1).data
    cdef Py_ssize_t n_rows = out.shape[0], width = out.shape[1], i, j, refused = -1
    cdef uint64_t signs, count, bits
    cdef double weight
    cdef double* row
    with nogil:
        for i in range(n_rows):
            row, signs, count = copied + i * width, 0, 0
            if is_used and not is_used[i]:
                memset(row, 0, width * sizeof(double))
                continue
            for j in range(width):
                # Adding 0 clears the sign of -0. Tests on the bits vectorise on every CPU.
                row[j] = weight = weights[i * width + j] + 0.0
                bits = bits_of(weight)
                signs |= bits
                count += (0 - bits) >> 63
            if signs >> 63 or not rescale(row, NULL, width, count, tolerance):
                refused = i
                break
    return refused


def copy_sparse(
    const double[::1] weights,
    const index_t[::1] columns,
    const index_t[::1] starts,
    Py_ssize_t width,
    out,
    used,
    double tolerance,
):
    cdef double* new_weights = doubles(out[0])
    cdef int32_t* new_columns = <int32_t*>span_of(out[1], sizeof(int32_t)).data
    cdef index_t* new_starts = <index_t*>span_of(out[2], sizeof(index_t)).data
    cdef const uint8_t* is_used = <uint8_t*>span_of(used, 1).data
    cdef Py_ssize_t size = min(weights.shape[0], columns.shape[0]), end = 0, refused = -1
    cdef Py_ssize_t i, k, first, last, head, count, column, previous
    cdef double weight, total
    cdef bint is_wrong
    with nogil:
        new_starts[0] = 0
        for i in range(starts.shape[0] - 1):
            first, last = starts[i], starts[i + 1]
            is_wrong = not 0 <= first <= last <= size
            if not is_wrong and (is_used == NULL or is_used[i]):
                total, previous, head = 0, -1, end
                for k in range(first, last):
                    weight, column = weights[k], columns[k]
                    is_wrong |= (column <= previous) | (weight < 0)
                    new_weights[end], new_columns[end] = weight, column
                    total, previous = total + weight, column
                    end += bits_of(weight) << 1 != 0
                count = end - head
                is_wrong |= previous >= width
                if not is_wrong and not (count <= FEW and fabs(total - 1) <= count * DBL_EPSILON):
                    is_wrong = not rescale(
                        new_weights + head, new_columns + head, count, count, tolerance
                    )
                    end = head + without_zeros(new_weights + head, new_columns + head, count)
            if is_wrong:
                refused = i
                break
            new_starts[i + 1] = end
    return refused
