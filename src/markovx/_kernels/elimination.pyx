"""Factors an absorbing system front by front, and solves with the factors.

This is the multifrontal method (Duff and Reid, 1983). A front holds some pivots and their border:
the later states that they touch. What elimination leaves among the border waits on a stack for
the front of its first state. `elimination.pyi` documents the calls.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport isfinite
from libc.stdint cimport int32_t
from libc.string cimport memmove
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from markovx._kernels.fronts cimport PANEL, eliminate_panel, real, wide
from markovx._kernels.lanes cimport (
    WIDTH, enter_float_mode, float_mode, leave_float_mode, padded, underflowed,
)
from markovx._kernels.memory cimport doubles, indices, span_of

import numpy as np

ctypedef fused number:
    double
    wide

cdef enum:
    LARGE_FRONT = 256  # from this size on, a panel takes long enough to look at Ctrl-C after it


cdef struct Edges:
    const Py_ssize_t* starts
    const int32_t* ends
    const double* weights


cdef struct Fronts:
    Py_ssize_t count
    const Py_ssize_t* bounds  # front s eliminates the steps bounds[s]:bounds[s + 1]
    const Py_ssize_t* border_starts
    int32_t* borders
    const Py_ssize_t* offsets  # of its pivots' rows, and after them its border's columns


cdef struct System:
    Edges outgoing
    Edges incoming
    const double* dense
    const double* leaks
    const int32_t* order
    const int32_t* rank


cdef inline int32_t* nodes(object array) except? NULL:
    return <int32_t*>span_of(array, sizeof(int32_t)).data


cdef Edges edges_of(arrays) except *:
    starts, ends, weights = arrays
    return Edges(indices(starts), nodes(ends), doubles(weights))


cdef inline Py_ssize_t border_size(const Fronts* fronts, Py_ssize_t s) noexcept nogil:
    return fronts.border_starts[s + 1] - fronts.border_starts[s]


cdef void find_border(
    const Fronts* fronts, const System* system, Py_ssize_t s, const Py_ssize_t* children,
    Py_ssize_t n_children, int32_t* places, int32_t* seen,
) noexcept nogil:
    """List the border of front s in order, and note the place in the front of each state."""
    cdef Py_ssize_t first = fronts.bounds[s], last = fronts.bounds[s + 1], count = 0, i, k, side
    cdef int32_t* border = fronts.borders + fronts.border_starts[s]
    cdef const Edges* edges
    cdef int32_t j
    for k in range(n_children):
        for i in range(fronts.border_starts[children[k]], fronts.border_starts[children[k] + 1]):
            j = fronts.borders[i]
            if j >= last and seen[j] != last:
                seen[j], border[count] = last, j
                count += 1
    for k in range(first, last):
        places[k] = k - first
        for side in range(2):
            edges = &system.incoming if side else &system.outgoing
            for i in range(edges.starts[system.order[k]], edges.starts[system.order[k] + 1]):
                j = system.rank[edges.ends[i]]
                if j >= last and seen[j] != last:
                    seen[j], border[count] = last, j
                    count += 1
    sort(border, border + count)
    for i in range(count):
        places[border[i]] = last - first + i


cdef void place_edges(
    real* front, const Edges* edges, const System* system, Py_ssize_t k, const int32_t* places,
    Py_ssize_t own_pitch, Py_ssize_t other_pitch,
) noexcept nogil:
    """Copy the weights between step k and later steps."""
    cdef Py_ssize_t i, j
    for i in range(edges.starts[system.order[k]], edges.starts[system.order[k] + 1]):
        j = system.rank[edges.ends[i]]
        if j > k:
            front[places[k] * own_pitch + places[j] * other_pitch] = edges.weights[i]


cdef void add_remainder(
    real* front, Py_ssize_t size, Py_ssize_t stride, const real* remainder,
    const int32_t* border, Py_ssize_t count, const int32_t* places,
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef real* row
    for i in range(count):
        row = front + places[border[i]] * stride
        for j in range(count):
            row[places[border[j]]] = row[places[border[j]]] + remainder[j]
        row[size] = row[size] + remainder[count]
        remainder += count + 1


cdef void pack(real* front, Py_ssize_t size, Py_ssize_t stride, Py_ssize_t n_pivots) noexcept nogil:
    """Keep only the pivots' rows and columns, end to end."""
    cdef real* packed = front
    cdef Py_ssize_t i, kept
    for i in range(size):
        kept = size if i < n_pivots else n_pivots
        memmove(packed, front + i * stride, kept * sizeof(real))
        packed += kept


