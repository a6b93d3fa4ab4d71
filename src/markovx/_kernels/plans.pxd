"""A lower bound on a POMDP's value: conditional plans, each with its worth in one group of states.

A plan is active while it is the best at some visited belief, and only active plans are searched.
It is alive while an active one leads to it. Acting on the best living plan therefore earns the
bound: whatever a plan counted on is still there, or a plan that is nowhere worse is.
"""

from libc.stdint cimport int32_t
from libcpp.algorithm cimport lower_bound
from libcpp.vector cimport vector

from markovx._kernels.panels cimport Panels, append, dominator, panel_size, reset


cdef struct Plan:
    int32_t action, group
    int32_t heir  # itself, or a plan that is nowhere worse
    int32_t n_compared  # no active plan before this one dominates it
    vector[int32_t] successors
    vector[double] values  # empty once it is dead


cdef struct Active:
    Panels table
    vector[int32_t] plans  # ascending


cdef struct Plans:
    vector[Plan] all
    vector[Active] groups


cdef inline int32_t add_plan(
    Plans* plans, int32_t group, int32_t action, const double* values
) except -1 nogil:
    cdef int32_t number = plans.all.size()
    cdef Active* active = &plans.groups[group]
    plans.all.resize(number + 1)
    cdef Plan* plan = &plans.all.back()
    plan.action, plan.group, plan.heir, plan.n_compared = action, group, number, 0
    plan.values.assign(values, values + active.table.n_states)
    append(&active.table, values)
    active.plans.push_back(number)
    return number


cdef inline const double* values_by_state(Plans* plans, int32_t number) noexcept nogil:
    """Return a pointer that may be indexed by the states of the plan's group."""
    cdef Plan* plan = &plans.all[number]
    return plan.values.data() - plans.groups[plan.group].table.first_state


cdef inline Py_ssize_t first_unseen(Active* active, int32_t n_seen) noexcept nogil:
    return lower_bound(active.plans.begin(), active.plans.end(), n_seen) - active.plans.begin()


cdef inline int32_t last_heir(Plans* plans, int32_t number) noexcept nogil:
    while plans.all[number].heir != number:
        number = plans.all[number].heir
    return number


cdef inline int mark_successors(Plans* plans, vector[char]& marked) except -1 nogil:
    """Also mark every plan that a marked one leads to."""
    cdef vector[int32_t] stack
    cdef Py_ssize_t i
    cdef int32_t number
    cdef Plan* plan
    for i in range(<Py_ssize_t>marked.size()):
        if marked[i]:
            stack.push_back(i)
    while not stack.empty():
        plan = &plans.all[stack.back()]
        stack.pop_back()
        for i in range(<Py_ssize_t>plan.successors.size()):
            number = plan.successors[i] = last_heir(plans, plan.successors[i])
            if not marked[number]:
                marked[number] = True
                stack.push_back(number)
    return 0


cdef inline int keep_active(Plans* plans, vector[char]& marked) except -1 nogil:
    """Make just the marked plans active, and free those that they do not lead to."""
    cdef Py_ssize_t group, i, found
    cdef Active* active
    cdef Plan* plan
    for group in range(<Py_ssize_t>plans.groups.size()):
        active = &plans.groups[group]
        active.plans.clear()
        reset(&active.table, active.table.first_state, active.table.n_states)
    for i in range(<Py_ssize_t>marked.size()):
        if marked[i]:
            active = &plans.groups[plans.all[i].group]
            active.plans.push_back(i)
            append(&active.table, plans.all[i].values.data())
    for i in range(<Py_ssize_t>marked.size()):
        plan = &plans.all[i]
        if not marked[i] and not plan.values.empty():
            active = &plans.groups[plan.group]
            found = first_unseen(active, plan.n_compared)
            found = dominator(&active.table, plan.values.data(), found)
            plan.heir, plan.n_compared = active.plans[found] if found >= 0 else i, marked.size()
    mark_successors(plans, marked)
    for i in range(<Py_ssize_t>marked.size()):
        if not marked[i]:
            vector[double]().swap(plans.all[i].values)
            vector[int32_t]().swap(plans.all[i].successors)
    return 0


cdef inline Py_ssize_t bytes_of_plans(Plans* plans) noexcept nogil:
    cdef Py_ssize_t i, total = plans.all.capacity() * sizeof(Plan)
    cdef Panels* table
    for i in range(<Py_ssize_t>plans.all.size()):
        total += plans.all[i].values.size() * sizeof(double)
        total += plans.all[i].successors.capacity() * sizeof(int32_t)
    for i in range(<Py_ssize_t>plans.groups.size()):
        table = &plans.groups[i].table
        total += table.panels.size() * panel_size() * table.n_states * sizeof(double)
    return total
