"""Gibbs and Metropolis sweeps of a Potts model on any coloured graph, with a site in each lane.

Sites of one colour are cut into blocks of a vector each. A block's slots hold one neighbour for
every lane; on a lattice most are consecutive sites, which need no gather.

Chances are computed in single precision, with a bound on their error. A lane whose uniform number
falls within that bound of a boundary is redone in double precision, with a longer number. So the
draws are those that double precision would make.

Where all bonds are alike, a label's weight is its field's, times a power of one boost. At the beta
that a run dwells on, both are worked out beforehand, and a sweep only counts neighbours.
"""

cimport cython
from libc.math cimport INFINITY, M_LOG2E, exp, fabs, fmax
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from markovx._kernels.arcs cimport Arcs, Field, arcs_of, field_at, field_of, int32s
from markovx._kernels.floats cimport (
    add_products,
    add_where,
    by_count,
    drop_count,
    fill,
    flag_bits,
    floats,
    floor_of,
    fused,
    gather,
    greater,
    ints,
    lesser,
    load_floats,
    magnitude,
    narrow,
    no_tally,
    pick,
    rough_exp2,
    store_floats,
    store_whole,
    tally_up,
    top_bits,
)
from markovx._kernels.lanes cimport lowest_bit, splat, sum_across, total_of, vec
from markovx._kernels.memory cimport doubles, indices, span_of
from markovx._kernels.moves cimport metropolis_chance, stream_of
from markovx._kernels.uniform cimport uniform
from markovx._kernels.words cimport Streams, random_words, seed_streams


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)
    const Py_ssize_t BLOCK "(2 * lanes::WIDTH)"
    const float ULP "0x1p-23f"
    const float EXP_ERROR "6e-5f"  # of rough_exp2
    const double LARGEST_BETA "1e37"  # in single precision; it puts every lane in doubt


cdef enum:
    MOST_LANES = 16
    MOST_LABELS = 256
    TILE_VECTORS = 64  # of scores, which should stay in the nearest cache
    AHEAD = 512  # floats
    MOST_COUNT = 7  # in a tally
    MOST_BOOST = 16  # in logarithms; more would magnify the absolute error of rough_exp2

LANES = BLOCK


cdef struct Slot:
    Py_ssize_t neighbours  # the first of a run of places, or ~ the position of a list of them
    Py_ssize_t weights


cdef struct Block:
    Py_ssize_t first_slot
    int32_t n_slots
    int32_t n_earlier  # its first slots hold the neighbours that a sweep has already passed
    int32_t n_sites
    float rounding  # times beta, the most that single precision can move a log weight


cdef struct View:  # of one block, in one state
    float* labels
    const Slot* slots
    const int32_t* lists
    const double* weights
    const double* field  # by label and lane
    Py_ssize_t n_labels
    Py_ssize_t n_slots


cdef inline floats neighbours_in(const View* v, Py_ssize_t slot) noexcept nogil:
    cdef Py_ssize_t where = v.slots[slot].neighbours
    if where >= 0:
        return load_floats(v.labels + where)
    return gather(v.labels, v.lists + ~where)


cdef double exact_score(const View* v, Py_ssize_t lane, Py_ssize_t label) noexcept nogil:
    cdef double score = v.field[label * BLOCK + lane]
    cdef Py_ssize_t slot, where
    for slot in range(v.n_slots):
        where = v.slots[slot].neighbours
        if v.labels[where + lane if where >= 0 else v.lists[~where + lane]] == label:
            score += v.weights[v.slots[slot].weights + lane]
    return score


cdef Py_ssize_t exact_heat_bath(View v, Py_ssize_t lane, double beta, double u) noexcept nogil:
    cdef double sums[MOST_LABELS]
    cdef double best = -INFINITY, total = 0
    cdef Py_ssize_t label
    for label in range(v.n_labels):
        sums[label] = exact_score(&v, lane, label)
        best = fmax(best, sums[label])
    for label in range(v.n_labels):
        total += exp(beta * (sums[label] - best))
        sums[label] = total
    label = 0
    while sums[label] <= u * total and sums[label] < total:
        label += 1
    return label


