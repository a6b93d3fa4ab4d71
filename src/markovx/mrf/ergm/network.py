"""A simple undirected graph with named nodes, read from whatever form the user has it in."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import true_or_false
from markovx._core.errors import DataError, ModelError
from markovx._core.kinds import is_frame, is_instance, is_series
from markovx._core.labelled import labels_of, read_matrix, shape_of
from markovx._core.names import Names
from markovx._core.notebook import Labelled, Shown
from markovx.mrf.ergm.attributes import Attributes, positions_of, read_attributes

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Pairs: TypeAlias = NDArray[np.int32]


class Network(Shown):
    """A graph with no direction, weights, loops or repeated ties. `ERGM` makes one of its input.

    Parameters
    ----------
    graph
        A networkx graph, or a symmetric (N, N) matrix of zeros and ones: dense, sparse or a
        labelled frame.
    attributes : dict or frame, optional
        For each attribute's name, a value for each node: a dict or a Series by node, or a list in
        the nodes' order. These add to a networkx graph's own.
    ignore_weights : bool
        Read every weight but zero as a tie.

    Examples
    --------
    >>> import markovx as mx
    >>> mx.Network([[0, 2, 0], [2, 0, 5], [0, 5, 0]], ignore_weights=True).ties.tolist()
    [[0, 1], [1, 2]]
    """

    def __init__(self, graph: Any, *, attributes: Any = None, ignore_weights: bool = False) -> None:
        try:
            names, ties, own = _read(graph, true_or_false(ignore_weights, "ignore_weights"))
            self._fill(names, ties, {**own, **read_attributes(attributes, names)})
        except ModelError as error:
            raise DataError(str(error)) from None

    @classmethod
    def _of(cls, names: Names, ties: Pairs, attributes: Attributes) -> Self:
        network = cls.__new__(cls)
        network._fill(names, ties, attributes)
        return network

    def _fill(self, names: Names, ties: Pairs, attributes: Attributes) -> None:
        low, high = ties.min(axis=1).astype(np.int64), ties.max(axis=1)
        self._ties = np.column_stack(np.divmod(np.sort(low << 32 | high), 1 << 32)).astype(np.int32)
        self._ties.flags.writeable = False
        self._names, self._attributes = names, attributes

    @property
    def nodes(self) -> tuple[Hashable, ...]:
        """The nodes' names."""
        return tuple(self._names)

    @property
    def ties(self) -> Pairs:
        """The positions in `nodes` of each tie's ends, the lower first: shape (M, 2), sorted."""
        return self._ties

    @property
    def attributes(self) -> Mapping[str, tuple[Any, ...]]:
        """Each attribute's values, in the order of `nodes`."""
        return MappingProxyType(self._attributes)

    def adjacency(self) -> csr_array[np.int32]:
        """Return the symmetric sparse matrix of shape (N, N)."""
        return adjacency_of(self._ties, len(self._names))

    def to_networkx(self) -> Any:
        """Return a networkx graph with the same nodes, ties and attributes."""
        from importlib import import_module

        nodes, graph = self.nodes, import_module("networkx").Graph()
        graph.add_nodes_from(
            (node, {name: values[i] for name, values in self._attributes.items()})
            for i, node in enumerate(nodes)
        )
        graph.add_edges_from((nodes[i], nodes[j]) for i, j in self._ties.tolist())
        return graph

    def _shown(self) -> dict[str, Any]:
        nodes = self.nodes
        return {"nodes": nodes, "ties": Labelled(self._ties, names=nodes), **self._attributes}

    def __repr__(self) -> str:
        return f"Network({len(self._names):,} nodes, {len(self._ties):,} ties)"


def adjacency_of(ties: Pairs, n_nodes: int) -> csr_array[np.int32]:
    """Return the symmetric matrix of some ties."""
    from scipy.sparse import csr_array

    places: Any = ties.ravel(), ties[:, ::-1].ravel()
    return csr_array((np.ones(ties.size, dtype=np.int32), places), shape=(n_nodes, n_nodes))


def ties_among(graph: Any, names: Names) -> Pairs:
    """Return a graph's ties as positions among `names`. A plain matrix is in that order."""
    network = Network(graph)
    is_labelled = isinstance(graph, Network) or _is_networkx(graph) or any(labels_of(graph))
    if len(network.nodes) != len(names):
        raise DataError(
            f"The graph has {len(network.nodes):,} nodes, but the model has {len(names):,}. "
            "Give a graph on the model's nodes, with those that have no tie."
        )
    if not is_labelled:
        return network.ties
    return positions_of(network.nodes, names, "the graph").astype(np.int32)[network.ties]


