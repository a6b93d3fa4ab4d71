"""Notes on a block's sums, one double each, so that its second forward pass need not add them up.

A note is a sum times the power of 2 of the emissions before its step, in a unit that follows the
greatest note of the step before. The units come from the notes alone, so both passes agree on them.
What is impossible is noted as 0. A sum out of range is held at the range's end, and found again.
"""

from markovx._kernels.lanes cimport (
    any_lane, exponent_of, larger, max_across, scale2, select, smaller, splat, vec,
)
from markovx._kernels.visits cimport DEAD, NEVER
from markovx._kernels.weights cimport WIDE, tidied, weight


cdef enum:
    RANGE = 1000  # in bits, either way


cdef inline vec note_of(weight sums, vec offset, weight emitted) noexcept nogil:
    """Return the note of tidied sums. `offset` takes their exponents to the unit's scale."""
    cdef vec exponent = larger(smaller(sums.exponent + offset, splat(RANGE)), splat(-RANGE))
    cdef vec note = scale2(sums.value, exponent)
    return select(sums.exponent + emitted.exponent > splat(DEAD), note, splat(0))


cdef inline bint is_exact(vec note) noexcept nogil:
    cdef vec exponent = exponent_of(select(note > splat(0), note, splat(1)))
    return not any_lane(exponent * exponent >= splat(RANGE * RANGE))


cdef inline weight recalled(vec note, vec offset, weight emitted) noexcept nogil:
    """Return the sums of an exact note."""
    cdef weight x
    x.value = select(note > splat(0), note, splat(1))
    x.exponent = select(note > splat(0), splat(0) - offset, splat(NEVER) - emitted.exponent)
    return tidied(WIDE, x)


cdef inline vec next_unit(vec unit, vec greatest) noexcept nogil:
    """Return the unit after a step, given the greatest of its notes in each lane."""
    greatest = max_across(greatest)
    return unit + exponent_of(select(greatest > splat(0), greatest, splat(1)))
