"""Non-negative weights in three forms, so that one recursion serves for all of them.

SCALED  Plain doubles. The fastest form, but a weight far below its neighbours underflows.
WIDE    value * 2**exponent, with an exponent for each weight: the range of logarithms without
        their exp and log. The value is never 0; zero has the exponent NO_EXPONENT.
BEST    Logarithms, where "adding" keeps the greater: the sum over paths becomes the best path.

`form` is always a constant where these functions are inlined, so its branches cost nothing.
"""

from libc.math cimport INFINITY, M_LN2, M_LOG2E, log

from markovx._kernels.lanes cimport (
    WIDTH,
    any_lane,
    exponent_of,
    fma,
    larger,
    load,
    mantissa_of,
    max_across,
    rounded,
    scale2,
    select,
    smaller,
    splat,
    splat_lane,
    store,
    sum_across,
    vec,
)


cdef extern from *:
    const double NO_EXPONENT "(-1e306)"
    const double LEAST_EXPONENT "(-1e305)"  # a weight below this is a zero that has drifted


cdef enum Form:
    SCALED
    WIDE
    BEST


cdef struct weight:
    vec value
    vec exponent


cdef struct Array:
    double* values
    double* exponents  # WIDE only


cdef inline Array advanced(Array array, Py_ssize_t count) noexcept nogil:
    return Array(array.values + count, array.exponents + count)


cdef inline weight read(Form form, Array array, Py_ssize_t i) noexcept nogil:
    """Return the weights from position i on, one in each lane."""
    cdef weight x
    x.value = load(array.values + i)
    x.exponent = load(array.exponents + i) if form == WIDE else splat(0)
    return x


cdef inline weight spread(Form form, Array array, Py_ssize_t i) noexcept nogil:
    """Return the weight at position i, in every lane."""
    cdef weight x
    x.value = splat(array.values[i])
    x.exponent = splat(array.exponents[i] if form == WIDE else 0)
    return x


cdef inline weight spread_lane(weight x, int i) noexcept nogil:
    x.value, x.exponent = splat_lane(x.value, i), splat_lane(x.exponent, i)
    return x


cdef inline void write(Form form, Array array, Py_ssize_t i, weight x) noexcept nogil:
    store(array.values + i, x.value)
    if form == WIDE:
        store(array.exponents + i, x.exponent)


cdef inline void copy_one(
    Form form, Array target, Py_ssize_t i, Array source, Py_ssize_t j
) noexcept nogil:
    target.values[i] = source.values[j]
    if form == WIDE:
        target.exponents[i] = source.exponents[j]


cdef inline weight zero(Form form) noexcept nogil:
    cdef weight x
    x.value = splat(0 if form == SCALED else 1 if form == WIDE else -INFINITY)
    x.exponent = splat(NO_EXPONENT)
    return x


cdef inline weight times(Form form, weight x, weight y) noexcept nogil:
    x.value = x.value + y.value if form == BEST else x.value * y.value
    x.exponent = x.exponent + y.exponent
    return x


cdef inline weight plus(Form form, weight x, weight y) noexcept nogil:
    cdef vec top = larger(x.exponent, y.exponent)
    if form == SCALED:
        x.value = x.value + y.value
    elif form == BEST:
        x.value = larger(x.value, y.value)
    else:
        x.value = scale2(x.value, x.exponent - top) + scale2(y.value, y.exponent - top)
        x.exponent = top
    return x


cdef inline weight plus_product(Form form, weight total, weight x, weight y) noexcept nogil:
    if form != SCALED:
        return plus(form, total, times(form, x, y))
    total.value = fma(x.value, y.value, total.value)
    return total


cdef inline weight plus_across(Form form, weight x) noexcept nogil:
    """Return the sum of the lanes, in every lane."""
    cdef vec top = max_across(magnitude(form, x))
    x.value = top if form == BEST else sum_across(plain(form, x, top))
    x.exponent = top
    return x


cdef inline weight tidied(Form form, weight x) noexcept nogil:
    """Bring a WIDE value back to [1, 2), so that long products stay in range."""
    if form == WIDE:
        x.exponent = larger(x.exponent + exponent_of(x.value), splat(NO_EXPONENT))
        x.value = mantissa_of(x.value)
    return x


cdef inline vec magnitude(Form form, weight x) noexcept nogil:
    """Return a number that grows with the weight."""
    return x.exponent if form == WIDE else x.value


cdef inline vec plain(Form form, weight x, vec unit) noexcept nogil:
    """Return a SCALED weight as it is, and a WIDE one in units of 2**unit."""
    return scale2(x.value, x.exponent - unit) if form == WIDE else x.value


cdef inline double log_at(Form form, Array array, Py_ssize_t i) noexcept nogil:
    if form == BEST:
        return array.values[i]
    if form == SCALED:
        return log(array.values[i])
    if array.exponents[i] < LEAST_EXPONENT:
        return -INFINITY
    return log(array.values[i]) + array.exponents[i] * M_LN2


cdef inline weight wide_exp(vec x) noexcept nogil:
    """Return exp(x) as 2**k exp(r), with |r| <= ln(2) / 2 and Taylor's series for exp(r)."""
    cdef weight result
    cdef vec r, square, even, odd
    result.exponent = rounded(larger(x * splat(M_LOG2E), splat(NO_EXPONENT)))
    # ln(2) in two parts, the first so short that its product with k is exact.
    r = fma(result.exponent, splat(-0.6931471803691238), x)
    r = fma(result.exponent, splat(-1.9082149292705877e-10), r)
    r = smaller(larger(r, splat(-1)), splat(1))  # r is noise once x has no fractional digits
    square = r * r
    even = fma(square, splat(1.0 / 479001600), splat(1.0 / 3628800))
    odd = fma(square, splat(1.0 / 6227020800.0), splat(1.0 / 39916800))
    even, odd = fma(square, even, splat(1.0 / 40320)), fma(square, odd, splat(1.0 / 362880))
    even, odd = fma(square, even, splat(1.0 / 720)), fma(square, odd, splat(1.0 / 5040))
    even, odd = fma(square, even, splat(1.0 / 24)), fma(square, odd, splat(1.0 / 120))
    even, odd = fma(square, even, splat(1.0 / 2)), fma(square, odd, splat(1.0 / 6))
    result.value = fma(square, fma(r, odd, even), r) + splat(1)
    return result


cdef inline bint from_logs(
    Form form, const double* logs, Py_ssize_t n_rows, Py_ssize_t stride, Array out, double* shifts
) noexcept nogil:
    """Convert rows of logarithms to SCALED or WIDE, and return whether any weight underflowed.

    If `shifts` is given, each row is divided by its greatest weight, whose log goes there.
    """
    cdef Py_ssize_t _, row, i, at = 0
    cdef vec shift = splat(0), least = splat(0), x
    cdef weight w
    for row in range(n_rows):
        if shifts:
            shift = splat(NO_EXPONENT)  # finite, so that a row of zeros stays one
            for i in range(stride // WIDTH):
                shift = larger(shift, load(logs + at + i * WIDTH))
            shift = max_across(shift)
            shifts[row] = shift.first()
        for _ in range(stride // WIDTH):
            x = load(logs + at) - shift
            w = wide_exp(x)
            if form == SCALED:
                w.value = scale2(w.value, w.exponent)
                least = smaller(least, select(x > splat(-INFINITY), w.exponent, splat(0)))
            write(form, out, at, w)
            at += WIDTH
    return any_lane(least < splat(-1021))
