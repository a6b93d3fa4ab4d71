"""What Ising and Potts models share: their parameters, and the calls that users make."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import generator_of, one_of, true_or_false, whole_number
from markovx._core.errors import DataError, ModelError
from markovx._core.kinds import is_masked, is_series, is_sparse
from markovx._core.labelled import read_vector
from markovx._core.names import Names
from markovx._core.sampling import new_seed
from markovx._core.value import Value
from markovx._kernels.layout import Floats
from markovx.mrf import parameters
from markovx.mrf.bit_sampler import BitSampler, fits_in_bits
from markovx.mrf.cluster_sampler import clusters_per_sweep
from markovx.mrf.energy import Energy
from markovx.mrf.factored import as_network
from markovx.mrf.graph import Labels
from markovx.mrf.marginals import find_marginals
from markovx.mrf.network.model import MRF
from markovx.mrf.optimum import find_optimum
from markovx.mrf.results import Marginals, Optimum
from markovx.mrf.run import Run
from markovx.mrf.sampling import METHODS, Method, Plan, check_record_size, simulate
from markovx.mrf.schedules import read_schedule
from markovx.mrf.settings import Settings
from markovx.mrf.starts import automatic_start, random_start

if TYPE_CHECKING:
    from markovx._core.sampling import Seed

_LISTED_SITES = 1 << 16  # beyond which a list of the bonds costs more than packing bits


class SpinModel(Value):
    """A field of labels with pairwise bonds, in which a state has the weight ``exp(-beta H)``."""

    _WEIGHT: ClassVar[float]  # how much more a bond of coupling 1 gives if its ends agree
    _OFFSET: ClassVar[float]  # H plus the score, as a share of all the weights

    def __init__(
        self,
        shape: Any,
        beta: float,
        periodic: Any,
        coupling: Any,
        field: Any,
        sites: Iterable[Hashable] | None,
    ) -> None:
        self._shape = parameters.read_shape(shape)
        self._beta = parameters.read_beta(beta)
        self._periodic = parameters.read_periodic(periodic, len(self._shape))
        self._names: Names | None = None
        if is_sparse(coupling):
            self._coupling, self._names = parameters.read_graph(coupling, sites)
            if self._shape != (len(self._names),) or any(self._periodic):
                raise ModelError(
                    f"coupling is a graph of {len(self._names):,} sites, but shape is "
                    f"{self._shape} and periodic is {periodic}. Use on_graph, which needs neither."
                )
            bonds = self._coupling * self._WEIGHT
        elif sites is not None:
            raise ModelError("A lattice's sites have no names. Leave out sites, or use on_graph.")
        else:
            self._coupling = parameters.read_lattice_coupling(coupling, self._shape)
            bonds = parameters.by_axis(self._coupling * self._WEIGHT, self._shape)
        self._field, table = self._read_field(field)
        self._energy = Energy(self._shape, self._periodic, bonds, table)

    @abstractmethod
    def _read_field(self, field: Any) -> tuple[Floats, Floats]:
        """Return the field as it was given, and as an `Energy`'s table."""

    @abstractmethod
    def _encode(self, state: NDArray[Any]) -> Labels:
        """Return the labels of values that are known to be valid."""

    @abstractmethod
    def _decode(self, labels: Labels) -> NDArray[Any]:
        """Return the values that users see, in the memory of `labels`."""

    @abstractmethod
    def _magnetization(self, counts: Floats) -> Floats:
        """Return the order parameter for each row of label counts."""

    @property
    @abstractmethod
    def values(self) -> Sequence[int]:
        """What a site may hold, in the order of the last axis of marginals and frequencies."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The lattice's sides, or ``(n_sites,)`` for a graph."""
        return self._shape

    @property
    def n_sites(self) -> int:
        """The number of sites."""
        return self._energy.n_sites

    @property
    def beta(self) -> float:
        """The inverse temperature."""
        return self._beta

    @property
    def periodic(self) -> bool | tuple[bool, ...]:
        """Whether the lattice wraps around; for each axis, if they differ."""
        return self._periodic if len(set(self._periodic)) > 1 else self._periodic[0]

    @property
    def coupling(self) -> Any:
        """The couplings: a number, an array, or a graph's sparse matrix."""
        return self._coupling if self._coupling.ndim else float(self._coupling)

    @property
    def field(self) -> Any:
        """The field: a number or an array."""
        return self._field if self._field.ndim else float(self._field)

    @property
    def sites(self) -> Sequence[Hashable] | None:
        """The names of a graph's sites, in the order of every array; None for a lattice."""
        return None if self._names is None else self._names.values

    def _parameters(self) -> dict[str, Any]:
        named = self._names is not None and not self._names.is_default
        return {
            "shape": self.shape,
            "beta": self.beta,
            "periodic": self.periodic,
            "coupling": self.coupling,
            "field": self.field,
            "sites": self.sites if named else None,
        }

    def energy(self, state: Any) -> Any:
        """Return the total energy H of a state, or of each in an array of shape ``(..., *shape)``.

        Examples
        --------
        >>> import markovx as mx
        >>> mx.Ising(3, beta=1, periodic=False, field=0.5).energy([1, 1, -1])
        -0.5
        """
        labels = self._read_state(state, "state")
        energies = self._energy_of(self._scores(labels))
        batch = labels.shape[: labels.ndim - len(self._shape)]
        return energies.reshape(batch) if batch else float(energies[0])

    def sample(
        self,
        sweeps: int,
        *,
        burn_in: int = 0,
        method: Method = "gibbs",
        start: Any = None,
        chains: int | None = None,
        schedule: Any = None,
        snapshot_every: int | None = None,
        frequencies: bool = False,
        rng: Seed = None,
    ) -> Run:
        """Run a Markov chain whose stationary distribution is this model.

        Parameters
        ----------
        sweeps : int
            How many to record. A sweep visits each site about once.
        burn_in : int, default 0
            Unrecorded sweeps to make first. `Run.summary` finds the warm-up without them.
        method : {"gibbs", "metropolis", "wolff", "swendsen-wang"}, default "gibbs"
            The last two flip clusters, which pays near a continuous transition.
        start : "random", or an array of shape `shape` or ``(chains, *shape)``, optional
            By default, an ordered state; a large frustrated model starts at random.
        chains : int, optional
            How many independent chains to run. The results gain a leading axis.
        schedule : "geometric", "linear" or an array of shape (sweeps,), optional
            Anneal: from a high temperature down to the model's, or at the given betas.
        snapshot_every : int, optional
            Keep the state after every so many sweeps.
        frequencies : bool, default False
            Count how often each site has each value.
        rng : int or numpy.random.Generator, optional

        Returns
        -------
        Run

        Examples
        --------
        >>> import markovx as mx
        >>> run = mx.Ising((32, 32), beta=0.6, periodic=True).sample(500, chains=4, rng=0)
        >>> run.state.shape, run.energy.shape
        ((4, 32, 32), (4, 500))
        """
        sweeps, burn_in = whole_number(sweeps, "sweeps", least=1), whole_number(burn_in, "burn_in")
        n_chains = 1 if chains is None else whole_number(chains, "chains", least=1)
        if snapshot_every is not None:
            snapshot_every = whole_number(snapshot_every, "snapshot_every", least=1)
        one_of(method, METHODS, "method")
        frequencies = true_or_false(frequencies, "frequencies")
        plan = Plan(method, (), snapshot_every=snapshot_every, frequencies=frequencies)
        check_record_size(self._energy, plan, n_chains, sweeps)
        betas = read_schedule(schedule, self._energy, self._beta, sweeps)
        rng = generator_of(rng)
        plan = replace(plan, seeds=[new_seed(rng) for _ in range(n_chains)])
        starts = self._starts(start, n_chains, float(betas[0]), rng)
        if method == "wolff":
            starts = list(starts)
            count = clusters_per_sweep(self._energy, starts[0], float(betas.max()), new_seed(rng))
            plan = replace(plan, n_clusters=count)
        return self._run(plan, starts, burn_in, betas, () if chains is None else (n_chains,))

    def marginals(
        self,
        *,
        method: Literal["auto", "exact", "bp", "gibbs", "swendsen-wang"] = "auto",
        damping: float = 0.2,
        tolerance: float = 1e-8,
        max_iter: int = 1000,
        sweeps: int = 10_000,
        rng: Seed = None,
    ) -> Marginals:
        """Return the distribution of each site.

        Parameters
        ----------
        method : {"auto", "exact", "bp", "gibbs", "swendsen-wang"}, default "auto"
            "exact" takes a model that is small, narrow or without loops. Loopy belief propagation
            is fast, but far off if loops are strong. The samplers are slow, and tend to the truth.
            "auto" is "exact" if that is cheap, else "bp" if the bonds are weak, else a sampler.
        damping : float, default 0.2
            The share of each old message that is kept. Raise it if they oscillate.
        tolerance : float, default 1e-8
            Messages have settled when an update would move no entry by this relative amount.
        max_iter : int, default 1000
            The most rounds of messages.
        sweeps : int, default 10000
            For a sampler: the sweeps to count, in four chains that each warm up for a tenth of it.
        rng : int or numpy.random.Generator, optional

        Returns
        -------
        Marginals

        Examples
        --------
        >>> import markovx as mx
        >>> line = mx.Ising(3, beta=1, periodic=False, field=[2, 0, 0]).marginals()
        >>> line[2].round(3), line.exact
        (array([0.22, 0.78]), True)
        """
        one_of(method, ("auto", "exact", "bp", "gibbs", "swendsen-wang"), "method")
        settings = Settings(
            method, damping=damping, tolerance=tolerance, max_iter=max_iter, sweeps=sweeps, rng=rng
        )
        found = find_marginals(self._energy, self._beta, settings)
        return replace(
            found,
            probabilities=found.probabilities.reshape(*self._shape, -1),
            _position=None if self._names is None else self._names.index,
        )

    def map(self) -> Optimum:
        """Return a state of least energy, or the best that can be found quickly.

        Two labels with no negative coupling are solved exactly, by a graph cut. More labels use
        alpha-expansion, and negative couplings use annealing; then `exact` is False.

        Examples
        --------
        >>> import markovx as mx
        >>> best = mx.Ising(4, beta=1, periodic=False, field=[3, -0.5, 0, 0.7]).map()
        >>> best.assignment.tolist(), best.exact
        ([1, 1, 1, 1], True)
        """
        labels, exact = find_optimum(self._energy)
        energy = float(self._energy_of(self._scores(labels))[0])
        assignment = self._decode(labels).reshape(self._shape)
        return Optimum(assignment, energy, -self._beta * energy, exact)

    def to_mrf(self) -> MRF:
        """Return the same distribution as an `MRF`, whose log weight is ``-beta H``.

        Its variables are a graph's sites, a line's positions, or a lattice's tuples of indices.

        Examples
        --------
        >>> import markovx as mx
        >>> square = mx.Ising((2, 2), beta=0.5, periodic=False).to_mrf()
        >>> square.map(evidence={(0, 0): -1}).assignment[1, 1]
        -1
        """
        return as_network(self._energy, self._beta, self._OFFSET, self.sites, self.values)

    def _scores(self, labels: Labels) -> Floats:
        if self.n_sites > _LISTED_SITES and fits_in_bits(self._energy):
            return BitSampler(self._energy, metropolis=False).scores(labels)
        return self._energy.scores(labels)

    def _energy_of(self, scores: Floats) -> Floats:
        return self._OFFSET * self._energy.total_weight - scores

    def _read_state(self, state: Any, what: str) -> Labels:
        if self._names is not None and (isinstance(state, dict) or is_series(state)):
            state = read_vector(state, self._names, what, default=np.nan)
        if is_masked(state) and np.ma.is_masked(state):
            raise DataError(f"{what} has masked entries. Give every site a value.")
        array = np.asarray(state)
        if array.shape[-len(self._shape) :] != self._shape or array.dtype.kind not in "biuf":
            raise DataError(
                f"{what} is {array.dtype.name} of shape {array.shape}, but must be numbers in the "
                f"model's shape, {self._shape}."
            )
        if (place := parameters.first_outside(array, self.values)) is not None:
            low, *others, high = self.values
            raise DataError(
                f"{what}{list(place)} is {array[place].item()}, but a site must hold {low} "
                f"{'to' if others else 'or'} {high}."
            )
        return self._encode(array)

    def _starts(
        self, start: Any, n_chains: int, beta: float, rng: np.random.Generator
    ) -> Iterable[Labels]:
        if start is None or isinstance(start, str):
            if start not in (None, "random"):
                raise ValueError(f"start is {start!r}, but must be 'random', a state or None.")
            draw = random_start(self._energy) if start else automatic_start(self._energy, beta)
            return (draw(rng) for _ in range(n_chains))
        labels, wanted = self._read_state(start, "start"), (n_chains, *self._shape)
        if labels.shape not in (self._shape, wanted):
            raise DataError(
                f"start has shape {labels.shape}, but must be one state, {self._shape}, or one for "
                f"each chain, {wanted}. Set chains to match."
            )
        return iter(np.broadcast_to(labels, wanted))

    def _continue(self, run: Run, sweeps: int) -> Run:
        """Return the next sweeps of a run, without its earlier ones."""
        sweeps, n_chains = whole_number(sweeps, "sweeps", least=1), len(run._plan.seeds)
        check_record_size(self._energy, run._plan, n_chains, len(run.betas) + sweeps)
        starts = iter(self._read_state(run.state, "state").reshape(n_chains, *self._shape))
        betas = read_schedule(None, self._energy, self._beta, sweeps)
        return self._run(run._plan, starts, 0, betas, run.energy.shape[:-1])

    def _run(
        self, plan: Plan, starts: Iterable[Labels], burn_in: int, betas: Floats, lead: Sequence[int]
    ) -> Run:
        warm_up = np.broadcast_to(betas[0], burn_in)
        record = simulate(self._energy, plan, starts, warm_up, betas, self._magnetization)
        snapshots = shares = None
        if record.snapshots is not None:
            size = *lead, record.snapshots.shape[1], *self._shape
            snapshots = self._decode(record.snapshots).reshape(size)
        if record.counts is not None:
            shares = record.counts.reshape(*lead, *self._shape, -1) / len(betas)
        return Run(
            self,
            self._decode(record.labels).reshape(*lead, *self._shape),
            (self._energy_of(record.scores) / self.n_sites).reshape(*lead, -1),
            record.order.reshape(*lead, -1),
            betas,
            snapshots,
            shares,
            _plan=replace(
                plan,
                position=plan.position + burn_in + len(betas),
                n_recorded=plan.n_recorded + len(betas),
            ),
        )
