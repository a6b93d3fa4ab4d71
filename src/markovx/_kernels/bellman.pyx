"""The Bellman backup ``q(s, a) = r(s, a) + discount * P(s, a) . v``, in its few arrangements."""

import numpy as np

cimport cython
from libc.float cimport FLT_EPSILON, FLT_MAX, FLT_MIN
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from markovx._kernels.actions cimport Matrix, int32s, matrices_of, prefetch
from markovx._kernels.lanes cimport (
    WIDTH,
    enter_float_mode,
    float_mode,
    fma,
    leave_float_mode,
    load,
    splat,
    sum_across,
    vec,
)
from markovx._kernels.memory cimport allocate, doubles, indices, release, span_of

# Dividing by a smaller chance of leaving a state would mostly magnify rounding.
cdef double LEAST_LEAK = 1e-9
# A state whose successors are staler than this is swept against the flow, and gets no foresight.
cdef double MOST_STALE = 0.35


cdef enum:
    BLOCK = 2048
    AHEAD = 16  # rows between asking memory for one and using it


cdef struct Pair:
    int32_t state
    int32_t action


cdef inline float* floats(object array) except? NULL:
    return <float*>span_of(array, sizeof(float)).data


cdef inline float rounded_up(double x) noexcept nogil:
    """Return a float that is no less than x, and is -inf only if x is."""
    cdef double within = max(x, -FLT_MAX)
    return <float>(x if x == -INFINITY else within + fabs(within) * FLT_EPSILON + FLT_MIN)


cdef inline void fetch_bounds(const Matrix* matrix, Py_ssize_t state) noexcept nogil:
    if matrix.starts != NULL:
        prefetch(matrix.starts + state)


cdef inline void fetch(const Matrix* matrix, Py_ssize_t state) noexcept nogil:
    """Ask for a sparse row early: a policy's rows are too scattered for the CPU to foresee."""
    if matrix.starts != NULL:
        prefetch(matrix.weights + matrix.starts[state])
        prefetch(matrix.weights + matrix.starts[state] + 8)
        prefetch(matrix.weights + matrix.starts[state + 1] - 1)
        prefetch(matrix.columns + matrix.starts[state])
        prefetch(matrix.columns + matrix.starts[state + 1] - 1)


cdef double dense_dot(const double* row, const double* values, Py_ssize_t n) noexcept nogil:
    cdef vec a = splat(0), b = splat(0), c = splat(0), d = splat(0)
    cdef double rest = 0
    cdef Py_ssize_t j = 0
    while j + 4 * WIDTH <= n:
        a = fma(load(row + j), load(values + j), a)
        b = fma(load(row + j + WIDTH), load(values + j + WIDTH), b)
        c = fma(load(row + j + 2 * WIDTH), load(values + j + 2 * WIDTH), c)
        d = fma(load(row + j + 3 * WIDTH), load(values + j + 3 * WIDTH), d)
        j += 4 * WIDTH
    while j + WIDTH <= n:
        a = fma(load(row + j), load(values + j), a)
        j += WIDTH
    while j < n:
        rest += row[j] * values[j]
        j += 1
    return sum_across((a + b) + (c + d)).first() + rest


cdef inline double sparse_dot(
    const double* weights, const int32_t* columns, Py_ssize_t start, Py_ssize_t end,
    const double* values,
) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(start, end):
        total += weights[k] * values[columns[k]]
    return total


cdef inline double expected(
    const Matrix* matrix, Py_ssize_t state, const double* values, Py_ssize_t n
) noexcept nogil:
    if matrix.starts == NULL:
        return dense_dot(matrix.weights + state * n, values, n)
    return sparse_dot(
        matrix.weights, matrix.columns, matrix.starts[state], matrix.starts[state + 1], values
    )


