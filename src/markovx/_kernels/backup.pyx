"""Point-based backups, belief updates, and the sweeps that give a POMDP its first bounds."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memset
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


cdef enum:
    BLOCK_ENTRIES = 1 << 14  # with a panel, these stay in the second-level cache
    N_BUCKETS = 251


cdef struct Choice:  # an action at a belief
    double reward
    Py_ssize_t first, last  # its branches


cdef struct Block:  # beliefs that are backed up together, so that they share each pass of a panel
    vector[Choice] choices
    vector[Entry] entries
    vector[Branch] branches
    vector[Py_ssize_t] places  # of each branch in the three below
    vector[Branch] grouped
    vector[char] is_trio
    vector[Best] bests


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
        cdef Block block
        cdef vector[Entry] room = vector[Entry](m.n_states)
        cdef Py_ssize_t i, first = 0, most = m.emissions.starts[m.n_actions * m.n_states]
        cdef float_mode callers
        prepare(&work, &m)
        # Branches point into the entries, which therefore must never move.
        block.entries.reserve(min(BLOCK_ENTRIES + most, beliefs.shape[0] * most))
        with nogil:
            callers = enter_float_mode()
            try:
                for i in range(beliefs.shape[0]):
                    add_belief(&block, &m, nonzeros(&beliefs[i, 0], m.n_states, room.data()), &work)
                    if block.entries.size() >= BLOCK_ENTRIES or i + 1 == beliefs.shape[0]:
                        search(&block, &self.table)
                        write_plans(&block, &m, &actions[first], &successors[first, 0])
                        first = i + 1
            finally:
                leave_float_mode(callers)


cdef int add_belief(Block* block, const Model* m, Belief belief, Workspace* work) except -1 nogil:
    cdef Py_ssize_t a, k
    cdef Branch child
    cdef Choice choice
    for a in range(m.n_actions):
        branch(m, belief, a, work)
        choice.reward = expected(belief, m.rewards + a * m.n_states)
        choice.first = block.branches.size()
        for child in work.branches:
            k = block.entries.size()
            block.entries.insert(
                block.entries.end(), child.belief.entries, child.belief.entries + child.belief.size
            )
            child.belief.entries = &block.entries[k]
            block.branches.push_back(child)
        choice.last = block.branches.size()
        block.choices.push_back(choice)
    return 0


cdef int search(Block* block, Panels* table) except -1 nogil:
    """Find each branch's best vector, a panel at a time so that it stays in cache."""
    cdef Py_ssize_t panel, j, n = block.branches.size()
    group_by_states(block)
    block.bests.assign(n, Best(-INFINITY, 0))
    block.is_trio.assign(n, False)
    j = 0
    while j + 2 < n:
        block.is_trio[j] = have_same_states(&block.grouped[j])
        j += 3 if block.is_trio[j] else 1
    for panel in range(n_panels(table)):
        j = 0
        while j < n:
            if block.is_trio[j]:
                scan_three(table, panel, &block.grouped[j], &block.bests[j])
            else:
                scan(table, panel, block.grouped[j].belief, &block.bests[j])
            j += 3 if block.is_trio[j] else 1
    return 0


cdef int group_by_states(Block* block) except -1 nogil:
    """Sort the branches by a hash of their states. Those that read the same rows then meet."""
    cdef Py_ssize_t starts[N_BUCKETS + 1]
    cdef Py_ssize_t j, n = block.branches.size()
    cdef Belief belief
    cdef size_t key
    memset(starts, 0, sizeof(starts))
    block.places.resize(n)
    block.grouped.resize(n)
    for j in range(n):
        belief = block.branches[j].belief
        key = belief.entries[0].state + 1009 * belief.entries[belief.size - 1].state
        block.places[j] = (key + 131 * belief.size) % N_BUCKETS
        starts[block.places[j] + 1] += 1
    for j in range(N_BUCKETS):
        starts[j + 1] += starts[j]
    for j in range(n):
        key = block.places[j]
        block.places[j] = starts[key]
        block.grouped[starts[key]] = block.branches[j]
        starts[key] += 1
    return 0


cdef bint have_same_states(const Branch* trio) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(1, 3):
        if trio[j].belief.size != trio.belief.size:
            return False
        for i in range(trio.belief.size):
            if trio[j].belief.entries[i].state != trio.belief.entries[i].state:
                return False
    return True


cdef void write_plans(
    Block* block, const Model* m, int32_t* actions, int32_t* successors
) noexcept nogil:
    """Write each belief's best action and its successors, and empty the block."""
    cdef Py_ssize_t i, a, j
    cdef const Choice* choices
    cdef double top, future
    for i in range(<Py_ssize_t>block.choices.size() // m.n_actions):
        choices, top, actions[i] = &block.choices[i * m.n_actions], -INFINITY, 0
        for a in range(m.n_actions):
            future = 0
            for j in range(choices[a].first, choices[a].last):
                future += block.bests[block.places[j]].value
            if choices[a].reward + m.discount * future > top:
                top, actions[i] = choices[a].reward + m.discount * future, a
        write_successors(
            block, choices[actions[i]], successors + i * m.n_observations, m.n_observations
        )
    block.entries.clear()
    block.branches.clear()
    block.choices.clear()


cdef void write_successors(
    Block* block, Choice choice, int32_t* successors, Py_ssize_t n_observations
) noexcept nogil:
    cdef Py_ssize_t j, likeliest = choice.first
    for j in range(choice.first, choice.last):
        if block.branches[j].probability > block.branches[likeliest].probability:
            likeliest = j
    for j in range(n_observations):
        successors[j] = block.bests[block.places[likeliest]].index
    for j in range(choice.first, choice.last):
        successors[block.branches[j].observation] = block.bests[block.places[j]].index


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
