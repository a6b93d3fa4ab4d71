"""The HMM recursions, bound to a model's arrays. `hmm.pyi` documents the calls."""

cimport cython
from libc.math cimport log
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from markovx._kernels.lanes cimport WIDTH, enter_float_mode, float_mode, leave_float_mode
from markovx._kernels.memory cimport Span, allocate, doubles, indices, release, span_of
from markovx._kernels.propagate cimport DENSE, SPARSE, Kind, Matrix
from markovx._kernels.sweep cimport GROUP_SIZE, Group, Row, Sweep, sweep
from markovx._kernels.tasks cimport (
    DECODE,
    DRAW,
    FILTER,
    PREDICT,
    SCORE,
    SMOOTH,
    Job,
    Task,
    perform,
)
from markovx._kernels.traceback cimport Draws
from markovx._kernels.weights cimport BEST, SCALED, WIDE, Array, Form, from_logs

LANES = WIDTH


# Each form is compiled once here, and chosen at run time outside the loops.

cdef bint sweep_scaled(const Sweep* s, Group* group) noexcept nogil:
    return sweep(SCALED, s[0], group)


cdef bint sweep_wide(const Sweep* s, Group* group) noexcept nogil:
    return sweep(WIDE, s[0], group)


cdef bint sweep_best(const Sweep* s, Group* group) noexcept nogil:
    return sweep(BEST, s[0], group)


cdef bint perform_in(Form form, Job* job, Group* group) noexcept nogil:
    if form == SCALED:
        job.run = sweep_scaled
        return perform(SCALED, job, group)
    if form == WIDE:
        job.run = sweep_wide
        return perform(WIDE, job, group)
    job.run = sweep_best
    return perform(BEST, job, group)


