"""Gaussian log densities and moments, with the states across the lanes.

Both subtract the mean before they square, so data far from 0 loses no digits.
`gaussian.pyi` documents the calls.
"""

cimport cython
from libc.math cimport INFINITY, isnan
from libc.string cimport memcpy

from markovx._kernels.lanes cimport (
    WIDTH,
    any_lane,
    enter_float_mode,
    float_mode,
    fma,
    leave_float_mode,
    load,
    load_within,
    select,
    splat,
    store,
    vec,
)
from markovx._kernels.memory cimport Span, allocate, doubles, release, span_of


cdef enum:
    TILE = 4  # steps that share each load of the parameters, or features that of a weight
    BLOCK = 128  # steps whose moments are summed while they are in the nearest cache


cdef struct Model:
    Py_ssize_t n_features
    Py_ssize_t stride
    bint full
    const double* means  # (features, stride)
    const double* scales  # (features, stride), or a lower triangle of such rows
    const double* offsets  # (features + 1, stride): each feature's constant, then their sum


cdef inline void diagonal_tile(
    int n_steps, Model m, const double* x, Py_ssize_t column, vec* squares
) noexcept nogil:
    cdef Py_ssize_t d
    cdef int t
    cdef vec mean, scale, z
    for d in range(m.n_features):
        mean = load(m.means + d * m.stride + column)
        scale = load(m.scales + d * m.stride + column)
        for t in range(n_steps):
            z = (splat(x[t * m.n_features + d]) - mean) * scale
            squares[t] = fma(z, z, squares[t])


cdef inline void full_tile(
    int n_steps, Model m, const double* x, Py_ssize_t column, vec* squares, double* centred
) noexcept nogil:
    cdef const double* scale = m.scales + column
    cdef Py_ssize_t d, e
    cdef int t
    cdef vec z[TILE]
    for d in range(m.n_features):
        for t in range(n_steps):
            z[t] = splat(0)
            store(
                centred + (d * TILE + t) * WIDTH,
                splat(x[t * m.n_features + d]) - load(m.means + d * m.stride + column),
            )
        for e in range(d + 1):
            for t in range(n_steps):
                z[t] = fma(load(scale), load(centred + (e * TILE + t) * WIDTH), z[t])
            scale += m.stride
        for t in range(n_steps):
            squares[t] = fma(z[t], z[t], squares[t])


