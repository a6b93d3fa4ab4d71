"""Vectors of `WIDTH` 64-bit words, and a random generator with a stream in each word."""

from libc.stdint cimport uint64_t

from markovx._kernels.lanes cimport WIDTH
from markovx._kernels.uniform cimport random_bits


cdef extern from "words.h" namespace "lanes" nogil:
    cppclass words:
        words operator&(words)
        words operator|(words)
        words operator^(words)
        words operator+(words)
        words operator-(words)
        words operator<<(int)
        words operator>>(int)
        words operator~()

    words repeat(uint64_t x)
    words load_words(const void* source)  # from any byte
    void store_words(void* target, words x)
    bint any_bit(words x)
    words count_bits(words x)  # in each word


cdef extern from "words.h" namespace "xsimd" nogil:
    words rotate "xsimd::rotl"(words x, int count)
    uint64_t sum_words "xsimd::reduce_add"(words x)


cdef struct Streams:
    words a
    words b
    words c
    words counter


cdef inline void seed_streams(Streams* streams, uint64_t seed) noexcept nogil:
    cdef uint64_t state[24]
    cdef Py_ssize_t i
    for i in range(3 * WIDTH):
        state[i] = random_bits(seed, i)
    streams.a = load_words(&state[0])
    streams.b = load_words(&state[WIDTH])
    streams.c = load_words(&state[2 * WIDTH])
    streams.counter = repeat(1)


cdef inline words random_words(Streams* streams) noexcept nogil:
    """Step Doty-Humphrey's SFC64, which needs no 64-bit multiplication: AVX2 has none."""
    cdef words result = streams.a + streams.b + streams.counter
    streams.counter = streams.counter + repeat(1)
    streams.a = streams.b ^ (streams.b >> 11)
    streams.b = streams.c + (streams.c << 3)
    streams.c = rotate(streams.c, 24) + result
    return result