def _is_networkx(graph: Any) -> bool:
    return is_instance(graph, "networkx", "Graph")


def _read(graph: Any, ignore_weights: bool) -> tuple[Names, Pairs, Attributes]:
    if isinstance(graph, Network):
        return graph._names, graph._ties, graph._attributes
    if _is_networkx(graph):
        return _read_networkx(graph, ignore_weights)
    return *_read_adjacency(graph, ignore_weights), {}


def _read_networkx(graph: Any, ignore_weights: bool) -> tuple[Names, Pairs, Attributes]:
    if graph.is_directed():
        raise DataError(
            "The graph is directed, and these terms count undirected ties. Give "
            "graph.to_undirected(), with reciprocal=True to keep only the mutual ties."
        )
    names = Names(list(graph), len(graph), "node")
    edges = list(graph.edges(data="weight", default=1))
    for a, b, weight in edges:
        if graph.is_multigraph() and (times := graph.number_of_edges(a, b)) > 1:
            raise DataError(
                f"The graph has {times} ties between {a!r} and {b!r}, and an ERGM has at most one. "
                "Merge them with networkx.Graph(graph)."
            )
        if weight != 1 and not ignore_weights:
            raise _weighted(a, b, weight)
    ends = [names.positions[node] for a, b, weight in edges if weight != 0 for node in (a, b)]
    ties = np.array(ends, dtype=np.int32).reshape(-1, 2)
    refuse_loops(ties, names)
    records = [record for _, record in graph.nodes(data=True)]
    keys = dict.fromkeys(key for record in records for key in record)
    columns = {key: [record.get(key) for record in records] for key in keys}
    return names, ties, read_attributes(columns, names)


def _read_adjacency(graph: Any, ignore_weights: bool) -> tuple[Names, Pairs]:
    from scipy.sparse import coo_array, csr_array

    if is_series(graph) or isinstance(graph, str) or not isinstance(graph, Iterable):
        raise DataError(f"The graph is {reprlib.repr(graph)}. Give a networkx graph or a matrix.")
    rows, columns = labels_of(graph)
    shape = (len(graph),) * 2 if isinstance(graph, Mapping) else shape_of(graph, "The graph")
    if len(shape) != 2 or shape[0] != shape[1]:
        raise DataError(
            f"The graph has shape {shape}, but an adjacency matrix is square. For a list of ties, "
            "make a networkx graph, and add the nodes that have none."
        )
    names = Names(rows or columns, shape[0], "node")
    if isinstance(graph, np.ndarray) and type(graph) is np.ndarray and graph.dtype.kind in "biu":
        graph = coo_array(graph)  # so that it is not copied whole, as floats
    matrix = csr_array(
        read_matrix(graph, names, names, "the frame" if is_frame(graph) else "graph")
    )
    entries, name = matrix.tocoo(), names.values
    pairs = np.column_stack([entries.row, entries.col]).astype(np.int32)
    for k in np.flatnonzero(np.isnan(entries.data))[:1]:
        raise DataError(
            f"The tie between {name[pairs[k, 0]]!r} and {name[pairs[k, 1]]!r} is NaN. Unobserved "
            "ties are not modelled: give 0 or 1 for every pair."
        )
    if not ignore_weights:
        for k in np.flatnonzero(entries.data != 1)[:1]:
            raise _weighted(name[pairs[k, 0]], name[pairs[k, 1]], float(entries.data[k]))
    refuse_loops(pairs, names)
    present = matrix.astype(bool)
    for i, j in np.transpose((present > present.T).nonzero())[:1]:
        raise DataError(
            f"The matrix has a tie from {name[i]!r} to {name[j]!r} and none back, and these terms "
            "count undirected ties. Give its elementwise maximum, or minimum, with its transpose."
        )
    return names, pairs[pairs[:, 0] < pairs[:, 1]]


def refuse_loops(ties: Pairs, names: Names) -> None:
    """Raise a DataError if a node is tied to itself."""
    for i in ties[ties[:, 0] == ties[:, 1], 0][:1]:
        raise DataError(
            f"Node {names.values[i]!r} is tied to itself, and an ERGM has no such ties. "
            "Remove the self-loops (a matrix's diagonal)."
        )


def _weighted(a: Hashable, b: Hashable, weight: Any) -> DataError:
    return DataError(
        f"The tie between {a!r} and {b!r} has weight {weight!r}, and an ERGM's ties have none. "
        "To keep the ties without their weights, give mx.Network(graph, ignore_weights=True)."
    )
