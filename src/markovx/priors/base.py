"""What Bayesian learning asks of a distribution over emissions, ours and users' alike."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import generator_of, positions, require
from markovx._core.dirichlet import shape_divergence
from markovx._core.errors import ModelError
from markovx._core.labelled import read_numbers
from markovx._core.notebook import Shown
from markovx._kernels.layout import Floats, Indices
from markovx.emissions.base import Emissions, Encoded
from markovx.emissions.family import Sums
from markovx.priors.expected import Expected, Rescored

Kind = TypeVar("Kind", bound=Emissions)


class EmissionsPrior(Shown, ABC):
    """A distribution of every state's emission parameters. Subclass it for a family of your own.

    Each array among its attributes has a row for each state. The family's `Emissions.prior`
    returns the default one.

    Examples
    --------
    >>> import markovx as mx
    >>> fit = mx.HMM.fit_variational([0, 1, 0, 9, 12, 11] * 20, 2, mx.emissions.Poisson, rng=0)
    >>> fit.posterior["emissions"].mean().rates.round(1).tolist()
    [0.3, 10.7]
    """

    @abstractmethod
    def updated(self, statistics: Sums, at: Emissions) -> Self:
        """Return the posterior, given the sums of ``at.statistics``. A state may have no data."""

    @abstractmethod
    def mean(self) -> Emissions:
        """Return the emissions that stand for this distribution."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Emissions:
        """Return random emissions."""

    @abstractmethod
    def expected_log_emissions(self, observations: Floats) -> Floats:
        """Return the expectation of `Emissions.log_emissions`, of shape (T, N)."""

    @abstractmethod
    def divergence(self, prior: Self) -> float:
        """Return the Kullback-Leibler divergence from `prior`, summed over the states."""

    def expected(self) -> Emissions:
        """Return stand-in emissions whose logs are the expected ones. They do not sum to 1."""
        return Rescored(self.mean(), self.expected_log_emissions)

    def take(self, states: Sequence[int] | Indices) -> Self:
        """Return the distribution of the states at these positions, which may repeat."""
        arrays = self._by_state().items()
        return self._with(**{name: a[positions(states, len(a), "states")] for name, a in arrays})

    # The rest is how the algorithms see a prior.

    def _shown(self) -> dict[str, Any]:
        return {name: a for name, a in vars(self).items() if name != "form" and name[0] != "_"}

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {name: a for name, a in vars(self).items() if isinstance(a, np.ndarray) and a.ndim}

    def _by_state(self) -> dict[str, NDArray[Any]]:
        return self._arrays()

    def _with(self, **changes: Any) -> Self:
        changed = copy(self)
        vars(changed).update(changes)
        return changed

    def _is_exchangeable(self) -> bool:
        """Return whether all the states have the same distribution."""
        return all((array == array[:1]).all() for array in self._by_state().values())

    def _check(self) -> None:
        """Raise a ModelError unless the hyperparameters, which are finite, are in range."""

    def _completed(
        self, at: Emissions, encoded: Encoded, states: NDArray[Any], rng: np.random.Generator
    ) -> Encoded:
        """Return steps in which any gap that would spoil conjugacy is filled with a draw."""
        return encoded


class CheckedPrior(EmissionsPrior):
    """The calls of our own priors, which check their arguments."""

    def updated(self, statistics: Sums, at: Emissions) -> Self:
        """Return the posterior, given the sums of ``at.statistics``. A state may have no data."""
        require(statistics, Mapping, "statistics", "a dict, such as Statistics.emissions")
        if not self._fits(at):
            raise ModelError("at must be emissions of the kind and the size of the prior's mean().")
        sums = {
            k: a if type(a) is np.ndarray else read_numbers(a, k) for k, a in statistics.items()
        }
        try:
            return self._updated(sums, at)
        except (LookupError, ValueError) as error:
            raise ModelError("statistics must be the sums of at's family.") from error

    def draw(self, rng: np.random.Generator) -> Emissions:
        """Return random emissions."""
        return self._draw(generator_of(rng))

    def divergence(self, prior: Self) -> float:
        """Return the Kullback-Leibler divergence from `prior`, summed over the states."""
        require(prior, type(self), "prior", f"another {type(self).__name__}")
        return self._divergence(prior)

    def expected_log_emissions(self, observations: Any) -> Floats:
        """Return the expectation of `Emissions.log_emissions`, of shape (T, N)."""
        return self.expected().log_emissions(observations)

    @abstractmethod
    def _fits(self, at: Emissions) -> bool:
        """Return whether statistics under these emissions are of the prior's form."""

    @abstractmethod
    def _updated(self, statistics: Sums, at: Emissions) -> Self: ...

    @abstractmethod
    def _draw(self, rng: np.random.Generator) -> Emissions: ...

    @abstractmethod
    def _divergence(self, prior: Self) -> float: ...


@dataclass(frozen=True, eq=False)
class BuiltInPrior(CheckedPrior, Generic[Kind]):
    """A prior of ours. `form` is emissions with the right states, symbols and features."""

    form: Kind = field(repr=False)

    def __post_init__(self) -> None:
        vars(self).update({k: read_numbers(a, k) for k, a in vars(self).items() if k != "form"})

    @abstractmethod
    def expected(self) -> Expected:
        """Return stand-in emissions whose logs are the expected ones. They do not sum to 1."""

    def take(self, states: Sequence[int] | Indices) -> Self:
        """Return the distribution of the states at these positions, which may repeat."""
        return super().take(states)._with(form=self.form.take(states))

    def _fits(self, at: Emissions) -> bool:
        base, form = at.base if isinstance(at, Expected) else at, self.form
        return isinstance(base, type(form)) and (at.n_states, at.shape) == (
            form.n_states,
            form.shape,
        )

    def _check(self) -> None:
        for name, array in self._arrays().items():
            if name not in ("means", "covariances") and not (array > 0).all():
                raise ModelError(f"The prior's {name} has {array.min():g}, but must be positive.")

    def _emissions(self, **changes: Any) -> Kind:
        return type(self.form)(**self.form._parameters() | changes)


def gamma_divergence(shape: Floats, rate: Floats, shape0: Floats, rate0: Floats) -> float:
    """Return the summed Kullback-Leibler divergences of gamma distributions from others."""
    of_rates = shape0 * np.log(rate / rate0) + shape * (rate0 / rate)
    return float((shape_divergence(shape, shape0) + of_rates).sum())
