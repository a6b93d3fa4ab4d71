"""Poisson-weighted powers of a uniformized chain. `uniformization.pyi` documents the calls.

The rates into each block of `width` consecutive states are kept as strips: pieces of diagonals,
whose sources are consecutive too. A queue or a grid thus needs no gather.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from markovx._kernels.lanes cimport (
    WIDTH, enter_float_mode, float_mode, fma, leave_float_mode, load, padded, splat, store, vec,
)
from markovx._kernels.memory cimport allocate, doubles, release

import numpy as np


cdef struct Window:
    Py_ssize_t first
    Py_ssize_t stop


cdef inline Window spanning(Window a, Window b) noexcept nogil:
    return Window(min(a.first, b.first), max(a.stop, b.stop))


cdef inline void clear(double* x, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    if first < stop:
        memset(x + first, 0, (stop - first) * sizeof(double))


cdef inline void add_scaled(double* total, const double* x, double weight, Window w) noexcept nogil:
    cdef Py_ssize_t block, i
    if weight > 0:
        for block in range(w.first // WIDTH, padded(w.stop) // WIDTH):
            i = block * WIDTH
            store(total + i, fma(splat(weight), load(x + i), load(total + i)))


cdef Py_ssize_t cut_strips(
    const Py_ssize_t[::1] starts, const int32_t[::1] sources, const double* rates,
    Py_ssize_t width, Py_ssize_t* bounds, int32_t* origins, double* strips,
) except -1:
    """Return the number of strips, and lay them out unless `rates` is NULL."""
    cdef Py_ssize_t n = starts.shape[0] - 1, count = 0, block, lane, i, edge, origin
    cdef Py_ssize_t[::1] latest = np.full(n + width, -1, dtype=np.intp)
    cdef Py_ssize_t earlier
    with nogil:
        for block in range((n + width - 1) // width):
            earlier = count
            for lane in range(min(width, n - block * width)):
                i = block * width + lane
                for edge in range(starts[i], starts[i + 1]):
                    origin = sources[edge] - lane
                    if latest[origin + width] < earlier:
                        latest[origin + width] = count
                        count += 1
                    if rates:
                        origins[latest[origin + width]] = <int32_t>origin
                        strips[latest[origin + width] * width + lane] = rates[edge]
            if rates:
                bounds[block + 1] = count
    return count


def is_banded(const Py_ssize_t[::1] starts, const int32_t[::1] sources):
    cdef Py_ssize_t count = cut_strips(starts, sources, NULL, WIDTH, NULL, NULL, NULL)
    return 3 * count <= 2 * sources.shape[0]


@cython.final
cdef class Flow:
    cdef Py_ssize_t n, width
    cdef Py_ssize_t[::1] bounds, lowest, highest
    cdef int32_t[::1] origins
    cdef double* strips
    cdef double* room
    cdef double* exits
    cdef double* before
    cdef double* after
    cdef double* mixed
    cdef double* dwelt
    cdef readonly double dropped

    def __cinit__(
        self, const Py_ssize_t[::1] starts, const int32_t[::1] sources, const double[::1] rates,
        const double[::1] exits,
    ):
        self.n = exits.shape[0]
        self.width = WIDTH if is_banded(starts, sources) else 1
        cdef Py_ssize_t count = cut_strips(starts, sources, NULL, self.width, NULL, NULL, NULL)
        self.bounds = np.zeros(self.n + 1, dtype=np.intp)
        self.origins = np.empty(count + 1, dtype=np.int32)
        self.strips = allocate(count * self.width)
        clear(self.strips, 0, count * self.width)
        cut_strips(
            starts, sources, &rates[0], self.width, &self.bounds[0], &self.origins[0], self.strips
        )
        self.find_reach(starts, sources)

        # A strip may overhang either end of a vector, so zeros lie between them.
        cdef Py_ssize_t pitch = padded(self.n) + 2 * WIDTH
        self.room = allocate(5 * pitch)
        clear(self.room, 0, 5 * pitch)
        self.exits = self.room + WIDTH
        self.before, self.after = self.exits + pitch, self.exits + 2 * pitch
        self.mixed, self.dwelt = self.exits + 3 * pitch, self.exits + 4 * pitch
        memcpy(self.exits, &exits[0], self.n * sizeof(double))

    def __dealloc__(self):
        release(self.strips)
        release(self.room)

    cdef find_reach(self, const Py_ssize_t[::1] starts, const int32_t[::1] sources):
        """Find the lowest state that a move from i or above can reach, and the converse."""
        cdef Py_ssize_t i, edge
        self.lowest = np.arange(self.n, dtype=np.intp)
        self.highest = np.arange(self.n, dtype=np.intp)
        for i in range(self.n):
            for edge in range(starts[i], starts[i + 1]):
                self.lowest[sources[edge]] = min(self.lowest[sources[edge]], i)
                self.highest[sources[edge]] = max(self.highest[sources[edge]], i)
        for i in range(1, self.n):
            self.highest[i] = max(self.highest[i], self.highest[i - 1])
            self.lowest[self.n - 1 - i] = min(self.lowest[self.n - 1 - i], self.lowest[self.n - i])

    cdef void step(self, const double* x, double* y, double rate, Window w) noexcept nogil:
        cdef const Py_ssize_t* bounds = &self.bounds[0]
        cdef const int32_t* origins = &self.origins[0]
        cdef const double* strips = self.strips
        cdef const double* exits = self.exits
        cdef Py_ssize_t block, i, k
        cdef double inflow, pause = 1 / rate
        cdef vec inflows
        if self.width == 1:
            for i in range(w.first, w.stop):
                inflow = (rate - exits[i]) * x[i]
                for k in range(bounds[i], bounds[i + 1]):
                    inflow += strips[k] * x[origins[k]]
                y[i] = inflow * pause
            return
        for block in range(w.first // WIDTH, padded(w.stop) // WIDTH):
            i = block * WIDTH
            inflows = (splat(rate) - load(exits + i)) * load(x + i)
            for k in range(bounds[block], bounds[block + 1]):
                inflows = fma(load(strips + k * WIDTH), load(x + origins[k]), inflows)
            store(y + i, inflows * splat(pause))

    cdef Window trim(self, double* x, Window w, double cutoff) noexcept nogil:
        while w.stop - w.first > 1 and x[w.first] <= cutoff:
            self.dropped += x[w.first]
            x[w.first] = 0
            w.first += 1
        while w.stop - w.first > 1 and x[w.stop - 1] <= cutoff:
            w.stop -= 1
            self.dropped += x[w.stop]
            x[w.stop] = 0
        return w

    def advance(
        self, mass, spent, window, allowed, double rate, const double[:, ::1] weights, double cutoff
    ):
        cdef double* result = doubles(mass)
        cdef double* total = doubles(spent)
        cdef double* x = self.before
        cdef double* y = self.after
        cdef Window now = Window(window[0], window[1]), limit = Window(allowed[0], allowed[1])
        cdef Window seen = now, stale = now, wider
        cdef Py_ssize_t i, k
        cdef bint escaped = False
        cdef float_mode callers
        with nogil:
            callers = enter_float_mode()
            memcpy(x + now.first, result + now.first, (now.stop - now.first) * sizeof(double))
            for k in range(weights.shape[1]):
                if k:
                    wider = Window(self.lowest[now.first], self.highest[now.stop - 1] + 1)
                    escaped = wider.first < limit.first or wider.stop > limit.stop
                    if escaped:
                        break
                    clear(y, stale.first, wider.first)
                    clear(y, wider.stop, stale.stop)
                    self.step(x, y, rate, wider)
                    stale, now = now, self.trim(y, wider, cutoff)
                    seen = spanning(seen, now)
                    x, y = y, x
                add_scaled(self.mixed, x, weights[0, k], now)
                if total:
                    add_scaled(self.dwelt, x, weights[1, k], now)
            if not escaped:
                now = self.trim(self.mixed, seen, cutoff)
                for i in range(seen.first, seen.stop):
                    result[i] = self.mixed[i]
                    if total:
                        total[i] += self.dwelt[i]
            for k in range(4):
                clear(self.before + k * (self.after - self.before), seen.first, seen.stop)
            leave_float_mode(callers)
        return None if escaped else (now.first, now.stop)
