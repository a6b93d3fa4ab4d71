"""Simulated steps under nested options, and Q-learning from them."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint64_t

from markovx._kernels.memory cimport allocate, doubles, indices, release, span_of
from markovx._kernels.sampling cimport Table, choose, table_of
from markovx._kernels.uniform cimport random_bits, uniform

# An option that has run until the future weighs less than this is as good as over.
cdef double FORGOTTEN = 1e-16


cdef struct Frame:
    Py_ssize_t choice
    Py_ssize_t start
    double earned
    double weight  # the discount since the start


cdef class Actor:
    cdef object arrays
    cdef Table moves, policies
    cdef const double* stops
    cdef Frame* stack  # the choices under way, each made by the one before
    cdef Py_ssize_t n_states, n_actions, n_choices, depth, state
    cdef uint64_t seed, position

    def __init__(self, moves, policies, stops, Py_ssize_t n_actions, uint64_t seed):
        self.arrays = moves, policies, stops
        self.moves, self.policies, self.stops = table_of(moves), table_of(policies), doubles(stops)
        self.n_states, self.n_actions = stops.shape[1], n_actions
        self.n_choices, self.seed = n_actions + len(stops), seed
        self.stack = <Frame*>allocate(self.n_choices * sizeof(Frame) // sizeof(double))

    def __dealloc__(self):
        release(<double*>self.stack)

    def walk(self, int32_t[:, ::1] states, int32_t[:, ::1] actions):
        cdef Py_ssize_t run, t
        with nogil:
            for run in range(actions.shape[0]):
                self.state, self.depth = states[run, 0], 0
                self.push(self.n_choices - 1)
                for t in range(actions.shape[1]):
                    actions[run, t] = self.act()
                    states[run, t + 1] = self.state
                    while self.has_ended(self.stack[self.depth - 1].choice):
                        self.depth -= 1

    cdef inline Py_ssize_t act(self) noexcept nogil:
        """Let options choose until one chooses an action. Take it, and return it."""
        cdef Py_ssize_t choice = self.stack[self.depth - 1].choice
        while choice >= self.n_actions:
            choice = choose(self.policies, self.row(choice), self.bits())
            self.push(choice)
        self.state = choose(self.moves, choice * self.n_states + self.state, self.bits())
        return choice

    cdef inline bint has_ended(self, Py_ssize_t choice) noexcept nogil:
        return choice < self.n_actions or self.chance() < self.stops[self.row(choice)]

    cdef inline void push(self, Py_ssize_t choice) noexcept nogil:
        self.stack[self.depth] = Frame(choice, self.state, 0, 1)
        self.depth += 1

    cdef inline Py_ssize_t row(self, Py_ssize_t option) noexcept nogil:
        return (option - self.n_actions) * self.n_states + self.state

    cdef inline uint64_t bits(self) noexcept nogil:
        self.position += 1
        return random_bits(self.seed, self.position)

    cdef inline double chance(self) noexcept nogil:
        self.position += 1
        return uniform(self.seed, self.position)


@cython.final
cdef class Learner(Actor):
    cdef object setting
    cdef Table starts
    cdef const double* rewards
    cdef const double* shares
    cdef const uint8_t* available
    cdef const uint8_t* ends
    cdef const Py_ssize_t* user_starts
    cdef const Py_ssize_t* users
    cdef double* q
    cdef double* visits
    cdef double* estimates
    cdef Py_ssize_t episode_length, age
    cdef double discount, horizon, exploration, rate

    def __init__(self, setting, q, visits, estimates, seed):
        n_actions = setting.rewards.shape[1]
        Actor.__init__(self, setting.moves, setting.policies, setting.stops, n_actions, seed)
        self.setting = setting, q, visits, estimates
        self.starts, self.rewards = table_of(setting.starts), doubles(setting.rewards)
        self.available = <uint8_t*>span_of(setting.available, 1).data
        self.ends = <uint8_t*>span_of(setting.ends, 1).data
        self.user_starts, self.users = indices(setting.user_starts), indices(setting.users)
        self.shares = doubles(setting.shares)
        self.q, self.visits, self.estimates = doubles(q), doubles(visits), doubles(estimates)
        self.discount, self.exploration = setting.discount, setting.exploration
        self.rate = setting.rate
        self.age = self.episode_length = setting.episode_length
        self.horizon = 1 / (1 - self.discount) if self.discount < 1 else self.episode_length

    def run(self, Py_ssize_t n_steps):
        with nogil:
            for _ in range(n_steps):
                self.step()

    cdef void step(self) noexcept nogil:
        cdef Py_ssize_t i, before
        cdef double reward
        cdef Frame* frame
        if self.depth == 0:
            if self.age >= self.episode_length:
                self.state, self.age = choose(self.starts, 0, self.bits()), 0
            self.push(self.explore())
        before = self.state
        reward = self.rewards[before * self.n_actions + self.act()]
        self.age = self.episode_length if self.ends[before] else self.age + 1
        for i in range(self.depth):
            self.stack[i].earned += self.stack[i].weight * reward
            self.stack[i].weight *= self.discount
        while self.depth:
            frame = self.stack + self.depth - 1
            if frame.weight > FORGOTTEN and not self.has_ended(frame.choice):
                break
            self.learn(frame)
            self.depth -= 1

    cdef void learn(self, const Frame* frame) noexcept nogil:
        """Update from a choice that has just ended, and so too every option that might make it."""
        cdef Py_ssize_t k, option, pair = frame.start * self.n_choices + frame.choice
        cdef double best = self.best(), rate = self.rate, stop, onward, change
        self.visits[pair] += 1
        if rate == 0:
            rate = (self.horizon + 1) / (self.horizon + self.visits[pair])
        if self.users == NULL or frame.choice < self.n_actions:
            self.q[pair] += rate * (frame.earned + frame.weight * best - self.q[pair])
        if self.users == NULL:
            return
        for k in range(self.user_starts[pair], self.user_starts[pair + 1]):
            option = self.users[k]
            stop = self.stops[self.row(option)]
            onward = stop * best + (1 - stop) * self.q[self.state * self.n_choices + option]
            change = rate * (frame.earned + frame.weight * onward - self.estimates[k])
            self.estimates[k] += change
            self.q[frame.start * self.n_choices + option] += self.shares[k] * change

    cdef inline double best(self) noexcept nogil:
        cdef Py_ssize_t pair, first = self.state * self.n_choices
        cdef double best = -INFINITY
        for pair in range(first, first + self.n_choices):
            best = max(best, self.q[pair] if self.available[pair] else -INFINITY)
        return best

    cdef Py_ssize_t explore(self) noexcept nogil:
        """Choose evenly among the best choices or, now and then, among all."""
        cdef Py_ssize_t pair, count = 0, first = self.state * self.n_choices
        cdef double bar = -INFINITY if self.chance() < self.exploration else self.best()
        for pair in range(first, first + self.n_choices):
            count += self.available[pair] & (not self.q[pair] < bar)
        count = <Py_ssize_t>(self.chance() * count)
        for pair in range(first, first + self.n_choices):
            count -= self.available[pair] & (not self.q[pair] < bar)
            if count < 0:
                break
        return pair - first
