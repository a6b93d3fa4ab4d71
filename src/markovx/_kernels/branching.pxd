"""A POMDP as the kernels see it, and the two steps that all its solvers take.

`branch` goes forward, from a belief to the beliefs that may follow it. `plan_values` goes back,
from the values of what follows to the values of a plan. Rewards are always maximised.
"""

from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from markovx._kernels.memory cimport doubles, indices, span_of


cdef struct Rows:  # row `action * n_states + state` lies at starts[row]:starts[row + 1]
    const Py_ssize_t* starts
    const int32_t* columns
    const double* weights


cdef struct Model:
    Py_ssize_t n_actions, n_states, n_observations
    double discount
    Rows transitions, emissions
    const double* rewards  # by row


cdef struct Entry:
    Py_ssize_t state
    double weight  # positive


cdef struct Belief:
    Entry* entries
    Py_ssize_t size


cdef struct Branch:
    Belief belief  # not rescaled: its weights sum to `probability`
    Py_ssize_t observation
    double probability


cdef struct Workspace:
    vector[double] by_state  # all zero between calls
    vector[Py_ssize_t] by_observation  # likewise
    vector[Py_ssize_t] reached
    vector[Entry] entries
    vector[Branch] branches


cdef inline int32_t* int32s(object array) except? NULL:
    return <int32_t*>span_of(array, sizeof(int32_t)).data


cdef inline Rows rows_of(object rows) except *:
    return Rows(indices(rows.starts), int32s(rows.columns), doubles(rows.weights))


cdef inline Model model_of(object tables) except *:
    """View a `Tables`, which the caller keeps alive."""
    return Model(
        tables.n_actions, tables.n_states, tables.n_observations, tables.discount,
        rows_of(tables.transitions), rows_of(tables.emissions), doubles(tables.rewards),
    )


cdef inline int prepare(Workspace* work, const Model* m) except -1 nogil:
    cdef Py_ssize_t a, most = 0
    for a in range(m.n_actions):
        most = max(
            most, m.emissions.starts[(a + 1) * m.n_states] - m.emissions.starts[a * m.n_states]
        )
    work.by_state.resize(m.n_states)
    work.by_observation.resize(m.n_observations)
    work.reached.reserve(m.n_states)
    work.entries.resize(most)
    work.branches.reserve(m.n_observations)
    return 0


cdef inline Belief nonzeros(const double* dense, Py_ssize_t n_states, Entry* room) noexcept nogil:
    cdef Py_ssize_t s, size = 0
    for s in range(n_states):
        if dense[s] > 0:
            room[size] = Entry(s, dense[s])
            size += 1
    return Belief(room, size)


cdef inline double expected(Belief belief, const double* values) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(belief.size):
        total += belief.entries[i].weight * values[belief.entries[i].state]
    return total


cdef inline void predict(
    const Model* m, Belief belief, Py_ssize_t action, Workspace* work
) noexcept nogil:
    """Leave the next state's distribution in `by_state`, and its support in `reached`."""
    cdef double* predicted = work.by_state.data()
    cdef Py_ssize_t i, k, row, target
    cdef const double* moves
    cdef double weight
    cdef bint has_full_row = False
    work.reached.clear()
    for i in range(belief.size):
        row = action * m.n_states + belief.entries[i].state
        if m.transitions.starts[row + 1] - m.transitions.starts[row] == m.n_states:
            moves = m.transitions.weights + m.transitions.starts[row]
            weight = belief.entries[i].weight
            for target in range(m.n_states):  # without indices, this is vectorised
                predicted[target] += weight * moves[target]
            has_full_row = True
            continue
        for k in range(m.transitions.starts[row], m.transitions.starts[row + 1]):
            target = m.transitions.columns[k]
            weight = belief.entries[i].weight * m.transitions.weights[k]
            if predicted[target] == 0 and weight > 0:
                work.reached.push_back(target)
            predicted[target] += weight
    if has_full_row:
        work.reached.clear()
        for target in range(m.n_states):
            if predicted[target] > 0:
                work.reached.push_back(target)


cdef inline void branch(
    const Model* m, Belief belief, Py_ssize_t action, Workspace* work
) noexcept nogil:
    """Leave in `branches` a belief for each possible observation, in their order."""
    cdef const Py_ssize_t* starts = m.emissions.starts + action * m.n_states
    cdef Py_ssize_t* slots = work.by_observation.data()
    cdef Entry* room = work.entries.data()
    cdef Py_ssize_t s, k, o, n_kept = 0
    cdef Branch* child
    cdef double weight
    predict(m, belief, action, work)
    for s in work.reached:
        for k in range(starts[s], starts[s + 1]):
            slots[m.emissions.columns[k]] += 1
    work.branches.clear()
    for o in range(m.n_observations):
        if slots[o]:
            work.branches.push_back(Branch(Belief(room, 0), o, 0))
            room += slots[o]
            slots[o] = work.branches.size() - 1
    for s in work.reached:
        for k in range(starts[s], starts[s + 1]):
            weight = work.by_state[s] * m.emissions.weights[k]
            if weight > 0:
                child = &work.branches[slots[m.emissions.columns[k]]]
                child.belief.entries[child.belief.size] = Entry(s, weight)
                child.belief.size += 1
                child.probability += weight
        work.by_state[s] = 0
    for k in range(<Py_ssize_t>work.branches.size()):
        slots[work.branches[k].observation] = 0
        if work.branches[k].belief.size:  # it is empty if all its weights underflowed
            work.branches[n_kept] = work.branches[k]
            n_kept += 1
    work.branches.resize(n_kept)


cdef inline double row_product(Rows rows, Py_ssize_t row, const double* values) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(rows.starts[row], rows.starts[row + 1]):
        total += rows.weights[k] * values[rows.columns[k]]
    return total


cdef inline double arrival_value(
    const Model* m, Py_ssize_t action, Py_ssize_t state, const double** following
) noexcept nogil:
    """Return the worth of arriving in `state`, given the values that follow each observation."""
    cdef Py_ssize_t k, row = action * m.n_states + state
    cdef double total = 0
    for k in range(m.emissions.starts[row], m.emissions.starts[row + 1]):
        total += m.emissions.weights[k] * following[m.emissions.columns[k]][state]
    return total


cdef inline void plan_values(
    const Model* m, Py_ssize_t action, const double* arrivals, Py_ssize_t first, Py_ssize_t count,
    double* values,
) noexcept nogil:
    """Write the worth of `action` in `count` states from `first` on."""
    cdef Py_ssize_t i, row
    for i in range(count):
        row = action * m.n_states + first + i
        values[i] = m.rewards[row] + m.discount * row_product(m.transitions, row, arrivals)
