"""Momentum reaches plain EM's optimum, sooner."""

import numpy as np
import pytest

import markovx as mx
from markovx._core.em import _PLAIN_ITERATIONS, Limits, Run
from markovx.emissions import Categorical, Gaussian, Poisson
from markovx.hmm.baum_welch import LeapingBaumWelch, Updates
from markovx.hmm.training_data import kept_encoded


@pytest.mark.parametrize("smoothing", [0.0, 0.5])
@pytest.mark.parametrize(
    "emissions",
    [
        Categorical([[5, 3, 2, 0], [3, 4, 2, 1], [1, 2, 3, 4]], normalize=True),
        Gaussian([0, 1, 2], variances=1),
        Gaussian([[0, 0], [1, 0], [1, 1]], covariances=np.eye(2)),
        Poisson([[2, 0], [3.5, 0], [6, 0]]),
    ],
)
def test_half_the_iterations(emissions, smoothing):
    start = mx.HMM(np.ones(3), 1 + 9 * np.eye(3), emissions, normalize=True)
    x = start.sample(3000, rng=0).observations
    plain = start.refit(x, smoothing=smoothing)
    updates = Updates(emissions._family(), (), smoothing)
    problem = LeapingBaumWelch(kept_encoded(start._read(x), emissions), None, updates)
    (run := Run(problem, start, Limits(3000, 1e-8))).advance()
    assert run.converged
    assert len(run.history[_PLAIN_ITERATIONS:]) < len(plain.history[_PLAIN_ITERATIONS:]) / 2
    assert (np.diff(run.history) >= 0).all()
    assert run.history[-1] > plain.history[-1] - 1e-3
    assert run.score.log_likelihood == pytest.approx(run.model.log_likelihood(x), rel=1e-12)
