"""PageRank by pushing residuals along links. `pagerank.pyi` documents the calls.

Traffic to memory sets the pace. So the links are sorted into tiles, from one block of nodes to
another, and what a node sends is rounded to float32. The rest stays in its residual.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint16_t
from libc.string cimport memset

from markovx._kernels.memory cimport doubles, indices, span_of

import numpy as np


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)

cdef enum:
    AHEAD = 512  # how far the links and the shares are fetched before their use
    STRIDE = 4  # links to each such fetch
    MOST_COPIES = 1 << 16
    GROUP = 16  # nodes that settle at once, so that no branch depends on one node's links


cdef struct Link:
    # Each end's place within its block.
    uint16_t source
    uint16_t target


cdef struct Tile:
    const Link* links
    const double* chances
    double damping
    const float* shares  # of the block of sources
    double* owed  # to the block of targets


cdef inline void follow(Tile tile, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef const Link* links = tile.links + first
    cdef Py_ssize_t k
    cdef double chance
    for k in range(count):
        chance = tile.chances[first + k] if tile.chances else tile.damping
        tile.owed[links[k].target] += tile.shares[links[k].source] * chance


@cython.final
cdef class Ranking:
    cdef Py_ssize_t n, n_blocks, size, shift
    cdef double damping
    cdef const double[:] jumps
    cdef const Py_ssize_t* starts
    cdef const int32_t* targets
    cdef Link* links
    cdef double* chances  # of following each link, or NULL if a node's links are all alike
    cdef Py_ssize_t* tiles  # where the links from one block to another start
    cdef Py_ssize_t* groups  # where each group's links to its own block end
    cdef double[::1] parts  # into which a node divides what it sends
    cdef float[::1] shares  # one such part
    cdef double[::1] owed
    cdef double[::1] settled
    cdef list arrays

    def __cinit__(self, starts, targets, const double[:] jumps, double damping, ranks):
        # A block's residuals must stay in cache, but each block reads all the shares.
        self.n, self.shift = len(jumps), min(max(len(ranks).bit_length() - 5, 14), 16)
        self.size, self.n_blocks = 1 << self.shift, ((self.n - 1) >> self.shift) + 1
        self.jumps, self.damping, self.settled = jumps, damping, ranks
        self.shares = np.empty(self.n, np.float32)
        self.parts, self.owed = np.empty((2, self.n))
        self.arrays = [
            starts,
            targets,
            np.empty(self.n_blocks * self.n_blocks + 1, np.intp),
            np.empty(self.n // GROUP + 1, np.intp),
        ]
        self.starts, self.targets = indices(starts), <int32_t*>span_of(targets, 4).data
        self.tiles, self.groups = indices(self.arrays[2]), indices(self.arrays[3])

    def link_by_copies(self, weights):
        cdef Py_ssize_t n_links = self.count(doubles(weights))
        if not 0 <= n_links <= 2 * len(weights):
            return False
        self.sort(n_links, doubles(weights))
        return True

    def link_by_chances(self, weights):
        chances = np.empty(len(weights))
        self.arrays.append(chances)
        self.chances = doubles(chances)
        self.sort(self.count(NULL), doubles(weights))

    cdef Py_ssize_t count(self, const double* copies) noexcept:
        """Find where the tiles start. Return the total, or -1 if `copies` are not small counts."""
        cdef Py_ssize_t i, k, total = 0, shift = self.shift, n_blocks = self.n_blocks
        cdef const int32_t* targets = self.targets
        cdef Py_ssize_t* ends
        with nogil:
            memset(self.tiles, 0, (n_blocks * n_blocks + 1) * sizeof(Py_ssize_t))
            for i in range(n_blocks):
                ends = self.tiles + i + 1
                for k in range(self.starts[i << shift], self.starts[self.end_of(i)]):
                    ends[(targets[k] >> shift) * n_blocks] += 1
                    if copies and copies[k] != 1:
                        if not (1 < copies[k] <= MOST_COPIES and copies[k] == <int>copies[k]):
                            return -1
                        ends[(targets[k] >> shift) * n_blocks] += <int>copies[k] - 1
            for k in range(1, n_blocks * n_blocks + 1):
                self.tiles[k], total = total, total + self.tiles[k]
        return total

    cdef sort(self, Py_ssize_t n_links, const double* weights):
        """Order the links by the block of their target, that of their source, and their source."""
        room = np.empty(n_links, np.uint32)
        self.arrays.append(room)
        self.links = <Link*>span_of(room, sizeof(Link)).data
        cdef const Py_ssize_t* starts = self.starts
        cdef const int32_t* targets = self.targets
        cdef Py_ssize_t i, k, at, copies, parts, shift = self.shift, mask = self.size - 1
        cdef Py_ssize_t n_blocks = self.n_blocks
        cdef double* chances = self.chances
        cdef Link* links = self.links
        cdef Py_ssize_t* ends
        cdef double total
        with nogil:
            for i in range(self.n):
                ends, total = self.tiles + (i >> shift) + 1, 0
                for k in range(starts[i], starts[i + 1] if chances else 0):
                    total += weights[k]
                parts = total > 0
                for k in range(starts[i], starts[i + 1]):
                    copies = 1 if chances else <Py_ssize_t>weights[k]
                    at = ends[(targets[k] >> shift) * n_blocks]
                    ends[(targets[k] >> shift) * n_blocks] = at + copies
                    if chances:
                        chances[at] = self.damping * weights[k] / total if total else 0
                    else:
                        parts += copies
                    links[at] = Link(i & mask, targets[k] & mask)
                    while copies > 1:
                        copies -= 1
                        links[at + copies] = links[at]
                self.parts[i] = parts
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
        cdef Tile tile = Tile(
            self.links, self.chances, self.damping,
            &self.shares[source * self.size], &self.owed[target * self.size],
        )
        while first + STRIDE <= last:
            prefetch(tile.links + first + AHEAD)
            prefetch(tile.shares + tile.links[first].source + 2 * AHEAD)
            follow(tile, first, STRIDE)
            first += STRIDE
        follow(tile, first, last - first)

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