@cython.final
cdef class Backups:
    cdef object arrays
    cdef vector[Matrix] matrices
    cdef const double* rewards
    cdef Py_ssize_t n_states, n_actions
    cdef double discount

    def __cinit__(self, matrices, rewards, double discount):
        self.arrays = matrices, rewards
        self.n_states, self.n_actions = rewards.shape
        self.rewards, self.discount = doubles(rewards), discount
        self.matrices = matrices_of(matrices)

    cdef inline double backup(
        self, Py_ssize_t state, Py_ssize_t action, const double* values
    ) noexcept nogil:
        return self.rewards[state * self.n_actions + action] + self.discount * expected(
            self.matrices.data() + action, state, values, self.n_states
        )

    def q_values(self, values, out, Py_ssize_t first, Py_ssize_t last):
        cdef const double* v = doubles(values)
        cdef double* q = doubles(out)
        cdef Py_ssize_t s, a
        with nogil:
            for s in range(first, last):
                for a in range(self.n_actions):
                    q[s * self.n_actions + a] = self.backup(s, a, v)

    def start(self, out, policy, ceilings, Py_ssize_t first, Py_ssize_t last):
        cdef double* best = doubles(out)
        cdef int32_t* actions = int32s(policy)
        cdef float* ceiling = floats(ceilings)
        cdef const double* rewards
        cdef double top
        cdef Py_ssize_t s, a, choice
        with nogil:
            for s in range(first, last):
                rewards, top, choice = self.rewards + s * self.n_actions, -INFINITY, 0
                for a in range(self.n_actions):
                    top = max(top, rewards[a])
                for a in reversed(range(self.n_actions)):
                    choice = a if rewards[a] == top else choice
                best[s], actions[s] = top, choice
            if ceiling:
                for s in range(first * self.n_actions, last * self.n_actions):
                    ceiling[s] = rounded_up(self.rewards[s])

    def challenge(
        self, values, out, policy, ceilings, double drift, double slack,
        Py_ssize_t first, Py_ssize_t last,
    ):
        cdef const double* v = doubles(values)
        cdef double* backed = doubles(out)
        cdef int32_t* actions = int32s(policy)
        cdef float* ceiling = floats(ceilings)
        cdef Py_ssize_t n_actions = self.n_actions
        cdef Pair* rivals = <Pair*>allocate(BLOCK + n_actions)
        cdef double q, low = INFINITY, high = -INFINITY
        cdef Py_ssize_t s, a, i, n_rivals, stop = first
        cdef float* own
        cdef float bar
        with nogil:
            while stop < last:
                # Rivals are listed first, so that their rows can be fetched ahead.
                n_rivals = 0
                while stop < last and n_rivals < BLOCK:
                    s, own = stop, ceiling + stop * n_actions
                    bar = -rounded_up(drift - backed[s])
                    for a in range(n_actions):
                        rivals[n_rivals] = Pair(s, a)
                        n_rivals += (own[a] > bar) & (a != actions[s])
                    own[actions[s]] = rounded_up(backed[s] - drift)
                    stop += 1
                for i in range(n_rivals):
                    if i + 2 * AHEAD < n_rivals:
                        s, a = rivals[i + 2 * AHEAD].state, rivals[i + 2 * AHEAD].action
                        prefetch(self.rewards + s * n_actions + a)
                        fetch_bounds(self.matrices.data() + a, s)
                        fetch(&self.matrices[rivals[i + AHEAD].action], rivals[i + AHEAD].state)
                    s, a = rivals[i].state, rivals[i].action
                    q = self.backup(s, a, v)
                    ceiling[s * n_actions + a] = rounded_up(q - drift)
                    actions[s] = a if q > backed[s] + slack else actions[s]
                    backed[s] = max(backed[s], q)
            release(<double*>rivals)
            for s in range(first, last):
                low, high = min(low, backed[s] - v[s]), max(high, backed[s] - v[s])
        return low, high

    def improve(self, values, out, policy, double slack, Py_ssize_t first, Py_ssize_t last):
        cdef const double* v = doubles(values)
        cdef double* backed = doubles(out)
        cdef int32_t* actions = int32s(policy)
        cdef double held, low = INFINITY, high = -INFINITY
        cdef Py_ssize_t s
        with nogil:
            for s in range(first, last):
                backed[s] = self.choose(s, v, slack, actions + s, &held)
                low, high = min(low, backed[s] - v[s]), max(high, backed[s] - v[s])
        return low, high

    def relax(self, values, policy, double offset, double slack, bint backward):
        cdef double* v = doubles(values)
        cdef int32_t* actions = int32s(policy)
        cdef double held, change, most = 0
        cdef Py_ssize_t i, s
        cdef float_mode callers
        with nogil:
            callers = enter_float_mode()
            for i in range(self.n_states):
                s = self.n_states - 1 - i if backward else i
                self.choose(s, v, slack, actions + s, &held)
                change = held - offset - v[s]
                most = max(most, fabs(change))
                v[s] += change * self.repeats(s, actions[s])
            leave_float_mode(callers)
        return most

    cdef inline double choose(
        self, Py_ssize_t state, const double* values, double slack, int32_t* action, double* held
    ) noexcept nogil:
        """Return the best backup. Switch to it if it gains over `slack`, and write the one held."""
        cdef double q, own = 0, best = -INFINITY
        cdef Py_ssize_t a, choice = 0
        for a in range(self.n_actions):
            q = self.backup(state, a, values)
            own = q if a == action[0] else own
            choice = a if q > best else choice
            best = max(best, q)
        if best > own + slack:
            action[0], own = choice, best
        held[0] = own
        return best

    cdef inline double repeats(self, Py_ssize_t state, Py_ssize_t action) noexcept nogil:
        """Return the discounted number of steps before a state is left, or 1 if that is huge."""
        cdef const Matrix* matrix = self.matrices.data() + action
        cdef double stay = 0
        cdef Py_ssize_t k
        if matrix.starts == NULL:
            stay = matrix.weights[state * self.n_states + state]
        else:
            for k in range(matrix.starts[state], matrix.starts[state + 1]):
                if matrix.columns[k] == state:
                    stay = matrix.weights[k]
        stay *= self.discount
        return 1 / (1 - stay) if 0 < stay < 1 - LEAST_LEAK else 1


