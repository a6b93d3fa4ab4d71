"""Single passes over the tables of a Markov network."""

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int16_t, int32_t, uint8_t
from libcpp.vector cimport vector

from markovx._kernels.arcs cimport int32s
from markovx._kernels.factor_graph cimport Scopes, scopes_of
from markovx._kernels.memory cimport doubles, indices


def find_repeat(tables):
    cdef const Py_ssize_t[::1] starts = tables.starts
    cdef const int32_t[::1] members = tables.members
    cdef vector[Py_ssize_t] last_seen = vector[Py_ssize_t](len(tables.sizes), -1)
    cdef Py_ssize_t table, i
    for table in range(starts.shape[0] - 1):
        for i in range(starts[table], starts[table + 1]):
            if last_seen[members[i]] == table:
                return i
            last_seen[members[i]] = table
    return None


def list_uses(tables, starts, users, strides):
    cdef Scopes scopes = scopes_of(tables)
    cdef Py_ssize_t* start = indices(starts)
    cdef int32_t* user = int32s(users)
    cdef int32_t* stride = int32s(strides)
    cdef vector[Py_ssize_t] free
    cdef Py_ssize_t table, i, variable, step
    with nogil:
        free.assign(start, start + scopes.n_variables)
        for table in range(scopes.n_tables):
            step = 1
            for i in reversed(range(scopes.starts[table], scopes.starts[table + 1])):
                variable = scopes.members[i]
                user[free[variable]], stride[free[variable]] = table, step
                free[variable] += 1
                step *= scopes.sizes[variable]


cdef Py_ssize_t* list_slice(
    Scopes scopes, const int32_t* known, Py_ssize_t table, Py_ssize_t* places
) noexcept nogil:
    """Write where the entries that agree with what is known lie, and return the end of the list."""
    cdef Py_ssize_t i, k, variable, stride = 1, count = 1
    places[0] = scopes.offsets[table]
    for i in reversed(range(scopes.starts[table], scopes.starts[table + 1])):
        variable = scopes.members[i]
        if known[variable] >= 0:
            for k in range(count):
                places[k] += known[variable] * stride
        else:
            for k in range(count, count * scopes.sizes[variable]):
                places[k] = places[k - count] + stride
            count *= scopes.sizes[variable]
        stride *= scopes.sizes[variable]
    return places + count


def list_slices(tables, known, places):
    cdef Scopes scopes = scopes_of(tables)
    cdef const int32_t* values = int32s(known)
    cdef Py_ssize_t* end = indices(places)
    cdef Py_ssize_t table
    with nogil:
        for table in range(scopes.n_tables):
            end = list_slice(scopes, values, table, end)


def multiply(ends, sides, products):
    cdef const Py_ssize_t* end = indices(ends)
    cdef const Py_ssize_t* side = indices(sides)
    cdef double* product = doubles(products)
    cdef Py_ssize_t piece, i
    for piece in range(len(products)):
        product[piece] = 1
        for i in range(end[piece], end[piece + 1]):
            product[piece] *= side[i]


cdef inline int32_t cell_of(
    Scopes scopes, Py_ssize_t table, int32_t n_blocks, int32_t length
) noexcept nogil:
    cdef const int32_t* scope = scopes.members + scopes.starts[table]
    cdef Py_ssize_t i, arity = scopes.starts[table + 1] - scopes.starts[table]
    if arity < 2:
        return -1
    cdef int32_t block, first = scope[0] // length, other = scope[1] // length
    for i in range(2, arity):
        block = scope[i] // length
        if other == first:
            other = block
        elif block != first and block != other:
            return n_blocks * n_blocks
    return (first ^ other) * n_blocks + min(first, other)


def sort_into_cells(tables, int32_t n_blocks, Py_ssize_t[::1] ends, Py_ssize_t[::1] order):
    cdef Scopes scopes = scopes_of(tables)
    cdef int32_t key, length = (scopes.n_variables + n_blocks - 1) // n_blocks
    cdef vector[int16_t] keys = vector[int16_t](scopes.n_tables)
    cdef Py_ssize_t table, total = 0
    with nogil:
        ends[:] = 0
        for table in range(scopes.n_tables):
            keys[table] = key = cell_of(scopes, table, n_blocks, length)
            if key >= 0:
                ends[key] += 1
        for key in range(ends.shape[0]):
            ends[key], total = total, total + ends[key]
        for table in range(scopes.n_tables):
            if keys[table] >= 0:
                order[ends[keys[table]]] = table
                ends[keys[table]] += 1


def level(const Py_ssize_t[::1] ends, logs, levelled, double[::1] peaks):
    cdef const double* source = doubles(logs)
    cdef double* target = doubles(levelled)
    cdef double peak, floor, spread = 0
    cdef bint has_zeros
    cdef Py_ssize_t piece, i
    with nogil:
        for piece in range(peaks.shape[0]):
            peak, floor = -INFINITY, INFINITY
            for i in range(ends[piece], ends[piece + 1]):
                peak, floor = max(peak, source[i]), min(floor, source[i])
            peaks[piece], spread = peak, max(spread, peak - floor if peak > floor else 0)
            for i in range(ends[piece], ends[piece + 1]):
                target[i] = source[i] - (peak if peak > -INFINITY else 0)
        has_zeros = spread == INFINITY
        if has_zeros:
            spread = 0
            for i in range(ends[peaks.shape[0]]):
                spread = max(spread, -target[i] if target[i] > -INFINITY else 0)
    return spread, has_zeros


