import numpy as np
import pytest
from numpy.testing import assert_allclose

import markovx as mx
from markovx._core.em import Limits, Run
from markovx.emissions import Categorical, Gaussian
from markovx.hmm.baum_welch import BaumWelch, Updates
from markovx.hmm.learning import Search
from markovx.hmm.regroup import _Path, regroup


def test_a_state_moves_to_where_one_covers_two():
    truth = mx.HMM(
        np.ones(4), 1 + 60 * np.eye(4), Gaussian([0, 3, 20, 40], variances=1), normalize=True
    )
    x, family, limits = truth.sample(2000, rng=0).observations, Gaussian.family(), Limits(50, 1e-6)
    search = Search(x, 4, family, "ergodic", None, None)
    problem = BaumWelch(search.data, None, Updates(family, (), 0.0))
    stuck = Run(problem, truth.replace(emissions=Gaussian([1, 20, 39, 41], variances=1)), limits)
    stuck.advance()
    assert np.count_nonzero(stuck.model.emissions.means < 10) == 1
    freed = regroup(stuck, problem, search, limits, np.random.default_rng(0))
    assert_allclose(np.sort(freed.model.emissions.means), [0, 3, 20, 40], atol=0.2)


def test_a_default_fit_tells_two_rare_levels_apart(data):
    x = np.loadtxt(data / "hmm" / "hsmm_workload.csv", delimiter=",", skiprows=1)[:, 1]
    fit = mx.HMM.fit(x, 8, Gaussian, rng=0)
    assert_allclose(fit.model.emissions.means, 2 * np.arange(8), atol=0.15)


def test_a_move_that_was_ruled_out_comes_back():
    truth = mx.HMM(
        np.ones(4), 1 + 30 * np.eye(4), Gaussian([0, 3, 6, 9], variances=1), normalize=True
    )
    x, family, limits = truth.sample(1000, rng=0).observations, Gaussian.family(), Limits(99, 1e-8)
    search = Search(x, 4, family, "ergodic", None, None)
    problem = BaumWelch(search.data, None, Updates(family, (), 0.0))
    barred = truth.transitions * (1 - np.eye(4, k=2))
    stuck = Run(problem, truth.replace(transitions=barred, normalize=True), limits)
    stuck.advance()
    freed = regroup(stuck, problem, search, limits, np.random.default_rng(0))
    assert stuck.score.log_likelihood + 5 < truth.refit(x).log_likelihood
    assert freed.score.log_likelihood > truth.refit(x).log_likelihood - 0.01


def test_a_state_of_stray_steps_is_put_to_use():
    means = [0, 10, 20, 23, 40]
    truth = mx.HMM(np.ones(5), 1 + 80 * np.eye(5), Gaussian(means, variances=1), normalize=True)
    x, family = truth.sample(2000, rng=0).observations, Gaussian.family()
    search = Search(x, 5, family, "ergodic", None, None)
    problem = BaumWelch(search.data, None, Updates(family, (), 0.0))
    moves = np.eye(5)
    moves[4], moves[:, 4] = 0.01, 0.01  # so every change of level goes through the last state
    wide = Gaussian([0, 10, 21.5, 40, 20], variances=[1, 1, 3, 1, 200])
    stuck = Run(problem, mx.HMM(np.ones(5), moves, wide, normalize=True), Limits(3, None))
    stuck.advance()
    path = _Path(stuck.model, search)
    starts = path.starts(problem, np.random.default_rng(0))
    assert any(np.allclose(np.sort(s.emissions.means), means, atol=0.5) for s in starts)


def test_a_blurred_start_rules_nothing_out():
    truth = mx.HMM(np.ones(4), 1 + 9 * np.eye(4), Categorical(np.eye(4)), normalize=True)
    x, family = truth.sample(4000, rng=0).observations, Categorical.family()
    search = Search(x, 4, family, "ergodic", None, None)
    problem = BaumWelch(search.data, None, Updates(family, (), 0.0))
    *_, (start,) = _Path(truth, search).waves(problem, np.random.default_rng(0), blur=True)
    assert_allclose(start.emissions.probabilities, np.eye(4) / 2 + 1 / 8, atol=0.04)
    assert_allclose(start.transitions, truth.transitions / 2 + 1 / 8)


@pytest.mark.parametrize("fit", [mx.HMM.fit, mx.HMM.fit_variational])
@pytest.mark.parametrize("seed", [110, 112, 115])
def test_states_that_share_their_symbols_are_found(seed, fit):
    rng = np.random.default_rng(seed)
    stay = rng.choice([0, 0, 0.5])
    moves = 0.97 * (stay * np.eye(3) + (1 - stay) * rng.dirichlet([0.2] * 3, 3)) + 0.01
    truth = mx.HMM([1 / 3] * 3, moves, mx.emissions.Categorical(rng.dirichlet([0.5] * 20, 3)))
    x = truth.sample(3000, rng=seed).observations
    assert fit(x, 3, mx.emissions.Categorical, rng=seed).log_likelihood > truth.log_likelihood(x)
