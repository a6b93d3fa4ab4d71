"""Sum-product messages for a Potts model on any graph, with the labels across the lanes.

A site's cavity distribution c, without one neighbour, sends that neighbour a message proportional
to ``1 + (exp(beta weight) - 1) c``, so a message costs its length and not the square of it.
Each arc holds the message that comes back along it, as a padded row whose mean is 1, or its logs.
"""

from libc.math cimport INFINITY, NAN, exp, expm1, fabs, fmax, fmin, log, log1p
from libc.stdint cimport int32_t

from markovx._kernels.arcs cimport Arcs, Field, arcs_of, field_of, int32s
from markovx._kernels.lanes cimport (
    WIDTH,
    fma,
    larger,
    load,
    max_across,
    padded,
    splat,
    store,
    vec,
)
from markovx._kernels.memory cimport doubles


cdef extern from "pairs.h" nogil:
    vec pair_sums "lanes::pair_sums"(vec x, vec y)
    vec size_of "xsimd::abs"(vec x)
    void prefetch "__builtin_prefetch"(const void* address)


cdef enum:
    MOST_LABELS = 256
    TILE_ARCS = 64

LANES, TILE = WIDTH, TILE_ARCS + WIDTH


cdef struct Web:
    Arcs arcs
    const int32_t* sisters
    const int32_t* sites
    const int32_t* colours  # of those sites
    Py_ssize_t n_sites
    Py_ssize_t n_labels
    Field prior
    double* messages
    double* beliefs  # if not NULL, write these and send nothing
    double* scratch  # `room` rows, and then as many numbers, and as many outlets
    Py_ssize_t room
    double beta
    double damping
    double tolerance  # relative, since a strong field can magnify the smallest entry


cdef struct Span:
    Py_ssize_t first
    Py_ssize_t count


cdef struct Bond:
    double floor
    double slope


cdef struct Outlet:
    double* message
    Bond bond


cdef inline Bond bond_of(double weight, double beta, Py_ssize_t n_labels) noexcept nogil:
    cdef double excess = expm1(beta * weight), floor = n_labels / (n_labels + excess)
    return Bond(floor, floor * excess)


cdef inline Span arcs_from(const Web* web, Py_ssize_t site, Py_ssize_t degree) noexcept nogil:
    """Return a site's arcs. A constant `degree`, where all sites share it, unrolls their loops."""
    if degree:
        return Span(site * degree, degree)
    return Span(web.arcs.starts[site], web.arcs.starts[site + 1] - web.arcs.starts[site])