cdef inline floats add_scores(
    const View* v, Py_ssize_t first, floats* scores, bint is_first
) noexcept nogil:
    """Add four slots' bonds to each label's score, and return the best score."""
    cdef floats others[4]
    cdef floats weights[4]
    cdef floats score, name = fill(0), best = fill(-INFINITY)
    cdef Py_ssize_t k, label
    for k in range(4):
        others[k] = weights[k] = fill(0)
        if first + k < v.n_slots:
            others[k] = neighbours_in(v, first + k)
            weights[k] = narrow(v.weights + v.slots[first + k].weights)
    for label in range(v.n_labels):
        score = narrow(v.field + label * BLOCK) if is_first else scores[label]
        for k in range(4):
            score = add_where(others[k] == name, score, weights[k])
        scores[label] = score
        best = greater(best, score)
        name = name + fill(1)
    return best


cdef inline floats find_scores(const View* v, floats* scores) noexcept nogil:
    """Write each label's score, and return the best."""
    cdef floats best = add_scores(v, 0, scores, True)
    cdef Py_ssize_t first
    for first in range(4, v.n_slots, 4):
        best = add_scores(v, first, scores, False)
    return best


cdef inline void accumulate(
    floats* scores, Py_ssize_t n_labels, floats best, float beta
) noexcept nogil:
    """Turn scores into running sums of weights."""
    cdef floats total = fill(0)
    cdef Py_ssize_t label
    for label in range(n_labels):
        total = total + rough_exp2((scores[label] - best) * fill(beta * <float>M_LOG2E))
        scores[label] = total


cdef inline void accumulate_boosted(
    const View* v, const float* priors, const float* boosts, floats* sums
) noexcept nogil:
    """Write running sums of each label's prior, times the boost of the neighbours that have it."""
    cdef floats total = fill(0)
    cdef ints tally
    cdef Py_ssize_t first, slot, label
    for first in range(0, v.n_labels, 8):
        tally = no_tally()
        for slot in range(v.n_slots):
            tally = tally_up(tally, neighbours_in(v, slot), first)
        for label in range(first, min(first + 8, v.n_labels)):
            # The record of the energy will want the field, and both it and the priors are far off.
            prefetch(v.field + label * BLOCK)
            prefetch(v.field + (label + 1) * BLOCK - 1)
            prefetch(priors + label * BLOCK + AHEAD)
            total = fused(load_floats(priors + label * BLOCK), by_count(boosts, tally), total)
            sums[label], tally = total, drop_count(tally)


cdef inline uint64_t heat_bath(
    const floats* sums, Py_ssize_t n_labels, floats u, float margin, float* drawn
) noexcept nogil:
    """Draw each lane's label, and return the lanes that are in doubt."""
    cdef floats least = fill(0), most = fill(0), total = sums[n_labels - 1]
    cdef floats low = (u - fill(margin)) * total, high = (u + fill(margin)) * total
    cdef Py_ssize_t label
    for label in range(n_labels - 1):
        least = add_where(sums[label] <= low, least, fill(1))
        most = add_where(sums[label] <= high, most, fill(1))
    store_floats(drawn, least)
    return flag_bits(least != most)


cdef inline floats propose(floats old, floats bits, Py_ssize_t n_labels) noexcept nogil:
    """Return another label. With 15 bits the arithmetic is exact, so the proposal is symmetric."""
    cdef floats new = old + fill(1) + floor_of((bits + fill(0.5)) * fill((n_labels - 1) / 32768.0))
    return add_where(fill(n_labels) <= new, new, fill(-n_labels))


cdef inline uint64_t metropolis(
    const View* v, float beta, floats u, float margin, floats old, floats new, float* drawn
) noexcept nogil:
    """Take or refuse each lane's proposal, and return the lanes that are in doubt."""
    cdef floats other, weight, chance, name = fill(0), gain = fill(0), loss = fill(0)
    cdef Py_ssize_t k
    for k in range(v.n_labels):
        weight = narrow(v.field + k * BLOCK)
        gain = add_where(new == name, gain, weight)
        loss = add_where(old == name, loss, weight)
        name = name + fill(1)
    for k in range(v.n_slots):
        other, weight = neighbours_in(v, k), narrow(v.weights + v.slots[k].weights)
        gain = add_where(other == new, gain, weight)
        loss = add_where(other == old, loss, weight)
    gain = (gain - loss) * fill(beta)
    chance = lesser(fill(1), (fill(1) + magnitude(gain)) * fill(0.5))
    chance = chance * rough_exp2(lesser(gain, fill(0)) * fill(M_LOG2E))
    store_floats(drawn, pick(u < chance, new, old))
    return flag_bits(magnitude(u - chance) <= fill(margin))


