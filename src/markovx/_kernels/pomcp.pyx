"""Monte Carlo tree search over histories, for a POMDP given as tables."""

cimport cython
from libc.math cimport INFINITY, log, sqrt
from libc.stdint cimport int32_t, uint64_t
from libcpp.vector cimport vector

from markovx._kernels.branching cimport Model, model_of
from markovx._kernels.sampling cimport Table, choose, table_of
from markovx._kernels.uniform cimport random_bits


cdef struct Arm:
    double mean
    double spread  # 1 / sqrt(visits)
    Py_ssize_t visits


cdef struct Link:  # a slot of the hash table from histories to nodes
    uint64_t history
    Py_ssize_t node  # 0, the root, marks an empty slot


cdef struct Visit:
    Py_ssize_t node, choice
    double reward, weight  # the choice's discounted reward, and the discount that it leaves


cdef struct Walker:
    int32_t state
    Py_ssize_t steps_left
    uint64_t history


@cython.final
cdef class Tree:
    cdef object tables, samplers
    cdef Model m
    cdef Table moves, signals
    cdef const unsigned char[::1] is_final
    cdef const Py_ssize_t[::1] choice_starts, choice_actions
    cdef Py_ssize_t n_choices, depth, rollout, first_choice
    cdef double exploration
    cdef uint64_t seed, n_draws
    cdef vector[Arm] arms
    cdef vector[Py_ssize_t] visits
    cdef vector[Link] links
    cdef vector[Visit] path

    def __cinit__(
        self, tables, moves, signals, const unsigned char[::1] is_final,
        const Py_ssize_t[::1] choice_starts, const Py_ssize_t[::1] choice_actions,
        Py_ssize_t simulations, Py_ssize_t depth, double exploration, Py_ssize_t rollout,
        uint64_t seed,
    ):
        cdef Py_ssize_t n_slots = 2
        self.tables, self.m, self.samplers = tables, model_of(tables), (moves, signals)
        self.moves, self.signals = table_of(moves), table_of(signals)
        self.choice_starts, self.choice_actions = choice_starts, choice_actions
        self.is_final, self.n_choices = is_final, choice_starts.shape[0] - 1
        self.depth, self.exploration, self.rollout, self.seed = depth, exploration, rollout, seed
        self.first_choice = max(rollout, 0)
        # A simulation adds one node at most.
        while n_slots < 2 * simulations:
            n_slots *= 2
        self.links.resize(n_slots)
        self.arms.reserve((simulations + 1) * self.n_choices)
        self.visits.reserve(simulations + 1)
        self.path.reserve(min(depth, simulations + 1))
        self.add_node()

    def grow(self, const int32_t[::1] states):
        cdef Py_ssize_t i
        with nogil:
            for i in range(states.shape[0]):
                self.simulate(Walker(states[i], self.depth, 0))

    def write_root(self, double[::1] means, Py_ssize_t[::1] visits):
        cdef Py_ssize_t c
        for c in range(self.n_choices):
            means[c], visits[c] = self.arms[c].mean, self.arms[c].visits

    cdef inline uint64_t draw(self) noexcept nogil:
        self.n_draws += 1
        return random_bits(self.seed, self.n_draws)

    cdef inline Py_ssize_t add_node(self) noexcept nogil:
        self.arms.resize(self.arms.size() + self.n_choices)
        self.visits.push_back(0)
        return self.visits.size() - 1

    cdef inline bint goes_on(self, Walker* walker) noexcept nogil:
        return walker.steps_left > 0 and not self.is_final[walker.state]

    cdef void simulate(self, Walker walker) noexcept nogil:
        cdef Py_ssize_t i, node = 0
        cdef double value = 0
        cdef Link* link
        self.path.clear()
        while True:
            self.path.push_back(self.carry_out(node, self.select(node), &walker))
            if not self.goes_on(&walker):
                break
            link = self.link_for(walker.history)
            if link.node == 0:
                link[0] = Link(walker.history, self.add_node())
                value = self.roll_out(&walker)
                break
            node = link.node
        for i in range(<Py_ssize_t>self.path.size() - 1, -1, -1):
            value = self.path[i].reward + self.path[i].weight * value
            value = self.record(self.path[i].node, self.path[i].choice, value)

    cdef double record(self, Py_ssize_t node, Py_ssize_t choice, double value) noexcept nogil:
        """Count a return, and give what the parent should count."""
        cdef Arm* arms = &self.arms[node * self.n_choices]
        cdef Py_ssize_t c, favourite = self.first_choice
        if self.rollout < 0:
            favourite = choice
        for c in range(0 if self.rollout < 0 else self.n_choices):
            if arms[c].visits and arms[c].mean > arms[favourite].mean:
                favourite = c
        self.visits[node] += 1
        arms[choice].visits += 1
        arms[choice].mean += (value - arms[choice].mean) / arms[choice].visits
        arms[choice].spread = 1 / sqrt(<double>arms[choice].visits)
        return value if choice == favourite else arms[favourite].mean

    cdef inline Py_ssize_t select(self, Py_ssize_t node) noexcept nogil:
        """Try each choice once, and then take the greatest upper confidence bound."""
        if self.visits[node] < self.n_choices:
            return (self.first_choice + self.visits[node]) % self.n_choices
        cdef const Arm* arms = &self.arms[node * self.n_choices]
        cdef double score, top = -INFINITY
        cdef double bonus = self.exploration * sqrt(log(<double>self.visits[node]))
        cdef Py_ssize_t c, chosen = 0
        for c in range(self.n_choices):
            score = arms[c].mean + bonus * arms[c].spread
            if score > top:
                chosen, top = c, score
        return chosen

    cdef inline Visit carry_out(
        self, Py_ssize_t node, Py_ssize_t choice, Walker* walker
    ) noexcept nogil:
        cdef Visit visit = Visit(node, choice, 0, 1)
        cdef Py_ssize_t k, first
        walker.history = random_bits(walker.history, choice)
        for k in range(self.choice_starts[choice], self.choice_starts[choice + 1]):
            first = self.choice_actions[k] * self.m.n_states
            visit.reward += visit.weight * self.m.rewards[first + walker.state]
            visit.weight *= self.m.discount
            walker.state = choose(self.moves, first + walker.state, self.draw())
            walker.history = random_bits(
                walker.history, choose(self.signals, first + walker.state, self.draw())
            )
            walker.steps_left -= 1
            if not self.goes_on(walker):
                break
        return visit

    cdef inline Link* link_for(self, uint64_t history) noexcept nogil:
        cdef uint64_t last = self.links.size() - 1, slot = history & last
        while self.links[slot].node and self.links[slot].history != history:
            slot = (slot + 1) & last
        return &self.links[slot]

    cdef inline double roll_out(self, Walker* walker) noexcept nogil:
        cdef double value = 0, weight = 1
        cdef Py_ssize_t row, action = self.rollout
        while self.goes_on(walker):
            if self.rollout < 0:
                action = ((self.draw() >> 32) * <uint64_t>self.m.n_actions) >> 32
            row = action * self.m.n_states + walker.state
            value += weight * self.m.rewards[row]
            weight *= self.m.discount
            walker.state = choose(self.moves, row, self.draw())
            walker.steps_left -= 1
        return value
