"""Vectors of `2 * WIDTH` single-precision numbers."""

from libc.stdint cimport int32_t, uint64_t

from markovx._kernels.lanes cimport vec
from markovx._kernels.words cimport words


cdef extern from "floats.h" namespace "lanes" nogil:
    cppclass flags:
        pass

    cppclass ints:
        pass

    cppclass floats:
        floats operator+(floats)
        floats operator-(floats)
        floats operator*(floats)
        flags operator<(floats)
        flags operator<=(floats)
        flags operator==(floats)
        flags operator!=(floats)

    floats fill(float x)
    floats load_floats(const float* source)
    floats narrow(const double* source)
    floats gather(const float* source, const int32_t* places)
    void store_floats(float* target, floats x)
    void store_whole(int32_t* target, floats x)
    uint64_t flag_bits(flags x)  # bit i is lane i
    floats top_bits(words x, int count)  # of each half word, as a whole number
    floats add_where(flags where, floats x, floats y)
    vec add_products(vec total, floats x, const double* weights)  # in double precision
    ints no_tally()
    ints tally_up(ints tally, floats labels, int first)  # counts the labels first..first + 7
    floats by_count(const float* table, ints tally)  # the entry at the count of the first label
    ints drop_count(ints tally)
    floats rough_exp2(floats x)  # for x <= 0, within a relative 6e-5 or an absolute 1e-18


cdef extern from "floats.h" namespace "xsimd" nogil:
    floats fused "xsimd::fma"(floats x, floats y, floats z)
    floats greater "xsimd::max"(floats x, floats y)
    floats lesser "xsimd::min"(floats x, floats y)
    floats magnitude "xsimd::abs"(floats x)
    floats floor_of "xsimd::floor"(floats x)
    floats pick "xsimd::select"(flags condition, floats if_true, floats if_false)
