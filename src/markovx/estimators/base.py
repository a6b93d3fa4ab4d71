"""What the estimators share: an `HMM` that follows their attributes, and the calls on it."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from math import log
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from markovx._core.arguments import (
    generator_of,
    items_of,
    one_of,
    real_number,
    true_or_false,
    whole_number,
)
from markovx._core.em import MAX_ITER, TOLERANCE, Limits
from markovx._core.errors import ConvergenceWarning, DataError
from markovx._core.kinds import is_frame
from markovx._core.progress import progress
from markovx._core.sequences import Sequences
from markovx._kernels.layout import Floats
from markovx.chain.model import MarkovChain
from markovx.emissions.base import Emissions
from markovx.emissions.family import Family, Sums
from markovx.estimators.attributes import Attributes, dirichlet_mode, distributions, prior
from markovx.estimators.monitor import ConvergenceMonitor
from markovx.estimators.starts import find_start
from markovx.hmm.baum_welch import BaumWelch, Updates
from markovx.hmm.model import HMM
from markovx.hmm.statistics import Statistics
from markovx.hmm.training_data import kept_encoded, require_steps

CHAIN_LETTERS = {"s": "startprob_", "t": "transmat_"}


class BaseHMM(BaseEstimator, ABC):  # type: ignore[misc]
    """An HMM as a scikit-learn estimator.

    ``X`` has shape (n_samples, n_features), and `lengths` cuts it into sequences. It may also be
    a list of such arrays, which lets cross-validation split between sequences.

    Parameters
    ----------
    n_components : int
        The number of states.
    startprob_prior, transmat_prior : float or array
        Dirichlet concentrations; 1 is no prior.
    algorithm : {"viterbi", "map"}
        How `decode` and `predict` choose a path.
    random_state : int, RandomState or Generator, optional
    n_iter : int
        The most iterations.
    tol : float, optional
        Stop once the log-likelihood changes by less. By default, 1e-8 for each sample.
    verbose : bool
        Print each iteration on standard error.
    params, init_params : str
        The attributes that `fit` updates, and those that it starts afresh, by their first letters.
    implementation : {"log", "scaling"}
        Has no effect: the kernels are both fast and safe from underflow.

    Attributes
    ----------
    startprob_ : array of shape (n_components,)
    transmat_ : array of shape (n_components, n_components)
    """

    _letters: ClassVar[dict[str, str]]
    """Each attribute by its letter. The third is the one that tells the states apart."""
    _no_prior: ClassVar[dict[str, float] | None] = None
    """The settings under which `_with_prior` changes nothing, if they are known."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        """Keep a subclass's arguments, which scikit-learn wants spelled out in its signature."""
        self.__dict__.update({k: v for k, v in arguments.items() if k not in ("self", "__class__")})

    @cached_property
    def monitor_(self) -> ConvergenceMonitor:
        """The record of the last fit."""
        return self._new_monitor(1)

    @property
    def model_(self) -> HMM:
        """The `markovx.HMM` that the attributes describe. It is rebuilt only when they change."""
        attributes = self._attributes()
        if missing := [name for name in self._letters.values() if name not in attributes]:
            raise NotFittedError(
                f"This {type(self).__name__} has no {', '.join(missing)}. Call fit, or set them."
            )
        # By content, since scripts edit the arrays in place.
        arrays = map(np.asarray, attributes.values())
        key = self._form(), [(a.shape, a.dtype, a.tobytes()) for a in arrays]
        cached: tuple[Any, HMM] | None = self.__dict__.get("_cached")
        if cached is None or cached[0] != key:
            self._cached = cached = key, self._build(attributes)
            self.n_features = self._width(cached[1].emissions)
            for name, value in attributes.items():
                self.__dict__[name] = np.asarray(value)
        return cached[1]

    def fit(self, X: Any, y: Any = None, lengths: Any = None) -> Self:
        """Learn the attributes by Baum-Welch, and return the estimator.

        `lengths` may also come second, where a Pipeline passes None.
        """
        if unknown := set(items_of(self.params, "params")) - set(self._letters):
            raise ValueError(f"params has {sorted(unknown)}, but may have {list(self._letters)}.")
        one_of(self.implementation, ("log", "scaling"), "implementation")
        whole_number(self.n_components, "n_components", least=1)
        self.__dict__.pop("feature_names_in_", None)
        x, given = self._read(X, y if lengths is None else lengths), self._given()
        parts = x if isinstance(x, list) else [x.values if isinstance(x, Sequences) else x]
        family, n_samples = self._family(parts, given), sum(map(len, parts))

        if type(self.monitor_) is ConvergenceMonitor:
            self.monitor_ = self._new_monitor(n_samples)
        self.monitor_.history.clear()
        limits = Limits(self.n_iter, max(self.monitor_.tol, 0) / max(n_samples, 1))
        updates = Updates(family, self._fixed(), 0.0)
        if len(given) == len(self._letters):
            start = self._build(given)
        else:
            start = find_start(self, x, given, updates, limits, _generator(self.random_state))
        model = self._iterate(start, x, updates)

        self.__dict__.update({name: np.array(a) for name, a in self._describe(model).items()})
        self.n_features, self.n_features_in_ = self._width(model.emissions), _n_columns(parts[0])
        if is_frame(X):
            self.feature_names_in_ = np.array(X.columns, dtype=object)
        return self

    def score(self, X: Any, y: Any = None, lengths: Any = None) -> float:
        """Return the log-likelihood of all the sequences. `lengths` may also come second."""
        return _total(self.model_.log_likelihood(self._read(X, y if lengths is None else lengths)))

    def score_samples(self, X: Any, lengths: Any = None) -> tuple[float, Floats]:
        """Return `score` and `predict_proba`."""
        return self.score(X, lengths), self.predict_proba(X, lengths)

    def predict_proba(self, X: Any, lengths: Any = None) -> Floats:
        """Return the posteriors, of shape (n_samples, n_components)."""
        return _flat(self.model_.posteriors(self._read(X, lengths)))

    def decode(
        self, X: Any, lengths: Any = None, algorithm: str | None = None
    ) -> tuple[float, NDArray[np.int32]]:
        """Return the log probability of the paths, and each sample's state on them."""
        model, algorithm = self.model_, algorithm or self.algorithm
        one_of(algorithm, ("viterbi", "map"), "algorithm")
        decoder = model.viterbi if algorithm == "viterbi" else model.posterior_decode
        found = decoder(self._read(X, lengths))
        return _total(found.log_prob), _flat(found.indices)

    def predict(self, X: Any, lengths: Any = None) -> NDArray[np.int32]:
        """Return each sample's state, of shape (n_samples,)."""
        return self.decode(X, lengths)[1]

    def sample(
        self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return a simulated ``X`` and its states, of which the first is `currstate` if given."""
        model = self.model_ if currstate is None else self.model_.replace(initial={currstate: 1})
        rng = _generator(self.random_state if random_state is None else random_state)
        drawn = model.sample(n_samples, rng=rng)
        return drawn.observations.reshape(n_samples, *(model.emissions.shape or [1])), drawn.states

    def aic(self, X: Any, lengths: Any = None) -> float:
        """Return Akaike's information criterion. Lower is better."""
        return 2 * self._n_parameters() - 2 * self.score(X, lengths)

    def bic(self, X: Any, lengths: Any = None) -> float:
        """Return the Bayesian information criterion. Lower is better."""
        n_samples = self.model_._read(self._read(X, lengths)).n_steps
        return log(n_samples) * self._n_parameters() - 2 * self.score(X, lengths)

    def get_stationary_distribution(self) -> Floats:
        """Return the states' long-run probabilities, of shape (n_components,)."""
        if "transmat_" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} has no transmat_. Call fit.")
        n = self.n_components
        return MarkovChain(distributions(self.__dict__, "transmat_", n, n)).stationary()

    def __sklearn_is_fitted__(self) -> bool:
        return len(self._attributes()) == len(self._letters)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_cached"}

    # What a subclass says about its emissions.

    @abstractmethod
    def _emissions(self, attributes: Attributes) -> Emissions:
        """Return the emissions that some attributes describe."""

    @abstractmethod
    def _describe_emissions(self, emissions: Any) -> Attributes:
        """Return the attributes that describe some emissions."""

    @abstractmethod
    def _family(self, parts: list[NDArray[Any]], given: Attributes) -> Family[Any]:
        """Return the family to fit to the rows of X, given the attributes that start the fit."""

    @abstractmethod
    def _n_emission_parameters(self, emissions: Any) -> int:
        """Count the emissions' free parameters."""

    def _with_prior(self, emissions: Any, sums: Sums) -> Sums:
        """Return sums whose likeliest emissions are the posterior mode, given the true sums."""
        return sums

    def _bounded(self, model: HMM) -> HMM:
        """Return a fitted model within the estimator's bounds."""
        return model

    def _width(self, emissions: Any) -> int:
        return int(emissions.shape[0])

    def _form(self) -> Any:
        """Return the settings on which the model depends."""
        return self.n_components

    def _rows(self, X: Any) -> NDArray[Any]:
        """Return X as the emissions read it, without a copy."""
        rows: NDArray[Any] = np.asanyarray(X)
        if rows.ndim not in (1, 2):
            raise DataError(f"X has shape {rows.shape}, but must be (n_samples, n_features).")
        return rows[:, np.newaxis] if rows.ndim == 1 else rows

    def _fixed(self) -> list[str]:
        """Return the parts of the model that `params` leaves out."""
        parts = {"initial": "s", "transitions": "t", "emissions": list(self._letters)[2:]}
        return [part for part, letters in parts.items() if set(letters).isdisjoint(self.params)]

    # The way between attributes and models.

    def _attributes(self) -> dict[str, Any]:
        own = self.__dict__
        return {name: own[name] for name in self._letters.values() if name in own}

    def _build(self, attributes: Attributes) -> HMM:
        n = self.n_components
        initial = distributions(attributes, "startprob_", n)
        transitions = distributions(attributes, "transmat_", n, n)
        return HMM(initial, transitions, self._emissions(attributes))

    def _describe(self, model: HMM) -> dict[str, Any]:
        emissions = self._describe_emissions(model.emissions)
        return {"startprob_": model.initial, "transmat_": model.transitions, **emissions}

    def _given(self) -> Attributes:
        """Return the attributes from which a fit starts."""
        attributes = self._attributes()
        fresh = {self._letters.get(letter) for letter in items_of(self.init_params, "init_params")}
        if "n_features_in_" not in self.__dict__ and (
            lost := [a for a in attributes if a in fresh]
        ):
            warnings.warn(
                f"fit ignores the {', '.join(lost)} that you set, since init_params is "
                f"{self.init_params!r}. To start from them, leave their letters out of it.",
                stacklevel=3,
            )
        return {name: value for name, value in attributes.items() if name not in fresh}

    def _read(self, X: Any, lengths: Any) -> Any:
        if isinstance(X, list) and lengths is None and X and np.ndim(X[0]) == 2:
            return [self._read(part, None) for part in X]
        if "feature_names_in_" in self.__dict__ and is_frame(X):
            names, found = self.feature_names_in_.tolist(), list(X.columns)
            if set(found) != set(names):
                raise DataError(f"X has the columns {found}, but the fit had {names}. Rename them.")
            X = X if found == names else X[names]
        return self._rows(X) if lengths is None else Sequences(self._rows(X), lengths)

    def _n_parameters(self) -> int:
        return self.model_.n_states**2 - 1 + self._n_emission_parameters(self.model_.emissions)

    def _new_monitor(self, n_samples: int) -> ConvergenceMonitor:
        tol = (
            TOLERANCE * n_samples
            if self.tol is None
            else real_number(self.tol, "tol", least=-np.inf, most=np.inf)
        )
        flag = self.verbose > 0 if isinstance(self.verbose, int | np.integer) else self.verbose
        return ConvergenceMonitor(tol, self.n_iter, true_or_false(flag, "verbose"))

    def _iterate(self, model: HMM, x: Any, updates: Updates) -> HMM:
        # Not the usual driver: users may replace the monitor, and priors may be improper, which
        # leaves no objective that has to rise.
        data, monitor = model._read(x), self.monitor_
        require_steps(data, None)
        data = kept_encoded(data, model.emissions) if self.n_iter > 1 else data
        problem, has_priors = BaumWelch(data, None, updates), self._has_priors()
        with progress(None, "Fitting", "iteration") as advance:
            for _ in range(self.n_iter):
                score, statistics = problem.expect(model)
                statistics = self._with_priors(statistics) if has_priors else statistics
                model = self._bounded(problem.maximize(model, statistics))
                monitor.report(score.log_likelihood)
                advance(1)
                if monitor.converged:
                    return model
        if monitor.tol > 0 and self.n_iter > 1:
            warnings.warn(
                f"The fit stopped after n_iter={self.n_iter} iterations, before its gain fell "
                f"below tol={monitor.tol:g}. Raise either; n_iter is {MAX_ITER} by default.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return model

    def _has_priors(self) -> bool:
        if self._no_prior is None:
            return True
        neutral = {"startprob_prior": 1, "transmat_prior": 1, **self._no_prior}
        given = [getattr(self, name) for name in neutral]
        return not all(isinstance(v, int | float) for v in given) or given != [*neutral.values()]

    def _with_priors(self, statistics: Statistics) -> Statistics:
        model, n, sums = statistics.model, self.n_components, statistics.emissions
        starts = dirichlet_mode(statistics.initial, prior(self, "startprob_prior", (n,)))
        moves = prior(self, "transmat_prior", (n, n))[np.asarray(model.transitions) > 0]
        return replace(
            statistics,
            initial=starts * (model.initial > 0),
            transitions=dirichlet_mode(statistics.transitions, moves),
            emissions=self._with_prior(model.emissions, sums) if sums else sums,
        )


def _generator(random_state: Any) -> np.random.Generator:
    if random_state is None or isinstance(random_state, np.random.RandomState):
        random_state = check_random_state(random_state).randint(1 << 31)
    return generator_of(random_state, "random_state")


def _total(logs: Any) -> float:
    return logs if isinstance(logs, float) else float(logs.sum())


def _flat(by_step: Any) -> NDArray[Any]:
    return np.asarray(by_step.values if isinstance(by_step, Sequences) else by_step)


def _n_columns(rows: NDArray[Any]) -> int:
    return int(rows.shape[1]) if rows.ndim > 1 else 1
