"""Point-based backups, belief updates, and the sweeps that give a POMDP its first bounds."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from markovx._kernels.branching cimport (
    Belief,
    Branch,
    Entry,
    Model,
    Workspace,
    arrival_value,
    branch,
    expected,
    int32s,
    model_of,
    nonzeros,
    plan_values,
    predict,
    prepare,
    row_product,
)
from markovx._kernels.lanes cimport (
    WIDTH,
    enter_float_mode,
    float_mode,
    fma,
    leave_float_mode,
    load,
    padded,
    splat,
    store,
)
from markovx._kernels.memory cimport doubles
from markovx._kernels.panels cimport (
    Best,
    Panels,
    append,
    best_at,
    dominator,
    n_panels,
    reset,
    scan,
    scan_three,
)


@cython.final
cdef class Vectors:
    cdef Panels table

    def __cinit__(self, const double[:, ::1] alphas):
        cdef Py_ssize_t k
        reset(&self.table, 0, alphas.shape[1])
        with nogil:
            for k in range(alphas.shape[0]):
                append(&self.table, &alphas[k, 0])

    @property
    def count(self):
        return self.table.count

    def best(self, const double[:, ::1] beliefs, int32_t[::1] choices, double[::1] values):
        cdef vector[Entry] room = vector[Entry](beliefs.shape[1])
        cdef Py_ssize_t i
        cdef Best best
        with nogil:
            for i in range(beliefs.shape[0]):
                best = best_at(&self.table, nonzeros(&beliefs[i, 0], beliefs.shape[1], room.data()))
                choices[i], values[i] = best.index, best.value

    def dominators(self, const double[:, ::1] alphas, int32_t[::1] out):
        cdef Py_ssize_t k
        with nogil:
            for k in range(alphas.shape[0]):
                out[k] = dominator(&self.table, &alphas[k, 0], 0)

    def choose_plans(
        self, tables, const double[:, ::1] beliefs, int32_t[::1] actions, int32_t[:, ::1] successors
    ):
        cdef Model m = model_of(tables)
        cdef Workspace work
        cdef vector[Entry] room = vector[Entry](m.n_states)
        cdef vector[Best] bests = vector[Best](m.n_observations)
        cdef vector[char] is_trio = vector[char](m.n_observations)
        cdef Py_ssize_t i, a
        cdef Belief belief
        cdef double value, top
        cdef float_mode callers
        prepare(&work, &m)
        with nogil:
            callers = enter_float_mode()
            for i in range(beliefs.shape[0]):
                belief, top = nonzeros(&beliefs[i, 0], m.n_states, room.data()), -INFINITY
                for a in range(m.n_actions):
                    branch(&m, belief, a, &work)
                    value = expected(belief, m.rewards + a * m.n_states)
                    value += m.discount * self.search(&work, bests.data(), is_trio.data())
                    if value > top:
                        top, actions[i] = value, a
                        write_successors(&work, bests.data(), &successors[i, 0], m.n_observations)
            leave_float_mode(callers)

    cdef double search(self, Workspace* work, Best* bests, char* is_trio) noexcept nogil:
        """Find each branch's best vector, a panel at a time so that it stays in cache."""
        cdef Py_ssize_t panel, j, n_branches = work.branches.size()
        cdef double total = 0
        for j in range(n_branches):
            bests[j] = Best(-INFINITY, 0)
            is_trio[j] = j + 2 < n_branches and have_same_states(&work.branches[j])
        for panel in range(n_panels(&self.table)):
            j = 0
            while j < n_branches:
                if is_trio[j]:
                    scan_three(&self.table, panel, &work.branches[j], bests + j)
                else:
                    scan(&self.table, panel, work.branches[j].belief, bests + j)
                j += 3 if is_trio[j] else 1
        for j in range(n_branches):
            total += bests[j].value
        return total


cdef bint have_same_states(const Branch* trio) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(1, 3):
        if trio[j].belief.size != trio.belief.size:
            return False
        for i in range(trio.belief.size):
            if trio[j].belief.entries[i].state != trio.belief.entries[i].state:
                return False
    return True


cdef void write_successors(
    Workspace* work, const Best* bests, int32_t* successors, Py_ssize_t n_observations
) noexcept nogil:
    cdef Py_ssize_t j, likeliest = 0
    for j in range(<Py_ssize_t>work.branches.size()):
        if work.branches[j].probability > work.branches[likeliest].probability:
            likeliest = j
    for j in range(n_observations):
        successors[j] = bests[likeliest].index
    for j in range(<Py_ssize_t>work.branches.size()):
        successors[work.branches[j].observation] = bests[j].index


