"""The recursion behind every HMM algorithm, run on a group of sequences side by side.

    state[t] = predicted[t] * emissions[t]        predicted[t + 1] = state[t] @ transitions

Forward in time, `state` is alpha. Backward, with the transposed matrix, `predicted` is beta.
In the BEST form it is Viterbi's recursion.

When SCALED may be trusted
--------------------------
An underflow loses less than 2**-1022 of one state's weight, and rescaling magnifies that at
most 2**400 times. If the next step still predicts 2**-550 or more for every state, the loss is
below rounding error for ever after. A sweep that misses these bounds is "at risk". It is still
exact if nothing underflowed (zeros that are structural, say), and the CPU's flag tells that
for free. Only a sweep that is at risk *and* underflowed must be run again, in WIDE.
"""

from libc.math cimport INFINITY, M_LN2

from markovx._kernels.lanes cimport (
    WIDTH,
    any_lane,
    exponent_of,
    larger,
    load,
    max_across,
    scale2,
    smaller,
    splat,
    underflowed,
    vec,
)
from markovx._kernels.propagate cimport DENSE, Matrix, propagate, propagate_narrow
from markovx._kernels.weights cimport (
    BEST,
    LEAST_EXPONENT,
    SCALED,
    WIDE,
    Array,
    Form,
    advanced,
    magnitude,
    read,
    tidied,
    times,
    weight,
    write,
)


cdef extern from *:
    const double RESCALE_BELOW "0x1p-200"
    const double LEAST_SAFE_TOP "0x1p-400"
    const double LEAST_SAFE_PREDICTION "0x1p-550"


cdef enum:
    GROUP_SIZE = 8


cdef struct Row:
    Py_ssize_t piece
    Py_ssize_t start  # position of the first step in the block
    Py_ssize_t length
    Py_ssize_t slot  # position of the first step in the histories
    Py_ssize_t lifetime  # steps before every state became impossible
    double scale  # taken out of the weights so far: a log for BEST, otherwise a power of two


cdef struct Group:
    Py_ssize_t n_rows
    Row rows[GROUP_SIZE]  # longest first, none empty


cdef struct Sweep:
    Matrix matrix
    bint backward
    bint rescales
    bint looks_ahead  # whether to predict the step after the last
    bint lost  # whether an input underflowed when it was converted to SCALED
    Array table  # rows of emissions
    const Py_ssize_t* codes  # each step's row in the table, or NULL if that is its position
    const double* padding  # a row with 0 for each state and 1 for each lane to spare
    Array state
    Array predicted  # holds the entry weights when the sweep begins
    Array spare
    # Histories, with a row for each step. Each is optional.
    Array states
    Array products  # predicted * factors
    Array factors


cdef inline double log_scale(Form form, const Row* row) noexcept nogil:
    return row.scale if form == BEST else row.scale * M_LN2