cdef bint convert(
    Form form, Span logs, Py_ssize_t stride, Array out, double* shifts
) noexcept nogil:
    cdef float_mode callers = enter_float_mode()
    cdef const double* values = <double*>logs.data
    cdef bint lost
    if form == WIDE:
        lost = from_logs(WIDE, values, logs.size // stride, stride, out, shifts)
    elif stride == WIDTH:
        lost = from_logs(SCALED, values, logs.size // WIDTH, WIDTH, out, shifts)
    else:
        lost = from_logs(SCALED, values, logs.size // stride, stride, out, shifts)
    leave_float_mode(callers)
    return lost


@cython.final
cdef class Weights:
    cdef Py_ssize_t size
    cdef Array forms[3]
    cdef bint lost, borrows
    cdef object steps
    cdef list borrowed  # from `steps`: every form but WIDE

    def __cinit__(self, logs):
        self.borrows = hasattr(logs, "lay_out")
        if self.borrows:
            self.steps, self.borrowed, self.lost = logs, [], logs.has_tiny
            return
        cdef Span given = span_of(logs, sizeof(double))
        self.size = given.size
        self.forms[<int>BEST].values = allocate(self.size)
        memcpy(self.forms[<int>BEST].values, given.data, self.size * sizeof(double))

    def __dealloc__(self):
        for form in range(3):
            if form == WIDE or not self.borrows:
                release(self.forms[form].values)

    cdef Array get(self, Form form, bint* lost) except *:
        """Convert at first use. That holds the GIL, so no thread sees it half done."""
        cdef Array* array = &self.forms[<int>form]
        cdef double* logs
        if array.values == NULL and self.borrows and form != WIDE:
            table = self.steps.lay_out(form == BEST)
            self.borrowed.append(table)
            self.size, array.values = table.size, doubles(table)
        elif array.values == NULL:
            logs = self.get(BEST, lost).values
            if array.values == NULL:  # another thread may have run while those were laid out
                array.values = allocate(self.size * (2 if form == WIDE else 1))
                array.exponents = array.values + self.size
                self.lost |= convert(form, Span(logs, self.size), WIDTH, array[0], NULL)
        lost[0] |= self.lost
        return array[0]

    cdef void refill(
        self, const double* probabilities, const Py_ssize_t* slots, Py_ssize_t count
    ) noexcept:
        """Put the logs of other numbers in some slots. No other thread may have these weights."""
        cdef Py_ssize_t i
        for i in range(count):
            self.forms[<int>BEST].values[slots[i]] = log(probabilities[i])
        release(self.forms[<int>SCALED].values)
        release(self.forms[<int>WIDE].values)
        self.forms[<int>SCALED].values = self.forms[<int>WIDE].values = NULL
        self.lost = False


@cython.final
cdef class Transitions:
    cdef Matrix matrix
    cdef Weights weights
    cdef object starts, sources

    def __cinit__(self, layout):
        self.starts, self.sources = layout.starts, layout.sources
        self.weights = Weights(layout.steps or layout.logs)
        self.matrix.kind = <Kind><int>layout.kind
        self.matrix.n_states, self.matrix.stride = layout.n_states, layout.stride
        self.matrix.starts, self.matrix.sources = indices(self.starts), indices(self.sources)
        self.matrix.step_size = layout.logs.size if layout.steps else 0

    cdef Matrix get(self, Form form, bint* lost) except *:
        cdef Matrix matrix = self.matrix
        matrix.weights = self.weights.get(form, lost)
        return matrix


cdef struct Pieces:
    Py_ssize_t count
    const Py_ssize_t* starts
    const Py_ssize_t* lengths
    const Py_ssize_t* order


cdef Py_ssize_t form_group(const Pieces* pieces, Py_ssize_t index, Group* group) noexcept nogil:
    """Fill in the group with this index, and return how many steps it holds."""
    cdef Py_ssize_t i, piece, slot = 0
    group.n_rows = 0
    for i in range(index * GROUP_SIZE, min((index + 1) * GROUP_SIZE, pieces.count)):
        piece = pieces.order[i] if pieces.order else i
        if pieces.lengths[piece] > 0:
            group.rows[group.n_rows] = Row(
                piece, pieces.starts[piece], pieces.lengths[piece], slot, 0, 0
            )
            group.n_rows += 1
            slot += pieces.lengths[piece]
    return slot


cdef struct Arena:  # hands out one allocation in parts; with no base, it only measures them
    double* base
    Py_ssize_t used
    Py_ssize_t n_planes


cdef Array carve(Arena* arena, Py_ssize_t size) noexcept nogil:
    """Take a part with a guard on either side, which banded matrices read and multiply by 0."""
    cdef Py_ssize_t plane, guarded = (size + 23) // 8 * 8
    cdef double* first = arena.base + arena.used + 8
    if size == 0:
        return Array(NULL, NULL)
    for plane in range(arena.n_planes if arena.base else 0):
        memset(first + plane * guarded - 8, 0, 64)
        memset(first + plane * guarded + size, 0, 64)
    arena.used += guarded * arena.n_planes
    return Array(first, first + guarded)


cdef double* align(room) except NULL:
    return <double*>((<size_t>doubles(room) + 63) & ~<size_t>63)


cdef struct Call:
    Job job
    Pieces pieces
    Span logs[3]  # entries, exits and emissions that came with the call, still to be converted
    Array converted[3]
    double* shifts


cdef void lay_out(Call* call, Form form, Arena* arena) noexcept nogil:
    cdef Job* job = &call.job
    cdef Matrix matrix = job.sides[0].matrix
    cdef Py_ssize_t i, stride = matrix.stride
    cdef Py_ssize_t n_rows = min(<Py_ssize_t>GROUP_SIZE, call.pieces.count)
    cdef Py_ssize_t n_histories = 0 if job.task == SCORE else 3 if job.counts else 1
    cdef Group longest
    cdef Py_ssize_t n_steps = form_group(&call.pieces, 0, &longest)
    if matrix.kind == DENSE and n_rows > 1:
        n_rows = GROUP_SIZE
    job.sweep.state = carve(arena, n_rows * stride)
    job.sweep.predicted = carve(arena, n_rows * stride)
    job.sweep.spare = carve(arena, 2 * WIDTH * stride if matrix.kind == SPARSE else 0)
    if arena.base:
        memset(arena.base, 0, arena.used * sizeof(double))
    job.draws.sums = carve(arena, job.draws.n_sums).values
    for i in range(3):
        job.histories[i] = carve(arena, n_steps * stride if i < n_histories else 0)
        call.converted[i] = carve(arena, 0 if form == BEST else call.logs[i].size)
    call.shifts = carve(
        arena, call.logs[2].size // stride if form != BEST and job.task != PREDICT else 0
    ).values


cdef bint run_groups(Call* call, Form form, char* done) noexcept nogil:
    """Work on the groups that are not done yet, and return whether all of them now are."""
    cdef Job* job = &call.job
    cdef Array* inputs[3]
    cdef Py_ssize_t i
    cdef bint finished = True
    cdef Group group
    inputs[:] = [&job.sides[0].entries, &job.sides[1].entries, &job.sweep.table]
    for i in range(3):
        if call.logs[i].data and form == BEST:
            inputs[i].values = <double*>call.logs[i].data
        elif call.logs[i].data:
            inputs[i][0] = call.converted[i]
            job.sweep.lost |= convert(
                form, call.logs[i], job.sides[0].matrix.stride, call.converted[i],
                call.shifts if i == 2 else NULL,
            )
    job.shifts = call.shifts
    cdef float_mode callers = enter_float_mode()
    for i in range((call.pieces.count + GROUP_SIZE - 1) // GROUP_SIZE):
        if not done[i] and form_group(&call.pieces, i, &group):
            done[i] = perform_in(form, job, &group)
            finished &= done[i]
    leave_float_mode(callers)
    return finished


@cython.final
cdef class Recursions:
    cdef object layouts
    cdef dict parts  # the layouts that only some tasks need
    cdef Transitions forward
    cdef Weights initial, final, padding
    cdef Py_ssize_t stride

    def __cinit__(self, layouts, log_initial, log_final):
        self.layouts, self.parts = layouts, {}
        self.forward = Transitions(layouts.forward())
        self.stride = self.forward.matrix.stride
        self.initial, self.final = Weights(log_initial), Weights(log_final)
        self.padding = Weights(layouts.padding)

    cdef int bind(self, Job* job, Form form, table) except -1:
        """Point a job at the model's arrays, preparing those that are needed for the first time."""
        cdef bint* lost = &job.sweep.lost
        job.sides[0].matrix = self.forward.get(form, lost)
        job.sides[0].entries = self.initial.get(form, lost)
        job.sides[1].entries = self.final.get(form, lost)
        job.sweep.padding = self.padding.get(BEST, lost).values
        if type(table) is Weights:
            job.sweep.table = (<Weights>table).get(form, lost)
        if job.backward or job.task == SMOOTH:
            job.sides[1].matrix = (<Transitions>self.part("backward", Transitions)).get(form, lost)
        if job.task == DECODE and self.forward.matrix.kind == DENSE:
            job.columns = (<Weights>self.part("columns", Weights)).get(BEST, lost).values
            job.incoming = self.forward.matrix
        elif job.task == DRAW and self.forward.matrix.kind == DENSE and form == SCALED:
            job.incoming = job.sides[0].matrix
        elif job.task == DECODE or job.task == DRAW:
            job.incoming = (<Transitions>self.part("incoming", Transitions)).get(form, lost)
        return 0

    cdef object part(self, str name, kind):
        found = self.parts.get(name)
        if found is None:  # if threads race here, all of them keep the first one's
            found = self.parts.setdefault(name, kind(getattr(self.layouts, name)()))
        return found

    cdef double run(self, Call* call, Form form, table, codes, pieces) except? -1:
        cdef Job* job = &call.job
        cdef Span steps = span_of(codes, sizeof(Py_ssize_t))
        cdef Py_ssize_t start = 0, length
        cdef double total = 0
        cdef char only_group = False
        cdef char* done = &only_group
        if type(table) is not Weights:
            call.logs[2] = span_of(table, sizeof(double))
        job.sweep.codes = <Py_ssize_t*>steps.data
        job.sweep.rescales = job.task != PREDICT
        if pieces is None:
            length = call.logs[2].size // self.stride if codes is None else steps.size
            call.pieces, job.totals = Pieces(1, &start, &length, NULL), &total
        else:
            self.read_pieces(call, pieces)
            flags = bytearray(call.pieces.count // GROUP_SIZE + 1)
            done = flags
        if not self.attempt(call, form, table, pieces, done):
            self.attempt(call, WIDE, table, pieces, done)
        return total

    cdef int read_pieces(self, Call* call, pieces) except -1:
        cdef Job* job = &call.job
        cdef Span lengths = span_of(pieces.lengths, sizeof(Py_ssize_t))
        cdef int side
        call.pieces = Pieces(
            lengths.size, indices(pieces.starts), <Py_ssize_t*>lengths.data, indices(pieces.order)
        )
        job.totals, job.carry_scales = doubles(pieces.totals), doubles(pieces.carry_scales)
        job.lifetimes, job.piece_weights = indices(pieces.lifetimes), doubles(pieces.weights)
        job.sides[0].carries, job.sides[1].carries = doubles(pieces.ahead), doubles(pieces.behind)
        for side in range(2):
            call.logs[side] = span_of(pieces.exits if side else pieces.entries, sizeof(double))
            job.sides[side].pitch = self.stride if call.logs[side].data else 0
        return 0

    cdef bint attempt(self, Call* call, Form form, table, pieces, char* done) except -1:
        cdef Arena arena = Arena(NULL, 0, 2 if form == WIDE else 1)
        cdef bint finished
        self.bind(&call.job, form, table)
        lay_out(call, form, &arena)
        room = None if pieces is None else pieces.empty_table(1, arena.used + 8)
        arena.base, arena.used = allocate(arena.used) if room is None else align(room), 0
        with nogil:
            lay_out(call, form, &arena)
            finished = run_groups(call, form, done)
        if room is None:
            release(arena.base)
        return finished

    def score(self, table, codes, pieces, bint best=False, bint backward=False):
        cdef Call call = new_call(SCORE)
        call.job.backward = backward
        return self.run(&call, BEST if best else SCALED, table, codes, pieces)

    def predict(self, table, codes, pieces, out, bint best=False, bint backward=False):
        cdef Call call = new_call(PREDICT)
        call.job.backward, call.job.by_state = backward, doubles(out)
        return self.run(&call, BEST if best else WIDE, table, codes, pieces)

    def filter(self, table, codes, pieces, out):
        cdef Call call = new_call(FILTER)
        call.job.by_state = doubles(out)
        return self.run(&call, SCALED, table, codes, pieces)

    def smooth(self, table, codes, pieces, out, counts=None):
        cdef Call call = new_call(SMOOTH)
        call.job.by_state, call.job.counts = doubles(out), doubles(counts)
        return self.run(&call, SCALED, table, codes, pieces)

    def decode(self, table, codes, pieces, out):
        cdef Call call = new_call(DECODE)
        call.job.path = <int32_t*>span_of(out, sizeof(int32_t)).data
        return self.run(&call, BEST, table, codes, pieces)

    def draw(self, table, codes, pieces, paths, Py_ssize_t position, uint64_t seed, bint continued):
        cdef Call call = new_call(DRAW)
        call.job.path = <int32_t*>span_of(paths, sizeof(int32_t)).data + position
        cdef Matrix matrix = self.forward.matrix
        n_sums = (
            (matrix.n_states + 1) * WIDTH if matrix.kind == DENSE else self.layouts.most_sources
        )
        call.job.draws = Draws(
            paths.shape[0], paths.shape[1], position, seed, continued,
            indices(self.layouts.all_states), n_sums, NULL,
        )
        return self.run(&call, SCALED, table, codes, pieces)


@cython.final
cdef class Expectations:
    cdef Recursions recursions
    cdef Weights backward
    cdef object pieces, table, posteriors, counts, states, slots, backward_slots

    def __cinit__(self, layouts, pieces, table, posteriors, counts):
        self.recursions = Recursions(layouts, layouts.log_ones, layouts.log_ones)
        backward = layouts.backward()
        self.recursions.parts["backward"] = Transitions(backward)
        self.backward = (<Transitions>self.recursions.parts["backward"]).weights
        self.states, self.slots = layouts.all_states, layouts.forward().slots
        self.backward_slots = backward.slots
        self.pieces, self.table, self.posteriors, self.counts = pieces, table, posteriors, counts

    def expect(self, moves, table, posteriors, uses, totals):
        cdef Py_ssize_t k, i, n_models = len(totals), n = len(self.states), size = (n + 1) * n
        cdef Py_ssize_t n_steps = len(table), width = table.shape[1]
        cdef Py_ssize_t stride = self.recursions.stride
        cdef const double* given = doubles(moves)
        cdef const double* logs = doubles(table)
        cdef double* own_logs = doubles(self.table)
        cdef double* own = doubles(self.posteriors)
        cdef double* counts = doubles(self.counts)
        cdef double* joint = doubles(posteriors)
        cdef double* used = doubles(uses)
        cdef double* out = doubles(totals)
        cdef const Py_ssize_t* states = indices(self.states)
        cdef const Py_ssize_t* slots = indices(self.slots)
        cdef const Py_ssize_t* backward_slots = indices(self.backward_slots)
        cdef Call call
        for k in range(n_models):
            self.recursions.initial.refill(given + k * size, states, n)
            self.recursions.forward.weights.refill(given + k * size + n, slots, n * n)
            self.backward.refill(given + k * size + n, backward_slots, n * n)
            copy_columns(logs + k * n, width, own_logs, stride, n_steps, n)
            memset(counts, 0, stride * stride * sizeof(double))
            call = new_call(SMOOTH)
            call.job.by_state, call.job.counts = own, counts
            self.recursions.run(&call, SCALED, self.table, None, self.pieces)
            copy_columns(own, n, joint + k * n, n_models * n, n_steps, n)
            out[k] = add_up_pieces(&call, n, used + k * size)
            for i in range(n * n):
                used[k * size + n + i] = counts[slots[i]]


cdef inline void copy_columns(
    const double* source, Py_ssize_t source_pitch, double* target, Py_ssize_t target_pitch,
    Py_ssize_t n_rows, Py_ssize_t n_columns,
) noexcept nogil:
    cdef Py_ssize_t t, i
    for i in range(n_columns):  # outermost, or each short row becomes a call of memcpy
        for t in range(n_rows):
            target[t * target_pitch + i] = source[t * source_pitch + i]


cdef double add_up_pieces(const Call* call, Py_ssize_t n_states, double* firsts) noexcept nogil:
    """Write the sum of the pieces' first posteriors, and return their weighted total."""
    cdef const double* weights = call.job.piece_weights
    cdef Py_ssize_t piece, i
    cdef double total = 0
    memset(firsts, 0, n_states * sizeof(double))
    for piece in range(call.pieces.count):
        if call.pieces.lengths[piece] > 0:
            total += call.job.totals[piece] * (weights[piece] if weights else 1)
            for i in range(n_states):
                firsts[i] += call.job.by_state[call.pieces.starts[piece] * n_states + i]
    return total


cdef inline Call new_call(Task task) noexcept:
    cdef Call call
    memset(&call, 0, sizeof(Call))
    call.job.task = task
    return call
