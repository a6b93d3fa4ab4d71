"""Filtering and fixed-lag smoothing, a step at a time. `stream.pyi` documents the calls.

Every weight is WIDE: a stream cannot go back and redo a step that turns out to have underflowed.
`markovx/hmm/stream.py` gives the mathematics.
"""

cimport cython
from libc.math cimport INFINITY, M_LN2

import numpy as np

from markovx._kernels.lanes cimport (
    WIDTH,
    enter_float_mode,
    float_mode,
    larger,
    leave_float_mode,
    max_across,
    splat,
    store_within,
    vec,
)
from markovx._kernels.memory cimport Span, doubles, indices, span_of
from markovx._kernels.propagate cimport Kind, Matrix, propagate
from markovx._kernels.weights cimport (
    LEAST_EXPONENT,
    NO_EXPONENT,
    WIDE,
    Array,
    advanced,
    from_logs,
    log_at,
    plain,
    plus,
    plus_across,
    plus_product,
    read,
    tidied,
    times,
    weight,
    write,
    zero,
)


cdef void move(
    const Matrix* m, Array rows, Array out, Py_ssize_t n_rows, Array spare
) noexcept nogil:
    propagate(WIDE, m[0], rows, out, n_rows, spare)


cdef void multiply(
    Array rows, Array factors, Array out, Py_ssize_t n_rows, Py_ssize_t stride
) noexcept nogil:
    """Multiply each row by the same factors, state by state."""
    cdef Py_ssize_t r, v, at
    cdef weight x
    for r in range(n_rows):
        for v in range(stride // WIDTH):
            at = r * stride + v * WIDTH
            x = times(WIDE, read(WIDE, rows, at), read(WIDE, factors, v * WIDTH))
            write(WIDE, out, at, tidied(WIDE, x))


cdef inline weight sum_of(Array row, Py_ssize_t stride) noexcept nogil:
    cdef weight total = read(WIDE, row, 0)
    cdef Py_ssize_t v
    for v in range(1, stride // WIDTH):
        total = plus(WIDE, total, read(WIDE, row, v * WIDTH))
    return plus_across(WIDE, total)


cdef inline double top_exponent(Array row, Py_ssize_t stride) noexcept nogil:
    cdef vec top = splat(-INFINITY)
    cdef Py_ssize_t v
    for v in range(stride // WIDTH):
        top = larger(top, read(WIDE, row, v * WIDTH).exponent)
    return max_across(top).first()


cdef inline void rescale(Array row, double exponent, Array out, Py_ssize_t stride) noexcept nogil:
    """Divide by 2**exponent."""
    cdef Py_ssize_t i
    for i in range(stride):
        out.values[i], out.exponents[i] = row.values[i], row.exponents[i] - exponent


@cython.final
cdef class Window:
    cdef Py_ssize_t n_states, stride, lag
    cdef bint keeps_products
    cdef Matrix forward, backward
    cdef Array initial, ones, spare
    cdef Array scratch[2]
    # Rings, in which step t has slot t % (lag + 1).
    cdef Array filters, emissions, to_pivot
    cdef Array from_pivot
    cdef Py_ssize_t pivot
    cdef readonly Py_ssize_t n_steps
    cdef double log_scale, log_scale_error  # taken out of the newest filter; a compensated sum
    cdef object history  # the filters, then the emissions
    cdef list owned

    def __cinit__(self, layouts, log_initial, Py_ssize_t lag, bint keeps_products):
        self.n_states, self.stride = layouts.n_states, layouts.stride
        self.lag, self.keeps_products, self.owned = lag, keeps_products, []
        self.forward = self.bind(layouts.forward())
        if lag:
            self.backward = self.bind(layouts.backward())
        self.initial, self.ones = self.convert(log_initial), self.convert(layouts.log_ones)
        self.filters = self.zeros(2 * (lag + 1))
        self.emissions = advanced(self.filters, (lag + 1) * self.stride)
        self.history = self.owned[len(self.owned) - 1][:, 1:2 * lag + 3, :self.n_states]
        self.spare = self.zeros(2 * WIDTH)
        for i in range(2):
            self.scratch[i] = self.zeros(self.stride if keeps_products else 1)
        if keeps_products:
            self.to_pivot = self.zeros((lag + 1) * self.stride)
            self.from_pivot = self.zeros(self.stride)
        self.pivot = -1

    cdef Array zeros(self, Py_ssize_t n_rows) except *:
        """Return rows with a guard on either side, which banded matrices read and multiply by 0."""
        planes = np.ones((2, n_rows + 2, self.stride))
        planes[1] = NO_EXPONENT
        self.owned.append(planes)
        return advanced(Array(doubles(planes[0]), doubles(planes[1])), self.stride)

    cdef Array convert(self, logs) except *:
        cdef Span given = span_of(logs, sizeof(double))
        cdef Array weights = self.zeros(given.size // self.stride + 1)
        cdef float_mode callers = enter_float_mode()
        from_logs(WIDE, <double*>given.data, given.size // WIDTH, WIDTH, weights, NULL)
        leave_float_mode(callers)
        return weights

    cdef Matrix bind(self, layout) except *:
        cdef Matrix m
        self.owned += [layout.starts, layout.sources]
        m.kind, m.n_states, m.stride = <Kind><int>layout.kind, self.n_states, self.stride
        m.starts, m.sources = indices(layout.starts), indices(layout.sources)
        m.weights, m.step_size = self.convert(layout.logs), 0
        return m

    cdef inline Array row(self, Array ring, Py_ssize_t t) noexcept:
        return advanced(ring, t % (self.lag + 1) * self.stride)

    cdef inline Array product(self, Py_ssize_t t) noexcept:
        """Row j has the weight of the steps after t up to the pivot, ending in state j."""
        return advanced(self.to_pivot, t % (self.lag + 1) * self.stride * self.stride)

    cdef bint absorb(self, const double* logs) noexcept:
        """Add a step to the rings, unless it is impossible."""
        cdef Array joint = self.scratch[0], emitted = self.scratch[1], predicted = self.initial
        cdef Py_ssize_t t = self.n_steps
        cdef double shift, top, term, total
        from_logs(WIDE, logs, 1, self.stride, emitted, &shift)
        if t:
            predicted = joint
            move(&self.forward, self.row(self.filters, t - 1), predicted, 1, self.spare)
        multiply(predicted, emitted, joint, 1, self.stride)
        top = top_exponent(joint, self.stride)
        term = shift + top * M_LN2 - self.log_scale_error
        total = self.log_scale + term
        if top < LEAST_EXPONENT or total == -INFINITY:
            return False
        self.log_scale, self.log_scale_error = total, (total - self.log_scale) - term
        rescale(joint, top, self.row(self.filters, t), self.stride)
        rescale(emitted, top, self.row(self.emissions, t), self.stride)
        self.n_steps += 1
        return True

    cdef void step_back(self, Py_ssize_t t, Array rows, Array out, Py_ssize_t n_rows) noexcept:
        """Turn weights of what follows step t into those of what follows step t - 1."""
        multiply(rows, self.row(self.emissions, t), self.scratch[0], n_rows, self.stride)
        move(&self.backward, self.scratch[0], out, n_rows, self.spare)

    cdef void set_identity(self, Array rows) noexcept:
        cdef Py_ssize_t i, j, at
        for i in range(self.n_states):
            for j in range(self.stride):
                at = i * self.stride + j
                rows.values[at], rows.exponents[at] = 1, 0 if i == j else NO_EXPONENT

    cdef void set_pivot(self, Py_ssize_t pivot) noexcept:
        cdef Py_ssize_t t
        self.pivot = pivot
        self.set_identity(self.from_pivot)
        self.set_identity(self.product(pivot))
        for t in range(pivot, self.n_steps - 1 - self.lag, -1):
            self.step_back(t, self.product(t), self.product(t - 1), self.n_states)

    cdef void extend(self, Py_ssize_t t) noexcept:
        """Add step t to the product of the steps after the pivot."""
        cdef Array moved = self.scratch[0]
        move(&self.forward, self.from_pivot, moved, self.n_states, self.spare)
        multiply(moved, self.row(self.emissions, t), self.from_pivot, self.n_states, self.stride)

    cdef Array future_by_products(self, Py_ssize_t t) noexcept:
        cdef Array future = self.scratch[1], columns = self.product(t)
        cdef Py_ssize_t j, v
        cdef weight onward, total
        if t > self.pivot:
            self.set_pivot(self.n_steps - 1)
        else:
            self.extend(self.n_steps - 1)
        for j in range(self.n_states):
            onward = sum_of(advanced(self.from_pivot, j * self.stride), self.stride)
            for v in range(self.stride // WIDTH):
                total = read(WIDE, future, v * WIDTH) if j else zero(WIDE)
                total = plus_product(
                    WIDE, total, onward, read(WIDE, columns, j * self.stride + v * WIDTH)
                )
                write(WIDE, future, v * WIDTH, total)
        return future

    cdef void sweep_back(self, Py_ssize_t first, Py_ssize_t count, double* out) noexcept:
        """Write the probabilities of `count` steps from `first` on."""
        cdef Array future = self.ones
        cdef Py_ssize_t t
        for t in range(self.n_steps - 1, first - 1, -1):
            if t < first + count:
                self.write_probabilities(t, future, out + (t - first) * self.n_states)
            if t > first:
                self.step_back(t, future, self.scratch[1], 1)
                future = self.scratch[1]

    cdef void write_probabilities(self, Py_ssize_t t, Array future, double* out) noexcept:
        cdef Array joint = self.scratch[0]
        cdef Py_ssize_t v
        cdef vec shares
        multiply(self.row(self.filters, t), future, joint, 1, self.stride)
        cdef weight total = sum_of(joint, self.stride)
        for v in range(self.stride // WIDTH):
            shares = plain(WIDE, read(WIDE, joint, v * WIDTH), total.exponent) / total.value
            store_within(out + v * WIDTH, shares, self.n_states - v * WIDTH)

    def update(self, log_emissions, out):
        cdef const double* logs = doubles(log_emissions)
        cdef double* shares = doubles(out)
        cdef Py_ssize_t t = self.n_steps - self.lag
        cdef float_mode callers = enter_float_mode()
        cdef bint possible = self.absorb(logs)
        if possible and t >= 0:
            if self.keeps_products:
                self.write_probabilities(t, self.future_by_products(t), shares)
            else:
                self.sweep_back(t, 1, shares)
        leave_float_mode(callers)
        return possible

    def latest(self, out):
        cdef Span shares = span_of(out, sizeof(double))
        cdef Py_ssize_t count = shares.size // self.n_states
        cdef float_mode callers = enter_float_mode()
        self.sweep_back(self.n_steps - count, count, <double*>shares.data)
        leave_float_mode(callers)

    def log_likelihood(self):
        if self.n_steps == 0:
            return 0.0
        cdef float_mode callers = enter_float_mode()
        cdef Array newest = self.row(self.filters, self.n_steps - 1)
        write(WIDE, self.scratch[0], 0, sum_of(newest, self.stride))
        leave_float_mode(callers)
        return self.log_scale + (log_at(WIDE, self.scratch[0], 0) - self.log_scale_error)

    def save(self):
        return self.history.copy(), self.n_steps, self.pivot, self.log_scale, self.log_scale_error

    def restore(self, saved):
        cdef Py_ssize_t t, pivot
        self.history[...], self.n_steps, pivot, self.log_scale, self.log_scale_error = saved
        cdef float_mode callers = enter_float_mode()
        if self.keeps_products and pivot >= 0:
            self.set_pivot(pivot)
            for t in range(pivot + 1, self.n_steps):
                self.extend(t)
        leave_float_mode(callers)
