"""What the semi-Markov recursions share: the model's tables, and sums of unlimited range.

A weight is a value times a power of 2. In memory, a vector of values is followed by its exponents.
Nothing is ever 0: what is impossible has an exponent of NEVER or less, so a running product of
emissions can be divided out of a weight and multiplied back in. Exponents stay whole and exact
for 16,000 steps, which bounds a block.

Two open visits to a state share all emissions to come. Under Poisson and negative binomial
durations, the older one never gains on the newer by more than a factor of its age. So a model that
`forgets` drops the oldest once it is far behind, and a deep table costs only where visits are long.
It also skips the latest visits while all are impossible, as they are within a labelled visit.
"""

from libc.math cimport M_LN2

from markovx._kernels.lanes cimport (
    WIDTH, fma, larger, load, max_across, scale2, splat, store, vec,
)
from markovx._kernels.weights cimport WIDE, plus, tidied, times, weight, wide_exp


cdef extern from *:
    """
    constexpr double NEVER = -0x1p39, DEAD = -0x1p38, LEAST_TOTAL = -0x1p37;
    """
    const double NEVER
    const double DEAD  # a weight with a lower exponent is not worth computing accurately
    const double LEAST_TOTAL


cdef enum:
    GROUP = 4  # steps that share one reading of the tables
    LEAST_REACH = 16  # the latest visits, which are never forgotten


cdef struct Jumps:
    # Vector v's runs are starts[v]:starts[v + 1]. A run joins one state to each lane.
    Py_ssize_t* starts
    Py_ssize_t* states
    double* logs
    double* weights
    double* plain


cdef struct Law:
    # For each vector of states, a row for each duration from `depth` down to 1.
    double* logs
    double* weights
    double* plain


cdef struct Model:
    Py_ssize_t n_states, stride, n_vectors, depth
    bint has_tail, forgets
    double* log_initial
    double* log_tail
    double* tail
    Jumps incoming, outgoing
    Law ending, lasting, last  # the probabilities, the survival, and the last visit's weights


cdef struct Stretch:
    # Some steps of one sequence. `ahead` and `behind` are NULL if these are all of it.
    const double* logs
    Py_ssize_t length, step
    bint is_last
    double* ahead
    double* behind
    double* notes  # see visit_notes.pxd. A forward pass writes them, unless it `recalls`
    bint recalls


cdef inline Py_ssize_t in_reach(const Model* m, Py_ssize_t before) noexcept nogil:
    """Return how many visits are open at a step, if `before` were at the step before it."""
    return min(before + 1, m.depth)


cdef inline Py_ssize_t worth_summing(Py_ssize_t count, Py_ssize_t idle) noexcept nogil:
    """Return how many of `count` open visits come before the `idle` latest, and at least one."""
    return max(count - idle, 1)


cdef inline weight get(const double* source) noexcept nogil:
    cdef weight x
    x.value, x.exponent = load(source), load(source + WIDTH)
    return x


cdef inline void put(double* target, weight x) noexcept nogil:
    store(target, x.value)
    store(target + WIDTH, x.exponent)


cdef inline weight lane(const double* row, Py_ssize_t state) noexcept nogil:
    """Return one state's weight, in every lane."""
    cdef weight x
    row += state + state // WIDTH * WIDTH
    x.value, x.exponent = splat(row[0]), splat(row[WIDTH])
    return x


cdef inline weight power(double exponent) noexcept nogil:
    cdef weight x
    x.value, x.exponent = splat(1), splat(exponent)
    return x


cdef inline weight from_log(vec logs) noexcept nogil:
    return wide_exp(larger(logs, splat(NEVER * M_LN2)))


cdef inline weight product(weight x, weight y) noexcept nogil:
    return times(WIDE, x, y)


cdef inline weight quotient(weight x, weight y) noexcept nogil:
    x.value, x.exponent = x.value / y.value, x.exponent - y.exponent
    return x


cdef inline weight added(weight x, weight y) noexcept nogil:
    return tidied(WIDE, plus(WIDE, x, y))


cdef inline vec number(weight x) noexcept nogil:
    return scale2(x.value, x.exponent)


