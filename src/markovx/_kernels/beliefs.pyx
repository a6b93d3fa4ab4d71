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
    sum_across,
    vec,
)
from markovx._kernels.memory cimport doubles


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)


cdef enum:
    MOST_LABELS = 256
    TILE_ARCS = 64

LANES, TILE = WIDTH, TILE_ARCS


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
    double* scratch  # `room` rows, and then `room` numbers
    Py_ssize_t room
    double beta
    double damping
    double tolerance  # relative, since a strong field can magnify the smallest entry


cdef struct Bond:  # the last one used, since most are alike
    double weight
    double floor
    double slope


cdef inline Bond bond_of(double weight, double beta, Py_ssize_t n_labels) noexcept nogil:
    cdef double excess = expm1(beta * weight), floor = n_labels / (n_labels + excess)
    return Bond(weight, floor, floor * excess)


cdef inline void find_cavities(
    const Web* web, Py_ssize_t site, double* cavities, Py_ssize_t stride
) noexcept nogil:
    """Write a row for each arc: the product of the site's prior and its other arcs' messages."""
    cdef Py_ssize_t j, k, degree = web.arcs.starts[site + 1] - web.arcs.starts[site]
    cdef const double* heard = web.messages + web.arcs.starts[site] * stride
    cdef vec x
    for k in range(stride // WIDTH):
        x = load(web.prior.values + site * web.prior.pitch + k * WIDTH)
        for j in range(degree):
            store(cavities + j * stride + k * WIDTH, x)
            x = x * load(heard + j * stride + k * WIDTH)
        if web.beliefs:
            store(web.beliefs + site * stride + k * WIDTH, x)
        x = splat(1)
        for j in reversed(range(degree)):
            store(cavities + j * stride + k * WIDTH, x * load(cavities + j * stride + k * WIDTH))
            x = x * load(heard + j * stride + k * WIDTH)


cdef inline bint pass_scaled(Web web, Py_ssize_t stride) noexcept nogil:
    """Send every site's messages, and return whether all of them were settled.

    Each stage runs over a tile of sites of one colour, so that the processor can overlap them.
    """
    cdef double live[MOST_LABELS]
    cdef double* totals = web.scratch + web.room * stride
    cdef double* message
    cdef Bond bond = Bond(NAN, NAN, NAN)
    cdef vec x, old, step, unrest = splat(0)
    cdef Py_ssize_t i, j, k, site, arc, n_rows, first, stop = 0
    for k in range(stride):
        live[k] = k < web.n_labels
    while stop < web.n_sites:
        first, n_rows = stop, 0
        while (
            stop < web.n_sites and n_rows < TILE_ARCS and web.colours[stop] == web.colours[first]
        ):
            site = web.sites[stop]
            find_cavities(&web, site, web.scratch + n_rows * stride, stride)
            for arc in range(web.arcs.starts[site], web.arcs.starts[site + 1]):
                prefetch(web.messages + web.sisters[arc] * stride)
                n_rows += 1
            stop += 1
        if web.beliefs:
            continue
        for j in range(n_rows):
            x = load(web.scratch + j * stride)
            for k in range(1, stride // WIDTH):
                x = x + load(web.scratch + j * stride + k * WIDTH)
            totals[j] = sum_across(x).first()
        for j in range(n_rows):
            totals[j] = 1 / totals[j]
        j = 0
        for i in range(first, stop):
            for arc in range(web.arcs.starts[web.sites[i]], web.arcs.starts[web.sites[i] + 1]):
                if web.arcs.weights[arc] != bond.weight:
                    bond = bond_of(web.arcs.weights[arc], web.beta, web.n_labels)
                message = web.messages + web.sisters[arc] * stride
                for k in range(stride // WIDTH):
                    old, x = load(message + k * WIDTH), load(web.scratch + j * stride + k * WIDTH)
                    step = fma(x, splat(bond.slope * totals[j]), splat(bond.floor) - old)
                    step = step * load(&live[k * WIDTH])
                    store(message + k * WIDTH, fma(step, splat(1 - web.damping), old))
                    step = larger(step, splat(0) - step)
                    unrest = larger(unrest, fma(old, splat(-web.tolerance), step))
                j += 1
    return max_across(unrest).first() == 0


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
    double damping, double tolerance, bint in_logs,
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
            settled = pass_scaled(web, WIDTH)
        elif n_labels <= 2 * WIDTH:
            settled = pass_scaled(web, 2 * WIDTH)
        else:
            settled = pass_scaled(web, padded(n_labels))
    return settled
