"""Vectors stored so that the best one at a belief is found at the machine's full rate.

A panel holds eight registers' worth of vectors, state by state, so each non-zero of a belief is
eight independent multiply-adds. Unused places hold -inf.
"""

from libc.math cimport INFINITY
from libcpp.vector cimport vector

from markovx._kernels.beliefs cimport Belief
from markovx._kernels.lanes cimport (
    WIDTH,
    any_lane,
    fma,
    lane_bits,
    larger,
    load,
    lowest_bit,
    max_across,
    splat,
    vec,
)


cdef extern from * nogil:
    """
    #include <vector>
    #include <xsimd/xsimd.hpp>
    using aligned_doubles = std::vector<double, xsimd::aligned_allocator<double, 64>>;
    """
    cppclass aligned_doubles:
        void assign(size_t count, double value) except +
        double* data()


cdef struct Panels:
    Py_ssize_t first_state, n_states, count
    vector[aligned_doubles] panels


cdef struct Best:
    double value
    Py_ssize_t index


cdef inline Py_ssize_t panel_size() noexcept nogil:
    return 8 * WIDTH


cdef inline Py_ssize_t n_panels(const Panels* table) noexcept nogil:
    return (table.count + panel_size() - 1) // panel_size()


cdef inline void reset(Panels* table, Py_ssize_t first_state, Py_ssize_t n_states) noexcept nogil:
    table.first_state, table.n_states, table.count = first_state, n_states, 0


cdef inline int append(Panels* table, const double* values) except -1 nogil:
    cdef Py_ssize_t s, panel = table.count // panel_size(), place = table.count % panel_size()
    if place == 0:
        if panel == <Py_ssize_t>table.panels.size():
            table.panels.resize(panel + 1)
        table.panels[panel].assign(table.n_states * panel_size(), -INFINITY)
    cdef double* column = table.panels[panel].data() + place
    for s in range(table.n_states):
        column[s * panel_size()] = values[s]
    table.count += 1
    return 0


cdef inline void scan(Panels* table, Py_ssize_t panel, Belief belief, Best* best) noexcept nogil:
    """Replace `best` with the panel's first best vector, if that is better."""
    cdef const double* values = table.panels[panel].data()
    cdef const double* row
    cdef vec totals[8]
    cdef vec weight, top
    cdef Py_ssize_t i
    cdef int v
    for v in range(8):
        totals[v] = splat(0)
    for i in range(belief.size):
        weight = splat(belief.entries[i].weight)
        row = values + (belief.entries[i].state - table.first_state) * panel_size()
        for v in range(8):
            totals[v] = fma(weight, load(row + v * WIDTH), totals[v])
    top = totals[0]
    for v in range(1, 8):
        top = larger(top, totals[v])
    if any_lane(top > splat(best.value)):
        top = max_across(top)
        best.value = top.first()
        for v in range(7, -1, -1):
            if any_lane(totals[v] == top):
                i = v * WIDTH + lowest_bit(lane_bits(totals[v] == top))
        best.index = panel * panel_size() + i


cdef inline Best best_at(Panels* table, Belief belief) noexcept nogil:
    cdef Best best = Best(-INFINITY, 0)
    cdef Py_ssize_t panel
    for panel in range(n_panels(table)):
        scan(table, panel, belief, &best)
    return best


cdef inline Py_ssize_t dominator(
    Panels* table, const double* values, Py_ssize_t start
) noexcept nogil:
    """Return a vector, from about `start` on, that is nowhere below `values`, or else -1."""
    cdef Py_ssize_t group, s
    cdef const double* column
    cdef unsigned long long alive
    for group in range(start // WIDTH, (table.count + WIDTH - 1) // WIDTH):
        column = table.panels[group // 8].data() + group % 8 * WIDTH
        alive = ~0ULL
        for s in range(table.n_states):
            alive &= lane_bits(load(column + s * panel_size()) >= splat(values[s]))
            if not alive:
                break
        if alive:
            return group * WIDTH + lowest_bit(alive)
    return -1
