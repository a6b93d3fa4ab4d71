"""Sweeps of an Ising lattice whose bonds all have one strength, with a spin in each bit.

A site's place is its C-order index in a lattice padded so that every stride is odd. Even places
make one half and odd places the other, so the halves are the squares of a checkerboard, and a
vector's neighbours in one direction are a run of bits at a fixed distance. Masks mark the sites
on each face, whose neighbour is across the lattice, or absent.

A spin flips if its own uniform number is below the chance for its case. The numbers are drawn and
compared a bit at a time, from the top, until every spin in the vector is decided.
"""

cimport cython
from libc.math cimport NAN, ldexp
from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from markovx._kernels.arcs cimport bytes_of
from markovx._kernels.lanes cimport WIDTH
from markovx._kernels.memory cimport doubles, indices
from markovx._kernels.moves cimport heat_bath_chance, metropolis_chance, stream_of
from markovx._kernels.words cimport (
    Streams,
    any_bit,
    count_bits,
    load_words,
    random_words,
    repeat,
    seed_streams,
    store_words,
    sum_words,
    words,
)


cdef enum:
    MOST_CASES = 26
    SURE_DIGITS = 8  # hardly any vector is decided sooner, so nothing is gained by asking


cdef struct Tap:
    Py_ssize_t byte
    int bit


cdef struct Geometry:
    int n_axes
    bint has_border
    bint has_field
    Py_ssize_t half_bytes
    uint64_t wraps[3]  # all ones if the axis is periodic
    Tap near[2][6]  # by half and direction
    Tap across[2][6]
    const uint8_t* faces
    const uint8_t* signs  # NULL if all bonds have the sign below
    uint64_t sign


cdef struct Part:
    Py_ssize_t colour  # its lowest bit is the half
    Py_ssize_t first  # in bytes
    Py_ssize_t stop


cdef struct Draw:
    words undecided
    words below


cdef inline Tap tap_at(int half, Py_ssize_t distance, Py_ssize_t half_bytes) noexcept nogil:
    cdef Py_ssize_t place = half + distance
    return Tap((place & 1) * half_bytes + (place >> 4), (place >> 1) & 7)


cdef inline words read(const uint8_t* spins, Tap tap) noexcept nogil:
    cdef const uint8_t* source = spins + tap.byte
    return (load_words(source) >> tap.bit) | (load_words(source + 1) << (8 - tap.bit))


cdef inline words choose(words mask, words if_set, words if_clear) noexcept nogil:
    return if_clear ^ (mask & (if_set ^ if_clear))


cdef inline void add_pair(words* digits, words x, words y) noexcept nogil:
    """Add two bits to a three-digit binary number, in every lane."""
    cdef words carry = choose(x ^ y, digits[0], x)
    digits[0] = digits[0] ^ x ^ y
    digits[2] = digits[2] | (digits[1] & carry)
    digits[1] = digits[1] ^ carry


cdef inline void find_strain(
    const Geometry* g, const uint8_t* spins, int half, Py_ssize_t at, words own, words* strain,
    int n_axes, bint has_border,
) noexcept nogil:
    """Write the four binary digits of twice the broken bonds plus the absent bonds."""
    cdef words broken[2]
    cdef words face, other, absent
    cdef Py_ssize_t mask_at
    cdef int axis, side, direction
    for side in range(4):
        strain[side] = repeat(0)
    for axis in range(n_axes):
        absent = repeat(0)
        for side in range(2):
            direction = 2 * axis + side
            mask_at = (2 * direction + half) * g.half_bytes + at
            face = load_words(g.faces + mask_at)
            other = read(spins + at, g.near[half][direction])
            # Across the first axis lies no memory of ours, except from a face.
            if axis > 0 or any_bit(face):
                other = choose(face, read(spins + at, g.across[half][direction]), other)
            other = other ^ (load_words(g.signs + mask_at) if g.signs else repeat(g.sign))
            broken[side] = own ^ other
            if has_border:
                face = face & repeat(~g.wraps[axis])
                broken[side] = broken[side] & ~face
                absent = absent | face
        if has_border:
            # A second absent bond carries into the place that it leaves free among the broken.
            other = strain[0] & absent
            strain[0] = strain[0] ^ absent
            broken[1] = broken[1] | (other & broken[0])
            broken[0] = broken[0] | other
        add_pair(strain + 1, broken[0], broken[1])


