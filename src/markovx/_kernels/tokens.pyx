"""Splits the text of a .pomdp file into colons, numbers and words."""

from libc.math cimport isinf
from libc.stdint cimport int32_t, uint64_t

# Powers of ten up to 1e15 are exact, as are whole numbers of 15 digits, so one division rounds
# a short decimal correctly.
cdef enum:
    EXACT_DIGITS = 15

cpdef enum:
    COLON = -1
    WHOLE = -2
    NUMBER = -3


cdef inline bint is_digit(unsigned char c) noexcept:
    return c"0" <= c <= c"9"


cdef inline bint ends_token(unsigned char c) noexcept:
    return c <= c" " or c == c":" or c == c"#"


cdef int32_t read_number(const unsigned char* text, Py_ssize_t size, double* value) except 1:
    """Return WHOLE or NUMBER, or 0 for a word, as a number is that no double can hold."""
    cdef Py_ssize_t i = text[0] == c"-" or text[0] == c"+", n_digits = 0
    cdef bint has_sign = i, has_point = False, has_exponent = False, is_zero = True
    cdef uint64_t digits = 0
    cdef double scale = 1
    while i < size and (is_digit(text[i]) or (text[i] == c"." and not has_point)):
        if text[i] == c".":
            has_point = True
        else:
            digits, n_digits = 10 * digits + (text[i] - c"0"), n_digits + 1
            is_zero = is_zero and text[i] == c"0"
            scale *= 10 if has_point else 1
        i += 1
    if i + 1 < size and (text[i] == c"e" or text[i] == c"E"):
        has_exponent = True
        i += 2 if i + 2 < size and (text[i + 1] == c"-" or text[i + 1] == c"+") else 1
        while i < size and is_digit(text[i]):
            i += 1
    if i < size or n_digits == 0:
        return 0
    if has_exponent or n_digits > EXACT_DIGITS:
        value[0] = float((<const char*>text)[:size])
        if isinf(value[0]) or (value[0] == 0 and not is_zero):
            value[0] = 0
            return 0
    else:
        value[0] = (-1.0 if text[0] == c"-" else 1.0) * digits / scale
    return NUMBER if has_sign or has_point or has_exponent else WHOLE


def split(
    bytes content, int32_t line, dict words, int32_t[::1] kinds, double[::1] values,
    int32_t[::1] lines,
):
    cdef const unsigned char* text = content
    cdef Py_ssize_t start, i = 0, count = 0, size = len(content)
    while i < size:
        start = i
        i += 1
        if text[start] == c"#":
            while i < size and text[i] != c"\n":
                i += 1
        elif text[start] <= c" ":
            line += text[start] == c"\n"
        else:
            kinds[count], values[count], lines[count] = COLON, 0, line
            if text[start] != c":":
                while i < size and not ends_token(text[i]):
                    i += 1
                kinds[count] = read_number(text + start, i - start, &values[count])
                if kinds[count] == 0:
                    kinds[count] = words.setdefault((<const char*>text)[start:i], len(words))
            count += 1
    return count
