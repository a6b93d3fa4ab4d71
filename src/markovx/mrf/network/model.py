"""The Markov random field on any graph."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from markovx._core.arguments import one_of, real_number, whole_number
from markovx._core.equality import fingerprint
from markovx._core.errors import DataError, ModelError
from markovx._core.kinds import is_series
from markovx._core.value import Value
from markovx._kernels.layout import Floats
from markovx.mrf import ascent
from markovx.mrf.network import observations, structure
from markovx.mrf.network.checks import read_factors
from markovx.mrf.network.factor import Factor, Factors, gather
from markovx.mrf.network.inference import Question
from markovx.mrf.network.junction import MEMORY, Plan
from markovx.mrf.network.learning import learn
from markovx.mrf.network.results import Joint, LogPartition, Marginals, Mode, Samples
from markovx.mrf.network.tables import UNKNOWN, ImpossibleError, Product, Tables
from markovx.mrf.network.variables import Variables
from markovx.mrf.settings import Settings

if TYPE_CHECKING:
    from markovx._core.sampling import Seed

Evidence = Mapping[Any, Any] | None

_LISTED_FACTORS = 100  # a file spells out this many one by one, and packs more


class MRF(Value):
    """Discrete variables, whose configuration has a probability proportional to its factors.

    Parameters
    ----------
    variables : dict, or list
        From each name to its number of values, or to a list of their names. The variables of a
        list are named ``0..n-1``.
    factors : iterable of Factor
        Also stacks of them, from `Factor.stack`. Several may have the same scope.

    Examples
    --------
    >>> import markovx as mx
    >>> pair = mx.MRF({"a": 2, "b": ["low", "high"]}, [mx.Factor(("a", "b"), [[1, 2], [3, 4]])])
    >>> pair.marginals(evidence={"b": "low"})["a"]
    array([0.25, 0.75])
    """

    def __init__(self, variables: Any, factors: Iterable[Factor | Factors] | Factors) -> None:
        self._variables = variables if isinstance(variables, Variables) else Variables(variables)
        given = gather(factors)
        self._tables, self._logs = read_factors(self._variables, given)
        self._factors = factors_of(self._variables, self._tables, given._entries, given._log)

    @classmethod
    def fit(
        cls,
        data: Any,
        scopes: Any,
        *,
        variables: Any = None,
        method: Literal["auto", "exact", "pseudolikelihood"] = "auto",
        penalty: float = 0.0,
        tolerance: float = 1e-8,
        max_iter: int = 2000,
    ) -> ascent.FieldFit[MRF]:
        """Learn a table for each scope from observed configurations.

        Parameters
        ----------
        data : frame, dict of columns, array_like of shape (count, n_variables), or Samples
        scopes : list of tuples of names, or a networkx graph
            A graph gives a factor for each node and for each edge.
        variables : dict, optional
            As for `MRF`. By default each column has the values seen in it, sorted.
        method : {"auto", "exact", "pseudolikelihood"}, default "auto"
            "auto" maximises the exact likelihood if a junction tree makes that quick. That sums
            over missing values, while the pseudolikelihood skips the terms that touch one.
        penalty : float, default 0
            The precision of a Gaussian prior on each log weight. Without one, a combination that
            is never seen gets a probability near 0.
        tolerance : float, default 1e-8
            The slope, for each row, at which to stop.
        max_iter : int, default 2000

        Returns
        -------
        Fit
            It also has the `method` used.

        Examples
        --------
        >>> import markovx as mx
        >>> fit = mx.MRF.fit({"a": [0, 0, 1, 1, 1], "b": list("xyxyy")}, [("a", "b")])
        >>> fit.model.joint(["a", "b"]).probabilities.round(3)
        array([[0.2, 0.2],
               [0.2, 0.4]])
        """
        one_of(method, ascent.METHODS, "method")
        penalty = real_number(penalty, "penalty", least=0)
        tolerance = real_number(tolerance, "tolerance", least=0)
        max_iter = whole_number(max_iter, "max_iter", least=1)
        if variables is not None and not isinstance(variables, Variables):
            variables = Variables(variables)
        variables, states = observations.read_states(data, variables)
        tables = structure.read_structure(scopes, variables)
        logs, rest = learn(tables, states, method, penalty, tolerance, max_iter)
        factors = factors_of(variables, tables, logs, True)
        return ascent.FieldFit(model=cls(variables, factors), **rest)

    @property
    def variables(self) -> Variables:
        """A read-only dict from each variable to its values."""
        return self._variables

    @property
    def factors(self) -> Factors:
        """A read-only list of the factors."""
        return self._factors

    def index(self, variable: Hashable) -> int:
        """Return a variable's position."""
        return self._variables.names.index(variable)

    @property
    def edges(self) -> list[tuple[Hashable, Hashable]]:
        """The graph: each pair of variables that share a factor."""
        return structure.edges(self._tables, self._variables)

    @property
    def width(self) -> int:
        """A bound on the treewidth. The cost of exact inference is exponential in it."""
        return Plan(self._tables.sliced(self._tables.only_values)[0], MEMORY).width

    def to_networkx(self) -> Any:
        """Return the graph as a ``networkx.Graph``."""
        import networkx

        graph: Any = networkx.Graph()
        graph.add_nodes_from(self._variables)
        graph.add_edges_from(self.edges)
        return graph

    def markov_blanket(self, variables: Any) -> tuple[Hashable, ...]:
        """Return the neighbours of a variable, or of several, which screen it from all the rest.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.voters().markov_blanket("Ann")
        ('Bob', 'Dee')
        """
        return structure.blanket(self._tables, self._variables, variables)

    def is_separated(self, first: Any, second: Any, *, given: Any = ()) -> bool:
        """Return whether the graph makes two sets of variables independent, given a third.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.voters().is_separated("Ann", "Cat", given=["Bob", "Dee"])
        True
        """
        return structure.is_separated(self._tables, self._variables, first, second, given)

    def log_weight(self, configurations: Any) -> Any:
        """Return the logarithm of the factors' product: a float, or one for each configuration.

        One is a dict or a list of values. Several are anything that `fit` takes.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.MRF([2], [mx.Factor(0, [0.0, 1.5], log=True)]).log_weight({0: 1})
        1.5
        """
        if is_series(configurations) and hasattr(configurations, "items"):
            configurations = dict(configurations.items())
        if is_one := observations.is_one_configuration(configurations, self._variables):
            by_name = hasattr(configurations, "keys")
            configurations = [dict(configurations) if by_name else list(configurations)]
        states = observations.read_states(configurations, self._variables)[1]
        for row, i in np.argwhere(states == UNKNOWN)[:1]:
            raise DataError(
                f"The variable {self._variables.names.values[i]!r} is missing in row {row}. To sum "
                "over it, use log_partition(evidence=...)."
            )
        scores = self._tables.scores(self._logs, states)
        return float(scores[0]) if is_one else scores

    def marginals(
        self,
        *,
        evidence: Evidence = None,
        method: Literal["auto", "exact", "bp", "gibbs"] = "auto",
        memory: int = MEMORY,
        damping: float = 0.2,
        tolerance: float = 1e-8,
        max_iter: int = 1000,
        sweeps: int = 10_000,
        chains: int = 8,
        rng: Seed = None,
    ) -> Marginals:
        """Return the distribution of each variable.

        Parameters
        ----------
        evidence : dict, optional
            The observed variables' values.
        method : {"auto", "exact", "bp", "gibbs"}, default "auto"
            "auto" is "exact" if that fits in `memory`, and otherwise belief propagation. If that
            does not settle, or a short run of Gibbs sampling contradicts it, it is "gibbs". If
            zeros trap the chains for good, it raises a ModelError, unless the beliefs single out
            one possible configuration.
        memory : int, default 2 GiB
            The most bytes for the junction tree's tables.
        damping : float, default 0.2
            The share of each old message that is kept. Raise it if they oscillate.
        tolerance : float, default 1e-8
            Messages have settled when none would move a belief by this much. From 1e-5 up, they
            may be kept in single precision, which is faster.
        max_iter : int, default 1000
            The most rounds of messages.
        sweeps : int, default 10000
            For each Gibbs chain, after a tenth as many to warm up.
        chains : int, default 8
            Rounded up to a multiple of 8, since that many run together.
        rng : int or numpy.random.Generator, optional

        Returns
        -------
        Marginals
            Indexed by variable, with `exact` and `converged`.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.voters().marginals(evidence={"Ann": "yes"})["Cat"].round(3)
        array([0.265, 0.735])
        """
        one_of(method, ("auto", "exact", "bp", "gibbs"), "method")
        settings = Settings(method, memory, damping, tolerance, max_iter, sweeps, chains, rng)
        with self._asking(evidence, settings) as question:
            return question.marginals()

    def joint(
        self,
        variables: Any,
        *,
        evidence: Evidence = None,
        method: Literal["auto", "exact", "gibbs"] = "auto",
        memory: int = MEMORY,
        sweeps: int = 10_000,
        chains: int = 8,
        rng: Seed = None,
    ) -> Joint:
        """Return the distribution of some variables together. The options are as for `marginals`.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.voters().joint(["Ann", "Cat"]).probabilities.round(3)
        array([[0.368, 0.132],
               [0.132, 0.368]])
        """
        one_of(method, ("auto", "exact", "gibbs"), "method")
        settings = Settings(method, memory, sweeps=sweeps, chains=chains, rng=rng)
        with self._asking(evidence, settings) as question:
            return question.joint(self._variables.select(variables))

    def log_partition(
        self,
        *,
        evidence: Evidence = None,
        method: Literal["auto", "exact", "bp", "ais"] = "auto",
        memory: int = MEMORY,
        damping: float = 0.2,
        tolerance: float = 1e-8,
        max_iter: int = 1000,
        sweeps: int = 2000,
        chains: int = 64,
        rng: Seed = None,
    ) -> LogPartition:
        """Return the logarithm of the total weight of the configurations that match the evidence.

        The options are as for `marginals`. "bp" gives Bethe's estimate, unchecked. "ais" is
        annealed importance sampling, which cools `chains` chains over `sweeps` sweeps, and has an
        `error`. So has every converged answer of "auto".

        Examples
        --------
        >>> import markovx as mx
        >>> round(mx.examples.voters().log_partition().value, 4)
        5.6058
        """
        one_of(method, ("auto", "exact", "bp", "ais"), "method")
        settings = Settings(method, memory, damping, tolerance, max_iter, sweeps, chains, rng)
        with self._asking(evidence, settings) as question:
            return question.log_partition()

    def map(
        self,
        *,
        evidence: Evidence = None,
        method: Literal["auto", "exact", "bp"] = "auto",
        memory: int = MEMORY,
        damping: float = 0.5,
        tolerance: float = 1e-8,
        max_iter: int = 200,
        moves: int | None = None,
    ) -> Mode:
        """Return the most probable configuration, or the best that can be found quickly.

        The options are as for `marginals`. "exact" is a junction tree, or a minimum cut if the
        factors are binary, pairwise and attractive. "bp" is max-product. "auto" is "exact" if it
        can be, and otherwise a search from "bp" and annealing, which then re-solves sets of
        variables until that stops gaining. `moves` limits those; by default, to a few seconds.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.voters().map(evidence={"Ann": "yes"}).assignment
        {'Ann': 'yes', 'Bob': 'yes', 'Cat': 'yes', 'Dee': 'yes'}
        """
        one_of(method, ("auto", "exact", "bp"), "method")
        settings = Settings(method, memory, damping, tolerance, max_iter, moves=moves)
        with self._asking(evidence, settings) as question:
            return question.mode()

    def sample(
        self,
        *,
        count: int | None = None,
        evidence: Evidence = None,
        method: Literal["auto", "exact", "gibbs"] = "auto",
        memory: int = MEMORY,
        sweeps: int = 2000,
        chains: int = 8,
        rng: Seed = None,
    ) -> Samples:
        """Draw one configuration, or `count` of them. The options are as for `marginals`.

        Exact samples are independent. Gibbs chains first make `sweeps` sweeps, which check them
        and measure how far apart the samples must be.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.examples.voters().sample(count=5, rng=0)["Bob"].shape
        (5,)
        """
        one_of(method, ("auto", "exact", "gibbs"), "method")
        settings = Settings(method, memory, sweeps=sweeps, chains=chains, rng=rng)
        with self._asking(evidence, settings) as question:
            return question.sample(count)

    @contextmanager
    def _asking(self, evidence: Evidence, settings: Settings) -> Iterator[Question]:
        known = self._variables.read_evidence(evidence)
        try:
            product = Product.given(self._tables, self._logs, known)
            yield Question(self._variables, known, product, settings)
        except ImpossibleError:
            if (known == UNKNOWN).all():
                raise ModelError(
                    "The factors' zeros rule out every configuration. Make some of them positive."
                ) from None
            raise DataError(
                f"The evidence {reprlib.repr(evidence)} is impossible: the factors give weight 0 "
                "to every configuration that matches it. Check it, or leave some of it out."
            ) from None

    def _parameters(self) -> dict[str, Any]:
        factors = tuple(self._factors) if len(self._factors) <= _LISTED_FACTORS else self._factors
        return {"variables": self._variables.as_argument(), "factors": factors}

    def _fingerprint(self) -> Hashable:
        variables = self._variables.as_argument()
        listed = tuple(variables.items()) if isinstance(variables, dict) else variables
        return fingerprint(listed), self._factors._fingerprint()

    def _shown(self) -> dict[str, Any]:
        return {"variables": self._variables, "factors": self._parameters()["factors"]}

    def __repr__(self) -> str:
        return f"MRF(variables={self._variables!r}, factors={self._factors!r})"


def factors_of(variables: Variables, tables: Tables, entries: Floats, log: Any) -> Factors:
    """Return factors that spell the names as the variables do."""
    names, sides = variables.names.take(tables.members), tables.sizes[tables.members]
    return Factors._of(tables.arities, names, sides, entries, np.full(len(tables.arities), log))
