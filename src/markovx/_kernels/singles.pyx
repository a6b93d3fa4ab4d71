"""Belief propagation in single precision, for pairs of variables of one size, without zeros.

As in `loopy.pyx`, a variable keeps the product of all that it has heard, and each lane has a
factor. A belief is padded to `PITCH` floats, so that it moves in one piece and is then transposed.

Messages m that have nearly settled can be corrected far beyond single precision, by iterating on
the small ``d = log(message / m)``, whose sum a variable keeps. With P a factor's belief under m, r
the d that it would send under m, and e what its other end says, it sends::

    d[x] = r[x] + log(1 + sum_y P[x, y] (exp(e[y]) - 1) / sum_y P[x, y]) + constant

Only r needs double precision, and only once.
"""

from libc.stdint cimport int32_t

from markovx._kernels.arcs cimport int32s
from markovx._kernels.columns cimport exp_of
from markovx._kernels.factor_graph cimport Scopes, scopes_of
from markovx._kernels.floats cimport (
    fill as spread,
    flag_bits,
    floats,
    fused,
    greater,
    load_floats,
    magnitude,
    narrow,
    store_floats,
)
from markovx._kernels.lanes cimport (
    WIDTH,
    enter_float_mode,
    float_mode,
    fma,
    larger,
    leave_float_mode,
    load,
    splat,
    store,
    underflowed,
    vec,
)
from markovx._kernels.memory cimport doubles, indices, span_of


cdef extern from "weave.h" namespace "lanes" nogil:
    floats evens(floats x, floats y)
    floats odds(floats x, floats y)
    floats weave_low(floats x, floats y)
    floats weave_high(floats x, floats y)
    void copy_octet(float* target, const float* source)
    void scale_octet(float* target, const float* by)
    void shift_octet(float* target, const float* by)
    floats quotient "xsimd::div"(floats x, floats y)
    void prefetch "__builtin_prefetch"(const void* address)


cpdef enum:
    PITCH = 8
    TILE = 64  # factors that hear the same beliefs


cdef enum:
    AHEAD = 2048  # floats
    MOST_LANES = 16


cdef enum Rule:
    SUM
    MAXIMUM
    CORRECTION

LANES = 2 * WIDTH


cdef struct Round:
    const int32_t* places
    const float* tables
    const float* residuals
    float* messages
    float* beliefs
    Py_ssize_t n_tiles
    float damping
    float tolerance
    bint settled
    bint is_small  # whether no correction has been too large for its rounding, or for the series


cdef inline float* singles(object array) except? NULL:
    return <float*>span_of(array, sizeof(float)).data


