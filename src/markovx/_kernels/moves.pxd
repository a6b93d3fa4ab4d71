"""What the samplers of fields share: the chance of a move, and the stream of a piece of work."""

from libc.math cimport exp, fabs, fmin
from libc.stdint cimport uint64_t

from markovx._kernels.uniform cimport random_bits


cdef inline double heat_bath_chance(double gain) noexcept nogil:
    """Return the chance of the move, of two choices, that adds `gain` to the log weight."""
    return 1 / (1 + exp(-gain))


cdef inline double metropolis_chance(double gain) noexcept nogil:
    """Return Metropolis's chance, scaled down to 1/2 as the gain nears 0.

    Sweeps that take every such move are periodic. The scale is even, so it keeps detailed balance.
    """
    return fmin(1, (1 + fabs(gain)) / 2) * exp(fmin(gain, 0))


cdef inline uint64_t stream_of(uint64_t seed, uint64_t sweep, uint64_t part) noexcept nogil:
    return random_bits(random_bits(seed, sweep), part)
