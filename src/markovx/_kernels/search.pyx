"""Trials through the tree of beliefs that tighten both bounds on a POMDP's value.

A node remembers, for each branch, both bounds and how many plans and points had been made when
they were found, so each visit looks only at newer ones. Branches' beliefs are cheaper to compute
again than to keep. Bounds are always taken at a branch's own belief, so sharing one node among
nearly equal beliefs steers the search but cannot make a bound false.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport count, sort
from libcpp.deque cimport deque
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from markovx._kernels.branching cimport (
    Belief,
    Branch,
    Entry,
    Model,
    Workspace,
    arrival_value,
    branch,
    expected,
    model_of,
    nonzeros,
    plan_values,
    prepare,
)
from markovx._kernels.lanes cimport enter_float_mode, float_mode, leave_float_mode
from markovx._kernels.panels cimport Best, n_panels, panel_size, reset, scan
from markovx._kernels.plans cimport (
    Active,
    Plan,
    Plans,
    add_plan,
    bytes_of_plans,
    first_unseen,
    keep_active,
    mark_successors,
    values_by_state,
)
from markovx._kernels.sawtooth cimport Point, deepest_cut, first_from, point_of
from markovx._kernels.uniform cimport random_bits, uniform

# A trial aims to cut the gap at the root to this share of what it was.
cdef double AIM = 0.5
# How often a trial that follows the best plans tries the most hopeful action instead.
cdef double DETOUR = 0.25


cdef struct Bounds:  # in proportion to the belief's total weight
    double lower, upper
    int32_t plan, n_plans_seen, n_points_seen


cdef struct Choice:
    double reward, lower, upper
    vector[Bounds] branches  # empty until the action has led


cdef struct Node:
    vector[Entry] entries  # heaviest first
    Bounds bounds
    int32_t group
    int32_t point  # -1 if it has none
    vector[Choice] choices


cdef struct Cursor:
    Active* active
    Py_ssize_t first_panel
    Best best


cdef inline bint is_heavier(const Entry& one, const Entry& other) noexcept nogil:
    return one.weight > other.weight or (one.weight == other.weight and one.state < other.state)


cdef inline Belief belief_of(Node* node) noexcept nogil:
    return Belief(node.entries.data(), node.entries.size())


cdef inline uint64_t key_of(Branch child) noexcept nogil:
    """Hash a belief to about nine digits, whatever the order of its entries."""
    cdef uint64_t bits, key = 0
    cdef double weight
    cdef Py_ssize_t i
    for i in range(child.belief.size):
        weight = child.belief.entries[i].weight / child.probability
        memcpy(&bits, &weight, sizeof(double))
        key += random_bits((bits + (1 << 21)) >> 22, child.belief.entries[i].state)
    return key


@cython.final
cdef class Search:
    cdef object tables
    cdef Model m
    cdef Workspace work
    cdef const double[:, ::1] informed
    cdef vector[int32_t] group_of
    cdef vector[double] corners
    cdef Plans plans
    cdef vector[vector[Point]] points  # by group
    cdef int32_t n_points
    cdef deque[Node] nodes
    cdef unordered_map[uint64_t, Py_ssize_t] node_at
    cdef Py_ssize_t node_bytes, next_tidy
    cdef readonly Py_ssize_t n_needed
    cdef double tolerance, slack
    # The trial under way.
    cdef vector[Node*] path
    cdef bint is_descending, is_hopeful
    cdef double allowed_gap
    cdef uint64_t n_draws
    cdef Py_ssize_t steps_by_kind[2]
    # Scratch.
    cdef vector[Cursor] cursors
    cdef vector[double] arrivals, values
    cdef vector[int32_t] successors
    cdef vector[const double*] following
    cdef vector[char] has_arrived

    def __cinit__(
        self,
        tables,
        const Py_ssize_t[::1] group_starts,
        const double[::1] initial,
        const double[:, ::1] blind,
        const double[:, ::1] informed,
        double tolerance,
    ):
        cdef Py_ssize_t group, a, s, first, n_groups = group_starts.shape[0] - 1
        self.tables, self.m, self.informed = tables, model_of(tables), informed
        # Smaller gains than this could not add up to the tolerance.
        self.tolerance, self.slack = tolerance, tolerance * (1 - self.m.discount) / 16
        prepare(&self.work, &self.m)
        self.cursors.resize(self.m.n_observations)
        self.following.resize(self.m.n_observations)
        self.arrivals.resize(self.m.n_states)
        self.values.resize(self.m.n_states)
        self.has_arrived.resize(self.m.n_states)
        self.corners.assign(self.m.n_states, -INFINITY)
        self.plans.groups.resize(n_groups)
        self.points.resize(n_groups)
        for group in range(n_groups):
            first = group_starts[group]
            reset(&self.plans.groups[group].table, first, group_starts[group + 1] - first)
            self.group_of.resize(group_starts[group + 1], group)
            for a in range(self.m.n_actions):
                add_plan(&self.plans, group, a, &blind[a, first])
        for a in range(self.m.n_actions):
            for s in range(self.m.n_states):
                self.corners[s] = max(self.corners[s], informed[a, s])
        cdef vector[Entry] room = vector[Entry](self.m.n_states)
        self.node_for(Branch(nonzeros(&initial[0], self.m.n_states, room.data()), 0, 1))
        self.next_tidy = 2 * self.plans.all.size()

    @property
    def lower(self):
        return self.nodes[0].bounds.lower

    @property
    def upper(self):
        return self.nodes[0].bounds.upper

    @property
    def n_bytes(self):
        cdef Py_ssize_t group, total = self.node_bytes + bytes_of_plans(&self.plans)
        for group in range(<Py_ssize_t>self.points.size()):
            total += self.points[group].capacity() * sizeof(Point)
        return total

    def advance(self, Py_ssize_t n_steps):
        cdef Py_ssize_t _
        cdef float_mode callers = enter_float_mode()
        try:
            with nogil:
                for _ in range(n_steps):
                    if self.path.empty() and not self.start_trial():
                        break
                    self.steps_by_kind[self.is_hopeful] += 1
                    if self.is_descending:
                        self.descend()
                    else:
                        self.ascend()
        finally:
            leave_float_mode(callers)

    def needed_plans(self, bint everywhere):
        cdef vector[char] marked = vector[char](self.plans.all.size())
        cdef Py_ssize_t i
        for i in range(<Py_ssize_t>self.nodes.size() if everywhere else 1):
            marked[self.nodes[i].bounds.plan] = True
        mark_successors(&self.plans, marked)
        return [i for i in range(<Py_ssize_t>marked.size()) if marked[i]]

    def write_plans(
        self, numbers, const Py_ssize_t[::1] columns, double[:, ::1] alphas, int32_t[::1] actions
    ):
        cdef Py_ssize_t k, s, first
        cdef Plan* plan
        for k in range(len(numbers)):
            plan = &self.plans.all[numbers[k]]
            actions[k], first = plan.action, self.plans.groups[plan.group].table.first_state
            for s in range(<Py_ssize_t>plan.values.size()):
                alphas[k, columns[first + s]] = plan.values[s]

    def tidy(self):
        with nogil:
            self.prune()

    cdef bint start_trial(self) except -1 nogil:
        cdef Node* root = &self.nodes[0]
        if root.bounds.upper - root.bounds.lower <= self.tolerance:
            return False
        if <Py_ssize_t>self.plans.all.size() + self.n_points >= self.next_tidy:
            self.prune()
        self.allowed_gap = AIM * (root.bounds.upper - root.bounds.lower)
        self.is_hopeful = self.steps_by_kind[1] <= 2 * self.steps_by_kind[0]
        self.is_descending = True
        self.path.push_back(root)
        return True

    cdef int descend(self) except -1 nogil:
        cdef Node* node = self.path.back()
        cdef Py_ssize_t j, action = self.leading_action(node)
        if not self.is_hopeful and self.draw() >= DETOUR:
            self.raise_node(node)
            action = self.plans.all[node.bounds.plan].action
        self.branch_out(node, action)
        self.lower_branches(&node.choices[action])
        self.raise_branches(&node.choices[action])
        self.allowed_gap /= self.m.discount
        j = self.next_branch(&node.choices[action])
        if j < 0:
            self.is_descending = False
        else:
            self.path.push_back(self.node_for(self.work.branches[j]))
        return 0

    cdef int ascend(self) except -1 nogil:
        cdef Node* node = self.path.back()
        self.path.pop_back()
        self.lower_node(node)
        self.back_up(node)
        return 0

    cdef inline double draw(self) noexcept nogil:
        self.n_draws += 1
        return uniform(0, self.n_draws)

    cdef Py_ssize_t next_branch(self, Choice* choice) noexcept nogil:
        """Pick a branch by how far its gap exceeds what is allowed, or -1 if none does."""
        cdef Py_ssize_t j, chosen = -1
        cdef double excess, most = 0, total = 0
        for j in range(<Py_ssize_t>choice.branches.size()):
            excess = choice.branches[j].upper - choice.branches[j].lower
            excess -= self.work.branches[j].probability * self.allowed_gap
            if excess > 0:
                total += excess
                if excess > most if self.is_hopeful else self.draw() * total < excess:
                    chosen, most = j, excess
        return chosen

    cdef Node* node_for(self, Branch child) except NULL nogil:
        cdef Py_ssize_t* number = &self.node_at[key_of(child)]  # counts from 1
        if number[0]:
            return &self.nodes[number[0] - 1]
        self.nodes.resize(self.nodes.size() + 1)
        number[0] = self.nodes.size()
        cdef Node* node = &self.nodes.back()
        cdef Choice* choice
        cdef Py_ssize_t i, a
        node.entries.assign(child.belief.entries, child.belief.entries + child.belief.size)
        for i in range(child.belief.size):
            node.entries[i].weight /= child.probability
        sort(node.entries.begin(), node.entries.end(), is_heavier)
        node.group, node.point = self.group_of[node.entries[0].state], -1
        node.bounds = self.first_bounds(belief_of(node))
        node.choices.resize(self.m.n_actions)
        for a in range(self.m.n_actions):
            choice = &node.choices[a]
            choice.reward = expected(belief_of(node), self.m.rewards + a * self.m.n_states)
            choice.lower, choice.upper = -INFINITY, expected(belief_of(node), &self.informed[a, 0])
        self.raise_node(node)
        self.node_bytes += sizeof(Node) + child.belief.size * sizeof(Entry)
        self.node_bytes += self.m.n_actions * sizeof(Choice) + 64  # with its place in `node_at`
        return node

    cdef inline Bounds first_bounds(self, Belief belief) noexcept nogil:
        cdef double upper = -INFINITY
        cdef Py_ssize_t a
        for a in range(self.m.n_actions):
            upper = max(upper, expected(belief, &self.informed[a, 0]))
        return Bounds(-INFINITY, upper, -1, 0, 0)

    cdef int branch_out(self, Node* node, Py_ssize_t action) except -1 nogil:
        """Put an action's branches in the workspace, where the methods below expect them."""
        cdef vector[Bounds]* branches = &node.choices[action].branches
        cdef Branch child
        branch(&self.m, belief_of(node), action, &self.work)
        if branches.empty():
            branches.reserve(self.work.branches.size())
            for child in self.work.branches:
                branches.push_back(self.first_bounds(child.belief))
            self.node_bytes += branches.size() * sizeof(Bounds)
        return 0

    # The upper bound.

    cdef void lower_bounds(self, Bounds* bounds, Belief belief) noexcept nogil:
        cdef vector[Point]* points = &self.points[self.group_of[belief.entries[0].state]]
        cdef double* dense = self.work.by_state.data()
        cdef Py_ssize_t i
        if points.empty() or points.back().number < bounds.n_points_seen:
            return
        for i in range(belief.size):
            dense[belief.entries[i].state] = belief.entries[i].weight
        cdef double plane = expected(belief, self.corners.data())
        cdef double cut = max(plane - bounds.upper, 0.0)
        cut = deepest_cut(points[0], bounds.n_points_seen, dense, cut)
        bounds.upper, bounds.n_points_seen = min(bounds.upper, plane - cut), self.n_points
        for i in range(belief.size):
            dense[belief.entries[i].state] = 0

    cdef void lower_branches(self, Choice* choice) noexcept nogil:
        cdef double future = 0
        cdef Py_ssize_t j
        for j in range(<Py_ssize_t>choice.branches.size()):
            self.lower_bounds(&choice.branches[j], self.work.branches[j].belief)
            future += choice.branches[j].upper
        choice.upper = min(choice.upper, choice.reward + self.m.discount * future)

    cdef Py_ssize_t leading_action(self, Node* node) except -1 nogil:
        """Bring the greatest upper bound up to date. The others can only have fallen."""
        cdef Py_ssize_t a, leader, fresh = -1
        while True:
            leader = max(fresh, 0)
            for a in range(self.m.n_actions):
                if node.choices[a].upper > node.choices[leader].upper:
                    leader = a
            if leader == fresh:
                return leader
            self.branch_out(node, leader)
            self.lower_branches(&node.choices[leader])
            fresh = leader

    cdef int lower_node(self, Node* node) except -1 nogil:
        cdef double upper = node.choices[self.leading_action(node)].upper
        if upper >= node.bounds.upper - self.slack:
            return 0
        self.lower_bounds(&node.bounds, belief_of(node))
        if upper >= node.bounds.upper:
            return 0
        self.withdraw_point(node)
        cdef double gain = expected(belief_of(node), self.corners.data()) - upper
        self.points[node.group].push_back(point_of(belief_of(node), gain, self.n_points))
        node.point = self.n_points
        self.n_points += 1
        node.bounds.upper, node.bounds.n_points_seen = upper, self.n_points
        return 0

    cdef void withdraw_point(self, Node* node) noexcept nogil:
        cdef vector[Point]* points = &self.points[node.group]
        if node.point >= 0:
            points[0][first_from(points[0], node.point)] = point_of(belief_of(node), 0, node.point)
            node.point = -1

    # The lower bound.

    cdef inline Cursor open_cursor(self, Bounds* bounds, Belief belief) noexcept nogil:
        cdef Active* active = &self.plans.groups[self.group_of[belief.entries[0].state]]
        if bounds.plan >= 0 and self.plans.all[bounds.plan].values.empty():
            bounds.lower, bounds.n_plans_seen = -INFINITY, 0
        cdef Py_ssize_t first = first_unseen(active, bounds.n_plans_seen)
        first = first // panel_size() if first < active.table.count else n_panels(&active.table)
        return Cursor(active, first, Best(bounds.lower, -1))

    cdef inline void close_cursor(self, Cursor* cursor, Bounds* bounds) noexcept nogil:
        if cursor.best.index >= 0:
            bounds.lower, bounds.plan = cursor.best.value, cursor.active.plans[cursor.best.index]
        bounds.n_plans_seen = self.plans.all.size()

    cdef void raise_node(self, Node* node) noexcept nogil:
        cdef Cursor cursor = self.open_cursor(&node.bounds, belief_of(node))
        cdef Py_ssize_t panel
        for panel in range(cursor.first_panel, n_panels(&cursor.active.table)):
            scan(&cursor.active.table, panel, belief_of(node), &cursor.best)
        self.close_cursor(&cursor, &node.bounds)

    cdef void raise_branches(self, Choice* choice) noexcept nogil:
        """Search a panel for all the branches while it is in cache."""
        cdef Py_ssize_t j, panel, first = 1 << 62, last = 0, n_branches = choice.branches.size()
        cdef Cursor* cursor
        cdef double future = 0
        for j in range(n_branches):
            self.cursors[j] = self.open_cursor(&choice.branches[j], self.work.branches[j].belief)
            first = min(first, self.cursors[j].first_panel)
            last = max(last, n_panels(&self.cursors[j].active.table))
        for panel in range(first, last):
            for j in range(n_branches):
                cursor = &self.cursors[j]
                if cursor.first_panel <= panel < n_panels(&cursor.active.table):
                    scan(&cursor.active.table, panel, self.work.branches[j].belief, &cursor.best)
        for j in range(n_branches):
            self.close_cursor(&self.cursors[j], &choice.branches[j])
            future += choice.branches[j].lower
        choice.lower = choice.reward + self.m.discount * future

    cdef int back_up(self, Node* node) except -1 nogil:
        cdef Py_ssize_t a, best = -1
        self.raise_node(node)
        cdef double to_beat = node.bounds.lower + self.slack
        for a in range(self.m.n_actions):
            if node.choices[a].upper > to_beat:
                self.branch_out(node, a)
                self.raise_branches(&node.choices[a])
                if node.choices[a].lower > to_beat:
                    best, to_beat = a, node.choices[a].lower
        if best >= 0:
            self.branch_out(node, best)
            self.make_plan(node, best)
            self.raise_node(node)
        return 0

    cdef int make_plan(self, Node* node, Py_ssize_t action) except -1 nogil:
        cdef Py_ssize_t first = self.plans.groups[node.group].table.first_state
        cdef Py_ssize_t size = self.plans.groups[node.group].table.n_states
        cdef const Py_ssize_t* starts = self.m.transitions.starts + action * self.m.n_states + first
        cdef vector[Bounds]* branches = &node.choices[action].branches
        cdef Py_ssize_t j, k, s, likeliest = 0
        self.successors.clear()
        self.following.assign(self.m.n_observations, NULL)
        for j in range(<Py_ssize_t>branches.size()):
            self.lead_to(self.work.branches[j].observation, branches[0][j].plan)
            if self.work.branches[j].probability > self.work.branches[likeliest].probability:
                likeliest = j
        for k in range(starts[0], starts[size]):
            s = self.m.transitions.columns[k]
            if not self.has_arrived[s]:
                self.has_arrived[s] = True
                self.cover_observations(action, s, branches[0][likeliest].plan)
                self.arrivals[s] = arrival_value(&self.m, action, s, self.following.data())
        for k in range(starts[0], starts[size]):
            self.has_arrived[self.m.transitions.columns[k]] = False
        plan_values(&self.m, action, self.arrivals.data(), first, size, self.values.data())
        add_plan(&self.plans, node.group, action, self.values.data())
        self.plans.all.back().successors = self.successors
        return 0

    cdef inline int lead_to(self, Py_ssize_t observation, int32_t plan) except -1 nogil:
        self.following[observation] = values_by_state(&self.plans, plan)
        if self.successors.empty() or self.successors.back() != plan:
            self.successors.push_back(plan)
        return 0

    cdef inline int cover_observations(
        self, Py_ssize_t action, Py_ssize_t state, int32_t plan
    ) except -1 nogil:
        """Give a successor to the state's observations that the node's belief rules out."""
        cdef Py_ssize_t k, row = action * self.m.n_states + state
        if self.plans.all[plan].group != self.group_of[state]:
            plan = self.plans.groups[self.group_of[state]].plans.back()
        for k in range(self.m.emissions.starts[row], self.m.emissions.starts[row + 1]):
            if self.following[self.m.emissions.columns[k]] == NULL:
                self.lead_to(self.m.emissions.columns[k], plan)
        return 0

    # Pruning.

    cdef int prune(self) except -1 nogil:
        """Keep the plans and points that give some visited belief its bounds."""
        cdef vector[char] marked = vector[char](self.plans.all.size())
        cdef Py_ssize_t i, n_kept = self.nodes.size()
        cdef Node* node
        cdef double upper
        for i in range(<Py_ssize_t>self.nodes.size()):
            node = &self.nodes[i]
            self.raise_node(node)
            marked[node.bounds.plan] = True
            if node.point >= 0:
                upper = node.bounds.upper
                self.lower_bounds(&node.bounds, belief_of(node))
                if node.bounds.upper < upper - self.slack:
                    self.withdraw_point(node)
        # The blind plans stay, so that no group is ever without one.
        for i in range(<Py_ssize_t>self.plans.groups.size() * self.m.n_actions):
            marked[i] = True
        keep_active(&self.plans, marked)
        for i in range(<Py_ssize_t>self.points.size()):
            drop_withdrawn(self.points[i])
        self.next_tidy = marked.size() + self.n_points + max(n_kept // 2, marked.size() // 16, 64)
        marked.assign(marked.size(), False)
        marked[self.nodes[0].bounds.plan] = True
        mark_successors(&self.plans, marked)
        self.n_needed = count(marked.begin(), marked.end(), 1)
        return 0


cdef void drop_withdrawn(vector[Point]& points) noexcept nogil:
    cdef Py_ssize_t k, n_kept = 0
    for k in range(<Py_ssize_t>points.size()):
        if points[k].gain > 0:
            points[n_kept] = points[k]
            n_kept += 1
    points.resize(n_kept)
