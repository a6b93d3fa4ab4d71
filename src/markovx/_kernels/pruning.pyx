"""Strike out the choices that lead to dead ends, and the states that this leaves with none."""

from libc.stdint cimport uint8_t


def prune(
    const Py_ssize_t[::1] starts,
    const int[::1] pairs,
    uint8_t[::1] kept,
    Py_ssize_t[::1] counts,
    Py_ssize_t[::1] dead,
):
    cdef Py_ssize_t n = counts.shape[0], n_dead = 0, state, owner, k
    with nogil:
        for state in range(n):
            dead[n_dead] = state
            n_dead += counts[state] == 0
        while n_dead:
            n_dead -= 1
            state = dead[n_dead]
            for k in range(starts[state], starts[state + 1]):
                if kept[pairs[k]]:
                    kept[pairs[k]], owner = False, pairs[k] % n
                    counts[owner] -= 1
                    if counts[owner] == 0:
                        dead[n_dead] = owner
                        n_dead += 1
