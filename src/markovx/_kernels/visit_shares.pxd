"""The way back over the sums of visit_sums.pxd: posteriors and expected counts (Guedon, 2003).

Each exit's posterior is shared among the terms of its sum. That handles only probabilities and
never subtracts, so what is impossible gets exactly 0.

Only the latest visits' shares are needed at once. So steps go in groups, and the visits that are
open throughout a group are shared out for all its steps in one pass, in plain numbers.
"""

from libc.string cimport memcpy, memset

from markovx._kernels.lanes cimport (
    WIDTH, any_lane, exponent_of, fma, larger, load, scale2, select, splat, store, store_within,
    vec,
)
from markovx._kernels.visit_sums cimport Tape, greatest_exponent, total_of
from markovx._kernels.visits cimport (
    GROUP, Law, Model, Stretch, get, lane, number, product, put, quotient, worth_summing,
)
from markovx._kernels.weights cimport weight


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)


cdef enum:
    LOOK_BACK = 8  # steps
    GREATEST_FACTOR = 180  # in bits, so an underflow costs a posterior less than 2**-840


cdef struct Counts:
    double* jumps
    double* ended
    double* last
    double* beyond


cdef inline void add_to(double* target, vec x) noexcept nogil:
    store(target, load(target) + x)


cdef inline weight share_of(vec posterior, weight whole) noexcept nogil:
    """Return what turns a part of the whole into its part of the posterior."""
    whole.value = posterior / whole.value
    whole.exponent = select(posterior > splat(0), splat(0) - whole.exponent, splat(-1e300))
    return whole


cdef inline vec share_jumps(
    const Model* m, const double* shares, weight leaving, Py_ssize_t v, double* counts
) noexcept nogil:
    """Return the posterior of vector v's exits, given the shares of the next step's entries."""
    cdef vec total = splat(0), part
    cdef weight x
    cdef Py_ssize_t k
    for k in range(m.outgoing.starts[v], m.outgoing.starts[v + 1]):
        x = product(leaving, get(m.outgoing.weights + 2 * WIDTH * k))
        part = number(product(x, lane(shares, m.outgoing.states[k])))
        total = total + part
        if counts:
            add_to(counts + WIDTH * k, part)
    return total


cdef inline vec share_visit(
    const double* begun, const double* law, Py_ssize_t k, weight share, double* owed,
    double* counts,
) noexcept nogil:
    """Add a visit's posterior to what the step where it began is owed, and return that."""
    cdef weight x = product(get(begun + 2 * WIDTH * k), get(law + 2 * WIDTH * k))
    cdef vec part = number(product(x, share))
    if counts:
        add_to(counts + WIDTH * k, part)
    part = part + load(owed + WIDTH * k)
    store(owed + WIDTH * k, part)
    return part


cdef inline vec share_visits(
    const double* begun, const double* law, Py_ssize_t count, weight share, double* owed,
    double* counts,
) noexcept nogil:
    """Return the sum of all `owed`. The latest visit goes first: the next step waits for it."""
    cdef vec even = splat(0), odd = splat(0)
    cdef Py_ssize_t k
    for k in range(count - 1, 0, -2):
        even = even + share_visit(begun, law, k, share, owed, counts)
        odd = odd + share_visit(begun, law, k - 1, share, owed, counts)
    if count % 2:
        even = even + share_visit(begun, law, 0, share, owed, counts)
    return even + odd


cdef inline vec in_unit(const double* source, vec unit) noexcept nogil:
    return scale2(load(source), load(source + WIDTH) - unit)


