"""The exponential random graph model."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sized
from numbers import Integral
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from markovx._core.arguments import generator_of, one_of, read_time_limit, whole_number
from markovx._core.errors import DataError, ModelError
from markovx._core.labelled import read_vector
from markovx._core.names import Names
from markovx._core.notebook import labelled
from markovx._core.value import Value
from markovx._kernels.layout import Floats
from markovx.mrf.ergm.attributes import read_attributes
from markovx.mrf.ergm.fitting import NetworkFit, fit_terms
from markovx.mrf.ergm.goodness import GoodnessOfFit, compare
from markovx.mrf.ergm.network import Network, ties_among
from markovx.mrf.ergm.simulation import Simulation
from markovx.mrf.ergm.terms import Terms

if TYPE_CHECKING:
    from markovx._core.sampling import Seed

MAX_NODES = 10_000_000
TIME_LIMIT = 120.0
_LARGEST_COEFFICIENT = 1e100


class ERGM(Value):
    """Undirected graphs with probability proportional to ``exp(coefficients @ statistics)``.

    Parameters
    ----------
    nodes : int or sequence
        The number of nodes, or their names.
    terms : sequence of str
        The statistics, as statnet's ergm defines them: ``edges``, ``triangles``, ``kstar(k)``,
        ``degree(k)``, ``isolates``, ``gwdegree(decay)``, ``gwesp(decay)``, ``nodecov(attribute)``,
        ``absdiff(attribute)``, ``nodematch(attribute)`` and ``nodefactor(attribute)``. The last two
        may also name one level, as in ``nodematch(sex, F)``. Without it, ``nodefactor`` stands for
        a term for each level but the first.
    coefficients : (P,) array or dict
        One for each term.
    attributes : dict or frame, optional
        The nodes' attributes, as for `Network`. Those that no term uses are dropped.

    Examples
    --------
    >>> import markovx as mx
    >>> model = mx.ERGM(3, ["edges", "kstar(2)", "triangles"], [-1, 0, 0.5])
    >>> model.statistics([[0, 1, 1], [1, 0, 1], [1, 1, 0]]).tolist()
    [3.0, 3.0, 1.0]
    """

    def __init__(
        self,
        nodes: int | Iterable[Hashable],
        terms: Iterable[str],
        coefficients: Any,
        *,
        attributes: Any = None,
    ) -> None:
        self._names = _read_nodes(nodes)
        try:
            self._terms = Terms(terms, self._names, read_attributes(attributes, self._names))
        except DataError as error:
            raise ModelError(str(error)) from None
        names = Names(self.terms, len(self.terms), "term")
        self._coefficients = read_vector(coefficients, names, "coefficients", default=np.nan)
        self._coefficients.flags.writeable = False
        for t in np.flatnonzero(~(abs(self._coefficients) < _LARGEST_COEFFICIENT))[:1]:
            raise ModelError(
                f"The coefficient of {self.terms[t]} is {self._coefficients[t]}. "
                "Give each term a finite number of ordinary size."
            )

    def _parameters(self) -> dict[str, Any]:
        return {
            "nodes": len(self._names) if self._names.is_default else self.nodes,
            "terms": self.terms,
            "coefficients": self._coefficients,
            "attributes": tuple(self._terms.attributes.items()) or None,
        }

    def _shown(self) -> dict[str, Any]:
        return labelled(super()._shown(), coefficients=("terms",))

    @property
    def nodes(self) -> tuple[Hashable, ...]:
        """The nodes' names."""
        return tuple(self._names)

    @property
    def terms(self) -> tuple[str, ...]:
        """The name of each statistic."""
        return self._terms.names

    @property
    def coefficients(self) -> Floats:
        """What a unit of each statistic adds to a graph's log weight, with shape (P,)."""
        return self._coefficients

    @property
    def attributes(self) -> Mapping[str, tuple[Any, ...]]:
        """Each attribute's values, in the order of `nodes`."""
        return MappingProxyType(self._terms.attributes)

    @classmethod
    def fit(
        cls,
        graph: Any,
        terms: Iterable[str],
        *,
        attributes: Any = None,
        method: str = "likelihood",
        samples: int | None = None,
        time_limit: float | None = TIME_LIMIT,
        rng: Seed = None,
    ) -> NetworkFit:
        """Estimate the coefficients from one graph.

        Parameters
        ----------
        graph, attributes
            A networkx graph, an adjacency matrix or a `Network`, and attributes of its nodes.
        terms : sequence of str
            As for the constructor.
        method : {"likelihood", "pseudolikelihood"}
            Both are exact if ties are independent. Otherwise the first simulates. The second is
            quick, but has no log-likelihood, and its standard errors ignore the dependence.
        samples : int, optional
            Independent graphs behind a simulated estimate, whose error is then about
            ``1 / sqrt(samples)`` standard errors. By default from 100 to 40,000, by their cost.
        time_limit : float or None, default 120
            The most seconds to spend on simulation.
        rng : int or Generator, optional
            The source of randomness.

        Returns
        -------
        NetworkFit
            If the model is degenerate or time runs out, it warns, and has ``converged=False`` and a
            `diagnosis`.

        Raises
        ------
        DataError
            If the estimate is known not to exist.

        Examples
        --------
        >>> import markovx as mx
        >>> path = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
        >>> mx.ERGM.fit(path, ["edges"]).model.coefficients.round(4).tolist()
        [0.6931]
        """
        one_of(method, ["likelihood", "pseudolikelihood"], "method")
        if samples is not None:
            samples = whole_number(samples, "samples", least=100)
        seconds, network = read_time_limit(time_limit), Network(graph, attributes=attributes)
        compiled = Terms(terms, _read_nodes(network.nodes), dict(network.attributes))

        def build(coefficients: Floats) -> ERGM:
            return cls(network.nodes, compiled.names, coefficients, attributes=compiled.attributes)

        generator = generator_of(rng)
        return fit_terms(compiled, network, build, method, samples, seconds, generator)

    def statistics(self, graph: Any) -> Floats:
        """Return the (P,) statistics of a graph on the model's nodes, with the model's attributes.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.ERGM("ab", ["isolates"], [0]).statistics([[0, 0], [0, 0]]).tolist()
        [2.0]
        """
        return self._terms.statistics(ties_among(graph, self._names))

    def sample(
        self,
        *,
        count: int | None = None,
        start: Any = None,
        interval: int | None = None,
        max_degree: int | None = None,
        rng: Seed = None,
    ) -> Network | list[Network]:
        """Return a random `Network`, or a list of them, from four chains that warm up first.

        Parameters
        ----------
        count : int, optional
            The number of graphs in the list.
        start : graph, optional
            Where the chains start. By default they start with no tie.
        interval : int, optional
            Proposals between a chain's graphs. By default, enough for near independence.
        max_degree : int, optional
            A chain that passes this degree has run away, which is a `ModelError`. Where ties are
            dependent, the default is 100 or three times the largest in `start`.
        rng : int or Generator, optional
            The source of randomness.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.ERGM(5, ["edges"], [30]).sample(rng=0)
        Network(5 nodes, 10 ties)
        """
        run = self._simulation(start, 1 if count is None else count, interval, max_degree, rng)
        attributes = self._terms.attributes
        networks = [Network._of(self._names, ties, attributes) for ties in run.graphs(kept=True)]
        return networks[0] if count is None else networks

    def sample_statistics(
        self,
        count: int,
        *,
        start: Any = None,
        interval: int | None = None,
        max_degree: int | None = None,
        rng: Seed = None,
    ) -> Floats:
        """Return the (count, P) statistics of the graphs that `sample` gives, without the graphs.

        Examples
        --------
        >>> import markovx as mx
        >>> round(mx.ERGM(5, ["edges"], [0]).sample_statistics(1000, rng=0).mean())
        5
        """
        return self._simulation(start, count, interval, max_degree, rng).statistics()

    def goodness_of_fit(self, graph: Any, *, count: int = 100, rng: Seed = None) -> GoodnessOfFit:
        """Compare a graph's degrees, shared partners and distances with those of `count` samples.

        Examples
        --------
        >>> import markovx as mx
        >>> path = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
        >>> mx.ERGM(3, ["edges"], [0.7]).goodness_of_fit(path, rng=0).degree.observed.tolist()
        [0.0, 2.0, 1.0]
        """
        count, generator = whole_number(count, "count", least=1), generator_of(rng)
        graphs = self._simulation(graph, count, None, None, generator).graphs(kept=False)
        return compare(self._terms, ties_among(graph, self._names), graphs, generator)

    def _simulation(
        self, start: Any, count: int, interval: int | None, max_degree: int | None, rng: Seed
    ) -> Simulation:
        ties = np.empty((0, 2), np.int32) if start is None else ties_among(start, self._names)
        return Simulation(self._terms, self._coefficients, ties, count, interval, max_degree, rng)


def _read_nodes(nodes: Any) -> Names:
    if isinstance(nodes, Integral):
        count, nodes = int(nodes), None
    elif np.iterable(nodes):
        listed = nodes if isinstance(nodes, Sized) else tuple(nodes)
        count, nodes = len(listed), listed
    else:
        raise ModelError(f"nodes is {nodes!r}. Give their number, or a list of their names.")
    if not 2 <= count <= MAX_NODES:
        raise ModelError(f"An ERGM has from 2 to {MAX_NODES:,} nodes, not {count:,}.")
    return Names(nodes, count, "node")
