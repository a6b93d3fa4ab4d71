"""Single passes over a graph: laying out a lattice, colouring, scoring and counting."""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

from markovx._kernels.arcs cimport Arcs, Field, arcs_of, field_at, field_of, score_of


cdef double[2] AGREEMENT = [0, 1]  # a product with a comparison would become a branch


def link_axis(
    int32_t[:, :, ::1] heads, int32_t[:, :, ::1] sisters, int32_t stride, int32_t column,
    bint periodic,
):
    cdef int32_t block, x, site, onward, size = heads.shape[1], degree = heads.shape[2]
    cdef int32_t* head = &heads[0, 0, 0]
    cdef int32_t* sister = &sisters[0, 0, 0]
    cdef int32_t forth, back
    with nogil:
        for block in range(heads.shape[0]):
            for x in range(size):
                site = block * size + x
                onward = site + (stride if x < size - stride else stride - size)
                forth, back = site * degree + column + 1, onward * degree + column
                if periodic or x < size - stride:
                    head[forth], head[back] = onward, site
                    sister[forth], sister[back] = back, forth
                else:
                    head[forth], head[back] = site, onward
                    sister[forth], sister[back] = forth, back


def weigh_axis(
    double[:, :, ::1] weights, const double[:, :] bonds, Py_ssize_t stride, Py_ssize_t column,
    bint periodic,
):
    cdef Py_ssize_t block, x, inner = bonds.shape[1] - stride
    cdef double bond
    with nogil:
        for block in range(bonds.shape[0]):
            for x in range(inner):
                bond = bonds[block, x]
                weights[block, x, column + 1] = weights[block, x + stride, column] = bond
            for x in range(stride):
                bond = bonds[block, inner + x] if periodic else 0
                weights[block, inner + x, column + 1] = weights[block, x, column] = bond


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


def score_field(table, const uint8_t[:, ::1] labels, double[::1] out):
    cdef Field field = field_of(table)
    cdef Py_ssize_t i, site
    cdef double total
    with nogil:
        for i in range(labels.shape[0]):
            total = 0
            for site in range(labels.shape[1]):
                total += field_at(field, site, labels[i, site])
            out[i] = total


def score_axis(
    const uint8_t[:, :, ::1] labels, const double[:, :] bonds, Py_ssize_t stride, bint periodic,
    double[::1] out,
):
    cdef Py_ssize_t i, block, x, inner = bonds.shape[1] - stride
    cdef const uint8_t* own
    cdef double total
    with nogil:
        for i in range(labels.shape[0]):
            total = 0
            for block in range(bonds.shape[0]):
                own = &labels[i, block, 0]
                for x in range(inner):
                    total += bonds[block, x] * AGREEMENT[own[x] == own[x + stride]]
                for x in range(stride if periodic else 0):
                    total += bonds[block, inner + x] * AGREEMENT[own[inner + x] == own[x]]
            out[i] += total


def count_labels(const uint8_t[:, ::1] labels, int64_t[:, ::1] counts):
    cdef Py_ssize_t block, row, site, n_sites = labels.shape[1]
    with nogil:
        # A block of sites keeps its counts in cache for all the rows.
        for block in range(0, n_sites, 256):
            for row in range(labels.shape[0]):
                for site in range(block, min(block + 256, n_sites)):
                    counts[site, labels[row, site]] += 1
