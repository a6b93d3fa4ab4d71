"""Rearranges the columns of a table. `scatter.pyi` documents the call."""

from markovx._kernels.memory cimport doubles, indices


def scatter_rows(const double[:, ::1] rows, slots, holes, double fill, bint reverse, out):
    cdef Py_ssize_t t, k, n_rows = rows.shape[0], n_slots = len(slots), n_holes = len(holes)
    cdef const Py_ssize_t* places = indices(slots)
    cdef const Py_ssize_t* unused = indices(holes)
    cdef double* target = doubles(out)
    cdef const double* row
    with nogil:
        for t in range(n_rows):
            row = &rows[n_rows - 1 - t if reverse else t, 0]
            for k in range(n_slots):
                target[places[k]] = row[k]
            for k in range(n_holes):
                target[unused[k]] = fill
            target += n_slots + n_holes
