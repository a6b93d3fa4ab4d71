"""Estimators whose observations are symbols or counts."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from markovx._core.arguments import whole_number
from markovx._core.em import MAX_ITER
from markovx._core.errors import DataError
from markovx._core.labelled import read_numbers
from markovx.emissions.categorical import Categorical
from markovx.emissions.family import Family, Sums
from markovx.emissions.multinomial import Multinomial
from markovx.emissions.poisson import Poisson
from markovx.estimators.attributes import Attributes, array, dirichlet_mode, distributions, prior
from markovx.estimators.base import CHAIN_LETTERS, BaseHMM
from markovx.hmm.learning import MAX_CELLS


class CategoricalHMM(BaseHMM):
    """An HMM whose X is one column of symbols, numbered from 0. `BaseHMM` has the other arguments.

    Parameters
    ----------
    emissionprob_prior : float or array
        Dirichlet concentrations; 1 is no prior.
    n_features : int, optional
        The number of symbols. If it is None, the first fit sets it.

    Attributes
    ----------
    emissionprob_ : array of shape (n_components, n_features)

    Examples
    --------
    >>> X = [[0], [0], [1], [1]] * 10
    >>> CategoricalHMM(2, random_state=0).fit(X, [4] * 10).predict(X[:4]).tolist()
    [0, 0, 1, 1]
    """

    _letters: ClassVar[dict[str, str]] = {**CHAIN_LETTERS, "e": "emissionprob_"}
    _no_prior: ClassVar[dict[str, float]] = {"emissionprob_prior": 1}

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        *,
        emissionprob_prior: Any = 1.0,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = MAX_ITER,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        super().__init__(locals())

    def _emissions(self, attributes: Attributes) -> Categorical:
        shape = self.n_components, self.n_features
        return Categorical(distributions(attributes, "emissionprob_", *shape))

    def _describe_emissions(self, emissions: Categorical) -> Attributes:
        return {"emissionprob_": emissions.probabilities}

    def _family(self, parts: list[NDArray[Any]], given: Attributes) -> Family[Any]:
        if self.n_features is not None or "emissionprob_" in given:
            count = (
                array(given, "emissionprob_", self.n_components, None).shape[1]
                if self.n_features is None
                else self.n_features
            )
            return Categorical.family(symbols=range(whole_number(count, "n_features", least=1)))
        if parts[0].dtype.kind not in "biuf":
            raise DataError(
                f"X holds {parts[0].dtype}, but symbols are numbered from 0. Encode them, or use "
                "mx.HMM.fit, which takes any symbols."
            )
        largest = max(np.fmax.reduce(part, initial=0) for part in parts)
        if largest * self.n_components > MAX_CELLS:
            raise DataError(f"X holds {largest}, too large a symbol. Number the symbols from 0.")
        return Categorical.family(symbols=range(int(largest) + 1))

    def _with_prior(self, emissions: Categorical, sums: Sums) -> Sums:
        concentrations = prior(self, "emissionprob_prior", sums["counts"].T.shape)
        return {"counts": dirichlet_mode(sums["counts"], concentrations.T)}

    def _n_emission_parameters(self, emissions: Categorical) -> int:
        return emissions.n_states * (len(emissions.symbols) - 1)

    def _width(self, emissions: Categorical) -> int:
        return len(emissions.symbols)

    def _rows(self, X: Any) -> NDArray[Any]:
        return super()._rows(X).reshape(-1)


class MultinomialHMM(BaseHMM):
    """An HMM whose X counts trials by category. `BaseHMM` has the other arguments.

    Parameters
    ----------
    n_trials : int or array, optional
        The sum of each row of X. `sample` needs one number, from here or from the fitted data.

    Attributes
    ----------
    emissionprob_ : array of shape (n_components, n_features)

    Examples
    --------
    >>> X = [[9, 1]] * 10 + [[2, 8]] * 10
    >>> MultinomialHMM(2, random_state=0).fit(X).emissionprob_.round(2).tolist()
    [[0.2, 0.8], [0.9, 0.1]]
    """

    _letters: ClassVar[dict[str, str]] = {**CHAIN_LETTERS, "e": "emissionprob_"}
    _no_prior: ClassVar[dict[str, float]] = {}
    _fitted_trials: int | None = None

    def __init__(
        self,
        n_components: int = 1,
        n_trials: Any = None,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = MAX_ITER,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        super().__init__(locals())

    def sample(
        self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return a simulated ``X`` and its states, of which the first is `currstate` if given."""
        if self._trials() is None:
            raise ValueError(f"n_trials is {self.n_trials!r}, but to sample must be one number.")
        return super().sample(n_samples, random_state, currstate)

    def _trials(self) -> int | None:
        return self._fitted_trials if self.n_trials is None else _sole(self.n_trials)

    def _form(self) -> Any:
        return self.n_components, self._trials()

    def _emissions(self, attributes: Attributes) -> Multinomial:
        probabilities = distributions(attributes, "emissionprob_", self.n_components, None)
        return Multinomial(probabilities, trials=self._trials())

    def _describe_emissions(self, emissions: Multinomial) -> Attributes:
        return {"emissionprob_": emissions.probabilities}

    def _family(self, parts: list[NDArray[Any]], given: Attributes) -> Family[Any]:
        totals = np.concatenate([part.sum(axis=1) for part in parts])
        if (
            self.n_trials is not None
            and (wrong := np.abs(totals - read_numbers(self.n_trials, "n_trials")) > 0).any()
        ):
            i = int(wrong.argmax())
            raise DataError(f"Row {i} of X sums to {totals[i]}, not to n_trials. Leave that None.")
        self._fitted_trials = _sole(totals[np.isfinite(totals)])
        return Multinomial.family()

    def _n_emission_parameters(self, emissions: Multinomial) -> int:
        return emissions.probabilities.size - emissions.n_states


