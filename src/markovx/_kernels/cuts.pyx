"""Minimum cuts by the two search trees of Boykov and Kolmogorov (2004), on any graph.

A site with a positive excess is a root of the source's tree, and one with a negative excess is a
root of the sink's. Flow goes along a path wherever the trees meet, and the sites that this cuts
off look for new parents.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT32_MAX, int32_t, uint8_t

from markovx._kernels.arcs cimport Arcs, Field, arcs_of, bytes_of, field_at, field_of, int32s
from markovx._kernels.memory cimport doubles


cdef enum:
    # In place of the arc to a parent.
    ROOT = -1
    ORPHAN = -2
    # Trees.
    FREE = 0
    SOURCE = 1
    SINK = 2


cdef struct Node:
    int32_t arc  # to its parent
    int32_t parent
    int32_t stamp  # when `depth` was last known to be right
    int32_t depth


cdef struct Queue:
    int32_t* items
    Py_ssize_t room
    Py_ssize_t first
    Py_ssize_t end


cdef struct Network:
    const int32_t* starts
    const int32_t* heads
    const int32_t* sisters
    double* capacities
    double* excess
    Node* nodes
    uint8_t* trees
    uint8_t* is_active
    Queue active
    Queue orphans
    int32_t time


cdef inline void push(Queue* queue, int32_t site) noexcept nogil:
    queue.items[queue.end] = site
    queue.end = queue.end + 1 if queue.end + 1 < queue.room else 0


cdef inline int32_t pop(Queue* queue) noexcept nogil:
    cdef int32_t site = queue.items[queue.first]
    queue.first = queue.first + 1 if queue.first + 1 < queue.room else 0
    return site


cdef inline void activate(Network* net, int32_t site) noexcept nogil:
    if not net.is_active[site]:
        net.is_active[site] = True
        push(&net.active, site)


cdef inline void disown(Network* net, int32_t site) noexcept nogil:
    net.nodes[site].arc = ORPHAN
    push(&net.orphans, site)


cdef inline int32_t outward(const Network* net, int32_t arc, uint8_t tree) noexcept nogil:
    """Return the arc that carries flow if `arc` leads from a parent in `tree` to a child."""
    return arc if tree == SOURCE else net.sisters[arc]


cdef inline int32_t inward(const Network* net, int32_t arc, uint8_t tree) noexcept nogil:
    """Return the arc that carries flow if `arc` leads from a child in `tree` to a parent."""
    return net.sisters[arc] if tree == SOURCE else arc


cdef inline void send(Network* net, int32_t arc, double flow) noexcept nogil:
    net.capacities[arc] -= flow
    net.capacities[net.sisters[arc]] += flow


cdef inline void send_to_neighbours(Network* net, int32_t site) noexcept nogil:
    """Use the paths of one arc, which carry most of the flow in an image, and need no trees."""
    cdef int32_t arc, other
    cdef double flow, own = net.excess[site]
    for arc in range(net.starts[site], net.starts[site + 1]):
        other = net.heads[arc]
        flow = min(min(own, -net.excess[other]), net.capacities[arc])
        flow = (flow + abs(flow)) / 2  # a maximum with 0 would become an unpredictable branch
        send(net, arc, flow)
        net.excess[other] += flow
        own -= flow
    net.excess[site] = own


cdef inline double room_above(
    const Network* net, int32_t site, uint8_t tree, double flow
) noexcept nogil:
    while net.nodes[site].arc != ROOT:
        flow = min(flow, net.capacities[inward(net, net.nodes[site].arc, tree)])
        site = net.nodes[site].parent
    return min(flow, abs(net.excess[site]))


cdef inline void send_above(Network* net, int32_t site, uint8_t tree, double flow) noexcept nogil:
    cdef int32_t arc
    while net.nodes[site].arc != ROOT:
        arc = inward(net, net.nodes[site].arc, tree)
        send(net, arc, flow)
        if net.capacities[arc] == 0:
            disown(net, site)
        site = net.nodes[site].parent
    net.excess[site] += -flow if tree == SOURCE else flow
    if net.excess[site] == 0:
        disown(net, site)


cdef inline int32_t depth_of(Network* net, int32_t start) noexcept nogil:
    """Return a site's depth, or INT32_MAX if it is cut off, and remember it along the way."""
    cdef Node* nodes = net.nodes
    cdef int32_t found, site = start, depth = 0
    while nodes[site].stamp != net.time and nodes[site].arc >= 0:
        site = nodes[site].parent
        depth += 1
    if nodes[site].arc == ORPHAN:
        return INT32_MAX
    found = depth = depth + nodes[site].depth
    while start != site:
        nodes[start].stamp, nodes[start].depth = net.time, depth
        start = nodes[start].parent
        depth -= 1
    return found


