"""A decision process's matrices, one for each action."""

from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from markovx._kernels.memory cimport doubles, span_of


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)


cdef struct Matrix:
    const double* weights
    const int32_t* starts  # NULL if the matrix is dense
    const int32_t* columns


cdef inline int32_t* int32s(object array) except? NULL:
    return <int32_t*>span_of(array, sizeof(int32_t)).data


cdef inline vector[Matrix] matrices_of(object arrays) except *:
    """View each action's weights, starts and columns, which the caller keeps alive."""
    cdef vector[Matrix] matrices
    for weights, starts, columns in arrays:
        matrices.push_back(Matrix(doubles(weights), int32s(starts), int32s(columns)))
    return matrices
