"""What each HMM algorithm does with one group of pieces.

A piece is a whole sequence or a stretch of one. It is entered with a weight for each state
(the initial probabilities, or what the stretch before predicts) and left with another (the
final weights, or beta from the stretch after).
"""

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t

from markovx._kernels.expect cimport normalise, tally
from markovx._kernels.lanes cimport WIDTH, forget_underflow, total_of, underflowed
from markovx._kernels.propagate cimport Matrix
from markovx._kernels.sweep cimport LEAST_SAFE_PREDICTION, Group, Row, Sweep, log_scale
from markovx._kernels.traceback cimport Draws, best_sum, trace_alone, trace_best, trace_random
from markovx._kernels.weights cimport (
    BEST,
    SCALED,
    Array,
    Form,
    advanced,
    log_at,
    plus_across,
    plus_product,
    read,
    weight,
    write,
    zero,
)


cdef extern from *:
    const double LEAST_SAFE_EVIDENCE "0x1p-900"  # sums of its inverse do not overflow


cdef enum Task:
    SCORE
    PREDICT
    FILTER
    SMOOTH
    DECODE
    DRAW


cdef struct Side:  # all that differs between the two directions of time
    Matrix matrix
    Array entries
    Py_ssize_t pitch  # from one piece's entry weights to the next's; 0 if they share them
    double* carries  # optional output: the log entry weights of the neighbouring piece


cdef struct Job:
    Task task
    bint backward  # the direction of SCORE and PREDICT
    Side sides[2]  # forward, backward
    Sweep sweep
    bint (*run)(const Sweep*, Group*) noexcept nogil
    const double* shifts  # optional: the log taken out of each step's emissions
    Array histories[3]
    Matrix incoming
    const double* columns
    Draws draws
    const double* piece_weights
    # Outputs: by piece, by step, and laid out like the forward matrix.
    double* totals
    double* carry_scales
    Py_ssize_t* lifetimes
    double* by_state
    int32_t* path
    double* counts


cdef inline Array no_array() noexcept nogil:
    return Array(NULL, NULL)


cdef inline Array entry_of(const Side* side, const Row* row) noexcept nogil:
    return advanced(side.entries, row.piece * side.pitch)


cdef inline double log_factor(Form form, const Job* job, const Row* row) noexcept nogil:
    """Return the log of all that was taken out of a row's weights."""
    cdef double shift = total_of(job.shifts + row.start, row.length) if job.shifts else 0
    return log_scale(form, row) + shift


cdef inline bint carry(Form form, Job* job, const Group* group, bint backward) noexcept nogil:
    """Write the logs of what each row predicts beyond its end, with the greatest made 0."""
    cdef Py_ssize_t r, i, stride = job.sweep.matrix.stride, n_states = job.sweep.matrix.n_states
    cdef double top, least = INFINITY
    cdef double* out
    for r in range(group.n_rows):
        out = job.sides[backward].carries + group.rows[r].piece * stride
        top = -INFINITY
        for i in range(n_states):
            out[i] = log_at(form, job.sweep.predicted, r * stride + i)
            top, least = max(top, out[i]), min(least, out[i])
        for i in range(stride):
            out[i] = -INFINITY if i >= n_states else 0 if top == -INFINITY else out[i] - top
        if not backward:
            job.carry_scales[group.rows[r].piece] = top + log_factor(form, job, &group.rows[r])
    return form == SCALED and least < log(LEAST_SAFE_PREDICTION)