cdef inline bint log_density_tile(
    int n_steps, Model m, const double* x, double* out, double* centred
) noexcept nogil:
    """Return whether every square was finite."""
    cdef Py_ssize_t v
    cdef int t
    cdef vec squares[TILE]
    cdef vec check = splat(0)
    for v in range(m.stride // WIDTH):
        for t in range(n_steps):
            squares[t] = splat(0)
        if m.full:
            full_tile(n_steps, m, x, v * WIDTH, squares, centred)
        else:
            diagonal_tile(n_steps, m, x, v * WIDTH, squares)
        for t in range(n_steps):
            check = check + squares[t]
            store(
                out + t * m.stride + v * WIDTH,
                load(m.offsets + m.n_features * m.stride + v * WIDTH) - squares[t],
            )
    return not any_lane(~(check < splat(INFINITY)))


cdef inline void marginal_density(Model m, const double* x, double* out) noexcept nogil:
    """The diagonal density of the features that are present."""
    cdef Py_ssize_t v, d, at
    cdef vec total, z
    for v in range(m.stride // WIDTH):
        # 0 for a state, and -inf for a spare lane
        total = load(m.offsets + m.n_features * m.stride + v * WIDTH)
        total = select(total > splat(-INFINITY), splat(0), total)
        for d in range(m.n_features):
            at = d * m.stride + v * WIDTH
            if not isnan(x[d]):
                z = (splat(x[d]) - load(m.means + at)) * load(m.scales + at)
                total = total + (load(m.offsets + at) - z * z)
        store(out + v * WIDTH, total)


cdef bint log_densities(
    Model m, const double* x, Py_ssize_t n_steps, double* out, double* centred
) noexcept nogil:
    cdef Py_ssize_t t = 0, done, i
    cdef bint plain, all_plain = True
    while t < n_steps:
        if t + TILE <= n_steps:
            done = TILE
            plain = log_density_tile(TILE, m, x + t * m.n_features, out + t * m.stride, centred)
        else:
            done = 1
            plain = log_density_tile(1, m, x + t * m.n_features, out + t * m.stride, centred)
        all_plain &= plain
        for i in range(t, t if plain or m.full else t + done):
            marginal_density(m, x + i * m.n_features, out + i * m.stride)
        t += done
    return all_plain


cdef inline void add_to(double* total, vec x) noexcept nogil:
    store(total, load(total) + x)


cdef inline void moments_tile(
    int n_features, bint gaps, Model m, const double* x, const double* weights,
    Py_ssize_t n_steps, Py_ssize_t at, Py_ssize_t feature, double* sums,
) noexcept nogil:
    """Sum w, w z and w z z for some features, where z is the distance from the mean."""
    cdef Py_ssize_t t, plane = m.n_features * m.stride
    cdef int d
    cdef vec w, z
    cdef vec mass[TILE]
    cdef vec first[TILE]
    cdef vec second[TILE]
    for d in range(n_features):
        mass[d] = first[d] = second[d] = splat(0)
    for t in range(n_steps):
        for d in range(n_features):
            w = load(weights + t * WIDTH)
            z = splat(x[t * m.n_features + feature + d]) - load(m.means + at + d * m.stride)
            if gaps:
                w, z = select(z == z, w, splat(0)), select(z == z, z, splat(0))
            if gaps or d == 0:
                mass[d] = mass[d] + w
            first[d] = first[d] + w * z
            second[d] = fma(w * z, z, second[d])
    for d in range(n_features):
        add_to(sums + at + d * m.stride, mass[d if gaps else 0])
        add_to(sums + plane + at + d * m.stride, first[d])
        add_to(sums + 2 * plane + at + d * m.stride, second[d])


cdef inline void products_tile(
    int n_others, Model m, const double* x, const double* weights, Py_ssize_t n_steps,
    Py_ssize_t column, Py_ssize_t feature, Py_ssize_t other, double* sums,
) noexcept nogil:
    """Sum w z[feature] z[e], for some features e from `other` on."""
    cdef const double* means = m.means + column
    cdef Py_ssize_t t
    cdef int e
    cdef vec weighted, z
    cdef vec totals[TILE]
    for e in range(n_others):
        totals[e] = splat(0)
    for t in range(n_steps):
        z = splat(x[t * m.n_features + feature]) - load(means + feature * m.stride)
        weighted = load(weights + t * WIDTH) * z
        for e in range(n_others):
            z = splat(x[t * m.n_features + other + e]) - load(means + (other + e) * m.stride)
            totals[e] = fma(weighted, z, totals[e])
    for e in range(n_others):
        add_to(sums + e * m.stride, totals[e])


cdef void add_block(
    Model m, const double* x, const double* posteriors, Py_ssize_t n_steps, Py_ssize_t n_states,
    bint gaps, double* sums,
) noexcept nogil:
    cdef double weights[BLOCK * 8]
    cdef Py_ssize_t v, t, d, e, column, at
    cdef double* products
    for v in range(m.stride // WIDTH):
        column = v * WIDTH
        for t in range(n_steps):  # spare lanes get the next step's weights, and are never read
            at = t * n_states + column
            store(&weights[t * WIDTH], load_within(posteriors + at, n_steps * n_states - at))
        d = 0
        while d < m.n_features:
            at = d * m.stride + column
            if gaps:
                moments_tile(1, True, m, x, weights, n_steps, at, d, sums)
            elif d + TILE <= m.n_features:
                moments_tile(TILE, False, m, x, weights, n_steps, at, d, sums)
                d += TILE - 1
            else:
                moments_tile(1, False, m, x, weights, n_steps, at, d, sums)
            d += 1
        products = sums + 3 * m.n_features * m.stride + column
        for d in range(m.n_features if m.full else 0):
            for e in range(d // TILE):
                products_tile(TILE, m, x, weights, n_steps, column, d, e * TILE, products)
                products += TILE * m.stride
            for e in range(d // TILE * TILE, d):
                products_tile(1, m, x, weights, n_steps, column, d, e, products)
                products += m.stride


@cython.final
cdef class Density:
    cdef Model model
    cdef double* parameters

    def __cinit__(
        self, const double[:, ::1] means, const double[:, ::1] scales, const double[:, ::1] offsets,
        bint full,
    ):
        cdef Py_ssize_t size = means.size, n_scales = scales.size
        self.parameters = allocate(size + n_scales + offsets.size)
        memcpy(self.parameters, &means[0, 0], size * sizeof(double))
        memcpy(self.parameters + size, &scales[0, 0], n_scales * sizeof(double))
        memcpy(self.parameters + size + n_scales, &offsets[0, 0], offsets.size * sizeof(double))
        self.model = Model(
            means.shape[0], means.shape[1], full,
            self.parameters, self.parameters + size, self.parameters + size + n_scales,
        )

    def __dealloc__(self):
        release(self.parameters)

    def evaluate(self, observations, out):
        cdef Span x = span_of(observations, sizeof(double))
        cdef double* logs = doubles(out)
        cdef double* centred = allocate(self.model.n_features * TILE * WIDTH * self.model.full)
        cdef float_mode callers
        cdef bint plain
        with nogil:
            callers = enter_float_mode()
            plain = log_densities(
                self.model, <double*>x.data, x.size // self.model.n_features, logs, centred
            )
            leave_float_mode(callers)
            release(centred)
        return plain

    def add_moments(self, observations, posteriors, Py_ssize_t n_states, bint gaps, out):
        cdef Span x = span_of(observations, sizeof(double))
        cdef const double* weights = doubles(posteriors)
        cdef double* sums = doubles(out)
        cdef Model m = self.model
        cdef Py_ssize_t block, first, n_steps = x.size // m.n_features
        cdef float_mode callers
        with nogil:
            callers = enter_float_mode()
            for block in range((n_steps + BLOCK - 1) // BLOCK):
                first = block * BLOCK
                add_block(
                    m, <double*>x.data + first * m.n_features, weights + first * n_states,
                    min(<Py_ssize_t>BLOCK, n_steps - first), n_states, gaps, sums,
                )
            leave_float_mode(callers)