cdef (double, double) range_of_sums(
    Scopes scopes, const double* logs, Py_ssize_t table, int32_t variable, double most_ratio
) noexcept nogil:
    """Return a table's least and greatest sum over a variable, or two that are too far apart."""
    cdef Py_ssize_t i, x, stride = 1, size = scopes.sizes[variable], first = scopes.offsets[table]
    cdef double total, least = INFINITY, most = 0
    for i in reversed(range(scopes.starts[table], scopes.starts[table + 1])):
        if scopes.members[i] == variable:
            break
        stride *= scopes.sizes[scopes.members[i]]
    while first < scopes.offsets[table + 1]:
        for i in range(first, first + stride):
            total = 0
            for x in range(size):
                total += exp(logs[i + x * stride])
            least, most = min(least, total), max(most, total)
            if most > least * most_ratio:
                return least, most
        first += size * stride
    return least, most


def prune(tables, logs, double tolerance, int32_t[::1] sizes, uint8_t[::1] is_kept):
    cdef Scopes scopes = scopes_of(tables)
    cdef const double* entries = doubles(logs)
    # Where a variable has one table left, the sum of its tables' numbers names that one.
    cdef vector[Py_ssize_t] n_users = vector[Py_ssize_t](scopes.n_variables)
    cdef vector[Py_ssize_t] user_sums = vector[Py_ssize_t](scopes.n_variables)
    cdef vector[int32_t] leaves
    cdef Py_ssize_t table, i, n_dropped = 0
    cdef int32_t variable
    cdef double least, most, most_ratio = exp(tolerance), shift = 0, slack = 0
    with nogil:
        for table in range(scopes.n_tables):
            is_kept[table] = True
            for i in range(scopes.starts[table], scopes.starts[table + 1]):
                n_users[scopes.members[i]] += 1
                user_sums[scopes.members[i]] += table
        for variable in range(scopes.n_variables):
            if n_users[variable] == 1:
                leaves.push_back(variable)
        while not leaves.empty():
            variable = leaves.back()
            leaves.pop_back()
            if n_users[variable] != 1:
                continue
            table = user_sums[variable]
            least, most = range_of_sums(scopes, entries, table, variable, most_ratio)
            if most > least * most_ratio:
                continue
            is_kept[table], sizes[variable] = False, 1
            n_dropped += 1
            shift += log(least * most) / 2
            slack += log(most / least) / 2
            for i in range(scopes.starts[table], scopes.starts[table + 1]):
                variable = scopes.members[i]
                n_users[variable] -= 1
                user_sums[variable] -= table
                if n_users[variable] == 1:
                    leaves.push_back(variable)
    return n_dropped, shift, slack


def add_unaries(tables, logs, double[::1] sums):
    cdef Scopes scopes = scopes_of(tables)
    cdef const double* entries = doubles(logs)
    cdef const Py_ssize_t* firsts = indices(tables.firsts)
    cdef Py_ssize_t table, variable, x
    with nogil:
        for table in range(scopes.n_tables):
            if scopes.starts[table + 1] == scopes.starts[table] + 1:
                variable = scopes.members[scopes.starts[table]]
                for x in range(scopes.sizes[variable]):
                    sums[firsts[variable] + x] += entries[scopes.offsets[table] + x]


def normalize(const Py_ssize_t[::1] ends, double[::1] weights, double[::1] totals):
    cdef Py_ssize_t piece, i
    cdef double total
    with nogil:
        for piece in range(totals.shape[0]):
            total = 0
            for i in range(ends[piece], ends[piece + 1]):
                total += weights[i]
            for i in range(ends[piece], ends[piece + 1]):
                weights[i] /= total
            totals[piece] = total


cdef inline Py_ssize_t place_of(
    Scopes scopes, Py_ssize_t table, const int32_t* state
) noexcept nogil:
    cdef Py_ssize_t i, place = 0
    for i in range(scopes.starts[table], scopes.starts[table + 1]):
        place = place * scopes.sizes[scopes.members[i]] + state[scopes.members[i]]
    return scopes.offsets[table] + place


def score(tables, logs, const int32_t[:, ::1] states, double[::1] out):
    cdef Scopes scopes = scopes_of(tables)
    cdef const double* entries = doubles(logs)
    cdef Py_ssize_t row, table
    cdef double total
    with nogil:
        for row in range(states.shape[0]):
            total = 0
            for table in range(scopes.n_tables):
                total += entries[place_of(scopes, table, &states[row, 0])]
            out[row] = total


def count(tables, const int32_t[:, ::1] states, const double[::1] weights, counts):
    cdef Scopes scopes = scopes_of(tables)
    cdef double* entries = doubles(counts)
    cdef Py_ssize_t row, table
    with nogil:
        for row in range(states.shape[0]):
            for table in range(scopes.n_tables):
                entries[place_of(scopes, table, &states[row, 0])] += weights[row]
