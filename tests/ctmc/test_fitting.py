import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import markovx as mx
from markovx.ctmc.intervals import score_intervals

MOVES = [(1, 2), (1, 4), (2, 1), (2, 3), (2, 4), (3, 2), (3, 4)]
PUBLISHED = [0.12787, 0.04250, 0.22512, 0.34261, 0.04021, 0.13062, 0.30648]


def fit_cav(frame, **options):
    options = {"moves": MOVES, "exact_entry": [4], "time": "years"} | options
    return mx.CTMC.fit_panel(frame, by="PTNUM", state="state", **options)


def rates_of(fit):
    return np.array(list(fit.rates.values()))


@pytest.mark.parametrize("count", [1, 3, 9, 17])
def test_kernel_matches_the_reference(isa, count):
    rng, moves = np.random.default_rng(count), np.array(MOVES) - 1
    rates, spans = rng.exponential(size=(7, count)), rng.choice([1e-6, 0.5, 3.0], count)
    spans[0] = 70 / np.bincount(moves[:, 0], rates[:, 0]).max()  # this one is squared
    firsts, lasts = rng.integers(3, size=count), rng.integers(4, size=count)
    ends = np.array([firsts, lasts, (lasts == 3) & (rng.random(count) < 0.7)], dtype=float)
    values, slopes = score_intervals(4, moves.T.copy(), rates, spans, ends)
    for r in range(count):
        expected = mx.reference.ctmc.interval(
            4, moves.tolist(), rates[:, r].tolist(), spans[r], firsts[r], lasts[r], ends[2, r]
        )
        assert_allclose([values[r], *slopes[:, r]], [expected[0], *expected[1]], 1e-7, 1e-10)


@pytest.mark.parametrize("is_exact", [False, True])
@pytest.mark.parametrize("fast", [1.0, 1e5])
def test_slopes_are_derivatives(is_exact, fast):
    moves, rates = np.array(MOVES) - 1, np.array(PUBLISHED) * [fast, 1, fast, 1, 1, 1, 1]

    def value(rates):
        generator = mx.CTMC.from_rates(dict(zip(MOVES, rates, strict=True)), states=[1, 2, 3, 4])
        matrix = scipy.linalg.expm(2 * generator.generator)
        return np.log((matrix @ generator.generator if is_exact else matrix)[0, 3])

    expected = [(value(rates * f) - value(rates / f)) / 2e-3 for f in np.exp(1e-3 * np.eye(7))]
    ends = np.array([[0.0], [3.0], [is_exact]])
    found = score_intervals(4, moves.T.copy(), rates[:, np.newaxis], np.array([2.0]), ends)
    assert_allclose([*found[0], *found[1][:, 0]], [value(rates), *expected], atol=1e-6)


def test_the_published_fit(cav):
    fit = fit_cav(cav)
    assert fit.converged
    assert -2 * fit.log_likelihood == pytest.approx(3968.798, abs=1e-3)
    assert_allclose(rates_of(fit), PUBLISHED, atol=1e-4)
    assert (np.diff(fit.history) > 0).all()
    intervals = fit.confidence_intervals()
    assert_allclose([intervals.lower[0, 1], intervals.upper[0, 1]], [0.11135, 0.14684], atol=1e-4)


@pytest.mark.parametrize("exact_entry", [[4], []])
def test_the_fit_in_days(cav, exact_entry):
    years = fit_cav(cav, exact_entry=exact_entry)
    days = fit_cav(cav.assign(years=cav.years * 365.25), exact_entry=exact_entry)
    assert_allclose(rates_of(days) * 365.25, rates_of(years), rtol=1e-6)
    if not exact_entry:
        assert -2 * days.log_likelihood == pytest.approx(3986.087, abs=1e-3)


def test_order_dates_gaps_and_polars_change_nothing(cav):
    dated = cav.assign(years=pd.Timestamp("1990-01-01") + pd.to_timedelta(cav.years, unit="D"))
    gaps = dated.assign(state=np.nan, years=dated.years + pd.Timedelta(minutes=1))[::5]
    shuffled = pd.concat([dated, gaps, dated[:9]]).sample(frac=1, random_state=0)
    columns = {name: shuffled[name].to_numpy() for name in ("PTNUM", "years", "state")}
    for frame in (shuffled, pl.DataFrame(columns)):
        assert_allclose(rates_of(fit_cav(frame)), rates_of(fit_cav(cav)), rtol=1e-5)


def test_age_as_a_covariate_needs_no_scaling(cav):
    fit = fit_cav(cav, covariates=["age"])
    seconds = fit_cav(cav.assign(age=cav.age * 3.15e7 + 1e12), covariates=["age"])
    assert fit.converged
    assert fit.n_parameters == 14
    # These figures are those of R's msm, run to a tight tolerance.
    assert -2 * fit.log_likelihood == pytest.approx(3933.088347, abs=1e-5)
    assert_allclose(fit.hazard_ratios()["age"][1, 4], [1.06115, 1.02746, 1.09595], atol=2e-5)
    assert seconds.log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-7)
    at_50, at_51 = (fit.model_at({"age": age}).generator[0, 3] for age in (50, 51))
    assert fit.hazard_ratios()["age"][1, 4].value == pytest.approx(at_51 / at_50)


def two_arms(count):
    truth = mx.examples.illness_death(onset=0.3, recovery=0.2, death=0.05)
    treated = mx.examples.illness_death(onset=0.15, recovery=0.2, death=0.05)
    return {
        arm: model.sample(8, count=count, rng=seed)
        for seed, (arm, model) in enumerate({"control": truth, "drug": treated}.items())
    }


