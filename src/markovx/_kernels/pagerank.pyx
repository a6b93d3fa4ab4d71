"""PageRank by pushing residuals along links. `pagerank.pyi` documents the calls.

Traffic to memory sets the pace. So the links are sorted into tiles, from one block of nodes to
another, and what a node sends is rounded to float32. The rest stays in its residual.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint16_t

from markovx._kernels.memory cimport doubles, indices, span_of

import numpy as np


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)

cdef enum:
    AHEAD = 512  # how far the links and the shares are fetched before their use
    MOST_COPIES = 1 << 16
    GROUP = 16  # nodes that settle at once, so that no branch depends on one node's links


cdef struct Link:
    # Each end's place within its block.
    uint16_t source
    uint16_t target


cdef Py_ssize_t count_copies(const double* weights, Py_ssize_t count) noexcept nogil:
    """Return the sum of the weights if they are whole, and repeating links saves room; or -1."""
    cdef Py_ssize_t k, total = 0
    for k in range(count):
        total += 1
        if weights[k] != 1:
            if not (1 < weights[k] <= MOST_COPIES and weights[k] == <int>weights[k]):
                return -1
            total += <int>weights[k] - 1
    return total if total <= 2 * count else -1


@cython.final
cdef class Ranking:
    cdef Py_ssize_t n, n_blocks, size, shift
    cdef double damping
    cdef const double[:] jumps
    cdef Link* links
    cdef double* chances  # of following each link, or NULL if a node's links are all alike
    cdef Py_ssize_t* tiles  # where the links from one block to another start
    cdef Py_ssize_t* groups  # where each group's links to its own block end
    cdef double[::1] parts  # into which a node divides what it sends
    cdef float[::1] shares  # one such part
    cdef double[::1] owed
    cdef double[::1] settled
    cdef tuple arrays

    def __cinit__(self, starts, targets, weights, const double[:] jumps, double damping, ranks):
        cdef Py_ssize_t n_copies = count_copies(doubles(weights), len(targets))
        # A block's residuals must stay in cache, but each block reads all the shares.
        self.n, self.shift = len(jumps), min(max(len(ranks).bit_length() - 7, 14), 16)
        self.size, self.n_blocks = 1 << self.shift, ((self.n - 1) >> self.shift) + 1
        self.jumps, self.damping, self.settled = jumps, damping, ranks
        self.shares = np.empty(self.n, np.float32)
        self.parts, self.owed = np.empty((2, self.n))
        self.arrays = (
            np.empty(max(n_copies, len(targets)), np.uint32),
            np.empty(len(targets)) if n_copies < 0 else None,
            np.zeros(self.n_blocks * self.n_blocks + 1, np.intp),
            np.empty(self.n // GROUP + 1, np.intp),
        )
        self.links = <Link*>span_of(self.arrays[0], sizeof(Link)).data
        self.chances = doubles(self.arrays[1])
        self.tiles, self.groups = indices(self.arrays[2]), indices(self.arrays[3])
        self.sort(indices(starts), <int32_t*>span_of(targets, 4).data, doubles(weights))

    cdef sort(self, const Py_ssize_t* starts, const int32_t* targets, const double* weights):
        """Order the links by the block of their target, that of their source, and their source."""
        cdef Py_ssize_t i, k, at = 0, copies, shift = self.shift, mask = self.size - 1
        cdef Py_ssize_t n_blocks = self.n_blocks
        cdef double* chances = self.chances
        cdef Link* links = self.links
        cdef Py_ssize_t* ends
        cdef double total
        with nogil:
            for i in range(n_blocks):
                ends = self.tiles + i + 1
                for k in range(starts[i << shift], starts[self.end_of(i)]):
                    copies = 1 if chances else <Py_ssize_t>weights[k]
                    ends[(targets[k] >> shift) * n_blocks] += copies
            for k in range(1, n_blocks * n_blocks + 1):
                self.tiles[k], at = at, at + self.tiles[k]
            for i in range(self.n):
                ends, total = self.tiles + (i >> shift) + 1, 0
                for k in range(starts[i], starts[i + 1] if chances else 0):
                    total += weights[k]
                self.parts[i] = total > 0
                for k in range(starts[i], starts[i + 1]):
                    copies = 1 if chances else <Py_ssize_t>weights[k]
                    at = ends[(targets[k] >> shift) * n_blocks]
                    ends[(targets[k] >> shift) * n_blocks] = at + copies
                    if chances:
                        chances[at] = self.damping * weights[k] / total if total else 0
                    else:
                        self.parts[i] += copies
                    while copies:
                        copies -= 1
                        links[at + copies] = Link(i & mask, targets[k] & mask)
                self.groups[i // GROUP] = ends[(i >> shift) * n_blocks]

    cdef inline Py_ssize_t end_of(self, Py_ssize_t block) noexcept nogil:
        return min((block + 1) * self.size, self.n)

    cdef inline double settle(self, Py_ssize_t i, double amount) noexcept nogil:
        """Move about `amount` from a node's residual to its rank, and return what jumps."""
        cdef double parts = self.parts[i]
        cdef float share = amount / parts if parts else 0
        amount = share * parts if parts else amount
        self.shares[i] = share
        self.settled[i] += amount
        self.owed[i] -= amount
        return (1 - self.damping) * amount if parts else amount

    cdef inline void send(
        self, Py_ssize_t source, Py_ssize_t target, Py_ssize_t first, Py_ssize_t last
    ) noexcept nogil:
        """Add the shares along the links first:last, which go from one block to another."""
        cdef const float* shares = &self.shares[source * self.size]
        cdef double* owed = &self.owed[target * self.size]
        cdef const Link* links = self.links
        cdef const double* chances = self.chances
        cdef double damping = self.damping
        cdef Py_ssize_t k
        for k in range(first, last):
            prefetch(links + k + AHEAD)
            prefetch(shares + links[k].source + 2 * AHEAD)
            owed[links[k].target] += shares[links[k].source] * (chances[k] if chances else damping)

    cdef void gather(self, Py_ssize_t block, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        """Add what the blocks first:last send to one block."""
        cdef Py_ssize_t source, tile
        for source in range(first, last):
            tile = block * self.n_blocks + source
            self.send(source, block, self.tiles[tile], self.tiles[tile + 1])

    cdef double finish(self, bint from_all) noexcept nogil:
        """Deliver what later blocks, or all, have sent. Return the 1-norm of the residuals."""
        cdef Py_ssize_t block, i
        cdef double jumped = 0, size = 0
        # The residuals sum to 0. Taking the jumps from that keeps rounding error from piling up.
        for block in range(self.n_blocks):
            self.gather(block, 0 if from_all else block + 1, self.n_blocks)
            for i in range(block * self.size, self.end_of(block)):
                jumped -= self.owed[i]
        for i in range(self.n):
            self.owed[i] += jumped * self.jumps[i]
            size += fabs(self.owed[i])
        return size

    def start(self):
        cdef Py_ssize_t i
        cdef double size
        with nogil:
            for i in range(self.n):
                self.settled[i] = self.owed[i] = 0
                self.settle(i, self.jumps[i])
            size = self.finish(True)
        return size

    def sweep(self):
        cdef Py_ssize_t block, last, group, i, sent
        cdef double jumped = 0, before, size
        with nogil:
            for block in range(self.n_blocks):
                self.gather(block, 0, block)
                last = self.end_of(block)
                sent = self.tiles[block * self.n_blocks + block]
                for group in range(block * self.size // GROUP, (last + GROUP - 1) // GROUP):
                    # What jumps is owed to every node, so it is one number until the sweep ends.
                    before = jumped
                    for i in range(group * GROUP, min((group + 1) * GROUP, last)):
                        jumped += self.settle(i, self.owed[i] + before * self.jumps[i])
                    self.send(block, block, sent, self.groups[group])
                    sent = self.groups[group]
            size = self.finish(False)
        return size
