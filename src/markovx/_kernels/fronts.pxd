"""Elimination without subtraction, on a dense block of weights called a front.

Removing state k sends each weight into k onward along k's row, scaled to sum to 1. That row's sum
is the pivot; the diagonal is never read. A front's rows end in a leak, and then a vector of zeros.
"""

from markovx._kernels.lanes cimport WIDTH, fma, load, splat, store, total_of, vec


cdef extern from "wide.h" nogil:
    # Declared as a float, so that Cython leaves its arithmetic to the C++ operators.
    ctypedef long double wide
    bint is_zero(wide x)

ctypedef fused real:
    double
    wide

cdef enum:
    PANEL = 32  # pivots whose updates are applied together
    TILE = 6  # rows that share each load from the panel


cdef inline void add_tile(
    double* rows, const double* panel, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t last,
    Py_ssize_t column, Py_ssize_t n_rows, Py_ssize_t n_vectors,
) noexcept nogil:
    """Update `n_rows` by `n_vectors`, at most twelve in all, in registers."""
    cdef vec sums[12]
    cdef vec weight
    cdef Py_ssize_t i, j, k
    for i in range(n_rows):
        for j in range(n_vectors):
            sums[i * n_vectors + j] = load(rows + i * stride + column + j * WIDTH)
    for k in range(first, last):
        for i in range(n_rows):
            weight = splat(rows[i * stride + k])
            for j in range(n_vectors):
                sums[i * n_vectors + j] = fma(
                    weight, load(panel + k * stride + column + j * WIDTH), sums[i * n_vectors + j]
                )
    for i in range(n_rows):
        for j in range(n_vectors):
            store(rows + i * stride + column + j * WIDTH, sums[i * n_vectors + j])


cdef inline void pass_on(
    real* rows, const real* front, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t last,
    Py_ssize_t start, Py_ssize_t stop, Py_ssize_t n_rows,
) noexcept nogil:
    """Send the rows' weights into states first:last onward to the columns start:stop."""
    cdef Py_ssize_t i, j, k, n_vectors = 2 if n_rows > 1 else 6
    if real is double:
        while start + (n_vectors - 1) * WIDTH < stop:
            add_tile(rows, front, stride, first, last, start, n_rows, n_vectors)
            start += n_vectors * WIDTH
        while start < stop:
            add_tile(rows, front, stride, first, last, start, n_rows, 1)
            start += WIDTH
    else:
        for i in range(n_rows):
            for k in range(first, last):
                if is_zero(rows[i * stride + k]):
                    continue
                for j in range(start, stop):
                    rows[i * stride + j] = (
                        rows[i * stride + j] + rows[i * stride + k] * front[k * stride + j]
                    )


cdef inline void update_rows(
    real* rows, const real* front, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t last,
    Py_ssize_t width, Py_ssize_t n_rows,
) noexcept nogil:
    """Remove the finished states first:last from some later rows."""
    cdef Py_ssize_t i, j, k, stop, start = first
    while start < last:
        # Within the panel, each weight depends on those before it: a vector's worth at a time.
        stop = min(start + WIDTH, last)
        if start > first:
            pass_on(rows, front, stride, first, start, start, start + WIDTH, n_rows)
        for k in range(start, stop):
            for j in range(k + 1, min(start + WIDTH, width)):
                for i in range(n_rows):
                    rows[i * stride + j] = (
                        rows[i * stride + j] + rows[i * stride + k] * front[k * stride + j]
                    )
        start += WIDTH
    pass_on(rows, front, stride, first, last, start, width, n_rows)


cdef inline void eliminate_panel(
    real* front, Py_ssize_t size, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    """Eliminate states first:last, leaving their pivots on the diagonal."""
    cdef Py_ssize_t i, j
    cdef real* row
    cdef real pivot
    for i in range(first, last):
        row = front + i * stride
        update_rows(row, front, stride, first, i, size + 1, 1)
        if real is double:
            pivot = total_of(row + i + 1, size - i)
        else:
            pivot = 0
            for j in range(i + 1, size + 1):
                pivot = pivot + row[j]
        row[i] = pivot
        for j in range(i + 1, size + 1):
            row[j] = row[j] / pivot
    i = last
    while i + TILE <= size:
        update_rows(front + i * stride, front, stride, first, last, size + 1, TILE)
        i += TILE
    for i in range(i, size):
        update_rows(front + i * stride, front, stride, first, last, size + 1, 1)
