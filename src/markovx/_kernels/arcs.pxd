"""The kernels' view of `markovx.mrf.graph.Graph`, and of a field on its sites."""

from libc.stdint cimport int32_t, uint8_t

from markovx._kernels.memory cimport doubles, span_of


cdef struct Arcs:
    Py_ssize_t n_sites
    const int32_t* starts
    const int32_t* heads
    const double* weights


cdef struct Field:
    const double* values
    Py_ssize_t n_labels
    Py_ssize_t pitch  # 0 if all sites share one row


cdef inline int32_t* int32s(object array) except? NULL:
    return <int32_t*>span_of(array, sizeof(int32_t)).data


cdef inline uint8_t* bytes_of(object array) except? NULL:
    return <uint8_t*>span_of(array, 1).data


cdef inline Arcs arcs_of(object graph) except *:
    return Arcs(graph.n_sites, int32s(graph.starts), int32s(graph.heads), doubles(graph.weights))


cdef inline Field field_of(object table) except *:
    n_rows, n_labels = table.shape
    return Field(doubles(table), n_labels, n_labels if n_rows > 1 else 0)


cdef inline double field_at(Field field, Py_ssize_t site, Py_ssize_t label) noexcept nogil:
    return field.values[site * field.pitch + label]


cdef inline double score_of(Arcs arcs, Field field, const uint8_t* labels) noexcept nogil:
    """Return the weights of the edges whose ends agree, plus each site's field at its label."""
    cdef double total = 0, bonds
    cdef Py_ssize_t site, arc
    for site in range(arcs.n_sites):
        bonds = 0
        for arc in range(arcs.starts[site], arcs.starts[site + 1]):
            bonds += arcs.weights[arc] * (labels[arcs.heads[arc]] == labels[site])
        total += bonds / 2 + field_at(field, site, labels[site])
    return total
