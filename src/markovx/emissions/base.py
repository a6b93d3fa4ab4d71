"""What an HMM asks of its emissions, ours and users' alike."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import generator_of, positions
from markovx._core.encoding import as_floats, refuse_infinite, refuse_where
from markovx._core.errors import DataError, ModelError
from markovx._core.names import Names
from markovx._core.notebook import labelled
from markovx._core.observations import Raw, Shape, read_observations
from markovx._core.value import Value
from markovx._kernels import stride_for
from markovx._kernels.layout import Floats, pad_rows
from markovx.emissions.parameters import row_count, row_labels

if TYPE_CHECKING:
    from markovx.emissions.family import Family, Sums

Encoded = NDArray[Any]
"""Checked observations in the form that a family computes with, one row for each step."""


class Emissions(Value):
    """The distribution of an observation in each state. Subclass it for a family of your own.

    To decode, a subclass needs `n_states` and `log_emissions`, and `shape` if an observation is
    a vector. Its constructor keeps each argument as an attribute of the same name, and each
    array among them has a row for each state. To be fitted it also needs `guess`, `statistics`
    and `update`; to be simulated, `sample`; and for Bayesian learning, `prior`.

    Examples
    --------
    >>> import markovx as mx, numpy as np
    >>> class Exponential(mx.emissions.Emissions):
    ...     def __init__(self, rates):
    ...         self.rates = np.array(rates, dtype=float)
    ...
    ...     @property
    ...     def n_states(self):
    ...         return len(self.rates)
    ...
    ...     def log_emissions(self, observations):
    ...         return np.log(self.rates) - np.outer(observations, self.rates)
    >>> waits = mx.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], Exponential([10, 0.1]))
    >>> waits.viterbi([0.1, 0.05, 12, 7]).path.tolist()
    [0, 0, 1, 1]
    """

    @property
    @abstractmethod
    def n_states(self) -> int:
        """The number of states."""

    @property
    def shape(self) -> Shape:
        """The shape of one observation: ``()`` for a scalar, ``(D,)`` for a vector."""
        return ()

    @property
    def features(self) -> Sequence[Hashable] | None:
        """The names of a vector's entries, by which a frame's columns are matched, or None."""
        return None

    @abstractmethod
    def log_emissions(self, observations: Any) -> Floats:
        """Return the log probability or density of each observation in each state.

        Parameters
        ----------
        observations : ndarray of shape (T, *shape)
            A block of float64 steps. Missing steps are left out; a partly missing vector has NaNs.

        Returns
        -------
        ndarray of shape (T, N)
            With ``-inf`` for what is impossible.
        """

    def sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> NDArray[Any]:
        """Return an observation for each of `states`, which are positions of shape (T,)."""
        raise ModelError(f"{type(self).__name__} emissions have no sample(states, rng) method.")

    def take(self, states: Sequence[int] | NDArray[np.intp]) -> Self:
        """Return the emissions of the states at these positions, which may repeat."""
        rows = np.asarray(states)
        return self.replace(**{name: array[rows] for name, array in self._arrays().items()})

    @classmethod
    def family(cls) -> Family[Any]:
        """Return this kind of emissions with its fitting options, to pass to `HMM.fit`."""
        from markovx.emissions.family import OwnFamily

        return OwnFamily(kind=cls)

    @classmethod
    def guess(cls, observations: Floats) -> Self:
        """Return emissions for one state, under which some observations are not improbable."""
        raise ModelError(f"{cls.__name__} emissions cannot be fitted: they have no guess().")

    def statistics(self, observations: Floats, posteriors: Floats) -> Sums:
        """Return named sums over a block of steps, each with a row for each state.

        Parameters
        ----------
        observations : ndarray of shape (T, *shape)
            As for `log_emissions`.
        posteriors : ndarray of shape (T, N)
            The weight of each step in each state.
        """
        raise ModelError(
            f"{type(self).__name__} emissions have no statistics() to be fitted by. "
            'To fit the rest of a model, use refit(x, fixed="emissions").'
        )

    def update(self, statistics: Sums) -> Self:
        """Return the likeliest emissions, given the statistics of all the data added up.

        Every state that it is asked about has some data.
        """
        raise ModelError(
            f"{type(self).__name__} emissions cannot be fitted: they have no update()."
        )

    @classmethod
    def prior(cls, observations: Floats) -> Any:
        """Return the default `EmissionsPrior` of one state, for a family of your own."""
        raise ModelError(
            f"These {cls.__name__} emissions have no conjugate prior. Fit them with HMM.fit, or "
            "choose a family that has one. A family of your own defines prior(observations)."
        )

    # The rest is how the algorithms see a family. Ours override it to use their kernels.

    def _encode(self, raw: Raw) -> Encoded:
        floats = as_floats(raw, self.shape)
        refuse_infinite(floats)
        return floats

    def _encode_checked(self, raw: Raw) -> Encoded:
        """Encode, and make any check that `_encode` leaves to `_tabulate`."""
        return self._encode(raw)

    def _present(self, encoded: Encoded) -> NDArray[np.bool_]:
        """Return whether each step has an observation."""
        seen: NDArray[np.bool_] = ~np.isnan(encoded if encoded.ndim == 1 else encoded[:, 0])
        if encoded.ndim > 1 and not seen.all():
            seen[~seen] = ~np.isnan(encoded[~seen]).all(axis=1)
        return seen

    def _lookup_table(self) -> Floats | None:
        """Return a (K, N) table of log probabilities, if steps are encoded as rows of one."""
        return None

    def _tabulate(self, encoded: Encoded, stride: int) -> Floats:
        """Return the (T, stride) log emissions: 0 for a missing step, -inf for a spare lane."""
        present = self._present(encoded)
        steps = slice(None) if present.all() else present
        logs = np.asarray(self.log_emissions(encoded[steps]), dtype=np.float64)
        if logs.shape != (expected := (int(present.sum()), self.n_states)):
            raise ModelError(
                f"{type(self).__name__}.log_emissions gave shape {logs.shape}, not {expected}: "
                "a row for each step and a column for each state."
            )
        table = pad_rows(np.zeros((len(encoded), self.n_states)), stride)
        table[steps, : self.n_states] = logs
        rule = f"{type(self).__name__}.log_emissions must give a number or -inf."
        refuse_where(~(table < np.inf), table, rule)
        return table

    def _statistics(self, encoded: Encoded, posteriors: Floats) -> Sums:
        from markovx.emissions.family import OCCUPANCY

        present = self._present(encoded)
        weights = posteriors[present]
        return {**self.statistics(encoded[present], weights), OCCUPANCY: weights.sum(axis=0)}

    def _family(self) -> Family[Any]:
        """Return the family that keeps the form of these emissions."""
        return self.family()

    def _arrays(self) -> dict[str, NDArray[Any]]:
        parameters = self._parameters().items()
        return {name: a for name, a in parameters if isinstance(a, np.ndarray) and a.ndim}

    def _for_states(self, states: Names) -> Self:
        """Return these emissions as a model with these states holds them."""
        if self.n_states != len(states):
            raise ModelError(
                f"The emissions have {self.n_states} states, but the transitions have "
                f"{len(states)}. Give the emissions one row for each state."
            )
        return self

    def _parameters(self) -> dict[str, Any]:
        from inspect import signature

        return {name: getattr(self, name) for name in signature(type(self)).parameters}

    def __setattr__(self, name: str, value: object) -> None:
        # A constructor may set each attribute once.
        if name in vars(self) or hasattr(type(self), name):
            super().__setattr__(name, value)
        else:
            vars(self)[name] = value

    def _shown(self) -> dict[str, Any]:
        shown = super()._shown()
        columns = "symbols" if hasattr(self, "symbols") else "features"
        by_rank = {1: ("states",), 2: ("states", columns), 3: ("states", "", "")}
        axes = {name: by_rank.get(getattr(item, "ndim", 0), ()) for name, item in shown.items()}
        return labelled(shown, **axes | {"weights": ("states", ""), "covariances": by_rank[3]})


class BuiltIn(Emissions):
    """A family of ours. Its rows may be labelled, and then an HMM matches them to its states."""

    _states: Names
    _is_labelled: bool

    __setattr__ = Value.__setattr__

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self._states)

    @property
    def states(self) -> Sequence[Hashable] | None:
        """The labels of the rows, or None. An HMM's own emissions follow its order, unlabelled."""
        return self._states.values if self._is_labelled else None

    def log_emissions(self, observations: Any) -> Floats:
        """Return the (T, N) log emissions of one sequence, with 0 for a missing step."""
        data = read_observations(observations, self.shape, self.features)
        if data.is_batch:
            raise DataError("log_emissions takes one sequence, but this is a batch.")
        encoded, table = self._encode(data.sequences(0, 1)), self._lookup_table()
        if table is not None:
            return table[encoded]
        return self._tabulate(encoded, stride_for(self.n_states))[:, : self.n_states].copy()

    def sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> NDArray[Any]:
        """Return an observation for each of `states`, which are positions of shape (T,)."""
        return self._sample(positions(states, self.n_states, "states"), generator_of(rng))

    def _sample(self, states: NDArray[np.int32], rng: np.random.Generator) -> NDArray[Any]:
        return super().sample(states, rng)

    def take(self, states: Sequence[int] | NDArray[np.intp]) -> Self:
        """Return the emissions of the states at these positions, which may repeat."""
        parameters, taken = self._parameters(), positions(states, self.n_states, "states")
        rows = {
            name: parameters[name][taken]
            for name in self._by_state()
            if parameters[name] is not None
        }
        return type(self)(**parameters | rows | {"states": None})

    @abstractmethod
    def _by_state(self) -> tuple[str, ...]:
        """Return the names of the parameters that have a row for each state."""

    def _for_states(self, states: Names) -> Self:
        super()._for_states(states)
        if not self._is_labelled:
            return self
        if set(self._states) != set(states):
            raise ModelError(
                f"The emissions' rows are labelled {list(self._states)[:8]}, but the states are "
                f"{list(states)[:8]}. Give the HMM the same names, with states=."
            )
        return self.take([self._states.index(name) for name in states])

    def _changed(self, *cached: str, **attributes: Any) -> Self:
        """Return an unchecked copy with other attributes, and without what it has `cached`."""
        changed = type(self).__new__(type(self))
        vars(changed).update(vars(self), **attributes)
        for name in cached:
            vars(changed).pop(name, None)
        return changed

    def _name_rows(self, states: Iterable[Hashable] | None, value: Any, what: str) -> None:
        """Set the states from `states`, or else from the rows of the first parameter."""
        labels = row_labels(value) if states is None else states
        self._states = Names(labels, row_count(value, what), "state")
        self._is_labelled = labels is not None
