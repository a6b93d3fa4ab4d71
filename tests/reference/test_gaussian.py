import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from markovx.reference import gaussian


def observations_with_gaps(rng, n_features):
    observations = rng.normal(0, 3, (12, n_features))
    observations[rng.random(observations.shape) < 0.3] = np.nan
    observations[0] = np.nan
    return observations


@pytest.mark.parametrize("n_features", [1, 2, 5])
def test_diagonal_densities_match_scipy(n_features):
    rng = np.random.default_rng(n_features)
    observations = observations_with_gaps(rng, n_features)
    means, variances = rng.normal(size=(3, n_features)), rng.uniform(0.1, 4, (3, n_features))
    terms = stats.norm.logpdf(observations[:, None], means, np.sqrt(variances))
    found = gaussian.log_density(observations, means, variances)
    assert_allclose(found, np.nansum(terms, axis=2), rtol=1e-12, strict=True)


@pytest.mark.parametrize("n_features", [1, 2, 5])
def test_full_densities_match_scipy(n_features):
    rng = np.random.default_rng(n_features)
    observations = observations_with_gaps(rng, n_features)
    means, roots = rng.normal(size=(3, n_features)), rng.normal(size=(3, n_features, 8))
    covariances = roots @ roots.mT
    expected = np.zeros((len(observations), 3))
    for t, j in np.ndindex(expected.shape):
        if (seen := ~np.isnan(observations[t])).any():
            marginal = stats.multivariate_normal(means[j, seen], covariances[j][seen][:, seen])
            expected[t, j] = marginal.logpdf(observations[t, seen])
    found = gaussian.log_density_full(observations, means, covariances)
    assert_allclose(found, expected, rtol=1e-12, strict=True)


def test_one_feature_needs_no_axis():
    found = gaussian.log_density([0, 50], [0, 1], [1, 4])
    assert_allclose(found, stats.norm.logpdf([[0], [50]], [0, 1], [1, 2]), rtol=1e-14)