cdef inline bint close(Form form, Job* job, const Group* group, bint backward) noexcept nogil:
    """Write each row's log total over its last states, weighted by how it leaves the piece."""
    cdef Py_ssize_t r, v, stride = job.sweep.matrix.stride
    cdef double values[8]
    cdef double exponents[8]
    cdef Array lanes = Array(&values[0], &exponents[0])
    cdef bint at_risk = False
    cdef const Row* row
    cdef weight total
    for r in range(group.n_rows):
        row = &group.rows[r]
        total = zero(form)
        for v in range(stride // WIDTH):
            total = plus_product(
                form, total, read(form, job.sweep.state, r * stride + v * WIDTH),
                read(form, entry_of(&job.sides[not backward], row), v * WIDTH),
            )
        write(form, lanes, 0, plus_across(form, total))
        at_risk |= form == SCALED and values[0] < LEAST_SAFE_PREDICTION
        job.totals[row.piece] = log_at(form, lanes, 0) + log_factor(form, job, row)
        if job.lifetimes:
            job.lifetimes[row.piece] = row.lifetime
    return at_risk


cdef inline bint traverse(
    Form form, Job* job, Group* group, bint backward, Array states, Array products, Array factors
) noexcept nogil:
    """Sweep in one direction, keeping the given histories; return whether that is at risk."""
    cdef Sweep* s = &job.sweep
    cdef const Side* side = &job.sides[backward]
    cdef Py_ssize_t r, v, stride = side.matrix.stride
    cdef bint at_risk
    s.matrix, s.backward, s.looks_ahead = side.matrix, backward, side.carries != NULL
    s.states, s.products, s.factors = states, products, factors
    for r in range(group.n_rows):
        for v in range(stride // WIDTH):
            write(
                form, s.predicted, r * stride + v * WIDTH,
                read(form, entry_of(side, &group.rows[r]), v * WIDTH),
            )
    at_risk = job.run(s, group)
    if backward == job.backward:
        at_risk |= close(form, job, group, backward)
    if side.carries:
        at_risk |= carry(form, job, group, backward)
    return at_risk


cdef inline bint spoilt(const Job* job, bint at_risk) noexcept nogil:
    return at_risk and (job.sweep.lost or underflowed())


cdef inline void write_logs(Form form, Job* job, const Group* group) noexcept nogil:
    cdef Py_ssize_t r, t, i, stride = job.sweep.matrix.stride, n_states = job.sweep.matrix.n_states
    cdef const Row* row
    for r in range(group.n_rows):
        row = &group.rows[r]
        for t in range(row.length):
            for i in range(n_states):
                job.by_state[(row.start + t) * n_states + i] = log_at(
                    form, job.histories[0], (row.slot + t) * stride + i
                )


cdef inline double write_probabilities(
    Form form, Job* job, const Group* group, Array history, Array companion
) noexcept nogil:
    cdef Py_ssize_t r, stride = job.sweep.matrix.stride, n_states = job.sweep.matrix.n_states
    cdef double least = INFINITY
    cdef const Row* row
    for r in range(group.n_rows):
        row = &group.rows[r]
        least = min(least, normalise(
            form, advanced(history, row.slot * stride), row.length, n_states, stride,
            job.piece_weights[row.piece] if job.piece_weights else 1,
            job.by_state + row.start * n_states,
            advanced(companion, row.slot * stride) if companion.values else companion,
        ))
    return least


cdef inline bint smooth(Form form, Job* job, Group* group, bint at_risk) noexcept nogil:
    """Follow a forward sweep with a backward one: posteriors, and counts if they are wanted."""
    cdef Array alpha = job.histories[0]
    cdef Array product = job.histories[1] if job.counts else alpha
    cdef Array arrivals = job.histories[2] if job.counts else no_array()  # emissions * beta
    cdef Py_ssize_t r, stride = job.sweep.matrix.stride
    cdef double least
    at_risk |= traverse(form, job, group, True, arrivals, product, alpha)
    if spoilt(job, at_risk):
        return False
    least = write_probabilities(form, job, group, product, alpha if job.counts else no_array())
    if form == SCALED and least < LEAST_SAFE_EVIDENCE:
        return False
    for r in range(group.n_rows if job.counts else 0):
        tally(
            form, job.sides[0].matrix, advanced(alpha, group.rows[r].slot * stride),
            advanced(arrivals, (group.rows[r].slot + 1) * stride), group.rows[r].length - 1,
            job.counts,
        )
    return True


cdef inline void decode(Job* job, const Group* group) noexcept nogil:
    cdef Py_ssize_t r, stride = job.sweep.matrix.stride
    cdef const double* history = job.histories[0].values
    cdef const Row* row
    for r in range(group.n_rows):
        row = &group.rows[r]
        job.path[row.start + row.length - 1] = <int32_t>best_sum(
            history + (row.slot + row.length - 1) * stride, entry_of(&job.sides[1], row).values,
            stride,
        )
    if job.columns and stride == WIDTH and group.n_rows == 1:
        trace_alone(&group.rows[0], history, job.sides[0].matrix, job.path)
    elif job.columns and stride == WIDTH:  # the same, with a constant stride
        trace_best(group, history, WIDTH, job.columns, job.incoming, job.path)
    else:
        trace_best(group, history, stride, job.columns, job.incoming, job.path)


cdef inline bint perform(Form form, Job* job, Group* group) noexcept nogil:
    """Do the job's task on a group. Return False if it must be done again in WIDE."""
    cdef Array history = job.histories[0]
    cdef Py_ssize_t r
    cdef bint at_risk
    if form == SCALED:
        forget_underflow()
    if job.task == PREDICT:
        traverse(form, job, group, job.backward, no_array(), history, no_array())
        write_logs(form, job, group)
        return True
    at_risk = traverse(form, job, group, job.backward, history, no_array(), no_array())
    if form == BEST:
        if job.task == DECODE:
            decode(job, group)
    elif spoilt(job, at_risk):
        return False
    elif job.task == FILTER:
        write_probabilities(form, job, group, history, no_array())
    elif job.task == SMOOTH:
        return smooth(form, job, group, at_risk)
    elif job.task == DRAW:
        for r in range(group.n_rows):
            trace_random(
                form, &group.rows[r], history, entry_of(&job.sides[1], &group.rows[r]),
                job.incoming, job.draws, job.path,
            )
    return True
