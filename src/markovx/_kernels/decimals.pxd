"""Decimal numbers from text, rounded as Python's `float` rounds them."""

from libc.math cimport isinf
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cdef extern from *:
    ctypedef unsigned long long uint128 "unsigned __int128"
    int leading_zeros "__builtin_clzll" (uint64_t) nogil

cdef enum:
    NO_NUMBER
    DIGITS_ONLY
    DECIMAL

cdef enum:
    MOST_DIGITS = 19  # that always fit in 64 bits
    MOST_POWER = 100

# Each power of ten from -MOST_POWER on, rounded down to 64 bits, times a power of two.
cdef struct Powers:
    uint64_t[2 * MOST_POWER + 1] bits
    int[2 * MOST_POWER + 1] twos


cdef inline void fill_powers(Powers* powers) except *:
    cdef int i
    cdef object ten = 10
    for i in range(2 * MOST_POWER + 1):
        scaled = (ten ** i << 512) // ten ** <object>MOST_POWER
        spare = scaled.bit_length() - 64
        powers.bits[i], powers.twos[i] = scaled >> spare, spare - 512


cdef inline bint is_digit(unsigned char c) noexcept nogil:
    return c"0" <= c <= c"9"


cdef inline double scale(uint64_t digits, Py_ssize_t power, const Powers* powers) noexcept nogil:
    """Return digits * 10**power, or 0 if 64 bits of the power leave its rounding in doubt."""
    cdef int shift = leading_zeros(digits)
    cdef uint64_t high = (<uint128>(digits << shift) * powers.bits[power + MOST_POWER]) >> 64
    cdef int spare = 10 + (high >> 63)
    cdef uint64_t half = <uint64_t>1 << (spare - 1)
    # The true product is from `high` to `high` + 2.
    if half - 1 <= (high & (2 * half - 1)) <= half:
        return 0
    cdef uint64_t exponent = powers.twos[power + MOST_POWER] - shift + 64 + spare + 1074
    cdef uint64_t bits = (exponent << 52) + (((high >> (spare - 1)) + 1) >> 1)
    cdef double value
    memcpy(&value, &bits, sizeof(double))
    return value


cdef inline int read_decimal(
    const unsigned char* text, Py_ssize_t size, const Powers* powers, double* value
) except -1:
    """Say what kind of number a word is. One that no double can hold is none, and is not set."""
    cdef bint has_sign = size > 0 and (text[0] == c"-" or text[0] == c"+"), is_negative
    cdef Py_ssize_t i = has_sign, n_significant = 0, point = -1, power = 0, exponent = 0
    cdef uint64_t digits = 0
    while i < size and (is_digit(text[i]) or (text[i] == c"." and point < 0)):
        if text[i] == c".":
            point = i
        else:
            digits = 10 * digits + (text[i] - c"0")
            n_significant += (n_significant | digits) != 0
        i += 1
    if i == has_sign + (point >= 0):
        return NO_NUMBER
    cdef int kind = DECIMAL if has_sign or point >= 0 or i < size else DIGITS_ONLY
    power = point + 1 - i if point >= 0 else 0
    if i + 1 < size and (text[i] == c"e" or text[i] == c"E"):
        is_negative = text[i + 1] == c"-"
        i += 2 if i + 2 < size and (is_negative or text[i + 1] == c"+") else 1
        while i < size and is_digit(text[i]):
            exponent = min(10 * exponent + (text[i] - c"0"), size + 1000)
            i += 1
        power += -exponent if is_negative else exponent
    if i < size:
        return NO_NUMBER
    cdef double found = 0
    if 0 < n_significant <= MOST_DIGITS and -MOST_POWER <= power <= MOST_POWER:
        found = scale(digits, power, powers)
    if n_significant and found == 0:
        found = float((<const char*>text)[has_sign:size])
        if found == 0 or isinf(found):
            return NO_NUMBER
    value[0] = -found if text[0] == c"-" else found
    return kind
