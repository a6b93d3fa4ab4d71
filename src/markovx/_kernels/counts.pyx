"""Log probabilities of counts, which are linear in the counts, with the states across the lanes.

The terms of ``x log m - m - log x!`` cancel when x is large. A step with such a count takes the
form of Loader (2000), in which nothing cancels: ``log P(x; m) = log P(x; x) - deviance(x, m)``.
A multinomial is independent Poisson counts given their sum. `counts.pyi` documents the calls.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, M_PI, floor, isnan, lgamma, log
from libc.string cimport memcpy

from markovx._kernels.lanes cimport (
    WIDTH,
    enter_float_mode,
    float_mode,
    fma,
    leave_float_mode,
    load,
    select,
    splat,
    store,
    vec,
)
from markovx._kernels.memory cimport Span, allocate, doubles, release, span_of


cdef enum:
    TILE = 4  # steps that share each load of the parameters
    SMALL = 512  # below this count, cancellation costs less than 1e-12


cdef enum Law:
    POISSON
    BERNOULLI
    MULTINOMIAL


cdef struct Model:
    Py_ssize_t n_features
    Py_ssize_t stride
    double largest
    const double* slopes  # (features, stride)
    const double* others  # (features, stride)
    const double* offsets  # (stride,): of a step with all its features
    const double* lanes  # (stride,): 0 for a state, and -inf for a spare lane


cdef double log_factorials[SMALL]
log_factorials[:] = [lgamma(count + 1) for count in range(SMALL)]


cdef inline vec settled(vec total) noexcept nogil:
    """A slope of -DBL_MAX stands for -inf, so that 0 times it is 0."""
    return select(total > splat(-DBL_MAX), total, splat(-INFINITY))


cdef inline bint small_tile(
    Law law, int n_steps, Model m, const double* x, double* out
) noexcept nogil:
    """Write some steps and return True, if all their counts are small whole numbers."""
    cdef Py_ssize_t v, d, at, whole, trials
    cdef int t
    cdef double count
    cdef double constants[TILE]
    cdef vec totals[TILE]
    cdef bint plain = True
    for t in range(n_steps):
        constants[t], trials = 0, 0
        for d in range(m.n_features):
            count = x[t * m.n_features + d]
            if law == BERNOULLI:
                plain &= (count == 0) | (count == 1)
                continue
            if not 0 <= count < SMALL:
                return False
            whole = <Py_ssize_t>count
            plain &= whole == count
            constants[t] -= log_factorials[whole]
            trials += whole
        if law == MULTINOMIAL:
            if trials >= SMALL:
                return False
            constants[t] += log_factorials[trials]
    if not plain:
        return False
    for v in range(m.stride // WIDTH):
        for t in range(n_steps):
            totals[t] = load(m.offsets + v * WIDTH) + splat(constants[t])
        for d in range(m.n_features):
            at = d * m.stride + v * WIDTH
            for t in range(n_steps):
                count = x[t * m.n_features + d]
                totals[t] = fma(splat(count), load(m.slopes + at), totals[t])
                if law == BERNOULLI:
                    totals[t] = fma(splat(1 - count), load(m.others + at), totals[t])
        for t in range(n_steps):
            store(out + t * m.stride + v * WIDTH, settled(totals[t]))
    return True


cdef inline double log_peak(double x, double log_x) noexcept nogil:
    """The log probability of x > 0 under the Poisson law of mean x, by Stirling's series."""
    if x < 64:
        return x * log_x - x - log_factorials[<Py_ssize_t>x]
    cdef double r = 1 / x
    return -0.5 * (log(2 * M_PI) + log_x) - r * (1 / 12.0 - r * r * (1 / 360.0 - r * r / 1260))


cdef inline vec deviance(double x, double log_x, vec mean, vec log_mean) noexcept nogil:
    """x log(x / mean) + mean - x, by the series of atanh where x is near the mean."""
    cdef vec gap = splat(x) - mean, v = gap / (splat(x) + mean), series = splat(0)
    cdef int k
    for k in range(8):
        series = (series + splat(1.0 / (17 - 2 * k))) * (v * v)
    return select(
        v * v < splat(0.01),
        v * fma(splat(2 * x), series, gap),
        splat(x) * (splat(log_x) - log_mean) - gap,
    )


