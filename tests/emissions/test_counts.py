"""Poisson, Bernoulli and Multinomial: their kernel, their errors and their fits."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import SIZES, random_rows

import markovx as mx
from markovx.emissions import Bernoulli, Multinomial, Poisson
from markovx.reference import counts as reference


def random_case(rng, law, n, d, scale):
    if law == "poisson":
        values = scale * rng.random((n, d)) * (rng.random((n, d)) > 0.2)
        return Poisson(values), values
    if law == "bernoulli":
        values = rng.uniform(-0.2, 1.2, (n, d)).clip(0, 1)
        return Bernoulli(values), values
    values = random_rows(rng, n, d, 0.2)
    return Multinomial(values, trials=scale), values


@pytest.mark.parametrize("law", ["poisson", "bernoulli", "multinomial"])
@pytest.mark.parametrize("scale", [4, 900])
def test_logs_match_the_reference(isa, law, scale):
    rng = np.random.default_rng(0)
    for n, d in zip(SIZES, [3, 1, 2, 5, 4, 9, 2, 3], strict=True):
        emissions, values = random_case(rng, law, n, d, scale)
        x = emissions.sample(rng.integers(n, size=43), rng).astype(float)
        x[20:][rng.random((23, d)) < 0.3] = np.nan
        expected = [[getattr(reference, law)(step, row) for row in values] for step in x]
        assert_allclose(emissions.log_emissions(x), expected, rtol=1e-12, atol=1e-11)


def exact_poisson(count, rate):
    """Stirling's series, in enough digits that nothing cancels."""
    x, rate = Decimal(count), Decimal(rate)
    log_factorial = x * x.ln() - x + (Decimal(2 * np.pi) * x).ln() / 2 + 1 / (12 * x)
    return x * rate.ln() - rate - log_factorial


@pytest.mark.parametrize("count", [1e5, 1e9, 1e15, 2.0**80])
def test_large_counts_lose_no_digits(isa, count):
    rates = [count, count + count**0.5, 0.83 * count, 0.8 * count, 3 * count, 1e-3]
    with localcontext(prec=60):
        expected = [float(exact_poisson(count, rate)) for rate in rates]
        halves = float(2 * exact_poisson(count, count) - exact_poisson(2 * count, 2 * count))
    assert_allclose(Poisson(rates).log_emissions([count])[0], expected, rtol=1e-12)
    assert_allclose(Multinomial([[0.5, 0.5]]).log_emissions([[count, count]]), halves, rtol=1e-12)


@pytest.mark.parametrize(
    ("emissions", "bad"),
    [(Poisson([1.0]), bad) for bad in (-1, 2.5, 1000.5, np.inf, 1e200)]
    + [(Bernoulli([0.5]), bad) for bad in (-1, 0.5, 2)],
)
def test_a_bad_count_is_named_with_its_place(emissions, bad):
    batch = mx.Sequences([[0, 1], [1, 0, 1, 1, 0, bad, 1]])
    with pytest.raises(mx.DataError, match="step 5 of sequence 1"):
        mx.HMM([1], [[1]], emissions).log_likelihood(batch)
    with pytest.raises(mx.DataError, match="step 5 of sequence 1"):
        mx.HMM.fit(batch, 2, type(emissions), rng=0)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Poisson({"a": 1, "b": -1}), "state 'b' is -1"),
        (lambda: Bernoulli([[0.5, 1.5]]), "entry 1 is 1.5"),
        (lambda: Multinomial([[0.5, 0.6]]), "normalize"),
        (lambda: Multinomial([0.5, 0.5]), "a column for each category"),
        (lambda: Multinomial([[0.5, 0.5]]).sample(np.zeros(1, int), None), "trials="),
    ],
)
def test_bad_parameters_are_refused(build, message):
    with pytest.raises(mx.ModelError, match=message):
        build()


@pytest.mark.parametrize(("n_states", "optimum"), [(2, -341.87870), (3, -328.52748)])
def test_earthquakes_reach_the_published_optimum(data, n_states, optimum):
    x = np.loadtxt(data / "hmm/earthquakes.csv", delimiter=",", skiprows=1)[:, -1]
    fit = mx.HMM.fit(x, n_states, Poisson, rng=0)
    assert fit.log_likelihood == pytest.approx(optimum, abs=1e-3)


def test_a_rate_of_zero_is_fitted_and_large_rates_are_told_apart():
    x = np.column_stack([np.zeros(400), np.repeat([1e12, 1e12 + 1e7], 200)])
    x = np.random.default_rng(0).poisson(x)
    rates = mx.HMM.fit(x, 2, Poisson, rng=0).model.emissions.rates
    assert_allclose(rates, [x[:200].mean(axis=0), x[200:].mean(axis=0)], rtol=1e-10)


@pytest.mark.parametrize("family", [Poisson, Multinomial])
def test_rounding_in_a_huge_objective_is_not_taken_for_a_fall(family):
    x = 1e15 * np.random.default_rng(0).integers(2, size=(30, 3))
    fit = mx.HMM.fit(x, 3, family, topology="left-to-right", restarts=2, rng=0)
    assert fit.converged
