"""An HMM as the Bayesian drivers see it: its priors, and its counts under given parameters."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovx._core.bayes import Beliefs, Counted, Values
from markovx._core.dirichlet import Dirichlet
from markovx._core.errors import ModelError
from markovx._core.observations import Observations
from markovx._kernels.layout import Floats, Indices, Layouts
from markovx.emissions.base import Emissions, Encoded
from markovx.emissions.family import Sums
from markovx.hmm.baum_welch import PARTS
from markovx.hmm.counting import count_moves, sum_emissions
from markovx.hmm.engine import Engine, log
from markovx.hmm.learning import Search
from markovx.hmm.model import HMM
from markovx.hmm.sample_paths import draw_paths
from markovx.hmm.statistics import expect
from markovx.hmm.training_data import encoded_chunks
from markovx.priors.base import EmissionsPrior
from markovx.priors.counts import CategoricalPrior
from markovx.priors.defaults import MOST_COUNT, emissions_prior, hyperparameter, require_conjugate

_LEAST_CONCENTRATION = 1e-6


class Prior(dict[str, Any]):
    """The distributions of an HMM's "initial", "transitions" and "emissions"."""

    @classmethod
    def of(cls, search: Search, given: Any) -> Prior:
        """Return the default prior for a search, with the user's choices."""
        given, n = read_prior(given, PARTS), search.n_states
        starts, moves = np.ones(n), np.ones((n, n))
        if search.topology == "left-to-right":
            starts, moves = np.eye(n)[0], np.eye(n) + np.eye(n, k=1)
        return cls(
            initial=read_dirichlet(given.get("initial"), starts, "initial"),
            transitions=read_dirichlet(given.get("transitions"), moves, "transitions"),
            emissions=prior_of_emissions(search, n, given.get("emissions")),
        )

    @property
    def is_exchangeable(self) -> bool:
        """Whether renumbering the states changes nothing, so that their labels mean nothing."""
        starts, moves = self["initial"].concentrations, self["transitions"].concentrations
        stays = np.eye(len(starts), dtype=bool)
        is_even = all((a == a[:1]).all() for a in (starts, moves[stays], moves[~stays]))
        return is_even and self["emissions"]._is_exchangeable()


def read_prior(given: Any, keys: tuple[str, ...]) -> Mapping[str, Any]:
    """Return a user's choice of priors, or raise a ModelError that lists the keys."""
    if given is not None and not (isinstance(given, Mapping) and given.keys() <= set(keys)):
        raise ModelError(
            f"prior is {reprlib.repr(given)}, but must be a dict with any of the keys {list(keys)}."
        )
    return given or {}


def read_dirichlet(given: Any, allowed: Floats, name: str) -> Dirichlet:
    """Return the prior of rows whose possible entries are the 1s of `allowed`.

    By default each row has one pseudo-count in all.
    """
    if given is None:
        return Dirichlet(allowed / np.maximum(allowed.sum(axis=-1, keepdims=True), 1))
    given = given.concentrations if isinstance(given, Dirichlet) else given
    values = hyperparameter(given, allowed.shape, name) * allowed
    valid = (values == 0) | ((values >= _LEAST_CONCENTRATION) & (values <= MOST_COUNT))
    if not valid.all():
        raise ModelError(
            f"The prior's {name} has {values[~valid][0]:g}, but a concentration must be 0 or from "
            f"{_LEAST_CONCENTRATION:g} to {MOST_COUNT:g}."
        )
    if (empty := np.atleast_1d(allowed.any(axis=-1) & ~values.any(axis=-1))).any():
        raise ModelError(
            f"The prior's {name} is 0 all along row {empty.argmax()}. Make an entry positive."
        )
    return Dirichlet(values)


def prior_of_emissions(search: Search, n_states: int, given: Any) -> EmissionsPrior:
    """Return the emissions' prior, once it is known to be conjugate to all the data."""
    prior = emissions_prior(search.pooled, search.sample[0].values, n_states, given)
    for _, encoded in encoded_chunks(search.data, search.pooled._encode):
        require_conjugate(search.pooled, encoded)
    return prior