@cython.final
cdef class PolicyRows:
    """Each state has room for its longest sparse row, so a change of action copies one row."""

    cdef Backups backups
    cdef object arrays
    cdef const int32_t* starts
    cdef int32_t* ends
    cdef int32_t* actions
    cdef int32_t* columns
    cdef double* weights
    cdef double* rewards

    def __cinit__(self, Backups backups, starts):
        cdef Py_ssize_t n = backups.n_states, room = 0 if starts is None else starts[n]
        self.backups, self.starts = backups, int32s(starts)
        self.arrays = (
            np.empty(n, np.int32), np.full(n, -1, np.int32), np.empty(room, np.int32),
            np.empty(room), np.empty(n), starts,
        )
        self.ends, self.actions = int32s(self.arrays[0]), int32s(self.arrays[1])
        self.columns, self.weights = int32s(self.arrays[2]), doubles(self.arrays[3])
        self.rewards = doubles(self.arrays[4])

    def take_up(self, policy, Py_ssize_t first, Py_ssize_t last):
        cdef const int32_t* wanted = int32s(policy)
        cdef const Matrix* matrices = self.backups.matrices.data()
        cdef Py_ssize_t s, k, a, end
        with nogil:
            for s in range(first, last):
                if s + AHEAD < last and wanted[s + AHEAD] != self.actions[s + AHEAD]:
                    fetch(matrices + wanted[s + AHEAD], s + AHEAD)
                if wanted[s] == self.actions[s]:
                    continue
                self.actions[s] = a = wanted[s]
                self.rewards[s] = self.backups.rewards[s * self.backups.n_actions + a]
                if self.starts:
                    end = self.starts[s]
                    for k in range(matrices[a].starts[s], matrices[a].starts[s + 1]):
                        self.weights[end] = matrices[a].weights[k]
                        self.columns[end] = matrices[a].columns[k]
                        end += 1
                    self.ends[s] = end

    def follow(self, values, out, Py_ssize_t first, Py_ssize_t last):
        cdef const double* v = doubles(values)
        cdef double* backed = doubles(out)
        cdef double q, low = INFINITY, high = -INFINITY, discount = self.backups.discount
        cdef Py_ssize_t s
        with nogil:
            for s in range(first, last):
                if self.starts:
                    q = self.rewards[s] + discount * sparse_dot(
                        self.weights, self.columns, self.starts[s], self.ends[s], v
                    )
                else:
                    q = self.backups.backup(s, self.actions[s], v)
                backed[s] = q
                low, high = min(low, q - v[s]), max(high, q - v[s])
        return low, high


