"""One step through the transitions, for several rows of state weights at once.

predicted[r, j] = sum over i of state[r, i] * transitions[i, j]

Rows are `stride` long: the number of states, padded to whole vectors. `layout.py` describes
how each kind of matrix is stored.
"""

from markovx._kernels.lanes cimport WIDTH
from markovx._kernels.weights cimport (
    WIDE,
    Array,
    Form,
    advanced,
    copy_one,
    plus,
    plus_product,
    read,
    spread,
    spread_lane,
    times,
    weight,
    write,
    zero,
)


cdef enum Kind:
    DENSE
    BANDED
    SPARSE


cdef struct Matrix:
    Kind kind
    Py_ssize_t n_states
    Py_ssize_t stride
    Array weights
    const Py_ssize_t* starts
    const Py_ssize_t* sources
    Py_ssize_t step_size  # from one step's weights to the next's; 0 if they never change


cdef struct Operand:
    Array array
    Py_ssize_t outer  # from one row, or one vector of columns, to the next
    Py_ssize_t inner  # from one term of the sum to the next


cdef inline void multiply_tile(
    Form form, int n_rows, int n_vecs, Operand left, Operand right, Py_ssize_t n_terms,
    weight* totals,
) noexcept nogil:
    """Compute one tile of a matrix product. Its size is constant, so it lives in registers."""
    cdef Py_ssize_t i
    cdef int r, v
    cdef weight factor
    cdef weight columns[8]
    for r in range(n_rows * n_vecs):
        totals[r] = zero(form)
    for i in range(n_terms):
        for v in range(n_vecs):
            columns[v] = read(form, right.array, v * right.outer + i * right.inner)
        for r in range(n_rows):
            factor = spread(form, left.array, r * left.outer + i * left.inner)
            for v in range(n_vecs):
                totals[r * n_vecs + v] = plus_product(
                    form, totals[r * n_vecs + v], factor, columns[v]
                )


cdef inline Py_ssize_t dense_tiles(
    Form form, int n_rows, int n_vecs, Matrix m, Array state, Array predicted, Py_ssize_t column
) noexcept nogil:
    """Fill as many tiles as fit from `column` on, and return the first column that is left."""
    cdef weight totals[16]
    cdef int r, v
    while column + n_vecs * WIDTH <= m.stride:
        multiply_tile(
            form, n_rows, n_vecs,
            Operand(state, m.stride, 1),
            Operand(advanced(m.weights, column * m.stride), m.stride * WIDTH, WIDTH),
            m.n_states, totals,
        )
        for r in range(n_rows):
            for v in range(n_vecs):
                write(form, predicted, r * m.stride + column + v * WIDTH, totals[r * n_vecs + v])
        column += n_vecs * WIDTH
    return column


cdef inline void propagate_dense(
    Form form, Matrix m, Array state, Array predicted, Py_ssize_t n_rows
) noexcept nogil:
    cdef Py_ssize_t column, done
    while n_rows > 0:
        column = 0
        if n_rows >= min(WIDTH, 3):  # a tile of rows shares each load; its spare rows are harmless
            if form != WIDE:
                column = dense_tiles(form, WIDTH, 4 if WIDTH == 2 else 2, m, state, predicted, 0)
            dense_tiles(form, WIDTH, 1, m, state, predicted, column)
            done = WIDTH
        else:
            if form != WIDE:
                column = dense_tiles(form, 1, 8, m, state, predicted, column)
            column = dense_tiles(form, 1, 4, m, state, predicted, column)
            column = dense_tiles(form, 1, 2, m, state, predicted, column)
            dense_tiles(form, 1, 1, m, state, predicted, column)
            done = 1
        state, predicted = advanced(state, done * m.stride), advanced(predicted, done * m.stride)
        n_rows -= done


cdef inline weight propagate_narrow(
    Form form, const weight* rows, Array state, const weight* held
) noexcept nogil:
    """Propagate one row through a dense matrix that is one vector wide.

    If the row is also `held` in a register, it is read from there, which halves the latency.
    """
    cdef weight factor
    cdef weight totals[2]
    cdef int i
    for i in range(WIDTH):
        factor = spread_lane(held[0], i) if held else spread(form, state, i)
        if i < 2:
            totals[i] = times(form, factor, rows[i])
        else:
            totals[i % 2] = plus_product(form, totals[i % 2], factor, rows[i])
    return plus(form, totals[0], totals[1])


cdef inline void propagate_banded(
    Form form, Matrix m, Array state, Array predicted, Py_ssize_t n_rows
) noexcept nogil:
    cdef Py_ssize_t _, v, k
    cdef weight total
    for _ in range(n_rows):
        for v in range(m.stride // WIDTH):
            k = m.starts[v]
            total = times(form, read(form, state, m.sources[k]), read(form, m.weights, k * WIDTH))
            for k in range(m.starts[v] + 1, m.starts[v + 1]):
                total = plus_product(
                    form, total, read(form, state, m.sources[k]), read(form, m.weights, k * WIDTH)
                )
            write(form, predicted, v * WIDTH, total)
        state, predicted = advanced(state, m.stride), advanced(predicted, m.stride)


cdef inline void propagate_sparse(
    Form form, Matrix m, Array state, Array predicted, Py_ssize_t n_rows, Array spare
) noexcept nogil:
    """Turn the rows across the lanes, so that each edge is one vector operation for all of them."""
    cdef Array before = spare, after = advanced(spare, m.stride * WIDTH)
    cdef Py_ssize_t r, j, k
    cdef weight total
    while n_rows > 0:
        for r in range(min(n_rows, WIDTH)):
            for j in range(m.n_states):
                copy_one(form, before, j * WIDTH + r, state, r * m.stride + j)
        for j in range(m.n_states):
            total = zero(form)
            for k in range(m.starts[j], m.starts[j + 1]):
                total = plus_product(
                    form, total, read(form, before, m.sources[k] * WIDTH),
                    spread(form, m.weights, k),
                )
            write(form, after, j * WIDTH, total)
        for r in range(min(n_rows, WIDTH)):
            for j in range(m.n_states):
                copy_one(form, predicted, r * m.stride + j, after, j * WIDTH + r)
        state, predicted = advanced(state, WIDTH * m.stride), advanced(predicted, WIDTH * m.stride)
        n_rows -= WIDTH


cdef inline void propagate(
    Form form, Matrix m, Array state, Array predicted, Py_ssize_t n_rows, Array spare
) noexcept nogil:
    """`spare` has room for 2 * WIDTH rows."""
    if m.kind == DENSE:
        propagate_dense(form, m, state, predicted, n_rows)
    elif m.kind == BANDED:
        propagate_banded(form, m, state, predicted, n_rows)
    else:
        propagate_sparse(form, m, state, predicted, n_rows, spare)