def sums_along(
    prior: EmissionsPrior,
    emissions: Emissions,
    data: Observations,
    states: NDArray[Any],
    rng: np.random.Generator,
) -> Sums:
    """Return the emissions' statistics for a Gibbs sweep, given the state at every step."""
    if isinstance(prior, CategoricalPrior):  # a count needs no table of steps by states
        n, n_symbols = emissions.n_states, len(prior.form.symbols)
        counts = np.zeros((n_symbols + 1) * n)  # the last code is for missing steps
        for steps, codes in encoded_chunks(data, emissions._encode_checked):
            counts += np.bincount(codes * n + states[steps], minlength=len(counts))
        return {"counts": counts.reshape(-1, n)[:-1]}

    def complete(encoded: Encoded, labels: NDArray[Any]) -> Encoded:
        return prior._completed(emissions, encoded, labels, rng)

    return sum_emissions(emissions, data, None, states.__getitem__, complete=complete)


class Counter:
    """Counts some data under the values of an HMM's three blocks."""

    def __init__(self, data: Observations, weights: Floats | None, pooled: Emissions) -> None:
        self.data, self.weights = data, weights
        self._stand_in = HMM([1.0], [[1.0]], pooled)
        self.n_observations = self.expect_under(self._stand_in).n_observations

    def expect(self, expected: Values) -> Counted:
        """Return the expected counts, given logs for the starts and the moves."""
        engine = _engine(expected["initial"], expected["transitions"], expected["emissions"])
        found = expect(self._stand_in, engine, self.data, self.weights)
        moves = np.zeros((engine.n_states, engine.n_states))
        moves[engine.layouts.sources, engine.layouts.targets] = found.transitions
        statistics = {"initial": found.initial, "transitions": moves, "emissions": found.emissions}
        return Counted(statistics, expected, found.log_likelihood, found.n_observations)

    def expect_under(self, model: HMM) -> Counted:
        """Return the counts that a model expects."""
        moves = model.transitions
        moves = moves if isinstance(moves, np.ndarray) else moves.toarray()
        return self.expect(
            {"initial": log(model.initial), "transitions": log(moves), "emissions": model.emissions}
        )

    def impute(self, prior: EmissionsPrior, values: Values, rng: np.random.Generator) -> Counted:
        """Draw a path for every sequence, and return the counts along them."""
        path, total = self.draw(values, rng)
        statistics = self.along(prior, values["emissions"], path, rng)
        return Counted(statistics, values, total, self.n_observations, path)

    def draw(self, values: Values, rng: np.random.Generator) -> tuple[NDArray[np.int32], float]:
        """Return a random path for every sequence, end to end, and the data's log-likelihood."""
        engine = _engine(log(values["initial"]), log(values["transitions"]), values["emissions"])
        (path,), outcome = draw_paths(engine, self.data, 1, rng)
        return path, outcome.weighted_total()

    def along(
        self, prior: EmissionsPrior, at: Emissions, path: NDArray[Any], rng: np.random.Generator
    ) -> dict[str, Any]:
        """Return each block's statistics along a path."""
        starts, moves = count_moves(self.data, None, path, at.n_states)
        sums = sums_along(prior, at, self.data, path, rng)
        return {"initial": starts, "transitions": moves, "emissions": sums}

    def log_likelihood(self, model: HMM) -> float:
        """Return that of the data under a model."""
        return self.expect_under(model).log_likelihood


def reordered(values: Values, order: Indices) -> Values:
    """Return the parameters of the states at these positions."""
    return {
        "initial": values["initial"][order],
        "transitions": values["transitions"][np.ix_(order, order)],
        "emissions": values["emissions"].take(order),
    }


def reordered_beliefs(beliefs: Mapping[str, Any], order: Indices) -> Beliefs:
    """Return the distributions of the states at these positions."""
    rows = {name: beliefs[name].concentrations for name in ("initial", "transitions")}
    moved = reordered({**beliefs, **rows}, order)
    return {**moved, **{name: Dirichlet(moved[name]) for name in rows}}


def _engine(log_initial: Floats, log_transitions: Floats, emissions: Emissions) -> Engine:
    n, (sources, targets) = len(log_initial), np.nonzero(log_transitions > -np.inf)
    layouts = Layouts(n, sources, targets, log_transitions[sources, targets])
    return Engine(layouts, log_initial, np.zeros(n), emissions)
