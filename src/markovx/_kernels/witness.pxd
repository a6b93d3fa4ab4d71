"""How far a vector rises above a set of others anywhere on the simplex.

That margin is the value of a matrix game, ``min over mixtures m of max(alpha - m)``, which the
revised simplex method solves here with a basis of N + 1 columns. Its prices are a belief, so the
entering column is just the best vector there. Both ends of the answer are recomputed from the
vectors themselves, so rounding in the basis can loosen them but never make them false.
"""

from libc.math cimport INFINITY, fabs
from libcpp.vector cimport vector

from markovx._kernels.branching cimport Entry, expected, nonzeros
from markovx._kernels.panels cimport Best, Panels, best_at


cdef struct Game:
    Py_ssize_t n  # states
    Panels rivals
    vector[const double*] rows  # the same vectors, each in one piece
    vector[double] inverse  # of the basis; its last column is the solution
    vector[Py_ssize_t] basis  # the rival in each place, or -1 for a slack or the objective
    Py_ssize_t objective  # the objective's place
    vector[double] column, direction, belief
    vector[Entry] entries


cdef struct Margin:
    double least, most


cdef inline int set_up(Game* game, Py_ssize_t n) except -1 nogil:
    game.n = n
    game.inverse.resize((n + 1) * (n + 1))
    game.basis.resize(n + 1)
    game.column.resize(n + 1)
    game.direction.resize(n + 1)
    game.belief.resize(n)
    game.entries.resize(n)
    return 0


cdef inline void start_basis(Game* game, const double* alpha, Py_ssize_t rival) noexcept nogil:
    """Mix one rival alone. Every state but the one where it loses most has slack."""
    cdef Py_ssize_t s, n = game.n, top = 0
    cdef const double* other = game.rows[rival]
    cdef double* row
    for s in range(n):
        if alpha[s] - other[s] > alpha[top] - other[top]:
            top = s
    for s in range((n + 1) * (n + 1)):
        game.inverse[s] = 0
    for s in range(n):
        row = &game.inverse[s * (n + 1)]
        row[s], row[n], game.basis[s] = 1, alpha[top] - other[top], -1
        row[top] = -1
        if s != top:
            row[n] -= alpha[s] - other[s]
    game.inverse[n * (n + 1) + n], game.basis[n], game.objective = 1, rival, top


cdef inline bint pivot(Game* game, Py_ssize_t entering) noexcept nogil:
    """Bring `column` into the basis, unless no pivot is large enough to trust."""
    cdef Py_ssize_t i, j, leaving = -1, size = game.n + 1
    cdef double* inverse = game.inverse.data()
    cdef double* direction = game.direction.data()
    cdef double total, ratio, largest = 0, least = INFINITY
    for i in range(size):
        total = 0
        for j in range(size):
            total += inverse[i * size + j] * game.column[j]
        direction[i], largest = total, max(largest, fabs(total))
    # Harris's two passes: of the rows that nearly tie, the one with the largest pivot leaves.
    for i in range(size):
        if i != game.objective and direction[i] > 1e-13 * largest:
            least = min(least, (max(inverse[i * size + size - 1], 0.0) + 1e-15) / direction[i])
    for i in range(size):
        if i != game.objective and direction[i] > 1e-13 * largest:
            if inverse[i * size + size - 1] <= least * direction[i]:
                if leaving < 0 or direction[i] > direction[leaving]:
                    leaving = i
    if leaving < 0:
        return False
    ratio = 1 / direction[leaving]
    for j in range(size):
        inverse[leaving * size + j] *= ratio
    for i in range(size):
        ratio = direction[i]
        if i != leaving and ratio != 0:
            for j in range(size):
                inverse[i * size + j] -= ratio * inverse[leaving * size + j]
    game.basis[leaving] = entering
    return True


cdef inline double excess_over_mixture(Game* game, const double* alpha) noexcept nogil:
    cdef Py_ssize_t i, s, n = game.n
    cdef double share, total = 0, most = -INFINITY
    for s in range(n):
        game.column[s] = 0
    for i in range(n + 1):
        share = game.inverse[i * (n + 1) + n]
        if game.basis[i] >= 0 and share > 0:
            total += share
            for s in range(n):
                game.column[s] += share * (alpha[s] - game.rows[game.basis[i]][s])
    for s in range(n):
        most = max(most, game.column[s])
    return most / total if 0 < total < INFINITY else INFINITY


cdef inline Margin find_margin(
    Game* game, const double* alpha, double floor, double ceiling, double precision
) noexcept nogil:
    """Stop once the margin is under `floor`, over `ceiling`, or known to within `precision`.

    If it is over, `belief` shows where. The vectors' entries must be at most about 1 in size.
    """
    cdef Py_ssize_t s, _, lowest, n = game.n
    cdef Margin margin = Margin(-INFINITY, INFINITY)
    cdef const double* prices
    cdef double total
    cdef Best best
    start_basis(game, alpha, game.rows.size() - 1)
    prices = &game.inverse[game.objective * (n + 1)]
    for _ in range(20 * n + 100):
        if prices[n] <= floor:
            break
        lowest, total = 0, 0
        for s in range(n):
            game.belief[s] = max(-prices[s], 0.0)
            total += game.belief[s]
            lowest = s if prices[s] > prices[lowest] else lowest
        if prices[lowest] > 1e-13:
            for s in range(n + 1):
                game.column[s] = s == lowest
            best.index = -1
        else:
            for s in range(n):
                game.belief[s] /= total
            belief = nonzeros(game.belief.data(), n, game.entries.data())
            best = best_at(&game.rivals, belief)
            margin.least = expected(belief, alpha) - best.value
            if margin.least > ceiling:
                return margin
            if prices[n] - margin.least <= precision:
                break
            for s in range(n):
                game.column[s] = alpha[s] - game.rows[best.index][s]
            game.column[n] = 1
        if not pivot(game, best.index):
            break
    margin.most = excess_over_mixture(game, alpha)
    return margin
