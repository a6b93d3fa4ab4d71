"""Vectors of doubles, as wide as this build allows.

A `vec` lives only in local variables: inside a Python object it would be misaligned.
"""

from libc.stdint cimport uint64_t


cdef extern from "lanes.h" namespace "lanes" nogil:
    const Py_ssize_t WIDTH

    cppclass mask:
        mask operator~()

    cppclass vec:
        vec operator+(vec)
        vec operator-(vec)
        vec operator*(vec)
        vec operator/(vec)
        mask operator<(vec)
        mask operator>(vec)
        mask operator>=(vec)
        mask operator==(vec)
        double first()

    vec splat(double x)
    vec splat_lane(vec x, int i)
    vec load(const double* source)
    void store(double* target, vec x)
    uint64_t lane_bits(mask x)  # bit i is lane i
    vec max_across(vec x)  # in every lane
    vec sum_across(vec x)

    vec scale2(vec x, vec k)  # x * 2**k, for whole k below 1024
    vec exponent_of(vec x)  # for positive, normal x = mantissa * 2**exponent
    vec mantissa_of(vec x)  # in [1, 2)

    # Inside this mode x86 flushes subnormal results to zero, since they are slow there.
    ctypedef struct float_mode:
        pass
    float_mode enter_float_mode()
    void leave_float_mode(float_mode callers)
    void forget_underflow()
    bint underflowed()


cdef extern from "lanes.h" namespace "xsimd" nogil:
    vec fma(vec x, vec y, vec z)
    vec larger "xsimd::max"(vec x, vec y)
    vec smaller "xsimd::min"(vec x, vec y)
    vec rounded "xsimd::nearbyint"(vec x)
    vec select(mask condition, vec if_true, vec if_false)
    bint any_lane "xsimd::any"(mask x)


cdef extern from * nogil:
    int lowest_bit "__builtin_ctzll"(uint64_t x)


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    """Round up to whole vectors."""
    return (count + WIDTH - 1) // WIDTH * WIDTH


cdef inline vec load_within(const double* source, Py_ssize_t room) noexcept nogil:
    """Load as many lanes as there is room for, and 0 into the rest."""
    cdef double spill[8]
    cdef Py_ssize_t i
    if room >= WIDTH:
        return load(source)
    for i in range(WIDTH):
        spill[i] = source[i] if i < room else 0
    return load(spill)


cdef inline void store_within(double* target, vec x, Py_ssize_t room) noexcept nogil:
    """Store as many lanes as there is room for."""
    cdef double spill[8]
    cdef Py_ssize_t i
    if room >= WIDTH:
        store(target, x)
    else:
        store(spill, x)
        for i in range(room):
            target[i] = spill[i]


cdef inline double total_of(const double* values, Py_ssize_t count) noexcept nogil:
    cdef vec lanes = splat(0)
    cdef double rest = 0
    cdef Py_ssize_t i
    for i in range(count // WIDTH):
        lanes = lanes + load(values + i * WIDTH)
    for i in range(count // WIDTH * WIDTH, count):
        rest += values[i]
    return sum_across(lanes).first() + rest
