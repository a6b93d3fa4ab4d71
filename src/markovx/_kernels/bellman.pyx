"""The Bellman backup ``q(s, a) = r(s, a) + discount * P(s, a) . v``, in its few arrangements."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from markovx._kernels.lanes cimport (
    WIDTH,
    fma,
    load,
    splat,
    sum_across,
    vec,
)
from markovx._kernels.memory cimport allocate, doubles, release, span_of


cdef struct Matrix:
    const double* weights
    const int32_t* starts  # NULL if the matrix is dense
    const int32_t* columns


cdef inline int32_t* int32s(object array) except? NULL:
    return <int32_t*>span_of(array, sizeof(int32_t)).data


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


cdef inline double expected(
    const Matrix* matrix, Py_ssize_t state, const double* values, Py_ssize_t n
) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t k
    if matrix.starts == NULL:
        return dense_dot(matrix.weights + state * n, values, n)
    for k in range(matrix.starts[state], matrix.starts[state + 1]):
        total += matrix.weights[k] * values[matrix.columns[k]]
    return total


@cython.final
cdef class Backups:
    cdef object arrays
    cdef Matrix* matrices
    cdef const double* rewards
    cdef Py_ssize_t n_states, n_actions
    cdef double discount

    def __cinit__(self, matrices, rewards, double discount):
        cdef Py_ssize_t a
        self.arrays = matrices, rewards
        self.n_states, self.n_actions = rewards.shape
        self.rewards, self.discount = doubles(rewards), discount
        self.matrices = <Matrix*>allocate(self.n_actions * sizeof(Matrix) // sizeof(double))
        for a, (weights, starts, columns) in enumerate(matrices):
            self.matrices[a] = Matrix(doubles(weights), int32s(starts), int32s(columns))

    def __dealloc__(self):
        release(<double*>self.matrices)

    cdef inline double backup(
        self, Py_ssize_t state, Py_ssize_t action, const double* values
    ) noexcept nogil:
        return self.rewards[state * self.n_actions + action] + self.discount * expected(
            self.matrices + action, state, values, self.n_states
        )

    def q_values(self, values, out, Py_ssize_t first, Py_ssize_t last):
        cdef const double* v = doubles(values)
        cdef double* q = doubles(out)
        cdef Py_ssize_t s, a
        with nogil:
            for s in range(first, last):
                for a in range(self.n_actions):
                    q[s * self.n_actions + a] = self.backup(s, a, v)

    def improve(
        self, values, out, policy, ceilings, double drift, double slack,
        Py_ssize_t first, Py_ssize_t last,
    ):
        cdef const double* v = doubles(values)
        cdef double* backed = doubles(out)
        cdef int32_t* actions = int32s(policy)
        cdef double* all_ceilings = doubles(ceilings)
        cdef double* ceiling
        cdef double q, held, best, low = INFINITY, high = -INFINITY
        cdef Py_ssize_t s, a, incumbent, choice
        with nogil:
            for s in range(first, last):
                ceiling = all_ceilings + s * self.n_actions
                choice = incumbent = actions[s]
                best = held = self.backup(s, incumbent, v)
                ceiling[incumbent] = held - drift
                for a in range(self.n_actions):
                    if ceiling[a] + drift > best and a != incumbent:
                        q = self.backup(s, a, v)
                        ceiling[a] = q - drift
                        choice = a if q > best else choice
                        best = max(best, q)
                actions[s] = choice if best > held + slack else incumbent
                backed[s] = best
                low, high = min(low, best - v[s]), max(high, best - v[s])
        return low, high

    def follow(self, values, out, policy, Py_ssize_t first, Py_ssize_t last):
        cdef const double* v = doubles(values)
        cdef double* backed = doubles(out)
        cdef const int32_t* actions = int32s(policy)
        cdef double q, low = INFINITY, high = -INFINITY
        cdef Py_ssize_t s
        with nogil:
            for s in range(first, last):
                backed[s] = q = self.backup(s, actions[s], v)
                low, high = min(low, q - v[s]), max(high, q - v[s])
        return low, high
