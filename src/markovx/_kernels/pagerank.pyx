"""PageRank by pushing residuals along links. `pagerank.pyi` documents the calls."""

from libc.math cimport fabs
from libc.stdint cimport int32_t

from markovx._kernels.memory cimport doubles


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)

cdef enum:
    DELAY = 64


cdef struct Post:
    # Additions wait here while their targets are fetched, so that the cache misses overlap.
    double* addresses[DELAY]
    double amounts[DELAY]


cdef inline void open_post(Post* post, double* anywhere) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(DELAY):
        post.addresses[k], post.amounts[k] = anywhere, 0


cdef inline void close_post(Post* post) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(DELAY):
        post.addresses[k][0] += post.amounts[k]


cdef inline size_t send(
    Post* post, size_t sent, const int32_t* targets, const double* weights, Py_ssize_t first,
    Py_ssize_t last, double share, double* out,
) noexcept nogil:
    """Add a share along the links first:last, and return the new number of additions."""
    cdef Py_ssize_t link
    for link in range(first, last):
        post.addresses[sent % DELAY][0] += post.amounts[sent % DELAY]
        post.addresses[sent % DELAY] = out + targets[link]
        post.amounts[sent % DELAY] = share * weights[link] if weights else share
        prefetch(out + targets[link])
        sent += 1
    return sent


def total_weights(const Py_ssize_t[::1] starts, const double[::1] weights, double[::1] totals):
    cdef Py_ssize_t i, link
    cdef double total
    with nogil:
        for i in range(totals.shape[0]):
            total = 0
            for link in range(starts[i], starts[i + 1]):
                total += weights[link]
            totals[i] = total


def push(
    const Py_ssize_t[::1] starts, const int32_t[::1] targets, weights,
    const double[::1] totals, const double[::1] jumps, double damping,
    double[::1] ranks, double[::1] residuals,
):
    cdef Py_ssize_t n = ranks.shape[0], i
    cdef double jumped = 0, size = 0, amount, share
    cdef const double* scales = doubles(weights)
    cdef size_t sent = 0
    cdef Post post
    with nogil:
        open_post(&post, &residuals[0])
        for i in range(n):
            # What jumps is owed to every node, so it is kept as one number until the sweep ends.
            amount = residuals[i] + jumped * jumps[i]
            if not amount:
                continue
            ranks[i] += amount
            residuals[i] = -jumped * jumps[i]
            if totals[i] == 0:
                jumped += amount
                continue
            jumped += (1 - damping) * amount
            share = damping * amount / totals[i]
            sent = send(
                &post, sent, &targets[0], scales, starts[i], starts[i + 1], share, &residuals[0]
            )
        close_post(&post)
        # The residuals sum to 0. Taking the debt from that keeps rounding error from piling up.
        jumped = 0
        for i in range(n):
            jumped -= residuals[i]
        for i in range(n):
            residuals[i] += jumped * jumps[i]
            size += fabs(residuals[i])
    return size


def follow(
    const Py_ssize_t[::1] starts, const int32_t[::1] targets, weights,
    const double[::1] shares, double[::1] out,
):
    cdef const double* scales = doubles(weights)
    cdef Py_ssize_t i
    cdef size_t sent = 0
    cdef Post post
    with nogil:
        open_post(&post, &out[0])
        for i in range(shares.shape[0]):
            if shares[i]:
                sent = send(
                    &post, sent, &targets[0], scales, starts[i], starts[i + 1], shares[i], &out[0]
                )
        close_post(&post)