cdef int factor(real* values, const Fronts* fronts, const System* system) except -1 nogil:
    cdef Py_ssize_t n = fronts.bounds[fronts.count], s, i, j, k, first, n_pivots, size, stride
    cdef Py_ssize_t count, n_children
    cdef vector[int32_t] places, seen
    cdef vector[Py_ssize_t] waiting
    cdef vector[real] stack
    cdef real* front
    places.resize(n)
    seen.resize(n)
    for s in range(fronts.count):
        first, n_pivots = fronts.bounds[s], fronts.bounds[s + 1] - fronts.bounds[s]
        size = n_pivots + border_size(fronts, s)
        front, stride = values + fronts.offsets[s], padded(size + WIDTH)
        for i in range(size * stride):
            front[i] = 0
        n_children = 0
        while n_children < <Py_ssize_t>waiting.size():
            k = waiting[waiting.size() - 1 - n_children]
            if fronts.borders[fronts.border_starts[k]] >= first + n_pivots:
                break
            n_children += 1
        if system.dense:
            for i in range(n):
                for j in range(n):
                    front[i * stride + j] = system.dense[i * n + j]
        else:
            find_border(
                fronts, system, s, waiting.data() + waiting.size() - n_children, n_children,
                places.data(), seen.data(),
            )
            for k in range(first, first + n_pivots):
                place_edges(front, &system.outgoing, system, k, places.data(), stride, 1)
                place_edges(front, &system.incoming, system, k, places.data(), 1, stride)
        for i in range(n_pivots):
            front[i * stride + size] = system.leaks[system.order[first + i]]
        for _ in range(n_children):
            count = border_size(fronts, waiting.back())
            k = stack.size() - count * (count + 1)
            add_remainder(
                front, size, stride, stack.data() + k,
                fronts.borders + fronts.border_starts[waiting.back()], count, places.data(),
            )
            stack.resize(k)
            waiting.pop_back()
        for k in range((n_pivots + PANEL - 1) // PANEL):
            eliminate_panel(front, size, stride, k * PANEL, min((k + 1) * PANEL, n_pivots))
            if size >= LARGE_FRONT:
                with gil:
                    PyErr_CheckSignals()
        for i in range(n_pivots, size):
            stack.insert(stack.end(), front + i * stride + n_pivots, front + i * stride + size + 1)
        if size > n_pivots:
            waiting.push_back(s)
        pack(front, size, stride, n_pivots)
    return 0


cdef inline number dot(const real* row, const number* x, Py_ssize_t count) noexcept nogil:
    cdef number even = 0, odd = 0
    cdef Py_ssize_t j
    for j in range(count // 2):
        even = even + <number>row[2 * j] * x[2 * j]
        odd = odd + <number>row[2 * j + 1] * x[2 * j + 1]
    if count % 2:
        even = even + <number>row[count - 1] * x[count - 1]
    return even + odd


cdef inline void spread(const real* row, number* x, Py_ssize_t count, number share) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        x[j] = x[j] + <number>row[j] * share


cdef void substitute(
    const real* values, const Fronts* fronts, number* x, number* local, bint left
) noexcept nogil:
    """Solve in place: forward through the fronts and then back, each on a `local` copy."""
    cdef Py_ssize_t turn, s, i, first, p, size
    cdef const real* rows
    cdef const real* columns
    cdef const int32_t* border
    for turn in range(2 * fronts.count):
        s = min(turn, 2 * fronts.count - 1 - turn)
        first, p = fronts.bounds[s], fronts.bounds[s + 1] - fronts.bounds[s]
        size, border = p + border_size(fronts, s), fronts.borders + fronts.border_starts[s]
        rows = values + fronts.offsets[s]
        columns = rows + p * size
        for i in range(size):
            local[i] = x[first + i if i < p else border[i - p]]
        if turn == s and left:
            for i in range(p):
                spread(rows + i * size + i + 1, local + i + 1, size - i - 1, local[i])
        elif turn == s:
            for i in range(p):
                local[i] = (local[i] + dot(rows + i * size, local, i)) / <number>rows[i * size + i]
            for i in range(p, size):
                local[i] = local[i] + dot(columns + (i - p) * p, local, p)
        elif left:
            for i in range(p, size):
                spread(columns + (i - p) * p, local, p, local[i])
            for i in range(p - 1, -1, -1):
                local[i] = local[i] / <number>rows[i * size + i]
                spread(rows + i * size, local, i, local[i])
        else:
            for i in range(p - 1, -1, -1):
                local[i] = local[i] + dot(rows + i * size + i + 1, local + i + 1, size - i - 1)
        for i in range(size):
            x[first + i if i < p else border[i - p]] = local[i]


cdef bint solve_as(
    const real* values, const Fronts* fronts, const int32_t* order, const double* given,
    double* out, number* x, bint left, bint normalize,
) noexcept nogil:
    """Solve in x's type, which has room for two vectors. Return whether the range sufficed."""
    cdef Py_ssize_t k, n = fronts.bounds[fronts.count]
    cdef number total = 0 if normalize else 1
    cdef bint finite = True
    cdef float_mode callers = enter_float_mode()
    for k in range(n):
        x[k] = given[order[k]]
    substitute(values, fronts, x, x + n, left)
    if normalize:
        for k in range(n):
            total = total + x[k]
    cdef bint in_range = not underflowed() and isfinite(<double>total)
    leave_float_mode(callers)
    for k in range(n):
        out[order[k]] = <double>(x[k] / total)
        finite &= isfinite(out[order[k]])
    return in_range and finite


@cython.final
cdef class Factors:
    cdef Fronts fronts
    cdef object plan, borders, values
    cdef bint is_wide
    cdef readonly bint underflowed

    def __cinit__(self, plan, weights, leaks, bint is_wide):
        cdef System system
        cdef float_mode callers
        self.plan, self.is_wide = plan, is_wide
        self.borders = np.empty(plan.border_starts[len(plan.bounds) - 1], np.int32)
        self.values = np.empty(plan.room * (1 + is_wide) + 8)
        self.fronts = Fronts(
            len(plan.bounds) - 1, indices(plan.bounds), indices(plan.border_starts),
            nodes(self.borders), indices(plan.offsets),
        )
        system.leaks = doubles(leaks)
        system.order, system.rank = nodes(plan.order), nodes(plan.rank)
        if isinstance(weights, tuple):
            system.dense = NULL
            system.outgoing, system.incoming = edges_of(weights[0]), edges_of(weights[1])
        else:
            system.dense = doubles(weights)
        cdef double* values = self.aligned()
        callers = enter_float_mode()
        try:
            with nogil:
                if is_wide:
                    factor(<wide*>values, &self.fronts, &system)
                else:
                    factor(values, &self.fronts, &system)
            self.underflowed = underflowed()
        finally:
            leave_float_mode(callers)

    cdef double* aligned(self) except NULL:
        return <double*>((<size_t>doubles(self.values) + 63) & ~<size_t>63)

    def solve(self, const double[:, ::1] given, double[:, ::1] out, bint left, bint normalize):
        cdef const double* values = self.aligned()
        cdef const int32_t* order = nodes(self.plan.order)
        cdef const Fronts* fronts = &self.fronts
        scratch = np.empty(4 * given.shape[1])
        cdef double* x = doubles(scratch)
        cdef const double* b
        cdef Py_ssize_t i
        with nogil:
            for i in range(given.shape[0]):
                b = &given[i, 0]
                if self.is_wide:
                    solve_as(<wide*>values, fronts, order, b, &out[i, 0], <wide*>x, left, normalize)
                elif not solve_as(values, fronts, order, b, &out[i, 0], x, left, normalize):
                    solve_as(values, fronts, order, b, &out[i, 0], <wide*>x, left, normalize)
