"""Cuts text into words, and reads them without making strings. `words.pyi` documents the calls."""

from libc.math cimport NAN
from libc.stdint cimport uint64_t
from libc.string cimport memchr, memcmp, memcpy
from libcpp.vector cimport vector

from markovx._kernels.decimals cimport Powers, fill_powers, read_decimal
from markovx._kernels.memory cimport doubles, indices, span_of

ctypedef const unsigned char* Text

cdef Powers powers
fill_powers(&powers)


cdef inline bint is_space(unsigned char c) noexcept:
    return c == c" " or c"\t" <= c <= c"\r"


cdef inline bint may_start_space(unsigned char c) noexcept:
    return c <= c" " or c == 0xC2 or 0xE1 <= c <= 0xE3


def split_words(bytes content, starts, stops, counts):
    cdef Text text = content
    cdef Py_ssize_t* first = indices(starts)
    cdef Py_ssize_t* last = indices(stops)
    cdef Py_ssize_t* of_line = indices(counts)
    cdef Py_ssize_t i = 0, n = 0, size = len(content)
    while i < size:
        if is_space(text[i]):
            of_line += text[i] == c"\n"
            i += 1
            continue
        first[n] = i
        while i < size and not is_space(text[i]):
            i += 1
        last[n] = i
        of_line[0] += 1
        n += 1
    return n


def split_cells(bytes content, unsigned char separator, bint skips_spaces, starts, stops):
    cdef Text text = content
    cdef Py_ssize_t* first = indices(starts)
    cdef Py_ssize_t* last = indices(stops)
    cdef Py_ssize_t i = 0, row, column, cell, width, n_rows
    cdef bint is_quoted, has_text
    cdef unsigned char end
    width, n_rows = starts.shape
    for row in range(n_rows):
        has_text = False
        for column in range(width):
            while skips_spaces and text[i] == c" ":
                i += 1
            is_quoted = text[i] == c'"'
            i += is_quoted
            cell, end = column * n_rows + row, c'"' if is_quoted else separator
            first[cell] = i
            while text[i] != end and text[i] != c"\n":
                i += 1
            last[cell] = i
            has_text |= i > first[cell] and not may_start_space(text[first[cell]])
            if is_quoted and text[i] != end:
                return False
            i += is_quoted
            if text[i] != (separator if column + 1 < width else c"\n"):
                return False
            i += 1
        if not has_text:
            return False
    return True


def split_fasta(bytes content, bint starts_line, bytes is_letter, letters, totals, headers):
    cdef Text text = content
    cdef Text keeps = is_letter
    cdef Text feed
    cdef unsigned char c
    cdef unsigned char* out = <unsigned char*>span_of(letters, 1).data
    cdef Py_ssize_t* total = indices(totals)
    cdef Py_ssize_t* header = indices(headers)
    cdef Py_ssize_t i = 0, j, line, end, n_bytes = 0, n_trailing = 0, n_headers = 0
    cdef Py_ssize_t size = len(content)
    for line in range(len(totals)):
        feed = <Text>memchr(text + i, c"\n", size - i)
        end = feed - text if feed else size
        while i < end and is_space(text[i]):
            i += 1
        if not (starts_line or line) or (text[i] != c">" and text[i] != c";"):
            for j in range(i, end):
                c = text[j]
                out[n_bytes] = c
                n_bytes += keeps[c]
                n_trailing += c & 0xC0 == 0x80  # a byte that continues a character
        elif text[i] == c">":
            i += 1
            while i < end and is_space(text[i]):
                i += 1
            header[0], header[1] = line, i
            while i < end and not is_space(text[i]):
                i += 1
            header[2] = i
            header += 3
            n_headers += 1
        total[line], i = n_bytes - n_trailing, end + 1
    return n_bytes, n_headers


def join(bytes content, starts, stops, bytes ending, out):
    cdef const char* text = content
    cdef const Py_ssize_t* first = indices(starts)
    cdef const Py_ssize_t* last = indices(stops)
    cdef char* end = <char*>span_of(out, 1).data
    cdef Py_ssize_t i, size, n_ending = len(ending)
    cdef char mark = (<const char*>ending)[0]
    for i in range(len(starts)):
        size = last[i] - first[i]
        if size == 1:
            end[0] = text[first[i]]
        else:
            memcpy(end, text + first[i], size)
        if n_ending:
            end[size] = mark
        end += size + n_ending


def read_numbers(bytes content, starts, stops, out):
    cdef Text text = content
    cdef const Py_ssize_t* first = indices(starts)
    cdef const Py_ssize_t* last = indices(stops)
    cdef double* numbers = doubles(out)
    cdef Py_ssize_t i
    for i in range(len(starts)):
        numbers[i] = NAN
        read_decimal(text + first[i], last[i] - first[i], &powers, numbers + i)


cdef inline uint64_t hash_of(Text word, Py_ssize_t size) noexcept:
    cdef uint64_t eight, value = 0, spread = 0x9E3779B97F4A7C15ULL
    cdef Py_ssize_t i
    for i in range(size // 8):
        memcpy(&eight, word + 8 * i, 8)
        value = (value + eight) * spread
        value ^= value >> 32
    for i in range(size // 8 * 8, size):
        value = (value + word[i]) * spread
    return (value ^ (value >> 32)) * spread


def number_distinct(bytes content, starts, stops, codes, originals):
    cdef Text text = content
    cdef const Py_ssize_t* first = indices(starts)
    cdef const Py_ssize_t* last = indices(stops)
    cdef Py_ssize_t* code = indices(codes)
    cdef Py_ssize_t* original = indices(originals)
    cdef Py_ssize_t i, j, size, slot, n = 0, n_words = len(starts)
    cdef int n_bits = (2 * len(starts) + 1).bit_length()
    # For each slot, 1 more than the place of the first word that took it. Half stay empty.
    cdef vector[int] slots = vector[int](<size_t>1 << n_bits)
    for i in range(n_words):
        size = last[i] - first[i]
        slot = hash_of(text + first[i], size) >> (64 - n_bits)
        while True:
            j = slots[slot] - 1
            if j < 0:
                slots[slot], code[i], original[n] = i + 1, n, i
                n += 1
                break
            if last[j] - first[j] == size and not memcmp(text + first[i], text + first[j], size):
                code[i] = code[j]
                break
            slot = (slot + 1) & (slots.size() - 1)
    return n