cdef inline void read_weights(
    Scopes layout, const double* logs, const Py_ssize_t* factors, Py_ssize_t n_left,
    Py_ssize_t size, double* block,
) noexcept nogil:
    """Write the tables of the next vector of factors, with ones in a spare lane."""
    cdef Py_ssize_t lane, i, lanes = 2 * WIDTH
    cdef const double* source
    for lane in range(lanes):
        if lane >= n_left:
            for i in range(size):
                block[i * lanes + lane] = 0
            continue
        source = logs + layout.offsets[factors[min(lane + 16, n_left - 1)]]
        for i in range(size // 8 + 1):
            prefetch(source + 8 * i)
        source = logs + layout.offsets[factors[lane]]
        for i in range(size):
            block[i * lanes + lane] = source[i]
    for i in range(2 * size):
        store(block + i * WIDTH, exp_of(load(block + i * WIDTH)))


def fill(scopes, logs, members, places, tables, messages):
    cdef Scopes layout = scopes_of(scopes)
    cdef const double* entries = doubles(logs)
    cdef const Py_ssize_t* factors = indices(members)
    cdef const int32_t* scope
    cdef int32_t* ends = int32s(places)
    cdef float* table = singles(tables)
    cdef Py_ssize_t count = len(members), n_vectors = len(tables), size = tables.shape[1]
    cdef Py_ssize_t k, lane, i, lanes = 2 * WIDTH
    cdef double block[PITCH * PITCH * MOST_LANES]
    with nogil:
        for k in range(n_vectors):
            for lane in range(min(lanes, count - k * lanes)):
                scope = layout.members + layout.starts[factors[k * lanes + lane]]
                for i in range(2):
                    ends[(2 * k + i) * lanes + lane] = scope[i]
            read_weights(layout, entries, factors + k * lanes, count - k * lanes, size, block)
            for i in range(size):
                store_floats(table + (k * size + i) * lanes, narrow(block + i * lanes))
    messages.fill(1)


cdef inline floats small_expm1(floats x) noexcept nogil:
    return fused(x * x, fused(x, spread(1.0 / 6), spread(0.5)), x)


cdef inline floats small_log1p(floats x) noexcept nogil:
    return fused(x * x, fused(x, spread(1.0 / 3), spread(-0.5)), x)


cdef inline void scale_to_one(vec* weights, Py_ssize_t side) noexcept nogil:
    cdef vec peak = weights[0]
    cdef Py_ssize_t x
    for x in range(1, side):
        peak = larger(peak, weights[x])
    peak = splat(1) / peak
    for x in range(side):
        weights[x] = weights[x] * peak


cdef inline void rebase_half(
    Py_ssize_t side, double* block, const double* old, double* heard
) noexcept nogil:
    """Turn tables into the factors' beliefs, and variables' beliefs into ``new / old - 1``."""
    cdef vec said[2][PITCH]
    cdef vec fresh[2][PITCH]
    cdef vec entry
    cdef Py_ssize_t end, x, y, at, lanes = 2 * WIDTH
    for end in range(2):
        for x in range(side):
            at = (end * side + x) * lanes
            said[end][x], fresh[end][x] = load(heard + at) / load(old + at), splat(0)
        scale_to_one(said[end], side)
    for x in range(side):
        for y in range(side):
            entry = load(block + (x * side + y) * lanes)
            fresh[0][x] = fma(entry, said[1][y], fresh[0][x])
            fresh[1][y] = fma(entry, said[0][x], fresh[1][y])
            store(block + (x * side + y) * lanes, entry * said[0][x] * said[1][y])
    for end in range(2):
        scale_to_one(fresh[end], side)
        for x in range(side):
            at = (end * side + x) * lanes
            store(heard + at, fresh[end][x] / load(old + at) - splat(1))


def rebase(scopes, logs, members, places, tables, messages, beliefs, residuals):
    cdef Scopes layout = scopes_of(scopes)
    cdef const double* entries = doubles(logs)
    cdef const double* products = doubles(beliefs)
    cdef const Py_ssize_t* factors = indices(members)
    cdef const int32_t* ends = int32s(places)
    cdef const float* message = singles(messages)
    cdef float* table = singles(tables)
    cdef float* residual = singles(residuals)
    cdef Py_ssize_t count = len(members), n_vectors = len(tables), side = messages.shape[2]
    cdef Py_ssize_t k, end, lane, i, lanes = 2 * WIDTH, size = side * side
    cdef double block[PITCH * PITCH * MOST_LANES]
    cdef double old[2 * PITCH * MOST_LANES]
    cdef double heard[2 * PITCH * MOST_LANES]
    cdef const double* belief
    cdef float_mode callers = enter_float_mode()
    with nogil:
        for k in range(n_vectors):
            fetch_rows(products, ends, side)
            read_weights(layout, entries, factors + k * lanes, count - k * lanes, size, block)
            for end in range(2):
                for lane in range(lanes):
                    belief = products + ends[end * lanes + lane] * side
                    for i in range(side):
                        heard[(end * side + i) * lanes + lane] = belief[i]
            for i in range(2 * side * lanes):
                old[i] = message[i]
            for i in range(2):
                rebase_half(side, block + i * WIDTH, old + i * WIDTH, heard + i * WIDTH)
            for i in range(size):
                # Lifted so far above underflow that one in a correction's terms is harmless.
                store_floats(table + i * lanes, narrow(block + i * lanes) * spread(2.0 ** 60))
            for i in range(2 * side):
                store_floats(residual + i * lanes, small_log1p(narrow(heard + i * lanes)))
            ends, table = ends + 2 * lanes, table + size * lanes
            message, residual = message + 2 * side * lanes, residual + 2 * side * lanes
    cdef bint is_safe = not underflowed()
    leave_float_mode(callers)
    return is_safe


cdef inline void fetch_rows(
    const double* rows, const int32_t* ends, Py_ssize_t side
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(4 * WIDTH):
        prefetch(rows + ends[i] * side)
        prefetch(rows + ends[i] * side + side - 1)


cdef inline void unzip(const floats* rows, floats* out) noexcept nogil:
    cdef int i
    for i in range(PITCH // 2):
        out[i] = evens(rows[2 * i], rows[2 * i + 1])
        out[PITCH // 2 + i] = odds(rows[2 * i], rows[2 * i + 1])


cdef inline void rezip(const floats* rows, floats* out) noexcept nogil:
    cdef int i
    for i in range(PITCH // 2):
        out[2 * i] = weave_low(rows[i], rows[PITCH // 2 + i])
        out[2 * i + 1] = weave_high(rows[i], rows[PITCH // 2 + i])


cdef inline void read_columns(const float* tile, floats* columns) noexcept nogil:
    """Turn a belief for each lane into a vector for each value."""
    cdef floats rows[PITCH]
    cdef int x
    for x in range(PITCH):
        rows[x] = load_floats(tile + x * 2 * WIDTH)
    unzip(rows, columns)
    unzip(columns, rows)
    unzip(rows, columns)


cdef inline void write_columns(float* tile, floats* columns) noexcept nogil:
    cdef floats rows[PITCH]
    cdef int x
    rezip(columns, rows)
    rezip(rows, columns)
    rezip(columns, rows)
    for x in range(PITCH):
        store_floats(tile + x * 2 * WIDTH, rows[x])


cdef inline floats weigh(bint maximize, floats x, floats weight, floats rest) noexcept nogil:
    return greater(x * weight, rest) if maximize else fused(x, weight, rest)


cdef inline void deliver(
    Round* job, int side, const floats* fresh, float* messages, float* tile
) noexcept nogil:
    """Scale and damp one end's messages, and replace its beliefs by what multiplies them."""
    cdef floats steps[PITCH]
    cdef floats peak = fresh[0], change = spread(0), scale, old, mixed
    cdef int x
    for x in range(1, side):
        peak = greater(peak, fresh[x])
    scale = quotient(spread(1), peak)
    if job.settled:
        for x in range(side):
            old = load_floats(messages + x * 2 * WIDTH)
            change = greater(change, magnitude(quotient(fresh[x] * scale, old) - spread(1)))
        job.settled = not flag_bits(spread(job.tolerance) < change)
    scale = scale * spread(1 - job.damping)
    for x in range(PITCH):
        steps[x] = spread(1)
    for x in range(side):
        old = load_floats(messages + x * 2 * WIDTH)
        mixed = fused(fresh[x], scale, old * spread(job.damping))
        store_floats(messages + x * 2 * WIDTH, mixed)
        steps[x] = quotient(mixed, old)
    write_columns(tile, steps)


cdef inline void update(
    Round* job, bint maximize, int side, const float* table, float* messages, float* tile
) noexcept nogil:
    cdef floats left[PITCH]
    cdef floats right[PITCH]
    cdef floats to_left[PITCH]
    cdef floats to_right[PITCH]
    cdef floats entry
    cdef int x, y, lanes = 2 * WIDTH
    read_columns(tile, left)
    read_columns(tile + PITCH * lanes, right)
    for x in range(side):
        prefetch(messages + 2 * x * lanes + AHEAD)
        prefetch(messages + (2 * x + 1) * lanes + AHEAD)
        left[x] = quotient(left[x], load_floats(messages + x * lanes))
        right[x] = quotient(right[x], load_floats(messages + (side + x) * lanes))
        to_left[x] = to_right[x] = spread(0)
    for x in range(side):
        for y in range(side):
            prefetch(table + (x * side + y) * lanes + AHEAD)
            entry = load_floats(table + (x * side + y) * lanes)
            to_left[x] = weigh(maximize, entry, right[y], to_left[x])
            to_right[y] = weigh(maximize, entry, left[x], to_right[y])
    deliver(job, side, to_left, messages, tile)
    deliver(job, side, to_right, messages + side * lanes, tile + PITCH * lanes)


cdef inline void deliver_correction(
    Round* job, int side, floats* fresh, const float* residuals, float* messages, float* tile
) noexcept nogil:
    """Centre and damp one end's corrections, and replace its beliefs by what is added to them."""
    cdef floats steps[PITCH]
    cdef floats total = spread(0), change = spread(0), step, old, new
    cdef int x
    for x in range(side):
        fresh[x] = small_log1p(fresh[x])
        total = total + fresh[x]
    total = total * spread(1.0 / side)
    for x in range(PITCH):
        steps[x] = spread(0)
    for x in range(side):
        prefetch(residuals + x * 2 * WIDTH + AHEAD)
        old = load_floats(messages + x * 2 * WIDTH)
        step = (fresh[x] - total) + (load_floats(residuals + x * 2 * WIDTH) - old)
        change = greater(change, magnitude(step))
        new = fused(step, spread(1 - job.damping), old)
        store_floats(messages + x * 2 * WIDTH, new)
        steps[x] = new - old
    job.settled = job.settled and not flag_bits(spread(job.tolerance) < change)
    write_columns(tile, steps)


cdef inline void correct(Round* job, int side, float* tile) noexcept nogil:
    cdef floats said[2][PITCH]
    cdef floats fresh[2][PITCH]
    cdef floats totals[2][PITCH]
    cdef floats entry, size = spread(0)
    cdef int end, x, y, lanes = 2 * WIDTH
    for end in range(2):
        read_columns(tile + end * PITCH * lanes, said[end])
        for x in range(side):
            prefetch(job.messages + (end * side + x) * lanes + AHEAD)
            entry = load_floats(job.messages + (end * side + x) * lanes)
            size = greater(size, greater(magnitude(said[end][x]), magnitude(entry)))
            said[end][x] = small_expm1(said[end][x] - entry)
            fresh[end][x] = totals[end][x] = spread(0)
    # At these sizes, rounding is a 64th of the tolerance, and the series are good to 2e-9.
    job.is_small &= not flag_bits(spread(min(job.tolerance * 2 ** 18, 4e-3)) < size)
    for x in range(side):
        for y in range(side):
            prefetch(job.tables + (x * side + y) * lanes + AHEAD)
            entry = load_floats(job.tables + (x * side + y) * lanes)
            fresh[0][x], totals[0][x] = fused(entry, said[1][y], fresh[0][x]), totals[0][x] + entry
            fresh[1][y], totals[1][y] = fused(entry, said[0][x], fresh[1][y]), totals[1][y] + entry
    for end in range(2):
        for x in range(side):
            fresh[end][x] = quotient(fresh[end][x], totals[end][x])
        deliver_correction(
            job, side, fresh[end], job.residuals + end * side * lanes,
            job.messages + end * side * lanes, tile + end * PITCH * lanes,
        )
    job.residuals += 2 * side * lanes


cdef inline Round visit(Round job, Rule rule, int side) noexcept nogil:
    cdef floats room[4 * TILE]  # a belief for each end at the narrowest width, and aligned
    cdef float* tile = <float*>room
    cdef float* own
    cdef Py_ssize_t tiles_left, i, k, lanes = 2 * WIDTH
    cdef const int32_t* coming
    for tiles_left in range(job.n_tiles, 0, -1):
        for i in range(2 * TILE):
            copy_octet(tile + i * PITCH, job.beliefs + <Py_ssize_t>job.places[i] * PITCH)
        for i in range(TILE // lanes):
            if tiles_left > 1:
                coming = job.places + 2 * (TILE + i * lanes)
                for k in range(2 * lanes):
                    prefetch(job.beliefs + <Py_ssize_t>coming[k] * PITCH)
            own = tile + 2 * i * lanes * PITCH
            if rule == CORRECTION:
                correct(&job, side, own)
            else:
                update(&job, rule == MAXIMUM, side, job.tables, job.messages, own)
            job.tables += side * side * lanes
            job.messages += 2 * side * lanes
        for i in range(2 * TILE):
            own = job.beliefs + <Py_ssize_t>job.places[i] * PITCH
            if rule == CORRECTION:
                shift_octet(own, tile + i * PITCH)
            else:
                scale_octet(own, tile + i * PITCH)
        job.places += 2 * TILE
    return job


cdef inline Round visit_by_side(Round job, Rule rule, int side) noexcept nogil:
    if side == 3:
        return visit(job, rule, 3)
    if side == 4:
        return visit(job, rule, 4)
    if side == 5:
        return visit(job, rule, 5)
    return visit(job, rule, side)


def send(
    places, tables, messages, beliefs, float damping, float tolerance, bint maximize, residuals=None
):
    cdef Round job = Round(
        int32s(places), singles(tables), singles(residuals), singles(messages), singles(beliefs),
        len(places) * 2 * WIDTH // TILE, damping, tolerance, True, True,
    )
    cdef int side = messages.shape[2]
    cdef float_mode callers = enter_float_mode()
    with nogil:
        if job.residuals:
            job = visit_by_side(job, CORRECTION, side)
        elif maximize:
            job = visit_by_side(job, MAXIMUM, side)
        else:
            job = visit_by_side(job, SUM, side)
    cdef bint is_safe = job.is_small if job.residuals else not underflowed()
    leave_float_mode(callers)
    return job.settled if is_safe else None


def collect(const int32_t[:, :, ::1] places, messages, double[:, ::1] beliefs, bint in_logs):
    cdef const float* message = singles(messages)
    cdef double* belief
    cdef Py_ssize_t k, end, lane, x, side = beliefs.shape[1], lanes = 2 * WIDTH
    with nogil:
        for k in range(places.shape[0]):
            fetch_rows(&beliefs[0, 0], &places[min(k + 1, places.shape[0] - 1), 0, 0], side)
            for end in range(2):
                for lane in range(lanes):
                    belief = &beliefs[places[k, end, lane], 0]
                    for x in range(side):
                        if in_logs:
                            belief[x] += message[x * lanes + lane]
                        else:
                            belief[x] *= message[x * lanes + lane]
                message += side * lanes


def is_true_to(beliefs, const double[:, ::1] exact, double tolerance, bint in_logs):
    cdef const float* rough = singles(beliefs)
    cdef Py_ssize_t row, x
    cdef bint is_true = True
    with nogil:
        for row in range(exact.shape[0]):
            for x in range(exact.shape[1]):
                is_true &= abs(rough[row * PITCH + x] - exact[row, x]) < (
                    tolerance if in_logs else tolerance * exact[row, x]
                )
    return is_true
