"""Sweeps that back up a vector of consecutive states at once, along the diagonals of their rows.

A group of `WIDTH` states has a slot for its rewards, and one for each diagonal that any of its
actions uses. The values along a diagonal are consecutive too, so nothing is gathered.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from markovx._kernels.actions cimport Matrix, matrices_of, prefetch
from markovx._kernels.lanes cimport (
    WIDTH,
    any_lane,
    enter_float_mode,
    float_mode,
    fma,
    larger,
    leave_float_mode,
    load,
    max_across,
    select,
    splat,
    store,
    vec,
)
from markovx._kernels.memory cimport doubles

cdef enum:
    WINDOW = 50_000  # cells of a policy that stay in the second-level cache
    AHEAD = 512  # cells between asking memory for one and using it


cdef inline vec backup(
    const double* cells, const int32_t* columns, Py_ssize_t n_slots, const double* values
) noexcept nogil:
    cdef vec total = load(cells)
    cdef Py_ssize_t k
    for k in range(1, n_slots):
        total = fma(load(cells + k * WIDTH), load(values + columns[k]), total)
    return total


@cython.final
cdef class Bands:
    cdef object arrays, room
    cdef vector[Matrix] matrices
    cdef vector[int32_t] starts  # of each group's slots
    cdef vector[int32_t] columns  # where each slot's diagonal meets the group's first state
    cdef Py_ssize_t n_states, n_actions, n_groups
    cdef double* cells  # by group, action, slot and lane
    cdef double* chosen  # the same for the policy, by group, slot and lane
    cdef double* actions
    cdef double* values  # with a vector to spare at either end, where diagonals overhang

    def __cinit__(self, matrices, Py_ssize_t n_states):
        self.arrays, self.matrices = matrices, matrices_of(matrices)
        self.n_states, self.n_actions = n_states, len(matrices)
        self.n_groups = (n_states + WIDTH - 1) // WIDTH

    def find_diagonals(self, Py_ssize_t most_cells):
        cdef Py_ssize_t n = self.n_states, most = most_cells // (self.n_actions * WIDTH)
        cdef int32_t[::1] last_group = np.full(2 * n, -1, np.int32)
        cdef Py_ssize_t g, a, s, k, diagonal
        cdef Matrix matrix
        with nogil:
            self.starts.push_back(0)
            for g in range(self.n_groups):
                self.columns.push_back(0)
                last_group[n] = g  # a state's loop to itself needs no slot
                for a in range(self.n_actions):
                    matrix = self.matrices[a]
                    for s in range(g * WIDTH, min((g + 1) * WIDTH, n)):
                        for k in range(matrix.starts[s], matrix.starts[s + 1]):
                            diagonal = matrix.columns[k] - s
                            if last_group[n + diagonal] != g:
                                last_group[n + diagonal] = g
                                self.columns.push_back(g * WIDTH + diagonal)
                if <Py_ssize_t>self.columns.size() > most:
                    break
                self.starts.push_back(self.columns.size())
        return <Py_ssize_t>self.columns.size() <= most

    def fill(self, rewards, double discount, double offset):
        cdef Py_ssize_t n = self.n_states, size = self.columns.size() * WIDTH
        cdef Py_ssize_t states = self.n_groups * WIDTH
        cdef int32_t[::1] slots = np.empty(2 * n, np.int32)
        cdef const double* earned = doubles(rewards)
        cdef Py_ssize_t g, a, s, k, n_slots
        cdef double* cells
        cdef Matrix matrix
        cdef vec gain
        self.room = np.empty(2 * states + size * (self.n_actions + 1) + 2 * WIDTH + 8)
        self.room[: 2 * states + 2 * WIDTH + 8] = 0
        self.values = <double*>((<size_t>doubles(self.room) + 63) & ~<size_t>63) + WIDTH
        self.actions = self.values + states + WIDTH
        self.chosen = self.actions + states
        self.cells = cells = self.chosen + size
        with nogil:
            slots[n] = 0  # loops wait in the rewards' slot
            for g in range(self.n_groups):
                n_slots = self.starts[g + 1] - self.starts[g]
                store(self.actions + g * WIDTH, splat(-1))
                for k in range(1, n_slots):
                    slots[n + self.columns[self.starts[g] + k] - g * WIDTH] = k
                memset(cells, 0, self.n_actions * n_slots * WIDTH * sizeof(double))
                for a in range(self.n_actions):
                    matrix = self.matrices[a]
                    for s in range(g * WIDTH, min((g + 1) * WIDTH, n)):
                        for k in range(matrix.starts[s], matrix.starts[s + 1]):
                            cells[
                                (a * n_slots + slots[n + matrix.columns[k] - s]) * WIDTH
                                + s - g * WIDTH
                            ] = matrix.weights[k]
                for a in range(self.n_actions):
                    gain = splat(1) / (splat(1) - splat(discount) * load(cells))
                    for s in range(g * WIDTH, min((g + 1) * WIDTH, n)):
                        cells[s - g * WIDTH] = earned[s * self.n_actions + a] - offset
                    store(cells, gain * load(cells))
                    for k in range(1, n_slots):
                        store(cells + k * WIDTH, gain * splat(discount) * load(cells + k * WIDTH))
                    cells += n_slots * WIDTH

    def improve(self, bint backward):
        cdef double change
        with nogil:
            change = self.sweep(0, self.n_groups, backward, True)
        return change

    def follow(self, bint backward, Py_ssize_t n_sweeps, double goal):
        cdef Py_ssize_t n = self.n_groups, size = self.columns.size() * WIDTH
        cdef Py_ssize_t window = max(WINDOW * n // size, n_sweeps)
        cdef Py_ssize_t step = window // n_sweeps, front = step, first, last
        cdef bint turn = backward
        with nogil:
            while front < n + window:
                first, last, turn = max(front - window, 0), min(front, n), not turn
                if backward:
                    first, last = n - last, n - first
                front += step if self.sweep(first, last, turn, False) > goal else window

    def write(self, double[::1] out):
        memcpy(&out[0], self.values, self.n_states * sizeof(double))

    cdef inline double sweep(
        self, Py_ssize_t first, Py_ssize_t last, bint backward, bint improves
    ) noexcept nogil:
        """Back up some groups in place, and return the greatest change."""
        cdef const int32_t* starts = self.starts.data()
        cdef const int32_t* columns = self.columns.data()
        cdef const double* chosen = self.chosen
        cdef double* values = self.values
        cdef Py_ssize_t i, g, slot, previous = -1
        cdef vec backed, change, held = splat(0), most = splat(0)
        cdef float_mode callers = enter_float_mode()
        for i in range(last - first):
            g = last - 1 - i if backward else first + i
            slot = starts[g]
            if improves:
                backed = self.best(g, -AHEAD if backward else AHEAD)
            else:
                backed = backup(chosen + slot * WIDTH, columns + slot, starts[g + 1] - slot, values)
            change = backed - load(values + g * WIDTH)
            most = larger(most, larger(change, splat(0) - change))
            # A load that straddled the latest store would stall, so each waits for one turn.
            store(values + previous * WIDTH, held)
            previous, held = g, backed
        store(values + previous * WIDTH, held)
        leave_float_mode(callers)
        return max_across(most).first()

    cdef inline vec best(self, Py_ssize_t group, Py_ssize_t ahead) noexcept nogil:
        """Return a group's best backups, and make their actions the policy's."""
        cdef Py_ssize_t a, k, first = self.starts[group], n_slots = self.starts[group + 1] - first
        cdef const double* cells = self.cells + first * self.n_actions * WIDTH
        cdef vec q, cell, top = splat(-INFINITY), choice = splat(0)
        for k in range(self.n_actions * n_slots * WIDTH // 8):
            prefetch(<const void*>(<size_t>cells + (ahead + 8 * k) * sizeof(double)))
        for a in range(self.n_actions):
            q = backup(cells + a * n_slots * WIDTH, &self.columns[first], n_slots, self.values)
            choice = select(q > top, splat(a), choice)
            top = larger(top, q)
        if any_lane(~(choice == load(self.actions + group * WIDTH))):
            store(self.actions + group * WIDTH, choice)
            for k in range(n_slots):
                cell = load(cells + k * WIDTH)
                for a in range(1, self.n_actions):
                    cell = select(choice == splat(a), load(cells + (a * n_slots + k) * WIDTH), cell)
                store(self.chosen + (first + k) * WIDTH, cell)
        return top
