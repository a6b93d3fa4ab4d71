"""Sum-product messages for a Potts model on any graph, with the labels across the lanes.

A site's cavity distribution c over q labels, without one neighbour, sends that neighbour the
message ``floor + q (1 - floor) c``, where ``floor = q / (q - 1 + exp(beta weight))``. So a message
costs its length and not the square of it.
Each arc holds the message that comes back along it, as a padded row whose mean is 1, or its logs.
"""

from libc.math cimport INFINITY, exp, fabs, fmax, fmin, log, log1p
from libc.stdint cimport int32_t
from libc.string cimport memcpy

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
    WINDOW_SITES = 256

LANES, TILE, WINDOW = WIDTH, TILE_ARCS + WIDTH, WINDOW_SITES


cdef struct Web:
    Arcs arcs
    const int32_t* sisters
    const double* floors  # of each arc
    const int32_t* sites
    const int32_t* colours  # of those sites
    Py_ssize_t n_sites
    bint is_square
    Py_ssize_t n_labels
    const double* live  # 1 for each label, and 0 for the padding
    Field prior
    double* messages
    double* scratch  # `room` rows, and then three times as many numbers
    Py_ssize_t room
    double beta
    double damping
    double tolerance  # relative, since a strong field can magnify the smallest entry
    Py_ssize_t lead  # how many sites ahead to fetch from memory, or 0


cdef struct Span:
    Py_ssize_t first
    Py_ssize_t count


cdef inline Span arcs_from(const Web* web, Py_ssize_t site, Py_ssize_t degree) noexcept nogil:
    """Return a site's arcs. A constant `degree`, where all sites share it, unrolls their loops."""
    if degree:
        return Span(site * degree, degree)
    return Span(web.arcs.starts[site], web.arcs.starts[site + 1] - web.arcs.starts[site])


cdef inline void leave_each_out(
    vec prior, const double* heard, double* cavities, Py_ssize_t stride
) noexcept nogil:
    """Find four arcs' cavities without leaving the registers."""
    cdef vec a = load(heard), b = load(heard + stride)
    cdef vec c = load(heard + 2 * stride), d = load(heard + 3 * stride)
    cdef vec early = prior * a * b, late = prior * c * d
    store(cavities, late * b)
    store(cavities + stride, late * a)
    store(cavities + 2 * stride, early * d)
    store(cavities + 3 * stride, early * c)


