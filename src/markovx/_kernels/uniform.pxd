"""Random numbers addressed by position, so that any thread can make any part of a stream.

This is SplitMix64 (Steele, Lea and Flood, 2014), read as a function of its counter.
"""

from libc.stdint cimport uint64_t


cdef inline uint64_t random_bits(uint64_t seed, uint64_t position) noexcept nogil:
    cdef uint64_t x = seed + (position + 1) * 0x9E3779B97F4A7C15ULL
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef inline double uniform(uint64_t seed, uint64_t position) noexcept nogil:
    """Return a number in [0, 1)."""
    return <long long>(random_bits(seed, position) >> 11) * (1.0 / 9007199254740992.0)
