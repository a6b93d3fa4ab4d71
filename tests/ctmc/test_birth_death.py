from fractions import Fraction

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose

import markovx as mx
from markovx import Rate
from markovx.ctmc import birth_death, ladder, polynomials, walker

n = Polynomial([0, 1])
POSITIVE, NULL, TRANSIENT = "positive recurrent", "null recurrent", "transient"


@pytest.mark.parametrize(
    ("birth", "death", "recurrence", "explodes"),
    [
        (0.9, 1, POSITIVE, False),
        (1, 1, NULL, False),
        (1.0000001, 1, TRANSIENT, False),
        (n, 0, TRANSIENT, False),
        (n**2, 0, TRANSIENT, True),
        (5, n, POSITIVE, False),
        (n + 1, n, NULL, False),  # weights 1, and resistances 1 / n
        (n + 1.001, n, TRANSIENT, False),
        (n + 1, n + 1, NULL, False),  # weights 1 / n
        (n + 1, n + 1.001, POSITIVE, False),
        (n, n, POSITIVE, False),  # extinction is certain
        (2 * n**2 + 1, n**2, TRANSIENT, True),
        ((n + 1) ** 2, n**2, TRANSIENT, False),
        ((n + 1) ** 3, n**3, TRANSIENT, True),
        (n**3 + 1, n**3, POSITIVE, False),
        (Rate([2, 1], denominator=[1, 1]), 1, NULL, False),
        (Rate([3, 1], denominator=[1, 1]), 1, TRANSIENT, False),
        (Rate(0, table=[9, 9, 9]), 1, POSITIVE, False),
        (lambda k: 0.5, 1, None, None),
    ],
)
def test_verdicts(birth, death, recurrence, explodes):
    process = mx.BirthDeath(birth, death)
    assert (process.recurrence, process.explodes) == (recurrence, explodes)


def test_walks_get_the_same_verdicts():
    def bessel(c):
        return mx.RandomWalk(
            Rate([2 + c, 1], denominator=[4, 2]), Rate([2 - c, 1], denominator=[4, 2])
        )

    found = [bessel(c).recurrence for c in (-0.6, -0.5, 0.5, 0.6)]
    assert found == [POSITIVE, NULL, NULL, TRANSIENT]
    walk = mx.RandomWalk(1 / 3, 1 - 1 / 3)
    assert_allclose(walk.stationary()[:9], 0.5 ** np.arange(1, 10))
    assert_allclose(walk.truncate(4).error([3, 4]), [0, 1 / 81])


@given(st.lists(st.integers(0, 12), min_size=1, max_size=5), st.integers(-2, 2), st.integers(0, 9))
def test_signs_of_polynomials(zeros, lift, first):
    p = polynomials.times(*([Fraction(-z), Fraction(1)] for z in zeros))
    p = polynomials.minus(p, [Fraction(lift)])
    values = {k: polynomials.value(p, k) for k in range(first, 30)}
    assert polynomials.roots(p, first) == [k for k, v in values.items() if v == 0]
    assert polynomials.first_negative(p, first) == next((k for k in values if values[k] < 0), None)


def test_stationary_laws():
    law = mx.BirthDeath(2_000, n).stationary()
    expected = scipy.stats.poisson.pmf(np.arange(len(law)), 2_000)
    assert_allclose(law, expected, rtol=1e-10, atol=1e-300)
    assert 1e-17 < scipy.stats.poisson.sf(len(law) - 1, 2_000) <= 1e-15
    assert_allclose(mx.BirthDeath(Rate(0, table=[1, 1]), 1).stationary(), [1 / 3] * 3)
    assert mx.BirthDeath(n, 2 * n).stationary().tolist() == [1]
    assert_allclose(mx.BirthDeath(1, Rate(2, table=[0, 0])).stationary()[:3], [0, 0.5, 0.25])


def test_a_far_second_hump_is_not_missed():
    law = mx.BirthDeath(Rate(0.5, table=[0.5] * 200 + [2] * 400), 1).stationary()
    assert law.argmax() == 600


def test_truncation_bounds_a_heavy_tail():
    process = mx.BirthDeath(n + 1, n + 3)
    weights = np.cumprod(np.append(1, np.arange(1, 10**6) / np.arange(4, 10**6 + 3)))
    tail = weights[50:].sum() / weights.sum()
    assert tail <= process.truncate(50).stationary_error <= 1.02 * tail
    assert process.truncate(tolerance=1e-6).stationary_error <= 1e-6
    assert mx.BirthDeath(lambda k: 1, 2).truncate(9).stationary_error is None


def test_yule_process_is_geometric():
    law = mx.examples.yule(0.5).distribution(8.0, start=1)
    assert_allclose(law, scipy.stats.geom.pmf(np.arange(len(law)), np.exp(-4)), atol=1e-13)


def test_mass_is_followed_far_out_but_not_to_infinity():
    assert mx.BirthDeath(lambda k: 1, 0).distribution(9_000.5).argmax() == 9_000
    with pytest.raises(mx.ModelError, match="since it explodes"):
        mx.BirthDeath(n**2, 0).distribution(1, start=1)


def test_queues():
    queue = mx.examples.mm1(0.9, 1)
    assert_allclose([queue.in_system, queue.waiting, queue.time_in_system], [9, 8.1, 10])
    assert mx.examples.mm1k(0.9, 1, 10).in_system == pytest.approx(3.9694405986, abs=1e-10)
    endless, roomy = mx.examples.mmc(95, 1, 100), mx.examples.mmc(95, 1, 100, capacity=2_000)
    assert_allclose([*vars(endless).values()][1:], [*vars(roomy).values()][1:], atol=1e-30)