@cython.final
cdef class OrderedPolicy:
    """The rows of one policy, renumbered and copied so that a sweep reads memory in order."""

    cdef Backups backups
    cdef object arrays
    cdef int32_t* ranks
    cdef int32_t* lengths
    cdef int32_t* columns
    cdef double* weights
    cdef double* rewards
    cdef double* stays

    def __cinit__(self, Backups backups, Py_ssize_t room):
        cdef Py_ssize_t n = backups.n_states
        self.backups = backups
        self.arrays = (
            np.empty(n, np.int32), np.empty(n, np.int32), np.empty(room + 1, np.int32),
            np.empty(room + 1), np.empty(n), np.empty(n),
        )
        self.ranks, self.lengths = int32s(self.arrays[0]), int32s(self.arrays[1])
        self.columns, self.weights = int32s(self.arrays[2]), doubles(self.arrays[3])
        self.rewards, self.stays = doubles(self.arrays[4]), doubles(self.arrays[5])

    def arrange(self, policy, order, double offset, double foresight):
        cdef const int32_t* actions = int32s(policy)
        cdef const Py_ssize_t* states = indices(order)
        cdef const Matrix* matrices = self.backups.matrices.data()
        cdef const Matrix* matrix
        cdef Py_ssize_t i, k, s, rank, first, end = 0
        cdef Py_ssize_t n = self.backups.n_states, n_actions = self.backups.n_actions
        cdef double weight, stay, stale, gain, discount = self.backups.discount
        with nogil:
            for i in range(n):
                self.ranks[states[i]] = i
            for i in range(n):
                if i + 2 * AHEAD < n:
                    s = states[i + 2 * AHEAD]
                    fetch_bounds(matrices + actions[s], s)
                    prefetch(self.backups.rewards + s * n_actions + actions[s])
                    s = states[i + AHEAD]
                    fetch(matrices + actions[s], s)
                s, first, stay, stale = states[i], end, 0, 0
                matrix = matrices + actions[s]
                for k in range(matrix.starts[s], matrix.starts[s + 1]):
                    rank, weight = self.ranks[matrix.columns[k]], discount * matrix.weights[k]
                    self.columns[end], self.weights[end] = rank, weight
                    end += rank != i
                    stay += weight * (rank == i)
                    stale += weight * (rank > i)
                gain = 1 - stay - foresight * stale * (stale < MOST_STALE * (1 - stay))
                gain = 1 / gain if gain > LEAST_LEAK else 1
                for k in range(first, end):
                    self.weights[k] *= gain
                self.lengths[i] = end - first
                self.rewards[i] = gain * (self.backups.rewards[s * n_actions + actions[s]] - offset)
                self.stays[i] = 1 - gain * (1 - stay)

    def sweep(self, values):
        cdef double* v = doubles(values)
        cdef const int32_t* columns = self.columns
        cdef const double* weights = self.weights
        cdef double total, most = 0
        cdef Py_ssize_t i, k
        cdef float_mode callers
        with nogil:
            callers = enter_float_mode()
            for i in range(self.backups.n_states):
                total = self.rewards[i] + self.stays[i] * v[i]
                for k in range(self.lengths[i]):
                    total += weights[k] * v[columns[k]]
                weights += self.lengths[i]
                columns += self.lengths[i]
                most = max(most, fabs(total - v[i]))
                v[i] = total
            leave_float_mode(callers)
        return most
