"""Lists paths in order of probability. `detours.pyi` documents the call.

`markovx/hmm/best_paths.py` gives the mathematics.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cython.operator cimport dereference, predecrement
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libcpp.pair cimport pair
from libcpp.set cimport set as ordered_set
from libcpp.vector cimport vector

from markovx._kernels.memory cimport Span, doubles, indices, span_of

# A path that follows the one of some rank back to a step, and there takes another edge.
ctypedef pair[Py_ssize_t, Py_ssize_t] Turn  # step, edge
ctypedef pair[double, pair[Py_ssize_t, Turn]] Detour  # loss, rank, turn


cdef struct Graph:
    Py_ssize_t n_states
    const Py_ssize_t* starts
    const Py_ssize_t* sources
    const double* logs


cdef struct Choice:
    Py_ssize_t edge
    double score


cdef struct Runner:  # the best alternative to a path's state at one step
    Py_ssize_t edge
    double gap


cdef inline Choice choose(
    const Graph* g, const double* best, Py_ssize_t target, Py_ssize_t taken, Choice after,
    double* taken_score,
) noexcept nogil:
    """Return the edge into `target` that ranks next `after` one, leaving out the source `taken`."""
    cdef Choice found = Choice(-1, -INFINITY)
    cdef Py_ssize_t edge
    cdef double score
    for edge in range(g.starts[target], g.starts[target + 1]):
        score = best[g.sources[edge]] + g.logs[edge]
        if g.sources[edge] == taken:
            taken_score[0] = score
        elif score > found.score and (
            score < after.score or (score == after.score and edge > after.edge)
        ):
            found = Choice(edge, score)
    return found


@cython.final
cdef class Search:
    cdef Graph graph
    cdef const double* best
    cdef Py_ssize_t length, room
    cdef vector[int32_t*] paths
    cdef vector[double] losses
    cdef vector[Runner] first_runners
    cdef ordered_set[Detour] waiting  # the best `room` of those offered
    cdef double cutoff  # the loss that a detour must beat to join them

    cdef inline Py_ssize_t target(self, const int32_t* path, Py_ssize_t t) noexcept nogil:
        return path[t + 1] if t + 1 < self.length else self.graph.n_states

    cdef inline Runner runner(self, const int32_t* path, Py_ssize_t t, Choice after) noexcept nogil:
        cdef double score = 0
        cdef Choice other = choose(
            &self.graph, self.best + t * self.graph.n_states, self.target(path, t), path[t], after,
            &score,
        )
        # The first path was found with other rounding, so it may lose a tie by a hair.
        return Runner(other.edge, max(score - other.score, 0) if other.edge >= 0 else INFINITY)

    cdef inline int offer(self, Py_ssize_t rank, Py_ssize_t t, Runner runner) except -1 nogil:
        cdef double loss = self.losses[rank] + runner.gap
        return self.admit(loss, rank, Turn(t, runner.edge)) if loss < self.cutoff else 0

    cdef int admit(self, double loss, Py_ssize_t rank, Turn turn) except -1 nogil:
        cdef ordered_set[Detour].iterator last = self.waiting.end()
        self.waiting.insert(Detour(loss, pair[Py_ssize_t, Turn](rank, turn)))
        if <Py_ssize_t>self.waiting.size() > self.room:
            self.waiting.erase(predecrement(last))
        if <Py_ssize_t>self.waiting.size() == self.room:
            self.cutoff = dereference(self.waiting.rbegin()).first
        return 0

    cdef int branch_first(self) except -1 nogil:
        cdef Py_ssize_t t
        self.first_runners.resize(self.length)
        for t in range(self.length):
            self.first_runners[t] = self.runner(self.paths[0], t, Choice(-1, INFINITY))
            self.offer(0, t, self.first_runners[t])
        return 0

    cdef int take(self, Detour detour, int32_t* path) except -1 nogil:
        """Turn a copy of the detour's parent into its path, and offer what ranks next."""
        cdef const Graph* g = &self.graph
        cdef const int32_t* first = self.paths[0]
        cdef Py_ssize_t parent = detour.second.first, rank = self.paths.size()
        cdef Py_ssize_t step = detour.second.second.first, edge = detour.second.second.second, t
        cdef Choice taken = Choice(edge, self.best[step * g.n_states + g.sources[edge]])
        cdef Choice top = Choice(-1, INFINITY)
        self.paths.push_back(path)
        self.losses.push_back(detour.first)
        taken.score += g.logs[edge]
        self.offer(parent, step, self.runner(path, step, taken))
        path[step] = <int32_t>g.sources[edge]
        while step > 0 and path[step] != first[step]:
            step -= 1
            edge = choose(g, self.best + step * g.n_states, path[step + 1], -1, top, NULL).edge
            path[step] = <int32_t>g.sources[edge]
            self.offer(rank, step, self.runner(path, step, top))
        for t in range(step):  # once it meets the first path, it follows that one
            path[t] = first[t]
            self.offer(rank, t, self.first_runners[t])
        return 0


def next_best(starts, sources, logs, best, first, Py_ssize_t count):
    cdef Search search = Search()
    cdef Span path = span_of(first, sizeof(int32_t))
    cdef Detour detour
    cdef list paths = [first]
    search.graph = Graph(len(starts) - 2, indices(starts), indices(sources), doubles(logs))
    search.best, search.length = doubles(best), path.size
    search.room, search.cutoff = count, INFINITY
    search.paths.push_back(<int32_t*>path.data)
    search.losses.push_back(0)
    with nogil:
        search.branch_first()
    while not search.waiting.empty():
        PyErr_CheckSignals()
        detour = dereference(search.waiting.begin())
        search.waiting.erase(search.waiting.begin())
        search.room -= 1
        paths.append(paths[detour.second.first].copy())
        path = span_of(paths[len(paths) - 1], sizeof(int32_t))
        if path.size < 4096:  # getting the GIL back could take longer than the work
            search.take(detour, <int32_t*>path.data)
        else:
            with nogil:
                search.take(detour, <int32_t*>path.data)
    return paths, search.losses
