"""The counts of an n-gram model in a trie of contexts. `ngram.pyi` documents the calls.

A context's parent lacks its oldest symbol, and context 0 is empty. An entry is a context and a
symbol that was seen after it.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from markovx._kernels.sampling cimport Table, choose, table_of, uint128
from markovx._kernels.uniform cimport random_bits

import numpy as np

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)

cdef enum:
    BLANK = -1  # nothing is known this far back
    BLOCK = 256  # grams whose cache misses overlap
    SIGNAL_MASK = (1 << 22) - 1


cdef struct Pair:
    int32_t context
    int32_t symbol


@cython.final
cdef class Numbering:
    """Numbers pairs in order of first appearance, in a hash table with linear probing."""

    cdef vector[int32_t] slots
    cdef vector[Pair] pairs
    cdef int shift

    def __cinit__(self, Py_ssize_t expected):
        self.pairs.reserve(expected + BLOCK)
        self.rehash(int(2 * expected + 1).bit_length())

    cdef int rehash(self, int n_bits) except -1 nogil:
        cdef size_t i
        self.shift = 64 - n_bits
        self.slots.assign(<size_t>1 << n_bits, -1)
        for i in range(self.pairs.size()):
            self.slot(self.pairs[i].context, self.pairs[i].symbol)[0] = i
        return 0

    cdef inline size_t home(self, int32_t context, int32_t symbol) noexcept nogil:
        cdef uint64_t key = (<uint64_t>context << 32 | <uint32_t>symbol) * 0x9E3779B97F4A7C15ULL
        return (key ^ key >> 29) * 0xBF58476D1CE4E5B9ULL >> self.shift

    cdef inline int32_t* slot(self, int32_t context, int32_t symbol) noexcept nogil:
        cdef size_t at = self.home(context, symbol)
        while self.slots[at] >= 0 and (
            self.pairs[self.slots[at]].context != context
            or self.pairs[self.slots[at]].symbol != symbol
        ):
            at = (at + 1) & (self.slots.size() - 1)
        return &self.slots[at]

    cdef inline int32_t find(self, int32_t context, int32_t symbol) noexcept nogil:
        return self.slot(context, symbol)[0]

    cdef int add(self, int32_t* numbers, const int32_t* symbols, int count) except -1 nogil:
        """Replace each context by the number of its pair, unless its symbol is negative."""
        cdef uint32_t number, size = self.pairs.size()
        while 2 * <size_t>(size + count) > self.slots.size():
            self.rehash(65 - self.shift)
        self.pairs.resize(size + count)
        cdef int32_t* slots = self.slots.data()
        cdef Pair* pairs = self.pairs.data()
        cdef size_t at, mask = self.slots.size() - 1
        cdef size_t homes[BLOCK]
        cdef int i
        for i in range(count):
            homes[i] = self.home(numbers[i], symbols[i])
            prefetch(slots + homes[i])
        for i in range(count):
            if symbols[i] >= 0:
                # An empty slot stands for the next number, so no branch asks if the pair is new.
                at, pairs[size] = homes[i], Pair(numbers[i], symbols[i])
                number = min(<uint32_t>slots[at], size)
                while (pairs[number].context ^ numbers[i]) | (pairs[number].symbol ^ symbols[i]):
                    at = (at + 1) & mask
                    number = min(<uint32_t>slots[at], size)
                slots[at] = numbers[i] = number
                size += number == size
        self.pairs.resize(size)
        return 0

    cdef object to_array(self):
        return copy_of(<int32_t*>self.pairs.data(), 2 * self.pairs.size()).reshape(-1, 2)


cdef object copy_of(const int32_t* values, Py_ssize_t count):
    array = np.empty(count, np.int32)
    cdef int32_t[::1] view = array
    cdef Py_ssize_t i
    for i in range(count):
        view[i] = values[i]
    return array


@cython.final
cdef class Trie:
    cdef Numbering contexts, entries
    cdef vector[double] seen, with_shorter, leftovers, totals
    cdef double* counts  # of each entry: `with_shorter` if that is needed, or else `seen`
    cdef vector[int32_t] shorter  # the same symbol's entry in the parent context
    cdef vector[int32_t] singles  # the context of each single symbol, which saves a search
    cdef Py_ssize_t memory, n_outcomes
    cdef double discount, pseudocount

    def __cinit__(
        self, const int32_t[:, :] grams, const double[:] counts, Py_ssize_t n_outcomes,
        double discount, double pseudocount, bint needs_shorter,
    ):
        cdef Py_ssize_t row = 0, expected = min(grams.shape[0], 1 << 20)
        cdef Py_ssize_t rows[BLOCK]
        cdef int32_t numbers[BLOCK]
        cdef int32_t symbols[BLOCK]
        cdef int i, k, count
        self.memory, self.n_outcomes = grams.shape[1] - 1, n_outcomes
        self.discount, self.pseudocount = discount, pseudocount
        self.contexts, self.entries = Numbering(expected), Numbering(expected)
        self.contexts.pairs.push_back(Pair(-1, BLANK))
        self.seen.reserve(expected)
        with nogil:
            while row < grams.shape[0]:
                count = 0
                for row in range(row, min(row + BLOCK, grams.shape[0])):
                    rows[count] = row
                    count += <uint32_t>grams[row, self.memory] < n_outcomes
                row += 1
                for i in range(count):
                    numbers[i] = symbols[i] = 0
                for k in range(self.memory - 1, -1, -1):
                    for i in range(count):
                        symbols[i] = BLANK if symbols[i] < 0 else grams[rows[i], k]
                    self.contexts.add(numbers, symbols, count)
                for i in range(count):
                    symbols[i] = grams[rows[i], self.memory]
                self.entries.add(numbers, symbols, count)
                self.seen.resize(self.entries.pairs.size())
                for i in range(count):
                    self.seen[numbers[i]] += counts[rows[i]]
                if not row & SIGNAL_MASK:
                    with gil:
                        PyErr_CheckSignals()
            self.counts = self.seen.data()
            if needs_shorter:
                self.count_shorter()
            self.smooth()
            self.singles.assign(n_outcomes + 2, -1)
            for row in range(<Py_ssize_t>self.contexts.pairs.size()):
                if self.contexts.pairs[row].context == 0:
                    self.singles[self.contexts.pairs[row].symbol] = row

    cdef int count_shorter(self) except -1 nogil:
        """Give shorter contexts their counts: for Kneser-Ney, of distinct longer entries."""
        cdef size_t entry = 0
        cdef int32_t lower
        cdef Pair pair
        while entry < self.entries.pairs.size():
            pair, lower = self.entries.pairs[entry], -1
            if pair.context:
                lower = self.contexts.pairs[pair.context].context
                self.entries.add(&lower, &pair.symbol, 1)
            self.shorter.push_back(lower)
            entry += 1
        self.with_shorter = self.seen
        self.with_shorter.resize(entry)
        self.counts = self.with_shorter.data()
        for entry in range(self.shorter.size() if self.discount else self.seen.size()):
            lower = self.shorter[entry]
            while lower >= 0:
                self.counts[lower] += 1 if self.discount else self.seen[entry]
                lower = -1 if self.discount else self.shorter[lower]
        return 0

    cdef int smooth(self) except -1 nogil:
        """Find each context's total, and the share that it leaves to its fallback."""
        cdef size_t entry, context
        cdef double added = self.pseudocount * self.n_outcomes
        self.totals.assign(self.contexts.pairs.size(), added)
        self.leftovers.assign(self.contexts.pairs.size(), added)
        for entry in range(self.entries.pairs.size()):
            context = self.entries.pairs[entry].context
            self.totals[context] += self.counts[entry]
            self.leftovers[context] += min(self.discount, self.counts[entry])
        for context in range(self.totals.size()):
            if self.totals[context]:
                self.leftovers[context] /= self.totals[context]
        return 0

    cdef inline double own_probability(self, int32_t context, int32_t entry) noexcept nogil:
        return max(self.counts[entry] - self.discount, 0.0) / self.totals[context]

    cdef inline int32_t fallback(self, int32_t context) noexcept nogil:
        """Return the context to back off to, or -1 for the uniform distribution."""
        return self.contexts.pairs[context].context if self.discount else -1

    cdef inline int32_t context_of(self, const int32_t* history, Py_ssize_t pitch) noexcept nogil:
        """Return the context that predicts after `memory` symbols, or -1 if there is none."""
        cdef int32_t context = 0, longer, symbol
        cdef Py_ssize_t k
        for k in range(self.memory - 1, -1, -1):
            symbol = history[k * pitch]
            if symbol < 0:
                break
            longer = self.contexts.find(context, symbol) if context else self.singles[symbol]
            if longer < 0:
                return context if self.discount else -1
            context = longer
        return context if self.totals[context] else -1

    cdef inline double log_probability(
        self, int32_t context, int32_t symbol, int32_t entry
    ) noexcept nogil:
        """`entry` is that of the context and the symbol, or -1 if it is not known."""
        cdef double total = 0, weight = 1
        if context < 0 and not self.pseudocount:
            return -INFINITY
        while context >= 0:
            entry = entry if entry >= 0 else self.entries.find(context, symbol)
            if entry >= 0:
                total += weight * self.own_probability(context, entry)
                entry = self.shorter[entry] if self.discount else -1
            weight *= self.leftovers[context]
            context = self.fallback(context)
        return log(total + weight / self.n_outcomes)

    def score(self, const int32_t[:, :] grams):
        logs = np.empty(grams.shape[0])
        cdef double[::1] out = logs
        cdef Py_ssize_t i, pitch = grams.strides[1] // 4
        with nogil:
            for i in range(grams.shape[0]):
                out[i] = self.log_probability(
                    self.context_of(&grams[i, 0], pitch), grams[i, self.memory], -1
                )
        return logs

    def own_log_likelihood(self):
        cdef double total = 0
        cdef size_t entry
        cdef Pair pair
        with nogil:
            for entry in range(self.seen.size()):
                pair = self.entries.pairs[entry]
                total += self.seen[entry] * self.log_probability(pair.context, pair.symbol, entry)
        return total

    def n_contexts_seen(self):
        return np.count_nonzero(<double[:self.totals.size()]>self.totals.data())

    def tables(self):
        return self.contexts.to_array(), self.entries.to_array()

    def given_counts(self):
        return np.array(<double[:self.seen.size()]>self.seen.data())

    def weights(self):
        probabilities = np.empty(self.entries.pairs.size())
        cdef double[::1] out = probabilities
        cdef Py_ssize_t entry
        for entry in range(out.shape[0]):
            out[entry] = self.own_probability(self.entries.pairs[entry].context, entry)
        return probabilities, np.array(<double[:self.leftovers.size()]>self.leftovers.data())

    def generate(
        self, sampler, const int32_t[::1] history, Py_ssize_t length, int32_t stop,
        Py_ssize_t[::1] lengths, uint64_t seed, uint64_t position,
    ):
        cdef Table table = table_of(sampler)
        cdef vector[int32_t] text, recent
        cdef Py_ssize_t i, k
        cdef uint64_t stream, draws
        cdef int32_t context, symbol
        cdef bint stuck = False
        recent.resize(self.memory + 1)
        with nogil:
            for i in range(lengths.shape[0]):
                stream, draws, lengths[i] = random_bits(seed, position + i), 0, 0
                for k in range(self.memory):
                    recent[k] = history[k]
                while lengths[i] < length:
                    context, symbol = self.context_of(recent.data(), 1), BLANK
                    stuck = context < 0 and not self.pseudocount
                    if stuck:
                        break
                    while symbol == BLANK:
                        draws += 1
                        if context < 0:
                            symbol = (<uint128>random_bits(stream, draws) * self.n_outcomes) >> 64
                        else:
                            symbol = choose(table, context, random_bits(stream, draws))
                            context = self.fallback(context)
                    if symbol == stop:
                        break
                    text.push_back(symbol)
                    lengths[i] += 1
                    recent[self.memory] = symbol
                    for k in range(self.memory):
                        recent[k] = recent[k + 1]
                    if not text.size() & SIGNAL_MASK:
                        with gil:
                            PyErr_CheckSignals()
                if stuck:
                    break
        dead_end = copy_of(recent.data(), self.memory) if stuck else None
        return copy_of(text.data(), text.size()), dead_end
