"""Vectors stored so that the best one at a belief is found at the machine's full rate.

A panel holds eight registers' worth of vectors, state by state, so each non-zero of a belief is
eight independent multiply-adds. Unused places hold -inf.
"""

from libc.math cimport INFINITY
from libcpp.vector cimport vector

from markovx._kernels.branching cimport Belief, Branch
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
    cdef vec weight
    cdef Py_ssize_t i
    cdef int v
    for v in range(8):
        totals[v] = splat(0)
    for i in range(belief.size):
        weight = splat(belief.entries[i].weight)
        row = values + (belief.entries[i].state - table.first_state) * panel_size()
        for v in range(8):
            totals[v] = fma(weight, load(row + v * WIDTH), totals[v])
    take_best(totals, 8, panel * panel_size(), best)


cdef inline void scan_three(
    Panels* table, Py_ssize_t panel, const Branch* branches, Best* bests
) noexcept nogil:
    """Scan for three branches that list the same states, so that they share each load."""
    cdef const double* row
    cdef vec totals[12]
    cdef vec values[4]
    cdef vec weight
    cdef Py_ssize_t i
    cdef int half, j, v
    for half in range(2):
        for v in range(12):
            totals[v] = splat(0)
        for i in range(branches.belief.size):
            row = table.panels[panel].data() + 4 * half * WIDTH
            row += (branches.belief.entries[i].state - table.first_state) * panel_size()
            for v in range(4):
                values[v] = load(row + v * WIDTH)
            for j in range(3):
                weight = splat(branches[j].belief.entries[i].weight)
                for v in range(4):
                    totals[4 * j + v] = fma(weight, values[v], totals[4 * j + v])
        for j in range(3):
            take_best(&totals[4 * j], 4, panel * panel_size() + 4 * half * WIDTH, bests + j)


cdef inline void take_best(
    const vec* totals, int count, Py_ssize_t first, Best* best
) noexcept nogil:
    cdef vec top = totals[0]
    cdef int v
    for v in range(1, count):
        top = larger(top, totals[v])
    if any_lane(top > splat(best.value)):
        top = max_across(top)
        best.value = top.first()
        for v in range(count):
            if any_lane(top == totals[v]):
                best.index = first + v * WIDTH + lowest_bit(lane_bits(top == totals[v]))
                break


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
