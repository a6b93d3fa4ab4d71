"""Bayesian learning, beside bayesian-hmm and hmmlearn's variational classes."""

import logging
import random
import time
from functools import partial

import numpy as np
import pytest
from bayes_cases import separated
from hmmlearn import vhmm

import markovx as mx
from harness import machine
from markovx._core.bayes import posterior_of
from markovx._core.gibbs import Schedule
from markovx._core.variational import Variational
from markovx.emissions import Gaussian
from markovx.hierarchy.hdp.sampler import Hyperpriors, Sampler
from markovx.hmm.bayesian import Counter, prior_of_emissions
from markovx.hmm.learning import Search

SWEEPS = 200


def simulate(kind, n_states, length):
    model = separated(kind, n_states, True, np.random.default_rng(7))
    return model, model.sample(length, rng=7).observations


def sweep_of_bayesian_hmm(x, n_states):
    """Return the seconds of its fastest sweep among the first few, from `n_states` states."""
    bayesian_hmm = pytest.importorskip("bayesian_hmm")
    np.random.seed(0)  # noqa: NPY002
    random.seed(0)
    peer, times = bayesian_hmm.HDPHMM([x.tolist()], sticky=True), []
    peer.initialise(k=n_states)
    for _ in range(3):
        began = time.perf_counter()
        peer.mcmc(n=1, burn_in=1, ncores=1, verbose=False)
        times.append(time.perf_counter() - began)
    return min(times)


@pytest.mark.parametrize("n_states", [3, 5, 12])
def test_hdp_sweep(row, n_states):
    """A sweep of the sticky HDP-HMM over 10,000 symbols."""
    truth, x = simulate("categorical", n_states, 10_000)
    fit = mx.HDPHMM.fit(x, type(truth.emissions), samples=1, burn_in=0, rng=0)
    assert fit.model.n_states == n_states
    assert fit.log_likelihood > truth.log_likelihood(x)
    search, rng = (
        Search(x, 1, truth.emissions.family(), "ergodic", None, None),
        np.random.default_rng(0),
    )
    counter = Counter(search.data, None, search.pooled)
    sampler = Sampler(counter, prior_of_emissions(search, 1, None), Hyperpriors())
    sweeps = partial(Schedule(1, SWEEPS, 1).burnt_in, sampler.sweep, rng=rng)
    state = sweeps(sampler.start(fit.model._parameters(), rng))
    row.ours(lambda: sweeps(state), units=SWEEPS, unit="sweep")
    row.record_peer("bayesian-hmm", sweep_of_bayesian_hmm(x, n_states), units=1)
    row.expect_speedup(200)


def test_default_hdp_fit(row):
    """A default HDP-HMM fit of 10,000 Gaussian steps."""
    x = simulate("gaussian", 5, 10_000)[1]
    assert row.ours(lambda: mx.HDPHMM.fit(x, Gaussian, rng=0), unit="fit").model.n_states == 5


FITS = {
    "hdp": lambda x: mx.HDPHMM.fit(x, Gaussian, samples=19, burn_in=20, rng=0),
    "gibbs": lambda x: mx.HMM.fit_gibbs(x, 5, Gaussian, samples=19, burn_in=20, rng=0),
    "variational": lambda x: mx.HMM.fit_variational(x, 5, Gaussian, rng=0),
}


@pytest.mark.parametrize("method", FITS)
def test_ten_times_the_length(row, method):
    """HDP, Gibbs and variational fits at ten times the length."""
    truth, x = simulate("gaussian", 5, 100_000)
    fit = row.ours(lambda: FITS[method](x), units=len(x), unit="step")
    assert fit.model.emissions.means == pytest.approx(truth.emissions.means, abs=0.1)
    short = machine.best_time(lambda: FITS[method](x[:10_000]))
    row.expect_at_most(row.figures()["ours"] * len(x) / short, 13, "times the time of a tenth")


@pytest.mark.parametrize("n_states", [4, 16])
@pytest.mark.parametrize("kind", ["categorical", "gaussian"])
def test_variational_iteration(row, kind, n_states):
    """A variational iteration, {kind}, 4 and 16 states.

    Both sides go on from one posterior, under one prior, and must reach the same bound.
    """
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    truth = separated(kind, n_states, True, np.random.default_rng(7))
    x, iterations = truth.sample(200, count=250, rng=7).observations, 5
    start = mx.HMM.fit_variational(
        mx.Sequences(x[:20]), n_states, type(truth.emissions), restarts=1, max_iter=0, rng=0
    )
    prior, counter = start.prior, Counter(truth._read(x), None, truth.emissions.take([0]))
    problem = Variational(prior, counter.expect)

    def ours():
        posterior = start.posterior
        for _ in range(iterations):
            score, counted = problem.expect(posterior)
            posterior = posterior_of(prior, counted)
        return score.objective

    def theirs():
        make = vhmm.VariationalGaussianHMM if kind == "gaussian" else vhmm.VariationalCategoricalHMM
        peer = make(n_states, n_iter=iterations, tol=-1, init_params="", implementation="scaling")
        for side, beliefs in [("prior_", prior), ("posterior_", start.posterior)]:
            for name, value in in_hmmlearn_terms(beliefs).items():
                setattr(peer, f"{name}_{side}", value.copy())
        return peer.fit(x.reshape(-1, 1), [200] * len(x)).monitor_.history[-1]

    bound = row.ours(ours, units=x.size * iterations, unit="step")
    left_out = (kind == "gaussian") * x.size * np.log(2 * np.pi) / 2  # of the peer's bound
    assert bound + left_out == pytest.approx(row.peer("hmmlearn", theirs), rel=1e-8)
    row.expect_speedup(2)


def in_hmmlearn_terms(beliefs):
    emissions = beliefs["emissions"]
    terms = {
        "startprob": beliefs["initial"].concentrations,
        "transmat": beliefs["transitions"].concentrations,
    }
    if isinstance(emissions, mx.priors.CategoricalPrior):
        return terms | {"emissionprob": emissions.concentrations}
    return terms | {
        "means": emissions.means,
        "beta": emissions.weights[:, 0],
        "dof": emissions.degrees[:, 0],
        "scale": (emissions.degrees * emissions.variances)[..., np.newaxis],
    }
