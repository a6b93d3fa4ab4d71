"""PageRank by pushing residuals along links. `pagerank.pyi` documents the calls."""

from libc.math cimport fabs
from libc.stdint cimport int32_t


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
    const Py_ssize_t[::1] starts, const int32_t[::1] targets, const double[::1] weights,
    const double[::1] totals, const double[::1] jumps, double damping, double least,
    double[::1] ranks, double[::1] residuals,
):
    cdef Py_ssize_t n = ranks.shape[0], i, link
    cdef double jumped = 0, size = 0, amount, share
    cdef bint is_weighted = weights is not None
    with nogil:
        for i in range(n):
            # What jumps is owed to every node, so it is kept as one number until the sweep ends.
            amount = residuals[i] + jumped * jumps[i]
            if fabs(amount) <= least * (1 + starts[i + 1] - starts[i]):
                continue
            ranks[i] += amount
            residuals[i] = -jumped * jumps[i]
            if totals[i] == 0:
                jumped += amount
                continue
            jumped += (1 - damping) * amount
            share = damping * amount / totals[i]
            if is_weighted:
                for link in range(starts[i], starts[i + 1]):
                    residuals[targets[link]] += share * weights[link]
            else:
                for link in range(starts[i], starts[i + 1]):
                    residuals[targets[link]] += share
        for i in range(n):
            residuals[i] += jumped * jumps[i]
            size += fabs(residuals[i])
    return size


def follow(
    const Py_ssize_t[::1] starts, const int32_t[::1] targets, const double[::1] weights,
    const double[::1] shares, double[::1] out,
):
    cdef Py_ssize_t i, link
    cdef double share
    cdef bint is_weighted = weights is not None
    with nogil:
        for i in range(shares.shape[0]):
            share = shares[i]
            if share:
                for link in range(starts[i], starts[i + 1]):
                    out[targets[link]] += share * weights[link] if is_weighted else share