cdef inline void find_cavities(
    const Web* web, Py_ssize_t site, Span arcs, double* cavities, Py_ssize_t stride
) noexcept nogil:
    """Write a row for each arc: the product of the site's prior and its other arcs' messages."""
    cdef const double* heard = web.messages + arcs.first * stride
    cdef Py_ssize_t j, k
    cdef vec x
    for k in range(stride // WIDTH):
        x = load(web.prior.values + site * web.prior.pitch + k * WIDTH)
        for j in range(arcs.count):
            store(cavities + j * stride + k * WIDTH, x)
            x = x * load(heard + j * stride + k * WIDTH)
        if web.beliefs:
            store(web.beliefs + site * stride + k * WIDTH, x)
        x = splat(1)
        for j in reversed(range(1, arcs.count)):
            x = x * load(heard + j * stride + k * WIDTH)
            store(cavities + (j - 1) * stride + k * WIDTH,
                  x * load(cavities + (j - 1) * stride + k * WIDTH))


cdef inline vec row_total(const double* row, Py_ssize_t stride) noexcept nogil:
    cdef vec x = load(row)
    cdef Py_ssize_t k
    for k in range(1, stride // WIDTH):
        x = x + load(row + k * WIDTH)
    return x


cdef inline void invert_totals(
    const double* rows, Py_ssize_t n_rows, Py_ssize_t stride, double* inverses
) noexcept nogil:
    """Sum `WIDTH` rows at a time, by folding pairs of them together."""
    cdef vec sums[15]
    cdef Py_ssize_t i, j
    for i in range(padded(n_rows) // WIDTH):
        for j in range(WIDTH):
            sums[j] = row_total(rows + (i * WIDTH + j) * stride, stride)
        for j in range(WIDTH - 1):
            sums[WIDTH + j] = pair_sums(sums[2 * j], sums[2 * j + 1])
        store(inverses + i * WIDTH, splat(1) / sums[2 * WIDTH - 2])


cdef inline bint pass_scaled(Web web, Py_ssize_t stride, Py_ssize_t degree) noexcept nogil:
    """Send every site's messages, and return whether all of them were settled.

    Each stage runs over a tile of sites of one colour, so that the processor can overlap them.
    """
    cdef double live[MOST_LABELS]
    cdef double* inverses = web.scratch + web.room * stride
    cdef double* message
    cdef Outlet* outlets = <Outlet*>(inverses + web.room)
    cdef double weight = NAN  # of the last arc, since most are alike
    cdef Bond bond, known = Bond(NAN, NAN)
    cdef Span arcs
    cdef vec x, old, step, unrest = splat(0)
    cdef vec share = splat(1 - web.damping), slack = splat(-web.tolerance)
    cdef Py_ssize_t j, k, row, n_rows, first, stop = 0
    for k in range(stride):
        live[k] = k < web.n_labels
    while stop < web.n_sites:
        first, n_rows = stop, 0
        while (
            stop < web.n_sites and n_rows < TILE_ARCS and web.colours[stop] == web.colours[first]
        ):
            arcs = arcs_from(&web, web.sites[stop], degree)
            find_cavities(&web, web.sites[stop], arcs, web.scratch + n_rows * stride, stride)
            for j in range(arcs.count):
                if web.arcs.weights[arcs.first + j] != weight:
                    weight = web.arcs.weights[arcs.first + j]
                    known = bond_of(weight, web.beta, web.n_labels)
                message = web.messages + web.sisters[arcs.first + j] * stride
                outlets[n_rows + j] = Outlet(message, known)
                prefetch(message)
            n_rows += arcs.count
            stop += 1
        if web.beliefs:
            continue
        invert_totals(web.scratch, n_rows, stride, inverses)
        for row in range(n_rows):
            bond, message = outlets[row].bond, outlets[row].message
            for k in range(stride // WIDTH):
                old, x = load(message + k * WIDTH), load(web.scratch + row * stride + k * WIDTH)
                step = fma(x, splat(bond.slope * inverses[row]), splat(bond.floor) - old)
                step = step * load(&live[k * WIDTH])
                store(message + k * WIDTH, fma(step, share, old))
                unrest = larger(unrest, fma(old, slack, size_of(step)))
    return max_across(unrest).first() == 0


cdef inline bint pass_with(Web web, Py_ssize_t stride, bint is_square) noexcept nogil:
    return pass_scaled(web, stride, 4) if is_square else pass_scaled(web, stride, 0)


cdef inline double log_add(double x, double y) noexcept nogil:
    return fmax(x, y) + log1p(exp(fmin(x, y) - fmax(x, y)))


cdef bint pass_logs(Web web) noexcept nogil:
    """Do the same with unlimited range, and without subtracting one probability from another."""
    cdef double belief[MOST_LABELS]
    cdef double cavity[MOST_LABELS]
    cdef double sent[MOST_LABELS]
    cdef double* message
    cdef double others, bond, scale, step, change = 0
    cdef Py_ssize_t i, k, site, arc, n = web.n_labels
    for i in range(web.n_sites):
        site = web.sites[i]
        for k in range(n):
            belief[k] = web.prior.values[site * web.prior.pitch + k]
            for arc in range(web.arcs.starts[site], web.arcs.starts[site + 1]):
                belief[k] += web.messages[arc * n + k]
            if web.beliefs:
                web.beliefs[site * n + k] = belief[k]
        if web.beliefs:
            continue
        for arc in range(web.arcs.starts[site], web.arcs.starts[site + 1]):
            bond, others = web.beta * web.arcs.weights[arc], -INFINITY
            for k in range(n):
                cavity[k] = belief[k] - web.messages[arc * n + k]
                sent[k] = log_add(cavity[k] + bond, others)
                others = log_add(others, cavity[k])
            scale, others = others + log_add(bond, log(n - 1)) - log(n), -INFINITY
            message = web.messages + web.sisters[arc] * n
            for k in reversed(range(n)):
                step = log_add(sent[k], others) - scale - message[k]
                others = log_add(others, cavity[k])
                message[k] += (1 - web.damping) * step
                change = fmax(change, fabs(step))
    return change <= web.tolerance


def propagate(
    graph, sites, colours, prior, messages, beliefs, scratch, Py_ssize_t n_labels, double beta,
    double damping, double tolerance, bint in_logs, bint is_square,
):
    cdef Web web = Web(
        arcs_of(graph), int32s(graph.sisters), int32s(sites), int32s(colours), len(sites), n_labels,
        field_of(prior), doubles(messages), doubles(beliefs), doubles(scratch), len(scratch), beta,
        damping, tolerance,
    )
    cdef bint settled
    with nogil:
        if in_logs:
            settled = pass_logs(web)
        elif n_labels <= WIDTH:
            settled = pass_with(web, WIDTH, is_square)
        elif n_labels <= 2 * WIDTH:
            settled = pass_with(web, 2 * WIDTH, is_square)
        else:
            settled = pass_scaled(web, padded(n_labels), 0)
    return settled