cdef inline void find_cavities(
    const Web* web, Py_ssize_t site, Span arcs, double* cavities, Py_ssize_t stride
) noexcept nogil:
    """Write a row for each arc: the product of the site's prior and its other arcs' messages."""
    cdef const double* heard = web.messages + arcs.first * stride
    cdef Py_ssize_t j, k
    cdef vec x
    for k in range(stride // WIDTH):
        x = load(web.prior.values + site * web.prior.pitch + k * WIDTH)
        if arcs.count == 4:
            leave_each_out(x, heard + k * WIDTH, cavities + k * WIDTH, stride)
            continue
        for j in range(arcs.count):
            store(cavities + j * stride + k * WIDTH, x)
            x = x * load(heard + j * stride + k * WIDTH)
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


cdef inline vec row_totals(const double* rows, Py_ssize_t stride) noexcept nogil:
    """Sum `WIDTH` rows, by folding pairs of them together."""
    cdef vec sums[15]
    cdef Py_ssize_t j
    for j in range(WIDTH):
        sums[j] = row_total(rows + j * stride, stride)
    for j in range(WIDTH - 1):
        sums[WIDTH + j] = pair_sums(sums[2 * j], sums[2 * j + 1])
    return sums[2 * WIDTH - 2]


cdef inline bint send_tile(
    const Web* web, Py_ssize_t n_rows, Py_ssize_t stride, bint checks
) noexcept nogil:
    """Turn the cavities in the scratch into damped messages. Return whether those were settled."""
    cdef double* floors = web.scratch + web.room * stride
    cdef double* slopes = floors + web.room
    cdef const int32_t* outlets = <int32_t*>(slopes + web.room)
    cdef double* message
    cdef vec old, new, slope, floor, unrest = splat(0)
    cdef vec kept = splat(web.damping), share = splat(1 - web.damping)
    cdef vec slack = splat(-web.tolerance) * share
    cdef Py_ssize_t i, k, row
    for i in range(padded(n_rows) // WIDTH):
        row = i * WIDTH
        floor = load(floors + row) * share
        slope = (share - floor) * splat(web.n_labels)
        store(floors + row, floor)
        store(slopes + row, slope / row_totals(web.scratch + row * stride, stride))
    for row in range(n_rows):
        message = web.messages + outlets[row] * stride
        slope, floor = splat(slopes[row]), splat(floors[row])
        for k in range(stride // WIDTH):
            old = load(message + k * WIDTH)
            new = fma(old, kept, fma(load(web.scratch + row * stride + k * WIDTH), slope, floor))
            store(message + k * WIDTH, new)
            if checks:
                new = size_of(new - old) * load(web.live + k * WIDTH)
                unrest = larger(unrest, fma(old, slack, new))
    return checks and max_across(unrest).first() == 0


cdef inline void fetch_ahead(
    const Web* web, Py_ssize_t site, Py_ssize_t degree, Py_ssize_t stride
) noexcept nogil:
    """Ask for a lattice site's rows. An address past the end is never read."""
    cdef Py_ssize_t k
    prefetch(web.prior.values + site * web.prior.pitch)
    for k in range(0, degree * stride, 8):
        prefetch(web.messages + site * degree * stride + k)


cdef inline bint pass_scaled(
    Web web, Py_ssize_t stride, Py_ssize_t degree, bint settled
) noexcept nogil:
    """Send every site's messages, and return whether `settled` still holds.

    Each stage runs over a tile of sites of one colour, so that the processor can overlap them.
    """
    cdef double* floors = web.scratch + web.room * stride
    cdef int32_t* outlets = <int32_t*>(floors + 2 * web.room)
    cdef Span arcs
    cdef Py_ssize_t n_rows, stop = 0
    cdef int32_t colour
    while stop < web.n_sites:
        colour, n_rows = web.colours[stop], 0
        while stop < web.n_sites and n_rows < TILE_ARCS and web.colours[stop] == colour:
            arcs = arcs_from(&web, web.sites[stop], degree)
            find_cavities(&web, web.sites[stop], arcs, web.scratch + n_rows * stride, stride)
            memcpy(floors + n_rows, web.floors + arcs.first, arcs.count * sizeof(double))
            memcpy(outlets + n_rows, web.sisters + arcs.first, arcs.count * sizeof(int32_t))
            if web.lead:
                fetch_ahead(&web, web.sites[stop] + web.lead, arcs.count, stride)
            n_rows += arcs.count
            stop += 1
        if settled:
            settled = send_tile(&web, n_rows, stride, True)
        else:
            send_tile(&web, n_rows, stride, False)
    return settled


cdef inline bint pass_with(Web web, Py_ssize_t stride, bint settled) noexcept nogil:
    if web.is_square:
        return pass_scaled(web, stride, 4, settled)
    return pass_scaled(web, stride, 0, settled)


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


cdef inline bint pass_window(Web web, Py_ssize_t window, bint settled) noexcept nogil:
    web.sites += window * WINDOW_SITES
    web.colours += window * WINDOW_SITES
    web.n_sites = min(web.n_sites - window * WINDOW_SITES, <Py_ssize_t>WINDOW_SITES)
    if not web.floors:
        return pass_logs(web) and settled
    if web.n_labels <= WIDTH:
        return pass_with(web, WIDTH, settled)
    if web.n_labels <= 2 * WIDTH:
        return pass_with(web, 2 * WIDTH, settled)
    return pass_scaled(web, padded(web.n_labels), 0, settled)


def propagate(
    graph, floors, sites, colours, prior, messages, scratch, Py_ssize_t n_labels, double beta,
    double damping, double tolerance, bint is_square, Py_ssize_t n_passes, Py_ssize_t lag,
    Py_ssize_t first, Py_ssize_t stop, Py_ssize_t spread,
):
    cdef double live[MOST_LABELS]
    cdef Web web = Web(
        arcs_of(graph), int32s(graph.sisters), doubles(floors), int32s(sites), int32s(colours),
        len(sites), is_square, n_labels, &live[0], field_of(prior), doubles(messages),
        doubles(scratch), len(scratch), beta, damping, tolerance, 0,
    )
    cdef Py_ssize_t k, front, window, n_windows = (web.n_sites + WINDOW_SITES - 1) // WINDOW_SITES
    cdef bint is_last, is_calm, settled = True
    with nogil:
        for k in range(MOST_LABELS):
            live[k] = k < n_labels
        for front in range(first, stop + (n_passes - 1) * (lag + spread)):
            for k in range(n_passes):
                window, is_last = front - k * lag, k == n_passes - 1
                if first - k * spread <= window < stop + k * spread:
                    web.lead = (lag + 1) * WINDOW_SITES if k == 0 and not is_last else 0
                    is_calm = pass_window(web, window % n_windows, settled and is_last)
                    settled &= is_calm or not is_last
    return settled


def gather_beliefs(graph, prior, messages, beliefs, Py_ssize_t first, bint in_logs):
    cdef Arcs arcs = arcs_of(graph)
    cdef Field given = field_of(prior)
    cdef const double* heard = doubles(messages)
    cdef double* belief = doubles(beliefs)
    cdef double total
    cdef Py_ssize_t k, arc, site, n_sites = len(beliefs), n = beliefs.shape[1]
    cdef Py_ssize_t stride = messages.shape[1]
    with nogil:
        for site in range(first, first + n_sites):
            memcpy(belief, given.values + site * given.pitch, n * sizeof(double))
            for arc in range(arcs.starts[site], arcs.starts[site + 1]):
                for k in range(n):
                    if in_logs:
                        belief[k] += heard[arc * stride + k]
                    else:
                        belief[k] *= heard[arc * stride + k]
            if in_logs:
                total = -INFINITY
                for k in range(n):
                    total = fmax(total, belief[k])
                for k in range(n):
                    belief[k] = exp(belief[k] - total)
            total = 0
            for k in range(n):
                total += belief[k]
            for k in range(n):
                belief[k] /= total
            belief += n
