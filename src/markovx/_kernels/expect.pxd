"""From the sweeps' histories to probabilities and expected counts of transitions."""

from libc.math cimport INFINITY

from markovx._kernels.lanes cimport (
    WIDTH,
    fma,
    larger,
    load,
    max_across,
    smaller,
    splat,
    store,
    store_within,
    sum_across,
    vec,
)
from markovx._kernels.propagate cimport BANDED, DENSE, SPARSE, Matrix, Operand, multiply_tile
from markovx._kernels.weights cimport (
    SCALED,
    WIDE,
    Array,
    Form,
    advanced,
    plain,
    read,
    spread,
    times,
    weight,
    write,
)


cdef inline double normalise(
    Form form, Array history, Py_ssize_t n_steps, Py_ssize_t n_states, Py_ssize_t stride,
    double total, double* out, Array companion,
) noexcept nogil:
    """Write each step's weights to `out`, scaled to sum to `total`; return the least sum met.

    The steps of `companion`, if given, are scaled in place by the same factors.
    """
    cdef Py_ssize_t t, v, at
    cdef vec unit = splat(0), least = splat(INFINITY), found, factor
    cdef weight x
    for t in range(n_steps):
        at = t * stride
        if form == WIDE:
            unit = splat(-INFINITY)
            for v in range(stride // WIDTH):
                unit = larger(unit, load(history.exponents + at + v * WIDTH))
            unit = max_across(unit)
        found = plain(form, read(form, history, at), unit)
        for v in range(1, stride // WIDTH):
            found = found + plain(form, read(form, history, at + v * WIDTH), unit)
        found = sum_across(found)
        least = smaller(least, found)
        factor = splat(total / found.first())
        for v in range(stride // WIDTH):
            # Spare lanes spill into the next step's place, which is written after this one.
            store_within(
                out + t * n_states + v * WIDTH,
                plain(form, read(form, history, at + v * WIDTH), unit) * factor,
                (n_steps - t) * n_states - v * WIDTH,
            )
            if companion.values:
                x = read(form, companion, at + v * WIDTH)
                x.value, x.exponent = x.value * factor, x.exponent - unit
                write(form, companion, at + v * WIDTH, x)
    return least.first()


cdef inline Py_ssize_t tally_tiles(
    int n_vecs, Matrix m, Array before, Array after, Py_ssize_t n_steps, double* counts,
    Py_ssize_t column,
) noexcept nogil:
    """Tally a dense SCALED matrix as the product before.T @ after, from `column` on."""
    cdef weight totals[16]
    cdef Py_ssize_t tile, at
    cdef int r, v
    while column + n_vecs * WIDTH <= m.stride:
        for tile in range(m.stride // WIDTH):
            multiply_tile(
                SCALED, WIDTH, n_vecs,
                Operand(advanced(before, tile * WIDTH), 1, m.stride),
                Operand(advanced(after, column), WIDTH, m.stride),
                n_steps, totals,
            )
            for r in range(WIDTH):
                for v in range(n_vecs):
                    at = (column + v * WIDTH) * m.stride + (tile * WIDTH + r) * WIDTH
                    store(counts + at, fma(
                        totals[r * n_vecs + v].value, load(m.weights.values + at), load(counts + at)
                    ))
        column += n_vecs * WIDTH
    return column


cdef inline void tally(
    Form form, Matrix m, Array before, Array after, Py_ssize_t n_steps, double* counts
) noexcept nogil:
    """Add before[t, i] * transitions[i, j] * after[t, j] to `counts`, laid out like the matrix."""
    cdef Py_ssize_t t, j, k, column
    cdef weight arrived, left
    cdef vec term
    if form == SCALED and m.kind == DENSE:
        column = tally_tiles(4 if WIDTH == 2 else 2, m, before, after, n_steps, counts, 0)
        tally_tiles(1, m, before, after, n_steps, counts, column)
        return
    for t in range(n_steps):
        if m.kind == SPARSE:
            for j in range(m.n_states):
                arrived = spread(form, after, t * m.stride + j)
                for k in range(m.starts[j], m.starts[j + 1]):
                    left = spread(form, before, t * m.stride + m.sources[k])
                    left = times(form, left, spread(form, m.weights, k))
                    counts[k] += plain(form, times(form, left, arrived), splat(0)).first()
            continue
        for j in range(m.stride // WIDTH):
            arrived = read(form, after, t * m.stride + j * WIDTH)
            for k in range(m.starts[j], m.starts[j + 1]):
                if m.kind == BANDED:
                    left = read(form, before, t * m.stride + m.sources[k])
                else:
                    left = spread(form, before, t * m.stride + k - m.starts[j])
                left = times(form, left, read(form, m.weights, k * WIDTH))
                term = plain(form, times(form, left, arrived), splat(0))
                store(counts + k * WIDTH, load(counts + k * WIDTH) + term)
