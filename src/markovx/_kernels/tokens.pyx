"""Splits the text of a .pomdp or .uai file into colons, numbers and words."""

from libc.stdint cimport int32_t

from markovx._kernels.decimals cimport DIGITS_ONLY, Powers, fill_powers, read_decimal

cpdef enum:
    COLON = -1
    WHOLE = -2
    NUMBER = -3

cdef Powers powers
fill_powers(&powers)


cdef inline bint ends_token(unsigned char c) noexcept:
    return c <= c" " or c == c":" or c == c"#"


def split(
    bytes content, int32_t line, dict words, int32_t[::1] kinds, double[::1] values,
    int32_t[::1] lines,
):
    cdef const unsigned char* text = content
    cdef Py_ssize_t start, i = 0, count = 0, size = len(content)
    cdef int kind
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
                kind = read_decimal(text + start, i - start, &powers, &values[count])
                if kind:
                    kinds[count] = WHOLE if kind == DIGITS_ONLY else NUMBER
                else:
                    kinds[count] = words.setdefault((<const char*>text)[start:i], len(words))
            count += 1
    return count
