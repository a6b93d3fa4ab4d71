"""The likelihood of the intervals between visits, and its gradient. See `panel.pyi`.

Each lane holds one interval. With P = I + Q / q and weights w[k] = q**k / k!, the forward pass
keeps f[k] = f[0] P**k, and the backward pass forms g[k] = w[k] b + P g[k + 1] for the final
vector b. The derivative by the move i -> j is then the sum of f[k][i] (g[k + 1][j] - g[k + 1][i]).
"""

from markovx._kernels.lanes cimport (
    WIDTH, any_lane, enter_float_mode, float_mode, fma, larger, leave_float_mode, load, load_within,
    padded, select, splat, store, store_within, vec,
)
from markovx._kernels.memory cimport allocate, release

cdef enum:
    BUSIEST = 64  # the largest q
    MOST_TERMS = 512  # beyond one for each state; here the Poisson tail is below 1e-260

MAX_LOAD = BUSIEST


cdef struct Batch:
    Py_ssize_t n_states
    Py_ssize_t n_moves
    const Py_ssize_t* sources
    const Py_ssize_t* targets
    # Each of these is an array of vectors.
    double* chances  # by move: its entry in P
    double* enters  # by move: 1 if it may be the one that ends the interval
    double* slopes  # by move
    double* stays  # by state: the diagonal of P
    double* final  # by state: b
    double* later  # by state: g[k + 1]
    double* sooner  # by state: g[k]
    double* weights  # by term
    double* forward  # by term and state


cdef inline vec get(const double* vectors, Py_ssize_t i) noexcept nogil:
    return load(vectors + i * WIDTH)


cdef inline void put(double* vectors, Py_ssize_t i, vec x) noexcept nogil:
    store(vectors + i * WIDTH, x)


cdef inline void add_product(double* vectors, Py_ssize_t i, vec x, vec y) noexcept nogil:
    put(vectors, i, fma(x, y, get(vectors, i)))


cdef inline vec uniformize(Batch* b) noexcept nogil:
    """Turn the loads in `chances` into P, and return q. Where q is too large, P is I."""
    cdef Py_ssize_t i, m
    cdef vec q = splat(1e-300), scale
    for i in range(b.n_states):
        put(b.stays, i, splat(0))
    for m in range(b.n_moves):
        add_product(b.stays, b.sources[m], get(b.chances, m), splat(1))
        q = larger(q, get(b.stays, b.sources[m]))
    scale = select(q > splat(BUSIEST), splat(0), splat(1) / q)
    for i in range(b.n_states):
        put(b.stays, i, larger(splat(1) - get(b.stays, i) * scale, splat(0)))
    for m in range(b.n_moves):
        put(b.chances, m, get(b.chances, m) * scale)
    return q


cdef inline void set_ends(Batch* b, vec start, vec end, vec is_exact) noexcept nogil:
    cdef Py_ssize_t i, m
    for i in range(b.n_states):
        put(b.forward, i, select(start == splat(i), splat(1), splat(0)))
        put(b.final, i, select(end == splat(i), splat(1) - is_exact, splat(0)))
    for m in range(b.n_moves):
        put(b.enters, m, select(end == splat(b.targets[m]), is_exact, splat(0)))
        add_product(b.final, b.sources[m], get(b.enters, m), get(b.chances, m))


cdef inline Py_ssize_t run_forward(Batch* b, vec q, double* total) noexcept nogil:
    """Add terms until the rest is negligible beside their sum. Return the last one's index."""
    cdef Py_ssize_t i, m, k = 0
    cdef double* f = b.forward
    cdef double* following
    cdef vec weight = splat(1), found = splat(0), term
    while True:
        term = splat(0)
        for i in range(b.n_states):
            term = fma(get(f, i), get(b.final, i), term)
        found = fma(weight, term, found)
        put(b.weights, k, weight)
        if k == MOST_TERMS + b.n_states or not any_lane(weight > found * splat(1e-16)):
            store(total, found)
            return k
        k += 1
        weight = weight * q * splat(1.0 / k)
        following = f + b.n_states * WIDTH
        for i in range(b.n_states):
            put(following, i, get(f, i) * get(b.stays, i))
        for m in range(b.n_moves):
            add_product(following, b.targets[m], get(f, b.sources[m]), get(b.chances, m))
        f = following


cdef inline void run_backward(Batch* b, Py_ssize_t last) noexcept nogil:
    cdef Py_ssize_t i, m, k
    cdef const double* f
    cdef vec weight, there, change
    for i in range(b.n_states):
        put(b.later, i, splat(0))
    for m in range(b.n_moves):
        put(b.slopes, m, splat(0))
    for k in range(last, -1, -1):
        f, weight = b.forward + k * b.n_states * WIDTH, get(b.weights, k)
        for i in range(b.n_states):
            put(b.sooner, i, fma(weight, get(b.final, i), get(b.stays, i) * get(b.later, i)))
        for m in range(b.n_moves):
            i, there = b.sources[m], get(b.later, b.targets[m])
            change = fma(weight, get(b.enters, m), there - get(b.later, i))
            add_product(b.slopes, m, get(f, i), change)
            add_product(b.sooner, i, get(b.chances, m), there)
        b.later, b.sooner = b.sooner, b.later


def score(
    Py_ssize_t n_states, const Py_ssize_t[::1] sources, const Py_ssize_t[::1] targets,
    const double[:, ::1] loads, const double[:, :] ends, double[:, ::1] out,
):
    cdef Py_ssize_t n_moves = sources.shape[0], n_terms = MOST_TERMS + n_states + 1
    cdef Py_ssize_t block, r, room, m, last
    cdef double* scratch = allocate((3 * n_moves + (4 + n_terms) * n_states + n_terms) * WIDTH)
    cdef double total[8]
    cdef float_mode callers
    cdef vec q
    cdef Batch b
    b.n_states, b.n_moves, b.sources, b.targets = n_states, n_moves, &sources[0], &targets[0]
    b.chances = scratch
    b.enters = b.chances + n_moves * WIDTH
    b.slopes = b.enters + n_moves * WIDTH
    b.stays = b.slopes + n_moves * WIDTH
    b.final = b.stays + n_states * WIDTH
    b.later = b.final + n_states * WIDTH
    b.sooner = b.later + n_states * WIDTH
    b.weights = b.sooner + n_states * WIDTH
    b.forward = b.weights + n_terms * WIDTH
    with nogil:
        callers = enter_float_mode()
        for block in range(padded(loads.shape[1]) // WIDTH):
            r = block * WIDTH
            room = loads.shape[1] - r
            for m in range(n_moves):
                put(b.chances, m, load_within(&loads[m, r], room))
            q = uniformize(&b)
            set_ends(
                &b,
                load_within(&ends[0, r], room),
                load_within(&ends[1, r], room),
                load_within(&ends[2, r], room),
            )
            last = run_forward(&b, select(q > splat(BUSIEST), splat(0), q), &total[0])
            run_backward(&b, last)
            store_within(&out[0, r], q, room)
            store_within(&out[1, r], load(total), room)
            for m in range(n_moves):
                store_within(&out[2 + m, r], get(b.slopes, m) * get(b.chances, m), room)
        leave_float_mode(callers)
    release(scratch)
