import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from support import SIZES, random_rows

import markovx as mx
from markovx.emissions import Gaussian, GaussianMixture
from markovx.reference import mixture as reference

FORMS = ["diagonal", "spherical", "tied", "full"]


@pytest.mark.parametrize("k", [1, 2, 5])
def test_densities_and_shares_match_the_reference(isa, k):
    rng = np.random.default_rng(k)
    for n in SIZES:
        weights, means = random_rows(rng, n, k, 0.3), rng.normal(0, 3, (n, k))
        mixture = GaussianMixture(weights, means, variances=2.0)
        x, posteriors = np.append(rng.normal(0, 3, 6), 500), rng.random((7, n))
        logs = norm.logpdf(x[:, None, None], means, np.sqrt(2))
        mixed = [list(map(reference.mix, weights, step)) for step in logs]
        shares = [list(map(reference.share, weights, step)) for step in logs]
        assert_allclose(mixture.log_emissions(x), mixed, rtol=1e-13)
        uses = mixture._statistics(x, posteriors)["uses"].reshape(k, n)
        assert_allclose(uses, np.einsum("tn,tnk->kn", posteriors, shares), rtol=1e-9, atol=1e-300)


def test_a_value_too_far_out_to_have_a_log_is_impossible(isa):
    mixture = GaussianMixture([[0.5, 0.5]], [[0, 1]], variances=1)
    assert mixture.log_emissions([1e200]).tolist() == [[-np.inf]]


def test_an_infinity_is_named_with_its_step():
    x = np.zeros(40_000)
    x[39_000] = np.inf
    with pytest.raises(mx.DataError, match="step 39000"):
        GaussianMixture([[0.5, 0.5]], [[0, 1]], variances=1).log_emissions(x)


@pytest.mark.parametrize("form", ["diagonal", "spherical", "full"])
def test_one_component_fits_as_a_gaussian(form):
    x = np.random.default_rng(0).normal(size=(200, 2)) + np.repeat([[0], [5]], 100, axis=0)
    mixed = mx.HMM.fit(x, 2, GaussianMixture.family(components=1, covariance=form), rng=0)
    plain = mx.HMM.fit(x, 2, Gaussian.family(covariance=form), rng=0)
    assert mixed.bic == pytest.approx(plain.bic)


@pytest.mark.parametrize("form", FORMS)
def test_flat_data_gives_a_valid_model_in_any_units(form):
    rng = np.random.default_rng(0)
    column = rng.normal(size=300) + 8 * rng.integers(2, size=300)
    x = np.column_stack([column, 2 * column, np.ones(300)])
    family = GaussianMixture.family(covariance=form)
    means = mx.HMM.fit(x, 1, family, rng=0).model.emissions.means
    moved = mx.HMM.fit(x / 1000 + 1e3, 1, family, rng=0).model.emissions.means
    assert_allclose(np.sort(means[0, :, 0]), [0, 8], atol=0.3)
    assert_allclose((moved - 1e3) * 1000, means, atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"weights": [[0.5, 0.6]]}, "sums to 1.1"),
        ({"weights": [1.0]}, "a column for each component"),
        ({"means": [[0, 1, 2]]}, r"means has shape \(1, 3\)"),
        ({"variances": [[1, -1]]}, r"state \(0, 1\) is -1"),
        ({"covariances": np.eye(2)}, "covariances has shape"),
    ],
)
def test_bad_parameters_are_refused(changes, message):
    with pytest.raises(mx.ModelError, match=message):
        GaussianMixture([[0.5, 0.5]], [[0, 1]], variances=1).replace(**changes)
