"""The recursions of a hidden semi-Markov model, with its states across the lanes. See hsmm.pyi."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from markovx._kernels.lanes cimport (
    WIDTH, enter_float_mode, float_mode, leave_float_mode, load, max_across, splat, store,
)
from markovx._kernels.memory cimport doubles, indices, span_of
from markovx._kernels.visit_best cimport Scores, best_forward, best_path, lay_out_scores
from markovx._kernels.visit_draws cimport draw_path
from markovx._kernels.visit_shares cimport Counts, backward
from markovx._kernels.visit_sums cimport Tape, forward, lay_out
from markovx._kernels.visits cimport Jumps, Law, Model, Stretch, from_log, get, number, put

LANES = WIDTH


cdef struct Batch:
    Stretch whole
    Py_ssize_t count, longest
    Py_ssize_t* starts
    Py_ssize_t* lengths
    double* totals


cdef double* aligned(array) except NULL:
    """Return the first cache line of an array that has 8 doubles to spare."""
    return <double*>((<size_t>doubles(array) + 63) & ~63)


cdef Batch read_batch(logs, pieces, seam) except *:
    cdef Batch batch
    cdef Py_ssize_t i
    batch.whole = Stretch(doubles(logs), 0, 0, True, NULL, NULL, NULL, False)
    if seam is not None:
        batch.whole.step, batch.whole.is_last = seam.step, seam.is_last
        batch.whole.ahead, batch.whole.behind = doubles(seam.ahead), doubles(seam.behind)
        batch.whole.notes = doubles(seam.notes)
        batch.whole.recalls = seam.recalls
    batch.starts, batch.lengths = indices(pieces.starts), indices(pieces.lengths)
    batch.totals, batch.count, batch.longest = doubles(pieces.totals), len(pieces.starts), 0
    for i in range(batch.count):
        batch.longest = max(batch.longest, batch.lengths[i])
    return batch


cdef inline bint pick(const Model* m, const Batch* batch, Py_ssize_t i, Stretch* s) noexcept nogil:
    """Set `s` to piece i, and return whether it has a step."""
    s[0] = batch.whole
    s.logs, s.length = batch.whole.logs + batch.starts[i] * m.stride, batch.lengths[i]
    return s.length > 0


cdef double sum_forward(
    const Model* m, Tape* tape, const Stretch* s, double* filtered, double* levels
) noexcept nogil:
    return forward(m, tape, s, filtered, levels)  # compiled once, for all its callers


cdef class Visits:
    cdef Model model
    cdef list arrays

    def __init__(self, tables):
        cdef Model* m = &self.model
        self.arrays = [tables]
        m.n_states, m.stride, m.depth = tables.n_states, len(tables.initial), tables.depth
        m.n_vectors, m.has_tail = m.stride // WIDTH, tables.tail.max() > -INFINITY
        m.log_initial, m.log_tail = doubles(tables.initial), doubles(tables.tail)
        m.tail = self.law(tables.tail).weights
        m.incoming, m.outgoing = self.jumps(tables.incoming), self.jumps(tables.outgoing)
        m.ending, m.lasting = self.law(tables.ending), self.law(tables.lasting)
        m.last, m.forgets = self.law(tables.last), tables.forgets

    cdef Law law(self, logs) except *:
        cdef Py_ssize_t k, size = logs.size
        cdef Law law
        self.arrays.append(np.empty(3 * size + 8))
        law.logs = doubles(logs)
        law.weights = aligned(self.arrays[len(self.arrays) - 1])
        law.plain = law.weights + 2 * size
        cdef float_mode callers = enter_float_mode()
        for k in range(size // WIDTH):
            put(law.weights + 2 * WIDTH * k, from_log(load(law.logs + WIDTH * k)))
            store(law.plain + WIDTH * k, number(get(law.weights + 2 * WIDTH * k)))
        leave_float_mode(callers)
        return law

    cdef Jumps jumps(self, runs) except *:
        cdef Law law = self.law(runs.logs)
        return Jumps(indices(runs.starts), indices(runs.states), law.logs, law.weights, law.plain)

    cdef make_tape(self, Tape* tape, Py_ssize_t length, bint keeps):
        # NumPy asks for huge pages, without which a long tape's page faults cost a forward pass.
        room = np.empty(lay_out(&self.model, tape, NULL, length, keeps) + 8)
        lay_out(&self.model, tape, aligned(room), length, keeps)
        store(tape.doubt, splat(-INFINITY))
        return room

    def score(self, logs, pieces, seam, levels=None, filtered=None):
        cdef Model* m = &self.model
        cdef Batch batch = read_batch(logs, pieces, seam)
        cdef double* out = doubles(filtered)
        cdef double* totals = doubles(levels)
        cdef Tape tape
        cdef Stretch s
        cdef Py_ssize_t i
        _room = self.make_tape(&tape, batch.longest, False)
        with nogil:
            callers = enter_float_mode()
            for i in range(batch.count):
                if pick(m, &batch, i, &s):
                    batch.totals[i] = sum_forward(
                        m, &tape, &s, out + batch.starts[i] * m.n_states if out else NULL,
                        totals + 2 * batch.starts[i] if totals else NULL,
                    )
            leave_float_mode(callers)
        return max_across(load(tape.doubt)).first()

    def smooth(self, logs, pieces, seam, posteriors, beyond, jumps=None, ended=None, last=None):
        cdef Model* m = &self.model
        cdef Batch batch = read_batch(logs, pieces, seam)
        cdef Counts counts = Counts(doubles(jumps), doubles(ended), doubles(last), doubles(beyond))
        cdef double* out = doubles(posteriors)
        cdef double* weights = doubles(pieces.weights)
        cdef Tape tape
        cdef Stretch s
        cdef Py_ssize_t i
        _room = self.make_tape(&tape, batch.longest, True)
        with nogil:
            callers = enter_float_mode()
            for i in range(batch.count):
                if pick(m, &batch, i, &s):
                    batch.totals[i] = sum_forward(m, &tape, &s, NULL, NULL)
                    if batch.totals[i] > -INFINITY:
                        backward(
                            m, &tape, &s, weights[i] if weights else 1,
                            out + batch.starts[i] * m.n_states, &counts,
                        )
            leave_float_mode(callers)

    def draw(self, logs, pieces, seam, paths, Py_ssize_t position, uint64_t seed):
        cdef Model* m = &self.model
        cdef Batch batch = read_batch(logs, pieces, seam)
        cdef int32_t* out = <int32_t*>span_of(paths, 4).data
        cdef Py_ssize_t i, row, at, n_rows = paths.shape[0], width = paths.shape[1]
        cdef Tape tape
        cdef Stretch s
        _room = self.make_tape(&tape, batch.longest, True)
        with nogil:
            callers = enter_float_mode()
            for i in range(batch.count):
                if pick(m, &batch, i, &s):
                    batch.totals[i] = sum_forward(m, &tape, &s, NULL, NULL)
                    for row in range(n_rows if batch.totals[i] > -INFINITY else 0):
                        at = row * width + position + batch.starts[i]
                        draw_path(m, &tape, &s, out + at, s.behind + 2 * row, seed, at)
            leave_float_mode(callers)

    def decode(self, logs, pieces, seam, path=None, lifetimes=None):
        cdef Model* m = &self.model
        cdef Batch batch = read_batch(logs, pieces, seam)
        cdef int32_t* out = <int32_t*>span_of(path, 4).data
        cdef Py_ssize_t* possible = indices(lifetimes)
        cdef Scores scores
        cdef Stretch s
        cdef Py_ssize_t i
        room = np.empty(lay_out_scores(m, &scores, NULL, batch.longest) + 8)
        lay_out_scores(m, &scores, aligned(room), batch.longest)
        scores.longest = 0
        with nogil:
            for i in range(batch.count):
                if pick(m, &batch, i, &s):
                    batch.totals[i] = best_forward(m, &scores, &s, possible != NULL)
                    if possible:
                        possible[i] += scores.lifetime
                    if out and batch.totals[i] > -INFINITY:
                        best_path(m, &scores, &s, out + batch.starts[i])
        return <Py_ssize_t>scores.longest