cdef inline bint share_plainly(
    const double* begun, const double* law, Py_ssize_t count, const double* shares, double* owed,
    double* counts, double* posteriors,
) noexcept nogil:
    """Do `share_visits` for a group, whose step j has row k + j of the law for visit k.

    Add its sums to the `posteriors`. Return False, with nothing done, if doubles lack the range.
    """
    cdef vec zero = splat(0), unit = splat(-1e300), x, before
    cdef Py_ssize_t k
    for k in range(GROUP):
        x = exponent_of(load(shares + 2 * WIDTH * k) + splat(1e-300))
        unit = larger(unit, x + load(shares + 2 * WIDTH * k + WIDTH))
    if any_lane(greatest_exponent(begun, count) + unit > splat(GREATEST_FACTOR)):
        return False
    cdef vec s0 = in_unit(shares, unit), s1 = in_unit(shares + 2 * WIDTH, unit)
    cdef vec s2 = in_unit(shares + 4 * WIDTH, unit), s3 = in_unit(shares + 6 * WIDTH, unit)
    cdef vec p0, p1 = load(law), p2 = load(law + WIDTH), p3 = load(law + 2 * WIDTH)
    cdef vec total = zero, d0 = zero, d1 = zero, d2 = zero, d3 = zero
    unit = zero - unit
    for k in range(count):
        x, before = in_unit(begun + 2 * WIDTH * k, unit), load(owed + WIDTH * k)
        p0, p1, p2, p3 = p1, p2, p3, load(law + WIDTH * (k + 3))
        d0, d1, d2, d3 = fma(x, p0, d0), fma(x, p1, d1), fma(x, p2, d2), fma(x, p3, d3)
        store(owed + WIDTH * k, fma(x, fma(p3, s3, fma(p2, s2, fma(p1, s1, p0 * s0))), before))
        total = total + before
    add_to(posteriors, total := fma(d0, s0, total))
    add_to(posteriors + WIDTH, total := fma(d1, s1, total))
    add_to(posteriors + 2 * WIDTH, total := fma(d2, s2, total))
    add_to(posteriors + 3 * WIDTH, fma(d3, s3, total))
    d0 = d1 = d2 = zero
    for k in range(count + GROUP - 1 if counts else 0):
        x = in_unit(begun + 2 * WIDTH * k, unit) if k < count else zero
        add_to(counts + WIDTH * k, fma(x, s0, d0) * load(law + WIDTH * k))
        d0, d1, d2 = fma(x, s1, d1), fma(x, s2, d2), x * s3
    return True


cdef inline vec share_ages(
    const Model* m, Tape* tape, const Law* law, Py_ssize_t v, Py_ssize_t t, Py_ssize_t oldest,
    Py_ssize_t count, weight share, double* tally,
) noexcept nogil:
    """Do `share_visits` for `count` visits, of which the first has lasted `oldest` steps at t."""
    cdef Py_ssize_t row = v * tape.height + m.depth + t + 1 - oldest
    cdef Py_ssize_t column = (v + 1) * m.depth - oldest
    return share_visits(
        tape.begun + 2 * WIDTH * row, law.weights + 2 * WIDTH * column, count, share,
        tape.owed + WIDTH * row, tally + WIDTH * column if tally else NULL,
    )


cdef inline vec share_tail(
    const Model* m, Tape* tape, const Law* law, Py_ssize_t v, Py_ssize_t t, weight share,
    double* tally,
) noexcept nogil:
    """Return the posterior of being in the tail, and pass it on to the step before."""
    cdef Py_ssize_t at = 2 * WIDTH * v, row = v * tape.height + t
    cdef double* in_tail = tape.units + WIDTH * v
    cdef weight x = get(tape.tail + (t + 1) * tape.pitch + at)
    cdef vec part = number(product(product(x, get(law.weights + at * m.depth)), share))
    if tally:
        add_to(tally + WIDTH * v * m.depth, part)
    part = part + load(in_tail)
    share = product(share_of(part, x), get(m.tail + at))
    add_to(tape.owed + WIDTH * row, number(product(get(tape.begun + 2 * WIDTH * row), share)))
    store(in_tail, number(product(get(tape.tail + t * tape.pitch + at), share)))
    return part