cdef inline void share_out(
    Model m, const double* x, double trials, double* scales, double* log_scales
) noexcept nogil:
    """Find what turns probabilities into means, when the trials fall among the features seen."""
    cdef Py_ssize_t d, i
    cdef double share, log_trials = log(trials)
    cdef bint has_gaps = False
    for d in range(m.n_features):
        has_gaps |= isnan(x[d])
    for i in range(m.stride):
        share = 0
        for d in range(m.n_features if has_gaps else 0):
            share += 0 if isnan(x[d]) else m.others[d * m.stride + i]
        scales[i] = share if share > 0 else 1
        log_scales[i] = log_trials - log(share) if share > 0 else log_trials


cdef bint any_step(Law law, Model m, const double* x, double* out, double* shares) noexcept nogil:
    """Write a step that may have gaps and large counts, or return False if it is invalid."""
    cdef double* log_scales = shares + m.stride
    cdef double trials = 0, constant = 0, log_x = 0
    cdef Py_ssize_t v, d, at
    cdef vec mean, log_mean, loss
    for d in range(m.n_features):
        if not isnan(x[d]):
            if not 0 <= x[d] <= m.largest or x[d] != floor(x[d]):
                return False
            trials += x[d]
    memcpy(out, m.lanes, m.stride * sizeof(double))
    if law == MULTINOMIAL:
        if trials == 0:
            return True
        share_out(m, x, trials, shares, log_scales)
        constant = -log_peak(trials, log(trials))
    for d in range(m.n_features):
        if isnan(x[d]):
            continue
        if x[d] > 0 and law != BERNOULLI:
            log_x = log(x[d])
            constant += log_peak(x[d], log_x)
        for v in range(m.stride // WIDTH):
            at = v * WIDTH
            mean, log_mean = load(m.others + d * m.stride + at), load(m.slopes + d * m.stride + at)
            if law == BERNOULLI:
                loss = splat(0) - (log_mean if x[d] else mean)
            else:
                if law == MULTINOMIAL:
                    mean = mean / load(shares + at) * splat(trials)
                    log_mean = log_mean + load(log_scales + at)
                loss = deviance(x[d], log_x, mean, log_mean) if x[d] else mean
            store(out + at, load(out + at) - loss)
    for v in range(m.stride // WIDTH):
        store(out + v * WIDTH, settled(load(out + v * WIDTH) + splat(constant)))
    return True


cdef inline bint log_probabilities(
    Law law, Model m, const double* x, Py_ssize_t n_steps, double* out, double* scratch
) noexcept nogil:
    cdef Py_ssize_t tile, first, t
    for tile in range((n_steps + TILE - 1) // TILE):
        first = tile * TILE
        if first + TILE <= n_steps and small_tile(
            law, TILE, m, x + first * m.n_features, out + first * m.stride
        ):
            continue
        for t in range(first, min(first + TILE, n_steps)):
            if not (
                small_tile(law, 1, m, x + t * m.n_features, out + t * m.stride)
                or any_step(law, m, x + t * m.n_features, out + t * m.stride, scratch)
            ):
                return False
    return True


@cython.final
cdef class Mass:
    cdef Model model
    cdef Law law
    cdef double* parameters

    def __cinit__(self, str law, const double[:, ::1] rows, double largest):
        cdef Py_ssize_t n_features = rows.shape[0] // 2 - 1, stride = rows.shape[1]
        cdef Py_ssize_t size = n_features * stride
        self.law = {"poisson": POISSON, "bernoulli": BERNOULLI, "multinomial": MULTINOMIAL}[law]
        self.parameters = allocate(rows.size)
        memcpy(self.parameters, &rows[0, 0], rows.size * sizeof(double))
        self.model = Model(
            n_features, stride, largest, self.parameters, self.parameters + size,
            self.parameters + 2 * size, self.parameters + 2 * size + stride,
        )

    def __dealloc__(self):
        release(self.parameters)

    def evaluate(self, observations, out):
        cdef Span span = span_of(observations, sizeof(double))
        cdef const double* x = <double*>span.data
        cdef double* logs = doubles(out)
        cdef Model m = self.model
        cdef Py_ssize_t n_steps = span.size // m.n_features
        cdef double* scratch = allocate(2 * m.stride)
        cdef float_mode callers
        cdef bint valid
        with nogil:
            callers = enter_float_mode()
            if self.law == POISSON:
                valid = log_probabilities(POISSON, m, x, n_steps, logs, scratch)
            elif self.law == BERNOULLI:
                valid = log_probabilities(BERNOULLI, m, x, n_steps, logs, scratch)
            else:
                valid = log_probabilities(MULTINOMIAL, m, x, n_steps, logs, scratch)
            leave_float_mode(callers)
            release(scratch)
        return valid