@pytest.mark.parametrize("is_panel", [False, True])
def test_simulated_effects_are_recovered(is_panel):
    frames, onset = [], ("healthy", "ill")
    for arm, paths in two_arms(4_000).items():
        frame = paths.to_frame(backend="pandas")
        if is_panel:
            subjects, times = np.divmod(np.arange(5 * len(paths)), 5)
            states = paths.at([0, 2, 4, 6, 8]).ravel()
            frame = pd.DataFrame({"path": subjects, "time": 2 * times, "state": states})
        frames.append(frame.assign(arm=arm))
    options = {"by": ["arm", "path"], "covariates": {"arm": [onset]}}
    if is_panel:
        moves = [onset, ("ill", "healthy"), ("healthy", "dead"), ("ill", "dead")]
        fit = mx.CTMC.fit_panel(pd.concat(frames), moves=moves, exact_entry=[], **options)
    else:
        fit = mx.CTMC.fit(pd.concat(frames), **options)
    ratio = fit.hazard_ratios(0.999)["arm=drug"][onset]
    rate = fit.estimates(0.999, at={"arm": "control"})[onset]
    assert 0.4 < ratio.lower < 0.5 < ratio.upper < 0.6
    assert 0.26 < rate.lower < 0.3 < rate.upper < 0.34


def test_watched_paths_give_counts_over_exposure():
    states = ["up", "down", "up", "up", "up", None, "down", "lost"]
    log = pd.DataFrame({"unit": [1] * 4 + [2] * 4, "time": [0, 8, 9, 11, 0, 5, 6, 9]})
    fit = mx.CTMC.fit(log.assign(state=states), by="unit", absorbing="lost")
    assert fit.rates == {("down", "lost"): 0.25, ("down", "up"): 0.25, ("up", "down"): 0.1}
    assert fit.log_likelihood == pytest.approx(np.log(0.25 * 0.25 * 0.1) - 3)
    assert fit.model.absorbing_states == ("lost",)


def test_no_state_absorbs_for_lack_of_data():
    log = {"time": [0, 8, 9, 11], "state": ["up", "slow", "up", "down"]}
    with pytest.raises(mx.DataError, match=r"\['down'\].*absorbing="):
        mx.CTMC.fit(log)
    with pytest.raises(mx.DataError, match=r"'slow' .* is left in rows 1 and 2"):
        mx.CTMC.fit(log, absorbing=["slow", "down"])


def test_numbered_categories_are_levels(cav):
    fit = fit_cav(cav.assign(centre=pd.Categorical(cav.PTNUM % 3)), covariates={"centre": [(1, 2)]})
    assert list(fit.hazard_ratios()) == ["centre=1", "centre=2"]
    assert fit.model_at({"centre": 2}) != fit.model_at({"centre": 0})


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_covariate_whose_square_leaves_float64(cav, unit):
    fit = fit_cav(cav.assign(age=cav.age * unit), covariates=["age"])
    assert -2 * fit.log_likelihood == pytest.approx(3933.088347, abs=1e-5)


@pytest.mark.parametrize(("seed", "least"), [(7, -161.4), (19, -144.2), (29, -174.9)])
def test_a_rate_that_runs_off_leaves_the_others_fitted(cav, seed, least):
    few = cav[cav.PTNUM.isin(np.random.default_rng(seed).choice(cav.PTNUM.unique(), 60, False))]
    with pytest.warns(mx.ConvergenceWarning, match="^The data do not determine .* effect of"):
        fit = fit_cav(few, covariates=["age", "dage"])
    assert fit.converged
    assert fit.log_likelihood > least
    common = fit.estimates()[1, 2]
    assert 1.5 < common.upper / common.lower < 10


def test_a_rate_that_the_data_leave_open_is_reported():
    visits = pd.DataFrame({"time": range(9), "state": list("ababababa")})
    with pytest.warns(mx.ConvergenceWarning, match="do not determine"):
        fit = mx.CTMC.fit_panel(visits, moves=[("a", "b"), ("b", "a")])
    assert fit.log_likelihood == pytest.approx(8 * np.log(0.5))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            {"years": (2, 1.0027397260274)},
            {},
            "rows 1 and 2 .*PTNUM=100002.*both 1 and 2",
        ),
        ({"state": (3, 4)}, {}, r"rows 3 and 4 \(subject PTNUM=100002\).*from 4 to 2"),
        ({"state": (3, 7)}, {}, "Row 3, column 'state': There is no state 7"),
        ({"years": (5, np.nan)}, {}, "Row 5 has no finite time"),
        ({"age": (5, np.nan)}, {"covariates": ["age"]}, "'age' has no finite value .* rows 5"),
        ({}, {"exact_entry": None}, r"exact_entry=\[4\]"),
        ({}, {"exact_entry": [3]}, "a move leaves it"),
        ({}, {"moves": [*MOVES, (1, 2)]}, "twice"),
        ({}, {"time": "pdiag"}, "must be numbers"),
        ({}, {"covariates": ["one"]}, "never varies"),
        ({}, {"covariates": ["age", "sex", "months"]}, r"\['age', 'months'\] determine each other"),
    ],
)
def test_bad_data_is_named(cav, change, options, message):
    frame = cav.assign(one=1, months=12 * cav.age)
    for name, (row, value) in change.items():
        frame.loc[row, name] = value
    with pytest.raises(ValueError, match=message):
        fit_cav(frame, **options)