cdef inline void share_step(
    const Model* m, Tape* tape, const Stretch* s, Py_ssize_t top, Py_ssize_t j, Py_ssize_t size,
    double mass, const Counts* counts,
) noexcept nogil:
    """Share out step `top` - j of a group, but for the visits that are open throughout it."""
    cdef Py_ssize_t t = top - j, v, at, count, older
    cdef bint is_end = s.is_last and t == s.length - 1
    cdef const Law* law = &m.last if is_end else &m.ending
    cdef double* tally = counts.last if is_end else counts.ended
    cdef double* entered = tape.units + m.stride
    cdef weight x, share
    cdef vec ends, here, part
    # The rows go down and their entries up, which the hardware does not foresee.
    for v in range(2 * m.n_vectors):
        at = max(t - LOOK_BACK, 0) * tape.pitch + WIDTH * v
        prefetch(tape.entry + at)
        prefetch(tape.exit + at)
        prefetch(tape.sums + at)
    for v in range(m.n_vectors):
        x = get(tape.entry + (t + 1) * tape.pitch + 2 * WIDTH * v)
        put(tape.row + 2 * WIDTH * v, share_of(load(entered + WIDTH * v), x))
    for v in range(m.n_vectors):
        at, count = 2 * WIDTH * v, tape.reach[t * m.n_vectors + v]
        x = get(tape.exit + t * tape.pitch + at)
        if is_end:
            ends = number(quotient(x, total_of(m, tape.exit + t * tape.pitch))) * splat(mass)
        else:
            ends = share_jumps(m, tape.row, x, v, counts.jumps)
        share = share_of(ends, get(tape.sums + t * tape.pitch + at))
        if size == 1:
            older = worth_summing(count, tape.idle[t * m.n_vectors + v])
            here = share_ages(m, tape, law, v, t, count, older, share, tally)
        else:
            older = count + j - tape.reach[top * m.n_vectors + v]
            here = share_ages(m, tape, law, v, t, GROUP - j, GROUP - j, share, tally)
            here = here + share_ages(m, tape, law, v, t, count, older, share, tally)
        store(entered + WIDTH * v, load(tape.owed + WIDTH * (v * tape.height + m.depth + t)))
        if m.has_tail and s.step + t >= m.depth:
            part = share_tail(m, tape, law, v, t, share, tally)
            add_to(counts.beyond + WIDTH * v, part)
            here = here + part
        put(tape.group + WIDTH * (3 * GROUP * v + 2 * j), share)
        store(tape.group + WIDTH * (3 * GROUP * v + 2 * GROUP + j), here)


cdef inline void share_group(
    const Model* m, Tape* tape, Py_ssize_t v, Py_ssize_t top, double* tally
) noexcept nogil:
    """Share out what `share_step` has left."""
    cdef Py_ssize_t j, oldest = tape.reach[top * m.n_vectors + v]
    cdef Py_ssize_t count = worth_summing(oldest, max(tape.idle[top * m.n_vectors + v], GROUP))
    cdef Py_ssize_t row = v * tape.height + m.depth + top + 1 - oldest
    cdef Py_ssize_t column = (v + 1) * m.depth - oldest
    cdef double* shares = tape.group + 3 * GROUP * WIDTH * v
    cdef double* posteriors = shares + 2 * GROUP * WIDTH
    if not share_plainly(
        tape.begun + 2 * WIDTH * row, m.ending.plain + WIDTH * column, count, shares,
        tape.owed + WIDTH * row, tally + WIDTH * column if tally else NULL, posteriors,
    ):
        for j in range(GROUP):
            add_to(posteriors + WIDTH * j, share_ages(
                m, tape, &m.ending, v, top - j, oldest - j, count, get(shares + 2 * WIDTH * j),
                tally,
            ))


cdef inline void backward(
    const Model* m, Tape* tape, const Stretch* s, double mass, double* out, const Counts* counts
) noexcept nogil:
    """Write posteriors that sum to `mass`, after `forward`.

    The seam has D rows of `owed`, the posterior of the tail, and that of the next step's entries.
    """
    cdef Py_ssize_t j, v, row, n_steps, t = s.length - 1, size = WIDTH * m.depth
    memset(tape.units, 0, 16 * m.stride)
    for v in range(m.n_vectors):
        row = v * tape.height + max(m.depth - s.step - 1, 0)
        memset(tape.owed + WIDTH * row, 0, 8 * WIDTH * (v * tape.height + m.depth + s.length - row))
        if not s.is_last:
            memcpy(tape.owed + WIDTH * (v * tape.height + s.length), s.behind + v * size, 8 * size)
    if not s.is_last:
        memcpy(tape.units, s.behind + m.depth * m.stride, 16 * m.stride)
    while t >= 0:
        if GROUP <= t + 1 < s.length and min(s.step + t, m.depth) >= 3 * GROUP:
            n_steps = GROUP
            for j in range(GROUP):
                share_step(m, tape, s, t, j, GROUP, mass, counts)
            for v in range(m.n_vectors):
                share_group(m, tape, v, t, counts.ended)
        else:
            n_steps = 1
            share_step(m, tape, s, t, 0, 1, mass, counts)
        for j in range(n_steps):
            for v in range(m.n_vectors):
                store_within(
                    out + (t - j) * m.n_states + WIDTH * v,
                    load(tape.group + WIDTH * (3 * GROUP * v + 2 * GROUP + j)),
                    m.n_states - WIDTH * v,
                )
        t -= n_steps
    if s.step:
        for v in range(m.n_vectors):
            memcpy(s.behind + v * size, tape.owed + WIDTH * v * tape.height, 8 * size)
        memcpy(s.behind + m.depth * m.stride, tape.units, 16 * m.stride)