cdef inline void add_lanes(
    const double* field, const int32_t* cells, Py_ssize_t n_lanes, double* fields, int32_t* counts
) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(n_lanes):
        fields[lane] += field[cells[lane] + lane]
        counts[cells[lane] + lane] += 1


@cython.final
cdef class Sweeper:
    cdef vector[Block] blocks
    cdef vector[Slot] slots
    cdef vector[int32_t] lists
    cdef vector[double] weights
    cdef object arrays
    cdef const Py_ssize_t* parts
    cdef double* field
    cdef Py_ssize_t n_labels, field_pitch
    cdef bint metropolis
    cdef double least_bond, greatest_bond
    cdef double steady_beta  # that of `priors`, or -1 if there are none
    cdef float* priors
    cdef float boosts[MOST_LANES]
    cdef object room

    def __cinit__(self, graph, table, sites, places, parts, field, bint metropolis):
        cdef Arcs arcs = arcs_of(graph)
        cdef Field given = field_of(table)
        cdef const int32_t* site_at = int32s(sites)
        cdef const int32_t* place_of = int32s(places)
        cdef Py_ssize_t b
        self.arrays = parts, field
        self.parts, self.field, self.metropolis = indices(parts), doubles(field), metropolis
        self.n_labels, self.field_pitch = given.n_labels, given.pitch * BLOCK
        self.least_bond, self.greatest_bond, self.steady_beta = INFINITY, -INFINITY, -1
        self.blocks.resize(len(sites) // BLOCK)
        for b in range(<Py_ssize_t>self.blocks.size()):
            self.lay_out(b, arcs, given, site_at + b * BLOCK, place_of)

    def dwell_on(self, double beta, room):
        cdef floats scores[MOST_LABELS]
        cdef floats best, scale = fill(min(beta, LARGEST_BETA) * M_LOG2E)
        cdef Py_ssize_t b, label, count, n_slots = 0
        cdef View v
        for b in range(<Py_ssize_t>self.blocks.size()):
            n_slots = max(n_slots, self.blocks[b].n_slots)
        if self.metropolis or self.least_bond != self.greatest_bond or n_slots > MOST_COUNT:
            return
        if fabs(beta * self.least_bond) * n_slots > MOST_BOOST:
            return
        self.steady_beta, self.room = beta, room
        self.priors = <float*>span_of(room, sizeof(float)).data
        for count in range(n_slots + 1):
            self.boosts[count] = exp(beta * self.least_bond * count)
        for b in range(<Py_ssize_t>self.blocks.size() if self.field_pitch else 1):
            v = self.view(NULL, b)
            v.n_slots = 0
            best = find_scores(&v, scores)
            for label in range(self.n_labels):
                store_floats(
                    self.priors + b * self.field_pitch + label * BLOCK,
                    rough_exp2((scores[label] - best) * scale),
                )

    cdef int lay_out(
        self, Py_ssize_t b, Arcs arcs, Field given, const int32_t* sites, const int32_t* places
    ) except -1:
        cdef Block* block = &self.blocks[b]
        cdef double* field = self.field + b * self.field_pitch
        cdef Py_ssize_t lane, label, arc
        cdef double size, largest = 0
        while block.n_sites < BLOCK and sites[block.n_sites] >= 0:
            block.n_sites += 1
        for lane in range(block.n_sites):
            size = 0
            for label in range(self.n_labels):
                field[label * BLOCK + lane] = field_at(given, sites[lane], label)
                size = max(size, fabs(field[label * BLOCK + lane]))
            for arc in range(arcs.starts[sites[lane]], arcs.starts[sites[lane] + 1]):
                size += fabs(arcs.weights[arc])
                if arcs.heads[arc] != sites[lane]:
                    self.least_bond = min(self.least_bond, arcs.weights[arc])
                    self.greatest_bond = max(self.greatest_bond, arcs.weights[arc])
            largest = max(largest, size)
        block.first_slot = self.slots.size()
        block.n_earlier = self.add_slots(b, arcs, sites, places, True)
        block.n_slots = block.n_earlier + self.add_slots(b, arcs, sites, places, False)
        # Beyond these sizes single precision loses its range, and every lane is in doubt.
        block.rounding = fmax(largest, 1e-30) * (block.n_slots + 4) * ULP
        if largest > 1e30:
            block.rounding = INFINITY
        return 0

    cdef int32_t add_slots(
        self, Py_ssize_t b, Arcs arcs, const int32_t* sites, const int32_t* places, bint earlier
    ) except -1:
        """Give slots to a block's earlier neighbours or to its later ones, and count them."""
        cdef int32_t cursors[MOST_LANES]
        cdef int32_t others[MOST_LANES]
        cdef double weights[MOST_LANES]
        cdef int32_t arc, other, n_slots = 0, nobody = self.blocks.size() * BLOCK
        cdef Py_ssize_t lane, last, n_sites = self.blocks[b].n_sites
        cdef bint found, is_run, is_known
        cdef Slot slot
        for lane in range(n_sites):
            cursors[lane] = arcs.starts[sites[lane]]
        while True:
            last = <Py_ssize_t>self.weights.size() - BLOCK
            found, is_run, is_known = False, True, last >= 0
            for lane in range(BLOCK):
                others[lane], weights[lane] = nobody, self.weights[last + lane] if last >= 0 else 0
                while lane < n_sites and cursors[lane] < arcs.starts[sites[lane] + 1]:
                    arc = cursors[lane]
                    cursors[lane] += 1
                    other = places[arcs.heads[arc]]
                    if arcs.heads[arc] != sites[lane] and (other < b * BLOCK) == earlier:
                        is_known &= weights[lane] == arcs.weights[arc]
                        found, others[lane], weights[lane] = True, other, arcs.weights[arc]
                        break
                is_run &= others[lane] == others[0] + lane
            if not found:
                return n_slots
            slot.neighbours = others[0] if is_run else ~<Py_ssize_t>self.lists.size()
            slot.weights = last if is_known else last + BLOCK
            self.slots.push_back(slot)
            for lane in range(BLOCK):
                if not is_run:
                    self.lists.push_back(others[lane])
                if not is_known:
                    self.weights.push_back(weights[lane])
            n_slots += 1

    cdef inline View view(self, float* labels, Py_ssize_t b) noexcept nogil:
        return View(
            labels, self.slots.data() + self.blocks[b].first_slot, self.lists.data(),
            self.weights.data(), self.field + b * self.field_pitch, self.n_labels,
            self.blocks[b].n_slots,
        )

    cdef inline void draw(
        self, float* labels, Py_ssize_t b, const floats* sums, double beta, Streams* streams,
        uint64_t seed,
    ) noexcept nogil:
        """Give a block its new labels."""
        cdef View v = self.view(labels, b)
        cdef float numbers[MOST_LANES]
        cdef float olds[MOST_LANES]
        cdef float news[MOST_LANES]
        cdef float* own = labels + b * BLOCK
        cdef float rough_beta = min(beta, LARGEST_BETA)
        cdef float margin = EXP_ERROR + (v.n_labels + 4) * ULP
        cdef floats u = top_bits(random_words(streams), 23) * fill(ULP), old = load_floats(own), new
        cdef double longer, gain
        cdef uint64_t doubts
        cdef Py_ssize_t lane
        margin += 2 * rough_beta * self.blocks[b].rounding
        if self.metropolis:
            new = propose(old, top_bits(random_words(streams), 15), v.n_labels)
            store_floats(olds, old)
            store_floats(news, new)
            doubts = metropolis(&v, rough_beta, u, margin, old, new, own)
        else:
            doubts = heat_bath(sums, v.n_labels, u, margin, own)
        if not margin < 0.25:
            doubts = (1 << BLOCK) - 1
        store_floats(numbers, u)
        while doubts:
            lane = lowest_bit(doubts)
            doubts &= doubts - 1
            longer = numbers[lane] + ULP * uniform(~seed, b * BLOCK + lane)
            if self.metropolis:
                gain = exact_score(&v, lane, <int>news[lane])
                gain = beta * (gain - exact_score(&v, lane, <int>olds[lane]))
                own[lane] = news[lane] if longer < metropolis_chance(gain) else olds[lane]
            else:
                own[lane] = exact_heat_bath(v, lane, beta, longer)

    cdef inline vec add_up(
        self, float* labels, Py_ssize_t b, vec bonds, double* fields, int32_t* counts
    ) noexcept nogil:
        """Add a block's fields and labels to the lanes' sums, and finished bonds to `bonds`."""
        cdef View v = self.view(labels, b)
        cdef floats agrees, own = load_floats(labels + b * BLOCK)
        cdef int32_t cells[MOST_LANES]
        cdef Py_ssize_t k
        for k in range(self.blocks[b].n_earlier):
            agrees = add_where(neighbours_in(&v, k) == own, fill(0), fill(1))
            bonds = add_products(bonds, agrees, v.weights + v.slots[k].weights)
        store_whole(cells, own * fill(BLOCK))
        if self.blocks[b].n_sites == BLOCK:  # a constant length lets the loop unroll
            add_lanes(v.field, cells, BLOCK, fields, counts)
        else:
            add_lanes(v.field, cells, self.blocks[b].n_sites, fields, counts)
        return bonds

    cdef void update(
        self, float* labels, Py_ssize_t part, double beta, uint64_t seed, double* tally
    ) noexcept nogil:
        """Update a part, and add its share of the score and of each label's count to `tally`.

        Each stage runs over a tile of blocks. One block's stages make too long a chain of
        dependent steps for the processor to overlap with the next block's.
        """
        cdef floats sums[MOST_LABELS]
        cdef floats bests[TILE_VECTORS]
        cdef int32_t counts[MOST_LABELS * MOST_LANES]
        cdef double fields[MOST_LANES]
        cdef Streams streams
        cdef View v
        cdef const float* priors
        cdef vec bonds = splat(0)
        cdef Py_ssize_t j, k, size, first = self.parts[part], n = self.n_labels
        cdef Py_ssize_t tile = max(TILE_VECTORS // n, 1)
        seed_streams(&streams, seed)
        memset(counts, 0, n * BLOCK * sizeof(int32_t))
        memset(fields, 0, sizeof(fields))
        while first < self.parts[part + 1]:
            size = min(tile, self.parts[part + 1] - first)
            if beta == self.steady_beta:
                for j in range(size):
                    v = self.view(labels, first + j)
                    priors = self.priors + (first + j) * self.field_pitch
                    accumulate_boosted(&v, priors, self.boosts, sums + j * n)
            elif not self.metropolis:
                for j in range(size):
                    v = self.view(labels, first + j)
                    bests[j] = find_scores(&v, sums + j * n)
                for j in range(size):
                    accumulate(sums + j * n, n, bests[j], min(beta, LARGEST_BETA))
            for j in range(size):
                self.draw(labels, first + j, sums + j * n, beta, &streams, seed)
            for j in range(size):
                bonds = self.add_up(labels, first + j, bonds, fields, counts)
            first += size
        tally[0] += sum_across(bonds).first() + total_of(fields, BLOCK)
        for k in range(n):
            for j in range(1, BLOCK):
                counts[k * BLOCK] += counts[k * BLOCK + j]
            tally[1 + k] += counts[k * BLOCK]

    def run(
        self, state, const double[:] betas, uint64_t seed, uint64_t sweep, Py_ssize_t first_part,
        Py_ssize_t stop_part, tallies, history,
    ):
        cdef float* labels = <float*>span_of(state, sizeof(float)).data
        cdef float* kept = <float*>span_of(history, sizeof(float)).data
        cdef double* tally = doubles(tallies)
        cdef Py_ssize_t t, p, size = len(state)
        with nogil:
            for t in range(betas.shape[0]):
                for p in range(first_part, stop_part):
                    self.update(labels, p, betas[t], stream_of(seed, sweep + t, p), tally)
                tally += 1 + self.n_labels
                if kept:
                    memcpy(kept + t * size, labels, size * sizeof(float))
