"""Gauss-Seidel sweeps toward a stationary distribution. `sweeps.pyi` documents the call."""

from libc.stdint cimport int32_t


def balance(
    const Py_ssize_t[::1] starts, const int32_t[::1] sources, const double[::1] weights,
    const double[::1] totals, double[:, ::1] pair, double inertia, bint backward,
):
    cdef Py_ssize_t n = totals.shape[0], k, i, edge
    cdef double first, second, scale
    cdef double* x = &pair[0, 0]
    with nogil:
        for k in range(n):
            i = n - 1 - k if backward else k
            first = second = 0
            for edge in range(starts[i], starts[i + 1]):
                first += weights[edge] * x[2 * <Py_ssize_t>sources[edge]]
                second += weights[edge] * x[2 * <Py_ssize_t>sources[edge] + 1]
            scale = (1 - inertia) / totals[i]
            x[2 * i] = inertia * x[2 * i] + scale * first
            x[2 * i + 1] = inertia * x[2 * i + 1] + scale * second