cdef inline void compare_digit(
    Streams* streams, const words* cases, int n_cases, const uint64_t* digits, Draw* draw
) noexcept nogil:
    cdef words digit = cases[0] & repeat(digits[0])
    cdef words agrees = random_words(streams)
    cdef int c
    for c in range(1, n_cases):
        digit = digit | (cases[c] & repeat(digits[c]))
    draw.below = draw.below | (draw.undecided & digit & ~agrees)
    draw.undecided = draw.undecided & agrees


cdef inline words draw_flips(
    Streams* streams, const words* strain, words own, words active, const uint64_t* chances,
    int n_axes, bint has_border, bint has_field,
) noexcept nogil:
    cdef words cases[MOST_CASES]
    cdef words match
    cdef Draw draw
    cdef int level, digit, n_cases = 0
    for level in range(4 * n_axes + 1):
        if has_border or level % 2 == 0:
            match = repeat(UINT64_MAX)
            for digit in range(4):
                match = match & (strain[digit] if level >> digit & 1 else ~strain[digit])
            cases[n_cases] = match & ~own if has_field else match
            if has_field:
                cases[n_cases + 1] = match & own
            n_cases += 1 + has_field
    draw.undecided, draw.below = active, repeat(0)
    for digit in range(SURE_DIGITS):
        compare_digit(streams, cases, n_cases, chances + digit * n_cases, &draw)
    digit = SURE_DIGITS
    while True:
        compare_digit(streams, cases, n_cases, chances + digit * n_cases, &draw)
        compare_digit(streams, cases, n_cases, chances + (digit + 1) * n_cases, &draw)
        digit += 2
        if digit == 64 or not any_bit(draw.undecided):
            return draw.below


cdef inline void update_as(
    const Geometry* geometry, uint8_t* spins, const uint8_t* colour, Part part,
    const uint64_t* chances, uint64_t seed, double* tally, int n_axes, bint has_border,
    bint has_field,
) noexcept nogil:
    """Update a part, and add the changes in the sums over bonds and over spins to `tally`.

    Without `chances`, add what flipping each spin alone would change, and flip none.
    """
    cdef Geometry g = geometry[0]  # a copy, which stores to the spins cannot alias
    cdef Streams streams
    cdef words strain[4]
    cdef words own, flips, n_flips = repeat(0), n_lowered = repeat(0), relief = repeat(0)
    cdef int digit, half = part.colour & 1
    cdef Py_ssize_t at = part.first
    seed_streams(&streams, seed)
    while at < part.stop:
        flips = load_words(colour + at)
        if any_bit(flips):
            own = load_words(spins + half * g.half_bytes + at)
            find_strain(&g, spins, half, at, own, strain, n_axes, has_border)
            if chances:
                flips = draw_flips(
                    &streams, strain, own, flips, chances, n_axes, has_border, has_field
                )
                store_words(spins + half * g.half_bytes + at, own ^ flips)
            n_flips = n_flips + count_bits(flips)
            n_lowered = n_lowered + count_bits(flips & own)
            for digit in range(0 if has_border else 1, 4):
                relief = relief + (count_bits(flips & strain[digit]) << digit)
        at += 8 * WIDTH
    tally[0] += 2 * <int64_t>(sum_words(relief) - 2 * n_axes * sum_words(n_flips))
    tally[1] += 2 * <int64_t>(sum_words(n_flips) - 2 * sum_words(n_lowered))


cdef inline void update_in(
    const Geometry* g, uint8_t* spins, const uint8_t* colour, Part part, const uint64_t* chances,
    uint64_t seed, double* tally, int n_axes,
) noexcept nogil:
    if g.has_border and g.has_field:
        update_as(g, spins, colour, part, chances, seed, tally, n_axes, True, True)
    elif g.has_border:
        update_as(g, spins, colour, part, chances, seed, tally, n_axes, True, False)
    elif g.has_field:
        update_as(g, spins, colour, part, chances, seed, tally, n_axes, False, True)
    else:
        update_as(g, spins, colour, part, chances, seed, tally, n_axes, False, False)


