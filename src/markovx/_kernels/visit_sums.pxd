"""Sums over all segmentations. With D durations in the table, and for each state:

    begun[s] = entry[s] / emitted[s - 1]          emitted[t] = the product of emissions up to t
    sums[t]  = sum over d <= D of begun[t - d + 1] P(d)  +  tail[t] P(D)
    tail[t]  = (tail[t - 1] + begun[t - D]) ratio
    exit[t]  = sums[t] emitted[t]                 entry[t + 1] = exit[t] @ transitions

The long sum runs on plain copies of `begun`, in a unit of each state's own. A result so small that
an underflow could have mattered is computed again from the weights, which are never rounded away.
"""

from libc.math cimport INFINITY, M_LN2, log
from libc.string cimport memcpy

from markovx._kernels.lanes cimport (
    WIDTH, any_lane, fma, lane_bits, larger, load, load_within, max_across, scale2, select, smaller,
    splat, store, store_within, vec,
)
from markovx._kernels.visit_notes cimport is_exact, next_unit, note_of, recalled
from markovx._kernels.visits cimport (
    DEAD, GROUP, LEAST_REACH, LEAST_TOTAL, NEVER, Jumps, Law, Model, Stretch, added, from_log, get,
    greatest_log, grouped_dot, in_reach, jumped, number, plain_dot, power, product, put, quotient,
    wide_dot, worth_summing,
)
from markovx._kernels.weights cimport WIDE, plus_across, tidied, weight


cdef enum:
    HEADROOM = 400  # a fresh unit is this many bits above the greatest weight
    GREATEST_COPY = 900
    LEAST_SUM = -940  # of the greatest copy, or of 1: a lost term is below 2**-1022 of that
    FAR_BEHIND = 128  # in bits
    STRIP = 16  # steps whose emissions are converted together, so that no step waits for its own


cdef struct Tape:
    Py_ssize_t height  # rows for each vector in `begun`, `plain` and `owed`: D, and then the steps
    Py_ssize_t pitch  # between two steps of `entry`, `tail`, `sums` and `exit`; 0 keeps the latest
    double* begun
    double* plain
    double* owed  # the posterior of a visit that began here and lasts to the current step or beyond
    double* entry
    double* tail  # row t + 1 is step t's
    double* sums
    double* exit
    double* emissions  # of a strip
    double* emitted
    double* units  # for each vector, the exponents of its unit and of its greatest copy
    double* row
    double* group  # for each vector and step of a group, a sum, or later a share and a posterior
    Py_ssize_t* ready  # for each vector, how many of those sums are left to use
    Py_ssize_t* reach  # for each step and vector, the number of open visits
    Py_ssize_t* idle  # likewise, from step -1 on, how many of the latest are all impossible
    Py_ssize_t* open  # for each vector, those that are left for the next step
    double* doubt  # for each lane, about the greatest share that a tail has had of a sum, in bits


cdef inline Py_ssize_t lay_out(
    const Model* m, Tape* tape, double* room, Py_ssize_t length, bint keeps
) noexcept nogil:
    """Divide `room` among the arrays, and return its size in doubles."""
    cdef Py_ssize_t wide = 2 * m.stride, rows = length + 1 if keeps else 1
    tape.height, tape.pitch = m.depth + length, wide if keeps else 0
    tape.begun = room
    tape.plain = tape.owed = tape.begun + tape.height * wide  # one for each way
    tape.entry = tape.plain + tape.height * m.stride
    tape.tail = tape.entry + rows * wide
    tape.sums = tape.tail + (rows if m.has_tail else 1) * wide
    tape.exit = tape.sums + rows * wide
    tape.emissions = tape.exit + rows * wide
    tape.emitted = tape.emissions + STRIP * wide
    tape.units = tape.emitted + wide
    tape.row = tape.units + wide
    tape.group = tape.row + wide
    tape.doubt = tape.group + 3 * GROUP * m.stride
    tape.open = <Py_ssize_t*>(tape.doubt + WIDTH)
    tape.ready = tape.open + m.n_vectors
    tape.reach = tape.ready + m.n_vectors
    tape.idle = tape.reach + (length + 1) * m.n_vectors
    return <double*>(tape.idle + length * m.n_vectors) - room