cdef inline bint rescale(
    Form form, Row* row, Py_ssize_t step, vec top, Py_ssize_t stride, Array state, Array history
) noexcept nogil:
    """Bring a row's greatest weight near 1, and return whether that puts the sweep at risk."""
    cdef vec amount = exponent_of(top) if form == SCALED else top
    cdef bint dead = top.first() == 0 if form == SCALED else top.first() < LEAST_EXPONENT
    cdef Py_ssize_t v
    cdef weight x
    row.scale = -INFINITY if dead else row.scale + amount.first()
    if dead:
        row.lifetime = min(row.lifetime, step)
    for v in range(stride // WIDTH):
        x = read(form, state, v * WIDTH)
        if dead:  # any finite weights will do from here on
            x.value, x.exponent = splat(1), splat(0)
        elif form == SCALED:
            x.value = scale2(x.value, splat(0) - amount)
        elif form == WIDE:
            x.exponent = x.exponent - amount
        else:
            x.value = x.value - amount
        write(form, state, v * WIDTH, x)
        if history.values:
            write(form, history, v * WIDTH, x)
    return top.first() < LEAST_SAFE_TOP


cdef inline bint out_of_range(Form form, vec top) noexcept nogil:
    if form == SCALED:
        return not any_lane(top >= splat(RESCALE_BELOW))
    if form == WIDE:
        return not any_lane(top >= splat(-200))
    # Logs keep ten decimals up to here. Below it, exact ties are not disturbed by rescaling.
    return not any_lane(top >= splat(-1e6)) or any_lane(top > splat(1e6))


cdef inline bint observe(
    Form form, Sweep s, Group* group, Py_ssize_t n_rows, Py_ssize_t step, Py_ssize_t stride,
    const weight* narrow_matrix, weight* held, vec* least,
) noexcept nogil:
    """Weigh each row's prediction by its emissions. With `narrow_matrix`, predict it here too."""
    cdef Py_ssize_t r, v, t, code, slot
    cdef bint at_risk = False
    cdef Row* row
    cdef Array state
    cdef weight x
    cdef vec top
    for r in range(n_rows):
        row = &group.rows[r]
        t = row.length - 1 - step if s.backward else step
        code = s.codes[row.start + t] if s.codes else row.start + t
        slot = (row.slot + t) * stride
        state = advanced(s.state, r * stride)
        top = splat(-INFINITY)
        for v in range(stride // WIDTH):
            if narrow_matrix:
                x = propagate_narrow(form, narrow_matrix, state, held)
            else:
                x = read(form, s.predicted, r * stride + v * WIDTH)
            if form == SCALED:
                least[0] = smaller(least[0], x.value + load(s.padding + v * WIDTH))
            if s.products.values:
                write(
                    form, s.products, slot + v * WIDTH,
                    times(form, x, read(form, s.factors, slot + v * WIDTH))
                    if s.factors.values else x,
                )
            x = tidied(form, times(form, x, read(form, s.table, code * stride + v * WIDTH)))
            write(form, state, v * WIDTH, x)
            if s.states.values:
                write(form, s.states, slot + v * WIDTH, x)
            top = larger(top, magnitude(form, x)) if v else magnitude(form, x)
        if out_of_range(form, top) and s.rescales:
            at_risk |= rescale(
                form, row, step, max_across(top), stride, state,
                advanced(s.states, slot) if s.states.values else s.states,
            )
            x = read(form, state, 0)
        if held:
            held[0] = x
    return at_risk


cdef inline bint run_steps(
    Form form, bint narrow, bint alone, Sweep s, Group* group
) noexcept nogil:
    """`narrow` says that the matrix is dense and one vector wide; `alone`, that one row runs."""
    cdef Py_ssize_t stride = WIDTH if narrow else s.matrix.stride
    cdef Py_ssize_t step, i, n_rows = 1 if alone else group.n_rows
    cdef weight narrow_matrix[8]
    cdef weight held
    cdef vec least = splat(1)
    cdef bint at_risk = observe(form, s, group, n_rows, 0, stride, NULL, NULL, &least)
    least = splat(1)  # the entry weights are given, not computed, so they may be any size
    if narrow:
        held = read(form, s.state, 0)
        for i in range(WIDTH):
            narrow_matrix[i] = read(form, s.matrix.weights, i * WIDTH)
    for step in range(1, group.rows[0].length):
        while not alone and group.rows[n_rows - 1].length <= step:
            n_rows -= 1
        if narrow:
            at_risk |= observe(
                form, s, group, n_rows, step, stride, narrow_matrix, &held if alone else NULL,
                &least,
            )
        else:
            propagate(form, s.matrix, s.state, s.predicted, n_rows, s.spare)
            s.matrix.weights = advanced(s.matrix.weights, s.matrix.step_size)
            at_risk |= observe(form, s, group, n_rows, step, stride, NULL, NULL, &least)
        if form == SCALED and step % 32 == 0:
            at_risk |= any_lane(least < splat(LEAST_SAFE_PREDICTION))
            if at_risk and (s.lost or underflowed()):
                break  # this sweep will be run again
    return form == SCALED and (at_risk or any_lane(least < splat(LEAST_SAFE_PREDICTION)))


cdef inline bint sweep(Form form, Sweep s, Group* group) noexcept nogil:
    """Leave each row's last weights in `s.state`, and return whether the sweep is at risk."""
    cdef Py_ssize_t r
    cdef bint at_risk
    for r in range(group.n_rows):
        group.rows[r].scale = 0
        group.rows[r].lifetime = group.rows[r].length
    if s.matrix.kind != DENSE or s.matrix.stride > WIDTH or s.matrix.step_size:
        at_risk = run_steps(form, False, False, s, group)
    elif group.n_rows > 1:
        at_risk = run_steps(form, True, False, s, group)
    else:
        at_risk = run_steps(form, True, True, s, group)
    if s.looks_ahead:
        s.matrix.weights = advanced(
            s.matrix.weights, (group.rows[0].length - 1) * s.matrix.step_size
        )
        propagate(form, s.matrix, s.state, s.predicted, group.n_rows, s.spare)
    return at_risk