class PoissonHMM(BaseHMM):
    """An HMM whose X holds independent Poisson counts. `BaseHMM` has the other arguments.

    Parameters
    ----------
    lambdas_prior, lambdas_weight : float or array
        Events and samples that are added to those of the data. A state whose mean is m gets the
        rate ``(lambdas_prior + n_samples * m) / (lambdas_weight + n_samples)``.

    Attributes
    ----------
    lambdas_ : array of shape (n_components, n_features)

    Examples
    --------
    >>> X = [[1]] * 10 + [[30]] * 10
    >>> PoissonHMM(2, random_state=0).fit(X).lambdas_.round(2).tolist()
    [[1.0], [30.0]]
    """

    _letters: ClassVar[dict[str, str]] = {**CHAIN_LETTERS, "l": "lambdas_"}
    _no_prior: ClassVar[dict[str, float]] = {"lambdas_prior": 0, "lambdas_weight": 0}

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        lambdas_prior: Any = 0.0,
        lambdas_weight: Any = 0.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = MAX_ITER,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stl",
        init_params: str = "stl",
        implementation: str = "log",
    ) -> None:
        super().__init__(locals())

    def _emissions(self, attributes: Attributes) -> Poisson:
        return Poisson(array(attributes, "lambdas_", self.n_components, None))

    def _describe_emissions(self, emissions: Poisson) -> Attributes:
        return {"lambdas_": emissions._matrix}

    def _family(self, parts: list[NDArray[Any]], given: Attributes) -> Family[Any]:
        return Poisson.family()

    def _with_prior(self, emissions: Poisson, sums: Sums) -> Sums:
        mass = sums["mass"]
        shares = mass / np.maximum(mass.sum(axis=0), 1)
        return {
            "mass": mass + shares * prior(self, "lambdas_weight", mass.shape),
            "counts": sums["counts"] + shares * prior(self, "lambdas_prior", mass.shape),
        }

    def _n_emission_parameters(self, emissions: Poisson) -> int:
        return emissions.rates.size


def _sole(numbers: Any) -> int | None:
    """Return the number that all of these are, if there is one."""
    return int(np.max(numbers)) if np.size(numbers) and np.min(numbers) == np.max(numbers) else None
