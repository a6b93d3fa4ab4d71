"""Belief propagation for pairs of binary variables without zeros, with a factor in each lane.

A belief or a message is one number, the odds of 1 against 0, which halves the memory traffic of
`loopy.pyx`. As there, a variable keeps the product of all that it has heard.

A table, over its first entry, is ``[[1, b], [a, a b k]]``. Each message is kept divided by its own
end's `a` or `b`, which leaves only `k` to store.
"""

from libc.stdint cimport int32_t

from markovx._kernels.arcs cimport int32s
from markovx._kernels.columns cimport exp_of
from markovx._kernels.factor_graph cimport Scopes, scopes_of
from markovx._kernels.lanes cimport (
    WIDTH,
    enter_float_mode,
    float_mode,
    fma,
    larger,
    leave_float_mode,
    load,
    max_across,
    splat,
    store,
    vec,
)
from markovx._kernels.memory cimport doubles, indices


cpdef enum:
    TILE = 64


def fill(scopes, logs, members, places, tables, messages):
    cdef Scopes layout = scopes_of(scopes)
    cdef const double* entries = doubles(logs)
    cdef const Py_ssize_t* factors = indices(members)
    cdef int32_t* ends = int32s(places)
    cdef double* table = doubles(tables)
    cdef double* message = doubles(messages)
    cdef Py_ssize_t tile, i, k, factor, count = len(members), n_tiles = len(tables)
    cdef const double* source
    with nogil:
        for tile in range(n_tiles):
            for i in range(min(TILE, count - tile * TILE)):
                factor = factors[tile * TILE + i]
                source = entries + layout.offsets[factor]
                for k in range(2):
                    ends[k * TILE + i] = layout.members[layout.starts[factor] + k]
                    message[k * TILE + i] = source[0] - source[2 - k]
                table[i] = (source[0] + source[3]) - (source[1] + source[2])
            exponentiate(table, TILE)
            exponentiate(message, 2 * TILE)
            ends, table, message = ends + 2 * TILE, table + TILE, message + 2 * TILE


cdef inline void exponentiate(double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count // WIDTH):
        store(values + i * WIDTH, exp_of(load(values + i * WIDTH)))


cdef inline vec weigh(bint maximize, vec x, vec weight, vec rest) noexcept nogil:
    return larger(x * weight, rest) if maximize else fma(x, weight, rest)


cdef inline vec update(
    bint maximize, const double* table, double* messages, double* tile, double damping, vec change
) noexcept nogil:
    """Send a vector of factors' messages, and replace their beliefs by what multiplies them."""
    cdef vec old[2]
    cdef vec belief[2]
    cdef vec both = load(table), on, off, step
    cdef int end
    for end in range(2):
        old[end], belief[end] = load(messages + end * TILE), load(tile + end * TILE)
    for end in range(2):
        # The other end says belief / old, and multiplying through by old saves a division.
        on = weigh(maximize, belief[1 - end], both, old[1 - end])
        off = weigh(maximize, belief[1 - end], splat(1), old[1 - end])
        step = on / (off * old[end])
        change = larger(change, larger(step - splat(1), splat(1) - step))
        step = fma(splat(1 - damping), step, splat(damping))
        store(messages + end * TILE, old[end] * step)
        store(tile + end * TILE, step)
    return change


def send(places, tables, messages, beliefs, double damping, bint maximize):
    cdef const int32_t* ends = int32s(places)
    cdef const double* table = doubles(tables)
    cdef double* message = doubles(messages)
    cdef double* odds = doubles(beliefs)
    cdef double tile[2 * TILE]
    cdef Py_ssize_t _, i, at, n_tiles = len(tables)
    cdef vec change = splat(0)
    cdef float_mode callers = enter_float_mode()
    with nogil:
        for _ in range(n_tiles):
            for i in range(2 * TILE):
                tile[i] = odds[ends[i]]
            for i in range(TILE // WIDTH):
                at = i * WIDTH
                change = update(maximize, table + at, message + at, tile + at, damping, change)
            for i in range(2 * TILE):
                odds[ends[i]] *= tile[i]
            ends, table, message = ends + 2 * TILE, table + TILE, message + 2 * TILE
    leave_float_mode(callers)
    return max_across(change).first()
