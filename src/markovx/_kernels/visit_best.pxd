"""The best segmentation, in logs. A visit's score takes each step's emission as it comes."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from markovx._kernels.lanes cimport WIDTH, any_lane, larger, load, select, splat, store, vec
from markovx._kernels.visits cimport (
    LEAST_REACH, Law, Model, Stretch, greatest_log, in_reach, worth_summing,
)


cdef enum:
    FAR_BEHIND = 40  # in nats


cdef struct Scores:
    Py_ssize_t height  # rows for each vector in `begun`: D, and then the steps
    double* begun
    double* entry  # followed by the tail's score and its age
    double* exit  # for each step, the best visit that ends there
    double* ages  # and its length
    Py_ssize_t* open  # for each vector, the number of visits that are left for the next step
    Py_ssize_t* idle  # and how many of the latest are all impossible
    Py_ssize_t lifetime  # the number of steps that are possible, if that is watched
    double longest  # of the visits on the path


cdef inline Py_ssize_t lay_out_scores(
    const Model* m, Scores* scores, double* room, Py_ssize_t length
) noexcept nogil:
    """Divide `room` among the arrays, and return its size in doubles."""
    scores.height, scores.begun = m.depth + length, room
    scores.entry = room + scores.height * m.stride
    scores.exit = scores.entry + 3 * m.stride
    scores.ages = scores.exit + length * m.stride
    scores.open = <Py_ssize_t*>(scores.ages + length * m.stride)
    scores.idle = scores.open + m.n_vectors
    return <double*>(scores.idle + m.n_vectors) - room


cdef inline vec best_visit(
    const Model* m, Scores* scores, const Law* law, Py_ssize_t v, Py_ssize_t t, Py_ssize_t count,
    vec emission,
) noexcept nogil:
    """Add the emission to the visits in reach. Return the best to end; the longest, if they tie."""
    cdef double* begun = scores.begun + WIDTH * (v * scores.height + m.depth + t + 1 - count)
    cdef const double* logs = law.logs + WIDTH * ((v + 1) * m.depth - count)
    cdef double* tail = scores.entry + m.stride + WIDTH * v
    cdef vec best = load(tail) + load(law.logs + WIDTH * v * m.depth), x
    cdef vec chosen = load(tail + m.stride), age = splat(count)
    cdef Py_ssize_t k
    for k in range(worth_summing(count, scores.idle[v])):
        x = load(begun + WIDTH * k) + emission
        store(begun + WIDTH * k, x)
        x = x + load(logs + WIDTH * k)
        chosen, best, age = select(x > best, age, chosen), larger(x, best), age - splat(1)
    store(scores.ages + t * m.stride + WIDTH * v, chosen)
    return best


cdef inline Py_ssize_t still_open(
    const Model* m, Scores* scores, Py_ssize_t v, Py_ssize_t t, Py_ssize_t count
) noexcept nogil:
    """Return `count`, less the oldest visits that are impossible or far behind a newer one."""
    cdef double* begun = scores.begun + WIDTH * (v * scores.height + m.depth + t + 1)
    cdef const double* logs = m.ending.logs + WIDTH * (v + 1) * m.depth
    cdef Py_ssize_t at = t * m.stride + WIDTH * v
    cdef vec least = load(scores.exit + at) - splat(FAR_BEHIND)
    least = select(load(scores.ages + at) > splat(m.depth), splat(-INFINITY), least)
    while count > LEAST_REACH:
        if any_lane(load(begun - WIDTH * count) + load(logs - WIDTH * count) > least):
            break
        store(begun - WIDTH * count, splat(-INFINITY))
        count -= 1
    return count


cdef inline double best_forward(
    const Model* m, Scores* scores, const Stretch* s, bint watches
) noexcept nogil:
    """Return the best log probability if the sequence ends here, and otherwise 0.

    The seam has D rows of `begun`, the three of `entry`, and the log taken out so far.
    """
    cdef Py_ssize_t t, v, k, count, size = WIDTH * m.depth, end = m.depth * m.stride
    cdef const double* logs
    cdef double* leaving = scores.exit
    cdef double* begun
    cdef double* tail
    cdef double shift = 0, best = -INFINITY
    cdef bint is_possible
    cdef vec top, x, emission
    for k in range(3 * m.stride):
        scores.entry[k] = m.log_initial[k] if k < m.stride else -INFINITY
    if s.step:
        for v in range(m.n_vectors):
            memcpy(scores.begun + WIDTH * v * scores.height, s.ahead + v * size, 8 * size)
        memcpy(scores.entry, s.ahead + end, 24 * m.stride)
        shift = s.ahead[end + 3 * m.stride]
    scores.lifetime = 0
    for v in range(m.n_vectors):
        scores.open[v], scores.idle[v] = s.step, 0
        begun = scores.begun + WIDTH * v * scores.height + size
        for k in range(1, min(s.step, m.depth) + 1 if m.forgets else 0):
            if any_lane(load(begun - WIDTH * k) > splat(-INFINITY)):
                break
            scores.idle[v] = k
    for t in range(s.length):
        logs = s.logs + t * m.stride
        law = &m.last if s.is_last and t == s.length - 1 else &m.ending
        top, leaving, is_possible = greatest_log(logs, m.stride), scores.exit + t * m.stride, False
        shift += top.first()
        for v in range(m.n_vectors):
            emission, count = load(logs + WIDTH * v) - top, in_reach(m, scores.open[v])
            begun = scores.begun + WIDTH * (v * scores.height + t)
            x = load(scores.entry + WIDTH * v)
            if m.forgets and not any_lane(x + emission > splat(-INFINITY)):
                x, scores.idle[v] = splat(-INFINITY), scores.idle[v] + 1
            else:
                scores.idle[v] = 0
            store(begun + size, x)
            if m.has_tail and s.step + t >= m.depth:
                tail, x = scores.entry + m.stride + WIDTH * v, load(begun)
                store(
                    tail + m.stride,
                    select(x > load(tail), splat(m.depth), load(tail + m.stride)) + splat(1),
                )
                store(tail, larger(x, load(tail)) + load(m.log_tail + WIDTH * v) + emission)
            store(leaving + WIDTH * v, best_visit(m, scores, law, v, t, count, emission))
            if m.forgets and law == &m.ending:
                count = still_open(m, scores, v, t, count)
            scores.open[v] = count
            if watches:
                x = best_visit(m, scores, &m.lasting, v, t, count, splat(0))
                is_possible |= any_lane(x > splat(-INFINITY))
        scores.lifetime += is_possible
        for v in range(m.n_vectors):
            x = splat(-INFINITY)
            for k in range(m.incoming.starts[v], m.incoming.starts[v + 1]):
                top = splat(leaving[m.incoming.states[k]]) + load(m.incoming.logs + WIDTH * k)
                x = larger(x, top)
            store(scores.entry + WIDTH * v, x)
    if s.is_last:
        for k in range(m.n_states):
            best = max(best, leaving[k])
        return shift + best
    for v in range(m.n_vectors):
        memcpy(s.ahead + v * size, scores.begun + WIDTH * (v * scores.height + s.length), 8 * size)
    memcpy(s.ahead + end, scores.entry, 24 * m.stride)
    s.ahead[end + 3 * m.stride] = shift
    return 0


cdef inline Py_ssize_t best_before(
    const Model* m, const double* leaving, Py_ssize_t following
) noexcept nogil:
    """Return the lowest of the best states to leave for a state, or for -1 to end in."""
    cdef Py_ssize_t k, chosen = 0, v = following // WIDTH
    cdef double score, best = -INFINITY
    if following < 0:
        for k in range(m.n_states):
            chosen = k if leaving[k] > leaving[chosen] else chosen
        return chosen
    for k in range(m.incoming.starts[v], m.incoming.starts[v + 1]):
        score = leaving[m.incoming.states[k]] + m.incoming.logs[WIDTH * k + following % WIDTH]
        if score > best:
            best, chosen = score, m.incoming.states[k]
    return chosen


cdef inline void best_path(
    const Model* m, Scores* scores, const Stretch* s, int32_t* path
) noexcept nogil:
    """Write the path, after `best_forward`. Its seam has a state and the steps left in it."""
    cdef Py_ssize_t t, state = -1, left = 0
    if not s.is_last:
        state, left = <Py_ssize_t>s.behind[0], <Py_ssize_t>s.behind[1]
    for t in range(s.length - 1, -1, -1):
        if left == 0:
            state = best_before(m, scores.exit + t * m.stride, state)
            left = <Py_ssize_t>scores.ages[t * m.stride + state]
            scores.longest = max(scores.longest, <double>left)
        path[t] = state
        left -= 1
    if s.step:
        s.behind[0], s.behind[1] = state, left
