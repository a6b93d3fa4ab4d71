"""Single passes over a graph: laying out a lattice, colouring, scoring and counting."""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

from markovx._kernels.arcs cimport Arcs, Field, arcs_of, field_of, score_of


def link_axis(
    int32_t[:, :, :, ::1] heads, int32_t[:, :, :, ::1] sisters, double[:, :, :, ::1] weights,
    const double[:, :, :] bonds, int32_t column, bint periodic,
):
    cdef int32_t i, x, k, site, onward, side = heads.shape[1], stride = heads.shape[2]
    cdef int32_t degree = heads.shape[3]
    cdef int32_t* head = &heads[0, 0, 0, 0]
    cdef int32_t* sister = &sisters[0, 0, 0, 0]
    cdef double* weight = &weights[0, 0, 0, 0]
    cdef int32_t forth, back
    with nogil:
        site = 0
        for i in range(heads.shape[0]):
            for x in range(side):
                for k in range(stride):
                    onward = site + (stride if x + 1 < side else -x * stride)
                    forth, back = site * degree + column + 1, onward * degree + column
                    if periodic or x + 1 < side:
                        head[forth], head[back] = onward, site
                        sister[forth], sister[back] = back, forth
                        weight[forth] = weight[back] = bonds[i, x, k]
                    else:
                        head[forth], head[back] = site, onward
                        sister[forth], sister[back] = forth, back
                        weight[forth] = weight[back] = 0
                    site += 1


def colour(const int32_t[::1] starts, const int32_t[::1] heads, int32_t[::1] colours):
    cdef vector[int32_t] last_seen = vector[int32_t](colours.shape[0] + 1, -1)
    cdef int32_t site, arc, free
    with nogil:
        for site in range(colours.shape[0]):
            for arc in range(starts[site], starts[site + 1]):
                if heads[arc] < site:
                    last_seen[colours[heads[arc]]] = site
            free = 0
            while last_seen[free] == site:
                free += 1
            colours[site] = free


def search(graph, int32_t[::1] queue, uint8_t[::1] labels):
    cdef Arcs arcs = arcs_of(graph)
    cdef int32_t root, site, arc, other, taken = 0, n_queued = 0, n_roots = 0
    cdef uint8_t wanted, unseen = 2
    cdef bint satisfied = True
    with nogil:
        labels[:] = unseen
        for root in range(arcs.n_sites):
            if labels[root] == unseen:
                labels[root], queue[n_queued] = 0, root
                n_queued += 1
                n_roots += 1
            while taken < n_queued:
                site = queue[taken]
                taken += 1
                for arc in range(arcs.starts[site], arcs.starts[site + 1]):
                    other, wanted = arcs.heads[arc], labels[site] ^ (arcs.weights[arc] < 0)
                    if arcs.weights[arc] == 0:
                        continue
                    if labels[other] == unseen:
                        labels[other], queue[n_queued] = wanted, other
                        n_queued += 1
                    satisfied &= labels[other] == wanted
    return n_roots, satisfied


def score(graph, table, const uint8_t[:, ::1] labels, double[::1] out):
    cdef Arcs arcs = arcs_of(graph)
    cdef Field field = field_of(table)
    cdef Py_ssize_t i
    with nogil:
        for i in range(labels.shape[0]):
            out[i] = score_of(arcs, field, &labels[i, 0])


def count_labels(const uint8_t[:, ::1] labels, int64_t[:, ::1] counts):
    cdef Py_ssize_t block, row, site, n_sites = labels.shape[1]
    with nogil:
        # A block of sites keeps its counts in cache for all the rows.
        for block in range(0, n_sites, 256):
            for row in range(labels.shape[0]):
                for site in range(block, min(block + 256, n_sites)):
                    counts[site, labels[row, site]] += 1
