"""Raw views of arrays, and aligned scratch space."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdlib cimport free, malloc


cdef extern from "poison.h" nogil:
    void poison(void* start, size_t size)


cdef struct Span:
    void* data
    Py_ssize_t size  # in items


cdef inline Span span_of(object array, Py_ssize_t itemsize) except *:
    """Return a C-contiguous array's memory, or NULL for None. The caller keeps the array alive.

    This takes a quarter of the time of a typed memoryview, which matters to small calls.
    """
    cdef Py_buffer view
    cdef Span span = Span(NULL, 0)
    if array is not None:
        PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
        span = Span(view.buf, view.len // itemsize)
        found = view.itemsize
        PyBuffer_Release(&view)
        if found != itemsize:
            raise TypeError(f"a kernel needs items of {itemsize} bytes, and got {found}")
    return span


cdef inline double* doubles(object array) except? NULL:
    return <double*>span_of(array, sizeof(double)).data


cdef inline Py_ssize_t* indices(object array) except? NULL:
    return <Py_ssize_t*>span_of(array, sizeof(Py_ssize_t)).data


cdef inline double* allocate(Py_ssize_t count) except NULL:
    """Return room for `count` doubles that starts on a cache line. Free it with `release`."""
    cdef size_t size = count * sizeof(double)
    cdef char* block = <char*>malloc(size + 64)
    if block == NULL:
        raise MemoryError(f"no room for {size:,} bytes of working space")
    cdef size_t lead = 64 - <size_t>block % 64
    cdef double* room = <double*>(block + lead)
    block_of(room)[0] = block
    poison(block + lead + size, 64 - lead)
    return room


cdef inline void release(double* room) noexcept nogil:
    if room:
        free(block_of(room)[0])


cdef inline void** block_of(double* room) noexcept nogil:
    """Return where, just before the room, the address that `malloc` gave is kept."""
    return <void**>room - 1
