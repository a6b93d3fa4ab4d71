"""Belief propagation in single precision, for pairs of variables of one size, without zeros.

As in `loopy.pyx`, a variable keeps the product of all that it has heard, and each lane has a
factor. A belief is padded to `PITCH` floats, so that it moves in one piece and is then transposed.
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
    leave_float_mode,
    load,
    store,
    underflowed,
)
from markovx._kernels.memory cimport doubles, indices, span_of


cdef extern from "weave.h" namespace "lanes" nogil:
    floats evens(floats x, floats y)
    floats odds(floats x, floats y)
    floats weave_low(floats x, floats y)
    floats weave_high(floats x, floats y)
    void copy_octet(float* target, const float* source)
    void scale_octet(float* target, const float* by)
    floats quotient "xsimd::div"(floats x, floats y)
    void prefetch "__builtin_prefetch"(const void* address)


cpdef enum:
    PITCH = 8
    TILE = 64  # factors that hear the same beliefs


cdef enum:
    AHEAD = 1024  # floats

LANES = 2 * WIDTH


cdef struct Round:
    const int32_t* places
    const float* tables
    float* messages
    float* beliefs
    Py_ssize_t n_tiles
    float damping
    float tolerance
    bint settled


cdef inline float* singles(object array) except? NULL:
    return <float*>span_of(array, sizeof(float)).data


def fill(scopes, logs, members, places, tables, messages):
    cdef Scopes layout = scopes_of(scopes)
    cdef const double* entries = doubles(logs)
    cdef const Py_ssize_t* factors = indices(members)
    cdef int32_t* ends = int32s(places)
    cdef float* table = singles(tables)
    cdef Py_ssize_t count = len(members), n_vectors = len(tables), size = tables.shape[1]
    cdef Py_ssize_t k, lane, i, factor, lanes = 2 * WIDTH
    cdef double block[PITCH * PITCH * 16]
    cdef const double* source
    with nogil:
        for k in range(n_vectors):
            for lane in range(lanes):
                if k * lanes + lane >= count:
                    for i in range(size):
                        block[i * lanes + lane] = 0
                    continue
                factor = factors[k * lanes + lane]
                source = entries + layout.offsets[factors[min(k * lanes + lane + 16, count - 1)]]
                for i in range(size // 8 + 1):
                    prefetch(source + 8 * i)
                source = entries + layout.offsets[factor]
                for i in range(2):
                    ends[(2 * k + i) * lanes + lane] = layout.members[layout.starts[factor] + i]
                for i in range(size):
                    block[i * lanes + lane] = source[i]
            for i in range(2 * size):
                store(block + i * WIDTH, exp_of(load(block + i * WIDTH)))
            for i in range(size):
                store_floats(table + (k * size + i) * lanes, narrow(block + i * lanes))
    messages.fill(1)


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


cdef inline bint visit(Round job, bint maximize, int side) noexcept nogil:
    cdef floats room[4 * TILE]  # a belief for each end at the narrowest width, and aligned
    cdef float* tile = <float*>room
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
            update(&job, maximize, side, job.tables, job.messages, tile + 2 * i * lanes * PITCH)
            job.tables += side * side * lanes
            job.messages += 2 * side * lanes
        for i in range(2 * TILE):
            scale_octet(job.beliefs + <Py_ssize_t>job.places[i] * PITCH, tile + i * PITCH)
        job.places += 2 * TILE
    return job.settled


cdef inline bint visit_by_side(Round job, bint maximize, int side) noexcept nogil:
    if side == 3:
        return visit(job, maximize, 3)
    if side == 4:
        return visit(job, maximize, 4)
    if side == 5:
        return visit(job, maximize, 5)
    return visit(job, maximize, side)


def send(places, tables, messages, beliefs, float damping, float tolerance, bint maximize):
    cdef Round job = Round(
        int32s(places), singles(tables), singles(messages), singles(beliefs),
        len(places) * 2 * WIDTH // TILE, damping, tolerance, True,
    )
    cdef int side = messages.shape[2]
    cdef bint settled
    cdef float_mode callers = enter_float_mode()
    with nogil:
        settled = visit_by_side(job, True, side) if maximize else visit_by_side(job, False, side)
    cdef bint is_safe = not underflowed()
    leave_float_mode(callers)
    return settled if is_safe else None


def multiply(const int32_t[:, :, ::1] places, messages, double[:, ::1] beliefs):
    cdef const float* message = singles(messages)
    cdef Py_ssize_t k, end, lane, x, side = beliefs.shape[1], lanes = 2 * WIDTH
    with nogil:
        for k in range(places.shape[0]):
            for end in range(2):
                for lane in range(lanes):
                    for x in range(side):
                        beliefs[places[k, end, lane], x] *= message[x * lanes + lane]
                message += side * lanes
