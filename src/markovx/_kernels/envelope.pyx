"""One exact step of value iteration, by incremental pruning."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from markovx._kernels.branching cimport Model, model_of, nonzeros, row_product
from markovx._kernels.panels cimport Panels, append, best_at, dominator, reset
from markovx._kernels.uniform cimport uniform
from markovx._kernels.witness cimport Game, Margin, find_margin, set_up

cdef enum:
    WORK_BETWEEN_CHECKS = 1 << 20


cdef struct Candidates:
    Py_ssize_t count
    vector[double] values  # (count, N)
    vector[int32_t] plans  # (count, O + 1): a successor for each observation, and the action


@cython.final
cdef class Step:
    cdef object tables, check
    cdef Model m
    cdef Py_ssize_t n, width, work
    cdef double precision
    cdef Game game
    cdef Panels pool
    cdef vector[double] inside  # a belief with no symmetry, to break ties
    cdef vector[double] witnesses  # of the vectors that the latest pruning kept
    cdef Candidates result
    cdef readonly double loss

    def __cinit__(self, tables, double precision, check):
        cdef Py_ssize_t s
        cdef double total = 0
        self.tables, self.m, self.check = tables, model_of(tables), check
        self.n, self.width, self.precision = self.m.n_states, self.m.n_observations + 1, precision
        set_up(&self.game, self.n)
        for s in range(self.n):
            self.inside.push_back(1 + uniform(0, s))
            total += self.inside[s]
        for s in range(self.n):
            self.inside[s] /= total

    def take(self, const double[:, ::1] alphas):
        cdef Candidates joined, sums
        cdef Py_ssize_t a
        cdef double loss = 0
        joined.count = sums.count = 0
        with nogil:
            for a in range(self.m.n_actions):
                loss = max(loss, self.sum_parts(&alphas[0, 0], alphas.shape[0], a, &sums))
                joined.values.insert(joined.values.end(), sums.values.begin(), sums.values.end())
                joined.plans.insert(joined.plans.end(), sums.plans.begin(), sums.plans.end())
                joined.count += sums.count
            self.loss = loss + self.prune(&joined)
            self.result = joined
        return joined.count

    def write(self, double[::1] alphas, int32_t[::1] plans, double[::1] witnesses):
        cdef Py_ssize_t i
        for i in range(alphas.shape[0]):
            alphas[i], witnesses[i] = self.result.values[i], self.witnesses[i]
        for i in range(plans.shape[0]):
            plans[i] = self.result.plans[i]

    def excess(self, const double[:, ::1] alphas, const double[:, ::1] others):
        cdef double most = -INFINITY
        cdef Py_ssize_t k
        cdef Margin margin
        with nogil:
            self.clear_rivals()
            for k in range(others.shape[0]):
                self.add_rival(&others[k, 0])
            for k in range(alphas.shape[0]):
                self.count_work()
                margin = find_margin(&self.game, &alphas[k, 0], most, INFINITY, self.precision / 64)
                most = max(most, margin.most)
        return most

    cdef double sum_parts(
        self, const double* alphas, Py_ssize_t count, Py_ssize_t action, Candidates* sums
    ) except -1 nogil:
        """Leave the action's useful plans in `sums`, and return the most that pruning lost."""
        cdef const double* rewards = self.m.rewards + action * self.n
        cdef Candidates parts
        cdef Py_ssize_t o
        cdef double loss = 0
        cdef bint is_shift
        sums.count = 1
        sums.values.assign(rewards, rewards + self.n)
        sums.plans.assign(self.width, 0)
        sums.plans[self.width - 1] = action
        for o in range(self.m.n_observations):
            self.project(alphas, count, action, o, &parts)
            loss += self.prune(&parts)
            is_shift = sums.count == 1 or parts.count == 1
            self.add_crosswise(sums, &parts, o)
            if not is_shift:
                loss += self.prune(sums)
        return loss

    cdef int project(
        self, const double* alphas, Py_ssize_t count, Py_ssize_t action, Py_ssize_t observation,
        Candidates* parts,
    ) except -1 nogil:
        """Find what each vector is worth, a step earlier, along with one observation."""
        cdef vector[double] chances = vector[double](self.n), arrivals = vector[double](self.n)
        cdef Py_ssize_t k, s, first = action * self.n
        cdef const Py_ssize_t* starts = self.m.emissions.starts + first
        for s in range(self.n):
            for k in range(starts[s], starts[s + 1]):
                if self.m.emissions.columns[k] == observation:
                    chances[s] = self.m.discount * self.m.emissions.weights[k]
        self.make_room(parts, count)
        for k in range(count):
            parts.plans[k * self.width + observation] = k
            for s in range(self.n):
                arrivals[s] = chances[s] * alphas[k * self.n + s]
            for s in range(self.n):
                parts.values[k * self.n + s] = row_product(
                    self.m.transitions, first + s, arrivals.data()
                )
        return 0

    cdef int add_crosswise(
        self, Candidates* sums, Candidates* parts, Py_ssize_t observation
    ) except -1 nogil:
        cdef Candidates out
        cdef Py_ssize_t i, j, s, k = 0, n = self.n, width = self.width
        self.make_room(&out, sums.count * parts.count)
        for i in range(sums.count):
            for j in range(parts.count):
                for s in range(n):
                    out.values[k * n + s] = sums.values[i * n + s] + parts.values[j * n + s]
                for s in range(width):
                    out.plans[k * width + s] = sums.plans[i * width + s]
                out.plans[k * width + observation] = parts.plans[j * width + observation]
                k += 1
        swap(sums, &out)
        return 0

    cdef double prune(self, Candidates* candidates) except -1 nogil:
        """Keep the vectors that are best somewhere, by Lark's filter. Return the most lost."""
        cdef vector[Py_ssize_t] kept
        cdef Py_ssize_t k, best, n = self.n
        cdef const double* values = candidates.values.data()
        cdef double loss = 0
        cdef Margin margin
        reset(&self.pool, 0, n)
        for k in range(candidates.count):
            append(&self.pool, values + k * n)
        self.clear_rivals()
        self.witnesses.clear()
        self.game.belief = self.inside
        kept.push_back(self.best_near_belief(0))
        self.add_rival(values + kept.back() * n)
        k = 0
        while k < candidates.count:
            self.count_work()
            if dominator(&self.game.rivals, values + k * n, 0) >= 0:
                k += 1
                continue
            margin = find_margin(
                &self.game, values + k * n, self.precision, self.precision / 2, self.precision / 4
            )
            if margin.most <= self.precision:
                loss, k = max(loss, margin.most), k + 1
                continue
            if margin.least > self.precision / 2:
                best = self.best_near_belief(margin.least / 8)
            else:  # rounding has left it undecided, and to keep it is safe
                best = k
                self.witnesses.insert(self.witnesses.end(), self.inside.begin(), self.inside.end())
            kept.push_back(best)
            self.add_rival(values + best * n)
        self.keep(candidates, kept)
        return loss

    cdef Py_ssize_t best_near_belief(self, double share) except -1 nogil:
        """Move the game's belief a little inward, off the faces where vectors tie."""
        cdef double* belief = self.game.belief.data()
        cdef Py_ssize_t s
        for s in range(self.n):
            belief[s] = (1 - share) * belief[s] + share * self.inside[s]
            self.witnesses.push_back(belief[s])
        return best_at(&self.pool, nonzeros(belief, self.n, self.game.entries.data())).index

    cdef int keep(self, Candidates* candidates, vector[Py_ssize_t]& kept) except -1 nogil:
        cdef Candidates out
        cdef Py_ssize_t i, s
        self.make_room(&out, kept.size())
        for i in range(out.count):
            for s in range(self.n):
                out.values[i * self.n + s] = candidates.values[kept[i] * self.n + s]
            for s in range(self.width):
                out.plans[i * self.width + s] = candidates.plans[kept[i] * self.width + s]
        swap(candidates, &out)
        return 0

    cdef int make_room(self, Candidates* candidates, Py_ssize_t count) except -1 nogil:
        # The candidates, their copy in the pool, and their plans.
        cdef Py_ssize_t n_bytes = count * (16 * self.n + 4 * self.width)
        if n_bytes > WORK_BETWEEN_CHECKS:
            with gil:
                self.check(n_bytes)
        candidates.count = count
        candidates.values.resize(count * self.n)
        candidates.plans.resize(count * self.width)
        return 0

    cdef inline void clear_rivals(self) noexcept nogil:
        reset(&self.game.rivals, 0, self.n)
        self.game.rows.clear()

    cdef inline int add_rival(self, const double* values) except -1 nogil:
        self.game.rows.push_back(values)
        return append(&self.game.rivals, values)

    cdef inline int count_work(self) except -1 nogil:
        self.work += self.n * (self.n + self.game.rivals.count)
        if self.work > WORK_BETWEEN_CHECKS:
            self.work = 0
            with gil:
                self.check(0)
        return 0


cdef inline void swap(Candidates* one, Candidates* other) noexcept nogil:
    one.count, other.count = other.count, one.count
    one.values.swap(other.values)
    one.plans.swap(other.plans)
