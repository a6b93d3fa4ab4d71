"""Groups of states such that every reachable belief lies within one group."""

from libc.stdint cimport int32_t
from libcpp.deque cimport deque
from libcpp.vector cimport vector

from markovx._kernels.branching cimport (
    Belief,
    Branch,
    Entry,
    Model,
    Workspace,
    branch,
    model_of,
    prepare,
)


cdef struct Groups:
    int32_t* of_state  # a group is named by one of its states
    vector[vector[Entry]] members
    vector[char] is_waiting
    deque[int32_t] waiting  # those that have changed since they were last followed


cdef int unite(Groups* groups, Belief belief) except -1 nogil:
    cdef Py_ssize_t i
    cdef int32_t kept = -1, other
    cdef bint changed = False
    cdef Entry member
    for i in range(belief.size):
        other = groups.of_state[belief.entries[i].state]
        if other < 0:
            other = groups.of_state[belief.entries[i].state] = belief.entries[i].state
            groups.members[other].push_back(Entry(other, 1))
            changed = True
        if kept < 0:
            kept = other
        elif other != kept:
            if groups.members[other].size() > groups.members[kept].size():
                kept, other = other, kept
            for member in groups.members[other]:
                groups.of_state[member.state] = kept
                groups.members[kept].push_back(member)
            groups.members[other].clear()
            changed = True
    if changed and not groups.is_waiting[kept]:
        groups.is_waiting[kept] = True
        groups.waiting.push_back(kept)
    return 0


def find_groups(tables, const double[::1] initial, int32_t[::1] out, Py_ssize_t budget):
    cdef Model m = model_of(tables)
    cdef Workspace work
    cdef Groups groups
    cdef vector[Entry] members
    cdef Branch child
    cdef Py_ssize_t s, a
    prepare(&work, &m)
    out[:] = -1
    groups.of_state = &out[0]
    groups.members.resize(m.n_states)
    groups.is_waiting.resize(m.n_states)
    with nogil:
        for s in range(m.n_states):
            if initial[s] > 0:
                members.push_back(Entry(s, 1))
        unite(&groups, Belief(members.data(), members.size()))
        while budget >= 0 and not groups.waiting.empty():
            members = groups.members[groups.waiting.front()]
            groups.is_waiting[groups.waiting.front()] = False
            groups.waiting.pop_front()
            budget -= members.size()
            for a in range(m.n_actions):
                branch(&m, Belief(members.data(), members.size()), a, &work)
                for child in work.branches:
                    unite(&groups, child.belief)
    return groups.waiting.empty()
