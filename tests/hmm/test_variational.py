from itertools import product

import numpy as np
import pytest
from bayes_cases import EMISSIONS, family_of, model_of, numbers_of, prior_of
from scipy.special import gammaln, logsumexp

import markovx as mx
from markovx.emissions import Categorical, Gaussian, GaussianMixture, Multinomial, Poisson
from markovx.hmm import variational


def log_polya(concentrations, counts):
    totals = concentrations.sum(axis=-1)
    by_row = gammaln(totals) - gammaln(totals + counts.sum(axis=-1))
    return by_row.sum() + (gammaln(concentrations + counts) - gammaln(concentrations)).sum()


def log_evidence(x, prior):
    """Sum over all paths, with the parameters integrated out."""
    terms = []
    for path in product(range(2), repeat=len(x)):
        counts = {name: np.zeros_like(block.concentrations) for name, block in prior.items()}
        counts["initial"][path[0]] = 1
        np.add.at(counts["transitions"], (path[:-1], path[1:]), 1)
        np.add.at(counts["emissions"], (path, x), 1)
        terms.append(sum(log_polya(prior[name].concentrations, counts[name]) for name in prior))
    return logsumexp(terms)


def test_the_bound_is_below_the_exact_evidence_and_meets_it_when_the_path_is_certain():
    x = [0, 0, 0, 1, 1, 0, 1, 1]
    vague = mx.HMM.fit_variational(x, 2, Categorical, rng=0)
    assert 0 < log_evidence(x, vague.prior) - vague.lower_bound < 3
    sure = {"emissions": {"concentrations": [[5, 1e-6], [1e-6, 5]]}}
    firm = mx.HMM.fit_variational(x, 2, Categorical, prior=sure, rng=0)
    assert firm.lower_bound == pytest.approx(log_evidence(x, firm.prior), abs=1e-4)


@pytest.mark.parametrize("kind", EMISSIONS)
def test_one_states_bound_is_the_evidence_found_by_drawing_from_the_prior(kind):
    prior, rng = prior_of(kind, 1), np.random.default_rng(0)
    x = prior.mean().sample(np.zeros(3, np.int32), rng)
    family = Categorical.family(symbols="abc") if kind == "categorical" else family_of(kind)
    if kind == "independent":
        x[:, 0] = [0, 1, 1]
    fit = mx.HMM.fit_variational(x, 1, family, prior={"emissions": prior})
    many = [prior.draw(rng) for _ in range(2000)] if kind == "tied" else None
    many = many or [prior.take([0] * 1000).draw(rng) for _ in range(20)]
    logs = np.concatenate([draw.log_emissions(x).sum(axis=0) for draw in many])
    exact = logsumexp(logs) - np.log(len(logs))
    assert fit.lower_bound == pytest.approx(exact, abs=0.1 if kind == "tied" else 0.05)


@pytest.mark.parametrize("kind", EMISSIONS)
def test_the_bound_never_falls_and_the_truth_is_found(kind, monkeypatch):
    truth, bounds = model_of(kind), []
    x = truth.sample(3000, rng=0).observations
    if kind != "categorical":
        x = x.astype(float)
        x[::7] = np.nan
        if x.ndim == 2 and kind != "multinomial":
            x[::5, -1] = np.nan

    class Watched(variational.Variational):  # the history alone would hide a small fall
        def expect(self, model):
            score, counted = super().expect(model)
            bounds.append(score.objective)
            return score, counted

    monkeypatch.setattr(variational, "Variational", Watched)
    fit = mx.HMM.fit_variational(x, 2, family_of(kind), restarts=1, rng=0)
    assert np.diff(bounds).min() > -1e-8
    assert fit.lower_bound == fit.history[-1] < fit.log_likelihood
    assert fit.log_likelihood == pytest.approx(fit.model.log_likelihood(x))
    assert numbers_of(fit.model.emissions) == pytest.approx(numbers_of(truth.emissions), abs=0.25)
    assert fit.posterior["transitions"].mean() == pytest.approx(truth.transitions, abs=0.05)


@pytest.mark.parametrize("kind", ["diagonal", "full"])
def test_units_do_not_matter(kind):
    x, scales = model_of(kind).sample(300, rng=0).observations, np.array([1e-6, 1e3])
    plain, other = (
        mx.HMM.fit_variational(data, 2, family_of(kind), rng=0) for data in (x, (x + 1e6) * scales)
    )
    assert other.model.emissions.means / scales - 1e6 == pytest.approx(
        plain.model.emissions.means, abs=1e-4
    )
    assert other.lower_bound + 300 * np.log(scales).sum() == pytest.approx(plain.lower_bound)


