"""What an order of elimination will cost, from the graph alone. `fill.pyi` documents the calls."""

from libc.stdint cimport int32_t


def elimination_tree(
    const Py_ssize_t[::1] starts, const int32_t[::1] neighbours, const int32_t[::1] order,
    const int32_t[::1] rank, int32_t[::1] parents, int32_t[::1] roots,
):
    cdef Py_ssize_t edge
    cdef int32_t k, j, above
    with nogil:
        for k in range(order.shape[0]):
            parents[k] = roots[k] = -1
            for edge in range(starts[order[k]], starts[order[k] + 1]):
                j = rank[neighbours[edge]]
                while 0 <= j < k:
                    above, roots[j] = roots[j], k
                    if above < 0:
                        parents[j] = k
                    j = above


def postorder(const int32_t[::1] parents, int32_t[::1] places, int32_t[::1] sizes):
    cdef Py_ssize_t k, n = parents.shape[0]
    cdef int32_t free = n, size
    with nogil:
        sizes[:] = 1
        for k in range(n):
            if parents[k] >= 0:
                sizes[parents[k]] += sizes[k]
        # Parents come later, so going backward each subtree takes the end of its parent's room.
        for k in range(n - 1, -1, -1):
            size = sizes[k]
            if parents[k] < 0:
                places[k] = free - 1
                free -= size
            else:
                places[k] = sizes[parents[k]] - 1
                sizes[parents[k]] -= size
            sizes[k] = places[k]


def count_fill(
    const Py_ssize_t[::1] starts, const int32_t[::1] neighbours, const int32_t[::1] order,
    const int32_t[::1] rank, const int32_t[::1] parents, int32_t[::1] degrees, int32_t[::1] seen,
    Py_ssize_t limit,
):
    cdef Py_ssize_t edge, total = 0
    cdef int32_t k, j
    with nogil:
        for k in range(order.shape[0]):
            degrees[k], seen[k] = 0, k
            for edge in range(starts[order[k]], starts[order[k] + 1]):
                j = rank[neighbours[edge]]
                while j < k and seen[j] != k:
                    seen[j] = k
                    degrees[j] += 1
                    total += 1
                    j = parents[j]
            if total > limit:
                break
    return total <= limit


def group_fronts(const int32_t[::1] parents, const int32_t[::1] degrees, Py_ssize_t[::1] bounds):
    cdef Py_ssize_t k, count = 0, needed = 0, n_pivots, stored
    with nogil:
        bounds[0] = 0
        for k in range(parents.shape[0]):
            needed += degrees[k]
            n_pivots = k + 1 - bounds[count]
            if parents[k] == k + 1:
                stored = (n_pivots + 1) * degrees[k + 1] + n_pivots * (n_pivots + 1) // 2
                # A few stored zeros cost less than assembling another front.
                if stored <= 1.1 * (needed + degrees[k + 1]) + 4:
                    continue
            count += 1
            bounds[count], needed = k + 1, 0
    return count
