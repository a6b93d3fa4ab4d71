from decimal import Decimal, localcontext

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from support import SIZES, dense

import markovx as mx
from markovx.ctmc.implicit import step_implicitly
from markovx.ctmc.question import Question
from markovx.ctmc.squaring import square
from markovx.ctmc.uniformization import uniformize

METHODS = {
    "uniformization": lambda question: uniformize(question, np.inf),
    "squaring": square,
    "implicit": lambda question: step_implicitly(question, np.inf),
}


def ask(model, start, times, discount_rate=None, tolerance=1e-30):
    moves, times = model._generator.moves, np.array(times, dtype=float)
    return Question(moves, model.exit_rates, start, times, discount_rate, tolerance)


@pytest.mark.parametrize("structure", ["dense", "banded", "sparse"])
@pytest.mark.parametrize("n", SIZES[1:])
def test_kernel_matches_the_reference(isa, random_ctmc, n, structure):
    model = random_ctmc(np.random.default_rng(n), n, structure)
    start, generator = np.eye(n)[model.exit_rates.argmax()], dense(model.generator).tolist()
    expected = [mx.reference.ctmc.distribution(generator, start.tolist(), t) for t in (0.01, 0.7)]
    found = uniformize(ask(model, start, [0.01, 0.7]), np.inf)
    assert_allclose(found.rows, expected, rtol=1e-11, atol=1e-29)


