"""An upper bound on a convex function of beliefs, from its values at the corners and at points.

A point p that lies `gain` below the corners' plane lowers the bound at b by
``gain * min(b[s] / p[s])``. A point's three heaviest states rule it out for most beliefs, so they
are stored with it, and the rest of p is seldom read.
"""

from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from markovx._kernels.branching cimport Belief


cdef struct Point:
    double slopes[3]  # gain / p[s]; all zero once the point is withdrawn
    int32_t states[3]
    int32_t number  # points are numbered in the order of their making
    double gain
    Belief belief  # heaviest state first


cdef inline Point point_of(Belief belief, double gain, int32_t number) noexcept nogil:
    cdef Point point
    cdef Py_ssize_t i
    point.belief, point.gain, point.number = belief, gain, number
    for i in range(3):
        point.states[i] = belief.entries[min(i, belief.size - 1)].state
        point.slopes[i] = gain / belief.entries[min(i, belief.size - 1)].weight
    return point


cdef inline Py_ssize_t first_from(vector[Point]& points, int32_t number) noexcept nogil:
    cdef Py_ssize_t low = 0, high = points.size(), middle
    while low < high:
        middle = (low + high) // 2
        if points[middle].number < number:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline double deepest_cut(
    vector[Point]& points, int32_t n_seen, const double* dense, double cut
) noexcept nogil:
    """Return the most that a point not yet seen lowers the bound, or `cut` if that is more."""
    cdef const Point* point
    cdef Py_ssize_t k, i
    cdef double ratio, weight
    for k in range(<Py_ssize_t>points.size() - 1, first_from(points, n_seen) - 1, -1):
        point = &points[k]
        ratio = min(
            dense[point.states[0]] * point.slopes[0],
            dense[point.states[1]] * point.slopes[1],
            dense[point.states[2]] * point.slopes[2],
        )
        if ratio <= cut:
            continue
        ratio /= point.gain
        for i in range(3, point.belief.size):
            weight = dense[point.belief.entries[i].state]
            if weight < ratio * point.belief.entries[i].weight or weight == 0:
                ratio = weight / point.belief.entries[i].weight
                if ratio * point.gain <= cut:
                    break
        cut = max(cut, ratio * point.gain)
    return cut