cdef inline void adopt(Network* net, int32_t site, uint8_t tree) noexcept nogil:
    """Give an orphan the shallowest parent that can feed it, or else free it."""
    cdef int32_t arc, other, depth, best_arc = ORPHAN, least = INT32_MAX
    for arc in range(net.starts[site], net.starts[site + 1]):
        other = net.heads[arc]
        if (net.trees[other] == tree) & (net.capacities[inward(net, arc, tree)] > 0):
            depth = depth_of(net, other)
            if depth < least:
                best_arc, least = arc, depth
    if best_arc != ORPHAN:
        net.nodes[site] = Node(best_arc, net.heads[best_arc], net.time, least + 1)
        return
    net.trees[site] = FREE
    for arc in range(net.starts[site], net.starts[site + 1]):
        other = net.heads[arc]
        if net.trees[other] == tree:
            if net.capacities[inward(net, arc, tree)] > 0:
                activate(net, other)
            if net.nodes[other].parent == site and net.nodes[other].arc >= 0:
                disown(net, other)


cdef inline void augment(Network* net, int32_t bridge) noexcept nogil:
    cdef int32_t site, tail = net.heads[net.sisters[bridge]], head = net.heads[bridge]
    cdef double flow = room_above(net, tail, SOURCE, net.capacities[bridge])
    flow = room_above(net, head, SINK, flow)
    send(net, bridge, flow)
    send_above(net, tail, SOURCE, flow)
    send_above(net, head, SINK, flow)
    net.time += 1
    while net.orphans.first != net.orphans.end:
        site = pop(&net.orphans)
        if net.trees[site] == SOURCE:
            adopt(net, site, SOURCE)
        else:
            adopt(net, site, SINK)


cdef inline int32_t grow(Network* net, int32_t site, uint8_t tree) noexcept nogil:
    """Claim a site's free neighbours. Return an arc from source to sink if it finds one, or -1."""
    cdef int32_t arc, other
    cdef Node node = net.nodes[site]
    for arc in range(net.starts[site], net.starts[site + 1]):
        other = net.heads[arc]
        if (net.trees[other] != tree) & (net.capacities[outward(net, arc, tree)] > 0):
            if net.trees[other] != FREE:
                return outward(net, arc, tree)
            net.trees[other] = tree
            net.nodes[other] = Node(net.sisters[arc], site, node.stamp, node.depth + 1)
            activate(net, other)
    return -1


cdef int saturate(Network network, int32_t n_sites) except -1 nogil:
    cdef Network* net = &network
    cdef int32_t site, bridge
    for site in range(n_sites):
        if net.excess[site] > 0:
            send_to_neighbours(net, site)
    for site in range(n_sites):
        net.trees[site] = (net.excess[site] > 0) * SOURCE + (net.excess[site] < 0) * SINK
        net.nodes[site] = Node(ROOT, site, 0, 0)
        # The cut is the edge of the source's tree, so only that tree has to be grown in full.
        net.is_active[site] = net.trees[site] == SOURCE
        net.active.items[net.active.end] = site
        net.active.end += net.is_active[site]
    while net.active.first != net.active.end:
        site = pop(&net.active)
        while net.trees[site] != FREE:
            bridge = grow(net, site, SOURCE) if net.trees[site] == SOURCE else grow(net, site, SINK)
            if bridge < 0:
                break
            augment(net, bridge)
            if net.time % 65536 == 0:
                with gil:
                    PyErr_CheckSignals()
        net.is_active[site] = False
    for site in range(n_sites):
        net.trees[site] = net.trees[site] == SOURCE
    return 0


def cut(graph, capacities, excess, chosen, scratch):
    cdef int32_t n = graph.n_sites
    cdef int32_t* room = int32s(scratch)
    cdef Network network = Network(
        starts=int32s(graph.starts),
        heads=int32s(graph.heads),
        sisters=int32s(graph.sisters),
        capacities=doubles(capacities),
        excess=doubles(excess),
        nodes=<Node*>room,
        trees=bytes_of(chosen),
        active=Queue(room + 4 * (n + 1LL), n + 1, 0, 0),
        orphans=Queue(room + 5 * (n + 1LL), n + 1, 0, 0),
        is_active=<uint8_t*>(room + 6 * (n + 1LL)),
        time=0,
    )
    with nogil:
        saturate(network, n)


def pose_expansion(
    graph, table, const uint8_t[::1] labels, uint8_t alpha, double[::1] capacities,
    double[::1] gains,
):
    cdef Arcs arcs = arcs_of(graph)
    cdef Field field = field_of(table)
    cdef Py_ssize_t site, arc
    cdef uint8_t own, theirs
    cdef double gain, half
    with nogil:
        for site in range(arcs.n_sites):
            own = labels[site]
            gain = field_at(field, site, alpha) - field_at(field, site, own)
            for arc in range(arcs.starts[site], arcs.starts[site + 1]):
                theirs, half = labels[arcs.heads[arc]], arcs.weights[arc] / 2
                gain += half * ((own != alpha) + (own != theirs) - (theirs != alpha))
                half = (half + abs(half)) / 2
                capacities[arc] = half * ((own != alpha) + (theirs != alpha) - (own != theirs))
            gains[site] = gain
