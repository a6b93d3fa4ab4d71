"""Sums over the components of mixtures, with the states across the lanes.

A step's densities lie component by component without padding, so a vector of states may run into
the next component. Its spare lanes have a log weight of -inf. `mixture.pyi` documents the calls.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.string cimport memcpy

from markovx._kernels.lanes cimport (
    WIDTH,
    enter_float_mode,
    float_mode,
    larger,
    leave_float_mode,
    load,
    load_within,
    splat,
    store,
    store_within,
    vec,
)
from markovx._kernels.memory cimport allocate, doubles, release


cdef extern from "lanes.h" namespace "xsimd" nogil:
    vec exp(vec x)
    vec log(vec x)


cdef struct Model:
    Py_ssize_t n_components
    Py_ssize_t n_states
    Py_ssize_t stride
    const double* log_weights  # (components, stride)


cdef inline vec relative_terms(
    Model m, const double* densities, Py_ssize_t room, Py_ssize_t column, double* terms, vec* top
) noexcept nogil:
    """Write each weighted density over the largest, whose log is `top`, and return their sum."""
    cdef Py_ssize_t k, at
    cdef vec term, total = splat(0), largest = splat(-DBL_MAX)
    for k in range(m.n_components):
        at = k * m.n_states + column
        term = load_within(densities + at, room - at) + load(m.log_weights + k * m.stride + column)
        store(terms + k * WIDTH, term)
        largest = larger(largest, term)
    for k in range(m.n_components):
        term = exp(load(terms + k * WIDTH) - largest)
        store(terms + k * WIDTH, term)
        total = total + term
    top[0] = largest
    return total


cdef void mix(
    Model m, const double* densities, Py_ssize_t n_steps, Py_ssize_t width, double* out,
    double* terms,
) noexcept nogil:
    cdef Py_ssize_t t, v
    cdef vec total, top = splat(0)
    for t in range(n_steps):
        for v in range(m.stride // WIDTH):
            total = relative_terms(
                m, densities + t * width, (n_steps - t) * width, v * WIDTH, terms, &top
            )
            store(out + t * m.stride + v * WIDTH, top + log(total))


cdef void share(
    Model m, const double* densities, Py_ssize_t n_steps, Py_ssize_t width,
    const double* posteriors, double* out, double* terms,
) noexcept nogil:
    cdef Py_ssize_t t, v, k, at, column, n = m.n_states
    cdef vec total, scale, top = splat(0)
    for t in range(n_steps):
        for v in range(m.stride // WIDTH):
            column = v * WIDTH
            total = relative_terms(
                m, densities + t * width, (n_steps - t) * width, column, terms, &top
            )
            at = t * n + column
            # The total is at least 1, unless the state is impossible and it is 0.
            scale = load_within(posteriors + at, n_steps * n - at) / larger(total, splat(1))
            for k in range(m.n_components):
                at = (t * m.n_components + k) * n + column
                store_within(out + at, load(terms + k * WIDTH) * scale, n - column)


@cython.final
cdef class Mixer:
    cdef Model model
    cdef double* log_weights

    def __cinit__(self, const double[:, ::1] log_weights, Py_ssize_t n_states):
        self.log_weights = allocate(log_weights.size)
        memcpy(self.log_weights, &log_weights[0, 0], log_weights.size * sizeof(double))
        self.model = Model(log_weights.shape[0], n_states, log_weights.shape[1], self.log_weights)

    def __dealloc__(self):
        release(self.log_weights)

    def mix(self, densities, out):
        self.run(densities, NULL, doubles(out))

    def share(self, densities, posteriors, out):
        self.run(densities, doubles(posteriors), doubles(out))

    cdef run(self, densities, const double* posteriors, double* out):
        cdef const double* logs = doubles(densities)
        cdef Py_ssize_t n_steps = densities.shape[0], width = densities.shape[1]
        cdef double* terms = allocate(self.model.n_components * WIDTH)
        cdef float_mode callers
        with nogil:
            callers = enter_float_mode()
            if posteriors:
                share(self.model, logs, n_steps, width, posteriors, out, terms)
            else:
                mix(self.model, logs, n_steps, width, out, terms)
            leave_float_mode(callers)
            release(terms)
