"""Minimum cuts by the two search trees of Boykov and Kolmogorov (2004), on any graph.

A site with a positive excess is a root of the source's tree, and one with a negative excess is a
root of the sink's. Flow goes along a path wherever the trees meet, and the sites that this cuts
off look for new parents.

A lattice's arcs are worked out and not listed, since writing and reading the lists would take
longer than the search itself on most images.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT32_MAX, int32_t, uint8_t
from libc.string cimport memset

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


cdef struct Listed:
    const int32_t* starts
    const int32_t* heads
    const int32_t* sisters


cdef struct Lattice:  # every axis wraps around, and an absent bond has no capacity
    int32_t degree
    int32_t near[6]  # the step in each direction
    int32_t across[6]  # the same from a face
    uint8_t* faces  # for each site, a bit for each direction


ctypedef fused Layout:
    Listed
    Lattice


cdef struct Link:
    int32_t head
    int32_t forth
    int32_t back


cdef struct Network:
    int32_t n_sites
    double* capacities
    double* excess
    Node* nodes
    uint8_t* trees
    uint8_t* is_active
    Queue active
    Queue orphans
    int32_t* path  # the source's sites from the start, and the sink's from the end
    int32_t time
    bint is_sparse  # whether so many sites start free that short paths repay more work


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


cdef inline int32_t first_arc(const Layout* layout, int32_t site) noexcept nogil:
    if Layout is Listed:
        return layout.starts[site]
    else:
        return site * layout.degree


cdef inline Link follow(const Layout* layout, int32_t site, int32_t arc) noexcept nogil:
    """Return where one of a site's arcs leads, that arc, and its sister."""
    cdef int32_t way, step
    if Layout is Listed:
        return Link(layout.heads[arc], arc, layout.sisters[arc])
    else:
        way = arc - site * layout.degree
        step = layout.across[way] if layout.faces[site] >> way & 1 else layout.near[way]
        return Link(site + step, arc, (arc ^ 1) + step * layout.degree)


cdef inline Link to_parent(const Layout* layout, const Network* net, int32_t site) noexcept nogil:
    cdef Node node = net.nodes[site]
    if Layout is Listed:
        return Link(node.parent, node.arc, layout.sisters[node.arc])
    else:
        return Link(node.parent, node.arc, (node.arc ^ 1) + (node.parent - site) * layout.degree)


cdef inline double room_outward(const Network* net, Link link, uint8_t tree) noexcept nogil:
    """Return the capacity for flow if `link` leads from a parent in `tree` to a child."""
    return net.capacities[link.forth if tree == SOURCE else link.back]


cdef inline double room_inward(const Network* net, Link link, uint8_t tree) noexcept nogil:
    """Return the capacity for flow if `link` leads from a child in `tree` to a parent."""
    return net.capacities[link.back if tree == SOURCE else link.forth]


cdef inline void send(Network* net, Link link, double flow) noexcept nogil:
    net.capacities[link.forth] -= flow
    net.capacities[link.back] += flow


cdef inline void send_directly(Network* net, int32_t site, Link link) noexcept nogil:
    """Use a path of one arc, either way. Those carry most of the flow in an image."""
    cdef double own = net.excess[site], wanted = -net.excess[link.head]
    cdef double forth = min(min(own, wanted), net.capacities[link.forth])
    cdef double back = min(-max(own, wanted), net.capacities[link.back])
    # A maximum with 0 would become an unpredictable branch.
    cdef double flow = ((forth + abs(forth)) - (back + abs(back))) / 2
    send(net, link, flow)
    net.excess[site] = own - flow
    net.excess[link.head] = flow - wanted


cdef inline void plant(Network* net) noexcept nogil:
    cdef int32_t site
    cdef const double* excess = net.excess
    cdef uint8_t* trees = net.trees
    cdef Node* nodes = net.nodes
    for site in range(net.n_sites):
        trees[site] = (excess[site] > 0) * SOURCE + (excess[site] < 0) * SINK
        nodes[site] = Node(ROOT, 0, 0, 0)


cdef inline void start_listed(const Listed* graph, Network* net) noexcept nogil:
    """Use the paths of one arc, plant the trees, and mark every site as one that may grow."""
    cdef int32_t site, arc
    for site in range(net.n_sites):
        if net.excess[site] > 0:
            for arc in range(graph.starts[site], graph.starts[site + 1]):
                send_directly(net, site, follow(graph, site, arc))
    plant(net)
    memset(net.is_active, True, net.n_sites)