def test_reference_matches_the_matrix_exponential(random_ctmc):
    generator = random_ctmc(np.random.default_rng(0), 5).generator
    found = mx.reference.ctmc.distribution(generator.tolist(), [0, 1, 0, 0, 0], 1.3)
    assert_allclose(found, scipy.linalg.expm(1.3 * generator)[1], rtol=1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("discount_rate", [None, 0.0, 0.4, 300.0])
def test_each_method_matches_the_matrix_exponential(random_ctmc, method, discount_rate):
    rng, n, times = np.random.default_rng(1), 21, [1e-9, 0.3, 0.31, 2.0, 45.0]
    model, start = random_ctmc(rng, n, "banded"), rng.dirichlet(np.ones(n))
    block = np.zeros((2 * n, 2 * n))
    block[:n] = np.hstack([dense(model.generator) - (discount_rate or 0) * np.eye(n), np.eye(n)])
    part = slice(0, n) if discount_rate is None else slice(n, None)
    expected = [start @ scipy.linalg.expm(block * t)[:n, part] for t in times]
    found = METHODS[method](ask(model, start, times, discount_rate))
    assert_allclose(found.rows, expected, rtol=1e-9)


@given(
    seed=st.integers(0, 999),
    n=st.integers(2, 7),
    t=st.floats(0.01, 5),
    structure=st.sampled_from(["dense", "banded", "sparse"]),
)
def test_kolmogorov_equations(random_ctmc, seed, n, t, structure):
    model, h = random_ctmc(np.random.default_rng(seed), n, structure), 1e-5
    before, now, after, twice = model.transition_matrix([t - h, t, t + h, 2 * t])
    slope, generator = (after - before) / (2 * h), dense(model.generator)
    assert_allclose(slope, now @ generator, atol=1e-6, err_msg="forward")
    assert_allclose(slope, generator @ now, atol=1e-6, err_msg="backward")
    assert_allclose(now @ now, twice, atol=1e-14)
    assert_allclose(model.distribution(t, start=0), now[0], atol=1e-14)
    assert_allclose(model.occupancy(t, start=0) @ generator, now[0] - np.eye(n)[0], atol=1e-12)


@pytest.mark.parametrize("n", [25, 90], ids=["dense steps", "sparse steps"])
def test_every_entry_of_a_transition_matrix_is_accurate(n):
    births = mx.CTMC.from_rates(np.eye(n, k=1))
    expected = scipy.stats.poisson.pmf(np.arange(n - 1), 3)
    assert_allclose(births.transition_matrix(3)[0, :-1], expected, rtol=1e-12, atol=1e-30)


def test_decay_chains():
    distinct = mx.CTMC.from_rates({("a", "b"): 1, ("b", "c"): 2})
    expected = [0.3678794412, 0.2325441579, 0.3995764009]
    assert_allclose(distinct.distribution(1, start="a"), expected, atol=1e-10)
    equal, t = mx.CTMC.from_rates({("a", "b"): 1, ("b", "c"): 1}), np.array([0.1, 1, 30])
    assert_allclose(equal.distribution(t, start="a")[:, 1], t * np.exp(-t), rtol=1e-13)


def bateman(rates, t):
    """The share in the last of a line of nuclides with these decay constants."""
    with localcontext(prec=200):
        rates, total = [Decimal(rate) for rate in rates], 0
        for k, rate in enumerate(rates):
            others = np.prod([other - rate for other in rates[:k] + rates[k + 1 :]] or [Decimal(1)])
            total += (-rate * Decimal(t)).exp() / others
        return float(total * np.prod(rates[:-1] or [Decimal(1)]))


def test_thorium_series_follows_bateman():
    model, times = mx.examples.thorium_series(), [1e-3, 1.0, 100.0, 1e6, 1.4e10, 1e12]
    rates, shares = model.exit_rates[:10], [1] * 9 + [0.6406]
    expected = [[shares[k] * bateman(rates[: k + 1], t) for k in range(10)] for t in times]
    found = model.transient(times)
    assert found.method == "squaring"
    assert_allclose(found.probabilities[:, :10], expected, rtol=1e-12)


def test_a_fast_pair_with_a_slow_leak():
    model = mx.CTMC.from_rates({(0, 1): 1e12, (1, 0): 1e12, (1, 2): 2e-12})
    assert_allclose(model.survival([1e12, 3e13], 2, start=0), np.exp([-1, -30]), rtol=1e-12)


def test_a_large_stiff_chain_steps_implicitly():
    slow = mx.BirthDeath(1.0, 1.3).truncate(2_000).model
    fast = np.array([[-1e9, 1e9], [3e9, -3e9]])
    both = mx.CTMC(scipy.sparse.kronsum(fast, slow.generator))
    found = both.transient([0.5, 40], start=0)
    assert found.method == "implicit"
    expected = np.kron(slow.distribution([0.5, 40]), [0.75, 0.25])
    assert np.abs(found.probabilities - expected).sum() < found.error_bound < 1e-9


def test_implicit_steps_give_up_on_mass_that_circles():
    ring = mx.CTMC.from_rates({(i, (i + 1) % 500): 1 for i in range(500)})
    assert step_implicitly(ask(ring, np.eye(500)[0], [1e5]), 0.05) is None


def test_fast_states_that_the_mass_never_meets_cost_nothing():
    servers = mx.BirthDeath(50, mx.Rate([0, 1])).truncate(200_000).model
    found = servers.transient(3.0)
    assert found.method == "uniformization"
    expected = scipy.stats.poisson.pmf(np.arange(200_000), 50 * -np.expm1(-3))
    assert_allclose(found.probabilities, expected, rtol=1e-11, atol=1e-29)


def test_a_travelling_wave_in_shuffled_states(isa):
    n = 6_000
    order = np.random.default_rng(0).permutation(n)
    moves = scipy.sparse.coo_array((np.ones(n - 1), (order[:-1], order[1:])), shape=(n, n))
    found = mx.CTMC.from_rates(moves).distribution([10, 3_000], start=order[0])[:, order]
    expected = scipy.stats.poisson.pmf(np.arange(n), [[10], [3_000]])
    assert_allclose(found, expected, rtol=1e-10, atol=1e-29)


@pytest.mark.parametrize("tolerance", [1e-2, 1e-5, 1e-9])
def test_the_error_bound_holds(tolerance):
    model = mx.BirthDeath(1.0, 0.8).truncate(4_000).model
    found, exact = model.transient([5, 300], tolerance=tolerance), model.distribution([5, 300])
    errors = np.abs(found.probabilities - exact).sum(axis=1) / 2
    assert tolerance / 1e4 < errors.max() <= found.error_bound <= tolerance


def test_times_in_any_order_with_zero_and_infinity():
    model = mx.CTMC.from_rates({"a": {"b": 1, "c": 3}, "c": {"d": 1}, "d": {"c": 2}}, states="abcd")
    rows = model.distribution([np.inf, 2, 0, 2], start="a")
    assert_allclose(rows[0], [0, 0.25, 0.5, 0.25])
    assert_array_equal(rows[1:], [model.distribution(2, start="a"), [1, 0, 0, 0], rows[1]])
    assert_allclose(model.transition_matrix(np.inf), model.transition_matrix(1e6), atol=1e-15)
    assert model.distribution([]).shape == (0, 4)
    assert model.occupancy([2, np.inf], start="b").tolist() == [[0, 2, 0, 0], [0, np.inf, 0, 0]]
    assert model.survival(np.inf, "b", start="a") == pytest.approx(0.75)
    assert model.survival([0, 1], "a", start="a").tolist() == [0, 0]


def test_discounted_costs_and_life_years():
    model, alive = mx.examples.illness_death(), {"healthy": 1, "ill": 1}
    assert model.expected_reward(np.inf, alive) == pytest.approx(1 / 0.06 + 5 / 6 / 0.2)
    healthy, ill = 1 / 0.09, 0.05 / 0.09 / 0.23
    costs = model.expected_reward(
        [2_000, np.inf], {"ill": 10}, on_moves={("healthy", "ill"): 7}, discount_rate=0.03
    )
    assert_allclose(costs, 10 * ill + 7 * 0.05 * healthy)


def test_a_diffusion_converges_to_the_ornstein_uhlenbeck_law():
    mean, spread = 0.5 + np.exp(-2 * 0.4), np.sqrt(0.7**2 / 4 * -np.expm1(-4 * 0.4))
    errors = []
    for n in (161, 321):
        grid = np.linspace(-2, 3, n).round(9)
        grid[np.abs(grid - 1.5).argmin()] = 1.5
        model = mx.CTMC.from_diffusion(lambda x: 2 * (0.5 - x), 0.7, grid)
        density = model.distribution(0.4, start=1.5) / np.gradient(grid)
        errors.append(np.abs(density - scipy.stats.norm.pdf(grid, mean, spread)).max())
        settled = model.stationary() / np.gradient(grid)
        assert_allclose(settled, scipy.stats.norm.pdf(grid, 0.5, 0.35), atol=3e-3)
    assert errors[1] < min(errors[0] / 3.5, 1e-3)


def test_a_diffusion_keeps_its_mean_where_the_drift_dominates():
    grid = np.geomspace(1e-3, 1e3, 400)
    model = mx.CTMC.from_diffusion(lambda x: 0.3 * x, lambda x: 0.01 * x, grid)
    start = model.states[200]
    assert model.distribution(2, start=start) @ grid == pytest.approx(start * np.exp(0.6))


def test_mass_among_subnormal_rates_stays_put():
    model = mx.BirthDeath(mx.Rate(1, table=[1e-310] * 9), 0).truncate(4_000).model
    assert model.distribution(1)[0] == 1