def follow(
    tables,
    const double[:, ::1] alphas,
    const int32_t[::1] actions,
    const int32_t[:, ::1] successors,
    double[:, ::1] out,
):
    cdef Model m = model_of(tables)
    cdef vector[double] arrivals = vector[double](m.n_states)
    cdef vector[const double*] following
    cdef Py_ssize_t i, o, s
    following.resize(m.n_observations)
    with nogil:
        for i in range(actions.shape[0]):
            for o in range(m.n_observations):
                following[o] = &alphas[successors[i, o], 0]
            for s in range(m.n_states):
                arrivals[s] = arrival_value(&m, actions[i], s, following.data())
            plan_values(&m, actions[i], arrivals.data(), 0, m.n_states, &out[i, 0])


def update(tables, beliefs, actions, observations, out, probabilities):
    cdef Model m = model_of(tables)
    cdef const double* before = doubles(beliefs)
    cdef const int32_t* done = int32s(actions)
    cdef const int32_t* seen = int32s(observations)
    cdef double* after = doubles(out)
    cdef double* totals = doubles(probabilities)
    cdef Workspace work
    cdef vector[Entry] room = vector[Entry](m.n_states)
    cdef Py_ssize_t i, s, k, row, count = len(probabilities)
    prepare(&work, &m)
    with nogil:
        for i in range(count):
            predict(&m, nonzeros(before + i * m.n_states, m.n_states, room.data()), done[i], &work)
            totals[i] = 0
            for s in work.reached:
                row = done[i] * m.n_states + s
                for k in range(m.emissions.starts[row], m.emissions.starts[row + 1]):
                    if m.emissions.columns[k] == seen[i]:
                        after[s] = work.by_state[s] * m.emissions.weights[k]
                        totals[i] += after[s]
                        break
                work.by_state[s] = 0
            if totals[i] > 0:
                for s in work.reached:
                    after[s] /= totals[i]
            after += m.n_states


def blind_sweep(tables, double[:, ::1] alphas):
    cdef Model m = model_of(tables)
    cdef Py_ssize_t a, s, k, row
    cdef double stay, gain, change = 0
    with nogil:
        for a in range(m.n_actions):
            for s in range(m.n_states):
                row, stay = a * m.n_states + s, 0
                for k in range(m.transitions.starts[row], m.transitions.starts[row + 1]):
                    if m.transitions.columns[k] == s:
                        stay = m.transitions.weights[k]
                gain = m.rewards[row] + m.discount * row_product(m.transitions, row, &alphas[a, 0])
                gain = (gain - alphas[a, s]) / (1 - m.discount * stay)
                alphas[a, s] += gain
                change = max(change, gain)
    return change


def informed_sweep(tables, double[:, ::1] q):
    cdef Model m = model_of(tables)
    cdef Py_ssize_t a, s, stride = padded(m.n_actions)
    cdef vector[double] rows = vector[double](m.n_states * stride)
    cdef vector[double] sums = vector[double](m.n_observations * stride)
    cdef Workspace work
    cdef double value, change = 0
    prepare(&work, &m)
    with nogil:
        for s in range(m.n_states):
            for a in range(m.n_actions):
                rows[s * stride + a] = q[s, a]
        for s in range(m.n_states):
            for a in range(m.n_actions):
                value = informed_future(&m, a, s, rows.data(), sums.data(), &work)
                value = m.rewards[a * m.n_states + s] + m.discount * value
                if value < q[s, a]:
                    change = max(change, q[s, a] - value)
                    q[s, a] = rows[s * stride + a] = value
    return change


cdef inline double informed_future(
    const Model* m, Py_ssize_t action, Py_ssize_t state, const double* q, double* sums,
    Workspace* work,
) noexcept nogil:
    """Return the sum over observations of the best next action's worth. `sums` stays zero."""
    cdef Py_ssize_t j, k, v, o, target, stride = padded(m.n_actions), first = action * m.n_states
    cdef double weight, top, total = 0
    cdef double* into
    work.branches.clear()
    for j in range(m.transitions.starts[first + state], m.transitions.starts[first + state + 1]):
        target = m.transitions.columns[j]
        for k in range(m.emissions.starts[first + target], m.emissions.starts[first + target + 1]):
            o, weight = m.emissions.columns[k], m.transitions.weights[j] * m.emissions.weights[k]
            if not work.by_observation[o]:
                work.by_observation[o] = 1
                work.branches.resize(work.branches.size() + 1)
                work.branches.back().observation = o
            for v in range(stride // WIDTH):
                into = sums + o * stride + v * WIDTH
                store(into, fma(splat(weight), load(q + target * stride + v * WIDTH), load(into)))
    for j in range(<Py_ssize_t>work.branches.size()):
        o = work.branches[j].observation
        top, work.by_observation[o] = -INFINITY, 0
        for v in range(m.n_actions):
            top = max(top, sums[o * stride + v])
        for v in range(stride // WIDTH):
            store(sums + o * stride + v * WIDTH, splat(0))
        total += top
    return total
