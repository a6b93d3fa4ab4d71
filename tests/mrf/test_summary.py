import numpy as np
import pytest
from lattices import all_states, exact_distribution
from scipy.signal import lfilter

import markovx as mx
from markovx.mrf.summary import QUANTITIES, Estimate, estimate, summarize


def autoregressive(rho, shape):
    noise = np.random.default_rng(0).normal(0, np.sqrt(1 - rho**2), shape)
    return lfilter([1], [1, -rho], noise)


@pytest.mark.parametrize("rho", [0, 0.5, 0.95])
def test_the_autocorrelation_time(rho):
    found, time = estimate(autoregressive(rho, (2, 100_000))), (1 + rho) / (1 - rho) / 2
    assert found.time == pytest.approx(time, rel=0.1)
    assert found.error == pytest.approx(np.sqrt(2 * time / 200_000), rel=0.06)


def test_error_bars_have_the_size_of_the_true_errors():
    model = mx.Ising((3, 4), 0.4, True)
    states, p, n = all_states(model), exact_distribution(model), 12
    e, m = model.energy(states) / n, abs(states.mean(axis=(1, 2)))
    heat, chi = 0.16 * n * (p @ e**2 - (p @ e) ** 2), 0.4 * n * (p @ m**2 - (p @ m) ** 2)
    exact = [p @ e, p @ m, heat, chi, 1 - p @ m**4 / (3 * (p @ m**2) ** 2)]
    summaries = [model.sample(5000, rng=seed).summary() for seed in range(150)]
    for name, truth in zip(QUANTITIES, exact, strict=True):
        z = np.array([(getattr(s, name).value - truth) / getattr(s, name).error for s in summaries])
        assert abs(z.mean()) < 0.3, name
        assert 0.8 < z.std() < 1.2, name


def test_the_warm_up_is_dropped():
    series = autoregressive(0.5, (1, 5000)) + 50 * np.exp(-np.arange(5000) / 100)
    summary = summarize(series, series, 1, 1)
    assert 400 < summary.warm_up < 2000
    assert abs(summary.energy.value) < 3 * summary.energy.error


@pytest.mark.parametrize(
    ("model", "options", "reason"),
    [
        (mx.Ising((64, 64), 0.44, True), {"sweeps": 2000}, "independent samples|drifting"),
        (mx.Ising((256, 256), 0.7, True), {"sweeps": 500, "start": "random"}, "drifting"),
        (mx.Ising((8, 8), 0.2, True), {"sweeps": 1}, "independent samples"),
        (mx.Ising((8, 8), 9, True), {"sweeps": 1000}, "stuck"),
    ],
)
def test_a_short_run_says_so(model, options, reason):
    with pytest.warns(mx.ConvergenceWarning, match=reason):
        summary = model.sample(**options, rng=0).summary()
    assert not summary.converged
    assert "too short to trust" in str(summary)
    assert "nan" not in str(summary)


def test_chains_in_different_valleys_are_doubted():
    start = np.ones((2, 32, 32)) * [[[1]], [[-1]]]
    run = mx.Ising((32, 32), 0.7, True, field=0.02).sample(3000, start=start, chains=2, rng=0)
    with pytest.warns(mx.ConvergenceWarning):
        assert not run.summary().converged


def test_only_the_last_temperature_counts():
    model = mx.Ising((16, 16), 0.25, True)
    extended = model.sample(3000, schedule=np.full(3000, 0.6), rng=0).extend(3000).summary()
    assert extended.beta == 0.25
    assert extended.energy.value == pytest.approx(-0.557, abs=0.01)


def test_an_estimate_shows_two_digits_of_its_error():
    assert str(Estimate(-1.41421356, 0.00123, 1)) == "-1.4142 +- 0.0012"