def test_an_epidemic_among_three():
    model = mx.examples.epidemic(3, contact=2, recovery=1)
    found = model.absorption()
    ends = dict(zip(found.absorbing, found.probabilities[0], strict=True))
    assert ends == pytest.approx({(2, 0): 1 / 3, (1, 0): 1 / 6, (0, 0): 1 / 2})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mx.BirthDeath(n * (1e9 - n), 1), "at n = 1000000001"),
        (lambda: mx.BirthDeath(1, -1), "death is -1 at n = 1"),
        (lambda: mx.BirthDeath([1, 2], 1), "mx.Rate"),
        (lambda: Rate(1, denominator=[-7, 1]), "0 at n = 7"),
        (lambda: mx.BirthDeath(1, 1).stationary(), "null recurrent"),
        (lambda: mx.BirthDeath(0, 0).stationary(), "not unique"),
        (lambda: mx.BirthDeath(lambda k: 1, 2).stationary(), "plain function"),
        (lambda: mx.BirthDeath(lambda k: 3 - k, 2).truncate(9), "birth is -1.0 at n = 4"),
        (lambda: mx.RandomWalk(0.6, Rate([0, 1], denominator=[99, 1])), "at n = 67"),
        (lambda: mx.examples.mm1(1, 1), "without end"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(mx.ModelError, match=message):
        call()


def test_two_humps_survive_a_valley_too_deep_for_float64():
    process = mx.BirthDeath(Rate(0.1, table=[0.1] * 400 + [10] * 400), 1)
    assert_allclose(process.stationary()[[0, 800]], 3 / 7)
    assert process.truncate(100).stationary_error > 0.5


def test_a_ratio_of_rates_past_float64():
    assert mx.BirthDeath(1e-300, 1e300).stationary().tolist() == [1]


def test_fractions_are_exact():
    third = Fraction(1, 3)
    assert mx.BirthDeath(third, Rate(1, denominator=3)).recurrence == NULL
    # The weights fall as 1 / n, which is just too slowly to have a sum.
    assert mx.BirthDeath(Rate([2 * third, 1]), Rate([2, 3], denominator=3)).recurrence == NULL
    with pytest.raises(mx.ModelError, match="simpler fractions"):
        Rate(Fraction(1, 3**40))


@pytest.mark.parametrize(("birth", "death", "t"), [(2, 1, 1e9), (n, 0, 30), (2 * n, n, 100)])
def test_mass_that_runs_away_is_refused_without_following_it(monkeypatch, birth, death, t):
    monkeypatch.setattr(ladder, "MAX_STATES", 1 << 12)
    monkeypatch.delattr(mx.CTMC, "distribution")
    with pytest.raises(mx.ModelError, match="passes state 4,096"):
        mx.BirthDeath(birth, death).distribution(t, start=1)


def test_a_function_that_explodes_is_refused_before_it_overflows():
    with pytest.raises(mx.ModelError, match="passes state 512"):
        mx.BirthDeath(lambda k: 2**k, 0).distribution(1)


def test_a_function_that_settles_far_out_is_not_taken_to_explode():
    law = mx.BirthDeath(lambda k: 5_000.5, lambda k: k).distribution(1e4)
    assert_allclose(law, scipy.stats.poisson.pmf(np.arange(len(law)), 5_000.5), atol=1e-10)


@pytest.mark.parametrize("birth", [40, Rate([0, 0.6]), lambda n: 30 + n % 2])
def test_samples_follow_the_distribution_past_any_first_cut(birth):
    chain = mx.BirthDeath(birth, 3)
    ends = chain.sample(3, start=20, count=10_000, rng=0).at(3)
    exact = chain.distribution(3, start=20).cumsum()
    assert ends.max() > 128
    assert np.abs(np.bincount(ends, minlength=len(exact)).cumsum() / 10_000 - exact).max() < 0.017


@pytest.mark.parametrize("up", [0.7, lambda n: 0.7])
def test_a_walk_is_sampled_across_stretches(monkeypatch, up):
    monkeypatch.setattr(walker, "_STRETCH", 50)
    paths = mx.RandomWalk(up, 0.1).sample(1_000, start=40, count=200, rng=0)
    assert paths[:, 0].tolist() == [40] * 200
    assert_allclose(np.bincount(np.diff(paths).ravel() + 1) / 199_800, [0.1, 0.2, 0.7], atol=4e-3)


def test_a_plain_function_is_called_only_near_the_paths():
    assert len(mx.BirthDeath(5, lambda n: 2.0**n).sample(2_000, rng=0).states) > 10_000
    assert mx.RandomWalk(lambda n: 1 / (1 + 2.0**n), 0.5).sample(100_000, rng=0).max() < 20
    assert mx.RandomWalk(lambda n: 1, 0).sample(300, start=63).tolist() == list(range(63, 363))
    with pytest.raises(mx.ModelError, match="birth overflows at n = 1024"):
        mx.BirthDeath(lambda n: 2.0**n, 0).sample(100, rng=0)


def test_endless_samples_are_refused(monkeypatch):
    for module in (birth_death, ladder, walker):
        monkeypatch.setattr(module, "MAX_STATES", 1 << 12)
    with pytest.raises(mx.ModelError, match="near state 4,096"):
        mx.BirthDeath(Rate([1, 0, 1]), 0).sample(100, rng=0)
    with pytest.raises(ValueError, match=r"at least 1e\+15 jumps"):
        mx.BirthDeath(1, 2).sample(1e15)