def test_states_far_apart_keep_their_own_variances():
    x = np.random.default_rng(0).normal(np.repeat([0, 1e5, 3e5], 300))
    fit = mx.HMM.fit_variational(x, 3, Gaussian, rng=0)
    assert fit.model.emissions.variances == pytest.approx(1, abs=0.2)


def test_huge_counts_do_not_round_the_bound_away():
    x = np.random.default_rng(0).poisson(np.repeat([1e12, 2e12], 50))
    fit = mx.HMM.fit_variational(x, 3, Poisson, restarts=2, rng=0)
    assert -100 < fit.lower_bound - fit.log_likelihood < 0


def test_a_posterior_is_the_next_prior_and_weights_repeat_sequences():
    x = np.random.default_rng(0).poisson(np.tile(np.repeat([1, 60], 10), (2, 1))).tolist()
    batch = mx.Sequences(x)
    first = mx.HMM.fit_variational(x[0], 2, Poisson, rng=0)
    second = mx.HMM.fit_variational(x[1], 2, Poisson, prior=first.posterior, rng=0)
    both = mx.HMM.fit_variational(batch, 2, Poisson, prior=first.prior, rng=0)
    assert first.lower_bound + second.lower_bound == pytest.approx(both.lower_bound)
    twice = mx.HMM.fit_variational(batch, 2, Poisson, prior=first.prior, weights=[2, 0], rng=0)
    assert twice.posterior["emissions"].steps - first.prior["emissions"].steps == pytest.approx(20)


def test_zeros_and_the_order_of_a_prior_are_kept():
    x = np.random.default_rng(0).normal(np.repeat([9, 0, 4], 40))
    ordered = mx.HMM.fit_variational(x, 3, Gaussian, topology="left-to-right", rng=0).model
    assert np.count_nonzero(ordered.transitions) == 5
    prior = {"emissions": {"means": [4, 9, 0], "weights": 1}}
    named = mx.HMM.fit_variational(x, 3, Gaussian, prior=prior, rng=0).model
    assert ordered.emissions.means == pytest.approx([9, 0, 4], abs=0.5)
    assert named.emissions.means == pytest.approx([4, 9, 0], abs=0.5)


@pytest.mark.parametrize(
    ("family", "prior", "message"),
    [
        (GaussianMixture.family(components=2), None, "GaussianMixture emissions have no conjugate"),
        (Gaussian, 1.0, r"prior is 1.0, but must be a dict"),
        (Gaussian, {"transitions": -1}, "transitions has -1, but"),
        (Gaussian, {"transitions": [[1, 1], [0, 0]]}, "0 all along row 1"),
        (Gaussian, {"initial": [1, 1, 1]}, r"shape \(3,\), which does not fit \(2,\)"),
        (Gaussian, {"emissions": {"mean": 0}}, "any of the keys.*'means'"),
        (Gaussian, {"emissions": {"means": np.nan}}, "means has nan"),
        (Gaussian, {"emissions": {"variances": 0}}, "variances has 0, but must be positive"),
        (Gaussian.family(covariance="full"), {"emissions": {"degrees": 1}}, "must be above 1"),
        (Gaussian, {"emissions": {"degrees": 1e15}}, r"degrees has 1e\+15, but must be at most"),
        (Gaussian, {"emissions": {"means": 1e200}}, "too far from the data's mean"),
        (Gaussian.family(covariance="full"), {"emissions": {"means": 1e12}}, "too far from"),
        (Gaussian, {"emissions": prior_of("full")}, "prior is for .*covariances"),
        (Gaussian, {"emissions": prior_of("diagonal", 3)}, "has 3 states"),
    ],
)
def test_a_bad_prior_is_named(family, prior, message):
    x = model_of("diagonal").sample(30, rng=0).observations
    with pytest.raises(mx.ModelError, match=message):
        mx.HMM.fit_variational(x, 2, family, prior=prior)


def test_a_multinomial_step_that_is_partly_missing_is_refused():
    with pytest.raises(mx.DataError, match="misses some of its counts"):
        mx.HMM.fit_variational(np.array([[1, 2, 0], [np.nan, 1, 1]]), 2, Multinomial)