cdef inline vec greatest_log(const double* logs, Py_ssize_t stride) noexcept nogil:
    """Return the greatest of a row, in every lane. It is finite, so it can be subtracted."""
    cdef vec top = splat(-1.7e308)
    cdef Py_ssize_t v
    for v in range(stride // WIDTH):
        top = larger(top, load(logs + v * WIDTH))
    return max_across(top)


cdef inline weight jumped(const Jumps* jumps, Py_ssize_t v, const double* row) noexcept nogil:
    """Return vector v of a row of weights times the transitions."""
    cdef weight total = power(2 * NEVER), x
    cdef Py_ssize_t k
    for k in range(jumps.starts[v], jumps.starts[v + 1]):
        x = product(lane(row, jumps.states[k]), get(jumps.weights + 2 * WIDTH * k))
        total.exponent = larger(total.exponent, x.exponent)
    total.value = splat(1e-300)  # not 0, even without an edge
    for k in range(jumps.starts[v], jumps.starts[v + 1]):
        x = product(lane(row, jumps.states[k]), get(jumps.weights + 2 * WIDTH * k))
        total.value = total.value + scale2(x.value, x.exponent - total.exponent)
    return tidied(WIDE, total)


cdef inline vec plain_dot(const double* x, const double* y, Py_ssize_t count) noexcept nogil:
    """Sum the products of `count` rows. The last row was stored last, so it is read last."""
    cdef vec a = splat(0), b = splat(0), c = splat(0), d = splat(0)
    cdef Py_ssize_t _
    for _ in range(count % 4):
        a = fma(load(x), load(y), a)
        x, y = x + WIDTH, y + WIDTH
    for _ in range(count // 4):
        a = fma(load(x), load(y), a)
        b = fma(load(x + WIDTH), load(y + WIDTH), b)
        c = fma(load(x + 2 * WIDTH), load(y + 2 * WIDTH), c)
        d = fma(load(x + 3 * WIDTH), load(y + 3 * WIDTH), d)
        x, y = x + 4 * WIDTH, y + 4 * WIDTH
    return (a + b) + (c + d)


cdef inline vec grouped_dot(
    const double* x, const double* y, Py_ssize_t count, double* sums, Py_ssize_t* ready
) noexcept nogil:
    """Return `plain_dot`, for an x that moves on by a row at each call.

    The rows that a group of calls has in common are summed for all of them by the first.
    """
    cdef vec a = splat(0), b = a, c = a, d = a, e = a, f = a, g = a, h = a, row, y0, y1, y2, y3
    cdef Py_ssize_t k, at
    if ready[0] == 0:
        at = (count - GROUP + 1) % 2  # the rest go in pairs, so that no sum waits for itself
        if at:
            row = load(x + WIDTH * (GROUP - 1))
            a, b = row * load(y), row * load(y + WIDTH)
            c, d = row * load(y + 2 * WIDTH), row * load(y + 3 * WIDTH)
        y1, y2, y3 = load(y + WIDTH * at), load(y + WIDTH * (at + 1)), load(y + WIDTH * (at + 2))
        for k in range(at + GROUP - 1, count, 2):
            row, y0 = load(x + WIDTH * k), load(y + WIDTH * k)
            a, b, c, d = fma(row, y1, a), fma(row, y2, b), fma(row, y3, c), fma(row, y0, d)
            row, y1 = load(x + WIDTH * (k + 1)), load(y + WIDTH * (k + 1))
            e, f, g, h = fma(row, y2, e), fma(row, y3, f), fma(row, y0, g), fma(row, y1, h)
            y1, y2, y3 = y3, y0, y1
        store(sums, a + e)
        store(sums + WIDTH, b + f)
        store(sums + 2 * WIDTH, c + g)
        store(sums + 3 * WIDTH, d + h)
        ready[0] = GROUP
    ready[0] -= 1
    a = load(sums + WIDTH * ready[0])
    for k in range(GROUP - 1):
        at = WIDTH * (k if k < ready[0] else count - GROUP + 1 + k)
        a = fma(load(x + at), load(y + at), a)
    return a


cdef inline weight wide_dot(const double* x, const double* y, Py_ssize_t count) noexcept nogil:
    cdef weight total = product(get(x), get(y)), term
    cdef Py_ssize_t k
    for k in range(count):
        term = product(get(x + 2 * WIDTH * k), get(y + 2 * WIDTH * k))
        total.exponent = larger(total.exponent, term.exponent)
    total.value = splat(0)
    for k in range(count):
        term = product(get(x + 2 * WIDTH * k), get(y + 2 * WIDTH * k))
        total.value = total.value + scale2(term.value, term.exponent - total.exponent)
    return total