cdef inline void start_lattice(const Lattice* lattice, Network* net) noexcept nogil:
    """Do likewise an axis at a time, but mark only the faces and the borders between trees."""
    cdef Py_ssize_t axis, block, first, site, turn, turns, stride, inner, n = net.n_sites
    cdef Py_ssize_t degree = lattice.degree, arc
    cdef uint8_t* faces = lattice.faces
    cdef uint8_t* marks = net.is_active
    cdef const uint8_t* trees = net.trees
    memset(faces, 0, n)
    for axis in range(degree // 2):
        stride, inner = lattice.near[2 * axis + 1], lattice.across[2 * axis]
        for block in range(n // (inner + stride)):
            first = block * (inner + stride)
            for site in range(first, first + stride):
                faces[site] |= 1 << 2 * axis
                faces[site + inner] |= 2 << 2 * axis
            # Along a row, alternate bonds go together, so that none waits for the one before.
            turns = 1 + (stride == 1)
            for turn in range(turns):
                site = first + turn
                while site < first + inner:
                    arc = site * degree + 2 * axis + 1
                    send_directly(net, site, Link(site + stride, arc, arc - 1 + stride * degree))
                    site += turns
    plant(net)
    for site in range(n):
        marks[site] = faces[site] != 0
    for axis in range(degree // 2):
        stride = lattice.near[2 * axis + 1]
        for site in range(stride, n - stride):
            marks[site] |= trees[site - stride] != trees[site]
            marks[site] |= trees[site + stride] != trees[site]


cdef inline int32_t climb(
    const Layout* layout, const Network* net, int32_t site, uint8_t tree, double* flow
) noexcept nogil:
    """Return a site's parent, and hold `flow` to what the arc between them can take."""
    flow[0] = min(flow[0], room_inward(net, to_parent(layout, net, site), tree))
    return net.nodes[site].parent


cdef inline void send_down(
    const Layout* layout, Network* net, int32_t root, const int32_t* top, const int32_t* stop,
    uint8_t tree, double flow,
) noexcept nogil:
    """Send along one tree's part of a path, from the root, so that orphans come in that order."""
    cdef Link link
    cdef double upward = -flow if tree == SOURCE else flow
    net.excess[root] += upward
    if net.excess[root] == 0:
        disown(net, root)
    while top != stop:
        top += -1 if tree == SOURCE else 1
        link = to_parent(layout, net, top[0])
        send(net, link, upward)
        if room_inward(net, link, tree) == 0:
            disown(net, top[0])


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


cdef inline void adopt(
    const Layout* layout, Network* net, int32_t site, uint8_t tree
) noexcept nogil:
    """Give an orphan the shallowest parent that can feed it, or else free it."""
    cdef int32_t arc, depth, best_arc = ORPHAN, parent = 0, least = INT32_MAX
    cdef Link link
    for arc in range(first_arc(layout, site), first_arc(layout, site + 1)):
        link = follow(layout, site, arc)
        if (net.trees[link.head] == tree) & (room_inward(net, link, tree) > 0):
            depth = depth_of(net, link.head)
            if depth < least:
                best_arc, parent, least = arc, link.head, depth
    if best_arc != ORPHAN:
        net.nodes[site] = Node(best_arc, parent, net.time, least + 1)
        return
    net.trees[site] = FREE
    for arc in range(first_arc(layout, site), first_arc(layout, site + 1)):
        link = follow(layout, site, arc)
        if net.trees[link.head] == tree:
            if room_inward(net, link, tree) > 0:
                activate(net, link.head)
            if net.nodes[link.head].parent == site and net.nodes[link.head].arc >= 0:
                disown(net, link.head)


cdef inline void augment(
    const Layout* layout, Network* net, int32_t tail, Link bridge
) noexcept nogil:
    cdef int32_t site, head = bridge.head
    cdef int32_t* left = net.path
    cdef int32_t* right = net.path + net.n_sites
    cdef double flow = net.capacities[bridge.forth], drained = flow
    # Each step waits for a load, so the two trees are climbed at once, and only once.
    while (net.nodes[tail].arc != ROOT) & (net.nodes[head].arc != ROOT):
        left[0], right[0], left, right = tail, head, left + 1, right - 1
        tail = climb(layout, net, tail, SOURCE, &flow)
        head = climb(layout, net, head, SINK, &drained)
    while net.nodes[tail].arc != ROOT:
        left[0], left = tail, left + 1
        tail = climb(layout, net, tail, SOURCE, &flow)
    while net.nodes[head].arc != ROOT:
        right[0], right = head, right - 1
        head = climb(layout, net, head, SINK, &drained)
    flow = min(flow, drained, net.excess[tail], -net.excess[head])
    send(net, bridge, flow)
    send_down(layout, net, tail, left, net.path, SOURCE, flow)
    send_down(layout, net, head, right, net.path + net.n_sites, SINK, flow)
    net.time += 1
    while net.orphans.first != net.orphans.end:
        site = pop(&net.orphans)
        if net.trees[site] == SOURCE:
            adopt(layout, net, site, SOURCE)
        else:
            adopt(layout, net, site, SINK)


cdef inline bint is_shortcut(const Network* net, Node node, Link link, uint8_t tree) noexcept nogil:
    """Return whether `node` would bring the head of `link` nearer to a root.

    Its ancestors have a later stamp or less depth, so this closes no loop.
    """
    cdef Node other = net.nodes[link.head]
    return (
        (other.stamp <= node.stamp)
        & (other.depth > node.depth + 1)
        & (room_outward(net, link, tree) > 0)
    )


cdef inline Link grow(
    const Layout* layout, Network* net, int32_t site, uint8_t tree
) noexcept nogil:
    """Claim a site's free neighbours. Return a link to the other tree, or one whose head is -1."""
    cdef int32_t arc
    cdef Link link
    cdef Node node = net.nodes[site]
    for arc in range(first_arc(layout, site), first_arc(layout, site + 1)):
        link = follow(layout, site, arc)
        if (net.trees[link.head] != tree) & (room_outward(net, link, tree) > 0):
            if net.trees[link.head] != FREE:
                return link
            net.trees[link.head] = tree
            activate(net, link.head)
        elif not (net.is_sparse and is_shortcut(net, node, link, tree)):
            continue
        net.nodes[link.head] = Node(link.back, site, node.stamp, node.depth + 1)
    return Link(-1, 0, 0)


cdef inline void activate_roots(Network* net) noexcept nogil:
    """Queue the marked roots. The cut is the edge of the source's tree, so it may grow alone."""
    cdef int32_t site, n_free = 0, n = net.n_sites
    cdef const uint8_t* trees = net.trees
    for site in range(n):
        n_free += trees[site] == FREE
    net.is_sparse = n_free > n * 0.4
    cdef uint8_t growing = SOURCE | SINK if net.is_sparse else SOURCE
    for site in range(n):
        net.is_active[site] &= (trees[site] & growing) != 0
        net.active.items[net.active.end] = site
        net.active.end += net.is_active[site]


cdef int saturate(Layout layout, Network network) except -1 nogil:
    cdef Network* net = &network
    cdef int32_t site
    cdef Link link
    if Layout is Listed:
        start_listed(&layout, net)
    else:
        start_lattice(&layout, net)
    activate_roots(net)
    while net.active.first != net.active.end:
        site = pop(&net.active)
        while net.trees[site] != FREE:
            if net.trees[site] == SOURCE:
                link = grow(&layout, net, site, SOURCE)
            else:
                link = grow(&layout, net, site, SINK)
            if link.head < 0:
                break
            if net.trees[site] == SOURCE:
                augment(&layout, net, site, link)
            else:
                augment(&layout, net, link.head, Link(site, link.back, link.forth))
            if net.time % 65536 == 0:
                with gil:
                    PyErr_CheckSignals()
        net.is_active[site] = False
    for site in range(net.n_sites):
        net.trees[site] = net.trees[site] == SOURCE
    return 0


def cut(layout, capacities, excess, chosen, scratch):
    cdef int32_t side, stride, n = len(chosen)
    cdef int32_t* room = int32s(scratch)
    cdef Listed graph
    cdef Lattice lattice
    cdef Network network = Network(
        n_sites=n,
        capacities=doubles(capacities),
        excess=doubles(excess),
        nodes=<Node*>room,
        trees=bytes_of(chosen),
        active=Queue(room + 4 * (n + 1LL), n + 1, 0, 0),
        orphans=Queue(room + 5 * (n + 1LL), n + 1, 0, 0),
        path=room + 6 * (n + 1LL),
        is_active=<uint8_t*>(room + 7 * (n + 1LL)),
        time=0,
        is_sparse=False,
    )
    if isinstance(layout, tuple):
        lattice.degree, lattice.faces, stride = 0, network.is_active + n, n
        for side in layout:
            stride //= side
            if side > 1:
                for sign in (-1, 1):
                    lattice.near[lattice.degree] = sign * stride
                    lattice.across[lattice.degree] = sign * stride * (1 - side)
                    lattice.degree += 1
        with nogil:
            saturate(lattice, network)
    else:
        graph = Listed(int32s(layout.starts), int32s(layout.heads), int32s(layout.sisters))
        with nogil:
            saturate(graph, network)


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
