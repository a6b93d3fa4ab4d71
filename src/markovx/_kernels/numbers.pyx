"""Turns lists of Python's own numbers into floats. `numbers.pyi` documents the call."""

from cpython.float cimport PyFloat_AsDouble
from cpython.long cimport PyLong_AsDouble
from libc.math cimport NAN

from markovx._kernels.memory cimport doubles


cdef inline bint read_number(item, double* out) except -1:
    if isinstance(item, float):
        out[0] = PyFloat_AsDouble(item)
    elif isinstance(item, int):
        out[0] = PyLong_AsDouble(item)
    elif item is None:
        out[0] = NAN
    else:
        return False
    return True


cdef inline bint read_vector(item, double* out, Py_ssize_t width) except -1:
    cdef Py_ssize_t i
    if item is not None and not (type(item) in (list, tuple) and len(item) == width):
        return False
    for i in range(width):
        if not read_number(None if item is None else item[i], out + i):
            return False
    return True


def read_plain(list steps, Py_ssize_t width, out):
    cdef double* rows = doubles(out)
    cdef Py_ssize_t t
    try:
        for t, step in enumerate(steps):
            if not (
                (width == 1 and read_number(step, rows + t))
                or read_vector(step, rows + t * width, width)
            ):
                return False
    except OverflowError:
        return False
    return True