cdef inline vec greatest_exponent(const double* begun, Py_ssize_t count) noexcept nogil:
    cdef vec even = load(begun + WIDTH), odd = load(begun + (2 * count - 1) * WIDTH)
    cdef Py_ssize_t k
    for k in range(count // 2):
        even = larger(even, load(begun + (4 * k + 1) * WIDTH))
        odd = larger(odd, load(begun + (4 * k + 3) * WIDTH))
    return larger(even, odd)


cdef inline void copy_plain(
    const double* begun, double* plain, Py_ssize_t count, double* units, vec top
) noexcept nogil:
    cdef vec unit = top + splat(HEADROOM)
    cdef weight x
    cdef Py_ssize_t k
    store(units, unit)
    store(units + WIDTH, top)
    for k in range(count):
        x = get(begun + 2 * WIDTH * k)
        store(plain + WIDTH * k, scale2(x.value, x.exponent - unit))


cdef inline void copy_latest(
    const Model* m, Tape* tape, Py_ssize_t v, Py_ssize_t t, Py_ssize_t count, weight x,
    weight emitted,
) noexcept nogil:
    """Add x, which is step t's row of `begun`, to the plain copies of the `count` in reach."""
    cdef Py_ssize_t row = v * tape.height + m.depth + t, at = 2 * WIDTH * v
    cdef double* units = tape.units + at
    cdef double* begun = tape.begun + 2 * WIDTH * (row + 1 - count)
    cdef vec live = x.exponent + emitted.exponent
    live = select(live > splat(DEAD), x.exponent, splat(-INFINITY))
    if t == 0 or any_lane(live - load(units) > splat(GREATEST_COPY)):
        copy_plain(
            begun, tape.plain + WIDTH * (row + 1 - count), count, units,
            greatest_exponent(begun, count),
        )
        tape.ready[v] = 0
    else:
        store(units + WIDTH, larger(live, load(units + WIDTH)))
        x.exponent = smaller(x.exponent - load(units), splat(GREATEST_COPY))
        store(tape.plain + WIDTH * row, number(x))


cdef inline Py_ssize_t still_open(
    const Model* m, Tape* tape, Py_ssize_t v, Py_ssize_t t, Py_ssize_t count, weight sums
) noexcept nogil:
    """Return `count`, less the oldest visits that are impossible or far behind their `sums`."""
    cdef const double* begun = tape.begun + 2 * WIDTH * (v * tape.height + m.depth + t + 1) + WIDTH
    cdef const double* law = m.ending.weights + 2 * WIDTH * (v + 1) * m.depth + WIDTH
    cdef vec dead = splat(DEAD) - load(tape.emitted + 2 * WIDTH * v + WIDTH)
    cdef vec least = larger(sums.exponent - splat(FAR_BEHIND), dead)
    while count > LEAST_REACH:
        if any_lane(load(begun - 2 * WIDTH * count) + load(law - 2 * WIDTH * count) > least):
            break
        count -= 1
    return count


cdef inline weight sum_visits(
    const Model* m, Tape* tape, const Law* law, Py_ssize_t v, Py_ssize_t t, Py_ssize_t count
) noexcept nogil:
    """Return `sums` for vector v at step t, with the law in place of P, and without the tail."""
    cdef Py_ssize_t row = v * tape.height + m.depth + t + 1 - count, at = 2 * WIDTH * v
    cdef Py_ssize_t column = (v + 1) * m.depth - count
    cdef double* units = tape.units + at
    cdef double* begun = tape.begun + 2 * WIDTH * row
    cdef vec top = load(units + WIDTH), emitted = load(tape.emitted + at + WIDTH), least
    cdef Py_ssize_t live = worth_summing(count, tape.idle[t * m.n_vectors + v])
    cdef weight x
    if law == &m.ending and count == m.depth >= 8 * GROUP and not m.forgets:
        x.value = grouped_dot(
            tape.plain + WIDTH * row, law.plain + WIDTH * column, count,
            tape.group + GROUP * WIDTH * v, tape.ready + v,
        )
    else:
        x.value = plain_dot(tape.plain + WIDTH * row, law.plain + WIDTH * column, live)
    x.exponent = load(units)
    least = scale2(splat(1), larger(top - x.exponent, splat(0)) + splat(LEAST_SUM))
    if any_lane(select(top + emitted > splat(DEAD), x.value, least) < least):
        x = wide_dot(begun, law.weights + 2 * WIDTH * column, live)
        least = greatest_exponent(begun, live)
        if any_lane(select(top + emitted > splat(DEAD), top - least, splat(0)) > splat(HEADROOM)):
            least = greatest_exponent(begun, count)
            copy_plain(begun, tape.plain + WIDTH * row, count, units, least)
            tape.ready[v] = 0
    else:
        x.value = select(top + emitted > splat(DEAD), x.value, splat(1))
        x.exponent = select(top + emitted > splat(DEAD), x.exponent, splat(NEVER) - emitted)
    return tidied(WIDE, x)


cdef inline weight recall_visits(
    const Model* m, Tape* tape, Py_ssize_t v, Py_ssize_t t, Py_ssize_t count, vec note, vec offset
) noexcept nogil:
    """Return what `sum_visits` did when it left this note."""
    if is_exact(note):
        return recalled(note, offset, get(tape.emitted + 2 * WIDTH * v))
    return tidied(WIDE, wide_dot(
        tape.begun + 2 * WIDTH * (v * tape.height + m.depth + t + 1 - count),
        m.ending.weights + 2 * WIDTH * ((v + 1) * m.depth - count),
        worth_summing(count, tape.idle[t * m.n_vectors + v]),
    ))


cdef inline weight with_tail(
    const Model* m, Tape* tape, const Law* law, Py_ssize_t v, Py_ssize_t t, weight sums
) noexcept nogil:
    if not m.has_tail:
        return sums
    cdef Py_ssize_t at = 2 * WIDTH * v
    cdef weight x = get(tape.tail + (t + 1) * tape.pitch + at)
    x = product(x, get(law.weights + at * m.depth))
    store(tape.doubt, select(
        x.exponent + load(tape.emitted + at + WIDTH) > splat(DEAD),
        larger(load(tape.doubt), x.exponent - sums.exponent), load(tape.doubt),
    ))
    return added(sums, x)


cdef inline weight total_of(const Model* m, const double* row) noexcept nogil:
    cdef weight total = get(row)
    cdef Py_ssize_t v
    for v in range(1, m.n_vectors):
        total = added(total, get(row + 2 * WIDTH * v))
    return tidied(WIDE, plus_across(WIDE, total))


cdef inline void jump(
    const Model* m, const double* exits, double* entries, double* plain
) noexcept nogil:
    """Multiply by the transitions. With many states, first try plain numbers in one unit."""
    cdef const Jumps* jumps = &m.incoming
    cdef vec top = load(exits + WIDTH), even, odd
    cdef weight x
    cdef Py_ssize_t v, k
    if m.n_states <= min(WIDTH, 4):
        put(entries, jumped(jumps, 0, exits))
        return
    for v in range(m.n_vectors):
        top = larger(top, load(exits + (2 * v + 1) * WIDTH))
    top = max_across(top)
    for v in range(m.n_vectors):
        x = get(exits + 2 * WIDTH * v)
        store(plain + WIDTH * v, scale2(x.value, x.exponent - top))
    for v in range(m.n_vectors):
        even, odd = splat(0), splat(0)
        for k in range(jumps.starts[v], jumps.starts[v + 1]):
            even, odd = odd, fma(splat(plain[jumps.states[k]]), load(jumps.plain + WIDTH * k), even)
        x.value, x.exponent = even + odd, top
        k = min(m.n_states - WIDTH * v, WIDTH)  # the lanes after these are spare
        if lane_bits(x.value < scale2(splat(1), splat(LEAST_SUM))) & ((1 << k) - 1):
            x = jumped(jumps, v, exits)
        else:
            x.exponent = select(x.value > splat(0), top, splat(2 * NEVER))
            x.value = select(x.value > splat(0), x.value, splat(1))
        put(entries + 2 * WIDTH * v, tidied(WIDE, x))


cdef inline Py_ssize_t count_idle(const double* end, Py_ssize_t count) noexcept nogil:
    """Return how many of the `count` rows before `end` are impossible, counting back from there."""
    cdef Py_ssize_t k = 0
    while k < count and not any_lane(load(end - 2 * WIDTH * k - WIDTH) > splat(DEAD)):
        k += 1
    return k


cdef inline double resume(const Model* m, Tape* tape, const Stretch* s) noexcept nogil:
    """Start from the seam: D rows of `begun`, the entry, the tail and the log taken out so far."""
    cdef Py_ssize_t v, wide = 2 * m.stride, size = 2 * WIDTH * m.depth
    for v in range(m.n_vectors):
        put(tape.emitted + 2 * WIDTH * v, power(0))
        put(tape.entry + 2 * WIDTH * v, from_log(load(m.log_initial + WIDTH * v)))
        put(tape.tail + 2 * WIDTH * v, power(2 * NEVER))
        tape.open[v], tape.idle[v - m.n_vectors] = s.step, 0
        if s.step:
            memcpy(tape.begun + 2 * WIDTH * v * tape.height, s.ahead + v * size, 8 * size)
        if s.step and m.forgets:
            tape.idle[v - m.n_vectors] = count_idle(s.ahead + (v + 1) * size, min(s.step, m.depth))
    if not s.step:
        return 0
    memcpy(tape.entry, s.ahead + m.depth * wide, 8 * wide)
    memcpy(tape.tail, s.ahead + (m.depth + 1) * wide, 8 * wide)
    return s.ahead[(m.depth + 2) * wide]


cdef inline void carry(double* target, const double* source, weight emitted) noexcept nogil:
    cdef weight x = tidied(WIDE, product(get(source), emitted))
    x.exponent = larger(x.exponent, splat(2 * NEVER))
    put(target, x)


cdef inline void suspend(const Model* m, Tape* tape, const Stretch* s, double shift) noexcept nogil:
    """Write the seam for the next block, which starts its product of emissions afresh."""
    cdef Py_ssize_t v, k, at, wide = 2 * m.stride, end = s.length * tape.pitch
    for v in range(m.n_vectors):
        at = 2 * WIDTH * v
        for k in range(max(m.depth - s.step - s.length, 0), m.depth):
            carry(
                s.ahead + at * m.depth + 2 * WIDTH * k,
                tape.begun + at * tape.height + 2 * WIDTH * (s.length + k),
                get(tape.emitted + at),
            )
        carry(s.ahead + m.depth * wide + at, tape.entry + end + at, power(0))
        if m.has_tail:
            carry(s.ahead + (m.depth + 1) * wide + at, tape.tail + end + at, get(tape.emitted + at))
    s.ahead[(m.depth + 2) * wide] = shift


cdef inline double convert(
    const Model* m, const double* logs, Py_ssize_t n_steps, double* out
) noexcept nogil:
    """Write each step's emissions over its greatest, and return the sum of the logs taken out."""
    cdef Py_ssize_t t, at
    cdef double shift = 0
    cdef vec top
    for t in range(n_steps):
        top = greatest_log(logs + t * m.stride, m.stride)
        shift += top.first()
        for at in range(t * m.n_vectors, (t + 1) * m.n_vectors):
            store(out + 2 * WIDTH * at, load(logs + WIDTH * at) - top)
    for at in range(n_steps * m.n_vectors):
        put(out + 2 * WIDTH * at, from_log(load(out + 2 * WIDTH * at)))
    return shift


cdef inline void filter_step(
    const Model* m, Tape* tape, Py_ssize_t t, double* out, double* level
) noexcept nogil:
    cdef Py_ssize_t v
    cdef weight total
    for v in range(m.n_vectors):
        total = sum_visits(m, tape, &m.lasting, v, t, tape.reach[t * m.n_vectors + v])
        total = with_tail(m, tape, &m.lasting, v, t, total)
        put(tape.row + 2 * WIDTH * v, product(total, get(tape.emitted + 2 * WIDTH * v)))
    total = total_of(m, tape.row)
    level[0], level[1] = total.value.first(), total.exponent.first()
    for v in range(m.n_vectors):
        store_within(
            out + WIDTH * v,
            number(quotient(get(tape.row + 2 * WIDTH * v), total)),
            m.n_states - WIDTH * v,
        )


cdef inline double forward(
    const Model* m, Tape* tape, const Stretch* s, double* filtered, double* levels
) noexcept nogil:
    """Return the log-likelihood if the sequence ends here, and otherwise 0.

    `levels` gets the total as a value and an exponent: at each step if `filtered`, or at the last.
    """
    cdef Py_ssize_t t, v, at, count
    cdef const double* emissions
    cdef const Law* law
    cdef double shift = resume(m, tape, s)
    cdef double* notes
    cdef weight x, before, emitted
    cdef vec note, greatest, unit = splat(0)
    if s.notes:
        unit = total_of(m, tape.entry).exponent
        unit = select(unit > splat(DEAD), unit, splat(0))
    for t in range(s.length):
        if t % STRIP == 0:
            shift += convert(m, s.logs + t * m.stride, min(s.length - t, STRIP), tape.emissions)
        emissions, greatest = tape.emissions + 2 * m.stride * (t % STRIP), splat(0)
        law = &m.last if s.is_last and t == s.length - 1 else &m.ending
        for v in range(m.n_vectors):
            at, count = 2 * WIDTH * v, in_reach(m, tape.open[v])
            tape.reach[t * m.n_vectors + v] = count
            before = get(tape.emitted + at)
            emitted = tidied(WIDE, product(before, get(emissions + at)))
            x = quotient(get(tape.entry + t * tape.pitch + at), before)
            put(tape.emitted + at, emitted)
            put(tape.begun + at * tape.height + 2 * WIDTH * (m.depth + t), x)
            tape.idle[t * m.n_vectors + v] = 0
            if m.forgets and not any_lane(x.exponent + emitted.exponent > splat(DEAD)):
                tape.idle[t * m.n_vectors + v] = tape.idle[(t - 1) * m.n_vectors + v] + 1
            if not s.recalls:
                copy_latest(m, tape, v, t, count, x, emitted)
            if m.has_tail:
                x = get(tape.tail + t * tape.pitch + at)
                if s.step + t >= m.depth:
                    x = added(x, get(tape.begun + at * tape.height + 2 * WIDTH * t))
                    x = product(x, get(m.tail + at))
                put(tape.tail + (t + 1) * tape.pitch + at, x)
            notes = s.notes + t * m.n_states + WIDTH * v if s.notes else NULL
            if s.recalls:
                note = load_within(notes, m.n_states - WIDTH * v)
                x = recall_visits(m, tape, v, t, count, note, before.exponent - unit)
                greatest = larger(greatest, note)
            else:
                x = sum_visits(m, tape, law, v, t, count)
                if notes:
                    note = note_of(x, before.exponent - unit, emitted)
                    store_within(notes, note, m.n_states - WIDTH * v)
                    greatest = larger(greatest, note)
            tape.open[v] = still_open(m, tape, v, t, count, x) if m.forgets else count
            x = with_tail(m, tape, law, v, t, x)
            put(tape.sums + t * tape.pitch + at, x)
            put(tape.exit + t * tape.pitch + at, product(x, emitted))
        if s.notes:
            unit = next_unit(unit, greatest)
        if filtered:
            filter_step(m, tape, t, filtered + t * m.n_states, levels + 2 * t)
        jump(m, tape.exit + t * tape.pitch, tape.entry + (t + 1) * tape.pitch, tape.row)
    if not s.is_last:
        suspend(m, tape, s, shift)
        return 0
    x = total_of(m, tape.exit + (s.length - 1) * tape.pitch)
    if levels:
        levels[2 * s.length - 2], levels[2 * s.length - 1] = x.value.first(), x.exponent.first()
    if x.exponent.first() < LEAST_TOTAL:
        return -INFINITY
    return shift + (x.exponent.first() * M_LN2 + log(x.value.first()))
