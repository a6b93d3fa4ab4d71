"""Cluster moves for a Potts model on any graph, with couplings of either sign and any field.

A move swaps two labels. Among the sites that hold either, that is a flip in an Ising model, whose
satisfied bonds join their ends with chance ``1 - exp(-beta |weight|)``.
"""

cimport cython
from libc.math cimport NAN, expm1, fabs
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from markovx._kernels.arcs cimport Arcs, Field, arcs_of, bytes_of, field_at, field_of, score_of
from markovx._kernels.memory cimport doubles
from markovx._kernels.moves cimport heat_bath_chance, stream_of
from markovx._kernels.uniform cimport uniform


cdef struct Dice:
    uint64_t seed
    uint64_t position
    double loss  # the last that `binds` was asked about, since it is usually the same
    double chance


cdef inline double roll(Dice* dice) noexcept nogil:
    dice.position += 1
    return uniform(dice.seed, dice.position)


cdef inline int32_t below(Dice* dice, Py_ssize_t count) noexcept nogil:
    return <int32_t>(roll(dice) * count)


cdef inline bint binds(Dice* dice, double loss) noexcept nogil:
    """Return True with chance ``1 - exp(-loss)``."""
    if loss != dice.loss:
        dice.loss, dice.chance = loss, -expm1(-loss)
    return roll(dice) < dice.chance


cdef inline int32_t root_of(int32_t* parents, int32_t site) noexcept nogil:
    while parents[site] != site:
        parents[site] = parents[parents[site]]
        site = parents[site]
    return site


@cython.final
cdef class Sweeper:
    cdef Arcs arcs
    cdef Field field
    cdef bint has_field, has_symmetry
    cdef Py_ssize_t n_clusters
    cdef object arrays

    def __cinit__(self, graph, table, bint attracts, Py_ssize_t n_clusters):
        self.arrays = graph, table
        self.arcs, self.field = arcs_of(graph), field_of(table)
        self.has_field = table.any()
        self.has_symmetry = attracts and not self.has_field
        self.n_clusters = n_clusters

    cdef Py_ssize_t wolff(
        self, uint8_t* labels, double beta, Dice* dice, int32_t* members, uint8_t* inside
    ) noexcept nogil:
        """Grow a cluster and swap its labels, unless a site binds to its field. Return its size."""
        cdef Arcs arcs = self.arcs
        cdef int32_t arc, other, site = below(dice, arcs.n_sites)
        cdef Py_ssize_t i, taken = 0, size = 1, n_labels = self.field.n_labels
        cdef uint8_t wanted
        cdef uint8_t swap = labels[site] ^ (labels[site] + 1 + below(dice, n_labels - 1)) % n_labels
        cdef double loss
        cdef bint pinned = False, joins
        members[0], inside[site] = site, True
        while taken < size and not pinned:
            site = members[taken]
            taken += 1
            if self.has_field:
                loss = field_at(self.field, site, labels[site])
                loss -= field_at(self.field, site, labels[site] ^ swap)
                pinned = loss > 0 and binds(dice, beta * loss)
            for arc in range(arcs.starts[site], arcs.starts[site + 1]):
                other = arcs.heads[arc]
                wanted = labels[site] ^ (swap if arcs.weights[arc] < 0 else 0)
                joins = binds(dice, beta * fabs(arcs.weights[arc]))
                joins &= (labels[other] == wanted) & (inside[other] == 0)
                members[size] = other
                inside[other] |= joins
                size += joins
        for i in range(size):
            inside[members[i]] = False
            labels[members[i]] ^= 0 if pinned else swap
        return size

    cdef void swendsen_wang(
        self, uint8_t* labels, double beta, Dice* dice, int32_t* parents, double* gains
    ) noexcept nogil:
        """Split all the sites into clusters, and draw the label of each."""
        cdef Arcs arcs = self.arcs
        cdef uint8_t order[256]
        cdef uint8_t partners[256]
        cdef int32_t i, j, site, arc, other, ours, theirs, n_labels = self.field.n_labels
        cdef uint8_t wanted
        for i in range(n_labels):
            j = below(dice, i + 1)
            order[i] = order[j] if j < i else 0
            order[j] = i
        for i in range(n_labels):
            partners[order[i]] = order[min(i ^ 1, n_labels - 1)]
        # A cluster's root is its first site.
        for site in range(arcs.n_sites):
            parents[site] = ours = site
            for arc in range(arcs.starts[site], arcs.starts[site + 1]):
                other = arcs.heads[arc]
                if other < site:
                    wanted = partners[labels[site]] if arcs.weights[arc] < 0 else labels[site]
                    if binds(dice, beta * fabs(arcs.weights[arc])) & (labels[other] == wanted):
                        theirs = root_of(parents, other)
                        parents[max(ours, theirs)] = min(ours, theirs)
                        ours = min(ours, theirs)
        if self.has_symmetry:
            for site in range(arcs.n_sites):
                labels[site] = below(dice, n_labels)
                labels[site] = labels[parents[site]]
            return
        for site in range(arcs.n_sites):
            parents[site], gains[site] = parents[parents[site]], 0
            gains[parents[site]] += (
                field_at(self.field, site, partners[labels[site]])
                - field_at(self.field, site, labels[site])
            )
        for site in range(arcs.n_sites):
            if parents[site] == site:  # from here on, its gain says whether its cluster flips
                gains[site] = roll(dice) < heat_bath_chance(beta * gains[site])
            if gains[parents[site]]:
                labels[site] = partners[labels[site]]

    def run(self, state, const double[:] betas, uint64_t seed, uint64_t sweep, tallies, history):
        cdef uint8_t* labels = bytes_of(state)
        cdef uint8_t* kept = bytes_of(history)
        cdef double* tally = doubles(tallies)
        cdef Py_ssize_t t, site, n_sites = self.arcs.n_sites, n_visits = 0
        cdef vector[int32_t] sites = vector[int32_t](n_sites + 1)
        cdef vector[uint8_t] inside = vector[uint8_t](n_sites if self.n_clusters else 0)
        cdef vector[double] gains = vector[double](
            0 if self.n_clusters or self.has_symmetry else n_sites
        )
        cdef Dice dice
        with nogil:
            for t in range(betas.shape[0]):
                dice = Dice(stream_of(seed, sweep + t, 0), 0, NAN, NAN)
                if self.n_clusters:
                    # When hot, every cluster is one site, and a fixed count would keep a parity.
                    for _ in range(self.n_clusters + below(&dice, 2)):
                        n_visits += self.wolff(labels, betas[t], &dice, sites.data(), inside.data())
                else:
                    self.swendsen_wang(labels, betas[t], &dice, sites.data(), gains.data())
                tally[0] = score_of(self.arcs, self.field, labels)
                for site in range(n_sites):
                    tally[1 + labels[site]] += 1
                tally += 1 + self.field.n_labels
                if kept:
                    memcpy(kept + t * n_sites, labels, n_sites)
        return n_visits
