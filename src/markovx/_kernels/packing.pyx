"""Moves rows of a lattice into and out of the two halves of bits that `spins.pyx` sweeps.

Place p is bit ``p // 2`` of half ``p % 2``. A row takes consecutive places, from its entry in
`rows`. Whole words are read and written at any byte, so each half needs a margin after its bits.
"""

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy


cdef uint64_t EVEN_BYTES = 0x0001000100010001ULL


cdef inline uint64_t word_at(const uint8_t* source) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, source, 8)
    return word


cdef inline uint64_t bits_from(
    const uint8_t* halves, Py_ssize_t half_bytes, Py_ssize_t place
) noexcept nogil:
    """Return at least 57 bits: those of `place` and of every second place after it."""
    return word_at(halves + (place & 1) * half_bytes + (place >> 4)) >> (place >> 1 & 7)


cdef inline void toggle_from(
    uint8_t* halves, Py_ssize_t half_bytes, Py_ssize_t place, uint64_t bits
) noexcept nogil:
    cdef uint8_t* target = halves + (place & 1) * half_bytes + (place >> 4)
    cdef uint64_t word = word_at(target) ^ bits << (place >> 1 & 7)
    memcpy(target, &word, 8)


cdef inline uint64_t spread(uint64_t bits) noexcept nogil:
    """Move the four lowest bits to the even bytes."""
    return (bits & 15) * 0x0000200040008001ULL & EVEN_BYTES


cdef inline uint64_t collect(uint64_t eight) noexcept nogil:
    return (eight & EVEN_BYTES) * 0x0001000200040008ULL >> 48


def toggle(uint8_t[:, ::1] halves, const Py_ssize_t[::1] rows, Py_ssize_t length):
    cdef Py_ssize_t row, x, side, count
    with nogil:
        for row in range(rows.shape[0]):
            for x in range(0, length, 112):
                for side in range(2):
                    count = (min(length - x, 112) + 1 - side) // 2
                    toggle_from(
                        &halves[0, 0], halves.shape[1], rows[row] + x + side, (1ULL << count) - 1
                    )


def pack(const uint8_t[:, ::1] values, const Py_ssize_t[::1] rows, uint8_t[:, ::1] halves):
    cdef Py_ssize_t row, x, i, count, length = values.shape[1]
    cdef uint64_t even, odd, eight
    with nogil:
        for row in range(rows.shape[0]):
            for x in range(0, length, 112):
                even = odd = 0
                count = min(length - x, 112)
                for i in range(0, count, 8):
                    if i + 8 <= count:
                        eight = word_at(&values[row, x + i])
                    else:
                        eight = 0
                        memcpy(&eight, &values[row, x + i], count - i)
                    even |= collect(eight) << (i // 2)
                    odd |= collect(eight >> 8) << (i // 2)
                toggle_from(&halves[0, 0], halves.shape[1], rows[row] + x, even)
                toggle_from(&halves[0, 0], halves.shape[1], rows[row] + x + 1, odd)


def unpack(const uint8_t[:, :, ::1] states, const Py_ssize_t[::1] rows, uint8_t[:, :, :] values):
    cdef Py_ssize_t t, row, x, length = values.shape[2], half_bytes = states.shape[2]
    cdef uint64_t eight
    cdef const uint8_t* halves
    cdef uint8_t* target
    with nogil:
        for t in range(states.shape[0]):
            halves = &states[t, 0, 0]
            for row in range(rows.shape[0]):
                target = &values[t, row, 0]
                for x in range(0, length, 8):
                    eight = spread(bits_from(halves, half_bytes, rows[row] + x))
                    eight |= spread(bits_from(halves, half_bytes, rows[row] + x + 1)) << 8
                    if x + 8 <= length:
                        memcpy(target + x, &eight, 8)
                    else:
                        memcpy(target + x, &eight, length - x)