@cython.final
cdef class Sweeper:
    cdef Geometry geometry
    cdef const uint8_t* colours
    cdef const Part* parts
    cdef Py_ssize_t n_parts
    cdef double strength, field
    cdef bint metropolis
    cdef object arrays

    def __cinit__(
        self, sides, strides, periodic, faces, signs, colours, parts, double coupling,
        double field, bint metropolis,
    ):
        cdef Geometry* g = &self.geometry
        cdef int axis, half, side
        self.arrays = faces, signs, colours, parts
        self.colours = bytes_of(colours)
        self.parts, self.n_parts = <Part*>indices(parts), len(parts)
        self.strength, self.field, self.metropolis = abs(coupling), field, metropolis
        g.n_axes, g.has_border, g.has_field = len(sides), not all(periodic), field != 0
        g.half_bytes = colours.shape[2]
        g.faces, g.signs = bytes_of(faces), bytes_of(signs)
        g.sign = UINT64_MAX if coupling < 0 else 0
        for axis in range(g.n_axes):
            g.wraps[axis] = UINT64_MAX if periodic[axis] else 0
            for half in range(2):
                for side in range(2):
                    step = strides[axis] if side else -strides[axis]
                    g.near[half][2 * axis + side] = tap_at(half, step, g.half_bytes)
                    g.across[half][2 * axis + side] = tap_at(
                        half, step * (1 - sides[axis]), g.half_bytes
                    )

    cdef void tabulate(self, double beta, uint64_t* chances) noexcept nogil:
        """Spread each binary digit of each case's chance over a word, by digit and then case."""
        cdef const Geometry* g = &self.geometry
        cdef int n_spins = 1 + g.has_field, step = 2 - g.has_border
        cdef int c, digit, n_cases = (4 * g.n_axes // step + 1) * n_spins
        cdef double bonds, gain, chance
        cdef uint64_t fraction
        for c in range(n_cases):
            bonds = self.strength * (c // n_spins * step - 2 * g.n_axes)
            gain = 2 * beta * (bonds + (-self.field if c % n_spins else self.field))
            chance = metropolis_chance(gain) if self.metropolis else heat_bath_chance(gain)
            fraction = UINT64_MAX if chance >= 1 else <uint64_t>ldexp(chance, 64)
            for digit in range(64):
                chances[digit * n_cases + c] = -(fraction >> (63 - digit) & 1)

    cdef void update(
        self, uint8_t* spins, Part part, const uint64_t* chances, uint64_t seed, double* tally
    ) noexcept nogil:
        cdef const Geometry* g = &self.geometry
        cdef const uint8_t* colour = self.colours + part.colour * g.half_bytes
        if g.n_axes == 1:
            update_in(g, spins, colour, part, chances, seed, tally, 1)
        elif g.n_axes == 2:
            update_in(g, spins, colour, part, chances, seed, tally, 2)
        else:
            update_in(g, spins, colour, part, chances, seed, tally, 3)

    def measure(self, state):
        cdef uint8_t* spins = bytes_of(state)
        cdef double tally[2]
        cdef Py_ssize_t p
        tally[0] = tally[1] = 0
        with nogil:
            for p in range(self.n_parts):
                self.update(spins, self.parts[p], NULL, 0, tally)
        return -tally[0] / 4, -tally[1] / 2

    def run(
        self, state, const double[:] betas, uint64_t seed, uint64_t sweep, Py_ssize_t first_part,
        Py_ssize_t stop_part, tallies, history,
    ):
        cdef uint8_t* spins = bytes_of(state)
        cdef uint8_t* kept = bytes_of(history)
        cdef double* tally = doubles(tallies)
        cdef uint64_t chances[64 * MOST_CASES]
        cdef Py_ssize_t t, p, size = 2 * self.geometry.half_bytes
        cdef double beta = NAN
        with nogil:
            for t in range(betas.shape[0]):
                if betas[t] != beta:
                    beta = betas[t]
                    self.tabulate(beta, chances)
                for p in range(first_part, stop_part):
                    self.update(
                        spins, self.parts[p], chances, stream_of(seed, sweep + t, p), tally + 2 * t
                    )
                if kept:
                    memcpy(kept + t * size, spins, size)
